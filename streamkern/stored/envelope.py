"""The one form of all stored state: named parts in a frame with a version and a checksum.

    "SKRN" | format version (u16) | number of parts (u32) | each part's length (u64) | the parts | CRC-32

All little-endian. The first part is JSON that gives the kind of state, and names the other parts. A name's
ending says what the part holds: `.json`; `.block`, numbers with their layout; `.pickle`, only in what is
itself pickled. Any other part is opaque, such as a nested envelope.
"""

import functools
import json
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from itertools import accumulate, chain, pairwise
from typing import Any, TypeVar, cast

from streamkern.stored import migration
from streamkern.stored.migration import VERSION, Damaged, NotState, Part

T = TypeVar("T")

_MAGIC, _START, _CHECKSUM = b"SKRN", struct.Struct("<4sHI"), struct.Struct("<I")
_FEW_PARTS = 8  # then the description is one that many states share
_KINDS = {"Smoother": "one Smoother", "Streams": "many streams"}
_decode = json.JSONDecoder().raw_decode


def json_part(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def json_value(part: Part) -> Any:
    return _decode(str(part, "utf-8"))[0]


def record(kind: type[T], saved: Mapping[str, Any]) -> T:
    """A dataclass from its saved fields. Those that it has lost are dropped, and new ones have defaults."""
    return kind(**{field.name: saved[field.name] for field in fields(cast(Any, kind)) if field.name in saved})


def _describe(kind: str, *names: str) -> bytes:
    return json_part({"kind": kind, "parts": names})


_describe_again, _read_again = functools.lru_cache(64)(_describe), functools.lru_cache(64)(json_value)


def pieces(kind: str, lengths: Mapping[str, int], content: Iterable[Part]) -> Iterator[Part]:
    """What `pack` joins, for state that is too large to hold. `content` is the parts, cut in any way."""
    checksum = 0
    for piece in chain([_head(kind, lengths)], content):
        checksum = zlib.crc32(piece, checksum)
        yield piece
    yield _CHECKSUM.pack(checksum)


def size(kind: str, lengths: Mapping[str, int]) -> int:
    return len(_head(kind, lengths)) + sum(lengths.values()) + _CHECKSUM.size


def pack(kind: str, parts: Mapping[str, Part]) -> bytes:
    body = b"".join([_head(kind, dict(zip(parts, map(len, parts.values()), strict=True))), *parts.values()])
    return body + _CHECKSUM.pack(zlib.crc32(body))


def _head(kind: str, lengths: Mapping[str, int]) -> bytes:
    description, count = (
        (_describe_again if len(lengths) < _FEW_PARTS else _describe)(kind, *lengths),
        len(lengths) + 1,
    )
    return (
        struct.pack(f"<4sHI{count}Q", _MAGIC, VERSION, count, len(description), *lengths.values())
        + description
    )


def unpack(data: bytes | bytearray | memoryview, kind: str) -> dict[str, Part]:
    """The parts of state of this kind, brought up to the present version."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"saved state must be bytes, not {type(data).__name__}")
    view = memoryview(data)
    if len(view) >= _START.size + _CHECKSUM.size and view[:4] == _MAGIC:
        version, found, parts = _opened(view)
    else:
        version, (found, parts) = 1, migration.unframed_version_1(view)
    if found != kind:
        raise NotState(f"this saved state holds {_KINDS.get(found, found)}, not {_KINDS.get(kind, kind)}")
    return parts if version == VERSION else migration.upgraded(version, kind, parts)


def _opened(view: memoryview) -> tuple[int, str, dict[str, Part]]:
    _, version, count = _START.unpack_from(view)
    if zlib.crc32(view[: -_CHECKSUM.size]) != _CHECKSUM.unpack(view[-_CHECKSUM.size :])[0]:
        raise Damaged
    if not 0 < version <= VERSION:
        raise ValueError(
            f"the saved state has format version {version}, and this streamkern reads up to {VERSION}"
        )
    edges = accumulate(struct.unpack_from(f"<{count}Q", view, _START.size), initial=_START.size + 8 * count)
    first, *parts = [view[start:end] for start, end in pairwise(edges)]
    if version == 1:
        return 1, *migration.framed_version_1(first, parts)
    description = _read_again(bytes(first)) if count <= _FEW_PARTS else json_value(first)
    return version, description["kind"], dict(zip(description["parts"], parts, strict=True))
