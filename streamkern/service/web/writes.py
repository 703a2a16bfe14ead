"""The requests that bring readings. They read their own parameters, since they are the hot path."""

import hashlib
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache
from typing import TypeVar
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import Response

from streamkern.declarations.checks import quoted
from streamkern.declarations.times import EPOCH_UNITS
from streamkern.service import limits
from streamkern.service.formats import json_readings, line_protocol
from streamkern.service.limits import Refusal
from streamkern.service.storage.receipts import Receipt
from streamkern.service.web.bodies import JSON, Bodies
from streamkern.service.web.relay import Relay

T = TypeVar("T")

INFLUX_1, INFLUX_2 = "/write", "/api/v2/write"
LONG_REPLY = 2000
_FLAGS = {"true": True, "1": True, "": True, "false": False, "0": False}


class Writes:
    def __init__(self, relay: Relay, bodies: Bodies) -> None:
        self._relay, self._bodies = relay, bodies
        self.by_path: dict[str, Callable[[Request], Awaitable[Response]]] = {
            "/v1/readings": self.post_readings,
            INFLUX_2: self.write_lines,
            INFLUX_1: self.write_lines,
        }

    async def post_readings(self, request: Request) -> Response:
        """Smooth readings. The reply has the shape of the request, and comes once they are on disk."""
        query = request.scope["query_string"]
        unit, quiet = choose(query, "precision", "s", EPOCH_UNITS), choose(query, "quiet", "false", _FLAGS)
        message, receipt = await self._bodies.read(
            request, lambda body: (json_readings.decode(body, unit), _receipt(request, body, unit, quiet))
        )
        rows = await self._relay.write(message.batch, receipt)
        if quiet:
            return Response(status_code=204)
        if len(rows) < LONG_REPLY:
            return JSON(message.reply(rows))
        return await self._bodies.aside(lambda: JSON(message.reply(rows)))

    async def write_lines(self, request: Request) -> Response:
        """Take InfluxDB line protocol. The bucket, organisation and database are ignored."""
        unit = choose(request.scope["query_string"], "precision", "ns", line_protocol.UNITS)
        (batch, faults), receipt = await self._bodies.read(
            request, lambda body: (line_protocol.decode(body, unit), _receipt(request, body, unit, True))
        )
        # InfluxDB 2 takes all lines or none, and InfluxDB 1 takes the good ones.
        if faults and (request.scope["path"] == INFLUX_2 or not batch.size):
            raise Refusal(400, faults[0])
        await self._relay.write(batch, receipt)
        if faults:
            raise Refusal(400, f"partial write: {faults[0]} dropped={len(faults)}")
        return Response(status_code=204)


def choose(query: bytes, name: str, default: str, choices: Mapping[str, T]) -> T:
    given = _parameters(query).get(name, default)
    try:
        return choices[given.lower()]
    except KeyError:
        raise Refusal(
            400, f"{name} is one of {', '.join(filter(None, choices))}; not {quoted(given)}"
        ) from None


@lru_cache(maxsize=64)
def _parameters(query: bytes) -> dict[str, str]:
    return dict(parse_qsl(query.decode("latin-1"), keep_blank_values=True))


def _receipt(request: Request, body: bytes, unit: int, quiet: bool) -> Receipt | None:
    key = dict(request.scope["headers"]).get(b"idempotency-key", b"").decode("latin-1")
    if not key:
        return None
    if len(key) > limits.KEY_LENGTH:
        raise Refusal(400, f"an Idempotency-Key has at most {limits.KEY_LENGTH} characters")
    digest = hashlib.sha256(body)
    digest.update(f" {unit} {quiet}".encode())
    return Receipt(key, digest.digest()[:16], quiet)
