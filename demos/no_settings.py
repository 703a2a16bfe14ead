"""The default Smoother beside an EWMA tuned on the truth, on a signal with spikes and a step."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.signal import lfilter

import streamkern as sk

rng = np.random.default_rng(4)
times = np.arange(900)
truth = np.sin(times / 70) + 2.5 * (times >= 520)
readings = truth + rng.normal(0, 0.2, len(times))
spikes = rng.choice(times[20:], 12, replace=False)
readings[spikes] += rng.choice([-1, 1], 12) * rng.uniform(1.6, 3, 12)


def error(curve):
    return np.sqrt(np.mean((curve - truth) ** 2))


ours = sk.smooth(times, readings)
ewma = min((lfilter([share], [1, share - 1], readings) for share in np.geomspace(0.01, 1, 80)), key=error)
print(f"RMSE: streamkern {error(ours.smooth):.3f}, tuned EWMA {error(ewma):.3f}")

figure, panel = plt.subplots(figsize=(10, 3.8), layout="constrained")
doubted = ours.status == "outlier"
panel.plot(times, readings, ".", color="0.7", markersize=3, label="readings")
panel.plot(times, ewma, color="C1", linewidth=1, label=f"EWMA tuned on the truth: RMSE {error(ewma):.2f}")
panel.fill_between(
    times, ours.smooth - 1.96 * ours.std, ours.smooth + 1.96 * ours.std, alpha=0.3, linewidth=0
)
panel.plot(
    times, ours.smooth, color="C0", label=f"streamkern, no settings, 95% band: RMSE {error(ours.smooth):.2f}"
)
panel.plot(times[doubted], readings[doubted], "x", color="C3", label="called outliers")
panel.legend(loc="upper left", frameon=False)
panel.margins(x=0)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "no_settings.png", dpi=110)
