"""The Smoother's compiled state."""

from streamkern.core.adaptive.state import Tracker
from streamkern.core.adaptive.trail import Trail
from streamkern.core.cycles.state import Cycles
from streamkern.core.sensor.options import Options
from streamkern.core.structs import Lanes, Run, Struct, struct

DISORDER = 32  # how many readings a reading may come after its turn
JOURNAL = 2 * DISORDER
ALL = 2**62  # the lag of the offline curve
NOT_WHOLE = -(2**63)  # the stamp of a time that was given as a float
# In place of a status:
PAUSED = -1  # the model needs maintenance, and then the same call must be made again
REFUSED = -2  # the time is out of range
NONE_DUE = -3
NOTHING, BACKLOG, FORMER = range(3)  # FORMER is the stream as it was before a reset


@struct
class Entry(Struct):
    time: float
    value: float


@struct
class Pending(Struct):
    """An estimate that a lag holds back."""

    stamp: int
    time: float
    raw: float
    smooth: float
    std: float
    slope: float
    status: int
    settled: int
    readings: int  # that had come when it was queued
    near: int  # its point on the trail, unless readings have since been put before it
    judged: int  # whether its status is the network's, which may yet change


@struct
class Untaught(Struct):
    """Readings that a model with its own state has yet to learn, newest first."""

    times: Lanes
    values: Lanes
    count: int


@struct
class Rules(Struct):
    options: Options
    lag: int
    tracked: int  # whether the tracker runs; with another model, only to judge spikes
    readings: int
    troubles: int  # a bit for each of the latest readings: 1 if it was an outlier or missing
    journaled: int
    base: int  # the readings of the journal that `checkpoint` has taken in
    lates: int  # in a row, with rising times
    late_time: float
    leapt: int  # whether the newest reading came from far ahead, and the next must show if it was right
    leap_serial: int  # its place among the pending estimates
    stranded: int  # readings in a row that belong before a leap that was followed
    hole_starts: Lanes  # the latest silences, which a backlog may fill
    hole_ends: Lanes
    backlog: int  # readings in a row that did
    aside_is: int  # NOTHING, BACKLOG or FORMER
    restarted: int  # whether the model has been restarted at a step, and
    restarted_at: float  # when
    offset: float  # the steps that a model with a cycle has been moved by
    untaught: Untaught
    paused_status: int  # 1 + the status of a reading that was taken in but not yet answered; else 0
    pending_mask: int
    queued: int
    settled: int  # these four count estimates, and each stays at or behind the one before
    due: int
    delivered: int
    outcome: int  # these three describe the latest reading: what the tracker took it for,
    near: int  # its point on the trail,
    unwrap_near: float  # and its value, unwrapped
    began: float  # the time of the first reading since a reset
    bridged: int  # the pending estimates that have been looked at for gaps
    cycles: Cycles
    trail: Trail
    aside_trail: Trail
    journal: Run[Entry]  # a ring of the latest readings, in time order
    pending: Run[Pending]  # a ring
    checkpoint: Run[Tracker]
    midway: Run[Tracker]  # DISORDER readings after the checkpoint
    tracker: Run[Tracker]
    aside: Run[Tracker]  # of readings on another stretch of the clock
