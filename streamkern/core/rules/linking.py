"""The rules' entry points, with the separate functions that they call."""

import functools
from collections.abc import Callable
from typing import Any

from streamkern.core.cycles import learning
from streamkern.core.jit import entry, link
from streamkern.core.rules import estimating, journal
from streamkern.core.structs import Struct


@functools.cache
def linked(function: Callable[..., Any], model: type[Struct] | None = None) -> Callable[..., Any]:
    link(journal.take, estimating.forecast, estimating.hindsight, model=model)
    return entry(function, model)


@functools.cache
def link_cycles() -> None:
    """Before a stream with cycles takes a reading or a question. Other streams are spared the wait."""
    link(learning.expect, learning.learn, estimating.with_cycles, estimating.across_gap)
