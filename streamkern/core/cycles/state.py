"""All that is kept of a stream's cycles. Its runs are empty until the stream has lasted one."""

from streamkern.core.cycles.profile import Bin, Profile, value_at
from streamkern.core.cycles.ridge import ROWS
from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import Pack, lane_numbers, where, zeros
from streamkern.core.structs import Lanes, Run, Single, Struct, struct

# Each profile holds what those before it leave: the shortest period in up to 48 bins, the same more finely,
# two longer periods, and the shortest again over its last cycle or two. Each has the lane of its number.
MAIN, DETAIL, SECOND, THIRD, LATEST = range(PROFILES := 5)
FOR_ESTIMATES, FOR_FORECASTS, TRIALS, NUMBERS = range(0, 4 * ROWS, ROWS)  # where each starts among `rows`
TICKS, FINER = 24, 2.0  # to a cycle, at most; and how many times as many are worth a new start
_MATURE = 60.0  # cycles


@struct
class Means(Struct):
    """What the profiles are measured from."""

    recent: float
    slow: float
    ticks: float  # slots of the latest profile that have ended
    usual_miss: float
    swing: float  # the most that the main profile has been from it
    odd: float  # ticks in a row that were far above it, or below if negative
    early: float  # evidence that the day now comes an hour earlier,
    late: float  # or later


@struct
class Guidance(Struct):
    """How the profiles guide the filter."""

    weights: Lanes
    values: Lanes  # of the profiles, at the latest reading
    levels: Lanes  # the filter's state, were it run over each profile; in the last lane, over the lift
    slopes: Lanes
    centres: Lanes
    lift: float
    usual_miss: float
    gain: float  # by how much they lessen the filter's miss, over its usual one
    cases: float
    bend: float  # of the finest profile, at its open slot
    leeway: float
    in_use: int


@struct
class Trials(Struct):
    """A forecast for each of eight horizons, which is scored when it falls due and then made again."""

    weights: Lanes  # less their prior
    dues: Lanes  # slots of the finest profile
    starts: Lanes  # the forecast without the features; NaN during a rest
    plain: Lanes  # and without the cycles
    misses: Lanes  # the usual ones
    counts: Lanes
    gains: Lanes  # by how much each feature lessens the miss, over the usual one
    plain_misses: float  # fading sums
    cyclic_misses: float
    share: float  # to which forecasts rely on the cycles


@struct
class Learnt(Struct):
    guidance: Guidance
    trials: Trials
    means: Means
    origin: float  # the time at which each profile's first slot has its centre
    time: float  # of the latest reading
    period: float  # the shortest
    hour: float  # by which a clock may change; 0 if it does not


@struct
class Expectation(Struct):
    _pack_ = 4
    lift: float
    leeway: Single


@struct
class Cycles(Struct):
    exist: int
    wanted: int  # whether Python should see if it is time to start
    postponed: float  # the stream's age until which it need not
    learnt: Run[Learnt]
    profiles: Run[Profile]
    bins: Run[Bin]
    rows: Run[float]
    expectations: Run[Expectation]  # of the readings in the journal


@inlined
def finest(cycles: Cycles) -> Profile:
    return cycles.profiles[DETAIL if cycles.profiles[DETAIL].size else MAIN]


@inlined
def tick_rate(cycles: Cycles) -> float:
    return cycles.profiles[LATEST].rate


@inlined
def is_coarse(cycles: Cycles, usual_gap: float) -> bool:
    return cycles.profiles[LATEST].size < TICKS and FINER * usual_gap * tick_rate(cycles) < 1.0


@inlined
def is_mature(cycles: Cycles) -> bool:
    """Whether the weights change so slowly that a few of the cases will keep them right."""
    return cycles.learnt[0].means.ticks > _MATURE * cycles.profiles[LATEST].size


@compiled
def values_at(cycles: Cycles, time: float) -> Pack:
    values, since = zeros(), time - cycles.learnt[0].origin
    for number in range(PROFILES):
        if cycles.profiles[number].size:
            values = where(
                lane_numbers() == number, value_at(cycles.profiles[number], cycles.bins, since), values
            )
    return values
