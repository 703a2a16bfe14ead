"""Puts chunks in order and under the right names, and looks ahead among them."""

import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from streamkern.logs.cells.clocks import LogClock, readable
from streamkern.logs.formats.table import Chunk, SourceTable, unique_names
from streamkern.logs.names import loose
from streamkern.logs.rows import keys_of

_LOOK_AHEAD_BYTES = 128 << 20
_LOOK_AHEAD_SECONDS = 2.0


class Lookahead:
    """Chunks of which those from a pipe, which cannot be read twice, can be seen early and are then held."""

    def __init__(self, chunks: Iterator[Chunk], *, is_pipe: bool) -> None:
        self._chunks = chunks
        self._is_pipe = is_pipe
        self._held: deque[Chunk] = deque()

    def __iter__(self) -> Iterator[Chunk]:
        for chunk in self._chunks:
            yield chunk
            while self._held:
                yield self._held.popleft()

    def peek(self) -> Iterator[Chunk]:
        yield from list(self._held)
        size, deadline = 0, time.monotonic() + _LOOK_AHEAD_SECONDS
        for chunk in self._chunks if self._is_pipe else ():
            self._held.append(chunk)
            yield chunk
            size += sum(cells.nbytes for cells in chunk.columns.values())
            if size > _LOOK_AHEAD_BYTES or (not len(chunk) and time.monotonic() > deadline):
                return


def is_newest_first(clock: LogClock, first: Chunk, by: list[str], *, patient: bool) -> bool:
    if not clock.columns:
        return False
    times = clock.read(first, trial=True)[0]
    key_codes = keys_of(first, by)[1][readable(times)]
    times = times[readable(times)]
    order = np.argsort(key_codes, kind="stable")
    steps = np.diff(times[order])[np.diff(key_codes[order]) == 0]
    if not steps.any():  # no stream has two times yet
        steps = np.diff(times)
    back, forward = np.sum(steps < 0), np.sum(steps > 0)
    return bool(back > 4 * forward and back >= (1 if patient else 4))


def bottom_up(chunks: list[Chunk]) -> Iterator[Chunk]:
    while chunks:
        chunk = chunks.pop()
        turned = chunk.take(np.arange(len(chunk))[::-1].copy())
        turned.unread = chunk.unread
        yield turned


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
