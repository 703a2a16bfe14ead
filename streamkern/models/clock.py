"""Times of every kind, as the floats that the arithmetic works on."""

from datetime import date, datetime, timedelta
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamkern.core.rules.state import NOT_WHOLE
from streamkern.core.structs import Floats
from streamkern.core.window import LARGEST
from streamkern.declarations.times import EPOCH, EPOCH_UTC

Moment = float | np.integer[Any] | date | np.datetime64 | timedelta | np.timedelta64
_EXACT = 2**52  # floats hold every whole number up to here, with room to spare
_NUMBERS = {float, int, np.float64, np.int64}
_NANOSECONDS = np.dtype("M8[ns]")
_FIRST_DAY, _LAST_DAY = np.datetime64("1678-01-01"), np.datetime64("2261-12-31")


def _nanoseconds(time: Any) -> int | None:
    """Nanoseconds since 1970 UTC, or None if this is not a calendar time."""
    if type(time) is not datetime:
        if hasattr(time, "to_datetime64"):  # pandas
            if 1678 <= time.year <= 2261:
                return time.value  # type: ignore[no-any-return]
            time = time.to_datetime64()
        if isinstance(time, np.datetime64):
            exact = time if time.dtype == _NANOSECONDS else _in_nanoseconds(np.array([time]))[0]
            count: int | None = exact.item()
            if count is None:
                raise ValueError("a time is missing (NaT)")
            return count
        if not isinstance(time, date):
            return None
        if not isinstance(time, datetime):
            time = datetime(time.year, time.month, time.day)
    since = time - (EPOCH if time.tzinfo is None else EPOCH_UTC)
    count = (since.days * 86400 + since.seconds) * 1_000_000_000 + since.microseconds * 1000
    if not -(2**63) < count < 2**63:
        raise ValueError(f"the time {time} is outside the years 1678 to 2261")
    return count  # type: ignore[no-any-return]


def _refuse_missing(missing: NDArray[np.bool_], why: str) -> None:
    if missing.any():
        raise ValueError(f"the time at position {missing.argmax()} is missing ({why})")


def _in_seconds(differences: NDArray[Any]) -> Floats:
    _refuse_missing(np.isnat(differences), "NaT")
    return np.asarray(differences / np.timedelta64(1, "s"))


def _in_nanoseconds(times: NDArray[Any]) -> NDArray[Any]:
    _refuse_missing(np.isnat(times), "NaT")
    if times.dtype != _NANOSECONDS and len(times):
        counts = times.view(np.int64)  # many times quicker to compare
        for extreme in times[counts.argmin()], times[counts.argmax()]:
            if not _FIRST_DAY <= extreme.astype("M8[D]") <= _LAST_DAY:
                raise ValueError(f"the time {extreme} is outside the years 1678 to 2261")
    return times.astype(_NANOSECONDS, copy=False)


def _plain(time: Any) -> int | float:
    if type(time) is float and abs(time) <= LARGEST:
        return time
    if type(time) not in _NUMBERS:
        if isinstance(time, timedelta | np.timedelta64):
            exact = time.to_timedelta64() if hasattr(time, "to_timedelta64") else np.timedelta64(time)
            return float(_in_seconds(np.array([exact]))[0])
        if isinstance(time, bool) or not isinstance(time, Real):
            raise TypeError(
                f"a time must be a number, a datetime or a timedelta of any library, not {time!r}"
            )
    plain = float(time) if isinstance(time, float) or not isinstance(time, int | Integral) else int(time)
    if not abs(plain) <= (LARGEST if isinstance(plain, float) else 2**63 - 1):
        raise ValueError(f"a time must be a 64-bit integer or a finite float up to {LARGEST:g}, not {time!r}")
    return plain


def time_array(times: Any) -> NDArray[Any]:
    """Times as an array of datetime64[ns], int64 or float64. A time difference counts as its seconds."""
    if isinstance(times, np.ma.MaskedArray):
        _refuse_missing(np.ma.getmaskarray(times), "masked")
    zoned = type(times) is not np.ndarray and getattr(getattr(times, "dtype", None), "tz", None)
    array = np.asarray(times, f"M8[{times.dtype.unit}]" if zoned else None)  # else pandas makes objects
    if array.ndim != 1:
        raise ValueError(f"times must be one-dimensional, not of shape {array.shape}")
    kind = array.dtype.kind
    if kind == "M":
        return _in_nanoseconds(array)
    if kind == "m":
        return _in_seconds(array)
    if kind == "i" or (kind == "u" and not (array >= 2**63).any()):
        return array.astype(np.int64, copy=False)
    if kind == "f" and (np.abs(array := array.astype(np.float64, copy=False)) <= LARGEST).all():
        return array
    stamps = [_nanoseconds(time) for time in array]
    if not any(stamp is not None for stamp in stamps):
        return np.array([_plain(time) for time in array])
    if None in stamps:
        _plain(array[stamps.index(None)])
        raise TypeError("times mix two clocks: numbers and calendar times")
    return np.array(stamps, np.int64).view(_NANOSECONDS)


class Clock(NamedTuple):
    """Numeric times stand as they are. Calendar times become seconds since `origin`, the first one seen,
    and integers too large for a float are measured from the first one likewise."""

    calendar: bool
    origin: int

    @classmethod
    def starting_at(cls, time: Any) -> Self:
        if (stamp := _nanoseconds(time)) is not None:
            return cls(True, stamp)
        plain = _plain(time)
        return cls(False, plain if isinstance(plain, int) and abs(plain) > _EXACT else 0)

    @classmethod
    def saved(cls, named: dict[str, Any] | None) -> Self | None:
        """From `named`, or from None for a clock that has not started."""
        return None if named is None else cls(bool(named["calendar"]), named["origin"])

    def named(self) -> dict[str, Any]:
        return {"calendar": self.calendar, "origin": self.origin}

    def _refuse(self, time: Any) -> TypeError:
        clock = "calendar times" if self.calendar else "numbers"
        return TypeError(f"the time {time!r} mixes clocks: the first reading fixed the clock as {clock}")

    def read(self, time: Any) -> tuple[float, int]:
        """A time as a float on this clock, and exactly as a stamp: a whole number, or else `NOT_WHOLE`."""
        calendar, origin = self
        stamp = _nanoseconds(time) if calendar or type(time) not in _NUMBERS else None
        if calendar and stamp is not None:
            return (stamp - origin) / 1e9, stamp
        plain = _plain(time) if stamp is None else stamp
        if calendar or stamp is not None:
            raise self._refuse(time)
        return float(plain - origin), plain if type(plain) is int else NOT_WHOLE

    def time_at(self, offset: float) -> Any:
        return (
            np.datetime64(self.origin + round(offset * 1e9), "ns") if self.calendar else self.origin + offset
        )

    def offsets(self, times: NDArray[Any]) -> Floats:
        """The same floats as `read`, to the bit, for the result of `time_array`."""
        if self.calendar != (times.dtype.kind == "M"):
            raise self._refuse(times[0])
        return self.offsets_from(self.origin, times)

    @staticmethod
    def offsets_from(origin: Any, times: NDArray[Any]) -> Floats:
        """The same from an origin, or from one for each time."""
        calendar, lowest = times.dtype.kind == "M", origin if type(origin) is int else origin.min()
        if not calendar and not lowest and (type(origin) is int or not origin.any()):
            return np.ascontiguousarray(times, np.float64)
        if times.dtype.kind == "f":
            return np.asarray(times - origin)
        stamps = times.view(np.int64)
        if lowest >= 0 and stamps.min() >= 0:
            offsets = (stamps - origin).astype(np.float64)
        else:  # in halves, since the difference might overflow
            offsets = ((stamps >> 32) - (origin >> 32)) * 2.0**32 + (
                (stamps & 0xFFFFFFFF) - (origin & 0xFFFFFFFF)
            )
        return np.asarray(np.divide(offsets, 1e9, out=offsets) if calendar else offsets)
