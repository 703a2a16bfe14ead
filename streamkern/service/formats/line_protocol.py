"""InfluxDB line protocol: a stream for each measurement, tag set and numeric field."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from typing import Any

import msgspec
import numpy as np
from line_protocol_parser import LineFormatError, parse_line

from streamkern.declarations import times
from streamkern.declarations.checks import quoted
from streamkern.service import limits
from streamkern.service.formats.batch import Batch, check_name, check_size, number, packed
from streamkern.service.formats.times import arrival

UNSTATED, BY_SIZE = 0, -1  # in place of a unit: nanoseconds unless they look like none; what each looks like
_INFLUX_1_UNITS = {"n": "ns", "u": "us", "µ": "us", "m": "min", "h": "h"}
_INFLUX_3_UNITS = {"second": "s", "millisecond": "ms", "microsecond": "us", "nanosecond": "ns"}
UNITS = (
    times.EPOCH_UNITS | {"": UNSTATED} | {name: times.UNITS[unit] for name, unit in _INFLUX_1_UNITS.items()}
)
UNITS_3 = (
    times.EPOCH_UNITS
    | {"auto": BY_SIZE}
    | {name: times.UNITS[unit] for name, unit in _INFLUX_3_UNITS.items()}
)
MOST_MALFORMED = 1000
_SMALLEST_NANOSECONDS = 5 * 10**15  # InfluxDB 3's bound; a thousandth of it for microseconds, and so on

# A line runs on past a line break only inside a quoted field value.
_LINE = re.compile(
    rb"""[ \t]*+ (?: \#[^\n]*+
                   | (?: [^\n\ \\]++ | \\[^\n]? )*+
                     (?: [^\n=\\]++ | ="(?: [^"\\]++ | \\. )*+" | = | \\[^\n]? )*+ )
        (?: \n | \Z )""",
    re.VERBOSE | re.DOTALL,
)
# No name is that long, even escaped, and the parser's time grows with the square of the number of tags.
SERIES_BYTES = 8 * limits.NAME_LENGTH
_LONG_SERIES = re.compile(rb"\s*+(?!#)(?:\\ |[^ ]){%d}+" % SERIES_BYTES)
# Lines of ASCII with numbers and a time, and with nothing quoted or escaped.
_FIELD = rb"[\w./%-]{1,200}+=-?+\d{1,18}+(?:i|\.\d++|)"
_PLAIN = re.compile(rb"(?:\w[!#-\[\]-~]{0,800}+ %s(?:,%s)*+ \d{1,19}+(?:\n|\Z))++" % (_FIELD, _FIELD))
_numbers = msgspec.json.Decoder(list[float]).decode
_SEPARATORS = str.maketrans({",": r"\,", "=": r"\="})


@dataclass
class Faults:
    """The lines that were left out."""

    count: int = 0
    malformed: int = 0  # InfluxDB would have taken the others
    first: str = ""

    def add(self, cause: str, count: int = 1) -> None:
        self.count, self.first = self.count + count, self.first or cause


def decode(body: bytes, unit: int) -> tuple[Batch, Faults]:
    """The readings of the good lines, and what is wrong with the others."""
    least = -times.FARTHEST if unit > 0 else _SMALLEST_NANOSECONDS
    if _PLAIN.fullmatch(body):
        with suppress(LineFormatError, ValueError, TypeError, msgspec.DecodeError):
            return _by_columns(body, max(unit, 1), least), Faults()
    return _by_lines(body, unit, least)


def _by_columns(body: bytes, scale: int, least: int) -> Batch:
    """For plain lines, as agents send them. It raises at anything that needs a closer look."""
    words = body.split()
    series, fields = words[::3], words[1::3]
    stamps = packed("q", msgspec.json.decode(b"[%s]" % b",".join(words[2::3])))
    if not least < int(stamps.min()) * scale <= int(stamps.max()) * scale < times.FARTHEST:
        raise ValueError
    cells = b",".join(fields).replace(b"=", b",").split(b",")
    check_size(len(cells) // 2)
    values = packed("d", _numbers(b"[%s]" % b",".join(cells[1::2]).replace(b"i", b"")))
    (distinct, series_codes), (keys, key_codes) = number(series), number(cells[::2])
    lines = np.repeat(
        np.arange(len(series)), [own.count(b"=") for own in fields] if len(values) > len(series) else 1
    )
    if len(values) > len(series) and len(np.unique(lines * len(keys) + key_codes)) < len(values):
        raise ValueError  # a line has a field twice
    pairs, codes = number((series_codes[lines] * len(keys) + key_codes).tolist())
    names, same = number([_plain_name(distinct[pair // len(keys)], keys[pair % len(keys)]) for pair in pairs])
    return Batch(names, same[codes], stamps[lines] * scale, values)


@lru_cache(maxsize=2**16)
def _plain_name(series: bytes, field: bytes) -> str:
    return _name(parse_line(b"%s %s=1" % (series, field)), field.decode())


def _by_lines(body: bytes, unit: int, least: int) -> tuple[Batch, Faults]:
    now, faults, scale = arrival(), Faults(), max(unit, 1)
    known: dict[tuple[Any, ...], dict[str, str]] = {}  # a series, to its fields' stream names
    streams: list[str] = []
    stamps: list[int] = []
    values: list[float] = []
    for line_number, line in enumerate(_lines(body), 1):
        try:
            if len(line) > SERIES_BYTES and _LONG_SERIES.match(line):
                raise ValueError(f"the measurement and tags are over {SERIES_BYTES:,} bytes")
            if not line or line.isspace() or (point := parse_line(line)) is None:
                continue
            stamp = now if point["time"] is None else point["time"] * scale
            if not least < stamp < times.FARTHEST:
                stamp = _unusual(point["time"], unit)
            names = known.setdefault((point["measurement"], *point["tags"].items()), {})
            for field, value in point["fields"].items():
                if type(value) is float or type(value) is int:
                    streams.append(names.get(field) or names.setdefault(field, _name(point, field)))
                    values.append(value)
        except (LineFormatError, ValueError) as error:
            del streams[len(stamps) :], values[len(stamps) :]
            text = "" if faults.first else quoted(line[:200].decode(errors="replace").strip())
            faults.add(f"unable to parse {text} on line {line_number}: {error}")
            faults.malformed += isinstance(error, LineFormatError)
            if faults.malformed == MOST_MALFORMED or faults.count > limits.BATCH_READINGS:
                return Batch.of_rows([], [], []), faults  # this is not line protocol
            continue
        stamps += [stamp] * (len(values) - len(stamps))
        if len(values) > limits.BATCH_READINGS:
            break
    check_size(len(values))
    return Batch.of_rows(streams, stamps, values), faults


def _unusual(time: int, unit: int) -> int:
    if unit == BY_SIZE:
        unit = next(
            one
            for one in (10**9, 10**6, 10**3, 1)
            if abs(time) < _SMALLEST_NANOSECONDS * 1000 // one or one == 1
        )
    elif unit == UNSTATED and (meant := times.epoch_unit(time)) and meant != "ns":
        raise ValueError(f"as nanoseconds, the time {time} is in 1970; send precision={meant}")
    return times.nanoseconds(time, max(unit, 1))


def _lines(body: bytes) -> Iterable[bytes]:
    # The parser takes the whole process down on a text field that is not UTF-8.
    body = body.decode("utf-8-sig", "backslashreplace").encode()
    return (match[0] for match in _LINE.finditer(body)) if b'="' in body else BytesIO(body)


def _name(point: dict[str, Any], field: str) -> str:
    tags = [
        f"{k.translate(_SEPARATORS)}={v.translate(_SEPARATORS)}" for k, v in sorted(point["tags"].items())
    ]
    name = ",".join([point["measurement"].translate(_SEPARATORS), *tags]) + f"/{field}"
    check_name(name)
    return name
