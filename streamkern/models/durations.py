"""Durations, and checks on other numeric settings."""

import math
import re
from datetime import timedelta
from numbers import Integral, Real
from typing import Any

Duration = float | timedelta | str

_UNITS = {
    name: length
    for names, length in (
        ("ns nanosecond", 1e-9),
        ("us µs μs microsecond", 1e-6),
        ("ms millisecond", 1e-3),
        ("s sec second", 1),
        ("m min minute", 60),
        ("h hr hour", 3600),
        ("d day", 86400),
        ("w week", 604800),
    )
    for name in names.split()
}
_PART = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*([^\W\d_]+)\s*")
_SMALLEST, _LARGEST = 1e-200, 1e200


def _parse(text: str, name: str) -> float:
    parts = _PART.findall(text) if len(text) < 100 and not _PART.sub("", text) else []
    # A capital M is left out, since it means months as often as minutes.
    units = [
        unit != "M" and (_UNITS.get(unit.lower()) or _UNITS.get(unit.lower().removesuffix("s")))
        for _, unit in parts
    ]
    if not parts or not all(units):
        raise ValueError(
            f'{name} must be a number or a duration such as "90s", "5min" or "1h30min", not {text!r}'
        )
    return sum(float(amount) * (unit or 0) for (amount, _), unit in zip(parts, units, strict=True))


def seconds(duration: Any, name: str = "a duration") -> float:
    """A positive duration as a number. Text and time differences count seconds; a number stands as it is.

    >>> seconds("1h30min"), seconds(timedelta(minutes=5)), seconds(2.5)
    (5400.0, 300.0, 2.5)
    """
    if isinstance(duration, str):
        duration = _parse(duration, name)
    elif hasattr(duration, "to_timedelta64"):  # pandas, which has nanoseconds
        return seconds(duration.to_timedelta64(), name)
    elif isinstance(duration, timedelta):
        duration = duration.total_seconds()
    elif getattr(getattr(duration, "dtype", None), "kind", "") == "m":
        duration = duration / type(duration)(1, "s")
    return positive(duration, name)


def number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not abs(int(value) if isinstance(value, Integral) else float(value)) <= _LARGEST:
        raise ValueError(f"{name} must be finite and at most {_LARGEST:g} in size, not {value!r}")
    return float(value)


def positive(value: Any, name: str) -> float:
    if (result := number(value, name)) < _SMALLEST:
        raise ValueError(f"{name} must be positive, not {value!r}")
    return result


def whole(value: Any, name: str, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        allowed = f"at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be {allowed}, not {value!r}")
    return int(value)
