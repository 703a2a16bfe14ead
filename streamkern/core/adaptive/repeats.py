"""What repeated values mean: a reading held over several rows, or a sensor that rounds."""

import math

from streamkern.core.jit import compiled, inlined
from streamkern.core.structs import Struct, struct

LONGEST_HOLD = 25
_SURE = 6  # runs of one length that show a hold
_FLICKER = 6  # rows
_STUCK = 100
_SLOW_CLIMB = 12  # rows to a quantum


@struct
class Repeats(Struct):
    value: float
    before: float  # the value before that one
    run: int  # repeats of `value` so far
    hold: int  # rows that a reading seems to be held for
    regular: int  # evidence of holding
    quantum: float  # the smallest change seen
    rounding: float  # evidence that values are rounded to it
    changed_at: float
    climb: int  # changes in a row by one quantum the same way; negative if down
    crossing: float  # on a slow climb or fall, how long the last quantum took; else 0


@inlined
def rounding_variance(repeats: Repeats) -> float:
    stuck = repeats.run > _STUCK and repeats.crossing == 0.0  # then the reading is all there is to go by
    return repeats.quantum * repeats.quantum * (1 / 12) if repeats.rounding >= 1.0 and not stuck else 0.0


@inlined
def _note_run(repeats: Repeats, rows: int, fresh: bool, climbing: bool) -> None:
    """Weigh a run of equal values as evidence of a hold. A square wave or a staircase is none."""
    if rows > 1 and abs(rows - repeats.hold) <= 1 + (repeats.hold >> 3):
        repeats.regular = max(repeats.regular - 2, 0) if climbing else min(repeats.regular + fresh, 16)
        repeats.hold = min(repeats.hold, rows) if repeats.regular < _SURE else repeats.hold
    elif rows < repeats.hold or repeats.regular < _SURE:
        repeats.regular = max(repeats.regular - 4, 0)
        repeats.hold = min(rows, LONGEST_HOLD) if repeats.regular < _SURE else repeats.hold


@compiled
def _note_change(repeats: Repeats, time: float, value: float) -> None:
    change, rows = value - repeats.value, repeats.run + 1
    fresh = abs(value - repeats.before) > 0.25 * abs(change)
    if repeats.quantum == 0.0 or abs(change) < 0.75 * repeats.quantum:
        repeats.quantum, repeats.rounding, repeats.climb, fresh = abs(change), 0.0, 0, False
    direction = (1 if change > 0 else -1) if abs(change) < 1.25 * repeats.quantum else 0
    repeats.climb = repeats.climb + direction if direction * repeats.climb > 0 else direction
    steady = abs(repeats.climb) >= 3
    # A steady climb shows rounding, and so does flicker among three levels. Flicker between two might be a
    # recurring error value, unless they are close together.
    if steady or (direction and fresh and rows <= _FLICKER):
        repeats.rounding += 1.0
    elif direction and (fresh or rows <= _FLICKER) and abs(change) < 0.05 * abs(value):
        repeats.rounding += 0.3
    repeats.crossing = time - repeats.changed_at if steady and rows > _SLOW_CLIMB else 0.0
    _note_run(repeats, rows, fresh, abs(repeats.climb) > 1)
    repeats.before, repeats.value, repeats.run, repeats.changed_at = repeats.value, value, 0, time


@inlined
def is_news(repeats: Repeats, time: float, value: float) -> bool:
    """Note a reading. False if it only repeats one that is being held."""
    if value != repeats.value:
        _note_change(repeats, time, value)
        return True
    repeats.run += 1
    if time - repeats.changed_at > 1.25 * repeats.crossing:  # the climb has stopped
        repeats.crossing = 0.0
    return repeats.regular < _SURE or (repeats.run > repeats.hold and (repeats.run - 1) % repeats.hold == 0)


@inlined
def unrounded(repeats: Repeats, time: float, value: float) -> float:
    """On a slow climb, a reading stands for a point that crosses its quantum at the last one's pace."""
    if repeats.crossing == 0.0:
        return value
    crossed = (time - repeats.changed_at) / repeats.crossing
    return value + math.copysign(repeats.quantum, repeats.climb) * (min(crossed, 1.0) - 0.5)
