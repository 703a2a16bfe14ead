"""What a repeated value means: a reading that is sent again, or a sensor that rounds or stands still."""

import math

from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import LANES, least, shifted, total, where
from streamkern.core.structs import Lanes, Struct, struct

_MEMORY, _LONG_MEMORY = 32.0, 1024.0  # changes
_SHORT_HOLD = 12.0  # rows; a value that stands for longer is taken as sent again only on firm evidence
FINE = 0.05  # a change under this share of the value
_TOLERANCE = 0.25  # on a change of one quantum
_SLOW_CLIMB = 4.0  # rows to a quantum
_SELDOM = 0.13  # noise turns back at two changes of three; a ramp never does, and a switch always
_FEW, _MOST = 0.35, 0.7  # shares of the changes
_STEADY = 3  # quanta in a row the same way


@struct
class Repeats(Struct):
    holds: Lanes  # how many rows each of the latest values stood for
    value: float
    change: float  # that led to it
    changed_at: float
    run: float  # repeats of it so far
    longest: float  # the longest such run that has ended, fading
    changes: float
    quantum: float  # the smallest change seen
    divisor: float  # the greatest common one of the changes after a hold; -1 if they have none
    lowest: float  # of all values
    highest: float
    singles: float  # the share of changes that were of one quantum,
    reversals: float  # that went the other way than the one before,
    rises: float  # that went up,
    fine: float  # that were small beside the value,
    held: float  # and that came after a repeat
    resent: float  # how many repeats of a value are taken for copies
    has_resent: int
    steps: int  # whether the values stand for long and then jump, with no noise
    climb: int  # changes in a row of one quantum the same way; negative if down
    crossing: float  # on a slow climb or fall, how long the last quantum took; else 0


@inlined
def is_fine(repeats: Repeats) -> bool:
    return abs(repeats.change) < FINE * abs(repeats.value)


@inlined
def last_digit(repeats: Repeats) -> float:
    """The quantum, if it is small beside the value, or is the step of a scale with several marks; else 0."""
    quantum = repeats.quantum
    is_scale = (
        abs(repeats.divisor - quantum) < _TOLERANCE * quantum
        and repeats.highest - repeats.lowest > 1.5 * quantum
    )
    return quantum if is_scale or quantum < FINE * abs(repeats.value) else 0.0


@inlined
def usual_hold(repeats: Repeats) -> float:
    return float(total(repeats.holds) / max(total(where(repeats.holds > 0.0, 1.0, 0.0)), 1.0))


@inlined
def has_rested(repeats: Repeats) -> bool:
    """Whether the value has stood for far longer than the ones before it."""
    return repeats.run >= _STEADY * (usual_hold(repeats) + 1.0)


@inlined
def _common_divisor(larger: float, smaller: float) -> float:
    """Euclid's algorithm, for floats that carry rounding errors."""
    negligible = 1e-7 * max(larger, smaller)
    while smaller > negligible:
        larger, smaller = smaller, abs(larger - smaller * math.floor(larger / smaller + 0.5))
    return larger if larger > 1e4 * negligible else -1.0


@compiled
def _count_copies(repeats: Repeats) -> None:
    """Noise that is sent again changes by many quanta, to and fro, after short or clockwork holds.

    So does a schedule of setpoints. But those are round numbers, and far apart.
    """
    if repeats.divisor >= 0.0:
        repeats.divisor = _common_divisor(abs(repeats.change), repeats.divisor)
    longest = -least(-repeats.holds)
    alike = total(where(repeats.holds > (1.0 - 1.0 / LANES) * longest - 1.0, 1.0, 0.0))
    clockwork = 2.0 * alike > min(repeats.changes, LANES) and (repeats.divisor < 0.0 or repeats.fine > 0.5)
    lately = 2.0 * total(where(repeats.holds > 1.0, 1.0, 0.0)) >= min(repeats.changes, LANES)
    often = repeats.held >= 0.5 or (lately and repeats.has_resent != 0)
    noisy = (
        repeats.changes > _STEADY
        and often
        and repeats.singles < _FEW
        and _SELDOM < repeats.reversals < 1.0 - _SELDOM
    )
    repeats.resent = (
        1.5 * (longest - 1.0)
        if (clockwork and (noisy or repeats.has_resent)) or (noisy and longest < _SHORT_HOLD)
        else 0.0
    )
    standing = total(where(repeats.holds > _SLOW_CLIMB, 1.0, 0.0)) > _MOST * min(repeats.changes, LANES)
    repeats.steps = standing and repeats.singles < 0.5 and not repeats.resent


@inlined
def _note_change(repeats: Repeats, time: float, value: float) -> None:
    change, rows = value - repeats.value, repeats.run + 1.0
    if repeats.quantum == 0.0 or abs(change) < (1.0 - _TOLERANCE) * repeats.quantum:
        repeats.quantum, repeats.climb, repeats.singles = abs(change), 0, 0.0
    direction = (1 if change > 0.0 else -1) if abs(change) < (1.0 + _TOLERANCE) * repeats.quantum else 0
    repeats.climb = repeats.climb + direction if direction * repeats.climb > 0 else direction
    steady = abs(repeats.climb) >= _STEADY and rows > _SLOW_CLIMB
    repeats.crossing = time - repeats.changed_at if steady else 0.0
    repeats.changes = min(repeats.changes + 1.0, _MEMORY)
    fading, reversal = 1.0 / repeats.changes, change * math.copysign(1.0, repeats.change) < 0.0
    was_held = rows > 1.0 and repeats.value != 0.0
    if repeats.value != 0.0:  # a rest at 0 is no hold
        repeats.holds = shifted(repeats.holds, rows)
        repeats.longest = max(rows, repeats.longest * (1.0 - 1.0 / _LONG_MEMORY))
    repeats.lowest, repeats.highest = min(repeats.lowest, value), max(repeats.highest, value)
    repeats.value, repeats.change, repeats.changed_at, repeats.run = value, change, time, 0.0
    repeats.singles += fading * (abs(direction) - repeats.singles)
    repeats.reversals += fading * ((reversal if repeats.changes > 1.0 else 0.5) - repeats.reversals)
    repeats.rises += fading * ((change > 0.0) - repeats.rises)
    repeats.fine += fading * (is_fine(repeats) - repeats.fine)
    repeats.held += fading * (was_held - repeats.held)
    if rows > 1.0 or repeats.resent or repeats.steps:
        _count_copies(repeats)


@inlined
def is_news(repeats: Repeats, time: float, value: float) -> bool:
    """Note a reading. False if it is only a copy of the one before."""
    if value != repeats.value:
        _note_change(repeats, time, value)
        return True
    repeats.run += 1.0
    if time - repeats.changed_at > (1.0 + _TOLERANCE) * repeats.crossing:  # the climb has stopped
        repeats.crossing = 0.0
    return repeats.run > repeats.resent or value == 0.0


@inlined
def unrounded(repeats: Repeats, time: float) -> float:
    """On a slow climb, a reading stands for a point that crosses its quantum at the last one's pace."""
    if repeats.crossing == 0.0:
        return repeats.value
    crossed = min((time - repeats.changed_at) / repeats.crossing, 1.0)
    return repeats.value + math.copysign(repeats.quantum, repeats.climb) * (crossed - 0.5)
