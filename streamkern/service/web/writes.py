"""The requests that bring readings. They read their own parameters, since they are the hot path."""

import hashlib
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache
from typing import NamedTuple, TypeVar
from urllib.parse import parse_qsl

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from streamkern.declarations.checks import quoted
from streamkern.declarations.times import EPOCH_UNITS
from streamkern.service import limits
from streamkern.service.engine.jobs import Write
from streamkern.service.formats import json_readings, line_protocol
from streamkern.service.limits import Refusal
from streamkern.service.storage.receipts import Receipt
from streamkern.service.web import parameters
from streamkern.service.web.bodies import JSON, Bodies
from streamkern.service.web.relay import Relay

T = TypeVar("T")


class InfluxVersion(NamedTuple):
    number: int
    units: Mapping[str, int]
    precision: str  # unless one is given
    partial: str  # whether the good lines are taken beside a malformed one, unless `accept_partial` says


INFLUX = {
    "/write": InfluxVersion(1, line_protocol.UNITS, "", "true"),
    "/api/v2/write": InfluxVersion(2, line_protocol.UNITS, "", "false"),
    "/api/v3/write_lp": InfluxVersion(3, line_protocol.UNITS_3, "auto", "true"),
}
LONG_REPLY = 2000
_FLAGS = {"true": True, "1": True, "": True, "false": False, "0": False}


class Writes:
    def __init__(self, relay: Relay, bodies: Bodies) -> None:
        self._relay, self._bodies = relay, bodies
        self.by_path: dict[str, Callable[[Request], Awaitable[Response]]] = {
            "/v1/readings": self.post_readings,
            **dict.fromkeys(INFLUX, self.write_lines),
        }

    async def post_readings(self, request: Request) -> Response:
        """Smooth readings. The reply has the shape of the request, and comes once they are on disk."""
        unit, quiet = _reading_options(request.scope["query_string"])
        message, receipt = await self._bodies.read(
            request, lambda body: (json_readings.decode(body, unit), _receipt(request, body, unit, quiet))
        )
        rows = await self._relay.write(Write(message.batch, receipt))
        if quiet:
            return Response(status_code=204)
        if len(rows) < LONG_REPLY:
            return JSON(message.reply(rows))
        return await self._bodies.aside(lambda: JSON(message.reply(rows)))

    async def write_lines(self, request: Request) -> Response:
        """Take InfluxDB line protocol. The bucket, organisation and database are ignored."""
        version, query = INFLUX[request.scope["path"]], request.scope["query_string"]
        unit = choose(query, "precision", version.precision, version.units)
        partial = choose(query, "accept_partial", version.partial, _FLAGS)
        (batch, faults), receipt = await self._bodies.read(
            request, lambda body: (line_protocol.decode(body, unit), _receipt(request, body, unit, True))
        )
        if faults.count and (not batch.size or (faults.malformed and not partial)):
            raise Refusal(400, faults.first)
        await self._relay.write(write := Write(batch, receipt, lenient=True))
        if write.left_out:
            faults.add(*write.left_out)
        if faults.count:  # as InfluxDB answers, so that an agent goes on to its next batch
            raise Refusal(
                422 if version.number == 2 else 400, f"partial write: {faults.first} dropped={faults.count}"
            )
        return Response(status_code=204)


@lru_cache(maxsize=64)
def _reading_options(query: bytes) -> tuple[int, bool]:
    parameters.check(QueryParams(query), {"precision": False, "quiet": False})
    return choose(query, "precision", "s", EPOCH_UNITS), choose(query, "quiet", "false", _FLAGS)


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
