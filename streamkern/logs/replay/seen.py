"""Passes over rows that an earlier file or run has had, as when a log is given twice or exports overlap.

A row is known by a hash of its key, time and values. Only a fair sample of those is kept: the smallest.
"""

import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamkern.logs.readings import Rows, by_stream

Hashes = NDArray[np.uint64]

_KEPT = 4096
_AGREEING = 0.9  # of the rows that can be checked; an export may have revised a few


@dataclass
class Marks:
    """Plain data. By key, `spans` has the first time, the last, and the hash of the last row."""

    spans: dict[str, list[Any]] = field(default_factory=dict)
    hashes: list[int] = field(default_factory=list)


class Seen:
    def __init__(self, marks: Marks) -> None:
        """`marks` is brought up to date as rows come."""
        self.marks, self.count = marks, 0
        self._table: object = None

    def unseen(self, rows: Rows) -> Rows:
        if rows.table is not self._table:
            self._table, self._repeating = rows.table, False
            self._spans, self._hashes = self.marks.spans.copy(), np.array(self.marks.hashes, np.uint64)
        hashes, old, witnessed = _hashes(rows), np.zeros(len(rows), bool), False
        for code, own in by_stream(rows.key_codes):
            key, times = rows.keys[code], rows.times[own]
            if span := self._spans.get(key):
                lasts = own[
                    hashes[own] == np.uint64(span[2])
                ]  # under a coarse clock, new rows may share its time
                old[own] = (times >= span[0]) & ((times < span[1]) | (own <= lasts.max(initial=-1)))
                witnessed |= bool(len(lasts))
            last = own[len(own) - 1 - np.argmax(times[::-1])]
            found = [times.min().item(), rows.times[last].item(), hashes[last].item()]
            start, *end = self.marks.spans.get(key, found)
            self.marks.spans[key] = [min(start, found[0]), *(end if end[0] > found[1] else found[1:])]
        checked = hashes[old] if len(self._hashes) < _KEPT else hashes[old & (hashes <= self._hashes[-1])]
        self._repeating = (
            bool(np.isin(checked, self._hashes).mean() >= _AGREEING)
            if len(checked)
            else self._repeating or witnessed
        )
        kept = self.marks.hashes
        if len(small := hashes[hashes < np.uint64(kept[-1])] if len(kept) == _KEPT else hashes):
            self.marks.hashes = np.union1d(np.array(kept, np.uint64), small)[:_KEPT].tolist()
        self.count += int(old.sum()) * self._repeating
        return rows.take(np.flatnonzero(~old)) if self._repeating and old.any() else rows


def _hashes(rows: Rows) -> Hashes:
    keys = np.array([zlib.crc32(key.encode()) for key in rows.keys], np.uint64)
    total = _mixed(rows.times.view(np.uint64)) + keys[rows.key_codes]
    for name, values in rows.values.items():
        total += _mixed(values.view(np.uint64) ^ np.uint64(zlib.crc32(name.encode()))) * np.isfinite(values)
    return _mixed(total)


def _mixed(bits: Hashes) -> Hashes:
    for odd in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):  # as MurmurHash3 ends
        bits = (bits ^ bits >> np.uint64(33)) * np.uint64(odd)
    return bits ^ bits >> np.uint64(33)
