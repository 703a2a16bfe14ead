"""The slow path: one date, month or zone at a time, through the standard library, dateutil and Babel."""

import re
import zoneinfo
from collections import Counter, defaultdict
from datetime import date, datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from streamkern.declarations.times import DAY, EPOCH, EPOCH_UTC, FARTHEST, MICROSECOND
from streamkern.logs.options import LogError

if TYPE_CHECKING:
    from dateutil.parser import parserinfo

ORDERS = {"day first": (2, 1, 0), "month first": (2, 0, 1), "year first": (0, 1, 2)}  # of year, month, day
UNORDERED = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/._ 年](\d\d?)[-/._ 月](\d\d?)日?|(\d\d)(\d\d)|-(\d\d))")
_LANGUAGES = ("en", "de", "fr", "es", "it", "nl", "pt")
_AGREED = 0.85  # of the zones that use an abbreviation


@lru_cache(maxsize=1 << 16)
def midnight_of(text: str, order: str = "day first") -> int | None:
    """A date as nanoseconds since 1970. `order` is for one whose numbers do not show it."""
    try:
        if found := _YEAR_FIRST.fullmatch(text):
            day = date(*[*map(int, filter(None, found.groups())), 1][:3])
        elif found := UNORDERED.fullmatch(text):
            year, month, number = (int(found[place + 1]) for place in ORDERS[order])
            day = date(year + (2000 if year < 69 else 1900 if year < 100 else 0), month, number)
        else:
            day = _with_named_month(text)
    except (ValueError, OverflowError):
        return None
    since = (day - EPOCH.date()).days * DAY
    return since if abs(since) < FARTHEST else None


def _with_named_month(text: str) -> date:
    words = re.findall(r"[^\W\d_]{3,}", text)
    if not (words and re.fullmatch(r"(?:\D*\d{1,4}(?!\d)){1,2}\D*", text)):
        raise ValueError(text)
    from dateutil import parser

    for languages in (_LANGUAGES[:1], _LANGUAGES):  # the others take time to load
        if any(map((names := _month_names(languages)).month, words)):
            found: datetime = parser.parse(text, names, default=datetime.min, ignoretz=True)
            return found.date()
    raise ValueError(text)


@cache
def _month_names(languages: tuple[str, ...]) -> "parserinfo":
    from dateutil.parser import parserinfo

    months = [[*names] for names in parserinfo.MONTHS]
    for language in languages[1:]:
        from babel.dates import get_month_names

        for width in ("wide", "abbreviated"):
            for number, name in get_month_names(width, locale=language).items():
                months[number - 1] += [name.rstrip("."), *[name[:3]] * (name[:3] != "jui")]
    return type("Months", (parserinfo,), {"MONTHS": list(map(tuple, months))})()


def zone_minutes(abbreviation: str) -> int | None:
    """East of UTC; None if the time zone database gives the letters no meaning, or several."""
    return 0 if abbreviation in ("z", "utc", "gmt") else _abbreviations().get(abbreviation)


@cache
def _abbreviations() -> dict[str, int]:
    offsets = defaultdict[str, Counter[int]](Counter)
    for zone in map(zoneinfo.ZoneInfo, zoneinfo.available_timezones()):
        for moment in (datetime(2024, month, 1, tzinfo=zone) for month in (1, 7)):
            offsets[str(moment.tzname()).lower()][int(moment.utcoffset().total_seconds()) // 60] += 1  # type: ignore[union-attr]
    usual = {name: counts.most_common(1)[0] for name, counts in offsets.items()}
    return {name: east for name, (east, count) in usual.items() if count >= _AGREED * offsets[name].total()}


def has_date(time_format: str) -> bool:
    return bool(re.search("%[YymdjbBcx]", time_format))


@cache
def standard_format(time_format: str) -> str:
    """In the directives that `strptime` knows."""
    for short, long in {"%-": "%", "%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%e": "%d"}.items():
        time_format = time_format.replace(short, long)
    try:
        datetime.strptime("", time_format)
    except re.error:
        raise LogError(f"--time-format {time_format!r} gives a field twice") from None
    except ValueError as error:
        if unknown := re.match(r"'(.)' is a bad directive|stray %", str(error)):
            raise LogError(f"--time-format does not know %{unknown[1] or ''}") from None
    return time_format


def by_format(text: str, time_format: str) -> tuple[int, bool] | None:
    """Nanoseconds since 1970, or since midnight if there is no date; and whether they are UTC."""
    if not re.search("%[Yycx]", time_format):  # 2000 has a 29th of February
        text, time_format = f"{text} {2000 if has_date(time_format) else 1970}", f"{time_format} %Y"
    try:
        moment = datetime.strptime(text, time_format)
    except ValueError:
        return None
    since = (moment - (EPOCH_UTC if moment.tzinfo else EPOCH)) // MICROSECOND * 1000
    return (since, moment.tzinfo is not None) if abs(since) < FARTHEST else None
