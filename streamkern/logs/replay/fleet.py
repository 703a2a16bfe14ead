"""The smoothers of a replay. Those that do not fit in memory wait in a temporary file between batches."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamkern.logs.output.shapes import Records
from streamkern.logs.readings import Readings, by_stream
from streamkern.smoother.smoother import Smoother
from streamkern.smoother.streams import Streams
from streamkern.stored.migration import Part

RESIDENT = 1000  # streams, of about 30 KB each
_GROUP = 250  # of the others are in memory at a time


class Fleet:
    def __init__(self, make: Callable[[Any], Smoother], saved: Mapping[str, Part], *, parks: bool) -> None:
        self._streams = Streams(make, roll_back=False)  # a failed run saves nothing
        self._parks = parks
        self._file = tempfile.SpooledTemporaryFile(1 << 22)  # noqa: SIM115
        self._parked: dict[str, tuple[int, int, int]] = {}  # where each lies, its length, and the room there
        for name, data in saved.items():
            self._park(name, data)

    def close(self) -> None:
        self._file.close()

    def get(self, name: str) -> Smoother | None:
        """To look at: it may be a copy."""
        if name in self._streams or name not in self._parked:
            return self._streams.get(name)
        return Smoother.from_bytes(self._saved(name))

    def update(self, readings: Readings, asked: NDArray[np.bool_] | None, *, lagged: bool) -> Records:
        """Without a lag, in the order of the readings."""
        names, codes, times, values = readings
        if len(names) <= RESIDENT or not self._parks or not len(codes):
            return self._updated(readings, asked)
        parts = []
        for group, rows in by_stream(np.where(codes < RESIDENT, 0, codes // _GROUP)):
            some = Readings(names, codes[rows], times[rows], values[rows])
            parts.append(self._updated(some, None if asked is None else asked[rows]))
            if not lagged:
                whole = (
                    parts[0]
                    if len(parts) > 1
                    else Records(*(np.empty(len(codes), one.dtype) for one in parts[0]))
                )
                for column, part in zip(whole, parts.pop(), strict=True):
                    column[rows] = part
                parts = [whole]
            for code in np.unique(some.codes).tolist() if group else ():
                self._park(names[code], self._streams.pop(names[code]).to_bytes())
        return Records.joined(parts) if lagged else parts[0]

    def flushed(self, names: list[str]) -> Iterator[Records]:
        """What the lags still owe."""
        for code, name in enumerate(names):
            if (smoother := self.get(name)) and len(owed := smoother.flush()):
                yield Records.of(np.full(len(owed), code), owed)

    def saved(self) -> tuple[dict[str, int], Iterator[Part]]:
        """The length of each stream's state, and the states."""
        while self._streams:
            name, smoother = self._streams.popitem()
            self._park(name, smoother.to_bytes())
        return {name: length for name, (_, length, _) in self._parked.items()}, map(self._saved, self._parked)

    def _updated(self, readings: Readings, asked: NDArray[np.bool_] | None) -> Records:
        for code in np.flatnonzero(np.bincount(readings.codes)).tolist() if self._parked else ():
            if (name := readings.names[code]) in self._parked and name not in self._streams:
                self._streams[name] = Smoother.from_bytes(self._saved(name))
        return Records.of(*self._streams.update_many(*readings, asked))

    def _park(self, name: str, data: Part) -> None:
        start, _, room = self._parked.get(name, (0, 0, 0))
        if len(data) > room:
            start, room = self._file.seek(0, 2), len(data)
        self._file.seek(start)
        self._file.write(data)
        self._parked[name] = start, len(data), room

    def _saved(self, name: str) -> bytes:
        start, length, _ = self._parked[name]
        self._file.seek(start)
        return self._file.read(length)
