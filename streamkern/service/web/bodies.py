"""Request bodies, within limits of size, time and memory; and JSON replies."""

import asyncio
import codecs
import gzip
import time
import zlib
from collections.abc import Callable
from io import BytesIO
from typing import Any, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from streamkern.declarations.checks import quoted
from streamkern.service import limits
from streamkern.service.limits import MIB, Refusal

T = TypeVar("T")
_Value = float | int | str | bool | None

LARGE = MIB // 8  # work on more bytes than this leaves the event loop
_TOO_LARGE = f"a body may be {limits.BODY_BYTES // MIB} MiB, also once unpacked; send less at a time"


class JSON(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


class Bodies:
    def __init__(self) -> None:
        self._held = 0  # bytes, of all requests together
        self._large_turns = asyncio.Semaphore(2)

    async def read(self, request: Request, decode: Callable[[bytes], T]) -> T:
        headers: dict[bytes, bytes] = dict(request.scope["headers"])
        encoding = headers.get(b"content-encoding", b"identity").decode("latin-1").lower()
        if encoding not in ("identity", "gzip"):
            raise Refusal(415, f"Content-Encoding may be gzip, but not {quoted(encoding)}")
        if int(headers.get(b"content-length", 0)) > limits.BODY_BYTES:
            raise Refusal(413, _TOO_LARGE)
        parts: list[bytes] = []
        try:
            await self._receive(request, parts)
            body = b"".join(parts)
            if encoding == "gzip":
                return await self.aside(lambda: decode(_unpacked(body)))
            return decode(body) if len(body) < LARGE else await self.aside(lambda: decode(body))
        finally:
            self._held -= sum(map(len, parts))

    async def aside(self, work: Callable[[], T]) -> T:
        """Run large work on a thread, only so much at a time that its memory stays bounded."""
        async with self._large_turns:
            return await asyncio.to_thread(work)

    async def _receive(self, request: Request, parts: list[bytes]) -> None:
        size, deadline = 0, time.monotonic() + limits.BODY_SECONDS
        message = await request.receive()  # holds nothing while it waits, so it needs no timer
        while message["type"] == "http.request":
            parts.append(message["body"])
            size += len(parts[-1])
            self._held += len(parts[-1])
            if size > limits.BODY_BYTES:
                raise Refusal(413, _TOO_LARGE)
            if self._held > limits.RECEIVING_BYTES and size > LARGE:
                raise Refusal(429, "the service is receiving too much at once; try again shortly")
            if not message["more_body"]:
                return
            try:
                async with asyncio.timeout(deadline - time.monotonic()):
                    message = await request.receive()
            except TimeoutError:
                break
        raise Refusal(408, f"the body was cut off, or took over {limits.BODY_SECONDS} seconds")


def settings_in(body: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8), type=dict[str, _Value | list[_Value]])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refusal(400, f"expected a JSON object of settings: {error}") from None


def _unpacked(body: bytes) -> bytes:
    try:
        data = gzip.GzipFile(fileobj=BytesIO(body)).read(limits.BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal(400, f"the body is not valid gzip: {error}") from None
    if len(data) > limits.BODY_BYTES:
        raise Refusal(413, _TOO_LARGE)
    return data
