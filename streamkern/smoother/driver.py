"""What lies under a Smoother: its compiled state, and the calls that the rest of the package makes on it."""

import struct
from collections.abc import Callable, Iterator
from threading import RLock
from typing import Any, Self

from streamkern.core.adaptive.state import Tracker
from streamkern.core.adaptive.tracker import restart
from streamkern.core.blocks import Block
from streamkern.core.jit import entry
from streamkern.core.rules import steps, surprise
from streamkern.core.rules.linking import linked
from streamkern.core.rules.state import ALL, JOURNAL, Rules
from streamkern.models.clock import Clock
from streamkern.models.model import Cost, Model, Undo, slice_rows
from streamkern.smoother import cycles, memory
from streamkern.smoother.estimates import Estimates
from streamkern.smoother.rows import RowArrays
from streamkern.smoother.spec import Spec
from streamkern.smoother.time_forms import TimeForm

_QUEUED_AT_ONCE = 2048  # rows, with a lag
_OWN_BYTES = 25_000
ROUTE = struct.Struct("3q")
NO_ROUTE = ROUTE.pack(0, -1, 0)


class Driver:
    """Holds one stream's rules, model and clock, and steps them for Streams, river and the service."""

    __slots__ = (
        *("__weakref__", "_address", "_block", "_clock", "_form", "_lag", "_model"),
        *("_plain_step", "route", "settled_clock", "spec", "_state", "_step", "_step_many", "lock"),
    )
    _model: Model | None
    _form: TimeForm | None  # of the latest times, for `flush`
    _step: Callable[..., Any] | None
    _step_many: Callable[..., Any] | None
    _clock: Clock | None
    settled_clock: Clock | None  # the clock, once readings need no more than their times converted
    _plain_step: Callable[..., Any] | None  # the step, once they need not even that
    route: bytes  # for `fleet.step`: where its rules lie, or 0 if only Python may step it; and its clock

    @classmethod
    def of(cls, spec: Spec, clock: Clock | None = None) -> Self:
        self = object.__new__(cls)
        self._begin(spec, clock)
        return self

    @property
    def latest_time(self) -> Any:
        """That of the newest reading; None before any."""
        with self.lock:
            return (
                self._clock.time_at(self._newest()[0]) if self._clock and self._block.head.journaled else None
            )

    def full_cost(self) -> Cost:
        cost = self._state.full_cost()
        return cost._replace(size=cost.size + _OWN_BYTES)

    def microseconds(self, rows: int) -> float:
        return self._state.microseconds(rows)

    def clock_for(self, times: Any, start: int, count: int) -> Clock:
        """The clock for so many of these times. Raises if they would not fit, and changes nothing."""
        if not self.settled_clock:
            self._state.refuse_overflow(count)
        return self._clock or Clock.starting_at(times[start])

    def take_rows(self, clock: Clock, rows: RowArrays, row: int, end: int) -> Estimates | None:
        """Step through checked rows, with the lock held. With a lag, returns the estimates that fell due."""
        if not self.settled_clock:
            self.make_ready(clock, end - row)
        if not 0 < self._lag < ALL:
            self.step_rows(rows, row, end)
            return Estimates.none(rows.estimates.time) if self._lag else None
        due = []
        for start in range(row, end, _QUEUED_AT_ONCE):
            stop = min(start + _QUEUED_AT_ONCE, end)
            self._make_room(stop - start)
            self.step_rows(rows, start, stop)
            due.append(memory.deliver(self._block, clock))
        return Estimates.joined(due)

    def step_rows(self, rows: RowArrays, row: int, end: int) -> None:
        """All that `take_rows` does where there is no lag and the clock is settled."""
        for _ in self.slices(rows, row, end):
            pass

    def slices(self, rows: RowArrays, row: int, end: int) -> Iterator[None]:
        """The same, with a yield wherever it may be stopped."""
        state, (offsets, values, stamps, asked, results, codes) = self._state, rows.arrays
        run = self._step_many = self._step_many or linked(steps.step_rows, state.head)
        if self._block.head.paused_status:  # in a call for the whole fleet
            self._maintain()
        while row < end:
            stop = end if end - row == 1 else min(row + slice_rows(state.cost.reading), end)
            row = run(self._address, state.address, offsets, values, stamps, asked, results, codes, row, stop)
            if row < stop:
                self._maintain()
            yield

    def snapshot(self) -> Undo:
        """A way back to the present state. An offline smoother, which holds all its readings, has none."""
        if self._lag == ALL:
            return lambda: None
        block, clock, undo_model = (
            Block(self._block.layout, self._block.memory),
            self._clock,
            self._state.snapshot(),
        )

        def undo() -> None:
            undo_model()
            self._use(block)
            self._set_clock(clock)

        return undo

    def start_again(self) -> bool:
        """Forget the readings but not what the jumps among them proved to be, if there were several."""
        if not self._tracker().excursions.lengths[1]:
            return False
        entry(restart)(self._address + self._block.layout.spans["tracker"].start)
        known = self._block.raw("tracker")
        self._begin(self.spec, self._clock)
        self._block.raw("tracker")[:] = self._block.raw("checkpoint")[:] = known
        return True

    def surprise(self, monitor: int, time: Any, value: float, learn: int) -> tuple[float, int]:
        """Show a reading and its forecast to the `Monitor` at an address. The caller must hold a lock.

        A `time` of None is the count of readings."""
        state, clock = self._state, self._clock
        offset = self._block.head.readings if time is None or clock is None else clock.read(time)[0]
        run = linked(surprise.surprise, state.head)
        return run(self._address, state.address, monitor, offset, value, learn)  # type: ignore[no-any-return]

    def _start(self, spec: Spec, block: Block[Rules]) -> None:
        self.spec, self._lag, self._state, self.lock = spec, spec.lag, spec.model.new_state(), RLock()
        self._model = self._form = self.settled_clock = None
        self._step = self._step_many = None
        self._use(block)

    def _begin(self, spec: Spec, clock: Clock | None) -> None:
        self._start(spec, spec.blank.emptied())
        self._state.join_smoother(0 if spec.lag == ALL else spec.lag)
        self._set_clock(clock)

    def _use(self, block: Block[Rules]) -> None:
        self._block, self._address = block, block.address
        self._set_route()

    def _set_route(self) -> None:
        # Other models move as they grow, and with a lag the queue does.
        direct = self._state.answers_from_tracker and not self._lag
        clock = self.settled_clock
        self.route = ROUTE.pack(self._address * direct, *clock) if clock else NO_ROUTE

    def _make_room(self, rows: int) -> None:
        self._use(memory.with_room(self._block, rows, self.spec.tracked))

    def _set_clock(self, clock: Clock | None) -> None:
        self._clock = clock
        self.settled_clock = None if self._lag == ALL or self._state.can_overflow else clock
        self._plain_step = (
            self._step if self.settled_clock and clock == (False, 0) and not self._lag else None
        )
        self._set_route()

    def make_ready(self, clock: Clock, rows: int) -> None:
        self._set_clock(clock)
        if self._lag == ALL:
            self._make_room(rows)

    def _newest(self) -> tuple[float, float]:
        """Its time, as a float on the clock, and its value."""
        return self._block["journal"][(self._block.head.journaled - 1) % JOURNAL].item()  # type: ignore[no-any-return]

    def _tracker(self) -> Tracker:
        with self.lock:
            return memory.tracker_of(self._block)

    def _call(self, function: Any, *arguments: Any) -> Any:
        return linked(function, self._state.head)(self._address, self._state.address, *arguments)

    def _load_step(self) -> Callable[..., Any]:
        self._step = linked(steps.step_lagged if self._lag else steps.step, self._state.head)
        self._set_clock(self._clock)
        return self._step

    def _maintain(self) -> None:
        try:
            self._state.maintain()
            if self._block.head.cycles.wanted:
                calendar = self._clock is not None and self._clock.calendar
                self._use(cycles.started(self._block, self.spec.periods(calendar), calendar))
        except BaseException:  # such as Ctrl-C: the next reading must not be taken for the paused one
            self._block.head.paused_status = 0
            raise
