"""A regular series for one stream: the smoother is asked for round times, between its readings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.estimates import CODES, COMPUTED, Status
from streamkern.logs.cells.numbers import Floats
from streamkern.logs.options import LogError
from streamkern.logs.output.shapes import Records
from streamkern.logs.readings import BATCH_READINGS
from streamkern.logs.replay.totals import averaged, pardon, summed

Ticks = NDArray[Any]  # int64 or float64

MAX_GAP_STEPS = 10_000_000
_LEAP_STEPS = 1000  # a jump this long waits for the next reading to confirm it
_READING, _ASKED, _UNFILLED, _AHEAD, _CLOSING = range(5)
TELLING_CHANGES = 64  # of a stream's value, after which its kind is kept
_TOTALLED = ("amount", "held")
_USED = [CODES[status] for status in (Status.OK, Status.OUTLIER, Status.STEP)]


@dataclass(frozen=True)
class RoundTimes:
    """The times origin + k · step."""

    step: Fraction
    origin: int = 0
    max_gap: float | None = None

    def times(self, start: int, end: int, like: Ticks) -> Ticks:
        counts = np.arange(start, end).astype(like.dtype) * self.step.numerator
        return np.asarray(
            self.origin + (counts / self.step.denominator if like.dtype.kind == "f" else counts)
        )

    def index_from(self, time: Ticks, *, after: bool = False) -> int:
        """The first k whose time is not before `time[0]`, or is after it."""
        near = math.floor((Fraction(time[0].item()) - self.origin) / self.step) - 1
        return near + int(
            np.searchsorted(self.times(near, near + 4, time), time[0], "right" if after else "left")
        )


class Questions(NamedTuple):
    times: Ticks
    values: Floats
    asked: NDArray[np.bool_]

    @classmethod
    def at(cls, times: Ticks) -> "Questions":
        return cls(times, np.full(len(times), np.nan), np.ones(len(times), bool))


@dataclass
class Series:
    """One stream's place on the grid. All of it is plain data, to be saved between runs."""

    next_index: int | None = None
    reached: Any = None  # the latest time that is believed
    held: list[Any] = field(default_factory=list)  # the time and value of an unconfirmed leap
    roles: list[int] = field(default_factory=list)  # of the rows whose estimates are still to come
    latest: list[Any] = field(default_factory=list)  # the time, value and status of the last reading used
    kind: str = ""
    changes: int = 0  # of its value, that its kind was judged by
    gap: float = 0  # the usual one between its readings
    believed: list[float] = field(default_factory=list)  # the least and the most
    totals: dict[str, list[Any]] = field(default_factory=dict)  # by kind, of the step that has not ended

    def ask(
        self, grid: RoundTimes, times: Ticks, values: Floats, *, last: bool = False
    ) -> Iterator[Questions]:
        """The readings, with each round time just before the first reading that is later than it."""
        if self.held:
            times, values = np.insert(times, 0, self.held[0]), np.insert(values, 0, self.held[1])
        if self.next_index is None:
            if not len(times):
                return
            self.next_index, self.reached = grid.index_from(times), times[0].item()
        reach = self._reach(grid, times, values, last)
        self.reached, done = reach[-1].item(), 0
        end = max(self.next_index, grid.index_from(reach[-1:], after=last))
        for start in range(self.next_index, end + 1, BATCH_READINGS):
            stop = min(start + BATCH_READINGS, end)
            asked = grid.times(start, stop, times)
            before = np.searchsorted(reach[1:], asked, side="right")
            upto = len(reach) - 1 if start + BATCH_READINGS > end else int(before[-1])
            gaps = np.diff(reach, append=reach[-1])[before]
            roles = np.where(gaps > (grid.max_gap or np.inf), _UNFILLED, _ASKED)
            roles = np.insert(np.full(upto - done, _READING), before - done, roles)
            self.roles += roles.tolist()
            merged = np.insert(times[done:upto], before - done, asked)
            yield Questions(merged, np.insert(values[done:upto], before - done, np.nan), roles != _READING)
            done = upto
        self.next_index = end

    def ask_ahead(self, times: Ticks) -> Questions:
        """Round times after the last reading, which a later run will come to again."""
        self.roles += [_AHEAD] * len(times)
        return Questions.at(times)

    def ask_to_close(self, grid: RoundTimes, like: Ticks) -> Questions:
        """The end of the step that the last readings are in, which a sum or a mean needs a row for."""
        index = self.next_index or 0
        is_open = self.reached is not None and bool(grid.times(index - 1, index, like)[0] < self.reached)
        self.roles += [_CLOSING] * is_open
        return Questions.at(grid.times(index, index + is_open, like))

    def _reach(self, grid: RoundTimes, times: Ticks, values: Floats, last: bool) -> Ticks:
        """How far the clock has come: before the readings, and after each that can go in now."""
        chain = np.insert(times, 0, self.reached)
        jumps = np.diff(chain)
        leaps = jumps > _LEAP_STEPS * float(grid.step)
        strays = np.flatnonzero(leaps[:-1] & (jumps[1:] < -jumps[:-1] / 2))
        chain[strays + 1] = chain[strays]
        waits = len(times) > 0 and leaps[-1] and not last
        self.held = [times[-1].item(), values[-1].item()] if waits else []
        reach = np.maximum.accumulate(chain[:-1] if waits else chain)
        if np.diff(reach).max(initial=0) > MAX_GAP_STEPS * float(grid.step):
            raise LogError(f"--every would fill one gap with over {MAX_GAP_STEPS:,} rows; give a longer step")
        return reach

    def answer(
        self, grid: RoundTimes, records: Records, bounds: Sequence[float | None]
    ) -> tuple[Records, Records]:
        """Split estimates into those of readings and the rows of the series.

        A row takes `raw` and `status` from the latest reading in its step; without one it is `missing`.
        """
        roles, self.roles = np.array(self.roles[: records.size]), self.roles[records.size :]
        if self.kind in _TOTALLED:
            gap = self.gap if self.kind == "held" and self.gap else math.inf
            self.believed = pardon(records, self.believed, gap, bounds)
        readings, rows = records.take(roles == _READING), records.take(roles != _READING)
        if (readings.status == CODES[Status.RESET]).any():
            raise LogError(
                "the clock was set back, so --every has no single series; for summer time, give --tz"
            )
        used = (roles == _READING) & np.isin(records.status, _USED)
        earlier = self.latest or [0, np.nan, 0]
        columns: list[NDArray[Any]] = [ticks(records.time), records.raw, records.status]
        time, raw, status = (
            np.insert(column[used], 0, old) for column, old in zip(columns, earlier, strict=True)
        )
        self.latest = [time[-1].item(), raw[-1].item(), status[-1].item()]
        source = np.cumsum(used)[roles != _READING]
        age = ticks(rows.time) - time[source]
        covered = (age < float(grid.step) * (1 - 1e-9)) & ~np.isnan(raw[source])
        rows.raw[covered], rows.status[covered] = raw[source][covered], status[source][covered]
        self._total(grid, records, roles, rows)
        roles = roles[roles != _READING]
        unfilled = (roles == _UNFILLED) & ~covered
        for name in COMPUTED:
            getattr(rows, name)[unfilled] = np.nan
        rows.status[unfilled] = CODES[Status.STALE]
        return readings, rows if self.kind in _TOTALLED else rows.take(roles != _CLOSING)

    def _total(self, grid: RoundTimes, records: Records, roles: Ticks, rows: Records) -> None:
        """Put sums or means in `rows`. Until the kind is settled, both are kept up."""
        is_row, times = roles != _READING, ticks(records.time)
        for kind in _TOTALLED if self.changes < TELLING_CHANGES else {self.kind}.intersection(_TOTALLED):
            carried = self.totals.get(kind, [])
            if kind == "amount":
                found = summed(records, is_row, carried)
                if self.gap and (ahead := roles[is_row] == _AHEAD).any():  # add the readings still to come
                    due = np.minimum(ticks(rows.time) - self.reached, float(grid.step))[ahead] / self.gap
                    found.smooth[ahead] += rows.smooth[ahead] * due
                    found.std[ahead] = np.hypot(found.std[ahead], rows.std[ahead] * due)
            else:
                found = averaged(records, times, is_row, carried)
            if not (roles == _AHEAD).any():
                self.totals[kind] = found.carried
            if kind == self.kind:
                totals = found
        if self.kind in _TOTALLED:
            known = rows.status != CODES[Status.STALE]
            rows.raw[:] = np.where(np.isnan(rows.raw), np.nan, totals.raw)
            rows.smooth[known], rows.std[known] = totals.smooth[known], totals.std[known]
            rows.slope[:] = np.nan


def ticks(times: NDArray[Any]) -> Ticks:
    return times.view(np.int64) if times.dtype.kind == "M" else times
