"""Departures from the curve, and what became of the earlier ones: the network's evidence about a jump."""

import math

from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import LANES, Pack, lane, lane_numbers, pack_of, shifted, total, where
from streamkern.core.structs import Lanes, Struct, struct

LASTING = float(LANES)  # readings after which a departure is the new level
_BACK, _ANOTHER = 0.4, 12.0  # times its peak: a departure ends within the one, or beyond the other
_ALIKE, _NEAR = 0.04, 2.5  # sizes within this share, or within this factor
_ROUGHLY = 0.25  # the most that noise can add to that share
_SWELL = 1.3  # a peak over the first distance
_VAST = 200.0  # noise deviations
_FRESH = 256.0  # readings for which a departure counts as recent


@struct
class Excursions(Struct):
    """The latest ones, newest first. Only the newest can still be open."""

    sizes: Lanes  # of the first reading's distance from the forecast
    peaks: Lanes  # the largest such distance
    values: Lanes  # that reading
    lengths: Lanes  # in readings
    starts: Lanes  # its number
    glitches: Lanes  # 1 if it was a glitch, by the last verdict; else 0
    is_open: int
    ended: float  # the number of the last reading that belongs to the newest, or that closed it
    level: float  # the line that it left, at the latest reading
    slope: float
    largest_real: float
    rehearsed: float  # readings, if these were remembered from an earlier pass over them
    codes: float  # error codes in a row


@compiled
def _follow(excursions: Excursions, number: float, value: float) -> bool:
    """Take a reading during an open excursion. Whether it belongs to that, or ends it."""
    offset = value - excursions.level
    length, peak, excursions.ended = lane(excursions.lengths, 0), lane(excursions.peaks, 0), number
    if not _BACK <= offset / peak <= _ANOTHER:
        excursions.is_open = 0
        return bool(abs(offset) < _BACK * abs(peak))
    excursions.peaks = where(
        lane_numbers() == 0.0, offset if abs(offset) > abs(peak) else peak, excursions.peaks
    )
    excursions.lengths = where(lane_numbers() == 0.0, length + 1.0, excursions.lengths)
    excursions.is_open = length + 1.0 < LASTING
    return True


@compiled
def _begin(excursions: Excursions, number: float, value: float, forecast: float, slope: float) -> None:
    if lane(excursions.glitches, 0) == 0.0:
        excursions.largest_real = max(excursions.largest_real, abs(lane(excursions.sizes, 0)))
    size, itself = value - forecast, excursions.starts == number - excursions.rehearsed
    excursions.lengths = where(itself, 0.0, excursions.lengths)  # a jump is no evidence about itself
    excursions.peaks = shifted(excursions.peaks, size)
    excursions.sizes, excursions.values = shifted(excursions.sizes, size), shifted(excursions.values, value)
    excursions.lengths, excursions.starts = (
        shifted(excursions.lengths, 1.0),
        shifted(excursions.starts, number),
    )
    excursions.glitches = shifted(excursions.glitches, 1.0)
    excursions.is_open, excursions.ended, excursions.level, excursions.slope = 1, number, forecast, slope


@inlined
def note(
    excursions: Excursions, number: float, gap: float, value: float, forecast: float, slope: float, far: bool
) -> bool:
    """Take a reading, and say whether it is part of an excursion or the return from one."""
    excursions.level += gap * excursions.slope
    if excursions.is_open and _follow(excursions, number, value):
        return True
    if far:
        _begin(excursions, number, value, forecast, slope)
    return far


@compiled
def forget_like(excursions: Excursions, size: float) -> None:
    """A jump that the cycles expect explains the real ones of its size, which then vouch for no other."""
    ratios = abs(excursions.sizes * (1.0 / size))
    kept = where(
        abs(ratios - 1.0) < _BACK, where(lane_numbers() < excursions.is_open, 1.0, excursions.glitches), 1.0
    )
    excursions.lengths, excursions.sizes = (
        excursions.lengths * kept,
        where(kept > 0.0, excursions.sizes, 1e-100),
    )
    excursions.largest_real *= abs(excursions.largest_real / abs(size) - 1.0) > _BACK


@inlined
def is_recent(excursions: Excursions, number: float) -> bool:
    return excursions.ended > 0.0 and number - excursions.ended < LANES


@inlined
def holds_newest(excursions: Excursions, number: float) -> bool:
    """Whether the latest reading is part of one, even if it has thereby become the new level."""
    return bool(lane(excursions.starts, 0) + lane(excursions.lengths, 0) > number)


@inlined
def is_unprecedented(excursions: Excursions) -> bool:
    """Whether nothing nearly as large as the newest has been real."""
    return bool(abs(lane(excursions.sizes, 0)) > _NEAR * excursions.largest_real)


@compiled
def is_usual(excursions: Excursions, size: float, noise: float) -> bool:
    """Whether most of them were real and of this size, as a switching load's are."""
    alike = abs(abs(excursions.sizes) - size) < min(_ALIKE * size + 4.0 * noise, _ROUGHLY * size)
    real = where(excursions.lengths > 0.0, 1.0 - excursions.glitches, 0.0)
    return bool(total(where(alike, real, 0.0)) >= LANES / 2)


@compiled
def note_verdicts(excursions: Excursions, number: float, verdicts: Pack) -> None:
    for age in range(LANES):
        glitch = 1.0 if lane(verdicts, age) > 0.0 else 0.0
        excursions.glitches = where(excursions.starts == number - age, glitch, excursions.glitches)


@inlined
def _lone(excursions: Excursions) -> Pack:
    """1 for those that have ended after a single reading."""
    return where(lane_numbers() < excursions.is_open, 0.0, where(excursions.lengths == 1.0, 1.0, 0.0))


@inlined
def lone_glitches(excursions: Excursions) -> float:
    return float(total(_lone(excursions) * excursions.glitches))


@inlined
def has_precedent(excursions: Excursions) -> bool:
    """Whether, of the earlier jumps of about the newest one's size and way, more were real than not."""
    ratios = excursions.sizes / lane(excursions.sizes, 0)
    votes = where(lane_numbers() * excursions.lengths > 0.0, 0.5 - excursions.glitches, 0.0)
    return bool(total(where(ratios < _NEAR, where(_NEAR * ratios > 1.0, votes, 0.0), 0.0)) > 0.0)


@inlined
def follows_long_glitches(excursions: Excursions, noise: float) -> bool:
    """Whether the newest is vast, and most earlier ones were long glitches the same way, of other sizes."""
    size, lengths = lane(excursions.sizes, 0), excursions.lengths
    ratios = where(lane_numbers() > 0.0, excursions.sizes / size, 0.0)
    unlike = where(abs(ratios - 1.0) > _ALIKE, where(_NEAR * ratios > 1.0, excursions.glitches, 0.0), 0.0)
    count = total(where(lengths > 2.0, unlike, 0.0))
    return bool(count >= 2.0 and abs(size) > _VAST * noise and lane(lengths, 0) < LASTING)


@compiled
def is_error_code(excursions: Excursions, value: float, noise: float, longest: float) -> bool:
    """Whether this very value has twice been a lone glitch or vast jump, and has not stood too long."""
    suspect = where(abs(excursions.sizes) > _VAST * noise, 1.0, excursions.glitches)
    if total(where(excursions.values == value, _lone(excursions) * suspect, 0.0)) < 2.0:
        return False
    excursions.codes += 1.0
    if excursions.codes > longest:
        excursions.lengths = where(excursions.values == value, LASTING, excursions.lengths)
        excursions.glitches = where(excursions.values == value, 0.0, excursions.glitches)
    return excursions.codes <= longest


@compiled
def comparison(excursions: Excursions, number: float, noise: float) -> tuple[Pack, Pack]:
    """How many of the earlier excursions were of each sort, and how many of those were like the newest."""
    sizes, lengths = excursions.sizes, excursions.lengths
    size, length, peak = lane(sizes, 0), lane(lengths, 0), lane(excursions.peaks, 0)
    earlier = where(lane_numbers() > 0.0, where(lengths > 0.0, 1.0, 0.0), 0.0)
    lone, lasting = where(lengths == 1.0, earlier, 0.0), where(lengths == LASTING, earlier, 0.0)
    short, glitch, tolerance = (
        earlier - lone - lasting,
        earlier * excursions.glitches,
        _ALIKE * abs(size) + 4.0 * noise,
    )
    same_way = where(sizes * math.copysign(1.0, size) > 0.0, 1.0, 0.0)
    as_large = where(abs(abs(sizes) - abs(size)) < tolerance, 1.0, 0.0)
    near = where(abs(sizes) < _NEAR * abs(size), where(_NEAR * abs(sizes) > abs(size), 1.0, 0.0), 0.0)
    swelling = where(abs(excursions.peaks) > _SWELL * abs(sizes) + 2.0 * noise, 1.0, 0.0)
    sorts = pack_of(
        total(lone),
        total(short),
        total(lasting),
        total(glitch),
        total(short * swelling),
        total((lone + short) * (1.0 - same_way)),
        total(where(lengths < length, 0.0, short)),
        total(earlier * _FRESH / (_FRESH + LANES * (number - excursions.starts))),
    )
    likeness = pack_of(
        total(as_large * same_way * lone),
        total(as_large * same_way * short),
        total(as_large * lasting),
        total(near * same_way * glitch),
        total(near * (earlier - glitch)),
        total(near * same_way * lasting),
        total(where(abs(excursions.peaks - peak) < _ALIKE * abs(peak) + 4.0 * noise, short, 0.0)),
        total(where(excursions.values == lane(excursions.values, 0), lone, 0.0)),
    )
    return sorts, likeness
