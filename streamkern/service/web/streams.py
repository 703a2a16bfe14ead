"""The requests that list and manage streams."""

import base64
import bisect
import hashlib
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response

from streamkern.service.engine.engine import Engine
from streamkern.service.engine.health import HEALTHS, Surveyed, counted_by_health
from streamkern.service.engine.registry import Stream, folded, has_words
from streamkern.service.formats.records import records, unpack
from streamkern.service.limits import Refusal
from streamkern.service.web.bodies import JSON, Bodies, settings_in
from streamkern.service.web.parameters import MAY_BE_EMPTY, USUAL_PAGE, Cursor, as_described, not_a_cursor
from streamkern.service.web.schema import Inherited, StreamInfo, StreamPage, StreamSettings, json_of, replies

Limit = Annotated[int, Query(ge=1, le=10_000), MAY_BE_EMPTY]
Place = tuple[float, str]  # in a list: what it is sorted by, and then the name
_ORDERS: dict[str, Callable[[Surveyed], float]] = {
    "name": lambda stream: 0.0,
    "age": lambda stream: -stream.arrived,
    "-age": lambda stream: stream.arrived,
    "health": lambda stream: (HEALTHS.index(stream.health) - 1) % len(HEALTHS),
}


def stream_routes(engine: Engine, bodies: Bodies) -> APIRouter:
    router = APIRouter(prefix="/v1", dependencies=[Depends(as_described)])

    def info(stream: Stream, trace: bool = False) -> StreamInfo:
        seen, sources = engine.health.of(stream), engine.registry.defaults.config.sources(stream.name)
        return StreamInfo(
            name=stream.name,
            readings=stream.readings,
            latest=records(stream.name, unpack(stream.latest))[0] if stream.readings else None,
            age=round(max(time.time() - stream.arrived, 0.0), 3) if stream.readings else None,
            health=seen.health,
            unit=seen.unit,
            kind=seen.vitals.kind,
            noise=seen.vitals.noise,
            usual_gap=seen.vitals.usual_gap or None,
            settings=dict(stream.template.settings),
            own=dict(stream.own),
            inherited={key: Inherited(table.values[key], table.source) for key, table in sources.items()},
            trace=engine.trace(stream, seen.vitals.usual_gap) if trace else None,
        )

    def copies(places: list[Place]) -> Iterator[tuple[Place, Stream]]:
        for place in places:
            with suppress(Refusal):  # deleted since the survey
                yield place, engine.registry.copy(place[1])

    @router.get("/streams", responses=replies(StreamPage))
    def list_streams(
        search: Annotated[str, Query(description="Words that the name holds, in any order.")] = "",
        health: Annotated[str, Query(description=f"Any of {', '.join(HEALTHS)}, with commas.")] = "",
        sort: Literal["", "name", "age", "-age", "health"] = "name",
        limit: Limit = USUAL_PAGE,
        cursor: Cursor = "",
        offset: Annotated[int | None, Query(ge=0, description="Pass over so many.")] = None,
        trace: Annotated[bool, Query(description="Add a few recent estimates of each.")] = False,
    ) -> Response:
        """The streams: by name, the latest heard first (`age`) or last (`-age`), or the unwell first."""
        wanted, after, matched = set(health.split(",") if health else HEALTHS), _place(cursor), None
        if not wanted.issubset(HEALTHS):
            raise Refusal(400, f"health is one of {', '.join(HEALTHS)}, or several with commas")
        if health or sort not in ("", "name") or offset is not None:
            words, order = folded(search).split(), _ORDERS[sort or "name"]
            survey = (one for one in engine.health.survey() if one.health in wanted)
            places = sorted(
                (order(one), one.name) for one in survey if not words or has_words(one.name, words)
            )
            each = copies(places[bisect.bisect(places, after) + (offset or 0) :])
            matched = None if offset is None else len(places)
        else:
            each = (((0.0, stream.name), stream) for stream in engine.registry.each(after[1], search))
        found = list(islice(each, limit + 1))
        following = (
            base64.urlsafe_b64encode(msgspec.json.encode(found[-2][0])).decode() if found[limit:] else None
        )
        streams = [info(stream, trace) for _, stream in found[:limit]]
        return JSON(StreamPage(streams, following, engine.registry.count, matched))

    @router.get("/health", responses=replies(dict[str, int]))
    def count_by_health() -> Response:
        """How many streams have each health."""
        return JSON(counted_by_health(engine.health.survey()))

    @router.get("/streams/{name:path}", responses=replies(StreamInfo))
    def get_stream(name: str) -> Response:
        stream = engine.registry.copy(name)
        return JSON(info(stream), headers={"ETag": _tag(stream.own), "Cache-Control": "no-store"})

    body = {"requestBody": {"required": True, **json_of(StreamSettings)}}

    @router.put("/streams/{name:path}", responses=replies(StreamInfo), openapi_extra=body)
    async def set_settings(name: str, request: Request) -> Response:
        """Replace the stream's own settings. With `If-Match`, only if its ETag is still that."""
        expected = request.headers.get("if-match")

        def allow() -> None:
            if expected and expected.removeprefix("W/") not in (_tag(engine.registry.copy(name).own), "*"):
                raise Refusal(412, "someone has changed this stream's settings since they were read")

        await engine.configure(name, await bodies.read(request, settings_in), allow)
        return await bodies.aside(lambda: get_stream(name))

    @router.delete("/streams/{name:path}", status_code=204, responses=replies())
    def delete_stream(name: str) -> None:
        """Remove the stream and all its history."""
        engine.remove(name)

    return router


def _tag(own: Mapping[str, Any]) -> str:
    return f'"{hashlib.sha256(msgspec.json.encode(own, order="sorted")).hexdigest()[:16]}"'


def _place(cursor: str) -> Place:
    try:
        return (
            msgspec.json.decode(base64.urlsafe_b64decode(cursor), type=Place) if cursor else (-math.inf, "")
        )
    except (ValueError, msgspec.DecodeError):
        raise not_a_cursor(cursor) from None
