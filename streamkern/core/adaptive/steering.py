"""From the network's outputs to the filter's model."""

from streamkern.core.adaptive.kalman import UNKNOWN, Dynamics
from streamkern.core.adaptive.state import Tracker
from streamkern.core.jit import inlined
from streamkern.core.packs import LANES, Pack, greater, lane, lesser, where, zeros
from streamkern.core.singles import doubles

# Three outputs are given for each recent reading, and eight for all of them.
_noises, _diffusions, _drifts, others_of = (doubles(LANES * group) for group in range(4))
NOISE, DAMPING, KINK, BAND, HINDSIGHT_BAND, SPRING, PULL, JUMP = range(LANES)
_MOST_NOISE = 2.0  # times the usual variance, for a reading that has to be believed


@inlined
def add_drift(model: Dynamics, drift: Pack) -> None:
    """What the slope gains during a step, the level carries for the rest of it."""
    model.drift, model.shared = drift, 0.5 * drift * model.carried
    model.diffusion += model.shared * model.carried * (2 / 3)


@inlined
def by_network(model: Dynamics, tracker: Tracker, factors: Pack, by_usual: float) -> None:
    others, gaps, spans, variance = (
        others_of(factors),
        tracker.recent.gaps,
        tracker.recent.spans,
        tracker.unit * tracker.unit,
    )
    known = spans * (
        1.0 if tracker.recent.before.level_variance < UNKNOWN else 0.0
    )  # else there is no level to draw in
    bent, pulled = lane(others, SPRING) * known, lane(others, PULL) * known
    slowed = 1.0 / (1.0 + (0.5 * lane(others, DAMPING) + 0.25 * bent) * spans)
    model.carried, model.kept = gaps * slowed, slowed * slowed
    model.spring, model.centre = bent * by_usual * model.kept, tracker.habits.centre
    model.pull = 0.5 * bent * spans * model.kept + 0.5 * pulled / (1.0 + pulled)
    model.noise, model.diffusion = _noises(factors) * variance, _diffusions(factors) * (variance * spans)
    model.noise = where(
        tracker.recent.imposed < 0.0, lesser(model.noise, _MOST_NOISE * variance), model.noise
    )
    add_drift(model, _drifts(factors) * (variance * by_usual * by_usual * spans) * slowed)
    pace = by_usual / greater(spans, 1.0)
    model.jump, model.kink = zeros() + lane(others, JUMP), lane(others, KINK) * (pace * pace)


@inlined
def slope_ahead(tracker: Tracker, others: Pack, by_usual: float) -> float:
    """How fast the level is expected to change over the next usual gap."""
    spring, pull, posterior = lane(others, SPRING), lane(others, PULL), tracker.posterior
    slowed = 1.0 / (1.0 + 0.5 * lane(others, DAMPING) + 0.25 * spring)
    drawn = 0.5 * (spring * slowed * slowed + pull / (1.0 + pull))
    return float(posterior.slope * slowed - drawn * (posterior.level - tracker.habits.centre) * by_usual)
