"""The numbers that stand for no reading: those given, or all nines far outside a column's other values."""

import re
from collections.abc import Sequence

import numpy as np

from streamkern.logs.cells.numbers import Floats

_NINES = re.compile(r"-?99+(\.9+)?")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_USUAL = ("-9999", "-9999.9")
_KEPT = 200  # of a column's latest values, to judge a short chunk by


class Codes:
    def __init__(self, given: Sequence[str], found: dict[str, list[float]]) -> None:
        """`found` has the codes that each column has shown, and is added to."""
        numbers = (word.replace(",", ".") for word in given or _USUAL if _NUMBER.fullmatch(word))
        self._given, self._finds, self.found = set(map(float, numbers)), not given, found
        self._given |= {float(np.float32(code)) for code in self._given if abs(code) < 3e38}
        self._recent: dict[str, Floats] = {}

    def cleaned(self, name: str, values: Floats) -> Floats:
        ends = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        for code in (*self._given, *self.found.get(name, ())):
            if ends[0] <= code <= ends[1] and (hits := values == code).any():
                return self.cleaned(name, np.where(hits, np.nan, values))
        recent = self._recent.get(name, values[:0])
        for code in map(float, ends if self._finds else ()):
            if _NINES.fullmatch(f"{code:.7g}") and self._is_code(code, values, recent):
                self.found.setdefault(name, []).append(code)
                return self.cleaned(name, values)
        self._recent[name] = np.append(recent, values[-_KEPT:])[-_KEPT:]
        return values

    def _is_code(self, code: float, values: Floats, recent: Floats) -> bool:
        seen = np.append(recent, values)
        hits, others = (
            np.sum((seen if len(values) == 1 else values) == code),
            seen[np.isfinite(seen) & (seen != code)],
        )
        if not len(others):  # an instrument that is absent, or a battery at 99%: the other columns tell
            return bool(self.found)
        if abs(code) < 100 and (hits < 2 or len(np.unique(others)) < 3):  # a dimmer is at 0 or 99
            return False
        return bool(20 * np.sum(others / code > 0.5) < hits and (others / code < 0.9).all())
