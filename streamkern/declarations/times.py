"""The units of time, and how text and numbers become durations and nanoseconds since 1970."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from streamkern.declarations.checks import positive, quoted

Duration = float | timedelta | str
Time = int | float | str

# A unit's symbol, its nanoseconds, and its other spellings, any of which may take a plural s.
_DECLARED = (
    ("ns", 1, "nsec nanosec nanosecond"),
    ("us", 10**3, "µs μs usec microsecond"),
    ("ms", 10**6, "msec millisecond"),
    ("s", 10**9, "sec second"),
    ("min", 60 * 10**9, "m minute"),
    ("h", 3600 * 10**9, "hr hour"),
    ("d", 86_400 * 10**9, "day"),
    ("w", 604_800 * 10**9, "week"),
)
UNITS = {symbol: length for symbol, length, _ in _DECLARED}
SPELLINGS = {word: symbol for symbol, _, others in _DECLARED for word in (symbol, *others.split())}
SECOND, MINUTE, DAY = UNITS["s"], UNITS["min"], UNITS["d"]
CLOCK_UNITS = {symbol: length for symbol, length in UNITS.items() if length <= DAY}  # that a log counts in
EPOCH_UNITS = {symbol: length for symbol, length in reversed(UNITS.items()) if length <= SECOND}

EPOCH = datetime(1970, 1, 1)
EPOCH_UTC = EPOCH.replace(tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
FARTHEST = 9_200_000_000 * SECOND  # either side of 1970, just inside 64 bits
# A date as bare digits, with perhaps hours, minutes and seconds.
PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[012])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-4])([0-5]\d){0,2})?")

_DURATION_PART = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*([^\W\d_]+)\s*")
_NANOSECOND_DIGITS = re.compile(r"[.,]\d{6}(\d{1,3})")
_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?")
# Above this many nanoseconds, a float's digits below the microsecond are rounding noise.
_COARSE = 2**22 * SECOND


def unit_named(word: str) -> str | None:
    """The symbol of the unit that a lower-case word spells."""
    return SPELLINGS.get(word) or SPELLINGS.get(word.removesuffix("s"))


def seconds(duration: Any, name: str = "a duration") -> float:
    """A positive duration as a number. Text and time differences count seconds; a number stands as it is.

    >>> seconds("1h30min"), seconds(timedelta(minutes=5)), seconds(2.5)
    (5400.0, 300.0, 2.5)
    """
    if isinstance(duration, str):
        duration = _written_seconds(duration, name)
    elif hasattr(duration, "to_timedelta64"):  # pandas, which has nanoseconds
        return seconds(duration.to_timedelta64(), name)
    elif isinstance(duration, timedelta):
        duration = duration.total_seconds()
    elif getattr(getattr(duration, "dtype", None), "kind", "") == "m":
        duration = duration / type(duration)(1, "s")
    return positive(duration, name)


def _written_seconds(text: str, name: str) -> float:
    parts = _DURATION_PART.findall(text) if len(text) < 100 and not _DURATION_PART.sub("", text) else []
    # A capital M is left out, since it means months as often as minutes.
    units = [UNITS[symbol] for _, word in parts if word != "M" and (symbol := unit_named(word.lower()))]
    if not parts or len(units) < len(parts):
        raise ValueError(
            f'{name} must be a number or a duration such as "90s", "5min" or "1h30min", not {text!r}'
        )
    return sum(float(amount) * (unit / SECOND) for (amount, _), unit in zip(parts, units, strict=True))


def written(length: float) -> str:
    """So many seconds, in the longest unit that makes a whole number of them.

    >>> written(604_800), written(5400), written(0.25)
    ('1w', '90min', '250ms')
    """
    symbol = next(one for one, unit in reversed(UNITS.items()) if round(length * SECOND) % unit == 0)
    return f"{length * SECOND / UNITS[symbol]:.12g}{symbol}"


def epoch_unit(number: float, within: tuple[float, float] = (6.3e8, 4.2e9)) -> str | None:
    """The unit in which a number counts from 1970 to `within` these seconds, by default 1990 to 2103."""
    low, high = (bound * SECOND for bound in within)
    return next((symbol for symbol, length in EPOCH_UNITS.items() if low <= number * length < high), None)


def nanoseconds(time: Time, unit: int) -> int:
    """ISO 8601 text, which is UTC unless it has a zone, or a number of `unit` nanoseconds.

    Text that is all digits is a number, unless it spells a date, and would be no likely count of seconds.

    >>> {nanoseconds(text, SECOND) // SECOND for text in ("20240115", "2024-01-15", "1705276800")}
    {1705276800}
    """
    if isinstance(time, str):
        result = _from_text(time, unit)
    elif not abs(time) * unit < FARTHEST:
        raise out_of_range(time)
    else:
        result = int(from_floats(time, unit)) if isinstance(time, float) else time * unit
    if abs(result) >= FARTHEST:
        raise out_of_range(time)
    return result


def out_of_range(time: Time) -> ValueError:
    hint = "" if isinstance(time, str) else "; is `precision` right?"
    return ValueError(f"the time {quoted(time)} is not between the years 1679 and 2261{hint}")


def has_zone(text: str) -> bool:
    """Whether ISO 8601 text says its zone. Raises a ValueError for other text."""
    return _moment(text).tzinfo is not None


def from_floats(times: Any, unit: int, grain: int | None = None) -> Any:
    """A float or an array of them, in range, as nanoseconds: to `grain`, or as finely as they can tell."""
    import numpy as np

    whole = np.floor(times)
    step = grain or np.where(np.abs(times) * unit > _COARSE, min(unit, 1000), 1)
    return whole.astype(np.int64) * unit + np.rint((times - whole) * unit / step).astype(np.int64) * step


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError(f"the time {quoted(text)} is neither ISO 8601 nor an epoch number") from None


def _from_text(text: str, unit: int) -> int:
    if unit == SECOND and PACKED_DATE.fullmatch(text) and not epoch_unit(int(text)):
        hours, minutes, second = (int(text[at : at + 2] or 0) for at in (8, 10, 12))
        moment = _moment(text[:8]) + timedelta(hours=hours, minutes=minutes, seconds=second)
    elif number := _NUMBER.fullmatch(text):
        return nanoseconds(float(text) if number[1] else int(text), unit)
    else:
        moment = _moment(text)
    finer = _NANOSECOND_DIGITS.search(text)
    since = moment - (EPOCH if moment.tzinfo is None else EPOCH_UTC)
    return since // MICROSECOND * 1000 + (int(finer[1].ljust(3, "0")) if finer else 0)
