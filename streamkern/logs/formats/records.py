"""JSON Lines and other records to chunks, with a dotted path for each nested field."""

import ast
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from streamkern.logs.cells.text import Kind, kind_of
from streamkern.logs.formats.layout import is_comment
from streamkern.logs.formats.lines import LineBlock
from streamkern.logs.formats.prefixes import without_prefix
from streamkern.logs.formats.table import Chunk, Unread, excerpt, unnamed
from streamkern.logs.options import MAX_JSON_DEPTH, LogError, check_width

TOO_DEEP = f"the JSON is nested more than {MAX_JSON_DEPTH} deep, which is the limit"
_PYTHON_LITERAL = re.compile(rb"\{'.*\}$|\(-?[\d.]+(?:e[-+]\d+)?, .*\)$")
_ARROW_TYPES = {frozenset({str}): "string", frozenset({int}): "int64", frozenset({bool}): "bool"}
_ARROW_TYPES |= {frozenset({float}): "float64", frozenset({int, float}): "float64"}
_LONGEST_VECTOR = 64  # a longer list in a record is not taken as so many sensors


def check_depth(depth: int) -> None:
    if depth > MAX_JSON_DEPTH:
        raise LogError(TOO_DEEP)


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
        raise LogError(TOO_DEEP) from None


def record_in(line: bytes) -> Any:
    """The object or array that a line holds, or None."""
    line = line.strip().removesuffix(b",")
    try:
        if _PYTHON_LITERAL.match(line):  # a dict or a tuple as Python prints it
            line = orjson.dumps(ast.literal_eval(line.decode()), option=orjson.OPT_NON_STR_KEYS)
        return parse(line) if line[:1] in (b"{", b"[") else None
    except LogError:
        raise
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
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


def line_chunks(blocks: Iterable[LineBlock], paths: Sequence[str]) -> Iterator[Chunk]:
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
            talk = ((n, text) for n, text in others if text.strip() and not is_comment(text))
            unread = [Unread(n, f"not JSON: {excerpt(text)}") for n, text in talk]
            records, numbers = list(itertools.compress(records, good)), numbers[good]
        yield Chunk(columns_of(records, paths), numbers, unread)


def columns_of(records: list[Any], paths: Sequence[str] = ()) -> dict[str, pa.Array]:
    """Flatten records. A list of objects is opened only where one of `paths` leads into it."""
    if set(map(type, records)) != {dict}:
        records = list(map(as_object, records))
    columns: dict[str, pa.Array] = {}
    _flatten(records, "", 1, paths, columns)
    return columns


def as_object(record: Any) -> dict[str, Any]:
    if isinstance(record, list):
        check_width(len(record))
        return {unnamed(position): item for position, item in enumerate(record, 1)}
    return record if isinstance(record, dict) else {"value": record}


def _flatten(
    records: list[Any], prefix: str, depth: int, paths: Sequence[str], columns: dict[str, pa.Array]
) -> None:
    check_depth(depth)
    keys = dict.fromkeys(itertools.chain.from_iterable(records))
    check_width(len(columns) + len(keys))
    for key in keys:
        name = prefix + key.encode(errors="replace").decode()
        values: list[Any] = list(map(dict.get, records, itertools.repeat(key)))
        first = next(filter(None, values), None)
        if isinstance(first, str) and first.startswith('{"'):  # a payload that was kept as text
            values = [_unpacked(value) for value in values]
        types = set(map(type, values)) - {type(None)}
        opened = {dict} | ({list} if list in types and _opens(name, values, paths) else set())
        if types & opened:
            members = [_members(value) if type(value) in opened else {} for value in values]
            _flatten(members, name + ".", depth + 1, paths, columns)
            values = [None if type(value) in opened else value for value in values]
        if types - opened or not types:
            columns[name] = _array(values, types - opened)


def _unpacked(value: Any) -> Any:
    return (isinstance(value, str) and record_in(value.encode(errors="replace"))) or value


def _opens(name: str, values: list[Any], paths: Sequence[str]) -> bool:
    if any(path.startswith(name + ".") for path in paths):
        return True
    lists = [value for value in values if type(value) is list]
    items = set(map(type, itertools.chain.from_iterable(lists)))
    return max(map(len, lists)) <= _LONGEST_VECTOR and bool(items) and items <= {int, float, type(None)}


def _members(value: dict[str, Any] | list[Any]) -> dict[str, Any]:
    return value if isinstance(value, dict) else {str(index): item for index, item in enumerate(value)}


def _array(values: list[Any], types: set[type]) -> pa.Array:
    if kind := _ARROW_TYPES.get(frozenset(types or {str})):
        with suppress(pa.ArrowInvalid, OverflowError, UnicodeEncodeError):
            return pa.array(values, kind)
    return pa.array([None if value is None else _json_text(value) for value in values], pa.string())


def _json_text(value: Any) -> bytes:
    if isinstance(value, str | int):
        return str(value).encode(errors="replace")
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        raise LogError(TOO_DEEP) from None
