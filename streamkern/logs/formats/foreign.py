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
_PREFIXED_JSON = r"""[^{",;\t]* '?\{"[^"]+": ?.*\}'?"""
_REFUSALS = {
    _PREFIXED_JSON: "each line has text before its JSON; cut that off, so that lines start with {",
    _LINE_PROTOCOL: "this is InfluxDB line protocol; post it to `streamkern serve`, or export it as CSV",
    _NMEA: "these are NMEA sentences, whose fields need decoding; convert them to CSV, "
    "or give --separator , to take the fields as written",
}


def refuse_foreign(lines: Sequence[str]) -> None:
    for pattern, refusal in _REFUSALS.items():
        if 2 * sum(bool(re.fullmatch(pattern, line.strip())) for line in lines) > len(lines):
            raise LogError(refusal)
