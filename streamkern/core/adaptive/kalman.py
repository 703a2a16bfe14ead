"""A Gaussian process in time, as a Kalman filter of level and slope over the latest eight readings.

With z the level's distance from the stream's centre, a step from one reading to the next is

    level' = level − pull · z + carried · slope + noise
    slope' = kept · slope − spring · z + noise.

The network revises the model for all eight at each reading, so the filter goes over them again from the
posterior before the oldest. That is how a verdict is taken back, and a step is placed where it began.
"""

from streamkern.core.adaptive.trail import Point, Trail
from streamkern.core.jit import inlined
from streamkern.core.packs import LANES, lane, unlikely
from streamkern.core.packs import scalar_fma as fma
from streamkern.core.structs import Lanes, Struct, struct

Moments = tuple[float, float, float, float, float]  # the fields of a Posterior
UNKNOWN = 1e280  # the variance of the level before the first reading
ORDINARY = 9.0  # a squared innovation, in its variances; what lies beyond may be a jump


@struct
class Posterior(Struct):
    level: float
    slope: float
    level_variance: float
    covariance: float
    slope_variance: float


@struct
class Recent(Struct):
    """The latest readings, newest first."""

    times: Lanes
    values: Lanes
    lifts: Lanes  # what the cycles have added since each
    gaps: Lanes  # the time that passed before each
    spans: Lanes  # the same in usual gaps
    verdicts: Lanes  # log₂ of the odds that it is a glitch
    imposed: Lanes  # 1 or -1 where the verdict is not the network's to give; else 0
    fars: Lanes  # an innovation that would make it a step
    before: Posterior  # given all older readings


@struct
class Dynamics(Struct):
    """The model of the step to each recent reading."""

    values: Lanes  # as they would be at the newest one's place in the cycles
    pull: Lanes
    carried: Lanes
    spring: Lanes
    kept: Lanes
    diffusion: Lanes  # the covariance that the step adds
    shared: Lanes
    drift: Lanes
    jump: Lanes  # variances of a sudden change of level and of slope, over the innovation's excess
    kink: Lanes
    noise: Lanes
    centre: float


@inlined
def _advance(moments: Moments, recent: Recent, model: Dynamics, age: int, point: Point) -> Moments:
    """Predict the reading of this age, and condition on it unless it is a glitch."""
    level, slope, p00, p01, p11 = moments
    pull, carried = lane(model.pull, age), lane(model.carried, age)
    spring, kept = lane(model.spring, age), lane(model.kept, age)
    diffusion, drift, noise = lane(model.diffusion, age), lane(model.drift, age), lane(model.noise, age)
    stay, away, shared = 1.0 - pull, level - model.centre, lane(model.shared, age)
    p00, p01, p11 = (
        fma(carried * carried, p11, fma(2.0 * stay * carried, p01, fma(stay * stay, p00, diffusion))),
        fma(carried * kept, p11, fma(stay * kept - spring * carried, p01, fma(-stay * spring, p00, shared))),
        fma(kept * kept, p11, fma(-2.0 * spring * kept, p01, fma(spring * spring, p00, drift))),
    )
    level, slope = fma(carried, slope, fma(-pull, away, level)), fma(-spring, away, kept * slope)
    innovation, precision = lane(model.values, age) - level, 0.0
    if lane(recent.verdicts, age) <= 0.0:
        excess = fma(innovation, innovation, -ORDINARY * (p00 + noise))
        if unlikely(excess > 0.0):
            kink = excess * lane(model.kink, age)
            jump = excess * lane(model.jump, age) + kink * carried * carried
            p00, p01, p11, diffusion = p00 + jump, p01 + kink * carried, p11 + kink, diffusion + jump
        precision = 1.0 / (p00 + noise)
        gain = p01 * precision
        level, slope = (
            fma(-noise * innovation, precision, lane(model.values, age)),
            fma(gain, innovation, slope),
        )
        p00, p01, p11 = (p00 * precision) * noise, gain * noise, abs(fma(-gain, p01, p11))
    point.innovation, point.precision, point.noise, point.diffusion = innovation, precision, noise, diffusion
    point.pull, point.carried, point.spring, point.kept = pull, carried, spring, kept
    point.level, point.variance, point.covariance = level - lane(recent.lifts, age), p00, p01
    return level, slope, p00, p01, p11


@inlined
def _put(posterior: Posterior, moments: Moments) -> None:
    posterior.level, posterior.slope = moments[:2]
    posterior.level_variance, posterior.covariance, posterior.slope_variance = moments[2:]


@inlined
def refilter(recent: Recent, model: Dynamics, trail: Trail, count: int, after: Posterior) -> None:
    """Write the points of the latest eight of `count` readings. The oldest of them is then final."""
    before, points, mask = recent.before, trail.points, trail.mask
    moments = before.level, before.slope, before.level_variance, before.covariance, before.slope_variance
    moments = _advance(moments, recent, model, LANES - 1, points[(count - LANES) & mask])
    _put(before, moments)
    for age in range(LANES - 2, -1, -1):
        moments = _advance(moments, recent, model, age, points[(count - 1 - age) & mask])
    _put(after, moments)
