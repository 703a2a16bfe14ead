"""What the checkpoint holds for one group of sensors.

It is an envelope, as Base64 text, which Spark hands to Python several times as fast as binary. Its first part
has each sensor's key as text, when it was last heard from, and the shapes of the others. Each of those is a
table with a column for each of some saved Smoothers of one length, so that like bytes lie together. Zstandard
then compresses it quickly, to a quarter of the size.
"""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pyarrow
import pybase64

from streamkern.smoother.smoother import Smoother
from streamkern.stored import envelope
from streamkern.stored.migration import Part

MAX_BYTES = 2**30  # Spark cannot hold a value of 2 GiB
_CODEC = pyarrow.Codec("zstd", -1)  # on this data, twice as quick as level 1 and as small
_SIDE_BY_SIDE = 120  # few enough to transpose within the processor's cache


class Group:
    """Saved Smoothers by key. One that gets no readings is never loaded."""

    def __init__(self, template: Smoother, text: str | None = None) -> None:
        self._template = template
        self._saved: dict[str, Part] = {}
        self._heard: dict[str, int] = {}  # milliseconds since 1970, by the wall clock
        if text is None:
            return
        parts = envelope.unpack(pybase64.b64decode(text, validate=True), "Spark group")
        description = envelope.json_value(parts.pop("sensors.json"))
        keys, tables = description["keys"], zip(parts.values(), description["shapes"], strict=True)
        saved = (one for block, shape in tables for one in _expanded(block, *shape))
        self._saved = dict(zip(keys, saved, strict=True))
        self._heard = dict(zip(keys, description["heard"], strict=True))

    def load(self, key: str) -> Smoother:
        if (saved := self._saved.get(key)) is None:
            return self._template.fresh()
        smoother = Smoother.from_bytes(saved)
        if not smoother.same_settings(self._template):
            raise ValueError(
                f"the checkpoint was made with {smoother.fresh()!r}, not {self._template!r}: "
                "go back to those settings, or start a new checkpoint"
            )
        return smoother

    def save(self, now: int, key: str, smoother: Smoother) -> None:
        self._saved[key], self._heard[key] = smoother.to_bytes(), now

    def forget_before(self, time: float) -> None:
        """Drop the sensors that were last heard from before this time."""
        for key in [key for key, heard in self._heard.items() if heard < time]:
            del self._saved[key], self._heard[key]

    def to_text(self) -> str:
        saved = self._saved
        if (size := sum(map(len, saved.values()))) > MAX_BYTES:
            raise ValueError(
                f"{len(saved):,} sensors of one group have {size:,} bytes of state, and the limit is "
                f"{MAX_BYTES:,}: set a ttl or a smaller window, or share the sensors among several queries"
            )
        keys = sorted(saved, key=lambda key: len(saved[key]))
        tables = list(_alike([saved[key] for key in keys]))
        description = {
            "keys": keys,
            "heard": [self._heard[key] for key in keys],
            "shapes": [(len(table[0]), len(table)) for table in tables],
        }
        parts = {str(number): _compressed(table) for number, table in enumerate(tables)}
        packed = envelope.pack("Spark group", {"sensors.json": envelope.json_part(description)} | parts)
        return pybase64.b64encode_as_string(packed)


def _alike(saved: list[Part]) -> Iterator[list[Part]]:
    for _, run in groupby(saved, len):
        alike = list(run)
        for start in range(0, len(alike), _SIDE_BY_SIDE):
            yield alike[start : start + _SIDE_BY_SIDE]


def _compressed(alike: list[Part]) -> bytes:
    table = np.frombuffer(b"".join(alike), np.uint8).reshape(len(alike), -1).T
    return bytes(_CODEC.compress(table.ravel(), asbytes=True))


def _expanded(block: Part, length: int, count: int) -> Iterator[memoryview]:
    table = np.frombuffer(_CODEC.decompress(block, length * count), np.uint8).reshape(length, count)
    saved = table.T.ravel().data
    return (saved[start : start + length] for start in range(0, len(saved), length))
