"""Many rows into and out of a windowed model, in slices, with the features that they bring."""

import math
import re
import warnings
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from streamkern.core import windowed
from streamkern.core.jit import entry
from streamkern.core.structs import Floats
from streamkern.models.clock import Clock, time_array
from streamkern.models.encoding import DATE_AS_TEXT, NUMBER, TEXT, origin
from streamkern.models.features import Table
from streamkern.models.model import SLICE_MICROSECONDS, slice_rows, undone_on_error
from streamkern.models.points import checked_targets, checked_weights
from streamkern.models.windowed import WindowedState

_DECIMAL = re.compile(r"[-+]?\d*\.\d+([eE][-+]?\d+)?")


def _before_first(value: Any) -> Floats:
    """What a feature counts as before its first value: the same, but an indicator was off."""
    return np.where(value == 1.0, 0.0, value)


def _with_whole_first_row(table: Table) -> Table:
    """Features known by position must all arrive at once, but for text."""
    absent = np.isnan(table.values) & [origin(name)[1] != TEXT for name in table.names]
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
    if table.order == "position" and not state.features and len(y):
        table = _with_whole_first_row(table)
    _check_new_features(state, table)
    if len(y) > state.window:
        message = f"the batch has {len(y):,} rows but window={state.limit:,}, so only the last are kept"
        warnings.warn(f"{message}; window=None keeps all", stacklevel=3)
    with undone_on_error([state.snapshot()] if state.microseconds(len(y)) > SLICE_MICROSECONDS else []):
        state.clock, start = clock, 0
        while start < len(y):
            end = _next_arrival(state, table, start)
            x = state.features.arrange(replace(table, values=table.values[start:end]))
            _learn_rows(state, x.ravel(), y[start:end], w[start:end], t[start:end])
            if end < len(y):
                _add_features(state, table, end)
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


def _check_new_features(state: WindowedState, table: Table) -> None:
    new = []
    for name, column in zip(table.names, table.values.T, strict=True):
        if name in state.features.columns or not len(column):
            continue
        if not np.isnan(column).all():
            new.append(name)
        elif table.order == "position":
            raise ValueError(f"feature {name} has only been NaN, so no mean can stand in for it")
    if new:
        unused = [name for name in _unused(state) if name not in table.names]
        state.labelled(state.features.with_added(table, new, unused))
    texts: list[Any] = [name for name in new if origin(name)[1] == TEXT]
    for kind, pattern in ("numbers", _DECIMAL), ("times", DATE_AS_TEXT):
        for source in {source for source, _, text in texts if pattern.fullmatch(text)}:
            warnings.warn(f"feature {source!r} has {kind} as text, so each is a category", stacklevel=4)


def _next_arrival(state: WindowedState, table: Table, start: int) -> int:
    """The first row from `start` that has a value of a new feature; else the number of rows."""
    end = len(table.values)
    for name, column in zip(table.names, table.values.T, strict=True):
        if name not in state.features.columns and not (absent := np.isnan(column[start:end])).all():
            end = start + int(absent.argmin())
    return end


def _unused(state: WindowedState) -> list[Hashable]:
    """Features that are 0 throughout the window. Dropping them bounds those of endless categories."""
    return [
        name for name, column in zip(state.features.names, state.points().x, strict=True) if not column.any()
    ]


def _add_features(state: WindowedState, table: Table, row: int) -> None:
    values = dict(zip(table.names, table.values[row].tolist(), strict=True))
    given = [name for name, value in values.items() if value == value or origin(name)[1] == NUMBER]
    points, columns = state.points(), {}
    for name in given:
        if name not in state.features.columns and values[name] == values[name]:
            columns[name] = np.full(len(points), _before_first(values[name]))
    dropped = [name for name in _unused(state) if name not in given]
    features = state.features.with_added(table, list(columns), dropped)
    columns |= zip(state.features.names, points.x, strict=True)
    x = np.array([columns[name] for name in features.names]).reshape(len(features), len(points))
    state.adopt(features, replace(points, x=x), dict(zip(state.given, state.settings, strict=True)))
