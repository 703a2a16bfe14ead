"""Fading means of how a stream behaves, which remember for longer than the network can learn to."""

import math
from typing import Annotated

import numpy as np

from streamkern.core.adaptive.precedents import Precedents
from streamkern.core.jit import inlined
from streamkern.core.packs import (
    LANES,
    Pack,
    PackType,
    constant,
    fma,
    greater,
    lane,
    lane_numbers,
    lesser,
    where,
)
from streamkern.core.structs import Lanes, Struct, struct

_RATES = np.geomspace(0.4, 0.003, LANES // 2)
_rates, gains = constant(_RATES), constant(np.sqrt((2.0 - _RATES) / _RATES))  # that give a mean unit variance
MEMORY, _SHORT_MEMORY, _GLITCH_MEMORY = 256.0, 12.0, 48.0  # readings
_SLOW_LANE = 2
_QUANTILE_STEP = 0.02
_CLIP = 3.0  # no one reading counts for more than this many times what is usual

Spans = Annotated[Pack, PackType(len(_RATES))]


@struct
class Habits(Struct):
    variogram: Lanes  # the distance between readings 1, 2, ... apart
    shortfalls: Spans  # innovations, in their usual size, over ever longer spans
    foresight: Spans  # how far each of those foretold the next innovation
    precedents: Precedents
    count: float  # of the readings that they stand on
    scatter: float  # the size of believed innovations, lately
    usual_scatter: float
    quiet: float  # the lowest sixth of the changes between readings, which even many glitches leave alone
    bend: float  # the size of second differences
    centre: float  # of the level
    spread: float  # and its distance from that
    glitches: float  # their share of the readings
    recent_glitches: float
    side: float  # from -1 to 1: which way they went


@inlined
def _towards(mean: Pack, size: Pack, noise: float, rate: float) -> Pack:
    return mean + rate * (min(size, _CLIP * (mean + noise)) - mean)


@inlined
def usual_shortfall(habits: Habits, noise: float) -> float:
    """The mean innovation of the last seventy readings or so, by which the filter trails a steady trend."""
    return float(lane(habits.shortfalls, _SLOW_LANE) * (habits.scatter + 0.5 * noise))


@inlined
def note(
    habits: Habits,
    noise: float,
    distances: Pack,
    bend: float,
    innovation: float,
    level: float,
    believed: bool,
) -> None:
    """Take in a reading that has been judged. `distances` are from the eight before it."""
    count = habits.count
    slow = 1.0 / min(count, MEMORY)
    habits.glitches += slow * ((not believed) - habits.glitches)
    habits.recent_glitches += ((not believed) - habits.recent_glitches) * (1 / _GLITCH_MEMORY)
    change = lane(distances, 0)
    if change > 0.0:
        step = max(1.0 / count, _QUANTILE_STEP)
        quiet = habits.quiet * (1.0 + step if change > habits.quiet else 1.0 / (1.0 + 5.0 * step))
        habits.quiet = min(max(quiet, noise * (1 / 256)), 16.0 * noise) if habits.quiet else change
    if not believed:
        habits.side += (math.copysign(1.0, innovation) - habits.side) * (1 / LANES)
        return
    rates = where(
        lane_numbers() < count - 1.0, 1.0 / lesser(greater(count - 1.0 - lane_numbers(), 1.0), MEMORY), 0.0
    )
    habits.variogram = fma(
        rates,
        lesser(distances, 2.0 * _CLIP * (habits.variogram + noise)) - habits.variogram,
        habits.variogram,
    )
    surprise = max(-_CLIP, min(_CLIP, innovation / (habits.scatter + 0.5 * noise)))
    habits.foresight = fma(
        surprise * (habits.shortfalls * gains()) - habits.foresight,
        1.0 / min(count + _SHORT_MEMORY, 2.0 * MEMORY),
        habits.foresight,
    )
    habits.shortfalls = fma(surprise - habits.shortfalls, _rates(), habits.shortfalls)
    habits.scatter = _towards(habits.scatter, abs(innovation), noise, 1.0 / min(count, _SHORT_MEMORY))
    habits.usual_scatter = _towards(habits.usual_scatter, abs(innovation), noise, slow)
    habits.bend = _towards(habits.bend, abs(bend), noise, slow)
    habits.centre += slow * (level - habits.centre)
    habits.spread += slow * (abs(level - habits.centre) - habits.spread)
