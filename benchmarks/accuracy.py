"""The default Smoother's error against filters that were tuned on the truth.

python benchmarks/accuracy.py [SEED]
"""

import sys

import filters
import numpy as np
import real
from signals import FAMILIES, FAULTS, OTHER_FAMILIES, WARM_UP, streams
from timing import heading, row

import streamkern as sk


def mean_ratio(ours, theirs):
    return float(np.exp(np.mean(np.log(np.divide(ours, theirs)))))


class Suite:
    def __init__(self, given):
        self.streams = list(given)
        self.families = np.array([stream.family for stream in self.streams])
        self.peers = np.array([filters.errors(stream, filters.causal) for stream in self.streams])
        self.tuned, self.ours = self.peers.min(axis=1), self.errors(0)

    def estimates(self, lag):
        return [sk.smooth(stream.times, stream.readings, lag=lag) for stream in self.streams]

    def errors(self, lag):
        return np.array(
            [
                stream.error(found.smooth)
                for stream, found in zip(self.streams, self.estimates(lag), strict=True)
            ]
        )

    def offline_ratio(self):
        return mean_ratio(
            self.errors("all"), [filters.errors(stream, filters.two_sided).min() for stream in self.streams]
        )

    def coverage(self):
        pairs = zip(self.streams, self.estimates(0), strict=True)
        return np.array(
            [
                np.mean((np.abs(found.smooth - stream.truth) <= 1.96 * found.std)[WARM_UP:])
                for stream, found in pairs
            ]
        )

    def by_family(self):
        heading("Family", "Error over the tuned peer's", "Truth within ±1.96 std")
        for family in dict.fromkeys(self.families):
            chosen = self.families == family
            row(
                str(family),
                mean_ratio(self.ours[chosen], self.tuned[chosen]),
                f"{self.coverage()[chosen].mean():.1%}",
            )


def real_signals(seed):
    suite = Suite(real.streams(real.set_aside(), seed))
    raw = np.array([stream.error(stream.readings) for stream in suite.streams])
    heading("Real signals", "Result", "Target")
    row("error over the tuned peer's", mean_ratio(suite.ours, suite.tuned), "0.90")
    row("the same with `lag=10`", mean_ratio(suite.errors(10), suite.tuned), "0.78")
    row("streams a tenth worse than their raw readings", f"{np.mean(suite.ours > 1.1 * raw):.1%}", "3%")
    row("the band misses the truth", f"{1 - suite.coverage().mean():.1%}", "2% to 10%")
    suite.by_family()


def simulated_signals(seed):
    suite = Suite(streams(["clean", "spikes"], FAMILIES, seed=seed))
    other = Suite(streams(["clean", "spikes"], OTHER_FAMILIES, ("Poisson", "gaps"), seed=seed))
    heading("Default Smoother against", "Ratio of errors", "Target")
    row("the tuned peer", mean_ratio(suite.ours, suite.tuned), "0.85")
    row(
        "the best single setting",
        mean_ratio(suite.ours, suite.peers[:, np.log(suite.peers).mean(axis=0).argmin()]),
        "0.58",
    )
    faults = {fault: Suite(streams([fault], seed=seed)) for fault in list(FAULTS)[2:]}
    ratios = [mean_ratio(faulty.ours, faulty.tuned) for faulty in faults.values()]
    for fault, ratio in zip(faults, ratios, strict=True):
        row(f"the tuned peer, {fault}", ratio, "1.0")
    row("the tuned peer, those five together", mean_ratio(ratios, 1), "0.90")
    row("the tuned peer, with `lag=10`", mean_ratio(suite.errors(10), suite.tuned), "0.55")
    row('the tuned two-sided peer, with `lag="all"`', suite.offline_ratio(), "0.90")
    row("the tuned peer, other signals, with gaps", mean_ratio(other.ours, other.tuned), "")
    row('the same with `lag="all"`', other.offline_ratio(), "")
    suite.by_family()
    other.by_family()
    clean = [
        np.mean(found.status == "outlier")
        for stream, found in zip(suite.streams, suite.estimates(0), strict=True)
        if stream.fault == "clean"
    ]
    print(f"\nThe band holds the truth {suite.coverage().mean():.1%} of the time.")
    print(
        f"Without spikes, {np.mean(clean):.3%} of readings are called outliers, and {max(clean):.3%} at most."
    )


if __name__ == "__main__":
    for part in real_signals, simulated_signals:
        part(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
