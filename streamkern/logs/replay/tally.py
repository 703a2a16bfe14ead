"""What a replay did to each stream: as plain data, and as lines."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.estimates import CODES, STATUSES, Status
from streamkern.logs.cells.numbers import Floats
from streamkern.logs.output.shapes import Records
from streamkern.logs.readings import by_stream
from streamkern.smoother.settings import Settings

LISTED_STREAMS = 50
_TRIED, _TRIED_WINDOWED = 60_000, 500  # readings that are predicted: of all streams, and of each slow one
_KIND_IN_STEPS = {"amount": "summed over each step", "held": "averaged over each step"}


@dataclass
class StreamSummary:
    """A figure is NaN where too little is known."""

    name: str
    unit: str | None
    statuses: dict[str, int]
    kind: str
    in_steps: bool  # whether the rows are those of --every
    health: str
    periods: list[str]
    noise_removed: float  # the root mean square of raw − smooth
    farthest_outlier: float  # from the curve
    outliers_share: float  # of the readings' total, that went with them
    predicted: int = 0  # of the first readings, each from those before it
    prediction_error: float = np.nan  # their mean absolute error
    last_value_error: float = np.nan  # and that of repeating the reading before
    is_rough: bool = False  # whether the curve is nearly as jagged as the readings
    trails: bool = False  # whether it stays on one side of them for long

    def lines(self) -> list[str]:
        unit = f" {self.unit}" if self.unit else ""
        sensor = [f"taken as {self.kind}", self.in_steps and _KIND_IN_STEPS.get(self.kind)]
        sensor += [self.periods and f"repeats every {' and '.join(self.periods)}"]  # type: ignore[list-item]
        sensor += [self.health != "ok" and f"{self.health} at the end"]
        facts = [f"noise removed {self.noise_removed:.3g}{unit} rms"] * bool(self.noise_removed >= 0)
        if self.farthest_outlier > 0:
            share = f", and took away {100 * self.outliers_share:.3g}% of the total" * bool(
                np.isfinite(self.outliers_share)
            )
            facts.append(f"outliers were up to {self.farthest_outlier:.3g}{unit} off{share}")
        if self.predicted:
            errors = f"{self.prediction_error:.3g}{unit}, the last value by {self.last_value_error:.3g}"
            facts.append(f"on {self.predicted:,} unseen readings it is off by {errors}")
        head = f"{self.name}: {by_status(self.statuses)}; {', '.join(map(str, filter(None, sensor)))}"
        return [head, f"  {'; '.join(facts)}"][: 1 + bool(facts)]


def by_status(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in counts.items()) or "none"


class Tally:
    def __init__(self) -> None:
        self.filled = 0  # rows of a regular series that had no reading
        self.wraps = np.zeros(LISTED_STREAMS + 1)  # by stream, as are the others; the last is all the rest
        self._counts = np.zeros((LISTED_STREAMS + 1, len(STATUSES)), np.int64)
        self._compared, self._squares, self._total, self._taken, self._farthest = np.zeros(
            (5, LISTED_STREAMS + 1)
        )
        self._first: dict[int, Records] = {}

    def add(self, records: Records, streams: int) -> None:
        """`streams` is how many the log has so far."""
        self.count(records.stream, records.status)
        if streams > LISTED_STREAMS:
            records = records.take(np.flatnonzero(records.stream < LISTED_STREAMS))
        off = _around(records.raw - records.smooth, self.wraps[records.stream] if self.wraps.any() else 0)
        known = np.isfinite(off) & (records.status != CODES[Status.MISSING])
        if not known.all():
            records, off = records.take(known), off[known]
        with np.errstate(over="ignore"):
            for sums, terms in (
                (self._compared, None),
                (self._squares, off**2),
                (self._total, np.abs(records.raw)),
            ):
                sums += np.bincount(records.stream, terms, len(sums))
        wild = np.flatnonzero(records.status == CODES[Status.OUTLIER])
        np.add.at(self._taken, records.stream[wild], off[wild])
        np.maximum.at(self._farthest, records.stream[wild], np.abs(off[wild]))
        self._keep_first(records, _TRIED // min(streams or 1, LISTED_STREAMS))

    def count(self, streams: NDArray[np.int64], statuses: NDArray[np.uint8] | int) -> None:
        cells = np.minimum(streams, LISTED_STREAMS) * len(STATUSES) + statuses
        self._counts += np.bincount(cells, minlength=self._counts.size).reshape(self._counts.shape)

    def statuses(self, stream: int | None = None) -> dict[str, int]:
        counts = self._counts.sum(axis=0) if stream is None else self._counts[stream]
        return {str(status): int(count) for status, count in zip(STATUSES, counts, strict=True) if count}

    def figures(self, stream: int, settings: Settings) -> dict[str, Any]:
        """Fields of a `StreamSummary`."""
        wrap, first = self.wraps[stream], self._first.get(stream)
        found: dict[str, Any] = {
            "statuses": self.statuses(stream),
            "farthest_outlier": float(self._farthest[stream]),
        }
        with np.errstate(all="ignore"):
            found["noise_removed"] = float(np.sqrt(self._squares[stream] / self._compared[stream]))
            found["outliers_share"] = np.nan if wrap else float(self._taken[stream] / self._total[stream])
            if first is None or first.size < 10 or not np.ptp(first.raw):
                return found
            calm = first.take(first.status == CODES[Status.OK])
            off = _around(calm.raw - calm.smooth, wrap)
            rough, smooth = (np.abs(_around(np.diff(one), wrap)).sum() for one in (calm.raw, calm.smooth))
            found["is_rough"] = bool(smooth > 0.7 * rough)
            found["trails"] = bool(np.sum(off[1:] * off[:-1]) > 0.3 * np.sum(off**2) > 0)
        first = first.take(slice(None if settings["method"] == "auto" else _TRIED_WINDOWED))
        found["predicted"], found["prediction_error"], found["last_value_error"] = _errors(
            first, settings, wrap
        )
        return found

    def _keep_first(self, records: Records, most: int) -> None:
        wanting = np.array(
            [code not in self._first or self._first[code].size < most for code in range(LISTED_STREAMS)]
        )
        if wanting[self._compared[:-1] > 0].any():
            for stream, rows in by_stream(records.stream):
                if wanting[stream]:
                    parts = [*filter(None, [self._first.get(stream)]), records.take(rows[:most])]
                    self._first[stream] = Records.joined(parts).take(slice(most))


def _errors(first: Records, settings: Settings, wrap: float) -> tuple[int, float, float]:
    """A new smoother without a lag is asked for each reading's time just before it is given the reading."""
    asked = np.tile([True, False], first.size)[1:]
    times, values = (np.repeat(column, 2)[1:] for column in (first.time, first.raw))
    guesses = settings.changed({"lag": 0}).build().update_many(times, values, asked=asked).smooth[asked]
    known = np.isfinite(guesses)
    own, last = (np.abs(_around(first.raw[1:] - guess, wrap))[known] for guess in (guesses, first.raw[:-1]))
    return (len(own), float(own.mean()), float(last.mean())) if len(own) else (0, np.nan, np.nan)


def _around(differences: Floats, wraps: Floats | float) -> Floats:
    """The short way round, where a period is not 0."""
    if not np.any(wraps):
        return differences
    with np.errstate(invalid="ignore"):
        return np.where(wraps, (differences + wraps / 2) % np.where(wraps, wraps, 1) - wraps / 2, differences)
