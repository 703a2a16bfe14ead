"""How long a sensor may go without a reading, by the times of those that it has sent.

A pause that it has made several times is a habit, such as a night or a heartbeat. Any other is an outage.
"""

import math

from streamkern.core.jit import compiled
from streamkern.core.structs import Struct, lying_at, struct
from streamkern.declarations.times import SECOND

_MEMORY = 32.0  # gaps
_FEWEST = 3.0  # gaps that show a pace, and pauses that show a habit
_PAUSE = 4.0  # usual gaps
_ALIKE = 3.0  # a factor between two pauses
_FADING = 0.8  # of the longest pause, with each that is much shorter
_SELDOM = 50.0  # a pause that comes less often than once in so many of its lengths is no habit
_ON_THE_BEAT, _MOSTLY = 1.6, 0.7  # a factor on the usual gap, and the share of a clock's gaps within it
_PATIENCE = 8.0  # gaps. Ten is the promise, and lost readings lengthen the usual one


@struct
class Cadence(Struct):
    last: float  # the time of the reading before; NaN at first
    gaps: float  # that `usual` and `steady` stand on
    usual: float
    steady: float  # the share of gaps that were on the beat
    longest: float  # the pause that may become a habit,
    alike: float  # how many like it there have been,
    since: float  # and within what time
    habit: float
    unseen: float  # the time since that was last shown


@struct
class _Row(Struct):
    time: int


_row_at = lying_at(_Row)


@compiled
def keep_time(state: Cadence, address: int, stride: int, count: int) -> tuple[float, bool]:
    """Note the times at an address. Gives the seconds after which it is silent, and whether it has a clock.

    It takes no array, since it would then give up the interpreter's lock, and wait long to get it back.
    """
    last, gaps, usual, steady = state.last, state.gaps, state.usual, state.steady
    longest, alike, since, habit, unseen = state.longest, state.alike, state.since, state.habit, state.unseen
    for row in range(count):
        time = _row_at(address + row * stride).time / SECOND
        gap, last = time - last, time
        if not gap > 0.0:
            continue
        gaps, usual = min(gaps + 1.0, _MEMORY), usual or gap
        if gap > _ALIKE * longest or since > _FEWEST * _SELDOM * longest:
            longest, alike, since = gap, 0.0, 0.0
        since, unseen = since + gap, 0.0 if _ALIKE * gap > habit else unseen + gap
        if unseen > _SELDOM * habit:
            habit = 0.0
        if _ALIKE * gap > longest:
            longest, alike = max(longest, gap), alike + 1.0
            habit = max(habit, gap) if alike >= _FEWEST else habit
        elif gap > _PAUSE * usual:
            longest, alike = longest * _FADING, min(alike, 1.0)
        steady += ((usual < _ON_THE_BEAT * gap and gap < _ON_THE_BEAT * usual) - steady) / gaps
        usual += (min(gap, _PAUSE * usual) - usual) / gaps
    state.last, state.gaps, state.usual, state.steady = last, gaps, usual, steady
    state.longest, state.alike, state.since, state.habit, state.unseen = longest, alike, since, habit, unseen
    if gaps < _FEWEST:
        return math.inf, False
    clocked = steady > _MOSTLY and habit < _PATIENCE * usual
    return _PATIENCE * (usual if clocked else max(usual, habit)), clocked
