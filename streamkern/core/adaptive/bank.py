"""The members as one estimate: an interacting multiple-model filter that learns how the stream switches.

Before each reading a little weight leaves every member and enters the others, carrying its state along, so a
slow member picks up where a fast one has got to. Then each is weighted by how well it predicts the reading.
"""

from streamkern.core.adaptive import members, rhythm
from streamkern.core.adaptive.members import MEMBERS, Filters, has_slope
from streamkern.core.adaptive.rhythm import Rhythm
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import WIDE, Pack, constant, fma, greater, lesser, sqrt, total, wide_zeros
from streamkern.core.structs import Struct, Wide, struct

_entering = [member.entering * member.speed**0.2 for member in MEMBERS]
_entry_shares = constant(share / sum(_entering) for share in _entering)
_leaving_rates = constant(0.004 * member.leaving * member.speed**0.3 for member in MEMBERS)
_least_rates = constant(0.11 * member.fleeting for member in MEMBERS)
_lasting = constant(not member.fleeting for member in MEMBERS)
_unhurried = constant(member.noise == 1.0 and not member.fleeting for member in MEMBERS)


@struct
class Bank(Struct):
    """Levels are measured from the bank's own estimate."""

    filters: Filters
    rhythm: Rhythm
    weight: Wide
    usage: Wide  # each member's share of past switches
    switches: Wide  # more than expected, on the paths that end in each member
    switching: float  # multiplies every leaving rate
    correlation: float  # of successive noise
    tails: float  # how often a reading has lately been over 2.5 deviations off
    last_reading: float
    last_surprise: float
    earlier_surprise: float  # a fading mean of those before it
    readings: float


@struct
class Belief(Struct):
    """The members merged into one Gaussian, with the diffusions that led up to it."""

    time: float
    level: float
    slope: float
    level_variance: float
    covariance: float
    slope_variance: float
    level_diffusion: float
    slope_diffusion: float
    doubt: float  # widens the band: what a rough member takes for signal may be noise after all


@inlined
def colour(bank: Bank) -> float:
    """The noise variance over what three-point residuals show of it."""
    return 3 / ((1 - bank.correlation) * (3 - bank.correlation))


@compiled
def start(bank: Bank, noise: float) -> None:
    """Know nothing but one reading, yet keep what has been learnt about the stream."""
    if bank.switching == 0.0:
        bank.usage, bank.switching = _entry_shares(), 0.36
    filters, zero = bank.filters, wide_zeros()
    filters.level, filters.slope, filters.covariance, bank.switches = zero, zero, zero, zero
    filters.level_variance = zero + noise
    filters.slope_variance = has_slope() * (0.1 + members.slope_diffusions())
    bank.weight, bank.last_reading, bank.last_surprise = zero + 1 / WIDE, 0.0, 0.0


@inlined
def rescale(bank: Bank, value: float, time: float) -> None:
    """Change units. A revised noise revises the variances with it, unless it has plainly grown."""
    filters = bank.filters
    if 0.01 < value < 0.7:
        filters.level_variance *= value * value
        filters.covariance *= value * value
        filters.slope_variance *= value * value
    bank.last_reading *= value
    filters.level *= value
    filters.slope *= value * time
    filters.covariance *= time
    filters.slope_variance *= time * time


@inlined
def loosen(bank: Bank, square: float) -> None:
    """Allow for a jump of this size squared, after which any member may be right."""
    bank.filters.level_variance += square
    bank.weight = fma(bank.weight, 0.75, 0.25 / WIDE)


@inlined
def _moments(filters: Filters, weight: Pack, scale: float) -> tuple[float, float, float, float, float]:
    """The mean and covariance of the members' mixture, given 1 / the sum of its weights."""
    level, slope = total(weight * filters.level) * scale, total(weight * filters.slope) * scale
    above, steeper = filters.level - level, filters.slope - slope
    return (
        level,
        slope,
        total(weight * fma(above, above, filters.level_variance)) * scale,
        total(weight * fma(above, steeper, filters.covariance)) * scale,
        total(weight * fma(steeper, steeper, filters.slope_variance)) * scale,
    )


@inlined
def _switch(bank: Bank, rate: Pack) -> None:
    filters, leaving = bank.filters, bank.weight * rate
    pool = total(leaving) + 1e-200
    level, slope, level_variance, covariance, slope_variance = _moments(filters, leaving, 1 / pool)
    entry = fma(_entry_shares(), 0.02, bank.usage)
    entering = entry * (pool / total(entry))
    bank.weight = bank.weight - leaving + entering + 1e-100
    share = entering / bank.weight
    stay, above, steeper = 1.0 - share, filters.level - level, filters.slope - slope
    filters.level, filters.slope = (
        fma(-share, above, filters.level),
        has_slope() * fma(-share, steeper, filters.slope),
    )
    filters.level_variance = fma(
        stay, fma(share * above, above, filters.level_variance), share * level_variance
    )
    filters.covariance = has_slope() * fma(
        stay, fma(share * above, steeper, filters.covariance), share * covariance
    )
    filters.slope_variance = has_slope() * fma(
        stay, fma(share * steeper, steeper, filters.slope_variance), share * slope_variance
    )
    carried = total(leaving * (bank.switches + _lasting())) * (1 / pool)
    bank.switches = fma(stay, fma(-_lasting(), rate, bank.switches), share * carried)


@inlined
def _likelihood(squares: Pack, tail: float) -> tuple[Pack, Pack]:
    """A near-Gaussian plus a heavy tail, at these squared deviations; and how far to trust the reading."""
    core = greater(fma(squares, -1 / 128, 1.0), 0.0)
    for _ in range(6):  # (1 − z²/128)⁶⁴ stands in for exp(−z²/2)
        core *= core
    falloff = 1.0 / fma(squares, 0.125, 1.0)
    wide = tail * falloff * falloff
    return core + wide, fma(0.5 * wide, falloff, core)


@inlined
def _learn_habits(bank: Bank, rate: Pack, surprise: float, change: float, unhurried: bool) -> None:
    """One step of online maximum likelihood for the switching, and the same in spirit for the noise."""
    bank.readings += 1
    excess = total(bank.weight * bank.switches)
    bank.switches -= excess
    bank.switching = min(max(bank.switching * (1 + 0.45 * max(excess, -1.0)), 0.03), 8.0)
    flow = bank.weight * rate
    bank.usage = fma(flow, 0.00125 / (total(flow) + 1e-200), bank.usage * (1 - 0.00125))
    bank.tails += 0.025 * ((abs(surprise) > 2.5) - bank.tails)
    # Correlated noise makes a surprise follow the last one and oppose those before. Mere lag does not.
    surprise = max(-1.8, min(1.8, surprise))
    evidence = surprise * (bank.last_surprise - 1.7 * bank.earlier_surprise)
    correlation = bank.correlation + (0.002 + 4 / (bank.readings + 50)) * evidence
    fading = max(0.004, 1 / (bank.readings + 10))
    rhythm.note(bank.rhythm, change, fading)
    most = 0.0 if unhurried else rhythm.most_correlation(bank.rhythm, fading)
    bank.correlation = max(min(correlation, most), 0.0)
    bank.earlier_surprise += 0.16 * (bank.last_surprise - bank.earlier_surprise)
    bank.last_surprise = surprise


@inlined
def step(
    bank: Bank, elapsed: float, reading: float, unbroken: bool, crowd: float, robust: bool
) -> tuple[float, float, float, float, float]:
    """Take in a reading, and return the mean and covariance of the level and the slope.

    `unbroken` says that the reading before it was taken in too. `crowd` readings together count as one, and
    where that is more than 1 the members that follow single readings are left out.
    """
    filters, rho = bank.filters, bank.correlation if unbroken else 0.0
    rate = greater(lesser(_leaving_rates() * (bank.switching * elapsed), 0.5), _least_rates())
    _switch(bank, rate)
    predicted = members.predict(filters, elapsed, rho)
    z, noise = reading - rho * bank.last_reading, members.noises() * ((1 - rho * rho) * colour(bank) * crowd)
    sharpness = sqrt(1.0 / (predicted[1] + noise))
    deviations = (z - predicted[0]) * sharpness
    likelihood, trusted = _likelihood(deviations * deviations, 0.0026 + 1.4 * max(bank.tails - 0.015, 0.0))
    members.correct(filters, predicted, z, noise * likelihood / trusted if robust else noise)
    surprise, weight = total(bank.weight * deviations), bank.weight * sharpness * likelihood
    if crowd > 1.0:
        weight *= _unhurried()
    scale = 1 / total(weight)
    found = _moments(filters, weight, scale)
    bank.weight = weight * scale
    filters.level -= found[0]
    change, bank.last_reading = reading - bank.last_reading, reading - found[0]
    _learn_habits(bank, rate, surprise, change, crowd > 1.0)
    return found
