// Mouse, touch and keys on a chart. Places are fractions of its width.

import { clamp } from "./dom.js";

const LEAST_DRAG = 8; // pixels
export const MOVES = { earlier: [-0.5, 0.5], later: [0.5, 1.5], "zoom-in": [0.25, 0.75], "zoom-out": [-0.5, 1.5] };

/** `on` has point(x, y), leave(), select(from, to), zoom(from, to), step(by) and reset(). */
export function listen(surface, focusable, on) {
  const pressed = new Map(); // each pointer's first and latest place
  const place = (event) => clamp((event.clientX - surface.getBoundingClientRect().left) / surface.clientWidth, 0, 1);
  const point = (event) => on.point(place(event), event.clientY - surface.getBoundingClientRect().top);

  /** What a drag has selected, or what a pinch would bring into view. */
  function chosen() {
    const [one, two] = pressed.values();
    const isFar = (a, b) => Math.abs(a - b) * surface.clientWidth > LEAST_DRAG;
    if (!two) return isFar(one.first, one.latest) ? [one.first, one.latest].sort((a, b) => a - b) : null;
    if (!isFar(one.first, two.first) || !isFar(one.latest, two.latest)) return null;
    const scale = Math.abs((two.first - one.first) / (two.latest - one.latest));
    const from = (one.first + two.first - scale * (one.latest + two.latest)) / 2;
    return [from, from + scale];
  }

  function end(range) {
    pressed.clear();
    on.select(0, 0);
    if (range) on.zoom(...range);
  }

  surface.onpointerdown = (event) => {
    if (event.button) return;
    surface.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, { first: place(event), latest: place(event) });
    point(event);
  };
  surface.onpointermove = (event) => {
    point(event);
    if (!pressed.has(event.pointerId)) return;
    pressed.get(event.pointerId).latest = place(event);
    on.select(...(chosen() ?? [0, 0]).map((part) => clamp(part, 0, 1)));
  };
  surface.onpointerup = (event) => pressed.has(event.pointerId) && end(chosen());
  surface.onpointercancel = () => end(null);
  surface.onpointerleave = (event) => event.pointerType === "mouse" && on.leave();
  surface.ondblclick = on.reset;

  focusable.onkeydown = (event) => {
    const keys = {
      ArrowLeft: () => (event.shiftKey ? on.zoom(...MOVES.earlier) : on.step(-1)),
      ArrowRight: () => (event.shiftKey ? on.zoom(...MOVES.later) : on.step(1)),
      "+": () => on.zoom(...MOVES["zoom-in"]),
      "-": () => on.zoom(...MOVES["zoom-out"]),
      0: on.reset,
    };
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  };
}
