"""The smoothing of a replay: readings in, records out."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from fractions import Fraction

import numpy as np

from streamkern.declarations.estimates import CODES, Status
from streamkern.declarations.times import DAY, SECOND, written
from streamkern.logs.inference.angles import TURN
from streamkern.logs.names import is_intensity_name
from streamkern.logs.options import LogError
from streamkern.logs.output.shapes import Records
from streamkern.logs.reader import Reader
from streamkern.logs.readings import Readings, StreamNames, by_stream
from streamkern.logs.replay import state
from streamkern.logs.replay.ahead import Ahead
from streamkern.logs.replay.fleet import Fleet
from streamkern.logs.replay.flow import batch_size, gathered
from streamkern.logs.replay.plan import Plan, in_clock_units
from streamkern.logs.replay.regular import TELLING_CHANGES, Questions, RoundTimes, Series, ticks
from streamkern.logs.replay.seen import Marks, Seen
from streamkern.logs.replay.stream_settings import StreamSettings
from streamkern.logs.replay.tally import LISTED_STREAMS, StreamSummary, Tally
from streamkern.logs.replay.totals import reports_on_change
from streamkern.stored import envelope
from streamkern.stored.migration import Part

_LONGEST_STEP_DAYS = 3660  # a few steps past the log must still fit in 64 bits of nanoseconds


class Smoothing:
    """One record a reading."""

    def __init__(self, plan: Plan, reader: Reader) -> None:
        self.names = StreamNames()
        self.settings = StreamSettings(plan, reader, self.names)
        self.tally = Tally()
        self.ahead: Ahead | None = None
        self._plan, self._reader = plan, reader
        self._place, marks, saved = state.load(plan.state, reader)
        self.seen = Seen(marks) if plan.state or len(plan.logs) > 1 else None
        self.fleet = Fleet(self.settings.smoother, saved, parks="all" not in plan.lags)
        self._scale_starts = np.empty(0)  # by stream: 0 or -180 for a bearing that was guessed, else NaN

    def begin(self) -> None:
        """Check the plan against the log, once its first rows are known."""
        reader, clock, plan = self._reader, self._reader.clock, self._plan
        if reader.fixed:
            self.settings.check_columns()
        kind = "dates with a zone" if reader.zoned else "dates" if clock.calendar else "numbers"
        every = None if plan.every is None else f"{in_clock_units(plan.every, clock, '--every'):.15g}"
        if self._place.clock not in (None, kind):
            raise LogError(f"--state: the earlier log's times were {self._place.clock}, and these are {kind}")
        if self._place.clock and self._place.every != every:
            raise LogError("--state: the earlier run had another --every; give the same, or a new state file")
        self._place.clock, self._place.every = kind, every
        self._scale = SECOND if clock.calendar else 1
        if plan.forecast is not None:
            horizon = in_clock_units(plan.forecast, clock, "--forecast") * self._scale
            self.ahead = Ahead(horizon, sorts="all" in plan.lags)

    def feed(self, readings: Readings) -> Iterator[Records]:
        self._meet(readings)
        yield from self._finished(self.fleet.update(readings, None, lagged=bool(self._plan.lags)))

    def finish(self) -> Iterator[Records]:
        """The forecast, and what a lag still owes; with a state file, the next run gives that."""
        yield from self._put(self._questions_ahead())
        if self._plan.lags and not self._plan.state:
            owed = self.fleet.flushed(self.names.names)
            for parts in gathered(owed, lambda part: part.size, lambda: batch_size(1)):
                yield from self._finished(Records.joined(parts) if len(parts) > 1 else parts[0])

    def saved(self) -> Iterator[Part]:
        return state.dump(
            self._place, self._reader, self.seen.marks if self.seen else Marks(), *self.fleet.saved()
        )

    def summaries(self) -> list[StreamSummary]:
        """Of the first streams."""
        found = []
        for code, name in enumerate(self.names.names[:LISTED_STREAMS]):
            smoother = self.fleet.get(name) or self.settings.smoother(name)
            sensor, calendar = smoother.describe(), self._reader.clock.calendar
            periods = [written(period) if calendar else f"{period:g}" for period in sensor["periods"]]
            facts = {
                "kind": self._kind(code) or sensor["kind"],
                "health": sensor["health"],
                "periods": periods,
            }
            facts |= {"unit": self.settings.unit(name), "in_steps": self._plan.every is not None}
            found.append(StreamSummary(name, **facts, **self.tally.figures(code, self.settings.of(name))))
        return found

    def _kind(self, code: int) -> str:
        return ""

    def _put(self, parts: Iterable[tuple[int, Questions]]) -> Iterator[Records]:
        names = self.names.names
        for batch in gathered(parts, lambda part: len(part[1].times), lambda: batch_size(len(names))):
            codes = np.repeat([code for code, _ in batch], [len(part.times) for _, part in batch])
            times, values, asked = map(np.concatenate, zip(*(part for _, part in batch), strict=True))
            readings = Readings(names, codes, times.view(self._like.dtype), values)
            yield from self._finished(self.fleet.update(readings, asked, lagged=bool(self._plan.lags)))

    def _questions_ahead(self) -> Iterator[tuple[int, Questions]]:
        ahead = self.ahead.times(None) if self.ahead else {}
        return ((code, Questions.at(times)) for code, times in ahead.items())

    def _finished(self, records: Records) -> Iterator[Records]:
        self.tally.add(
            self.ahead.without_forecasts(records) if self.ahead else records, len(self.names.names)
        )
        yield self._on_own_scale(records)

    def _on_own_scale(self, records: Records) -> Records:
        """A smoother gives angles from 0 to 360."""
        if (self._scale_starts < 0).any():
            records.smooth[(self._scale_starts[records.stream] < 0) & (records.smooth > TURN / 2)] -= TURN
        return records

    def _meet(self, readings: Readings) -> None:
        self._like, starts = readings.times[:0], []
        if self.ahead:
            self.ahead.note(readings)
        for code, name in enumerate(readings.names[len(self._scale_starts) :], len(self._scale_starts)):
            starts.append(self.settings.meet(name, self.fleet.get(name)))
            if code < LISTED_STREAMS:
                self.tally.wraps[code] = self.settings.of(name)["wrap"] or 0
        self._scale_starts = np.append(self._scale_starts, starts)
        if np.isfinite(self._scale_starts).any():
            beyond = readings.codes[
                np.abs(readings.values - self._scale_starts[readings.codes] - TURN / 2) > TURN / 2
            ]
            for code in np.unique(beyond).tolist():
                if np.sum(beyond == code) > max(3, np.sum(readings.codes == code) / 20):
                    name = readings.names[code]
                    raise LogError(
                        f"{name} looked like a bearing, but leaves its scale; give --kind '{name}=level'"
                    )


class RegularSmoothing(Smoothing):
    """One record for each stream at each round time."""

    _grid: RoundTimes | None = None

    def __init__(self, plan: Plan, reader: Reader) -> None:
        super().__init__(plan, reader)
        self._all_series: dict[int, Series] = {}

    def feed(self, readings: Readings) -> Iterator[Records]:
        self._meet(readings)
        if not len(readings.codes):
            yield from super().feed(readings)
            return
        grid = self._grid = self._grid or self._make_grid(readings)
        if grid.max_gap is not None:  # a gap runs from one real reading to the next
            absent = ~np.isfinite(readings.values)
            self.tally.count(readings.codes[absent], CODES[Status.MISSING])
            readings = Readings(readings.names, *(column[~absent] for column in readings[1:]))  # type: ignore[arg-type]
        times, values = ticks(readings.times), readings.values
        yield from self._put(
            (code, questions)
            for code, rows in by_stream(readings.codes)
            for questions in self._series(code).ask(grid, times[rows], values[rows])
        )

    def finish(self) -> Iterator[Records]:
        if grid := self._grid:
            yield from self._put(
                (code, questions)
                for code, series in self._all_series.items()
                for questions in series.ask(grid, ticks(self._like), np.empty(0), last=True)
            )
            yield from super().finish()

    def saved(self) -> Iterator[Part]:
        self._place.series |= {self.names.names[code]: asdict(one) for code, one in self._all_series.items()}
        return super().saved()

    def _kind(self, code: int) -> str:
        return self._series(code).kind

    def _questions_ahead(self) -> Iterator[tuple[int, Questions]]:
        ahead = self.ahead.times(self._grid) if self.ahead else {}
        for code, series in self._all_series.items():
            if len(ahead.get(code, ())):
                yield code, series.ask_ahead(ahead[code])
            elif self._grid and not self._plan.state:
                yield code, series.ask_to_close(self._grid, ticks(self._like))

    def _finished(self, records: Records) -> Iterator[Records]:
        answers = []
        for code, rows in by_stream(records.stream):
            series, own = self._series(code), records.take(rows)
            if series.changes < TELLING_CHANGES:
                self._judge_kind(series, self.names.names[code], own)
            bounds = self.settings.of(self.names.names[code])["bounds"] or (None, None)
            answers.append(series.answer(self._grid, own, bounds))  # type: ignore[arg-type]
        readings, rows = (
            Records.joined(list(parts)) for parts in zip(*answers or [(records, records)], strict=True)
        )
        self.tally.add(readings, len(self.names.names))
        self.tally.filled += int(np.isnan(rows.raw).sum())
        yield self._on_own_scale(rows.take(np.argsort(rows.time, kind="stable")))

    def _judge_kind(self, series: Series, name: str, records: Records) -> None:
        smoother, settings = self.fleet.get(name), self.settings.of(name)
        if smoother is None or not (readings := records.take(np.isfinite(records.raw))).size:
            return
        sensor = smoother.describe()
        series.kind, series.gap = sensor["kind"], float(np.nan_to_num(sensor["usual_gap"])) * self._scale
        series.changes += int(np.count_nonzero(np.diff(readings.raw)))
        if settings["kind"] == "auto" and series.kind != "counter":
            # Power and light rest at 0 as rain does, but adding up their readings means nothing.
            is_rate = series.kind == "amount" and is_intensity_name(
                f"{name} {self.settings.unit(name) or ''}"
            )
            if is_rate or reports_on_change(ticks(readings.time), readings.raw):
                series.kind = "held"
        series.kind = "level" if settings["wrap"] else series.kind

    def _series(self, code: int) -> Series:
        if code not in self._all_series:
            self._all_series[code] = envelope.record(
                Series, self._place.series.get(self.names.names[code], {})
            )
        return self._all_series[code]

    def _make_grid(self, readings: Readings) -> RoundTimes:
        clock, local, scale = self._reader.clock, self._reader.local_time, self._scale
        step = Fraction(self._place.every or 1) * scale
        if clock.calendar and step > _LONGEST_STEP_DAYS * DAY:
            raise LogError(f"--every can be at most {_LONGEST_STEP_DAYS:,} days")
        if readings.times.dtype.kind != "f":
            step = Fraction(max(1, round(step)))
        if local and clock.calendar and not self._place.series:  # days begin at local midnight
            first = datetime.fromtimestamp(ticks(readings.times)[0] // scale, UTC).astimezone(local.zone)
            self._place.origin = -int(first.utcoffset().total_seconds()) * scale  # type: ignore[union-attr]
        max_gap = self._plan.max_gap
        longest = None if max_gap is None else in_clock_units(max_gap, clock, "--max-gap") * scale
        return RoundTimes(step, self._place.origin, longest)
