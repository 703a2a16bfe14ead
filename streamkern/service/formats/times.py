"""Times as senders write them, to and from nanoseconds since 1970."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from streamkern.service.formats.batch import packed
from streamkern.service.limits import quoted

Precision = Literal["s", "ms", "us", "ns"]
Time = int | float | str

SECOND = 10**9
UNITS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
FARTHEST = 9_200_000_000 * SECOND  # either side of 1970, just inside 64 bits

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NANOSECOND_DIGITS = re.compile(r"[.,]\d{6}(\d{1,3})")
_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?")
# Above this many nanoseconds, a float's digits below the microsecond are rounding noise.
_COARSE = 2**22 * SECOND


def nanoseconds(time: Time, unit: int) -> int:
    """ISO 8601 text, which is UTC unless it has a zone, or a number of `unit` nanoseconds."""
    if isinstance(time, str):
        result = _from_text(time, unit)
    elif not abs(time) * unit < FARTHEST:
        raise out_of_range(time)
    elif isinstance(time, float):
        result = int(_from_floats(np.array([time]), unit)[0])
    else:
        result = time * unit
    if abs(result) >= FARTHEST:
        raise out_of_range(time)
    return result


def out_of_range(time: Time) -> ValueError:
    hint = "" if isinstance(time, str) else "; is `precision` right?"
    return ValueError(f"the time {quoted(time)} is not between the years 1679 and 2261{hint}")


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


def _from_text(text: str, unit: int) -> int:
    if number := _NUMBER.fullmatch(text):
        return nanoseconds(float(text) if number[1] else int(text), unit)
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError(f"the time {quoted(text)} is neither ISO 8601 nor an epoch number") from None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    finer = _NANOSECOND_DIGITS.search(text)
    return (moment - _EPOCH) // _MICROSECOND * 1000 + (int(finer[1].ljust(3, "0")) if finer else 0)


def _from_floats(times: NDArray[np.float64], unit: int) -> NDArray[np.int64]:
    whole = np.floor(times)
    grain = np.where(np.abs(times) * unit > _COARSE, min(unit, 1000), 1)
    fraction = np.rint((times - whole) * unit / grain).astype(np.int64) * grain
    result: NDArray[np.int64] = whole.astype(np.int64) * unit + fraction
    return result


def _uniform_column(times: Sequence[Any], unit: int) -> NDArray[np.int64]:
    """The quick way, for times all of one kind. Raises at anything that needs a closer look."""
    if isinstance(times[0], str):
        return _below(FARTHEST, _zoned_texts(times))
    try:
        whole: NDArray[np.int64] = _below(FARTHEST // unit, packed("q", times))
    except TypeError:
        return _from_floats(_below(min(FARTHEST // unit, 2**53), packed("d", times)), unit)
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
