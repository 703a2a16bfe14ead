"""What repeated values mean: a reading held over several rows, or a sensor that rounds."""

from streamkern.core.jit import compiled, inlined
from streamkern.core.structs import Struct, struct

LONGEST_HOLD = 25
_SURE = 6  # runs of one length that show a hold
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
    direction: float  # of the last change, if it was by one quantum; else 0
    crossing: float  # on a slow climb or fall, how long the last quantum took; else 0


@inlined
def rounding_variance(repeats: Repeats) -> float:
    return repeats.quantum * repeats.quantum * (1 / 12) if repeats.rounding >= 1.0 else 0.0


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
        repeats.quantum, repeats.rounding, repeats.direction, fresh = abs(change), 0.0, 0.0, False
    direction = (1.0 if change > 0 else -1.0) if abs(change) < 1.25 * repeats.quantum else 0.0
    if direction:
        # A third level on one ladder shows rounding. Flicker between two may be spikes, so it takes more.
        repeats.rounding += 1.0 if fresh else 0.3 if rows <= 3 and repeats.run + repeats.hold < 20 else 0.0
    climbing = direction != 0.0 and direction == repeats.direction
    repeats.crossing = time - repeats.changed_at if climbing and rows > _SLOW_CLIMB else 0.0
    _note_run(repeats, rows, fresh, climbing)
    repeats.before, repeats.value, repeats.run = repeats.value, value, 0
    repeats.changed_at, repeats.direction = time, direction


@inlined
def is_news(repeats: Repeats, time: float, value: float) -> bool:
    """Note a reading. False if it only repeats one that is being held."""
    if value != repeats.value:
        _note_change(repeats, time, value)
        return True
    repeats.run += 1
    return repeats.regular < _SURE or (repeats.run > repeats.hold and (repeats.run - 1) % repeats.hold == 0)


@inlined
def unrounded(repeats: Repeats, time: float, value: float) -> float:
    """On a slow climb, a reading stands for a point that crosses its quantum at the last one's pace."""
    if repeats.crossing == 0.0:
        return value
    crossed = (time - repeats.changed_at) / repeats.crossing
    return value + repeats.direction * repeats.quantum * (crossed - 0.5 if crossed < 1 else 0.5 / crossed)
