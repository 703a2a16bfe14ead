"""A Gaussian process with no settings follows a stream whose rule changes twice.

python demos/drift.py [OUT.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from river import datasets, forest, linear_model, neighbors, preprocessing

import streamkern as sk

ROWS, DRIFTS, AVERAGED = 3000, (1000, 2000), 100


def run():
    """Each model's error on each row before it learns it, and the GP's lengthscales after."""
    process = sk.GaussianProcess()
    knn = neighbors.KNNRegressor(engine=neighbors.LazySearch(process.window))
    models = {
        "GaussianProcess": process,
        "KNNRegressor": preprocessing.StandardScaler() | knn,
        "LinearRegression": preprocessing.StandardScaler() | linear_model.LinearRegression(),
        "ARFRegressor": preprocessing.StandardScaler() | forest.ARFRegressor(seed=1),
    }
    errors, lengthscales = {name: [] for name in models}, []
    for x, y in datasets.synth.FriedmanDrift("gra", position=DRIFTS, seed=1).take(ROWS):
        for name, model in models.items():
            errors[name].append(abs(y - model.predict_one(x)))
            model.learn_one(x, y)
        lengthscales.append(list(process.tuned["lengthscale"].values()))
    return errors, np.array(lengthscales)


def draw(errors, lengthscales, path):
    figure = Figure(figsize=(9, 6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    for name, each in errors.items():
        recent = np.convolve(each, np.ones(AVERAGED) / AVERAGED, "valid")
        top.plot(
            range(AVERAGED, ROWS + 1), recent, label=name, linewidth=2.2 if name == "GaussianProcess" else 1
        )
    for drift in DRIFTS:
        top.axvline(drift, color="grey", linestyle=":")
    top.set(
        title="The rule changes at the dotted lines", ylabel=f"MAE of the last {AVERAGED} rows", ylim=(0, 6)
    )
    top.legend(ncols=4, loc="upper center")
    image = bottom.imshow(
        1 / lengthscales.T,
        aspect="auto",
        cmap="Blues",
        norm="log",
        vmin=0.02,
        vmax=2,
        interpolation="nearest",
    )
    bottom.set(
        title="What the Gaussian process finds to matter", xlabel="row", ylabel="feature", yticks=range(10)
    )
    figure.colorbar(image, label="1 / lengthscale")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    path = sys.argv[1] if len(sys.argv) > 1 else "drift.png"
    errors, lengthscales = run()
    for name, each in errors.items():
        print(f"{name:<18} MAE {np.mean(each):.2f}")
    draw(errors, lengthscales, path)
    print(f"wrote {path}")
