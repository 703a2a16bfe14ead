"""Finds the names of the columns: in the rows that sit right above the data."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from streamkern.declarations.times import PACKED_DATE
from streamkern.logs.cells.text import Kind, kind_of, unquoted
from streamkern.logs.names import is_axis_name, is_time_name

Row = Sequence[str]

TYPED = (Kind.NUMBER, Kind.TIME)
_BANNER = re.compile(r"\b(boot(ing|ed)?|ready|start(ing|ed)|init(iali[sz]\w+)?|setup|done|ok|0x\w+)\b", re.I)
_UNIT = re.compile(
    r"|[\[(].*[\])]|.{1,3}|.*[°%/].*|[ymdhs:./ -]+|deg.*|volts?|m?bar|sec.*|avg|smp", re.IGNORECASE
)


def find_header(
    above: Sequence[Row], first: Row, width: int, given: int | None, *, row_labels: bool = False
) -> tuple[int, list[str]]:
    """Its index, and the names; none if there is no header. One that was `given` is the first of the rows."""
    if given is not None:
        return 0, _widened([*map(unquoted, above[0])][:width], first, width, row_labels) if given else []
    rows = {index: [*map(unquoted, above[index])] for index in range(max(0, len(above) - 30), len(above))}
    ranks: dict[int, tuple[int, ...]] = {}
    for index, cells in reversed(rows.items()):
        while len(cells) > width and not cells[-1]:
            cells.pop()
        if rank := _rank(cells, first, width):
            ranks[index] = (*rank, index * rank[3])
        elif any(full and (named or timed) for full, _, _, named, timed, _ in ranks.values()):
            break  # whatever stands above this line is not the header
    if not ranks:
        return 0, []
    best = max(sorted(ranks), key=ranks.__getitem__)
    if len(names := rows[best]) == width:
        tiers = [rows[n] for n in rows if n < best][::-1], [rows[n] for n in rows if n > best]
        over, under = ([*itertools.takewhile(lambda row: len(row) == width, one)] for one in tiers)
        names = _with_tiers(names, over, under)
    return best, _widened(names, first, width, row_labels)


def _rank(cells: Row, first: Row, width: int) -> tuple[bool, bool, int, bool, bool] | None:
    """Is it full? Is a time's name over a time? How many names has it? More than units? A time's name?"""
    kinds = [kind_of(cell) for cell in cells]
    timed = [n for n, cell in enumerate(cells) if kinds[n] is Kind.TEXT and is_time_name(cell)]
    numeric = any(kind in TYPED for kind in kinds) and not (timed and len(cells) == width > 2)
    starts = 2 * kinds.count(Kind.TIME) > len(cells)  # of each channel
    if numeric or starts or Kind.TEXT not in kinds or not names_columns(cells, first):
        return None
    is_full = len(cells) - width in (0, is_axis_name(cells[0])) and width <= 2 * sum(map(bool, cells))
    under = [cell.strip() for n, cell in enumerate(first) if n in timed]
    dated = any(kind_of(cell) is Kind.TIME or PACKED_DATE.fullmatch(cell) for cell in under)
    return is_full, dated, min(len({*cells} - {""}) + bool(timed), width), not _is_units(cells), bool(timed)


def aligned(lines: Sequence[str], rows: Sequence[Row], width: int) -> list[Row]:
    """In columns that are padded with spaces, a short row's words go to the columns that they stand over."""
    placed, columns = list(rows), list[tuple[int, int]]()
    for index, line in reversed(list(enumerate(lines))):
        words = list(re.finditer(r"\S+", line))
        if len(words) == width and (not columns or line.count("  ")):
            columns = [word.span() for word in words]
        elif columns and index < len(rows) and 2 * len(words) >= width - 2 and "  " in line.strip():
            cells = [""] * width
            for word in words:
                overlaps = [min(end, word.end()) - max(start, word.start()) for start, end in columns]
                cells[overlaps.index(max(overlaps))] += " " + word[0]
            if len(words) <= 1.2 * sum(map(bool, cells)) and not re.search(r"[:=]", line):
                placed[index] = cells
    return placed


def _is_units(cells: Row) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in cells)


def _with_tiers(names: list[str], over: Sequence[Row], under: Sequence[Row]) -> list[str]:
    """Join a header of several rows. Both lists start next to the names."""
    if under and not (_repeats(names) or all(names[1:])):  # merged cells over the names
        joined = _joined(names, under[0])
        names = joined if not _repeats(joined) and all(under[0][1:]) and not _is_units(under[0]) else names
    if under and (repeated := _repeats(names)):
        joined = _joined(names, [low * (name in repeated) for name, low in zip(names, under[0], strict=True)])
        names = names if _repeats(joined) else joined
    joined = names
    for upper in over:
        # A row with nothing over the times and something over the rest is part of the names.
        measured = [top * (not is_time_name(name)) for top, name in zip(upper, names, strict=True)]
        filled = sum(map(bool, upper)) > (
            sum(not is_time_name(name) for name in names) / 2 if names[0] else 0
        )
        if not (_repeats(joined) or (joined is names and not upper[0] and filled and not _is_units(names))):
            break
        joined = _joined(measured, joined)
    names = joined if len(_repeats(joined)) < max(1, len(_repeats(names))) else names
    if under and is_time_name(under[-1][0]) and not any(under[-1][1:]):  # the index's name, on its own row
        names = [under[-1][0], *names[1:]]
    return names


def _repeats(names: Row) -> set[str]:
    return {name for name, count in Counter(names).items() if name and count > 1}


def _joined(upper: Row, lower: Row) -> list[str]:
    """Where names would repeat, the upper cells are merged ones, with their text in the first column."""
    spread = list(itertools.accumulate(upper, lambda last, top: top or last, initial=""))[1:]
    plain, merged = (
        [" ".join(filter(None, dict.fromkeys(pair))) for pair in zip(tops, lower, strict=True)]
        for tops in (upper, spread)
    )
    return merged if len(_repeats(merged)) < len(_repeats(plain)) else plain


def names_columns(cells: Row, first: Row) -> bool:
    """Whether these cells could name the columns of that row, and are not a title or a banner."""
    used = max((position for position, cell in enumerate(first, 1) if cell.strip()), default=0)
    if len(cells) == 1:
        words = re.sub(r"[\[(].*[\])]", "", cells[0]).split()
        is_prose = len(words) > 2 or re.search(r"[.!:=*]$|: |\d\.\d|\\x", cells[0])
        return used == 1 and not is_prose and not _BANNER.search(cells[0])
    timed, line = any(map(is_time_name, cells)), " ".join(cells)
    if re.search(r":0x|\.\.\.|\\x\w\w", line) or (not timed and _BANNER.search(line)):
        return False
    roughly = timed and (len(cells) > len(first) > 1 or 2 * len(cells) >= used)
    return roughly or len(first) + (len(first) > 1) >= len(cells) >= used - 1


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
