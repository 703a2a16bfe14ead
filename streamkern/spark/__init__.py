"""Smoothing on Spark, which does the partitioning, the state and the recovery."""

from functools import partial

from streamkern.declarations.times import Duration, seconds
from streamkern.smoother.smoother import Smoother

try:
    from pyspark.sql import DataFrame
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'streamkern.spark needs the extra "spark": in the project\'s folder, run pip install ".[spark]"',
        name=error.name,
    ) from error

from streamkern.spark import tasks
from streamkern.spark.job import Job

__all__ = ["smooth"]


def smooth(
    df: DataFrame,
    *,
    time: str,
    value: str,
    by: str,
    smoother: Smoother | None = None,
    ttl: Duration | None = None,
) -> DataFrame:
    """Smooth each sensor of a batch or a streaming DataFrame. Every row in gives exactly one row out.

    A sensor's rows are taken in time order, within each micro-batch when streaming. Rows of one time are
    taken in order of value, with missing values last. A null key or time fails the job and names the row.

    Parameters
    ----------
    df
        A Spark DataFrame. A column may be a field of a struct, as in "body.flow".
    time
        The name of a column of timestamps (with or without a zone), dates, whole numbers or floats.
    value
        The name of a numeric column.
    by
        The name of a column of text or whole numbers that names the sensor. Text is compared exactly,
        whatever its collation. For a key of several columns, join them first with `concat_ws`.
    smoother
        Every sensor gets a new Smoother with this one's settings. It must have no lag.
    ttl
        When streaming, forget a sensor that has sent nothing for this long by the wall clock: seconds, a
        timedelta, or text such as "7d". None keeps it for ever. A batch ignores it.

    Returns
    -------
    DataFrame
        The `by` column and `time, raw, smooth, std, slope, status`, with null for NaN. The key and the time
        keep their types. With timestamps or dates, `slope` is per second.

    Examples
    --------
    With a Spark session, `spark`::

        rows = [("north", 0, 12.1), ("north", 60, 11.9), ("south", 0, 30.2)]
        readings = spark.createDataFrame(rows, "pump string, at long, flow double")
        smooth(readings, time="at", value="flow", by="pump").show()
    """
    if not isinstance(df, DataFrame):
        raise TypeError(f"df must be a Spark DataFrame, not {type(df).__module__}.{type(df).__name__}")
    template = _template(smoother)
    ttl_ms = None if ttl is None else 1000 * seconds(ttl, "ttl")
    job = Job(df, time=time, value=value, by=by)
    if df.isStreaming:
        return job.by_group(partial(tasks.smooth_group, template, job.micros, ttl_ms))
    return job.by_partition(partial(tasks.smooth_partition, template, job.micros))


def _template(smoother: Smoother | None) -> bytes:
    """As bytes, because unpickling a Smoother would compile before the executor has chosen its cache."""
    if smoother is None:
        smoother = Smoother()
    if not isinstance(smoother, Smoother):
        raise TypeError(f"smoother must be a Smoother, such as Smoother(model), not {smoother!r}")
    if smoother.lag:
        raise ValueError(f"Spark takes no lag, and this smoother has lag={smoother.lag!r}")
    return smoother.fresh().to_bytes()
