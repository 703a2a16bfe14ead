"""The cycles' part in forecasts and in gaps.

A forecast is the present level plus a weighted sum of each profile's change until then, and of the level's
distance from its means. The weights are learnt from trial forecasts that have fallen due.
"""

import math

from streamkern.core.adaptive.forecasting import rise_ahead
from streamkern.core.adaptive.outlook import present
from streamkern.core.adaptive.state import Tracker
from streamkern.core.adaptive.trail import Outlook
from streamkern.core.adaptive.trend import TO_DEVIATION
from streamkern.core.cycles import ridge
from streamkern.core.cycles.profile import ODD
from streamkern.core.cycles.state import (
    DETAIL,
    FOR_FORECASTS,
    MAIN,
    PROFILES,
    TRIALS,
    Cycles,
    Trials,
    finest,
    is_mature,
    tick_rate,
    values_at,
)
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import (
    LANES,
    Pack,
    constant,
    lane,
    lane_numbers,
    least,
    lesser,
    load,
    pack_of,
    store,
    total,
    where,
)
from streamkern.core.sensor.options import Options

# In ticks. They share no factor with 24, so that their trials go round the day.
_horizons = constant([3, 7, 11, 13, 17, 19, 23, 25])
_prior = constant([1.0, 0.0, 0.45, 0.35, 0.2, 0.3, 0.6, 0.4])
_prior_variances = constant([0.01, 0.05, 0.3, 0.2, 0.02, 0.1, 0.05, 0.03])
_SOON, _LATER = 1.0, 6.0  # ticks in which half of each pull towards the means is felt
_MEMORY, _SCORE_MEMORY, _MISS_MEMORY = 1000.0, 250.0, 24.0  # trials; the last, of one horizon
_WORTH = 0.05  # the share of the plain forecast's miss that they must save to be relied on in full
_FEW = 8.0  # trials
_REST, _SURPRISE = 96.0, 2.5  # ticks; usual misses
_THINNED = 10.0  # about how many times fewer the rests make the trials
_LASTING_RUN = 0.9  # cycles; a shorter run may be a part of one


@inlined
def _weights(cycles: Cycles) -> Pack:
    """The filter has far more cases than the trials to tell the fine profile from noise."""
    learnt = cycles.learnt[0]
    return where(lane_numbers() == DETAIL, learnt.guidance.weights, _prior()) + learnt.trials.weights


@inlined
def has_lasting_run(cycles: Cycles, tracker: Tracker) -> bool:
    return tracker.trend.lasted > _LASTING_RUN * cycles.learnt[0].period


@compiled
def _parts(
    cycles: Cycles, tracker: Tracker, level: float, ahead: float, rise: float, by_run: float
) -> tuple[float, Pack]:
    """What is kept of a plain forecast's rise, and the features."""
    learnt, ticks = cycles.learnt[0], ahead * tick_rate(cycles)
    now, means, soon, later = (
        learnt.guidance.values,
        learnt.means,
        ticks / (ticks + _SOON),
        ticks / (ticks + _LATER),
    )
    pull = means.recent + total(where(lane_numbers() == MAIN, 1.0, _weights(cycles)) * now) - level
    oddness = min(abs(pull) / (ODD * finest(cycles).usual_miss + 1e-300), 1e30) ** 4  # a step is not undone
    pull, slow_pull = pull / (1.0 + oddness), (means.slow - means.recent) / (1.0 + oddness)
    pulls = pack_of(0.0, 0.0, 0.0, 0.0, 0.0, pull * soon, pull * later, slow_pull * later)
    kept = by_run if has_lasting_run(cycles, tracker) else 0.0
    return kept + (rise - kept) * (1.0 - soon) ** 3, values_at(cycles, learnt.time + ahead) - now + pulls


@inlined
def _score(cycles: Cycles, number: int, level: float) -> bool:
    """Learn from a trial that has fallen due. Returns whether it missed by no more than is usual."""
    trials, own = cycles.learnt[0].trials, lane_numbers() == number
    features = load(cycles.rows, TRIALS + LANES * number)
    terms = _weights(cycles) * features
    miss, plain_miss = level - lane(trials.starts, number) - total(terms), level - lane(trials.plain, number)
    trials.counts = where(own, lesser(trials.counts + 1.0, _MISS_MEMORY), trials.counts)
    trials.misses = where(own, trials.misses + (abs(miss) - trials.misses) / trials.counts, trials.misses)
    usual = _usual_miss(trials, lane(_horizons(), number))
    if not usual > 0.0:
        return True
    fading = (_THINNED if is_mature(cycles) else 1.0) / _MEMORY
    noise = 2.0 * ridge.noise_of(miss, usual)
    change = ridge.correction(cycles.rows, FOR_FORECASTS, features, miss, noise, _prior_variances(), fading)
    trials.weights = (trials.weights + change) * (1.0 - 0.5 * fading)
    cases, by_size = total(trials.counts), 1.0 / (usual + abs(miss))
    trials.gains += ((abs(miss + terms) - abs(miss)) * by_size - trials.gains) * (
        1.0 / min(cases, _SCORE_MEMORY)
    )
    trials.plain_misses += abs(plain_miss) * by_size - trials.plain_misses * (1 / _SCORE_MEMORY)
    trials.cyclic_misses += abs(miss) * by_size - trials.cyclic_misses * (1 / _SCORE_MEMORY)
    saved = (trials.plain_misses - trials.cyclic_misses) / (trials.plain_misses + _FEW)
    trials.share = min(max(saved * (1 / _WORTH), 0.0), 1.0)
    return bool(abs(miss) < _SURPRISE * usual)


@inlined
def _usual_miss(trials: Trials, ticks: float) -> float:
    """At a horizon, from the trials at those near it."""
    ratios = _horizons() * (1.0 / ticks)
    apart = ratios + 1.0 / ratios - 1.8
    weights = trials.counts / (apart * apart)
    return float(total(weights * trials.misses) / total(weights))


@compiled
def _renew(cycles: Cycles, tracker: Tracker, options: Options, number: int, per_tick: float) -> None:
    """Score a trial and make it again; in a mature stream, after a rest unless it was a surprise."""
    trials, slots, own = cycles.learnt[0].trials, finest(cycles), lane_numbers() == number
    now, is_due = present(tracker, options), -per_tick < lane(trials.dues, number) - slots.slot <= 0.0
    is_made = not math.isnan(lane(trials.starts, number))
    if is_due and is_made and _score(cycles, number, now[0]) and is_mature(cycles):
        trials.dues = where(own, slots.slot + math.floor(_REST * per_tick), trials.dues)
        trials.starts = where(own, math.nan, trials.starts)
        return
    horizon = math.floor(lane(_horizons(), number) * per_tick) + (per_tick > 2.0)
    rise, by_run, _ = rise_ahead(tracker, options, now, horizon / slots.rate)
    kept, features = _parts(cycles, tracker, now[0], horizon / slots.rate, rise, by_run)
    store(cycles.rows, TRIALS + LANES * number, features)
    trials.dues = where(own, slots.slot + horizon, trials.dues)
    trials.starts = where(own, now[0] + kept, trials.starts)
    trials.plain = where(own, now[0] + rise, trials.plain)


@inlined
def try_forecasts(cycles: Cycles, tracker: Tracker, options: Options) -> None:
    """At the first reading of a slot. With several to a tick, the trials go round those too."""
    trials, slots = cycles.learnt[0].trials, finest(cycles)
    per_tick, waits = slots.rate / tick_rate(cycles), trials.dues - slots.slot
    longest = where(trials.starts == trials.starts, _horizons(), _REST) * per_tick + 1.0
    waits = where(waits <= longest, waits, 0.0)  # else the clock has gone back
    for number in range(LANES if least(waits) <= 0.0 else 0):
        if lane(waits, number) <= 0.0:
            _renew(cycles, tracker, options, number, per_tick)


@compiled
def cyclic_rise(cycles: Cycles, tracker: Tracker, options: Options, now: Outlook, ahead: float) -> float:
    trials, (rise, by_run, _) = cycles.learnt[0].trials, rise_ahead(tracker, options, now, ahead)
    kept, features = _parts(cycles, tracker, now[0], ahead, rise, by_run)
    return float(rise + trials.share * (kept + total(_weights(cycles) * features) - rise))


@compiled
def cyclic_variance(cycles: Cycles, ahead: float, plain: float) -> float:
    """From the trials. Sooner than they reach, the `plain` one may be less; later, it grows as it has."""
    trials, ticks = cycles.learnt[0].trials, ahead * tick_rate(cycles)
    first, last = lane(_horizons(), 0), lane(_horizons(), LANES - 1)
    miss = _usual_miss(trials, min(max(ticks, first), last))
    if ticks > last:
        growth = math.log(max(miss / _usual_miss(trials, 0.25 * last), 1.0)) / math.log(4.0)
        miss *= (ticks / last) ** min(growth, 0.5)
    own = (TO_DEVIATION * miss) ** 2 * (1.0 + _FEW / total(trials.counts))
    return float(plain + trials.share * (max(min(own, plain), own * min(ticks / first, 1.0)) - plain))


@compiled
def shape_at(cycles: Cycles, time: float) -> float:
    trials = cycles.learnt[0].trials
    return float(
        trials.share
        * total(where(lane_numbers() < PROFILES, _weights(cycles), 0.0) * values_at(cycles, time))
    )
