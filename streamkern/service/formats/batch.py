"""Readings on their way in, as columns."""

import re
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamkern.declarations.checks import quoted
from streamkern.service import limits
from streamkern.service.limits import Refusal

T = TypeVar("T")
# Control characters, surrogates and non-characters: an MQTT broker hangs up on a topic that holds one.
_NOT_TEXT = re.compile(
    "[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef"
    + "".join(chr(plane << 16 | 0xFFFE) + chr(plane << 16 | 0xFFFF) for plane in range(17))
    + "]"
)


class Batch(NamedTuple):
    """Row i is a reading of the stream `names[codes[i]]`. Times are nanoseconds since 1970."""

    names: list[str]
    codes: NDArray[np.int64]
    times: NDArray[np.int64]
    values: NDArray[np.float64]

    @property
    def size(self) -> int:
        return len(self.times)

    def take(self, which: NDArray[np.bool_]) -> "Batch":
        kept, codes = np.unique(self.codes[which], return_inverse=True)
        return Batch(
            [self.names[code] for code in kept.tolist()], codes, self.times[which], self.values[which]
        )

    @classmethod
    def of_rows(cls, streams: Sequence[str], times: ArrayLike, values: ArrayLike) -> Self:
        """From a stream name for each row."""
        names, codes = number(streams)
        return cls(names, codes, np.asarray(times, np.int64), np.asarray(values, np.float64))

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        if len(batches) == 1:
            return batches[0]
        names, new_codes = number([name for batch in batches for name in batch.names])
        offsets = np.cumsum([0] + [len(batch.names) for batch in batches[:-1]])
        codes = np.concatenate([batch.codes for batch in batches])
        codes += np.repeat(offsets, [batch.size for batch in batches])
        times = np.concatenate([batch.times for batch in batches])
        return cls(names, new_codes[codes], times, np.concatenate([batch.values for batch in batches]))


def number(streams: Sequence[T]) -> tuple[list[T], NDArray[np.int64]]:
    """The distinct names, in order of appearance, and the index among them of each given one."""
    if streams and streams[0] == streams[-1] and streams.count(streams[0]) == len(streams):
        return [streams[0]], np.zeros(len(streams), np.int64)
    names = list(dict.fromkeys(streams))
    if len(names) == len(streams):
        return names, np.arange(len(streams))
    index = dict(zip(names, range(len(names)), strict=True))
    return names, np.fromiter(map(index.__getitem__, streams), np.int64, len(streams))


def packed(kind: str, numbers: Sequence[Any]) -> NDArray[Any]:
    """An array of a `struct` type. Faster than NumPy's own conversion, which would also parse text."""
    try:
        return np.frombuffer(bytearray(struct.Struct(f"{len(numbers)}{kind}").pack(*numbers)), kind)
    except struct.error as error:
        raise TypeError(error) from None


def check_name(name: str) -> None:
    if not 0 < len(name) <= limits.NAME_LENGTH:
        raise ValueError(f"a stream's name has 1 to {limits.NAME_LENGTH} characters, not {len(name)}")
    if not name.isprintable() and _NOT_TEXT.search(name):
        raise ValueError(f"the stream name {quoted(name)} holds a control character")


def check_size(readings: int) -> None:
    if readings > limits.BATCH_READINGS:
        raise Refusal(413, f"a request may hold {limits.BATCH_READINGS:,} readings; send fewer at a time")
