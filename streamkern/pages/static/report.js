// A replay's report: its summary, and a chart for each stream. All the data is in the page.

import { Chart } from "./chart.js";
import { $, folded, make } from "./dom.js";
import { calendarClock, numberClock, plural, withUnit } from "./format.js";

const AT_ONCE = 20; // charts
const OPEN_SUMMARY = 20; // lines

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes.buffer;
}

const parts = $("data").textContent.split(" ").map(bytesOf);
const about = JSON.parse(new TextDecoder().decode(parts[0]));
const kinds = [Uint32Array, Float64Array, Float64Array, Float64Array, Float32Array, Uint8Array];
const [sizes, times, raws, smooths, stds, statuses] = kinds.map((Kind, i) => new Kind(parts[i + 1]));
const logClock = about.clock.calendar
  ? calendarClock(about.clock.zone ?? undefined, about.clock.caption)
  : numberClock(about.clock.caption);

let rowsBefore = 0;
const resetsOf = []; // a stream has another chart after each
const streams = about.streams.map(([name, unit, wrap, held, end, count, number], i) => {
  const first = rowsBefore;
  rowsBefore += sizes[i];
  const resets = (resetsOf[number] ?? -1) + 1;
  resetsOf[number] = resets;
  return { name, unit, wrap, held, end: end ?? Infinity, count, number, resets, first, stop: rowsBefore };
});
streams.sort((a, b) => a.number - b.number);

const finite = (value) => (Number.isFinite(value) ? value : null);
const pointAt = (row) => ({
  time: times[row],
  raw: finite(raws[row]),
  smooth: finite(smooths[row]),
  std: finite(stds[row]),
  status: about.statuses[statuses[row]],
});

/** The rows of a range. Where there are many to a pixel: the ends, the extremes, and one of each status. */
function rowsIn({ first, stop }, [start, end], width) {
  const rows = [];
  for (let row = first; row < stop; row++) if (times[row] >= start && times[row] <= end) rows.push(row);
  if (rows.length <= 4 * width) return rows;
  const columnOf = (row) => Math.floor(((times[row] - start) / (end - start)) * width);
  return [...Map.groupBy(rows, columnOf).values()].flatMap((own) => {
    const most = (values, sign) =>
      own.reduce((a, b) => (sign * values[b] > sign * values[a] || Number.isNaN(values[a]) ? b : a));
    const extremes = [raws, smooths].flatMap((values) => [most(values, 1), most(values, -1)]);
    const ofEachStatus = new Map(own.map((row) => [statuses[row], row])).values();
    return [...new Set([own[0], own.at(-1), ...extremes, ...ofEachStatus])].sort((a, b) => a - b);
  });
}

/** Roughly, from how far readings lie from the curve. It only sets how many digits are shown. */
function noiseOf(points) {
  const offs = points.filter((point) => point.raw != null).map((point) => Math.abs(point.raw - point.smooth));
  return 1.5 * offs.sort((a, b) => a - b)[offs.length >> 1];
}

function addChart(stream) {
  const [start, end] = [times[stream.first] ?? 0, times[stream.stop - 1] ?? 0];
  const whole = start < end ? [start, end] : [start - 1, start + 1];
  const kept = stream.stop - stream.first;
  const note =
    plural(stream.count, "row") +
    (stream.resets ? ` after clock reset ${stream.resets}` : "") +
    (kept < stream.count ? `, of which ${kept.toLocaleString()} are drawn, with the extremes` : "");
  const reset = make("button", { onclick: () => show(whole) }, "Show all");
  const heading = make("h2", {}, withUnit(stream.name, stream.unit && `(${stream.unit})`));
  const element = make("div");
  $("charts").append(
    make(
      "section",
      { className: "card" },
      make("header", {}, heading, make("span", { className: "quiet" }, note), reset),
      element,
    ),
  );
  const chart = new Chart(element, logClock, { onZoom: show, onReset: () => show(whole), tallest: 320 });

  function show(range) {
    const width = Math.max(element.clientWidth / 2, 100);
    const all = rowsIn(stream, range, width).map(pointAt);
    const [points, forecast] = [false, true].map((ahead) => all.filter((point) => point.time > stream.end === ahead));
    const slice = kept < stream.count ? (22 * (end - start)) / kept : 0;
    const thinned = Math.max((range[1] - range[0]) / width, slice);
    const usualGap = (end - start) / stream.count;
    const earlier = times.subarray(stream.first, stream.stop).findLastIndex((time) => time < range[0]);
    chart.show({
      ...stream,
      before: earlier < 0 ? null : pointAt(stream.first + earlier),
      points,
      forecast,
      range,
      thinned,
      usualGap,
      noise: noiseOf(points),
      readUntil: stream.end,
    });
    reset.disabled = range === whole;
  }
  show(whole);
  element.chart = chart;
}

let waiting = [];
function showMore() {
  waiting.splice(0, AT_ONCE).forEach(addChart);
  Object.assign($("more"), {
    hidden: !waiting.length,
    textContent: `Show more of ${plural(waiting.length, "stream")}`,
  });
}

function showMatching() {
  const words = folded($("search").value).split(/\s+/);
  waiting = streams.filter(({ name }) => words.every((word) => folded(name).includes(word)));
  for (const element of $("charts").querySelectorAll("section > div")) element.chart.destroy();
  $("charts").replaceChildren();
  showMore();
}

$("summary").textContent = about.summary.join("\n");
$("summary-box").open = about.summary.length <= OPEN_SUMMARY;
$("search").hidden = streams.length <= 5;
$("search").oninput = showMatching;
$("more").onclick = showMore;
showMatching();
