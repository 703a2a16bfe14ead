"""The speed targets of the models and the Smoother, each beside its peer in the same run.

python benchmarks/speed.py
"""

from timing import heading, per_item, row, slowest  # isort: skip

import numpy as np
import peers
from river import neighbors
from workloads import as_dicts, in_arrays, predict_and_learn, sensor, singly, table

import streamkern as sk


def local_linear(window, robust=False):
    return sk.Smoother(sk.NadarayaWatson(window / 5, degree=1, window=window), robust=robust)


def process(window):
    return sk.GaussianProcess(sk.kernels.RBF(1.0, 1.0), noise=0.04, mean=0.0, window=window)


def faster(work, ours, peer, theirs, target):
    row(work, ours, peer, theirs, f"{theirs / ours:.3g}x faster", f"{target}x")


def within(work, ours, baseline, theirs, target):
    row(work, ours, baseline, theirs, f"{ours / theirs:.3g}x the time", f"within {target}x")


def kernel_regression():
    readings = sensor(1_200_000)
    few = [column[:150_000] for column in readings]
    lowess = per_item(singly(lambda: peers.lowess(1000), *few), 1000, 5000)
    for robust, note in (False, ""), (True, ", robust"):
        arrays = per_item(in_arrays(lambda: local_linear(1000, robust).update_many, *readings), 2000, 100_000)
        faster(
            f"`update_many`, Gaussian, degree 1, window 1,000{note}",
            arrays,
            "fastlowess",
            lowess,
            25 if robust else 45,
        )
        single = per_item(singly(lambda: local_linear(1000, robust).update, *few), 2000, 20_000)
        faster(f"the same through `update`{note}", single, "fastlowess", lowess, 6)
    small = per_item(in_arrays(lambda: local_linear(100).update_many, *readings), 200_000, 200_000)
    large = per_item(in_arrays(lambda: local_linear(100_000).update_many, *readings), 200_000, 200_000)
    within("`update_many`, window 100,000", large, "window 100", small, 1.5)
    x, y = table(30_000, 5)
    rows = as_dicts(x)
    ours = per_item(predict_and_learn(lambda: sk.NadarayaWatson(0.5), rows, y), 1100, 5000)
    lazy = per_item(
        predict_and_learn(lambda: neighbors.KNNRegressor(engine=neighbors.LazySearch(1000)), rows, y),
        1100,
        500,
    )
    faster("Nadaraya-Watson, 5 features, window 1,000, dicts", ours, "river `KNNRegressor`", lazy, 15)


def gaussian_process():
    x, y = table(30_000, 3)
    rows = as_dicts(x)

    def cost(make, window, items):
        return per_item(predict_and_learn(lambda: make(window), rows, y), window + 20, items)

    for window, target in (64, 8), (256, 18), (1024, 20):
        work, ours = f"GP, 3 features, window {window:,}, dicts", cost(process, window, 200_000 // window)
        faster(
            work,
            ours,
            "SciPy rank-one",
            cost(lambda n: peers.ScipyRankOne(n, 1.0, 0.04), window, 30_000 // window),
            target,
        )
        if window == 256:
            faster(
                work,
                ours,
                "scikit-learn refit",
                cost(lambda n: peers.ScikitLearnRefit(n, 1.0, 0.04), window, 50),
                80,
            )


def self_tuning():
    """Whole runs from the first point, so that all tuning counts, against the settings that they end with."""

    def fixed(model):
        tuned = model.tuned
        if "bandwidth" in tuned:
            return sk.NadarayaWatson(tuned["bandwidth"])
        return sk.GaussianProcess(
            type(model.kernel or sk.kernels.Matern())(tuned["lengthscale"], tuned["variance"]),
            noise=tuned["noise"],
        )

    def with_dicts(model, items):
        x, y = table(items, 3)
        return per_item(predict_and_learn(lambda: model, as_dicts(x), y), 0, items, 1), model

    def in_a_smoother(model, items):
        smoother = sk.Smoother(model, robust=False)
        return per_item(
            in_arrays(lambda: smoother.update_many, *sensor(5 * items)), 0, 5 * items, 1
        ), smoother.model

    for kind, items in (sk.NadarayaWatson, 200_000), (sk.GaussianProcess, 50_000):
        for name, run in ("3 features, dicts", with_dicts), ("`update_many`", in_a_smoother):
            run(kind(), 300)
            ours, model = run(kind(), items)
            within(f"self-tuning {kind.__name__}, {name}", ours, "fixed", run(fixed(model), items)[0], 4)


def first_points():
    """Where tuning is densest, against peers that do none."""
    for features in 1, 5, 50:
        (x, y), width = table(3000, features), 0.3 * features**0.75
        for kind, name, peer in [
            (sk.NadarayaWatson, "NumPy", lambda: peers.NumpyWindow(1000, features, width)),
            (sk.GaussianProcess, "SciPy", lambda: peers.ScipyRankOne(256, 3 * width, 0.04)),
        ]:
            ours, theirs = (predict_and_learn(make, as_dicts(x), y) for make in (kind, peer))
            longest = slowest(ours, 3000) / 1000
            work = f"{kind.__name__}, features: {features}, longest step: {longest:.0f} ms"
            faster(work, per_item(ours, 0, 3000, 1), f"{name}, fixed", per_item(theirs, 0, 3000, 1), 1)


def adaptive():
    readings = sensor(1_200_000)
    few = [column[:150_000] for column in readings]
    single = per_item(singly(lambda: sk.Smoother().update, *few), 2000, 20_000)

    faster(
        "Adaptive `update`",
        single,
        "OneEuroFilter",
        per_item(singly(peers.one_euro, *few[::-1]), 2000, 20_000),
        1,
    )
    faster(
        "Adaptive `update`", single, "filterpy", per_item(singly(peers.filterpy_kalman, *few), 100, 2000), 15
    )
    arrays = per_item(in_arrays(lambda: sk.Smoother().update_many, *readings), 2000, 200_000)
    for name, bare in ("statsmodels `filter`", False), ("the same with `return_ssm=True`", True):
        theirs = per_item(in_arrays(lambda: peers.statsmodels_kalman(bare=bare), *readings), 2000, 100_000)
        faster("Adaptive `update_many`", arrays, name, theirs, 6)
    for size in 20_000, 200_000, 2_000_000:
        stream = sensor(3 * size + 100)
        causal, offline = (
            per_item(in_arrays(lambda: lambda *rows: sk.smooth(*rows, lag=lag), *stream), 100, size, 3)
            for lag in (0, "all")
        )
        within(f'`lag="all"`, {size:,} readings', offline, "`lag=0`", causal, 4)


def cycles():
    """After 100 days, but at one a second 5. The two take turns, so that a busy spell hits both."""
    for name, gap in ("second", 1), ("minute", 60), ("five minutes", 300), ("hour", 3600):
        warm, items = min(100 * 86_400 // gap, 5 * 86_400), 100_000
        seconds = gap * np.arange(warm + items)
        values = np.sin(2 * np.pi * seconds / 86_400) + np.random.default_rng(0).normal(0, 0.1, len(seconds))

        def cost(period):
            smoother = sk.Smoother(sk.Adaptive(period=period))
            start = in_arrays(lambda: smoother.update_many, seconds.astype("M8[s]"), values)
            return per_item(start, warm, items // 5)

        ours, plain = np.min([[cost("auto"), cost(None)] for _ in range(5)], axis=0)
        within(f"cycles, a reading every {name}", ours, "`period=None`", plain, 1.2)


if __name__ == "__main__":
    heading("Work", "µs", "Against", "µs", "Result", "Target")
    for part in kernel_regression, gaussian_process, self_tuning, first_points, adaptive, cycles:
        part()
