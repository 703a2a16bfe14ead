"""One reading, in time order, through the Adaptive model: believed, or held back until it is understood."""

import math

from streamkern.core.adaptive import bank, gate, noise, repeats
from streamkern.core.adaptive.beliefs import Outlook, Trail, extrapolate, forecast
from streamkern.core.adaptive.gate import Suspects
from streamkern.core.adaptive.learning import FAR, WARM_UP, Options, Tracker, crowd_of, learn, white_noise
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import lane
from streamkern.core.structs import Struct, copy_struct, struct

OK, OUTLIER, STEP, MISSING, STALE, LATE, RESET = range(7)
_DWARFS = 30.0  # a jump so many times another is no part of it


@struct
class Outcome(Struct):
    """What became of the latest reading, and of any run that it closed."""

    value: float  # unwrapped
    believed: int
    afresh: int  # whether what came before it should be forgotten
    closed: Suspects
    closed_as: int  # STEP or OUTLIER


@inlined
def unwrapped(value: float, near: float, wrap: float) -> float:
    return value - wrap * math.floor(min(max((value - near) / wrap + 0.5, -1e18), 1e18)) if wrap else value


@compiled
def _close_run(tracker: Tracker, options: Options, trail: Trail, outcome: Outcome, real: bool) -> None:
    """Learn the readings held back if they were real, and let them go."""
    run = tracker.gate.run
    copy_struct(outcome.closed, run)
    outcome.closed_as = STEP if real else OUTLIER
    for index in range(run.length if real else 0):
        time, value = lane(run.times, index), lane(run.values, index)
        level, variance = extrapolate(tracker.belief, time)
        far = (value - level) * (value - level) > FAR * (variance + tracker.deviation * tracker.deviation)
        learn(tracker, options, trail, time, value, index == 0 or far)
    run.length, tracker.gate.followed = 0, 0


@inlined
def _scatter(tracker: Tracker) -> float:
    variance = max(tracker.deviation * tracker.deviation, white_noise(tracker), tracker.noise.variance)
    return variance * bank.colour(tracker.bank)


@inlined
def _compare(tracker: Tracker, time: float, value: float) -> tuple[float, float, bool]:
    """A reading's offset from the forecast, its square in variances, and whether that is too far."""
    level, variance = extrapolate(tracker.belief, time)
    offset, sure = value - level, max(tracker.noise.weight, 1.0)
    unheard_of = 10 * (tracker.highest - tracker.lowest + abs(level - tracker.belief.level))
    variance = min(variance, unheard_of * unheard_of)  # however long the silence
    square = offset * offset / (variance + _scatter(tracker) + 0.4 * tracker.agitation)
    return offset, square, tracker.readings > WARM_UP and square * sure > FAR * (sure + 20)


@compiled
def _end_run(
    tracker: Tracker, options: Options, trail: Trail, outcome: Outcome, time: float, value: float
) -> None:
    """Close the run if this reading shows what it was."""
    door = tracker.gate
    offset, _, far = _compare(tracker, time, value)
    departure, length = offset - door.run_offset, door.run.length
    back = not far or _DWARFS * abs(offset) < abs(door.offset)
    if back and abs(offset) < 0.8 * abs(departure):  # on the old track, or all but
        silence = time - lane(door.run.times, length - 1)
        swell = gate.is_swell(door)  # before this run is counted among the short ones
        real = gate.is_habit(door, tracker.readings) or swell or noise.vouches(tracker.pace, silence, length)
        kept = real or gate.is_usually_real(door)
        gate.count(door, real)
        _close_run(tracker, options, trail, outcome, kept)
    elif abs(offset) > _DWARFS * abs(door.offset) and (door.shape == gate.LEVEL or not door.followed):
        gate.count(door, door.followed != 0)
        _close_run(tracker, options, trail, outcome, door.followed != 0)
    elif (
        length > 1
        and door.followed
        and door.shape == gate.LEVEL
        and departure * departure > 50 * _scatter(tracker)
    ):
        gate.count(door, True)  # a new level, and then something else
        _close_run(tracker, options, trail, outcome, True)


@inlined
def _doubt(
    tracker: Tracker, options: Options, time: float, value: float, offset: float, square: float
) -> int:
    """Hold a reading back, and return its status."""
    door, slow = tracker.gate, crowd_of(tracker, options) > 1.0
    tracker.unbroken, followed, length = 0, door.followed, door.run.length
    # With a timescale, a run must last half of it.
    if not (slow and length and time - lane(door.run.times, length - 1) < options.timescale / 8):
        likely = gate.hold(door, time, value, offset, square, _scatter(tracker))
        door.followed = (likely and not slow) or door.run.length >= gate.patience(door)
    return OUTLIER if not door.followed else OK if followed else STEP


@inlined
def _is_expected_jump(tracker: Tracker, time: float, offset: float, far: bool) -> bool:
    """Whether a reading carries on a surge, or shows that a slope has ended or turned back."""
    gap = time - tracker.belief.time
    undone = -offset / (gap * tracker.belief.slope)  # 1 if the level stood still, 2 if it went back
    stopped = 0.1 < undone < (2.5 if far else 1.1 if gap > 8 * tracker.pace.usual else 0.0)
    return tracker.gate.run.length == 0 and (0.5 < offset / tracker.surge < 4.0 or stopped)


@inlined
def _judge(
    tracker: Tracker, options: Options, trail: Trail, outcome: Outcome, time: float, value: float
) -> int:
    door, quick = tracker.gate, crowd_of(tracker, options) == 1.0
    if door.run.length:
        _end_run(tracker, options, trail, outcome, time, value)
    offset, square, far = _compare(tracker, time, value)
    back_down = outcome.closed.length > 0 and far and abs(offset + door.run_offset) < 0.5 * abs(offset)
    expected = back_down or (quick and _is_expected_jump(tracker, time, offset, far))
    outcome.believed = not options.robust or expected or not (far or door.run.length)
    gate.note_reading(door)
    if outcome.believed:
        learn(tracker, options, trail, time, value, expected or (far and quick))
        outcome.afresh = back_down or (
            tracker.readings in (WARM_UP, 2 * WARM_UP) and noise.began_badly(tracker.noise)
        )
        return STEP if back_down else OK
    status = _doubt(tracker, options, time, value, offset, square)
    if door.run.length >= gate.patience(door):
        gate.count(door, True)
        _close_run(tracker, options, trail, outcome, True)
    return status


@compiled
def absorb(
    tracker: Tracker, options: Options, trail: Trail, outcome: Outcome, time: float, value: float
) -> int:
    """Take in a reading, and return its status. A NaN value stands for "believe the run"."""
    door = tracker.gate
    outcome.closed.length, outcome.believed, outcome.afresh = 0, 0, 0
    if value != value:
        if door.run.length:
            gate.count(door, True)
            _close_run(tracker, options, trail, outcome, True)
        return STEP
    if tracker.readings == 0:
        tracker.repeats.value = tracker.belief.level = tracker.lowest = tracker.highest = value
        tracker.time = tracker.belief.time = time
    near = tracker.belief.level + (door.run_offset if door.followed else 0.0)
    value = outcome.value = unwrapped(value, near, options.wrap)
    if not repeats.is_news(tracker.repeats, time, value):
        outcome.believed = door.run.length == 0
        return OUTLIER if door.run.length and not door.followed else OK
    if tracker.readings:
        noise.keep_pace(tracker.pace, time - tracker.time)
    tracker.readings, tracker.time = tracker.readings + 1, time
    return _judge(tracker, options, trail, outcome, time, repeats.unrounded(tracker.repeats, time, value))


@inlined
def within_reason(tracker: Tracker, outlook: Outlook, ahead: bool) -> Outlook:
    """Stop a slope a little beyond the stream's extremes, unless a forecast starts from one."""
    (level, variance, _), lowest, highest = outlook, tracker.lowest, tracker.highest
    margin = 0.05 * (highest - lowest) + 3 * tracker.deviation
    floor = -math.inf if ahead and tracker.belief.level < lowest + margin else lowest - 4 * margin
    ceiling = math.inf if ahead and tracker.belief.level > highest - margin else highest + 4 * margin
    if level < floor or level > ceiling:
        return min(max(level, floor), ceiling), variance, 0.0
    return outlook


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
    if time > latest:  # it may yet prove a glitch
        growth += 0.3 * door.run_offset * door.run_offset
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
