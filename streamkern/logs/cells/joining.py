"""One text of a time from the several columns that it is spread over."""

from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from streamkern.logs.cells.text import trimmed
from streamkern.logs.formats.table import Chunk

MIDNIGHT = r"[T ]00:00:00(\.0+)?$"


def joiner(names: Sequence[str], widths: Sequence[int] = ()) -> Callable[[Chunk], pa.Array]:
    """Joins columns with spaces. The last ones, as many as `widths`, are digits to pad and run together."""

    def text_of(chunk: Chunk) -> pa.Array:
        if len(names) == 1 and pa.types.is_string(chunk[names[0]].type):
            return chunk[names[0]]
        parts = [
            _without_midnight(trimmed(chunk[name])) if len(names) > 1 else trimmed(chunk[name])
            for name in names
        ]
        if widths:
            digits = [
                pc.utf8_lpad(part, width, "0")
                for part, width in zip(parts[-len(widths) :], widths, strict=True)
            ]
            parts[-len(widths) :] = [pc.binary_join_element_wise(*digits, "")]
        return pc.binary_join_element_wise(*parts, " ")

    return text_of


def with_milliseconds(names: Sequence[str]) -> Callable[[Chunk], pa.Array]:
    """Joins columns of which the last counts the milliseconds within each second."""
    whole = joiner(names[:-1])
    return lambda chunk: pc.binary_join_element_wise(
        trimmed(whole(chunk)), pc.utf8_lpad(trimmed(chunk[names[-1]]), 3, "0"), "."
    )


def _without_midnight(text: pa.Array) -> pa.Array:
    """A spreadsheet adds midnight to a date."""
    return pc.replace_substring_regex(text, MIDNIGHT, "") if len(text) and len(text[0].as_py()) > 18 else text
