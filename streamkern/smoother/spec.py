"""A Smoother's settings as saved state holds them: plain data, with every duration in numbers."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamkern import kernels
from streamkern.core.blocks import Block
from streamkern.core.rules.state import ALL, Rules
from streamkern.declarations.models import DEFAULT_METHOD, METHODS
from streamkern.declarations.sensors import KINDS, MOST_CODES, MOST_PERIODS
from streamkern.declarations.settings import OF_THE_SMOOTHER, SETTINGS, known
from streamkern.declarations.times import seconds
from streamkern.models.features import per_feature
from streamkern.models.model import Model, arguments_of, parameters
from streamkern.smoother import memory
from streamkern.stored import envelope

Plain = dict[str, Any]
_BY_NAME = {method.name: method for method in METHODS.values()}


@dataclass(frozen=True, eq=False)
class Spec:
    """Shared by all the smoothers that have these settings."""

    settings: Plain  # the Smoother's own, and the model's under "model"
    model: Model  # which learns nothing
    lag: int
    tracked: bool  # whether the tracker runs

    @staticmethod
    def of(model: Model | None, **own: Any) -> "Spec":
        described = _describe_default() if model is None else _describe(model)
        return Spec.saved(envelope.json_part({"model": described} | _checked(own)))

    @staticmethod
    @functools.lru_cache(256)
    def saved(text: bytes) -> "Spec":
        """From the `text` of any release. A setting that it lacks takes its default."""
        given = envelope.json_value(text)
        model = _build(given.pop("model"))
        own = _checked(known(given, OF_THE_SMOOTHER))
        lag = ALL if own["lag"] == "all" else own["lag"]
        tracked = (
            model.new_state().answers_from_tracker or own["robust"] or own["kind"] not in ("auto", "level")
        )
        return Spec({"model": _describe(model)} | own, model, lag, tracked)

    @functools.cached_property
    def text(self) -> bytes:
        return envelope.json_part(self.settings)

    def periods(self, calendar: bool) -> list[float]:
        """Of the cycles to learn, from the shortest on."""
        model = self.settings["model"]
        if model.get("period") == "auto":
            return [seconds("1d"), seconds("1w")] if calendar else []
        return sorted({*(model.get("period") or _periods_of(model.get("kernel")))})[:MOST_PERIODS]

    @functools.cached_property
    def blank(self) -> Block[Rules]:
        """The rules before any reading, to be copied."""
        block = memory.new_block(self.lag, self.tracked)
        self.write(block)
        return block

    def write(self, block: Block[Rules]) -> None:
        """Give compiled code the settings that it knows: each field of `Options` is the one of its name."""
        rules, settings = block.head, self.settings["model"] | self.settings
        rules.lag, rules.tracked = self.lag, self.tracked
        low, high = settings["bounds"] or (None, None)
        with np.errstate(over="ignore"):  # a code may have been stored in single precision
            codes = [*settings["missing"], *np.array(settings["missing"], "f4").tolist()]
        settings |= {
            "period": min(self.periods(True), default=0),
            "kind": list(KINDS).index(settings["kind"]),
            "lowest": -math.inf if low is None else low,
            "highest": math.inf if high is None else high,
            "has_codes": len(codes),
            "codes": (*codes, *[math.inf] * (2 * MOST_CODES - len(codes))),
        }
        for name in type(rules.options).__annotations__:
            setattr(rules.options, name, settings.get(name) or 0)

    def __str__(self) -> str:
        given = {name: _built(value) for name, value in self.settings["model"].items() if value is not None}
        model = f"{given.pop('type')}({', '.join(f'{name}={value!r}' for name, value in given.items())})"
        return ", ".join([model, *(f"{name}={self.settings[name]!r}" for name in OF_THE_SMOOTHER)])


def _periods_of(kernel: Any) -> list[float]:
    if not isinstance(kernel, dict):
        return []
    return (
        [kernel["period"]]
        if "period" in kernel
        else [one for part in kernel.values() for one in _periods_of(part)]
    )


def _checked(own: Plain) -> Plain:
    return {name: one.checked(own.get(name, one.default), name) for name, one in OF_THE_SMOOTHER.items()}


@functools.cache
def _describe_default() -> Plain:
    return _describe(METHODS[DEFAULT_METHOD].load()())


def _describe(model: Any) -> Plain:
    for kind in type(model).__mro__:
        if (method := _BY_NAME.get(kind.__name__)) and method.module == kind.__module__:
            break
    else:
        *others, last = (f"{name}()" for name in _BY_NAME)
        raise TypeError(f"model must be {', '.join(others)} or {last}, not {model!r}")
    given = arguments_of(model, kind)
    if given.pop("grid", None) is not None:
        raise ValueError("a Smoother has no use for a grid: ask for other times with predict, or at=")
    return {"type": kind.__name__} | {
        name: SETTINGS[name].checked(value, name)
        if name in SETTINGS and name != "bandwidth"
        else _plain(name, value)
        for name, value in given.items()
    }


def _plain(name: str, value: Any) -> Any:
    """A kernel, one of its arguments, or an argument of a model that is no declared setting."""
    if isinstance(value, kernels.Kernel):
        return {"type": type(value).__name__} | {
            key: _plain(key, one) for key, one in arguments_of(value).items()
        }
    if value is None:
        return None
    if name in ("bandwidth", "lengthscale"):
        return _one_length(per_feature(value, name), name)
    return seconds(value, name) if name == "period" else value if isinstance(value, str) else float(value)


def _one_length(lengths: Any, name: str) -> Any:
    each = (
        [*lengths.values()]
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


def _built(value: Any) -> Any:
    return _build(value) if isinstance(value, dict) else value


def _build(described: Plain) -> Any:
    """The model or the kernel that was described."""
    given = {name: _built(value) for name, value in described.items()}
    name = given.pop("type")
    if name not in _BY_NAME and name not in kernels.__all__:
        raise ValueError(f"the saved state has the model {name}, which this streamkern lacks")
    kind = _BY_NAME[name].load() if name in _BY_NAME else getattr(kernels, name)
    return kind(**known(given, parameters(kind)))
