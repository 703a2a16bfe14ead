from datetime import datetime, timedelta

import pytest

pytest.importorskip("pyspark", reason='the Spark tests need the extra: pip install ".[spark]"')

from pyspark.errors import StreamingQueryException
from spark_fleet import COLUMNS, Feed, expected, readings

import streamkern as sk
from streamkern.spark import smooth

pytestmark = pytest.mark.xdist_group("spark")


def test_micro_batches_and_a_restart_equal_the_library(spark, tmp_path):
    feed, crowd = Feed(spark, tmp_path), [f"s{number}" for number in range(120)]
    batches = [
        readings("abc", range(120)) + readings(crowd, range(3)),
        readings("ab", range(125, 150)) + readings(crowd[::2], range(3, 6)),
        readings("abc", [10, *range(120, 125), *range(150, 170)]) + readings(crowd, range(6, 9)),
    ]
    feed.add(*batches[:2])
    query = feed.run(smooth(feed.stream().withWatermark("at", "1 minute"), **COLUMNS))
    assert [progress.numInputRows for progress in query.recentProgress] == [
        len(batch) for batch in batches[:2]
    ]
    assert query.lastProgress.stateOperators[0].numRowsTotal < 3 + len(crowd)  # so some share a group
    feed.add(batches[2])
    feed.run(smooth(feed.stream().withWatermark("at", "1 minute"), **COLUMNS))
    estimates = feed.results()
    assert estimates == expected(*batches)
    assert "late" in {row[-1] for row in estimates}


@pytest.mark.parametrize(
    ("kind", "start", "gap"),
    [("long", 2**62, 1), ("timestamp_ntz", datetime(2024, 3, 31, 1, 45, 0, 7), timedelta(minutes=1))],
)
def test_whole_keys_and_times_stay_exact(spark, tmp_path, kind, start, gap):
    feed = Feed(spark, tmp_path, f"sensor long, at {kind}, level double")
    batches = [
        [(2**62 + key, start + tick * gap, tick % 3 / 2) for key in range(2) for tick in ticks]
        for ticks in (range(20), range(20, 40))
    ]
    feed.add(*batches)
    feed.run(smooth(feed.stream(), **COLUMNS))
    assert feed.results() == expected(*batches)


def test_a_query_that_is_refused_goes_on_once_mended(spark, tmp_path):
    feed, first, second = Feed(spark, tmp_path), readings("a", range(20)), readings("a", range(20, 40))
    feed.add(first, [*second, ("a", None, 1.0)])
    with pytest.raises(StreamingQueryException, match="'at' is null"):
        feed.run(smooth(feed.stream(), **COLUMNS))
    mended = feed.stream().dropna(subset=["sensor", "at"])
    with pytest.raises(StreamingQueryException, match=r"checkpoint was made with .*robust=True"):
        feed.run(smooth(mended, **COLUMNS, smoother=sk.Smoother(robust=False)))
    feed.run(smooth(mended, **COLUMNS))
    assert feed.results() == expected(first, second)


def test_a_time_to_live_can_be_added_and_forgets_only_idle_sensors(spark, tmp_path):
    feed, batches = Feed(spark, tmp_path), [readings("a", range(start, start + 20)) for start in (0, 20, 40)]
    for batch, ttl in zip(batches, [None, timedelta(hours=1), "1ms"], strict=True):
        feed.add(batch)
        feed.run(smooth(feed.stream(), **COLUMNS, ttl=ttl))
    assert feed.results() == expected(*batches[:2]) + expected(batches[2])
