// From estimates to what is drawn of them. A point has time, raw, smooth, std and status; null is not known.

const GAP = 8; // times the spacing of the readings around it
const NEIGHBOURS = 9;

const middle = (values) => values.sort((a, b) => a - b)[values.length >> 1] ?? 0;

/** The stretches of a range that have no readings. `least` allows for points that were thinned out. */
export function findGaps(points, [start, end], least, usualGap) {
  const times = [...new Set(points.filter((point) => point.raw != null).map((point) => point.time))];
  const edges = [Math.min(start, times[0] ?? start), ...times, Math.max(end, times.at(-1) ?? end)];
  const steps = edges.slice(1).map((time, i) => time - edges[i]);
  const spacing = (from, to) => middle(steps.slice(Math.max(from, 1), Math.min(to, steps.length - 1)));
  return steps.flatMap((step, i) => {
    if (step <= least) return [];
    const around = Math.max(spacing(i - NEIGHBOURS, i), spacing(i + 1, i + 1 + NEIGHBOURS));
    return step > GAP * (around || usualGap || 0) ? [[edges[i], edges[i + 1]]] : [];
  });
}

/**
 * Columns of time and of each field, with a row of nulls wherever a line must break: across a gap, and where an
 * angle goes round. Readings that share a time are set slightly apart, or all but one would be lost.
 */
export function columns(points, fields, { gaps = [], wrap } = {}) {
  const table = [[], ...fields.map(() => [])];
  const add = (time, point) => {
    const last = table[0].at(-1);
    table[0].push(time <= last ? last + Math.max(Math.abs(last) * 4e-16, 1e-12) : time);
    for (const [i, field] of fields.entries()) table[i + 1].push(point ? field(point) : null);
  };
  let before;
  let gap = 0;
  for (const point of points) {
    while (gap < gaps.length && gaps[gap][1] < point.time) gap++;
    const isPast = gap < gaps.length && gaps[gap][0] < point.time;
    if (isPast && point.raw == null) continue;
    const goesRound = wrap && Math.abs(point.smooth - before?.smooth) > wrap / 2;
    if (before && ((isPast && before.time <= gaps[gap][0]) || goesRound)) add((before.time + point.time) / 2, null);
    add(point.time, point);
    before = point;
  }
  return table;
}

/** A held value lasts from the reading `before` a range, and on to its end. */
export function spanning({ points, held, before }, [start, end]) {
  if (!held || start >= end) return points;
  const carried = (point, time) => (point ? [{ time, smooth: point.smooth, std: point.std }] : []);
  const last = points.at(-1) ?? before;
  return [...carried(before, start), ...points, ...carried(last?.time < end && last, end)];
}

/** A series' line. uPlot's own breaks only where a gap is a pixel wide, so dense angles would cross the chart. */
export function linePath(plot, series, isStepped) {
  const stroke = new Path2D();
  let before = null;
  plot.data[series].forEach((value, row) => {
    if (value === null) before = null;
    if (value == null) return;
    const x = plot.valToPos(plot.data[0][row], "x", true);
    const y = plot.valToPos(value, plot.series[series].scale, true);
    if (before === null) stroke.moveTo(x, y);
    else if (isStepped) stroke.lineTo(x, before);
    stroke.lineTo(x, y);
    before = y;
  });
  return { stroke };
}

/** The lowest and the highest value, with a margin. Outliers are left out, or one would flatten the rest. */
export function valueRange(points) {
  let [low, high] = [Infinity, -Infinity];
  for (const { raw, smooth, status } of points) {
    for (const value of [smooth, status === "outlier" ? null : raw]) {
      if (value != null) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
  }
  if (low > high) return null;
  const margin = (high - low) * 0.1 || Math.abs(high) * 0.01 || 1;
  return [low - margin, high + margin];
}
