"""Blocks of delimited lines to chunks. Arrow parses; lines that it would refuse are mended first."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from streamkern.logs.cells.text import Kind, kind_of
from streamkern.logs.formats.layout import TextLayout, is_comment, split, unwrapped
from streamkern.logs.formats.lines import LineBlock
from streamkern.logs.formats.prefixes import MARKED_STAMP, as_first_field, marked
from streamkern.logs.formats.table import Chunk, Unread, excerpt
from streamkern.logs.names import counted

_MOST_LINES_IN_A_CELL = 50


class Delimited:
    def __init__(self, layout: TextLayout) -> None:
        self._layout = layout
        self._width = len(layout.names)
        self._mark = layout.separator.encode()
        self._above = {self._spaced(line.encode()) for line in layout.above if line.strip()}
        self._recent = b""

    def chunks(self, blocks: Iterable[LineBlock]) -> Iterator[Chunk]:
        held = None  # lines that end inside a quoted cell
        for block in blocks:
            if not block.count:
                yield Chunk({}, np.empty(0, np.int64))
                continue
            chunk, held = self._read(held + block if held else block, more=not block.unfinished)
            yield chunk
        if held:
            yield self._read(held, more=False)[0]

    def _read(self, block: LineBlock, *, more: bool) -> tuple[Chunk, LineBlock | None]:
        data, count, unread = block.data, block.count, []
        if self._layout.wrapped:
            data = unwrapped(data.decode()).encode()
        if self._layout.spaced_stamps:
            data = marked(data.decode()).encode()
        if MARKED_STAMP.search(data[:4096].decode(errors="replace")):
            data = as_first_field(data.decode(), self._layout.separator).encode()
        if self._mark == b" ":
            data = b"\n".join(map(self._spaced, data.split(b"\n")))
        if block.unfinished:
            *before, last, _ = (self._recent + data[-16384:]).decode(errors="replace").split("\n")
            if self._is_cut(last, before[1:]):
                data, count = data[: data.rfind(b"\n", 0, -1) + 1], count - 1
                unread.append(Unread(block.line + count, f"cut short: {excerpt(last)}"))
        self._recent = (self._recent + data[-16384:])[-16384:]
        if count and (columns := self._parse_if_clean(data, count)):
            return Chunk(columns, np.arange(block.line, block.line + count), unread), None
        chunk, used = self._mended(data.split(b"\n")[:-1], block.line, more)
        chunk.unread += unread
        return chunk, block.after(used) if used < count else None

    def _spaced(self, line: bytes) -> bytes:
        return b" ".join(line.split()) if self._mark == b" " else line

    def _parse_if_clean(self, data: bytes, count: int) -> dict[str, pa.Array] | None:
        commented = any(mark in data and b"\n" + mark in b"\n" + data for mark in (b"#", b"%"))
        if not (commented or data[data.rfind(b"\n", 0, -1) + 1 :].count(b'"') % 2):
            with suppress(pa.ArrowInvalid):
                columns = self._parse(data)
                return columns if len(columns[self._layout.names[0]]) == count else None
        return None

    def _parse(self, data: bytes) -> dict[str, pa.Array]:
        names = self._layout.names
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(delimiter=self._layout.separator),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        return {name: column.combine_chunks() for name, column in zip(names, table.columns, strict=True)}

    def _mended(self, lines: list[bytes], first: int, more: bool) -> tuple[Chunk, int]:
        """The rows in these lines, and how many of the lines were used."""
        marks, mark = self._width - 1, self._mark
        odd = [
            n for n, one in enumerate(lines) if one.count(mark) != marks or b'"' in one or one[:1] in b"#%/"
        ]
        keep, unread, used = np.ones(len(lines), bool), [], len(lines)
        for index in odd:
            if not keep[index]:
                continue
            text, end = lines[index].decode(), index + 1
            keep[index] = False
            if lines[index] in self._above or not text.strip(self._layout.separator + " \t"):
                continue
            cells = split(text, self._layout.separator)
            if is_comment(text):
                if len(cells) == self._width and any(kind_of(cell) is Kind.NUMBER for cell in cells):
                    unread.append(Unread(first + index, f"commented out: {excerpt(text)}"))
                continue
            if text.count('"') % 2 and self._layout.named and '"' not in "".join(cells):
                cells, end = self._spanning(lines, index) or (cells, end)
                if end > len(lines) and more:
                    keep[index:], used = False, index
                    break
                end = index + 1 if end > len(lines) else end
                keep[index:end] = False
            if row := self._fitted(cells):
                keep[index], lines[index] = True, row
            else:
                reason = f"has {counted(len(cells), 'field')}, not {self._width}: {excerpt(text)}"
                unread.append(Unread(first + index, reason))
        rows = np.flatnonzero(keep)
        columns = self._parse(b"\n".join([lines[row] for row in rows.tolist()]) + b"\n") if len(rows) else {}
        return Chunk(columns, rows + first, unread), used

    def _spanning(self, lines: list[bytes], start: int) -> tuple[list[str], int] | None:
        """A row with line breaks in a quoted cell, and the index after it: past the end if still open."""
        for end in range(start + 1, start + _MOST_LINES_IN_A_CELL):
            if end == len(lines):
                return split(lines[start].decode(), self._layout.separator), end + 1
            if lines[end].count(b'"') % 2:
                cells = split(b"\n".join(lines[start : end + 1]).decode(), self._layout.separator)
                closed = re.match(rb'([^"]|"")*" *(%b|$)' % re.escape(self._mark), lines[end])
                return (cells, end + 1) if closed and len(cells) == self._width else None
        return None

    def _fitted(self, cells: list[str]) -> bytes | None:
        """A line of the right width. Under a header, loggers may leave out empty fields at the end."""
        may_be_short = self._layout.named and self._mark != b" " and len(cells) > 1
        if (len(cells) < self._width and not may_be_short) or "".join(cells[self._width :]).strip():
            return None
        cells = (cells + [""] * (self._width - len(cells)))[: self._width]
        return self._layout.separator.join('"' + cell.replace('"', '""') + '"' for cell in cells).encode()

    def _is_cut(self, last: str, before: list[str]) -> bool:
        """Whether a last line without its newline stops short of what all the lines before it have."""
        separator = self._layout.separator
        cells = split(last, separator)
        rows = [split(line, separator) for line in before[-100:] if line and line.encode() not in self._above]
        if is_comment(last) or not last.strip(separator + " \t"):
            return False
        is_open = last.count('"') % 2 and last[-1] != '"'
        if is_open or len(cells) < min(map(len, rows[-10:]), default=self._width):
            return True
        endings = {_ending(row[-1]) for row in rows}
        ending, usual = _ending(cells[-1]), endings.pop() if len(endings) == 1 else None
        return len(rows) >= 10 and ending is not None and usual is not None and ending < usual


def _ending(cell: str) -> int | None:
    """How many characters follow a cell's leading digits."""
    found = re.fullmatch(r"\s*[-+]?\d+(.*?)\s*", cell)
    return len(found[1]) if found else None
