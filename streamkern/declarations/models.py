"""The models that a Smoother can have."""

from importlib import import_module
from typing import Any, NamedTuple


class Method(NamedTuple):
    """A model, as the ways in and out know it. Its class is imported only when it is used."""

    title: str
    module: str
    name: str  # of the class; saved state holds it
    served_window: int | None = None  # the largest that the service allows

    def load(self) -> Any:
        return getattr(import_module(self.module), self.name)


# The first is the default.
METHODS = {
    "auto": Method("Adaptive", "streamkern.models.adaptive", "Adaptive"),
    "nw": Method("Nadaraya-Watson", "streamkern.models.nadaraya_watson", "NadarayaWatson", 100_000),
    "gp": Method("Gaussian process", "streamkern.models.gaussian_process", "GaussianProcess", 1024),
}
DEFAULT_METHOD = next(iter(METHODS))
