"""Every model through every library interface, beside its nearest peer, and again at ten times the length.

    python benchmarks/survey.py

replay.py and service.py do the same for logs and for the service.
"""

from timing import heading, per_item, row, slowest  # isort: skip

from functools import partial

import pandas as pd
import peers
import polars as pl
from river import neighbors, preprocessing
from workloads import as_dicts, in_arrays, predict_and_learn, sensor, singly, table

import streamkern as sk
from streamkern import kernels

LONGEST = 40_000


def compare(name, ours, peer, theirs, items, warm=1100, single=True):
    ours()(0, 50)  # loads the compiled code
    short, long = per_item(ours, warm, items, 1), per_item(ours, warm, 10 * items, 1)
    row(
        name,
        short,
        long,
        slowest(ours, warm + items) if single else "",
        peer,
        theirs,
        f"{theirs / max(short, long):.3g}x",
    )


def regressors():
    for features in 1, 5, 50:
        (x, y), many = table(LONGEST, features), f"{features} feature{'s' * (features > 1)}"
        feed, width = partial(predict_and_learn, rows=as_dicts(x), y=y), 0.3 * features**0.75

        def numpy_cost(feed=feed, features=features, width=width, **shape):
            return per_item(feed(partial(peers.NumpyWindow, 1000, features, width, **shape)), 1000, 100, 2)

        shapes = [{"kernel": name} for name in peers.NumpyWindow.SHAPES] + [
            {"degree": d} for d in {1: (1, 2, 3), 5: (1, 2), 50: (1,)}[features]
        ]
        for shape in shapes:
            label = ", ".join(f"{name} {value}" for name, value in shape.items())
            compare(
                f"NW, {many}, {label}",
                feed(partial(sk.NadarayaWatson, width, **shape)),
                "NumPy",
                numpy_cost(**shape),
                500,
            )
        baseline = numpy_cost()
        compare(
            f"NW, {many}, span",
            feed(partial(sk.NadarayaWatson, width, window=None, span=1000), timed=True),
            "NumPy",
            baseline,
            500,
        )
        compare(f"NW, {many}, self-tuning", feed(sk.NadarayaWatson), "NumPy, fixed", baseline, 3000)
        scipy = per_item(feed(partial(peers.ScipyRankOne, 256, 3 * width, 0.04)), 260, 100, 2)
        named = {
            "RBF": kernels.RBF(3 * width, 1.0),
            "rational quadratic": kernels.RationalQuadratic(3 * width, 1.0),
        }
        named |= {f"Matérn {nu}": kernels.Matern(3 * width, 1.0, nu=nu) for nu in (0.5, 1.5, 2.5)}
        if features == 1:
            named["periodic × RBF + Matérn"] = (
                kernels.Periodic(3, 1, 1.0) * named["RBF"] + named["Matérn 1.5"]
            )
        for name, kernel in named.items():
            compare(
                f"GP, {many}, {name}",
                feed(partial(sk.GaussianProcess, kernel, noise=0.04)),
                "SciPy",
                scipy,
                300,
                300,
            )
        spanned = partial(sk.GaussianProcess, named["RBF"], noise=0.04, window=None, span=256)
        compare(f"GP, {many}, span", feed(spanned, timed=True), "SciPy", scipy, 300, 300)
        compare(
            f"GP, {many}, self-tuning",
            feed(sk.GaussianProcess),
            "SciPy, fixed",
            scipy,
            1500,
            300,
        )


def batches_and_pipelines():
    x, y = table(LONGEST, 5)
    names = [f"x{k}" for k in range(5)]
    for name, make, peer, baseline in [
        ("NW", partial(sk.NadarayaWatson, 1.0), "NumPy", partial(peers.NumpyWindow, 1000, 5, 1.0)),
        (
            "GP",
            partial(sk.GaussianProcess, kernels.RBF(2.0, 1.0), noise=0.04),
            "SciPy",
            partial(peers.ScipyRankOne, 256, 2.0, 0.04),
        ),
    ]:
        theirs = per_item(predict_and_learn(baseline, as_dicts(x), y), 1000, 100, 2)
        for kind, rows in (
            ("arrays", x),
            ("pandas", pd.DataFrame(x, columns=names)),
            ("Polars", pl.DataFrame(x, names)),
        ):

            def start(make=make):
                model = make()
                return lambda part, targets: (model.predict_many(part), model.learn_many(part, targets))

            compare(f"{name}, 5 features, {kind}", in_arrays(start, rows, y), peer, theirs, 200, single=False)

        def scaled(model):
            return predict_and_learn(lambda: preprocessing.StandardScaler() | model(), as_dicts(x), y)

        knn = per_item(
            scaled(lambda: neighbors.KNNRegressor(engine=neighbors.LazySearch(make().window))), 1000, 100, 2
        )
        compare(f"{name}, 5 features, scaler pipeline", scaled(make), "river kNN", knn, 500)


def smoothers():
    times, values = sensor(250_000, dirty=True)
    stamps = (1e6 * times).astype("M8[us]")
    tidy = sensor(250_000)
    single = {
        "Adaptive": ("filterpy", per_item(singly(peers.filterpy_kalman, *tidy), 100, 1000, 2)),
        "NW": ("fastlowess", per_item(singly(partial(peers.lowess, 1000), *tidy), 1000, 2000, 2)),
        "GP": (
            "SciPy",
            per_item(
                predict_and_learn(
                    partial(peers.ScipyRankOne, 256, 50, 0.04), as_dicts(tidy[0][:500, None]), tidy[1][:500]
                ),
                260,
                100,
                2,
            ),
        ),
    }
    models = {
        "Adaptive": None,
        "NW, fixed": sk.NadarayaWatson(15, degree=1),
        "NW, self-tuning": sk.NadarayaWatson(),
        "GP, fixed": sk.GaussianProcess(kernels.RBF(50, 1.0), noise=0.04),
        "GP, self-tuning": sk.GaussianProcess(),
    }
    for name, model in models.items():
        peer, items = single[name.split(",")[0]], 2000 if "GP" in name else 20_000
        for lag in 0, 10:
            for kind, clock in ("numbers", times), ("datetimes", stamps):
                update = singly(lambda: sk.Smoother(model, lag=lag).update, clock, values)
                compare(f"Smoother, {name}, lag {lag}, {kind}", update, *peer, items)
        for lag, kind, clock, column in [
            *((lag, "arrays", times, values) for lag in (0, 10, "all")),
            (0, "pandas", pd.Series(stamps), pd.Series(values)),
            (0, "Polars", pl.Series(stamps), pl.Series(values)),
        ]:
            if model is None:
                peer = (
                    "statsmodels",
                    per_item(
                        in_arrays(partial(peers.statsmodels_kalman, lag != 0), times, values), 1000, 20_000, 2
                    ),
                )
            whole = in_arrays(lambda: partial(sk.smooth, model=model, lag=lag), clock, column)
            compare(f"`smooth`, {name}, lag {lag}, {kind}", whole, *peer, items, single=False)


if __name__ == "__main__":
    heading("Work", "µs an item", "At 10x the length", "Slowest, µs", "Peer", "µs", "Ours is faster by")
    for part in regressors, batches_and_pipelines, smoothers:
        part()
