"""A week of a room's temperature with a day's gap, the curve through it, and tomorrow. No settings."""

import sys

import matplotlib.pyplot as plt
import numpy as np

import streamkern as sk

rng = np.random.default_rng(1)
times = np.arange("2027-01-04", "2027-01-12", np.timedelta64(10, "m"), dtype="M8[m]")
hours = np.arange(len(times)) / 6
heating = 2.5 * np.exp(-(((hours % 24 - 7.5) / 1.5) ** 2)) + 3 * np.exp(-(((hours % 24 - 19) / 3) ** 2))
truth = 18 + heating + np.cumsum(rng.normal(0, 0.02, len(times)))
gap, tomorrow = (hours > 110) & (hours < 132), hours >= 168
seen = ~gap & ~tomorrow
readings = truth[seen] + rng.normal(0, 0.25, seen.sum())

curve = sk.smooth(times[seen], readings, lag="all", at=times)
for name, rows in ("in the gap", gap), ("tomorrow", tomorrow):
    print(f"Mean error {name}: {np.abs(curve.smooth - truth)[rows].mean():.2f}")

figure, panel = plt.subplots(figsize=(10, 3.8), layout="constrained")
panel.plot(times[seen], readings, ".", color="0.7", markersize=3, label="readings")
panel.plot(times, np.where(seen, np.nan, truth), "k:", linewidth=1, label="the truth, unseen")
panel.fill_between(times, curve.smooth - 1.96 * curve.std, curve.smooth + 1.96 * curve.std, alpha=0.25, lw=0)
for name, rows, colour in ("smooth", seen, "C0"), ("filled", gap, "C1"), ("forecast", tomorrow, "C2"):
    panel.plot(times, np.where(rows, curve.smooth, np.nan), color=colour, label=name)
panel.legend(loc="upper left", frameon=False, ncols=5)
panel.margins(x=0, y=0.2)
panel.set_ylabel("°C")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "cycles.png", dpi=110)
