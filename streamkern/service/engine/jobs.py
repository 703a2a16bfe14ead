"""What the writer is asked to do."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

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
    future: Future[Rows] = field(default_factory=_promise)

    @property
    def names(self) -> Sequence[str]:
        return self.batch.names

    @property
    def size(self) -> int:
        return self.batch.size


@dataclass(slots=True, eq=False)
class Task:
    """Run `action` on the writer's thread, in its turn among the jobs for the streams named."""

    action: Callable[[], Any]
    names: Sequence[str] = ()
    needs_smoothers: bool = False
    future: Future[Any] = field(default_factory=_promise)
    size: int = 0


Job = Write | Task
