"""Whether this stream's surprises have lasted, by their size: the evidence on heavy tails and rough signals.

A surprise is an innovation over the usual one. Its outcome is 1 if the next reading stays as far from the
forecast, and −1 if it is back.
"""

from streamkern.core.jit import inlined
from streamkern.core.packs import Pack, constant, fma, greater, lane_numbers, total, zeros
from streamkern.core.singles import doubles, log2, narrowed
from streamkern.core.structs import Lanes, Struct, struct

_SMALLEST, _LARGEST = 1.4, 16.0  # the surprises of the first and the last lane. Each is √2 times the last
_OVERLAP = 1.5  # lanes
# Large surprises are rare, so each counts for more.
_rates = constant([0.03, 0.06, 0.12, 0.2, 0.2, 0.2, 0.2, 0.2])
_LEAST_OUTCOME, _MOST_OUTCOME = -1.5, 2.0
_first_lanes = doubles(0)


@struct
class Precedents(Struct):
    outcomes: Lanes  # a fading mean for each size
    innovation: float  # the latest
    surprise: float


@inlined
def _likeness(surprise: float) -> Pack:
    """How far a surprise belongs to each lane."""
    size = zeros() + min(surprise, _LARGEST) * (1 / _SMALLEST)
    place = 2.0 * _first_lanes(log2(narrowed(size, size)))
    return greater(1.0 - abs(lane_numbers() - place) * (1 / _OVERLAP), 0.0)


@inlined
def note(precedents: Precedents, innovation: float, usual: float, change: float) -> tuple[float, float]:
    """Take a reading, and its change from the last beyond the slope.

    Returns what has come of surprises like its own, and of those like the last one's.
    """
    earlier = _likeness(precedents.surprise)
    if precedents.innovation:
        outcome = min(max(1.0 + 2.0 * change / precedents.innovation, _LEAST_OUTCOME), _MOST_OUTCOME)
        precedents.outcomes = fma(earlier * _rates(), outcome - precedents.outcomes, precedents.outcomes)
    precedents.innovation, precedents.surprise = innovation, abs(innovation) / usual
    return total(_likeness(precedents.surprise) * precedents.outcomes), total(earlier * precedents.outcomes)


@inlined
def forget_like(precedents: Precedents, surprise: float) -> None:
    """A jump that the cycles expect is no evidence about one that they do not."""
    precedents.outcomes *= 1.0 - _likeness(surprise)
    precedents.innovation = 0.0
