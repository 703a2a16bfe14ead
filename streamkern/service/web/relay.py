"""Carries writes from the event loop to the writer's thread and back, many to a wake-up.

Waking another thread costs more than all else that is done for a single reading.
"""

import asyncio
from collections import deque
from concurrent.futures import Future
from functools import partial

from streamkern.service.engine.engine import Engine
from streamkern.service.engine.jobs import Write
from streamkern.service.formats.records import Rows

WORTH_WAKING = 100  # readings


class Relay:
    def __init__(self, engine: Engine) -> None:
        self._writer = engine.writer
        self._finished: deque[tuple[asyncio.Future[Rows], Future[Rows]]] = deque()
        self._going = self._coming = False

    def write(self, write: Write) -> asyncio.Future[Rows]:
        loop = asyncio.get_running_loop()
        future = self._writer.submit(write, wake=write.size >= WORTH_WAKING)
        if not self._going:
            self._going = True
            loop.call_soon(self._wake_writer)  # after the other requests that are ready now
        waiter: asyncio.Future[Rows] = loop.create_future()
        future.add_done_callback(partial(self._finish, waiter))
        return waiter

    def _wake_writer(self) -> None:
        self._going = False
        self._writer.wake()

    def _finish(self, waiter: asyncio.Future[Rows], future: Future[Rows]) -> None:
        self._finished.append((waiter, future))
        if not self._coming and not waiter.get_loop().is_closed():
            self._coming = True
            waiter.get_loop().call_soon_threadsafe(self._hand_over)

    def _hand_over(self) -> None:
        self._coming = False
        while self._finished:
            waiter, future = self._finished.popleft()
            if waiter.cancelled():
                continue
            if error := future.exception():
                waiter.set_exception(error)
                waiter.exception()  # or asyncio would log it, should the sender have gone
            else:
                waiter.set_result(future.result())
