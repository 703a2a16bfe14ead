"""The Smoother's default model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from threading import RLock
from typing import Any, Self

from streamkern.core.adaptive.state import Tracker
from streamkern.core.blocks import Block, Layout
from streamkern.core.tracking import Tracking
from streamkern.declarations.settings import check_periods
from streamkern.declarations.times import Duration, seconds
from streamkern.models import pickling
from streamkern.models.model import Cost, Model, ModelState, arguments_of


class AdaptiveState(ModelState):
    """All that it learns is in the tracker, which the Smoother keeps."""

    head = Tracking
    answers_from_tracker = True
    block = Block(Layout(Tracking, {}, {}))
    cost = Cost(reading=0.4, size=0)

    def __init__(self) -> None:
        self.address = self.block.address

    def save(self) -> dict[str, bytes]:
        return {}


@dataclass(frozen=True)
class Adaptive(Model):
    """A Gaussian process in time, whose variances a small trained network sets at each reading.

    It needs no settings: it learns the noise and the time scale as readings come, and follows them when they
    change. A reading takes constant time and memory. It runs inside a `Smoother`.

    Parameters
    ----------
    timescale
        Treat anything faster than this duration as noise. For noise that is itself slow, as from a sensor
        that filters internally.
    period
        The cycles to learn: a duration, up to three of them, or None. "auto" is a day and a week on a
        calendar clock, and none on another. Each is used only as far as it has predicted.

    Examples
    --------
    >>> from streamkern import Smoother
    >>> smoother = Smoother(Adaptive(timescale="5min", period=None))
    >>> smoother.update(0, 20.5).smooth
    20.5
    """

    timescale: Duration | None = None
    period: Duration | Sequence[Duration] | None = "auto"
    _learnt: Callable[[], dict[str, float]] = field(default=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.timescale is not None:
            seconds(self.timescale, "timescale")
        check_periods(self.period)

    @property
    def tuned(self) -> dict[str, float]:
        """For a Smoother's own model: the `noise` variance, and the `timescale` now averaged over."""
        return self._learnt()

    def new_state(self) -> AdaptiveState:
        return AdaptiveState()

    def showing(self, state: Any, lock: RLock, tracker: Callable[[], Tracker]) -> Self:
        twin = replace(self)
        object.__setattr__(twin, "_learnt", lambda: _learnt_by(tracker()))
        return twin

    def __getstate__(self) -> bytes:
        return pickling.packed(self, arguments_of(self), {}, {})

    def __setstate__(self, saved: bytes) -> None:
        vars(self).update(pickling.unpacked(self, saved)[0])


def _learnt_by(tracker: Tracker) -> dict[str, float]:
    """The end of a line through n readings has 4/n of their variance."""
    noise, variance = tracker.steady_noise**2, tracker.posterior.level_variance
    readings = max(4 * noise / variance, 1.0) if variance and math.isnan(tracker.shown) else 1.0
    return {"noise": noise, "timescale": readings * (tracker.pace.usual or math.nan)}
