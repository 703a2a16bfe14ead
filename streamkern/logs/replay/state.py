"""The file that carries a replay from one run to the next: its place, and its smoothers."""

import itertools
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamkern.logs.inference.description import Known
from streamkern.logs.options import LogError
from streamkern.logs.reader import Reader
from streamkern.logs.replay.seen import Marks
from streamkern.stored import envelope
from streamkern.stored.migration import Damaged, NotState, Part


@dataclass
class Place:
    """What a run must know of the one before, beside the smoothers and what its reader knew."""

    clock: str | None = None
    every: str | None = None
    origin: int = 0
    series: dict[str, dict[str, Any]] = field(default_factory=dict)


def dump(
    place: Place, reader: Reader, marks: Marks, lengths: dict[str, int], smoothers: Iterator[Part]
) -> Iterator[Part]:
    """The pieces of the file."""
    facts = envelope.json_part(vars(place) | vars(reader.known) | vars(marks))
    keys = envelope.json_part(list(lengths))
    inner = {"keys.json": len(keys)} | {str(number): length for number, length in enumerate(lengths.values())}
    streams = envelope.pieces("Streams", inner, itertools.chain([keys], smoothers))
    outer = {"place.json": len(facts), "streams": envelope.size("Streams", inner)}
    return envelope.pieces("replay", outer, itertools.chain([facts], streams))


def load(path: Path | None, reader: Reader) -> tuple[Place, Marks, dict[str, Part]]:
    """A fresh start if there is no such file yet. The reader is told what it knew."""
    if path is None or not path.exists() or not path.stat().st_size:
        return Place(), Marks(), {}
    try:
        parts = envelope.unpack(path.read_bytes(), "replay")
        streams = envelope.unpack(parts["streams"], "Streams")
    except NotState:
        raise LogError(f"--state: {path} is not a state file of streamkern replay") from None
    except Damaged:
        raise LogError(f"--state: {path} is damaged; remove it to start afresh") from None
    except ValueError as error:
        raise LogError(f"--state: {path}: {error}") from None
    facts = {"keys": []} | envelope.json_value(parts["place.json"])
    reader.known = envelope.record(Known, facts)
    names = (unicodedata.normalize("NFC", name) for name in envelope.json_value(streams.pop("keys.json")))
    return (
        envelope.record(Place, facts),
        envelope.record(Marks, facts),
        dict(zip(names, streams.values(), strict=True)),
    )
