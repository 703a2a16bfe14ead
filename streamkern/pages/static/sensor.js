// The panel of the chosen stream.

import { changeView, inView } from "./address.js";
import { Chart, formatBand, MOST_OVERLAYS } from "./chart.js";
import { $, clamp, make, write } from "./dom.js";
import { calendarClock, formatSpan, formatValue, plural, withUnit } from "./format.js";
import { MOVES } from "./gestures.js";
import { fixedRange, liveSpan, pictureOf, rangeQuery, SPANS } from "./history.js";
import { ask, reasonOf, repeatedly, request, streamPath } from "./service.js";
import { noteSettings, showSettings, startSettings, triedSettings } from "./settings.js";

const EXPLAINED = {
  silent: "It has sent nothing for far longer than it usually pauses.",
  stuck: "It has repeated one value for far longer than its noise allows.",
  faulty: "Most of its recent readings were outliers or missing.",
};

const goLive = (span) => changeView({ from: null, to: null, ...(span && { span }) });
const holdAt = ([from, to]) => changeView({ from, to });
const chart = new Chart($("chart"), calendarClock(), { onZoom: holdAt, onReset: () => goLive() });
let chosen = null; // its description
let drawnFor = "";

function showFacts({ name, latest, readings, age, health, noise, unit, kind }) {
  write($("name"), name);
  write($("value"), withUnit(formatValue(latest?.smooth, noise), latest && unit));
  Object.assign($("health"), { textContent: health, className: `badge ${health}`, hidden: !latest });
  const facts = latest ? [formatBand(latest, noise), `${formatSpan(age)} ago`, kind] : [];
  if (latest && latest.status !== "ok") facts.push(`last reading: ${latest.status}`);
  write($("facts"), [...facts, plural(readings, "reading")].filter(Boolean).join(" · "));
  write($("explained"), EXPLAINED[health] ?? "");
}

function showControls() {
  const [view, isLive] = [inView(), !fixedRange()];
  $("live").ariaPressed = isLive;
  for (const button of $("ranges").children) button.ariaPressed = isLive && Number(button.value) === liveSpan(chosen);
  $("two-sided").checked = view.has("two-sided");
  $("forecast").checked = !view.has("no-forecast");
  const others = view.getAll("with");
  $("other").disabled = others.length >= MOST_OVERLAYS;
  if ($("others").dataset.names === JSON.stringify(others)) return;
  $("others").dataset.names = JSON.stringify(others);
  const without = (name) => () => changeView({ with: others.filter((other) => other !== name) });
  const button = (name) => make("button", { ariaLabel: `Take ${name} off`, onclick: without(name) }, `${name} ×`);
  $("others").replaceChildren(...others.map(button));
}

const refreshChart = repeatedly(async (isLatest) => {
  if (!chosen) return;
  const [stream, tried] = [chosen, triedSettings()];
  const width = clamp(Math.round($("chart").clientWidth / 2), 100, 1000);
  const isMoving = stream.health === "silent" || inView().has("with");
  const wanted = JSON.stringify([location.hash, stream.readings, stream.settings, stream.unit, width, tried]);
  if (wanted === drawnFor && !isMoving) return;
  try {
    const picture = await pictureOf(stream, width, tried);
    if (!isLatest() || stream.name !== chosen?.name) return;
    chart.show(picture);
    drawnFor = wanted;
    write($("chart-note"), "");
    if (picture.previewError) noteSettings(reasonOf(picture.previewError), "error");
  } catch (error) {
    if (isLatest()) write($("chart-note"), `The chart is not up to date. ${reasonOf(error)}`);
  }
});

/** `moved` is whether the address has changed. */
export async function refreshSensor(isLatest, moved) {
  const name = inView().get("stream");
  const absent = (error) => (error.status === 404 ? null : Promise.reject(error));
  const stream = name && (await ask(streamPath(name)).catch(absent));
  if (!isLatest()) return;
  const isOther = stream?.name !== chosen?.name;
  chosen = stream || null;
  $("detail").hidden = !stream;
  $("gone").hidden = !name || Boolean(stream);
  write($("gone-name"), name ?? "");
  showSettings(chosen);
  if (!stream) return;
  showFacts(stream);
  showControls();
  if (isOther) {
    drawnFor = "";
    chart.show({ points: [], range: chart.picture.range, readUntil: -Infinity });
    chart.inspect(null);
  }
  if (isOther || moved) refreshChart();
}

async function attempt(action) {
  try {
    await action();
  } catch (error) {
    write($("chart-note"), reasonOf(error));
  }
}

async function download() {
  const [start, end] = chart.picture.range;
  const file = `${chosen.name.replace(/[^\p{L}\p{N}]+/gu, "-")}.csv`;
  const query = { stream: chosen.name, ...rangeQuery([start - 1e-6, end + 0.001]) };
  const href = URL.createObjectURL(await (await request("v1/export", query, { seconds: 600 })).blob());
  make("a", { href, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function removeStream() {
  const { name, readings } = chosen;
  if (!confirm(`Remove ${name} and its ${plural(readings, "reading")}? This cannot be undone.`)) return;
  await request(streamPath(name), {}, { method: "DELETE", seconds: 600 });
  changeView({});
}

async function suggestOthers() {
  const search = $("other").value;
  const { streams } = await ask("v1/streams", { search, limit: 20 });
  if (search !== $("other").value) return;
  const names = streams.map(({ name }) => name).filter((name) => name !== chosen?.name);
  $("suggestions").replaceChildren(...names.map((value) => make("option", { value })));
}

export function startSensor() {
  const spanButton = ([label, span]) => make("button", { value: span, onclick: () => goLive(span) }, label);
  $("ranges").append(...Object.entries(SPANS).map(spanButton));
  $("live").onclick = () => (fixedRange() ? goLive() : holdAt(chart.picture.range));
  for (const [id, part] of Object.entries(MOVES)) $(id).onclick = () => chart.zoom(...part);
  $("two-sided").onchange = () => changeView({ "two-sided": $("two-sided").checked && "1" });
  $("forecast").onchange = () => changeView({ "no-forecast": !$("forecast").checked && "1" });
  $("download").onclick = () => attempt(download);
  $("remove").onclick = () => attempt(removeStream);
  $("other").onfocus = $("other").oninput = () => attempt(suggestOthers);
  $("other").onchange = () => {
    if ($("other").value) changeView({ with: [...new Set([...inView().getAll("with"), $("other").value])] });
    $("other").value = "";
  };
  startSettings(refreshChart);
}
