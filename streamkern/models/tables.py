"""Rows of features from dicts, sequences, arrays and data frames."""

import math
import struct
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from streamkern.core.structs import Floats
from streamkern.models.encoding import TEXT, encoded, origin
from streamkern.models.features import MAX_FEATURES, Features, Table, as_float, as_floats, as_frame

_NUMERIC = "fiub"


def _cells(name: Hashable, value: Any) -> list[tuple[Hashable, float]]:
    """The numeric features that one value stands for."""
    if type(value) is float:
        return [(name, value)]
    return encoded(name, value) or [(name, as_float(value, f"feature {name!r}"))]


def _columns(name: Hashable, values: Any, known: Features | None) -> dict[Hashable, Floats]:
    """The same for a column. A query's unknown texts make no feature."""
    if isinstance(values, np.ndarray) and values.dtype.kind in _NUMERIC:
        return {name: as_floats(values, f"feature {name!r}")}
    columns: dict[Hashable, Floats] = {}
    for row, value in enumerate(values):
        for part, number in _cells(name, value):
            if part not in columns:
                if number != number or (known and len(columns) and _is_new_text(part, known)):
                    continue
                if len(columns) == MAX_FEATURES:
                    raise ValueError(f"feature {name!r} has over {MAX_FEATURES:,} different texts: drop it")
                columns[part] = np.full(len(values), np.nan)
            columns[part][row] = number
    return columns or {name: np.full(len(values), np.nan)}


def _is_new_text(part: Hashable, known: Features) -> bool:
    return origin(part)[1] == TEXT and not known.positional and part not in known.columns


def _wanted(names: Iterable[Hashable], known: Features | None) -> list[Hashable]:
    """A query's other named features are ignored, whatever they hold."""
    if not known or known.positional:
        return list(names)
    return [name for name in names if name in known.kinds or name in known.columns]


def _table(columns: Mapping[Hashable, Any], rows: int, order: str, known: Features | None) -> Table:
    numeric = {part: one for name in columns for part, one in _columns(name, columns[name], known).items()}
    values = np.array(list(numeric.values())).reshape(len(numeric), rows).T
    return Table(tuple(numeric), np.ascontiguousarray(values), order).checked()


def _array(rows: Any, name: str) -> Any:
    """Numbers as they are, and anything else as objects, so that NumPy makes no text of the numbers."""
    try:
        array = np.asanyarray(rows)
    except ValueError as error:
        raise ValueError(f"{name} must hold values, or rows of them that are all one length") from error
    return np.asarray(rows, object) if array.dtype.kind == "U" else array


def _by_position(values: Any, name: str) -> Table:
    if values.dtype.kind in _NUMERIC:
        return Table(tuple(range(values.shape[1])), as_floats(values, name), "position").checked()
    return _table(dict(enumerate(values.T)), len(values), "position", None)


def one_row(x: Any, known: Features | None = None) -> Table:
    """One point to learn, or one to ask a model about that has the `known` features."""
    if hasattr(x, "items"):
        given = dict(x.items())
        named = dict(cell for name in _wanted(given, known) for cell in _cells(name, given[name]))
        return Table(tuple(named), np.array([list(named.values())]), "none").checked()
    if (values := _array(x, "x")).ndim > 1:
        raise ValueError(f"x must be a dict, a value or a flat sequence, not of shape {values.shape}")
    return _by_position(values.reshape(1, -1), "x")


def many_rows(rows: Any, known: Features | None = None) -> Table:
    if (frame := as_frame(rows)) is not None:
        found = {name: frame.get_column(name) for name in _wanted(frame.columns, known)}
        columns = {
            name: one.to_numpy() if one.dtype.is_numeric() else one.to_list() for name, one in found.items()
        }
        return _table(columns, len(frame), "columns", known)
    if isinstance(rows[0] if isinstance(rows, list | tuple) and rows else rows, Mapping):
        raise TypeError("X must be an array or a data frame, not a dict or dicts: make a data frame of it")
    if (values := _array(rows, "X")).ndim not in (1, 2):
        raise ValueError(f"X must have one or two dimensions, not shape {values.shape}")
    return _by_position(values[:, None] if values.ndim == 1 else values, "X")


def none_known(names: Iterable[Hashable], what: str) -> str:
    return f"{what} has none of the features that the model learnt, such as {sorted(names, key=str)[:5]}"


def one_query(features: Features, x: Any) -> Floats:
    """A point with the model's columns."""
    table = one_row(x, features)
    if features and not table.names and len(x):
        warnings.warn(none_known(features.kinds, "x"), stacklevel=5)
    return np.asarray(features.arrange(features.named(table))[0])


def many_queries(features: Features, rows: Any) -> Floats:
    table = many_rows(rows, features)
    if features and not table.names and table.order == "columns":
        raise ValueError(none_known(features.kinds, "X"))
    return features.arrange(features.named(table))


def quick_writer(features: Features, point: Any) -> Callable[[Any], bool]:
    """A function that puts x into the floats `point`, if it is like the rows before."""
    names, width, positional, columns = features.names, len(features), features.positional, features.columns
    write, pick = partial(struct.Struct(f"{width}d").pack_into, point, 0), itemgetter(*names or [None])
    blank = [0.0 if origin(name)[1] == TEXT else math.nan for name in names]

    def take_one(x: Any) -> bool:
        kind = type(x)
        try:
            if kind is float or kind is int or kind is np.float64:
                point[0] = x
            elif kind is dict and len(x) == 1:
                point[0] = pick(x)
            else:
                return take_several(x)
        except (KeyError, OverflowError, TypeError, ValueError):
            return False
        return True

    def take_several(x: Any) -> bool:
        kind = type(x)
        try:
            if kind is dict and len(x) == width:
                write(*pick(x))
            elif positional and (kind is list or kind is tuple or (kind is np.ndarray and x.ndim == 1)):
                write(*x)
            else:
                return False
        except (KeyError, OverflowError, struct.error):
            return False
        return True

    def take_encoded(x: Any) -> bool:
        if type(x) is not dict or not x:
            return False
        values = blank.copy()
        try:
            for name, value in x.items():
                if name in columns:
                    values[columns[name]] = value
                else:
                    for part, number in encoded(name, value) or [(name, value)]:
                        values[columns[part]] = number
            write(*values)
        except (KeyError, OverflowError, struct.error):
            return False
        return True

    return take_encoded if any(features.kinds.values()) else take_one if width == 1 else take_several
