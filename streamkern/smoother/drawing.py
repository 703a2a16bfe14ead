"""One stream's estimates on a Matplotlib axes."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from streamkern.declarations.estimates import CODES, Status

if TYPE_CHECKING:
    from streamkern.smoother.estimates import Estimates

_MOST_DRAWN_AS_SHAPES = 5000  # points; more would make a PDF or an SVG slow


def draw(axes: Axes, streams: dict[str, "Estimates"]) -> None:
    """The readings, curve and 95% band of each stream. Outliers that are off the scale sit at its edge."""
    seen = [
        values
        for one in streams.values()
        for values in (one.smooth, one.raw[one.codes != CODES[Status.OUTLIER]])
    ]
    known = np.concatenate([np.empty(0), *(values[np.isfinite(values)] for values in seen)])
    low, high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
    margin = 0.1 * (high - low or abs(high) or 1.0)
    for label, one in streams.items():
        _draw_stream(axes, one[np.argsort(one.time, kind="stable")], label, low - margin, high + margin)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, ncols=4, borderaxespad=0)


def _draw_stream(axes: Axes, one: "Estimates", label: str, low: float, high: float) -> None:
    time: Any = one.time / np.timedelta64(1, "s") if one.time.dtype.kind == "m" else one.time
    wild, alone, dense = (
        one.codes == CODES[Status.OUTLIER],
        label == "smooth",
        len(one) > _MOST_DRAWN_AS_SHAPES,
    )
    colour = axes.plot(time, one.smooth, label=label, zorder=3)[0].get_color()
    under, over = (np.clip(one.smooth + side * one.std, low, high) for side in (-1.96, 1.96))
    axes.fill_between(
        time,
        under,
        over,
        color=colour,
        alpha=0.25,
        linewidth=0,
        rasterized=dense,
        label="95% band" if alone else None,
    )
    axes.plot(
        time[~wild],
        one.raw[~wild],
        ".",
        color="0.55",
        markersize=3,
        rasterized=dense,
        label="raw" if alone else None,
    )
    if wild.any():
        axes.plot(
            time[wild], np.clip(one.raw[wild], low, high), "x", color="C3", label="outlier" if alone else None
        )
    if time.dtype.kind == "M":
        zone = one.form and one.form.zone
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(zone))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
