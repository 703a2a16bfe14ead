"""JSON Lines and JSON documents to chunks, with a dotted path for each nested field."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from streamkern.logs.cells.text import Kind, kind_of
from streamkern.logs.formats.layout import is_comment
from streamkern.logs.formats.lines import Block
from streamkern.logs.formats.prefixes import without_prefix
from streamkern.logs.formats.table import CHUNK_ROWS, Chunk, Unread, excerpt, unique_names, unnamed
from streamkern.logs.options import MAX_DOCUMENT_BYTES, MAX_JSON_DEPTH, MAX_LINE_BYTES, LogError, check_width

_TOO_DEEP = f"the JSON is nested more than {MAX_JSON_DEPTH} deep, which is the limit"
_LONGEST_VECTOR = 64  # a longer list in a record is not taken as so many sensors


def parse(text: bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        pass
    # Loggers write NaN, Infinity and trailing commas. Python's own parser takes the first two.
    text = re.sub(rb",(?=\s*[}\]])", b"", re.sub(rb"(?<=[:,\[])\s*-?nan(?=\s*[,}\]])", b"NaN", text))
    try:
        return json.loads(text)
    except RecursionError:
        raise LogError(_TOO_DEEP) from None


def record_in(line: bytes) -> Any:
    """The object or array that a line holds, or None."""
    line = line.strip().removesuffix(b",")
    try:
        return parse(line) if line[:1] in (b"{", b"[") else None
    except LogError:
        raise
    except ValueError:
        return None


def message_in(line: bytes) -> Any:
    """The record of a line, which may stand behind a time and a topic."""
    if (record := record_in(line)) is not None:
        return record
    before, brace, rest = line.partition(b"{")
    if not before.strip() or not (record := record_in(brace + rest.rstrip().removesuffix(b"'"))):
        return None
    prefix = before.decode()
    fields, topic = without_prefix(prefix)
    topic = topic.strip(" \t,;:|-='")
    if is_comment(prefix) or re.search(r'[",;\t]|\[$', topic) or kind_of(topic) is Kind.NUMBER:
        return None  # the tail of a torn record, or the last field of a delimited row
    fields |= {"topic": topic} if topic else {}
    return record | {f"line.{name}": text for name, text in fields.items()}


def is_document(lines: Sequence[str]) -> bool:
    """Whether these first lines begin one JSON text, rather than hold a record each."""
    lines = [line.strip() for line in lines if line.strip() and not is_comment(line)]
    if not lines or not re.match(r'\{\s*("|$)|\[\s*($|[\[{"\]]|-?[\d.]+\s*,)', lines[0]):
        return False
    if len(lines[0]) > MAX_LINE_BYTES:
        return True
    first = record_in(lines[0].encode())
    if first is None:
        opens_list = lines[0][0] == "[" or ("[" in lines[0] and "".join(lines[1:2]).endswith(","))
        return opens_list or not any(record_in(line.encode()) for line in lines[1:2])
    return len(lines) == 1 and (isinstance(first, list) or len(_rows_in(first)) > 1)


def line_chunks(blocks: Iterable[Block], paths: Sequence[str]) -> Iterator[Chunk]:
    for block in blocks:
        lines = block.data.split(b"\n")[:-1]
        try:
            records = list(map(orjson.loads, lines))
        except orjson.JSONDecodeError:
            records = list(map(message_in, lines))
        numbers, unread = np.arange(block.line, block.line + block.count), []
        if not set(map(type, records)) <= {dict, list}:
            good = [isinstance(record, dict | list) for record in records]
            others = ((int(numbers[n]), lines[n].decode()) for n, is_good in enumerate(good) if not is_good)
            unread = [
                Unread(n, f"not JSON: {excerpt(text)}")
                for n, text in others
                if text.strip() and not is_comment(text)
            ]
            records, numbers = list(itertools.compress(records, good)), numbers[good]
        yield Chunk(columns_of(records, paths), numbers, unread)


def document_chunks(blocks: Iterable[Block], paths: Sequence[str]) -> Iterator[Chunk]:
    """Records are numbered from 1, in place of lines."""
    text = bytearray()
    for block in blocks:
        text += block.data
        if len(text) > MAX_DOCUMENT_BYTES:
            raise LogError(
                f"the JSON document is over {MAX_DOCUMENT_BYTES >> 20} MB, the limit; use JSON Lines"
            )
    records = _rows_in(_document(bytes(text)))
    for start in range(0, len(records), CHUNK_ROWS):
        some = records[start : start + CHUNK_ROWS]
        yield Chunk(columns_of(some, paths), np.arange(start + 1, start + 1 + len(some)))


def _document(text: bytes) -> Any:
    text = re.sub(rb"\A(\s*(//|#)[^\n]*)+", lambda comments: b"\n" * comments[0].count(b"\n"), text)
    try:
        return parse(text)
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}: the JSON is not valid ({error.msg})"
    # Indented records one after another, or an array that its logger never closed.
    body = re.sub(rb"(?m)^\}\s*(?=^\{)", b"},", text.strip().removeprefix(b"[").removesuffix(b"]"))
    try:
        return parse(b"[" + body.rstrip().removesuffix(b",") + b"]")
    except json.JSONDecodeError:
        raise LogError(problem) from None


def _rows_in(value: Any, depth: int = 0) -> list[Any]:
    """The records of a document: its longest list, or its lists of equal length side by side."""
    if depth > MAX_JSON_DEPTH:
        raise LogError(_TOO_DEEP)
    if isinstance(value, list):
        if value and all(isinstance(item, list) and item and isinstance(item[0], dict) for item in value):
            return list(itertools.chain.from_iterable(value))
        if len(value) > 1 and all(isinstance(row, list) for row in value) and all(map(_is_name, value[0])):
            names = unique_names(value[0])
            return [dict(zip(names, row, strict=False)) for row in value[1:]]
        return value
    if not isinstance(value, dict):
        return []
    if "schema" in value and isinstance(value.get("data"), list):  # its list of fields may be the longer
        return _rows_in(value["data"], depth + 1)
    if rows := _keyed_rows(value) or _split_rows(value):
        return rows
    longest = max((_rows_in(item, depth + 1) for item in value.values()), key=len, default=[])
    if longest and not isinstance(longest[0], dict | list):
        sides = {
            name: item for name, item in value.items() if isinstance(item, list) and len(item) == len(longest)
        }
        return [dict(zip(sides, row, strict=True)) for row in zip(*sides.values(), strict=True)]
    return longest or ([value] if depth == 0 else [])


def _keyed_rows(value: dict[str, Any]) -> list[Any]:
    """Times or row numbers as keys: of the records, or within each column."""
    if (key := _key_column(value)) and all(isinstance(row, dict) for row in value.values()):
        return [{key: at, **row} for at, row in value.items()]
    if key == "time" and not any(isinstance(item, dict | list) for item in value.values()):
        return [{key: at, "value": item} for at, item in value.items()]
    keys = {_key_column(column) if isinstance(column, dict) else None for column in value.values()}
    if len(keys) != 1 or not (key := keys.pop()):
        return []
    rows: dict[str, dict[str, Any]] = {}
    for name, column in value.items():
        for at, item in column.items():
            rows.setdefault(at, {key: at})[name] = item
    return list(rows.values())


def _key_column(value: dict[str, Any]) -> str | None:
    """A name for the keys, if they are data rather than names."""
    keys = list(itertools.islice(value, 20))
    if len(keys) < 2 or not all(key[:1].isdigit() and kind_of(key) is not Kind.TEXT for key in keys):
        return None
    return "index" if all(key.isdecimal() and len(key) < 9 for key in keys) else "time"


def _split_rows(value: dict[str, Any]) -> list[Any]:
    """Rows as lists, with their names beside them under `columns`."""
    names, rows = value.get("columns"), value.get("data", value.get("values"))
    if not (isinstance(names, list) and isinstance(rows, list)):
        return []
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        return []
    if not all(isinstance(name, str | int) for name in names):
        return []
    if isinstance(index := value.get("index"), list) and len(index) == len(rows):
        names, rows = ["index", *names], [[at, *row] for at, row in zip(index, rows, strict=True)]
    names = unique_names(map(str, names))
    return [dict(zip(names, row, strict=True)) for row in rows]


def _is_name(item: Any) -> bool:
    return isinstance(item, str) and not re.match(r"[-\d]", item)


def columns_of(records: list[Any], paths: Sequence[str] = ()) -> dict[str, pa.Array]:
    """Flatten records. A list of objects is opened only where one of `paths` leads into it."""
    if set(map(type, records)) != {dict}:
        records = list(map(_as_object, records))
    columns: dict[str, pa.Array] = {}
    _flatten(records, "", 1, paths, columns)
    return columns


def _as_object(record: Any) -> dict[str, Any]:
    if isinstance(record, list):
        check_width(len(record))
        return {unnamed(position): item for position, item in enumerate(record, 1)}
    return record if isinstance(record, dict) else {"value": record}


def _flatten(
    records: list[Any], prefix: str, depth: int, paths: Sequence[str], columns: dict[str, pa.Array]
) -> None:
    if depth > MAX_JSON_DEPTH:
        raise LogError(_TOO_DEEP)
    keys = dict.fromkeys(itertools.chain.from_iterable(records))
    check_width(len(columns) + len(keys))
    for key in keys:
        name = prefix + key.encode(errors="replace").decode()
        values: list[Any] = list(map(dict.get, records, itertools.repeat(key)))
        types = set(map(type, values)) - {type(None)}
        opened = {dict} | ({list} if list in types and _opens(name, values, paths) else set())
        if types & opened:
            _flatten(
                [_members(value) if type(value) in opened else {} for value in values],
                name + ".",
                depth + 1,
                paths,
                columns,
            )
            values = [None if type(value) in opened else value for value in values]
        if types - opened or not types:
            columns[name] = _array(values, types - opened)


def _opens(name: str, values: list[Any], paths: Sequence[str]) -> bool:
    if any(path.startswith(name + ".") for path in paths):
        return True
    lists = [value for value in values if type(value) is list]
    items = set(map(type, itertools.chain.from_iterable(lists)))
    return max(map(len, lists)) <= _LONGEST_VECTOR and bool(items) and items <= {int, float, type(None)}


def _members(value: dict[str, Any] | list[Any]) -> dict[str, Any]:
    return value if isinstance(value, dict) else {str(index): item for index, item in enumerate(value)}


def _array(values: list[Any], types: set[type]) -> pa.Array:
    for allowed, kind in (
        ({str}, pa.string()),
        ({int}, pa.int64()),
        ({int, float}, pa.float64()),
        ({bool}, pa.bool_()),
    ):
        if types <= allowed:
            try:
                return pa.array(values, kind)
            except (pa.ArrowInvalid, OverflowError, UnicodeEncodeError):
                break
    return pa.array([None if value is None else _json_text(value) for value in values], pa.string())


def _json_text(value: Any) -> bytes:
    if isinstance(value, str | int):
        return str(value).encode(errors="replace")
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        raise LogError(_TOO_DEEP) from None
