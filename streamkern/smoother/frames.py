"""Series and frames of pandas, Polars and Arrow: which columns make which streams, and the frame back."""

import warnings
from collections.abc import Callable, Hashable
from datetime import date, timedelta
from typing import Any

import narwhals
import numpy as np
from numpy.typing import NDArray

from streamkern.core.structs import Floats
from streamkern.declarations.estimates import CODES, NUMBERS, Status
from streamkern.models.clock import time_array
from streamkern.models.encoding import DATE_AS_TEXT
from streamkern.models.features import Names, as_floats, as_names
from streamkern.smoother import columns
from streamkern.smoother.columns import Columns
from streamkern.smoother.estimates import Estimates
from streamkern.smoother.rows import order_by

Rows = NDArray[np.int64]
SmoothRuns = Callable[[NDArray[Any], Floats, Rows], Estimates]
_ADDED = (*NUMBERS[1:], "status")


class Source:
    """A frame's columns and, in pandas, the levels of its index. A series is the column "raw"."""

    def __init__(self, data: narwhals.DataFrame[Any] | narwhals.Series[Any]) -> None:
        self.native, self.library = data.to_native(), data.implementation
        self.is_series, self.index = isinstance(data, narwhals.Series), narwhals.maybe_get_index(data)
        self.columns: dict[Any, narwhals.Series[Any]] = (
            {"raw": data} if isinstance(data, narwhals.Series) else data.to_dict()
        )
        self.rows = len(data)

    def levels(self) -> dict[Any, Any]:
        if self.index is None:
            return {}
        return {name: self.index.get_level_values(level) for level, name in enumerate(self.index.names)}

    def get(self, name: Hashable, role: str) -> Any:
        if name in self.columns:
            return self.columns[name].to_native()
        if name in (levels := self.levels()):
            return levels[name]
        raise ValueError(f"{role} names {name!r}, but the columns are {list(self.columns)}")

    def find_time(self, by: tuple[Hashable, ...]) -> tuple[Hashable, Any]:
        """Its name and its values; None for those if the row number must serve."""
        levels = {name: one for name, one in self.levels().items() if name not in by}
        found = {name: one for name, one in levels.items() if _holds_times(one)} or {
            name: one.to_native()
            for name, one in self.columns.items()
            if name not in by
            and (one.dtype.is_temporal() or self.library.is_pandas_like())
            and _holds_times(one.to_native())
        }
        if len(found) > 1:
            raise ValueError(f"{list(found)} all hold times: say which is the clock with time=")
        if not found and self.is_series and len(levels) == 1:
            found = {name: one for name, one in levels.items() if _holds_a_count(one)}
        if not found and self.rows:
            firsts = {name: one[0] for name, one in (levels | self.columns).items() if name not in by}
            for name, first in firsts.items():
                if isinstance(first, str) and DATE_AS_TEXT.fullmatch(first):
                    message = f"{name or 'the index'!r} has times as text, so rows count as evenly spaced"
                    warnings.warn(f"{message}: convert it to datetimes", stacklevel=4)
        return next(iter(found.items()), ("time", None))

    def values(self, on: tuple[Hashable, ...], others: tuple[Hashable, ...]) -> dict[Hashable, Floats]:
        if both := [name for name in on if name in others]:
            raise ValueError(f"{both[0]!r} cannot be smoothed, because it is also the time or in by")
        numeric = (name for name, one in self.columns.items() if self.is_series or one.dtype.is_numeric())
        if not (names := on or [name for name in numeric if name not in others]):
            raise ValueError(f"there is no column of numbers to smooth among {list(self.columns)}")
        for name in names:
            self.get(name, "on")
        return {name: as_floats(self.columns[name].to_numpy(), f"column {name!r}") for name in names}

    def framed(self, added: Columns, whole: bool) -> Any:
        """These columns in the same kind of frame, after its own if it is to be `whole`."""
        if clash := [name for name in added if whole and name in self.columns]:
            raise ValueError(
                f"the frame already has a column {clash[0]!r}: drop it, or leave its source out of on="
            )
        library = self.library.to_native_namespace()
        if self.library.is_polars():
            series = [columns.polars_column(name, values) for name, values in added.items()]
            return self.native.hstack(series) if whole else library.DataFrame(series)
        if self.library.is_pyarrow():
            arrays = {name: columns.arrow_column(values) for name, values in added.items()}
            table = self.native if whole else library.table(arrays)
            for name, array in arrays.items() if whole else ():
                table = table.append_column(name, array)
            return table
        frame = columns.in_pandas(added, self.index)
        frame = library.concat([self.native, frame], axis=1) if whole else frame
        frame.attrs = self.native.attrs
        return frame


def _holds_times(column: Any) -> bool:
    """For a column of pandas, or a temporal one of another library."""
    kind = getattr(getattr(column, "dtype", None), "kind", "M")
    if kind != "O" or not len(column):
        return kind in "Mm"
    return hasattr(column.dtype, "freq") or isinstance(column.array[0], date | timedelta)


def _holds_a_count(index: Any) -> bool:
    """Numbers that can be a clock, unlike the row numbers that sorting or joining leaves behind."""
    if index.dtype.kind in "iu" and index.name is None:
        return bool(index.is_monotonic_increasing)
    return index.dtype.kind in "fiu"


def _times(column: Any, name: Hashable) -> tuple[NDArray[Any], Rows | None]:
    """The times that are not missing, and their rows unless those are all."""
    if hasattr(getattr(column, "dtype", None), "freq"):  # periods
        column = column.array.to_timestamp()
    if hasattr(column, "isna"):
        absent = np.asarray(getattr(column, "array", column).isna())
    elif column.null_count() if callable(column.null_count) else column.null_count:  # Polars, or Arrow
        absent = narwhals.from_native(column, series_only=True).is_null().to_numpy()
    else:
        absent = np.zeros(0, bool)
    rows = np.flatnonzero(~absent) if absent.any() else None
    if rows is not None:
        column = column.take(rows) if hasattr(column, "take") else column.gather(rows)
    try:
        return time_array(column), rows
    except TypeError as error:
        raise TypeError(f"column {name!r}: {error}") from None


def _codes(keys: list[Any]) -> Rows:
    """A number for each row's key, in order of first appearance within a column. A null is a key too."""
    import pyarrow

    codes = np.zeros(1, np.int64)
    for key in keys:
        array = key.to_arrow() if hasattr(key, "to_arrow") else key
        array = array.combine_chunks() if hasattr(array, "chunks") else pyarrow.array(array, from_pandas=True)
        array = (array.combine_chunks() if hasattr(array, "chunks") else array).dictionary_encode()
        count = len(array.dictionary)
        codes = codes * (count + 1) + array.indices.cast("int64").fill_null(count).to_numpy()
        if len(keys) > 2:  # or the product might overflow
            codes = np.unique(codes, return_inverse=True)[1]
    return codes


def _streams(
    count: int, times: NDArray[Any] | None, known: Rows | None, codes: Rows | None
) -> tuple[NDArray[Any], Rows | slice, Rows]:
    """The times and the rows, by stream and then in order of time; and how many each stream has."""
    is_sorted = times is None or not (times[1:] < times[:-1]).any()
    order: Rows | slice = slice(None) if times is None or is_sorted else np.argsort(times, kind="stable")
    counts = np.array([count if known is None else len(known)])
    if codes is not None and counts[0]:
        codes = (codes if known is None else codes[known])[order]
        by_key = order_by(codes, span := int(codes.max()) + 1)
        counts = np.bincount(codes) if span <= len(codes) else np.unique(codes, return_counts=True)[1]
        counts = counts[counts > 0]
        order = by_key if isinstance(order, slice) else order[by_key]
    times = (
        np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        if times is None
        else times[order]
    )
    return times, order if known is None else known[order], counts


def _in_row_order(count: int, found: Estimates, rows: Rows | slice) -> dict[str, NDArray[Any]]:
    """A row without a time belongs to no stream."""
    if isinstance(rows, slice):
        return dict(found.fields())
    fields = {}
    for name, values in found.fields().items():
        blank = CODES[Status.MISSING] if name == "status" else np.nan
        fields[name] = np.empty_like(values) if len(rows) == count else np.full(count, blank, values.dtype)
        fields[name][rows] = values
    return fields


def smooth_frame(
    data: Any,
    smooth: SmoothRuns,
    time: Hashable | None,
    on: Names | None,
    by: Names | None,
    resampled: bool,
) -> Any:
    """`smooth` takes streams in runs of given lengths. It keeps their times, unless `resampled`."""
    source, keys = Source(data), as_names(by, "by")
    key_columns = [source.get(name, "by") for name in keys]
    time, clock = source.find_time(keys) if time is None else (time, source.get(time, "time"))
    values = source.values(as_names(on, "on"), keys if clock is None else (*keys, time))
    times, known = (None, None) if clock is None else _times(clock, time)
    times, rows, counts = _streams(source.rows, times, known, _codes(key_columns) if keys else None)
    added: dict[str, NDArray[Any]] = {}
    for name, column in values.items():
        found = smooth(times, column[rows], counts)
        fields = dict(found.fields()) if resampled else _in_row_order(source.rows, found, rows)
        if source.is_series:
            added = fields if resampled or known is None else fields | {"raw": column.copy()}
        else:
            added |= {columns.named(name, field): fields[field] for field in _ADDED}
    if not resampled:
        return source.framed(added, whole=not source.is_series)
    firsts = np.arange(source.rows)[rows][counts.cumsum() - counts] if keys and counts[0] else counts[:0]
    firsts = np.repeat(firsts, len(found) // len(counts))
    return _resampled(source, dict(zip(keys, key_columns, strict=True)), firsts, time, found, added)


def _resampled(
    source: Source, keys: dict[Any, Any], firsts: Rows, time: Hashable, at: Estimates, added: Columns
) -> Any:
    """A frame of the keys at the rows `firsts`, the times and the estimates."""
    library, (times, zone) = source.library.to_native_namespace(), at.given_times()
    if source.library.is_polars():
        front = [
            *(key.gather(firsts) for key in keys.values()),
            columns.polars_column(str(time), times, zone),
        ]
        return library.DataFrame(front).hstack(source.framed(added, whole=False))
    if source.library.is_pyarrow():
        named = {name: key.take(firsts) for name, key in keys.items()} | {
            time: columns.arrow_column(times, zone)
        }
        return library.table(named | {name: columns.arrow_column(values) for name, values in added.items()})
    levels = [
        *(library.Index(key).take(firsts) for key in keys.values()),
        columns.pandas_times(times, zone, time),
    ]
    frame = columns.in_pandas(added, library.MultiIndex.from_arrays(levels) if keys else levels[0])
    were_columns = [name for name in (*keys, time) if name in source.columns]
    return frame.reset_index(were_columns if keys else None) if were_columns else frame
