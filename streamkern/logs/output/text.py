"""Columns as the text of CSV and JSON, made without a Python loop over rows."""

from collections.abc import Callable, Sequence

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from streamkern.declarations.times import EPOCH_UNITS
from streamkern.logs.cells.text import as_text

_FORMULA = r"^\s*[=@]|^[\t\r]|^\s*[-+]"
_PLAIN = r'^(-[\d.]+|[^-+=@\s",;][^",;\t\r\n]*|)$'
_HARMLESS = r"^\s*[-+]+[\d.,\s]*([eE][-+]?\d+)?\s*$"  # numbers, and dashes for missing ones


def numbers(columns: Sequence[pa.Array], separator: str = ",", null: str = "") -> pa.Array:
    """Each row's floats, joined: the shortest text that reads back exactly. orjson is 4x Arrow at this."""
    rows = np.column_stack([column.to_numpy(zero_copy_only=False) for column in columns])
    text = orjson.dumps(rows, option=orjson.OPT_SERIALIZE_NUMPY)  # [[1.5,2.0],[null,3.0]]
    if null != "null" and b"n" in text:
        text = text.replace(b"null", null.encode())
    if separator != ",":
        text = text.replace(b",", separator.encode())
    # Cut into pieces, of which every other one is a row and the rest are the brackets between rows.
    starts = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("["))[1:] + 1
    offsets = np.column_stack([starts, np.append(starts[1:] - 3, len(text) - 2)]).astype(np.int32)
    pieces = pa.StringArray.from_buffers(offsets.size - 1, pa.py_buffer(offsets), pa.py_buffer(text))
    return pieces.take(np.arange(0, len(pieces), 2))


class IsoTimes:
    """ISO 8601 with as many decimals as the times so far have needed, so that rows look alike."""

    def __init__(self) -> None:
        self._unit = "s"

    def __call__(self, times: pa.Array) -> pa.Array:
        ticks = times.cast(pa.timestamp("ns", times.type.tz), safe=False).view(pa.int64())
        known = ticks.drop_null().to_numpy()
        finer = [unit for unit, size in EPOCH_UNITS.items() if size <= EPOCH_UNITS[self._unit]]
        self._unit = next(unit for unit in finer if not (known % EPOCH_UNITS[unit]).any())
        text = pc.divide(ticks, EPOCH_UNITS[self._unit]).view(pa.timestamp(self._unit)).cast(pa.string())
        valid, offsets, data = text.buffers()
        characters = np.frombuffer(data, np.uint8).copy()
        characters[characters == ord(" ")] = ord("T")
        text = pa.StringArray.from_buffers(len(text), offsets, pa.py_buffer(characters), valid)
        return pc.binary_join_element_wise(text, "Z", "") if times.type.tz else text


def clock_numbers(times: pa.Array, null: str = "") -> pa.Array:
    """Numeric times as they were written: 12 and 12.5, not 12.0."""
    if not pa.types.is_floating(times.type):
        return times.cast(pa.string())
    text = numbers([times], null=null)
    return pc.if_else(
        pc.ends_with(text, ".0"), pc.binary_slice(text.view(pa.binary()), 0, -2).view(pa.string()), text
    )


def csv_cells(cells: pa.Array, separator: str) -> pa.Array:
    """Quoted where needed, and with an apostrophe before what a spreadsheet would run as a formula."""
    text = as_text(cells).fill_null("")
    if not pc.match_substring_regex(text, _PLAIN).false_count:
        return text
    risky = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS))
    text = pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
    text = pc.replace_substring_regex(
        text, r"([;\t\r\n]\s*)([=@]|[+-][\d.,\s]*[^\d.,\s;])", r"\1'\2"
    )  # where ; splits cells
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, rf'["{separator};\r\n]'), quoted, text)


def json_values(cells: pa.Array, iso: Callable[[pa.Array], pa.Array]) -> pa.Array:
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return json_values(cells.dictionary, iso).take(cells.indices)
    if pa.types.is_floating(kind):
        return numbers([cells], null="null")
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return cells.cast(pa.string()).fill_null("null")
    text = iso(cells) if pa.types.is_timestamp(kind) else as_text(cells)
    if pa.types.is_timestamp(kind) or not pc.match_substring_regex(text, r'["\\\x00-\x1f]').true_count:
        return pc.binary_join_element_wise('"', text, '"', "").fill_null("null")
    return pa.array([orjson.dumps(cell) for cell in text.to_pylist()], pa.string())


def joined(parts: Sequence[pa.Array | str], separator: str) -> pa.Buffer:
    """The parts of each row joined, and the rows end to end."""
    lines = pc.binary_join_element_wise(*parts, separator)
    _, offsets, data = lines.buffers()
    return data[: np.frombuffer(offsets, np.int32)[len(lines)]]
