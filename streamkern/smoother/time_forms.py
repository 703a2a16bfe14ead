"""How times were given, so that results can give them back alike."""

from datetime import date, timedelta, tzinfo
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_UNITS = ("s", "ms", "us", "ns")  # that every frame has


class TimeForm(NamedTuple):
    kind: str  # NumPy's: "M" for calendar times, "m" for time differences
    unit: str
    zone: tzinfo | None

    def applied(self, times: NDArray[Any]) -> NDArray[Any]:
        """Times as the Smoother has them, in this kind, and in this unit if that loses nothing."""
        if self.kind == "m" and times.dtype.kind in "fi":
            ticks = np.timedelta64(1, "s") / np.timedelta64(1, self.unit)  # type: ignore[call-overload]
            counts = np.rint(times * ticks)
            if (counts / ticks == times).all():
                return counts.astype(f"m8[{self.unit}]")  # type: ignore[no-any-return]
            return np.rint(times * 1e9).astype("m8[ns]")  # type: ignore[no-any-return]
        if times.dtype.kind != "M":
            return times
        coarse = times.astype(f"M8[{self.unit}]")
        return coarse if (coarse == times).all() else times


def form_of(time: Any) -> TimeForm | None:
    """None for a number."""
    if hasattr(time, "as_py"):  # Arrow
        found = form_of(time.as_py())
        return found and found._replace(unit=getattr(time.type, "unit", "s"))
    if isinstance(time, np.datetime64 | np.timedelta64):
        unit, _ = np.datetime_data(time.dtype)
        return TimeForm(time.dtype.kind, unit if unit in _UNITS else "s", None)
    if isinstance(time, date | timedelta):
        kind = "M" if isinstance(time, date) else "m"
        return TimeForm(kind, getattr(time, "unit", "us"), getattr(time, "tzinfo", None))
    return None


def form_of_many(times: Any) -> TimeForm | None:
    if type(times) is np.ndarray and times.dtype.kind in "fi":
        return None
    if isinstance(times, np.ma.MaskedArray):
        times = times.compressed()
    if not len(times):
        return None
    found = form_of(getattr(times, "array", times)[0])  # pandas would look for the label 0
    unit = getattr(getattr(times, "dtype", None), "time_unit", None)  # Polars' values do not show it
    return found._replace(unit=unit) if found and unit else found
