"""Giving a stream its cycles once it has lasted one, and telling which are in use."""

import math

from streamkern.core.blocks import Block
from streamkern.core.cycles import starting
from streamkern.core.cycles.state import LATEST, MAIN, PROFILES
from streamkern.core.rules.linking import link_cycles
from streamkern.core.rules.state import Rules
from streamkern.smoother import memory

_LEAST_GAIN, _LEAST_WEIGHT = (
    0.02,
    0.15,
)  # of a profile: in forecasts, over their usual miss; and in the filter


def started(block: Block[Rules], periods: list[float], calendar: bool) -> Block[Rules]:
    """A copy with new cycles; or this block, if the stream's age and pace can show none better."""
    rules, tracker = block.head, memory.tracker_of(block)
    age, shown = tracker.recent.times[0] - rules.began, starting.learnable(periods, tracker)
    rules.cycles.wanted = 0
    if shown and rules.cycles.exist:
        shown = (
            shown if starting.is_finer(shown[0], tracker, block["cycles.profiles"][LATEST]["rate"]) else []
        )
    if not shown or age < shown[0]:
        rules.cycles.postponed = min([*shown, 2 * age]) if periods else math.inf
        return block
    link_cycles()
    learnt, profiles = starting.first_state(shown, tracker, calendar)
    block = memory.with_bins(block, sum(profile.size for profile in profiles))
    block.raw("cycles.learnt")[:] = bytes(learnt)
    block.raw("cycles.profiles")[:] = b"".join(map(bytes, profiles))
    block.head.cycles.exist, block.head.cycles.postponed = 1, 0.0
    return block


def periods_in_use(block: Block[Rules]) -> list[float]:
    if not block.head.cycles.exist:
        return []
    learnt = block["cycles.learnt"][0]
    trials, weights = learnt["trials"], learnt["guidance"]["weights"][:PROFILES]
    helps = trials["gains"][:PROFILES] > _LEAST_GAIN + 2 / (1 + trials["counts"].sum())
    # One may seem to help a forecast only by undoing its own part in the pull towards the mean.
    is_borne_out = weights.clip(min=weights[MAIN]) > _LEAST_WEIGHT
    profiles = block["cycles.profiles"][helps & is_borne_out & (trials["share"] > 0.5)]
    return sorted({float(f"{period:.12g}") for period in profiles["size"] / profiles["rate"]})
