"""Single cells of text: what they hold, and the same in Arrow."""

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamkern.logs.cells.spellings import spelling_of

MISSING_WORDS = frozenset(
    re.split(
        r"\|",
        "|-|--|---|----|–|—|.|?|*|**|***|na|n/a|n.a.|nan|-nan|+nan|null|none|nil|nat|<na>|\\n|unavailable|"
        "unknown|undefined|missing|no data|inf|-inf|+inf|infinity|-infinity|ovf|"
        "#n/a|#nv|#div/0!|#value!|#num!",
    )
)
NUMBER = re.compile(
    r"(?P<sign>[-+]?)[$€£]?(?P<digits>\d{1,3}(?:[ ']\d{3})+(?:[.,]\d+)?|\d[\d.,]*(?<!,)|[.,]\d+)"
    r"(?P<power>[eE][-+]?\d+)?\s?(?P<unit>(?:[^\W\d_]|[%°$€£]|['*](?=[CF]))(?:[^\W\d_]|[%°/·]){0,7}[23]?)?"
)
_NEGATIVE = re.compile(r"\(([\d.,]*[.,]\d+)\)|([\d.,]+)-")  # as accountants write it
_QUOTED = re.compile(r"""=?"([^"]*)"|'([^']*)'""")
# A time that needs --time-format.
_TIME_LIKE = re.compile(r"([A-Z][a-z]{2} +)?\d+([-/:T _]\d+)+:\d\d(:\d\d)?")
_DIGITS = re.compile(r"\d*[.,]?\d*|\d{1,3}((,\d{3}){1,3}(\.\d*)?|(\.\d{3}){1,3}(,\d*)?)")


class Kind(Enum):
    MISSING = auto()
    NUMBER = auto()
    TIME = auto()
    TEXT = auto()


def plain(cell: str) -> str:
    """A cell without its padding, spreadsheet quoting and typographic forms."""
    return unquoted(unicodedata.normalize("NFKC", cell).replace("−", "-"))


def unquoted(cell: str) -> str:
    """A cell without its padding, or the quotes of "name", 'name' and ="name"."""
    cell = cell.strip()
    quoted = _QUOTED.fullmatch(cell) if cell.endswith(('"', "'")) else None
    return quoted[1] or quoted[2] or "" if quoted else cell


def match_number(cell: str) -> re.Match[str] | None:
    """The parts of a number, with any unit written beside it."""
    if negative := _NEGATIVE.fullmatch(cell):
        cell = "-" + (negative[1] or negative[2])
    found = NUMBER.fullmatch(cell) if len(cell) < 400 else None
    return found if found and _DIGITS.fullmatch(found["digits"].replace(" ", "").replace("'", "")) else None


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> Kind:
    cell = plain(cell)
    if cell.lower() in MISSING_WORDS:
        return Kind.MISSING
    if match_number(cell):
        return Kind.NUMBER
    return Kind.TIME if spelling_of(cell) or (len(cell) < 32 and _TIME_LIKE.fullmatch(cell)) else Kind.TEXT


def as_text(cells: pa.Array) -> pa.Array:
    """Any column as strings."""
    try:
        return cells if pa.types.is_string(cells.type) else cells.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], pa.string())


def trimmed(cells: pa.Array) -> pa.Array:
    """Any column as strings without padding or quotes, and with no nulls."""
    text = pc.utf8_trim(as_text(cells), " \t\"'=\xa0")
    return text.fill_null("") if text.null_count else text


def filled(cells: pa.Array, count: int) -> list[str]:
    """Up to `count` cells that are not empty, spread over the column."""
    if pa.types.is_string(cells.type):
        cells = cells.filter(pc.not_equal(trimmed(cells), ""))
    cells = cells.drop_null() if cells.null_count else cells
    some = as_text(cells.take(np.arange(0, len(cells), len(cells) // count + 1))).to_pylist()
    return list(map(plain, some)) if re.search(r"[^\d.-]", "".join(some), re.ASCII) else some
