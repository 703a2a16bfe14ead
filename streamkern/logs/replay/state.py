"""The file that carries a replay from one run to the next: its place, and its smoothers."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from streamkern.logs.options import LogError
from streamkern.stored import envelope
from streamkern.stored.migration import Damaged, NotState, Part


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


def dump(place: Place, smoothers: bytes) -> list[Part]:
    """The pieces of the file."""
    return envelope.pieces("replay", {"place.json": envelope.json_part(asdict(place)), "streams": smoothers})


def load(path: Path | None) -> tuple[Place, Part | None]:
    """The saved place and smoothers; a fresh start if there is no such file yet."""
    if path is None or not path.exists() or not path.stat().st_size:
        return Place(), None
    try:
        parts = envelope.unpack(path.read_bytes(), "replay")
    except NotState:
        raise LogError(f"--state: {path} is not a state file of streamkern replay") from None
    except Damaged:
        raise LogError(f"--state: {path} is damaged; remove it to start afresh") from None
    except ValueError as error:
        raise LogError(f"--state: {path}: {error}") from None
    return envelope.record(Place, envelope.json_value(parts["place.json"])), parts["streams"]
