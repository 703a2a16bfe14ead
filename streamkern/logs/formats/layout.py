"""Finds the table among a file's first lines: its separator, its header and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from streamkern.logs.cells.text import Kind, kind_of
from streamkern.logs.formats.header import TYPED, Row, aligned, find_header, names_columns
from streamkern.logs.formats.prefixes import MARKED_STAMP, as_first_field, marked
from streamkern.logs.formats.table import unique_names, unnamed
from streamkern.logs.names import is_axis_name, is_time_name
from streamkern.logs.options import LogError, ReadOptions, check_width

COMMENT_MARKS = ("#", "//", "%")
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_WRAPPED = re.compile(r'(?m)^"((?:[^"\n]++|"")*+)"[,;]*$')
_BODY_ROWS = 40


class TextLayout(NamedTuple):
    names: tuple[str, ...]
    separator: str
    named: bool
    header: int  # the index of the header's line
    start: int  # and of the first line of data
    above: frozenset[str]  # lines that a restart may repeat
    rows: int  # how many lines were seen to fit
    purity: float  # the share of their text that is numbers and times
    wrapped: bool = False  # each whole line is quoted, by a spreadsheet that expected another separator
    spaced_stamps: bool = False  # a time and a space stand before each row


class Body(NamedTuple):
    """The usual width of the rows of data, and which of their columns are numbers or times."""

    width: int
    kinds: dict[int, Kind]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Body":
        data = [row for row in rows if any(kind_of(cell) in TYPED for cell in row[:64])]
        if headers := [n for n, row in enumerate(rows[:-2]) if _is_header(row, len(rows[-1]))]:
            data = [row for row in rows[headers[-1] :] if row in data] or data  # settings may stand above
        widths = Counter(map(len, data))
        width = max(sorted(widths, reverse=True), key=widths.__getitem__, default=0)  # a line may be torn
        check_width(width)
        kinds = {}
        for column in range(min(width, 64)):
            votes = Counter(kind_of(row[column]) for row in reversed(data) if len(row) == width)
            del votes[Kind.MISSING]
            if votes and (kind := votes.most_common(1)[0][0]) in TYPED:
                kinds[column] = kind
        return cls(width, kinds)

    def fits(self, row: Row) -> bool:
        """Whether a row is data: it has the time that the others have, or else starts as they do."""
        width, kinds = self
        found = {column: kind_of(row[column]) for column in kinds if column < len(row)}
        if Kind.TIME in kinds.values():
            untimed = len(row) == width and {*found.values()} == {Kind.MISSING, Kind.NUMBER}
            return untimed or (
                len(row) > (width > 1) and any(found[n] is kinds[n] is Kind.TIME for n in found)
            )
        telling = [kind for kind in found.values() if kind is not Kind.MISSING]
        if len(row) == width > 0 and not telling and row[0].strip().lower() in ("nan", "null", "unavailable"):
            return True
        extra = len(row) > width and any(kind_of(cell) in TYPED for cell in row[width:])
        return len(row) >= width and not extra and telling[:1] == [Kind.NUMBER]

    def first_row(self, rows: Sequence[Row], header: int | None) -> int | None:
        """The index of the first row of data. A `header` that was given is the first of the rows."""
        fitting = (index for index in range(bool(header), len(rows)) if self.fits(rows[index]))
        if (start := next(fitting, None)) is None or header is not None or self.width < 2:
            return start
        # Settings can look like data. Then a header follows, and they have labels or no header of their own.
        for index, row in enumerate(rows[: start + 30]):
            if index > start and _is_header(row, self.width) and not self.fits(row):
                later: int = next((later for later in fitting if later > index), start)
                upper, lower = kind_of(rows[start][0]), kind_of(rows[later][0])
                labelled = upper not in TYPED and lower not in (upper, Kind.TEXT)
                own = [one[0] for one in rows[max(0, start - 4) : start] if _is_header(one, self.width)]
                headed = own and (row[0] in own or any(rows[index - 1]))  # else a table of its own, set apart
                timed = any(map(is_time_name, row)) or is_axis_name(row[0])
                start = later if labelled or (timed and not headed) else start
        return start


def split(line: str, separator: str) -> list[str]:
    line = as_first_field(line, separator)
    if separator == " ":
        line = " ".join(line.split())
    if '"' in line:
        with suppress(csv.Error):
            return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(separator)


def unwrapped(text: str) -> str:
    return _WRAPPED.sub(lambda line: line[1].replace('""', '"'), text)


def is_comment(line: str) -> bool:
    line = line.lstrip(' "')
    return line.startswith(COMMENT_MARKS) and not re.match(r"#(N/A|NV|DIV/0!|VALUE!|NUM!|\d+[,;\t])", line)


def find_layout(lines: Sequence[str], options: ReadOptions) -> TextLayout | None:
    """The best reading of these lines as delimited text, if they hold any data."""
    hint = re.match(r'"?sep=(.)', lines[0]) if lines else None
    given = options.separator or (hint and hint[1])
    separators = [given] if given else [mark for mark in SEPARATORS if mark != options.decimal]
    best, best_score = None, 0.0
    for separator in separators:
        present = any(separator in line for line in lines[-_BODY_ROWS:])
        if given or separator == ";" or present:
            layout, score = _try(lines, separator, options.header)
            score -= 0.001 * (not present)  # any separator can split off a line's stamp
            if separator == " " and best and best.named and len(best.names) > 1:
                score /= 2  # spaces are as likely to lie inside cells
            if score > best_score:
                best, best_score = layout, score
    if not options.time_format and (stamped := list(map(marked, lines))) != list(lines):
        # Under a header with no name for one more column, the number after the space is part of the time.
        width = len(split(stamped[best.start], best.separator)) if best else 0
        is_spare = best and best.named and len(best.names) < width
        if not is_spare and (layout := find_layout(stamped, options)):
            return layout._replace(spaced_stamps=True)
    if best is None and (inner := unwrapped("\n".join(lines)).split("\n")) != list(lines):
        return (layout := find_layout(inner, options)) and layout._replace(wrapped=True)
    if best and best.separator == "," and len(best.names) > 1 and not given and options.header is None:
        _refuse_split_decimals(best, lines)
    return best


def _try(lines: Sequence[str], separator: str, header: int | None) -> tuple[TextLayout | None, float]:
    last = [line for line in lines if line.strip(separator + ' "') and not is_comment(line)][-_BODY_ROWS:]
    check_width(max((line.count(separator) for line in last if separator != " "), default=0))
    split_last = [split(line, separator) for line in last]
    body = Body.of(split_last)
    width = body.width
    rows = [[] if is_comment(line) else split(line, separator) for line in lines if width]
    talk = {n: row[1:] for n, row in enumerate(rows) if _is_stamped_talk(lines[n], separator)}
    start = body.first_row([[] if n in talk else row for n, row in enumerate(rows)], header)
    if start is None or (width == 1 and body.kinds[0] is Kind.TIME):
        return None, 0
    above = [
        ["time", *talk[n]] * (len(talk[n]) == width - 1 and names_columns(talk[n], rows[start][1:]))
        if n in talk
        else _header_cells(lines[n], separator, width)
        for n in range(start)
    ]
    if separator == " ":
        above[-30:] = aligned(lines[max(0, start - 30) : start + 1], above[-30:], width)
    quoted = lines[start].lstrip().startswith('"') or separator in " \t"
    place, names = find_header(above, rows[start], width, header, row_labels=quoted)
    open_quotes = [n for n in range(place + 1, start + 1) if lines[n].count('"') % 2]
    start = open_quotes[0] if len(open_quotes) == 2 else start  # the first row has a line break in a cell
    fitting = list(filter(body.fits, split_last))
    typed = sum(len(cell) for row in fitting for cell in row if kind_of(cell) in TYPED)
    purity = typed / max(1, sum(len(cell) for row in fitting for cell in row))
    exact = bool(names) and len(above[place]) >= width
    bonus = 0 if width == 1 else (0.5 * exact + 0.05) * (0.5 if separator == " " else 1)
    columns, repeatable = tuple(unique_names(names, width)), frozenset(lines[:start] if names else ())
    layout = TextLayout(columns, separator, bool(names), place, start, repeatable, len(fitting), purity)
    return layout, len(fitting) / len(last) * (purity + bonus)


def _is_stamped_talk(line: str, separator: str) -> bool:
    """A terminal puts its time before a banner and a header too."""
    return bool(MARKED_STAMP.match(line)) and {*map(kind_of, split(line, separator)[1:])} <= {Kind.TEXT}


def _is_header(row: Row, width: int) -> bool:
    return len(row) >= width and sum(kind_of(cell) is Kind.TEXT for cell in row) >= max(2, width - 1)


def _header_cells(line: str, separator: str, width: int) -> Row:
    """A header may be a comment, and may be spaced differently from its rows."""
    line = line if separator == ";" else line.removeprefix(";")
    is_hidden = is_comment(line) and line.strip("#" + separator)
    cells = split(line.lstrip(" #/%") if is_hidden else line, separator)
    if len(cells) == width or '"' in line or "=" in line:
        return cells
    line = line.strip().lstrip("#/% ")
    others = (re.split(pattern, line) for pattern in (r"\s{2,}|\t", r"\s+(?![\[(])", r"\s*[,;]\s*"))
    return next((row for row in others if len(row) == width and any(map(is_time_name, row))), cells)


def _refuse_split_decimals(layout: TextLayout, lines: Sequence[str]) -> None:
    """With commas both between fields and in numbers, the rows are wider than their header."""
    row, where = split(lines[layout.start], ","), f"line {layout.start + 1}"
    is_wider = layout.named and all(len(split(line, ",")) != len(row) for line in layout.above)
    if is_wider and layout.names[-1] == unnamed(len(row)) and re.search(r"(^|,)-?\d+,\d+$", ",".join(row)):
        raise LogError(f"{where} has more fields than the header; with decimal commas, separate fields by ;")
    if (
        layout.start == 1
        and not layout.named
        and names_columns(lines[:1], "0")
        and kind_of(lines[0]) is Kind.TEXT
    ):
        pairs = [re.fullmatch(r"(-?\d+),\d+", line) for line in lines[1:30] if line]
        if all(pairs) and (firsts := [int(pair[1]) for pair in pairs if pair]) != sorted(set(firsts)):
            raise LogError(
                f"{where}: {lines[1]!r} could be one number or two; give --decimal , or --separator ,"
            )
