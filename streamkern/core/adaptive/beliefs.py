"""Estimates from the trail of beliefs: forecasts, and hindsight by a Rauch-Tung-Striebel backward pass."""

import math

from streamkern.core.adaptive.bank import Belief
from streamkern.core.jit import compiled, inlined
from streamkern.core.structs import Run, Struct, struct

Outlook = tuple[float, float, float]  # a level, its variance, and a slope


@struct
class Revised(Struct):
    level: float
    variance: float
    slope: float


@struct
class Revision(Struct):
    """How far the backward pass has got since the trail last changed."""

    valid: int
    reached: int
    covariance: float
    slope_variance: float
    cursor: int


@struct
class Trail(Struct):
    """A ring of the beliefs after each reading that the bank took in."""

    mask: int
    beliefs: Run[Belief]
    revised: Run[Revised]
    revision: Run[Revision]


@inlined
def extrapolate(belief: Belief, time: float) -> tuple[float, float]:
    """The level on the belief's straight line, and its variance."""
    ahead = time - belief.time
    from_slope = belief.slope_variance + abs(ahead) * belief.slope_diffusion * (1 / 3)
    variance = (
        belief.level_variance
        + ahead * (2 * belief.covariance + ahead * from_slope)
        + abs(ahead) * belief.level_diffusion
    )
    return belief.level + ahead * belief.slope, max(variance, 0.0)


@inlined
def _persistence(slope: float, diffusion: float, span: float) -> float:
    """The share of a span that a slope can be trusted for: it is soon changed by as much as its own size."""
    spans = span * diffusion / (slope * slope + 1e-300)
    return 1 / math.sqrt(1 + spans * spans)


@inlined
def forecast(belief: Belief, time: float) -> Outlook:
    if time == belief.time:
        return belief.level, belief.level_variance + belief.doubt, belief.slope
    share = _persistence(belief.slope, belief.slope_diffusion, time - belief.time)
    level = belief.level + (time - belief.time) * share * belief.slope
    return level, extrapolate(belief, time)[1] + belief.doubt, belief.slope * share * share * share


@compiled
def _revise_one(trail: Trail, revision: Revision) -> None:
    index = revision.reached - 1
    old, new = trail.beliefs[index & trail.mask], trail.beliefs[(index + 1) & trail.mask]
    known, result, gap = (
        trail.revised[(index + 1) & trail.mask],
        trail.revised[index & trail.mask],
        new.time - old.time,
    )
    # c: covariances of the old state with the new; n: of the new with itself.
    c00, c10 = old.level_variance + gap * old.covariance, old.covariance + gap * old.slope_variance
    c01, c11, drift = old.covariance, old.slope_variance, new.slope_diffusion * gap
    n00 = c00 + gap * (c10 + new.level_diffusion + drift * gap * (1 / 3))
    n01, n11 = c10 + 0.5 * drift * gap, c11 + drift
    by_level, by_slope = 1 / max(n00, 1e-300), 1 / max(n11, 1e-300)
    to_slope, to_level = n01 * by_level, n01 * by_slope
    unshared = 1 / max(1 - to_slope * to_level, 1e-9)
    j00, j01 = (c00 - c01 * to_level) * by_level * unshared, (c01 - c00 * to_slope) * by_slope * unshared
    j10, j11 = (c10 - c11 * to_level) * by_level * unshared, (c11 - c10 * to_slope) * by_slope * unshared
    above, steeper = known.level - old.level - gap * old.slope, known.slope - old.slope
    d00, d01, d11 = known.variance - n00, revision.covariance - n01, revision.slope_variance - n11
    level, slope = old.level + j00 * above + j01 * steeper, old.slope + j10 * above + j11 * steeper
    variance = old.level_variance + j00 * (j00 * d00 + 2 * j01 * d01) + j01 * j01 * d11
    covariance = old.covariance + j00 * (j10 * d00 + j11 * d01) + j01 * (j10 * d01 + j11 * d11)
    slope_variance = old.slope_variance + j10 * (j10 * d00 + 2 * j11 * d01) + j11 * j11 * d11
    if not (variance >= 0.0 and abs(level) + abs(slope) + variance + abs(slope_variance) < math.inf):
        level, slope, variance = old.level, old.slope, old.level_variance
        covariance, slope_variance = old.covariance, old.slope_variance
    result.level, result.slope, result.variance = level, slope, variance
    revision.covariance, revision.slope_variance, revision.reached = covariance, slope_variance, index


@inlined
def _between(old: Revised, new: Revised, later: Belief, gap: float, part: float) -> Outlook:
    """A cubic where the slopes say how the level got across, and a straight line where they do not."""
    rest, chord = 1 - part, (new.level - old.level) / gap
    curved, straight = later.slope_diffusion * gap * gap * gap, later.level_diffusion * gap
    trust = _persistence(max(abs(old.slope), abs(new.slope)), later.slope_diffusion, gap)
    bend = trust * curved / (curved + 12 * straight + 1e-300) if curved < math.inf else 0.0
    level = old.level + gap * part * (
        chord + bend * rest * (rest * (old.slope - chord) - part * (new.slope - chord))
    )
    variance = (
        rest * old.variance + part * new.variance + part * rest * (straight + curved * (part * rest) ** 2 / 3)
    )
    return level, variance + later.doubt, rest * old.slope + part * new.slope


@compiled
def look_back(trail: Trail, oldest: int, count: int, time: float) -> Outlook:
    """The estimate at a time before the newest of `count` beliefs, using all from the index `oldest` on."""
    revision, beliefs, mask = trail.revision[0], trail.beliefs, trail.mask
    if not revision.valid:
        newest, revised = beliefs[(count - 1) & mask], trail.revised[(count - 1) & mask]
        revised.level, revised.variance, revised.slope = newest.level, newest.level_variance, newest.slope
        revision.covariance, revision.slope_variance = newest.covariance, newest.slope_variance
        revision.valid, revision.reached, revision.cursor = 1, count - 1, count - 1
    index = revision.cursor
    while beliefs[index & mask].time <= time:
        index += 1
    while index >= oldest and beliefs[index & mask].time > time:
        index -= 1
    revision.cursor = max(index, oldest)
    while revision.reached > revision.cursor:
        _revise_one(trail, revision)
    found, start = trail.revised[revision.cursor & mask], beliefs[revision.cursor & mask]
    if index < oldest:
        newest = beliefs[(count - 1) & mask]
        _, as_far_ahead = extrapolate(newest, newest.time + start.time - time)
        return math.nan if oldest else found.level, found.variance + as_far_ahead, 0.0
    if start.time == time:
        return found.level, found.variance + start.doubt, found.slope
    later = beliefs[(index + 1) & mask]
    gap = later.time - start.time
    return _between(found, trail.revised[(index + 1) & mask], later, gap, (time - start.time) / gap)
