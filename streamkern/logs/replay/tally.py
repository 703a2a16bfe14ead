"""Counts statuses and measures how much was smoothed away."""

from collections.abc import Callable

import numpy as np

from streamkern.declarations.estimates import CODES, STATUSES, Status
from streamkern.logs.names import counted
from streamkern.logs.output.shapes import Records
from streamkern.logs.readings import by_stream

LISTED_STREAMS = 20
_MEASURED = 20_000  # readings of each batch: plenty for a rounded figure
_OK = CODES[Status.OK]


class Residuals:
    """Sums over one stream's believed readings."""

    def __init__(self) -> None:
        self.count = 0
        self._last = np.empty((2, 0))
        self._sums = np.zeros(4)

    def add(self, raw: np.typing.NDArray[np.float64], smooth: np.typing.NDArray[np.float64]) -> None:
        both = np.hstack([self._last, [raw, smooth]])
        self._last, self.count = both[:, -1:], self.count + both.shape[1] - 1
        with np.errstate(all="ignore"):
            residuals = both[0] - both[1]
            jitter = np.abs(np.diff(both)).sum(axis=1)
            self._sums += [*jitter, np.sum(residuals[1:] ** 2), np.sum(residuals[1:] * residuals[:-1])]

    @property
    def known(self) -> bool:
        return self.count >= 10 and self._sums[0] > 0 and bool(np.isfinite(self._sums).all())

    @property
    def removed(self) -> float:
        """The root mean square of raw − smooth."""
        return float(np.sqrt(self._sums[2] / self.count))

    @property
    def calmed(self) -> float:
        """The share by which the mean change from one reading to the next has shrunk."""
        return max(0.0, float(1 - self._sums[1] / self._sums[0]))

    @property
    def trails(self) -> bool:
        """Whether the curve stays on one side of the readings for long."""
        return bool(self._sums[3] > 0.3 * self._sums[2] > 0)


class Tally:
    def __init__(self) -> None:
        self.filled = 0  # rows of a regular series that had no reading
        self.noise: dict[int, Residuals] = {}
        self._counts = np.zeros((LISTED_STREAMS + 1, len(STATUSES)), np.int64)  # the last row is all the rest

    def add(self, records: Records) -> None:
        self.count(records.stream, records.status)
        some = records.take(slice(_MEASURED))
        some = some.take((some.stream < LISTED_STREAMS) & (some.status == _OK) & np.isfinite(some.smooth))
        for stream, rows in by_stream(some.stream):
            self.noise.setdefault(stream, Residuals()).add(some.raw[rows], some.smooth[rows])

    def count(
        self, streams: np.typing.NDArray[np.int64], statuses: np.typing.NDArray[np.uint8] | int
    ) -> None:
        cells = np.minimum(streams, LISTED_STREAMS) * len(STATUSES) + statuses
        self._counts += np.bincount(cells, minlength=self._counts.size).reshape(self._counts.shape)

    def total(self, status: Status | None = None, stream: int | None = None) -> int:
        counts = self._counts.sum(axis=0) if stream is None else self._counts[stream]
        return int(counts.sum() if status is None else counts[CODES[status]])

    def lines(self, names: list[str], findings: Callable[[str], list[str]]) -> list[str]:
        lines = [f"{counted(self.total(), 'reading')}: {self._statuses(None)}"]
        width = min(40, max(map(len, names[:LISTED_STREAMS]), default=0))
        for stream, name in enumerate(names[:LISTED_STREAMS]):
            facts = [self._statuses(stream)] if len(names) > 1 else []
            if (noise := self.noise.get(stream)) and noise.known:
                facts.append(f"noise removed {noise.removed:.3g} rms, {noise.calmed:.0%} less jitter")
            facts += findings(name)
            lines += [f"  {name + ':':{width + 1}} {'; '.join(facts)}"] if facts else []
        if len(names) > LISTED_STREAMS:
            more = counted(len(names) - LISTED_STREAMS, "more stream")
            lines.append(f"  {more}: {self._statuses(LISTED_STREAMS)}")
        return lines

    def _statuses(self, stream: int | None) -> str:
        counts = ((self.total(status, stream), status) for status in STATUSES)
        return ", ".join(f"{count:,} {status}" for count, status in counts if count) or "none"
