"""Columns of cells to numbers."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamkern.logs.cells.text import MISSING_WORDS, filled, match_number, plain, trimmed
from streamkern.logs.formats.table import Chunk, Look, excerpt
from streamkern.logs.options import LogError, ReadOptions

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]

_SWITCHES = {"true": 1.0, "on": 1.0, "false": 0.0, "off": 0.0}
_ABSENT = MISSING_WORDS | {"m", "mm"}  # weather services' marks, which in a header are units
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 or 1.234: a fraction, or thousands


def _simple(mark: str) -> str:
    return rf"^[-+]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)?$"


def _proves(mark: str) -> str:
    """Matches a number whose decimal mark can only be this one."""
    other = "," if mark == "." else "."
    fraction = rf"\d*[{mark}](\d\d?|\d{{4,}})|(0?|\d{{4,}})[{mark}]\d+"
    grouped = rf"\d{{1,3}}([{other} \xa0']\d{{3}})+[{mark}]\d+|\d{{1,3}}([{other}]\d{{3}}){{2,}}"
    return rf"^[-+−]?({fraction}|{grouped})([^\d.,]|$)"


def decimal_mark(cells: pa.Array) -> str | None:
    """The decimal mark that most of the telling cells have, if any cell tells."""
    text = trimmed(cells if pa.types.is_string(cells.type) else cells[:0])
    votes = {mark: pc.match_substring_regex(text, _proves(mark)).true_count for mark in ".,"}
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def holds_numbers(cells: pa.Array) -> bool | None:
    """Whether a column is mostly numbers; None if it is empty so far."""
    sample = filled(cells, 100)
    telling = [cell.strip("()") for cell in sample if cell.lower() not in _ABSENT]
    if not telling:
        return True if {"nan", "unavailable"} & {cell.lower() for cell in sample} else None
    if pa.types.is_temporal(cells.type) or (all("," in cell for cell in telling) and _are_lists(telling)):
        return False
    if re.search(r"(?m)^0\d{7,}$", "\n".join(telling)):
        return False  # long digits that start with 0 name something
    if not re.search(r"[^-\d. ]", " ".join(telling)) and all(map(match_number, telling[:3])):
        return True
    units = Counter(found["unit"] for cell in telling if (found := match_number(cell)))
    words = {cell for cell in telling if not match_number(cell)}  # a meter's "OL", or a switch's states
    mixed = units[None] >= (2 if len(words) <= 2 else 10)
    return mixed or 2 * max(units.values(), default=0) >= len(telling)


def _are_lists(cells: Iterable[str]) -> bool:
    """Whether cells such as 118,119,118 are several readings each, rather than millions."""
    lists = [[*map(int, cell.split(","))] for cell in cells if re.fullmatch(r"\d{1,9}(,\d{1,9}){2,}", cell)]
    return 2 * sum(max(items) <= 1.2 * min(items) for items in lists) > len(lists)


class NumberColumn:
    """Reads one column. A unit written in its cells must be the same in all of them."""

    def __init__(self, name: str, rows: Chunk, options: ReadOptions, mark: str | None, look: Look) -> None:
        """`mark` is the decimal mark of the other columns."""
        self.name, self._log_mark, self._look = name, mark, look
        self._mark = options.decimal or decimal_mark(rows[name][:500])
        units = Counter(found["unit"] for cell in filled(rows[name], 9) if (found := match_number(cell)))
        self.unit = units.most_common(1)[0][0] if units else None
        self._missing_words = _ABSENT | {word.strip().lower() for word in options.missing}

    def read(self, chunk: Chunk) -> tuple[Floats, Rows]:
        """The values, NaN where missing, and the rows whose cell could not be read."""
        cells = chunk[self.name]
        if not (pa.types.is_string(cells.type) and (self._mark or self._log_mark) == ","):
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                return _floats(cells), chunk.lines[:0]
        text, mark = trimmed(cells), self._mark or ("" if self._log_mark == "," else ".")
        simple = pc.match_substring_regex(text, _simple(mark) if mark else r"^[-+]?\d+$")
        pointed = pc.replace_substring(text, ",", ".") if mark == "," else text
        values = _floats(pc.if_else(simple, pointed, None)).copy()
        rows = np.flatnonzero(np.isnan(values))
        encoded = text.take(rows).dictionary_encode()
        others, which = list(map(plain, encoded.dictionary.to_pylist())), encoded.indices.to_numpy()
        if not self._mark and (unclear := next(filter(self._is_unclear, others), None)):
            marks = (decimal_mark(one[self.name]) for one in self._look(chunk))
            self._mark = next(filter(None, marks), self._log_mark)
            if not self._mark:
                raise LogError(
                    f"line {chunk.lines[rows[np.argmax(which == others.index(unclear))]]}: "
                    f"{excerpt(unclear)} could have decimals or thousands; give --decimal , or --decimal ."
                )
        lists = _are_lists(others[:1000])
        numbers = [None if lists and cell.count(",") > 1 else self._number(cell) for cell in others]
        values[rows] = np.array(numbers, dtype=np.float64)[which]
        return values, rows[np.array([number is None for number in numbers], dtype=bool)[which]]

    def _is_unclear(self, cell: str) -> bool:
        digits = found["digits"] if (found := match_number(cell)) else ""
        return bool(_GROUPED.fullmatch(digits)) and ("," in digits or self._log_mark == ",")

    def _number(self, cell: str) -> float | None:
        if cell.lower() in self._missing_words:
            return math.nan
        found = match_number(re.sub(r"^\((\d+)\)$", r"-\1", cell))
        if found is None or found["unit"] not in (None, self.unit):
            return _SWITCHES.get(cell.lower())
        digits, last = found["digits"], max(".,", key=found["digits"].rfind)
        mark = self._mark or "." if _GROUPED.fullmatch(digits) else last * (digits.count(last) == 1)
        kept = "".join("." if char == mark else char for char in digits if char == mark or char.isdigit())
        return float(found["sign"] + kept + (found["power"] or ""))


def _floats(cells: pa.Array) -> Floats:
    values: Floats = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values
