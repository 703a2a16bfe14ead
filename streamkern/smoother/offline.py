"""A whole stream in one call."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamkern.models.clock import Clock, time_array
from streamkern.models.model import Model
from streamkern.smoother.estimates import Estimates
from streamkern.smoother.rows import check_rows
from streamkern.smoother.smoother import Smoother
from streamkern.smoother.spec import Spec


def smooth(
    times: Any,
    values: Any,
    model: Model | None = None,
    *,
    lag: int | str = 0,
    robust: bool = True,
    wrap: float | None = None,
    at: Any = None,
) -> Estimates:
    """Smooth readings as a `Smoother` would, and return arrays aligned with `times`.

    `lag` may also be "all", for the two-sided curve, and then the newest reading may come first. With `at`,
    the arrays are aligned with those times instead: each is estimated from the readings up to it, and `lag`
    more.

    >>> smooth([0, 1, 2, 3], [5.0, 5.0, None, 5.0]).status.tolist()
    ['ok', 'ok', 'missing', 'ok']
    """
    spec = Spec.of(model, lag=lag, robust=robust, wrap=wrap)
    times, values, _ = check_rows(times, values, None)
    newest_first = lag == "all" and len(times) and times[0] > times[-1] and (times[:-1] >= times[1:]).all()
    if newest_first:
        times, values = times[::-1], values[::-1]
    if at is None:
        smoother = Smoother.of(spec)
        found = Estimates.joined([smoother.update_many(times, values), smoother.flush()])
        return found[np.arange(len(found))[::-1]] if newest_first else found
    return _smooth_at(spec, times, values, time_array(np.atleast_1d(at) if np.ndim(at) == 0 else at))


def _smooth_at(spec: Spec, times: NDArray[Any], values: NDArray[np.float64], at: NDArray[Any]) -> Estimates:
    if len(times) and len(at) and (times.dtype.kind == "M") != (at.dtype.kind == "M"):
        raise TypeError("at and times mix clocks: numbers and calendar times")
    if len(times) == 0 or len(at) == 0:
        smoother = Smoother.of(spec)
        return Estimates.joined([smoother.update_many(at, np.full(len(at), np.nan)), smoother.flush()])
    order = np.argsort(at, kind="stable")
    # A question goes after the last reading that is not later than it, whatever disorder comes before.
    places = np.searchsorted(np.minimum.accumulate(times[::-1])[::-1], at[order], side="right")
    merged = np.insert(times.astype(np.result_type(times, at)), places, at[order])
    asked = np.insert(np.zeros(len(times), bool), places, True)
    smoother = Smoother.of(
        spec, Clock.starting_at(merged[asked.argmin()])
    )  # the first reading's, not a question's
    found = smoother.update_many(merged, np.insert(values, places, np.nan), asked=asked)
    answers: Estimates = Estimates.joined([found, smoother.flush()])[np.flatnonzero(asked)[np.argsort(order)]]
    answers.time = at.copy()
    return answers
