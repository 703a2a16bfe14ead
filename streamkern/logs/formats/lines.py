"""Bytes to blocks of whole UTF-8 lines."""

import codecs
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from streamkern.logs.formats.sources import BLOCK_BYTES, Piece
from streamkern.logs.options import MAX_DOCUMENT_BYTES, MAX_LINE_BYTES, LogError

_NOT_TEXT = re.compile(rb"\x1b\[[0-9;]*[A-Za-z]|[\0\x1a]+|\xef\xbb\xbf")  # colours, padding, byte-order marks
# The first that fits is taken: how much like prose a log looks says nothing.
_detect = partial(from_bytes, cp_isolation=["utf_8", "utf_16", "cp1252"], steps=1, chunk_size=1, threshold=99)
_BETWEEN_RECORDS = re.compile(rb'(?<=\}), ?(?=\{"\w)')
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


def blocks(pieces: Iterator[Piece], encoding: str | None, arrivals: Arrivals | None) -> Iterator[LineBlock]:
    """Gather pieces into blocks. A JSON document on one long line is broken between its records."""
    held: list[bytes] = []
    line, count, size, open_bytes, since = 1, 0, 0, 0, time.monotonic()
    limit = None
    for data, arrived in _tidied(_decoded(pieces, encoding)):
        if data:
            limit = limit or (MAX_DOCUMENT_BYTES if data.lstrip()[:1] in b"[{" else MAX_LINE_BYTES)
            if limit == MAX_DOCUMENT_BYTES and open_bytes + len(data) >= BLOCK_BYTES and b"\n" not in data:
                data = _BETWEEN_RECORDS.sub(b",\n", data, count=1)
            ends = int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))
            if open_bytes + (data.find(b"\n") if ends else len(data)) > limit:
                advice = "; write it as JSON Lines" * (limit == MAX_DOCUMENT_BYTES)
                raise LogError(f"line {line + count} is longer than {limit >> 20} MB, the limit{advice}")
            open_bytes = len(data) - data.rfind(b"\n") - 1 + (0 if ends else open_bytes)
            held.append(data)
            count, size = count + ends, size + len(data)
            limit = MAX_LINE_BYTES if ends > 2 else limit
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


def _decoded(pieces: Iterator[Piece], encoding: str | None) -> Iterator[Piece]:
    """As UTF-8, which ASCII is already. A byte that the encoding lacks is written out, as \\xfc."""
    decoder, held = None, b""
    for raw, arrived in pieces:
        data, held = held + raw, b""
        if not decoder and (encoding or not data.isascii()):
            whole = data[: next((n for n in range(len(data) // 2 * 2, 0, -2) if data[n - 1] < 128), 0)]
            whole = data if whole.isascii() and data.endswith(b"\n") else whole  # no character is cut in two
            if whole.isascii() and not encoding:
                data, held = whole, data[len(whole) :]
            else:
                decoder = _decoder_for(whole, encoding)
        if (data := decoder.decode(data).encode() if decoder else data) or not raw:
            yield Piece(data, arrived)
    if rest := (decoder or _decoder_for(held, encoding)).decode(held, final=True):
        yield Piece(rest.encode())


def _decoder_for(data: bytes, given: str | None) -> codecs.IncrementalDecoder:
    encoding = given or (found.encoding if (found := _detect(data).best()) else "utf_8")
    return codecs.getincrementaldecoder(encoding)("backslashreplace")


def _tidied(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """With a plain newline at the end of every line."""
    after_return = False
    for data, arrived in pieces:
        is_pause = not data
        if any(mark in data for mark in b"\0\x1a\x1b\xef"):
            data = _NOT_TEXT.sub(b"", data)
        if data:
            data, after_return = data.removeprefix(b"\n" * after_return), data.endswith(b"\r")
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if data or is_pause:
            yield Piece(data, arrived)
