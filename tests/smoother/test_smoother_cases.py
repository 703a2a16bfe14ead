"""Faults that users of similar tools have met. Unless a model is named, every setting is the default."""

import math
import subprocess
import sys
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import streamkern as sk

every_model = pytest.mark.parametrize(
    "model", [None, sk.NadarayaWatson(), sk.GaussianProcess(window=64)], ids=["auto", "nw", "gp"]
)


def flat(**settings):
    return sk.NadarayaWatson(1e12, kernel="uniform", **settings)


def last(model, pairs):
    smoother = sk.Smoother(model, robust=False)
    return [smoother.update(time, value) for time, value in pairs][-1]


def in_turn(values, model=None, **settings):
    return sk.smooth(np.arange(len(values)), values, model, **settings)


def count(found, status):
    return int((found.status == status).sum())


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def test_nanosecond_stamps():
    times = [1798761600000000001 + 50 * i for i in range(20)]
    model = sk.NadarayaWatson(500, degree=1)
    estimate = last(model, zip(times, range(0, 40, 2), strict=True))
    assert (estimate.time, estimate.smooth, estimate.slope) == (
        times[-1],
        pytest.approx(38),
        pytest.approx(0.04),
    )
    assert sk.smooth(times, range(20), model, lag=3).time.tolist() == times


def test_repeated_time():
    assert last(flat(), [(10, 4), (10, 8)]).smooth == 6


BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    "times",
    [
        [datetime.fromisoformat("2026-10-25T02:50+02:00"), datetime.fromisoformat("2026-10-25T02:10+01:00")],
        [datetime(2026, 10, 25, 2, 50, tzinfo=BERLIN), datetime(2026, 10, 25, 2, 10, fold=1, tzinfo=BERLIN)],
    ],
)
def test_summer_time_ends(times):
    estimate = last(sk.NadarayaWatson("1h", degree=1), zip(times, [0, 1200], strict=True))
    assert (estimate.status, estimate.slope) == ("ok", pytest.approx(1))


@pytest.mark.parametrize(("time", "expected"), [(1, 52.50), (30, 95.26)])
def test_time_counts_not_samples(time, expected):
    assert last(sk.NadarayaWatson(10, kernel="exponential"), [(0, 0), (time, 100)]).smooth == pytest.approx(
        expected, abs=0.005
    )


def test_out_of_order():
    assert last(flat(), [(1, 2), (3, 6), (2, 10), (4, 6)]).smooth == 6


@pytest.mark.parametrize("model", [None, sk.NadarayaWatson(span=20), sk.GaussianProcess(span=20)])
@pytest.mark.parametrize("lag", [0, 3, "all"])
def test_a_stamp_from_the_future(model, lag):
    found = sk.smooth([*range(1, 51), 10**9, *range(51, 61)], [7] * 50 + [99] + [7] * 10, model, lag=lag)
    assert np.delete(found.smooth, 50).tolist() == [7] * 60
    assert set(found.status[51:]) == {"ok"}


@pytest.mark.parametrize("wrong", [[10**9], [*range(20), 10**9, 10**9 + 1]], ids=["first", "twice"])
def test_other_stamps_from_the_future(wrong):
    smoother = sk.Smoother()
    found = smoother.update_many([*wrong, *range(20, 120)], [7] * len(wrong) + [9] * 100)
    assert found.smooth[-80:] == pytest.approx(9)
    assert smoother.predict(120).smooth == pytest.approx(9)


@every_model
def test_the_logger_slept(model):
    assert sk.smooth([*range(50), *range(90000, 90010)], [1] * 50 + [8] * 10, model).smooth[
        51:
    ] == pytest.approx(8)


@every_model
@pytest.mark.parametrize("before", [20, 100])
def test_the_clock_restarted(model, before):
    found = sk.smooth([*range(1000, 1000 + before), *range(50)], [5] * before + [9] * 50, model)
    assert found.status[before : before + 4].tolist() == ["late", "late", "reset", "ok"]
    assert count(found, "reset") == 1
    assert found.smooth[before + 2 :] == pytest.approx(9)


def test_missing_values():
    found = in_turn([2, None, math.nan, math.inf, 6, 7, 8], flat(window=3), robust=False)
    assert found.smooth.tolist() == [2, 2, 2, 2, 4, 5, 7]
    assert found.status.tolist() == ["ok", "missing", "missing", "missing", "ok", "ok", "ok"]


@every_model
def test_a_dead_sensor(model):
    found = in_turn(np.r_[18 + 0.1 * noise(100), np.full(5000, np.nan)], model)
    known = found.std[100:][found.status[100:] == "missing"]
    assert (np.diff(known) >= -1e-12).all()
    assert known[-1] > known[0]
    assert found.status[-1] == "stale"
    assert math.isnan(found.smooth[-1])


@every_model
@pytest.mark.parametrize("lag", [0, 2, "all"])
def test_a_spike(model, lag):
    found = in_turn([5] * 20 + [9000] + [5] * 5, model, lag=lag)
    assert (found.smooth.tolist(), count(found, "outlier")) == ([5] * 26, 1)


def test_spike_after_spike():
    found = in_turn(([5] * 20 + [9000]) * 3 + [5] * 5)
    assert (set(found.smooth), count(found, "outlier")) == ({5}, 3)


@every_model
def test_a_true_step(model):
    found = in_turn([10] * 30 + [50] * 30, model)
    assert found.smooth[31:] == pytest.approx(50)
    assert count(found, "step") == 1
    assert in_turn([10] * 30 + [50] * 30, model, lag="all").smooth == pytest.approx([10] * 30 + [50] * 30)


def test_a_square_wave_keeps_its_edges():
    wave = np.tile([0.0] * 20 + [1.0] * 20, 20)
    assert in_turn(wave).smooth[200:] == pytest.approx(wave[200:], abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("rise", [np.arange(1, 11) ** 2 / 10, 1.8 ** np.arange(10) / 10])
def test_a_flood(seed, rise):
    truth = np.r_[np.ones(100), 1 + rise]
    found = in_turn(truth + 0.01 * (seed > 0) * noise(110, seed))
    assert found.smooth[-6:] == pytest.approx(truth[-6:], rel=0.05)
    assert count(found, "outlier") <= 1


def test_a_bad_first_reading():
    assert in_turn([850] + [21] * 20).smooth[4:] == pytest.approx(21)


@pytest.mark.parametrize("rise", [0.8, 2.0, -10.0, 30.0])
def test_a_coarse_sensor(rise):
    ramp = 20.02 + np.linspace(0, rise, 2000)
    readings = ramp.round(1)
    found, after = in_turn(readings), slice(np.flatnonzero(np.diff(readings))[2] + 1, None)
    assert np.std((found.smooth - ramp)[after]) < 0.7 * np.std((readings - ramp)[after])
    assert np.abs(found.smooth - ramp)[after].mean() < np.abs(readings - ramp)[after].mean()
    assert count(found, "outlier") < 20
    assert np.abs(found.slope[after]).max() < 4 * abs(rise) / 2000


@pytest.mark.parametrize("phase", [0, 1, 2])
def test_a_clean_signal(phase):
    sine = np.sin(2 * np.pi * np.arange(1000) / 50 + phase)
    assert in_turn(sine).smooth[50:] == pytest.approx(sine[50:], abs=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_units_do_not_matter(seed):
    times = np.cumsum(np.random.default_rng(seed).exponential(size=3000))
    values = (
        np.sin(times / 60) + 3 * (times > 1500) + 0.1 * noise(3000, seed) + 9 * (np.arange(3000) % 211 == 99)
    )
    plain = sk.smooth(times, values).smooth
    assert sk.smooth(times, values * 1e-9).smooth * 1e9 == pytest.approx(plain, abs=1e-4)
    assert sk.smooth(times, values + 1e9).smooth - 1e9 == pytest.approx(plain, abs=1e-4)
    assert sk.smooth(times * 1000, values).smooth == pytest.approx(plain, abs=1e-4)


@every_model
@pytest.mark.parametrize("robust", [True, False])
def test_across_north(model, robust):
    bearings = in_turn([356, 4] * 50, model, wrap=360, robust=robust).smooth
    assert ((bearings >= 0) & (bearings < 360)).all()
    assert np.minimum(bearings, 360 - bearings).max() <= 4 + 1e-9


def test_a_wheel_that_keeps_turning():
    angles = 7.0 * np.arange(600)
    found = in_turn((angles + noise(600)) % 360, wrap=360)
    assert np.abs((found.smooth - angles + 180) % 360 - 180)[50:].max() < 3
    assert found.slope[100:] == pytest.approx(7, abs=0.5)


def test_a_restart_in_a_new_process(tmp_path):
    values = np.r_[0, noise(199)]
    smoother = sk.Smoother()
    smoother.update_many(range(100), values[:100])
    (tmp_path / "state").write_bytes(smoother.to_bytes())
    script = (
        "import sys, pathlib, streamkern as sk\n"
        "smoother = sk.Smoother.from_bytes(pathlib.Path(sys.argv[1]).read_bytes())\n"
        f"print(smoother.update_many(range(100, 200), {values[100:].tolist()}).smooth.tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "state"], text=True)
    assert printed.strip() == str(in_turn(values).smooth[100:].tolist())


def test_a_pulse_that_ends_in_silence_is_real():
    times, values, now = [], [], 0.0
    for quiet in 50 + 10 * noise((6, 60)):
        for wait, value in [*((5, value) for value in quiet), (5, 690), (1, 2540), (40, 50)]:
            times.append(now := now + wait)
            values.append(value)
    found, heating = sk.smooth(times, values, lag="all"), np.array(values) == 2540
    assert found.smooth[heating] == pytest.approx(2540, rel=0.02)
    assert sk.smooth(times, values).smooth[heating] == pytest.approx(2540, rel=0.02)


def test_held_readings_are_still_smoothed():
    assert in_turn(np.repeat(noise(400), 5)).smooth[300:].std() < 0.3


@pytest.mark.parametrize("timescale", [200, timedelta(seconds=200), "200s"])
def test_a_timescale_removes_slow_noise(timescale):
    slow = np.convolve(noise(32049), np.hanning(50), "valid")
    slow, drift = slow / slow.std(), 3 * np.sin(np.arange(32000) / 900)
    assert np.std(in_turn(drift + slow).smooth - drift) > 0.9
    found = in_turn(drift + slow, sk.Adaptive(timescale))
    assert np.std((found.smooth - drift)[400:]) < 0.45
    assert count(found, "outlier") < 40


def test_a_doubted_jump_can_be_believed():
    smoother = sk.Smoother()
    smoother.update_many(range(21), [5] * 20 + [9])
    assert smoother.doubted
    assert smoother.believe() == (20, 9, 9, 0, 0, "step")
    assert not smoother.doubted
    assert smoother.copy().update(21, 9.0).smooth == 9


@pytest.mark.parametrize(("share", "jitter"), [(0.02, 0), (0.1, 0.1)])
def test_a_recurring_error_value(share, jitter):
    values = np.where(np.random.default_rng(0).random(3000) < share, -127, 21 + jitter * noise(3000, 1))
    assert np.mean(np.abs(in_turn(values).smooth - 21) > 1) < 0.01


def test_a_burst_of_spikes_is_not_noise():
    values = 5 + 0.1 * noise(200)
    values[100:160:4] = 9000
    assert in_turn(values).smooth == pytest.approx(5, abs=0.5)


def test_flicker_in_the_last_digit_is_not_spikes():
    assert count(in_turn(21 + 0.1 * (np.random.default_rng(0).random(3000) < 0.05)), "outlier") < 10


@pytest.mark.parametrize("lag", [0, "all"])
def test_a_few_clean_levels_are_not_overshot(lag):
    values = np.repeat([0, 1000, 2000, 1000, 0, 0, 0, 0.0], 100)
    assert np.mean(np.abs(in_turn(values, lag=lag).smooth - values) > 1e-6) < 0.005


def test_a_counter_that_stops_is_read_as_it_stands():
    assert in_turn(np.minimum(np.arange(1000) // 20, 25)).smooth[700:] == pytest.approx(25, abs=0.01)


@every_model
def test_a_spike_before_a_dropout(model):
    values = np.r_[[5] * 100, 9000, [np.nan] * 20, [5] * 19] + 0.1 * noise(140)
    assert in_turn(values, model, lag="all").smooth == pytest.approx(5, abs=0.5)


@pytest.mark.parametrize("lag", [0, 5, "all"])
@pytest.mark.parametrize(
    "on", [np.cumsum(np.random.default_rng(1).random(3000) < 0.03) % 2, np.arange(3000) % 10 < 4]
)
def test_short_pulses_of_a_load_are_kept(lag, on):
    assert np.std((in_turn(1000 * on + 3 * noise(3000), lag=lag).smooth - 1000 * on)[300:]) < 3


def test_stragglers_from_before_a_long_gap_lose_nothing():
    times, order = np.r_[:100, 1000:1005], np.r_[:90, 100:105, 90:100]
    values, shuffled, in_order = 5 + 4 * (times > 500) + 0.1 * noise(105), sk.Smoother(), sk.Smoother()
    shuffled.update_many(times[order], values[order])
    in_order.update_many(times, values)
    assert shuffled.predict(1004).smooth == in_order.predict(1004).smooth


def test_an_early_spike_with_a_timescale():
    values = 20 + 0.1 * noise(600)
    values[60] = 9000
    assert in_turn(values, sk.Adaptive(100)).smooth == pytest.approx(20, abs=0.5)


@every_model
@pytest.mark.parametrize("seed", range(4))
def test_a_noisy_logger_that_slept_or_began_badly(model, seed):
    slept = sk.smooth(np.r_[:50, 90000:90010], np.r_[[1] * 50, [8] * 10] + 0.1 * noise(60, seed), model)
    assert slept.smooth[51:] == pytest.approx(8, abs=0.4)
    assert in_turn(np.r_[850, 21 + 0.1 * noise(20, seed)], model).smooth[4:] == pytest.approx(21, abs=0.4)


def test_a_ramp_that_ended_during_a_gap():
    found = sk.smooth(np.r_[:100, 300:310], np.minimum(np.arange(110), 100) + 0.05 * noise(110))
    assert found.smooth[100:] == pytest.approx(100, abs=1)


def test_stamps_from_the_future_do_not_block_a_span():
    times = np.r_[:100, 1e9, 1e9 + 1, 100:3000]
    assert last(flat(span=20, window=None), zip(times, times % 1e9, strict=True)).smooth == 2989


def test_a_first_reading_from_before_the_clock_was_set():
    times, truth = np.r_[0, 1.8e9 + np.arange(299)], 5 * np.sin(np.arange(300) / 20)
    assert np.std(sk.smooth(times, truth + 0.1 * noise(300)).smooth - truth) < 0.1


def test_a_spike_at_the_end_of_a_burst_of_readings():
    rows, values = np.arange(200), 5 + 0.1 * noise(200)
    values[104] = 9000
    assert sk.smooth(rows // 5 * 60 + rows % 5, values, lag="all").smooth == pytest.approx(5, abs=0.5)


def test_a_one_row_spike_among_held_readings():
    values = 0.1 * noise(100, 1).repeat(10)
    values[389] = 85
    assert in_turn(values, lag="all").smooth == pytest.approx(0, abs=0.5)


def test_a_mild_outlier_does_not_vouch_for_a_huge_one():
    values = 5 + 0.1 * noise(200)
    values[100:102] = 5.6, 9000
    assert in_turn(values).smooth == pytest.approx(5, abs=0.5)


def test_a_flood_that_levels_off_is_not_overshot():
    rng = np.random.default_rng(65)
    times = np.cumsum(rng.exponential(1, 200))
    truth = 1 + 30 * np.clip((times - 100) / 10, 0, 1) ** 2
    assert sk.smooth(times, truth + rng.normal(0, 0.1, 200)).smooth.max() < 32


def test_the_band_spans_an_unconfirmed_jump_during_a_dropout():
    found = in_turn(np.r_[5 + 0.1 * noise(100), 850, 850, [np.nan] * 40])[-1]
    assert abs(found.smooth - 5) < 1.96 * found.std


@pytest.mark.parametrize("period", [5, 7, 12])
def test_a_short_cycle_is_not_taken_for_correlated_noise(period):
    truth = np.sin(2 * np.pi * np.arange(2000) / period)
    found = in_turn(truth + 0.28 * noise(2000))
    assert np.std((found.smooth - truth)[500:]) < 0.32  # flattened, it would be 0.7
    assert np.mean(np.abs(found.smooth - truth) < 1.96 * found.std) > 0.85


def test_a_steep_climb_that_turns_back_is_not_a_spike():
    truth = -np.abs(np.arange(200.0) - 100)
    found = in_turn(truth + 0.02 * noise(200))
    assert found.smooth[10:] == pytest.approx(truth[10:], abs=0.3)
    assert "outlier" not in found.status


def test_two_spikes_that_meet_by_chance_are_no_flood():
    values = 5 + 0.1 * noise(600)
    values[20:560:15] += 3
    values[560:562] = 7, 40
    assert in_turn(values).smooth[50:] == pytest.approx(5, abs=0.5)


def test_sharp_beats_do_not_pass_for_noise_that_has_grown():
    phase = np.arange(3000) % 150.3
    waves = [(-1, 55.5, 1.8), (6.5, 60, 2.2), (-1.6, 64.5, 1.8), (2, 97, 10)]
    truth = sum(height * np.exp(-(((phase - place) / width) ** 2)) for height, place, width in waves)
    errors = in_turn(truth + 0.02 * noise(3000)).smooth - truth
    assert np.std(errors[(phase > 70) & (phase < 120)]) < 0.025
