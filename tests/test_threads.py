"""Calls from several threads, and calls that are interrupted."""

import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import streamkern as sk
from streamkern.kernels import RBF

MODELS = [None, sk.NadarayaWatson(degree=1, window=300), sk.GaussianProcess(window=40)]


@pytest.fixture(autouse=True)
def _switching_often():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def at_once(*jobs):
    barrier = threading.Barrier(len(jobs))
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(lambda job: (barrier.wait(), job())[1], jobs))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", [sk.GaussianProcess, sk.NadarayaWatson, sk.KernelClassifier])
def test_predictions_from_four_threads_are_the_serial_ones(kind, seed):
    random, model = np.random.default_rng(seed), kind(window=200)
    X = random.normal(size=(200, 2))
    model.learn_many(X, np.sin(X.sum(axis=1)).round(0 if kind is sk.KernelClassifier else 9))
    queries = random.normal(size=(4, 4000, 2))
    jobs = [lambda rows=rows: model.predict_many(rows).tolist() for rows in queries[:2]]
    jobs += [lambda rows=rows: [model.predict_one(x) for x in rows] for rows in queries[2:]]
    assert at_once(*jobs) == [job() for job in jobs]


@pytest.mark.parametrize("lag", [0, 3])
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_threads_that_write_one_smoother_take_turns(model, lag):
    """Every reading has one time and one value, so any order of whole calls leaves the same state."""
    shared, serial = sk.Smoother(model, lag=lag), sk.Smoother(model, lag=lag)
    at_once(
        lambda: [shared.update_many([1.0] * 500, [5.0] * 500) for _ in range(8)],
        lambda: [shared.update_many([1.0] * 50, [5.0] * 50) for _ in range(80)],
        lambda: [shared.update(1.0, 5.0) for _ in range(4000)],
        lambda: [(shared.predict(2.0), shared.model.tuned, shared.copy()) for _ in range(200)],
    )
    serial.update_many([1.0] * 12_000, [5.0] * 12_000)
    later = np.arange(2, 99), np.sin(np.arange(97))
    assert (shared.readings, list(shared.update_many(*later))) == (12_000, list(serial.update_many(*later)))


def test_a_smoother_and_its_own_model_take_turns():
    smoother, times = sk.Smoother(sk.GaussianProcess(RBF(9, 1), noise=0.1)), np.arange(3000) / 10
    smoother.update_many(range(300), np.sin(np.arange(300) / 9))
    jobs = (
        lambda: smoother.model.predict_many(times).tolist(),
        lambda: [smoother.predict(t).smooth for t in times],
    )
    assert at_once(*jobs) == [job() for job in jobs]


@pytest.mark.parametrize("kind", [sk.SmoothFeatures, sk.SmoothAnomalyDetector, sk.SmoothForecaster])
def test_threads_that_teach_and_ask_a_river_piece_take_turns(kind):
    def work(piece):
        for _ in range(2000):
            piece.learn_one(x={"a": 5.0}, y=5.0)
            ask = getattr(piece, "transform_one", None) or getattr(piece, "score_one", None)
            ask({"a": 9.0}) if ask else piece.forecast(1)

    shared, serial = kind(), kind()
    at_once(*[lambda: work(shared)] * 3)
    work(serial), work(serial), work(serial)
    assert pickle.dumps(shared) == pickle.dumps(serial)


def test_threads_that_bring_the_same_new_keys_lose_no_reading():
    streams, keys = sk.Streams(), list(range(300))
    at_once(
        lambda: streams.update_many(keys, keys, [0] * 300, [1.0] * 300),
        lambda: streams.update_many(keys[::-1], keys, [0] * 300, [1.0] * 300),
        lambda: [streams.update(key, 0, 1.0) for key in keys],
    )
    assert [streams[key].readings for key in keys] == [3] * 300


def test_a_stream_that_is_busy_or_being_made_holds_up_no_other():
    entered, release = threading.Event(), threading.Event()

    def make(key):
        if key == "slow":
            entered.set()
            release.wait()
        return sk.Smoother()

    streams = sk.Streams(make)
    streams.update("busy", 0, 1.0)
    with ThreadPoolExecutor(3) as pool, streams["busy"].lock:
        try:
            waiting = [pool.submit(streams.update_many, [key], [0], [1], [1.0]) for key in ("slow", "busy")]
            entered.wait()
            pool.submit(streams.update_many, ["quick"], [0], [1], [1.0]).result(120)
            assert not any(future.done() for future in waiting)
        finally:
            release.set()
    assert {key: one.readings for key, one in streams.items()} == {"busy": 2, "quick": 1, "slow": 1}


@contextmanager
def interrupted(function, after):
    """Ctrl-C, as compiled code returns from `function` this often, which one unbroken call never does."""
    returns = []

    def watch(frame, event, called):
        if event == "c_return" and function in called.__name__:
            returns.append(called)
            if len(returns) == after:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sys.setprofile(watch)
        try:
            yield
        finally:
            sys.setprofile(None)


TIMES = np.arange(400_000.0)
VALUES = np.sin(TIMES / 50) + np.random.default_rng(0).normal(0, 0.1, len(TIMES))


@pytest.mark.parametrize("before", [0, 500])
@pytest.mark.parametrize("lag", [0, 3])
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_an_interrupted_update_leaves_a_smoother_as_it_was(model, lag, before):
    smoother = sk.Smoother(model, lag=lag)
    smoother.update_many(TIMES[:before], VALUES[:before])
    twin, own_model = smoother.copy(), smoother.model
    with interrupted("step_rows", 4):
        smoother.update_many(TIMES[before:], VALUES[before:])
    assert smoother.to_bytes() == twin.to_bytes()
    found, expected = (one.update_many(TIMES[before:900], VALUES[before:900]) for one in (smoother, twin))
    assert (list(found), own_model.tuned) == (list(expected), twin.model.tuned)


def test_an_interrupted_update_leaves_streams_as_they_were():
    streams = sk.Streams()
    streams.update_many(range(50), range(50), [-1.0] * 50, [0.0] * 50)
    before = streams.to_bytes()
    with interrupted("step_runs", 2):
        streams.update_many(range(100), np.arange(len(TIMES)) % 100, TIMES, VALUES)
    assert streams.to_bytes() == before
    assert at_once(lambda: streams.update(60, 0, 5.0).smooth, lambda: streams.update(1, 0, 0.0).smooth) == [
        5,
        0,
    ]


@pytest.mark.filterwarnings("ignore:the batch has")
@pytest.mark.parametrize(
    "model", [sk.NadarayaWatson(5), sk.GaussianProcess(window=40), sk.KernelClassifier(5)], ids=str
)
def test_interrupted_batches_leave_a_model_as_it_was(model):
    targets = (VALUES * TIMES / 100).round()
    model.learn_many(TIMES[:2000], targets[:2000])
    before = pickle.dumps(model)
    with interrupted("learn_rows", 3):
        model.learn_many(TIMES[2000:], targets[2000:])
    with interrupted("class_shares" if isinstance(model, sk.KernelClassifier) else "estimate_rows", 3):
        model.predict_many(TIMES[:50_000])
    assert pickle.dumps(model) == before


def test_interrupted_batches_leave_river_pieces_as_they_were():
    for piece, batch, function in [
        (sk.SmoothForecaster(), VALUES, "step_rows"),
        (sk.SmoothFeatures(), pd.DataFrame({"a": VALUES[:20_000]}), "step"),
    ]:
        piece.learn_many(batch[:100])
        before = pickle.dumps(piece)
        with interrupted(function, 3):
            piece.learn_many(batch)
        assert pickle.dumps(piece) == before


@pytest.mark.parametrize("function", ["step_rows", "settle_some"])
def test_the_offline_curve_can_be_interrupted(function):
    with interrupted(function, 3):
        sk.smooth(TIMES, VALUES, lag="all")
