"""Each member of the Adaptive bank is exactly a Gaussian process."""

import ctypes

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamkern.core.adaptive import members
from streamkern.core.jit import compiled, entry


@compiled
def filter_step(filters: members.Filters, elapsed: float, z: float, rho: float):
    members.correct(filters, members.predict(filters, elapsed, rho), z, members.noises() * (1 - rho * rho))


def dense_covariance(member, times):
    """Of the level, from unit variances of level and slope at time 0, by numerical integration."""

    def response(span):
        return -np.expm1(-member.damping * span) / member.damping if member.damping else span

    earlier = np.minimum.outer(times, times)
    nodes, weights = np.polynomial.legendre.leggauss(40)
    kicks = earlier[..., None] * (nodes + 1) / 2
    from_slope = (
        (response(times[:, None, None] - kicks) * response(times[None, :, None] - kicks))
        @ weights
        * earlier
        / 2
    )
    start = 1 + member.has_slope * np.outer(response(times), response(times))
    return start + member.level_diffusion * earlier + member.slope_diffusion * from_slope


@given(
    st.lists(st.tuples(st.sampled_from([0, 0.01, 0.5, 1, 1, 7]), st.floats(-9, 9)), min_size=1, max_size=12),
    st.sampled_from([0, 0.6]),
)
def test_each_member_equals_the_dense_gaussian_process(readings, rho):
    gaps, values = np.array(readings).T
    filters = members.Filters()
    filters.level_variance[:] = [1.0] * len(members.MEMBERS)
    filters.slope_variance[:] = [float(member.has_slope) for member in members.MEMBERS]
    for index, gap in enumerate(gaps):
        carried = rho if index else 0.0
        entry(filter_step)(
            ctypes.addressof(filters), gap, values[index] - carried * values[index - 1], carried
        )
    order = np.arange(len(gaps))
    for lane, member in enumerate(members.MEMBERS):
        signal = dense_covariance(member, np.cumsum(gaps))
        gain = np.linalg.solve(signal + member.noise * rho ** np.abs(order[:, None] - order), signal[-1])
        assert filters.level[lane] == pytest.approx(gain @ values, abs=1e-7)
        assert filters.level_variance[lane] == pytest.approx(signal[-1, -1] - gain @ signal[-1], abs=1e-7)
