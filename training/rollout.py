"""Runs the product's own tracker over simulated sensors, and records what the network saw and decided."""

import itertools
from typing import Annotated

import numpy as np
from sensors import COLUMNS, GLITCH, NOISE, READING, TIME, TRUTH

from streamkern.core.adaptive import tracker
from streamkern.core.adaptive.kalman import UNKNOWN, Posterior
from streamkern.core.adaptive.network import HIDDEN, LARGEST_OUTPUT, OUTPUTS, Layers, Weights
from streamkern.core.adaptive.state import NOTHING_EXPECTED, Tracker
from streamkern.core.adaptive.trail import Trail
from streamkern.core.blocks import Block, Layout
from streamkern.core.jit import compiled, entry, inlined
from streamkern.core.packs import LANES, Pack, PackType, greater, lane, lesser, shifted, total, zeros
from streamkern.core.sensor.options import Options
from streamkern.core.singles import Singles, blank, doubles, exp2
from streamkern.core.structs import Floats, Lanes, Run, Struct, clear_struct, copy_struct, struct

STEPS = 256  # that gradients flow through
_REHEARSED = 0.2  # the share of sensors that are played twice
_no_outputs, _first_lanes = blank(OUTPUTS), doubles(0)


@struct
class Step(Struct):
    layers: Layers
    by_hidden: Annotated[Pack, PackType(HIDDEN, 32)]  # derivatives of the loss
    by_rates: Singles
    by_news: Singles
    by_outputs: Annotated[Pack, PackType(OUTPUTS, 32)]
    factors: Annotated[Pack, PackType(OUTPUTS, 32)]
    values: Lanes
    gaps: Lanes
    spans: Lanes
    verdicts: Lanes
    glitches: Lanes
    truth: float
    oldest_truth: float
    true_noise: float
    noise: float
    usual_gap: float
    count: float
    centre: float
    questioned: float  # 1 if the judge ran
    known: float  # 1 once a reading has been believed for good
    jump: float  # the size of the newest excursion, in noise deviations
    padding: Annotated[Pack, PackType(6)]


@struct
class Player(Struct):
    tracker: Tracker
    layers: Layers
    glitches: Lanes
    truths: Lanes
    row: int
    end: int
    again: int  # the row to go back to, knowing the sensor's jumps, as the offline curve does; or 0


@struct
class Batch(Struct):
    options: Options
    trail: Trail
    players: Run[Player]
    starts: Run[Posterior]
    steps: Run[Step]


@inlined
def _record(step, player, table, at, centre, known):
    step.known, step.jump = known, abs(lane(player.tracker.excursions.peaks, 0)) / table[at + NOISE]
    step.centre, step.questioned = centre, 1.0 * (total(abs(_first_lanes(player.layers.judged.sensor))) > 0.0)
    state, recent = player.tracker, player.tracker.recent
    player.glitches, player.truths = (
        shifted(player.glitches, table[at + GLITCH]),
        shifted(player.truths, table[at + TRUTH]),
    )
    copy_struct(step.layers, player.layers)
    step.factors = exp2(lesser(greater(step.layers.outputs, -LARGEST_OUTPUT), LARGEST_OUTPUT))
    step.by_outputs = _no_outputs()
    step.values, step.gaps, step.spans, step.verdicts = (
        recent.values,
        recent.gaps,
        recent.spans,
        recent.verdicts,
    )
    step.glitches, step.truth, step.oldest_truth = (
        player.glitches,
        table[at + TRUTH],
        lane(player.truths, LANES - 1),
    )
    step.true_noise, step.noise, step.usual_gap, step.count = (
        table[at + NOISE],
        state.unit,
        state.pace.usual,
        state.count,
    )


@compiled
def _play(batch: Batch, weights: Weights, table: Floats, first: int, streams: int) -> None:
    """Steps past the end of a sensor have a count of 0."""
    for stream in range(streams):
        player, start, done = batch.players[first + stream], batch.starts[stream], 0
        state = player.tracker
        if player.again and player.end - player.row < 2 * LANES:
            tracker.restart(state)
            player.row, player.again = player.again, 0
        copy_struct(start, state.recent.before)
        if state.count == 0:
            start.level, start.level_variance = table[COLUMNS * player.row + READING], UNKNOWN
        while done < STEPS and player.row < player.end:
            at = COLUMNS * player.row
            player.row += 1
            clear_struct(player.layers.judged)  # it stays empty unless the judge is asked
            known = 1.0 if state.count and state.recent.before.level_variance < UNKNOWN else 0.0
            centre = state.habits.centre if state.count else table[at + READING]
            if (
                tracker.absorb(
                    state,
                    batch.options,
                    weights,
                    player.layers,
                    batch.trail,
                    table[at + TIME],
                    table[at + READING],
                    NOTHING_EXPECTED,
                )
                == tracker.NEWS
            ):
                _record(batch.steps[stream * STEPS + done], player, table, at, centre, known)
                done += 1
        for rest in range(done, STEPS):
            step = batch.steps[stream * STEPS + rest]
            clear_struct(step)
            step.noise, step.true_noise, step.verdicts = 1.0, 1.0, zeros() + 1.0


class Rollout:
    """Many sensors, which take turns in groups. One that ends makes way for another from the pool.

    With few of them, one update after another would see the same sensors, and the weights would fit those.
    """

    def __init__(self, table, ends, group, groups, rng):
        self._table, self._ends, self._rng = table.ravel(), ends, rng
        self._group, self._firsts = group, itertools.cycle(range(0, group * groups, group))
        runs = {"trail.points": LANES, "players": group * groups, "starts": group, "steps": group * STEPS}
        self._block = Block(Layout(Batch, runs, {}))
        self._block.head.options.robust, self._block.head.trail.mask = 1, LANES - 1
        self._players, self.address = self._block["players"], self._block.address
        self.starts = np.frombuffer(self._block.raw("starts")).reshape(group, -1)
        self.steps = self._block["steps"].reshape(group, STEPS)

    def advance(self, weights):
        """Record the next group's next steps. Returns its places among the sensors, and which are new."""
        first = next(self._firsts)
        players = self._players[places := slice(first, first + self._group)]
        fresh = (players["end"] - players["row"] < 2 * LANES) & (players["again"] == 0)
        chosen = self._rng.integers(len(self._ends) - 1, size=fresh.sum())
        players.view(np.uint8).reshape(len(fresh), -1)[fresh] = 0
        players["row"][fresh], players["end"][fresh] = self._ends[chosen], self._ends[chosen + 1]
        players["again"][fresh] = self._ends[chosen] * (self._rng.random(len(chosen)) < _REHEARSED)
        entry(_play)(self.address, weights.ctypes.data, self._table, first, self._group)
        return places, fresh
