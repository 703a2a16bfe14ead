"""Finds the names of the columns among the rows above the data."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from streamkern.logs.cells.text import Kind, kind_of, unquoted
from streamkern.logs.names import is_axis_name, is_time_name

Row = Sequence[str]

TYPED = (Kind.NUMBER, Kind.TIME)
_BANNER = re.compile(r"\b(boot(ing|ed)?|ready|start(ing|ed)|init(iali[sz]\w+)?|setup|done|ok|0x\w+)\b", re.I)
_UNIT = re.compile(
    r"|[\[(].*[\])]|.{1,3}|.*[°%/].*|[ymdhs:./ -]+|deg.*|volts?|m?bar|sec.*|avg|smp", re.IGNORECASE
)


def header(above: Sequence[Row], first: Row, width: int, *, row_labels: bool = False) -> list[str] | None:
    """The names of the columns: the fullest row above the data that is not a row of units."""
    best, best_index, best_rank = None, 0, None
    for index, row in enumerate(above):
        cells = list(map(unquoted, row))
        while len(cells) > width and not cells[-1]:
            cells.pop()
        texts = {cell for cell in cells if kind_of(cell) is Kind.TEXT}
        timed = any(map(is_time_name, texts))
        numeric = any(kind_of(cell) in TYPED for cell in cells)
        if (
            not texts
            or 2 * sum(kind_of(cell) is Kind.TIME for cell in cells) > len(cells)  # each channel's start
            or (numeric and not (timed and len(cells) == width > 2))
            or not names_columns(cells, first)
        ):
            continue
        is_units = _is_units(cells)
        is_full = len(cells) == width or (len(cells) == width + 1 and is_axis_name(cells[0]))
        rank = (
            is_full and width <= 2 * sum(map(bool, cells)),  # a padded title is not a full row
            min(len(set(cells) - {""}) + timed, width),
            not is_units,
            timed,
            index * (not is_units),
        )
        if best_rank is None or rank > best_rank:
            best, best_index, best_rank = cells, index, rank
    if best is None:
        return None
    if len(best) == width:
        best = _with_tiers(best, above[:best_index], above[best_index + 1 :])
    return _widened(best, first, width, row_labels)


def _is_units(cells: Row) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in cells)


def _with_tiers(names: list[str], over: Sequence[Row], under: Sequence[Row]) -> list[str]:
    """Join a header of several rows, where one row alone does not tell the columns apart."""
    width = len(names)

    def tiers(rows: Sequence[Row]) -> list[list[str]]:
        full = itertools.takewhile(lambda row: len(row) == width, rows)
        return [list(map(unquoted, row)) for row in full]

    lowers = tiers(under)
    if lowers and not (_repeats(names) or all(names[1:])):  # merged cells over the names
        joined = _joined(_spread(names), lowers[0])
        if not _repeats(joined) and all(lowers[0][1:]) and not _is_units(lowers[0]):
            names = joined
    if lowers and (repeated := _repeats(names)):
        joined = _joined(
            names, [low * (name in repeated) for name, low in zip(names, lowers[0], strict=True)]
        )
        names = joined if not _repeats(joined) else names
    joined = names
    for upper in tiers(over[::-1]):
        # A data frame leaves the corner over its index empty in each row of its header.
        framed = joined is names and not (upper[0] or names[0]) and any(upper) and not _is_units(names)
        if not (framed or _repeats(joined)):
            break
        groups = [group * (not is_time_name(name)) for group, name in zip(_spread(upper), names, strict=True)]
        joined = _joined(groups, joined)
    names = names if _repeats(joined) else joined
    if lowers and is_time_name(lowers[-1][0]) and not any(lowers[-1][1:]):  # the index's name, on its own row
        names = [lowers[-1][0], *names[1:]]
    return names


def _repeats(names: Row) -> set[str]:
    return {name for name, count in Counter(names).items() if name and count > 1}


def _spread(groups: Row) -> list[str]:
    """A merged cell has its text in the first of its columns."""
    spread = list(groups)
    for column in range(1, len(spread)):
        spread[column] = spread[column] or spread[column - 1]
    return spread


def _joined(upper: Row, lower: Row) -> list[str]:
    return [" ".join(filter(None, dict.fromkeys(pair))) for pair in zip(upper, lower, strict=True)]


def names_columns(cells: Row, first: Row) -> bool:
    """Whether these cells could name the columns of that row, and are not a title or a banner."""
    used = max((position for position, cell in enumerate(first, 1) if cell.strip()), default=0)
    if len(cells) == 1:
        prose = len(re.sub(r"[\[(].*[\])]", "", cells[0]).split()) > 2 or re.search(
            r"[.!:=*]$|: |\d\.\d|\ufffd", cells[0]
        )
        return used == 1 and not prose and not _BANNER.search(cells[0])
    if any(re.search(r":0x|\.\.\.|\ufffd{2}", cell) for cell in cells):
        return False
    timed = any(map(is_time_name, cells))
    if not timed and _BANNER.search(" ".join(cells)):
        return False
    return len(first) + (len(first) > 1) >= len(cells) >= used - 1 or (
        timed and (len(cells) > len(first) > 1 or 2 * len(cells) >= used)
    )


def _widened(names: list[str], first: Row, width: int, row_labels: bool) -> list[str]:
    """Make up for a header that is shorter than the rows."""
    if len(names) == width - 1 and len(first) == width and first[-1].strip():
        kinds = [kind_of(cell) for cell in first]
        for column in range(width - 1):
            if kinds[column] is kinds[column + 1] is Kind.TIME:  # one name over a date and its time
                return [*names[: column + 1], f"{names[column]} (time)", *names[column + 1 :]]
        if row_labels and kinds[0] is not Kind.TIME and (kinds[1] is Kind.TIME or first[0].strip().isdigit()):
            return ["", *names]  # as R writes its tables
    return names + [""] * (width - len(names))
