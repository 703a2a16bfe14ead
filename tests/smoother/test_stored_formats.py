"""State saved in each format version opens and carries on. Run this file to add the present sample."""

from pathlib import Path

import numpy as np
import pytest

import streamkern as sk
from streamkern.smoother.saving import FORMAT_VERSION
from streamkern.smoother.streams import Streams

SAMPLES = Path(__file__).parent / "samples"
SMOOTHERS = {
    "default": sk.Smoother(),
    "lagged": sk.Smoother(sk.Adaptive("30s"), lag=3, wrap=360),
    "nw": sk.Smoother(sk.NadarayaWatson(degree=1, window=20)),
    "gp": sk.Smoother(sk.GaussianProcess(sk.kernels.Matern() + sk.kernels.RBF(50), window=20), robust=False),
}
TIMES = np.datetime64("2027-01-02T00:00:00") + 7 * np.arange(200)
VALUES = 100 + 9 * np.sin(np.arange(200) / 15) + np.sin(np.arange(200) ** 2.0)
SAVED_AT = 150


def first_part():
    streams = Streams(lambda key: SMOOTHERS[key].fresh())
    for key in SMOOTHERS:
        streams.update_many([key], np.zeros(SAVED_AT, int), TIMES[:SAVED_AT], VALUES[:SAVED_AT])
    return streams


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_sample_carries_on(version):
    stored, unbroken = (
        Streams.from_bytes((SAMPLES / f"streams-{version}.bin").read_bytes(), SMOOTHERS.get),
        first_part(),
    )
    assert list(stored) == list(SMOOTHERS)
    for key, smoother in stored.items():
        assert (smoother.readings, smoother.same_settings(SMOOTHERS[key])) == (SAVED_AT, True)
        found, expected = (
            one.update_many(TIMES[SAVED_AT:], VALUES[SAVED_AT:]) for one in (smoother, unbroken[key])
        )
        assert (found.time == expected.time).all()
        assert found.smooth == pytest.approx(expected.smooth, abs=0.05)  # machines differ in the last bits


if __name__ == "__main__":
    SAMPLES.mkdir(exist_ok=True)
    (SAMPLES / f"streams-{FORMAT_VERSION}.bin").write_bytes(first_part().to_bytes())
