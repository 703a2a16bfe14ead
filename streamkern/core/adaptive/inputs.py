"""What the network sees of a reading: ratios that stay the same in any units, and if every sign changes."""

import math

from streamkern.core.adaptive import excursions
from streamkern.core.adaptive.habits import gains
from streamkern.core.adaptive.network import squashed
from streamkern.core.adaptive.state import Tracker
from streamkern.core.jit import inlined
from streamkern.core.packs import (
    LANES,
    Pack,
    greater,
    joined,
    lane,
    lane_numbers,
    lesser,
    pack_of,
    shifted,
    total,
    where,
)
from streamkern.core.sensor.repeats import is_fine
from streamkern.core.singles import narrowed

# The factors and offsets in this file only bring each input to a size of about 1. The weights depend on them.


@inlined
def _ages(gaps: Pack) -> Pack:
    """How long before the newest reading each one came."""
    ages = shifted(gaps, 0.0)
    ages += shifted(ages, 0.0)
    ages += shifted(shifted(ages, 0.0), 0.0)
    return ages + shifted(shifted(shifted(shifted(ages, 0.0), 0.0), 0.0), 0.0)


@inlined
def distances(tracker: Tracker, level: float, slope: float) -> Pack:
    """Of the recent readings from a line that is at this level now."""
    return tracker.recent.values + tracker.recent.lifts - level + _ages(tracker.recent.gaps) * slope


@inlined
def curve(tracker: Tracker, from_forecast: Pack, changes: Pack) -> Pack:
    signed = tracker.sign / tracker.unit
    quiet = 0.3 * tracker.unit / (tracker.habits.quiet + 1e-3 * tracker.unit)
    return squashed(
        narrowed(
            from_forecast * signed, where(lane_numbers() == LANES - 1, 2.0 * (quiet - 1.0), changes * signed)
        )
    )


@inlined
def innovations(tracker: Tracker, precedent: tuple[float, float]) -> Pack:
    habits, outcomes, by_unit = tracker.habits, tracker.habits.precedents.outcomes, 1.0 / tracker.unit
    sequels = pack_of(
        precedent[0],
        precedent[1],
        lane(outcomes, 0),
        lane(outcomes, 2),
        lane(outcomes, 4),
        lane(outcomes, LANES - 1),
        1.5 * math.sqrt(tracker.diffusion) * by_unit,
        12.0 * math.sqrt(tracker.drift) * tracker.pace.usual * by_unit,
    )
    lasting = joined(habits.shortfalls * gains() * (2.0 * tracker.sign), 16.0 * habits.foresight)
    return squashed(narrowed(lasting, 4.0 * sequels))


@inlined
def roughness(tracker: Tracker, others: Pack) -> Pack:
    """The variogram's first lag, and its shape beyond that."""
    variogram, first = tracker.habits.variogram, lane(tracker.habits.variogram, 0)
    shape = (variogram - first) * (8.0 / (first + 0.1 * tracker.unit))
    return squashed(narrowed(where(lane_numbers() == 0.0, first * (1.0 / tracker.unit), shape), others))


@inlined
def doubts(tracker: Tracker) -> Pack:
    """Which way glitches go, and the last verdicts."""
    odds = where(
        lane_numbers() < tracker.count, lesser(greater(tracker.recent.verdicts + 8.0, 0.0), 16.0), 0.0
    )
    return where(lane_numbers() == 0.0, 2.0 * tracker.sign * tracker.habits.side, odds)


@inlined
def sensor(tracker: Tracker, tied: bool, repeating: bool) -> Pack:
    habits, posterior, repeats, spans = (
        tracker.habits,
        tracker.posterior,
        tracker.repeats,
        tracker.recent.spans,
    )
    by_unit, count = 1.0 / tracker.unit, habits.count
    times = pack_of(
        -2.0 if tied else 2.0 * (lane(spans, 0) - 1.0),
        lane(spans, 1) - 1.0,
        0.25 * (total(spans) - LANES),
        32.0 / count,
        min(count, 4096.0) * (1 / 256),
        64.0 * min(posterior.level_variance * by_unit * by_unit, 1e3),
        32.0 * tracker.slope * (tracker.pace.usual * tracker.sign * by_unit),
        64.0 * habits.glitches,
    )
    sizes = pack_of(
        4.0 * (habits.scatter * by_unit - 0.9),
        4.0 * (habits.usual_scatter * by_unit - 0.9),
        2.0 * (habits.bend * by_unit - 2.0),
        habits.spread * by_unit,
        2.0 * tracker.sign * (posterior.level - habits.centre) / (habits.spread + tracker.unit),
        repeats.run,
        repeats.quantum * by_unit if repeating else 0.0,
        (abs(repeats.climb) + 2.0) * (1.0 if is_fine(repeats) else -1.0)
        if repeating and repeats.climb
        else 0.0,
    )
    return squashed(narrowed(times, sizes))


@inlined
def earlier_jumps(tracker: Tracker) -> Pack:
    sorts, likeness = excursions.comparison(tracker.excursions, tracker.count, tracker.unit)
    return squashed(narrowed(2.0 * sorts, 2.0 * likeness))


@inlined
def this_jump(tracker: Tracker) -> Pack:
    """The newest excursion, and the recent readings as shares of its peak."""
    jumps, traits, level = tracker.excursions, tracker.traits, tracker.posterior.level
    onset, size, length = lane(jumps.values, 0), lane(jumps.sizes, 0), lane(jumps.lengths, 0)
    lowest, highest, way = min(traits.lowest, level), max(traits.highest, level), math.copysign(1.0, size)
    facts = pack_of(
        length if jumps.is_open else -length,
        tracker.count - lane(jumps.starts, 0) + 1.0,
        abs(size) / (jumps.largest_real + tracker.unit),
        abs(size) / (tracker.habits.usual_scatter + tracker.unit),
        tracker.sign * way,
        abs(lane(jumps.peaks, 0) / size) - 1.0,
        4.0 * max(onset - highest, lowest - onset, 0.0) / (highest - lowest + tracker.unit),
        way * ((traits.rose > 0) - (traits.fell > 0)),
    )
    shares = distances(tracker, jumps.level, jumps.slope) * (8.0 / lane(jumps.peaks, 0))
    return squashed(narrowed(facts, shares))
