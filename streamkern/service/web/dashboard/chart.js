// The chart of one stream. Live, it ends at the latest reading; zoomed, it holds still. Times are seconds.

const RANGES = [["1 min", 60], ["10 min", 600], ["1 h", 3600], ["1 d", 86400], ["30 d", 2592000], ["All", Infinity]];
const ENOUGH_POINTS = 150;
const TOO_MANY_POINTS = 6000;

const view = { name: null, span: 60, fixed: null, points: [], loading: 0, stale: false, unfollow() {} };
const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const toPoint = (record) => ({ ...record, time: Date.parse(record.time) / 1000 });
let plot;

function makePlot() {
  const shown = (text) => (_, __, ___, index) => (view.points[index] ? text(view.points[index]) : "–");
  const dots = (name, size) => ({
    stroke: colour(name), paths: () => null, points: { show: true, size, width: 0, fill: colour(name) },
  });
  const edge = { stroke: colour("band"), width: 0.01, points: { show: false } };
  const axis = { stroke: colour("quiet"), grid: { stroke: colour("line"), width: 1 }, ticks: { show: false } };
  const axisWidth = (_, labels) => 16 + 7 * Math.max(3, ...(labels ?? []).map((label) => label.length));
  return new uPlot({
    ...plotSize(),
    series: [
      { label: "time", value: shown((point) => new Date(point.time * 1000).toLocaleString()) },
      { label: "raw", ...dots("raw", 4), value: shown((point) => formatNumber(point.raw)) },
      { label: "smooth", stroke: colour("curve"), width: 2, points: { show: false }, value: shown((point) => formatNumber(point.smooth)) },
      { label: "± 2 std", ...edge, value: shown((point) => formatNumber(point.std && 2 * point.std, 3)) },
      { label: "lower edge", ...edge },
      { label: "outlier", ...dots("outlier", 8), value: shown((point) => (point.status === "outlier" ? "yes" : "no")) },
    ],
    bands: [{ series: [3, 4], fill: colour("band") }],
    axes: [{ ...axis, space: 70 }, { ...axis, size: axisWidth, values: (_, ticks) => ticks.map((tick) => formatNumber(tick, 10)) }],
    scales: { x: { range: () => timeRange() }, y: { range: () => valueRange() } },
    cursor: { drag: { setScale: false }, points: { show: false }, bind: { dblclick: () => () => showLive(view.span) } },
    hooks: { setSelect: [zoomToSelection] },
  }, [[], [], [], [], [], []], $("chart"));
}

const plotSize = () => ({ width: $("chart").clientWidth, height: Math.max(240, Math.min(460, $("chart").clientWidth / 2)) });

function timeRange() {
  if (view.fixed) return view.fixed;
  const end = view.points.at(-1)?.time ?? Date.now() / 1000;
  const start = view.points[0]?.time ?? end;
  return [start < end ? start : end - 1, end];
}

/** Outliers and the band are left out, since one wild value would flatten the rest. */
function valueRange() {
  const values = view.points.flatMap((p) => [p.smooth, p.status === "outlier" ? null : p.raw]).filter((v) => v != null);
  if (!values.length) return [0, 1];
  const low = values.reduce((a, b) => Math.min(a, b)), high = values.reduce((a, b) => Math.max(a, b));
  const margin = (high - low) * 0.12 || Math.abs(high) * 0.01 || 1;
  return [low - margin, high + margin];
}

function draw() {
  const [low, high] = valueRange();
  const inView = (value) => (value == null ? null : Math.min(high, Math.max(low, value)));
  const edge = (side) => (p) => (p.smooth == null || p.std == null ? null : inView(p.smooth + side * 2 * p.std));
  plot.setData([
    (p) => p.time,
    (p) => (p.status === "outlier" ? null : p.raw),
    (p) => p.smooth,
    edge(1),
    edge(-1),
    (p) => (p.status === "outlier" ? inView(p.raw) : null),
  ].map((field) => view.points.map(field)));
  $("live").ariaPressed = !view.fixed;
  [...$("ranges").children].forEach((button, i) => (button.ariaPressed = !view.fixed && RANGES[i][1] === view.span));
}

/** Fetch the points in view. Returns false if a later call has taken over. */
async function load() {
  const turn = ++view.loading, stream = view.name;
  const query = { stream, width: Math.max(100, Math.min(1000, Math.round(plot.width / 2))) };
  Object.assign(view, { stale: false, meanwhile: [] });
  if (view.fixed) {
    [query.from, query.to] = view.fixed.map((time) => time.toFixed(6));
  } else if (view.span < Infinity) {
    const { latest } = await ask(streamPath(stream));
    const end = latest ? toPoint(latest).time : 0;
    [query.from, query.to] = [end - view.span, end + view.span].map((time) => time.toFixed(6));
  }
  const found = await ask("v1/chart", query);
  if (turn !== view.loading) return false;
  const fields = ["time", "raw", "smooth", "std", "status"];
  view.points = found.time.map((_, i) => toPoint(Object.fromEntries(fields.map((field) => [field, found[field][i]]))));
  const newer = view.meanwhile.filter((point) => !(point.time <= view.points.at(-1)?.time));
  view.meanwhile = null;
  append(newer);
  draw();
  return true;
}

function append(points) {
  if (view.fixed || view.stale || !points.length) return;
  if (view.meanwhile) return void view.meanwhile.push(...points);
  for (const point of points) {
    if (point.time <= view.points.at(-1)?.time || view.points.length > TOO_MANY_POINTS) view.stale = true;
    else view.points.push(point);
  }
  const start = view.points.at(-1).time - view.span;
  view.points = view.points.filter((point) => point.time >= start);
  view.changed = true;
}

function reload() {
  return load().catch(() => Object.assign(view, { stale: true, meanwhile: null }) && false);
}

/** Start at the shortest range that holds a fair number of readings. */
async function fitRange(readings) {
  for (const [, span] of RANGES) {
    view.span = span;
    if (!(await reload()) || view.points.length >= Math.min(readings, ENOUGH_POINTS)) return;
  }
}

function showChart(name, readings) {
  view.unfollow();
  plot ??= makePlot();
  Object.assign(view, { name, fixed: null, points: [] });
  draw();
  let opened = false;
  const onOpen = () => (opened ? reload() : ((opened = true), fitRange(readings)));
  view.unfollow = follow(name, onOpen, (records) => append(records.map(toPoint)));
}

function showLive(span) {
  Object.assign(view, { span, fixed: null });
  reload();
}

/** Show the part of the present range between two fractions of it. */
function zoom(from, to) {
  const [start, end] = timeRange();
  const range = [from, to].map((part) => Math.max(-9e9, Math.min(9e9, start + part * (end - start))));
  if (range[1] - range[0] < 0.002) return;
  view.fixed = range;
  reload();
}

function zoomToSelection({ select, over }) {
  if (select.width > 4) zoom(select.left / over.clientWidth, (select.left + select.width) / over.clientWidth);
  plot.setSelect({ width: 0, height: 0 }, false);
}

for (const [label, span] of RANGES) {
  $("ranges").append(Object.assign(document.createElement("button"), { textContent: label, onclick: () => showLive(span) }));
}
$("live").onclick = () => (view.fixed ? showLive(view.span) : zoom(0, 1));
$("earlier").onclick = () => zoom(-0.5, 0.5);
$("later").onclick = () => zoom(0.5, 1.5);
$("zoom-in").onclick = () => zoom(0.25, 0.75);
$("zoom-out").onclick = () => zoom(-0.5, 1.5);
new ResizeObserver(() => $("chart").clientWidth && plot?.setSize(plotSize())).observe($("chart"));
setInterval(() => view.changed && ((view.changed = false), draw()), 100);
setInterval(() => view.name && view.stale && !view.meanwhile && reload(), 1000);
