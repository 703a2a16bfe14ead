"""The size of a sensor's noise and the usual gap between its readings, from the readings alone.

Nothing here depends on the filters' estimates, so a wrong estimate cannot confirm itself.
"""

import math

from streamkern.core.adaptive import cycles
from streamkern.core.adaptive.cycles import Cycles
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import WIDE, Pack, lane, lesser, shifted, total, where, wide_numbers
from streamkern.core.structs import Struct, Wide, struct

_MEMORY = 1500.0  # in readings, while the noise is steady
_SPIKE = 18.0  # a squared residual over this many variances is left out
_MEDIAN_OF_SQUARE = 0.455  # of a standard normal


@struct
class Noise(Struct):
    """A reading's distance from the line through its neighbours is noise, wherever the signal is smooth."""

    recent: Wide  # such residuals, newest first
    cycles: Cycles
    readings: int
    weight: float  # how many residuals `variance` stands on
    variance: float
    unrepeated: float  # the part of it that is left from one cycle to the next; 0 if there is no cycle
    flow: float  # from -1 to 1: how far successive residuals have lately had the same sign
    time: float
    value: float
    earlier_time: float
    earlier_value: float


@struct
class Pace(Struct):
    gaps: float  # how many gaps `usual` stands on
    ties: float  # readings since the clock last moved
    usual: float
    lately: float
    last: float
    brisk: int  # gaps in a row that were far shorter than usual
    pause: float  # the latest gap that was much longer than the one before it
    routine: int  # whether it was the same as the pause before
    tick: float  # the latest gap that was much like the one before it
    regularity: float  # the share of such gaps lately
    steadiness: float  # the same for gaps that were roughly like it, as on a clock that jitters


@compiled
def _measure_afresh(noise: Noise, count: int) -> None:
    """From the newest `count` residuals: the mean of those that their median does not show to be spikes."""
    counted, median = where(wide_numbers() < count, 1.0, 0.0), math.inf
    squares = noise.recent * noise.recent
    for index in range(count):
        square = lane(squares, index)
        if 2 * total(where(squares <= square, counted, 0.0)) >= count:
            median = min(median, square)
    kept = where(squares <= _SPIKE / _MEDIAN_OF_SQUARE * median, counted, 0.0)
    noise.variance, noise.weight = total(kept * squares) / total(kept), 0.5 * count


@inlined
def _has_risen(recent: Pack, variance: float) -> bool:
    return bool(total(where(wide_numbers() < 12.0, where(recent > 3.0 * variance, 1.0, 0.0), 0.0)) >= 8.0)


@inlined
def _has_fallen(recent: Pack, variance: float) -> bool:
    # A stuck value says nothing about the noise that there will be when it moves again.
    return bool(total(lesser(where(recent == 0.0, variance, recent), 4 * variance)) < WIDE / 7 * variance)


@inlined
def observe(noise: Noise, time: float, value: float) -> None:
    noise.readings += 1
    residuals = noise.readings - 2
    if residuals > 0:
        reach = time - noise.earlier_time
        share = (time - noise.time) / reach if reach > 0 else 0.5
        residual = share * (noise.earlier_value - noise.value) + (1 - share) * (value - noise.value)
        gain = 1 / (2 - 2 * share * (1 - share))
        square, residual = residual * residual * gain, residual * math.sqrt(gain)
        noise.flow += 0.12 * ((1.0 if residual * lane(noise.recent, 0) > 0 else -1.0) - noise.flow)
        cycles.note(noise.cycles, residual, noise.recent, 1e4 * noise.variance)
        noise.recent = shifted(noise.recent, residual)
        recent = noise.recent * noise.recent
        if residuals <= WIDE or _has_fallen(recent, noise.variance):
            _measure_afresh(noise, min(residuals, WIDE))
        elif _has_risen(recent, noise.variance) and noise.flow < 0.0:  # noise zigzags, and motion does not
            _measure_afresh(noise, 16)
            # Noise that has grown is still there in the newest few. A burst of motion is not.
            noise.variance = min(noise.variance, 0.5 * total(where(wide_numbers() < 5.0, recent, 0.0)))
        elif square <= _SPIKE * noise.variance:
            noise.weight = min(noise.weight + 1, _MEMORY)
            noise.variance += (square - noise.variance) * (1 / noise.weight)
    elif residuals == 0:
        noise.variance = 0.5 * (value - noise.value) * (value - noise.value)
    if residuals & 3 == 0:  # now and then is enough
        noise.unrepeated = cycles.unrepeated(noise.cycles) if residuals > 24 else 0.0
    noise.earlier_time, noise.earlier_value, noise.time, noise.value = noise.time, noise.value, time, value


@inlined
def has_cycle(noise: Noise) -> bool:
    return 0.0 < noise.unrepeated < noise.variance


@inlined
def began_badly(noise: Noise) -> bool:
    """Whether one of the first readings was far from the others."""
    return bool(total(noise.recent * noise.recent) > 400 * noise.variance)


@inlined
def keep_pace(pace: Pace, gap: float) -> None:
    """A mean of the gaps that a long silence hardly moves, and that follows a change of rate."""
    if gap <= 0.0:
        pace.ties += 1.0
        return
    if pace.ties:
        gap, pace.ties = gap / (pace.ties + 1), 0.0
    pace.brisk = pace.brisk + 1 if 20 * gap < pace.usual else 0
    if pace.gaps == 0.0 or pace.brisk >= (2 if pace.gaps < 8 else 16):
        pace.usual, pace.lately, pace.gaps, pace.brisk = gap, gap, 0.0, 0
    if gap > 3 * pace.last:
        pace.routine, pace.pause = abs(gap - pace.pause) < 0.05 * gap, gap
    pace.gaps = min(pace.gaps + 1, 256.0)
    ticked = abs(gap - pace.last) < 0.05 * gap
    steady, fading = abs(gap - pace.last) < 0.4 * gap, max(1 / pace.gaps, 1 / 16)
    pace.last, pace.tick = gap, gap if ticked else pace.tick
    pace.regularity += ((ticked or pace.gaps == 1) - pace.regularity) * fading
    pace.steadiness += ((steady or pace.gaps == 1) - pace.steadiness) * fading
    pace.usual += (min(gap, 6 * pace.usual) - pace.usual) * (1 / pace.gaps)
    pace.lately += (min(gap, 6 * pace.lately) - pace.lately) * (1 / 32)
    if not 0.3 * pace.usual < pace.lately < 3 * pace.usual:
        pace.usual, pace.gaps = pace.lately, 8.0


@inlined
def vouches(pace: Pace, silence: float, readings: int) -> bool:
    """Whether a silence after a jump shows that it was real, as with a sensor that reports on change.

    From one that reports strictly by the clock it is a dropout, and between bursts it is routine.
    """
    unusual = 4 * pace.tick if pace.regularity > 0.25 else 12 * pace.usual
    if readings == 1:
        unusual = math.inf if pace.routine else 3 * unusual
    return 0 < unusual < silence and pace.steadiness < 0.9
