"""The filter's step again, with its derivatives. `before` and `after` are the five moments of a posterior."""

import numba

from streamkern.core.adaptive.kalman import ORDINARY

jitted = numba.njit(error_model="numpy", nogil=True, fastmath={"contract"}, inline="always")


@jitted
def _terms(before, model):
    level, slope, p00, p01, p11 = before
    value, believed, centre, pull, carried, spring, kept, diffusion, drift, jump, kink, noise = model
    stay, away = 1 - pull, level - centre
    with_level, with_slope = stay * p00 + carried * p01, stay * p01 + carried * p11
    p00, p01, p11 = (
        stay * with_level + carried * with_slope + diffusion + drift * carried * carried * (1 / 3),
        kept * with_slope - spring * with_level + 0.5 * drift * carried,
        kept * (kept * p11 - 2 * spring * p01) + spring * spring * p00 + drift,
    )
    innovation = value - (level - pull * away + carried * slope)
    excess = believed * max(innovation * innovation - ORDINARY * (p00 + noise), 0.0)
    p00, p01, p11 = (
        p00 + excess * (jump + kink * carried * carried),
        p01 + excess * kink * carried,
        p11 + excess * kink,
    )
    precision = believed / (p00 + noise)
    return (
        p00,
        p01,
        p11,
        innovation,
        excess,
        precision,
        noise * precision + (1 - believed),
        kept * slope - spring * away,
    )


@jitted
def advance(before, model):
    """The posterior after a reading, and the terms that hindsight needs."""
    p00, p01, p11, innovation, _, precision, left, slope = _terms(before, model)
    gain = p01 * precision
    after = (
        model[0] - left * innovation,
        slope + gain * innovation,
        p00 * left,
        p01 * left,
        abs(p11 - p01 * gain),
    )
    return after, (innovation * precision, left, gain, precision)


@jitted
def retreat(before, model, by_after, by_terms):
    """From derivatives by what `advance` gives, those by `before` and by the last nine of `model`."""
    p00, p01, _, innovation, excess, precision, left, _ = _terms(before, model)
    (
        (level, slope, old00, old01, old11),
        (_, _, centre, pull, carried, spring, kept, _, drift, jump, kink, noise),
    ) = before, model
    (by_level, by_slope, by_00, by_01, by_11), (by_weighted, by_left, by_gain) = by_after, by_terms
    by_left += by_00 * p00 + by_01 * p01 - by_level * innovation
    by_gain += by_slope * innovation - by_11 * p01
    by_innovation = (by_slope * p01 + by_weighted) * precision - by_level * left
    by_total = -(by_left * noise + by_gain * p01 + by_weighted * innovation) * precision * precision
    by_00, by_01 = by_00 * left + by_total, by_01 * left + (by_gain - by_11 * p01) * precision
    by_noise, by_kick = by_left * precision + by_total, carried * (by_00 * carried + by_01) + by_11
    by_jump, by_kink, by_carried = (
        by_00 * excess,
        by_kick * excess,
        excess * kink * (2 * carried * by_00 + by_01),
    )
    if excess > 0:
        by_excess = by_00 * jump + by_kick * kink
        by_innovation += 2 * innovation * by_excess
        by_00, by_noise = by_00 - ORDINARY * by_excess, by_noise - ORDINARY * by_excess
    by_drift = carried * (by_00 * carried * (1 / 3) + 0.5 * by_01) + by_11
    # With F the transition, P the old covariance and A the derivative by the new one: 2 A F P, and Fᵀ A F.
    stay, away, half = 1 - pull, level - centre, 0.5 * by_01
    af00, af01 = by_00 * stay - half * spring, by_00 * carried + half * kept
    af10, af11 = half * stay - by_11 * spring, half * carried + by_11 * kept
    by_pull = by_innovation * away - 2 * (af00 * old00 + af01 * old01)
    by_carried += (
        2 * (af00 * old01 + af01 * old11) + drift * (by_00 * carried * (2 / 3) + half) - by_innovation * slope
    )
    by_spring = -by_slope * away - 2 * (af10 * old00 + af11 * old01)
    by_kept = by_slope * slope + 2 * (af10 * old01 + af11 * old11)
    by_before = (
        -by_innovation * stay - by_slope * spring,
        by_slope * kept - by_innovation * carried,
        stay * af00 - spring * af10,
        2 * (stay * af01 - spring * af11),
        carried * af01 + kept * af11,
    )
    return by_before, (by_pull, by_carried, by_spring, by_kept, by_00, by_drift, by_jump, by_kink, by_noise)
