"""Progressive accuracy, interval coverage and time, against river's own estimators.

    python benchmarks/pipelines.py [--quick]

Ours run with no settings and no scaler; river's run after a StandardScaler.
"""

import argparse
import statistics
import time

from river import datasets, forest, linear_model, neighbors, preprocessing, tree

import streamkern as sk

WINDOW = sk.NadarayaWatson().window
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


def classification(size):
    lines = []
    for name, rows in classification_sets(size).items():
        ours, _ = progressive(sk.KernelClassifier(), rows, wrong)
        knn, _ = min(peers(CLASSIFIERS, rows, wrong).values())
        lines.append([name, ours, knn, ours / knn])
    table(["Data", "KernelClassifier error", "KNNClassifier error", "Ratio (≤ 1)"], lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="300 rows of each data set")
    quick = parser.parse_args().quick
    regression(300 if quick else 3000)
    classification(300 if quick else 10_000)
