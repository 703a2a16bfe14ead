"""What a terminal, a logging library or a subscriber writes before each message: a time, a level, a topic."""

import re
from functools import lru_cache

from streamkern.logs.cells.calendars import zone_minutes
from streamkern.logs.cells.spellings import ZEROED
from streamkern.logs.cells.text import Kind, kind_of

_STAMP = r"(?:[-\d./]{8,10}[T ])?\d\d?:\d\d:\d\d(?:[.,]\d+)?+(?:Z|[-+]\d\d:?\d\d)?"
# A time that is set off from its row by a mark: [time], (time), "time: " or "time -> ".
MARKED_STAMP = re.compile(
    r"(?m)^ *(?:\[ *(\d[-\d:.,/T +Z]{0,40}+(?<!,)(?:[AP]M)?)\]:?"
    r"|\((\d{9,}\.\d+|\d+\.\d{6})\)"  # a shorter (1.50) is an accountant's negative
    rf"|({_STAMP})(?::| -?>)) +(?![,;|\t ])"
)
_OFFSET_OR_DECIMAL_COMMA = r"-(?:0\d|1[0-2]:?[03]0\b)|-?\d+,\d+$"
_SPACED_STAMP = re.compile(rf"(?m)^({_STAMP}) (?!{_OFFSET_OR_DECIMAL_COMMA})(?=-?[\d.]+[,;\t])")
_AFTER_TIME = re.compile(r"[\])]?(?:\s*-?>\s*|:?[\s,;|]+(?:[-|] )?)|[\])]")
_LAST_WORD = re.compile(r" (?![ap]m$|mes?z$)([a-z]+)$")
_UPTIME = re.compile(r"[A-Z] \((\d+)\) ")  # a log level, and the milliseconds since boot
_LEVEL = re.compile(r"(?<![^\s\[])\[?(?:INFO|DEBUG) *\]?(?:[-:|\s]+|$)")
_LONGEST_PREFIX = 64


def as_first_field(text: str, separator: str) -> str:
    """Lines in which a time that was put before the row has become a field like the others."""

    def field(found: re.Match[str]) -> str:
        stamp = found[found.lastindex or 0]
        return (f'"{stamp}"' if separator in stamp else stamp) + separator

    return MARKED_STAMP.sub(field, text)


def marked(text: str) -> str:
    """With a mark after each time that only a space sets off from a row with another separator."""
    return _SPACED_STAMP.sub(r"\1: ", text)


def without_prefix(line: str) -> tuple[dict[str, str], str]:
    """A line's leading time under a column's name, if it has one; and the rest, less its log level."""
    if uptime := _UPTIME.match(line):
        return {"time_ms": uptime[1]}, line[uptime.end() :]
    start, end, rest = _time_span(line[:_LONGEST_PREFIX].translate(ZEROED))
    return {"time": line[start:end]} if end else {}, _LEVEL.sub("", line[rest:], count=1)


@lru_cache(maxsize=4096)
def _time_span(shape: str) -> tuple[int, int, int]:
    """Where the longest leading time or number starts and ends, and where the message starts."""
    start = len(shape) - len(shape.lstrip(" [("))
    for gap in reversed(list(_AFTER_TIME.finditer(shape, start))):
        stamp = shape[start : gap.start()]
        if kind_of(stamp) is Kind.TIME or re.fullmatch(r"0+(\.0+)?", stamp):
            word = _LAST_WORD.search(stamp.lower())
            if not word or zone_minutes(word[1]) is not None:  # "left" is spelt like a zone
                return start, gap.start(), gap.end()
    return 0, 0, 0
