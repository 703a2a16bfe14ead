"""Bytes to blocks of whole UTF-8 lines."""

import codecs
import itertools
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

import charset_normalizer
import numpy as np
from numpy.typing import NDArray

from streamkern.logs.formats.sources import BLOCK_BYTES, Piece
from streamkern.logs.options import MAX_DOCUMENT_BYTES, MAX_LINE_BYTES, LogError

_NOT_TEXT = re.compile(rb"\x1b\[[0-9;]*[A-Za-z]|[\0\x1a]+|\xef\xbb\xbf")  # colours, padding, byte-order marks
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # by preference: almost any bytes are valid cp1252
_GATHER_SECONDS = 0.05


@dataclass(frozen=True)
class LineBlock:
    """Lines that each end in a newline. An empty block means: nothing more for now."""

    data: bytes
    line: int  # the number of the first
    count: int
    unfinished: bool = False  # the input ended without the last newline

    def __add__(self, other: "LineBlock") -> "LineBlock":
        return LineBlock(self.data + other.data, self.line, self.count + other.count, other.unfinished)

    def after(self, count: int) -> "LineBlock":
        """Without its first `count` lines."""
        rest = self.data.split(b"\n", count)[-1]
        return LineBlock(rest, self.line + count, self.count - count, self.unfinished)

    def head(self, count: int) -> list[str]:
        return [line.decode() for line in self.data.split(b"\n", count)[:-1]]


class Arrivals:
    """When each line came, for `--time now`."""

    def __init__(self) -> None:
        self._marks: list[tuple[int, int]] = []

    def add(self, last_line: int, arrived: int) -> None:
        self._marks.append((last_line, arrived))

    def of(self, lines: NDArray[np.int64]) -> NDArray[np.int64]:
        last_lines, times = np.array(self._marks, dtype=np.int64).T
        places = np.searchsorted(last_lines, lines).clip(max=len(times) - 1)
        del self._marks[: places[0]]
        return np.asarray(times[places])


def blocks(pieces: Iterator[Piece], arrivals: Arrivals | None = None) -> Iterator[LineBlock]:
    """Gather pieces into blocks. Only a JSON document may have a longer line than the limit."""
    held: list[bytes] = []
    line, count, size, open_bytes, since = 1, 0, 0, 0, time.monotonic()
    limit = None
    for data, arrived in _as_utf8(pieces):
        if data:
            limit = limit or (MAX_DOCUMENT_BYTES if data.lstrip()[:1] in b"[{" else MAX_LINE_BYTES)
            ends = int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))
            if open_bytes + (data.find(b"\n") if ends else len(data)) > limit:
                raise LogError(f"line {line + count} is longer than {limit >> 20} MB, which is the limit")
            open_bytes = len(data) - data.rfind(b"\n") - 1 + (0 if ends else open_bytes)
            held.append(data)
            count, size = count + ends, size + len(data)
            limit = MAX_LINE_BYTES if line + count > 2 else limit
            if arrivals and ends:
                arrivals.add(line + count - 1, arrived)
        if count and (not data or size >= BLOCK_BYTES or time.monotonic() - since > _GATHER_SECONDS):
            whole, newline, rest = b"".join(held).rpartition(b"\n")
            yield LineBlock(whole + newline, line, count)
            held, line, count, size, since = [rest], line + count, 0, len(rest), time.monotonic()
        if not data:
            yield LineBlock(b"", line, 0)
    if size:
        if arrivals:
            arrivals.add(line + count, time.time_ns())
        unfinished = open_bytes > 0
        yield LineBlock(b"".join(held) + b"\n" * unfinished, line, count + unfinished, unfinished)


def _as_utf8(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """Decode, and end every line in a plain newline."""
    first = next(pieces, Piece(b""))
    # A long first piece may end inside a character.
    sample = (
        first.data[: (first.data.rfind(b"\n") + 1) // 2 * 2 or None] if len(first.data) > 4096 else first.data
    )
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1)
    possible = {name for match in matches for name in match.could_be_from_charset}
    decoder = codecs.getincrementaldecoder(min(possible, key=_ENCODINGS.index, default="utf_8"))("replace")
    after_return = False
    for raw, arrived in itertools.chain([first], pieces):
        data = decoder.decode(raw).encode()
        if any(mark in data for mark in b"\0\x1a\x1b\xef"):
            data = _NOT_TEXT.sub(b"", data)
        if data:
            data, after_return = data.removeprefix(b"\n" * after_return), data.endswith(b"\r")
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if data or not raw:
            yield Piece(data, arrived)
