"""Backlogs, resets and rows in no order."""

import numpy as np
import pytest

import streamkern as sk

MODELS = [None, sk.NadarayaWatson(), sk.GaussianProcess(window=64)]


def sine(times, seed=0):
    return np.sin(times / 40) + np.random.default_rng(seed).normal(0, 0.1, len(times))


@pytest.mark.parametrize("model", MODELS, ids=["auto", "nw", "gp"])
def test_a_backlog_gets_estimates_and_leaves_the_live_stream_alone(model):
    times = np.r_[:400, 500:590, 400:500, 590:700]
    values, backlog = sine(times), (times >= 400) & (times < 500)
    smoother = sk.Smoother(model)
    first = smoother.update_many(times[:530], values[:530])
    found = sk.Estimates.joined([first, smoother.copy().update_many(times[530:], values[530:])])
    assert set(found.status[backlog]) == {"late"}
    assert np.std((found.smooth - np.sin(times / 40))[backlog]) < 0.09
    assert (
        found.smooth[~backlog].tolist() == sk.smooth(times[~backlog], values[~backlog], model).smooth.tolist()
    )


def test_a_stream_that_returns_after_a_reset_carries_on():
    times = np.r_[1000:1400, :100, 1400:1500]
    values, live = sine(times), times >= 1000
    smoother = sk.Smoother()
    assert (smoother.update_many(times[:500], values[:500]).status == "reset").sum() == 1
    found = smoother.copy().update_many(times[500:], values[500:])
    assert found.smooth.tolist() == sk.smooth(times[live], values[live]).smooth[400:].tolist()


def test_a_wrong_stamp_leaves_no_hole_for_a_later_reset_to_fall_in():
    times = np.r_[:100, 10**6, 100:400, 200:300]
    assert (sk.smooth(times, sine(times)).status == "reset").sum() == 1


@pytest.mark.parametrize("seed", range(3))
def test_the_offline_curve_sorts_rows_that_are_in_no_order(seed):
    times = np.datetime64("2026-01-01") + np.arange(500) * np.timedelta64(7, "m")
    values, order = sine(np.arange(500), seed), np.random.default_rng(seed).permutation(500)
    found = sk.smooth(times[order], values[order], lag="all")
    assert found.time.tolist() == times[order].astype("M8[ns]").tolist()
    assert found.smooth.tolist() == sk.smooth(times, values, lag="all").smooth[order].tolist()


def test_a_few_long_rising_runs_are_clock_resets_offline_too():
    found = sk.smooth(np.tile(np.arange(200), 3), np.repeat([1.0, 5.0, 9.0], 200), lag="all")
    assert (found.status == "reset").sum() == 2
    assert found.smooth[[100, 300, 500]].tolist() == [1, 5, 9]


def test_a_span_makes_old_readings_late_and_far_questions_stale():
    smoother = sk.Smoother(sk.NadarayaWatson(1e12, kernel="uniform", span=10), robust=False)
    last = smoother.update_many([1, 3, 2, -50], [2, 6, 10, 99])[-1]
    assert (last.smooth, last.status, smoother.predict(200).status) == (6, "late", "stale")
