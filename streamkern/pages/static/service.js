// Talking to the service.

export const root = new URL(".", location.href);
export const token = () => sessionStorage.getItem("token");
export const streamPath = (name) => `v1/streams/${encodeURIComponent(name)}`;

/** Gives the response, or throws an error with the service's reason and its `status`. */
export async function request(path, query = {}, { seconds = 60, headers = {}, ...options } = {}) {
  // A header holds bytes, and the service reads them as UTF-8.
  const secret = token() && { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token()))}` };
  const response = await fetch(new URL(`${path}?${new URLSearchParams(query)}`, root), {
    ...options,
    headers: { ...headers, ...secret },
    signal: AbortSignal.timeout(seconds * 1000),
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? `The answer was ${response.status}.`), { status: response.status });
}

export const ask = async (...given) => (await request(...given)).json();

export const reasonOf = (error) => (error.status ? error.message : "The service did not answer.");

/**
 * Runs `work` again and again, seldom enough to take a small share of the service's time. The returned function runs
 * it now. `work` is given a function that says whether its turn is still the latest.
 */
export function repeatedly(work) {
  let turns = 0;
  let timer;
  return async function now() {
    const [turn, started] = [++turns, performance.now()];
    clearTimeout(timer);
    try {
      if (!document.hidden) await work(() => turn === turns);
    } finally {
      const pause = Math.min(Math.max(1000, 5 * (performance.now() - started)), 10_000);
      if (turn === turns) timer = setTimeout(now, pause);
    }
  };
}
