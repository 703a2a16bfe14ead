"""How far the readings move as only a signal does, which correlated noise must not explain away."""

from streamkern.core.jit import inlined
from streamkern.core.packs import WIDE, constant, fma, lane, shifted, total
from streamkern.core.structs import Struct, Wide, struct

_MOST_CORRELATION = 0.8
_NEAR = 4  # lags at which noise may echo too
_far_shares = constant((lag > _NEAR) / (WIDE - _NEAR) for lag in range(1, WIDE + 1))


@struct
class Rhythm(Struct):
    directions: Wide  # of the latest changes, newest first: 1, 0 or -1
    echoes: Wide  # from -1 to 1: how far changes 1, 2, ... readings apart have lately gone the same way


@inlined
def note(rhythm: Rhythm, change: float, fading: float) -> None:
    direction = float((change > 0) - (change < 0))
    rhythm.echoes = fma(fma(rhythm.directions, direction, -rhythm.echoes), fading, rhythm.echoes)
    rhythm.directions = shifted(rhythm.directions, direction)


@inlined
def most_correlation(rhythm: Rhythm, fading: float) -> float:
    """A bound on the noise's correlation. AR(1) noise turns back more often than not, and soon forgets."""
    far = _far_shares() * rhythm.echoes
    trend = total(far)  # which echoes alike at every lag
    oscillation = total(far * rhythm.echoes) - trend * trend - fading  # chance alone gives about `fading`
    flow, bend = lane(rhythm.echoes, 0), lane(rhythm.echoes, 1) - trend
    return min(_MOST_CORRELATION, 1.6 - 3 * flow, 1.2 - 4 * bend, 1.4 - 60 * oscillation)
