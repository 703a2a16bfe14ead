"""The fields of an estimate, and the statuses."""

from enum import StrEnum
from typing import Any, NamedTuple


class Status(StrEnum):
    """What became of a reading. Each equals its name in lower case.

    Attributes
    ----------
    OK
        It was used.
    OUTLIER
        It was not believed, or was out of bounds.
    STEP
        It confirms that the level really changed.
    MISSING
        There was no value, so the estimate is a prediction.
    STALE
        There has been no value for so long that nothing is known.
    LATE
        It was too old to put in place, and was not learnt.
    RESET
        The clock was set back, and smoothing starts afresh.

    Examples
    --------
    >>> Status.OUTLIER == "outlier"
    True
    """

    # A status's place here is its code, which saved smoothers hold: a new one goes last.
    OK = "ok"  # used
    OUTLIER = "outlier"  # not believed
    STEP = "step"  # confirms that the level really changed
    MISSING = "missing"  # None, NaN or infinite; the estimate is a prediction
    STALE = "stale"  # missing for so long that nothing is known
    LATE = "late"  # too old to put in place; not used
    RESET = "reset"  # the clock was set back, and smoothing starts afresh


class Estimate(NamedTuple):
    """The true signal at one time, as far as the readings show it. It is a named tuple.

    Attributes
    ----------
    time, raw
        The reading's time and value.
    smooth
        The estimate of the true signal.
    std
        Its uncertainty, as a standard deviation. The noise of a reading is not included.
    slope
        Its change per unit of time, which is the second for calendar times.
    status
        What became of the reading: a `Status`.

    Examples
    --------
    >>> from streamkern import Smoother
    >>> estimate = Smoother(wrap=360).update(0, 370.0)
    >>> estimate.raw, estimate.smooth
    (370.0, 10.0)
    """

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
