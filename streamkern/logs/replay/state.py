"""The file that carries a replay from one run to the next.

One line of JSON with the format's version and a checksum, one with the replay's own place, and
then the smoothers as `Streams.to_bytes` gives them.
"""

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from streamkern.logs.options import LogError

_FORMAT = "streamkern replay state"
FORMAT_VERSION = 1


@dataclass
class Place:
    """What a run must know of the one before, beside the smoothers."""

    clock: str | None = None
    clock_count: int = 0
    date_order: str | None = None
    doubled_hour: dict[str, int] = field(default_factory=dict)
    every: str | None = None
    origin: int = 0
    series: dict[str, dict[str, Any]] = field(default_factory=dict)


def dump(place: Place, smoothers: bytes) -> list[bytes]:
    """The parts of the file, not joined, since the last can be large."""
    line = json.dumps(asdict(place)).encode() + b"\n"
    head = {"format": _FORMAT, "version": FORMAT_VERSION, "crc32": zlib.crc32(smoothers, zlib.crc32(line))}
    return [json.dumps(head).encode() + b"\n", line, smoothers]


def load(path: Path | None) -> tuple[Place, bytes | None]:
    """The saved place and smoothers; a fresh start if there is no such file yet."""
    if path is None or not path.exists() or not path.stat().st_size:
        return Place(), None
    with path.open("rb") as file:
        try:
            head = json.loads(file.readline(200))
        except ValueError:
            head = None
        if not isinstance(head, dict) or head.get("format") != _FORMAT:
            raise LogError(f"--state: {path} is not a state file of streamkern replay")
        place, smoothers = file.readline(), file.read()
    if head.get("version") != FORMAT_VERSION:
        raise LogError(
            f"--state: {path} has format version {head.get('version')}; this reads {FORMAT_VERSION}"
        )
    if head.get("crc32") != zlib.crc32(smoothers, zlib.crc32(place)):
        raise LogError(f"--state: {path} is damaged; remove it to start afresh")
    return Place(**json.loads(place)), smoothers
