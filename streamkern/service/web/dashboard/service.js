// Talking to the service, and small helpers. Names reach the page only as text nodes.

const $ = (id) => document.getElementById(id);
const root = new URL(".", location.href);
const token = () => sessionStorage.getItem("token");

async function ask(path, query = {}, options = {}) {
  const headers = token() ? { Authorization: `Bearer ${token()}` } : {};
  const response = await fetch(new URL(`${path}?${new URLSearchParams(query)}`, root), { ...options, headers });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.detail), { status: response.status });
  return body;
}

const streamPath = (name) => `v1/streams/${encodeURIComponent(name)}`;

/** Follows a stream until the returned function is called. `onOpen` also runs after each reconnection. */
function follow(name, onOpen, onRecords) {
  const query = new URLSearchParams({ stream: name, batch: true });
  // The token stays out of the address, which proxies write to their logs.
  const hex = [...(token() ?? "")].map((letter) => letter.charCodeAt(0).toString(16)).join("");
  const protocols = hex ? ["streamkern", `token.${hex}`] : [];
  let socket, timer;
  function connect() {
    socket = new WebSocket(new URL(`v1/live?${query}`, root).href.replace(/^http/, "ws"), protocols);
    socket.onopen = onOpen;
    socket.onmessage = (event) => onRecords(JSON.parse(event.data));
    socket.onclose = () => (timer = setTimeout(connect, 1000));
  }
  connect();
  return () => {
    clearTimeout(timer);
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
  };
}

function formatNumber(value, digits = 5) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return value.toExponential(digits - 2);
  return String(size >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

function formatAge(seconds) {
  if (seconds == null) return "";
  const [length, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([least]) => seconds >= least) ?? [1, "s"];
  return `${Math.floor(seconds / length)} ${unit}`;
}

const plural = (count, noun) => `${count.toLocaleString("en")}\u00a0${noun}${count === 1 ? "" : "s"}`;
