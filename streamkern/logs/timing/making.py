"""Makes the clock that given columns hold."""

import re
from collections.abc import Sequence

import numpy as np

from streamkern.declarations.times import PACKED_DATE, epoch_unit
from streamkern.logs.cells import clocks, serials
from streamkern.logs.cells.clocks import LogClock, readable
from streamkern.logs.cells.joining import joiner, with_milliseconds
from streamkern.logs.cells.numbers import Floats, NumberColumn, holds_numbers
from streamkern.logs.cells.spellings import Spelling, spelling_of
from streamkern.logs.cells.stamps import StampColumn
from streamkern.logs.cells.text import Kind, filled, kind_of, trimmed
from streamkern.logs.formats.table import Chunk, excerpt
from streamkern.logs.names import is_date_name, is_milliseconds_name, is_time_name, part_of_date, unit_in_name
from streamkern.logs.options import LogError, ReadOptions


class ClockMaker:
    def __init__(self, sample: Chunk, options: ReadOptions, log_mark: str | None) -> None:
        self.sample = sample
        self.options = options
        self._log_mark = log_mark
        self._number_columns: dict[str, NumberColumn] = {}

    def given(self, names: Sequence[str]) -> LogClock:
        """The clock in the columns that the user named."""
        clock = self.joined(names) if len(names) > 1 else self.of_text(names[0]) or self.of_numbers(names[0])
        if clock is None or not self.reads(clock, share=0):
            raise self.unreadable(names)
        return clock

    def of_text(self, name: str) -> LogClock | None:
        spelling = self.spelling(name)
        if spelling is None or spelling.has_date:
            return self._dates([name]) if spelling else None
        return self._time_of_day([name])

    def of_numbers(self, name: str) -> LogClock | None:
        values = self.values(name)
        if not len(values) or self.options.time_format:
            return None
        numbers = self._numbers(name)
        unit = self.options.time_unit or unit_in_name(numbers.unit or name)
        remark = ""
        if unit is None and serials.could_be_dates(values):
            if is_date_name(name) or serials.fall_on_whole_seconds(values):
                unit = "excel"
            elif serials.have_long_decimals(values) and np.ptp(values) < len(values) / 2:
                raise LogError(
                    f"{name} could hold a spreadsheet's days or seconds; give --time-unit excel or s"
                )
            remark = "; if they are a spreadsheet's dates, give --time-unit excel"
        by_size = self.epoch_unit(name)
        if unit == "excel" or (by_size and unit in (None, by_size)):
            return clocks.EpochClock(numbers, unit or by_size or "s")
        whole = bool(2**53 <= np.median(np.abs(values)) < 9e18)
        return clocks.NumberClock(numbers, unit, whole=whole, remark=remark)

    def joined(self, names: Sequence[str]) -> LogClock:
        """A date and a time of day, seconds and their fraction, or the parts of a date."""
        first, rest = names[0], names[1:]
        if self.options.time_format:
            return self._dates(names)
        if len(rest) == 1 and (clock := self.of_serials(first, rest[0])):
            return clock
        if spelling := self.spelling(first):
            if not any(one and one.has_date for one in map(self.spelling, names)):
                return self._time_of_day(names)
            if (spelling.has_clock or len(rest) > 1) and is_milliseconds_name(rest[-1]):
                stamps = StampColumn(with_milliseconds(names), None, self.options.day_first, dated=True)
                return clocks.DateClock(tuple(names), stamps)
            if any(self.spelling(name) or not holds_numbers(self.sample[name]) for name in rest):
                return self._dates(names)
            return self._dates(names, widths=[self._clock_digits(rest[0])] + [2] * (len(rest) - 1))
        if len(rest) == 1 and self.epoch_unit(first) == "s":
            return clocks.EpochClock(self._numbers(first), "s", (rest[0], unit_in_name(rest[0]) or "ns"))
        roles = [part_of_date(name) for name in names]
        if None in roles[:-1] or len(set(roles)) < len(roles) or "Y" not in roles:
            by_day_of_year = len(rest) > 0 and self.values(rest[0]).max(initial=0) > 12
            roles = [*("YjHMS" if by_day_of_year else "YmdHMS")[: len(names)]]
        fields = [f"%{role}" for role in roles]
        if roles[-1] in (None, "H"):
            width = self._clock_digits(names[-1])
            return self._dates(names, " ".join([*fields[:-1], "%H%M%S"[:width]]), [width])
        return self._dates(names, " ".join(fields).replace("%S", "%S%.f"))

    def of_serials(self, day: str, hour: str) -> LogClock | None:
        """A date beside its time of day, if one or both are a spreadsheet's numbers."""
        dates = [] if self.spelling(day) else [self._numbers(day)]
        hours = [] if self.spelling(hour) else [self._numbers(hour)]
        if (
            not (dates or hours)
            or (dates and not serials.could_be_dates(self.values(day)))
            or (hours and not serials.could_be_times_of_day(self.values(hour)))
        ):
            return None
        one_date = len(self.sample[day].unique()) == 1
        if hours and one_date and not serials.have_long_decimals(self.values(hour)):
            return None  # under one date, round fractions are likelier the first second of a recording
        text_of = serials.spelt_out(joiner([day, hour]), dates, hours)
        return clocks.DateClock((day, hour), StampColumn(text_of, None, self.options.day_first, dated=True))

    def spelling(self, name: str) -> Spelling | None:
        """How most of a column spells times, if it does."""
        options = self.options
        cells = [cell for cell in filled(self.sample[name], 15) if kind_of(cell) is not Kind.MISSING]
        if not options.time_format and not any(kind_of(cell) is Kind.TIME for cell in cells):
            likely = is_time_name(name) or name in options.time or name == next(iter(self.sample.columns))
            if not likely or options.time_unit or not all(map(PACKED_DATE.fullmatch, cells)):
                return None
        found = [spelling_of(re.sub(r"\d", "0", cell), options.time_format) for cell in cells]
        spellings = [spelling for spelling in found if spelling]
        if 2 * len(spellings) < max(len(cells), 1):
            return None
        return max(spellings, key=lambda one: len(one.spans))

    def epoch_unit(self, name: str) -> str | None:
        return epoch_unit(float(np.median(values))) if len(values := self.values(name)) else None

    def values(self, name: str) -> Floats:
        values = self._numbers(name).read_exactly(self.sample)[0]
        return values[np.isfinite(values)]

    def times(self, clock: LogClock) -> clocks.Times:
        return clock.read(self.sample, trial=True)[0]

    def reads(self, clock: LogClock, share: float = 0.45) -> bool:
        return bool(readable(self.times(clock)).mean() > share)

    def unreadable(self, names: Sequence[str]) -> LogError:
        cell = " ".join(trimmed(self.sample[name])[0].as_py() for name in names)
        return LogError(
            f"line {self.sample.lines[0]}: cannot read {excerpt(cell)} in {' + '.join(names)} as a time; "
            "give --time-format, or another --time"
        )

    def _time_of_day(self, names: Sequence[str]) -> LogClock:
        stamps = StampColumn(joiner(names), self.options.time_format, None, dated=False)
        spelling = self.spelling(names[0])
        wraps = not (spelling and spelling.is_elapsed)
        return clocks.TimeOfDayClock(tuple(names), stamps, filled(self.sample[names[0]], 1)[0], wraps=wraps)

    def _clock_digits(self, name: str) -> int:
        largest = self.values(name).max(initial=0)
        return 2 if largest <= 24 else 4 if largest <= 2400 else 6  # 9, 930 or 93000

    def _dates(
        self, names: Sequence[str], time_format: str | None = None, widths: Sequence[int] = ()
    ) -> LogClock:
        time_format = time_format or self.options.time_format
        stamps = StampColumn(joiner(names, widths), time_format, self.options.day_first, dated=True)
        return clocks.DateClock(tuple(names), stamps)

    def _numbers(self, name: str) -> NumberColumn:
        if name not in self._number_columns:
            self._number_columns[name] = NumberColumn(name, self.sample, self.options, self._log_mark)
        return self._number_columns[name]
