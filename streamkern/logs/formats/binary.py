"""Parquet files and spreadsheets."""

import io
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from streamkern.logs.formats.header import find_header
from streamkern.logs.formats.layout import Body, is_comment
from streamkern.logs.formats.sources import Source
from streamkern.logs.formats.table import CHUNK_ROWS, Chunk, SourceTable, unique_names
from streamkern.logs.names import is_index_name, listed
from streamkern.logs.options import MAX_WORKBOOK_BYTES, LogError, ReadOptions, check_width

PARQUET = b"PAR1"
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def parquet_chunks(file: Path | io.BytesIO, source: Source) -> Iterator[Chunk]:
    import pyarrow.parquet as parquet

    try:
        with parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20) as reader:
            width = len(reader.schema)
            check_width(width)
            row = 1
            for batch in reader.iter_batches(min(CHUNK_ROWS, (1 << 20) // max(width, 1)), use_threads=False):
                table = pa.Table.from_batches([batch])
                while any(pa.types.is_struct(kind) for kind in table.schema.types):
                    table = table.flatten()
                columns = (_simplified(column.combine_chunks()) for column in table.columns)
                names = unique_names(map(_name_of, table.schema))
                yield Chunk(dict(zip(names, columns, strict=True)), np.arange(row, row + len(table)))
                row += len(table)
                source.position = source.size * (row - 1) // max(1, reader.metadata.num_rows)
    except (pa.ArrowException, OSError) as error:
        raise LogError(f"the Parquet file is damaged or unfinished ({error})") from None


def _name_of(column: pa.Field) -> str:
    """A data frame's unnamed index of durations is its clock, and is read as seconds."""
    is_clock = pa.types.is_duration(column.type) and is_index_name(column.name)
    return "elapsed_s" if is_clock else str(column.name)


def _simplified(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_duration(cells.type):
        return pa.array(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    is_text = pa.types.is_large_string(cells.type) or pa.types.is_string_view(cells.type)
    return cells.cast(pa.string()) if is_text else cells


def workbook_table(file: Path | io.BytesIO, options: ReadOptions) -> SourceTable:
    """The named sheet, or the visible one with most rows of data."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheet = options.sheet
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
                    raise LogError(f"the workbook unpacks to over {MAX_WORKBOOK_BYTES >> 20} MB, the limit")
        with file.open("rb") if isinstance(file, Path) else io.BytesIO(file.getvalue()) as content:
            book = CalamineWorkbook.from_filelike(content)
        if sheet is not None and sheet not in book.sheet_names:
            raise LogError(f"--sheet: there is no sheet {sheet!r}; the sheets are {listed(book.sheet_names)}")
        visible = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
        names = [sheet] if sheet else visible
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise LogError(f"not a spreadsheet that can be read; unpack a zip archive first ({error})") from None
    for one in sorted(sheets, key=lambda one: -one.height):
        check_width(one.width)
        kind = f"sheet {one.name}" + (f" of {len(sheets)} (see --sheet)" if len(sheets) > 1 else "")
        if one.start and (table := _sheet_table(kind, one.to_python(), one.start[0] + 1, options.header)):
            return table
    return SourceTable("spreadsheet", iter(()))


def _sheet_table(kind: str, rows: list[list[Any]], first_line: int, header: int | None) -> SourceTable | None:
    skipped = max(0, (header or 0) - first_line)
    rows, first_line = rows[skipped:], first_line + skipped
    head = [[_text(cell) for cell in row] for row in rows[:300]]
    head = [[""] if is_comment(row[0]) and not any(row[1:]) else row for row in head]
    body = Body.of([row for row in head if any(row)][-40:])
    if (start := body.first_row(head, header)) is None:
        return None
    place, names = find_header(head[:start], head[start], body.width, header)
    columns = unique_names(names, body.width)
    kind += f", header in row {first_line + place}" if names else ", no header"

    def chunks() -> Iterator[Chunk]:
        for at in range(start, len(rows), CHUNK_ROWS):
            some = rows[at : at + CHUNK_ROWS]
            cells = dict(zip(columns, map(_column, zip(*some, strict=True)), strict=True))
            yield Chunk(cells, np.arange(len(some)) + first_line + at)

    return SourceTable(kind, chunks(), named=bool(names), fixed=False, held=True, blank_rows=True)


def _column(cells: tuple[Any, ...]) -> pa.Array:
    if all(type(cell) is float or cell == "" for cell in cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    return pa.array(list(map(_text, cells)), pa.string())


def _text(cell: Any) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" * (text[-4:-3] == "." and "e" not in text)  # 1.2340 cannot be taken for thousands
    return str(cell)
