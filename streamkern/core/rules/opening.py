"""A spike among a stream's first readings, which come before there is a measure of noise to doubt it by."""

import math

from streamkern.core.adaptive.learning import WARM_UP
from streamkern.core.adaptive.tracker import unwrapped
from streamkern.core.jit import compiled, inlined
from streamkern.core.rules.state import Rules

OPENING = WARM_UP + 1  # readings
_APART = 12.0  # how far a spike is from the other readings, in ranges of theirs


@inlined
def is_telling(rules: Rules) -> bool:
    """Whether the latest reading may have shown an earlier one to be a spike."""
    return rules.tracked != 0 and WARM_UP <= rules.journaled <= OPENING


@compiled
def early_spike(rules: Rules) -> int:
    """Its place in the journal, or -1. The journal must still hold the stream's start."""
    count = min(rules.journaled, OPENING)
    if count < WARM_UP or not rules.options.robust:
        return -1
    last, wrap = rules.journal[count - 1].value, rules.options.wrap
    for suspect in range(count - 1):
        lowest, highest = math.inf, -math.inf
        for index in range(count):
            if index != suspect:
                value = unwrapped(rules.journal[index].value, last, wrap)
                lowest, highest = min(lowest, value), max(highest, value)
        value = unwrapped(rules.journal[suspect].value, last, wrap)
        if max(lowest - value, value - highest) > _APART * (highest - lowest):
            return suspect
    return -1
