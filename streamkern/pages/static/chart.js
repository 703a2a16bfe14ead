// The chart of one stream, for the dashboard and the report alike.

import { clamp, make, themeColour, write } from "./dom.js";
import { formatSpan, formatValue, withUnit } from "./format.js";
import { listen } from "./gestures.js";
import { columns, findGaps, linePath, spanning, valueRange } from "./traces.js";

export const MOST_OVERLAYS = 3;
const SNAP = 14; // pixels within which a marked reading takes the pointer
const MARKED = ["outlier", "step", "reset"];
const OVERLAYS = Array.from({ length: MOST_OVERLAYS }, (_, i) => `other${i}`);
const BAND = "95% band (± 2 std)";

/**
 * `show` takes a picture: a stream's { points, before, noise, unit, wrap, held, usualGap }, and { range, thinned,
 * readUntil, forecast, preview, overlays }. Each overlay is a stream with a `name`. `thinned` is the time within which
 * points may have been left out, and `readUntil` the time up to which readings could have come.
 */
export class Chart {
  constructor(element, clock, { onZoom, onReset, tallest = 440 }) {
    Object.assign(this, { element, clock, tallest, picture: { points: [], range: [0, 1] }, gaps: [], scales: {} });
    this.frame = make("div", { className: "frame", tabIndex: 0, role: "application" });
    this.frame.ariaLabel = "Chart. Arrows read its points, with Shift they move it. Plus and minus zoom, 0 resets.";
    this.readout = make("p", { className: "readout", ariaLive: "polite" });
    this.key = make("ul", { className: "key" });
    element.append(this.frame, this.readout, this.key);
    this.plot = new uPlot(this.options(), [[]], this.frame);
    this.ring = this.plot.over.appendChild(make("div", { className: "ring", hidden: true }));
    this.selection = this.plot.over.appendChild(make("div", { className: "selection" }));
    this.zoom = (from, to) => {
      const [start, end] = this.picture.range;
      const range = [from, to].map((part) => start + part * (end - start));
      if (range[1] - range[0] > (clock.isCalendar ? 0.002 : 1e-12 * Math.abs(end))) onZoom(range);
    };
    listen(this.plot.over, this.frame, {
      zoom: this.zoom,
      reset: onReset,
      point: (x, y) => this.inspect(this.nearest(x * this.plot.over.clientWidth, y)),
      leave: () => this.inspect(null),
      step: (by) => this.step(by),
      select: (from, to) =>
        Object.assign(this.selection.style, { left: `${from * 100}%`, right: `${100 - to * 100}%` }),
    });
    this.resizing = new ResizeObserver(() => requestAnimationFrame(() => this.resize()));
    this.resizing.observe(element);
    this.theme = matchMedia("(prefers-color-scheme: dark)");
    this.theme.onchange = () => this.plot.redraw(true, true);
  }

  destroy() {
    this.resizing.disconnect();
    this.theme.onchange = null;
    this.plot.destroy();
  }

  size() {
    const width = this.element.clientWidth || 600;
    return { width, height: Math.round(clamp(width / 2.2, 240, this.tallest)) };
  }

  resize() {
    if (this.element.clientWidth && this.element.clientWidth !== this.plot.width) this.plot.setSize(this.size());
  }

  options() {
    const paint = (name) => () => themeColour(name);
    const [linear, stepped] = [uPlot.paths.linear(), uPlot.paths.stepped({ align: 1 })];
    const line = (name, more) => {
      const subject = () => this.picture.overlays?.[OVERLAYS.indexOf(name)] ?? this.picture;
      const paths = (plot, series) => linePath(plot, series, subject().held);
      return { stroke: paint(name), width: 2, points: { show: false }, paths, ...more };
    };
    const edge = line("band", { width: 0.01, paths: (...given) => (this.picture.held ? stepped : linear)(...given) });
    const axis = { stroke: paint("quiet"), grid: { stroke: paint("line"), width: 1 }, ticks: { show: false } };
    const valueAxis = (scale) => ({
      ...axis,
      scale,
      size: (_, labels) => (labels ? 14 + 7 * Math.max(2, ...labels.map((label) => label.length)) : 0),
      values: (_, ticks) => ticks.map((tick) => formatValue(tick)),
    });
    const scales = ["y", ...OVERLAYS].map((key) => [key, { range: () => this.scales[key] ?? [null, null] }]);
    const dots = { show: true, size: 3.5, width: 0, fill: paint("raw") };
    return {
      ...this.size(),
      ...(this.clock.date && { tzDate: this.clock.date }),
      legend: { show: false },
      cursor: { show: false },
      series: [
        {},
        { label: "raw", paths: () => null, points: dots },
        ...[edge, edge, line("curve", { label: "smooth" })],
        ...[edge, edge, line("curve", { label: "forecast", dash: [7, 5] })],
        line("preview", { label: "preview" }),
        ...OVERLAYS.map((key) => line(key, { label: key, scale: key, width: 1.5 })),
      ],
      bands: [2, 5].map((upper) => ({ series: [upper, upper + 1], fill: paint("band") })),
      axes: [
        { ...axis, space: 90, size: 44, values: (_, ticks, __, ___, step) => this.clock.ticks(ticks, step) },
        valueAxis("y"),
        ...OVERLAYS.map((key) => {
          const own = valueAxis(key);
          const values = (plot, ticks) => (this.scales[key] === this.scales.y ? [] : own.values(plot, ticks));
          const size = (plot, labels) => (labels?.length ? own.size(plot, labels) : 0);
          return { ...own, values, size, side: 1, stroke: paint(key), grid: { show: false } };
        }),
      ],
      scales: { x: { time: this.clock.isCalendar, range: () => this.picture.range }, ...Object.fromEntries(scales) },
      hooks: { drawClear: [() => this.shadeGaps()], draw: [() => this.mark()] },
    };
  }

  show(picture) {
    const { range, wrap, thinned = 0, forecast = [], preview = [], overlays = [] } = picture;
    this.picture = picture;
    const read = [range[0], Math.min(range[1], picture.readUntil ?? Infinity)];
    const gapsOf = (one, within) =>
      one.held === "declared" ? [] : findGaps(one.points, within, 2.5 * thinned, one.usualGap);
    this.gaps = gapsOf(picture, read);
    const points = spanning(picture, read);
    for (const one of overlays) Object.assign(one, { gaps: gapsOf(one, range), points: spanning(one, read) });
    this.setScales([...points, ...forecast, ...preview], overlays);
    const smooth = (point) => point.smooth;
    const edge = (side) => (point) =>
      point.smooth == null || point.std == null ? null : clamp(point.smooth + side * 2 * point.std, ...this.scales.y);
    const curve = [edge(1), edge(-1), smooth];
    const raw = (point) => (point.status === "outlier" ? null : point.raw);
    const laid = OVERLAYS.map((_, i) => overlays[i] ?? { points: [] });
    this.plot.setData(
      uPlot.join([
        columns(points, [raw, ...curve], { gaps: this.gaps, wrap }),
        columns(forecast, curve, { wrap }),
        columns(preview, [smooth], { gaps: this.gaps, wrap: picture.previewWrap }),
        ...laid.map((one) => columns(one.points, [smooth], one)),
      ]),
    );
    this.explain();
  }

  /** Another stream shares the scale if it has the same unit and like values. */
  setScales(points, overlays) {
    const { wrap, unit, range } = this.picture;
    const seen = points.filter((point) => point.time >= range[0] && point.time <= range[1]);
    const main = wrap ? [-0.03 * wrap, 1.03 * wrap] : (valueRange(seen) ?? valueRange(points) ?? [0, 1]);
    this.scales = { y: main };
    overlays.forEach((overlay, i) => {
      const own = valueRange(overlay.points.map(({ smooth }) => ({ smooth }))) ?? main;
      const both = [Math.min(main[0], own[0]), Math.max(main[1], own[1])];
      const isAlike = overlay.unit === unit && both[1] - both[0] < 3 * Math.min(main[1] - main[0], own[1] - own[0]);
      this.scales[OVERLAYS[i]] = isAlike ? Object.assign(main, both) : own;
    });
  }

  explain() {
    const { points, forecast = [], preview = [], overlays = [] } = this.picture;
    const has = (status) => points.some((point) => point.status === status);
    const items = [
      ["raw", "readings"],
      ["curve", "estimate"],
      ["band", BAND],
      has("outlier") && ["outlier", "outlier (▲▼ off the scale)"],
      (has("step") || has("reset")) && ["step", has("reset") ? "step or clock reset" : "step"],
      this.gaps.length && ["gap", "no readings"],
      forecast.length && ["forecast", "forecast"],
      preview.length && ["preview", "with the settings being tried"],
      ...overlays.map((overlay, i) => [OVERLAYS[i], withUnit(overlay.name, overlay.unit && `(${overlay.unit})`)]),
      ["zone", this.clock.caption],
    ];
    this.key.replaceChildren(...items.filter(Boolean).map(([className, text]) => make("li", { className }, text)));
  }

  /** Runs `draw` with the canvas clipped to the plot. */
  onCanvas(draw) {
    const { ctx, bbox } = this.plot;
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    ctx.setLineDash([]);
    draw(ctx, bbox, (time) => this.plot.valToPos(time, "x", true));
    ctx.restore();
  }

  shadeGaps() {
    this.onCanvas((ctx, box, across) => {
      Object.assign(ctx, { font: `${12 * devicePixelRatio}px system-ui`, textAlign: "center", textBaseline: "top" });
      for (const [start, end] of this.gaps) {
        const [left, right] = [start, end].map((time) => clamp(across(time), box.left, box.left + box.width));
        ctx.fillStyle = themeColour("gap");
        ctx.fillRect(left, box.top, right - left, box.height);
        const isWhole = start > this.picture.range[0] && end < this.picture.range[1] && this.clock.isCalendar;
        const text = isWhole && end - start >= 1 ? `no readings for ${formatSpan(end - start)}` : "no readings";
        ctx.fillStyle = themeColour("quiet");
        if (ctx.measureText(text).width < right - left) ctx.fillText(text, (left + right) / 2, box.top + 8);
      }
    });
  }

  /** Outliers and steps. One beyond the scale sits on its edge. */
  mark() {
    const [low, high] = this.scales.y ?? [0, 1];
    const size = 3.5 * devicePixelRatio;
    const [outlier, step] = ["outlier", "step"].map(themeColour);
    this.onCanvas((ctx, box, across) => {
      for (const { time, raw, status } of this.picture.points.filter((point) => MARKED.includes(point.status))) {
        const x = across(time);
        const y = clamp(this.plot.valToPos(raw, "y", true), box.top + size, box.top + box.height - size);
        const up = raw > high ? size : -size;
        ctx.beginPath();
        if (status !== "outlier") {
          for (const [dx, dy] of [
            [0, -1.4],
            [1.4, 0],
            [0, 1.4],
            [-1.4, 0],
          ])
            ctx.lineTo(x + dx * size, y + dy * size);
        } else if (raw > high || raw < low) {
          for (const [dx, dy] of [
            [0, -1],
            [1.2, 1],
            [-1.2, 1],
          ])
            ctx.lineTo(x + dx * size, y + dy * up);
        } else ctx.arc(x, y, 0.85 * size, 0, 2 * Math.PI);
        ctx.fillStyle = status === "outlier" ? outlier : step;
        ctx.fill();
      }
    });
  }

  inspectable() {
    const { points, forecast = [], range } = this.picture;
    const ahead = forecast.map((point) => ({ ...point, status: "forecast" }));
    return [...points, ...ahead].filter((point) => point.time >= range[0] && point.time <= range[1]);
  }

  pixelOf(point) {
    const y = this.plot.valToPos(point.raw ?? point.smooth ?? this.scales.y[0], "y");
    return [this.plot.valToPos(point.time, "x"), clamp(y, 3, this.plot.over.clientHeight - 3)];
  }

  nearest(x, y) {
    let best = [Infinity, null];
    for (const point of this.inspectable()) {
      const [across, down] = this.pixelOf(point);
      const distance = Math.hypot(across - x, down - y);
      // A mark near the pointer wins, then whatever is near it, then what is nearest in time.
      let rank = 2 * SNAP + Math.abs(across - x) + distance / 1000;
      if (distance < SNAP) rank = distance + (MARKED.includes(point.status) ? 0 : SNAP);
      if (rank < best[0]) best = [rank, point];
    }
    return best[1];
  }

  step(by) {
    const points = this.inspectable();
    const at = points.findIndex(({ time, raw }) => time === this.inspected?.time && raw === this.inspected.raw);
    this.inspect(points.at(at < 0 ? Math.min(by, 0) : clamp(at + by, 0, points.length - 1)));
  }

  inspect(point) {
    this.inspected = point;
    this.ring.hidden = !point;
    if (!point) return write(this.readout, "");
    const [left, top] = this.pixelOf(point);
    Object.assign(this.ring.style, { left: `${left}px`, top: `${top}px` });
    const { noise, unit, overlays = [] } = this.picture;
    const beside = overlays.map((overlay) => {
      const isSilent = overlay.gaps.some(([start, end]) => start < point.time && point.time < end);
      const known = isSilent ? null : overlay.points.findLast(({ time }) => time <= point.time);
      return `${overlay.name} ${withUnit(formatValue(known?.smooth, overlay.noise), overlay.unit)}`;
    });
    const parts = [
      this.clock.moment(point.time),
      point.raw != null && `reading ${withUnit(formatValue(point.raw), unit)}`,
      point.smooth != null && `estimate ${formatEstimate(point, noise, unit)}`,
      point.status !== "ok" && point.status,
    ];
    write(this.readout, [...parts, ...beside].filter(Boolean).join(" · "));
  }
}

export const formatBand = ({ std }, noise) => (std == null ? "" : `± ${formatValue(2 * std, noise || std)} (95%)`);

const formatEstimate = (point, noise, unit) =>
  `${withUnit(formatValue(point.smooth, noise), unit)} ${formatBand(point, noise)}`;
