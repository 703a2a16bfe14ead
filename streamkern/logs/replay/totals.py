"""What a step of a regular series holds where one moment cannot stand for it: a sum, or a mean over time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.estimates import CODES, Status
from streamkern.logs.cells.numbers import Floats
from streamkern.logs.cells.stamps import Mask
from streamkern.logs.output.shapes import Records

_LIKELY_RANGES = 3
_SILENT_GAPS = 3  # usual gaps that are a silence


class Totals(NamedTuple):
    """For each row of the series; and, as plain data, what the step after the last row has so far."""

    raw: Floats
    smooth: Floats
    std: Floats
    carried: list[Any]


def reports_on_change(times: NDArray[Any], values: Floats) -> bool:
    """Whether a stream never repeats itself, moves in jumps, and spends much of its time silent."""
    gaps, changes = np.diff(times).astype(np.float64), np.abs(np.diff(values))
    if len(gaps) < 20 or np.mean(changes == 0) > 0.05 or changes.mean() < 2.5 * np.median(changes):
        return False
    silences = gaps[gaps > _SILENT_GAPS * np.median(gaps)]
    return bool(len(silences) >= 5 and silences.sum() > 0.2 * gaps.sum())


def summed(records: Records, is_row: Mask, carried: list[Any]) -> Totals:
    """An outlier counts as its estimate."""
    counts = _has_value(records, is_row)
    parts = (
        np.where(counts, np.nan_to_num(part), 0) for part in (records.raw, _believed(records), records.std**2)
    )
    raw, smooth, variance = sums = _by_step(is_row, list(parts), carried or [0.0] * 3)
    return Totals(raw[:-1], smooth[:-1], np.sqrt(variance[:-1]), sums[:, -1].tolist())


def averaged(records: Records, times: NDArray[Any], is_row: Mask, carried: list[Any]) -> Totals:
    """Each value lasts until the next."""
    now, *latest = carried[:3] or [times[0].item(), np.nan, np.nan]
    counts = _has_value(records, is_row)
    readings = np.column_stack([latest, np.array([records.raw, _believed(records)])[:, counts]])
    held = readings[:, np.cumsum(counts) - counts]  # up to each record
    next_row = np.minimum.accumulate(np.where(is_row, times, times.max())[::-1])[::-1]
    reached = np.maximum.accumulate(np.insert(np.minimum(times, next_row), 0, now))
    lasted = np.diff(reached) * np.isfinite(held[1])
    sums = _by_step(is_row, [lasted, *(np.nan_to_num(held) * lasted)], carried[3:] or [0.0] * 3)
    last = held[:, np.maximum.accumulate(np.arange(len(lasted)) * (lasted > 0))[is_row]]
    means = np.divide(sums[1:, :-1], sums[0, :-1], out=held[:, is_row], where=sums[0, :-1] > 0)
    raw, smooth = np.where(np.isclose(means, last, 1e-12, 0), last, means)  # not 21.499999999999996
    return Totals(raw, smooth, records.std[is_row], [reached[-1].item(), *readings[:, -1], *sums[:, -1]])


def pardon(
    records: Records, believed: list[float], gap: float, bounds: Sequence[float | None]
) -> list[float]:
    """Put the curve through the outliers that a total needs. Gives the range of the readings believed so far.

    Those are of a likely size, or are followed by a silence of some usual `gap`s.
    """
    values = np.append(believed, records.raw[np.isin(records.status, [CODES[Status.OK], CODES[Status.STEP]])])
    if not len(values):
        return []
    rows = np.flatnonzero(np.isfinite(records.raw))
    is_real = np.abs(records.raw - (values.min() + values.max()) / 2) <= _LIKELY_RANGES * np.ptp(values)
    lasted = np.diff(records.time[rows], append=records.time[-1:]).astype(np.float64)
    is_real[rows] |= lasted > _SILENT_GAPS * gap
    is_real &= (records.status == CODES[Status.OUTLIER]) & (records.raw.clip(*bounds) == records.raw)
    np.copyto(records.smooth, records.raw, where=is_real)
    return [float(values.min()), float(values.max())]


def _has_value(records: Records, is_row: Mask) -> Mask:
    return np.asarray(~is_row & ~np.isin(records.status, [CODES[Status.MISSING], CODES[Status.STALE]]))


def _believed(records: Records) -> Floats:
    return np.asarray(np.where(records.status == CODES[Status.OUTLIER], records.smooth, records.raw))


def _by_step(is_row: Mask, parts: list[Floats], carried: list[float]) -> Floats:
    """A row ends its step. Adding in order gives the same bits however the records are batched."""
    steps = np.append(0, np.cumsum(is_row) - is_row)
    weights = (np.append(old, part) for old, part in zip(carried, parts, strict=True))
    return np.array([np.bincount(steps, one, int(is_row.sum()) + 1) for one in weights])
