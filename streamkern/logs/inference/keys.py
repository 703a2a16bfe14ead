"""Finds the keys of a long log: the columns that tell the rows of one time apart."""

import re
from collections.abc import Sequence

import numpy as np

from streamkern.logs import names as naming
from streamkern.logs.cells.clocks import LogClock, readable
from streamkern.logs.cells.stamps import Ints
from streamkern.logs.cells.text import trimmed
from streamkern.logs.inference.sample import Sample
from streamkern.logs.options import LogError

_TOPIC = re.compile(r"/?[^\W\d][\w-]+(/[\w .-]+)+")
_EXPLAINED = 0.25  # of a key's changes come where the clock stands or goes back
_MEASURES = 5  # columns whose values are compared


def find_keys(
    sample: Sample, clock: LogClock, names: Sequence[str], kept: list[str], *, guessing: bool = False
) -> list[str]:
    """Those of `names` that say whose reading a row is, the `kept` ones among them.

    With `guessing`, a column that is named for sensors is a key while it holds only one.
    """
    names = [name for name in names if name not in clock.columns and not sample.spelling(name)]
    rows = _Rows(sample, clock, names)
    named = [name for name in names if _names_sensors(sample, name)]
    keys = kept + [name for name in named if name not in kept and (rows.count(name) > 1 or guessing)]
    keys += [name for name in names if naming.is_place_name(name) and name not in keys and rows.recurs(name)]
    keys += rows.resolving(keys) or rows.interleaved(keys)
    for name in sorted(keys[::-1], key=lambda name: (name in named, not sample.is_numeric(name))):
        fewer = [key for key in keys if key != name]
        if (
            fewer and name not in kept and rows.groups(fewer).max() == rows.groups(keys).max()
        ):  # it says the same as the others
            keys = fewer
    return [name for name in names if name in keys]


def is_label(sample: Sample, name: str) -> bool:
    return sample.is_numeric(name) is False or naming.is_label_name(name) or naming.is_key_name(name)


def _names_sensors(sample: Sample, name: str) -> bool:
    if sample.is_numeric(name):  # "sensor" may head the readings themselves
        return naming.is_key_name(name) and naming.is_label_name(name)
    cells = sample.cells(name)
    return bool(cells) and (naming.is_key_name(name) or all(map(_TOPIC.fullmatch, cells)))


class _Rows:
    """The rows that have a time, to be grouped in one way and another."""

    def __init__(self, sample: Sample, clock: LogClock, names: Sequence[str]) -> None:
        times = clock.read(sample.rows, trial=True)[0] if clock.columns else np.arange(len(sample.rows))
        self._sample, self._names, self._timed = sample, names, readable(times)
        self._times = times[self._timed]
        self._codes: dict[str, Ints] = {}

    def codes(self, name: str) -> Ints:
        if name not in self._codes:
            cells = trimmed(self._sample.rows[name]).filter(self._timed)
            self._codes[name] = cells.dictionary_encode().indices.to_numpy().astype(np.int64)
        return self._codes[name]

    def count(self, name: str) -> int:
        return int(self.codes(name).max(initial=-1)) + 1

    def recurs(self, name: str) -> bool:
        return self.count(name) > 1 and (
            2 * self.count(name) <= len(self._times) + 1 or not np.ptp(self._times)
        )

    def groups(self, keys: Sequence[str]) -> Ints:
        groups = np.zeros(len(self._times), np.int64)
        for name in keys:
            groups = np.unique(groups * self.count(name) + self.codes(name), return_inverse=True)[1]
        return groups

    def resolving(self, keys: list[str]) -> list[str]:
        """The fewest further columns under which each stream's clock moves on from row to row."""
        order, same = self._arranged(keys)
        steps = np.diff(self._times[order])
        stalls = same & (
            (steps >= 0) if np.sum(steps[same] < 0) > 4 * np.sum(steps[same] > 0) else (steps <= 0)
        )
        if not stalls.any():
            return []
        before = self._clashes(keys)
        most = max(2 * np.unique(self._times, return_counts=True)[1].max(), np.sum(stalls & (steps != 0)) + 1)
        found = []
        for name in self._names:
            labels = is_label(self._sample, name)
            if name not in keys and self.recurs(name) and (labels or self.count(name) <= most):
                changes = same & (np.diff(self.codes(name)[order]) != 0)
                counts_rows = naming.is_counter_name(name) and self._sample.table.named and not labels
                if changes.any() and stalls[changes].mean() >= _EXPLAINED and not counts_rows:
                    found.append(name)
        after = self._clashes(keys + found)
        # A row or two that share a time may be an event, logged as it happened.
        if not (after[:2] <= before[:2] // 10).any() or (before[2] < 3 and 10 * before[1] < len(steps)):
            return []
        for name in sorted(
            found[::-1],
            key=lambda name: (
                not self._sample.is_numeric(name),
                is_label(self._sample, name),
                -self.count(name),
            ),
        ):
            if self._clashes([key for key in keys + found if key != name])[0] <= after[0] + before[0] // 100:
                found.remove(name)
        for name in found:
            if (
                not is_label(self._sample, name)
                and (ratio := self._roughness(keys, found)) > 0.8
                and before[2] < 3
            ):
                if ratio == np.inf:
                    return []
                raise LogError(
                    f"{name} may tell sensors apart, or be a reading; give --by {name!r} or --by none"
                )
        return found

    def interleaved(self, keys: list[str]) -> list[str]:
        """A label that keeps changing, and under which the values are far smoother."""
        labels = (name for name in self._names if name not in keys and is_label(self._sample, name))
        restless = (
            name for name in labels if self.recurs(name) and np.mean(np.diff(self.codes(name)) != 0) > 0.2
        )
        return [name for name in restless if len(self._times) >= 10 and self._roughness(keys, [name]) < 0.25]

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
