"""What the writer is asked to do."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamkern.service.formats.batch import Batch
from streamkern.service.formats.records import Rows
from streamkern.service.storage.receipts import Receipt


def _promise() -> Future[Any]:
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()  # a sender that hangs up cannot take its readings back
    return future


@dataclass(slots=True, eq=False)
class Write:
    """Smooth and commit a batch. The result is a row for each reading."""

    batch: Batch
    receipt: Receipt | None = None
    deliveries: Sequence[bytes] = ()
    messages: Sequence[int] = ()  # their sizes, if the batch is made of several
    lenient: bool = False  # whether to leave out the streams that there is no room for, and take the rest
    future: Future[Rows] = field(default_factory=_promise)
    left_out: tuple[str, int] | None = None  # why, and how many readings
    repeated: NDArray[np.bool_] | None = None  # which readings had come before, if any
    span: tuple[int, int] | None = field(
        init=False
    )  # the earliest and the latest time, if it is of one stream

    def __post_init__(self) -> None:
        # Here, since NumPy gives up the interpreter's lock, and the writer would wait long to get it back.
        times = self.batch.times
        self.span = None
        if len(self.names) == 1 and not self.messages:
            self.span = (times.item(),) * 2 if len(times) == 1 else (int(times.min()), int(times.max()))

    @property
    def names(self) -> Sequence[str]:
        return self.batch.names

    @property
    def size(self) -> int:
        return self.batch.size

    def leave_out(self, names: Collection[str], cause: str) -> None:
        kept = np.array([name not in names for name in self.names])[self.batch.codes]
        if self.messages:
            self.messages = np.add.reduceat(kept, np.cumsum([0, *self.messages[:-1]])).tolist()
        self.span = None
        self.batch, self.left_out = self.batch.take(kept), (cause, int((~kept).sum()))


@dataclass(slots=True, eq=False)
class Task:
    """Run `action` on the writer's thread, in its turn among the jobs for the streams named."""

    action: Callable[[], Any]
    names: Sequence[str] = ()
    needs_smoothers: bool = False
    future: Future[Any] = field(default_factory=_promise)
    size: int = 0


Job = Write | Task
