"""A batch of many streams gives each the bits that it gets alone, on any number of threads."""

import numpy as np
import pandas as pd
import pytest

import streamkern as sk
from streamkern.smoother import fleet

MAKERS = [sk.Smoother] * 5 + [
    lambda: sk.Smoother(wrap=360),
    lambda: sk.Smoother(sk.NadarayaWatson(window=40)),
    lambda: sk.Smoother(sk.Adaptive(period="3h")),
]


@pytest.fixture(params=[1, 2, 5], ids="{} threads".format)
def threads(request, monkeypatch):
    monkeypatch.setattr(fleet, "_threads", lambda: request.param)
    monkeypatch.setattr(fleet, "_WORTH_A_THREAD", 1.0)
    monkeypatch.setattr(fleet, "_SLICE_ROWS", 150)


def log(seed, rows=12_000, streams=40):
    """Over nine days, so that each stream pauses to start its cycles. Some are far busier than others."""
    random = np.random.default_rng(seed)
    codes = (streams * random.random(rows) ** 3).astype(int)
    times = np.datetime64("2027-01-04", "ns") + (65 * np.arange(rows)).astype("m8[s]")
    values = (
        codes
        + np.sin(np.arange(rows) / 211)
        + random.normal(0, 0.2, rows)
        + 50 * (random.random(rows) < 0.01)
    )
    return codes, times, values


def bits(estimates):
    return [column.tobytes() for column in estimates.columns()[1:]]


@pytest.mark.parametrize("seed", range(2))
def test_streams_in_batches_of_any_size(threads, seed):
    (codes, times, values), streams = log(seed), sk.Streams(lambda key: MAKERS[key % len(MAKERS)]())
    batches = np.split(np.arange(len(codes)), [1, 30, 31, 900, 7000, 7040])
    found = sk.Estimates.joined(
        [streams.update_many(range(40), codes[b], times[b], values[b])[1] for b in batches]
    )
    for key, smoother in streams.items():
        alone, own = MAKERS[key % len(MAKERS)](), codes == key
        assert bits(found[own]) == bits(alone.update_many(times[own], values[own]))
        assert smoother.to_bytes() == alone.to_bytes()


def test_a_frame_by_key(threads):
    codes, times, values = log(0)
    found = sk.smooth(pd.DataFrame({"key": codes, "time": times, "v": values}), by="key")[
        "v_smooth"
    ].to_numpy()
    for key in range(40):
        assert (
            found[codes == key].tobytes()
            == sk.smooth(times[codes == key], values[codes == key]).smooth.tobytes()
        )


def test_an_error_on_one_thread_leaves_every_stream_as_it_was(threads, monkeypatch):
    (codes, times, values), streams = log(0, 90_000), sk.Streams()
    streams.update_many(range(40), codes[:500], times[:500], values[:500])
    before = streams.to_bytes()
    monkeypatch.setattr("streamkern.smoother.cycles.started", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        streams.update_many(range(40), codes[500:], times[500:], values[500:])
    assert streams.to_bytes() == before
