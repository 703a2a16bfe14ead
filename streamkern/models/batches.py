"""Many rows into and out of a windowed model, in slices, with the features that they bring."""

import math
import warnings
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from streamkern.core import windowed
from streamkern.core.jit import entry
from streamkern.core.structs import Floats
from streamkern.models.clock import Clock, time_array
from streamkern.models.features import Table
from streamkern.models.model import SLICE_MICROSECONDS, slice_rows, undone_on_error
from streamkern.models.points import checked_targets, checked_weights
from streamkern.models.windowed import WindowedState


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


def estimate_rows(state: WindowedState, x: Floats, detail: int) -> Floats:
    """Three rows: the means, their variances and the noise variances."""
    found, rows = np.empty((3, len(x))), slice_rows(state.cost.query)
    for start in range(0, len(x), rows):
        some = slice(start, start + rows)
        entry(windowed.estimate_rows, state.head)(state.address, x[some].ravel(), detail, *found[:, some])
    return found


def learn_table(state: WindowedState, table: Table, y: Any, w: Any, t: Any) -> None:
    """Learn rows in order. Everything is checked before anything changes."""
    table, rows = state.features.named(table), len(table.values)
    y, w = checked_targets(y, rows), checked_weights(w, rows)
    clock, t = _offsets(state, t, rows)
    if not w.all():
        table, y, t, w = replace(table, values=table.values[w > 0]), y[w > 0], t[w > 0], w[w > 0]
    state.refuse_overflow(len(y))
    if table.order == "position" and not state.features:
        table = _with_whole_first_row(table)
    arrivals = _plan_features(state, table)
    if len(y) > state.window:
        message = f"the batch has {len(y):,} rows but window={state.limit:,}, so only the last are kept"
        warnings.warn(f"{message}; window=None keeps all", stacklevel=3)
    with undone_on_error([state.snapshot()] if state.microseconds(len(y)) > SLICE_MICROSECONDS else []):
        state.clock, start = clock, 0
        for end in sorted({*arrivals, len(y)}):
            x = state.features.arrange(replace(table, values=table.values[start:end]))
            _learn_rows(state, x.ravel(), y[start:end], w[start:end], t[start:end])
            if end in arrivals:
                _add_features(state, table, arrivals[end], end)
            start = end


def _learn_rows(state: WindowedState, x: Floats, y: Floats, w: Floats, t: Floats) -> None:
    row = 0
    while row < len(y):
        end = row + slice_rows(state.cost.reading)
        row = entry(windowed.learn_rows, state.head)(state.address, x, y[:end], w, t, row)
        state.maintain()


def _offsets(state: WindowedState, t: Any, rows: int) -> tuple[Clock | None, Floats]:
    if state.span == math.inf or rows == 0:
        return state.clock, np.zeros(rows)
    if t is None:
        raise ValueError("t is required, because span is set")
    if len(times := time_array(t)) != rows:
        raise ValueError(f"t has {len(times):,} values for {rows:,} rows")
    clock = state.clock or Clock.starting_at(times[0])
    return clock, clock.offsets(times)


def _plan_features(state: WindowedState, table: Table) -> dict[int, list[Hashable]]:
    """The features that are new, by the row where each first has a value."""
    arrivals: dict[int, list[Hashable]] = {}
    for name, column in zip(table.names, table.values.T, strict=True):
        if name not in state.features.columns and len(column):
            if (present := ~np.isnan(column)).any():
                arrivals.setdefault(int(present.argmax()), []).append(name)
            elif table.order == "position":
                raise ValueError(f"feature {name} has only been NaN, so no mean can stand in for it")
    added: list[Hashable] = []
    for row in sorted(arrivals):
        added += arrivals[row]
        state.labelled(state.features.with_added(table, added, _unused(state, table)))
    return dict(sorted(arrivals.items()))


def _unused(state: WindowedState, table: Table) -> list[Hashable]:
    """Features that are 0 throughout the window. Dropping them bounds those of endless categories."""
    zero = [not column.any() for column in state.points().x]
    return [
        name
        for name, unused in zip(state.features.names, zero, strict=True)
        if unused and name not in table.names
    ]


def _add_features(state: WindowedState, table: Table, names: list[Hashable], row: int) -> None:
    points, features = state.points(), state.features.with_added(table, names, _unused(state, table))
    columns = dict(zip(state.features.names, points.x, strict=True))
    for name in names:
        value = table.values[row, table.names.index(name)]
        columns[name] = np.full(len(points), _before_first(value))
    x = np.array([columns[name] for name in features.names]).reshape(len(features), len(points))
    state.adopt(features, replace(points, x=x), dict(zip(state.given, state.settings, strict=True)))
