"""The window's total weight and roughness, kept without ever subtracting.

The older points hold sums from themselves onward, made in one sweep when the last such point has left. The
newer ones share a plain running sum.
"""

from streamkern.core.jit import compiled, inlined
from streamkern.core.structs import Run, Struct, struct
from streamkern.core.window import Window, slot_of


@struct
class Totals(Struct):
    older: int
    newer_weight: float
    newer_roughness: float
    weight_onward: Run[float]
    roughness_onward: Run[float]


@compiled
def sum_afresh(totals: Totals, window: Window) -> None:
    weight, roughness, following = 0.0, 0.0, window.y[slot_of(window, max(window.count - 1, 0))]
    for age in range(window.count - 1, -1, -1):
        slot = slot_of(window, age)
        change, following = window.y[slot] - following, window.y[slot]
        weight += window.w[slot]
        roughness += change * change
        totals.weight_onward[slot], totals.roughness_onward[slot] = weight, roughness
    totals.older, totals.newer_weight, totals.newer_roughness = window.count, 0.0, 0.0


@inlined
def after_push(totals: Totals, window: Window, slot: int) -> None:
    if window.count == 1:
        sum_afresh(totals, window)
    else:
        change = window.y[slot] - window.y[slot_of(window, window.count - 2)]
        totals.newer_weight += window.w[slot]
        totals.newer_roughness += change * change


@inlined
def after_pop(totals: Totals, window: Window) -> None:
    totals.older -= 1
    if totals.older == 0:
        sum_afresh(totals, window)


@inlined
def window_weight(totals: Totals, window: Window) -> float:
    return totals.weight_onward[window.first] + totals.newer_weight


@inlined
def successive_variance(totals: Totals, window: Window) -> float:
    """Half the mean squared difference between targets that arrived one after the other."""
    return (totals.roughness_onward[window.first] + totals.newer_roughness) / (2 * max(window.count - 1, 1))
