"""Whole columns of times, from what senders write and to what they get back."""

import threading
import time as clock
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.times import EPOCH_UNITS, FARTHEST, Time, from_floats, nanoseconds
from streamkern.service.formats.batch import packed

if TYPE_CHECKING:
    Precision = str
else:
    Precision = Literal[tuple(EPOCH_UNITS)]


class _Arrivals:
    _lock, _latest = threading.Lock(), 0

    def __call__(self) -> int:
        """Now. Never the same twice, however coarse the clock, or a reading would be taken for a repeat."""
        with self._lock:
            now = clock.time_ns()
            self._latest = self._latest + 1 if 0 <= self._latest - now < 10**6 else now
            return self._latest


arrival = _Arrivals()


def column(times: Sequence[Time | None], unit: int, now: int) -> NDArray[np.int64]:
    """Many times at once. None stands for `now`."""
    if len(times) > 8:
        with suppress(TypeError, ValueError, OverflowError):
            return _uniform_column(times, unit)
    return np.array([now if time is None else nanoseconds(time, unit) for time in times], np.int64)


def iso(times: NDArray[np.int64]) -> list[str]:
    """In UTC, with as many decimals as each time needs."""
    texts = np.datetime_as_string(times.view("datetime64[ns]")).tolist()
    return [text.rstrip("0").rstrip(".") + "Z" for text in texts]


def _uniform_column(times: Sequence[Any], unit: int) -> NDArray[np.int64]:
    """The quick way, for times all of one kind. Raises at anything that needs a closer look."""
    if isinstance(times[0], str):
        return _below(FARTHEST, _zoned_texts(times))
    try:
        whole: NDArray[np.int64] = _below(FARTHEST // unit, packed("q", times))
    except TypeError:
        return np.asarray(from_floats(_below(min(FARTHEST // unit, 2**53), packed("d", times)), unit))
    return whole * unit


def _zoned_texts(times: Sequence[str]) -> NDArray[np.int64]:
    import pyarrow as pa

    # From buffers, because `pa.array` would first spend half a second importing pandas.
    offsets = np.cumsum(packed("i", [0, *map(len, times)]), dtype=np.int32)
    texts = pa.StringArray.from_buffers(
        len(times), pa.py_buffer(offsets), pa.py_buffer("".join(times).encode())
    )
    return np.frombuffer(texts.cast(pa.timestamp("ns", "UTC")).buffers()[1], np.int64, len(times))


def _below(bound: int, numbers: NDArray[Any]) -> NDArray[Any]:
    if not (-bound < numbers.min() and numbers.max() < bound):
        raise OverflowError
    return numbers
