"""The usual filters and smoothers, each over a grid of its settings."""

import numba
import numpy as np
from scipy import ndimage, signal
from whittaker_eilers import WhittakerSmoother


@numba.njit(cache=True)
def ewma(times, readings, time_constant):
    out, weighted, weight = np.empty_like(readings), 0.0, 0.0
    for i in range(len(times)):
        keep = np.exp(-(times[i] - times[max(i - 1, 0)]) / time_constant)
        weighted, weight = keep * weighted + readings[i], keep * weight + 1
        out[i] = weighted / weight
    return out


@numba.njit(cache=True)
def kalman(times, readings, acceleration):
    """Constant velocity, with the measurement noise as the unit of variance."""
    out, x, v, pxx, pxv, pvv = np.empty_like(readings), readings[0], 0.0, 1e3, 0.0, 1.0
    for i in range(len(times)):
        dt = times[i] - times[max(i - 1, 0)]
        x += v * dt
        pxx += 2 * dt * pxv + dt * dt * pvv + acceleration * dt**3 / 3
        pxv += dt * pvv + acceleration * dt * dt / 2
        pvv += acceleration * dt
        gain_x, gain_v, error = pxx / (pxx + 1), pxv / (pxx + 1), readings[i] - x
        x, v = x + gain_x * error, v + gain_v * error
        pxx, pxv, pvv = gain_x, gain_v, pvv - gain_v * pxv
        out[i] = x
    return out


@numba.njit(cache=True)
def one_euro(times, readings, min_cutoff, beta, derivative_cutoff):
    out, x, speed = readings.copy(), readings[0], 0.0
    for i in range(1, len(times)):
        dt = times[i] - times[i - 1]
        speed += ((readings[i] - x) / dt - speed) / (1 + 1 / (2 * np.pi * derivative_cutoff * dt))
        x += (readings[i] - x) / (1 + 1 / (2 * np.pi * (min_cutoff + beta * abs(speed)) * dt))
        out[i] = x
    return out


def rolling_median(times, readings, width):
    return ndimage.median_filter(readings, width, mode="nearest", origin=(width - 1) // 2)


def causal(stream):
    """Every setting of every filter that does not look ahead, as (name, estimates)."""
    data = stream.times, stream.readings
    for constant in np.geomspace(0.2, 500, 36):
        yield f"EWMA {constant:.3g}", ewma(*data, constant)
    for acceleration in np.geomspace(1e-11, 10, 49):
        yield f"Kalman {acceleration:.3g}", kalman(*data, acceleration)
    for cutoff in np.geomspace(1e-4, 0.3, 14):
        for beta in np.geomspace(1e-3, 10, 13):
            for derivative in 0.003, 0.01, 0.03, 0.1, 1.0:
                yield (
                    f"1-euro {cutoff:.3g} {beta:.3g} {derivative}",
                    one_euro(*data, cutoff, beta, derivative),
                )
    for width in _odd_widths(301):
        yield f"median {width}", rolling_median(*data, width)


def _odd_widths(most):
    return sorted({int(width) | 1 for width in np.geomspace(3, most, 28)})


def two_sided(stream):
    """The same for smoothers that see the whole stream."""
    times, readings = stream.times, stream.readings
    whittaker = WhittakerSmoother(1.0, 2, len(times), x_input=(times + 1e-3 * np.arange(len(times))).tolist())
    for penalty in np.geomspace(1e-2, 1e10, 37):
        whittaker.update_lambda(penalty)
        yield f"Whittaker {penalty:.3g}", np.array(whittaker.smooth(readings.tolist()))
    for width in _odd_widths(1501):
        yield f"Gaussian {width / 6:.3g}", ndimage.gaussian_filter1d(readings, width / 6)
        yield f"median {width}", ndimage.median_filter(readings, width, mode="nearest")
        for order in 2, 4:
            if width > order:
                yield f"Savitzky-Golay {width} {order}", signal.savgol_filter(readings, width, order)


def errors(stream, filters):
    """Each setting's error against the truth."""
    return np.nan_to_num([stream.error(estimates) for _, estimates in filters(stream)], nan=np.inf)
