"""What a Smoother without a lag would make of a reading, found without changing it."""

from streamkern.core.rules import steps
from streamkern.core.rules import surprise as rule
from streamkern.core.rules.state import PAUSED
from streamkern.smoother.smoother import Smoother


def peek(smoother: Smoother, time: object, value: float) -> tuple[float, float, float]:
    """The smooth, std and slope that `update` would give."""
    if smoother._clock is not None:
        offset, stamp = smoother._clock.read(time)
        blocks = [smoother._block, smoother._engine.block] if smoother._engine else [smoother._block]
        before = [block._words.copy() for block in blocks]
        try:
            smooth, std, slope, code = smoother._call(steps.step, offset, value, stamp, 0)
        finally:
            for block, words in zip(blocks, before, strict=True):
                block._words[:] = words
        if code != PAUSED:
            return smooth, std, slope
    # Starting a clock, growing and tuning change more than the blocks.
    estimate = smoother.copy().update(time, value)
    return estimate.smooth, estimate.std, estimate.slope


def surprise(smoother: Smoother, time: object, value: float) -> float:
    """From 0 to 1, the share of ordinary readings that would lie nearer the forecast than this one."""
    if smoother._clock is None:
        return 0.0
    offset, _ = smoother._clock.read(time)
    return float(smoother._call(rule.surprise, offset, value))
