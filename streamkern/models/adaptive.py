"""The Smoother's default model."""

from collections.abc import Callable
from dataclasses import dataclass, field

from streamkern.models.durations import Duration, seconds


@dataclass(frozen=True)
class Adaptive:
    """Gaussian processes in time, at many time scales at once, weighted by how well each is predicting.

    It needs no settings: it learns the noise and the time scale as readings come, and follows them when they
    change. A reading takes constant time and memory. It runs inside a `Smoother`.

    Parameters
    ----------
    timescale
        Treat anything faster than this duration as noise. For noise that is itself slow, as from a sensor
        that filters internally.
    """

    timescale: Duration | None = None
    _learnt: Callable[[], dict[str, float]] = field(default=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.timescale is not None:
            seconds(self.timescale, "timescale")

    @property
    def tuned(self) -> dict[str, float]:
        """For a Smoother's own model: the `noise` variance, the `correlation` of successive noise, and the
        `timescale` that readings are now averaged over."""
        return self._learnt()

    def __reduce__(self) -> tuple[type["Adaptive"], tuple[Duration | None]]:
        return Adaptive, (self.timescale,)
