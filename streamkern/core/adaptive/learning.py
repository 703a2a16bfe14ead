"""A reading that is news, through the two networks and the filter."""

import math

from streamkern.core.adaptive import (
    excursions,
    habits,
    inputs,
    kalman,
    precedents,
    steering,
    timescale,
    trend,
    verdicts,
)
from streamkern.core.adaptive.forecasting import variance_ahead
from streamkern.core.adaptive.kalman import Dynamics
from streamkern.core.adaptive.network import Layers, Weights, remember, steer
from streamkern.core.adaptive.showing import show
from streamkern.core.adaptive.state import Expected, Tracker
from streamkern.core.adaptive.steering import BAND, HINDSIGHT_BAND, NOISE
from streamkern.core.adaptive.trail import Trail
from streamkern.core.adaptive.verdicts import FAR, NEW_LEVEL, SUDDEN
from streamkern.core.jit import inlined
from streamkern.core.packs import LANES, Pack, lane, lane_numbers, least, shifted, sunk, where, zeros
from streamkern.core.sensor import kind, repeats
from streamkern.core.sensor.options import HELD, Options
from streamkern.core.sensor.pace import keep_pace
from streamkern.core.singles import exp2
from streamkern.core.structs import local

_FINEST = 1 / 256  # the least noise, in quanta; and the most that the noise can change at one reading
_DIGITS = 1e-14  # the least noise, over the level
_DROPOUT, _SILENCE, _LONGEST_SPAN = 2.0, 10.0, 1e4  # usual gaps
_FORECAST_MEMORY, _NOISE_MEMORY = 32.0, 512.0  # readings
_STEADY = 1.25  # the most by which the reported noise differs from the latest
_CYCLIC = 0.75  # of the distance between neighbours: readings further apart that are so close show a cycle
_TO_DEVIATION = math.sqrt(math.pi) / 2  # from the mean distance between two readings
_WIDEST_BAND = 4.0  # for the points just before the newest; any more allows for a jump at that alone
_UNSURE = 6.0  # readings; the first ones say little of the noise
_FARTHEST = 3.0  # noise deviations that the truth can lie beyond the reading, whatever the band says
_LONG_DOUBT = 12  # readings in a row; even glitches that come thick and fast seldom make so many
_MARK = 3.0  # how a glitch is shown to the steerer

_dynamics = local(Dynamics)


@inlined
def _lift(tracker: Tracker, lift: float) -> None:
    """Move the past along with the cycles, so that the filter is left with what they do not explain."""
    recent, rise, tracker.lift = tracker.recent, lift - tracker.lift, lift
    recent.lifts += rise
    recent.before.level += rise
    tracker.posterior.level += rise
    tracker.habits.centre += rise
    tracker.excursions.level += rise


@inlined
def _push(tracker: Tracker, options: Options, time: float, value: float) -> None:
    recent, pace = tracker.recent, tracker.pace
    gap = time - lane(recent.times, 0)
    passed = keep_pace(pace, gap) if tracker.count else 0.0
    span = min(passed / pace.usual, _LONGEST_SPAN) if gap > 0.0 else 1.0
    if span > _SILENCE and not pace.routine:
        hurried = lane(recent.spans, 0) < 1.0
        kind.note_silence(tracker.traits, hurried and tracker.excursions.is_open != 0 and not tracker.doubted)
    recent.times, recent.values = shifted(recent.times, time), shifted(recent.values, value)
    recent.gaps, recent.spans = shifted(recent.gaps, span * pace.usual), shifted(recent.spans, span)
    recent.lifts = shifted(recent.lifts, 0.0)
    shown = value if options.kind == HELD else repeats.unrounded(tracker.repeats, time)
    shown = (
        min(shown, value) if value >= tracker.traits.highest else shown
    )  # lest a climb that stops fall back
    tracker.unrounded, tracker.count = shifted(tracker.unrounded, shown), tracker.count + 1
    tracker.habits.count += 1.0


@inlined
def _choose_unit(tracker: Tracker, largest_change: float, repeating: bool) -> None:
    """The network's own estimate of the noise, within what the readings allow."""
    noise = 0.5 * largest_change if tracker.habits.count == 2.0 else tracker.noise
    glitches = max(tracker.habits.recent_glitches, tracker.habits.glitches * (tracker.count > LANES))
    if glitches > 0.5 or _LONG_DOUBT <= tracker.doubted <= verdicts.MOST_PATIENCE:
        # What most readings do is noise. The differences within a new level are small, and add none.
        noise = max(noise, 0.25 * largest_change)
    noise = noise if repeating or tracker.count == 1 else min(noise, largest_change)
    least_noise = max(_FINEST * tracker.repeats.quantum, _DIGITS * abs(tracker.posterior.level), 1e-100)
    tracker.unit = max(noise, least_noise)


@inlined
def _least_step(tracker: Tracker, far: float) -> float:
    """A step is far from the forecast, and sudden. It takes more at the start, and after a dropout."""
    size = max(far, SUDDEN * lane(tracker.habits.variogram, 0)) * (1.0 + LANES / tracker.count)
    if lane(tracker.recent.spans, 0) > _DROPOUT:
        size += 2.0 * FAR * math.sqrt(variance_ahead(tracker, lane(tracker.recent.gaps, 0)))
    return size


@inlined
def _consult(tracker: Tracker, weights: Weights, layers: Layers, forecast: float, changes: Pack) -> Pack:
    """The steerer's outputs. It sees a glitch only as a mark."""
    recent, seen = tracker.recent, layers.inputs
    from_forecast, marks = inputs.distances(tracker, forecast, tracker.slope), zeros()
    if verdicts.is_in_question(tracker):
        if not verdicts.is_settled(tracker):
            verdicts.review(tracker, weights, layers, from_forecast, changes)
        marks = where(recent.verdicts > 0.0, _MARK, 0.0)
        from_forecast = where(marks > 0.0, 0.0, from_forecast)
        changes = where(marks + sunk(marks) > 0.0, 0.0, changes)
    tracker.doubted = tracker.doubted + 1 if lane(recent.verdicts, 0) > 0.0 else 0
    seen.curve, seen.habits = inputs.curve(tracker, from_forecast, changes), inputs.roughness(tracker, marks)
    return steer(weights, layers, tracker.memory)


@inlined
def _keep_for_forecasts(tracker: Tracker, others: Pack, moved: float, turned: float) -> None:
    """A filter's corrections to level and slope are, on average, as large as the changes in them."""
    fading, by_span = (
        1.0 / min(tracker.count, _FORECAST_MEMORY),
        1.0 / max(lane(tracker.recent.spans, 0), 1.0),
    )
    tracker.diffusion += fading * (moved * moved * by_span - tracker.diffusion)
    tracker.drift += fading * (turned * turned * by_span - tracker.drift)
    farthest = abs(tracker.repeats.value - tracker.posterior.level) + _FARTHEST * tracker.unit
    tracker.band = min(
        lane(others, BAND) * (1.0 + _UNSURE / tracker.count),
        max(farthest * farthest / tracker.posterior.level_variance, 1.0),
    )
    if tracker.repeats.run == 0.0:
        variance = tracker.posterior.level_variance * tracker.band
        tracker.live_variance += (variance - tracker.live_variance) * (1 / LANES)


@inlined
def _least_band(tracker: Tracker, noise: float) -> float:
    """A short cycle shows its noise from turn to turn, and the newest reading brings its share of that."""
    variogram = tracker.habits.variogram
    closest = least(variogram)
    if closest >= _CYCLIC * lane(variogram, 0) or tracker.habits.count < _FORECAST_MEMORY:
        return 0.0
    ratio = _TO_DEVIATION * closest / noise
    return float(tracker.posterior.level_variance * ratio * ratio)


@inlined
def _complete_points(tracker: Tracker, options: Options, trail: Trail, band: float) -> None:
    """Add to what the filter has written, and take what lasts from the oldest reading."""
    recent, traits, points, mask = tracker.recent, tracker.traits, trail.points, trail.mask
    newest, unit = tracker.count - 1, tracker.unit
    # The network keeps the final points' variances on a scale of its own, which at first is far too small.
    final = points[(tracker.count - LANES) & mask]
    band = (
        max(band, unit * unit / final.noise * (1.0 + _UNSURE / tracker.count) ** 2)
        if final.precision
        else band
    )
    for age in range(LANES):
        point = points[(newest - age) & mask]
        point.time, point.far = lane(recent.times, age), max(lane(recent.fars, age), unit)
        point.shown, point.band = math.nan, band if age == LANES - 1 else min(tracker.band, _WIDEST_BAND)
    earlier, tracker.shown, lasts = tracker.shown, math.nan, lane(recent.verdicts, LANES - 1) <= 0.0
    if kind.is_exact(traits, options):
        show(tracker, options, trail, earlier)
    elif lasts:
        tracker.shown_before = lane(tracker.unrounded, LANES - 1)
    if lasts:
        value = lane(recent.values, LANES - 1)
        traits.lowest, traits.highest = min(traits.lowest, value), max(traits.highest, value)
    if tracker.count % trend.TICK == 0 and recent.before.level_variance < kalman.UNKNOWN:
        level = final.level if final.shown != final.shown else final.shown
        trend.note(tracker.trend, final.time, level, tracker.pace.usual)


@inlined
def learn(
    tracker: Tracker,
    options: Options,
    weights: Weights,
    layers: Layers,
    trail: Trail,
    time: float,
    value: float,
    expected: Expected,
) -> None:
    recent, posterior, model, (lift, leeway) = tracker.recent, tracker.posterior, _dynamics(), expected
    if lift != tracker.lift:
        _lift(tracker, lift)
    tied, as_read, was_believed = time == lane(recent.times, 0), recent.values, tracker.doubted == 0
    earlier = as_read + recent.lifts
    _push(tracker, options, time, value)
    model.values, moves = recent.values + recent.lifts, recent.values - as_read
    count, changes, gap = tracker.count, model.values - earlier, lane(recent.gaps, 0)
    largest = -least(-abs(moves))
    repeating = least(where(lane_numbers() < count - 1, abs(moves), 1.0)) == 0.0
    _choose_unit(tracker, largest, repeating)

    forecast = posterior.level + gap * tracker.slope
    innovation, far = value - forecast, FAR * (tracker.unit + tracker.habits.scatter)
    tracker.sign = math.copysign(1.0, innovation) if innovation else tracker.sign
    is_far = abs(innovation) > max(far, leeway)
    crowd = timescale.readings_in(options.timescale, tracker.pace.usual)
    usual = tracker.habits.scatter + 0.5 * tracker.unit if tracker.habits.count > LANES else math.inf
    precedent = precedents.note(
        tracker.habits.precedents, innovation, usual, lane(changes, 0) - gap * tracker.slope
    )
    if leeway > far and not is_far and abs(lane(moves, 0)) > far:
        excursions.forget_like(tracker.excursions, lane(moves, 0))
        precedents.forget_like(tracker.habits.precedents, abs(lane(moves, 0)) / usual)
    jumping = excursions.note(tracker.excursions, count, gap, value, forecast, tracker.slope, is_far)
    verdicts.open_case(tracker, options, innovation, largest, crowd, far < abs(innovation) <= leeway)
    recent.fars = shifted(recent.fars, max(_least_step(tracker, far), leeway))

    layers.inputs.innovations = inputs.innovations(tracker, precedent)
    layers.inputs.sensor = inputs.sensor(tracker, tied, repeating)
    factors = exp2(_consult(tracker, weights, layers, forecast, changes))
    others, by_usual = (
        steering.others_of(factors),
        1.0 / tracker.pace.usual if tracker.pace.usual > 1e-40 else 0.0,
    )
    steering.by_network(model, tracker, factors, by_usual)
    if crowd:
        timescale.steer(model, tracker, options.timescale, 0.0 if tracker.doubted else innovation)
        others = where(lane_numbers() == NOISE, others, 1.0)
    model.jump = where(recent.imposed == NEW_LEVEL, 1.0, model.jump)
    kalman.refilter(recent, model, trail, count, posterior)
    tracker.memory = remember(weights, layers)  # here, the processor can do it while it waits for the filter

    if lane(moves, 0) and was_believed and not (jumping or tracker.doubted):
        kind.note_jitter(tracker.traits, lane(moves, 0))
    if tracker.repeats.steps:
        tracker.traits.rose = tracker.traits.fell = 0
    slope = posterior.slope if crowd else steering.slope_ahead(tracker, others, by_usual)
    _keep_for_forecasts(tracker, others, posterior.level - forecast, slope - tracker.slope)
    tracker.slope, tracker.band = slope, max(tracker.band, _least_band(tracker, lane(model.noise, 0)))
    tracker.noise = tracker.unit * (min(max(lane(others, NOISE), _FINEST), 1.0 / _FINEST) if largest else 1.0)
    steady = tracker.steady_noise + (tracker.noise - tracker.steady_noise) / min(count, _NOISE_MEMORY)
    tracker.steady_noise = min(max(steady, tracker.noise / _STEADY), tracker.noise * _STEADY)
    _complete_points(tracker, options, trail, lane(others, HINDSIGHT_BAND))
    distances, bend, believed = (
        abs(value - earlier),
        lane(changes, 0) - lane(changes, 1),
        tracker.doubted == 0,
    )
    habits.note(tracker.habits, tracker.noise, distances, bend, innovation, posterior.level, believed)
