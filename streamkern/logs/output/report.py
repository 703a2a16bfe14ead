"""One page, which needs no network, with the summary and a zoomable chart of each stream."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
import orjson
from numpy.typing import NDArray

from streamkern import pages
from streamkern.declarations.estimates import CODES, STATUSES, Status
from streamkern.declarations.times import SECOND
from streamkern.logs.output.shapes import Records
from streamkern.logs.output.sketch import Sketch

_ROOM = 14_400_000  # bytes of data. As base64, and with the page, they stay under 20 MB
_COLUMNS = {
    "time": "<f8",
    "raw": "<f8",
    "smooth": "<f8",
    "std": "<f4",
    "status": "u1",
}  # as report.js reads them
_A_ROW = sum(np.dtype(kind).itemsize for kind in _COLUMNS.values())
_NAME_BYTES, _UNIT_BYTES, _LINE_BYTES, _LINES = 120, 24, 1000, 300
_CHARTS = 2000  # beyond so many, a clock reset starts no other


class Report:
    def __init__(self) -> None:
        self._sketch = Sketch(_ROOM // _A_ROW, _ROOM // _A_ROW)
        self._counts = np.zeros(0, np.int64)  # of each chart's rows
        self._subjects: list[int] = []  # each chart's stream
        self._latest = np.zeros(0, np.int64)  # each stream's chart

    def add(self, records: Records) -> None:
        charts = self._charts(records)
        self._sketch.add(records._replace(stream=charts))
        counts = np.bincount(charts, minlength=len(self._subjects))
        self._counts = counts + np.pad(self._counts, (0, len(counts) - len(self._counts)))

    def _charts(self, records: Records) -> NDArray[np.int64]:
        """Each row's. A clock reset starts another, or the runs before and after it would be interleaved."""
        new = range(len(self._latest), records.stream.max(initial=-1) + 1)
        self._latest = np.r_[self._latest, len(self._subjects) + np.arange(len(new))]
        self._subjects += new
        charts: NDArray[np.int64] = self._latest[records.stream]
        resets = np.flatnonzero(records.status == CODES[Status.RESET])
        for row in resets[: max(_CHARTS - len(self._subjects), 0)]:
            own = np.flatnonzero(records.stream == (stream := int(records.stream[row])))
            # A new clock's first readings are late, until it is believed.
            earlier = own[(own < row) & (records.status[own] != CODES[Status.LATE])].max(initial=-1)
            charts[own[own > earlier]] = self._latest[stream] = len(self._subjects)
            self._subjects.append(stream)
        return charts

    def write(
        self,
        file: BinaryIO,
        streams: Sequence[Mapping[str, Any]],
        summary: Sequence[str],
        clock: Mapping[str, Any],
    ) -> None:
        """Each stream has a `name`, and may have a `unit`, `wrap`, `held`, and the `end` of its readings."""
        scale = SECOND if clock["calendar"] else 1
        listed = []
        for chart, (stream, count) in enumerate(zip(self._subjects, self._counts.tolist(), strict=True)):
            one = streams[stream]
            end = one["end"] / scale if one["end"] is not None and chart == self._latest[stream] else None
            name, unit = _short(one["name"], _NAME_BYTES), _short(one["unit"] or "", _UNIT_BYTES)
            listed.append([name, unit, one["wrap"], one["held"], end, count, stream])
        lines = [_short(line, _LINE_BYTES) for line in summary[:_LINES]]
        about = orjson.dumps({"streams": listed, "summary": lines, "clock": clock, "statuses": STATUSES})
        records = self._sketch.records((_ROOM - len(about) - 4 * len(listed)) // _A_ROW)
        ticks = records.time.view(np.int64) if records.time.dtype.kind == "M" else records.time
        with np.errstate(over="ignore"):
            columns = [
                (ticks / scale if name == "time" else getattr(records, name)).astype(kind)
                for name, kind in _COLUMNS.items()
            ]
        sizes = np.bincount(records.stream, minlength=len(listed)).astype("<u4")
        parts = [about, sizes.tobytes(), *(column.tobytes() for column in columns)]
        html, policy = pages.assembled("report")
        head, tail = html.replace("POLICY", policy, 1).encode().split(b"DATA</script>", 1)
        # In base64, no name or cell can be taken for markup.
        file.writelines([head, b" ".join(map(base64.b64encode, parts)), b"</script>", tail])


def _short(text: str, most: int) -> str:
    data = "".join(filter(str.isprintable, text)).encode()
    if len(data) > most:  # both ends tell names apart
        data = data[: most // 2] + "…".encode() + data[-most // 2 :]
    return data.decode(errors="ignore")
