"""Backpropagation through the network, from the derivatives by its outputs."""

import math
from typing import Annotated

import numpy as np
from rollout import STEPS, Batch

from streamkern.core.adaptive.network import (
    HIDDEN,
    INPUTS,
    JUDGE_INPUTS,
    LARGEST_OUTPUT,
    MEMORY,
    OUTPUTS,
)
from streamkern.core.jit import compiled, entry
from streamkern.core.packs import Pack, PackType, greater, lesser, total, where
from streamkern.core.singles import add_product, blank, doubles, exp2, part
from streamkern.core.structs import Struct, struct

RESULTS = 2 * MEMORY + OUTPUTS  # the gates and the outputs, which are trained as one matrix
_STEEPEST = 30.0  # a derivative by one output; rounding makes wild ones after a jump of a million deviations
_rates, _news = part(0), part(MEMORY)
_LOUDEST = 400.0  # the size of one sensor's gradient
_sample, _low, _high = part(0), doubles(0), doubles(8)
_no_memory, _no_hidden = blank(MEMORY), blank(HIDDEN)


@struct
class Transposed(Struct):
    numbers: Annotated[Pack, PackType(RESULTS * HIDDEN, 32)]


@compiled
def _through_time(batch: Batch, second: Transposed, recurrent: Transposed, streams: int) -> None:
    for stream in range(streams):
        by_memory, summed = _no_memory(), _no_memory()
        for t in range(STEPS - 1, -1, -1):
            step = batch.steps[stream * STEPS + t]
            rates, news, outputs = _rates(step.layers.gates), _news(step.layers.gates), step.layers.outputs
            rate, softness = exp2(lesser(greater(rates, -LARGEST_OUTPUT), 0.0)), 1.0 / (1.0 + abs(news))
            by_rates = by_memory * (news * softness - step.layers.memory) * rate * math.log(2.0)
            step.by_rates, step.by_news = (
                where(rates < 0.0, by_rates, greater(by_rates, 0.0)),
                by_memory * rate * softness * softness,
            )
            by_outputs = where(
                step.by_outputs == step.by_outputs,
                lesser(greater(step.by_outputs, -_STEEPEST), _STEEPEST),
                0.0,
            )
            step.by_outputs = by_outputs + where(abs(outputs) > LARGEST_OUTPUT - 1.0, 1e-4 * outputs, 0.0)
            by_hidden = add_product(_no_hidden(), step.by_outputs, second, 0, 2 * MEMORY)
            by_hidden = add_product(
                add_product(by_hidden, step.by_rates, second, 0, 0), step.by_news, second, 0, MEMORY
            )
            step.by_hidden = where(step.layers.hidden > 0.0, by_hidden, 0.0)
            by_memory = add_product(by_memory - by_memory * rate, step.by_hidden, recurrent, 0, 0)
            by_memory = lesser(greater(by_memory, -_STEEPEST), _STEEPEST)
            summed += _sample(step.by_hidden)
        # A few sensors would otherwise drown out all the others.
        size = math.sqrt(total(_low(summed * summed) + _high(summed * summed)))
        share = min(1.0, _LOUDEST / (size + 1e-9))
        for t in range(STEPS if share < 1.0 else 0):
            step = batch.steps[stream * STEPS + t]
            step.by_hidden, step.by_outputs = step.by_hidden * share, step.by_outputs * share
            step.by_rates, step.by_news = step.by_rates * share, step.by_news * share


def gradients(rollout, first, second):
    """The derivatives by the two matrices, once the rollout's steps hold those by the outputs."""
    back, recurrent = second[:-1].T.copy(), first[INPUTS:-1].T.copy()
    entry(_through_time)(rollout.address, back.ctypes.data, recurrent.ctypes.data, len(rollout.steps))
    words = rollout.steps.view("f4").reshape(rollout.steps.size, -1)
    fed, hidden, _, by_hidden, by_results, _ = np.split(
        words, np.cumsum([INPUTS + MEMORY, HIDDEN, RESULTS + JUDGE_INPUTS, HIDDEN, RESULTS]), 1
    )
    ones = np.ones(len(words), "f4")
    return [np.vstack([seen.T @ by, ones @ by]) for seen, by in ((fed, by_hidden), (hidden, by_results))]
