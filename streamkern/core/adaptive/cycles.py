"""A short cycle, such as weekdays and weekends, fills the residuals that measure noise. But it repeats."""

import math

from streamkern.core.jit import inlined
from streamkern.core.packs import Pack, fma, lane, least, lesser, where, wide_numbers
from streamkern.core.structs import Struct, Wide, struct

_FADING = 1 / 32
_TOO_SHORT = 4.0  # readings to a period, up to which a cycle is a hum or a flicker
_JAGGED = 1.57  # as a share of the energy, the first mismatch is 1.5 for steps and 1.67 for white noise


@struct
class Cycles(Struct):
    mismatch: Wide  # half the mean squared difference between residuals 1, 2, ... readings apart
    energy: float  # the mean squared residual


@inlined
def note(cycles: Cycles, residual: float, earlier: Pack, ceiling: float) -> None:
    """`earlier` has the residuals before this one, newest first. No square counts for over `ceiling`."""
    apart = earlier - residual
    cycles.mismatch = fma(lesser(0.5 * apart * apart, ceiling) - cycles.mismatch, _FADING, cycles.mismatch)
    cycles.energy += _FADING * (min(residual * residual, ceiling) - cycles.energy)


@inlined
def unrepeated(cycles: Cycles) -> float:
    """The variance that is left from one cycle to the next; 0 if there is no cycle."""
    best = least(cycles.mismatch)
    if not best < 0.25 * cycles.energy or lane(cycles.mismatch, 0) > _JAGGED * cycles.energy:
        return 0.0
    left = max(best, 1e-3 * cycles.energy)
    short = least(where(wide_numbers() < _TOO_SHORT, cycles.mismatch, math.inf))
    return float(left) if short > 3 * left else 0.0
