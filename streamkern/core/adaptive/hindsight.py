"""Estimates of the past, by a Bryson-Frazier backward pass over the trail. It inverts no matrix."""

import math

from streamkern.core.adaptive.kalman import UNKNOWN
from streamkern.core.adaptive.trail import Outlook, Point, Revised, Revision, Trail, find, point_at
from streamkern.core.jit import compiled, inlined
from streamkern.core.structs import clear_struct

_LEAST_SHARE = 1e-4  # of the filter's variance that hindsight leaves, lest rounding take it all


@inlined
def _pass_back(carry: Revision, point: Point) -> None:
    """Add a reading to what the later ones say, and take that back over the step that led to it."""
    by_level, by_slope = carry.by_level, carry.by_slope
    m00, m01, m11 = carry.curvature, carry.mixed_curvature, carry.slope_curvature
    if point.precision:
        left, gain = point.noise * point.precision, point.covariance / point.noise
        by_level = point.innovation * point.precision + left * by_level - gain * by_slope
        m00 = point.precision + left * (left * m00 - 2.0 * gain * m01) + gain * gain * m11
        m01 = left * m01 - gain * m11
    stay, carried, spring, kept = 1.0 - point.pull, point.carried, point.spring, point.kept
    carry.by_level, carry.by_slope = stay * by_level - spring * by_slope, carried * by_level + kept * by_slope
    upper, lower = stay * m00 - spring * m01, stay * m01 - spring * m11
    carry.curvature, carry.mixed_curvature = stay * upper - spring * lower, carried * upper + kept * lower
    carry.slope_curvature = carried * (carried * m00 + 2.0 * kept * m01) + kept * kept * m11


@inlined
def _revise(carry: Revision, point: Point, later: Revised, is_newest: bool) -> tuple[float, float]:
    p00, p01 = point.variance, point.covariance
    if p00 >= UNKNOWN and not is_newest:  # nothing had been believed yet
        return later.level, later.variance
    level = point.level + p00 * carry.by_level + p01 * carry.by_slope
    learnt = p00 * (p00 * carry.curvature + 2.0 * p01 * carry.mixed_curvature) + p01 * (
        p01 * carry.slope_curvature
    )
    if not abs(level) + abs(learnt) < math.inf:
        level, learnt = point.level, 0.0
    if point.shown != point.shown:
        return level, max(p00 - learnt, _LEAST_SHARE * p00) * point.band
    beyond = (
        point.shown if point.precision or is_newest else later.level
    )  # a glitch lies between its neighbours
    return min(max(level, min(point.shown, beyond)), max(point.shown, beyond)), point.band


@compiled
def _revise_to(trail: Trail, count: int, oldest: int) -> None:
    carry, revised, mask = trail.revision[0], trail.revised, trail.mask
    if not carry.valid:
        clear_struct(carry)
        carry.valid, carry.reached = 1, count
    for index in range(carry.reached - 1, oldest - 1, -1):
        point, result = point_at(trail, index), revised[index & mask]
        result.level, result.variance = _revise(carry, point, revised[(index + 1) & mask], index == count - 1)
        _pass_back(carry, point)
    carry.reached = min(carry.reached, oldest)


@inlined
def _gap(point: Point) -> float:
    """Before a point, as the filter took it: readings with one stamp are spread out."""
    return point.carried / math.sqrt(point.kept)


@inlined
def _slope_at(trail: Trail, oldest: int, count: int, index: int) -> float:
    """That of the chord between its neighbours."""
    before, after = max(index - 1, oldest), min(index + 1, count - 1)
    span = (index - before) * _gap(point_at(trail, index)) + (after - index) * _gap(point_at(trail, after))
    rise = trail.revised[after & trail.mask].level - trail.revised[before & trail.mask].level
    return rise / span if span else 0.0


@inlined
def _between(trail: Trail, oldest: int, count: int, index: int, time: float) -> Outlook:
    """A cubic with the slopes at both ends, as far as it stays monotone."""
    old, new, later = (
        trail.revised[index & trail.mask],
        trail.revised[(index + 1) & trail.mask],
        point_at(trail, index + 1),
    )
    gap = later.time - point_at(trail, index).time
    rest, chord = (later.time - time) / gap, (new.level - old.level) / gap
    part, low, high = 1.0 - rest, min(3.0 * chord, 0.0), max(3.0 * chord, 0.0)
    leaving = min(max(_slope_at(trail, oldest, count, index), low), high) - chord
    arriving = min(max(_slope_at(trail, oldest, count, index + 1), low), high) - chord
    level = old.level + gap * part * (chord + rest * (rest * leaving - part * arriving))
    slope = chord + rest * (rest - 2.0 * part) * leaving + part * (part - 2.0 * rest) * arriving
    return level, rest * old.variance + part * new.variance + part * rest * later.diffusion, slope


@compiled
def look_back(trail: Trail, oldest: int, count: int, time: float, held: bool) -> Outlook:
    """The estimate at a time, from the points `oldest` up to `count`. NaN if it is before them all."""
    index = find(trail, oldest, count, time, trail.revision[0].near) if oldest < count else -1
    if index < oldest:
        return math.nan, math.nan, math.nan
    _revise_to(trail, count, max(index - 1, oldest))
    found = trail.revised[index & trail.mask]
    if held:
        return found.level, found.variance, 0.0
    if point_at(trail, index).time == time:
        return found.level, found.variance, _slope_at(trail, oldest, count, index)
    return _between(trail, oldest, count, index, time)
