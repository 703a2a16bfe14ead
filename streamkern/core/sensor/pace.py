"""How far apart a sensor's readings come."""

from streamkern.core.jit import inlined
from streamkern.core.structs import Struct, struct

_MEMORY, _SHORT_MEMORY = 256.0, 32.0  # gaps
_SILENCE = 6.0  # a gap counts for at most this many usual ones
_NEW_RATE = 3.0  # the usual gap is given up when the latest ones differ from it by this factor
_BRISK = 20.0  # a gap this many times shorter than usual may show that the first ones were silences
SURE = 8.0  # gaps that it takes to know what is usual
_ALIKE = 0.05


@struct
class Pace(Struct):
    gaps: float  # how many `usual` stands on
    ties: float  # readings since the clock last moved
    usual: float  # from one reading to the next; 0 until the clock has moved
    lately: float
    last: float
    brisk: float  # gaps in a row that were far shorter than usual
    pause: float  # the latest gap that was much longer than the one before it
    routine: int  # whether it was the same as the pause before, as between bursts


@inlined
def keep_pace(pace: Pace, gap: float) -> float:
    """Note a gap, and return the time that has passed. Readings with one stamp share the time to the next."""
    if gap <= 0.0:
        pace.ties += 1.0
        return pace.usual
    passed = gap
    if pace.ties:
        shared = gap / (pace.ties + 1.0)
        gap, passed, pace.ties = shared, max(gap - pace.ties * (pace.usual or shared), shared), 0.0
    pace.brisk = pace.brisk + 1.0 if _BRISK * gap < pace.usual else 0.0
    if pace.gaps == 0.0 or pace.brisk >= (2.0 if pace.gaps < SURE else 2.0 * SURE):
        pace.usual, pace.lately, pace.gaps, pace.brisk = gap, gap, 0.0, 0.0
    if gap > _NEW_RATE * pace.last:
        pace.routine, pace.pause = abs(gap - pace.pause) < _ALIKE * gap, gap
    pace.gaps, pace.last = min(pace.gaps + 1.0, _MEMORY), gap
    pace.usual += (min(gap, _SILENCE * pace.usual) - pace.usual) * (1.0 / pace.gaps)
    pace.lately += (min(gap, _SILENCE * pace.lately) - pace.lately) * (1.0 / _SHORT_MEMORY)
    if not pace.usual < _NEW_RATE * pace.lately < _NEW_RATE * _NEW_RATE * pace.usual:
        pace.usual, pace.gaps = pace.lately, SURE
    return passed
