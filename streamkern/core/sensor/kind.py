"""What kind of quantity a sensor reports, and the range that it has kept to."""

import math

from streamkern.core.jit import inlined
from streamkern.core.sensor.options import AMOUNT, AUTO, COUNTER, HELD, LEVEL, Options
from streamkern.core.sensor.repeats import Repeats, has_rested, usual_hold
from streamkern.core.structs import Struct, struct

BLOCK = 16  # readings
_JITTER_MEMORY = 256  # changes for which a small rise or fall counts as evidence of noise
_DRY_MEMORY = 2048  # readings for which a rest at 0 marks an amount
_DRY_SPELL = 3.0  # repeats of 0 that are a rest
_SHORT_BURST = 16  # readings after a 0 that are shown as they are, so that a burst keeps its total
_DWARFS = 100.0  # a burst this many times larger than all before it may be a glitch
_MOSTLY = 0.85  # of a counter's changes are rises
_LONG_HOLD = 3.0  # rows
_STUCK = 4.0  # times the square of the longest hold: a sensor that holds at all can hold for very long
_VOUCHED = 3  # silences straight after a jump that show a sensor to report on change


@struct
class Traits(Struct):
    lowest: float  # of the readings that are believed for good
    highest: float
    floor: float  # the lowest and the highest, where the stream has rested there; else infinite
    ceiling: float
    floors: int  # how many it has had of each
    ceilings: int
    rose: int  # countdowns from the latest rise and fall that were no jumps
    fell: int
    dry: int  # and from the latest rest at 0,
    zero: int  # and the latest 0
    silences: int  # that came straight after a jump, less the others
    low: float  # of all the readings in the present block of `BLOCK`,
    high: float
    earlier_low: float  # and in the one before
    earlier_high: float


@inlined
def start(traits: Traits, value: float) -> None:
    traits.lowest, traits.highest, traits.floor, traits.ceiling = math.inf, -math.inf, -math.inf, math.inf
    traits.low = traits.high = value


@inlined
def note_reading(traits: Traits, repeats: Repeats, count: int) -> None:
    value = repeats.value
    if count & (BLOCK - 1) == 0:
        traits.earlier_low, traits.earlier_high, traits.low, traits.high = (
            traits.low,
            traits.high,
            value,
            value,
        )
    traits.low, traits.high = min(traits.low, value), max(traits.high, value)
    traits.zero = _SHORT_BURST if value == 0.0 else max(traits.zero - 1, 0)
    traits.dry = _DRY_MEMORY if value == 0.0 and repeats.run >= _DRY_SPELL else max(traits.dry - 1, 0)
    if repeats.rises > _MOSTLY and repeats.changes > BLOCK:  # a counter may pause at 0
        traits.dry = 0
    if repeats.run and has_rested(repeats):
        if traits.floor != value == traits.lowest:
            traits.floor, traits.floors = value, traits.floors + 1
        if traits.ceiling != value == traits.highest:
            traits.ceiling, traits.ceilings = value, traits.ceilings + 1


@inlined
def recent_range(traits: Traits) -> tuple[float, float]:
    """Of the last 17 to 32 readings, believed or not."""
    return min(traits.low, traits.earlier_low), max(traits.high, traits.earlier_high)


@inlined
def note_jitter(traits: Traits, change: float) -> None:
    """Take a change between two believed readings that is no jump."""
    traits.rose = _JITTER_MEMORY if change > 0.0 else max(traits.rose - 1, 0)
    traits.fell = _JITTER_MEMORY if change < 0.0 else max(traits.fell - 1, 0)


@inlined
def note_silence(traits: Traits, after_jump: bool) -> None:
    traits.silences = min(traits.silences + 1, 2 * _VOUCHED) if after_jump else max(traits.silences - 1, 0)


@inlined
def shows_noise(traits: Traits) -> bool:
    return traits.rose > 0 and traits.fell > 0


@inlined
def rests_at_zero(traits: Traits, options: Options) -> bool:
    if options.kind != AUTO:
        return options.kind == AMOUNT
    return traits.dry > 0 and not (traits.lowest < 0.0 < traits.highest) and not options.wrap


@inlined
def is_burst(traits: Traits, options: Options, value: float) -> bool:
    """Whether a reading belongs to an amount, whose total a verdict of "glitch" would change."""
    if not rests_at_zero(traits, options):
        return False
    largest = traits.highest if traits.highest > 0.0 else min(traits.lowest, 0.0)
    return largest == 0.0 or 0.0 <= value / largest < _DWARFS


@inlined
def is_exact(traits: Traits, options: Options) -> bool:
    """Whether the curve goes through the readings that are believed."""
    if options.kind > LEVEL or (traits.zero and rests_at_zero(traits, options)):
        return True
    noisy = (
        traits.rose > 0 or traits.fell > 0 if options.wrap else shows_noise(traits)
    )  # a wheel may only turn
    return not options.timescale and not noisy


@inlined
def kind_of(traits: Traits, repeats: Repeats, options: Options) -> int:
    if options.kind != AUTO:
        return options.kind
    exact = not shows_noise(traits) and repeats.changes >= _DRY_SPELL
    if exact and repeats.rises > _MOSTLY and traits.lowest >= 0.0:
        return COUNTER
    if traits.silences >= _VOUCHED or (exact and usual_hold(repeats) >= _LONG_HOLD and not repeats.crossing):
        return HELD
    return AMOUNT if rests_at_zero(traits, options) and traits.lowest == 0.0 < traits.highest else LEVEL


@inlined
def is_stuck(traits: Traits, repeats: Repeats, options: Options) -> bool:
    """Whether a noisy level has stood for far longer than it ever did, and not at a limit."""
    at_limit = repeats.value in (traits.floor, traits.ceiling, options.lowest, options.highest, 0.0)
    noisy = kind_of(traits, repeats, options) == LEVEL and shows_noise(traits)
    return noisy and not at_limit and repeats.run > _STUCK * (repeats.longest + 1.0) ** 2
