"""Text and calendar times as numeric features.

The text "corn" under the name "diet" is the indicator ("diet", "=", "corn"). A time under the name "at" is
("at", "@", "trend"), and so on for each of `TIME_PARTS`.
"""

import math
import re
from collections.abc import Hashable, Iterable
from datetime import date, datetime
from typing import Any

import numpy as np

from streamkern.declarations.times import EPOCH

NUMBER, TEXT, TIME = "", "=", "@"
KIND_NAMES = {NUMBER: "a number", TEXT: "text", TIME: "a time"}
TIME_PARTS = ("trend", "hour sin", "hour cos", "weekday", "weekend")
DATE_AS_TEXT = re.compile(r"\d{4}-\d\d-\d\d\b.*")
_DAY, _EPOCH_DAY = 86_400, EPOCH.toordinal()


def origin(name: Hashable) -> tuple[Hashable, str]:
    """The name that the user gave, and the kind of value that it held."""
    is_part = type(name) is tuple and len(name) == 3 and name[1] in (TEXT, TIME)
    return (name[0], name[1]) if is_part else (name, NUMBER)  # type: ignore[index]


def sources(names: Iterable[Hashable]) -> tuple[Hashable, ...]:
    return tuple(dict.fromkeys(origin(name)[0] for name in names))


def encoded(name: Hashable, value: Any) -> list[tuple[Hashable, float]] | None:
    """The features that stand for text or a time. None for any other value."""
    if isinstance(value, str):
        return [((name, TEXT, str(value)), 1.0)]
    if not isinstance(value, date | np.datetime64):
        return None
    if value != value:  # NaT
        return [(name, math.nan)]
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    return [((name, TIME, part), number) for part, number in zip(TIME_PARTS, _timed(value), strict=True)]


def _timed(time: date) -> tuple[float, ...]:
    """The trend is in seconds since 1970 UTC. The rest is by the wall clock, as people live."""
    clock, ahead, weekday = 0.0, None, time.weekday()
    if isinstance(time, datetime):
        clock = time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6
        ahead = time.utcoffset()
    trend = (time.toordinal() - _EPOCH_DAY) * _DAY + clock - (ahead.total_seconds() if ahead else 0.0)
    angle = clock * (math.tau / _DAY)
    return trend, math.sin(angle), math.cos(angle), float(weekday), float(weekday >= 5)
