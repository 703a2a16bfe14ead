"""Draws a panel for each stream."""

import warnings
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from streamkern.logs.names import listed
from streamkern.logs.options import LogError
from streamkern.logs.output.shapes import Records
from streamkern.logs.output.sketch import Sketch
from streamkern.logs.readings import by_stream
from streamkern.smoother.estimates import Estimates

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 48
_ROOMY = 12  # with more streams than this, those that never change get no panel
_STYLE: Any = {"text.parse_math": False, "font.size": 9, "svg.fonttype": "none", "agg.path.chunksize": 2000}
_SLIVER = 0.2  # a stream that covers less of the log's time has an axis of its own
_POINTS_A_PANEL = 40_000
_POINTS = 600_000


def picture_format(path: Path) -> str:
    if path.suffix.lower() not in (".png", ".svg", ".html"):
        raise LogError(f"--plot: the name {path.name!r} must end in .png, .svg or .html")
    return path.suffix.lower()[1:]


class Plot:
    def __init__(self) -> None:
        self._sketch = Sketch(_POINTS, _POINTS_A_PANEL)

    def add(self, records: Records) -> None:
        self._sketch.add(records.take(records.stream < MAX_PANELS))

    def draw(
        self,
        file: BinaryIO,
        kind: str,
        names: list[str],
        axis: str,
        zone: tzinfo | None,
        ends: dict[int, float],
    ) -> None:
        """A stream's rows after its time in `ends` are a forecast."""
        from matplotlib import rc_context

        kept = self._sketch.records(_POINTS)
        sketches = {names[code]: kept.take(rows) for code, rows in by_stream(kept.stream)}
        flat = [name for name, records in sketches.items() if _is_flat(records)]
        if len(sketches) <= _ROOMY or len(flat) == len(sketches):
            flat = []
        with rc_context(_STYLE), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about letters that the font lacks
            figure = _figure(
                {name: sketches[name] for name in sketches if name not in flat}, axis, zone, ends
            )
            if flat:
                note = _printable(f"Not drawn, as they never change: {listed(flat, most=5)}")
                figure.text(0.01, 1 - 0.22 / figure.get_figheight(), note, color="#555555")
            figure.savefig(file, format=kind)


def _figure(sketches: dict[str, Records], axis: str, zone: tzinfo | None, ends: dict[int, float]) -> "Figure":
    from matplotlib.figure import Figure

    count = max(1, len(sketches))
    columns = 1 if count <= 6 else 2 if count <= 20 else 3
    rows = -(-count // columns)
    width, height = 6 + 6 * columns, 1.1 + rows * (3.6 if count == 1 else 2)
    figure = Figure(figsize=(width, height), dpi=110)
    # Margins in inches: a layout engine would take longer than the drawing.
    figure.subplots_adjust(0.9 / width, 0.65 / height, 1 - 0.25 / width, 1 - 0.65 / height, 0.12, 0.36)
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for panel, (name, records) in zip(panels, sketches.items(), strict=False):
        _draw_panel(panel, records, zone, ends.get(int(records.stream[0])))
        panel.set_title(_printable(name[:100]), loc="left", fontsize=10, y=1, pad=4)
    starts, stops = zip(*(panel.get_xlim() for panel in panels), strict=True)
    for place, panel in enumerate(panels):
        is_lowest = place >= count - columns
        if stops[place] - starts[place] > _SLIVER * (max(stops) - min(starts)):
            panel.set_xlim(min(starts), max(stops))
        panel.set_xlabel(_printable(axis) if is_lowest else "")
        panel.xaxis.get_offset_text().set_visible(is_lowest)
    legend = {label: item for p in panels for item, label in zip(*p.get_legend_handles_labels(), strict=True)}
    figure.legend(legend.values(), legend.keys(), loc="upper right", ncols=7, frameon=False)
    return figure


def _is_flat(records: Records) -> bool:
    return len(np.unique(records.raw[np.isfinite(records.raw)])) < 2


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def _draw_panel(panel: "Axes", records: Records, zone: tzinfo | None, end: float | None) -> None:
    from streamkern.smoother.drawing import draw_streams

    draw_streams(panel, {"smooth": Estimates(*records[1:])}, zone, end)
    panel.margins(x=0.01)
    if not np.isfinite(records.raw).any():
        panel.text(0.5, 0.5, "no readings", ha="center", color="0.55", transform=panel.transAxes)
    panel.grid(alpha=0.25)
    panel.spines[["top", "right"]].set_visible(False)
