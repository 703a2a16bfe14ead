"""A Smoother's model as plain data, with every duration in numbers."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any

from streamkern import kernels
from streamkern.models.adaptive import Adaptive
from streamkern.models.durations import seconds
from streamkern.models.features import per_feature

if TYPE_CHECKING:
    from streamkern.models.gaussian_process import GaussianProcess
    from streamkern.models.nadaraya_watson import NadarayaWatson

    Model = Adaptive | NadarayaWatson | GaussianProcess

Spec = dict[str, Any]


def _plain(name: str, value: Any) -> Any:
    if value is None or (isinstance(value, str) and name == "kernel"):
        return value
    if isinstance(value, kernels.Kernel):
        return _describe(value, {field.name: getattr(value, field.name) for field in fields(value)})  # type: ignore[arg-type]
    if name in ("bandwidth", "lengthscale"):
        lengths = per_feature(value, name)
        each = (
            list(lengths.values())
            if isinstance(lengths, dict)
            else lengths
            if isinstance(lengths, list)
            else [lengths]
        )
        if len(each) != 1:
            raise ValueError(
                f"a Smoother has time as its only feature, so {name} must be one value, not {len(each)}"
            )
        return each[0]
    if name in ("span", "timescale", "period"):
        return seconds(value, name)
    return int(value) if name in ("window", "degree") else float(value)


def _describe(thing: Any, settings: dict[str, Any]) -> Spec:
    return {"type": type(thing).__name__} | {name: _plain(name, value) for name, value in settings.items()}


def describe(model: Any) -> Spec:
    if isinstance(model, Adaptive):
        return {"type": "Adaptive", "timescale": _plain("timescale", model.timescale)}
    from streamkern.models.gaussian_process import GaussianProcess
    from streamkern.models.nadaraya_watson import NadarayaWatson

    if not isinstance(model, NadarayaWatson | GaussianProcess):
        raise TypeError(f"model must be Adaptive(), NadarayaWatson() or GaussianProcess(), not {model!r}")
    settings = model._get_params()
    if settings.pop("grid", None) is not None:
        raise ValueError("a Smoother has no use for a grid: ask for other times with predict, or at=")
    return _describe(model, settings) | {
        "type": "NadarayaWatson" if isinstance(model, NadarayaWatson) else "GaussianProcess"
    }


def build(spec: Spec) -> Any:
    """The model or kernel that `describe` described."""
    name = spec["type"]
    settings = {
        key: build(value) if isinstance(value, dict) else value
        for key, value in spec.items()
        if key != "type"
    }
    if name == "Adaptive":
        return Adaptive(**settings)
    if name in kernels.__all__:
        return getattr(kernels, name)(**settings)
    from streamkern.models.gaussian_process import GaussianProcess
    from streamkern.models.nadaraya_watson import NadarayaWatson

    return {"NadarayaWatson": NadarayaWatson, "GaussianProcess": GaussianProcess}[name](**settings)


def show(spec: Spec) -> str:
    given = {
        name: build(value) if isinstance(value, dict) else value
        for name, value in spec.items()
        if value is not None
    }
    return f"{given.pop('type')}({', '.join(f'{name}={value!r}' for name, value in given.items())})"
