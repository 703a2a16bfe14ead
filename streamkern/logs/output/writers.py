"""Writes batches of rows as CSV, JSON Lines or Parquet."""

import gzip
import itertools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from streamkern.logs.options import MAX_LINE_BYTES, LogError
from streamkern.logs.output import text
from streamkern.logs.output.files import is_device, whole_file

Batch = dict[str, pa.Array]  # floats are NaN where there is no value

_FORMATS = {
    ".csv": "csv",
    ".txt": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}
_ROW_GROUP_BYTES = 16 << 20


def format_of(path: Path | None) -> str:
    if path is None or is_device(path):
        return "csv"
    name = path.name.lower()
    found = _FORMATS.get(Path(name.removesuffix(".gz")).suffix)
    if found is None or name.endswith(".parquet.gz"):
        raise LogError(f"-o: the name {path.name!r} must end in .csv, .tsv, .jsonl or .parquet")
    return found


class TableWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._iso: dict[str, text.IsoTimes] = defaultdict(text.IsoTimes)

    def write(self, batch: Batch) -> None:
        raise NotImplementedError

    def close(self) -> None:
        self._file.flush()

    def _send(self, data: bytes | pa.Buffer) -> None:
        self._file.write(data)
        self._file.flush()


class CsvWriter(TableWriter):
    def __init__(self, file: BinaryIO, separator: str, earlier: bytes) -> None:
        """`earlier` is the header that the file already has, if any."""
        super().__init__(file)
        self._earlier = earlier
        self._separator = separator
        self._headed = False
        self._escaped: dict[str, tuple[pa.Array, pa.Array]] = {}

    def write(self, batch: Batch) -> None:
        if not self._headed:
            names = text.csv_cells(pa.array(list(batch), pa.string()), self._separator)
            header = self._separator.join(names.to_pylist()).encode() + b"\n"
            if self._earlier not in (b"", header):
                raise LogError("-o: --follow adds to the file, which has other columns; choose another name")
            self._send(header.removeprefix(self._earlier))
            self._headed = True
        if not _length(batch):
            return
        *others, last = batch
        parts = []
        for are_floats, names in itertools.groupby(others, lambda name: _is_float(name, batch[name])):
            if are_floats:
                parts.append(text.numbers([batch[name] for name in names], self._separator))
            else:
                parts += [self._cells(name, batch[name]) for name in names]
        ending = self._ended(last, batch[last])
        self._send(text.joined([*parts, ending], self._separator))

    def _cells(self, name: str, cells: pa.Array) -> pa.Array:
        if pa.types.is_timestamp(cells.type):
            return self._iso[name](cells).fill_null("")
        if pa.types.is_floating(cells.type):
            return text.clock_numbers(cells)
        if pa.types.is_dictionary(cells.type):  # escaped once, not for every batch and column
            key = "stream" if name == "stream" else "status"
            if key not in self._escaped or not self._escaped[key][0].equals(cells.dictionary):
                self._escaped[key] = (cells.dictionary, text.csv_cells(cells.dictionary, self._separator))
            return self._escaped[key][1].take(cells.indices)
        return text.csv_cells(cells, self._separator)

    def _ended(self, name: str, cells: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(cells.type):
            return self._ended(name, cells.dictionary).take(cells.indices)
        return pc.binary_join_element_wise(self._cells(name, cells), "\n", "")


class JsonLinesWriter(TableWriter):
    def write(self, batch: Batch) -> None:
        if not _length(batch):
            return
        parts: list[pa.Array | str] = []
        for name, cells in batch.items():
            is_clock = name == "time" and pa.types.is_floating(cells.type)
            values = (
                text.clock_numbers(cells, "null") if is_clock else text.json_values(cells, self._iso[name])
            )
            parts += [f"{',' if parts else '{'}{orjson.dumps(name).decode()}:", values]
        self._send(text.joined([*parts, "}\n"], ""))


class ParquetWriter(TableWriter):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._held: list[pa.Table] = []
        self._held_bytes = 0
        self._writer: pa.parquet.ParquetWriter | None = None

    def write(self, batch: Batch) -> None:
        table = pa.table({name: _for_parquet(cells) for name, cells in batch.items()})
        self._held.append(table)
        self._held_bytes += table.nbytes + 4096  # a live run sends many tiny tables
        if self._held_bytes > _ROW_GROUP_BYTES:
            self._write_held()

    def close(self) -> None:
        if self._held:
            self._write_held()
        if self._writer:
            self._writer.close()

    def _write_held(self) -> None:
        import pyarrow.parquet as parquet

        table, self._held, self._held_bytes = pa.concat_tables(self._held), [], 0
        if self._writer is None:
            repetitive = [field.name for field in table.schema if pa.types.is_string(field.type)]
            self._writer = parquet.ParquetWriter(self._file, table.schema, use_dictionary=repetitive)
        self._writer.write_table(table)


def _for_parquet(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        return cells.dictionary_decode()
    if pa.types.is_float64(cells.type):
        values = cells.to_numpy(zero_copy_only=False)
        return pa.array(values, mask=np.isnan(values))
    return cells


def _is_float(name: str, cells: pa.Array) -> bool:
    return name != "time" and bool(pa.types.is_float64(cells.type))


def _length(batch: Batch) -> int:
    return len(next(iter(batch.values())))


@contextmanager
def writing(path: Path | None, *, growing: bool, durable: bool, rescue: bool) -> Iterator[TableWriter]:
    """A writer to `path`, or to standard output. A `growing` file is added to, and can be read meanwhile."""
    kind, earlier = format_of(path), b""
    packed = path is not None and path.suffix.lower() == ".gz"
    with ExitStack() as stack:
        if path is None:
            file: BinaryIO = stack.enter_context(open(1, "wb", closefd=False))
        elif is_device(path):
            file = stack.enter_context(path.open("wb"))
        elif growing and path.exists() and path.stat().st_size:
            earlier = _ready_to_add(path, kind, packed=packed)
            file = stack.enter_context(path.open("ab"))
        elif growing and kind != "parquet":
            file = stack.enter_context(path.open("wb"))
        else:
            file = stack.enter_context(whole_file(path, durable=durable, rescue=rescue))
        if path and packed:
            file = stack.enter_context(gzip.GzipFile(path.stem, "wb", 1, file, mtime=0))  # type: ignore[assignment]
        writers, separator = (
            {"jsonl": JsonLinesWriter, "parquet": ParquetWriter},
            "\t" if kind == "tsv" else ",",
        )
        writer = writers[kind](file) if kind in writers else CsvWriter(file, separator, earlier)
        stack.callback(writer.close)
        yield writer


def _ready_to_add(path: Path, kind: str, *, packed: bool) -> bytes:
    """The file's first line. A last one that a crash left unfinished is ended."""
    if packed or kind == "parquet":
        raise LogError(f"-o: --follow cannot add to {path}, and will not replace it; choose another name")
    with path.open("r+b") as file:
        first = file.readline(MAX_LINE_BYTES)
        file.seek(-1, 2)
        file.write(b"\n" * (file.read() != b"\n"))
    return first
