"""Kernel regression at several bandwidths and the cross-validated one, scored on held-out points."""

import sys

import matplotlib.pyplot as plt
import numpy as np

import streamkern as sk


def curve(x):
    return np.sin(x) + 0.4 * np.sin(4 * x) + 0.1 * x


rng = np.random.default_rng(0)
x = rng.uniform(0, 10, 25_000)
y = curve(x) + rng.normal(0, 0.4, len(x))
train, test, line = slice(20_000), slice(20_000, None), np.linspace(0, 10, 800)

figure, panels = plt.subplots(2, 2, figsize=(11, 6.5), sharex=True, sharey=True, layout="constrained")
for panel, bandwidth in zip(panels.flat, [0.003, None, 0.3, 1.0], strict=True):
    model = sk.NadarayaWatson(bandwidth, window=None)
    model.learn_many(x[train], y[train])
    model.tune()
    error = np.sqrt(np.mean((model.predict_many(x[test]) - y[test]) ** 2))
    chosen = bandwidth or f"{model.tuned['bandwidth']:.3g} (cross-validated)"
    title = f"bandwidth {chosen}: held-out RMSE {error:.3f}"
    print(title)
    panel.plot(x[test], y[test], ".", color="0.8", markersize=2, label="held-out points")
    panel.plot(line, curve(line), "k--", linewidth=1, label="truth")
    panel.plot(line, model.predict_many(line), label="fit to 20,000 points")
    panel.set_title(title, fontsize=10)
panels[0, 0].legend(loc="lower right")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "bandwidths.png")
