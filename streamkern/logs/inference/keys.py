"""Finds the keys of a long log: the columns that tell the rows of one time apart."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from streamkern.logs import names as naming
from streamkern.logs.cells.clocks import LogClock, readable
from streamkern.logs.cells.stamps import Ints
from streamkern.logs.cells.text import trimmed
from streamkern.logs.inference.sample import Sample
from streamkern.logs.options import LogError

_TOPIC = re.compile(r"/?[^\W\d][\w-]+(/[\w .-]+)+")
_EXPLAINED = 0.25  # of a key's changes come where the clock stands or goes back
_MEASURES = 5  # columns whose values are compared


def find_keys(sample: Sample, clock: LogClock, names: Sequence[str], kept: list[str] | None) -> list[str]:
    """Those of `names` that say whose reading a row is. `kept` are the keys of any earlier rows."""
    names = [name for name in names if name not in clock.columns and not sample.spelling(name)]
    rows, named = _Rows(sample, clock, names), [name for name in names if _names_sensors(sample, name)]
    is_early = kept is None and not sample.table.patient  # a second sensor has had no time to show
    keys = [name for name in named if is_early or rows.count(name) > 1]
    keys += [name for name in names if naming.is_place_name(name) and rows.recurs(name)]
    keys = list(dict.fromkeys((kept or []) + keys))
    keys += rows.resolving(keys) or rows.interleaved(keys)
    for name in sorted(keys, key=lambda name: (name not in named, bool(sample.is_numeric(name))))[::-1]:
        fewer = [key for key in keys if key != name]
        if fewer and name not in (kept or ()) and rows.groups(fewer).max() == rows.groups(keys).max():
            keys = fewer  # it says the same as the others
    return [name for name in names if name in keys]


def is_label(sample: Sample, name: str) -> bool:
    return sample.is_numeric(name) is False or naming.is_label_name(name) or naming.is_key_name(name)


def _names_sensors(sample: Sample, name: str) -> bool:
    if sample.is_numeric(name):  # "sensor" may head the readings themselves
        return naming.is_key_name(name) and naming.is_label_name(name)
    cells = sample.cells(name)
    return bool(cells) and (naming.is_key_name(name) or all(map(_TOPIC.fullmatch, cells)))


def _numbered(cells: pa.Array) -> Ints:
    return np.asarray(cells.dictionary_encode().indices, np.int64)


class _Rows:
    """The rows that have a time, to be grouped in one way and another."""

    def __init__(self, sample: Sample, clock: LogClock, names: Sequence[str]) -> None:
        times = sample.times(clock) if clock.columns else np.arange(len(sample.rows))
        self._sample, self._names, self._timed = sample, names, readable(times)
        self._times = times[self._timed]
        self.codes = cache(lambda name: _numbered(trimmed(sample.rows[name]).filter(self._timed)))

    def count(self, name: str) -> int:
        return int(self.codes(name).max(initial=-1)) + 1

    def recurs(self, name: str) -> bool:
        return 1 < self.count(name) <= (len(self._times) + 1) / (2 if np.ptp(self._times) else 1)

    def groups(self, keys: Sequence[str]) -> Ints:
        groups = np.zeros(len(self._times), np.int64)
        for name in keys:
            groups = np.unique(groups * self.count(name) + self.codes(name), return_inverse=True)[1]
        return groups

    def resolving(self, keys: list[str]) -> list[str]:
        """The fewest further columns under which each stream's clock moves on from row to row."""
        order, same = self._arranged(keys)
        sample, steps = self._sample, np.diff(self._times[order])
        stalls = same & (steps * (-1 if np.sum(steps[same] < 0) > 4 * np.sum(steps[same] > 0) else 1) <= 0)
        if not stalls.any():
            return []
        # There are about as many streams as rows of one time, or as runs of the clock.
        at_once = np.quantile(np.unique(self._times, return_counts=True)[1], 0.9)
        most, found = max(2 * at_once, np.count_nonzero(steps[stalls]) + len(same) - same.sum() + 1), []
        for name in self._names:
            if name not in keys and self.recurs(name) and self.count(name) <= most:
                changes = same & (np.diff(self.codes(name)[order]) != 0)
                counts = naming.is_counter_name(name) and not is_label(sample, name) and changes.mean() > 0.9
                counts = counts and sample.table.named
                found += [name] * bool(changes.any() and stalls[changes].mean() >= _EXPLAINED and not counts)
        before, after = self._clashes(keys), self._clashes(keys + found)
        # A row or two that share a time may be an event, logged as it happened.
        if (after[:2] > before[:2] // 10).all() or (before[2] < 3 and 10 * before[1] < len(steps)):
            return []
        found.sort(key=lambda name: (sample.is_numeric(name) or 0, -is_label(sample, name), self.count(name)))
        for name in found[::-1]:
            if self._clashes([key for key in keys + found if key != name])[0] <= after[0] + before[0] // 100:
                found.remove(name)
        doubtful = [name for name in found if not is_label(sample, name) and before[2] < 3]
        roughness = self._roughness(keys, found) if doubtful else 0
        if self.groups(keys + found).max() >= most or roughness == np.inf:
            return []
        if roughness > 0.8:
            raise LogError(
                f"is {doubtful[0]} a reading, or the sensor's name? Give --by {doubtful[0]!r} or --by none"
            )
        return found

    def interleaved(self, keys: list[str]) -> list[str]:
        """A label that keeps changing: under which the values are far smoother, or that is polled in turn."""
        steps, found = np.abs(np.diff(self._times)), []
        in_bursts = (
            len(steps) >= 9 and np.quantile(steps, 0.25) < steps.clip(max=np.quantile(steps, 0.99)).mean() / 5
        )
        for name in self._names if len(steps) >= 9 else ():
            if name not in keys and is_label(self._sample, name) and self.recurs(name):
                codes, count = self.codes(name), self.count(name)
                limit = 1.5 if in_bursts and np.mean(codes[count:] == codes[:-count]) > 0.9 else 0.25
                if np.mean(np.diff(codes) != 0) > 0.2 and self._roughness(keys, [name]) < limit:
                    found.append(name)
        return found

    def _arranged(self, keys: Sequence[str]) -> tuple[Ints, np.typing.NDArray[np.bool_]]:
        """The rows, stream by stream, and whether each next one is of the same stream."""
        groups = self.groups(keys)
        order = np.argsort(groups, kind="stable")
        return order, np.diff(groups[order]) == 0

    def _clashes(self, keys: Sequence[str]) -> Ints:
        """How many rows are no later than the one before; no later than all before; and earlier than one."""
        order, same = self._arranged(keys)
        ranks = np.unique(self._times, return_inverse=True)[1][order]
        if np.sum(np.diff(ranks)[same] < 0) > np.sum(np.diff(ranks)[same] > 0):
            ranks = ranks.max() - ranks
        ranks += np.cumsum(np.append(0, ~same)) * len(ranks)
        lead = ranks[1:] - np.maximum.accumulate(ranks)[:-1]
        return np.array([np.sum(np.diff(ranks) <= 0), np.sum(lead <= 0), np.sum(lead < 0)])

    def _roughness(self, keys: list[str], further: list[str]) -> float:
        """The mean change from row to row with these further keys, over that without."""
        sample, ratios = self._sample, []
        measures = (name for name in self._names if sample.is_numeric(name) and not is_label(sample, name))
        ways = self._arranged(keys + further), self._arranged(keys)
        for name in [name for name in measures if name not in further][:_MEASURES] or sample.chosen:
            values = sample.numbers(name).read(sample.rows)[0][self._timed]
            changes = (np.abs(np.diff(values[order]))[same] for order, same in ways)
            split, mixed = (one[np.isfinite(one)] for one in changes)
            ratios += [split.mean() / mixed.mean()] if len(split) and mixed.any() else []
        return float(np.quantile(ratios, 0.5, method="lower")) if ratios else np.inf
