"""Numbers as users give them, and the features that a model has, by name or by position."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streamkern.core.structs import Floats
from streamkern.core.window import LARGEST
from streamkern.declarations.times import Duration, seconds
from streamkern.models.encoding import KIND_NAMES, TEXT, origin, sources

MAX_FEATURES = 2000
Names = Hashable | Collection[Hashable]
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


def as_names(names: Names | None, setting: str) -> tuple[Hashable, ...]:
    if isinstance(names, str | bytes) or not isinstance(names, Collection):
        return () if names is None else (names,)
    if len(names) == 0:
        raise ValueError(f"{setting} is empty: name one, or leave it at None")
    return tuple(dict.fromkeys(sorted(names, key=str) if isinstance(names, set | frozenset) else names))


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


def _sorted(names: Iterable[Hashable]) -> tuple[Hashable, ...]:
    return tuple(
        sorted(names, key=lambda name: (0, name, "") if isinstance(name, int) else (1, 0, str(name)))
    )


class Features:
    """The features that a model has. They are stored sorted, so that key order cannot change a result.

    `names` are numeric. `kinds` has the user's names, of which text and times stand for several of those.
    `sequence` is the order of the user's names in a sequence of values, or None where nothing settles it.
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
        self.kinds = dict(map(origin, self.names))

    def __len__(self) -> int:
        return len(self.names)

    def with_added(
        self, table: Table, added: Sequence[Hashable], dropped: Sequence[Hashable] = ()
    ) -> "Features":
        names = [*(name for name in self.names if name not in dropped), *added]
        if len(names) > MAX_FEATURES:
            raise ValueError(f"{len(names):,} features are too many: the limit is {MAX_FEATURES:,}")
        if self.positional:
            return Features(names, self.sequence, True)
        given = sources(table.names)
        if not self and table.order == "position":
            return Features(names, given, True)
        settled = (table.order != "none" or given == _sorted(given)) and set(given) == set(sources(names))
        return Features(names, given if settled else None)

    def in_sequence(self, count: int, what: str) -> tuple[Hashable, ...]:
        """The features that `count` values in a sequence stand for."""
        sequence = self.sequence or tuple(self.kinds)
        if count != len(sequence):
            raise ValueError(f"{what} has {count} values for {len(sequence)} features")
        if self.sequence is None and count > 1:
            raise ValueError(
                f"{what} is a sequence, but the features {list(sequence)} have no order: give it by name"
            )
        return sequence

    def named(self, table: Table) -> Table:
        """The same rows under the model's names. Raises if a feature is not of one kind throughout."""
        if self and table.order == "position":
            order = self.in_sequence(len(sources(table.names)), "x")
            names = [
                (order[name[0]], *name[1:]) if isinstance(name, tuple) else order[name]  # type: ignore[call-overload]
                for name in table.names
            ]
            table = Table(tuple(names), table.values, "columns")
        elif self.positional and table.names and self.kinds.keys().isdisjoint(sources(table.names)):
            raise ValueError(
                f"the model learnt features by position, so it cannot match the names {list(table.names)}"
            )
        kinds = self.kinds.copy()
        for name, column in zip(table.names, table.values.T, strict=True):
            source, kind = origin(name)
            if name in self.columns or np.isnan(column).all() or kinds.setdefault(source, kind) == kind:
                continue
            found = repr(name[2]) if kind == TEXT else KIND_NAMES[kind]  # type: ignore[index]
            raise TypeError(f"feature {source!r} was {KIND_NAMES[kinds[source]]}, so it cannot be {found}")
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

    def spread(self, setting: Any, name: str) -> list[float]:
        """A setting from `per_feature` as one value for each column; NaN where it is to be learnt."""
        if isinstance(setting, list) and self:
            setting = dict(zip(self.in_sequence(len(setting), name), setting, strict=True))
        if not isinstance(setting, dict):
            return [math.nan if setting is None else setting] * len(self)
        keys = [feature if feature in setting else origin(feature)[0] for feature in self.names]
        if lacking := [key for key in keys if key not in setting]:
            raise ValueError(f"{name} has no value for the feature {lacking[0]!r}")
        return [setting[key] for key in keys]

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
        in_order = self.positional and not any(self.kinds.values())
        return tuple(values) if in_order else dict(zip(self.names, values, strict=True))


def per_feature(setting: PerFeature | None, name: str) -> float | list[float] | dict[Hashable, float] | None:
    """Check a length that is given once or for each feature, and put it in plain numbers."""
    if isinstance(setting, Mapping):
        return {feature: seconds(value, f"{name} of {feature!r}") for feature, value in setting.items()}
    if isinstance(setting, list | tuple) or (isinstance(setting, np.ndarray) and setting.ndim):
        if len(setting) == 0:
            raise ValueError(f"{name} is empty")
        return [seconds(value, name) for value in setting]
    return None if setting is None else seconds(setting, name)
