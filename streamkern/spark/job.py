"""The part of the job that runs in Spark itself: columns, partitioning, sorting and grouping."""

from collections.abc import Callable
from typing import Any

from pyspark.sql import Column, DataFrame, functions, types

from streamkern.declarations.estimates import NUMBERS, STATUSES, Estimate

# Spark pays milliseconds for each group of a micro-batch, so sensors share groups.
# The number and the hash are part of the checkpoint's format: others would part sensors from their state.
GROUPS = 1024

_NAIVE = (types.TimestampNTZType, types.DateType)
_FLOATS = (types.FloatType, types.DoubleType)
_KEYS = (types.StringType, types.IntegralType), "text or whole numbers"
_TIMES = (
    (types.TimestampType, *_NAIVE, types.IntegralType, *_FLOATS),
    "timestamps, dates, whole numbers or floats",
)
_VALUES = (types.NumericType,), "numbers"


class Job:
    """Runs a function over readings, and gives its results the user's names and types.

    The function gets `key` (string or long), `time` (long, double or timestamp_ntz) and `raw` (double).
    It returns these, with an estimate's other fields, and `status` as a code.
    If `micros`, the times are longs that count microseconds since 1970.
    """

    def __init__(self, df: DataFrame, *, time: str, value: str, by: str) -> None:
        keys, self._key = _find(df, "by", by, *_KEYS)
        times, self._time = _find(df, "time", time, *_TIMES)
        values, _ = _find(df, "value", value, *_VALUES)
        if self._key.name.lower() in Estimate._fields:
            raise ValueError(f"the result has its own column {self._key.name.lower()!r}: rename {by!r}")
        self.micros = isinstance(self._time.dataType, types.TimestampType)
        row = functions.to_json(
            functions.struct(keys.alias(by), times.alias(time), values.alias(value)),
            {"ignoreNullFields": "false"},
        )
        self._readings = df.select(
            _required(_plain_key(keys, self._key.dataType), by, row).alias("key"),
            _required(_plain_time(times, self._time.dataType), time, row).alias("time"),
            values.cast("double").alias("raw"),
        )
        key_type, time_type, _ = (field.dataType.simpleString() for field in self._readings.schema)
        numbers = ", ".join(f"{name} double" for name in NUMBERS)
        self._schema = f"key {key_type}, time {time_type}, {numbers}, status byte"

    def by_partition(self, function: Callable[..., Any]) -> DataFrame:
        """For a batch: `function` maps a partition's Arrow batches, in order of key, time and value."""
        ordered = self._readings.repartition("key").sortWithinPartitions(
            "key", "time", functions.asc_nulls_last("raw")
        )
        return self._presented(ordered.mapInArrow(function, self._schema))

    def by_group(self, function: Callable[..., Any]) -> DataFrame:
        """For a stream: `function` maps a group's pandas frames, in no order, and keeps text as state."""
        group = functions.pmod(functions.xxhash64(functions.col("key").cast("string")), GROUPS)
        groups = self._readings.withColumn("group", group).groupBy("group")
        # With Spark's own timeouts, a query triggered by availableNow never ends.
        return self._presented(
            groups.applyInPandasWithState(function, self._schema, "sensors string", "append", "NoTimeout")
        )

    def _presented(self, results: DataFrame) -> DataFrame:
        names = functions.array(*(functions.lit(status.value) for status in STATUSES))
        times = (
            functions.timestamp_micros("time") if self.micros else results["time"].cast(self._time.dataType)
        )
        return results.select(
            results["key"].cast(self._key.dataType).alias(self._key.name),
            times.alias("time"),
            *NUMBERS,
            names[results["status"].cast("int")].alias("status"),
        )


def _find(
    df: DataFrame, role: str, name: str, kinds: tuple[type, ...], wanted: str
) -> tuple[Column, types.StructField]:
    """The column of exactly this name, or else what Spark makes of it, such as a field of a struct."""
    if not isinstance(name, str):
        raise TypeError(f"{role} must be the name of one column, not {name!r}")
    column = functions.col("`{}`".format(name.replace("`", "``")) if name in df.columns else name)
    field = df.select(column).schema[0]
    if not isinstance(field.dataType, kinds):
        raise TypeError(
            f"{role}={name!r} must hold {wanted}, not {field.dataType.simpleString()}: cast it first"
        )
    return column, field


def _required(column: Column, name: str, row: Column) -> Column:
    complaint = f"streamkern: {name!r} is null in a row; filter such rows out, or fill them in. The row: "
    return functions.coalesce(column, functions.raise_error(functions.concat(functions.lit(complaint), row)))


def _plain_key(keys: Column, kind: types.DataType) -> Column:
    # Under another collation, Spark would interleave keys that Python tells apart.
    return functions.collate(keys, "UTF8_BINARY") if isinstance(kind, types.StringType) else keys.cast("long")


def _plain_time(times: Column, kind: types.DataType) -> Column:
    if isinstance(kind, types.TimestampType):  # pandas would get local times, where an hour can occur twice
        return functions.unix_micros(times)
    if isinstance(kind, _NAIVE):
        return times.cast("timestamp_ntz")
    return times.cast("double" if isinstance(kind, _FLOATS) else "long")
