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
from streamkern.core.cycles.state import NUMBERS as CYCLE_NUMBERS
from streamkern.core.cycles.state import PROFILES
from streamkern.core.packs import LANES
from streamkern.core.rules.journal import LOOK_BACK
from streamkern.core.rules.state import ALL, JOURNAL, NOT_WHOLE, Entry, Rules
from streamkern.declarations.estimates import NUMBERS
from streamkern.declarations.times import EPOCH, EPOCH_UTC, MICROSECOND
from streamkern.models.clock import Clock
from streamkern.smoother.estimates import Estimates
from streamkern.stored import layouts
from streamkern.stored.migration import Part

_SIZED = "pending.time", "trail.points.time", "cycles.bins.mean"
_SPARE_POINTS = LANES  # a rewind can leave this many from the discarded future in the ring


@functools.lru_cache(256)
def _layout(pending: int, points: int, lagged: bool, bins: int) -> Layout[Rules]:
    """The tracker itself is not kept: it follows from the checkpoint and the journal."""
    trail = {"trail.points": points}
    kept = {"journal": JOURNAL, "checkpoint": 1} | ({"pending": pending} | trail if lagged else {})
    if bins:
        sizes = {
            "learnt": 1,
            "profiles": PROFILES,
            "bins": bins,
            "rows": CYCLE_NUMBERS,
            "expectations": JOURNAL,
        }
        kept |= {f"cycles.{name}": size for name, size in sizes.items()}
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


def _least_points(lag: int, tracked: bool) -> int:
    return (lag if tracked and lag != ALL else 0) + LOOK_BACK + _SPARE_POINTS


def new_block(lag: int, tracked: bool) -> Block[Rules]:
    pending = 1 if lag == ALL else lag + 1
    block = Block(_layout(_ring_size(pending), _ring_size(_least_points(lag, tracked)), lag > 0, 0))
    block.head.lag = lag
    return _with_masks(block)


def _with_masks(block: Block[Rules]) -> Block[Rules]:
    rules: Any = block.head
    rules.pending_mask, rules.trail.mask = rules.pending.length - 1, rules.trail.points.length - 1
    rules.aside_trail.mask = LANES - 1
    return block


def load(saved: Part, lag: int, tracked: bool, start: Callable[[Block[Rules]], None]) -> Block[Rules]:
    """A block from `save`. `start` writes the settings, should it have been saved in another layout."""
    header, data = layouts.split(saved)
    layout, pending, points = _saved_sizes(header, lag, tracked)
    block = Block.load(layout, header, data, start)
    return _relaid(block, pending, points, "checkpoint") if lag else _with_masks(block)


@functools.lru_cache(256)
def _saved_sizes(header: bytes, lag: int, tracked: bool) -> tuple[Layout[Rules], int, int]:
    """Its layout, and the sizes that its two rings need in use."""
    pending, points, bins = (layouts.length(header, path) for path in _SIZED)
    rings = (
        _ring_size(max(pending, 0 if lag == ALL else lag) + 1),
        _ring_size(max(points, _least_points(lag, tracked))),
    )
    return _layout(pending or rings[0], points or rings[1], lag > 0, bins), *rings


def save(block: Block[Rules], tracked: bool) -> bytes:
    rules = block.head
    if rules.lag:  # only what is in use of the rings
        pending = max(rules.queued - rules.delivered, 1)
        block = _relaid(block, pending, _least_points(rules.lag, tracked), "checkpoint")
    spans = block.layout.spans
    if rules.aside_is:
        return block.save()
    if rules.journaled < JOURNAL and tracked and not (rules.base or rules.lag or rules.cycles.exist):
        return block.save(spans["journal"].start + ctypes.sizeof(Entry) * rules.journaled)  # zeros follow
    return block.save(spans["aside"].start)


def with_room(block: Block[Rules], rows: int, tracked: bool) -> Block[Rules]:
    """This block, or a larger copy, with room to queue so many more rows, and then single readings."""
    old = block.head
    pending = old.queued - old.delivered + rows + (old.lag + 1 if old.lag != ALL else 0)
    points = old.journaled + rows + 1 if tracked and old.lag == ALL else 0
    if pending <= old.pending_mask + 1 and points <= old.trail.mask + 1:
        return block
    sizes = max(pending, old.pending_mask + 1), max(points, old.trail.mask + 1)
    return _relaid(block, _ring_size(sizes[0]), _ring_size(sizes[1]), "tracker")


def with_bins(block: Block[Rules], bins: int) -> Block[Rules]:
    """A copy with empty room for cycles."""
    return _relaid(block, block.head.pending_mask + 1, block.head.trail.mask + 1, "tracker", bins)


def _relaid(block: Block[Rules], pending: int, points: int, newest: str, bins: int = 0) -> Block[Rules]:
    """A copy with rings of these sizes. It has the points up to those of the tracker named `newest`."""
    old: Any = block.head
    layout = _layout(pending, points, old.lag > 0, bins or old.cycles.bins.length)
    new = _with_masks(Block(layout, block.memory[: ctypes.sizeof(Rules)]))
    left_out = {"pending", "trail.points", "trail.revised", "trail.revision"}
    for name in block.layout.spans.keys() - left_out - ({"cycles.bins", "cycles.rows"} if bins else set()):
        new.raw(name)[:] = block.raw(name)
    count = Tracker.from_buffer(block.raw(newest)).count
    oldest = max(count - min(points, old.trail.points.length), -LANES)
    for name, serials in (
        ("pending", np.arange(old.delivered, old.queued)),
        ("trail.points", np.arange(oldest, count)),
    ):
        # As opaque items, NumPy moves them whole and not field by field.
        target, source = (
            np.frombuffer(one.raw(name), f"V{layout.items[name].itemsize}") for one in (new, block)
        )
        target[serials % len(target)] = source[serials % len(source)]
    return new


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
