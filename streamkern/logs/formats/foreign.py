"""Formats that look like delimited text, but would give wrong numbers if read as such."""

import re
from collections.abc import Sequence

from streamkern.logs.options import LogError

_WORD = r"(?:[^\s,=\\]|\\.)++"
_FIELD = rf'{_WORD}=(?:"(?:[^"\\]|\\.)*+"|[^\s,"]++)'
_FIELDS = rf"{_FIELD}(?:,{_FIELD})*+"
# Without tags or a timestamp, line protocol is just label=value pairs.
_LINE_PROTOCOL = rf"(?!\d){_WORD}(?:(?:,{_WORD}={_WORD})++ {_FIELDS}(?: \d+)?| {_FIELDS} \d{{10,19}})"
_NMEA = r"(?:[^$!]{0,40}[\s,;])?[$!][A-Z][A-Z\d]{3,},[^*]*+\*[\dA-Fa-f]{2}"
_CAN_FRAME = r".*\b(?:(?:true|false),[RT]x,\d.*|[RT]x\b.*?(?:[ ,;]+[\dA-F]{2}\b){3,}[ ,;]*(?:Length.*)?)"
_REFUSALS = {
    _CAN_FRAME: "these are raw CAN frames, whose bytes need decoding; export the signals as CSV, "
    "or give --separator to take the fields as written",
    r"<[?!/]?[A-Za-z].*>": "this is XML or HTML, such as a GPX track; convert it to CSV",
    _LINE_PROTOCOL: "this is InfluxDB line protocol; post it to `streamkern serve`, or export it as CSV",
    _NMEA: "these are NMEA sentences, whose fields need decoding; convert them to CSV, "
    "or give --separator , to take the fields as written",
}


def refuse_prose(lines: Sequence[str]) -> None:
    """Split at their spaces, such lines would give the numbers among the words and lose the labelled ones."""
    if _most(r".*\w=-?\d.*", lines):
        raise LogError("the lines mix words with label=value pairs; cut them off, or give --separator space")


def refuse_foreign(lines: Sequence[str]) -> None:
    for pattern, refusal in _REFUSALS.items():
        if _most(pattern, lines):
            raise LogError(refusal)


def _most(pattern: str, lines: Sequence[str]) -> bool:
    return 2 * sum(bool(re.fullmatch(pattern, line.strip())) for line in lines) > len(lines)
