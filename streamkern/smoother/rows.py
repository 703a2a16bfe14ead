"""Readings in arrays: checked, and laid out for compiled code."""

from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamkern.core.structs import Floats
from streamkern.declarations.estimates import COMPUTED
from streamkern.models.clock import time_array
from streamkern.models.features import as_floats
from streamkern.smoother.estimates import Estimates

Flags = NDArray[np.uint8]
_each_row = itemgetter(*range(len(COMPUTED)))  # several times as quick as unpacking an array
_NO_FLAGS, _NO_STAMPS = np.empty(0, np.uint8), np.empty(0, np.int64)


def check_rows(times: Any, values: Any, asked: Any) -> tuple[NDArray[Any], Floats, Flags]:
    """A row whose time is masked becomes a question, at the time before it."""
    masked = np.ma.getmaskarray(times) if isinstance(times, np.ma.MaskedArray) else None
    if masked is not None and masked.ndim == 1 and not masked.all():
        times = times.data[np.maximum.accumulate(np.where(masked, masked.argmin(), np.arange(len(masked))))]
    times, values = time_array(times), as_floats(values, "value")
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    asked = _NO_FLAGS if asked is None else np.ascontiguousarray(asked, bool).view(np.uint8)
    if values.shape != times.shape or (asked is not _NO_FLAGS and asked.shape != times.shape):
        wrong = (
            f"values has shape {values.shape}" if values.shape != times.shape else f"asked has {asked.size:,}"
        )
        rule = "they must be of one length" if values.ndim < 2 else "a Smoother takes one column; use smooth"
        raise ValueError(f"there are {len(times):,} times, but {wrong}: {rule}")
    if masked is not None:
        values, asked = (
            np.where(masked, np.nan, values),
            (masked | asked if len(asked) else masked).view(np.uint8),
        )
    return times, values, asked


def order_by(codes: NDArray[Any], count: int) -> NDArray[np.int64]:
    """The stable order of codes below `count`. Small integers are sorted by radix, in linear time."""
    return np.argsort(codes.astype(np.uint16) if count <= 2**16 else codes, kind="stable")


class RowArrays:
    """Checked readings, whose arrays it takes over, for smoothers with a lag, without one, or both.

    `arrays` are those of `steps.step_rows`. Without a lag, that writes each estimate into `estimates`.
    """

    __slots__ = ("arrays", "estimates")

    def __init__(
        self, times: NDArray[Any], offsets: Floats, values: Floats, asked: Flags, lagged: bool, prompt: bool
    ) -> None:
        count = len(times) if prompt else 0
        results, codes = np.empty((len(COMPUTED), count)), np.empty(count, np.uint8)
        stamps = times.view(np.int64) if lagged and times.dtype.kind != "f" else _NO_STAMPS
        self.arrays = offsets, values, stamps, asked, results.ravel(), codes
        self.estimates = Estimates(times, values, *_each_row(results), codes)  # type: ignore[call-arg]
