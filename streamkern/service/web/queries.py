"""The requests that read estimates, and that manage streams."""

import asyncio
import base64
import codecs
import re
import time
from itertools import islice
from typing import Annotated, Any

import msgspec
import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import BeforeValidator

from streamkern.declarations.checks import number, quoted
from streamkern.declarations.settings import duration
from streamkern.declarations.times import EPOCH_UNITS, FARTHEST, nanoseconds, seconds
from streamkern.service import limits
from streamkern.service.engine.engine import Engine
from streamkern.service.engine.history import Position
from streamkern.service.engine.registry import Stream
from streamkern.service.formats.records import Columns, Record, columns, records, unpack
from streamkern.service.formats.times import Precision, iso
from streamkern.service.limits import Refusal
from streamkern.service.web.bodies import JSON, Bodies
from streamkern.service.web.schema import (
    Description,
    EstimatePage,
    Forecast,
    StreamInfo,
    StreamPage,
    StreamSettings,
    json_of,
    replies,
)

Since = Annotated[str, Query(alias="from", description="Inclusive. ISO 8601 or an epoch number.")]
Until = Annotated[str, Query(alias="to", description="Exclusive.")]
Cursor = Annotated[str, Query(description="`next` from the page before.")]
USUAL_PAGE = 1000
_MAY_BE_EMPTY = BeforeValidator(lambda limit: USUAL_PAGE if limit == "" else limit)
Limit = Annotated[int, Query(ge=1, le=limits.PAGE), _MAY_BE_EMPTY]
StreamLimit = Annotated[int, Query(ge=1, le=10_000), _MAY_BE_EMPTY]

_Value = float | int | str | bool | None
_ZONE_AFTER_SPACE = re.compile(r"(:\d\d(?:[.,]\d+)?) (\d\d(?::?\d\d)?)$")  # an unescaped + in a URL
_POSITION = re.compile(r"(-?\d{1,19})_(\d{1,18})")


def estimate_routes(engine: Engine) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.get("/estimates", responses=replies(EstimatePage))
    def list_estimates(
        stream: str,
        since: Since = "",
        until: Until = "",
        limit: Limit = USUAL_PAGE,
        cursor: Cursor = "",
        precision: Precision = "s",
    ) -> Response:
        """A stream's estimates, in order of time and then of arrival."""
        start = _position(cursor) if cursor else Position(_time(since, precision, -FARTHEST))
        rows, following = engine.page(stream, start, _time(until, precision, FARTHEST), limit)
        return JSON(EstimatePage(records(stream, rows), "{}_{}".format(*following) if following else None))

    @router.get("/chart", responses=replies(Columns))
    def chart(
        stream: str,
        since: Since = "",
        until: Until = "",
        width: Annotated[int, Query(ge=1, le=4000, description="Of the picture, in pixels.")] = 500,
        precision: Precision = "s",
    ) -> Response:
        """The estimates of a range, thinned to a few a pixel. Extremes and outliers are kept."""
        bounds = _time(since, precision, -FARTHEST), _time(until, precision, FARTHEST)
        return JSON(columns(stream, engine.chart(stream, *bounds, width)))

    @router.get("/predict", responses=replies(Record))
    async def predict(
        stream: str, at: Annotated[str, Query(alias="time")] = "", precision: Precision = "s"
    ) -> Response:
        """The estimate at a recent or a future time, by default now. It changes nothing."""
        rows = await asyncio.wrap_future(engine.predict(stream, _time(at, precision, time.time_ns())))
        return JSON(records(stream, rows)[0])

    @router.get("/forecast", responses=replies(Forecast))
    async def forecast(
        stream: str,
        horizon: Annotated[str, Query(description="Seconds, or text such as 6h. By default a day.")] = "",
        every: Annotated[str, Query(description="By default as the readings come, in up to 500 rows.")] = "",
        level: Annotated[str, Query(description="Also say when the forecast first reaches this.")] = "",
    ) -> Response:
        """The estimates after a stream's newest reading. It changes nothing."""
        try:
            length = seconds(duration(horizon or "1d"), "horizon")
            step = seconds(duration(every), "every") if every else None
            wanted = number(duration(level), "level") if level else None
        except (ValueError, TypeError) as error:
            raise Refusal(400, str(error)[:500]) from None
        if step and not 1 <= length / step <= limits.FORECAST_ROWS:
            raise Refusal(400, f"horizon must be from 1 to {limits.FORECAST_ROWS:,} times every")
        rows, reaches = await asyncio.wrap_future(engine.forecast(stream, length, step, wanted))
        return JSON(Forecast(records(stream, rows), None if reaches is None else iso(np.array([reaches]))[0]))

    @router.get("/describe", responses=replies(Description))
    async def describe(stream: str) -> Response:
        """What a stream's readings have shown of its sensor."""
        return JSON(await asyncio.wrap_future(engine.describe(stream)))

    return router


def stream_routes(engine: Engine, bodies: Bodies) -> APIRouter:
    router = APIRouter(prefix="/v1/streams")

    @router.get("", responses=replies(StreamPage))
    def list_streams(search: str = "", limit: StreamLimit = USUAL_PAGE, cursor: Cursor = "") -> Response:
        """The streams whose names hold `search`, in order of name."""
        found = [_info(stream) for stream in islice(engine.registry.each(_name(cursor), search), limit + 1)]
        following = base64.urlsafe_b64encode(found[-2].name.encode()).decode() if found[limit:] else None
        return JSON(StreamPage(found[:limit], following, engine.registry.count))

    @router.get("/{name:path}", responses=replies(StreamInfo))
    def get_stream(name: str) -> Response:
        return JSON(_info(engine.registry.copy(name)))

    body = {"requestBody": {"required": True, **json_of(StreamSettings)}}

    @router.put("/{name:path}", responses=replies(StreamInfo), openapi_extra=body)
    async def set_settings(name: str, request: Request) -> Response:
        """Keep the history, and restart the smoother. What is left out takes the service's default."""
        await engine.configure(name, await bodies.read(request, _changes))
        return get_stream(name)

    @router.delete("/{name:path}", status_code=204, responses=replies())
    async def delete_stream(name: str) -> None:
        """Remove the stream and all its history."""
        await asyncio.wrap_future(engine.remove(name))

    return router


def _info(stream: Stream) -> StreamInfo:
    latest = records(stream.name, unpack(stream.latest))[0] if stream.readings else None
    age = round(max(time.time() - stream.arrived, 0.0), 3) if stream.readings else None
    return StreamInfo(stream.name, stream.readings, latest, age, dict(stream.template.settings))


def _changes(body: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8), type=dict[str, _Value | list[_Value]])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refusal(400, f"expected a JSON object of settings: {error}") from None


def _time(text: str, precision: Precision, default: int) -> int:
    try:
        return nanoseconds(_ZONE_AFTER_SPACE.sub(r"\1+\2", text), EPOCH_UNITS[precision]) if text else default
    except ValueError as error:
        raise Refusal(400, str(error)) from None


def _position(cursor: str) -> Position:
    found = _POSITION.fullmatch(cursor)
    if not found or abs(int(found[1])) > FARTHEST:
        raise _not_a_cursor(cursor)
    return Position(int(found[1]), int(found[2]))


def _name(cursor: str) -> str:
    try:
        return base64.urlsafe_b64decode(cursor).decode()
    except ValueError:
        raise _not_a_cursor(cursor) from None


def _not_a_cursor(text: str) -> Refusal:
    return Refusal(400, f"{quoted(text)} is not a cursor from this service")
