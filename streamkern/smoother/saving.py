"""The saved form: a header, a JSON description, blocks of raw numbers, and a checksum. Loading runs no code.

    "SKRN" | format version (u16) | number of parts (u32) | each part's length (u64) | the parts | CRC-32

All little-endian. The first part is the description.
"""

import functools
import json
import struct
import zlib
from collections.abc import Sequence
from typing import Any

FORMAT_VERSION = 1
_MAGIC, _HEADER, _CHECKSUM = b"SKRN", struct.Struct("<4sHI"), struct.Struct("<I")
_encode = json.JSONEncoder(separators=(",", ":")).encode


class Shared(dict[str, Any]):
    """A description that many states have in common. It is encoded once, so it must never change."""

    @functools.cached_property
    def encoded(self) -> bytes:
        return _encode(self).encode()


@functools.lru_cache(64)
def _shared(encoded: bytes) -> Shared:
    return Shared(json.loads(encoded))


def pack(description: dict[str, Any], blocks: Sequence[bytes | memoryview]) -> bytes:
    parts = [
        description.encoded if isinstance(description, Shared) else _encode(description).encode(),
        *blocks,
    ]
    body = b"".join(
        [
            struct.pack(
                f"{_HEADER.format}{len(parts)}Q", _MAGIC, FORMAT_VERSION, len(parts), *map(len, parts)
            ),
            *parts,
        ]
    )
    return body + _CHECKSUM.pack(zlib.crc32(body))


def unpack(data: bytes | bytearray | memoryview) -> tuple[Any, list[memoryview]]:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"saved state must be bytes, not {type(data).__name__}")
    view = memoryview(data)
    if len(view) < _HEADER.size + _CHECKSUM.size or view[:4] != _MAGIC:
        raise ValueError("this is not saved streamkern state")
    _, version, count = _HEADER.unpack_from(view)
    if zlib.crc32(view[: -_CHECKSUM.size]) != _CHECKSUM.unpack(view[-_CHECKSUM.size :])[0]:
        raise ValueError("the saved state is damaged or cut short: its checksum does not match")
    if version != FORMAT_VERSION:
        raise ValueError(
            f"the saved state has format version {version}, and this streamkern reads {FORMAT_VERSION}"
        )
    parts, start = [], _HEADER.size + 8 * count
    for length in struct.unpack_from(f"<{count}Q", view, _HEADER.size):
        parts.append(view[start : start + length])
        start += length
    described = bytes(parts[0])
    return _shared(described) if len(described) < 1000 else json.loads(described), parts[1:]
