"""The filter's model when the user has named a timescale: a damped walk of the slope, with no network."""

import math

from streamkern.core.adaptive.kalman import Dynamics
from streamkern.core.adaptive.state import Tracker
from streamkern.core.adaptive.steering import add_drift
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import lane, zeros

_CUTOFF = 0.14 * 2 * math.pi  # in radians a timescale: a wave of that period keeps a sixth of its height
_CHANCE, _HASTE = 0.5, 12.0  # the share of the innovations that lasts by chance, and what any more adds
_DAMPING = 0.3  # of the slope, in a radian of the cutoff
_TO_DEVIATION = math.sqrt(math.pi / 2)  # from a mean size
_SETTLED = 0.8  # under what the variances settle at, in the cutoff's units
_SHORT, _LONG = 0.5, 6.0  # timescales


@inlined
def readings_in(timescale: float, usual_gap: float) -> float:
    """0 if there is no timescale, or if it is too short to make a difference."""
    return timescale / usual_gap if timescale > 2.0 * usual_gap > 0.0 else 0.0


@compiled
def steer(model: Dynamics, tracker: Tracker, timescale: float, innovation: float) -> None:
    """It hurries as far as the innovations outlast the timescale."""
    recent, zero, passed = tracker.recent, zeros(), lane(tracker.recent.gaps, 0) / timescale
    tracker.lasting += (innovation - tracker.lasting) * passed / (passed + _SHORT)
    tracker.lasting_size += (abs(tracker.lasting) - tracker.lasting_size) * passed / (passed + _LONG)
    tracker.passing_size += (abs(innovation) - tracker.passing_size) * passed / (passed + _LONG)
    share = tracker.lasting_size / tracker.passing_size if tracker.passing_size else 0.0
    cutoff = _CUTOFF / timescale * (1.0 + _HASTE * max(share - _CHANCE, 0.0))
    # Slow noise does as much harm as the larger white noise whose fading mean would be of this size.
    as_white = _TO_DEVIATION * tracker.lasting_size * math.sqrt(timescale / tracker.pace.usual)
    variance = max(tracker.habits.usual_scatter + tracker.unit, as_white) ** 2
    slowed = 1.0 / (1.0 + (0.5 * _DAMPING * cutoff) * recent.gaps)
    model.pull, model.spring, model.centre = zero, zero, 0.0
    model.carried, model.kept = recent.gaps * slowed, slowed * slowed
    model.noise, model.diffusion, model.jump, model.kink = zero + variance, zero, zero, zero
    angle = cutoff * tracker.pace.usual  # of the cutoff, in a usual gap
    drift = variance * cutoff * cutoff * angle
    add_drift(model, drift * (cutoff * model.carried))
    # Slow noise looks small at first, which must not leave the filter sure of a wrong level and slope.
    before, count = recent.before, tracker.habits.count
    before.level_variance = max(before.level_variance, variance * max(1.0 / count, _SETTLED * angle))
    before.slope_variance = max(before.slope_variance, drift * min(angle * count, _SETTLED))
