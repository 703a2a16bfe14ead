"""Steps many streams of the default model in one call."""

import ctypes

from streamkern.core.adaptive.state import Tracker
from streamkern.core.jit import Codes, Wholes, compiled
from streamkern.core.rules.model import Model
from streamkern.core.rules.state import Rules
from streamkern.core.rules.steps import step_rows
from streamkern.core.structs import CACHE_LINE, Floats, address_of, fetch_ahead, lying_at

_rules_at = lying_at(Rules)
_RULES, _TRACKER = ctypes.sizeof(Rules), ctypes.sizeof(Tracker)


@compiled
def step_runs(
    model: Model,
    addresses: Wholes,
    reached: Wholes,
    ends: Wholes,
    times: Floats,
    values: Floats,
    stamps: Wholes,
    asked: Codes,
    results: Floats,
    codes: Codes,
) -> None:
    """Step each stream that has an address from the row that it has `reached`, to its end or to a pause."""
    for run in range(len(addresses)):
        if run + 2 < len(addresses):  # in a large fleet, each stream's state has left the cache
            for line in range(0, _RULES, CACHE_LINE):
                fetch_ahead(addresses[run + 2] + line)
        if run + 1 < len(addresses) and addresses[run + 1]:
            tracker = address_of(_rules_at(addresses[run + 1]).tracker[0])
            for line in range(0, _TRACKER, CACHE_LINE):
                fetch_ahead(tracker + line)
        if addresses[run]:
            rules = _rules_at(addresses[run])
            reached[run] = step_rows(
                rules, model, times, values, stamps, asked, results, codes, reached[run], ends[run]
            )
