"""One reading, in time order, through everything that the Adaptive model keeps."""

import math

from streamkern.core.adaptive import bank, gate, members, noise, repeats
from streamkern.core.adaptive.bank import Bank, Belief
from streamkern.core.adaptive.beliefs import Outlook, Trail, extrapolate, forecast
from streamkern.core.adaptive.gate import Gate, Suspects
from streamkern.core.adaptive.noise import Noise, Pace
from streamkern.core.adaptive.repeats import Repeats
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import lane, total
from streamkern.core.structs import Struct, copy_struct, struct

OK, OUTLIER, STEP, MISSING, STALE, LATE, RESET = range(7)
_FAR = 16.0  # a squared distance from the forecast, in its variances
_SURGE = 36.0  # the same, in noise variances, for a reading that the next may carry on from
_WARM_UP = 5  # readings that are taken as they are, since the noise is not known yet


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
    deviation: float  # the bank's units of value
    unit: float  # and of time, which is infinite until the clock has moved
    agitation: float  # recent squared errors beyond the noise, which widen the gate
    surge: float  # the last reading's offset from its forecast if that was large; else 0
    unbroken: int


@struct
class Outcome(Struct):
    """What became of the latest reading, and of any run that it closed."""

    value: float  # unwrapped
    believed: int
    closed: Suspects
    closed_as: int  # STEP or OUTLIER


@inlined
def unwrapped(value: float, near: float, wrap: float) -> float:
    return value - wrap * math.floor(min(max((value - near) / wrap + 0.5, -1e18), 1e18)) if wrap else value


@inlined
def _crowd(tracker: Tracker, options: Options) -> float:
    """Readings to a timescale, or 1 if the timescale makes no difference."""
    usual = tracker.pace.usual
    return min(options.timescale / usual, 1e9) if options.timescale > 2 * usual > 0 else 1.0


@inlined
def _white_noise(tracker: Tracker) -> float:
    return max(tracker.noise.variance, repeats.rounding_variance(tracker.repeats))


@compiled
def _learn(tracker: Tracker, options: Options, trail: Trail, time: float, value: float, jump: bool) -> None:
    belief, filters, crowd = tracker.belief, tracker.bank, _crowd(tracker, options)
    deviation = max(math.sqrt(_white_noise(tracker)), 1e-13 * abs(value), 1e-100)
    unit = max(tracker.pace.usual * crowd, 1e-40) if tracker.pace.usual else math.inf
    by_deviation, by_unit, variance = 1 / deviation, 1 / unit, deviation * deviation
    gap, offset = time - belief.time, value - belief.level - (time - belief.time) * belief.slope
    elapsed, reading, shrunk = (
        gap * by_unit,
        (value - belief.level) * by_deviation,
        tracker.deviation * by_deviation,
    )
    warming = tracker.readings < (_WARM_UP if crowd == 1.0 else 3)
    # Past these bounds nothing that the filters hold is of use, and their arithmetic would overflow.
    if warming or not (elapsed < 1e4 and abs(reading) < 1e7 and shrunk < 1e4 and unit <= 1e3 * tracker.unit):
        bank.start(filters, crowd)
        jump, offset = not warming or offset * offset > _FAR * variance, value - belief.level
        belief.level, belief.slope, belief.level_variance = value, 0.0, _white_noise(tracker)
        belief.covariance, belief.slope_variance, belief.slope_diffusion = 0.0, 0.0, 0.0
        belief.level_diffusion, tracker.agitation = _white_noise(tracker) * by_unit, 0.0
    else:
        bank.rescale(filters, shrunk, unit / tracker.unit if tracker.unit < math.inf else 1.0)
        if jump:
            bank.loosen(filters, min(offset * offset / variance, 1e14) * crowd)
        found = bank.step(
            filters, elapsed, reading, tracker.unbroken != 0 and not jump, crowd, options.robust != 0
        )
        rate = deviation * by_unit
        belief.level, belief.slope = belief.level + found[0] * deviation, found[1] * rate
        belief.level_variance, belief.covariance = found[2] * variance, found[3] * rate * deviation
        belief.slope_variance = found[4] * rate * rate
        belief.level_diffusion = total(filters.weight * members.level_diffusions()) * variance * by_unit
        belief.slope_diffusion = total(filters.weight * members.slope_diffusions()) * rate * rate * by_unit
        tracker.agitation = 0.5 * tracker.agitation + (
            0.0 if jump else max(offset * offset - 4 * variance, 0.0)
        )
    belief.time, tracker.deviation, tracker.unit, tracker.unbroken = time, deviation, unit, 1
    large = offset * offset > _SURGE * variance * bank.colour(filters) and not warming
    tracker.surge = offset if large else 0.0
    kept = trail.beliefs[tracker.beliefs & trail.mask]
    copy_struct(kept, belief)
    if jump:  # hindsight must not smooth across it
        kept.level_diffusion += offset * offset / max(gap, 1e-9 * unit)
    tracker.beliefs += 1


@compiled
def close_run(tracker: Tracker, options: Options, trail: Trail, outcome: Outcome, real: bool) -> None:
    """Decide about the readings held back, and learn them if they were real."""
    run = tracker.gate.run
    copy_struct(outcome.closed, run)
    outcome.closed_as = STEP if real else OUTLIER
    for index in range(run.length if real else 0):
        time, value = lane(run.times, index), lane(run.values, index)
        level, variance = extrapolate(tracker.belief, time)
        far = (value - level) * (value - level) > _FAR * (variance + tracker.deviation * tracker.deviation)
        _learn(tracker, options, trail, time, value, index == 0 or far)
    gate.close(tracker.gate, real)


@inlined
def _compare(tracker: Tracker, time: float, value: float, scatter: float) -> tuple[float, float, bool]:
    """A reading's offset from the forecast, its square in variances, and whether that is too far."""
    level, variance = extrapolate(tracker.belief, time)
    offset = value - level
    square = offset * offset / (variance + scatter + 0.4 * tracker.agitation)
    sure = tracker.noise.weight
    return offset, square, tracker.noise.readings > _WARM_UP and square * sure > _FAR * (sure + 20)


@compiled
def _end_run(
    tracker: Tracker,
    options: Options,
    trail: Trail,
    outcome: Outcome,
    time: float,
    value: float,
    scatter: float,
) -> None:
    """Close the run if this reading shows what it was."""
    door, pace = tracker.gate, tracker.pace
    offset, _, far = _compare(tracker, time, value, scatter)
    departure, length = offset - door.run_offset, door.run.length
    if not far and abs(offset) < 0.8 * abs(departure):
        # Back on the old track. A sensor that reports on change vouches for a jump by falling silent.
        silence = time - lane(door.run.times, length - 1)
        vouched = silence > noise.long_silence(pace) * (1 if length > 1 else 3)
        close_run(tracker, options, trail, outcome, vouched and pace.usual > 0)
    elif length > 1 and door.followed and door.shape == gate.LEVEL and departure * departure > 50 * scatter:
        close_run(tracker, options, trail, outcome, True)  # a new level, and then something else


@inlined
def _measure(tracker: Tracker, options: Options, time: float, value: float) -> None:
    """Feed the noise estimate. With a timescale it sees readings unevenly, about that far apart."""
    gauge = tracker.noise
    if _crowd(tracker, options) == 1.0 or time - gauge.time >= options.timescale * (
        0.5 + (gauge.readings * 5 & 7) / 8
    ):
        before = gauge.variance
        noise.observe(gauge, time, value)
        if options.timescale and gauge.readings <= _WARM_UP:
            gauge.variance = max(gauge.variance, before)
    elif gauge.readings <= _WARM_UP:
        gauge.variance = max(
            gauge.variance, 0.25 * (value - tracker.belief.level) * (value - tracker.belief.level)
        )


@inlined
def _doubt(
    tracker: Tracker,
    options: Options,
    time: float,
    value: float,
    offset: float,
    square: float,
    scatter: float,
) -> int:
    """Hold a reading back, and return its status."""
    door, slow = tracker.gate, _crowd(tracker, options) > 1.0
    tracker.unbroken, followed = 0, door.followed
    # With a timescale, a run must last half of it.
    if not (
        slow and door.run.length and time - lane(door.run.times, door.run.length - 1) < options.timescale / 8
    ):
        likely = gate.hold(door, time, value, offset, square, scatter)
        door.followed = (likely and not slow) or door.run.length >= gate.patience(door)
    return OUTLIER if not door.followed else OK if followed else STEP


@compiled
def absorb(
    tracker: Tracker, options: Options, trail: Trail, outcome: Outcome, time: float, value: float
) -> int:
    """Take in a reading, and return its status. A NaN value stands for "believe the run"."""
    door = tracker.gate
    outcome.closed.length, outcome.believed = 0, 0
    if value != value:
        if door.run.length:
            close_run(tracker, options, trail, outcome, True)
        return STEP
    if tracker.readings == 0:
        tracker.repeats.value = tracker.belief.level = value
        tracker.time = tracker.belief.time = time
    value = outcome.value = unwrapped(
        value, tracker.belief.level + (door.run_offset if door.followed else 0.0), options.wrap
    )
    if not repeats.is_news(tracker.repeats, time, value):
        outcome.believed = door.run.length == 0
        return OUTLIER if door.run.length and not door.followed else OK
    value = repeats.unrounded(tracker.repeats, time, value)
    if tracker.readings:
        noise.keep_pace(tracker.pace, time - tracker.time)
    tracker.readings, tracker.time = tracker.readings + 1, time
    _measure(tracker, options, time, value)
    scatter = max(tracker.deviation * tracker.deviation, _white_noise(tracker)) * bank.colour(tracker.bank)
    if door.run.length:
        _end_run(tracker, options, trail, outcome, time, value, scatter)
    offset, square, far = _compare(tracker, time, value, scatter)
    back_down = outcome.closed.length > 0 and far and abs(offset + door.run_offset) < 0.5 * abs(offset)
    surging = door.run.length == 0 and 0.5 < offset / tracker.surge < 4.0 and _crowd(tracker, options) == 1.0
    if not options.robust or back_down or surging or not (far or door.run.length):
        jump = surging or back_down or (far and _crowd(tracker, options) == 1.0)
        _learn(tracker, options, trail, time, value, jump)
        outcome.believed = 1
        return STEP if back_down else OK
    status = _doubt(tracker, options, time, value, offset, square, scatter)
    if door.run.length >= gate.patience(door):
        close_run(tracker, options, trail, outcome, True)
    return status


@inlined
def follows_run(tracker: Tracker, time: float) -> bool:
    return tracker.gate.followed != 0 and time >= lane(tracker.gate.run.times, 0)


@inlined
def run_outlook(tracker: Tracker, time: float) -> Outlook:
    """The estimate while a run is followed but not yet learnt."""
    door = tracker.gate
    latest = lane(door.run.times, door.run.length - 1)
    level, variance = extrapolate(tracker.belief, latest)
    growth = forecast(tracker.belief, max(time, latest))[1] - variance
    if time < latest and door.shape != gate.LEVEL:
        index = door.run.length - 1
        while lane(door.run.times, index) > time:
            index -= 1
        level = lane(door.run.values, index) - door.run_offset
    return (
        level + door.run_offset,
        tracker.deviation * tracker.deviation + max(growth, 0.0),
        tracker.belief.slope,
    )
