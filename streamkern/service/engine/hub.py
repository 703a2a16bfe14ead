"""Hands committed estimates to live readers, and never waits for one."""

import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from streamkern.service import limits
from streamkern.service.formats.records import ROW

Piece = tuple[str, bytes]  # a stream's name and packed rows; no rows means that it was deleted


class Subscription:
    """What one reader is owed. `wake` is called, on any thread, when there is something new to take."""

    def __init__(self, names: Collection[str] | None, wake: Callable[[], object]) -> None:
        self.names = None if names is None else frozenset(names)
        self.owed = 0
        self.overflowed = False
        self._wake = wake
        self._pieces: deque[tuple[str, bytes | memoryview]] = deque()
        self._lock = threading.Lock()

    def offer(self, pieces: Sequence[Piece]) -> None:
        with self._lock:
            news = not self._pieces
            if self.owed > limits.BACKLOG_READINGS:
                news, self.overflowed = not self.overflowed, True
            else:
                self._pieces.extend(pieces)
                self.owed += sum(len(rows) for _, rows in pieces) // ROW.itemsize
        if news:
            self._wake()

    def take(self, most: int = 1000) -> list[Piece]:
        """The oldest rows that are owed."""
        taken, room = [], most * ROW.itemsize
        with self._lock:
            while self._pieces and room:
                name, rows = self._pieces.popleft()
                if len(rows) > room:
                    self._pieces.appendleft((name, memoryview(rows)[room:]))
                taken.append((name, bytes(rows[:room])))
                room -= len(taken[-1][1])
            self.owed -= most - room // ROW.itemsize
        return taken


class Hub:
    def __init__(self) -> None:
        self.subscriptions: set[Subscription] = set()

    @contextmanager
    def subscribe(self, names: Collection[str] | None, wake: Callable[[], object]) -> Iterator[Subscription]:
        """Follow some streams, or with None all of them."""
        subscription = Subscription(names, wake)
        self.subscriptions.add(subscription)
        try:
            yield subscription
        finally:
            self.subscriptions.remove(subscription)

    def publish(self, names: Sequence[str], pieces: Sequence[bytes]) -> None:
        if not self.subscriptions:
            return
        news = dict(zip(names, pieces, strict=True))
        for subscription in self.subscriptions.copy():
            wanted = news if subscription.names is None else news.keys() & subscription.names
            if wanted:
                subscription.offer([(name, news[name]) for name in wanted])
