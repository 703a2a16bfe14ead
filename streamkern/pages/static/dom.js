// Names and cells reach the page only as text nodes.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Leaves unchanged text alone, so that a selection in it survives. */
export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** Without case or accents, as the service searches. */
export const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
