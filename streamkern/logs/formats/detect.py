"""Tells a source's format from its content, and opens it as tables."""

import io
import itertools
import re
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from streamkern.logs.cells.text import Kind, kind_of
from streamkern.logs.formats import binary, documents, pairs, records
from streamkern.logs.formats.delimited import Delimited
from streamkern.logs.formats.foreign import refuse_foreign, refuse_prose
from streamkern.logs.formats.layout import SEPARATORS, TextLayout, find_layout, is_comment, split
from streamkern.logs.formats.lines import Arrivals, LineBlock, blocks
from streamkern.logs.formats.sources import Piece, Source
from streamkern.logs.formats.table import Chunk, SourceTable, Unread, excerpt
from streamkern.logs.options import MAX_WORKBOOK_BYTES, LogError, ReadOptions

_HEAD_LINES = 1000
_HEAD_BYTES = 1 << 20
_SETTLE_SECONDS = 0.1  # a pipe that is this quiet has given what it has
_GUESS_SECONDS = 1.2  # and after this long, a single line must do
_BUSY_SECONDS = 0.5
_MESSAGES = "JSON Lines behind a prefix"


class _Form(NamedTuple):
    kind: str
    layout: TextLayout | None = None
    start: int = 0
    sure: bool = True
    plausible: bool = True


def tables(source: Source, options: ReadOptions, note: Callable[[str], None]) -> Iterator[SourceTable]:
    """One table, or more if a followed file is rotated. Each must be read to its end before the next."""
    for pieces in source.files(note):
        first = next((piece for piece in pieces if piece.data), Piece(b""))
        pieces = itertools.chain([first], pieces)
        if first.data.startswith((binary.PARQUET, *binary.WORKBOOKS)):
            yield _binary_table(source, first, pieces, options)
        else:
            yield from _TextReader(source, pieces, options).tables()


def _binary_table(source: Source, first: Piece, pieces: Iterator[Piece], options: ReadOptions) -> SourceTable:
    if source.follow or options.stamps_arrival:
        raise LogError("--follow and --time now need a log of text lines")
    whole = source.path if source.path and not (source.live or source.packed) else _gathered(pieces)
    if first.data.startswith(binary.PARQUET):
        return SourceTable("Parquet", binary.parquet_chunks(whole, source))
    return binary.workbook_table(whole, options)


def _gathered(pieces: Iterator[Piece]) -> io.BytesIO:
    whole = io.BytesIO()
    for piece in pieces:
        if whole.write(piece.data) and whole.tell() > MAX_WORKBOOK_BYTES:
            raise LogError(f"over {MAX_WORKBOOK_BYTES >> 20} MB of this format must come as a plain file")
    return whole


class _TextReader:
    def __init__(self, source: Source, pieces: Iterator[Piece], options: ReadOptions) -> None:
        self._source, self._options = source, options
        self._arrivals = Arrivals() if options.stamps_arrival else None
        self._blocks = self._whole_lines(blocks(pieces, options.encoding, self._arrivals))
        self._misfits: LineBlock | None = None
        self._ended = False
        self._is_pipe = source.live and not source.follow

    def _whole_lines(self, all_blocks: Iterator[LineBlock]) -> Iterator[LineBlock]:
        for block in all_blocks:
            if (skipped := (self._options.header or 0) - block.line) > 0:
                block = block.after(min(skipped, block.count))
            if block.unfinished and self._source.stop.is_set():  # stopped in the middle of a line
                whole = block.data[: block.data.rfind(b"\n", 0, -1) + 1]
                block = LineBlock(whole, block.line, block.count - 1)
            yield block

    def tables(self) -> Iterator[SourceTable]:
        head: LineBlock | None = LineBlock(b"", self._options.header or 1, 0)
        corrects = False
        while head is not None:
            head, form = self._gather(head)
            if form is None:
                if head.data.strip() and not self._source.live:
                    raise LogError(f"found no rows of numbers; it starts {excerpt(head.head(1)[0])}")
                return
            self._misfits = None
            rest = self._blocks if form.sure else self._while_it_fits(form)
            table = self._open(form, head, itertools.chain([head.after(form.start)], rest))
            table.arrivals, table.corrects = self._arrivals, corrects
            table.whole = self._ended
            table.patient = self._ended or head.count >= _HEAD_LINES or len(head.data) >= _HEAD_BYTES
            yield table
            head, corrects = self._misfits, True

    def _gather(self, head: LineBlock) -> tuple[LineBlock, _Form | None]:
        """Read until the form is clear. A live source is not kept waiting for more lines than that takes."""
        began = heard = None
        form, judged = None, -1
        for block in self._blocks:
            now = time.monotonic()
            head, began = head + block if block.count else head, began or now
            heard = now if block.count or heard is None else heard
            full = len(head.data) >= _HEAD_BYTES and head.count > 1
            if full or (self._source.live and (now - heard > _SETTLE_SECONDS or now - began > _BUSY_SECONDS)):
                if judged != head.count:
                    form, judged = self._form(head, ended=False), head.count
                if form and (full or form.sure or (form.plausible and now - heard > _GUESS_SECONDS)):
                    return head, form._replace(sure=full or form.sure)
                if full and not self._source.live:
                    return head, None
                if head.count >= _HEAD_LINES and form is None:  # talk, with no readings yet
                    head, judged = head.after(head.count - 10), -1
        self._ended = True
        form = self._form(head, ended=True)
        return head, form and form._replace(sure=True)

    def _while_it_fits(self, guess: _Form) -> Iterator[LineBlock]:
        """Pass blocks on, unless the next lines show that the guess was made from a banner or a torn line."""
        fitting = 0
        for block in self._blocks:
            form = self._form(block, ended=False) if block.count and fitting < 3 else None
            if form and form.plausible and _shape(form) != _shape(guess):
                self._misfits = block
                return
            fitting += block.count if form else 0
            yield block

    def _form(self, head: LineBlock, *, ended: bool) -> _Form | None:
        lines = head.head(_HEAD_LINES)
        if documents.is_document(lines[:50]) and (ended or not self._source.follow):
            alone = len(lines) == 1 and not ended and records.record_in(head.data[:_HEAD_BYTES])  # so far
            return _Form("JSON Lines", sure=False) if alone else _Form("JSON")
        body = [line for line in lines if line.strip() and not is_comment(line)][-20:]
        is_record = [bool(records.record_in(line.encode())) for line in body]
        if any(is_record[-2:]) or 2 * sum(is_record) > len(body):
            return _Form("JSON Lines")
        messages = sum(bool(records.message_in(line.encode())) for line in body)
        if 2 * messages > len(body) and not self._options.separator:
            return _Form(_MESSAGES, sure=messages > 1)  # a single one may be a banner
        if not self._options.separator:
            refuse_foreign(body)
            if labels := pairs.labels_of(body):
                recur = len(set(labels)) < len(labels)
                return _Form("label:value pairs", start=pairs.first_whole(lines), sure=recur)
        layout = find_layout(lines, self._options)
        if layout is None:
            return None
        if layout.separator == " " and not self._options.separator and (ended or not self._source.live):
            refuse_prose(body)
        width = len(layout.names)
        timed = width == 1 or self._options.time or self._options.rate
        headed = layout.named and width > 1 and (layout.separator != " " or layout.purity > 0.7)
        plausible = headed or layout.purity > 0.5 or layout.rows > 2
        sure = headed or (plausible and layout.rows >= (2 if timed else 5))
        kind = f"text with {SEPARATORS.get(layout.separator, repr(layout.separator))}"
        kind = kind if width > 1 else "one column"
        at_top = self._is_pipe and not ended and head.line + layout.start == 1 and head.count < _HEAD_LINES
        torn = at_top and _is_torn(lines)
        return _Form(kind, layout, layout.start + torn, sure, plausible)

    def _open(self, form: _Form, head: LineBlock, body: Iterable[LineBlock]) -> SourceTable:
        paths = (*self._options.time, *self._options.value, *re.split(r", ?", ",".join(self._options.by)))
        if form.kind == "JSON":
            return SourceTable(form.kind, documents.document_chunks(body, paths), fixed=False, held=True)
        if form.kind in ("JSON Lines", _MESSAGES):
            chunks = records.line_chunks(body, paths)
            return SourceTable(form.kind, chunks, fixed=False, by_topic=form.kind == _MESSAGES)
        layout, start = form.layout, f", data from line {head.line + form.start}" * (form.start > 1)
        if layout is None:
            chunks = _noting(head, form, pairs.pair_chunks(body))
            return SourceTable(form.kind + start, chunks, fixed=False, sparse=True)
        header = f", header on line {head.line + layout.header}" if layout.named else ", no header"
        chunks = _noting(head, form, Delimited(layout).chunks(body))
        return SourceTable(form.kind + header + start, chunks, named=layout.named, blank_rows=True)


def _shape(form: _Form) -> tuple[str, int]:
    return form.kind, len(form.layout.names) if form.layout else 0


def _noting(head: LineBlock, form: _Form, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Count as unread what stands above the data and may be a torn row: all but a header and its titles."""
    above = [(n, line) for n, line in enumerate(head.head(form.start), head.line) if line.strip()]
    above = [(n, line) for n, line in above if not is_comment(line)]
    if (layout := form.layout) and layout.named:
        above = list(itertools.takewhile(lambda item: _has_numbers(item[1], layout), reversed(above)))
        above *= not any(map(is_comment, head.head(form.start)[-1:]))  # the header itself is a comment
    for index, chunk in enumerate(chunks):
        if index == 0:
            chunk.unread += [Unread(n, f"above the data: {excerpt(line)}") for n, line in above]
        yield chunk


def _has_numbers(line: str, layout: TextLayout) -> bool:
    cells = split(line, layout.separator)
    return cells[0].strip() != layout.names[0] and any(kind_of(cell) is Kind.NUMBER for cell in cells)


def _is_torn(lines: list[str]) -> bool:
    """Whether a pipe's first number is the tail of one: shorter than the next two, and far from them."""
    starts = [found[0] for line in lines[:3] if (found := re.match(r"-?\d*\.?\d+", line))]
    if len(starts) < 3 or len(starts[0]) >= min(map(len, starts[1:])):
        return False
    first, second, third = map(float, starts)
    return abs(first - second) > max(10 * abs(second - third), abs(second) / 2)
