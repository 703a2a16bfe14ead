"""A two-dimensional surface from a stream of noisy points, read from running sums on a grid."""

import sys

import matplotlib.pyplot as plt
import numpy as np

import streamkern as sk


def surface(points):
    return np.sin(2 * points[:, 0]) * np.cos(points[:, 1] / 30)


rng = np.random.default_rng(0)
corners = np.array([[-3, -100], [3, 100]])  # the two features have very different units
points = rng.uniform(*corners, (3000, 2))
heights = surface(points) + rng.normal(0, 0.3, len(points))
across, along = np.meshgrid(*np.linspace(*corners, 50).T)
grid = np.column_stack([across.ravel(), along.ravel()])

model = sk.NadarayaWatson(degree=1, window=3000, grid=grid)
for point, height in zip(points, heights, strict=True):
    model.learn_one(point, height)
fit = model.predict_grid()
summary = "bandwidths {:.2f} and {:.1f}".format(*model.tuned["bandwidth"])
summary += f", RMSE {np.sqrt(np.mean((fit - surface(grid)) ** 2)):.3f}"
print(summary)

figure, panels = plt.subplots(1, 3, figsize=(13, 4), sharex=True, sharey=True, layout="constrained")
colours = {"cmap": "RdBu_r", "vmin": -1.2, "vmax": 1.2}
panels[0].scatter(*points.T, c=heights, s=8, **colours)
panels[1].pcolormesh(across, along, fit.reshape(across.shape), **colours)
figure.colorbar(panels[2].pcolormesh(across, along, surface(grid).reshape(across.shape), **colours))
for panel, title in zip(panels, ["readings", f"fit: {summary}", "truth"], strict=True):
    panel.set_title(title, fontsize=10)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "surface.png")
