"""Finds the records in a JSON document."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import orjson

from streamkern.logs.cells.text import Kind, kind_of
from streamkern.logs.formats.layout import is_comment
from streamkern.logs.formats.lines import LineBlock
from streamkern.logs.formats.records import as_object, check_depth, columns_of, parse, record_in
from streamkern.logs.formats.table import CHUNK_ROWS, Chunk, unique_names
from streamkern.logs.names import is_time_name
from streamkern.logs.options import MAX_DOCUMENT_BYTES, MAX_LINE_BYTES, LogError

_BETWEEN_RECORDS = re.compile(rb"(?<=\})\s*,\s*(?=\{)")
_TOO_LONG = (
    f"past the limit of {MAX_DOCUMENT_BYTES >> 20} MB, JSON must be one list of records, or JSON Lines"
)
_LEAST_EPOCH = 6e8
_MOST_NAMED_PARTS = 8  # more objects with a time each are records, not the parts of one


def is_document(lines: Sequence[str]) -> bool:
    """Whether these first lines begin one JSON text, rather than hold a record each."""
    lines = [line.strip() for line in lines if line.strip() and not is_comment(line)]
    if not lines or not re.match(r'\{\s*("|$)|\[\s*($|[\[{"\]]|-?[\d.]+\s*,)', lines[0]):
        return False
    if len(lines[0]) > MAX_LINE_BYTES // 4:
        return True
    first = record_in(lines[0].encode())
    if first is None:
        opens_list = lines[0][0] == "[" or ("[" in lines[0] and "".join(lines[1:2]).endswith(","))
        return opens_list or not any(record_in(line.encode()) for line in lines[1:2])
    return len(lines) == 1 and (isinstance(first, list) or len(_rows_in(first)) > 1)


def document_chunks(blocks: Iterable[LineBlock], paths: Sequence[str]) -> Iterator[Chunk]:
    """Records are numbered from 1, in place of lines."""
    count = 1
    for records in _record_lists(block.data for block in blocks):
        for start in range(0, len(records), CHUNK_ROWS):
            some = records[start : start + CHUNK_ROWS]
            yield Chunk(columns_of(some, paths), np.arange(count, count := count + len(some)))


def _record_lists(pieces: Iterator[bytes]) -> Iterator[list[Any]]:
    """A long array of records is parsed in parts. Cut anywhere but between two, a part would be invalid."""
    text, in_parts = b"", False
    for piece in pieces:
        text += piece
        if in_parts or (len(text) > MAX_DOCUMENT_BYTES // 2 and re.match(rb"[^\[]*\[\s*\{", text)):
            start = text.find(b"[")
            cuts = [cut.span() for cut in _BETWEEN_RECORDS.finditer(text, max(start, len(text) - 65_536))]
            for end, after in cuts[:-20:-1]:
                with suppress(json.JSONDecodeError):
                    records = orjson.loads(text[start:end] + b"]")
                    if in_parts or _rows_in(records) is records:
                        text, in_parts = b"[" + text[after:], True
                        yield records
                    break
        if len(text) > MAX_DOCUMENT_BYTES:
            raise LogError(_TOO_LONG)
    if in_parts:
        with suppress(json.JSONDecodeError):
            rest = text.decode()
            records, end = json.JSONDecoder().raw_decode(rest)
            if re.search(r"\[\s*\{", rest[end:]):
                raise LogError(_TOO_LONG)
            yield records
            return
    yield _rows_in(_document(text))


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
    check_depth(depth)
    if isinstance(value, list):
        if value and all(isinstance(item, list) and item and isinstance(item[0], dict) for item in value):
            return list(itertools.chain.from_iterable(value))
        if len(value) > 1 and all(isinstance(row, list) for row in value) and all(map(_is_name, value[0])):
            names = unique_names(value[0])
            return [dict(zip(names, row, strict=False)) for row in value[1:]]
        return _series_rows(value, depth) or value
    if not isinstance(value, dict):
        return []
    if "schema" in value and isinstance(value.get("data"), list):  # its list of fields may be the longer
        return _rows_in(value["data"], depth + 1)
    if rows := _keyed_rows(value) or _split_rows(value):
        return rows
    found = {name: _rows_in(item, depth + 1) for name, item in value.items()}
    longest = max(found.values(), key=len, default=[])
    if rows := _named_series(found, longest):
        return rows
    if longest and not isinstance(longest[0], dict | list):
        lists = {name: item for name, item in value.items() if isinstance(item, list)}
        sides = {name: item for name, item in lists.items() if len(item) == len(longest)}
        return [dict(zip(sides, row, strict=True)) for row in zip(*sides.values(), strict=True)]
    return longest or ([value] if depth == 0 else [])


def _series_rows(series: list[Any], depth: int) -> list[Any]:
    """Objects that have no time, but each a list of timed points: the points, with their object's labels."""
    rows: list[Any] = []
    empty = 0
    for one in series:
        if not isinstance(one, dict) or _has_time(one):
            return []
        points = _rows_in(one, depth + 1)
        empty += not points
        if 2 * empty > len(series) or not (_has_time(points[0]) if points else [] in one.values()):
            return []
        labels = _labels(one)
        rows += [labels | point for point in _as_objects(points)]
    return rows


def _named_series(found: dict[str, list[Any]], longest: list[Any]) -> list[Any]:
    """Lists of points that are alike, each under the name of its series."""
    if not (longest and _has_time(longest[0])):
        return []
    fields = as_object(longest[0]).keys()
    alike = {name: rows for name, rows in found.items() if rows and as_object(rows[0]).keys() == fields}
    if len(alike) < 2 or "series" in fields:
        return []
    return [{"series": name, **row} for name, rows in alike.items() for row in _as_objects(rows)]


def _as_objects(points: list[Any]) -> list[dict[str, Any]]:
    """Pairs have their time first, unless only the second item is one."""
    if not all(isinstance(point, list) and len(point) == 2 for point in points):
        return list(map(as_object, points))
    at = 0 if all(_is_time(point[0]) for point in points[:20]) else 1
    return [{"time": point[at], "value": point[1 - at]} for point in points]


def _has_time(record: Any, depth: int = 0) -> bool:
    """Whether an object has a field named as a time, or a list holds one."""
    check_depth(depth)
    if not isinstance(record, dict):
        return isinstance(record, list) and any(map(_is_time, record))
    names = (name for name, item in record.items() if not isinstance(item, list))
    inner = (item for item in record.values() if isinstance(item, dict))
    return any(map(is_time_name, names)) or any(_has_time(item, depth + 1) for item in inner)


def _is_time(item: Any) -> bool:
    if isinstance(item, str):
        return kind_of(item) is Kind.TIME
    return isinstance(item, int | float) and item > _LEAST_EPOCH


def _labels(series: dict[str, Any]) -> dict[str, Any]:
    """All of an object but its lists."""
    kept = ((name, item) for name, item in series.items() if not isinstance(item, list))
    return {name: _labels(item) if isinstance(item, dict) else item for name, item in kept}


def _keyed_rows(value: dict[str, Any]) -> list[Any]:
    """Times, row numbers or identifiers as keys: of the records, or within each column."""
    key, rows_inside = _key_column(value), all(isinstance(row, dict) for row in value.values())
    if rows_inside and (key or (len(value) > _MOST_NAMED_PARTS and all(map(_has_time, value.values())))):
        return [{key or "key": at, **row} for at, row in value.items()]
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
    if not (isinstance(names, list) and isinstance(rows, list) and {*map(type, names)} <= {str, int}):
        return []
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        return []
    if isinstance(index := value.get("index"), list) and len(index) == len(rows):
        names, rows = ["index", *names], [[at, *row] for at, row in zip(index, rows, strict=True)]
    names = unique_names(map(str, names))
    return [dict(zip(names, row, strict=True)) for row in rows]


def _is_name(item: Any) -> bool:
    return isinstance(item, str) and not re.match(r"[-\d]", item)
