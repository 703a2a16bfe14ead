"""The block that holds a Smoother's rules, and the queue of pending estimates in it."""

import ctypes
import functools
from collections.abc import Callable
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamkern.core.adaptive.learning import Tracker
from streamkern.core.blocks import Block, Layout
from streamkern.core.rules.model import LOOK_BACK
from streamkern.core.rules.state import ALL, JOURNAL, NOT_WHOLE, Entry, Pending, Rules
from streamkern.declarations.estimates import NUMBERS
from streamkern.declarations.times import EPOCH, EPOCH_UTC, MICROSECOND
from streamkern.models.clock import Clock
from streamkern.smoother.estimates import Estimates
from streamkern.stored import layouts
from streamkern.stored.migration import Part

_OPAQUE = np.dtype(f"V{ctypes.sizeof(Pending)}")
_SPARE_BELIEFS = 24  # a rewind can leave this many from the discarded future in the ring


@functools.lru_cache(256)
def _layout(pending: int, beliefs: int, lagged: bool) -> Layout[Rules]:
    """The tracker itself is not kept: it follows from the checkpoint and the journal."""
    trail = {"trail.beliefs": beliefs}
    kept = {"journal": JOURNAL, "checkpoint": 1} | ({"pending": pending} | trail if lagged else {})
    scratch = {"tracker": 1, "midway": 1, "outcome": 1, "trail.revision": 1, "trail.revised": beliefs}
    return Layout(Rules, kept, scratch | ({} if lagged else {"pending": pending} | trail))


def _ring_size(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _sizes(lag: int, from_tracker: bool, pending: int, beliefs: int) -> tuple[int, int]:
    """Of the two rings, to hold at least so many."""
    least = (lag if from_tracker and lag != ALL else 0) + LOOK_BACK + _SPARE_BELIEFS
    return _ring_size(max(pending, 1)), _ring_size(max(beliefs, least))


def new_block(
    lag: int, from_tracker: bool, pending: int = 0, beliefs: int = 0, head: Part = b""
) -> Block[Rules]:
    """A block with room for at least so many pending estimates and beliefs, starting from a saved `head`."""
    pending, beliefs = _sizes(lag, from_tracker, pending, beliefs)
    block = Block(_layout(pending, beliefs, lag > 0), head)
    block.head.lag, block.head.pending_mask, block.head.trail.mask = lag, pending - 1, beliefs - 1
    return block


def load(saved: Part, lag: int, from_tracker: bool, start: Callable[[Block[Rules]], None]) -> Block[Rules]:
    """A block from `save`. `start` writes the settings, should it have been saved in another layout."""
    header, data = layouts.split(saved)
    pending, beliefs, layout = _saved_sizes(header, lag, from_tracker)
    block = Block.load(layout, header, data, start)
    block.head.pending_mask, block.head.trail.mask = pending - 1, beliefs - 1
    return block


@functools.lru_cache(256)
def _saved_sizes(header: bytes, lag: int, from_tracker: bool) -> tuple[int, int, Layout[Rules]]:
    lengths = layouts.length(header, "pending.time"), layouts.length(header, "trail.beliefs.time")
    pending, beliefs = _sizes(lag, from_tracker, *lengths)
    return pending, beliefs, _layout(pending, beliefs, lag > 0)


def save(block: Block[Rules], from_tracker: bool) -> bytes:
    rules = block.head
    if rules.lag:  # a queue that grew for a large batch need not be saved at that size
        return _resized(block, from_tracker, rules.queued - rules.delivered, rules.trail.mask + 1).save()
    if rules.journaled < JOURNAL and rules.tracked and not rules.base:  # only zeros follow its few readings
        return block.save(block.layout.spans["journal"].start + ctypes.sizeof(Entry) * rules.journaled)
    return block.save()


def with_room(block: Block[Rules], rows: int, from_tracker: bool) -> Block[Rules]:
    """This block, or a larger copy, with room to queue so many more rows, and then single readings."""
    old = block.head
    pending = old.queued - old.delivered + rows + (old.lag + 1 if old.lag != ALL else 0)
    beliefs = old.journaled + rows + 1 if from_tracker and old.lag == ALL else 0
    if pending <= old.pending_mask + 1 and beliefs <= old.trail.mask + 1:
        return block
    return _resized(block, from_tracker, max(pending, old.pending_mask + 1), max(beliefs, old.trail.mask + 1))


def _resized(block: Block[Rules], from_tracker: bool, pending: int, beliefs: int) -> Block[Rules]:
    old = block.head
    new = new_block(old.lag, from_tracker, pending, beliefs, block.memory[: ctypes.sizeof(Rules)])
    for name in "journal", "checkpoint", "midway", "tracker", "outcome":
        new.raw(name)[:] = block.raw(name)
    serials = np.arange(old.delivered, old.queued)
    _whole_rows(new)[serials & new.head.pending_mask] = _whole_rows(block)[serials & old.pending_mask]
    # The trail's ring changes size only offline, where it never wraps.
    new.raw("trail.beliefs")[: len(block.raw("trail.beliefs"))] = block.raw("trail.beliefs")
    return new


def _whole_rows(block: Block[Rules]) -> NDArray[np.void]:
    """The pending estimates, as items that NumPy moves whole and not field by field."""
    return np.frombuffer(block.raw("pending"), _OPAQUE)


def deliver(block: Block[Rules], clock: Clock | None) -> Estimates:
    """Hand over the estimates that are due."""
    rules, ring = block.head, block["pending"]
    start, count = rules.delivered & rules.pending_mask, rules.due - rules.delivered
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
        *(rows[name].copy() for name in NUMBERS),
        rows["status"].astype(np.uint8),
    )  # type: ignore[call-arg]


def calendar_time(stamp: int, like: Any) -> Any:
    """Nanoseconds since 1970, as a time of the same kind as `like`."""
    if hasattr(like, "to_datetime64"):  # pandas
        return type(like)(stamp, tz=like.tzinfo)
    if not isinstance(like, datetime) or stamp % 1000:
        return np.datetime64(stamp, "ns")
    since = MICROSECOND * (stamp // 1000)
    return EPOCH + since if like.tzinfo is None else (EPOCH_UTC + since).astimezone(like.tzinfo)


def tracker_of(block: Block[Rules]) -> Tracker:
    """A copy of it."""
    return Tracker.from_buffer_copy(block.raw("tracker"))
