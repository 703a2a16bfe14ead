"""The WebSocket: estimates as they are committed, and a way to send readings."""

import asyncio
import itertools
from contextlib import suppress
from functools import partial
from typing import Annotated

import msgspec
import numpy as np
from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect

from streamkern.declarations.times import EPOCH_UNITS
from streamkern.service.engine.engine import Engine
from streamkern.service.engine.hub import Subscription
from streamkern.service.engine.jobs import Write
from streamkern.service.formats import json_readings
from streamkern.service.formats.batch import Batch
from streamkern.service.formats.records import Rows, records_of, split_by_code, take
from streamkern.service.formats.times import Precision
from streamkern.service.limits import Refusal
from streamkern.service.web import parameters
from streamkern.service.web.bodies import LARGE, Bodies
from streamkern.service.web.refusals import note
from streamkern.service.web.relay import Relay

# A sender is not read from while this much of what it sent is unanswered.
UNANSWERED_MESSAGES = 1000
UNANSWERED_READINGS = 50_000
TRY_AGAIN_LATER = 1013
SUBPROTOCOL = "streamkern"  # a browser that offers its token as one hangs up unless one is chosen


def live_route(engine: Engine, relay: Relay, bodies: Bodies) -> APIRouter:
    router = APIRouter()

    @router.websocket("/v1/live")
    async def live(
        socket: WebSocket,
        stream: Annotated[list[str] | None, Query()] = None,
        precision: Precision = "s",
        batch: bool = False,
    ) -> None:
        parameters.check(
            socket.query_params, {"stream": True} | dict.fromkeys(["precision", "batch", "token"], False)
        )
        news = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, news.set)
        with engine.hub.subscribe(list(filter(None, stream or ())) or None, wake) as subscription:
            await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope["subprotocols"] else None)
            await _Session(engine, relay, bodies, socket, subscription, news).run(
                EPOCH_UNITS[precision], batch
            )

    return router


class _Session:
    def __init__(
        self,
        engine: Engine,
        relay: Relay,
        bodies: Bodies,
        socket: WebSocket,
        subscription: Subscription,
        news: asyncio.Event,
    ) -> None:
        self._engine, self._relay, self._bodies, self._socket = engine, relay, bodies, socket
        self._subscription, self._news = subscription, news
        self._unanswered: asyncio.Queue[tuple[Write, asyncio.Future[Rows]]] = asyncio.Queue(
            UNANSWERED_MESSAGES
        )
        self._uncommitted = 0
        self._progress = asyncio.Event()

    async def run(self, unit: int, as_lists: bool) -> None:
        work = (self._listen(unit), self._answer(), self._send(as_lists), self._until_overflow())
        tasks = [asyncio.create_task(part) for part in work]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        for task in done:
            task.result()
        if self._subscription.overflowed:
            self._engine.metrics.slow_readers.inc()
            with suppress(TimeoutError, WebSocketDisconnect, RuntimeError):
                await asyncio.wait_for(self._socket.close(TRY_AGAIN_LATER, "reading too slowly"), 10)

    async def _listen(self, unit: int) -> None:
        names = self._subscription.names
        only = next(iter(names)) if names and len(names) == 1 else None
        while (frame := await self._socket.receive())["type"] == "websocket.receive":
            body = frame.get("bytes") or (frame.get("text") or "").encode()
            decode = partial(json_readings.decode, body, unit, only)
            try:
                write = Write((decode() if len(body) < LARGE else await self._bodies.aside(decode)).batch)
                future = self._relay.write(write)
            except Refusal as refusal:
                write, future = Write(Batch.of_rows([], [], [])), asyncio.Future()
                future.set_exception(refusal)
            self._uncommitted += write.size
            await self._unanswered.put((write, future))
            while self._uncommitted + self._subscription.owed > UNANSWERED_READINGS:
                self._progress.clear()
                await self._progress.wait()

    async def _answer(self) -> None:
        """The sender gets its refusals, and those of its estimates that it would not get as a reader."""
        for number in itertools.count(1):
            write, future = await self._unanswered.get()
            try:
                rows = await future
            except Refusal as refusal:
                note(self._engine, self._socket.scope, refusal)
                # Estimates may overtake it, so its place does not tell which message it is for.
                await self._say({"error": str(refusal), "code": refusal.status, "message": number})
            else:
                self._offer_unpublished(write, rows)
            self._uncommitted -= write.size
            self._progress.set()

    def _offer_unpublished(self, write: Write, rows: Rows) -> None:
        """Those of streams that it does not follow, and of readings that had come before."""
        batch, followed, owed = write.batch, self._subscription.names, write.repeated
        if followed is not None and not followed.issuperset(batch.names):
            unfollowed = np.array([name not in followed for name in batch.names])[batch.codes]
            owed = unfollowed if owed is None else unfollowed | owed
        if owed is not None:
            pieces = split_by_code(take(rows, owed), batch.codes[owed], len(batch.names))
            self._subscription.offer([piece for piece in zip(batch.names, pieces, strict=True) if piece[1]])

    async def _send(self, as_lists: bool) -> None:
        while await self._news.wait():
            self._news.clear()
            while pieces := self._subscription.take(1000 if as_lists else 200):
                found = records_of(pieces)
                for message in [found] if as_lists and found else found:
                    await self._say(message)
                self._progress.set()
                await asyncio.sleep(0)  # sending gives way only when the socket is full

    async def _until_overflow(self) -> None:
        while not self._subscription.overflowed:
            await asyncio.sleep(0.5)

    async def _say(self, message: object) -> None:
        # If the other end has gone, what it sent before going is still taken.
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.send_text(msgspec.json.encode(message).decode())
