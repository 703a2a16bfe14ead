"""The block that holds a Smoother's rules, and the queue of pending estimates in it."""

import ctypes
import functools
from collections.abc import Callable
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamkern.core.adaptive.state import Tracker
from streamkern.core.blocks import Block, Layout
from streamkern.core.packs import LANES
from streamkern.core.rules.journal import LOOK_BACK
from streamkern.core.rules.state import ALL, JOURNAL, NOT_WHOLE, Entry, Pending, Rules
from streamkern.declarations.estimates import NUMBERS
from streamkern.declarations.times import EPOCH, EPOCH_UTC, MICROSECOND
from streamkern.models.clock import Clock
from streamkern.smoother.estimates import Estimates
from streamkern.stored import layouts
from streamkern.stored.migration import Part

_OPAQUE = np.dtype(f"V{ctypes.sizeof(Pending)}")
_SPARE_POINTS = LANES  # a rewind can leave this many from the discarded future in the ring


@functools.lru_cache(256)
def _layout(pending: int, points: int, lagged: bool) -> Layout[Rules]:
    """The tracker itself is not kept: it follows from the checkpoint and the journal."""
    trail = {"trail.points": points}
    kept = {"journal": JOURNAL, "checkpoint": 1} | ({"pending": pending} | trail if lagged else {})
    scratch = {
        "tracker": 1,
        "midway": 1,
        "trail.revision": 1,
        "trail.revised": points,
        "aside_trail.points": LANES,
    }
    return Layout(Rules, kept | {"aside": 1}, scratch | ({} if lagged else {"pending": pending} | trail))


def _ring_size(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _sizes(lag: int, tracked: bool, pending: int, points: int) -> tuple[int, int]:
    """Of the two rings, to hold at least so many."""
    least = (lag if tracked and lag != ALL else 0) + LOOK_BACK + _SPARE_POINTS
    return _ring_size(max(pending, 1)), _ring_size(max(points, least))


def new_block(lag: int, tracked: bool, pending: int = 0, points: int = 0, head: Part = b"") -> Block[Rules]:
    """A block with room for at least so many pending estimates and points, starting from a saved `head`."""
    pending, points = _sizes(lag, tracked, pending, points)
    block = Block(_layout(pending, points, lag > 0), head)
    block.head.lag = lag
    return _with_masks(block, pending, points)


def _with_masks(block: Block[Rules], pending: int, points: int) -> Block[Rules]:
    block.head.pending_mask, block.head.trail.mask, block.head.aside_trail.mask = (
        pending - 1,
        points - 1,
        LANES - 1,
    )
    return block


def load(saved: Part, lag: int, tracked: bool, start: Callable[[Block[Rules]], None]) -> Block[Rules]:
    """A block from `save`. `start` writes the settings, should it have been saved in another layout."""
    header, data = layouts.split(saved)
    pending, points, layout = _saved_sizes(header, lag, tracked)
    block = Block.load(layout, header, data, start)
    return _with_masks(block, pending, points)


@functools.lru_cache(256)
def _saved_sizes(header: bytes, lag: int, tracked: bool) -> tuple[int, int, Layout[Rules]]:
    lengths = layouts.length(header, "pending.time"), layouts.length(header, "trail.points.time")
    pending, points = _sizes(lag, tracked, *lengths)
    return pending, points, _layout(pending, points, lag > 0)


def save(block: Block[Rules], tracked: bool) -> bytes:
    rules = block.head
    if rules.lag:  # a queue that grew for a large batch need not be saved at that size
        block = _resized(block, tracked, rules.queued - rules.delivered, rules.trail.mask + 1)
    spans = block.layout.spans
    if rules.aside_is:
        return block.save()
    if (
        rules.journaled < JOURNAL and tracked and not (rules.base or rules.lag)
    ):  # only zeros follow its few readings
        return block.save(spans["journal"].start + ctypes.sizeof(Entry) * rules.journaled)
    return block.save(spans["aside"].start)


def with_room(block: Block[Rules], rows: int, tracked: bool) -> Block[Rules]:
    """This block, or a larger copy, with room to queue so many more rows, and then single readings."""
    old = block.head
    pending = old.queued - old.delivered + rows + (old.lag + 1 if old.lag != ALL else 0)
    points = old.journaled + rows + 1 if tracked and old.lag == ALL else 0
    if pending <= old.pending_mask + 1 and points <= old.trail.mask + 1:
        return block
    return _resized(block, tracked, max(pending, old.pending_mask + 1), max(points, old.trail.mask + 1))


def _resized(block: Block[Rules], tracked: bool, pending: int, points: int) -> Block[Rules]:
    old = block.head
    new = new_block(old.lag, tracked, pending, points, block.memory[: ctypes.sizeof(Rules)])
    for name in "journal", "checkpoint", "midway", "tracker", "aside":
        new.raw(name)[:] = block.raw(name)
    serials = np.arange(old.delivered, old.queued)
    _whole_rows(new)[serials & new.head.pending_mask] = _whole_rows(block)[serials & old.pending_mask]
    # The trail's ring changes size only offline, where it never wraps.
    new.raw("trail.points")[: len(block.raw("trail.points"))] = block.raw("trail.points")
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
