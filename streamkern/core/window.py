"""The sliding window: a ring of points in arrival order, and the watch on when to tune again."""

import math

from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import LANES, fma, load, total, zeros
from streamkern.core.structs import Run, Struct, struct

LARGEST = 1e100  # squares and sums of squares of anything smaller stay finite
LIGHTEST, HEAVIEST = 1e-50, 1e50  # weights
HEADROOM = 16  # points that can be learnt between two chances to grow
COLLAPSE = 1 / 256  # a running sum that shrinks by this much has lost digits to subtraction
WATCHED_EVERY = 8
_FAINT = 1e-6  # of the mean weight: such a target may be far from the rest, and cost their digits


@struct
class Window(Struct):
    """An empty slot has weight 0. A pack of slots is always empty, so the ring's ends never share one."""

    limit: int
    span: float
    features: int
    capacity: int
    first: int
    count: int
    crowded: int  # the count at which the ring must grow
    seen: int
    behind: int  # points in a row that were over a span before the oldest
    tuning_due: int  # in points seen
    watching: int
    usual_error: float  # a running mean of log |prediction error|
    errors_seen: int
    rise: float  # cumulative sums of departures from it, up and down
    fall: float
    drifted: int
    x: Run[float]  # features × capacity
    y: Run[float]
    w: Run[float]
    t: Run[float]
    point: Run[float]  # the features being learnt or asked about


@inlined
def slot_of(window: Window, age: int) -> int:
    """The slot of the point with `age` older ones before it."""
    slot = window.first + age
    return slot - window.capacity if slot >= window.capacity else slot


@inlined
def packs_from(window: Window, age: int) -> tuple[int, int]:
    """The first slot of the pack that holds a point, and the number of packs from there to the newest."""
    slot = slot_of(window, age)
    return slot & -LANES, ((slot & (LANES - 1)) + window.count - age + LANES - 1) >> 3


@inlined
def next_pack(start: int, capacity: int) -> int:
    return 0 if start + LANES == capacity else start + LANES


@compiled
def push(window: Window, y: float, w: float, t: float) -> int:
    """Add `window.point` as the newest point, and return its slot."""
    slot = slot_of(window, window.count)
    for feature in range(window.features):
        window.x[feature * window.capacity + slot] = window.point[feature]
    window.y[slot], window.w[slot], window.t[slot] = y, w, t
    window.behind = window.behind + 1 if window.t[window.first] - t > window.span else 0
    window.count += 1
    window.seen += 1
    return slot


@inlined
def overdue(window: Window, now: float) -> bool:
    # An oldest point with a time from the future would otherwise keep all the others in.
    age = now - window.t[window.first]
    return window.count > window.limit or (abs(age) if window.behind >= 3 else age) > window.span


@inlined
def pop(window: Window) -> None:
    window.w[window.first] = 0.0
    window.first = slot_of(window, 1)
    window.count -= 1


@compiled
def recall(window: Window, slot: int) -> None:
    """Make a stored point the one in hand."""
    for feature in range(window.features):
        window.point[feature] = window.x[feature * window.capacity + slot]


@inlined
def _mean_from(window: Window, reference: float) -> tuple[float, float]:
    mass, excess = zeros(), zeros()
    for start in range(0, window.capacity, LANES):
        mass += load(window.w, start)
        excess = fma(load(window.w, start), load(window.y, start) - reference, excess)
    return reference + float(total(excess) / total(mass)), float(total(mass))


@compiled
def weighted_mean(window: Window) -> float:
    # Measured from one of the targets, so that a constant's mean is that constant.
    mean, mass = _mean_from(window, window.y[window.first])
    age = 0
    while window.w[slot_of(window, age)] * window.count < _FAINT * mass:
        age += 1
    return _mean_from(window, window.y[slot_of(window, age)])[0] if age else mean


@compiled
def _stand_in(window: Window, feature: int) -> float:
    """What an absent feature counts as: 0 if it has only been 0 or 1, or else its mean."""
    column = feature * window.capacity
    reference, excess, indicator = window.x[column + window.first], 0.0, True
    for age in range(window.count):
        value = window.x[column + slot_of(window, age)]
        excess += value - reference
        indicator &= (value == 0.0) | (value == 1.0)
    return 0.0 if indicator else reference + excess / window.count


@compiled
def complete_point(window: Window) -> bool:
    """Fill in the absent (NaN) features of the point in hand. False if one is too large to use."""
    for feature in range(window.features):
        value = window.point[feature]
        if value != value and window.count == 0:
            window.point[feature] = 0.0
        elif value != value:
            window.point[feature] = _stand_in(window, feature)
        elif abs(value) > LARGEST:
            return False
    return True


@inlined
def is_watched(window: Window) -> bool:
    """Whether the next point is one whose prediction error goes to `watch`."""
    return window.watching != 0 and window.seen % WATCHED_EVERY == 0 and window.count > 0


@compiled
def watch(window: Window, error: float) -> None:
    """Bring tuning forward if prediction errors have changed size (a two-sided CUSUM test)."""
    size = math.log(abs(error) + 1e-300)
    window.errors_seen = min(window.errors_seen + 1, 64)
    departure = size - window.usual_error
    window.usual_error += departure / window.errors_seen
    departure = max(-3.0, min(3.0, departure))
    window.rise = max(0.0, window.rise + departure - 0.4)
    window.fall = max(0.0, window.fall - departure - 0.5)
    if window.rise > 6.0 or window.fall > 9.0:
        window.rise, window.fall, window.errors_seen = 0.0, 0.0, 0
        window.drifted = 1
        window.tuning_due = min(window.tuning_due, window.seen + 4 * WATCHED_EVERY)


@inlined
def is_due_for_maintenance(window: Window) -> bool:
    """Whether Python must grow the ring or tune before more is learnt."""
    return window.count >= window.crowded or window.seen >= window.tuning_due
