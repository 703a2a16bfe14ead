"""`kind`, `bounds`, `missing` and `describe`."""

import math

import numpy as np
import pytest

import streamkern as sk

every_model = pytest.mark.parametrize(
    "model", [None, sk.NadarayaWatson(5, degree=1), sk.GaussianProcess(window=64)], ids=["auto", "nw", "gp"]
)
both_ways = pytest.mark.parametrize("lag", [0, "all"])
ROWS = np.arange(600)


@pytest.fixture(params=range(2))
def rng(request):
    return np.random.default_rng(request.param)


def described(values, times=ROWS, model=None, **settings):
    smoother = sk.Smoother(model, **settings)
    smoother.update_many(times[: len(values)], values)
    return smoother.describe()


@every_model
@pytest.mark.parametrize("robust", [True, False])
def test_a_reading_out_of_bounds_is_an_outlier_however_long_it_lasts(rng, model, robust):
    values = np.r_[50 + rng.normal(size=100), [850] * 2000, 50]
    found = sk.smooth(range(2101), values, model, robust=robust, bounds=(0, 100))
    assert set(found.status[100:-1]) == {"outlier"}
    assert 0 <= found.smooth.min() <= found.smooth.max() <= 100
    assert found.smooth[-1] == pytest.approx(50, abs=3)


@every_model
def test_a_forecast_stays_inside_the_bounds(rng, model):
    smoother = sk.Smoother(model, bounds=(None, 100))
    smoother.update_many(range(99), np.arange(99) + rng.normal(0, 0.1, 99))
    assert 99 < max(smoother.predict(time).smooth for time in range(99, 130)) <= 100


@every_model
@both_ways
def test_codes_are_missing_readings(rng, model, lag):
    values, gone = 20 + rng.normal(size=600), rng.random(600) < 0.3
    coded = np.where(gone, rng.choice([85, -127, np.float32(-9999.9)], 600), values)
    found = sk.smooth(ROWS, coded, model, lag=lag, missing=[85, -127, -9999.9])
    expected = sk.smooth(ROWS, np.where(gone, np.nan, values), model, lag=lag)
    np.testing.assert_array_equal([found.smooth, found.raw], [expected.smooth, coded])
    assert found.status.tolist() == expected.status.tolist()


@every_model
@both_ways
def test_a_counter_falls_only_at_a_reset(rng, model, lag):
    truth = np.r_[1000 + rng.exponential(size=400).cumsum(), rng.exponential(size=200).cumsum()]
    values = np.where((ROWS % 19 == 9), np.nan, truth + rng.normal(0, 1, 600))
    found = sk.smooth(ROWS, values, model, lag=lag, kind="counter")
    assert set() < set(np.flatnonzero(np.diff(found.smooth[:408]) < 0)) <= set(range(399, 407))
    assert np.diff(found.smooth[420:]).min() >= 0
    assert found.slope[np.r_[:398, 420:600]].min() >= 0
    assert found.smooth[-1] == pytest.approx(truth[-1], abs=5)


@every_model
@both_ways
def test_an_amount_keeps_its_total(rng, model, lag):
    values = rng.poisson(3 * (np.sin(ROWS / 20) > 0)) * rng.choice([1, 8], 600, p=[0.98, 0.02])
    found = sk.smooth(ROWS, values, model, lag=lag, kind="amount").smooth
    assert found.sum() == pytest.approx(values.sum(), rel=0.02)
    assert found.min() == 0 == found[values == 0].max()


@every_model
@both_ways
def test_a_held_value_has_no_ramp_and_never_goes_stale(model, lag):
    found = sk.smooth([0, 10, 20, 30], [19, 21, 17, 22], model, lag=lag, kind="held", at=[9, 10, 25, 10**7])
    assert (found.smooth.tolist(), found.slope.tolist()) == ([19, 21, 17, 22], [0] * 4)


def test_the_readings_show_the_kind(rng):
    signals = {
        "level": 20 + rng.normal(size=600),
        "counter": rng.exponential(size=600).cumsum(),
        "amount": rng.exponential(size=600) * (ROWS % 50 < 5),
        "held": rng.integers(1, 100, 30).repeat(20),
    }
    assert {kind: described(values)["kind"] for kind, values in signals.items()} == {
        kind: kind for kind in signals
    }
    assert described(signals["counter"], kind="level")["kind"] == "level"


@every_model
def test_a_description(rng, model):
    found = described(20 + rng.normal(0, 0.3, 600), 5 * ROWS, model)
    noise = pytest.approx(0.3, rel=0.25)
    assert found == {"kind": "level", "noise": noise, "usual_gap": 5, "periods": [], "health": "ok"}
    assert math.isnan(sk.Smoother(model).describe()["noise"])


@every_model
def test_health(rng, model):
    def health(*later):
        values = np.r_[50 + rng.normal(size=300), *later]
        return described(values, model=model, bounds=(0, 100))["health"]

    assert [health(), health([50.1] * 100), health([100] * 100)] == ["ok", "stuck", "ok"]
    assert [health([np.nan] * 20), health([850, 850, 50] * 20)] == ["faulty", "faulty"]
    assert health([np.nan] * 20, 50 + rng.normal(size=20)) == "ok"


def test_the_settings_survive_a_save():
    saved = sk.Smoother(kind="amount", bounds=[None, 9], missing=-1).to_bytes()
    smoother = sk.Smoother.from_bytes(saved)
    assert (smoother.kind, smoother.bounds, smoother.missing) == ("amount", (None, 9), (-1,))
    assert smoother.update_many(range(3), [1, -1, 10]).status.tolist() == ["ok", "missing", "outlier"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "rain"}, "kind must be auto, level, counter, amount or held"),
        ({"bounds": 5}, "a low and a high end"),
        ({"bounds": (3, 1)}, "the low end below the high"),
        ({"bounds": (math.nan, 1)}, "bounds must be finite"),
        ({"missing": ["n/a"]}, "missing must be a number"),
        ({"missing": range(17)}, "16 is the limit"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sk.Smoother(**settings)
