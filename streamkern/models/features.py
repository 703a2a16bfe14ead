"""Features by name or by position, from dicts, sequences, arrays and data frames."""

import math
import struct
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, Self

import numpy as np

from streamkern.core.structs import Floats
from streamkern.core.window import LARGEST
from streamkern.declarations.times import Duration, seconds

MAX_FEATURES = 2000
PerFeature = Duration | Sequence[Duration] | Mapping[Any, Duration] | Floats


def is_absent(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType"  # pandas.NA


def as_float(value: Any, name: str) -> float:
    """A number as a float, and None as NaN."""
    if isinstance(value, float) or (isinstance(value, int) and -LARGEST <= value <= LARGEST):
        return float(value)
    if is_absent(value):
        return math.nan
    if (
        isinstance(value, str | bytes | complex | np.datetime64 | np.timedelta64)
        or not hasattr(value, "__float__")
        or np.ndim(value)
    ):
        raise TypeError(f"{name} must be a number, not {value!r}")
    try:
        return float(value)
    except OverflowError:
        return math.inf


def as_floats(values: Any, name: str) -> Floats:
    """Numbers as a contiguous array of floats, with NaN for None."""
    try:
        array = values if type(values) is np.ndarray else np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must hold numbers, or rows of them that are all one length") from error
    if array.dtype.kind not in "fiub":
        items = np.asarray(values, object if array.dtype.kind in "US" else None)
        array = np.array([as_float(value, name) for value in items.flat]).reshape(array.shape)
    if isinstance(values, np.ma.MaskedArray):
        array = np.where(values.mask, np.nan, array)
    return np.asarray(array, np.float64, order="C")


def refuse_large(values: Floats, name: str) -> None:
    if (large := np.abs(values) > LARGEST).any():
        raise ValueError(f"{name} must be finite and at most {LARGEST:g} in size, not {values[large][0]}")


@dataclass(frozen=True)
class Table:
    """Rows of features. `order` says how far the order of `names` means anything."""

    names: tuple[Hashable, ...]
    values: Floats  # rows × names; NaN where absent
    order: str  # "position": names are only positions; "columns": as in a data frame; "none": as in a dict

    def checked(self) -> Self:
        if (np.abs(self.values) > LARGEST).any():
            for name, column in zip(self.names, self.values.T, strict=True):
                refuse_large(column, f"feature {name!r}")
        return self


def one_row(x: Any, known: "Features | None" = None) -> Table:
    """One point. If `known` is given, other named features are ignored, whatever they hold."""
    if hasattr(x, "items"):
        wanted = known.columns if known and not known.positional else None
        named = {
            name: as_float(value, f"feature {name!r}")
            for name, value in x.items()
            if wanted is None or name in wanted
        }
        return Table(tuple(named), np.array([list(named.values())]), "none").checked()
    values = as_floats(x, "x")
    if values.ndim > 1:
        raise ValueError(f"x must be a dict, a number or a flat sequence, not of shape {values.shape}")
    return Table(tuple(range(values.size)), values.reshape(1, -1), "position").checked()


def as_frame(rows: Any, *, or_series: bool = False) -> Any:
    """A data frame, or on request a series, as narwhals sees it. None for anything else."""
    if isinstance(rows, np.ndarray | list | tuple):
        return None
    import narwhals

    frame = narwhals.from_native(rows, pass_through=True, allow_series=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError("X is a lazy frame: collect it first")
    kinds = (narwhals.DataFrame, narwhals.Series) if or_series else narwhals.DataFrame
    return frame if isinstance(frame, kinds) else None


def many_rows(rows: Any, known: "Features | None" = None) -> Table:
    if (frame := as_frame(rows)) is not None:
        names = tuple(
            name for name in frame.columns if not known or known.positional or name in known.columns
        )
        values = np.empty((len(frame), len(names)))
        for column, name in enumerate(names):
            values[:, column] = as_floats(frame.get_column(name).to_numpy(), f"feature {name!r}")
        return Table(names, values, "columns").checked()
    if isinstance(rows[0] if isinstance(rows, list | tuple) and rows else rows, Mapping):
        raise TypeError("X must be an array or a data frame, not a dict or dicts: make a data frame of it")
    values = as_floats(rows, "X")
    if values.ndim not in (1, 2):
        raise ValueError(f"X must have one or two dimensions, not shape {values.shape}")
    values = values[:, None] if values.ndim == 1 else values
    return Table(tuple(range(values.shape[1])), values, "position").checked()


def _sorted(names: Iterable[Hashable]) -> tuple[Hashable, ...]:
    return tuple(
        sorted(names, key=lambda name: (0, name, "") if isinstance(name, int) else (1, 0, str(name)))
    )


class Features:
    """The features that a model has. They are stored sorted, so that key order cannot change a result.

    `sequence` is the order that a sequence of values follows, or None where nothing settles it.
    """

    def __init__(
        self,
        names: Iterable[Hashable] = (),
        sequence: Iterable[Hashable] | None = (),
        positional: bool = False,
    ) -> None:
        self.names = _sorted(names)
        self.sequence = None if sequence is None else tuple(sequence)
        self.positional = positional
        self.columns = {name: column for column, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def with_added(
        self, table: Table, added: Sequence[Hashable], dropped: Sequence[Hashable] = ()
    ) -> "Features":
        names = [*(name for name in self.names if name not in dropped), *added]
        if len(names) > MAX_FEATURES:
            raise ValueError(f"{len(names):,} features are too many: the limit is {MAX_FEATURES:,}")
        settled = table.order != "none" or table.names == _sorted(table.names)
        sequence = table.names if settled and set(table.names) == set(names) else None
        return Features(names, sequence, self.positional if self else table.order == "position")

    def in_sequence(self, count: int, what: str) -> tuple[Hashable, ...]:
        """The features that `count` values in a sequence stand for."""
        if count != len(self):
            raise ValueError(f"{what} has {count} values for {len(self)} features")
        if self.sequence is None and count > 1:
            raise ValueError(
                f"{what} is a sequence, but the features {list(self.names)} have no order: give it by name"
            )
        return self.sequence or self.names

    def named(self, table: Table) -> Table:
        """The same rows under the model's names."""
        if self and table.order == "position":
            return Table(self.in_sequence(len(table.names), "x"), table.values, "columns")
        if self.positional and table.names and not set(table.names) & set(self.names):
            raise ValueError(
                f"the model learnt features by position, so it cannot match the names {list(table.names)}"
            )
        return table

    def arrange(self, table: Table) -> Floats:
        """The rows with the model's columns, and no others."""
        if table.names == self.names:
            return table.values
        values = np.full((len(table.values), len(self)), np.nan)
        for name, column in zip(table.names, table.values.T, strict=True):
            if name in self.columns:
                values[:, self.columns[name]] = column
        return values

    def arranged(self, rows: Any) -> Floats:
        """The same for queries in any form."""
        return self.arrange(self.named(many_rows(rows, self)))

    def spread(self, setting: Any, name: str) -> list[float]:
        """A setting from `per_feature` as one value for each column; NaN where it is to be learnt."""
        if isinstance(setting, list) and self:
            setting = dict(zip(self.in_sequence(len(setting), name), setting, strict=True))
        if not isinstance(setting, dict):
            return [math.nan if setting is None else setting] * len(self)
        if lacking := [feature for feature in self.names if feature not in setting]:
            raise ValueError(f"{name} has no value for the feature {lacking[0]!r}")
        return [setting[feature] for feature in self.names]

    def report(self, setting: Any, values: Sequence[float]) -> Any:
        """The values in force, in a form that could be given as the setting."""
        if setting is not None:
            return (
                tuple(setting)
                if isinstance(setting, list)
                else setting.copy()
                if isinstance(setting, dict)
                else setting
            )
        if len(self) <= 1:
            return values[0] if values else 1.0
        return tuple(values) if self.positional else dict(zip(self.names, values, strict=True))


def quick_writer(features: Features, point: Any) -> Callable[[Any], bool]:
    """A function that puts x into the floats `point` if it has just these features, as plain numbers."""
    names, width, positional = features.names, len(features), features.positional
    write, pick = partial(struct.Struct(f"{width}d").pack_into, point, 0), itemgetter(*names or [None])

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

    return take_one if width == 1 else take_several


def per_feature(setting: PerFeature | None, name: str) -> float | list[float] | dict[Hashable, float] | None:
    """Check a length that is given once or for each feature, and put it in plain numbers."""
    if isinstance(setting, Mapping):
        return {feature: seconds(value, f"{name} of {feature!r}") for feature, value in setting.items()}
    if isinstance(setting, list | tuple) or (isinstance(setting, np.ndarray) and setting.ndim):
        if len(setting) == 0:
            raise ValueError(f"{name} is empty")
        return [seconds(value, name) for value in setting]
    return None if setting is None else seconds(setting, name)
