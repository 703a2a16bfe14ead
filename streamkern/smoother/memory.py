"""The block that holds a Smoother's rules, and the estimates that it owes."""

import ctypes
import functools
import math
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamkern.core.adaptive.bank import colour
from streamkern.core.adaptive.learning import Tracker
from streamkern.core.adaptive.members import MEMBERS
from streamkern.core.jit import entry
from streamkern.core.rules.answers import take_due
from streamkern.core.rules.sources import LOOK_BACK
from streamkern.core.rules.state import ALL, JOURNAL, NOT_WHOLE, Owed, Rules
from streamkern.core.structs import Block, Layout
from streamkern.models.clock import EPOCH, EPOCH_UTC, Clock
from streamkern.smoother.estimates import STATUSES, Estimate, Estimates

_MICROSECOND = timedelta(microseconds=1)
_OWED = np.dtype(Owed)
_SPARE_BELIEFS = 24  # a rewind can leave this many from the discarded future in the ring


@functools.lru_cache(256)
def layout(owed: int, beliefs: int, lagged: bool) -> Layout[Rules]:
    """The tracker itself is not kept: it follows from the checkpoint and the journal."""
    trail = {"trail.beliefs": beliefs}
    kept = {"journal": JOURNAL, "checkpoint": 1} | ({"owed": owed} | trail if lagged else {})
    scratch = {"tracker": 1, "midway": 1, "outcome": 1, "trail.revision": 1, "trail.revised": beliefs}
    return Layout(Rules, kept, scratch | ({} if lagged else {"owed": owed} | trail))


def _ring_size(count: int) -> int:
    return 1 << (count - 1).bit_length()


def new_block(
    lag: int, own_estimates: bool, owed: int = 1, beliefs: int = 0, head: memoryview | None = None
) -> Block[Rules]:
    """A block with room for at least so many estimates owed and beliefs, starting from a saved `head`."""
    least = (lag if own_estimates and lag != ALL else 0) + LOOK_BACK + _SPARE_BELIEFS
    owed, beliefs = _ring_size(owed), _ring_size(max(beliefs, least))
    block = Block(layout(owed, beliefs, lag > 0), head)
    block.head.lag, block.head.owed_mask, block.head.trail.mask = lag, owed - 1, beliefs - 1
    return block


def with_room(block: Block[Rules], rows: int, own_estimates: bool) -> Block[Rules]:
    """This block, or a larger copy, with room to queue so many more rows, and then single readings."""
    old = block.head
    owed = old.queued - old.delivered + rows + (old.lag + 1 if old.lag != ALL else 0)
    beliefs = old.journaled + rows + 1 if own_estimates and old.lag == ALL else 0
    if owed <= old.owed_mask + 1 and beliefs <= old.trail.mask + 1:
        return block
    return resized(block, own_estimates, max(owed, old.owed_mask + 1), max(beliefs, old.trail.mask + 1))


def resized(block: Block[Rules], own_estimates: bool, owed: int, beliefs: int) -> Block[Rules]:
    old = block.head
    new = new_block(old.lag, own_estimates, owed, beliefs, block.saved()[: ctypes.sizeof(Rules)])
    for name in "journal", "checkpoint", "midway", "tracker", "outcome":
        new[name][:] = block[name]
    serials = np.arange(old.delivered, old.queued)
    new["owed"].view(_OWED)[serials & new.head.owed_mask] = block["owed"].view(_OWED)[serials & old.owed_mask]
    # The trail's ring changes size only offline, where it never wraps.
    new["trail.beliefs"][: len(block["trail.beliefs"])] = block["trail.beliefs"]
    return new


def deliver(block: Block[Rules], clock: Clock | None) -> Estimates:
    """Hand over the estimates that are due."""
    rules, ring = block.head, block["owed"].view(_OWED)
    start, count = rules.delivered & rules.owed_mask, rules.due - rules.delivered
    rows = (
        ring[start : start + count]
        if start + count <= len(ring)
        else np.concatenate([ring[start:], ring[: start + count - len(ring)]])
    )
    rules.delivered = rules.due
    times: NDArray[Any] = rows["stamp"].copy()
    if clock and clock.calendar:
        times = times.view("M8[ns]")
    elif clock and (inexact := times == NOT_WHOLE).any():
        times = np.where(inexact, rows["time"] + clock.origin, times)
    return Estimates(
        times,
        *(rows[name].copy() for name in ("raw", "smooth", "std", "slope")),
        rows["status"].astype(np.uint8),
    )  # type: ignore[call-arg]


def deliver_one(block: Block[Rules], clock: Clock, like: Any) -> Estimate | None:
    """The next estimate that is due, with a calendar time of the same kind as `like`."""
    stamp, time, raw, smooth, std, slope, status = entry(take_due)(block.address)
    if status < 0:
        return None
    if clock.calendar:
        time = _calendar_time(stamp, like)
    else:
        time = time + clock.origin if stamp == NOT_WHOLE else stamp
    return tuple.__new__(Estimate, (time, raw, smooth, std, slope, STATUSES[status]))


def _calendar_time(stamp: int, like: Any) -> Any:
    if hasattr(like, "to_datetime64"):  # pandas
        return type(like)(stamp, tz=like.tzinfo)
    if not isinstance(like, datetime) or stamp % 1000:
        return np.datetime64(stamp, "ns")
    since = _MICROSECOND * (stamp // 1000)
    return EPOCH + since if like.tzinfo is None else (EPOCH_UTC + since).astimezone(like.tzinfo)


def compacted(block: Block[Rules], own_estimates: bool) -> Block[Rules]:
    """A queue that grew for a large batch need not be saved at that size."""
    rules = block.head
    return resized(block, own_estimates, max(rules.queued - rules.delivered, 1), rules.trail.mask + 1)


def trimmed(block: Block[Rules]) -> memoryview:
    """The block's saved part, without the zeros that follow a young stream's few readings."""
    rules, saved = block.head, block.saved()
    if rules.tracked and not rules.lag and rules.journaled < JOURNAL and not rules.base:
        return saved[: 8 * (block.layout.spans["journal"].start + 2 * rules.journaled)]
    return saved


def tracker_of(block: Block[Rules]) -> Tracker:
    return Tracker.from_buffer(block["tracker"].data)


def learnt(block: Block[Rules]) -> dict[str, float]:
    tracker = tracker_of(block)
    speed = math.exp(np.log([member.speed for member in MEMBERS]) @ np.array(tracker.bank.weight))
    noise = tracker.deviation**2 * colour(tracker.bank)
    return {"noise": noise, "correlation": tracker.bank.correlation, "timescale": tracker.unit / speed}
