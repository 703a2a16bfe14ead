// Numbers and times, in the reader's locale. Times are seconds.

import { clamp } from "./dom.js";

/** With the digits that the noise leaves meaningful; with all of them if it is unknown or nothing. */
export function formatValue(value, noise) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-6 && !(noise > 1e-6))) {
    return value.toLocaleString([], { notation: "scientific", maximumSignificantDigits: 5 });
  }
  const decimals = clamp(1 - Math.floor(Math.log10(noise)), 0, 20);
  const digits =
    noise > 1e-10 * size
      ? { minimumFractionDigits: decimals, maximumFractionDigits: decimals }
      : { maximumSignificantDigits: 10 };
  return value.toLocaleString([], { ...digits, useGrouping: size >= 1e5, signDisplay: "negative" });
}

export const withUnit = (text, unit) => (unit ? `${text}\u00a0${unit}` : text);

export function formatSpan(seconds) {
  const units = { d: 86400, h: 3600, min: 60 };
  const [unit, length] = Object.entries(units).find(([, least]) => seconds >= least) ?? ["s", 1];
  return `${Math.floor(seconds / length)}\u00a0${unit}`;
}

export const plural = (count, noun) => `${count.toLocaleString()}\u00a0${noun}${count === 1 ? "" : "s"}`;

export const DAY = 86400;
const MINUTES = { hour: "2-digit", minute: "2-digit" };
const SECONDS = { ...MINUTES, second: "2-digit" };
const DATE = { month: "short", day: "numeric" };
const YEAR = { year: "numeric" };

/** Dates in a zone, by default the reader's. A `caption` says that the times name no zone. */
export function calendarClock(timeZone, caption) {
  const text = (time, parts) => new Date(Math.round(time * 1000)).toLocaleString([], { timeZone, ...parts });
  const zone = new Intl.DateTimeFormat([], { timeZone }).resolvedOptions().timeZone;
  return {
    isCalendar: true,
    caption: caption ?? `Times in ${zone}`,
    date: timeZone && ((time) => uPlot.tzDate(new Date(time * 1000), timeZone)),
    moment: (time) =>
      text(time, {
        year: "numeric",
        ...DATE,
        ...SECONDS,
        fractionalSecondDigits: Math.round(time * 1000) % 1000 ? 3 : undefined,
        timeZoneName: caption ? undefined : "short",
      }),
    /** Under a tick stands its day, or its year, wherever that changes. */
    ticks(times, step) {
      let upper = step < 60 ? { ...SECONDS, fractionalSecondDigits: step < 1 ? 3 : undefined } : MINUTES;
      if (step >= DAY) upper = step < 28 * DAY ? DATE : { month: "short" };
      const day = text(times[0], YEAR) === text(Date.now() / 1000, YEAR) ? DATE : { ...DATE, ...YEAR };
      const lower = times.map((time) => text(time, step < DAY ? day : YEAR));
      return times.map((time, i) => text(time, upper) + (lower[i] === lower[i - 1] ? "" : `\n${lower[i]}`));
    },
  };
}

export function numberClock(caption) {
  const moment = (time) => time.toLocaleString([], { maximumSignificantDigits: 14, useGrouping: false });
  return { isCalendar: false, caption, moment, ticks: (times) => times.map(moment) };
}
