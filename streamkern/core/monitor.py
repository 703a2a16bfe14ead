"""How unusual a stream is just now, by its own past.

Eight fading means follow the level, its departure from the cycle, and its roughness. Each is compared with
its own history, and their root mean square is the evidence of a lasting change. A reading's distance from its
forecast is the evidence of a spike. Each kind of evidence has a bar, at which the odds are 999 to 1. A bar
rises whenever it is passed and sinks slowly, so on any stream few readings pass it.
"""

import math

from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import (
    LANES,
    Pack,
    constant,
    greater,
    lane,
    lane_numbers,
    lesser,
    pack_of,
    sqrt,
    total,
    where,
)
from streamkern.core.structs import Lanes, Struct, struct

CAUSES = ("spike", "shift", "cycle", "noise", "stuck")
SPIKE, SHIFT, CYCLE, NOISE, STUCK = range(len(CAUSES))

# Two lanes follow the level, three the level less the cycle, two its changes and one the forecast's misses.
_FIRST_CYCLIC, _FIRST_ROUGH = 2, 5
_spans = constant([4, 48, 1, 8, 48, 8, 32, 8])  # readings
_MEMORY, _HOLD = 2000.0, 32.0  # readings: of the history, and of the evidence
_SPANS_TO_TRUST = 4.0  # a lane counts half when its history is this many spans long
_PRESENT_SHARE, _SPIKE_SHARE = 0.15, 0.2  # in the lasting evidence
_LARGEST_Z = 8.0
_FURTHEST_MISS, _FURTHEST_LEVEL = 10.0, 4.0  # deviations; a reading is drawn in to their sum
_LEARNT_MISS, _YOUNG = 6.0, 4  # usual misses; readings before there is a usual one
_LEARNT_Z, _LEAK, _FIRST_LIMITED = 2.5, 0.03, 16  # so that an anomaly does not soon pass for normal
_EVEN_LASTING, _LOWEST_LASTING_BAR, _LASTING_RISE, _LASTING_FALL = 0.95, 2.7, 1.04, 1 - 1.5e-4
_EVEN_SPIKE, _LOWEST_SPIKE_BAR, _SPIKE_RISE, _SPIKE_FALL = 2.0, 4.0, 1.2, 1 - 3e-4
_SPIKE_MEMORY, _SPIKE_PULL = 50.0, 0.6  # readings; each spike in them draws the bar this far to the next
_AT_THE_BAR, _MOST_BEYOND = math.log(999.0), 28.0  # log odds; more would round a score to 1
_TINY = 1e-300


@struct
class Monitor(Struct):
    means: Lanes
    usual: Lanes  # the mean and the variance of each lane's history
    variances: Lanes
    held: Lanes  # fading means of the squared z-scores
    held_spike: float
    count: int
    latest: float  # the reading, and the same drawn in
    latest_drawn: float
    usual_miss: float  # squared
    lasting_raise: float  # of each bar over its lowest, less 1
    spike_raise: float
    spikes: float  # that passed the bar of late, before the present run
    run: float


@inlined
def _odds(evidence: float, even: float, bar: float) -> float:
    logarithm = (
        _AT_THE_BAR * math.log(evidence / even) / math.log(bar / even) if evidence > 0.0 else -math.inf
    )
    beyond = max(logarithm - _AT_THE_BAR, 0.0)
    return math.exp(min(logarithm, _AT_THE_BAR) + beyond / (1.0 + beyond / _MOST_BEYOND))


@inlined
def _cause(squares: Pack, is_cyclic: bool, has_stopped: bool) -> int:
    lanes = lane_numbers()
    level, rough = (
        total(where(lanes < _FIRST_CYCLIC, squares, 0.0)),
        total(where(lanes < _FIRST_ROUGH, 0.0, squares)),
    )
    level, cyclic = level / _FIRST_CYCLIC, (total(squares) - level - rough) / (_FIRST_ROUGH - _FIRST_CYCLIC)
    if has_stopped:
        return STUCK
    if rough / (LANES - _FIRST_ROUGH) > max(level, cyclic):
        return NOISE
    return CYCLE if is_cyclic and cyclic > 2.0 * level else SHIFT


@inlined
def _learn_history(monitor: Monitor, departures: Pack, rate: float) -> None:
    if monitor.count > _FIRST_LIMITED:
        limits = _LEARNT_Z * sqrt(monitor.variances) + _LEAK * abs(departures)
        departures = greater(lesser(departures, limits), -limits)
    monitor.usual += rate * departures
    monitor.variances = (1.0 - rate) * (monitor.variances + rate * departures * departures)


@inlined
def _move_bars(monitor: Monitor, lasting: float, spike: float) -> None:
    """Each evidence is given as a share of its bar."""
    by_lasting = _LASTING_RISE if lasting > 1.0 else _LASTING_FALL
    by_spike = _SPIKE_RISE * spike ** min(_SPIKE_PULL * monitor.spikes, 1.0) if spike > 1.0 else _SPIKE_FALL
    monitor.lasting_raise = max((1.0 + monitor.lasting_raise) * by_lasting - 1.0, 0.0)
    monitor.spike_raise = max((1.0 + monitor.spike_raise) * by_spike - 1.0, 0.0)
    monitor.spikes = monitor.spikes * (1.0 - 1.0 / _SPIKE_MEMORY) + (0.0 if spike > 1.0 else monitor.run)
    monitor.run = monitor.run + 1.0 if spike > 1.0 else 0.0


@compiled
def watch(
    monitor: Monitor, value: float, forecast: float, variance: float, cycle: float, learn: int
) -> tuple[float, int]:
    """The odds that a reading is not normal, and their main cause. `cycle` is its part in the forecast."""
    count = monitor.count + 1.0
    miss = abs(value - forecast) if abs(value - forecast) > 1e-12 * abs(value) else 0.0
    spike = min(miss / (math.sqrt(variance + monitor.usual_miss) + _TINY), 1e12)
    # A gross fault is drawn in, or the history would take in so wide a spread that all else is missed.
    usual_miss = math.sqrt(monitor.usual_miss + (variance if count <= _YOUNG else 0.0))
    usual_miss = usual_miss if usual_miss > 0.0 else math.inf
    reach = _FURTHEST_MISS * usual_miss + _FURTHEST_LEVEL * math.sqrt(lane(monitor.variances, 0))
    centre = lane(monitor.means, 1) if count > 1.0 else forecast
    drawn, miss = min(max(value, centre - reach), centre + reach), min(miss, reach)
    is_repeat = value == monitor.latest
    change = miss if count == 1.0 else 0.0 if is_repeat else abs(drawn - monitor.latest_drawn)

    rest = drawn - cycle
    inputs = pack_of(drawn, drawn, rest, rest, rest, change, change, miss)
    means = monitor.means + (inputs - monitor.means) / lesser(_spans(), count)
    # The fourth root of a mean size is about normal.
    followed = where(lane_numbers() < _FIRST_ROUGH, means, sqrt(sqrt(abs(means))))
    departures = followed - (monitor.usual if count > 1.0 else followed)
    z = departures / sqrt(monitor.variances + departures * departures * _LARGEST_Z**-2 + _TINY)
    z *= count / (count + _SPANS_TO_TRUST * _spans())
    held = monitor.held + (z * z - monitor.held) * (1 / _HOLD)
    held_spike = monitor.held_spike + (min(spike, _LARGEST_Z) ** 2 - monitor.held_spike) * (1 / _HOLD)
    squares = held + _PRESENT_SHARE * z * z
    lasting = math.sqrt(total(squares) / LANES + _SPIKE_SHARE * held_spike)

    lasting_bar = _LOWEST_LASTING_BAR * (1.0 + monitor.lasting_raise)
    spike_bar = _LOWEST_SPIKE_BAR * (1.0 + monitor.spike_raise)
    if learn:
        rate = 1.0 / min(count, _MEMORY)
        monitor.count, monitor.latest, monitor.latest_drawn = monitor.count + 1, value, drawn
        monitor.means, monitor.held, monitor.held_spike = means, held, held_spike
        monitor.usual = monitor.usual if count > 1.0 else followed
        monitor.usual_miss += (min(miss, _LEARNT_MISS * usual_miss) ** 2 - monitor.usual_miss) * rate
        _learn_history(monitor, departures, rate)
        _move_bars(monitor, lasting / lasting_bar, spike / spike_bar)
        return 0.0, SPIKE
    by_lasting, by_spike = _odds(lasting, _EVEN_LASTING, lasting_bar), _odds(spike, _EVEN_SPIKE, spike_bar)
    cause = _cause(squares, cycle != 0.0, is_repeat and lane(z, _FIRST_ROUGH) < -2.0)
    return by_lasting + by_spike, SPIKE if by_spike > by_lasting else cause
