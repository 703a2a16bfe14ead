"""The anomaly detector's AUC, false alarms and time, against river's own detectors.

    python benchmarks/anomalies.py [NAB_FOLDER]

Each row is scored and then learnt. The AUC is that of each series, averaged.
"""

from timing import heading, row  # isort: skip

import argparse
import time
from pathlib import Path

import faults
import numpy as np
from river import anomaly, preprocessing
from sklearn.metrics import roc_auc_score

import streamkern as sk


class Gaussians:
    """A `GaussianScorer` for each sensor. The highest score counts."""

    def __init__(self):
        self.scorers = {}

    def score_one(self, x):
        return max((one.score_one(None, x[name]) for name, one in self.scorers.items()), default=0.0)

    def learn_one(self, x):
        for name, value in x.items():
            if name not in self.scorers:
                self.scorers[name] = anomaly.GaussianScorer()
            self.scorers[name].learn_one(None, value)


DETECTORS = {
    "ours": lambda: sk.SmoothAnomalyDetector(time="time"),
    "ours, no clock": sk.SmoothAnomalyDetector,
    "HalfSpaceTrees": lambda: preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0),
    "GaussianScorer": Gaussians,
}


def scores(name, frame):
    """And the microseconds that a row took."""
    rows = (frame if name == "ours" else frame.drop(columns="time")).to_dict("records")
    detector, found, start = DETECTORS[name](), [], time.process_time()
    for x in rows:
        found.append(detector.score_one(x))
        detector.learn_one(x)
    return np.array(found), 1e6 * (time.process_time() - start) / len(rows)


def compare(title, labelled):
    aucs, alarms, costs = [], [], []
    for frame, labels in labelled:
        found, cost = zip(*(scores(name, frame) for name in DETECTORS), strict=True)
        aucs.append([roc_auc_score(labels, one) for one in found])
        alarms.append(np.mean(found[0][~labels] > 0.999))
        costs.append(cost)
    row(title, *np.mean(aucs, axis=0), f"{np.mean(alarms):.2%}", f"{max(alarms):.2%}")
    return np.median(costs, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("nab", nargs="?", type=Path, help=faults.nab.__doc__)
    folder, frames, costs = parser.parse_args().nab, faults.set_aside(), {}
    heading("AUC", *DETECTORS, "Our normal rows over 0.999", "At most")
    if folder:
        series = [one[1:] for one in sorted(faults.nab(folder), key=lambda one: one[0])]
        costs["NAB"] = compare("NAB", series)
        compare("NAB, the nine set aside", series[1::4] + series[2::4])
    for fault in faults.FAULTS:
        labelled = (faults.with_fault(*one, fault, seed) for one in frames.items() for seed in range(2))
        costs["1 to 5 sensors"] = compare(fault, labelled)
    heading("µs a row", *DETECTORS)
    for title, cost in costs.items():
        row(title, *cost)
