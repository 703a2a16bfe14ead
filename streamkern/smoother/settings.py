"""A Smoother's settings as plain data, for the command line, the service and files."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, Self

from streamkern.models.durations import positive, seconds, whole

if TYPE_CHECKING:
    from streamkern.smoother.smoother import Smoother

_APPLIES_TO = {
    "bandwidth": ("nw", "gp"),
    "degree": ("nw",),
    "window": ("nw", "gp"),
    "span": ("nw", "gp"),
    "timescale": ("auto",),
}


@dataclass(frozen=True)
class Settings:
    """`method` is "auto" (Adaptive), "nw" or "gp". For "gp", `bandwidth` is the lengthscale."""

    method: str = "auto"
    bandwidth: float | str | None = None
    degree: int | None = None
    window: int | None = None
    span: float | str | None = None
    timescale: float | str | None = None
    lag: int | str = 0
    robust: bool = True
    wrap: float | None = None

    def __post_init__(self) -> None:
        if self.method not in ("auto", "nw", "gp"):
            raise ValueError(f"method must be auto, nw or gp, not {self.method!r}")
        for name, methods in _APPLIES_TO.items():
            if (value := getattr(self, name)) is None:
                continue
            if self.method not in methods:
                raise ValueError(f"{name} goes with the method {' or '.join(methods)}, not {self.method}")
            if name in ("degree", "window"):
                whole(value, name, int(name == "window"))
            else:
                seconds(value, name)
        if self.lag != "all":
            whole(self.lag, "lag", 0)
        if not isinstance(self.robust, bool):
            raise TypeError(f"robust must be true or false, not {self.robust!r}")
        if self.wrap is not None:
            positive(self.wrap, "wrap")

    @classmethod
    def from_dict(cls, given: Mapping[str, Any]) -> Self:
        names = [field.name for field in fields(cls)]
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"{unknown[0]!r} is not a setting; the settings are {', '.join(names)}")
        return cls(**given)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def build(self) -> "Smoother":
        from streamkern.smoother.smoother import any_lag

        return any_lag(self._model(), self.lag, self.robust, self.wrap)

    def _model(self) -> Any:
        window: dict[str, Any] = {"span": self.span} | (
            {} if self.window is None else {"window": self.window}
        )
        if self.method == "nw":
            from streamkern.models.nadaraya_watson import NadarayaWatson

            return NadarayaWatson(self.bandwidth, degree=self.degree or 0, **window)
        if self.method == "gp":
            from streamkern.kernels import RBF
            from streamkern.models.gaussian_process import GaussianProcess

            return GaussianProcess(RBF(self.bandwidth), **window)
        from streamkern.models.adaptive import Adaptive

        return Adaptive(self.timescale)
