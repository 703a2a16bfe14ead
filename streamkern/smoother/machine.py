"""The machinery under a Smoother: its block, its model and its clock, and the calls into compiled code."""

import json
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from streamkern.core.jit import entry
from streamkern.core.rules import journal, steps
from streamkern.core.rules.state import ALL, NoModel, Rules
from streamkern.core.structs import Block, Floats, Struct, fingerprint
from streamkern.models.clock import Clock
from streamkern.smoother import memory, saving, specs
from streamkern.smoother.checks import NO_FLAGS
from streamkern.smoother.estimates import Estimates

if TYPE_CHECKING:
    from streamkern.models.engine import Engine

_FACTS = struct.Struct("<5q")  # the layout's fingerprint, the clock (-1 for none), its origin, two ring sizes
_CHUNK = 2048  # rows that a lagged smoother queues at a time
_NO_FLOATS, NO_STAMPS = np.empty(0), np.empty(0, np.int64)


class Machine:
    """Its methods trust their arguments. `Smoother` and `Streams` check them first."""

    __slots__ = (
        "__weakref__",
        "_address",
        "_block",
        "_clock",
        "_engine",
        "_head",
        "_lag",
        "_model",
        "_plain",
        "_routine",
        "_settings",
        "_step",
    )

    def _start(self, settings: dict[str, Any], saved: Any = None) -> Self:
        self._settings, spec = settings, settings["model"]
        self._lag: int = ALL if settings["lag"] == "all" else settings["lag"]
        self._model = None if spec["type"] == "Adaptive" else specs.build(spec)
        self._engine: Engine | None = self._model and self._model._engine
        self._head: type[Struct] = self._engine.head if self._engine else NoModel
        self._step: Callable[..., Any] | None = None
        if self._engine:
            self._engine.in_smoother = True
        if saved is None:
            self._begin()
        else:
            self._restore(*saved)
        if self._lag:
            self._make_room(0)
        return self

    def _begin(self) -> None:
        if self._engine:
            self._engine.take_time_as_feature(self._lag if self._lag != ALL else 0)
        self._use(memory.new_block(self._lag, self._engine is None))
        self._set_clock(None)
        settings, rules = self._settings, self._block.head
        rules.options.robust, rules.tracked = settings["robust"], settings["robust"] or self._engine is None
        rules.options.wrap, rules.options.timescale = (
            settings["wrap"] or 0.0,
            settings["model"].get("timescale") or 0.0,
        )

    def _restore(self, facts: memoryview, rules: memoryview, *model: memoryview) -> None:
        layout, clock, origin, owed, beliefs = _FACTS.unpack(facts)
        if layout != self._fingerprint():
            raise ValueError("the state was saved by an unreleased streamkern that lays it out differently")
        self._use(Block(memory.layout(owed, beliefs, self._lag > 0), rules))
        if self._engine:
            self._engine.load(json.loads(bytes(model[0])), model[1])
        self._set_clock(None if clock < 0 else Clock(clock == 1, origin))
        entry(journal.restore)(self._address)

    def _save(self) -> bytes:
        block = memory.compacted(self._block, self._engine is None) if self._lag else self._block
        rules = block.head
        facts = _FACTS.pack(
            self._fingerprint(), *(self._clock or (-1, 0)), rules.owed_mask + 1, rules.trail.mask + 1
        )
        parts: list[bytes | memoryview] = [facts, memory.trimmed(block)]
        if self._engine:
            state, saved = self._engine.save()
            parts += json.dumps(state).encode(), saved
        return saving.pack(self._settings, parts)

    def _fingerprint(self) -> int:
        return fingerprint(Rules) ^ fingerprint(self._head)

    def _use(self, block: Block[Any]) -> None:
        self._block, self._address = block, block.address

    def _make_room(self, rows: int) -> None:
        self._use(memory.with_room(self._block, rows, self._engine is None))

    def _set_clock(self, clock: Clock | None) -> None:
        self._clock = clock
        # Whether a single reading needs no more than its time converted, and whether even that.
        self._routine = (
            clock is not None and self._lag != ALL and not (self._engine and self._engine.can_overflow)
        )
        self._plain = self._routine and clock == (False, 0) and not self._lag

    def _make_ready(self, clock: Clock, rows: int) -> None:
        """The last checks, and then the first changes, of a call."""
        if self._engine:
            self._engine.refuse_overflow(rows)
        if self._clock is None:
            self._set_clock(clock)
        if self._lag == ALL:
            self._make_room(rows)

    def _call(self, function: Any, *arguments: Any) -> Any:
        return entry(function, self._head)(
            self._address, self._engine.address if self._engine else 0, *arguments
        )

    def _load_step(self) -> Callable[..., Any]:
        self._step = entry(steps.step, self._head)
        return self._step

    def _care(self) -> None:
        try:
            if self._engine:
                self._engine.care()
        except BaseException:  # such as Ctrl-C: the next reading must not be taken for the paused one
            self._block.head.paused_status = 0
            raise

    def _resume(self, offset: float, value: float, stamp: int) -> Any:
        self._care()
        return self._call(steps.step, offset, value, stamp, 0)

    def _step_rows(self, arrays: tuple[NDArray[Any], ...], row: int, end: int) -> None:
        """`arrays` are those of `steps.step_rows`."""
        run, engine = entry(steps.step_rows, self._head), self._engine
        while (row := run(self._address, engine.address if engine else 0, *arrays, row, end)) < end:
            self._care()

    def _update_checked(
        self, clock: Clock, times: NDArray[Any], offsets: Floats, values: Floats, asked: NDArray[np.uint8]
    ) -> Estimates:
        self._make_ready(clock, rows := len(times))
        if not self._lag:
            results, codes = np.empty((3, rows)), np.empty(rows, np.uint8)
            self._step_rows((offsets, values, NO_STAMPS, asked, results.ravel(), codes), 0, rows)
            return Estimates(times, values, results[0], results[1], results[2], codes)
        stamps = NO_STAMPS if times.dtype.kind == "f" else np.ascontiguousarray(times).view(np.int64)
        arrays = offsets, values, stamps, asked, _NO_FLOATS, NO_FLAGS
        if self._lag == ALL:
            self._step_rows(arrays, 0, rows)
            return Estimates.none(times)
        due = []
        for start in range(0, rows, _CHUNK):
            self._make_room(min(_CHUNK, rows - start))
            self._step_rows(arrays, start, min(start + _CHUNK, rows))
            due.append(memory.deliver(self._block, clock))
        return Estimates.joined(due)
