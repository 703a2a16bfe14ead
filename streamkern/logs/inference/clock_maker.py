"""Makes the clock that given columns hold."""

import itertools
import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from streamkern.declarations.times import CLOCK_UNITS, DAY, UNITS
from streamkern.logs.cells import parts
from streamkern.logs.cells.calendars import has_date, standard_format
from streamkern.logs.cells.clocks import DateClock, LogClock, NumberClock, TimeOfDayClock
from streamkern.logs.cells.numbers import Floats
from streamkern.logs.cells.parts import Part, part_of
from streamkern.logs.cells.stamps import DOTTED_HOURS, Ints, StampColumn
from streamkern.logs.inference.sample import Sample
from streamkern.logs.names import is_date_name, part_of_date, parts_of_date, unit_in_name
from streamkern.logs.options import LogError

_FINER = {"d": "h", "h": "min", "min": "s", "s": "ms"}
_SPREADSHEET_DAYS = (32_874, 60_000)  # 1990 to 2064


def clock_of(sample: Sample, names: Sequence[str]) -> LogClock | None:
    """The largest part comes first, or is a date. Whether the rows then read is for the caller to try."""
    options = sample.options
    if options.time_format:
        dated = has_date(standard_format(options.time_format))
        whole = [StampColumn(names, options, sample.look, dated=dated)]
        return DateClock(names, whole) if dated else TimeOfDayClock(names, whole, DAY)
    first, *rest = sorted(names, key=lambda name: not ((one := sample.spelling(name)) and one.has_date))
    if spelling := sample.spelling(first):
        halves = [name for name in rest[:1] if holds_halves(sample, name)]
        start = StampColumn([first, *halves], options, sample.look, dated=spelling.has_date)
        timed = spelling.spans and not is_midnight(sample, first)
        found: list[Part] = [start, *_finer_parts(sample, rest[len(halves) :], "s" if timed else "d")]
        if spelling.has_date:
            return DateClock(names, found)
        period = UNITS["h"] if re.fullmatch(r"\d+:\d+[.,]\d+", sample.cells(first)[0]) else DAY
        return TimeOfDayClock(names, found, None if "elapsed" in spelling.words else period)
    if not len(values := sample.values(first)):
        return None
    numbers, by_size = sample.numbers(first), sample.epoch_unit(first)
    unit = options.time_unit or unit_in_name(numbers.unit or first)
    if unit is None and _could_be_spreadsheet_days(values):
        unit = "excel" if rest or is_date_name(first) or _are_days(first, values) else None
    if unit == "excel":
        days = part_of(parts.spreadsheet_times, numbers)
        return DateClock(names, [days, *_finer_parts(sample, rest, "d")], " (spreadsheet days)")
    if by_size and unit in (None, by_size):
        count = parts.since_1970(numbers, CLOCK_UNITS[by_size])
        return DateClock(names, [count, *_finer_parts(sample, rest, "s", "ns")], f" ({by_size} since 1970)")
    if rest:
        return _from_year(sample, names)
    remark = "; if they are a spreadsheet's dates, give --time-unit excel"
    remark *= unit is None and _could_be_spreadsheet_days(values)
    return NumberClock(numbers, unit, whole=bool(2**53 <= np.median(np.abs(values)) < 9e18), remark=remark)


def holds_halves(sample: Sample, name: str) -> bool:
    return {cell.lower() for cell in sample.cells(name)} in ({"am"}, {"pm"}, {"am", "pm"})


def is_midnight(sample: Sample, name: str) -> bool:
    """A spreadsheet adds midnight to a date."""
    return all(re.search(r"[T ]00:00:00(\.0+)?$", cell) for cell in sample.cells(name))


def is_dotted(sample: Sample, name: str) -> bool:
    return bool(sample.cells(name)) and all(re.match(DOTTED_HOURS, cell) for cell in sample.cells(name))


def _from_year(sample: Sample, names: Sequence[str]) -> LogClock:
    roles = parts_of_date(names)
    if "Y" not in roles or not roles.keys() & {"m", "j"}:
        by_day = sample.values(names[1]).max(initial=0) > 12
        roles = dict(zip("Yj" if by_day else "Ymd", names, strict=False))
    date = [roles[role] for role in ("Ymd" if "m" in roles else "Yj") if role in roles]

    def days(year: Floats, second: Floats, day: Floats | float = 1) -> Ints:
        if "m" in roles:
            return parts.civil_days(year, second, day)
        return parts.civil_days(year, 1, second, of_year=True)

    finer = _finer_parts(sample, [name for name in names if name not in date], "d")
    return DateClock(names, [part_of(days, *map(sample.numbers, date)), *finer])


def _finer_parts(sample: Sample, names: Sequence[str], unit: str, fraction: str = "ms") -> list[Part]:
    """What these columns add to a time that is so far in whole `unit`s."""
    found: list[Part] = []
    for name, following in itertools.zip_longest(names, names[1:]):
        if sample.spelling(name) or is_dotted(sample, name):
            columns = [name, following] if following and holds_halves(sample, following) else [name]
            part: Part = StampColumn(columns, sample.options, sample.look, dated=False)
            unit = "s"
        elif holds_halves(sample, name):
            continue
        elif unit == "d":
            part = part_of(_hours(sample, name), sample.numbers(name))
            unit = "h" if sample.largest(name) <= 24 else "min"
        else:
            limit, unit = unit, unit_in_name(name) or fraction if unit == "s" else _FINER.get(unit, "us")
            part = part_of(partial(parts.within, unit=UNITS[unit], limit=UNITS[limit]), sample.numbers(name))
        found.append(part)
    return found


def _hours(sample: Sample, name: str) -> partial[Ints]:
    """A time of day as a number: 0.4, 9, 9.5, 9.30, 930 or 93000."""
    largest, fractions = sample.largest(name), sample.values(name) % 1
    if largest <= 1 and fractions.any() and part_of_date(name) != "H":
        return partial(parts.spreadsheet_times, at_1970=0)
    if largest > 24:
        return partial(parts.packed_hours, scale=100 if largest <= 2400 else 1)
    if fractions.max(initial=0) < 0.6 and {0.1, 0.15, 0.3} & set(fractions.round(2)):
        return partial(parts.packed_hours, scale=10_000)
    return partial(parts.within, unit=UNITS["h"], limit=DAY)


def _could_be_spreadsheet_days(values: Floats) -> bool:
    return bool(_SPREADSHEET_DAYS[0] < values.min() and values.max() < _SPREADSHEET_DAYS[1])


def has_long_decimals(values: Floats) -> bool:
    return bool(np.abs(values - values.round(4)).max(initial=0) > 1e-9)


def _are_days(name: str, values: Floats) -> bool:
    """Whether steps that are ragged as numbers are round as days, too often for chance."""
    days = np.unique(values)
    seconds = days * 86_400
    if len(days) >= 8 and has_long_decimals(np.diff(days)) and np.abs(seconds - seconds.round()).max() < 0.05:
        return True
    if has_long_decimals(values) and np.ptp(values) < len(values) / 2:
        raise LogError(f"{name} could hold a spreadsheet's days or seconds; give --time-unit excel or s")
    return False
