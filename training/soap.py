"""SOAP (Vyas and others, 2024): Adam in the eigenbases of the gradient's rows and columns."""

import numpy as np

_MOMENTUM, _SQUARES, _COVARIANCES, _REFRESH = 0.92, 0.99, 0.99, 50
_DECAY = 0.03


class Soap:
    def __init__(self, shape):
        self._steps, self._mean, self._squares = 0, np.zeros(shape, "f4"), np.zeros(shape, "f4")
        self._usual = 0.0
        self._covariances, self._bases = (
            [np.zeros((n, n), "f4") for n in shape],
            [np.eye(n, dtype="f4") for n in shape],
        )

    def direction(self, gradient):
        self._steps += 1
        for covariance, side in zip(self._covariances, (gradient, gradient.T), strict=True):
            covariance += (1 - _COVARIANCES) * (side @ side.T - covariance)
        if self._steps % _REFRESH == 2 or self._steps < 20:
            bases = [np.linalg.eigh(covariance)[1] for covariance in self._covariances]
            rows, columns = ((new.T @ old) ** 2 for new, old in zip(bases, self._bases, strict=True))
            self._squares, self._bases = rows @ self._squares @ columns.T, bases
        rows, columns = self._bases
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        self._squares += (1 - _SQUARES) * ((rows.T @ gradient @ columns) ** 2 - self._squares)
        scale = np.sqrt(self._squares / (1 - _SQUARES**self._steps)) + 1e-10
        return rows @ (rows.T @ self._mean @ columns / scale) @ columns.T / (1 - _MOMENTUM**self._steps)

    def step(self, matrix, gradient, rate):
        """Change the matrix in place. A gradient that is far larger than usual is cut down."""
        size = float(np.linalg.norm(gradient)) + 1e-20
        self._usual = 0.98 * self._usual + 0.02 * min(size, 2 * self._usual) if self._usual > 1e-10 else size
        matrix -= rate * self.direction(gradient * (min(1, 1.5 * self._usual / size) / self._usual))
        matrix[:-1] *= 1 - _DECAY * rate
