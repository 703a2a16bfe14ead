"""InfluxDB line protocol: a stream for each measurement, tag set and numeric field."""

import re
import time as clock
from collections.abc import Iterable
from io import BytesIO
from typing import Any

from line_protocol_parser import LineFormatError, parse_line

from streamkern.declarations import times
from streamkern.declarations.checks import quoted
from streamkern.service import limits
from streamkern.service.formats.batch import Batch, check_name, check_size

_INFLUX_1_UNITS = {"": "ns", "n": "ns", "u": "us", "µ": "us", "m": "min", "h": "h"}
UNITS = times.EPOCH_UNITS | {name: times.UNITS[symbol] for name, symbol in _INFLUX_1_UNITS.items()}
MOST_FAULTS = 1000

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


def decode(body: bytes, unit: int) -> tuple[Batch, list[str]]:
    """The readings of the good lines, and what is wrong with each of the others."""
    now = clock.time_ns()
    known: dict[tuple[Any, ...], dict[str, str]] = {}  # a series, to its fields' stream names
    streams: list[str] = []
    stamps: list[int] = []
    values: list[float] = []
    faults: list[str] = []
    for line_number, line in enumerate(_lines(body), 1):
        try:
            if len(line) > SERIES_BYTES and _LONG_SERIES.match(line):
                raise ValueError(f"the measurement and tags are over {SERIES_BYTES:,} bytes")
            if not line or line.isspace() or (point := parse_line(line)) is None:
                continue
            stamp = now if point["time"] is None else point["time"] * unit
            if not -times.FARTHEST < stamp < times.FARTHEST:
                raise times.out_of_range(point["time"])
            names = known.setdefault((point["measurement"], *point["tags"].items()), {})
            for field, value in point["fields"].items():
                if type(value) is float or type(value) is int:
                    streams.append(names.get(field) or names.setdefault(field, _name(point, field)))
                    values.append(value)
        except (LineFormatError, ValueError) as error:
            del streams[len(stamps) :], values[len(stamps) :]
            text = quoted(line[:200].decode(errors="replace").strip())
            faults.append(f"unable to parse {text} on line {line_number}: {error}")
            if len(faults) == MOST_FAULTS:  # this is not line protocol
                return Batch.of_rows([], [], []), faults
            continue
        stamps += [stamp] * (len(values) - len(stamps))
        if len(values) > limits.BATCH_READINGS:
            break
    check_size(len(values))
    return Batch.of_rows(streams, stamps, values), faults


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
