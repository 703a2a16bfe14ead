"""An HTTP connection whose headers are bounded. uvicorn's own holds any amount, before the token is seen."""

import asyncio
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
    """Is told by a parser where headers end."""

    held = 0  # bytes received since the parser last handed anything on

    def on_headers_complete(self) -> None:
        self.held = 0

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

    def data_received(self, data: bytes) -> None:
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
