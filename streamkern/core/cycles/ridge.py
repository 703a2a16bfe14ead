"""Recursive ridge regression of eight weights, as a Kalman filter in which they drift back to their prior."""

from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import LANES, Pack, fma, lane, load, store, total
from streamkern.core.structs import Run

ROWS = LANES * LANES  # the numbers in their covariance


@inlined
def noise_of(miss: float, usual_miss: float) -> float:
    """A variance that grows with the miss, which makes the fit one of absolute errors."""
    return usual_miss * (usual_miss + 1.5 * abs(miss))


@compiled
def correction(
    rows: Run[float], first: int, features: Pack, miss: float, noise: float, prior: Pack, fading: float
) -> Pack:
    """To the weights, for one case. `rows` holds their covariance less the `prior` variances."""
    spread = prior * features
    for row in range(LANES):
        spread = fma(load(rows, first + LANES * row), lane(features, row), spread)
    # The second term keeps the covariance well within double precision, even if the fit is exact.
    gain = spread * (1.0 / (total(features * (spread + 1e-8 * features)) + noise + 1e-300))
    for row in range(LANES):
        at = first + LANES * row
        store(rows, at, fma(gain, -lane(spread, row), load(rows, at)) * (1.0 - fading))
    return gain * miss
