"""Plain batch formulas, written from the documentation. They share no code with the product."""

from decimal import Decimal, localcontext
from itertools import combinations_with_replacement
from math import prod

import numpy as np

CONDITION_LIMIT = 1e5


def _kernel_weights(kernel, cutoff, squares):
    distances = [square.sqrt() for square in squares]
    if kernel in ("gaussian", "exponential"):
        exponents = [square / 2 for square in squares] if kernel == "gaussian" else distances
        weights = [(min(exponents) - e).exp() if e - min(exponents) < 100 else Decimal(0) for e in exponents]
    else:
        shapes = {
            "epanechnikov": lambda d: 1 - d**2,
            "tricube": lambda d: (1 - d**3) ** 3,
            "uniform": lambda d: 1,
        }
        weights = [shapes[kernel](d) if d <= 1 else 0 for d in distances]
    return [
        weight if cutoff is None or d <= cutoff else 0 for weight, d in zip(weights, distances, strict=True)
    ]


def _inverse(matrix):
    size = len(matrix)
    rows = [[*row, *(Decimal(i == j) for j in range(size))] for i, row in enumerate(matrix)]
    for i in range(size):
        if rows[i][i] <= Decimal("1e-30") * matrix[i][i]:
            return None
        rows[i] = [value / rows[i][i] for value in rows[i]]
        for k in set(range(size)) - {i}:
            rows[k] = [a - rows[k][i] * b for a, b in zip(rows[k], rows[i], strict=True)]
    return [row[size:] for row in rows]


def local_fit(x, y, w, query, bandwidth, kernel="gaussian", degree=0, cutoff=None):
    """The local polynomial fit at one query, in 80-digit arithmetic. `x` is points × features."""
    with localcontext(prec=80):
        exact = np.vectorize(lambda value: Decimal(float(value)), otypes=[object])
        offsets = (exact(x) - exact(query)) / exact(bandwidth)
        y, w = exact(y), exact(w)
        weights = w * _kernel_weights(kernel, cutoff, (offsets**2).sum(axis=1))
        if not weights.any():
            return float((w * y).sum() / w.sum())
        for order in range(degree, -1, -1):
            terms = [
                t for k in range(order + 1) for t in combinations_with_replacement(range(offsets.shape[1]), k)
            ]
            basis = np.array(
                [[prod((row[j] for j in term), start=Decimal(1)) for term in terms] for row in offsets]
            )
            moments = (basis.T * weights) @ basis
            inverse = _inverse(moments.tolist())
            if inverse and sum(moments[i, i] * inverse[i][i] for i in range(len(terms))) < CONDITION_LIMIT:
                return float(np.array(inverse[0]) @ ((basis.T * weights) @ y))
    raise AssertionError("degree 0 is always well conditioned")


def covariance(name, a, b, lengthscale, variance):
    r = np.sqrt((((a[:, None] - b[None]) / np.asarray(lengthscale)) ** 2).sum(axis=2))
    return (
        variance
        * {
            "rbf": lambda: np.exp(-(r**2) / 2),
            "matern 0.5": lambda: np.exp(-r),
            "matern 1.5": lambda: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
            "matern 2.5": lambda: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
            "rational quadratic": lambda: 1 / (1 + r**2 / 2),
        }[name]()
    )


def gaussian_process(name, x, y, w, queries, lengthscale, variance, noise, mean):
    """Means, variances, and the condition number of the matrix scaled to a unit diagonal."""
    matrix = covariance(name, x, x, lengthscale, variance) + np.diag(np.maximum(noise / w, 1e-12 * variance))
    cross = covariance(name, x, queries, lengthscale, variance)
    solved = np.linalg.solve(matrix, cross)
    condition = np.linalg.cond(matrix / np.outer(*[np.sqrt(matrix.diagonal())] * 2))
    return mean + solved.T @ (y - mean), variance - (solved * cross).sum(axis=0), condition
