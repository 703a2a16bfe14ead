"""What truncating the kernel does, and how a local polynomial removes the bias at peaks and edges."""

import sys

import matplotlib.pyplot as plt
import numpy as np

import streamkern as sk

rng = np.random.default_rng(1)
x, line = rng.uniform(0, 10, 400), np.linspace(0, 10, 600)
y, truth = 2 * np.sin(x) + 0.3 * x + rng.normal(0, 0.4, len(x)), 2 * np.sin(line) + 0.3 * line
comparisons = {
    "A Gaussian kernel of bandwidth 1, truncated": {
        f"cutoff {cutoff}": {"cutoff": cutoff} for cutoff in (None, 1, 0.3)
    },
    "Local polynomials at bandwidth 1": {f"degree {degree}": {"degree": degree} for degree in (0, 1, 2)},
}

figure, panels = plt.subplots(1, 2, figsize=(12, 4.5), sharey=True, layout="constrained")
for panel, (title, variants) in zip(panels, comparisons.items(), strict=True):
    panel.plot(x, y, ".", color="0.8")
    panel.plot(line, truth, "k--", linewidth=1, label="truth")
    for name, settings in variants.items():
        model = sk.NadarayaWatson(1.0, **settings)
        model.learn_many(x, y)
        fit = model.predict_many(line)
        label = f"{name}: RMSE {np.sqrt(np.mean((fit - truth) ** 2)):.2f}"
        print(label)
        panel.plot(line, fit, label=label)
    panel.set_title(title)
    panel.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "local_polynomials.png")
