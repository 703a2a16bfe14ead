"""All that the default model keeps of a stream."""

import math

from streamkern.core.adaptive.excursions import Excursions
from streamkern.core.adaptive.habits import Habits
from streamkern.core.adaptive.kalman import Posterior, Recent
from streamkern.core.adaptive.trend import Trend
from streamkern.core.jit import inlined
from streamkern.core.packs import lane_numbers, least, where
from streamkern.core.sensor.kind import Traits
from streamkern.core.sensor.pace import Pace
from streamkern.core.sensor.repeats import Repeats
from streamkern.core.singles import Singles
from streamkern.core.structs import Lanes, Struct, struct

# Of a reading, by the cycles: the sum of their changes so far, and how large a jump would be no surprise.
Expected = tuple[float, float]
NOTHING_EXPECTED = 0.0, 0.0


@struct
class Tracker(Struct):
    memory: Singles  # the network's
    unrounded: Lanes  # the recent readings, as a curve that goes through them shows them
    recent: Recent
    habits: Habits
    excursions: Excursions
    repeats: Repeats
    pace: Pace
    traits: Traits
    trend: Trend
    posterior: Posterior
    count: int  # readings that the filter has taken
    doubted: int  # the latest of them in a row that are not believed
    lift: float  # of the cycles, at the latest
    unit: float  # of value, in which the network saw the latest
    noise: float  # the standard deviation that it then gave
    steady_noise: float  # a fading mean of that, which is never far from it
    sign: float  # of the latest innovation that was not 0
    slope: float  # at which the level is expected to go on
    band: float  # the variance that is reported, over the filter's
    live_variance: float  # what was reported lately, when the value changed
    diffusion: float  # these two say how a forecast goes on from here, for each usual gap
    drift: float
    lasting: float  # with a timescale: a fading mean of the innovations,
    lasting_size: float  # its usual size,
    passing_size: float  # and theirs
    shown: float  # the estimate, if the curve goes through the readings; else NaN
    shown_variance: float
    shown_before: float  # the same before the recent readings, whether the curve does or not


@inlined
def believed_range(tracker: Tracker, youngest: int) -> tuple[float, float]:
    """Of the readings that are at least so old."""
    recent, traits = tracker.recent, tracker.traits
    believed = where(lane_numbers() < youngest, 1.0, recent.verdicts) <= 0.0
    lowest = least(where(believed, recent.values, math.inf))
    highest = -least(where(believed, -recent.values, math.inf))
    return min(lowest, traits.lowest), max(highest, traits.highest)
