"""Progressive accuracy, interval coverage and time, against river's own estimators.

    python benchmarks/pipelines.py [--quick]

Ours run with no settings and no scaler; river's run after a StandardScaler. On real streams, the last target
and gradient boosting are peers too.
"""

import argparse
import statistics
import time

import numpy as np
from river import datasets, forest, linear_model, neighbors, preprocessing, tree
from sklearn.ensemble import HistGradientBoostingRegressor

import streamkern as sk

WINDOW = sk.NadarayaWatson().window
OURS = sk.BlendedRegressor, sk.GaussianProcess, sk.NadarayaWatson
REGRESSORS = {
    "KNN": lambda: neighbors.KNNRegressor(),
    "exact KNN": lambda: neighbors.KNNRegressor(engine=neighbors.LazySearch(WINDOW)),
    "Linear": lambda: linear_model.LinearRegression(),
    "ARF": lambda: forest.ARFRegressor(seed=1),
    "AMF": lambda: forest.AMFRegressor(seed=1),
    "HAT": lambda: tree.HoeffdingAdaptiveTreeRegressor(seed=1),
}
CLASSIFIERS = {
    "KNN": lambda: neighbors.KNNClassifier(),
    "exact KNN": lambda: neighbors.KNNClassifier(engine=neighbors.LazySearch(WINDOW)),
}


class LastTarget:
    last = 0.0

    def predict_one(self, x):
        return self.last

    def learn_one(self, x, y):
        self.last = y


def boosted(rows):
    """The MAE of gradient boosting refitted on all rows so far, every 250 and at powers of 2 before that."""
    X, y = np.array([[*x.values()] for x, _ in rows], float), np.array([y for _, y in rows])
    edges = [edge for edge in (*2 ** np.arange(8), *range(250, len(y), 250)) if edge < len(y)]
    predicted = np.zeros(len(y))
    for start, end in zip(edges, [*edges[1:], len(y)], strict=True):
        model = HistGradientBoostingRegressor(random_state=0).fit(X[:start], y[:start]) if start > 1 else None
        predicted[start:end] = model.predict(X[start:end]) if model else y[0]
    return np.abs(predicted - y).mean()


def regression_sets(rows):
    drift = datasets.synth.FriedmanDrift("gra", position=(rows // 3, 2 * rows // 3), seed=1)
    sets = (
        datasets.TrumpApproval(),
        datasets.ChickWeights(),
        datasets.synth.Friedman(seed=1),
        drift,
        datasets.synth.Planes2D(seed=1),
    )
    return {type(data).__name__: list(data.take(rows)) for data in sets}


def classification_sets(rows):
    sets = datasets.Phishing(), datasets.Bananas(), datasets.ImageSegments()
    return {type(data).__name__: list(data.take(rows)) for data in sets}


def progressive(model, rows, loss):
    """The mean loss of predicting each row before learning it, and the seconds that took."""
    total, start = 0.0, time.perf_counter()
    for x, y in rows:
        total += loss(model.predict_one(x), y)
        model.learn_one(x, y)
    return total / len(rows), time.perf_counter() - start


def absolute(predicted, y):
    return abs((predicted or 0.0) - y)


def wrong(predicted, y):
    return predicted != y


def peers(makers, rows, loss):
    return {
        name: progressive(preprocessing.StandardScaler() | make(), rows, loss)
        for name, make in makers.items()
    }


def coverage(rows):
    model, inside = sk.GaussianProcess(), 0
    for x, y in rows:
        forecast = model.predict_dist_one(x)
        inside += abs(y - forecast.mu) <= 1.96 * forecast.sigma
        model.learn_one(x, y)
    return inside / len(rows)


def table(header, lines):
    for cells in header, ["---"] * len(header), *lines:
        print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else cell for cell in cells), "|")
    print()


def regression(size):
    lines, ratios, our_seconds, forest_seconds = [], [], 0.0, 0.0
    for name, rows in regression_sets(size).items():
        covered = coverage(rows)  # first, so that compiling is not timed
        theirs = peers(REGRESSORS, rows, absolute)
        best = min(theirs, key=theirs.get)
        gp, seconds = progressive(sk.GaussianProcess(), rows, absolute)
        nw, _ = progressive(sk.NadarayaWatson(), rows, absolute)
        ratios.append(gp / theirs[best][0])
        our_seconds, forest_seconds = our_seconds + seconds, forest_seconds + theirs["ARF"][1]
        knn = min(theirs["KNN"][0], theirs["exact KNN"][0])
        lines.append(
            [name, gp, f"{theirs[best][0]:.3f} ({best})", ratios[-1], f"{covered:.1%}", nw, nw / knn]
        )
    table(
        ["Data", "GP MAE", "Best peer", "GP / best", "Coverage (92-98%)", "NW MAE", "NW / KNN (< 1)"], lines
    )
    table(
        ["GaussianProcess", "Ratio", "Target"],
        [
            ["MAE / best peer, geometric mean", statistics.geometric_mean(ratios), "≤ 0.70"],
            [f"time / ARFRegressor ({forest_seconds:.1f} s)", our_seconds / forest_seconds, "< 1"],
        ],
    )


def real_rows(size):
    """Ours take text and times as they are. The peers get them encoded."""
    import tables  # needs the extra `bench`

    lines, seconds = [], np.zeros(2)
    for name, rows in tables.real_streams(size).items():
        numbers = tables.encoded(rows)
        theirs = peers(REGRESSORS, numbers, absolute)
        errors = {peer: error for peer, (error, _) in theirs.items()}
        errors |= {"last target": progressive(LastTarget(), rows, absolute)[0], "boosting": boosted(numbers)}
        best = min(errors, key=errors.get)
        ours = [progressive(make(), rows, absolute) for make in OURS]
        seconds += ours[0][1], theirs["ARF"][1]
        lines.append([name, f"{errors[best]:.3f} ({best})", *(error / errors[best] for error, _ in ours)])
    means = [statistics.geometric_mean(column) for column in list(zip(*lines, strict=True))[2:]]
    table(
        ["Data", "Best peer's MAE", *(f"{make.__name__} / best" for make in OURS)],
        [*lines, ["all, as a geometric mean", "", *means]],
    )
    print(f"BlendedRegressor takes {seconds[0] / seconds[1]:.2f} of the time of ARFRegressor.\n")


def classification(size):
    lines = []
    for name, rows in classification_sets(size).items():
        ours, _ = progressive(sk.KernelClassifier(), rows, wrong)
        knn, _ = min(peers(CLASSIFIERS, rows, wrong).values())
        lines.append([name, ours, knn, ours / knn])
    table(["Data", "KernelClassifier error", "KNNClassifier error", "Ratio (≤ 1)"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="300 rows of each of river's data sets")
    quick = parser.parse_args().quick
    regression(300 if quick else 3000)
    classification(300 if quick else 10_000)
    if not quick:
        real_rows(5000)
