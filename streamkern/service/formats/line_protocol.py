"""InfluxDB line protocol: a stream for each measurement, tag set and numeric field."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from line_protocol_parser import LineFormatError, parse_line

from streamkern.declarations import times
from streamkern.declarations.checks import quoted
from streamkern.service import limits
from streamkern.service.formats.batch import Batch, check_name, check_size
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
    now, faults = arrival(), Faults()
    least, scale = -times.FARTHEST if unit > 0 else _SMALLEST_NANOSECONDS, max(unit, 1)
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
