"""As many of a replay's estimates as a picture can use. Every extreme is kept, so no spike is hidden."""

import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.estimates import CODES, Status
from streamkern.logs.output.shapes import Records

_SCATTERED = 5  # ordinary points kept in a slice of time, so that the cloud is not hollow
_MARKED = Status.STEP, Status.RESET, Status.STALE
_EXTREMES = 7
_A_SLICE = _SCATTERED + _EXTREMES + len(_MARKED)
_FOR_SLICES = 0.7  # of a stream's share. The rest is for its wildest outliers


class Sketch:
    def __init__(self, most: int, most_of_one: int) -> None:
        self._most, self._most_of_one = most, most_of_one
        self._parts: list[Records] = []
        self._added = 0

    def add(self, records: Records) -> None:
        self._parts.append(records)
        self._added += records.size + 100  # a live run sends many tiny ones
        if self._added > self._most:
            self._parts, self._added = [self.records(self._most)], 0

    def records(self, most: int) -> Records:
        """By stream and then by time. Streams share the room evenly, and short ones are whole."""
        records = Records.joined(self._parts)
        records = records.take(np.lexsort((records.time, records.stream)))
        share = min(_even_share(np.bincount(records.stream), most), self._most_of_one)
        return records.take(_kept(records, share)) if records.size > share else records


def _even_share(counts: NDArray[np.int64], most: int) -> int:
    counts = np.sort(counts)
    shares = (most - np.cumsum(counts) + counts) // np.arange(len(counts), 0, -1)
    return max(int(shares[counts > shares][0]), _A_SLICE) if counts.sum() > most else most


def _kept(records: Records, share: int) -> NDArray[np.bool_]:
    firsts = np.flatnonzero(np.diff(records.stream, prepend=-1))
    counts = np.diff(firsts, append=records.size)
    kept = np.repeat(counts <= share, counts)
    slices = max(int(share * _FOR_SLICES) // _A_SLICE, 1)
    steps = np.diff(records.time, prepend=records.time[:1]).astype(np.float64)
    steps[firsts] = 0.0
    # In slices. A pause gets about one, or a clock that starts in 1970 would waste them all.
    for longest in np.inf, 1.0, 1.0, 1.0:
        steps = np.minimum(steps, longest)
        steps *= slices / np.repeat(np.maximum(np.add.reduceat(steps, firsts), 1e-200), counts)
    elapsed = np.cumsum(steps)
    elapsed -= np.repeat(elapsed[firsts], counts)
    is_start = np.diff(np.minimum(elapsed, slices - 1).astype(np.int64), prepend=-1) != 0
    is_start[firsts] = True
    starts = np.flatnonzero(is_start)
    lengths = np.diff(starts, append=records.size)
    for part in range(_SCATTERED):
        kept[starts + (lengths - 1) * part // (_SCATTERED - 1)] = True

    raw, smooth, is_wild = records.raw, records.smooth, records.status == CODES[Status.OUTLIER]
    believed = np.where(is_wild, np.nan, raw)
    marks = (records.status == CODES[status] for status in _MARKED)
    for values in (raw, -raw, believed, -believed, smooth, -smooth, records.std, *marks):
        finite = np.where(np.isfinite(values), values, -np.inf)
        highest = np.flatnonzero(finite == np.repeat(np.maximum.reduceat(finite, starts), lengths))
        kept[highest[np.searchsorted(highest, starts)]] = True

    wild = np.flatnonzero(is_wild & ~kept)
    wild = wild[np.lexsort((-np.abs(raw[wild] - smooth[wild]), records.stream[wild]))]
    rank = np.arange(len(wild)) - np.searchsorted(records.stream[wild], records.stream[wild])
    kept[wild[rank < share - slices * _A_SLICE]] = True
    return kept
