"""The saved form: a header, a JSON description, blocks of raw numbers, and a checksum. Loading runs no code.

    "SKRN" | format version (u16) | number of parts (u32) | each part's length (u64) | the parts | CRC-32

All little-endian. The first part is the description.
"""

import json
import struct
import zlib
from collections.abc import Sequence
from typing import Any

FORMAT_VERSION = 1
_MAGIC, _HEADER, _CHECKSUM = b"SKRN", struct.Struct("<4sHI"), struct.Struct("<I")
_encode = json.JSONEncoder(separators=(",", ":")).encode


def pack(description: Any, blocks: Sequence[bytes | memoryview]) -> bytes:
    parts = [_encode(description).encode(), *blocks]
    lengths = struct.pack(f"<{len(parts)}Q", *map(len, parts))
    body = b"".join([_HEADER.pack(_MAGIC, FORMAT_VERSION, len(parts)), lengths, *parts])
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
    return json.loads(str(parts[0], "ascii")), parts[1:]
