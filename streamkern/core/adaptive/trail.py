"""What the filter made of each reading, kept for hindsight."""

from streamkern.core.jit import inlined
from streamkern.core.statuses import OK, OUTLIER, STEP
from streamkern.core.structs import Run, Struct, struct

Outlook = tuple[float, float, float]  # a level, its variance, and a slope


@struct
class Point(Struct):
    """The level after one reading, and the step that led to it."""

    time: float
    level: float
    variance: float
    covariance: float  # with the slope
    innovation: float
    precision: float  # of the innovation; 0 for a glitch
    noise: float
    pull: float
    carried: float
    spring: float
    kept: float
    diffusion: float
    shown: float  # the reading, if the curve goes through it; else NaN
    band: float  # the variance that hindsight reports: over the filter's, or as it is if `shown`
    far: float  # an innovation that would be a step


@struct
class Revised(Struct):
    level: float
    variance: float


@struct
class Revision(Struct):
    """How far the backward pass has got since the trail last changed, and what it carries."""

    valid: int
    reached: int
    near: int  # the point at which a search for a time starts
    by_level: float  # the slope of the later readings' log likelihood
    by_slope: float
    curvature: float  # and its curvature, by level and level, level and slope, slope and slope
    mixed_curvature: float
    slope_curvature: float


@struct
class Trail(Struct):
    """A ring of the latest points."""

    mask: int
    first: int  # the filter's count when it was last given a state from elsewhere
    points: Run[Point]
    revised: Run[Revised]
    revision: Run[Revision]


@inlined
def point_at(trail: Trail, index: int) -> Point:
    return trail.points[index & trail.mask]


@inlined
def find(trail: Trail, oldest: int, count: int, time: float, near: int) -> int:
    """The last point up to a time, or `oldest` − 1. Of several at that very time, `near` if it is one."""
    index = max(min(near, count - 1), oldest)
    if point_at(trail, index).time != time:
        while index + 1 < count and point_at(trail, index + 1).time <= time:
            index += 1
        while index >= oldest and point_at(trail, index).time > time:
            index -= 1
    return index


@inlined
def _has_jumped(point: Point) -> bool:
    return point.precision != 0.0 and abs(point.innovation) > point.far


@inlined
def status_at(trail: Trail, oldest: int, index: int) -> int:
    """A step is the first of the believed readings that are far from their forecasts."""
    point = point_at(trail, index)
    if _has_jumped(point) and index > oldest and not _has_jumped(point_at(trail, index - 1)):
        return STEP
    return OK if point.precision else OUTLIER
