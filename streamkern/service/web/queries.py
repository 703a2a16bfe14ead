"""The requests that read estimates."""

import asyncio
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse

from streamkern.declarations.checks import number
from streamkern.declarations.settings import duration
from streamkern.declarations.times import FARTHEST, seconds
from streamkern.service import limits
from streamkern.service.engine.engine import Engine
from streamkern.service.engine.history import Position
from streamkern.service.engine.registry import Stream
from streamkern.service.formats.records import Columns, Record, columns, records
from streamkern.service.formats.times import Precision, iso
from streamkern.service.limits import Refusal
from streamkern.service.web.bodies import JSON, settings_in
from streamkern.service.web.parameters import (
    MAY_BE_EMPTY,
    USUAL_PAGE,
    Cursor,
    Since,
    Until,
    as_described,
    moment,
    not_a_cursor,
    span,
)
from streamkern.service.web.schema import Description, EstimatePage, Forecast, replies

Limit = Annotated[int, Query(ge=1, le=limits.PAGE), MAY_BE_EMPTY]
Lag = Annotated[Literal["", "0", "all"], Query(description="`all`: two-sided, with the present settings.")]
_POSITION = re.compile(r"(-?\d{1,19})_(\d{1,18})")
_MEDIA = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}


def estimate_routes(engine: Engine) -> APIRouter:
    router = APIRouter(prefix="/v1", dependencies=[Depends(as_described)])

    @router.get("/estimates", responses=replies(EstimatePage))
    def list_estimates(
        stream: str,
        since: Since = "",
        until: Until = "",
        limit: Limit = USUAL_PAGE,
        cursor: Cursor = "",
        lag: Lag = "0",
        precision: Precision = "s",
    ) -> Response:
        """A stream's estimates, in order of time and then of arrival."""
        first, end = span(since, until, precision)
        rows, following = engine.page(
            stream, _position(cursor) if cursor else Position(first), end, limit, lag
        )
        return JSON(EstimatePage(records(stream, rows), "{}_{}".format(*following) if following else None))

    @router.get("/chart", responses=replies(Columns))
    def chart(
        stream: str,
        since: Since = "",
        until: Until = "",
        width: Annotated[int, Query(ge=1, le=4000, description="Of the picture, in pixels.")] = 500,
        lag: Lag = "0",
        settings: Annotated[str, Query(description="The body of a PUT, to try without saving it.")] = "",
        precision: Precision = "s",
    ) -> Response:
        """The estimates of a range, thinned to a few a pixel. Extremes, outliers and steps are kept."""
        own = settings_in(settings.encode()) if settings else None
        return JSON(columns(stream, engine.chart(stream, *span(since, until, precision), width, lag, own)))

    table: dict[str, object] = {"content": {media: {} for media in _MEDIA.values()}}

    @router.get("/export", response_class=StreamingResponse, responses=replies() | {200: table})
    def export_table(
        patterns: Annotated[
            list[str], Query(alias="stream", default_factory=list, description="Or a pattern.")
        ],
        since: Since = "",
        until: Until = "",
        form: Annotated[Literal["", "csv", "parquet"], Query(alias="format")] = "csv",
        precision: Precision = "s",
    ) -> Response:
        """The history of some streams, by default of all, as a table with replay's columns."""
        from streamkern.service import export  # Arrow takes long to import

        first, end = span(since, until, precision)
        try:
            with engine.database.reading() as db:
                names = export.matching(db, list(filter(None, patterns)))
        except ValueError as error:
            raise Refusal(404, str(error)) from None

        def streams() -> Iterator[tuple[str, Stream]]:
            for name in names:
                with suppress(Refusal):  # deleted since
                    yield name, engine.registry.copy(name)

        batches = export.batches(engine.database.reading, streams(), max(first, engine.oldest), end)
        saved = {"Content-Disposition": f'attachment; filename="streamkern.{form or "csv"}"'}
        return StreamingResponse(export.encoded(batches, form), 200, saved, _MEDIA[form or "csv"])

    @router.get("/predict", responses=replies(Record))
    async def predict(
        stream: str, at: Annotated[str, Query(alias="time")] = "", precision: Precision = "s"
    ) -> Response:
        """The estimate at a recent or a future time, by default now. It changes nothing."""
        rows = await asyncio.wrap_future(engine.predict(stream, moment(at, precision, time.time_ns())))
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


def _position(cursor: str) -> Position:
    found = _POSITION.fullmatch(cursor)
    if not found or abs(int(found[1])) > FARTHEST:
        raise not_a_cursor(cursor)
    return Position(int(found[1]), int(found[2]))
