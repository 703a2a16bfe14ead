"""Puts chunks in order and under the right names, and looks ahead among them."""

import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from streamkern.logs.cells.clocks import Times
from streamkern.logs.formats.table import CHUNK_ROWS, Chunk, SourceTable, unique_names
from streamkern.logs.names import loose


class Lookahead:
    """Chunks of which those that cannot be read twice can be seen early, and are then held."""

    def __init__(self, chunks: Iterator[Chunk], *, once: bool) -> None:
        self._chunks, self.once = chunks, once
        self._held: deque[Chunk] = deque()

    def __iter__(self) -> Iterator[Chunk]:
        for chunk in self._chunks:
            yield chunk
            while self._held:
                yield self._held.popleft()

    def peek(self, megabytes: int, seconds: float) -> Iterator[Chunk]:
        """A pipe that has nothing ready is waited for that long."""
        yield from list(self._held)
        size, deadline = 0, time.monotonic() + seconds
        for chunk in self._chunks if self.once else ():
            self._held.append(chunk)
            yield chunk
            size += sum(cells.nbytes for cells in chunk.columns.values())
            if size > megabytes << 20 or (not len(chunk) and time.monotonic() > deadline):
                return


def bottom_up(chunks: list[Chunk]) -> Iterator[Chunk]:
    while chunks:
        chunk = chunks.pop()
        yield Chunk(chunk.take(np.arange(len(chunk))[::-1].copy()).columns, chunk.lines[::-1], chunk.unread)


def by_time(chunks: list[Chunk], times: Times) -> Iterator[Chunk]:
    whole, order = Chunk.joined(list(filter(len, chunks))), np.argsort(times, kind="stable")
    yield Chunk({}, order[:0], [line for chunk in chunks for line in chunk.unread])
    yield from (whole.take(order[start : start + CHUNK_ROWS]) for start in range(0, len(order), CHUNK_ROWS))


def respelt(chunk: Chunk, earlier: list[str], table: SourceTable) -> Chunk:
    """Give a later file the names of the one before, if it has no header or spells them differently."""
    names = list(chunk.columns)
    if not earlier or names == earlier:
        return chunk
    if len(names) == len(earlier) and names == unique_names([""] * len(names)):
        names = earlier
    elif table.fixed:
        spelt = {loose(name): name for name in earlier if name not in chunk.columns}
        names = [spelt.pop(loose(name), name) for name in names]
    return Chunk(dict(zip(names, chunk.columns.values(), strict=True)), chunk.lines, chunk.unread)
