"""The times after each stream's last reading at which it is forecast."""

import numpy as np

from streamkern.logs.options import LogError
from streamkern.logs.output.shapes import Records
from streamkern.logs.readings import Readings, by_stream
from streamkern.logs.replay.regular import RoundTimes, Ticks, ticks

USUAL_ROWS, MOST_ROWS = 1000, 1_000_000  # of one stream; more than the first takes --every
_KEPT = 33  # times, for the usual gap
_LATEST = np.iinfo(np.int64).max


class Ahead:
    """`horizon` is in ticks. With `sorts`, the readings may come in any order."""

    def __init__(self, horizon: float, sorts: bool) -> None:
        self._horizon, self._sorts = horizon, sorts
        self._latest: dict[int, Ticks] = {}
        self.ends: dict[int, float] = {}  # of the streams' readings, once `times` has been called

    def note(self, readings: Readings) -> None:
        for code, rows in by_stream(readings.codes):
            times = ticks(readings.times)[rows]
            times = np.concatenate([self._latest.get(code, times[:0]), times])
            self._latest[code] = (np.sort(times) if self._sorts else times)[-_KEPT:].copy()

    def times(self, grid: RoundTimes | None) -> dict[int, Ticks]:
        """By stream: the round times, or else as far apart as its readings were."""
        found = {}
        for code, latest in self._latest.items():
            end = np.sort(latest[-3:])[-1:]  # the very last may be out of order
            if end.dtype.kind == "i" and end[0].item() + self._horizon > _LATEST:
                raise LogError("--forecast reaches beyond the last time that can be written")
            found[code] = (
                self._on_grid(end, grid) if grid else self._at_own_pace(end, np.diff(np.unique(latest)))
            )
            self.ends[code] = end[0].item()
        return found

    def without_forecasts(self, records: Records) -> Records:
        if not self.ends:
            return records
        ends = np.array([self.ends.get(code, 0) for code in range(max(self.ends) + 1)])
        is_after = ticks(records.time) > ends[records.stream.clip(max=len(ends) - 1)]
        return records.take(~(is_after & np.isnan(records.raw)))

    def _on_grid(self, end: Ticks, grid: RoundTimes) -> Ticks:
        last = end + end.dtype.type(self._horizon)
        start, stop = (grid.index_from(time, after=True) for time in (end, last))
        if stop - start > MOST_ROWS:
            raise LogError(f"--forecast would add over {MOST_ROWS:,} rows to a stream; give a longer --every")
        return grid.times(start, stop, end)

    def _at_own_pace(self, end: Ticks, gaps: Ticks) -> Ticks:
        gap = np.quantile(gaps, 0.5, method="lower").item() if len(gaps) else self._horizon
        count = min(max(round(self._horizon / gap), 1), USUAL_ROWS)
        step, counts = self._horizon / count, np.arange(1, count + 1)
        return np.asarray(
            end + (step * counts if end.dtype.kind == "f" else np.ceil(step * counts).astype(np.int64))
        )
