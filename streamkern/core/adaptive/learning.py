"""What the Adaptive model keeps, and how it learns a reading that it believes."""

import math

from streamkern.core.adaptive import bank, members, noise, repeats
from streamkern.core.adaptive.bank import Bank, Belief
from streamkern.core.adaptive.beliefs import Trail
from streamkern.core.adaptive.gate import Gate
from streamkern.core.adaptive.noise import Noise, Pace
from streamkern.core.adaptive.repeats import Repeats
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import Pack, total
from streamkern.core.structs import Struct, copy_struct, struct

FAR = 16.0  # a squared distance from the forecast, in its variances
WARM_UP = 5  # readings that are taken as they are, since the noise is not known yet
_SURGE = 36.0  # a squared distance, in noise variances, that the next reading may carry on from


@struct
class Options(Struct):
    robust: int
    wrap: float  # 0 for none
    timescale: float  # 0 for none


@struct
class Tracker(Struct):
    bank: Bank
    gate: Gate
    noise: Noise
    pace: Pace
    repeats: Repeats
    belief: Belief
    beliefs: int  # put on the trail so far
    readings: int
    time: float  # of the latest reading that was news
    deviation: float  # the bank's unit of value
    unit: float  # and of time, which is infinite until the clock has moved
    agitation: float  # recent squared errors beyond the noise, which widen the gate
    lowest: float  # of the levels believed
    highest: float
    surge: float  # the last reading's offset from its forecast if that was large; else 0
    unbroken: int  # whether the reading before this one was learnt


@inlined
def crowd_of(tracker: Tracker, options: Options) -> float:
    """Readings that count as one: about a third of a timescale's, or 1 if it makes no difference."""
    usual = tracker.pace.usual
    return min((options.timescale / usual + 1) / 3, 1e9) if options.timescale > 2 * usual > 0 else 1.0


@inlined
def white_noise(tracker: Tracker) -> float:
    gauge = tracker.noise
    variance = gauge.unrepeated if noise.has_cycle(gauge) else gauge.variance
    return max(variance, repeats.rounding_variance(tracker.repeats))


@inlined
def _measure(tracker: Tracker, timescale: float, time: float, value: float) -> None:
    """Feed the noise estimate. With a timescale it sees readings unevenly, about half of it apart."""
    gauge, before = tracker.noise, tracker.noise.variance
    if time - gauge.time >= timescale * (0.25 + (gauge.readings * 5 & 7) / 16) or timescale == 0.0:
        noise.observe(gauge, time, value)
    if timescale and gauge.readings <= WARM_UP:  # until then, the spread so far stands in
        offset = value - tracker.belief.level
        gauge.variance = max(gauge.variance, before, 0.25 * offset * offset)
    if timescale:  # readings so sparse and uneven show no cycle
        gauge.unrepeated = 0.0


@inlined
def _start_at(tracker: Tracker, value: float, crowd: float, by_unit: float) -> None:
    belief = tracker.belief
    bank.start(tracker.bank, crowd)
    belief.level, belief.slope, belief.level_variance = value, 0.0, white_noise(tracker)
    belief.covariance, belief.slope_variance, belief.slope_diffusion = 0.0, 0.0, 0.0
    belief.level_diffusion, belief.doubt, tracker.agitation = white_noise(tracker) * by_unit, 0.0, 0.0


@inlined
def _believe(
    tracker: Tracker, found: tuple[float, float, float, float, float], deviation: float, by_unit: float
) -> None:
    """Put what the bank found into the sensor's units."""
    belief, weight, rate, variance = (
        tracker.belief,
        tracker.bank.weight,
        deviation * by_unit,
        deviation * deviation,
    )
    belief.level, belief.slope = belief.level + found[0] * deviation, found[1] * rate
    belief.level_variance, belief.covariance = found[2] * variance, found[3] * rate * deviation
    belief.slope_variance = found[4] * rate * rate
    belief.doubt = 0.7 * total(weight * (1.0 - members.noises())) * variance
    belief.level_diffusion = total(weight * members.level_diffusions()) * variance * by_unit
    belief.slope_diffusion = total(weight * members.slope_diffusions()) * rate * rate * by_unit


@inlined
def _keep(tracker: Tracker, trail: Trail, jump_diffusion: float) -> None:
    """Put the belief on the trail. Hindsight must not smooth across a jump."""
    belief, kept = tracker.belief, trail.beliefs[tracker.beliefs & trail.mask]
    copy_struct(kept, belief)
    kept.level_diffusion += jump_diffusion
    tracker.lowest, tracker.highest = min(tracker.lowest, belief.level), max(tracker.highest, belief.level)
    if tracker.readings <= WARM_UP:  # so far each belief was one reading, and the noise is better known now
        for index in range(tracker.beliefs):
            trail.beliefs[index & trail.mask].level_variance = white_noise(tracker)
    tracker.beliefs += 1


@compiled
def learn(tracker: Tracker, options: Options, trail: Trail, time: float, value: float, jump: bool) -> None:
    belief, filters, crowd = tracker.belief, tracker.bank, crowd_of(tracker, options)
    _measure(tracker, options.timescale if crowd > 1.0 else 0.0, time, value)
    deviation = max(math.sqrt(white_noise(tracker)), 1e-13 * abs(value), 1e-100)
    unit = max(tracker.pace.usual * crowd, 1e-40) if tracker.pace.usual else math.inf
    by_deviation, by_unit, variance = 1 / deviation, 1 / unit, deviation * deviation
    gap, change = time - belief.time, value - belief.level
    offset, shrunk = change - gap * belief.slope, tracker.deviation * by_deviation
    cyclic = noise.has_cycle(tracker.noise)
    swing = cyclic and offset * offset > 6 * variance
    warming = tracker.readings < (WARM_UP if crowd == 1.0 else 3)
    # Past these bounds nothing that the filters hold is of use, and their arithmetic would overflow.
    usable = (
        gap < 1e4 * unit and abs(change) < 1e7 * deviation and shrunk < 1e4 and unit <= 1e3 * tracker.unit
    )
    if warming or not usable:
        jump, offset = not warming or offset * offset > FAR * variance, change
        _start_at(tracker, value, crowd, by_unit)
    else:
        bank.rescale(filters, shrunk, unit / tracker.unit if tracker.unit < math.inf else 1.0)
        if cyclic:  # what is not noise repeats, so neither correlation nor heavy tails may explain it
            filters.correlation = 0.0
        if jump or swing:
            bank.loosen(filters, min(offset * offset / variance, 1e14) * crowd)
        unbroken = tracker.unbroken != 0 and not jump
        found = bank.step(filters, gap * by_unit, change * by_deviation, unbroken, crowd, options.robust != 0)
        _believe(tracker, found, deviation, by_unit)
        excess = 0.0 if jump else max(offset * offset - 4 * variance, 0.0)
        tracker.agitation = 0.5 * tracker.agitation + excess
    belief.time, tracker.deviation, tracker.unit, tracker.unbroken = time, deviation, unit, 1
    large = offset * offset > _SURGE * variance * bank.colour(filters) and not warming
    tracker.surge = offset if large else 0.0
    _keep(tracker, trail, offset * offset / max(gap, 1e-9 * unit) if jump or swing else 0.0)


@inlined
def _shortened(values: Pack) -> Pack:
    """Rounded to 21 significant bits, by Veltkamp's split."""
    scaled = values * (2.0**32 + 1)
    return scaled - (scaled - values)


@compiled
def shorten(tracker: Tracker) -> None:
    """Drop digits that mean nothing, so that saved state compresses to little over half the size."""
    mixture, filters, gauge = tracker.bank, tracker.bank.filters, tracker.noise
    filters.level, filters.slope = _shortened(filters.level), _shortened(filters.slope)
    filters.level_variance = _shortened(filters.level_variance)
    filters.covariance = _shortened(filters.covariance)
    filters.slope_variance = _shortened(filters.slope_variance)
    mixture.weight, mixture.usage = _shortened(mixture.weight), _shortened(mixture.usage)
    mixture.switches = _shortened(mixture.switches)
    mixture.rhythm.echoes = (mixture.rhythm.echoes + 2.0**42) - 2.0**42  # to about a thousandth
    gauge.recent, gauge.cycles.mismatch = _shortened(gauge.recent), _shortened(gauge.cycles.mismatch)
