"""What the names of columns tell, and finding a column by its name."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from streamkern.logs.options import LogError


def _table(**spellings: str) -> dict[str, str]:
    return {word: meaning for meaning, text in spellings.items() for word in text.split()}


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_DATE_WORDS = _set("date datetime datum fecha day dato yyyymmdd")
_TIME_WORDS = _DATE_WORDS - {"day"} | _set(
    "time timestamp stamp epoch unix unixtime uptime elapsed millis micros utc yyyymmddhh yyyymmddhhmm "
    "yyyymmddhhmmss zeit uhrzeit zeitstempel zeitpunkt temps heure horodatage tijd tijdstip tiempo hora "
    "tempo tid czas"
)
_ALONE = _set("t ts clock tick ticks when created year day hour minute")
_UNITS = _table(
    ns="ns nsec nsecs nanosec nanos nanoseconds",
    us="us μs usec micros microseconds",
    ms="ms msec millis millitm millisecond milliseconds",
    s="s sec secs second seconds",
    min="min mins minutes",
    h="h hr hrs hours",
    d="d days",
)
_PARTS = _table(
    Y="year yr yy yyyy jahr année jaar año",
    m="month mo mon monat mois maand mes",
    d="day dy dd tag jour dag día",
    j="doy jday dayofyear",
    H="hour hh hr stunde uur",
    M="minute min mn minuut",
    S="second sec ss sekunde",
)
_PARTS_AFTER = _table(m="Ym Ymm", d="md", H="dh", M="Hm Hmm", S="Ms")  # letters that are clear in sequence
_LABELS = _set("id index idx record row seq sequence fcnt serial unnamed uuid nr table stn station")
_NUMBERED = re.compile(r"(\bid|\bcode|(serial|station|site) (number|no)|seriennummer|(tag|channel) index)$")
_COUNTERS = _set("n i no num number count counter sample frame line scan packet")
_SENSORS = _set(
    "sensor entity device station stn node topic series metric field measurement parameter variable mote "
    "logger probe host hostname mac dev var pid tagname"
)
_PLACES = _set("id room location site name")
_INTENSITIES = _set(
    "power leistung watt watts w kw wm va current amps voltage volts light lux lx illuminance solar uv ghi "
    "irradiance radiation speed wind gust wspd rpm rate flow load level depth temperature pressure thrust"
)
_BEARINGS = _set(
    "dir direction heading bearing course azimuth cog yaw wdir winddir wd mwd drct hdg windrichtung"
)


@lru_cache(maxsize=16_384)
def words(name: str) -> list[str]:
    """The words of a name, or of the last part of a dotted path."""
    last = re.split(r"(?<=\w)\.(?=[^\W\d])", unicodedata.normalize("NFKC", name))[-1]
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", last).lower())


def is_time_name(name: str) -> bool:
    found = words(name)
    if not found or name.startswith("X_Value"):  # LabVIEW's
        return bool(found)
    rest = [word for word in found if word not in _UNITS]
    if not rest:  # "ms" or "seconds", but not "h" or "hr", which name other things too
        return len(found) == 1 and (found[0] in ("ms", "sec") or len(found[0]) > 3)
    if rest == ["t"]:  # "T" and "t1" are temperatures
        return not re.search(r"\d", name) and ("T" not in name or len(found) > 1)
    return (len(rest) == 1 and rest[0] in _ALONE) or found[-1] == "at" or not _TIME_WORDS.isdisjoint(found)


def time_words(name: str) -> set[str]:
    return set(words(name)) & _TIME_WORDS


def is_surely_time(name: str) -> bool:
    return " ".join(word for word in words(name) if word not in _UNITS) in _set("time timestamp ts epoch")


def is_axis_name(name: str) -> bool:
    """How instruments head a first column of times."""
    return words(name) in (["x"], ["x", "value"], ["x", "axis"], ["source"])


def is_index_name(name: str) -> bool:
    """How the index of a data frame comes out when it has no name."""
    return name in ("column1", "index", "Unnamed: 0", "__index_level_0__")


def is_hours_name(name: str) -> bool:
    return is_time_name(name) and not is_date_name(name) and "zone" not in name.lower()


def is_time_of_day_name(name: str) -> bool:
    return " ".join(words(name)) in _set("time hhmm hhmmss zeit uhrzeit heure hora tijd")


def fraction_unit(name: str) -> str | None:
    """The unit in which a column of this name counts on within a second."""
    unit = _UNITS.get("".join(words(name)))
    return unit if unit in ("ms", "us", "ns") else None


def is_key_name(name: str) -> bool:
    """Whether a column of this name says which sensor a row is of."""
    found = [word for word in words(name) if word not in ("id", "name", "eui", "address", "code", "key")]
    return len(found) == 1 and (found[0] in _SENSORS or found[0].removesuffix("id") in _SENSORS)


def is_place_name(name: str) -> bool:
    """Whether it does so if its values recur."""
    return name.lower() in _PLACES


def is_intensity_name(name: str) -> bool:
    """Whether it measures how strong something is at a moment, rather than how much there has been."""
    return not _INTENSITIES.isdisjoint(_all_words(name))


def _all_words(name: str) -> set[str]:
    return {word for part in re.split("[/.]", name) for word in words(part)}


def is_bearing_name(name: str) -> bool:
    found = _all_words(name)
    return bool(found & _BEARINGS) and found.isdisjoint(_set("std sd stdev dev sigma rate w wm"))


def is_date_name(name: str) -> bool:
    return not _DATE_WORDS.isdisjoint(words(name))


def is_label_name(name: str) -> bool:
    """Whether the numbers in a column of this name identify something rather than measure it."""
    found = words(name)
    return bool(found) and (_LABELS.issuperset(found) or bool(_NUMBERED.search(" ".join(found))))


def is_counter_name(name: str) -> bool:
    found = words(name)
    return found in ([], ["column"]) or not (_COUNTERS | _LABELS).isdisjoint(found)


def unit_in_name(name: str) -> str | None:
    return next((_UNITS[word] for word in reversed(words(name)) if word in _UNITS), None)


def part_of_date(name: str) -> str | None:
    """The strftime letter for a column such as "year"."""
    bare = "".join(words(name))
    return {"MM": "m", "mm": "M"}.get(name) or _PARTS.get(bare)


def parts_of_date(names: Sequence[str]) -> dict[str | None, str]:
    """The first column for each of those letters."""
    parts: dict[str | None, str] = {}
    part = None
    for name in names:
        part = _PARTS_AFTER.get(f"{part}{''.join(words(name))}") or part_of_date(name)
        parts.setdefault(part, name)
    return parts


def order_in_name(name: str) -> str | None:
    """What a name such as "Time (dd/mm/yyyy)" tells of the order."""
    found = re.search(r"(?<!y[-/.])(dd[-/.]mm|mm[-/.]dd)[-/.]yy", name.lower())
    return found and ("day first" if found[1][0] == "d" else "month first")


def _alike(wanted: str, names: Sequence[str]) -> list[str]:
    """By name; else by position from 1; else by a name that differs only in case, spacing or path."""
    if wanted in names or (wanted.isdecimal() and 1 <= int(wanted) <= len(names)):
        return [wanted if wanted in names else names[int(wanted) - 1]]
    alike = [name for name in names if loose(name) == loose(wanted)]
    return alike or [name for name in names if name.lower().endswith("." + wanted.lower())]


def column_named(wanted: str, names: Sequence[str]) -> str | None:
    return alike[0] if len(alike := _alike(wanted, names)) == 1 else None


def find_column(wanted: str, names: Sequence[str], option: str) -> str:
    if len(alike := _alike(wanted, names)) == 1:
        return alike[0]
    near = alike or [name for name in names if wanted.lower() in name.lower()]
    near = near or difflib.get_close_matches(wanted, names)
    offer = f"did you mean {listed(near, 'or')}?" if near else f"the columns are {listed(names)}"
    raise LogError(f"{option}: there is no column {wanted!r}; {offer}")


def listed(names: Sequence[str], last: str = "and", most: int = 12) -> str:
    shown = [f'"{name}"' if "," in name else name for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return f" {last} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def loose(name: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name)).casefold()
