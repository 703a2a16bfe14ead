"""Which of the recent readings are glitches: the judge's opinion, and the bounds that it is held to."""

import math

from streamkern.core.adaptive import excursions, inputs
from streamkern.core.adaptive.kalman import UNKNOWN
from streamkern.core.adaptive.network import Layers, Weights, judge
from streamkern.core.adaptive.state import Tracker, believed_range
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import (
    LANES,
    Pack,
    greater,
    lane,
    lane_numbers,
    least,
    lesser,
    shifted,
    sunk,
    total,
    where,
    zeros,
)
from streamkern.core.sensor import kind
from streamkern.core.sensor.options import Options
from streamkern.core.sensor.repeats import last_digit
from streamkern.core.singles import narrowed
from streamkern.core.structs import copy_struct

PATIENCE, MOST_PATIENCE = 16, 24  # readings in a row that can be doubted: if they agree, and if not
FAR = 2.7  # times the noise plus the usual innovation, which makes about five deviations
SUDDEN = 6.0  # usual changes that make a step
GLITCH, REAL, NEW_LEVEL = 1.0, -1.0, -2.0  # verdicts that are imposed
_UNQUESTIONED = -8.0
_VOUCHED_FOR = 2**40  # as the count of doubted readings, it is beyond any patience
_DWARFS = 3.0  # times the range of the believed readings,
_FEWEST, _FEWEST_ALIKE = 5, 2  # if there are so many
_WILD = 100.0  # the same for one of the first readings, and the others
_THICK, _SEVERAL = 0.12, 2.0  # glitches, as a share of the readings; and lone ones among the latest jumps
_COMMON, _BY_CHANCE = 0.04, 2  # a share of glitches at which so many in a row still meet by chance
_NEARLY_ALL = LANES - 1.0  # of the latest jumps
_LAST_DIGIT = 1.25  # quanta
_SURE, _AFTERMATH = 0.5, 2  # log₂ odds, either way; and readings since a jump
_ON_A_LINE = 3.0  # of the recent readings
_STOOD, _SWELL = 20.0, 0.3  # a gap, over the one before it; and a change, likewise


@inlined
def is_in_question(tracker: Tracker) -> bool:
    """Whether any recent reading may be a glitch. The first ones come before there is a curve to leave."""
    return excursions.is_recent(tracker.excursions, tracker.count) or tracker.count <= PATIENCE


@inlined
def is_settled(tracker: Tracker) -> bool:
    """Whether a lone jump is over, and the judge was so sure that it need not be asked again."""
    jumps = tracker.excursions
    over = tracker.count > PATIENCE and tracker.count - jumps.ended >= _AFTERMATH
    return bool(over and lane(jumps.lengths, 0) == 1.0 and least(abs(tracker.recent.verdicts)) > _SURE)


@inlined
def _has_stood(tracker: Tracker) -> bool:
    """Whether a pulse swelled and then stood through a silence. It is real, though it has few readings."""
    gaps, values = tracker.recent.gaps, tracker.recent.values
    if lane(gaps, 0) <= _STOOD * lane(gaps, 1):
        return False
    onset, swell = lane(values, 2) - lane(values, 3), lane(values, 1) - lane(values, 2)
    return bool(abs(onset) > FAR * (tracker.unit + tracker.habits.scatter) and swell / onset > _SWELL)


@inlined
def open_case(
    tracker: Tracker, options: Options, innovation: float, apart: float, crowd: float, is_expected: bool
) -> None:
    """Give the newest reading its verdict, if that is not the judge's to give."""
    recent, imposed = tracker.recent, 0.0
    # Readings that lie about as far from each other as from the curve are a poor spell, and no new level.
    patience = PATIENCE if abs(innovation) > 2.0 * apart else MOST_PATIENCE
    if not options.robust or kind.is_burst(tracker.traits, options, lane(recent.values, 0)):
        imposed = REAL
    elif is_expected or tracker.doubted >= (0.5 * crowd if crowd else patience):
        imposed = NEW_LEVEL
    elif crowd:  # little is known of slow noise until a timescale has passed
        usual = (tracker.habits.usual_scatter + tracker.unit) * (1.0 + crowd / tracker.count)
        imposed = GLITCH if abs(innovation) > 2.0 * FAR * usual else REAL
    elif abs(innovation) > 2.0 * FAR * tracker.unit:  # frequent jumps swell the usual innovation
        imposed = REAL if excursions.is_usual(tracker.excursions, abs(innovation), tracker.unit) else 0.0
    recent.imposed = shifted(recent.imposed, imposed)
    if _has_stood(tracker):
        recent.imposed = where(lane_numbers() <= 2.0, NEW_LEVEL, recent.imposed)
    recent.verdicts = shifted(recent.verdicts, GLITCH if imposed > 0.0 else _UNQUESTIONED)


@inlined
def vouch(tracker: Tracker) -> None:
    """Have the doubted readings believed, and the next one too."""
    tracker.recent.imposed = where(lane_numbers() < tracker.doubted, NEW_LEVEL, tracker.recent.imposed)
    tracker.doubted = _VOUCHED_FOR
    kind.note_silence(tracker.traits, True)


@inlined
def _leaning(tracker: Tracker, changes: Pack) -> Pack:
    """Added to the judge's odds. The first jump of its size is suspect, until it swells."""
    if tracker.count <= PATIENCE:  # readings that lie close by chance make the next ones look wild
        return zeros() + REAL
    jumps = tracker.excursions
    age = tracker.count - lane(jumps.starts, 0)
    if not excursions.is_unprecedented(jumps):
        return zeros()
    if age == 0.0 and abs(lane(changes, 0)) > SUDDEN * lane(tracker.habits.variogram, 0):
        return where(lane_numbers() == 0.0, GLITCH, 0.0)
    swells = jumps.is_open and lane(jumps.peaks, 0) / lane(jumps.sizes, 0) > 1.0 + _SWELL
    return where(lane_numbers() <= age, REAL if swells else 0.0, 0.0)


@inlined
def _is_unheard_of(tracker: Tracker) -> bool:
    """Whether the newest reading begins a jump that dwarfs all that has been believed."""
    (lowest, highest), value = believed_range(tracker, 1), lane(tracker.recent.values, 0)
    begins = (
        lane(tracker.excursions.starts, 0) == tracker.count > (_FEWEST if highest > lowest else _FEWEST_ALIKE)
    )
    return bool(begins and max(value - highest, lowest - value) > _DWARFS * (highest - lowest))


@inlined
def _wild_start(tracker: Tracker, verdicts: Pack) -> Pack:
    """One of the first readings is a glitch if it is vastly further from the others than they lie apart."""
    values = tracker.recent.values
    apart = where(lane_numbers() < tracker.count, abs(values - lane(values, 0)), 0.0)
    farthest = -least(-apart)
    others = where(apart < farthest, apart, 0.0)
    is_wild = farthest > _WILD * -least(-others) > 0.0 and total(apart - others) == farthest
    return where(apart == farthest, greater(verdicts, GLITCH), verdicts) if is_wild else verdicts


@inlined
def _without_noise(tracker: Tracker, verdicts: Pack, changes: Pack) -> Pack:
    """A sudden change is doubted unless the like has been real, and a lone reading is a glitch."""
    jumps, newest = tracker.excursions, lane_numbers() == 0.0
    usual, age = lane(tracker.habits.variogram, 0), tracker.count - lane(jumps.starts, 0)
    if not excursions.holds_newest(jumps, tracker.count):
        lone = lane(jumps.lengths, 0) == 1.0 and abs(lane(jumps.sizes, 0)) > SUDDEN * usual
        return where(lane_numbers() == (age if lone else -1.0), greater(verdicts, GLITCH), verdicts)
    flows = lane(changes, 0) * lane(changes, 1) > 0.0
    sudden = abs(lane(changes, 0)) > SUDDEN * max(usual, abs(lane(changes, 1)) * flows)
    if sudden and not tracker.repeats.steps and not (age == 0.0 and excursions.has_precedent(jumps)):
        return where(newest, greater(verdicts, GLITCH), verdicts)
    return where(newest, lesser(verdicts, REAL), verdicts) if age == 0.0 else verdicts


@inlined
def _agree(tracker: Tracker, changes: Pack) -> bool:
    """Whether the recent readings go one way, or several lie on a line. Glitches that meet do neither."""
    apart = lesser(abs(changes), abs(changes - sunk(changes)))
    in_line = total(where(apart < FAR * (tracker.unit + tracker.habits.scatter), 1.0, 0.0))
    return bool(in_line >= _ON_A_LINE or abs(total(where(changes > 0.0, 1.0, -1.0))) >= LANES - 2)


@inlined
def _by_precedent(tracker: Tracker, verdicts: Pack, from_forecast: Pack, changes: Pack) -> Pack:
    """Where glitches come thick and fast, or have been long and vast, the next is one too."""
    jumps, habits, newest = tracker.excursions, tracker.habits, lane_numbers() == 0.0
    if (
        habits.glitches > (_THICK if tracker.doubted >= _BY_CHANCE else _COMMON)
        and excursions.lone_glitches(jumps) >= _SEVERAL
        and total(jumps.glitches) >= _NEARLY_ALL
        and not (tracker.doubted >= LANES - 1 and _agree(tracker, changes))
    ):
        far = where(abs(from_forecast) > 2.0 * FAR * (tracker.unit + habits.scatter), GLITCH, REAL)
        suspect = lesser(far, where(newest, GLITCH, tracker.recent.verdicts)) > 0.0
        verdicts = where(suspect, greater(verdicts, GLITCH), verdicts)
    if excursions.follows_long_glitches(jumps, tracker.unit) and kind.shows_noise(tracker.traits):
        onset = tracker.count - lane(jumps.starts, 0)
        within = where(lane_numbers() <= onset, lane_numbers(), -math.inf) > onset - lane(jumps.lengths, 0)
        verdicts = where(within, greater(verdicts, GLITCH), verdicts)
    return verdicts


@inlined
def _bounded(tracker: Tracker, verdicts: Pack, from_forecast: Pack, changes: Pack) -> Pack:
    recent, newest = tracker.recent, lane_numbers() == 0.0
    flickers = abs(from_forecast) < _LAST_DIGIT * last_digit(tracker.repeats)
    verdicts = where(flickers, lesser(verdicts, REAL), verdicts)
    if _is_unheard_of(tracker):
        verdicts = where(newest, greater(verdicts, GLITCH), verdicts)
    if _FEWEST <= tracker.count <= LANES:
        verdicts = _wild_start(tracker, verdicts)
    if least(changes) >= 0.0 or least(-changes) >= 0.0:  # nothing has gone back on the believed readings
        verdicts = where(where(newest, GLITCH, recent.verdicts) <= 0.0, lesser(verdicts, REAL), verdicts)
    verdicts = where(recent.imposed < 0.0, lesser(verdicts, REAL), verdicts)
    verdicts = where(lane_numbers() < tracker.count, where(recent.imposed > 0.0, GLITCH, verdicts), GLITCH)
    if recent.before.level_variance >= UNKNOWN and least(verdicts) > 0.0:  # something must be believed
        verdicts = where(newest, REAL, verdicts)
    return verdicts


@compiled
def review(tracker: Tracker, weights: Weights, layers: Layers, from_forecast: Pack, changes: Pack) -> None:
    """Give each recent reading a new verdict."""
    seen, blank = layers.judged, narrowed(zeros(), zeros())
    jumped = excursions.is_recent(tracker.excursions, tracker.count)
    copy_struct(seen, layers.inputs)
    seen.curve = inputs.curve(tracker, from_forecast, changes)
    seen.habits = inputs.roughness(tracker, inputs.doubts(tracker))
    layers.earlier_jumps = inputs.earlier_jumps(tracker) if jumped else blank
    layers.this_jump = inputs.this_jump(tracker) if jumped else blank
    verdicts = judge(weights, layers)
    verdicts += _leaning(tracker, changes)
    if tracker.count > LANES and not kind.shows_noise(tracker.traits):
        verdicts = _without_noise(tracker, verdicts, changes)
    verdicts = _by_precedent(tracker, verdicts, from_forecast, changes)
    tracker.recent.verdicts = _bounded(tracker, verdicts, from_forecast, changes)
    excursions.note_verdicts(tracker.excursions, tracker.count, tracker.recent.verdicts)
