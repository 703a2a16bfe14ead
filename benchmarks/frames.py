"""What a frame costs over its arrays, and the scikit-learn classes beside scikit-learn's own.

python benchmarks/frames.py
"""

from timing import heading, row  # isort: skip

import time
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn import gaussian_process
from statsmodels.nonparametric.kernel_regression import KernelReg
from workloads import sensor

import streamkern as sk
from streamkern.sklearn import GaussianProcessRegressor, KernelRegressor


def fastest(calls, repeats):
    """The least processor time of each, in milliseconds. They take turns, so that a busy spell hits all."""
    times = np.empty((repeats, len(calls)))
    for (repeat, number), _ in np.ndenumerate(times):
        began = time.process_time()
        calls[number]()
        times[repeat, number] = time.process_time() - began
    return 1e3 * times.min(axis=0)


def frames():
    heading("Rows", "Arrays, ms", "pandas series", "pandas frame", "Polars", "Arrow", "100 keys, pandas")
    for rows in 1000, 10_000, 100_000, 1_000_000:
        seconds, values = sensor(rows)
        times = (1e6 * seconds).astype("M8[us]")
        frame = pd.DataFrame({"at": times, "level": values})
        forms = frame.set_index("at")["level"], frame, pl.from_pandas(frame), pa.table(frame)
        keyed = frame.assign(site=np.arange(rows) % 100)
        arrays, *others = fastest(
            [
                lambda: sk.smooth(times, values),
                *(lambda form=form: sk.smooth(form) for form in forms),
                lambda: sk.smooth(keyed, by="site"),
            ],
            5 if rows > 100_000 else 20,
        )
        row(f"{rows:,}", arrays, *(f"{other / arrays:.2f}x" for other in others))


def regressors():
    kernels = gaussian_process.kernels
    kernel = 1.0 * kernels.Matern([1.0] * 3) + kernels.WhiteKernel()

    def theirs(X, y, queries):
        return gaussian_process.GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y).predict(queries)

    def statsmodels(X, y, queries):
        return KernelReg(y, X, "ccc", "lc").fit(queries)[0]

    heading("Fit and predict, 3 features", "ms", "RMSE", "Peer", "ms", "RMSE", "Ours is faster by")
    for kind, name, peer, sizes in [
        (GaussianProcessRegressor, "scikit-learn", theirs, (100, 500, 2000)),
        (KernelRegressor, "statsmodels", statsmodels, (100, 500)),
    ]:
        for rows in sizes:
            rng = np.random.default_rng(0)
            X = rng.uniform(size=(2 * rows, 3))
            truth = np.sin(6 * X[:, 0]) + X[:, 1] ** 2
            given, errors = (X[:rows], truth[:rows] + rng.normal(0, 0.2, rows), X[rows:]), {}

            def run(fit):
                errors[fit] = np.sqrt(np.mean((fit(*given) - truth[rows:]) ** 2))

            def ours(X, y, queries):
                return kind().fit(X, y).predict(queries)

            own, other = fastest([lambda: run(ours), lambda: run(peer)], 3 if rows == 100 else 1)
            row(
                f"`{kind.__name__}`, {rows:,} rows",
                own,
                errors[ours],
                name,
                other,
                errors[peer],
                f"{other / own:.1f}x",
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers' optimisers
    frames()
    regressors()
