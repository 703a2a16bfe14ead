"""Which stretch of the clock a reading belongs to.

The journal puts a reading in its place if that is among the latest. Any other is off the stream's track:

- From far ahead, it is taken, and given up again if the stream goes on where it was.
- In an earlier silence, it is part of a backlog, which a tracker of its own smooths.
- Elsewhere in the past, it is late. Three of those in a rising row mean that the clock was set back. The
  former track is put aside, and is taken up again if the stream returns to its end.
"""

import math

from streamkern.core.adaptive.state import NOTHING_EXPECTED
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import lane, shifted, sunk, total, where, zeros
from streamkern.core.rules import journal
from streamkern.core.rules.journal import at, newest_time
from streamkern.core.rules.state import BACKLOG, DISORDER, FORMER, JOURNAL, NOTHING, Rules
from streamkern.core.sensor.pace import SURE
from streamkern.core.structs import clear_struct, copy_struct

_LEAP, _FIRST_LEAP = 256.0, 1e6  # usual gaps; a few of them say little about what is usual
_RESET = 3  # late readings
_HOLE = _RESET + 0.5  # usual gaps
_LONGEST_BACKLOG = 1024  # readings in a row; beyond that, it may be the later ones whose clock was wrong
_STRANDED = 8  # the most readings beyond a gulf that can be given up


@inlined
def _is_leap(rules: Rules, gap: float) -> bool:
    pace = rules.tracker[0].pace
    if pace.routine and gap < 2 * pace.pause:  # only the usual wait between bursts
        return False
    return pace.gaps > 0 and gap > pace.usual * (pace.ties + 1) * (
        _LEAP if pace.gaps >= SURE else _FIRST_LEAP
    )


@inlined
def is_routine(rules: Rules, time: float) -> bool:
    """Whether a reading simply comes next, which spares it the rest of this file."""
    gap = time - newest_time(rules)
    return 0.0 <= gap <= _HOLE * rules.tracker[0].pace.usual and not (
        rules.leapt | rules.lates | rules.backlog | rules.stranded
    )


@inlined
def is_late(rules: Rules, time: float, span: float) -> bool:
    if rules.journaled == 0 or time >= newest_time(rules):
        return False
    if at(rules, rules.journaled - 1 - rules.leapt).time - time > span:
        return True
    if rules.journaled > DISORDER:
        return time < at(rules, max(rules.journaled - DISORDER, rules.base) - 1).time
    return _is_leap(rules, at(rules, 0).time - time)


@compiled
def joins_backlog(rules: Rules, time: float, value: float) -> bool:
    in_hole = total(where(rules.hole_starts < time, where(rules.hole_ends > time, 1.0, 0.0), 0.0))
    if not in_hole or rules.backlog >= _LONGEST_BACKLOG or not is_late(rules, time, math.inf):
        return False
    aside = rules.aside[0]
    if rules.aside_is != BACKLOG or time < lane(aside.recent.times, 0):
        clear_struct(aside)
    rules.aside_is, rules.backlog, rules.lates = BACKLOG, rules.backlog + 1, 0
    journal.take(aside, rules.options, rules.aside_trail, time, value, NOTHING_EXPECTED)
    return True


@inlined
def shows_reset(rules: Rules, time: float) -> bool:
    """Count a late reading. A repeated time neither adds to a row nor ends it."""
    rules.lates = (
        rules.lates + 1 if time > rules.late_time else max(rules.lates * (time == rules.late_time), 1)
    )
    rules.late_time = time
    return rules.lates >= _RESET


@inlined
def returns_to_former(rules: Rules, time: float) -> bool:
    former = rules.aside[0]
    gap = time - lane(former.recent.times, 0)
    return (
        rules.aside_is == FORMER
        and gap > 0.0
        and time - newest_time(rules) > _STRANDED * max(gap, former.pace.usual)
    )


@compiled
def change_track(rules: Rules, to_former: bool) -> None:
    """Take up the former track, or start a new one."""
    start, aside = rules.checkpoint[0], rules.aside[0]
    if to_former:
        copy_struct(start, aside)
        for index in range(JOURNAL):
            at(rules, index).time = lane(aside.recent.times, 0)
    else:
        clear_struct(start)
        copy_struct(aside, rules.tracker[0])
    rules.aside_is = NOTHING if to_former or not rules.tracked else FORMER
    rules.journaled = rules.base = 2 * JOURNAL * to_former
    rules.trail.first, rules.hole_starts, rules.hole_ends = start.count, zeros(), zeros()
    rules.leapt, rules.stranded, rules.restarted, rules.untaught.count = 0, 0, 0, 0
    journal.restore(rules)


@inlined
def _with_right_clock(rules: Rules, time: float) -> int:
    """How many of the journal's readings stay, now that one has come at this time."""
    if rules.leapt and newest_time(rules) - time >= time - at(rules, rules.journaled - 2).time:
        if rules.lag and rules.leap_serial >= rules.settled:
            rules.pending[rules.leap_serial & rules.pending_mask].settled = 1
        rules.untaught.times, rules.untaught.values = sunk(rules.untaught.times), sunk(rules.untaught.values)
        rules.untaught.count = max(rules.untaught.count - 1, 0)
        return rules.journaled - 1
    # Readings that keep landing just before a gulf show that what lies beyond it had a wrong clock.
    position = journal.place_of(rules, time)
    lately = time - at(rules, max(position - _STRANDED, 0)).time
    before_gulf = (
        0 < position < rules.journaled and at(rules, position).time - time > _LEAP / _STRANDED * lately
    )
    rules.stranded = rules.stranded + 1 if before_gulf else 0
    given_up = rules.stranded > DISORDER and rules.journaled - position <= _STRANDED and lately > 0
    return position if given_up else rules.journaled


@compiled
def make_way(rules: Rules, time: float) -> None:
    """For a reading that is to enter the journal."""
    staying = _with_right_clock(rules, time)
    if staying < rules.journaled:
        rules.journaled, rules.stranded = staying, 0
        rules.hole_ends = where(rules.hole_ends > newest_time(rules), rules.hole_starts, rules.hole_ends)
        journal.restore(rules)
    gap = time - newest_time(rules) if rules.journaled else 0.0
    rules.lates, rules.backlog, rules.leapt, rules.leap_serial = 0, 0, _is_leap(rules, gap), rules.queued
    if gap > _HOLE * rules.tracker[0].pace.usual > 0.0:
        rules.hole_starts, rules.hole_ends = (
            shifted(rules.hole_starts, newest_time(rules)),
            shifted(rules.hole_ends, time),
        )
