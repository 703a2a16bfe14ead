import math
from datetime import date, datetime, timedelta

import pytest

pytest.importorskip("pyspark", reason='the Spark tests need the extra: pip install ".[spark]"')

from pyspark.sql import functions
from spark_fleet import COLUMNS, SCHEMA, START, expected, found, readings

import streamkern as sk
from streamkern.spark import smooth

pytestmark = pytest.mark.xdist_group("spark")


def test_estimates_equal_the_librarys(spark):
    rows = readings(["a", "b", "", "Ünï/çode"], range(250)) + readings(map(str, range(400)), [0])
    result = smooth(spark.createDataFrame(rows, SCHEMA).repartition(3), **COLUMNS)
    assert result.schema.simpleString() == (
        "struct<sensor:string,time:timestamp,raw:double,smooth:double,std:double,slope:double,status:string>"
    )
    estimates = found(result)
    assert estimates == expected(rows)
    assert {row[-1] for row in estimates} >= {"ok", "outlier", "step", "missing"}


@pytest.mark.parametrize(
    "make",
    [
        lambda: sk.Smoother(sk.NadarayaWatson("5min", degree=1), robust=False),
        lambda: sk.Smoother(sk.GaussianProcess(window=32)),
        lambda: sk.Smoother(wrap=6),
    ],
    ids=["nw", "gp", "wrap"],
)
def test_each_sensor_starts_afresh_with_the_given_settings(spark, make):
    rows, used = readings("ab", range(120)), make()
    used.update(START, 1e6)
    wanted = expected(rows, make=make)
    assert found(smooth(spark.createDataFrame(rows, SCHEMA), **COLUMNS, smoother=used)) == wanted


@pytest.mark.parametrize(
    ("kind", "time_of"),
    [
        ("int", lambda tick: tick - 5),
        ("bigint", lambda tick: 2**62 + tick),
        ("float", lambda tick: tick / 4),
        ("date", lambda tick: date(1969, 12, 20) + timedelta(days=tick)),
        ("timestamp_ntz", lambda tick: datetime(2024, 3, 31, 1, 45, 0, 7) + timedelta(minutes=tick)),
    ],
)
def test_keys_and_times_keep_their_types(spark, kind, time_of):
    rows = [(key, time_of(tick), tick % 3) for key in (0, -7) for tick in range(30)]
    result = smooth(spark.createDataFrame(rows, f"sensor smallint, at {kind}, level int"), **COLUMNS)
    assert result.dtypes[:2] == [("sensor", "smallint"), ("time", kind)]
    assert found(result) == expected(rows)


def test_keys_are_told_apart_whatever_their_collation(spark):
    rows = readings("aA", range(20))
    df = spark.createDataFrame(rows, SCHEMA).withColumn("sensor", functions.collate("sensor", "UTF8_LCASE"))
    assert found(smooth(df, **COLUMNS)) == expected(rows)


def test_names_may_be_odd_or_nested(spark):
    rows = readings("a", range(5))
    df = spark.createDataFrame(rows, SCHEMA).select(
        functions.col("sensor").alias("tag.`id` no"), functions.struct("at", "level").alias("body")
    )
    result = smooth(df, time="body.at", value="body.level", by="tag.`id` no")
    assert result.columns[0] == "tag.`id` no"
    assert found(result) == expected(rows)


def test_no_rows_give_no_rows(spark):
    assert smooth(spark.createDataFrame([], SCHEMA), **COLUMNS).count() == 0


def test_a_filter_on_the_result_does_not_cut_the_history(spark):
    rows, cut = readings("a", range(40)), START + timedelta(minutes=30)
    result = smooth(spark.createDataFrame(rows, SCHEMA), **COLUMNS).where(functions.col("time") > cut)
    assert found(result) == {row: count for row, count in expected(rows).items() if row[1] > cut}


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ((None, 2.0, 7.5), """'sensor' is null.*{"sensor":null,"at":2.0,"level":7.5}"""),
        (("a", None, 7.5), """'at' is null.*{"sensor":"a","at":null,"level":7.5}"""),
        (("a", math.nan, 7.5), "a time must be .* finite"),
    ],
)
def test_a_row_without_a_key_or_a_time_is_reported(spark, row, complaint):
    df = spark.createDataFrame([("a", 1.0, 1.0), row], "sensor string, at double, level double")
    with pytest.raises(Exception, match=complaint):
        smooth(df, **COLUMNS).collect()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"smoother": sk.Smoother(lag=3)}, "takes no lag"),
        ({"smoother": sk.Adaptive()}, "must be a Smoother"),
        ({"time": "sensor"}, "time='sensor' must hold timestamps.*not string"),
        ({"value": "sensor"}, "value='sensor' must hold numbers"),
        ({"by": "level"}, "by='level' must hold text or whole numbers, not double"),
        ({"by": ["sensor"]}, "by must be the name of one column"),
        ({"by": "Status"}, "rename 'Status'"),
        ({"value": "levle"}, "levle"),
        ({"ttl": 0}, "ttl must be positive"),
    ],
)
def test_bad_arguments_are_refused_at_once(spark, options, complaint):
    df = spark.createDataFrame([], SCHEMA + ", Status string")
    with pytest.raises(Exception, match=complaint):
        smooth(df, **COLUMNS | options)
