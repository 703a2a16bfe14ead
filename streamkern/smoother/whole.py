"""Whole streams in one call."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamkern.core.structs import Floats
from streamkern.models.clock import Clock, time_array
from streamkern.models.features import Names, as_floats, as_frame
from streamkern.models.model import Model
from streamkern.smoother.estimates import Estimates
from streamkern.smoother.fleet import Fleet
from streamkern.smoother.offline import smoother_for
from streamkern.smoother.rows import check_rows
from streamkern.smoother.smoother import Smoother
from streamkern.smoother.spec import Spec
from streamkern.smoother.time_forms import form_of_many

if TYPE_CHECKING:
    from narwhals.typing import IntoDataFrame

Frame = TypeVar("Frame", bound="IntoDataFrame")
_FLEET_BYTES = 2**26


class Options(TypedDict, total=False):
    """The keywords of `smooth`, for type checkers."""

    model: Model | None
    lag: int | str
    robust: bool
    wrap: float | None
    kind: str
    bounds: tuple[float | None, float | None] | None
    missing: Iterable[float]
    at: Any
    time: Hashable | None
    on: Names | None
    by: Names | None


@overload
def smooth(
    times: Any, values: ArrayLike | Sequence[float | None], **options: Unpack[Options]
) -> Estimates: ...
@overload
def smooth(times: Any, values: Any, model: Model | None, /, **options: Unpack[Options]) -> Estimates: ...
@overload
def smooth(times: Frame, values: Model | None = None, **options: Unpack[Options]) -> Frame: ...
@overload
def smooth(times: object, values: Model | None = None, **options: Unpack[Options]) -> Any: ...
def smooth(  # type: ignore[misc]
    times: Any,
    values: Any = None,
    model: Model | None = None,
    *,
    lag: int | str = 0,
    robust: bool = True,
    wrap: float | None = None,
    kind: str = "auto",
    bounds: tuple[float | None, float | None] | None = None,
    missing: Iterable[float] = (),
    at: Any = None,
    time: Hashable | None = None,
    on: Names | None = None,
    by: Names | None = None,
) -> Any:
    """Smooth readings that you already have, as a `Smoother` would.

    Parameters
    ----------
    times
        The readings' times. Or, without `values`, the data: a series or a frame of pandas, Polars or Arrow,
        whose streams are each smoothed in time order; or a list or an array, timed by its row numbers.
    values
        A reading for each time. In two dimensions, each column is a stream.
    model, robust, wrap, kind, bounds, missing
        As for `Smoother`.
    lag
        As for `Smoother`, or "all" for the two-sided curve. Then the rows of arrays too may be in any order.
    at
        Estimate at these times instead: each from the readings up to it, and `lag` more.
    time
        A frame's column of times. None takes a time index, else the one column of times, else row numbers.
    on
        The columns to smooth. None means every other column of numbers.
    by
        The columns that tell one sensor from another.

    Returns
    -------
    Estimates or frame
        Arrays give `Estimates`, aligned with `times` or with `at`. A series gives a frame of `raw`, `smooth`,
        `std`, `slope` and `status`. A frame comes back with `<name>_smooth`, `_std`, `_slope` and `_status`.

    Examples
    --------
    >>> smooth([0, 1, 2, 3], [5.0, 5.0, None, 5.0]).status.tolist()
    ['ok', 'ok', 'missing', 'ok']
    """
    if isinstance(values, Model) and model is None:
        values, model = None, values
    spec = Spec.of(model, lag=lag, robust=robust, wrap=wrap, kind=kind, bounds=bounds, missing=missing)
    at = at if at is None or np.ndim(at) else [at]
    one_stream = partial(_smooth, spec) if at is None else partial(_smooth_at, spec, at, time_array(at))
    if values is None and (frame := as_frame(times, or_series=True)) is not None:
        from streamkern.smoother.frames import smooth_frame

        runs = partial(_in_fleets, spec) if at is None and not spec.lag else partial(_in_turn, one_stream)
        return smooth_frame(frame, runs, time, on, by, resampled=at is not None)
    if time is not None or on is not None or by is not None:
        raise TypeError("time, on and by name columns, so they go with a frame alone: smooth(frame, by=...)")
    numbers = as_floats(times if values is None else values, "value")
    if values is None:
        times = np.arange(len(np.atleast_1d(numbers)))
    if numbers.ndim != 2 or numbers.shape[1] == 0:
        return one_stream(times, numbers)
    each = [one_stream(times, column) for column in numbers.T]
    _, *fields = zip(*(one.columns() for one in each), strict=True)
    return Estimates(each[0].time, *map(np.column_stack, fields)).timed_as(each[0].form)


def _smooth(spec: Spec, times: Any, values: Floats) -> Estimates:
    readings = check_rows(times, values, None)
    smoother, asked = smoother_for(spec), readings[2] if len(readings[2]) else None
    found = Estimates.joined([smoother.update_many(*readings[:2], asked=asked), smoother.flush()])
    return found.timed_as(form_of_many(times))


def _in_turn(
    smooth: Callable[[Any, Floats], Estimates], times: NDArray[Any], values: Floats, counts: NDArray[np.int64]
) -> Estimates:
    spans = pairwise([0, *counts.cumsum().tolist()])
    found = [smooth(times[start:end], values[start:end]) for start, end in spans]
    return Estimates.joined(found).timed_as(found[0].form)


def _in_fleets(spec: Spec, times: NDArray[Any], values: Floats, counts: NDArray[np.int64]) -> Estimates:
    """So many streams at a time that their smoothers take little memory."""
    if len(counts) == 1:
        return _smooth(spec, times, values)
    edges, found = [0, *counts.cumsum().tolist()], list[Any]()
    most = max(_FLEET_BYTES // Smoother.of(spec).full_cost().size, 1)
    for first in range(0, len(counts), most):
        own = counts[first : first + most]
        rows = slice(edges[first], edges[first + len(own)])
        fleet = Fleet([Smoother.of(spec) for _ in own], own)
        found.append(fleet.step(*check_rows(times[rows], values[rows], None)))
    return Estimates.joined(found)


def _smooth_at(spec: Spec, given: Any, at: NDArray[Any], times: Any, values: Floats) -> Estimates:
    times, values, masked = check_rows(times, values, None)
    if masked.any():
        times, values = times[masked == 0], values[masked == 0]
    if len(times) and len(at) and (times.dtype.kind == "M") != (at.dtype.kind == "M"):
        raise TypeError("at and times mix clocks: numbers and calendar times")
    if len(times) == 0 or len(at) == 0:
        smoother = Smoother.of(spec)
        return Estimates.joined([smoother.update_many(given, np.full(len(at), np.nan)), smoother.flush()])
    order = np.argsort(at, kind="stable")
    # A question goes after the last reading that is not later than it, whatever disorder comes before.
    places = np.searchsorted(np.minimum.accumulate(times[::-1])[::-1], at[order], side="right")
    merged = np.insert(times.astype(np.result_type(times, at)), places, at[order])
    asked = np.insert(np.zeros(len(times), bool), places, True)
    first_reading = merged[asked.argmin()]
    smoother = smoother_for(spec, Clock.starting_at(first_reading))
    found = smoother.update_many(merged, np.insert(values, places, np.nan), asked=asked)
    answers = Estimates.joined([found, smoother.flush()])[np.flatnonzero(asked)[np.argsort(order)]]
    answers.time = at.copy()
    return answers.timed_as(form_of_many(given))
