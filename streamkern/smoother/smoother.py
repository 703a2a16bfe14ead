"""A sensor over time."""

import math
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from types import MethodType
from typing import Any, Self, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from streamkern.core.adaptive.tracker import CODE, restart
from streamkern.core.jit import entry
from streamkern.core.rules import answers, description, journal, steps
from streamkern.core.rules.linking import link_cycles, linked
from streamkern.core.rules.state import ALL, NONE_DUE, NOT_WHOLE, PAUSED
from streamkern.core.statuses import MISSING, STEP
from streamkern.core.structs import Floats
from streamkern.declarations import checks
from streamkern.declarations.estimates import COMPUTED, STATUSES, Estimate
from streamkern.declarations.sensors import HEALTHS, KINDS
from streamkern.models.clock import Clock, Moment, time_array
from streamkern.models.features import as_float
from streamkern.models.model import SLICE_MICROSECONDS, Model, slice_rows, undone_on_error
from streamkern.smoother import cycles, memory
from streamkern.smoother.crossing import first_crossing
from streamkern.smoother.driver import Driver
from streamkern.smoother.estimates import Estimates
from streamkern.smoother.rows import RowArrays, check_rows
from streamkern.smoother.spec import Spec
from streamkern.smoother.time_forms import form_of, form_of_many
from streamkern.stored import envelope

_FLOAT, _INT = np.float64, np.int64
_LEAST, _MOST = -(2**62), 2**62  # whole times within these need no closer look
_computed = attrgetter(*COMPUTED)
_estimate: Callable[[Any], Estimate] = MethodType(tuple.__new__, Estimate)  # from a tuple, in half the time


class Smoother(Driver):
    """Smooths one sensor's readings as they arrive. Every reading in gives exactly one estimate out.

    Threads may share it: their calls take turns. Each setting can be read back as an attribute.

    Parameters
    ----------
    model
        `Adaptive()` by default, or a `NadarayaWatson` or a `GaussianProcess`. The Smoother makes its own,
        with the same settings and no data.
    lag
        Estimate each reading only after this many more, which is more accurate. 0 never looks ahead.
    robust
        Whether to doubt spikes and jump at steps. If not, every reading is believed.
    wrap
        The period of a value that goes round, such as 360 for a bearing in degrees.
    kind
        "level", "counter", "amount" or "held", where the readings cannot show it.
    bounds
        `(low, high)`, either of which may be None. Readings outside are outliers, and estimates stay inside.
    missing
        Values that stand for no reading, such as `[85, -127]`.

    Examples
    --------
    >>> smoother = Smoother()
    >>> _ = smoother.update_many(range(20), [5.0] * 20)
    >>> estimate = smoother.update(20, 9000.0)
    >>> estimate.smooth, str(estimate.status)
    (5.0, 'outlier')
    """

    __slots__ = ()

    def __init__(
        self,
        model: Model | None = None,
        *,
        lag: int = 0,
        robust: bool = True,
        wrap: float | None = None,
        kind: str = "auto",
        bounds: tuple[float | None, float | None] | None = None,
        missing: Iterable[float] = (),
    ) -> None:
        if isinstance(lag, str) and lag == "all":
            raise ValueError('lag="all" needs the whole stream at once: use streamkern.smooth')
        self._begin(
            Spec.of(model, lag=lag, robust=robust, wrap=wrap, kind=kind, bounds=bounds, missing=missing), None
        )

    def update(self, time: Moment, value: SupportsFloat | None) -> Estimate:
        """Take one reading, and estimate the true signal at its time.

        Parameters
        ----------
        time
            A number, a datetime or a timedelta. A stream cannot mix numbers with calendar times.
        value
            The reading. None or NaN is a missing one.

        Returns
        -------
        Estimate
            Of this reading. With a lag, of the reading `lag` back, and None until there is one.

        Examples
        --------
        >>> estimate = Smoother().update(0, 20.5)
        >>> estimate.smooth, str(estimate.status)
        (20.5, 'ok')
        """
        try:
            self.lock.acquire()  # half the cost of `with`; inside the `try`, so Ctrl-C cannot leave it held
            step, kind = self._plain_step, type(time)
            if (
                step is not None
                and (type(value) is float or type(value) is _FLOAT)
                and (
                    kind is float
                    or kind is _FLOAT
                    or ((kind is int or kind is _INT) and _LEAST < time < _MOST)  # type: ignore[operator]
                )
            ):
                found = step(self._address, self._state.address, time, value, time, value, Estimate, STATUSES)
                if type(found) is Estimate:
                    return found
                if found == PAUSED:
                    self._maintain()
            number = value if type(value) is float or type(value) is _FLOAT else as_float(value, "value")
            clock = self._clock or Clock.starting_at(time)
            offset, stamp = clock.read(time)
            if not self.settled_clock:
                self._state.refuse_overflow(1)
                self.make_ready(clock, 1)
            step = self._step or self._load_step()
            if self._lag:
                return self._update_lagged(step, clock, time, offset, number, stamp)  # type: ignore[no-any-return]
            found = step(self._address, self._state.address, offset, number, time, value, Estimate, STATUSES)
            if type(found) is Estimate:
                return found
            self._maintain()
            return step(self._address, self._state.address, offset, number, time, value, Estimate, STATUSES)  # type: ignore[no-any-return]
        finally:
            self.lock.release()

    def update_many(
        self,
        times: ArrayLike | Sequence[Moment],
        values: ArrayLike | Sequence[float | None],
        *,
        asked: ArrayLike | None = None,
    ) -> Estimates:
        """Take readings in order, exactly as `update` would, and faster.

        Parameters
        ----------
        times, values
            An array, a list or a series each, of one length.
        asked
            True for each row that is only a question: it gets an estimate, changes nothing, and does not
            count towards the lag.

        Returns
        -------
        Estimates
            One for each row. With a lag, those that now have their later readings.

        Examples
        --------
        >>> Smoother().update_many([0, 1, 2], [5.0, 5.0, None]).status.tolist()
        ['ok', 'ok', 'missing']
        """
        given, (times, values, asked) = times, check_rows(times, values, asked)
        if (count := len(times)) == 0:
            return Estimates.none(times)
        with self.lock:
            clock = self.clock_for(times, 0, count)
            rows = RowArrays(
                times.copy(), clock.offsets(times), values.copy(), asked, self._lag > 0, not self._lag
            )
            if self._state.microseconds(count) <= SLICE_MICROSECONDS:
                due = self.take_rows(clock, rows, 0, count)
            else:
                with undone_on_error([self.snapshot()]):
                    due = self.take_rows(clock, rows, 0, count)
            self._form = form_of_many(given)
            return (rows.estimates if due is None else due).timed_as(self._form)

    def predict(self, time: Moment) -> Estimate:
        """Estimate the signal at a time without a reading. It changes nothing.

        Parameters
        ----------
        time
            A future time, or one among the last 32 readings.

        Returns
        -------
        Estimate
            As for a missing reading. Too far ahead, it is NaN and `stale`.

        Examples
        --------
        >>> smoother = Smoother()
        >>> _ = smoother.update_many(range(100), range(100))
        >>> round(smoother.predict(105).smooth)
        105
        """
        with self.lock:
            offset, _ = (self._clock or Clock.starting_at(time)).read(time)
            state = self._state
            smooth, std, slope, code = linked(answers.answer, state.head)(
                self._address, state.address, offset, MISSING, ALL, 1
            )
        return _estimate((time, math.nan, smooth, std, slope, STATUSES[code]))

    def predict_many(self, times: ArrayLike | Sequence[Moment]) -> Estimates:
        """What `predict` gives, at many times.

        Parameters
        ----------
        times
            An array, a list or a series, in any order.

        Returns
        -------
        Estimates
            One for each time.

        Examples
        --------
        >>> smoother = Smoother()
        >>> _ = smoother.update_many(range(100), range(100))
        >>> smoother.predict_many([102, 105]).smooth.round().tolist()
        [102.0, 105.0]
        """
        form = form_of_many(times)
        if len(times := time_array(times)) == 0:
            return Estimates.none(times)
        with self.lock:
            offsets = (self._clock or Clock.starting_at(times[0])).offsets(times)
            rows = RowArrays(
                times.copy(), offsets, np.full(len(times), np.nan), np.empty(0, np.uint8), False, True
            )
            at_once = slice_rows(self._state.cost.reading + self._state.cost.query)
            for start in range(0, len(times), at_once):
                self._call(
                    steps.answer_rows, offsets, *rows.arrays[-2:], start, min(start + at_once, len(times))
                )
        return rows.estimates.timed_as(form)

    def time_to(self, level: float) -> Any:
        """Find when the forecast first reaches a level. It looks as far ahead as the stream is old.

        Parameters
        ----------
        level
            In the unit of the readings.

        Returns
        -------
        time or None
            A time on the stream's clock, or None if the forecast does not get there.

        Examples
        --------
        >>> tank = Smoother()
        >>> _ = tank.update_many(range(100), [100 - step / 2 for step in range(100)])
        >>> round(tank.time_to(40)), tank.time_to(70)
        (120, None)
        """
        level = checks.number(level, "level")
        with self.lock:
            rules = self._block.head
            if self._clock is None or rules.journaled == 0:
                return None

            def forecast(offsets: Floats) -> Floats:
                results, codes = np.empty((len(COMPUTED), len(offsets))), np.empty(len(offsets), np.uint8)
                self._call(steps.answer_rows, offsets, results.ravel(), codes, 0, len(offsets))
                return results[0]  # type: ignore[no-any-return]

            now, periods = self._newest()[0], cycles.periods_in_use(self._block)
            found = first_crossing(
                forecast, level, now, now - rules.began, max(periods, default=0), self.wrap
            )
            return None if found is None else self._clock.time_at(found)

    def flush(self) -> Estimates:
        """Stop waiting for later readings, as at the end of a stream with a lag.

        Returns
        -------
        Estimates
            Those still owed, made with the readings that there are. Without a lag there are none.

        Examples
        --------
        >>> smoother = Smoother(lag=3)
        >>> len(smoother.update_many(range(10), [5.0] * 10)), len(smoother.flush())
        (7, 3)
        """
        with self.lock:
            rules = self._block.head
            while rules.settled < rules.queued:
                self._call(answers.settle_some, slice_rows(self._state.cost.reading))
            rules.due = rules.queued
            return memory.deliver(self._block, self._clock).timed_as(self._form)

    @property
    def doubted(self) -> bool:
        """Whether the latest reading is a jump that is not believed yet."""
        with self.lock:
            rules = self._block.head
            return self._tracker().doubted > 0 and rules.outcome != CODE and not rules.leapt

    def describe(self) -> dict[str, Any]:
        """Say what the readings have shown of the sensor.

        Returns
        -------
        dict
            `kind`, as given or as the readings show; `noise`, a standard deviation; `usual_gap` between
            readings; the `periods` of the cycles in use; and `health`, "ok", "stuck" or "faulty". The noise
            and the gap are NaN at first.

        Examples
        --------
        >>> smoother = Smoother()
        >>> _ = smoother.update_many(range(0, 500, 10), [5.0] * 50)
        >>> round(smoother.describe()["usual_gap"]), smoother.describe()["health"]
        (10, 'ok')
        """
        with self.lock:
            kind, noise, health = self._call(description.describe)
            return {
                "kind": list(KINDS)[kind],
                "noise": noise,
                "usual_gap": self.usual_gap,
                "periods": cycles.periods_in_use(self._block),
                "health": HEALTHS[health],
            }

    def believe(self) -> Estimate:
        """Accept the `doubted` jump now, for a sensor that reports only on change.

        Returns
        -------
        Estimate
            Of the latest reading anew, as a `step`.

        Raises
        ------
        ValueError
            If no jump is doubted.

        Examples
        --------
        >>> smoother = Smoother()
        >>> _ = smoother.update_many(range(21), [5.0] * 20 + [90.0])
        >>> smoother.doubted, round(smoother.believe().smooth)
        (True, 90)
        """
        with self.lock:
            if not self.doubted or self._clock is None:
                raise ValueError("there is no doubted jump to believe")
            time, raw = self._newest()
            self._call(steps.believe)
            self._maintain()
            smooth, std, slope, code = self._call(answers.answer, time, STEP, ALL, 0)
            return Estimate(self._clock.time_at(time), raw, smooth, std, slope, STATUSES[code])

    @property
    def model(self) -> Any:
        """The Smoother's own model. On a calendar clock its feature is seconds since the first reading."""
        with self.lock:
            if self._model is None:
                self._model = self.spec.model.showing(self._state, self.lock, self._tracker)
            return self._model

    @property
    def lag(self) -> int | str:
        return self.spec.settings["lag"]  # type: ignore[no-any-return]

    @property
    def robust(self) -> bool:
        return bool(self.spec.settings["robust"])

    @property
    def wrap(self) -> float | None:
        return self.spec.settings["wrap"]  # type: ignore[no-any-return]

    @property
    def kind(self) -> str:
        """As it was given. `describe` has the one that the readings show."""
        return str(self.spec.settings["kind"])

    @property
    def bounds(self) -> tuple[float | None, float | None] | None:
        return self.spec.settings["bounds"]  # type: ignore[no-any-return]

    @property
    def missing(self) -> tuple[float, ...]:
        return tuple(self.spec.settings["missing"])

    @property
    def readings(self) -> int:
        """How many readings it has been given, missing ones included."""
        return self._block.head.readings

    @property
    def usual_gap(self) -> float:
        """The usual time between readings, in the clock's unit; NaN at first."""
        return self._tracker().pace.usual or math.nan

    def same_settings(self, other: "Smoother") -> bool:
        return self.spec is other.spec or self.spec.settings == other.spec.settings

    def fresh(self) -> Self:
        """Make another Smoother like this one, for another sensor.

        Returns
        -------
        Smoother
            With the same settings and no readings.

        Examples
        --------
        >>> Smoother(wrap=360).fresh().update(0, 370.0).smooth
        10.0
        """
        return self.of(self.spec)

    def copy(self) -> Self:
        """Copy the Smoother, with all that it has learnt.

        Returns
        -------
        Smoother
            In the same state, and independent of this one.

        Examples
        --------
        >>> smoother = Smoother()
        >>> _ = smoother.copy().update(0, 5.0)
        >>> smoother.readings
        0
        """
        return self.from_bytes(self.to_bytes())

    def prepare(self) -> None:
        """Compile, or load from the cache, all that this Smoother can need, so that no later call waits.

        Examples
        --------
        >>> Smoother().prepare()
        """
        linked(steps.step_lagged if self._lag else steps.step, self._state.head)
        for function in (
            steps.step_rows,
            steps.answer_rows,
            steps.believe,
            answers.answer,
            answers.settle_some,
            description.describe,
        ):
            linked(function, self._state.head)
        linked(journal.restore)
        entry(restart)
        if self.spec.periods(calendar=True):
            link_cycles()
        self._state.prepare()

    def to_bytes(self) -> bytes:
        """Save the settings and all that has been learnt.

        Returns
        -------
        bytes
            For `from_bytes`. They are not a pickle.

        Examples
        --------
        >>> saved = Smoother(lag=3).to_bytes()
        >>> Smoother.from_bytes(saved).lag
        3
        """
        with self.lock:
            parts = {
                "settings.json": self.spec.text,
                "clock.json": b'{"calendar":%d,"origin":%d}' % self._clock if self._clock else b"null",
                "rules.block": memory.save(self._block, self.spec.tracked),
                **self._state.save(),
            }
        return envelope.pack("Smoother", parts)

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> Self:
        """Restore a saved Smoother.

        Parameters
        ----------
        data
            What `to_bytes` gave, in this release or an earlier one. Load only state that you stored.

        Returns
        -------
        Smoother
            It carries on from where it was: to the bit, if this release saved it.

        Examples
        --------
        >>> smoother = Smoother()
        >>> _ = smoother.update_many(range(20), [5.0] * 20)
        >>> Smoother.from_bytes(smoother.to_bytes()).readings
        20
        """
        parts = envelope.unpack(data, "Smoother")
        self, spec = object.__new__(cls), Spec.saved(bytes(parts["settings.json"]))
        self._start(spec, memory.load(parts["rules.block"], spec.lag, spec.tracked, spec.write))
        self._state.load(parts)
        self._set_clock(Clock.saved(envelope.json_value(parts["clock.json"])))
        linked(journal.restore)(self._address)
        if self._block.head.cycles.exist:
            link_cycles()
        return self

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"Smoother({self.spec})"

    def peek(self, time: Any, value: float) -> Any:
        """Without a lag: the computed fields that `update` would give. The caller must hold a lock."""
        if self._clock is not None:
            rules, model = self._block.memory, self._state.block.memory
            before = rules.tobytes(), model.tobytes()
            try:
                found = self._call(
                    steps.step, self._clock.read(time)[0], value, time, value, Estimate, STATUSES
                )
            finally:
                rules[:], model[:] = before
            if type(found) is Estimate:
                return _computed(found)
        # Starting a clock, growing and tuning change more than the blocks.
        return _computed(self.copy().update(time, value))

    def _update_lagged(
        self, step: Any, clock: Clock, time: Any, offset: float, value: float, stamp: int
    ) -> Any:
        while (due := step(self._address, self._state.address, offset, value, stamp))[-1] == PAUSED:
            self._maintain()
        stamp, offset, value, smooth, std, slope, code = due
        if code == NONE_DUE:
            self._form = form_of(time)
            return None
        if clock.calendar:
            time = memory.calendar_time(stamp, time)
        else:
            time = offset + clock.origin if stamp == NOT_WHOLE else stamp
        return _estimate((time, value, smooth, std, slope, STATUSES[code]))
