"""Columns of cells to numbers."""

import math
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamkern.logs.cells.ambiguity import Ambiguity
from streamkern.logs.cells.codes import CodeFinder, without
from streamkern.logs.cells.text import MISSING_WORDS, filled, match_number, plain, trimmed
from streamkern.logs.formats.table import Chunk, excerpt
from streamkern.logs.options import ReadOptions

Floats = NDArray[np.float64]
Rows = NDArray[np.int64]

_NO_ROWS = np.empty(0, np.int64)
_DEFAULT_MISSING = ("-9999", "-9999.9")
_SWITCHES = {"true": 1.0, "on": 1.0, "false": 0.0, "off": 0.0}
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234 or 1.234: a fraction, or thousands


def _simple(mark: str) -> str:
    return rf"^[-+]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)?$"


def _proves(mark: str) -> str:
    """Matches a number whose decimal mark can only be this one."""
    other = "," if mark == "." else "."
    fraction = rf"\d*[{mark}](\d\d?|\d{{4,}})|(0?|\d{{4,}})[{mark}]\d+"
    grouped = rf"\d{{1,3}}([{other} \xa0']\d{{3}})+[{mark}]\d+|\d{{1,3}}([{other}]\d{{3}}){{2,}}"
    return rf"^[-+−]?({fraction}|{grouped})([^\d.,]|$)"


def decimal_mark(columns: Iterable[pa.Array]) -> str | None:
    """The decimal mark that most of the telling cells have, if any cell tells."""
    votes: Counter[str] = Counter()
    for cells in columns:
        if pa.types.is_string(cells.type):
            text = trimmed(cells)
            votes.update({mark: pc.match_substring_regex(text, _proves(mark)).true_count for mark in ".,"})
    return votes.most_common(1)[0][0] if votes.total() else None


def holds_numbers(cells: pa.Array) -> bool | None:
    """Whether a column is mostly numbers; None if it is empty so far."""
    sample = filled(cells, 100)
    if not sample:
        return None
    telling = [cell for cell in sample if cell.lower() not in MISSING_WORDS]
    if not telling:
        return True if {"nan", "unavailable"} & {cell.lower() for cell in sample} else None
    if pa.types.is_temporal(cells.type) or (_are_lists(telling) and all("," in cell for cell in telling)):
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

    def __init__(
        self,
        name: str,
        sample: Chunk,
        options: ReadOptions,
        log_mark: str | None,
        codes: dict[str, list[float]] | None = None,
    ) -> None:
        """`log_mark` is what the other columns use. `codes` has those found so far, by column."""
        self.name = name
        self._mark = options.decimal or decimal_mark([sample[name][:500]])
        self._log_mark = log_mark
        units = Counter(found["unit"] for cell in filled(sample[name], 9) if (found := match_number(cell)))
        self.unit = units.most_common(1)[0][0] if units else None
        named = options.missing or _DEFAULT_MISSING
        self._missing_words = MISSING_WORDS | {word.strip().lower() for word in named}
        given = [float(word.replace(",", ".")) for word in named if re.match(_simple(".,"), word)]
        self._missing_codes = {*given, *(float(np.float32(code)) for code in given if abs(code) < 3e38)}
        self._finder = None if options.missing or codes is None else CodeFinder(name, codes)

    @property
    def codes(self) -> list[float]:
        """Those that its values have shown."""
        return self._finder.found if self._finder else []

    def read(self, chunk: Chunk) -> tuple[Floats, Rows]:
        """The values, NaN where missing, and the rows whose cell could not be read."""
        values, unreadable = self.read_exactly(chunk)
        values = without(values, self._missing_codes)
        return self._finder.cleaned(values) if self._finder else values, unreadable

    def read_exactly(self, chunk: Chunk) -> tuple[Floats, Rows]:
        """The same, without taking any number as a code for missing."""
        cells = chunk[self.name]
        is_text = pa.types.is_string(cells.type)
        if not (is_text and (self._mark or self._log_mark) == ","):
            try:
                return _floats(cells), _NO_ROWS
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                pass
        return self._read_text(trimmed(cells))

    def _read_text(self, text: pa.Array) -> tuple[Floats, Rows]:
        mark = self._mark or ("" if self._log_mark == "," else ".")
        simple = pc.match_substring_regex(text, _simple(mark) if mark else r"^[-+]?\d+$")
        pointed = pc.replace_substring(text, ",", ".") if mark == "," else text
        values = _floats(pc.if_else(simple, pointed, None)).copy()
        rows = np.flatnonzero(np.isnan(values))
        others = text.take(rows).dictionary_encode()
        which = others.indices.to_numpy()
        numbers: list[float | None] = []
        cells = list(map(plain, others.dictionary.to_pylist()))
        lists = _are_lists(cells[:1000])
        for cell in cells:
            try:
                numbers.append(None if lists and cell.count(",") > 1 else self._number(cell))
            except _TwoReadings:
                question = (
                    f"{excerpt(cell)} could have decimals or thousands; give --decimal , or --decimal ."
                )
                raise Ambiguity(int(rows[np.argmax(which == len(numbers))]), question, self._settle) from None
        values[rows] = np.array(numbers, dtype=np.float64)[which]
        return values, rows[np.array([number is None for number in numbers], dtype=bool)[which]]

    def _number(self, cell: str) -> float | None:
        if cell.lower() in self._missing_words:
            return math.nan
        found = match_number(re.sub(r"^\((\d+)\)$", r"-\1", cell))
        if found is None or found["unit"] not in (None, self.unit):
            return _SWITCHES.get(cell.lower())
        digits = re.sub("[ ']", "", found["digits"])
        if _GROUPED.fullmatch(digits) and digits == found["digits"]:
            if self._mark is None and ("," in digits or self._log_mark == ","):
                raise _TwoReadings
            mark = self._mark or "."
        else:
            last = max(".,", key=digits.rfind)
            mark = last if digits.count(last) == 1 else ""
        kept = "".join("." if char == mark else char for char in digits if char == mark or char.isdigit())
        return float(found["sign"] + kept + (found["power"] or ""))

    def _settle(self, chunks: Iterable[Chunk]) -> bool:
        for chunk in chunks:
            if mark := decimal_mark([chunk[self.name]]):
                self._mark = mark
                return True
        self._mark = self._log_mark
        return self._mark is not None


class _TwoReadings(Exception):
    pass


def _floats(cells: pa.Array) -> Floats:
    values: Floats = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values
