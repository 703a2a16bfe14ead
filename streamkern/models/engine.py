"""A windowed model without its river interface: points and queries in, in any form."""

import math
import struct
import warnings
from collections.abc import Hashable
from dataclasses import replace
from operator import itemgetter
from typing import Any, cast

import numpy as np

from streamkern.core import windowed
from streamkern.core.jit import entry
from streamkern.core.structs import Floats
from streamkern.core.window import LARGEST
from streamkern.models.clock import Clock, time_array
from streamkern.models.features import Table, as_float, many_rows, one_row
from streamkern.models.points import checked_targets, checked_weights
from streamkern.models.window_state import WindowState


def _before_first(value: Any) -> Floats:
    """What a feature counts as before its first value: the same, but an indicator was off."""
    return np.where(value == 1.0, 0.0, value)


def _with_whole_first_row(table: Table) -> Table:
    """Features known by position must all arrive at once."""
    absent = np.isnan(table.values)
    if not absent[:1].any():
        return table
    values = table.values.copy()
    firsts = values[absent.argmin(axis=0), np.arange(values.shape[1])]
    values[0] = np.where(absent[0], _before_first(firsts), values[0])
    return replace(table, values=values)


class Engine(WindowState):
    """A point with just the model's features takes a quick path; all else goes through a `Table`."""

    def _bind(self) -> None:
        """Make what the single-point calls need to be quick."""
        super()._bind()
        names = self.features.names
        self._width, self._point = (
            len(names),
            self.block["window.point"].data,
        )
        self._write = struct.Struct(f"{len(names)}d").pack_into
        self._pick = itemgetter(*names) if len(names) > 1 else lambda x: [x[name] for name in names]

    def _learn_point(self, *arguments: Any) -> Any:
        """Replaces itself with the compiled function, as the next one does."""
        self._learn_point = entry(windowed.learn_point, self.head)  # type: ignore[method-assign]
        return self._learn_point(*arguments)

    def _estimate_point(self, *arguments: Any) -> Any:
        self._estimate_point = entry(windowed.estimate_point, self.head)  # type: ignore[method-assign]
        return self._estimate_point(*arguments)

    def _take(self, x: Any) -> bool:
        """Put x in hand if it has just the model's features, as plain numbers."""
        kind = type(x)
        try:
            if kind is dict:
                if len(x) != self._width:
                    return False
                self._write(self._point, 0, *self._pick(x))
            elif kind is float or kind is int or kind is np.float64:
                self._write(self._point, 0, x)
            elif self.features.positional and (
                kind is list or kind is tuple or (kind is np.ndarray and x.ndim == 1)
            ):
                self._write(self._point, 0, *x)
            else:
                return False
        except (KeyError, OverflowError, struct.error):
            return False
        return True

    def learn_one(self, x: Any, y: Any, w: Any, t: Any) -> None:
        if type(y) is not float or type(w) is not float:
            y, w = as_float(y, "y"), as_float(w, "w")
        if -LARGEST <= y <= LARGEST and 1e-50 <= w <= 1e50 and not self.can_overflow and self._take(x):
            if self.span == math.inf:
                outcome = self._learn_point(self.address, y, w, 0.0)
            elif t is None or self.clock is None:
                outcome = windowed.REFUSED
            else:
                outcome = self._learn_point(self.address, y, w, self.clock.read(t)[0])
            if outcome == windowed.WANTS_CARE:
                self.care()
            if outcome != windowed.REFUSED:
                return
        self.learn_table(one_row(x), [y], [w], None if t is None else [t])

    def hold(self, x: Any) -> None:
        """Put a query in hand, the slow and thorough way."""
        self.block["window.point"][:] = self.features.arrange(self.features.named(one_row(x, self.features)))[
            0
        ]

    def estimate_one(self, x: Any, detail: int) -> tuple[float, float, float]:
        """The mean at x, its variance and the noise variance."""
        if self._take(x):
            found: tuple[float, float, float] = self._estimate_point(self.address, detail)
            if found[2] >= 0.0:
                return found
        self.hold(x)
        return cast(tuple[float, float, float], self._estimate_point(self.address, detail))

    def estimate_many(self, rows: Any, detail: int) -> Floats:
        return self.estimate_rows(
            self.features.arrange(self.features.named(many_rows(rows, self.features))), detail
        )

    def estimate_rows(self, x: Floats, detail: int) -> Floats:
        """Three rows: the means, their variances and the noise variances."""
        found = np.empty((3, len(x)))
        entry(windowed.estimate_rows, self.head)(self.address, x.ravel(), detail, *found)
        return found

    def learn_table(self, table: Table, y: Any, w: Any, t: Any) -> None:
        """Learn rows in order. Everything is checked before anything changes."""
        table, rows = self.features.named(table), len(table.values)
        y, w = checked_targets(y, rows), checked_weights(w, rows)
        clock, t = self._offsets(t, rows)
        if not w.all():
            table, y, t, w = replace(table, values=table.values[w > 0]), y[w > 0], t[w > 0], w[w > 0]
        self.refuse_overflow(len(y))
        if table.order == "position" and not self.features:
            table = _with_whole_first_row(table)
        arrivals = self._plan_features(table)
        if len(y) > self.window:
            message = f"the batch has {len(y):,} rows but window={self.limit:,}, so only the last are kept"
            warnings.warn(f"{message}; window=None keeps all", stacklevel=3)
        self.clock, start = clock, 0
        for end in sorted({*arrivals, len(y)}):
            x, row = self.features.arrange(replace(table, values=table.values[start:end])).ravel(), 0
            while start + row < end:
                row = entry(windowed.learn_rows, self.head)(
                    self.address, x, y[start:end], w[start:end], t[start:end], row
                )
                self.care()
            if end in arrivals:
                self.add_features(table, arrivals[end], end)
            start = end

    def _offsets(self, t: Any, rows: int) -> tuple[Clock | None, Floats]:
        if self.span == math.inf or rows == 0:
            return self.clock, np.zeros(rows)
        if t is None:
            raise ValueError("t is required, because span is set")
        if len(times := time_array(t)) != rows:
            raise ValueError(f"t has {len(times):,} values for {rows:,} rows")
        clock = self.clock or Clock.starting_at(times[0])
        return clock, clock.offsets(times)

    def _plan_features(self, table: Table) -> dict[int, list[Hashable]]:
        """The features that are new, by the row where each first has a value."""
        arrivals: dict[int, list[Hashable]] = {}
        for name, column in zip(table.names, table.values.T, strict=True):
            if name not in self.features.columns and len(column):
                if (present := ~np.isnan(column)).any():
                    arrivals.setdefault(int(present.argmax()), []).append(name)
                elif table.order == "position":
                    raise ValueError(f"feature {name} has only been NaN, so no mean can stand in for it")
        added: list[Hashable] = []
        for row in sorted(arrivals):
            added += arrivals[row]
            self._given(self.features.with_added(table, added, self._unused(table)))
        return dict(sorted(arrivals.items()))

    def _unused(self, table: Table) -> list[Hashable]:
        """Features that are 0 throughout the window. Dropping them bounds those of endless categories."""
        zero = [not column.any() for column in self.points().x]
        return [
            name
            for name, unused in zip(self.features.names, zero, strict=True)
            if unused and name not in table.names
        ]

    def add_features(self, table: Table, names: list[Hashable], row: int) -> None:
        points, features = self.points(), self.features.with_added(table, names, self._unused(table))
        columns = dict(zip(self.features.names, points.x, strict=True))
        for name in names:
            value = table.values[row, table.names.index(name)]
            columns[name] = np.full(len(points), _before_first(value))
        x = np.array([columns[name] for name in features.names]).reshape(len(features), len(points))
        self._adopt(features, replace(points, x=x), dict(zip(self.given, self.settings, strict=True)))

    def __getstate__(self) -> Any:
        state, memory = self.save()
        transient = (
            "in_smoother",
            "block",
            "address",
            "_width",
            "_point",
            "_write",
            "_pick",
            "_learn_point",
            "_estimate_point",
        )
        return (
            {name: value for name, value in vars(self).items() if name not in transient},
            state,
            bytes(memory),
        )

    def __setstate__(self, saved: Any) -> None:
        vars(self).update(saved[0])
        self.load(*saved[1:])
