"""Checks on the value of a setting. Each gives it back as plain data, or raises an error that names it."""

import math
from numbers import Integral, Real
from typing import Any

_SMALLEST, _LARGEST = 1e-200, 1e200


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


def flag(value: Any, name: str) -> bool:
    if type(value).__name__ != "bool":  # NumPy's has the same name
        raise TypeError(f"{name} must be true or false, not {value!r}")
    return bool(value)


def quoted(value: object) -> str:
    """A sender's value, short and on one line, for a message."""
    text = repr(value)
    return text if len(text) <= 120 else f"{text[:117]}..."
