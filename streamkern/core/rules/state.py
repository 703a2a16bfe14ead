"""The Smoother's compiled state."""

from streamkern.core.adaptive.beliefs import Trail
from streamkern.core.adaptive.learning import Options, Tracker
from streamkern.core.adaptive.tracker import Outcome
from streamkern.core.structs import Run, Struct, struct

DISORDER = 32  # how many readings a reading may come after its turn
JOURNAL = 2 * DISORDER
ALL = 2**62  # the lag of the offline curve
NOT_WHOLE = -(2**63)  # the stamp of a time that was given as a float
PAUSED = -1  # in place of a status: the model wants care, and then the same call must be made again


@struct
class Reading(Struct):
    time: float
    value: float


@struct
class Owed(Struct):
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
    serial: int  # its place among the estimates owed


@struct
class Rules(Struct):
    options: Options
    lag: int
    tracked: int  # whether the tracker runs; a windowed model that believes every reading has no need of it
    readings: int
    journaled: int
    base: int  # the readings of the journal that `checkpoint` has taken in
    lates: int  # in a row, with rising times
    late_time: float
    stranded: int  # readings in a row that belong before a leap that was followed
    emptied: int  # whether a windowed model has been emptied at a step, and
    emptied_at: float  # when
    leap: Leap
    paused_status: int  # 1 + the status of a reading that was taken in but not yet answered; else 0
    owed_mask: int
    queued: int
    settled: int  # these four count estimates, and each stays at or behind the one before
    due: int
    delivered: int
    unwrap_near: float
    trail: Trail
    journal: Run[Reading]  # a ring of the latest readings, in time order
    owed: Run[Owed]  # a ring
    checkpoint: Run[Tracker]
    midway: Run[Tracker]  # DISORDER readings after the checkpoint
    tracker: Run[Tracker]
    outcome: Run[Outcome]


@struct
class NoModel(Struct):
    """Stands in for a windowed model when the tracker's own estimates are the answer."""

    unused: int
