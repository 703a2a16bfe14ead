"""What every format is read into."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamkern.logs.cells.text import as_text
from streamkern.logs.formats.lines import Arrivals

CHUNK_ROWS = 1 << 16


class Unread(NamedTuple):
    line: int
    reason: str


@dataclass
class Chunk:
    """Some rows: their cells by column, as text or as the format typed them, and their line numbers."""

    columns: dict[str, pa.Array]
    lines: NDArray[np.int64]
    unread: list[Unread] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> pa.Array:
        return self.columns[name] if name in self.columns else pa.nulls(len(self), pa.string())

    def take(self, rows: NDArray[np.int64]) -> "Chunk":
        return Chunk({name: cells.take(rows) for name, cells in self.columns.items()}, self.lines[rows])

    def part(self, rows: slice) -> "Chunk":
        return Chunk({name: cells[rows] for name, cells in self.columns.items()}, self.lines[rows])

    @classmethod
    def joined(cls, chunks: Sequence["Chunk"]) -> "Chunk":
        """A column whose type changes becomes text."""
        columns = {}
        for name in dict.fromkeys(name for chunk in chunks for name in chunk.columns):
            parts = [chunk[name] for chunk in chunks]
            alike = len({part.type for part in parts}) == 1
            columns[name] = pa.concat_arrays(parts if alike else list(map(as_text, parts)))
        return cls(columns, np.concatenate([chunk.lines for chunk in chunks]))


Look = Callable[[Chunk], Iterable[Chunk]]  # gives this chunk and then all of the log, to settle a doubt


@dataclass
class SourceTable:
    """One file's rows. A chunk without rows from a live source means: nothing more for now."""

    kind: str  # for the summary
    chunks: Iterator[Chunk]
    named: bool = True  # whether the log gave the columns' names
    fixed: bool = True  # whether every chunk has the same columns, of the same types
    sparse: bool = False  # whether a null cell is no reading at all, rather than a missing one
    by_topic: bool = False  # whether that is so once the rows are split by their keys
    held: bool = False  # whether all of it is in memory, so that looking ahead costs nothing
    blank_rows: bool = False  # whether a row of empty cells is only spacing
    patient: bool = True  # false if the first chunk is just what a live source had ready
    corrects: bool = False  # whether it replaces a guess made from the first live line
    whole: bool = False  # whether the first chunk is all of it
    arrivals: Arrivals | None = None


def unique_names(names: Iterable[str], width: int = 0) -> list[str]:
    """Name blank columns by position, and number repeated names. With no names, there are `width` columns."""
    taken: dict[str, None] = {}
    for position, given in enumerate([*names] or (["value"] if width == 1 else [""] * width), 1):
        name = " ".join(given.split()) or unnamed(position)
        while name in taken:
            name = f"{name} ({position})"
        taken[name] = None
    return list(taken)


def unnamed(position: int) -> str:
    return f"column{position}"


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 50 else text[:47] + "...")
