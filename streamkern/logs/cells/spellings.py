"""Where the time of day lies in a cell.

That is found for the cell's *shape*, its text with every digit turned to 0. A column has few shapes, and
few dates once its times of day are cut out, so the libraries that read dates are seldom called.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from streamkern.logs.cells import calendars

ZEROED = str.maketrans("123456789", "000000000")
# H M S as in strftime, f a fraction, D elapsed days, zH and zM an offset.
_FRACTION = r"(?:[.,](?P<f>0+))?"
_CLOCK = (
    r"(?:(?<![0:+])|(?<=/0000:))(?P<H>0{1,3}):(?P<M>00?)(?::(?P<S>00?))?(?:[.,:](?P<f>0+))?"
    r"(?: ?(?P<half>[ap])(?:\.? ?m\b\.?|$))?"
)
_ZONE = (
    r"(?: ?(?P<zone>z|utc|mes?z|[a-z]{2,3}t)\b)?(?: ?(?P<sign>[-+])(?P<zH>00?)(?::?(?P<zM>00))?)?"
    r"(?: \([a-z ]+\)| utc|\[[\w/]+\])?"
)
_PACKED_CLOCK = re.compile(
    r"(?:(?<=^0{8})|(?<=[-/.]00)[t_ ]|(?<=0{4})[t_ ]|(?<=-00-00)-|(?<=^0{8})[-:])(?P<H>00)"
    r"(?:[-._h]?(?P<M>00)(?:[-._]?(?P<S>00)(?:[.,]?(?P<f>0{3,9}))?)?)?(?P<zone>z)?$"
)
_ELAPSED = (
    rf"(?P<minus>-)?(?P<D>0{{1,4}})(?P<elapsed> days?,? \+?|\.)(?P<H>00?):(?P<M>00):(?P<S>00){_FRACTION}",
    r"(?P<elapsed>p)(?:(?P<D>0{1,4})d)?t(?=0)(?:(?P<H>0{1,5})h)?(?:(?P<M>0{1,7})m)?"
    rf"(?:(?P<S>0{{1,9}}){_FRACTION}s)?",
)
_FORMAT_CLOCK = re.compile(r"%[HI]:%M(?P<S>:%S)?(?P<f>[.,:]%f)?(?: ?%p)?(?P<zone> ?%[zZ])?(?!.*%[pZ])")
_INTERVAL_END = re.compile(r"(?: [-–] |^/(?:\d{4}-\d\d-\d\dt|p)|^-\d\d?:\d\d$).*", re.IGNORECASE)
_AROUND_DATE = re.compile(
    r"^[\[ ]*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?|(?:[-_,:@ \]]|(?<=\d)t| at)*$"
)


class Spelling(NamedTuple):
    spans: dict[str, tuple[int, int]]  # where each field's digits lie, in bytes
    words: dict[str, str]
    cut: tuple[int, int] = (0, 0)  # the characters of the time of day and its zone
    has_date: bool = True
    rest_format: str | None = None  # of what is left

    @property
    def zone_minutes(self) -> int | None:
        """The named zone's offset; 0 if there is only a numeric one; None if the time is local."""
        if "sign" in self.words or "zone" not in self.words:
            return 0 if "sign" in self.words else None
        return calendars.zone_minutes(self.words["zone"])

    def rest(self, cell: str) -> str:
        """The cell without its time of day."""
        before, after = cell[: self.cut[0]], cell[self.cut[1] :]
        if self.rest_format is not None:
            return before + "@" * bool(self.spans) + after
        return _AROUND_DATE.sub("", f"{before} {_INTERVAL_END.sub('', after)}".lower())


@lru_cache(maxsize=1 << 15)
def rest_of(cell: str, time_format: str | None) -> tuple[str, str | None]:
    """What is left of a cell without its time of day, and the format of that."""
    return (one.rest(cell), one.rest_format) if (one := spelling_of(cell, time_format)) else ("", None)


def spelling_of(cell: str, time_format: str | None = None) -> Spelling | None:
    return _of_shape(cell.translate(ZEROED).lower(), time_format) if len(cell) <= 70 else None


@lru_cache(maxsize=4096)
def _of_shape(shape: str, time_format: str | None) -> Spelling | None:
    if time_format:
        return _by_format(shape, calendars.standard_format(time_format))
    for pattern in _ELAPSED:
        if elapsed := re.fullmatch(pattern, shape):
            return _located(elapsed)._replace(has_date=False)
    is_span = re.fullmatch(r"00?:00-00?:00", shape)  # 13:00-13:15 has no offset
    clock = re.search(_CLOCK + _ZONE * (not is_span), shape)
    for spelling in map(_located, [clock] if clock else [None, _PACKED_CLOCK.search(shape)]):
        if clock and not spelling.rest(shape):
            return spelling._replace(has_date=False)
        example = spelling.rest(shape).replace("0", "1").replace("1111", "2011", 1)
        if calendars.midnight_of(example) is not None:
            return spelling
    return None


def _by_format(shape: str, time_format: str) -> Spelling:
    """A format with the usual time of day leaves only its date to `strptime`."""
    usual = _FORMAT_CLOCK.search(time_format)
    clock = usual and re.search(_CLOCK + _ZONE * bool(usual["zone"]), shape)
    if not (usual and clock and all(bool(usual[field]) == bool(clock[field]) for field in "Sf")):
        usual = re.search(r"%H\w?\W?%M(\w?\W?%S(\W%f)?)?$", time_format)  # with other marks, at the end
        pattern = usual and re.sub("%([HMS])", r"(?P<\1>00)", re.escape(usual[0]).replace("%f", "(?P<f>0+)"))
        clock = re.search(pattern + "$", shape) if pattern else None
    if not (usual and clock):
        return Spelling({}, {}, (0, 0), calendars.has_date(time_format), time_format)
    rest = time_format.replace(usual[0], "@")
    return _located(clock)._replace(has_date=calendars.has_date(rest), rest_format=rest)


def _located(match: re.Match[str] | None) -> Spelling:
    spelling = Spelling({}, {}, match.span() if match else (0, 0))
    for name, text in match.groupdict().items() if match else ():
        if match and text and text[0] == "0":
            start = len(match.string[: match.start(name)].encode())
            spelling.spans[name] = (start, start + len(text))
        elif text:
            spelling.words[name] = text
    return spelling
