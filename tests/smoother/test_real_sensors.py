"""How real sensors behave. Every setting is the default, and each case runs on several seeds."""

import numpy as np
import pytest

import streamkern as sk

both_ways = pytest.mark.parametrize("lag", [0, "all"])


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def in_turn(values, **settings):
    return sk.smooth(np.arange(len(values)), values, **settings)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def rain(rng, hours=4000):
    wet = np.convolve(rng.random(hours) < 0.03, np.ones(4))[:hours] * (rng.random(hours) < 0.8) > 0
    wet[:6] = False  # until it has been seen to rest, a gauge is like any other sensor
    return wet * (0.1 + rng.exponential(0.6, hours) ** 1.5).round(1)


@both_ways
def test_every_day_keeps_its_shape(rng, lag):
    hours = np.arange(24 * 40)
    rushes = np.exp(-(((hours % 24 - 8) / 1.5) ** 2)) + np.exp(-(((hours % 24 - 18) / 2.5) ** 2))
    truth = 900 + 500 * rushes * rng.uniform(0.5, 1.5, 40).repeat(24)
    found = in_turn(truth + rng.normal(0, 20, len(hours)), lag=lag).smooth
    kept = np.ptp(found.reshape(40, 24), axis=1) / np.ptp(truth.reshape(40, 24), axis=1)
    assert kept.min() > 0.8


@both_ways
def test_sunlight_is_never_negative(rng, lag):
    sun = np.sin(2 * np.pi * (np.arange(720) / 144 - 0.25))
    found = in_turn(3000 * np.maximum(sun, 0).round(9) * rng.uniform(0.5, 1, 720), lag=lag).smooth
    assert found.min() == 0
    assert not found[(sun < 0) & (np.roll(sun, 6) < 0)].any()


@both_ways
def test_a_ceiling_is_not_passed(lag):
    values = [*range(50, 100, 2), *[100] * 10]
    assert in_turn([*values, None, None], lag=lag).smooth.max() == 100


@both_ways
def test_rain_keeps_its_total(rng, lag):
    found = in_turn(values := rain(rng), lag=lag).smooth
    assert found.sum() == pytest.approx(values.sum(), rel=0.02)
    assert not found[values == 0].any()


@both_ways
def test_a_counter_never_falls(rng, lag):
    for values in [*[0] * 10, 1, 3, 6, 10, 15, 21, 25, 27, *[28] * 11], rain(rng).cumsum():
        found = in_turn(values, lag=lag)
        assert np.diff(found.smooth).min() >= 0
        assert found.slope.min() >= 0
        assert found.smooth[-1] == pytest.approx(values[-1], rel=0.02)


@both_ways
@pytest.mark.parametrize("first", [302, 319, 340, 341, 377, 400])
def test_a_meter_that_reads_zero(first, lag):
    values = 18250 + np.cumsum(0.03 * (np.arange(2000) % 100 < 40))
    values[first::300] = 0
    found = in_turn(values, lag=lag)
    assert set(found.status[first::300]) == {"outlier"}
    assert found.smooth.min() >= 18250


@both_ways
def test_a_counter_that_wraps(rng, lag):
    truth = np.cumsum(rng.integers(0, 3, 1500)) % 128.0
    values, wraps = truth.copy(), np.flatnonzero(np.diff(truth) < 0) + 1
    off = wraps[:-1] + rng.integers(5, 40, len(wraps) - 1)
    values[off] += 64
    errors = np.abs(in_turn(values, lag=lag).smooth - truth)
    assert errors[off].max() < 5
    assert errors[wraps[:-1] + 2].max() < 5


@both_ways
@pytest.mark.parametrize("share", [0.2, 0.3])
def test_many_echoes(rng, share, lag):
    truth = 130 + 10 * np.sin(np.arange(3000) / 300)
    values = truth + rng.normal(0, 0.4, 3000) + (rng.random(3000) < share) * rng.uniform(15, 150, 3000)
    assert rms((in_turn(values, lag=lag).smooth - truth)[100:]) < 1


@both_ways
def test_error_codes(rng, lag):
    values = 4 + rng.normal(0, 0.1, 1500)
    values[50:550:50] = [85, -127] * 5
    for start, length in (700, 2), (850, 3), (1000, 6), (1200, 20):
        values[start : start + length] = rng.choice([85, -127])
    assert in_turn(values, lag=lag).smooth == pytest.approx(4, abs=1)


@both_ways
def test_long_glitches(rng, lag):
    values = 1.05 + rng.normal(0, 0.0005, 2000)
    for start in range(200, 1800, 200):
        values[start : start + rng.integers(5, 7)] = rng.uniform(1.5, 1.9)
    assert in_turn(values, lag=lag).smooth[0 if lag else 500 :] == pytest.approx(1.05, abs=0.01)


@both_ways
def test_narrow_peaks_are_real(rng, lag):
    rows = np.arange(2000)
    peaks, loads = np.exp(-(((rows % 40 - 20) / 1.2) ** 2)), 1.0 * (rows % 100 > 96)
    for truth, few in (peaks, 200), (loads, 500):
        found = in_turn(truth + rng.normal(0, 0.02, 2000), lag=lag).smooth
        assert found[(truth == 1) & (rows >= (0 if lag else few))] == pytest.approx(1, abs=0.2)


def test_no_way_back_to_a_level_that_was_left(rng):
    found = in_turn(np.r_[952 + rng.normal(0, 2, 200), 242, [4] * 10]).smooth[200:]
    assert np.diff(found).max() < 10
    assert found[4:] == pytest.approx(4, abs=10)


@both_ways
def test_a_setpoint(rng, lag):
    values = rng.integers(0, 101, 100).repeat(20)
    assert in_turn(values, lag=lag).smooth[120:].tolist() == values[120:].tolist()


def test_repeated_rows_change_nothing(rng):
    values, rows = np.sin(np.arange(1000) / 100) + rng.normal(0, 0.3, 1000), np.arange(1000)
    twice = rows.repeat(1 + (rng.random(1000) < 0.2))
    assert sk.smooth(twice, values[twice]).smooth.tolist() == in_turn(values).smooth[twice].tolist()


@pytest.mark.parametrize("copies", [(1, 6), (30, 31)])
def test_values_that_are_sent_again(rng, copies):
    truth = 21 + np.sin(np.arange(600) / 100)
    values = truth + rng.normal(0, 0.3, 600) + 10 * (np.arange(600) % 50 == 49)
    rows = np.arange(600).repeat(rng.integers(*copies, 600))
    again, once = in_turn(values[rows]).smooth - truth[rows], in_turn(values).smooth - truth
    assert rms(again[rows > 50]) < 1.3 * rms(once[50:])


def test_the_zero_of_the_scale_does_not_matter(rng):
    flicker = 0.1 * (rng.random(3000) < 0.05)
    assert [(in_turn(zero + flicker).status == "outlier").sum() for zero in (0, 21)] == pytest.approx(
        [0, 0], abs=9
    )


def test_a_coarse_sensor_that_starts_near_zero_has_no_error_codes(rng):
    truth = np.clip(np.arange(600) - 200, 0, None) / 150
    assert rms(in_turn((truth + rng.normal(0, 0.33, 600)).round()).smooth - truth) < 0.4


def test_a_first_step_is_not_doubted_for_long(rng):
    for size in 3, 10, 30:
        truth = np.sin(np.arange(400) / 20) + size * (np.arange(400) >= 300)
        assert in_turn(truth + rng.normal(0, 0.1, 400)).smooth[303:] == pytest.approx(truth[303:], abs=0.6)


def test_poor_spells(rng):
    truth, poor = np.cumsum(rng.normal(0, 0.3, 3000)), np.arange(3000) % 100 >= 80
    found = in_turn(truth + rng.normal(size=3000) * np.where(poor, 40, 3))
    assert rms(found.smooth - truth) < 5  # that of the readings is 18
    assert np.mean(np.abs(found.smooth - truth)[poor] > 1.96 * found.std[poor]) < 0.15


@pytest.mark.parametrize("lag", [10, "all"])
def test_a_plug_that_reports_on_change_keeps_its_energy(rng, lag):
    """It idles with a heartbeat. Then a motor runs, and a heater comes on in two steps, and is silent."""
    waits, values = [300.0] * 8, [*rng.normal(0.3, 0.01, 8)]
    for running, heating in zip([5, 22, 80, 100, 110], [480, 50, 45, 40, 40], strict=True):
        waits += [*[5.0] * running, 5, 1, heating]
        values += [*rng.normal(45, 10, running), *rng.normal([686, 2540, 50], [3, 15, 5])]
    found = sk.smooth(np.cumsum(waits), values, lag=lag).smooth
    assert found[:-1] @ waits[1:] == pytest.approx(np.dot(values[:-1], waits[1:]), rel=0.05)


def test_a_rest_is_not_taken_for_values_sent_again(rng):
    rest = 24 + 0.01 * np.repeat([3, 1, 2, 0, 3, 1, 2, 4], [2, 3, 2, 1, 2, 3, 2, 3])
    values = np.r_[100 + rng.normal(0, 0.3, 200), rest, 100 + rng.normal(0, 0.3, 50)].round(2)
    assert in_turn(values).std[220:].max() < 1


def test_a_spike_as_a_node_wakes(rng):
    rows = np.arange(300)
    values = 21 + rng.normal(0, 0.02, 300) - 0.6 * (rows == 200)
    assert sk.smooth(rows // 5 * 1800 + rows % 5, values)[200].status == "outlier"


@both_ways
def test_a_coarse_clock(rng, lag):
    truth, errors = np.sin(np.arange(3000) / 30), rng.normal(0, 0.1, 3000)
    assert rms(sk.smooth(np.arange(3000) // 100, truth + errors, lag=lag).smooth - truth) < rms(errors)


def test_a_frozen_sensor(rng):
    smoother, values = sk.Smoother(), (15 + 5 * np.sin(np.arange(500) / 4) + rng.normal(0, 0.3, 500)).round(1)
    live = smoother.update_many(range(500), values)
    assert smoother.describe()["health"] == "ok"
    frozen = smoother.update_many(range(500, 740), [values[-1]] * 240)
    assert smoother.describe()["health"] == "stuck"
    assert frozen.std[-1] > 0.7 * np.median(live.std)


def test_the_slope_is_that_of_the_curve(rng):
    rows = np.arange(400)
    found = in_turn(2 / (1 + np.exp((200 - rows) / 3)) + rng.normal(0, 0.01, 400), lag="all")
    assert found.slope[:-1] == pytest.approx(np.gradient(found.smooth)[:-1], abs=1e-9)
    assert found.slope.max() == pytest.approx(2 / 12, rel=0.15)


def test_a_dry_spell_does_not_keep_the_band_of_the_last_shower(rng):
    rain = np.tile(np.r_[np.zeros(200), np.ones(60)], 4) * 0.2 * rng.poisson(8, 1040)
    assert sk.smooth(np.r_[rain, np.zeros(100)]).std[-50:].max() < 0.1


def test_where_echoes_are_common_two_that_agree_make_no_step(rng):
    values = 130 + rng.normal(0, 0.4, 1200)
    values[5::13] += rng.uniform(15, 150, len(values[5::13]))
    for row in range(13 * 30, 1200, 13 * 9):
        values[row : row + 2] += rng.uniform(15, 150)
    assert np.abs(in_turn(values).smooth - 130)[300:].max() < 2
