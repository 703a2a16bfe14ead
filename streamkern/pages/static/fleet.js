// The counts by health, and the list of streams. Only the rows in sight exist, so a fleet of any size scrolls.

import { changeView, inView, linkTo } from "./address.js";
import { $, make, write } from "./dom.js";
import { formatSpan, formatValue, plural, withUnit } from "./format.js";
import { ask } from "./service.js";

const ROW = 52; // pixels, as in the style sheet
const TALLEST = 8e6; // browsers cannot scroll much further
const SPARE_ROWS = 8;
const SVG = "http://www.w3.org/2000/svg";

const scroller = $("scroller");
const rows = new Map(); // by name, so that a click or the keyboard's focus survives a refresh
let listed = { offset: 0, streams: [], matched: 0 };
let listedFor = "";

/** How far down the whole list the top of the view is, in rows. */
function rowAtTop() {
  const room = (height) => Math.max(height - scroller.clientHeight, 1);
  const whole = listed.matched * ROW;
  return (scroller.scrollTop / ROW) * (room(whole) / room(Math.min(whole, TALLEST)));
}

function tracePath(values, wrap) {
  const known = values.filter((value) => value != null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const moves = values.map((value, i) => {
    if (value == null) return "";
    const joins = values[i - 1] != null && !(wrap && Math.abs(value - values[i - 1]) > wrap / 2);
    const y = high > low ? 19 - (18 * (value - low)) / (high - low) : 10;
    return `${joins ? "L" : "M"}${((60 * i) / (values.length - 1 || 1)).toFixed(1)} ${y.toFixed(1)}`;
  });
  return moves.join("");
}

function newRow(name) {
  const trace = document.createElementNS(SVG, "svg");
  trace.setAttribute("viewBox", "0 0 60 20");
  trace.ariaHidden = true;
  trace.append(document.createElementNS(SVG, "path"));
  const part = (className, ...inside) => make("span", { className }, ...inside);
  const label = part("name", make("bdi", {}, name));
  return make("li", {}, make("a", { title: name }, label, part("value"), part("state"), trace));
}

function fillRow(row, stream) {
  const link = row.firstChild;
  const [, value, state, trace] = link.children;
  link.href = linkTo(stream.name);
  link.ariaCurrent = stream.name === inView().get("stream");
  link.className = stream.health;
  write(value, stream.latest ? withUnit(formatValue(stream.latest.smooth, stream.noise), stream.unit) : "");
  const age = stream.age == null ? "no readings" : `${formatSpan(stream.age)} ago`;
  write(state, stream.health === "ok" ? age : `${stream.health} · ${age}`);
  trace.firstChild.setAttribute("d", tracePath(stream.trace, stream.settings.wrap));
}

function placeRows() {
  $("streams").style.top = `${scroller.scrollTop + (listed.offset - rowAtTop()) * ROW}px`;
}

/** One row takes the Tab key, or the chart would lie beyond all the streams. */
function placeTabStop() {
  const links = [...$("streams").querySelectorAll("a")];
  const stop =
    links.find((link) => link === document.activeElement) ??
    links.find((link) => link.ariaCurrent === "true") ??
    links[Math.max(Math.ceil(rowAtTop()) - listed.offset, 0)] ??
    links[0];
  for (const link of links) link.tabIndex = link === stop ? 0 : -1;
  return stop;
}

function showRows() {
  const list = $("streams");
  const focused = list.contains(document.activeElement) && document.activeElement;
  const names = new Set(listed.streams.map((stream) => stream.name));
  for (const [name, row] of rows) if (!names.has(name) && rows.delete(name)) row.remove();
  listed.streams.forEach((stream, i) => {
    const row = rows.get(stream.name) ?? rows.set(stream.name, newRow(stream.name)).get(stream.name);
    Object.assign(row, { ariaPosInSet: listed.offset + i + 1, ariaSetSize: listed.matched });
    fillRow(row, stream);
    if (list.children[i] !== row) list.insertBefore(row, list.children[i] ?? null);
  });
  $("extent").style.height = `${Math.min(listed.matched * ROW, TALLEST)}px`;
  placeRows();
  const stop = placeTabStop();
  if (focused) (focused.isConnected ? focused : stop)?.focus({ preventScroll: true }); // moving a row drops the focus
}

/** Gives the page of streams in sight, or null if a later call has taken over. */
export async function refreshFleet(isLatest) {
  const view = inView();
  const query = {
    search: view.get("search") ?? "",
    health: view.get("health") ?? "",
    sort: view.get("sort") ?? "health",
  };
  if (listedFor !== JSON.stringify(query)) scroller.scrollTop = 0;
  listedFor = JSON.stringify(query);
  if (document.activeElement !== $("search")) $("search").value = query.search;
  $("sort").value = query.sort;
  const offset = Math.max(Math.floor(rowAtTop()) - SPARE_ROWS, 0);
  const limit = Math.ceil(innerHeight / ROW) + 2 * SPARE_ROWS;
  const [counts, page] = await Promise.all([
    ask("v1/health"),
    ask("v1/streams", { ...query, offset, limit, trace: true }),
  ]);
  if (!isLatest()) return null;
  listed = { ...page, offset };
  for (const button of $("counts").children) {
    write(button.firstChild, (counts[button.value] ?? page.total).toLocaleString());
    button.ariaPressed = button.value === query.health;
    button.classList.toggle("none", counts[button.value] === 0);
  }
  const note = page.matched
    ? `${plural(page.matched, "stream")} of ${page.total.toLocaleString()}`
    : "No stream matches.";
  write($("list-note"), query.search || query.health ? note : "");
  showRows();
  return page;
}

export function startFleet(refresh) {
  let waiting;
  const soon = (work) => {
    clearTimeout(waiting);
    waiting = setTimeout(work, 80);
  };
  for (const button of $("counts").children) button.onclick = () => changeView({ health: button.value });
  $("search").oninput = () => soon(() => changeView({ search: $("search").value }));
  $("sort").onchange = () => changeView({ sort: $("sort").value });
  scroller.onscroll = () => {
    placeRows();
    soon(refresh);
  };
  scroller.addEventListener("focusin", placeTabStop);
  scroller.onkeydown = (event) => {
    const row = event.target.closest("li");
    const next = { ArrowDown: row?.nextSibling, ArrowUp: row?.previousSibling }[event.key];
    if (!next) return;
    event.preventDefault();
    next.firstChild.focus();
  };
}
