// Fetches what the chart of a stream shows. Live, it ends at the latest reading; zoomed, it holds still.

import { inView } from "./address.js";
import { MOST_OVERLAYS } from "./chart.js";
import { clamp } from "./dom.js";
import { DAY } from "./format.js";
import { ask, streamPath } from "./service.js";

export const SPANS = {
  "1 min": 60,
  "10 min": 600,
  "1 h": 3600,
  "1 d": DAY,
  "7 d": 7 * DAY,
  "30 d": 30 * DAY,
  All: Infinity,
};
const ENOUGH_READINGS = 500; // for the first view
const AHEAD = 0.25; // of a live range: the forecast, or the silence

const secondsOf = (text) => Date.parse(text) / 1000;
const toPoint = (record) => ({ ...record, time: secondsOf(record.time) });
export const rangeQuery = (range) => ({
  from: clamp(range[0], -9e9, 9e9).toFixed(6),
  to: clamp(range[1], -9e9, 9e9).toFixed(6),
});

/** The zoomed range, or null when live. */
export function fixedRange() {
  const range = ["from", "to"].map((key) => Number.parseFloat(inView().get(key)));
  return range[0] < range[1] ? range : null;
}

export function liveSpan(stream) {
  if (Number(inView().get("span")) > 0) return Number(inView().get("span"));
  const enough = stream.readings > ENOUGH_READINGS ? ENOUGH_READINGS * stream.usual_gap : Infinity;
  return Object.values(SPANS).find((span) => span >= (enough || Infinity));
}

async function pointsOf(query) {
  const { time, raw, smooth, std, status } = await ask("v1/chart", query);
  return time.map((_, i) => toPoint({ time: time[i], raw: raw[i], smooth: smooth[i], std: std[i], status: status[i] }));
}

/** How to draw a stream from a time on. */
async function traitsOf({ name, unit, noise, settings, kind, usual_gap }, from) {
  const held = settings.kind === "held" ? "declared" : kind === "held";
  const before = held ? (await pointsOf({ stream: name, width: 1, to: from })).at(-1) : null;
  return { unit, noise, held, before, wrap: settings.wrap, usualGap: usual_gap };
}

async function overlayOf(name, query) {
  try {
    const [about, points] = await Promise.all([ask(streamPath(name)), pointsOf({ ...query, stream: name })]);
    return { name, points, ...(await traitsOf(about, query.from)) };
  } catch (error) {
    if (error.status !== 404) throw error;
    return { name: `${name} (there is no such stream)`, points: [] };
  }
}

/** The chart's picture, and beside it `previewError` if the settings being tried are refused. */
export async function pictureOf(stream, width, tried) {
  const [view, fixed, span] = [inView(), fixedRange(), liveSpan(stream)];
  const latest = stream.latest ? secondsOf(stream.latest.time) : Date.now() / 1000;
  const query = { stream: stream.name, width, lag: view.has("two-sided") ? "all" : 0 };
  const asked = { ...query, ...rangeQuery(fixed ?? [latest - span, span < Infinity ? latest + 0.001 : Infinity]) };
  const points = await pointsOf(asked);

  const isWhole = span === Infinity || points.length === stream.readings;
  const end = Math.max(latest, points.at(-1)?.time ?? latest);
  const start = Math.min(isWhole ? (points[0]?.time ?? end) : latest - span, end - 0.01);
  const isSilent = stream.health === "silent";
  const forecasts = !view.has("no-forecast") && !isSilent && points.length > 1;
  const ahead = isSilent
    ? clamp(stream.age, (AHEAD / 3) * (end - start), end - start)
    : AHEAD * (end - start) * forecasts;
  const range = fixed ?? [start, end + ahead];

  const thinned = (range[1] - range[0]) / width;
  const picture = { points, range, thinned, readUntil: isSilent ? Infinity : end };
  Object.assign(picture, await traitsOf(stream, asked.from));
  const others = view.getAll("with").slice(0, MOST_OVERLAYS);
  const horizon = Math.min(range[1], 9e9) - latest;
  [picture.overlays, picture.forecast, picture.preview] = await Promise.all([
    Promise.all(others.map((name) => overlayOf(name, { ...query, ...rangeQuery(range) }))),
    forecasts && horizon > 0.001
      ? ask("v1/forecast", { stream: stream.name, horizon, every: horizon / 120 }).then(({ estimates }) =>
          estimates.map(toPoint),
        )
      : [],
    tried
      ? pointsOf({ ...asked, settings: tried }).catch((error) => {
          picture.previewError = error;
          return [];
        })
      : [],
  ]);
  picture.previewWrap = Number(tried && JSON.parse(tried).wrap) || picture.wrap;
  return picture;
}
