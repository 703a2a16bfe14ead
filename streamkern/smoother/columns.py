"""Arrays of estimates as the columns of pandas, Polars and Arrow. A `uint8` array holds statuses."""

import functools
from collections.abc import Hashable, Mapping
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.estimates import STATUSES

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

Columns = Mapping[Any, NDArray[Any]]
STATUS_NAMES = [status.value for status in STATUSES]


def named(stream: Hashable, field: str) -> str:
    return f"{stream}_{field}"


@functools.cache
def _pandas_statuses() -> Any:
    import pandas

    return pandas.CategoricalDtype(STATUS_NAMES)


@functools.cache
def _polars_statuses() -> "polars.Series":
    import polars

    return polars.Series(STATUS_NAMES, dtype=polars.Enum(STATUS_NAMES))


def pandas_times(times: NDArray[Any], zone: tzinfo | None, name: Hashable) -> "pandas.Index":
    import pandas

    index = pandas.Index(times, name=name)
    return index.tz_localize("UTC").tz_convert(zone) if zone else index


def in_pandas(columns: Columns, index: Any) -> "pandas.DataFrame":
    import pandas

    found = {
        name: pandas.Categorical.from_codes(one.view(np.int8), dtype=_pandas_statuses(), validate=False)
        if one.dtype == np.uint8
        else one
        for name, one in columns.items()
    }
    return pandas.DataFrame(found, index=index, copy=False)


def arrow_column(values: NDArray[Any], zone: tzinfo | None = None) -> "pyarrow.Array":
    """With null for NaN."""
    import pyarrow

    if values.dtype == np.uint8:
        return pyarrow.array(STATUS_NAMES).take(values)
    kind = (
        pyarrow.timestamp(np.datetime_data(values.dtype)[0], zone)
        if zone and values.dtype.kind == "M"
        else None
    )
    return pyarrow.array(values, kind, from_pandas=True)


def polars_column(name: str, values: NDArray[Any], zone: tzinfo | None = None) -> "polars.Series":
    """With null for NaN."""
    import polars

    if values.dtype == np.uint8:
        return _polars_statuses().gather(values).alias(name)
    if values.dtype.kind in "Mm":
        return polars.Series(name, arrow_column(values, zone))
    return polars.Series(name, values, nan_to_null=True)
