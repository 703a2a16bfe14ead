"""An HTTP connection with limits. uvicorn's own holds any amount of headers, and waits for them for ever."""

import asyncio
import math
import time
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from streamkern.service import limits

_REASON = b"The request's headers are too large."
_REFUSAL = (
    b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain; charset=utf-8\r\n"
    b"content-length: %d\r\nconnection: close\r\n\r\n%s" % (len(_REASON), _REASON)
)


class _Meter:
    """Is told by a parser where the parts of a request end."""

    held = 0  # bytes received since the parser last handed anything on
    deadline = math.inf  # for the part that is on its way

    def on_message_begin(self) -> None:
        if self.deadline == math.inf:
            self.deadline = time.monotonic() + limits.HEADER_SECONDS

    def on_headers_complete(self) -> None:
        self.held, self.deadline = 0, time.monotonic() + limits.BODY_SECONDS + limits.HEADER_SECONDS

    def on_message_complete(self) -> None:
        self.deadline = math.inf

    def on_body(self, _: bytes) -> None:
        self.held = 0


class Connection(asyncio.Protocol):
    """Passes everything on to uvicorn's protocol, until that hands the transport over to a WebSocket."""

    def __init__(self, **arguments: Any) -> None:
        self._inner = cast(asyncio.Protocol, HttpToolsProtocol(**arguments))
        self._meter = _Meter()
        self._parser = httptools.HttpRequestParser(self._meter)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._inner.connection_made(transport)
        self._meter.deadline = time.monotonic() + limits.HEADER_SECONDS
        self._watch()

    def _watch(self) -> None:
        """One timer for the connection costs less than one for each request."""
        if self._transport.is_closing() or self._transport.get_protocol() is not self:
            return
        if (left := self._meter.deadline - time.monotonic()) <= 0:
            self._transport.abort()
        else:
            asyncio.get_running_loop().call_later(min(left, limits.HEADER_SECONDS), self._watch)

    def data_received(self, data: bytes) -> None:
        self._meter.on_message_begin()  # even an empty line stops uvicorn's own timer
        self._inner.data_received(data)
        self._meter.held += len(data)
        try:  # noqa: SIM105 - `suppress` would cost as much as the parsing
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):  # uvicorn has answered these
            pass
        if self._meter.held > limits.HEADER_BYTES and not self._transport.is_closing():
            self._transport.write(_REFUSAL)
            self._transport.close()

    def eof_received(self) -> bool | None:
        return self._inner.eof_received()

    def connection_lost(self, error: Exception | None) -> None:
        self._inner.connection_lost(error)

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()
