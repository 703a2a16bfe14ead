"""The ways to spell a time.

A spelling is found for a cell's *shape*, its text with every digit turned to 0. A column has few
shapes, so each is matched once, and says where the digits of each field lie.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from streamkern.logs.options import LogError

_MONTHS = (
    *("jan ene gen", "feb fév fev", "mar mär mrz mrt", "apr avr abr", "may mai mei mag", "jun juin giu"),
    *("jul juil lug", "aug aoû ago", "sep set", "oct okt ott out", "nov", "dec dez déc dic"),
)
# Abbreviations with one meaning in practice, in minutes east of UTC. After any other, the time is local.
ZONES = {
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 60, "bst": 60, "cet": 60, "mez": 60, "cest": 120},
    **{"mesz": 120, "eet": 120, "eest": 180, "jst": 540, "aest": 600, "aedt": 660, "nzst": 720, "nzdt": 780},
    **{"est": -300, "edt": -240, "mst": -420, "mdt": -360, "pst": -480, "pdt": -420},
}

# Fields: Y m d j H M S as in strftime, f a fraction, a and b day and month in an order still to
# be found, zH and zM an offset; and the words month, half (am or pm), zone and sign.
_OFFSET = r"(?P<sign>[-+])(?P<zH>00?)(?::?(?P<zM>00))?"
_ZONE = rf"(?: ?(?P<zone>z|utc|mes?z|[a-z]{{2,3}}t)\b)?(?: ?{_OFFSET})?(?: \([a-z ]+\)| utc|\[[\w/]+\])?"
_HALF = r"(?: ?(?P<half>[ap])(?:\.? ?m\b\.?|$))?"
_CLOCK = re.compile(
    rf"(?:(?<![0:+])|(?<=/0000:))(?P<H>0{{1,3}}):(?P<M>00?)(?::(?P<S>00?))?(?:[.,:](?P<f>0+))?{_HALF}{_ZONE}"
)
_NAME = r"(?P<month>[^\W\d_]{3,10})\.?"
_YEAR = r"(?P<Y>0000|00)"
_DATES = [
    r"(?P<Y>0000)[-/._ ](?P<m>00?)[-/._ ](?P<d>00?)",
    rf"(?P<a>00?)(?P<mark>[-/.]) ?(?P<b>00?)(?P=mark) ?{_YEAR}",
    rf"(?P<d>00?)(?:st|nd|rd|th|\.)?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    rf"{_NAME}[-/ ]+(?P<d>00?)(?:st|nd|rd|th)?,?[-/ ]+{_YEAR}",
    rf"(?P<Y>0000)[-/ ]{_NAME}[-/ ](?P<d>00?)",
    r"(?P<Y>0000)(?P<m>00)(?P<d>00)",
    r"(?P<Y>0000)年(?P<m>00?)月(?P<d>00?)日",
]
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_PACKED_CLOCK = r"(?:[-t_ ]?(?P<H>00)(?:[-._h]?(?P<M>00)(?:[-._]?(?P<S>00)(?:[.,]?(?P<f>0{3,9}))?)?)?)?"
_DIRECTIVES = {
    **{name: f"(?P<{name}>00?)" for name in "mdHMS"},
    **{"Y": "(?P<Y>0000)", "y": "(?P<Y>00)", "j": "(?P<j>0{1,3})", "I": "(?P<H>00?)", "f": "(?P<f>0+)"},
    **{"b": _NAME, "B": _NAME, "a": r"\w+", "A": r"\w+", "p": "(?P<half>[ap])m", "%": "%", "e": "(?P<d>00?)"},
    **{"z": f"(?:(?P<zone>z)|{_OFFSET})", "Z": "(?P<zone>[a-z]+)", ".f": "(?:[.,](?P<f>0+))?"},
}
_FRACTION = r"(?:[.,](?P<f>0+))?"
# Elapsed times: "-1 days +23:59:58.5", "1.02:00:00" and "P1DT2H0.5S". D counts days.
_ELAPSED = [
    rf"(?P<minus>-)?(?P<D>0{{1,4}})(?P<elapsed> days?,? \+?)(?P<H>00?):(?P<M>00):(?P<S>00){_FRACTION}",
    rf"(?P<D>0{{1,4}})(?P<elapsed>\.)(?P<H>00):(?P<M>00):(?P<S>00){_FRACTION}",
    rf"(?P<elapsed>p)(?:(?P<D>0{{1,4}})d)?t(?=0)(?:(?P<H>0{{1,5}})h)?(?:(?P<M>0{{1,7}})m)?"
    rf"(?:(?P<S>0{{1,9}}){_FRACTION}s)?",
]
_WORDS = ("month", "half", "zone", "sign", "mark", "elapsed", "minus")


@dataclass(frozen=True)
class Spelling:
    """Where each field's digits lie, in bytes, and what the words say."""

    spans: dict[str, tuple[int, int]]
    words: dict[str, str] = field(default_factory=dict)

    @property
    def has_date(self) -> bool:
        return not self.spans.keys().isdisjoint("Ymdja")

    @property
    def has_clock(self) -> bool:
        return "H" in self.spans

    @property
    def is_elapsed(self) -> bool:
        return "elapsed" in self.words

    @property
    def month(self) -> int:
        name = self.words["month"]
        return next((n for n, starts in enumerate(_MONTHS, 1) if name.startswith(tuple(starts.split()))), 0)

    @property
    def zone_minutes(self) -> int | None:
        """The named zone's offset; 0 if there is only a numeric one; None if the time is local."""
        return 0 if "sign" in self.words else ZONES.get(self.words.get("zone", ""))


@lru_cache(maxsize=4096)
def spelling_of(shape: str, time_format: str | None = None) -> Spelling | None:
    if len(shape) > 70:
        return None
    shape = shape.lower()
    if time_format:
        return _from_matches(shape, format_pattern(time_format).fullmatch(shape))
    start, dash, end = shape.partition(" - ")
    if dash and (first := spelling_of(start)) and first.has_date and first.has_clock and spelling_of(end):
        return first  # an interval
    if elapsed := _first_match(_ELAPSED, shape):
        return _from_matches(shape, elapsed)
    if clock := _CLOCK.search(shape):
        rest = shape[: clock.start()] + " " * len(clock[0]) + shape[clock.end() :]
        if not rest.strip(" []"):
            return _from_matches(shape, clock)
        patterns = (rf"[\[ ]*{_WEEKDAY}{date}(?:[-t_,:@ \]]|at)*" for date in _DATES)
        return _from_matches(shape, _first_match(patterns, rest), clock)
    patterns_alone = [
        *(r"\[?" + _WEEKDAY + date + _PACKED_CLOCK + "(?P<zone>z)?" for date in _DATES),
        "(?P<Y>0000)-(?P<m>00)",
        rf"{_NAME}[- ](?P<Y>0000)",
    ]
    return _from_matches(shape, _first_match(patterns_alone, shape))


def _first_match(patterns: Iterable[str], shape: str) -> re.Match[str] | None:
    return next(filter(None, (re.fullmatch(pattern, shape) for pattern in patterns)), None)


@lru_cache
def format_pattern(time_format: str) -> re.Pattern[str]:
    """A strftime format as a pattern for shapes."""

    def translate(part: re.Match[str]) -> str:
        if part[1] is None:
            return " +" if part[0].isspace() else re.escape(re.sub(r"\d", "0", part[0].lower()))
        if part[1] not in _DIRECTIVES:
            raise LogError(f"--time-format does not know {part[0]}; it takes %{' %'.join(_DIRECTIVES)}")
        return _DIRECTIVES[part[1]]

    spelt_out = time_format.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    try:
        return re.compile(re.sub(r"%-?(\.f|.)|\s+|.", translate, spelt_out))
    except re.error:
        raise LogError(f"--time-format {time_format!r} gives a field twice") from None


def _from_matches(shape: str, first: re.Match[str] | None, *others: re.Match[str]) -> Spelling | None:
    if first is None:
        return None
    spelling = Spelling({})
    for match in (first, *others):
        for name, text in match.groupdict().items():
            if text and name in _WORDS:
                spelling.words[name] = text
            elif text:
                start = len(shape[: match.start(name)].encode())
                spelling.spans[name] = (start, start + len(text))
    return None if "month" in spelling.words and not spelling.month else spelling
