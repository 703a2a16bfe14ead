"""One reading, in time order, into the default model: whether it is news, a copy or an error code."""

import math

from streamkern.core.adaptive import excursions, kalman, verdicts
from streamkern.core.adaptive.excursions import Excursions
from streamkern.core.adaptive.learning import learn
from streamkern.core.adaptive.network import Layers, Weights
from streamkern.core.adaptive.state import Expected, Tracker
from streamkern.core.adaptive.trail import Trail
from streamkern.core.adaptive.verdicts import GLITCH
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import lane, zeros
from streamkern.core.sensor import kind, repeats
from streamkern.core.sensor.options import Options
from streamkern.core.structs import clear_struct, copy_struct, local

NEWS, COPY, CODE = range(3)
_BYGONE = 300.0  # the usual innovation over the range of the recent readings
_LONGEST_CODE = 64.0  # readings, where it may be a level after all

_excursions = local(Excursions)


@inlined
def unwrapped(value: float, near: float, wrap: float) -> float:
    return value - wrap * math.floor(min(max((value - near) / wrap + 0.5, -1e18), 1e18)) if wrap else value


@compiled
def restart(tracker: Tracker) -> None:
    """Forget the readings, but not what this sensor's jumps have turned out to be."""
    known = _excursions()
    copy_struct(known, tracker.excursions)
    known.starts, known.is_open, known.ended = known.starts - tracker.count, 0, 0.0
    known.rehearsed = tracker.count
    clear_struct(tracker)
    copy_struct(tracker.excursions, known)


@inlined
def _start(tracker: Tracker, time: float, value: float) -> None:
    recent = tracker.recent
    recent.times, recent.values, recent.verdicts = zeros() + time, zeros() + value, zeros() + GLITCH
    recent.before.level = tracker.posterior.level = tracker.habits.centre = tracker.repeats.value = value
    tracker.shown_before = tracker.repeats.lowest = tracker.repeats.highest = value
    recent.before.level_variance = kalman.UNKNOWN
    kind.start(tracker.traits, value)


@inlined
def _is_error_code(tracker: Tracker, options: Options, value: float) -> bool:
    """A value beyond all others that has twice been a lone glitch, unless the stream has rested there."""
    traits = tracker.traits
    if (
        traits.lowest < value < traits.highest
        or value in (traits.floor, traits.ceiling)
        or not options.robust
    ):
        return False
    noisy = kind.shows_noise(traits)
    if not noisy and abs(value - tracker.repeats.value) <= 2.0 * repeats.last_digit(tracker.repeats):
        return False
    for_good = noisy and not traits.lowest <= value <= traits.highest
    noise = tracker.noise if noisy else math.inf
    return excursions.is_error_code(tracker.excursions, value, noise, math.inf if for_good else _LONGEST_CODE)


@compiled
def _forget_habits(tracker: Tracker, options: Options) -> None:
    clear_struct(tracker.habits)
    tracker.habits.count, tracker.habits.centre, tracker.live_variance = 1.0, tracker.repeats.value, 0.0
    if options.timescale:  # a fixed filter would ring for long
        before = tracker.recent.before
        clear_struct(before)
        before.level, before.level_variance = tracker.repeats.value, tracker.unit**2


@compiled
def _forget_copies(tracker: Tracker, options: Options) -> None:
    """Until now, copies were taken for readings, which made the noise look like steps."""
    _forget_habits(tracker, options)
    clear_struct(tracker.excursions)
    tracker.repeats.has_resent = 1
    tracker.pace.usual, tracker.pace.gaps = tracker.pace.usual * repeats.usual_hold(tracker.repeats), 2.0
    tracker.pace.lately = tracker.pace.usual


@inlined
def absorb(
    tracker: Tracker,
    options: Options,
    weights: Weights,
    layers: Layers,
    trail: Trail,
    time: float,
    value: float,
    expected: Expected,
) -> int:
    """Take in a reading, and say whether it was NEWS. NaN stands for "believe the doubted ones"."""
    if tracker.count == 0:
        _start(tracker, time, value)
        tracker.lift = expected[0]
    elif value != value:
        value = tracker.repeats.value
        verdicts.vouch(tracker)
    else:
        value = unwrapped(value, tracker.posterior.level, options.wrap)
        if _is_error_code(tracker, options, value):
            return CODE
        tracker.excursions.codes = 0.0
        if time == lane(tracker.recent.times, 0) and value == tracker.repeats.value:
            return COPY
        if not repeats.is_news(tracker.repeats, time, value):
            return COPY
        if tracker.repeats.resent and not tracker.repeats.has_resent:
            _forget_copies(tracker, options)
        lowest, highest = kind.recent_range(tracker.traits)
        if tracker.habits.usual_scatter > _BYGONE * (highest - lowest) > 0.0 and not tracker.doubted:
            _forget_habits(tracker, options)  # they stem from wild readings, which would take long to fade
    kind.note_reading(tracker.traits, tracker.repeats, tracker.count)
    learn(tracker, options, weights, layers, trail, time, value, expected)
    return NEWS
