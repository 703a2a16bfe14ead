"""The cycles' part in the estimate: they lift the filter from one reading to the next.

Their weights are those that make its innovations smallest. The filter is linear once its variances are set,
so its innovation with any other weights follows from those that each profile would give it.
"""

from streamkern.core.adaptive.habits import MEMORY as CENTRE_MEMORY
from streamkern.core.adaptive.state import Expected, Tracker
from streamkern.core.adaptive.trail import Point
from streamkern.core.cycles import ridge
from streamkern.core.cycles.profile import Bin, Profile, next_bin, open_bin
from streamkern.core.cycles.state import DETAIL, FOR_ESTIMATES, MAIN, Cycles, Guidance
from streamkern.core.jit import inlined
from streamkern.core.packs import LANES, Pack, constant, lane, lane_numbers, total, where
from streamkern.core.sensor.kind import shows_noise
from streamkern.core.sensor.options import Options
from streamkern.core.structs import Run

_prior = constant([0.3, 0.1, 0.1, 0.1, 0, 0, 0, 0])  # variances of the weights
_TOLD = LANES - 1
_MEMORY, _GAIN_MEMORY = 15.0, 10.0  # cycles
_MISS_MEMORY = 100.0  # readings
_WORTH = 0.005  # the gain from which they are used; it takes more while there are few cases
_MOST_GAIN = 2.0
_OUTDONE = 0.8  # the profiles' own miss, over the filter's
_CHANCE = 3.0
_PLAIN = 12.0  # usual misses, beyond which an edge is no noise
_LEEWAY = 1.4  # times an edge of the profile


@inlined
def note_slot(guidance: Guidance, finest: Profile, bins: Run[Bin]) -> None:
    """Where the profile has an edge, a reading may jump, or jump a slot early or late, or fail to."""
    bend = finest.previous - 2.0 * open_bin(finest, bins).mean + next_bin(finest, bins).mean
    edge, guidance.bend = abs(bend - guidance.bend), bend
    guidance.leeway = _LEEWAY * edge if guidance.in_use or edge > _PLAIN * finest.usual_miss else 0.0


@inlined
def expect(guidance: Guidance, tracker: Tracker, options: Options, values: Pack) -> Expected:
    """Given the profiles at the reading."""
    if guidance.in_use and shows_noise(tracker.traits) and not options.timescale:
        guidance.lift += total(guidance.weights * (values - guidance.values))
    guidance.values = values
    return guidance.lift, guidance.leeway


@inlined
def learn(cycles: Cycles, point: Point, share: float, refits: bool) -> None:
    """From the filter's step to a reading, which is this share of a cycle."""
    guidance = cycles.learnt[0].guidance
    values, away = (
        where(lane_numbers() == _TOLD, guidance.lift, guidance.values),
        guidance.levels - guidance.centres,
    )
    lags = values - (guidance.levels - point.pull * away + point.carried * guidance.slopes)
    gain = point.covariance / point.noise if point.precision else 0.0
    guidance.levels = values - lags * (point.noise * point.precision if point.precision else 1.0)
    guidance.slopes = point.kept * guidance.slopes - point.spring * away + gain * lags
    guidance.centres += away * (1.0 / min(guidance.cases + 1.0, CENTRE_MEMORY))

    untold = point.innovation + lane(lags, _TOLD)
    miss, usual = untold - total(guidance.weights * lags), guidance.usual_miss
    guidance.cases += 1.0
    size = min(abs(miss), 10.0 * usual or abs(miss)) if point.precision else usual
    guidance.usual_miss += (size - usual) / min(guidance.cases, _MISS_MEMORY)
    rate = max(1.0 / guidance.cases, share * (1 / _GAIN_MEMORY))
    if usual:
        # An edge counts for little: the filter jumps at once, even if it is not told.
        guidance.gain += rate * (
            min(max((abs(untold) - abs(miss)) / usual, -_MOST_GAIN), _MOST_GAIN) - guidance.gain
        )
    if refits and usual:
        fading = 1.0 / (_MEMORY * cycles.profiles[0].size)
        noise = ridge.noise_of(miss, usual)
        change = ridge.correction(
            cycles.rows, FOR_ESTIMATES, where(_prior() > 0.0, lags, 0.0), miss, noise, _prior(), fading
        )
        guidance.weights = (guidance.weights + change) * (1.0 - 0.5 * fading)
        if cycles.profiles[DETAIL].size == 0 and cycles.learnt[0].means.usual_miss < _OUTDONE * usual:
            # A filter that makes a fair job of the cycle by itself would never find out that there is better.
            guidance.weights = where(lane_numbers() == MAIN, 1.0, guidance.weights)
            guidance.gain = max(guidance.gain, 1.0 - cycles.learnt[0].means.usual_miss / usual)
        guidance.in_use = guidance.gain > (_WORTH + _CHANCE * rate) * (0.5 if guidance.in_use else 1.0)
