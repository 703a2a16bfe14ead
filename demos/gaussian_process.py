"""A Gaussian process on 20 samples of sin x, its band narrowing as they arrive, beside kernel regression.

The covariance is θ₀·exp(−d²/θ₁) + θ₂·δ with θ = (1, 0.4, 0.1).
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import streamkern as sk

variance, width, noise = 1.0, 0.4, 0.1
lengthscale = np.sqrt(width / 2)
process = sk.GaussianProcess(sk.kernels.RBF(lengthscale, variance), noise=noise, mean=0.0)
regression = sk.NadarayaWatson(lengthscale)
x = np.random.default_rng(3).permutation(np.linspace(-2 * np.pi, 2 * np.pi, 20))
line = np.linspace(-2 * np.pi, 2 * np.pi, 500)

figure, panels = plt.subplots(2, 2, figsize=(11, 6.5), sharex=True, sharey=True, layout="constrained")
shown = dict(zip([2, 5, 10, 20], panels.flat, strict=True))
for count, sample in enumerate(x, 1):
    process.learn_one(sample, np.sin(sample))
    regression.learn_one(sample, np.sin(sample))
    if panel := shown.get(count):
        mean, std = process.predict_many(line, return_std=True, include_noise=True)
        print(title := f"{count} points: mean std {std.mean():.2f}")
        panel.fill_between(line, mean - std, mean + std, alpha=0.2, label="±1 std, noise included")
        panel.plot(line, mean, label="Gaussian process")
        panel.plot(line, regression.predict_many(line), label="kernel regression")
        panel.plot(line, np.sin(line), "k--", linewidth=1, label="sin x")
        panel.plot(x[:count], np.sin(x[:count]), "ko", markersize=4)
        panel.set_title(title)
figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "gaussian_process.png")
