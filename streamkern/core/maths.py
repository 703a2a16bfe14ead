"""Elementary functions on packs."""

import math

from streamkern.core.jit import inlined
from streamkern.core.packs import Pack, fma, greater, low_bits_as_exponent, where

# Kernel values below exp(-FADED) of their peak count as zero, which also keeps slow subnormals out.
FADED = 100.0

_LOG2_E = 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves the nearest integer, as a biased exponent, in the low bits


@inlined
def decay(x: Pack) -> Pack:
    """exp(−x) for x ≥ 0, within two units in the last place; 0 past `FADED`."""
    exponent = greater(-x, -FADED)
    rounded = fma(exponent, _LOG2_E, _ROUNDER)
    twos = rounded - _ROUNDER
    r = fma(twos, -_LN2_LOW, fma(twos, -_LN2_HIGH, exponent))
    r2 = r * r
    r4 = r2 * r2
    low = fma(fma(r, 1 / 120, 1 / 24), r2, fma(r, 1 / 6, 1 / 2))
    middle = fma(fma(r, 1 / 362880, 1 / 40320), r2, fma(r, 1 / 5040, 1 / 720))
    high = fma(r2, 1 / 479001600, fma(r, 1 / 39916800, 1 / 3628800))
    series = 1.0 + fma(fma(fma(high, r4, middle), r4, low), r2, r)
    return where(x < FADED, series * low_bits_as_exponent(rounded), 0.0)
