"""A sensor over time."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from streamkern.core.adaptive import tracker
from streamkern.core.jit import entry
from streamkern.core.rules import answers, journal, steps
from streamkern.core.rules.state import ALL, JOURNAL, PAUSED, NoModel
from streamkern.core.structs import Block, Floats, Struct
from streamkern.core.window import LARGEST
from streamkern.models.adaptive import Adaptive
from streamkern.models.clock import Clock
from streamkern.models.features import as_float
from streamkern.smoother import memory, saving, specs
from streamkern.smoother.checks import NO_FLAGS, check_rows, check_settings
from streamkern.smoother.estimates import STATUSES, Estimate, Estimates, Status

if TYPE_CHECKING:
    from streamkern.models.engine import Engine

_CHUNK = 2048  # rows that a lagged smoother queues at a time
_NO_FLOATS, NO_STAMPS = np.empty(0), np.empty(0, np.int64)
_new_tuple = tuple.__new__


class Smoother:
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

    def _start(self, settings: dict[str, Any], saved: Any = None) -> Self:
        self._settings, spec = settings, settings["model"]
        self._lag: int = ALL if settings["lag"] == "all" else settings["lag"]
        self._clock: Clock | None = None
        self._plain = False  # whether the clock takes numbers as they are, with no lag to see to
        self._model = None if spec["type"] == "Adaptive" else specs.build(spec)
        self._engine: Engine | None = self._model and self._model._engine
        self._head: type[Struct] = self._engine.head if self._engine else NoModel
        self._step = self._first_step
        if saved is not None:
            self._restore(*saved)
            return self
        if self._engine:
            self._engine.take_time_as_feature(self._lag if self._lag != ALL else 0)
        self._use(memory.new_block(self._lag, self._engine is None))
        rules = self._block.head
        rules.options.robust, rules.tracked = settings["robust"], settings["robust"] or self._engine is None
        rules.options.wrap, rules.options.timescale = settings["wrap"] or 0.0, spec.get("timescale") or 0.0
        return self

    def _use(self, block: Block[Any]) -> None:
        self._block, self._address = block, block.address

    def _model_address(self) -> int:
        return self._engine.address if self._engine else 0

    def _first_step(self, *arguments: Any) -> Any:
        self._step = entry(steps.step, self._head)
        return self._step(*arguments)

    def _set_clock(self, clock: Clock | None) -> None:
        self._clock, self._plain = (
            clock,
            clock == (False, 0) and not self._lag and not (self._engine and self._engine.can_overflow),
        )

    def update(self, time: Any, value: Any) -> Any:
        """Take a reading and return its `Estimate`. With a lag: of the reading `lag` back, None at first."""
        kind, engine = type(time), self._engine
        if (
            self._plain
            and type(value) is float
            and ((kind is float and -LARGEST <= time <= LARGEST) or (kind is int and -(2**63) < time < 2**63))
        ):
            smooth, std, slope, code = self._step(
                self._address, engine.address if engine else 0, time, value, 0, 0
            )
            if code != PAUSED:
                return _new_tuple(Estimate, (time, value, smooth, std, slope, STATUSES[code]))
            clock, number, (offset, stamp) = self._clock, value, (time, 0)
        else:
            number = (
                float(value)
                if isinstance(value, float | int) and abs(value) < 1e300
                else as_float(value, "value")
            )
            clock = self._clock or Clock.starting_at(time)
            offset, stamp = clock.read(time)
            if self._lag or self._clock is None or (engine and engine.can_overflow):
                self._make_ready(clock, 1)
            smooth, std, slope, code = self._step(
                self._address, engine.address if engine else 0, offset, number, stamp, 0
            )
        if code == PAUSED and engine:
            smooth, std, slope, code = self._resume(engine, offset, number, stamp)
        if self._lag and clock:
            return memory.deliver_one(self._block, clock, time)
        return _new_tuple(Estimate, (time, value, smooth, std, slope, STATUSES[code]))

    def _resume(self, engine: "Engine", offset: float, value: float, stamp: int) -> Any:
        try:
            engine.care()
        finally:  # even after Ctrl-C, so that the next reading is not taken for this one
            found = self._step(self._address, engine.address, offset, value, stamp, 0)
        return found

    def start_clock(self, time: Any) -> None:
        """Fix the clock as a first reading at this time would."""
        self._set_clock(self._clock or Clock.starting_at(time))

    def _make_ready(self, clock: Clock, rows: int) -> None:
        """The last checks, and then the first changes, of a call."""
        if self._engine:
            self._engine.refuse_overflow(rows)
        if self._clock is None:
            self._set_clock(clock)
        if self._lag:
            self._use(
                memory.with_room(
                    self._block, rows if self._lag == ALL else min(rows, _CHUNK), self._engine is None
                )
            )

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

    def _update_checked(
        self, clock: Clock, times: NDArray[Any], offsets: Floats, values: Floats, asked: NDArray[np.uint8]
    ) -> Estimates:
        self._make_ready(clock, rows := len(times))
        if not self._lag:
            results, codes = np.empty((3, rows)), np.empty(rows, np.uint8)
            self._step_rows(offsets, values, NO_STAMPS, asked, results.ravel(), codes, 0, rows)
            return Estimates(times, values, results[0], results[1], results[2], codes)
        stamps = NO_STAMPS if times.dtype.kind == "f" else times.view(np.int64)
        due, size = [], rows if self._lag == ALL else _CHUNK
        for start in range(0, rows, size):
            part = slice(start, start + size)
            self._use(memory.with_room(self._block, len(values[part]), self._engine is None))
            self._step_rows(
                offsets[part],
                values[part],
                stamps[part],
                asked[part],
                _NO_FLOATS,
                NO_FLAGS,
                0,
                len(values[part]),
            )
            due.append(memory.deliver(self._block, clock) if self._lag != ALL else Estimates.none(times))
        return Estimates.joined(due)

    def _step_rows(
        self,
        offsets: Floats,
        values: Floats,
        stamps: Any,
        asked: Any,
        results: Floats,
        codes: Any,
        row: int,
        end: int,
    ) -> None:
        run = entry(steps.step_rows, self._head)
        while (
            row := run(
                self._address, self._model_address(), offsets, values, stamps, asked, results, codes, row, end
            )
        ) < end:
            if self._engine:
                try:
                    self._engine.care()
                except BaseException:
                    self._block.head.paused_status = 0
                    raise

    def predict(self, time: Any) -> Estimate:
        """The estimate at a recent or a future time, as for a missing reading. It changes nothing."""
        offset, _ = (self._clock or Clock.starting_at(time)).read(time)
        smooth, std, slope, code = entry(answers.answer, self._head)(
            self._address, self._model_address(), offset, tracker.MISSING
        )
        return Estimate(time, math.nan, smooth, std, slope, STATUSES[code])

    def flush(self) -> Estimates:
        """With a lag: the estimates still owed, made with the readings that there are."""
        if self._lag:
            entry(answers.settle_before, self._head)(self._address, self._model_address(), math.inf)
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
        entry(steps.believe, self._head)(self._address, self._model_address())
        if self._engine:
            self._engine.care()
        smooth, std, slope, _ = entry(answers.answer, self._head)(
            self._address, self._model_address(), time, tracker.STEP
        )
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
        entry(journal.restore)
        if self._engine:
            self._engine.prepare()

    def to_bytes(self) -> bytes:
        """The whole state, for `from_bytes`."""
        block, rules = self._block, self._block.head
        if self._lag:  # a queue that grew for a large batch need not be saved at that size
            block = memory.resized(
                block, self._engine is None, max(rules.queued - rules.delivered, 1), rules.trail.mask + 1
            )
        rings = block.head.owed_mask + 1, block.head.trail.mask + 1
        state, saved = self._engine.save() if self._engine else (None, b"")
        return saving.pack([self._settings, self._clock, rings, state], [memory.trimmed(block), saved])

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> Self:
        """The Smoother that `to_bytes` saved, to the bit."""
        description, blocks = saving.unpack(data)
        if not isinstance(description, list):
            raise ValueError("this saved state holds many streams, not one Smoother")
        return object.__new__(cls)._start(description[0], (*description[1:], *blocks))

    def _restore(
        self, clock: Any, rings: list[int], state: Any, rules: memoryview, model: memoryview
    ) -> None:
        self._use(Block(memory.layout(*rings, self._lag > 0), rules))
        if self._engine:
            self._engine.load(state, model)
        self._set_clock(clock and Clock(*clock))
        entry(journal.restore)(self._address)

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        model = specs.show(self._settings["model"])
        return f"Smoother({model}, lag={self.lag!r}, robust={self.robust}, wrap={self.wrap})"


def any_lag(model: Any, lag: int | str, robust: bool, wrap: float | None) -> Smoother:
    """A Smoother whose lag may be "all", in which case `flush` gives every estimate."""
    return object.__new__(Smoother)._start(check_settings(model, lag, robust, wrap))
