"""The fields of an estimate, and the statuses."""

from enum import StrEnum
from typing import Any, NamedTuple


class Status(StrEnum):
    """What became of a reading."""

    # A status's place here is its code, which saved smoothers hold: a new one goes last.
    OK = "ok"  # used
    OUTLIER = "outlier"  # not believed
    STEP = "step"  # confirms that the level really changed
    MISSING = "missing"  # None, NaN or infinite; the estimate is a prediction
    STALE = "stale"  # missing for so long that nothing is known
    LATE = "late"  # too old to put in place; not used
    RESET = "reset"  # the clock was set back, and smoothing starts afresh


class Estimate(NamedTuple):
    """The true signal at `time`, with its standard deviation and its slope per unit of time."""

    time: Any
    raw: Any
    smooth: float
    std: float
    slope: float
    status: Status

    def __hash__(self) -> int:  # from Python 3.14 a tuple caches its hash, and compiled code leaves 0 there
        return hash((*self,))


STATUSES = tuple(Status)
CODES = {status: code for code, status in enumerate(STATUSES)}
COMPUTED = tuple(name for name, kind in Estimate.__annotations__.items() if kind is float)
NUMBERS = ("raw", *COMPUTED)  # in every table, between the time and the status
