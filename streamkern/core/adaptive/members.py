"""The bank's 32 members: Gaussian processes in time, each run as a Kalman filter in one lane.

Every member has the form

    d level = slope · dt + √level_diffusion · dW
    d slope = −damping · slope · dt + √slope_diffusion · dW′,

and is observed through AR(1) noise. Values count noise deviations and time counts usual gaps, so one ladder
of members suits every sensor.
"""

from typing import NamedTuple

import numpy as np

from streamkern.core.jit import inlined
from streamkern.core.maths import decay
from streamkern.core.packs import LANES, Pack, constant, fma, greater, where, widened
from streamkern.core.structs import Struct, Wide, struct


class Member(NamedTuple):
    speed: float  # about 1 / the number of readings that it averages
    leaving: float  # how readily the stream switches from it, and
    entering: float  # to it, before anything is learnt
    level_diffusion: float = 0.0
    slope_diffusion: float = 0.0
    damping: float = 0.0
    has_slope: bool = True
    noise: float = 1.0
    fleeting: bool = False


MEMBERS = (
    # Motion that dies away. These come first because only the first pack of lanes may be damped.
    *(Member(b, 2.0, 2.0, slope_diffusion=2 * b**4, damping=b / 4) for b in np.geomspace(0.01, 0.5, 7)),
    # Smooth curves: integrated random walks.
    *(Member(b, 1.0, 1.0, slope_diffusion=b**4) for b in np.geomspace(0.002, 1.3, 12)),
    # Wandering levels: random walks.
    *(Member(b, 4.5, 7.0, level_diffusion=b**2, has_slope=False) for b in np.geomspace(0.003, 1.0, 7)),
    # Jumps too small for the gate.
    *(Member(1.0, 1.0, 0.9, level_diffusion=size, fleeting=True) for size in (3.0, 12.0, 60.0)),
    # Signals so rough that most of what was measured as noise is signal.
    Member(1.0, 0.7, 0.45, level_diffusion=2.9, has_slope=False, noise=0.03),
    Member(1.0, 0.7, 0.45, level_diffusion=2.1, has_slope=False, noise=0.3),
    Member(1.0, 0.7, 0.45, slope_diffusion=8.0, noise=0.05),
)

level_diffusions = constant(member.level_diffusion for member in MEMBERS)
slope_diffusions = constant(member.slope_diffusion for member in MEMBERS)
has_slope = constant(member.has_slope for member in MEMBERS)
noises = constant(member.noise for member in MEMBERS)
_dampings = constant(member.damping for member in MEMBERS[:LANES])


@struct
class Filters(Struct):
    level: Wide
    slope: Wide
    level_variance: Wide
    covariance: Wide
    slope_variance: Wide


@inlined
def _transition(elapsed: float) -> tuple[Pack, Pack, Pack]:
    """Over `elapsed`: the share of a slope that is left, how far a unit slope carries the level, and the
    level's variance from a unit slope diffusion."""
    x = _dampings() * elapsed
    left, inverse = decay(x), 1.0 / greater(x, 1e-2)
    # The series take over where the closed forms cancel.
    carried = where(
        x < 1e-2, fma(fma(fma(fma(x, 1 / 120, -1 / 24), x, 1 / 6), x, -1 / 2), x, 1.0), (1.0 - left) * inverse
    )
    series = fma(fma(fma(fma(x, 31 / 2520, -1 / 24), x, 7 / 60), x, -1 / 4), x, 1 / 3)
    spread = where(x < 1e-2, series, (1.0 - carried - 0.5 * x * carried * carried) * inverse * inverse)
    cube = elapsed * elapsed * elapsed
    return widened(left, 1.0), widened(carried * elapsed, elapsed), widened(spread * cube, cube * (1 / 3))


@inlined
def predict(filters: Filters, elapsed: float, rho: float) -> tuple[Pack, Pack, Pack, Pack, Pack]:
    """Move the filters on by `elapsed`.

    With noise correlation rho, what a reading measures is z = level − rho · previous level. Returns the mean
    and the variance of z, its covariances with the level and the slope, and the part of
    var(level) · var(z) that is not cov(level, z)².
    """
    left, carried, spread = _transition(elapsed)
    p00, p01, p11, before = filters.level_variance, filters.covariance, filters.slope_variance, filters.level
    with_before, moved = fma(p01, carried, p00), fma(p11, carried, p01)
    variance = fma(carried, moved, with_before) + fma(
        level_diffusions(), elapsed, slope_diffusions() * spread
    )
    gained = (0.5 * slope_diffusions()) * carried
    covariance = fma(left, moved, gained * carried)
    filters.level, filters.slope = fma(filters.slope, carried, before), left * filters.slope
    filters.level_variance, filters.covariance = variance, covariance
    filters.slope_variance = fma(left * left, p11, fma(gained, left, gained))
    with_level = fma(with_before, -rho, variance)
    z_variance = greater(fma(fma(p00, -rho, with_before), -rho, with_level), 0.0)
    apart = (rho * rho) * greater(variance * p00 - with_before * with_before, 0.0)
    return fma(before, -rho, filters.level), z_variance, with_level, fma(p01 * left, -rho, covariance), apart


@inlined
def correct(filters: Filters, predicted: tuple[Pack, Pack, Pack, Pack, Pack], z: float, noise: Pack) -> None:
    """Condition the filters on z, observed with this variance of fresh noise."""
    mean, variance, with_level, with_slope, apart = predicted
    inverse = 1.0 / (variance + noise)
    level_gain, slope_gain, error = with_level * inverse, with_slope * inverse, z - mean
    filters.level, filters.slope = (
        fma(level_gain, error, filters.level),
        fma(slope_gain, error, filters.slope),
    )
    filters.level_variance = fma(filters.level_variance, noise, apart) * inverse  # a form that cannot cancel
    filters.covariance = fma(-level_gain, with_slope, filters.covariance)
    filters.slope_variance = greater(fma(-slope_gain, with_slope, filters.slope_variance), 0.0)
