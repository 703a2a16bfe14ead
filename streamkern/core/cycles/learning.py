"""A reading's way through the cycles: what they expect of it, and what they then learn."""

import math

from streamkern.core.adaptive.state import Expected, Tracker
from streamkern.core.adaptive.trail import Trail, point_at
from streamkern.core.cycles import guiding
from streamkern.core.cycles.forecasting import has_lasting_run, try_forecasts
from streamkern.core.cycles.profile import (
    DOUBTED,
    ODD,
    add,
    is_open_at,
    make_up_for,
    move_to,
    next_bin,
    open_bin,
    slot_at,
    value_now,
)
from streamkern.core.cycles.state import (
    DETAIL,
    LATEST,
    MAIN,
    PROFILES,
    SECOND,
    THIRD,
    Cycles,
    Learnt,
    finest,
    is_mature,
)
from streamkern.core.jit import inlined, separate
from streamkern.core.packs import lane, lane_numbers, pack_of, where
from streamkern.core.sensor.options import Options

_RECENT, _SLOW, _MISS_MEMORY = 3.0, 21.0, 5.0  # cycles
_REFIT_EVERY = 5  # slots of a mature stream; it shares no factor with a day or a week
_STEP = 0.25  # of a cycle: a level that is odd for so long is the new mean
_CHANGED, _BY_CHANCE = (
    10.0,
    0.3,
)  # in usual misses: the evidence of a changed clock, and what a tick takes off


@inlined
def _follow_clock(cycles: Cycles, learnt: Learnt, miss: float) -> None:
    """Move the profiles by an hour, once the readings have long fitted them better so."""
    means, main = learnt.means, cycles.profiles[MAIN]
    here, by_size = open_bin(main, cycles.bins).mean, 1.0 / (means.usual_miss + 0.25 * abs(miss))
    slots = main.rate * learnt.hour
    later, earlier = slots * (next_bin(main, cycles.bins).mean - here), slots * (main.previous - here)
    means.early = max(means.early + (abs(miss) - abs(miss - later)) * by_size - _BY_CHANCE, 0.0)
    means.late = max(means.late + (abs(miss) - abs(miss - earlier)) * by_size - _BY_CHANCE, 0.0)
    if max(means.early, means.late) > _CHANGED:
        learnt.origin += math.copysign(learnt.hour, means.late - means.early)
        means.early = means.late = 0.0


@inlined
def _end_tick(cycles: Cycles, learnt: Learnt) -> None:
    """The latest profile's slot holds what all the others have left."""
    means, latest = learnt.means, cycles.profiles[LATEST]
    miss, size = latest.total / latest.weight, latest.size
    longer, means.ticks = cycles.profiles[SECOND], means.ticks + 1.0
    means.swing = max(means.swing, abs(open_bin(cycles.profiles[MAIN], cycles.bins).mean))
    limit = ODD * means.usual_miss or math.inf
    clipped = min(max(miss, -limit), limit)
    means.usual_miss += (abs(clipped) - means.usual_miss) / min(means.ticks, _MISS_MEMORY * size)
    means.slow += (means.recent + clipped - means.slow) / min(means.ticks + size, _SLOW * size)
    means.recent += clipped / min(means.ticks + size, _RECENT * size)
    means.odd = (
        0.0 if clipped == miss else math.copysign(max(means.odd * math.copysign(1.0, miss), 0.0) + 1.0, miss)
    )
    if longer.size and open_bin(longer, cycles.bins).visits == 0 and abs(miss) < 2.0 * means.swing:
        means.odd = 0.0  # it may be the first weekend
    if abs(means.odd) > max(_STEP * size, 2.0):
        means.recent, means.slow, means.odd = means.recent + miss, means.slow + miss, 0.0
    elif learnt.hour and means.usual_miss:
        _follow_clock(cycles, learnt, miss)


@inlined
def _move_on(cycles: Cycles, learnt: Learnt, time: float) -> bool:
    """Open the slots of this time. Returns whether the finest profile's is new."""
    latest, slots = cycles.profiles[LATEST], finest(cycles)
    slot_before, place, change = slots.slot, cycles.profiles[MAIN].place, 0.0
    if not is_open_at(latest, time - learnt.origin) and latest.weight >= 1.0:
        _end_tick(cycles, learnt)
    for number in range(PROFILES - 1, -1, -1):
        profile = cycles.profiles[number]
        if not is_open_at(profile, time - learnt.origin):
            moved = move_to(profile, cycles.bins, slot_at(profile, time - learnt.origin))
            change = moved if number == MAIN else change
    if change:
        make_up_for(cycles.profiles[SECOND], cycles.bins, cycles.profiles[MAIN], place, change)
    return slots.slot != slot_before


@inlined
def _value(cycles: Cycles, number: int, since: float) -> float:
    return value_now(cycles.profiles[number], cycles.bins, since) if cycles.profiles[number].size else 0.0


@separate
def expect(cycles: Cycles, tracker: Tracker, options: Options, time: float) -> tuple[Expected, bool]:
    """Move on to the next reading. Also says whether it opens a slot of the finest profile."""
    learnt = cycles.learnt[0]
    guidance, is_slot = learnt.guidance, _move_on(cycles, learnt, time)
    if is_slot:
        guiding.note_slot(guidance, finest(cycles), cycles.bins)
    if has_lasting_run(cycles, tracker):
        rise = tracker.trend.slope * min(max(time - learnt.time, 0.0), tracker.trend.reach)
        learnt.means.recent, learnt.means.slow = learnt.means.recent + rise, learnt.means.slow + rise
    since = time - learnt.origin
    main, detail = _value(cycles, MAIN, since), _value(cycles, DETAIL, since)
    second, third = _value(cycles, SECOND, since), _value(cycles, THIRD, since)
    values = pack_of(main, detail, second, third, _value(cycles, LATEST, since), 0.0, 0.0, 0.0)
    learnt.time = time
    return guiding.expect(guidance, tracker, options, values), is_slot


@separate
def learn(
    cycles: Cycles, tracker: Tracker, options: Options, trail: Trail, is_news: bool, is_slot: bool
) -> None:
    """From the reading that was expected, now that the tracker has judged it."""
    learnt, weight = cycles.learnt[0], DOUBTED if tracker.doubted else 1.0
    left = tracker.repeats.value - learnt.means.recent
    add(cycles.profiles[MAIN], left, weight)
    if open_bin(cycles.profiles[MAIN], cycles.bins).visits == 0:
        return
    # The fine profile counts only as far as it is used, or the longer ones would learn to undo its noise.
    explained = learnt.guidance.values * where(lane_numbers() == DETAIL, learnt.guidance.weights, 1.0)
    for number in range(1, PROFILES):
        left -= lane(explained, number - 1)
        add(cycles.profiles[number], left, weight)
    if is_news:
        refits = is_slot and not (is_mature(cycles) and int(finest(cycles).slot) % _REFIT_EVERY)
        guiding.learn(cycles, point_at(trail, tracker.count - 1), tracker.pace.usual / learnt.period, refits)
    if is_slot:
        try_forecasts(cycles, tracker, options)
