"""Chooses the clock: of the columns that could hold one, those under which the rows read best."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamkern.logs import names as naming
from streamkern.logs.cells.clocks import LogClock, RowClock, Times, readable
from streamkern.logs.cells.stamps import Ints
from streamkern.logs.cells.text import Kind, kind_of, trimmed
from streamkern.logs.formats.table import excerpt
from streamkern.logs.inference import clock_maker as maker
from streamkern.logs.inference.sample import Sample
from streamkern.logs.options import LogError

KeyFinder = Callable[[LogClock], Ints]  # the key of each row, as a number, if this were the clock
Candidate = tuple[Sequence[str], bool]  # columns, and whether they must tick to be believed
_MOST_CANDIDATES = 24
_YEARS = range(1900, 2100)


class Fit(NamedTuple):
    """How the sample reads under a clock. Steps are between the neighbouring rows of a stream."""

    clock: LogClock
    rows: int  # that get a time
    distinct: int
    steps: Times

    @classmethod
    def of(cls, clock: LogClock, sample: Sample, keys: Ints | None = None) -> "Fit":
        times = sample.times(clock)
        known = readable(times)
        steps = np.diff(times := times[known])
        if keys is not None:
            order = np.argsort(keys[known], kind="stable")
            within = np.diff(times[order])[np.diff(keys[known][order]) == 0]
            steps = within if within.any() else steps
        return cls(clock, len(times), len(pa.array(times).unique()), steps)

    @property
    def is_falling(self) -> bool:
        return bool(np.sum(self.steps < 0) > 4 * np.sum(self.steps > 0))

    @property
    def runs(self) -> bool:
        """Whether it goes one way. A date may often be set back; a number that is, is no clock."""
        steps = -self.steps if self.is_falling else self.steps
        back, on = steps[steps < 0], steps[steps > 0]
        if len(back) <= 1 or self.clock.calendar or not len(on):
            return len(back) <= max(1, len(on) / 3)
        return bool(len(back) <= len(on) / 10 and np.sum(back < -3 * np.median(on)) <= max(5, len(on) / 1000))

    def ticks(self, least: int) -> bool:
        """Whether it steps so evenly that it needs no name to be taken for a clock."""
        steps = -self.steps if self.is_falling and len(self.steps) >= 20 else self.steps
        if len(steps) < least or np.mean(steps > 0) < 0.95 or not self.runs:
            return False
        return bool(len(steps) > 50 or np.mean(np.abs(steps / np.median(steps) - 1) < 0.5) > 0.7)


def given_clock(sample: Sample, names: Sequence[str]) -> LogClock:
    clock = maker.clock_of(sample, names)
    if clock is None or not Fit.of(clock, sample).rows:
        raise _unreadable(sample, names)
    return clock


def find_clock(sample: Sample, names: Sequence[str], keys_under: KeyFinder) -> LogClock:
    """The first that is complete and runs one way, or a much finer one."""
    search, fits, least = _Search(sample, names), list[Fit](), 2 if sample.table.patient else 4
    for columns, must_tick in itertools.islice(search.candidates(), _MOST_CANDIDATES):
        if must_tick and any(fit.distinct > 1 and fit.runs for fit in fits):
            break
        clock = maker.clock_of(sample, columns)
        if clock and (fit := Fit.of(clock, sample)).rows > 0.45 * len(sample.rows):
            if not (fit.ticks(least) if must_tick else fit.runs):
                fit = Fit.of(clock, sample, keys_under(clock))
            fits += [fit] * (not must_tick or fit.ticks(least))
    if sound := [fit for fit in fits if fit.distinct > 1 and fit.runs]:
        # A total under the table has no date, but has numbers in every column.
        most = max(fit.rows - (0 if fit.clock.calendar else min(3, fit.rows // 10)) for fit in sound)
        best, *others = (fit for fit in sound if fit.rows >= most - most // 200)
        for fit in others:
            best = fit if fit.clock.calendar and fit.distinct > 1.5 * best.distinct else best
        if best.clock.columns[0] in search.days and len(best.clock.columns) == 1:
            search.refuse_unread_times()  # rather than keep the date and lose its time
        _refuse_short_dates(sample, names if not best.clock.calendar else ())
        _refuse_clock_by_channel(sample, best.clock)
        return best.clock
    for fit in fits:
        clock, name = fit.clock, fit.clock.columns[0]
        if fit.distinct == 1:  # one time so far, or the date of the whole session
            is_early = len(sample.rows) <= 3 or (clock.calendar and not sample.table.patient)
            if is_early or keys_under(clock).any():
                return clock
        elif clock.calendar and fit.distinct > 0.9 * fit.rows:  # the rows will be sorted
            return clock
        elif clock.calendar or sample.spelling(name) or naming.is_surely_time(name):
            raise LogError(
                f"{name} keeps running backwards; give --by if the rows are of several sensors, "
                f"--time {name!r} to use it even so, or --rate to count the rows"
            )
    if not fits:
        search.refuse_unread_times()
    return RowClock(None)


def is_spare_clock(sample: Sample, name: str) -> bool:
    """Whether a numeric column is one more clock, and so nothing to smooth."""
    if not naming.is_time_name(name) or not len(values := sample.values(name)):
        return False
    steps = np.sign(np.diff(values))
    one_way = len(values) > 4 and 2 * abs(steps.sum()) >= np.abs(steps).sum() > 0
    return bool(one_way or sample.epoch_unit(name) or sample.spelling(name))


def _refuse_short_dates(sample: Sample, names: Sequence[str]) -> None:
    for name in filter(naming.is_date_name, names):
        if (cells := sample.cells(name)) and all(re.fullmatch(r"[0-3]\d[01]\d{3}", cell) for cell in cells):
            raise LogError(
                f"{cells[0]} in {name} could start with the year or the day; give --time for each column "
                "of the time, and a --time-format such as '%y%m%d %H%M%S'"
            )


def _refuse_clock_by_channel(sample: Sample, clock: LogClock) -> None:
    """In "time, a, time, b" each channel has its own times, and the first would be wrong for the others."""
    names = sample.names
    clocks = [name for name in names if naming.time_words(name) & naming.time_words(names[0])]
    paired = 2 <= len(clocks) <= len(names) / 2 and clocks == names[:: len(names) // len(clocks)]
    for name in clocks[1:] if paired and sample.table.fixed and {*clock.columns} < {*clocks} else ():
        alike = bool(sample.spelling(name)) == bool(sample.spelling(names[0]))
        differs = sample.rows[name] != sample.rows[names[0]]
        if alike and differs and (sample.spelling(name) or is_spare_clock(sample, name)):
            raise LogError(
                "each channel seems to have a time column of its own; take one channel at a time, "
                f"such as --time {name!r} --value {names[names.index(name) + 1]!r}"
            )


def _unreadable(sample: Sample, names: Sequence[str]) -> LogError:
    cell = " ".join(trimmed(sample.rows[name][:1])[0].as_py() for name in names)
    return LogError(
        f"line {sample.rows.lines[0]}: cannot read {excerpt(cell)} in {' + '.join(names)} as a time; "
        "give --time-format, or another --time"
    )


class _Search:
    def __init__(self, sample: Sample, names: Sequence[str]) -> None:
        self._sample, self._names = sample, names
        spelt = {name: spelling for name in names if (spelling := sample.spelling(name))}
        self._counts = [name for name in names if name not in spelt and sample.is_numeric(name)]
        dated = [name for name in spelt if spelt[name].has_date]
        # 18.00.00 is spelt like a date, but not if it stands beside one under the name of a time.
        self._hours = [name for name in spelt if name not in dated]
        self._hours += [
            one for one in dated[1:] if naming.is_hours_name(one) and maker.is_dotted(sample, one)
        ]
        dated = [name for name in dated if name not in self._hours]
        self._dated = sorted(dated, key=lambda name: (name.count("."), not naming.is_time_name(name)))
        whole_days = (name for name in dated if not spelt[name].spans or maker.is_midnight(sample, name))
        self.days = [] if sample.options.time_format else list(whole_days)

    def candidates(self) -> Iterator[Candidate]:
        """From the most telling kind of clock to the least."""
        sample, names, counts = self._sample, self._names, self._counts
        to_spare = len(counts) > 1 or bool(counts and sample.options.value)
        for name in self._dated:
            if name not in self.days:
                yield self._completed([name]), False
            elif self._hours:
                after = names.index(name) + 0.6
                hour = min(self._hours, key=lambda hour: abs(names.index(hour) - after))
                yield self._completed([name, hour]), False
        yield from ((columns, False) for columns in self._in_parts())
        named = [name for name in counts if naming.is_time_name(name) and to_spare]
        for name in sorted(named, key=lambda one: not (sample.epoch_unit(one) or naming.is_date_name(one))):
            if not (self.days and naming.part_of_date(name)):  # beside a date, "day" is made from it
                yield self._completed([name]), False
        for day, hour in itertools.pairwise(names):
            if not sample.table.named and day in self.days and hour in counts[:-1] and self._repeats(day):
                yield [day, hour], True
        yield from ((self._completed([name]), False) for name in self.days + self._hours)
        if to_spare:
            yield from self._nameless()

    def refuse_unread_times(self) -> None:
        for name in self._names:
            if name not in (*self._counts, *self.days, *self._hours):
                timely = naming.is_hours_name(name) if self.days else naming.is_time_name(name)
                for cell in self._sample.cells(name)[::3]:
                    is_time = kind_of(cell) is Kind.TIME and not self.days
                    if is_time or (timely and re.match(r"\W*\w*\W*\d", cell)):
                        raise _unreadable(self._sample, [name])

    def _completed(self, columns: list[str]) -> list[str]:
        """With the next column too, if that holds AM and PM, or counts on within the second."""
        sample, last = self._sample, columns[-1]
        for name in self._names[self._names.index(last) + 1 :][:1]:
            unit = naming.fraction_unit(name) if name in self._counts else None
            whole = all(re.search(r":\d\d:\d\d$|^\d{9,10}$", cell) for cell in sample.cells(last))
            fraction = unit and whole and (unit != "ms" or sample.values(name).max(initial=0) < 1000)
            if fraction or maker.holds_halves(sample, name):
                return [*columns, name]
        return columns

    def _in_parts(self) -> Iterator[list[str]]:
        """Dates whose year, month, day or hour stand in columns of those names."""
        sample, counts = self._sample, self._counts
        parts = naming.parts_of_date(counts)
        hours: list[str] = []
        for part, most in (("H", 2400), ("M", 59), ("S", 60)):
            if part not in parts or sample.largest(parts[part]) > most:
                break
            if hours and abs(counts.index(parts[part]) - counts.index(hours[-1])) > 1:
                break  # "min" and "mm" name other things too
            hours.append(parts[part])
        hours = hours or list(filter(naming.is_time_of_day_name, counts))[:1]
        for day in self.days or filter(naming.is_date_name, counts):
            for finer in filter(None, [hours, self._hours[:1] * (day in counts)]):
                # Under one date, round fractions are likelier the first seconds of a recording.
                values = sample.values(finer[0])
                is_round = (values % 1).any() and not maker.has_long_decimals(values)
                seconds = is_round and len({*sample.cells(day)}) == 1
                if not (seconds or naming.part_of_date(day)):
                    yield [day, *finer]
        if "Y" in parts and ("m" in parts or "j" in parts):
            date = [parts[part] for part in ("Ymd" if "m" in parts else "Yj") if part in parts]
            yield from (date + finer for finer in (hours, self._hours[:1]) if finer)
            yield date

    def _nameless(self) -> Iterator[Candidate]:
        """Year, month, day... in the first fields, a first field that ticks, or epoch numbers."""
        sample, named = self._sample, self._sample.table.named
        # An instrument may write its settings beside the first rows.
        counts = [name for name in self._counts[:8] if 2 * len(sample.values(name)) > len(sample.rows)]
        for name in counts[:1] if named else counts:
            if sample.epoch_unit(name) and (not named or name == self._names[0]):
                yield [name], False
        if not named and len(counts) > 2 and not np.ptp(values := sample.values(counts[0])):
            counts = counts if values[0] in _YEARS else counts[1:]  # the logger's number comes first
        for first in counts[:1]:
            values, one_of_three = sample.values(first), len(counts) > 2 and "y" in map(str.lower, counts)
            if not named and np.isin(values, _YEARS).all() and self._repeats(first):
                for length in range(3, 7):  # a day of the year may come second
                    spreads = (counts[:1] + counts[2:-1], counts[:-1])
                    yield from ((fields[:length], True) for fields in spreads if len(fields) >= length)
            elif not named or (naming.is_axis_name(first) and not one_of_three):
                yield [first], True
        for name in filter(naming.is_index_name, self._counts if named else ()):
            if (sample.values(name) % 1).any():  # whole numbers count rows
                yield [name], True

    def _repeats(self, name: str) -> bool:
        return 4 * len(self._sample.rows[name].unique()) <= len(self._sample.rows)
