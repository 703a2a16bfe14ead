"""The Smoother's compiled state."""

from streamkern.core.adaptive.beliefs import Trail
from streamkern.core.adaptive.learning import Options, Tracker
from streamkern.core.adaptive.tracker import Outcome
from streamkern.core.structs import Run, Struct, struct

DISORDER = 32  # how many readings a reading may come after its turn
JOURNAL = 2 * DISORDER
ALL = 2**62  # the lag of the offline curve
NOT_WHOLE = -(2**63)  # the stamp of a time that was given as a float
# In place of a status:
PAUSED = -1  # the model needs maintenance, and then the same call must be made again
REFUSED = -2  # the time is out of range
NONE_DUE = -3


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


@struct
class Leap(Struct):
    """A reading from far ahead, kept aside until the next one shows which clock is right."""

    held: int
    time: float
    value: float
    level: float
    variance: float
    far: int  # from what the model expected
    serial: int  # its place among the pending estimates


@struct
class Rules(Struct):
    options: Options
    lag: int
    tracked: int  # whether the tracker runs; with another model, only to judge spikes
    readings: int
    journaled: int
    base: int  # the readings of the journal that `checkpoint` has taken in
    lates: int  # in a row, with rising times
    late_time: float
    stranded: int  # readings in a row that belong before a leap that was followed
    restarted: int  # whether the model has been restarted at a step, and
    restarted_at: float  # when
    leap: Leap
    paused_status: int  # 1 + the status of a reading that was taken in but not yet answered; else 0
    pending_mask: int
    queued: int
    settled: int  # these four count estimates, and each stays at or behind the one before
    due: int
    delivered: int
    unwrap_near: float
    trail: Trail
    journal: Run[Entry]  # a ring of the latest readings, in time order
    pending: Run[Pending]  # a ring
    checkpoint: Run[Tracker]
    midway: Run[Tracker]  # DISORDER readings after the checkpoint
    tracker: Run[Tracker]
    outcome: Run[Outcome]
