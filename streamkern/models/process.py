"""The Gaussian process's state, and its settings by marginal likelihood."""

import functools
import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, cast

import numpy as np

from streamkern import kernels
from streamkern.core import covariance, process
from streamkern.core.blocks import Block, Layout
from streamkern.core.cholesky import place_of
from streamkern.core.evidence import differentiate, innovations
from streamkern.core.jit import entry
from streamkern.core.packs import LANES
from streamkern.core.process import Process
from streamkern.core.structs import Floats
from streamkern.declarations.checks import number
from streamkern.declarations.times import Duration, seconds
from streamkern.models.doubts import FIRST_GATED, GATE, Doubts
from streamkern.models.features import Features, per_feature
from streamkern.models.likelihood import Evidence
from streamkern.models.model import Cost
from streamkern.models.points import Points, window_runs
from streamkern.models.slips import Slips
from streamkern.models.tuning import Objective
from streamkern.models.windowed import Label, WindowedState
from streamkern.stored import envelope
from streamkern.stored.migration import Part

MAX_WINDOW, MAX_PARTS = 8192, 16
SMOOTHING_KERNEL = kernels.RBF()  # the default in a Smoother, whose slope should be smooth too
_TUNED_ON = 256  # the newest points that a round looks at, for each part of the kernel; it bounds the cost
_MOST_TUNED_ON = 1024


@functools.lru_cache(256)
def _layout(features: int, capacity: int, parts: int, terms: int) -> Layout[Process]:
    kept = window_runs(features, capacity) | {
        **{f"covariance.{name}": parts for name in ("kind", "shape", "variance")},
        "covariance.inverse": parts * features,
        "covariance.members": terms,
        "factor.lower": capacity * capacity,
        "factor.inverse_pivots": capacity,
    }
    scratch = {
        "known": 1,
        **dict.fromkeys(("window.point", "asked", "moves"), features),
        **dict.fromkeys(("factor.carried", "row", "solved", "coefficients"), capacity),
        **dict.fromkeys(("covariance.values", "covariance.rates"), parts * LANES),
        "gradient_sums": 2 * (parts * (features + 1) + 1) * LANES,
    }
    return Layout(Process, kept, scratch)


def _expand(kernel: Any, parts: list[kernels.Stationary]) -> list[int]:
    """Multiply a kernel out: collect its parts, and return each product as a bit for each part in it."""
    if isinstance(kernel, kernels.Sum | kernels.Product):
        left, right = _expand(kernel.left, parts), _expand(kernel.right, parts)
        return left + right if isinstance(kernel, kernels.Sum) else [a | b for a in left for b in right]
    if not isinstance(kernel, kernels.Stationary):
        raise TypeError(f"kernel must be one of streamkern.kernels, such as RBF(), not {kernel!r}")
    if len(parts) == MAX_PARTS:
        raise ValueError(f"kernel has over {MAX_PARTS} parts")
    parts.append(kernel)
    return [1 << (len(parts) - 1)]


def _kind_and_shape(part: kernels.Stationary) -> tuple[int, float]:
    if isinstance(part, kernels.Matern):
        return covariance.MATERN_1 + int(part.nu), 0.0
    if isinstance(part, kernels.RationalQuadratic):
        return covariance.RATIONAL_QUADRATIC, part.alpha
    if isinstance(part, kernels.Periodic):
        return covariance.PERIODIC, seconds(part.period)
    return covariance.RBF, 0.0


def _places(block: Block[Process], columns: Any, rows: Any) -> Any:
    return place_of(block.head.window.capacity, columns[:, None], rows)


def _with_parts(kernel: Any, parts: list[kernels.Stationary]) -> Any:
    if isinstance(kernel, kernels.Stationary):
        return parts.pop(0)
    return type(kernel)(_with_parts(kernel.left, parts), _with_parts(kernel.right, parts))


def _leads(parts: list[kernels.Stationary], terms: list[int]) -> list[int]:
    """The parts whose variance is the first to be learnt in their product."""
    learnt = [index for index, part in enumerate(parts) if part.variance is None]
    first_terms = {index: next(term for term in terms if term >> index & 1) for index in learnt}
    return [
        index
        for index, term in first_terms.items()
        if not any(term >> other & 1 for other in learnt if other < index)
    ]


class ProcessState(WindowedState):
    head = Process
    most_points = MAX_WINDOW

    def __init__(
        self,
        kernel: kernels.Kernel | None,
        noise: float | None,
        mean: float | None,
        window: int | None,
        span: Duration | None,
    ) -> None:
        self.kernel = kernels.Matern() if kernel is None else kernel
        self._is_default, self.doubts, self.slips = kernel is None, Doubts(self), Slips()
        self.parts: list[kernels.Stationary] = []
        self.terms = _expand(self.kernel, self.parts)
        self._tuned_on = min(_TUNED_ON * len(self.parts), _MOST_TUNED_ON)
        self.lengthscales = [per_feature(part.lengthscale, "lengthscale") for part in self.parts]
        self.noise = math.nan if noise is None else number(noise, "noise")
        if self.noise < 0:
            raise ValueError(f"noise is a variance, so it cannot be {noise!r}")
        self.mean = math.nan if mean is None else number(mean, "mean")
        self.leads = _leads(self.parts, self.terms)
        self._scalable = noise is None and all(
            sum(term >> index & 1 for index in self.leads) == 1 for term in self.terms
        )
        super().__init__(window, span)

    def labelled(self, features: Features) -> dict[Label, float]:
        given: dict[Label, float] = {}
        for index, part in enumerate(self.parts):
            if isinstance(part, kernels.Periodic) and len(features) > 1:
                raise ValueError(f"a Periodic kernel takes one feature, not {len(features)}")
            given["variance", index, None] = math.nan if part.variance is None else float(part.variance)
            lengthscales = features.spread(self.lengthscales[index], "lengthscale")
            given |= {
                ("lengthscale", index, name): value
                for name, value in zip(features.names, lengthscales, strict=True)
            }
        return given | {("noise", 0, None): self.noise}

    def _layout(self, features: int, capacity: int, extra: int) -> Layout[Process]:
        return _layout(features, capacity, len(self.parts), len(self.terms))

    def by_part(self, settings: Floats) -> Floats:
        """A row for each part: its variance, then its lengthscales."""
        return settings[:-1].reshape(len(self.parts), -1)

    def write_settings(self, block: Block[Process], settings: Floats) -> None:
        model, table = block.head, self.by_part(settings)
        if not model.covariance.parts:
            model.covariance.parts, model.covariance.terms, model.mean = (
                len(self.parts),
                len(self.terms),
                self.mean,
            )
            parts = [SMOOTHING_KERNEL] if self._is_default and self.smooths else self.parts
            block["covariance.kind"][:], block["covariance.shape"][:] = zip(
                *map(_kind_and_shape, parts), strict=True
            )
            model.gate, model.gate_from = GATE if self._doubts_targets() else 0.0, FIRST_GATED
            block["covariance.members"][:] = self.terms
        block["covariance.variance"][:], block["covariance.inverse"][:] = (
            table[:, 0],
            1 / table[:, 1:].ravel(),
        )
        variances = table[:, 0].tolist()
        model.prior = sum(
            math.prod(v for part, v in enumerate(variances) if term >> part & 1) for term in self.terms
        )
        model.noise, model.floor = settings[-1], process.LEAST_NOISE * model.prior

    def rebuild(self, block: Block[Process]) -> Block[Process]:
        entry(process.factorise)(block.address)
        return block

    def _grown(self) -> Block[Process]:
        """The factor is copied, not made again."""
        old, slots, count = self.block, self.slots(), self.count
        new = self.lay(self.points(), compute=False)
        for start in range(0, count, 256):  # a part at a time, to keep the index arrays small
            ages = np.arange(start, min(start + 256, count))
            source = _places(old, slots[ages], slots)
            new["factor.lower"][_places(new, ages, np.arange(count))] = old["factor.lower"][source]
        new["factor.inverse_pivots"][:count] = old["factor.inverse_pivots"][slots]
        new.head.floor = old.head.floor
        return new

    def _spread(self, points: Points) -> float:
        return float(
            (points.y - points.y[0]).var() if math.isnan(self.mean) else ((points.y - self.mean) ** 2).mean()
        )

    def scales(self, points: Points) -> Floats:
        spread = max(self._spread(points) or (1e-6 * points.y[0]) ** 2 or 1e-12, 1e-200)
        scales = np.full(len(self.given), 0.1 * spread * points.w.mean())
        for index, (part, row) in enumerate(zip(self.parts, self.by_part(scales), strict=True)):
            # Of a product, one learnt variance takes the target's scale and the others start at 1.
            term = next(term for term in self.terms if term >> index & 1)
            others = [other.variance for k, other in enumerate(self.parts) if term >> k & 1 and k != index]
            leads = index in self.leads
            row[0] = spread / len(self.terms) / math.prod(v or 1.0 for v in others) if leads else 1.0
            # Parts that start alike would stay alike.
            row[1:] = (
                1.0
                if isinstance(part, kernels.Periodic)
                else points.feature_scales() * math.pow(len(points.x), 2 / 3) / 1.5**index
            )
        return scales

    def _objective(self, points: Points, thorough: bool) -> Objective | None:
        points = points if thorough else points.newest(self._tuned_on)
        return Evidence(self, points) if self._spread(points) > 0 else None

    def _samples(self, points: Points) -> list[Points]:
        """One has the window's density, and the other its range."""
        stride = -(-len(points) // self._tuned_on)
        return [points.newest(self._tuned_on), points[::stride]] if stride > 2 else []

    def _doubts_targets(self) -> bool:
        """A Smoother has a judge of its own."""
        return math.isnan(self.noise) and not self.smooths

    def believed(self) -> Points:
        return self.doubts.believed(self.points())

    def maintain(self) -> None:
        window, moves = self.block.head.window, self.block["moves"]
        if len(moves) > 1 and self.count > 2 and (moves.any() or self.slips.evidence):
            window.drifted |= self.slips.review(self.points(), moves)
        self.doubts.note_arrival()
        super().maintain()

    def _review(self) -> None:
        if self._doubts_targets():
            self.doubts.screen()
        due = self.tuner.due
        super()._review()
        if self.tuner.due > due:
            self.doubts.reconsider()

    def tune(self) -> None:
        super().tune()
        if self.doubts.reconsider():
            super().tune()

    def take_over(self, other: WindowedState) -> None:
        self.doubts.weights = dict(cast(ProcessState, other).doubts.weights)
        super().take_over(other)
        if not self._doubts_targets():
            self.doubts.believe_all()

    def save(self) -> dict[str, bytes]:
        doubts = {"model.doubts.json": envelope.json_part([*self.doubts.weights.items()])}
        slips = {"model.slips.json": envelope.json_part(asdict(self.slips))} if self.slips.evidence else {}
        return super().save() | (doubts if self.doubts.weights else {}) | slips

    def load(self, parts: Mapping[str, Part], *features: Any) -> None:
        super().load(parts, *features)
        self.doubts.weights = dict(envelope.json_value(parts.get("model.doubts.json", b"[]")))
        self.slips = envelope.record(Slips, envelope.json_value(parts.get("model.slips.json", b"{}")))

    def _amplitudes(self) -> list[int]:
        if not self._scalable:
            return []
        return [*(index * (len(self.features) + 1) for index in self.leads), len(self.settings) - 1]

    def _innovations(self, count: int) -> list[float]:
        entry(innovations)(self.address, squares := np.empty(count))
        return list(squares.tolist())

    def _amplify(self, ratio: float) -> None:
        """Of L D Lᵀ, only D changes."""
        block, floor = self.block, self.block.head.floor
        self.settings[self._amplitudes()] *= ratio
        self.write_settings(block, self.settings)
        block.head.floor, block["known"][:] = floor * ratio, 0
        block["factor.inverse_pivots"][self.slots()] /= ratio

    def _cost(self, points: int) -> Cost:
        each = 1 + points * (points + 8 * len(self.parts) * len(self.features)) / 4000
        size = 25_000 + 8 * points * (points + 64)
        return Cost(reading=2 * each, size=size, query=each, tuning=200_000 + points * each)

    def prepare(self) -> None:
        entry(process.factorise), entry(process.log_evidence), entry(differentiate), entry(innovations)

    def log_evidence(self) -> float:
        return float(entry(process.log_evidence)(self.address))

    def noises(self) -> Floats:
        return np.asarray(np.maximum(self.settings[-1] / self.points().w, self.block.head.floor))

    def covariance(self, x: Floats) -> Floats:
        """Between the fits at these rows: k** − k*ᵀ (K + noise)⁻¹ k*."""
        x, explained = x.copy(), np.zeros((len(x), self.block.head.window.capacity))
        entry(process.covariances)(self.address, x.ravel(), 1, explained.ravel())
        queries = self.lay(Points(x.T, *np.ones((3, len(x)))), compute=False, room=max(len(x), 1))
        prior = np.zeros((len(x), queries.head.window.capacity))
        entry(process.covariances)(queries.address, x.ravel(), 0, prior.ravel())
        return np.asarray(prior[:, : len(x)] - explained @ explained.T)

    def tuned(self) -> dict[str, Any]:
        parts = [
            replace(part, lengthscale=self.features.report(given, row[1:]), variance=row[0])  # type: ignore[type-var]
            for part, given, row in zip(
                self.parts, self.lengthscales, self.by_part(self.settings).tolist(), strict=True
            )
        ]
        level = entry(process.level)(self.address)
        values = {name: [getattr(part, name) for part in parts] for name in ("lengthscale", "variance")}
        of_kernel = (
            {name: each[0] for name, each in values.items()}
            if len(parts) == 1
            else values | {"kernel": _with_parts(self.kernel, parts)}
        )
        return of_kernel | {"noise": float(self.settings[-1]), "mean": level}
