"""Other ways to do the same work. Each regressor has `predict_one` and `learn_one` on dicts."""

from collections import deque
from itertools import combinations_with_replacement

import numpy as np
from scipy import linalg
from sklearn.gaussian_process import GaussianProcessRegressor, kernels


class ScipyRankOne:
    """An RBF Gaussian process whose upper factor is extended by a solve and shortened by `qr_delete`."""

    def __init__(self, window, lengthscale, noise):
        self.window, self.lengthscale, self.noise = window, lengthscale, noise
        self.x, self.y, self.upper, self.solved = None, np.empty(0), np.empty((0, 0), order="F"), None

    def _solve(self, right):
        return linalg.solve_triangular(self.upper, right, trans="T", check_finite=False)

    def _covariances(self, point):
        return np.exp(-0.5 * ((self.x - point) ** 2).sum(axis=1))

    def predict_one(self, x):
        point = np.fromiter(x.values(), float) / self.lengthscale
        if self.x is None:
            self.x, self.solved = np.empty((0, len(point))), np.empty(0)
            return 0.0
        self.solved, whitened = self._solve(np.column_stack([self._covariances(point), self.y])).T
        return self.solved @ whitened

    def learn_one(self, x, y):
        """Reuses the solve of the prediction just before."""
        size = len(self.y)
        upper = np.zeros((size + 1, size + 1), order="F")
        upper[:size, :size], upper[:size, size] = self.upper, self.solved
        upper[size, size] = np.sqrt(1 + self.noise - self.solved @ self.solved)
        self.x = np.vstack([self.x, np.fromiter(x.values(), float) / self.lengthscale])
        self.y, self.upper = np.append(self.y, y), upper
        if size == self.window:
            identity = np.eye(size + 1, order="F")
            _, upper = linalg.qr_delete(
                identity, upper, 0, which="col", overwrite_qr=True, check_finite=False
            )
            self.x, self.y, self.upper = self.x[1:], self.y[1:], np.asfortranarray(upper[:size])


class ScikitLearnRefit:
    def __init__(self, window, lengthscale, noise):
        self.x, self.y = deque(maxlen=window), deque(maxlen=window)
        self.model = GaussianProcessRegressor(kernels.RBF(lengthscale), alpha=noise, optimizer=None)

    def predict_one(self, x):
        return self.model.predict([list(x.values())]).item()

    def learn_one(self, x, y):
        self.x.append(list(x.values()))
        self.y.append(y)
        self.model.fit(np.array(self.x), np.array(self.y))


class NumpyWindow:
    """Kernel regression by vectorised NumPy over a ring buffer."""

    SHAPES = {  # noqa: RUF012
        "gaussian": lambda squares: np.exp(-0.5 * (squares - squares.min())),
        "exponential": lambda squares: np.exp(-np.sqrt(squares)),
        "epanechnikov": lambda squares: np.maximum(1 - squares, 0),
        "tricube": lambda squares: np.maximum(1 - squares * np.sqrt(squares), 0) ** 3,
        "uniform": lambda squares: 1.0 * (squares <= 1),
    }

    def __init__(self, window, features, bandwidth, kernel="gaussian", degree=0):
        self.x, self.y, self.seen = np.zeros((features, window)), np.zeros(window), 0
        self.bandwidth, self.shape = bandwidth, self.SHAPES[kernel]
        self.terms = [
            list(term)
            for order in range(1, degree + 1)
            for term in combinations_with_replacement(range(features), order)
        ]

    def predict_one(self, x):
        offsets = self.x - np.fromiter(x.values(), float)[:, None] / self.bandwidth
        weights = self.shape(np.einsum("ij,ij->j", offsets, offsets)) + 1e-300
        if not self.terms:
            return weights @ self.y / weights.sum()
        basis = np.array([np.ones(len(self.y)), *(offsets[term].prod(axis=0) for term in self.terms)])
        weighted = basis * weights
        return np.linalg.solve(weighted @ basis.T + 1e-9 * np.eye(len(basis)), weighted @ self.y)[0]

    def learn_one(self, x, y):
        slot, self.seen = self.seen % len(self.y), self.seen + 1
        self.x[:, slot], self.y[slot] = np.fromiter(x.values(), float) / self.bandwidth, y


def lowess(window):
    from fastlowess import OnlineLowess

    return OnlineLowess(1.0, window, weight_function="gaussian").add_point


def one_euro():
    """Takes the value first, then the time."""
    from OneEuroFilter import OneEuroFilter

    return OneEuroFilter(1.0, 0.05, 0.01, 1.0)


def filterpy_kalman():
    from filterpy.kalman import KalmanFilter

    kalman = KalmanFilter(2, 1)
    kalman.F, kalman.H, kalman.Q = np.array([[1.0, 1], [0, 1]]), np.array([[1.0, 0]]), 1e-4 * np.eye(2)

    def step(time, value):
        kalman.predict()
        kalman.update(value)

    return step


def statsmodels_kalman(two_sided=False, bare=True):
    """With fixed settings. If `bare`, the filter alone, without the results that it gives by default."""
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    def run(times, values):
        model = UnobservedComponents(values, "local linear trend")
        return (model.smooth if two_sided else model.filter)([0.04, 1e-4, 1e-6], return_ssm=bare)

    return run
