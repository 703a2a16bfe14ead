"""Covariance functions for `GaussianProcess`. They combine with ``+`` and ``*``.

In the formulas r is the distance between two points in lengthscales. A `lengthscale` is one number or
duration, or one for each feature. A `lengthscale` or `variance` left at None is learnt from the stream.

>>> RBF(2.0) + Periodic(24) * Matern(nu=0.5)
RBF(lengthscale=2.0) + Periodic(period=24) * Matern(nu=0.5)
"""

from dataclasses import KW_ONLY, dataclass, fields
from typing import TYPE_CHECKING

from streamkern.declarations.checks import positive
from streamkern.declarations.times import Duration, seconds

if TYPE_CHECKING:
    from streamkern.models.features import PerFeature

__all__ = ["RBF", "Kernel", "Matern", "Periodic", "Product", "RationalQuadratic", "Sum"]


class Kernel:
    """The base of the covariance functions, which say how alike the targets of two points are.

    They combine with `+` and `*`. In the formulas, r is the distance between the points in lengthscales.

    Examples
    --------
    >>> RBF(2.0) + Periodic(24) * Matern(nu=0.5)
    RBF(lengthscale=2.0) + Periodic(period=24) * Matern(nu=0.5)
    """

    def __add__(self, other: "Kernel") -> "Sum":
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: "Kernel") -> "Product":
        return Product(self, other) if isinstance(other, Kernel) else NotImplemented


@dataclass(frozen=True, repr=False)
class Sum(Kernel):
    """What `+` gives: a signal made of two independent parts, such as a trend and a cycle.

    Parameters
    ----------
    left, right
        The kernels to add.

    Examples
    --------
    >>> Sum(RBF(), Periodic(24)) == RBF() + Periodic(24)
    True
    """

    left: Kernel
    right: Kernel

    def __repr__(self) -> str:
        return f"{self.left!r} + {self.right!r}"


@dataclass(frozen=True, repr=False)
class Product(Kernel):
    """What `*` gives: points are alike only if both kernels say so, as in a cycle that slowly changes.

    Parameters
    ----------
    left, right
        The kernels to multiply.

    Examples
    --------
    >>> Product(RBF(), Periodic(24)) == RBF() * Periodic(24)
    True
    """

    left: Kernel
    right: Kernel

    def __repr__(self) -> str:
        return " * ".join(
            f"({side!r})" if isinstance(side, Sum) else repr(side) for side in (self.left, self.right)
        )


class Stationary(Kernel):
    """A single kernel, as opposed to a sum or a product."""

    lengthscale: "PerFeature | None"
    variance: float | None

    def __post_init__(self) -> None:
        from streamkern.models.features import per_feature

        per_feature(self.lengthscale, "lengthscale")
        if self.variance is not None:
            positive(self.variance, "variance")

    def __repr__(self) -> str:
        values = ((field, getattr(self, field.name)) for field in fields(self))  # type: ignore[arg-type]
        shown = [f"{field.name}={value!r}" for field, value in values if repr(value) != repr(field.default)]
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True, repr=False)
class RBF(Stationary):
    """variance · exp(−r²/2), for very smooth functions.

    Parameters
    ----------
    lengthscale
        The distance over which the function changes: one number or duration, or one for each feature, as a
        sequence or a dict. None learns one for each.
    variance
        Of the function about its mean. None learns it.

    Examples
    --------
    >>> RBF({"speed": 2.0, "load": 100.0})
    RBF(lengthscale={'speed': 2.0, 'load': 100.0})
    """

    lengthscale: "PerFeature | None" = None
    variance: float | None = None


@dataclass(frozen=True, repr=False)
class Matern(Stationary):
    """variance · p(s) · exp(−s) with s = √(2ν) r; p is 1, 1 + s or 1 + s + s²/3 for ν = 0.5, 1.5 or 2.5.

    Parameters
    ----------
    lengthscale, variance
        As for `RBF`.
    nu
        The smoothness ν: 0.5 is as rough as a random walk, 1.5 has a slope, and 2.5 a curvature too.

    Examples
    --------
    >>> Matern("10min", nu=2.5)
    Matern(lengthscale='10min', nu=2.5)
    """

    lengthscale: "PerFeature | None" = None
    variance: float | None = None
    _: KW_ONLY
    nu: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nu not in (0.5, 1.5, 2.5):
            raise ValueError(f"nu must be 0.5, 1.5 or 2.5, not {self.nu!r}")


@dataclass(frozen=True, repr=False)
class RationalQuadratic(Stationary):
    """variance · (1 + r² / 2α)^−α, a mixture of RBFs of many lengthscales.

    Parameters
    ----------
    lengthscale, variance
        As for `RBF`.
    alpha
        α, above 0. The larger it is, the nearer the kernel comes to one RBF.

    Examples
    --------
    >>> RationalQuadratic(alpha=0.5)
    RationalQuadratic(alpha=0.5)
    """

    lengthscale: "PerFeature | None" = None
    variance: float | None = None
    _: KW_ONLY
    alpha: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        positive(self.alpha, "alpha")


@dataclass(frozen=True, repr=False)
class Periodic(Stationary):
    """variance · exp(−2 sin²(π d / period) / lengthscale²), where d is the distance along the one feature.

    Parameters
    ----------
    period
        The length of a cycle: a number or a duration. It is never learnt.
    lengthscale
        The smaller it is, the more detail a cycle may have. None learns it.
    variance
        As for `RBF`.

    Examples
    --------
    >>> Periodic("1d") + RBF()
    Periodic(period='1d') + RBF()
    """

    period: Duration
    lengthscale: "PerFeature | None" = None
    variance: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        seconds(self.period, "period")
