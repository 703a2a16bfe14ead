"""The default model against its NumPy twin, and against a dense Gaussian process."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from twin import Twin

import streamkern as sk

ROWS = 150
few = settings(max_examples=20)


def sensor(seed):
    """A wave with a step and some spikes, on an uneven clock."""
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.uniform(0.5, 1.5, ROWS))
    truth = np.sin(times / rng.uniform(8, 40)) + 4 * (times > rng.uniform(40, 120))
    spikes = (rng.random(ROWS) < 0.03) * rng.uniform(3, 30, ROWS) * (np.arange(ROWS) > 20)
    values = 10 + truth + rng.normal(0, 0.1, ROWS) + spikes
    twin = Twin(times[0], values[0])
    for reading in zip(times[:8], values[:8], strict=True):
        twin.update(*reading)
    assume({-1, 1} <= twin.ways)  # the twin lacks the rules for a stream that has shown no noise
    return times, values


def batch_posterior(steps):
    """Of each level, given all the readings: the prior's covariance in full, and then one linear solve."""

    mean, loadings = np.zeros(2), np.zeros((2, 2 * len(steps)))
    means, rows, free, frees = [], [], np.array([1.0, 0]), []
    for row, (transition, shift, added, _, _) in enumerate(steps):
        sizes, directions = np.linalg.eigh(added)
        mean, loadings, free = transition @ mean + shift, transition @ loadings, transition @ free
        loadings[:, 2 * row : 2 * row + 2] = directions * np.sqrt(np.maximum(sizes, 0))
        means.append(mean[0]), rows.append(loadings[0].copy()), frees.append(free[0])
    noises, values = np.array([step[3:] for step in steps]).T
    seen, prior, frees = noises < np.inf, np.array(rows) @ np.array(rows).T, np.array(frees)
    inverse = np.linalg.inv(prior[np.ix_(seen, seen)] + np.diag(noises[seen]))
    residuals = (values - means)[seen]
    first = frees[seen] @ inverse @ residuals / (frees[seen] @ inverse @ frees[seen])  # it has a flat prior
    return means + first * frees + prior[:, seen] @ inverse @ (residuals - first * frees[seen])


@few
@given(st.integers(0, 2**32 - 1))
def test_the_twin_gives_the_same_estimates(seed):
    times, values = sensor(seed)
    twin, found = Twin(times[0], values[0]), sk.smooth(times, values)
    levels, variances, doubted = np.array(
        [(*twin.update(*reading), twin.verdicts[0] > 0) for reading in zip(times, values, strict=True)]
    ).T
    assert (found.status == "outlier").tolist() == doubted.tolist()
    # Until noise has shown, the curve goes through the readings. The networks work in single precision.
    assert found.smooth[20:] == pytest.approx(levels[20:], abs=1e-3)
    assert found.std[20:] == pytest.approx(np.sqrt(variances[20:]), rel=1e-2)


@few
@given(st.integers(0, 2**32 - 1))
def test_given_its_variances_the_filter_is_the_batch_process(seed):
    times, values = sensor(seed)
    twin = Twin(times[0], values[0])
    for reading in zip(times, values, strict=True):
        twin.update(*reading)
    levels = batch_posterior([twin.steps[row] for row in range(ROWS)])
    assert twin.level == pytest.approx(levels[-1], abs=1e-6)
    smoother = sk.Smoother(lag=ROWS)
    smoother.update_many(times, values)
    assert smoother.flush().smooth[20:] == pytest.approx(
        np.clip(levels, *twin.believed_range(0))[20:], abs=1e-3
    )
