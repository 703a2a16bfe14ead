"""A sensor over time."""

import math
from typing import Any, Self

import numpy as np

from streamkern.core.adaptive import tracker
from streamkern.core.jit import entry
from streamkern.core.rules import answers, journal, steps
from streamkern.core.rules.state import JOURNAL, PAUSED
from streamkern.core.window import LARGEST
from streamkern.models.adaptive import Adaptive
from streamkern.models.clock import Clock
from streamkern.models.features import as_float
from streamkern.smoother import memory, saving, specs
from streamkern.smoother.checks import check_rows, check_settings
from streamkern.smoother.estimates import STATUSES, Estimate, Estimates, Status
from streamkern.smoother.machine import Machine

_FLOAT, _INT = np.float64, np.int64
_EARLIEST = -LARGEST
_new_tuple = tuple.__new__


class Smoother(Machine):
    """Smooths one sensor's readings as they arrive. Every reading in gives exactly one estimate out.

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
        model: "specs.Model | None" = None,
        *,
        lag: int = 0,
        robust: bool = True,
        wrap: float | None = None,
    ) -> None:
        if isinstance(lag, str) and lag == "all":
            raise ValueError('lag="all" needs the whole stream at once: use streamkern.smooth')
        self._start(check_settings(model, lag, robust, wrap))

    def update(self, time: Any, value: Any) -> Any:
        """Take a reading and return its `Estimate`. With a lag: of the reading `lag` back, None at first."""
        number = value if type(value) is float or type(value) is _FLOAT else as_float(value, "value")
        kind, engine = type(time), self._engine
        if self._plain and (
            _EARLIEST <= time <= LARGEST
            if kind is float or kind is _FLOAT
            else (kind is int or kind is _INT) and -9e18 < time < 9e18
        ):
            offset, stamp = time, 0
        else:
            clock = self._clock or Clock.starting_at(time)
            offset, stamp = clock.read(time)
            if not self._routine:
                self._make_ready(clock, 1)
        step = self._step or self._load_step()
        smooth, std, slope, code = step(
            self._address, engine.address if engine else 0, offset, number, stamp, 0
        )
        if code == PAUSED:
            smooth, std, slope, code = self._resume(offset, number, stamp)
        if self._lag and self._clock:
            return memory.deliver_one(self._block, self._clock, time)
        return _new_tuple(Estimate, (time, value, smooth, std, slope, STATUSES[code]))

    def update_many(self, times: Any, values: Any, *, asked: Any = None) -> Estimates:
        """Take readings in order, exactly as `update` would. With a lag, returns the estimates that fell due.

        `asked` marks rows that are only questions: they get an estimate, change nothing, and do not count
        towards the lag.
        """
        times, values, asked = check_rows(times, values, asked)
        if len(times) == 0:
            return Estimates.none(times)
        clock = self._clock or Clock.starting_at(times[0])
        return self._update_checked(clock, times.copy(), clock.offsets(times), values.copy(), asked)

    def predict(self, time: Any) -> Estimate:
        """The estimate at a recent or a future time, as for a missing reading. It changes nothing."""
        offset, _ = (self._clock or Clock.starting_at(time)).read(time)
        smooth, std, slope, code = self._call(answers.answer, offset, tracker.MISSING)
        return Estimate(time, math.nan, smooth, std, slope, STATUSES[code])

    def flush(self) -> Estimates:
        """With a lag: the estimates still owed, made with the readings that there are."""
        if self._lag:
            self._call(answers.settle_before, math.inf)
            self._block.head.due = self._block.head.queued
        return memory.deliver(self._block, self._clock)

    @property
    def doubted(self) -> bool:
        """Whether the latest reading is a jump that is not believed yet."""
        gate = memory.tracker_of(self._block).gate
        return gate.run.length > 0 and not gate.followed and not self._block.head.leap.held

    def believe(self) -> Estimate:
        """Accept the `doubted` jump, for a sensor that reports only on change, and estimate it anew."""
        if not self.doubted or self._clock is None:
            raise ValueError("there is no doubted jump to believe")
        time, raw = self._block["journal"].reshape(-1, 2)[(self._block.head.journaled - 1) % JOURNAL].tolist()
        self._call(steps.believe)
        self._care()
        smooth, std, slope, _ = self._call(answers.answer, time, tracker.STEP)
        return Estimate(self._clock.time_at(time), raw, smooth, std, slope, Status.STEP)

    @property
    def model(self) -> "specs.Model":
        """The Smoother's own model. On a calendar clock its feature is seconds since the first reading."""
        if self._model is not None:
            return self._model  # type: ignore[no-any-return]
        model = Adaptive(self._settings["model"]["timescale"])
        object.__setattr__(model, "_learnt", lambda: memory.learnt(self._block))
        return model

    @property
    def lag(self) -> int | str:
        return self._settings["lag"]  # type: ignore[no-any-return]

    @property
    def robust(self) -> bool:
        return bool(self._settings["robust"])

    @property
    def wrap(self) -> float | None:
        return self._settings["wrap"]  # type: ignore[no-any-return]

    @property
    def readings(self) -> int:
        """How many readings it has been given, missing ones included."""
        return int(self._block.head.readings)

    @property
    def usual_gap(self) -> float:
        """The usual time between readings, in the clock's unit; NaN at first."""
        return memory.tracker_of(self._block).pace.usual or math.nan

    def same_settings(self, other: "Smoother") -> bool:
        return self._settings == other._settings

    def fresh(self) -> Self:
        """A Smoother with the same settings and no readings."""
        return object.__new__(type(self))._start(self._settings)

    def copy(self) -> Self:
        """An independent Smoother in the same state."""
        return self.from_bytes(self.to_bytes())

    def prepare(self) -> None:
        """Compile, or load from the cache, all that this Smoother can need, so that no later call waits."""
        for function in steps.step, steps.step_rows, steps.believe, answers.answer, answers.settle_before:
            entry(function, self._head)
        entry(journal.restore), entry(answers.take_due)
        if self._engine:
            self._engine.prepare()

    def to_bytes(self) -> bytes:
        """The whole state, for `from_bytes`."""
        return self._save()

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> Self:
        """The Smoother that `to_bytes` saved, to the bit."""
        description, blocks = saving.unpack(data)
        if "model" not in description:
            raise ValueError("this saved state holds many streams, not one Smoother")
        return object.__new__(cls)._start(description, blocks)

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        model = specs.show(self._settings["model"])
        return f"Smoother({model}, lag={self.lag!r}, robust={self.robust}, wrap={self.wrap})"


def any_lag(model: Any, lag: int | str, robust: bool, wrap: float | None) -> Smoother:
    """A Smoother whose lag may be "all", in which case `flush` gives every estimate."""
    return object.__new__(Smoother)._start(check_settings(model, lag, robust, wrap))
