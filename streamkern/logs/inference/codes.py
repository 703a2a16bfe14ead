"""The numbers that stand for no reading: those given, or usual ones far from a column's other values."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from streamkern.logs.cells.numbers import Floats

_LIKELY = re.compile(r"-?99+(\.9+)?|-?[67]999|-?32767|-32768|65535")  # nines, or the end of a range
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
            if _LIKELY.fullmatch(f"{code:.7g}") and self._is_code(code, values, recent):
                self.found.setdefault(name, []).append(code)
                return self.cleaned(name, values)
        self._recent[name] = np.append(recent, values[-_KEPT:])[-_KEPT:]
        return values

    def find_shared(self, columns: dict[str, Floats]) -> None:
        """A number such as -200 is a code if it lies far below the other values of several columns."""
        lowest = defaultdict[float, list[str]](list)
        for name, values in columns.items() if self._finds else ():
            if (code := float(np.fmin.reduce(values, initial=0))) <= -100 and code.is_integer():
                others = np.unique(values[values > code])
                lowest[code] += [name] * bool(len(others) >= 5 and others[0] > code / 5)
        for code, names in lowest.items():
            for name in names if len(names) > 1 else ():
                self.found.setdefault(name, []).append(code)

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
