"""What the checkpoint holds for one group of sensors.

It is in the saved form of `smoother.saving`. The description has the version and, for each sensor, its key
as text, when it was last heard from, and where its saved Smoother ends. The one block is those Smoothers end
to end, compressed with Zstandard, to a third of the size.
"""

from itertools import accumulate, pairwise

import pyarrow

from streamkern.smoother import saving
from streamkern.smoother.smoother import Smoother

FORMAT_VERSION = 1
MAX_BYTES = 2**30  # Spark cannot hold a value of 2 GiB
_CODEC = pyarrow.Codec("zstd", -1)  # on this data, both quicker and smaller than the default level


class Group:
    """Saved Smoothers by key. One that gets no readings is never loaded."""

    def __init__(self, template: Smoother, data: bytes | None = None) -> None:
        self._template = template
        self._saved: dict[str, bytes | memoryview] = {}
        self._heard: dict[str, int] = {}  # milliseconds since 1970, by the wall clock
        if data is None:
            return
        description, blocks = saving.unpack(data)
        if (version := description["spark"]) != FORMAT_VERSION:
            raise ValueError(
                f"the checkpoint has format version {version}, and this streamkern reads {FORMAT_VERSION}"
            )
        keys, bounds = description["keys"], [0, *description["ends"]]
        saved = memoryview(_CODEC.decompress(blocks[0], bounds[-1])).cast("B")
        self._saved = {
            key: saved[start:end] for key, (start, end) in zip(keys, pairwise(bounds), strict=True)
        }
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

    def to_bytes(self) -> bytes:
        blocks = list(self._saved.values())
        if (size := sum(map(len, blocks))) > MAX_BYTES:
            raise ValueError(
                f"{len(blocks):,} sensors of one group have {size:,} bytes of state, and the limit is "
                f"{MAX_BYTES:,}: set a ttl or a smaller window, or share the sensors among several queries"
            )
        description = {
            "spark": FORMAT_VERSION,
            "keys": list(self._heard),
            "heard": list(self._heard.values()),
            "ends": list(accumulate(map(len, blocks))),
        }
        return saving.pack(description, [_CODEC.compress(b"".join(blocks), asbytes=True)])
