"""Daily and weekly cycles, in forecasts, gaps, estimates and verdicts. Every setting is the default."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamkern as sk
from streamkern.core.blocks import Block, Layout
from streamkern.core.cycles import profile
from streamkern.core.jit import compiled, entry
from streamkern.core.structs import Floats, Run, Struct, struct
from streamkern.kernels import RBF, Periodic

DAY, WEEK = 86400, 604800
seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def at(hours):
    return np.datetime64("2026-01-05", "ns") + np.rint(np.asarray(hours) * 3.6e12).astype("m8[ns]")


def clock(days, minutes=60):
    return np.arange(days * 1440 // minutes) * minutes / 60


def daily(hours):
    return np.sin(2 * np.pi * hours / 24) + 0.5 * np.sin(4 * np.pi * hours / 24 + 1)


def boiler(hours):
    return 40.0 + 25 * ((hours % 24 >= 6) & (hours % 24 < 8))


def taught(hours, values, *model, **options):
    smoother = sk.Smoother(*model, **options)
    smoother.update_many(at(hours), values)
    return smoother


def tomorrow_s_error(hours, truth, rng, noise=0.1):
    ahead = hours[-1] + np.arange(1, 25)
    smoother = taught(hours, truth(hours) + rng.normal(0, noise, len(hours)))
    return np.abs(smoother.predict_many(at(ahead)).smooth - truth(ahead)).mean()


@struct
class Alone(Struct):
    profile: profile.Profile
    bins: Run[profile.Bin]


@compiled
def run_profile(alone: Alone, times: Floats, values: Floats) -> None:
    for row in range(len(times)):
        slot = profile.slot_at(alone.profile, times[row])
        if slot != alone.profile.slot:
            profile.move_to(alone.profile, alone.bins, slot)
        profile.add(alone.profile, values[row], 1.0)
    profile.move_to(alone.profile, alone.bins, alone.profile.slot + 1.0)


@given(seeds, st.integers(2, 30), st.floats(1, 20), st.floats(0.1, 3))
def test_the_running_profile_equals_its_batch_recomputation(seed, size, memory, gap):
    rng = np.random.default_rng(seed)
    times, values = np.cumsum(rng.exponential(gap, 400)), rng.uniform(-1, 1, 400)
    block = Block(Layout(Alone, {"bins": size}, {}))
    own = block.head.profile
    own.size, own.rate, own.memory, own.usual_miss, own.slots = size, 1.0, memory, 100.0, 120.0
    entry(run_profile)(block.address, times, values)

    slots, expected = np.rint(times), np.zeros(size)
    for place in np.unique(slots % size).astype(int):
        means = [values[slots == slot].mean() for slot in np.unique(slots[slots % size == place])]
        # The first visits count alike, and each later one makes all before it count for less.
        later = len(means) - np.maximum(np.arange(1, len(means) + 1), int(memory))
        first = np.arange(1, len(means) + 1) <= memory
        weights = np.where(first, 1 / min(int(memory), len(means)), 1 / memory) * (
            1 - 1 / memory
        ) ** later.clip(0)
        expected[place] = np.average(means, weights=weights)
    assert block["bins"]["mean"] == pytest.approx(expected, abs=1e-5)


@settings(max_examples=20)
@given(seeds, st.sampled_from([0, 5, 100]), st.integers(50, 500))
def test_no_look_ahead_and_the_same_bits_by_every_route(seed, lag, cut):
    rng = np.random.default_rng(seed)
    hours = np.cumsum(rng.choice([0.5, 1, 1, 1, 0, 9], 600, p=[0.3, 0.2, 0.2, 0.25, 0.03, 0.02]))
    hours += rng.choice([0, -1.2], 600, p=[0.97, 0.03])
    values = daily(hours) + rng.normal(0, 0.1, 600) + rng.choice([0, 9, np.nan], 600, p=[0.9, 0.02, 0.08])
    times = at(hours)
    whole, first = sk.Smoother(lag=lag), sk.Smoother(lag=lag)
    expected, early = whole.update_many(times, values), first.update_many(times[:cut], values[:cut])
    second = sk.Smoother.from_bytes(first.to_bytes())
    second.predict_many(times + np.timedelta64(1, "D"))
    singles = filter(None, map(second.update, times[cut:], values[cut:]))
    found = [(one.smooth, one.std, one.slope) for one in (*early, *singles)]
    np.testing.assert_array_equal(found, np.c_[expected.smooth, expected.std, expected.slope])
    ahead = times[-1] + np.timedelta64(5, "h")
    assert second.predict(ahead)[2:] == whole.predict_many([ahead])[0][2:]
    plain = sk.Smoother(sk.Adaptive(period=None), lag=lag)
    plain.update_many(times, values)
    assert len(whole.to_bytes()) > len(plain.to_bytes()) + 3000  # it did have cycles


@pytest.mark.parametrize("minutes", [1, 7, 15, 60, 120])
def test_tomorrow_at_any_pace(rng, minutes):
    assert tomorrow_s_error(clock(8, minutes), daily, rng) < 0.15


def test_uneven_times(rng):
    assert tomorrow_s_error(np.cumsum(rng.exponential(0.7, 500)), daily, rng) < 0.2


@pytest.mark.parametrize("ago", [12, 30, 100])
def test_a_cycle_survives_a_step(rng, ago):
    assert tomorrow_s_error(clock(15), lambda hours: daily(hours) + 30 * (hours > 360 - ago), rng) < 0.35


def test_a_cycle_survives_a_gap(rng):
    assert tomorrow_s_error(np.r_[clock(14), clock(1) + 24 * 30], daily, rng) < 0.15


@pytest.mark.parametrize("change", [-1, 1])
def test_a_cycle_survives_summer_time(rng, change):
    assert tomorrow_s_error(clock(22, 15), lambda hours: daily(hours + change * (hours > 480)), rng) < 0.1


def test_a_cycle_survives_a_local_clock_that_is_set_back(rng):
    hours = clock(10, 1)
    smoother = taught(hours - (hours > 200), daily(hours - (hours > 200)) + rng.normal(0, 0.1, len(hours)))
    ahead = np.arange(240, 264)
    assert smoother.predict_many(at(ahead)).smooth == pytest.approx(daily(ahead), abs=0.3)


def test_a_cycle_follows_the_seasons(rng):
    def truth(hours):
        return (1 + hours / 2000) * daily(hours + hours / 1500)

    assert tomorrow_s_error(clock(150), truth, rng) < 0.25


def test_a_cycle_fades(rng):
    assert tomorrow_s_error(clock(40), lambda hours: daily(hours) * (hours < 480), rng) < 0.1


def test_an_old_stream_still_takes_up_a_cycle_and_drops_it(rng):
    assert tomorrow_s_error(clock(225), lambda hours: daily(hours) * (hours > 4800), rng) < 0.2
    assert tomorrow_s_error(clock(225), lambda hours: daily(hours) * (hours < 4800), rng) < 0.12


def test_the_day_is_learnt_once_readings_come_often_enough(rng):
    assert tomorrow_s_error(np.r_[24 * np.arange(40), 960 + clock(14)], daily, rng) < 0.15


def test_weekends(rng):
    def office(hours):
        return daily(hours) * (hours // 24 % 7 < 5)

    assert tomorrow_s_error(clock(26), office, rng) < 0.25  # a Saturday
    assert tomorrow_s_error(clock(28), office, rng) < 0.25
    hours = clock(28)
    assert taught(hours, office(hours) + rng.normal(0, 0.1, len(hours))).describe()["periods"] == [DAY, WEEK]


def test_a_weekend_s_later_morning(rng):
    def demand(hours):
        return np.tanh(2 * (hours % 24 - np.where(hours // 24 % 7 < 5, 7, 9))) * np.tanh(22 - hours % 24)

    assert tomorrow_s_error(clock(33, 30), demand, rng, noise=0.01) < 0.06  # a Saturday


def test_readings_a_day_apart_have_a_week(rng):
    days = np.arange(84)
    values = 100 - 60 * (days % 7 > 4) + rng.normal(0, 3, 84)
    smoother = taught(24 * days, values)
    assert smoother.describe()["periods"] == [WEEK]
    assert smoother.predict_many(at(24 * (84 + days[:7]))).smooth == pytest.approx(
        [100] * 5 + [40] * 2, abs=8
    )


def test_where_there_is_no_cycle_none_is_used(rng):
    hours, values = clock(60), np.cumsum(rng.normal(size=1440)) + rng.normal(size=1440)
    assert taught(hours, values).describe()["periods"] == []
    plain = sk.smooth(at(hours), values, sk.Adaptive(period=None)).smooth
    assert np.std(sk.smooth(at(hours), values).smooth - plain) < 0.05


def test_periods_that_are_given(rng):
    def truth(times):
        return np.sin(2 * np.pi * times / 12.42) + np.sin(2 * np.pi * times / 50)

    times = np.arange(2000)
    values = truth(times) + rng.normal(0, 0.1, 2000)
    given, unaware = sk.Smoother(sk.Adaptive(period=[50, 12.42])), sk.Smoother()
    for smoother in given, unaware:
        smoother.update_many(times, values)
    assert (given.describe()["periods"], unaware.describe()["periods"]) == ([12.42, 50], [])
    assert np.abs(given.predict_many(2000 + times[:25]).smooth - truth(2000 + times[:25])).mean() < 0.25


@pytest.mark.parametrize(
    ("period", "cause"), [(0, "positive"), ("daily", "a duration"), ([1, 2, 3, 4], "3 is the limit")]
)
def test_a_wrong_period_is_refused(period, cause):
    with pytest.raises(ValueError, match=f"period .*{cause}"):
        sk.Adaptive(period=period)


def test_the_estimate_gains_from_the_cycle(rng):
    hours = clock(30)
    values = daily(hours) + rng.normal(0, 0.3, 720)
    found, plain = (sk.smooth(at(hours), values, sk.Adaptive(period=period)) for period in ("auto", None))
    assert np.std((found.smooth - daily(hours))[336:]) < 0.87 * np.std((plain.smooth - daily(hours))[336:])
    assert np.corrcoef(found.slope[336:], np.gradient(daily(hours))[336:])[0, 1] > 0.85


@pytest.mark.parametrize("lag", [30, "all"])
def test_a_gap_is_filled_with_the_cycle_of_its_season(rng, lag):
    hours = clock(120)
    truth, gap = daily(hours) * (1 - hours / 1440), (hours >= 340) & (hours < 364)
    found = sk.smooth(at(hours), np.where(gap, np.nan, truth + rng.normal(0, 0.05, 2880)), lag=lag)
    assert np.abs(found.smooth - truth)[gap].mean() < 0.12
    assert np.mean((np.abs(found.smooth - truth) < 2.5 * found.std)[gap]) > 0.7


def test_a_boiler_is_expected_in_the_morning_and_not_after_lunch(rng):
    hours = clock(10, 5)
    spike = np.isclose(hours, 230)
    found = sk.smooth(at(hours), boiler(hours) + rng.normal(0, 0.3, len(hours)) + 25 * spike)
    assert found.smooth[hours > 96] == pytest.approx(boiler(hours[hours > 96]), abs=1.5)
    assert found.status[spike].tolist() == ["outlier"]


def test_a_peak_of_one_reading_is_real_if_it_comes_every_day_and_may_fail_to(rng):
    hours = clock(14)
    truth = 40.0 + 25 * ((hours % 24 == 6) & (hours < 310))
    found = sk.smooth(at(hours), truth + rng.normal(0, 0.3, 336))
    assert found.smooth[168:] == pytest.approx(truth[168:], abs=3)


def test_forecasts_keep_to_the_kind_and_the_bounds(rng):
    hours, ahead = clock(14, 10), at(336 + clock(3, 10))
    sun = (
        3000 * np.maximum(np.sin(2 * np.pi * (hours - 6) / 24), 0).round(9) * rng.uniform(0.5, 1, len(hours))
    )
    power, meter = (taught(hours, values).predict_many(ahead) for values in (sun, sun.cumsum()))
    assert power.smooth.min() == 0
    assert power.smooth.max() > 1800
    assert np.diff(meter.smooth).min() >= -1e-6 * sun.sum()
    assert meter.slope.min() >= 0
    assert meter.smooth[-1] - sun.sum() == pytest.approx(sun.sum() * 3 / 14, rel=0.15)
    assert taught(hours, sun, bounds=(0, 2000)).predict_many(ahead).smooth.max() <= 2000
    assert len(set(taught(hours, sun, kind="held").predict_many(ahead).smooth)) == 1


def test_the_band_of_a_forecast_is_honest(rng):
    hours, smoother, within = clock(80), sk.Smoother(), []
    truth = 3 * daily(hours) + np.cumsum(rng.normal(0, 0.2, len(hours)))
    values = truth + rng.normal(0, 0.1, len(hours))
    for start in range(0, len(hours) - 34, 17):
        smoother.update_many(at(hours[start : start + 17]), values[start : start + 17])
        ahead = smoother.predict_many(at(hours[start + 17 : start + 34]))
        within.append(np.abs(ahead.smooth - truth[start + 17 : start + 34]) < 1.96 * ahead.std)
    assert 0.9 < np.mean(within[20:]) < 0.99


def test_memory_is_paid_only_after_a_cycle(rng):
    hours = clock(3, 1)
    values = rng.normal(size=len(hours))
    sizes = [len(taught(hours[:rows], values[:rows]).to_bytes()) for rows in (1400, 1500, len(hours))]
    assert sizes[0] == pytest.approx(len(taught(hours, values, sk.Adaptive(period=None)).to_bytes()), abs=20)
    assert sizes[0] < sizes[1] == sizes[2] < sizes[0] + 8000


def periodic():
    return sk.GaussianProcess(RBF("10d", 1) + Periodic("1d", 0.15, 100), noise=0.1, window=200)


def test_a_periodic_kernel_keeps_its_cycle_across_a_step(rng):
    def truth(hours):
        return 5 * daily(hours) + 40 * (hours > 200)

    hours, ahead = clock(9), 216 + clock(1)
    smoother = taught(hours, truth(hours) + rng.normal(0, 0.3, 216), periodic())
    assert smoother.predict_many(at(ahead)).smooth == pytest.approx(truth(ahead), abs=1.5)


def test_a_periodic_kernel_learns_its_edges(rng):
    hours, smoother = clock(12), sk.Smoother(periodic())
    found = smoother.update_many(at(hours), boiler(hours) + rng.normal(0, 0.3, 288))
    assert "outlier" not in found.status[120:]
    assert smoother.predict_many(at(288 + clock(1))).smooth == pytest.approx(boiler(clock(1)), abs=1.5)
