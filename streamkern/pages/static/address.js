// What is in view lives in the address, so that a reload or a link brings it back.

export const inView = () => new URLSearchParams(location.hash.slice(1));

/** The address with some parts changed. An empty value takes one out, and a list gives several. */
export function addressWith(changes) {
  const parts = inView();
  for (const [key, value] of Object.entries(changes)) {
    parts.delete(key);
    for (const one of [value].flat()) if (one || one === 0) parts.append(key, one);
  }
  return `#${parts}`;
}

export const linkTo = (stream) => addressWith({ stream, from: null, to: null, span: null, with: null });

export function changeView(changes) {
  history.replaceState(null, "", addressWith(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
