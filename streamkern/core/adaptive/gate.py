"""Whether a jump is real, from what this stream's earlier jumps turned out to be.

Readings far from the forecast are held back as a run. The run's kind is its length so far, the size of its
first jump and its shape. For each kind the gate counts how many runs came to be real and how many were
glitches, and it follows a run while real ones are in the majority.
"""

import math
from typing import Annotated

from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import (
    LANES,
    Pack,
    constant,
    lane,
    lane_numbers,
    total,
    where,
    wide_numbers,
    wide_zeros,
)
from streamkern.core.structs import Struct, Wide, struct

LEVEL, UNEVEN, GROWING, BOTH_WAYS = range(4)  # shapes; a run only moves down this list
_LARGE = 90.0  # a squared jump, in variances of the forecast
_LEVEL_RUN_OF_THREE = 11
# Kinds 0 and 1 are runs of one reading, small and large. Then come 8 kinds each for 2, 3 and more readings.
_large_of_length = constant([0, 1] + [(2 + kind // 8) * (kind % 2) for kind in range(30)])


@struct
class Suspects(Struct):
    times: Annotated[Pack, LANES]
    values: Annotated[Pack, LANES]
    length: int


@struct
class Gate(Struct):
    real: Wide  # counts, by kind
    glitches: Wide
    kinds: Wide  # 1 for each kind that the present run has been
    run: Suspects
    followed: int
    kind: int
    short_share: float  # of recent readings, those in runs that turned back
    shape: int
    large: int
    first_size: float
    offset: float  # of the latest reading from the forecast
    run_offset: float  # the mean of them while the run is level; else the latest
    largest_real: float


@inlined
def patience(gate: Gate) -> int:
    """The length at which any run counts as real."""
    long_glitches = lane(gate.glitches, _LEVEL_RUN_OF_THREE) > 2 + lane(gate.real, _LEVEL_RUN_OF_THREE)
    return LANES if long_glitches else 5


@inlined
def _open(gate: Gate, offset: float, square: float) -> tuple[int, float]:
    """The kind of a new run, and the glitches of that kind to assume beyond those counted."""
    gate.large, gate.shape, gate.first_size, gate.run_offset = square > _LARGE, LEVEL, abs(offset), offset
    gate.kinds = wide_zeros()
    unheard_of = abs(offset) > 3 * gate.largest_real
    return gate.large, math.inf if unheard_of else 1.0 if gate.large else 0.55


@inlined
def _extend(gate: Gate, offset: float, noise: float) -> tuple[int, float]:
    """The same for a run that goes on."""
    change, length, before = offset - gate.run_offset, gate.run.length, gate.shape
    if offset * gate.offset < 0:
        gate.shape = BOTH_WAYS
    elif change * change > 13 * noise:
        gate.shape = max(gate.shape, GROWING if abs(offset) > 2.5 * abs(gate.offset) else UNEVEN)
    gate.run_offset = gate.run_offset + change / (length + 1) if gate.shape == LEVEL else offset
    # Where glitches have got this far, some will get further.
    assumed = 0.66 * min(total(where(_large_of_length() == min(length, 4), gate.glitches, 0.0)), 1.5)
    if gate.shape == GROWING:
        assumed = 0.25 * assumed + 25 * gate.short_share  # among many glitches, two meet by chance
    elif gate.shape == BOTH_WAYS and before != BOTH_WAYS:
        assumed += 1.0
    return 2 + 8 * (min(length, 3) - 1) + 2 * gate.shape + gate.large, assumed


@inlined
def is_swell(gate: Gate) -> bool:
    """Whether the run built up over several readings, which only many glitches at once would mimic."""
    return gate.run.length > 2 and gate.shape == GROWING and gate.short_share < 0.05


@compiled
def hold(gate: Gate, time: float, value: float, offset: float, square: float, noise: float) -> bool:
    """Add a reading to the run, and say whether the run is more likely real than not."""
    run, much_the_same = gate.run, abs(offset - gate.offset) < 0.2 * abs(offset)
    kind, assumed = _extend(gate, offset, noise) if run.length else _open(gate, offset, square)
    gate.offset, gate.kind, gate.kinds = offset, kind, where(wide_numbers() == kind, 1.0, gate.kinds)
    run.times = where(lane_numbers() == run.length, time, run.times)
    run.values = where(lane_numbers() == run.length, value, run.values)
    run.length += 1
    if gate.followed and (gate.shape == GROWING or much_the_same or run.length > 2):
        return True
    if is_swell(gate) and abs(offset) > 4 * gate.first_size:
        return True
    return bool(lane(gate.real, kind) + 0.8 > lane(gate.glitches, kind) + assumed)


@inlined
def note_reading(gate: Gate) -> None:
    gate.short_share *= 63 / 64


@inlined
def is_habit(gate: Gate, readings: int) -> bool:
    """Note a run that turned back, and say whether such runs fill too much of the stream to be glitches."""
    gate.short_share += gate.run.length / 64
    most = 1 - math.pow(63 / 64, readings - 1)  # that the share can be, in a young stream
    return gate.short_share > max((0.25 if gate.run.length > 1 else 0.4) * most, 0.08)


@inlined
def is_usually_real(gate: Gate) -> bool:
    """Whether a run that was followed, though it turned out short, is most likely a short real one."""
    return gate.followed != 0 and bool(lane(gate.real, gate.kind) > 2 + 2 * lane(gate.glitches, gate.kind))


@compiled
def count(gate: Gate, real: bool) -> None:
    """Record how the run ended."""
    keep = 1.0 - 0.02 * gate.kinds  # old counts fade, so the gate follows a sensor that changes
    gate.real = keep * gate.real + gate.kinds * (1.0 if real else 0.0)
    gate.glitches = keep * gate.glitches + gate.kinds * (0.0 if real else 1.0)
    if real:
        gate.largest_real = max(gate.first_size, 0.98 * gate.largest_real)
