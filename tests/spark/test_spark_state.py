import pytest

pytest.importorskip("pyspark", reason='the Spark tests need the extra: pip install ".[spark]"')

from spark_fleet import COLUMNS, Feed

import streamkern as sk
from streamkern.spark import smooth, state
from streamkern.spark.state import Group
from streamkern.stored import envelope

pytestmark = pytest.mark.xdist_group("spark")
HEARD = {"pump-1": 1_700_000_000_000, "Zürich/7": 1_700_000_060_000}


def smoother_of(key):
    smoother = sk.Smoother()
    for tick in range(20):
        smoother.update(tick, len(key) + tick % 3 / 4)
    return smoother


@pytest.fixture
def group():
    made = Group(sk.Smoother())
    for key, now in HEARD.items():
        made.save(now, key, smoother_of(key))
    return Group(sk.Smoother(), made.to_text())


def test_a_saved_group_goes_on(group):
    for key in HEARD:
        smoother = group.load(key)
        assert smoother.readings == 20
        assert smoother.update(20, len(key))[2:5] == pytest.approx(smoother_of(key).update(20, len(key))[2:5])


def test_only_idle_sensors_are_forgotten_and_their_room_is_freed(group):
    size = len(group.to_text())
    group.forget_before(HEARD["Zürich/7"])
    saved = group.to_text()
    assert [Group(sk.Smoother(), saved).load(key).readings for key in HEARD] == [0, 20]
    assert len(saved) < size


def test_many_sensors_of_many_ages_come_back_whole():
    group, saved = Group(sk.Smoother()), {}
    for number in range(400):
        smoother, ticks = sk.Smoother(), range(number % 5 * 20 + 1)
        smoother.update_many(ticks, [number + tick % 3 for tick in ticks])
        group.save(number, str(number), smoother)
        saved[str(number)] = smoother.to_bytes()
    restored = Group(sk.Smoother(), group.to_text())
    assert {key: restored.load(key).to_bytes() for key in saved} == saved
    restored.forget_before(200)
    assert [key for key in saved if restored.load(key).readings] == list(saved)[200:]


def test_a_reading_renews_the_time_to_live(group):
    group.save(later := max(HEARD.values()) + 1, "pump-1", group.load("pump-1"))
    group.forget_before(later)
    assert [group.load(key).readings for key in HEARD] == [20, 0]


def test_damage_is_refused(group):
    with pytest.raises(ValueError, match="damaged or cut short"):
        Group(sk.Smoother(), group.to_text()[:-4])


def test_a_later_version_is_refused(group, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(envelope, "VERSION", 99)
        text = group.to_text()
    with pytest.raises(ValueError, match="format version 99, and this streamkern reads up to"):
        Group(sk.Smoother(), text)


def test_too_much_state_is_refused(group, monkeypatch):
    monkeypatch.setattr(state, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match=r"2 sensors of one group .* the limit is 100"):
        group.to_text()


def test_the_checkpoint_holds_a_sensor_in_its_fixed_group(spark, tmp_path):
    feed = Feed(spark, tmp_path, "sensor string, at long, level double")
    feed.add([("pump-1", tick, 6 + tick % 3 / 4) for tick in range(20)])
    feed.run(smooth(feed.stream(), **COLUMNS))
    [row] = spark.read.format("statestore").load(str(tmp_path / "checkpoint")).collect()
    assert row.key.group == 606
    held = Group(sk.Smoother(), row.value.groupState.sensors).load("pump-1")
    assert held.update(20, 6.0) == smoother_of("pump-1").update(20, 6.0)
