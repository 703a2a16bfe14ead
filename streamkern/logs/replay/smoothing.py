"""The smoothers of a replay: readings in, records out."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from fractions import Fraction
from functools import partial

import numpy as np

from streamkern.declarations.estimates import CODES, Status
from streamkern.declarations.times import DAY, SECOND, written
from streamkern.logs.names import find_column
from streamkern.logs.options import MAX_STREAMS, LogError
from streamkern.logs.output.shapes import Records
from streamkern.logs.reader import Reader
from streamkern.logs.readings import BATCH_READINGS, Readings, StreamNames, by_stream
from streamkern.logs.replay import state
from streamkern.logs.replay.ahead import Ahead
from streamkern.logs.replay.plan import Plan, in_clock_units, on_clock
from streamkern.logs.replay.regular import Questions, RoundTimes, Series, ticks
from streamkern.logs.replay.tally import Tally
from streamkern.smoother.settings import Settings
from streamkern.smoother.smoother import Smoother
from streamkern.smoother.streams import Streams
from streamkern.stored import envelope
from streamkern.stored.migration import Part

_USUAL = None, "level", "ok"
_LONGEST_STEP_DAYS = 3660  # a few steps past the log must still fit in 64 bits of nanoseconds


class Smoothing:
    """One record a reading."""

    def __init__(self, plan: Plan, reader: Reader) -> None:
        self.names = StreamNames()
        self.tally = Tally()
        self._plan, self._reader = plan, reader
        self._templates: dict[str, Smoother] = {}
        self._checked = 0
        self.ahead: Ahead | None = None
        self._place, saved = state.load(plan.state)
        streams = partial(Streams.from_bytes, saved) if saved else Streams
        self._streams = streams(self._fresh, MAX_STREAMS, roll_back=False)  # a failed run saves nothing
        reader.clock_count, reader.date_order = self._place.clock_count, self._place.date_order
        if reader.local_time:
            reader.local_time.latest = self._place.doubled_hour

    def begin(self) -> None:
        """Check the plan against the log, once its first rows are known."""
        reader, clock = self._reader, self._reader.clock
        if reader.fixed:
            self.check_columns()
        kind = "dates with a zone" if reader.zoned else "dates" if clock.calendar else "numbers"
        every = (
            None if self._plan.every is None else f"{in_clock_units(self._plan.every, clock, '--every'):.15g}"
        )
        if self._place.clock not in (None, kind):
            raise LogError(f"--state: the earlier log's times were {self._place.clock}, and these are {kind}")
        if self._place.clock and self._place.every != every:
            raise LogError("--state: the earlier run had another --every; give the same, or a new state file")
        self._place.clock, self._place.every = kind, every
        if self._plan.forecast is not None:
            horizon = in_clock_units(self._plan.forecast, clock, "--forecast") * (
                SECOND if clock.calendar else 1
            )
            self.ahead = Ahead(horizon, sorts="all" in self._plan.lags)

    def feed(self, readings: Readings) -> Iterator[Records]:
        self._meet(readings)
        codes, estimates = self._streams.update_many(
            readings.names, readings.codes, readings.times, readings.values
        )
        yield from self._finished(Records.of(codes, estimates))

    def finish(self) -> Iterator[Records]:
        """The forecast, and what a lag still owes; with a state file, the next run gives that."""
        if self.ahead:
            yield from self._put(self._questions_ahead(self.ahead))
        if self._plan.lags and not self._plan.state:
            keys, codes, estimates = self._streams.flush()
            numbers = np.array([self.names.code(str(key)) for key in keys], np.int64)
            yield from self._finished(Records.of(numbers[codes], estimates))

    def saved(self) -> list[Part]:
        clock = self._reader.clock
        self._place.clock_count, self._place.date_order = clock.count, clock.date_order
        return state.dump(self._place, self._streams.to_bytes())

    def findings(self, stream: str) -> list[str]:
        """What is out of the ordinary about a stream's sensor."""
        found = self._streams[stream].describe() if stream in self._streams else {}
        wordings = {"kind": "taken as {}", "health": "{} at the end"}
        odd = [text.format(found[name]) for name, text in wordings.items() if found.get(name) not in _USUAL]
        periods = [
            written(period) if self._reader.clock.calendar else f"{period:g}"
            for period in found.get("periods", ())
        ]
        return odd + ([f"repeats every {' and '.join(periods)}"] if periods else [])

    def settings_of(self, stream: str) -> Settings:
        column, plan = self.names.column_of[stream], self._plan
        for wanted, settings in plan.column_settings.items():
            if self._reader.columns.found(wanted) == column:
                return settings
        return plan.settings

    def check_columns(self) -> None:
        """Refuse COL=VALUE for a column that the log does not have."""
        for wanted in self._plan.column_settings:
            find_column(wanted, self._reader.columns.names, f"{wanted}=...")

    def _put(self, parts: Iterable[tuple[int, Questions]]) -> Iterator[Records]:
        for batch in _gathered(parts):
            codes = np.repeat([code for code, _ in batch], [len(part.times) for _, part in batch])
            times, values, asked = map(np.concatenate, zip(*(part for _, part in batch), strict=True))
            found = self._streams.update_many(
                self.names.names, codes, times.view(self._like.dtype), values, asked
            )
            yield from self._finished(Records.of(*found))

    def _questions_ahead(self, ahead: Ahead) -> Iterator[tuple[int, Questions]]:
        return ((code, Questions.at(times)) for code, times in ahead.times(None).items())

    def _finished(self, records: Records) -> Iterator[Records]:
        self.tally.add(self.ahead.without_forecasts(records) if self.ahead else records)
        yield records

    def _fresh(self, stream: object) -> Smoother:
        return self._template(str(stream)).fresh()

    def _template(self, stream: str) -> Smoother:
        column = self.names.column_of[stream]
        if column not in self._templates:
            self._templates[column] = on_clock(self.settings_of(stream), self._reader.clock).build()
        return self._templates[column]

    def _meet(self, readings: Readings) -> None:
        names, self._like = readings.names, readings.times[:0]
        if self.ahead:
            self.ahead.note(readings)
        for name in names[self._checked :]:
            if name in self._streams and not self._streams[name].same_settings(self._template(name)):
                raise LogError(
                    f"--state: {name} was smoothed with other options; give the same, or a new file"
                )
        self._checked = len(names)


class RegularSmoothing(Smoothing):
    """One record for each stream at each round time."""

    _grid: RoundTimes

    def __init__(self, plan: Plan, reader: Reader) -> None:
        super().__init__(plan, reader)
        self._all_series: dict[int, Series] = {}

    def feed(self, readings: Readings) -> Iterator[Records]:
        if not self._checked:
            self._grid = self._make_grid(readings)
        self._meet(readings)
        grid = self._grid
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
        yield from self._put(
            (code, questions)
            for code, series in self._all_series.items()
            for questions in series.ask(self._grid, ticks(self._like), np.empty(0), last=True)
        )
        yield from super().finish()

    def saved(self) -> list[Part]:
        self._place.series |= {self.names.names[code]: asdict(one) for code, one in self._all_series.items()}
        return super().saved()

    def _questions_ahead(self, ahead: Ahead) -> Iterator[tuple[int, Questions]]:
        for code, times in ahead.times(self._grid).items():
            yield code, self._series(code).ask_ahead(times)

    def _finished(self, records: Records) -> Iterator[Records]:
        answers = [
            self._series(code).answer(self._grid, records.take(rows))
            for code, rows in by_stream(records.stream)
        ]
        if answers:
            readings, series = (Records.joined(list(parts)) for parts in zip(*answers, strict=True))
            self.tally.add(readings)
            self.tally.filled += int(np.isnan(series.raw).sum())
            yield series.take(np.argsort(series.time, kind="stable"))

    def _series(self, code: int) -> Series:
        if code not in self._all_series:
            self._all_series[code] = envelope.record(
                Series, self._place.series.get(self.names.names[code], {})
            )
        return self._all_series[code]

    def _make_grid(self, readings: Readings) -> RoundTimes:
        clock, local = self._reader.clock, self._reader.local_time
        scale = SECOND if clock.calendar else 1
        step = Fraction(self._place.every or 1) * scale
        if clock.calendar and step > _LONGEST_STEP_DAYS * DAY:
            raise LogError(f"--every can be at most {_LONGEST_STEP_DAYS:,} days")
        if readings.times.dtype.kind != "f":
            step = Fraction(max(1, round(step)))
        if local and clock.calendar and not self._place.series:  # days begin at local midnight
            first = datetime.fromtimestamp(ticks(readings.times)[0] // scale, UTC).astimezone(local.zone)
            self._place.origin = -int(first.utcoffset().total_seconds()) * scale  # type: ignore[union-attr]
        max_gap = self._plan.max_gap
        return RoundTimes(
            step,
            self._place.origin,
            None if max_gap is None else in_clock_units(max_gap, clock, "--max-gap") * scale,
        )


def _gathered(parts: Iterable[tuple[int, Questions]]) -> Iterator[list[tuple[int, Questions]]]:
    batch, size = [], 0
    for code, questions in parts:
        batch.append((code, questions))
        size += len(questions.times)
        if size >= BATCH_READINGS:
            yield batch
            batch, size = [], 0
    if size:
        yield batch
