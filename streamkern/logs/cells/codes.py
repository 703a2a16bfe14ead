"""Finds a logger's codes for no reading: all nines, and far outside the other values of their column."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_NINES = re.compile(r"-?99+(\.9+)?")
_KEPT = 200  # of the latest values, to judge a short chunk by


def without(values: Floats, codes: Iterable[float]) -> Floats:
    for code in codes:
        if (hits := values == code).any():
            values = np.where(hits, np.nan, values)
    return values


class CodeFinder:
    def __init__(self, name: str, codes: dict[str, list[float]]) -> None:
        """`codes` has those of all the log's columns."""
        self._name, self._codes = name, codes
        self._recent = np.empty(0)

    @property
    def found(self) -> list[float]:
        return self._codes.get(self._name, [])

    def cleaned(self, values: Floats) -> Floats:
        values = without(values, self.found)
        ends = {np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)}
        for code in sorted(map(float, ends)):
            if _NINES.fullmatch(f"{code:.7g}") and self._is_code(code, values):
                self._codes[self._name] = [*self.found, code]
                return self.cleaned(values)
        self._recent = np.append(self._recent, values[-_KEPT:])[-_KEPT:]
        return values

    def _is_code(self, code: float, values: Floats) -> bool:
        seen = np.append(self._recent, values)
        hits, others = np.sum(seen == code), seen[np.isfinite(seen) & (seen != code)]
        if not len(others):  # an instrument that is absent, or a battery at 99%: the other columns tell
            return any(self._codes.values())
        if abs(code) < 100 and (hits < 2 or len(np.unique(others)) < 3):  # a dimmer is at 0 or 99
            return False
        return bool(20 * np.sum(others / code > 0.5) < hits and (others / code < 0.9).all())
