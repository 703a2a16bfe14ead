"""Exact, fast smoothing of data as it arrives."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamkern import kernels
    from streamkern.declarations.estimates import Estimate, Status
    from streamkern.models.adaptive import Adaptive
    from streamkern.models.gaussian_process import GaussianProcess
    from streamkern.models.nadaraya_watson import NadarayaWatson
    from streamkern.pipeline.anomaly import SmoothAnomalyDetector
    from streamkern.pipeline.blend import BlendedRegressor
    from streamkern.pipeline.classifier import KernelClassifier
    from streamkern.pipeline.features import SmoothFeatures
    from streamkern.pipeline.forecaster import SmoothForecaster
    from streamkern.smoother.estimates import Estimates
    from streamkern.smoother.smoother import Smoother
    from streamkern.smoother.streams import Streams
    from streamkern.smoother.whole import smooth

__version__ = "0.1.0"
__all__ = [
    "Adaptive",
    "BlendedRegressor",
    "Estimate",
    "Estimates",
    "GaussianProcess",
    "KernelClassifier",
    "NadarayaWatson",
    "SmoothAnomalyDetector",
    "SmoothFeatures",
    "SmoothForecaster",
    "Smoother",
    "Status",
    "Streams",
    "kernels",
    "smooth",
]

# Each name loads on first use, so that importing the package costs nothing.
_HOMES = {
    "Adaptive": "models.adaptive",
    "BlendedRegressor": "pipeline.blend",
    "Estimate": "declarations.estimates",
    "Estimates": "smoother.estimates",
    "GaussianProcess": "models.gaussian_process",
    "KernelClassifier": "pipeline.classifier",
    "NadarayaWatson": "models.nadaraya_watson",
    "SmoothAnomalyDetector": "pipeline.anomaly",
    "SmoothFeatures": "pipeline.features",
    "SmoothForecaster": "pipeline.forecaster",
    "Smoother": "smoother.smoother",
    "Status": "declarations.estimates",
    "Streams": "smoother.streams",
    "smooth": "smoother.whole",
}


def __getattr__(name: str) -> Any:
    if name in ("kernels", "logs", "sklearn", "spark"):
        return import_module(f"streamkern.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'streamkern' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"streamkern.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
