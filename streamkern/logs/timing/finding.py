"""Finds which columns hold the time."""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from streamkern.logs import names as naming
from streamkern.logs.cells.clocks import LogClock, RowClock, Times, readable
from streamkern.logs.cells.joining import MIDNIGHT
from streamkern.logs.cells.numbers import holds_numbers
from streamkern.logs.cells.text import Kind, filled, kind_of
from streamkern.logs.options import LogError
from streamkern.logs.timing.making import ClockMaker


def find_clock(maker: ClockMaker, names: Sequence[str], *, named: bool, patient: bool) -> LogClock:
    """The likeliest clock among these columns. Unless `patient`, the sample may be just a line or two."""
    standing = None
    search = _Search(maker, names)
    for clock in search.candidates(named, patient):
        if clock and maker.reads(clock):
            if len(np.unique(maker.times(clock))) > 1:
                return clock
            standing = standing or clock  # one time so far, or the date of the whole session
    if standing is None:
        search.refuse_unread_times()
    elif len(maker.sample) <= 3 or maker.options.by or (standing.calendar and not patient):
        return standing
    return RowClock(None)


def refuse_clock_by_channel(maker: ClockMaker, clock: LogClock) -> None:
    """In "time, a, time, b" each channel has its own times, and the first would be wrong for the others."""
    names, sample = list(maker.sample.columns), maker.sample
    if list(clock.columns) != names[:1]:
        return
    clocks = [name for name in names if naming.time_words(name) & naming.time_words(names[0])]
    if not 2 <= len(clocks) <= len(names) / 2 or clocks != names[:: len(names) // len(clocks)]:
        return
    for name in clocks[1:]:
        alike = bool(maker.spelling(name)) == bool(maker.spelling(names[0]))
        if (
            alike
            and (maker.spelling(name) or is_spare_clock(maker, name))
            and sample[name] != sample[names[0]]
        ):
            raise LogError(
                "each channel seems to have a time column of its own; take one channel at a time, "
                f"such as --time {name!r} --value {names[names.index(name) + 1]!r}"
            )


def is_spare_clock(maker: ClockMaker, name: str) -> bool:
    """Whether a numeric column is one more clock, and so nothing to smooth."""
    if not naming.is_time_name(name) or not len(values := maker.values(name)):
        return False
    return bool(
        maker.epoch_unit(name)
        or maker.spelling(name)
        or (len(values) > 4 and np.ptp(values) and _runs(values))
    )


class _Search:
    def __init__(self, maker: ClockMaker, names: Sequence[str]) -> None:
        self._maker, self._names = maker, names
        spelt = {name: spelling for name in names if (spelling := maker.spelling(name))}
        self._counts = [name for name in names if name not in spelt and holds_numbers(maker.sample[name])]
        self._hours = [name for name, spelling in spelt.items() if not spelling.has_date]
        dated = [name for name in spelt if name not in self._hours]
        # 18.00.00 is spelt like a date, but not if it stands beside one under the name of a time.
        self._hours += [
            name for name in dated[1:] if self._is_hours(name) and self._all(name, r"^\d\d\.\d\d\.\d\d$")
        ]
        dated = [name for name in dated if name not in self._hours]
        self._days = [name for name in dated if not spelt[name].has_clock or self._all(name, MIDNIGHT)]
        self._dated = sorted(dated, key=lambda name: (name.count("."), not naming.is_time_name(name)))

    def candidates(self, named: bool, patient: bool) -> Iterator[LogClock | None]:
        """From the most telling kind of clock to the least."""
        maker, names, counts = self._maker, self._names, self._counts
        for name in self._dated:
            if name not in self._days:
                yield self._completed([name])
            elif self._hours:
                after = names.index(name) + 0.6
                yield self._completed(
                    [name, min(self._hours, key=lambda hour: abs(names.index(hour) - after))]
                )
        yield from self._serials()
        yield from self._in_parts(named)
        yield from sorted(filter(None, self._named_numbers()), key=lambda clock: not clock.calendar)
        if self._days:
            self.refuse_unread_times()  # rather than keep the date and lose its time
        yield from (self._completed([name]) for name in self._days + self._hours)
        to_spare = len(counts) > 1 or bool(counts and maker.options.value)
        if to_spare and (not named or (counts[0] == names[0] and naming.is_axis_name(names[0]))):
            yield from self._leading(patient, named)
        for name in filter(naming.is_index_name, counts if named and to_spare else ()):
            if (maker.values(name) % 1).any() and _ticks(maker.values(name)):  # whole numbers count rows
                yield maker.of_numbers(name)
        if not to_spare and (named or len(names) < 2):
            return
        for name in names[:1] if named else counts:
            if name in counts and maker.epoch_unit(name) and _runs(maker.values(name)):
                yield maker.of_numbers(name)

    def refuse_unread_times(self) -> None:
        for name in self._names:
            if name not in (*self._counts, *self._days, *self._hours):
                timely = self._is_hours(name) if self._days else naming.is_time_name(name)
                for cell in filled(self._maker.sample[name], 5):
                    if (timely and re.match(r"\W*\w*\W*\d", cell)) or (
                        kind_of(cell) is Kind.TIME and not self._days
                    ):
                        raise self._maker.unreadable([name])

    def _completed(self, columns: list[str]) -> LogClock | None:
        """With the next column too, if that holds AM and PM, or the milliseconds."""
        maker = self._maker
        for name in self._names[self._names.index(columns[-1]) + 1 :][:1]:
            values = (
                maker.values(name) if naming.is_milliseconds_name(name) and name in self._counts else None
            )
            if values is not None and values.max(initial=0) < 1000 and self._all(columns[-1], r":\d\d:\d\d$"):
                return (
                    maker.joined([*columns, name]) if columns[0] in self._dated else maker.of_text(columns[0])
                )
            if filled(maker.sample[name], 1) and self._all(name, "(?i)^[ap]m$"):
                return maker.joined([*columns, name])
        return maker.joined(columns) if len(columns) > 1 else maker.of_text(columns[0])

    def _serials(self) -> Iterator[LogClock | None]:
        for day, hour in itertools.pairwise(self._names):
            if naming.is_date_name(day) and self._is_hours(hour) and not naming.unit_in_name(hour):
                yield self._maker.of_serials(day, hour)

    def _in_parts(self, named: bool) -> Iterator[LogClock | None]:
        """Dates whose year, month, day or hour stand in columns of those names."""
        counts = self._counts
        parts = {naming.part_of_date(name): name for name in reversed(counts)}
        clock: list[str] = []
        for part, most in (("H", 2400), ("M", 59), ("S", 60)):
            if part not in parts or self._maker.values(parts[part]).max(initial=0) > most:
                break
            if clock and abs(counts.index(parts[part]) - counts.index(clock[-1])) > 1:
                break  # "min" and "mm" name other things too
            clock.append(parts[part])
        clock = clock or [name for name in counts if naming.words(name) in (["time"], ["hhmm"])][:1]
        for day in self._days if clock else ():
            yield self._if_all_read([day, *clock])
        for day, hour in itertools.pairwise(self._names):  # with no header, only an hour's ticking tells it
            if not named and day in self._days and hour in counts and self._repeats(day):
                hourly = self._if_all_read([day, hour])
                yield hourly if hourly and _ticks(self._maker.times(hourly)) else None
        if "Y" in parts and ("m" in parts or "j" in parts):
            date = [parts[part] for part in ("Ymd" if "m" in parts else "Yj") if part in parts]
            yield self._if_all_read(date + clock)
            yield self._maker.joined(date)

    def _named_numbers(self) -> Iterator[LogClock | None]:
        maker, counts = self._maker, self._counts
        for name, following in zip(counts, [*counts[1:], ""], strict=False):
            if not naming.is_time_name(name) or (len(counts) < 2 and not maker.options.value):
                continue
            if self._days and naming.part_of_date(name):  # beside a date, "day" is a feature made from it
                continue
            if maker.epoch_unit(name) == "s" and naming.is_fraction_name(following):
                yield maker.joined([name, following])
            elif naming.is_surely_time(name) or _runs(maker.values(name)):
                yield maker.of_numbers(name)

    def _leading(self, patient: bool, named: bool) -> Iterator[LogClock | None]:
        """With no name to go by: year, month, day... in the first fields, or a first field that ticks."""
        maker = self._maker
        # An instrument may write its settings beside the first rows.
        counts = [name for name in self._counts if 2 * len(maker.values(name)) > len(maker.sample)]
        if not counts or (len(counts) < 2 and not maker.options.value):
            return
        first = maker.values(counts[0])
        if np.isin(first, range(1900, 2100)).all() and len(np.unique(first)) * 4 <= len(first):
            for length in range(3, 7):
                for fields in (counts[:1] + counts[2:-1], counts[:-1]):  # a day of the year may come second
                    clock = self._if_all_read(fields[:length]) if len(fields) >= length else None
                    yield clock if clock and _ticks(maker.times(clock)) else None
        elif len(first) >= (3 if patient else 5) and (_ticks(first) or (len(first) > 20 and _ticks(-first))):
            # x may well be one axis of three.
            yield (
                maker.of_numbers(counts[0])
                if not named or len(counts) == 2 or "y" not in map(str.lower, counts)
                else None
            )

    def _repeats(self, name: str) -> bool:
        return 4 * len(self._maker.sample[name].unique()) <= len(self._maker.sample)

    def _if_all_read(self, names: list[str]) -> LogClock | None:
        clock = self._maker.joined(names)
        return clock if self._maker.reads(clock, share=0.9) else None

    def _all(self, name: str, pattern: str) -> bool:
        return all(re.search(pattern, cell) for cell in filled(self._maker.sample[name], 15))

    @staticmethod
    def _is_hours(name: str) -> bool:
        return naming.is_time_name(name) and not naming.is_date_name(name) and "zone" not in name.lower()


def _runs(values: Times) -> bool:
    """Whether the numbers mostly go one way."""
    ups, downs = np.sum(np.diff(values) > 0), np.sum(np.diff(values) < 0)
    return bool(min(ups, downs) <= max(ups, downs) / 3)


def _ticks(times: Times) -> bool:
    """Whether they rise as a clock does."""
    steps = np.diff(times[readable(times)])
    usual = np.median(steps) if len(steps) else 0
    if usual <= 0 or np.mean(steps > 0) < 0.95:
        return False
    return bool(len(steps) > 50 or np.mean(np.abs(steps - usual) < usual / 2) > 0.7)
