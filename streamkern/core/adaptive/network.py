"""The two small networks. `training/` makes their weights. Each layer is max(0, inputs · matrix + bias).

The judge runs only while a jump is among the recent readings, and gives a verdict on each of them.
The steerer runs at every reading and sets the filter's variances. Its gates renew its memory:

    memory += min(1, 2^rates) · (news / (1 + |news|) − memory)
"""

from pathlib import Path
from typing import Annotated

import numpy as np

from streamkern.core.jit import compiled, inlined
from streamkern.core.packs import Pack, PackType, greater, lesser
from streamkern.core.singles import GROUP, Singles, add_product, doubles, exp2, log2, part, row_of, with_sign
from streamkern.core.structs import Struct, embedded, struct

INPUTS, MEMORY, HIDDEN, OUTPUTS = 4 * GROUP, GROUP, 32, 2 * GROUP
JUDGE_INPUTS, JUDGE_HIDDEN = INPUTS + 2 * GROUP, 64
SHAPES = {  # the last row of each matrix is its bias
    "first": (INPUTS + MEMORY + 1, HIDDEN),
    "gates": (HIDDEN + 1, 2 * MEMORY),
    "output": (HIDDEN + 1, OUTPUTS),
    "judge_first": (JUDGE_INPUTS + 1, JUDGE_HIDDEN),
    "judge_second": (JUDGE_HIDDEN + 1, JUDGE_HIDDEN),
    "judge_third": (JUDGE_HIDDEN + 1, GROUP),
}
_LARGEST_INPUT = 2.0**16
LARGEST_OUTPUT = 24.0  # outputs are logarithms to base 2

_hidden_row, _output_row, _judge_row, _verdict_row = map(row_of, (HIDDEN, OUTPUTS, JUDGE_HIDDEN, GROUP))
_rates, _news, _verdicts = part(0), part(MEMORY), doubles(0)


@struct
class Weights(Struct):
    """The matrices of `SHAPES`, one after the other."""


def _start_of(name: str) -> int:
    return sum(rows * columns for rows, columns in list(SHAPES.values())[: list(SHAPES).index(name)])


_FIRST, _GATES, _OUTPUT, _JUDGE_FIRST, _JUDGE_SECOND, _JUDGE_THIRD = map(_start_of, SHAPES)
WEIGHTS_FILE = Path(__file__).with_name("weights.npy")
trained = embedded(Weights, lambda: np.load(WEIGHTS_FILE).astype("f4").tobytes())


@struct
class Inputs(Struct):
    curve: Singles
    innovations: Singles
    habits: Singles
    sensor: Singles


@struct
class Layers(Struct):
    """One reading's way through the networks, which training goes back over."""

    inputs: Inputs
    memory: Singles
    hidden: Annotated[Pack, PackType(HIDDEN, 32)]
    gates: Annotated[Pack, PackType(2 * MEMORY, 32)]
    outputs: Annotated[Pack, PackType(OUTPUTS, 32)]
    judged: Inputs
    earlier_jumps: Singles
    this_jump: Singles


@inlined
def squashed(ratios: Pack) -> Pack:
    """Half of log₂(1 + |x|), with the sign of x."""
    return with_sign(0.5 * log2(lesser(abs(ratios), _LARGEST_INPUT) + 1.0), ratios)


@inlined
def _add_inputs(sums: Pack, inputs: Inputs, weights: Weights, matrix: int) -> Pack:
    sums = add_product(sums, inputs.innovations, weights, matrix, GROUP)
    sums = add_product(sums, inputs.habits, weights, matrix, 2 * GROUP)
    sums = add_product(sums, inputs.sensor, weights, matrix, 3 * GROUP)
    return add_product(sums, inputs.curve, weights, matrix, 0)


@compiled
def judge(weights: Weights, layers: Layers) -> Pack:
    """For each recent reading, log₂ of the odds that it is a glitch."""
    first = _add_inputs(_judge_row(weights, _JUDGE_FIRST, JUDGE_INPUTS), layers.judged, weights, _JUDGE_FIRST)
    first = add_product(first, layers.earlier_jumps, weights, _JUDGE_FIRST, INPUTS)
    first = greater(add_product(first, layers.this_jump, weights, _JUDGE_FIRST, INPUTS + GROUP), 0.0)
    second = add_product(_judge_row(weights, _JUDGE_SECOND, JUDGE_HIDDEN), first, weights, _JUDGE_SECOND, 0)
    bias = _verdict_row(weights, _JUDGE_THIRD, JUDGE_HIDDEN)
    return _verdicts(add_product(bias, greater(second, 0.0), weights, _JUDGE_THIRD, 0))


@inlined
def steer(weights: Weights, layers: Layers, memory: Pack) -> Pack:
    layers.memory = memory
    hidden = add_product(_hidden_row(weights, _FIRST, INPUTS + MEMORY), memory, weights, _FIRST, INPUTS)
    hidden = layers.hidden = greater(_add_inputs(hidden, layers.inputs, weights, _FIRST), 0.0)
    layers.outputs = add_product(_output_row(weights, _OUTPUT, HIDDEN), hidden, weights, _OUTPUT, 0)
    return lesser(greater(layers.outputs, -LARGEST_OUTPUT), LARGEST_OUTPUT)


@inlined
def remember(weights: Weights, layers: Layers) -> Pack:
    """The steerer's new memory."""
    gates = layers.gates = add_product(
        _output_row(weights, _GATES, HIDDEN), layers.hidden, weights, _GATES, 0
    )
    rates, news = exp2(lesser(greater(_rates(gates), -LARGEST_OUTPUT), 0.0)), _news(gates)
    return layers.memory + rates * (news / (1.0 + abs(news)) - layers.memory)
