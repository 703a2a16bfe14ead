"""What training minimises, and its derivatives by the network's outputs, for one recorded stretch.

- The squared error of the estimate, at once and with hindsight. Each is divided by the sensor's own usual
  error, which amounts to a geometric mean over sensors, and flattens out where a verdict was wrong.
- The distance of the noise from the true noise, in logarithms.
- A quantile loss, which makes the band hold the truth as often as it should.
"""

import math

import numba
import numpy as np
from filtering import advance, jitted, retreat

from streamkern.core.adaptive.steering import BAND, DAMPING, HINDSIGHT_BAND, JUMP, KINK, NOISE, PULL, SPRING
from streamkern.core.packs import LANES

OLDEST = LANES - 1
NOISES, LEVELS, SLOPES, OTHERS = range(0, 4 * LANES, LANES)  # where each group of outputs starts
NOW, LATER, MISJUDGED, MISMEASURED, BANDS = range(5)
SHARES = 1.0, 0.5, 0.0, 0.12, 0.15
_COVERED, _WIDEST = 0.968, 64.0  # real signals are rougher than most of ours, so the band leans wide
_LN2 = math.log(2)
_TETHER = 0.003  # keeps the filter's noise near the sensor's, where the other variances still have an effect
_NONE = 0.0, 0.0, 0.0


@jitted
def _model(step, factors, age):
    variance, span = step.noise * step.noise, step.spans[age]
    by_usual = 1 / step.usual_gap if step.usual_gap > 0 else 0.0
    bent, pulled = factors[OTHERS + SPRING] * span * step.known, factors[OTHERS + PULL] * span * step.known
    slowed = 1 / (1 + (0.5 * factors[OTHERS + DAMPING] + 0.25 * bent) * span)
    return (
        step.values[age],
        1.0 if step.verdicts[age] <= 0 else 0.0,
        step.centre,
        0.5 * bent * span * slowed * slowed + 0.5 * pulled / (1 + pulled),
        step.gaps[age] * slowed,
        bent * by_usual * slowed * slowed,
        slowed * slowed,
        factors[LEVELS + age] * variance * span,
        factors[SLOPES + age] * variance * by_usual * by_usual * span * slowed,
        1.0 * factors[OTHERS + JUMP],
        factors[OTHERS + KINK] * (by_usual / max(span, 1.0)) ** 2,
        factors[NOISES + age] * variance,
    )


@jitted
def _credit(step, factors, age, model, by_model, by_outputs):
    by_pull, by_carried, by_spring, by_kept, by_level, by_drift, by_jump, by_kink, by_noise = by_model
    _, _, _, _, carried, spring, kept, level, drift, jump, kink, noise = model
    span = step.spans[age]
    damped, bent, pulled = (
        0.5 * factors[OTHERS + DAMPING] * span,
        0.25 * factors[OTHERS + SPRING] * span * span * step.known,
        factors[OTHERS + PULL] * span * step.known,
    )
    sprung = by_pull * 2 * bent * kept + by_spring * spring
    slowing = (
        _LN2 * (by_carried * carried + by_drift * drift + 2 * (by_kept * kept + sprung)) / (1 + damped + bent)
    )
    by_outputs[OTHERS + DAMPING] -= slowing * damped
    by_outputs[OTHERS + SPRING] += _LN2 * sprung - slowing * bent
    by_outputs[OTHERS + PULL] += _LN2 * by_pull * 0.5 * pulled / (1 + pulled) ** 2
    by_outputs[OTHERS + KINK] += _LN2 * by_kink * kink
    by_outputs[LEVELS + age], by_outputs[SLOPES + age] = _LN2 * by_level * level, _LN2 * by_drift * drift
    by_outputs[OTHERS + JUMP] += _LN2 * by_jump * jump
    by_outputs[NOISES + age] = _LN2 * by_noise * noise + _TETHER * (factors[NOISES + age] - 1) / (
        factors[NOISES + age] + 1
    )


@jitted
def _five(row):
    return row[0], row[1], row[2], row[3], row[4]


@jitted
def _put(row, numbers):
    for index in range(len(numbers)):
        row[index] = numbers[index]


@jitted
def _error_loss(error, noise, usual):
    """The loss, and its derivative. `usual` holds the sensor's fading sum of such, their count and mean."""
    error = error if abs(error) < 1e6 * noise else 1e6 * noise
    relief = math.sqrt(1 + (error / noise) ** 2 / 9)
    soft = 2 * (error / noise) ** 2 / (1 + relief)
    usual[0], usual[1] = 0.998 * usual[0] + min(soft, 9.0), 0.998 * usual[1] + 1
    weight = 1 / usual[2]
    return weight * min(soft, 20.0), weight * 2 * error / (noise * noise * relief * (1 + soft / 20))


@jitted
def _band_loss(error, variance, factor, step):
    """Before two readings have differed there is no unit, and no factor could make the band hold."""
    missed = error * error + 1e-4 * step.true_noise**2 > 1.96**2 * variance * factor
    pushes = missed and factor < _WIDEST and step.noise > step.true_noise / _WIDEST
    return 1.0 * missed, SHARES[BANDS] * 0.5 * _LN2 * (1 - _COVERED - pushes)


@jitted
def _measure(step, factors, by_outputs, parts):
    if step.values[0] != step.values[1] or step.values[1] != step.values[OLDEST]:
        miss = math.log2(factors[OTHERS + NOISE] / max(1 / 256, min(256.0, step.true_noise / step.noise)))
        by_outputs[OTHERS + NOISE] = SHARES[MISMEASURED] * miss / math.sqrt(0.02 + miss * miss)
        parts[MISMEASURED] += abs(miss)


@numba.njit(error_model="numpy", nogil=True, fastmath={"contract"})
def _differentiate(steps, start, usual, parts):
    """Fill `by_outputs`, and add to `parts` what shows how well the network did."""
    count = len(steps)
    while count and steps[count - 1].count == 0:
        count -= 1
    parts[-1] += count
    final, terms, ahead = np.empty((count + 1, 5)), np.empty((count, 4)), np.zeros((count, 3))
    by_final, by_terms, inner = np.zeros((count, 5)), np.zeros((count, 7)), np.empty((LANES, 5))
    errors = np.zeros((2, count))
    final[0] = start
    final[0, 2] = min(final[0, 2], 1e40)
    for t in range(count):
        after, found = advance(_five(final[t]), _model(steps[t], steps[t].factors, OLDEST))
        _put(final[t + 1], after)
        _put(terms[t], found)

    # Hindsight, by the Bryson-Frazier recursion.
    a0 = a1 = m00 = m01 = m11 = 0.0
    variances = np.empty(count)
    for t in range(count - 1, -1, -1):
        (level, _, p00, p01, _), (pull, left, gain, inverse) = (
            _five(final[t + 1]),
            (terms[t, 0], terms[t, 1], terms[t, 2], terms[t, 3]),
        )
        drawn, carried, spring, kept = _model(steps[t], steps[t].factors, OLDEST)[3:7]
        errors[LATER, t] = level + p00 * a0 + p01 * a1 - steps[t].oldest_truth
        variances[t] = max(p00 - p00 * (p00 * m00 + 2 * p01 * m01) - p01 * p01 * m11, 1e-4 * p00)
        pulled = pull + left * a0 - gain * a1
        ahead[t, 0], ahead[t, 1], ahead[t, 2] = a0, a1, pulled
        a0, a1 = (1 - drawn) * pulled - spring * a1, carried * pulled + kept * a1
        n00, n01 = inverse + left * (left * m00 - 2 * gain * m01) + gain * gain * m11, left * m01 - gain * m11
        upper, lower = (1 - drawn) * n00 - spring * n01, (1 - drawn) * n01 - spring * m11
        m00, m01, m11 = (
            (1 - drawn) * upper - spring * lower,
            carried * upper + kept * lower,
            carried * (carried * n00 + 2 * kept * n01) + kept * kept * m11,
        )

    by_a0 = by_a1 = 0.0
    for t in range(count):
        step, row = steps[t], steps[t].factors
        floor = 1e-4 * step.noise * step.noise
        _measure(step, row, step.by_outputs, parts)
        moments = _five(final[t + 1])
        for age in range(OLDEST - 1, -1, -1):
            _put(inner[age], moments)
            moments, _ = advance(moments, _model(step, row, age))
        loss, by_error = _error_loss(moments[0] - step.truth, step.true_noise, usual[NOW])
        missed, step.by_outputs[OTHERS + BAND] = _band_loss(
            moments[0] - step.truth, moments[2] + floor, row[OTHERS + BAND], step
        )
        parts[NOW] += loss * usual[NOW, 2]
        parts[BANDS] += missed
        by_moments = SHARES[NOW] * by_error, 0.0, 0.0, 0.0, 0.0
        for age in range(OLDEST):
            model = _model(step, row, age)
            by_moments, by_model = retreat(_five(inner[age]), model, by_moments, _NONE)
            _credit(step, row, age, model, by_model, steps[t].by_outputs)
        _put(by_final[t], by_moments)

        by_error, (_, _, p00, p01, _), (a0, a1, pulled) = (
            0.0,
            _five(final[t + 1]),
            (ahead[t, 0], ahead[t, 1], ahead[t, 2]),
        )
        if step.count >= LANES and p00 < 1e30:
            loss, by_error = _error_loss(errors[LATER, t], step.true_noise, usual[LATER])
            parts[LATER] += loss * usual[LATER, 2]
            by_error *= SHARES[LATER]
            step.by_outputs[OTHERS + HINDSIGHT_BAND] = _band_loss(
                errors[LATER, t], variances[t] + floor, row[OTHERS + HINDSIGHT_BAND], step
            )[1]
        by_final[t, 0] += by_error
        by_final[t, 2] += by_error * a0
        by_final[t, 3] += by_error * a1
        drawn, carried, spring, kept = _model(step, row, OLDEST)[3:7]
        by_pulled = (1 - drawn) * by_a0 + carried * by_a1
        _put(
            by_terms[t],
            (
                by_pulled,
                by_pulled * a0,
                -by_pulled * a1,
                -by_a0 * pulled,
                by_a1 * pulled,
                -by_a0 * a1,
                by_a1 * a1,
            ),
        )
        by_a0, by_a1 = (
            by_pulled * terms[t, 1] + by_error * p00,
            kept * by_a1 - spring * by_a0 - by_pulled * terms[t, 2] + by_error * p01,
        )

    by_moments = 0.0, 0.0, 0.0, 0.0, 0.0
    for t in range(count - 1, -1, -1):
        model, own, extra = _model(steps[t], steps[t].factors, OLDEST), _five(by_final[t]), by_terms[t]
        summed = (
            own[0] + by_moments[0],
            own[1] + by_moments[1],
            own[2] + by_moments[2],
            own[3] + by_moments[3],
            own[4] + by_moments[4],
        )
        by_moments, by = retreat(_five(final[t]), model, summed, (extra[0], extra[1], extra[2]))
        _credit(
            steps[t],
            steps[t].factors,
            OLDEST,
            model,
            (by[0] + extra[3], by[1] + extra[4], by[2] + extra[5], by[3] + extra[6], *by[4:]),
            steps[t].by_outputs,
        )
    for which in NOW, LATER:
        usual[which, 2] = (usual[which, 0] + 2) / (usual[which, 1] + 10) + 0.003


@numba.njit(error_model="numpy", nogil=True)
def differentiate(steps, starts, usual, parts):
    for sensor in range(len(steps)):
        _differentiate(steps[sensor], starts[sensor], usual[sensor], parts)
