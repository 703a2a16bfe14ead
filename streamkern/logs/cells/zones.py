"""Local times to UTC, through the changes to and from summer time."""

import re
from collections import Counter
from datetime import UTC, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.times import EPOCH, MINUTE, SECOND
from streamkern.logs.cells.stamps import Ints
from streamkern.logs.options import LogError

_QUARTER = 15 * MINUTE  # zones change their offset on a quarter hour


def zone_named(name: str) -> tzinfo:
    if name.upper() in ("Z", "UTC", "GMT"):
        return UTC
    if fixed := re.fullmatch(r"(?:UTC|GMT)?([-+])([01]?\d)(?::?([0-5]\d))?", name.upper()):
        offset = timedelta(hours=int(fixed[2]), minutes=int(fixed[3] or 0))
        return timezone(-offset if fixed[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise LogError(f"--tz takes a zone or an offset (Europe/Berlin, -04:00), not {name!r}") from None


def end_of_summer_time(local: NDArray[Any]) -> int | None:
    """Where times first go back by most of an hour, on a weekend night in either hemisphere's autumn."""
    steps = np.diff(local)
    for place in np.flatnonzero((steps <= -30 * MINUTE) & (steps >= -60 * MINUTE)).tolist():
        moment = EPOCH + timedelta(microseconds=int(local[place + 1]) // 1000)
        if moment.weekday() >= 5 and moment.month in (3, 4, 9, 10, 11) and moment.hour in (23, 0, 1, 2, 3):
            return int(place + 1)
    return None


class LocalTime:
    """Places each stream's local times. The doubled hour is told apart by the order of the rows."""

    def __init__(self, zone: tzinfo) -> None:
        self.zone = zone
        self.latest: dict[str, int] = {}  # by key: the last time placed in a doubled hour
        self._seen: Counter[tuple[str, int]] = Counter()
        self._rows_a_time: int | None = None

    def to_utc(self, local: Ints, keys: list[str], key_codes: Ints, lines: Ints) -> Ints:
        quarters, which = np.unique(local // _QUARTER, return_inverse=True)
        before, after = self._offsets(quarters)[:, which]
        times = local - before
        if self._rows_a_time is None and len(local):
            self._rows_a_time = _usual_repeats(local[:5000], key_codes[:5000])
        for row in np.flatnonzero(before != after).tolist():
            if before[row] > after[row]:
                times[row] = self._in_doubled_hour(keys[key_codes[row]], times[row], local[row] - after[row])
            elif local[row] % _QUARTER or np.ptp(self._offsets(local[row : row + 1] // _QUARTER - 1)):
                moment = np.datetime64(int(local[row]) // SECOND, "s")
                question = f"{moment} was skipped in {self.zone}; give --tz a fixed offset such as +01:00"
                raise LogError(f"line {lines[row]}: {question}")
        return np.asarray(times)

    def _in_doubled_hour(self, key: str, first: int, second: int) -> int:
        previous = self.latest.get(key, first - MINUTE)
        went_back = first < previous - 10 * MINUTE
        repeated = False
        if first % MINUTE == 0 and self._rows_a_time:  # an hourly log repeats a time without going back
            self._seen[key, first] += 1
            repeated = self._seen[key, first] > self._rows_a_time
        self.latest[key] = int(second if went_back else first)
        return second if went_back or repeated else first

    def _offsets(self, quarters: Ints) -> Ints:
        """Before and after a change, if there is one."""
        moments = [EPOCH + timedelta(minutes=15 * n) for n in quarters.tolist()]
        offsets = [[self.zone.utcoffset(moment.replace(fold=fold)) for moment in moments] for fold in (0, 1)]
        return np.array(offsets, "timedelta64[ns]").view(np.int64)


def _usual_repeats(times: Ints, key_codes: Ints) -> int:
    """How many rows a stream has for each time; 0 if that varies, as under a coarse clock."""
    counts = Counter(Counter(zip(times.tolist(), key_codes.tolist(), strict=True)).values())
    usual, share = min(counts.items(), key=lambda item: (-item[1], item[0]))
    return usual if counts.total() - share <= max(4, share // 10) and usual <= 8 else 0
