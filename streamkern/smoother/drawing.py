"""Estimates on a Matplotlib axes, for `Estimates.plot` and for replay."""

from datetime import tzinfo
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from streamkern.declarations.estimates import CODES, Status

if TYPE_CHECKING:
    from streamkern.smoother.estimates import Estimates

_MOST_DRAWN_AS_SHAPES = 3000  # points; more would make a PDF or an SVG slow
_MARKS: dict[Status, dict[str, Any]] = {
    Status.OUTLIER: {"marker": "x", "color": "C3", "markeredgewidth": 0.9},
    Status.STEP: {"marker": "^", "color": "#ff9500", "markeredgewidth": 0},
    Status.RESET: {"marker": "s", "color": "#7b3294", "markeredgewidth": 0},
}


def draw(axes: Axes, streams: dict[str, "Estimates"]) -> None:
    form = next(iter(streams.values())).form if streams else None
    draw_streams(axes, streams, form.zone if form else None, None)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, ncols=6, borderaxespad=0)


def draw_streams(
    axes: Axes, streams: dict[str, "Estimates"], zone: tzinfo | str | None, end: float | None
) -> None:
    """Outliers that are off the scale sit at its edge. What comes after `end` is a forecast."""
    seen = [
        values
        for one in streams.values()
        for values in (one.smooth, one.raw[one.codes != CODES[Status.OUTLIER]])
    ]
    known = np.concatenate([np.empty(0), *(values[np.isfinite(values)] for values in seen)])
    low, high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
    margin = 0.1 * (high - low or abs(high) or 1.0)
    for label, one in streams.items():
        _draw_stream(
            axes, one[np.argsort(one.time, kind="stable")], label, (low - margin, high + margin), end
        )
        if one.time.dtype.kind == "M":
            axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(zone))  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]


def _draw_stream(
    axes: Axes, one: "Estimates", label: str, scale: tuple[float, float], end: float | None
) -> None:
    time: Any = one.time / np.timedelta64(1, "s") if one.time.dtype.kind == "m" else one.time
    dense, hidden = len(one) > _MOST_DRAWN_AS_SHAPES, "" if label == "smooth" else "_"  # from the legend
    breaks = _long_gaps(time.astype(np.float64))
    at = np.insert(time, breaks, time[breaks])
    smooth, std = (np.insert(column, breaks, np.nan) for column in (one.smooth, one.std))
    past = len(at) if end is None else int(np.sum(at <= np.array(end).astype(at.dtype)))
    line: dict[str, Any] = {"linewidth": 0.8 if dense else 1.2, "zorder": 3}
    colour = axes.plot(at[:past], smooth[:past], label=label, **line)[0].get_color()
    if past < len(at):
        axes.plot(at[max(past - 1, 0) :], smooth[max(past - 1, 0) :], color="C2", label="forecast", **line)
    under, over = (np.clip(smooth + side * std, *scale) for side in (-2, 2))
    axes.fill_between(
        at, under, over, color=colour, alpha=0.25, linewidth=0, rasterized=dense, label=hidden + "± 2 std"
    )
    raw = np.where(one.codes == CODES[Status.OUTLIER], np.nan, one.raw)
    axes.plot(
        time, raw, ".", color="0.55", markersize=2 if dense else 3, rasterized=dense, label=hidden + "raw"
    )
    for status, style in _MARKS.items():
        if (rows := one.codes == CODES[status]).any():
            marked = np.clip(one.raw[rows], *scale)
            axes.plot(
                time[rows], marked, linestyle="", markersize=4.5, zorder=4, label=hidden + status, **style
            )


def _long_gaps(time: np.typing.NDArray[np.float64]) -> np.typing.NDArray[np.int64]:
    """Where the curve is lifted, since nothing was estimated for a visible stretch."""
    gaps = np.diff(time)
    if not gaps.any():
        return np.empty(0, np.int64)
    return np.flatnonzero(gaps > max(8 * np.median(gaps[gaps > 0]), (time[-1] - time[0]) / 200)) + 1
