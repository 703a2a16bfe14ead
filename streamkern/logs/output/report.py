"""One page, which needs no network, with the summary and a zoomable chart of each stream."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
import orjson

from streamkern import pages
from streamkern.declarations.estimates import STATUSES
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


class Report:
    def __init__(self) -> None:
        self._sketch = Sketch(_ROOM // _A_ROW, _ROOM // _A_ROW)
        self._counts = np.zeros(0, np.int64)

    def add(self, records: Records) -> None:
        self._sketch.add(records)
        counts = np.bincount(records.stream, minlength=len(self._counts))
        self._counts = counts + np.pad(self._counts, (0, len(counts) - len(self._counts)))

    def write(
        self,
        file: BinaryIO,
        streams: Sequence[Mapping[str, Any]],
        summary: Sequence[str],
        clock: Mapping[str, Any],
    ) -> None:
        """Each stream has a `name`, and may have a `unit`, `wrap`, `held`, and the `end` of its readings."""
        scale = SECOND if clock["calendar"] else 1
        listed = [
            [
                _short(one["name"], _NAME_BYTES),
                _short(one["unit"] or "", _UNIT_BYTES),
                *(one["wrap"], one["held"], None if one["end"] is None else one["end"] / scale, count),
            ]
            for one, count in zip(streams, self._counts.tolist(), strict=False)
        ]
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
