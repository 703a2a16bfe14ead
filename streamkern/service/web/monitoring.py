"""Health and Prometheus metrics."""

from collections.abc import Iterator
from itertools import islice

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from streamkern.service.engine.engine import Engine
from streamkern.service.formats.records import unpack
from streamkern.service.limits import Refusal
from streamkern.service.web.bodies import JSON
from streamkern.service.web.schema import OPEN, Health, replies

STREAMS_SHOWN = 1000


class _Gauges(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[GaugeMetricFamily]:
        engine = self._engine
        for name, meaning, value in [
            ("streams", "Streams stored.", engine.registry.count),
            ("smoothers_in_memory", "Streams whose smoother is in memory.", len(engine.smoothers.held)),
            ("queued_readings", "Readings waiting for the next commit.", engine.writer.queued),
            ("live_readers", "WebSockets and publishers that follow streams.", len(engine.hub.subscriptions)),
            ("database_bytes", "Size of the database file.", engine.database.path.stat().st_size),
        ]:
            yield GaugeMetricFamily(f"streamkern_{name}", meaning, value)
        smooth = GaugeMetricFamily("streamkern_smooth", "The latest estimate.", labels=["stream"])
        arrived = GaugeMetricFamily(
            "streamkern_arrival_timestamp_seconds", "When the latest reading came.", labels=["stream"]
        )
        for stream in islice(engine.registry.each(), STREAMS_SHOWN):
            if stream.readings:
                smooth.add_metric([stream.name], float(unpack(stream.latest)["smooth"][0]))
                arrived.add_metric([stream.name], stream.arrived)
        yield from (smooth, arrived)


def monitoring_routes(engine: Engine) -> APIRouter:
    router = APIRouter()
    engine.metrics.registry.register(_Gauges(engine))

    @router.get("/healthz", responses=replies(Health), openapi_extra=OPEN)
    @router.head("/healthz", include_in_schema=False)
    async def health() -> Response:
        """503 while readings cannot be stored."""
        if trouble := engine.trouble():
            raise Refusal(503, trouble)
        return JSON(Health())

    @router.get("/metrics", response_class=PlainTextResponse, responses=replies())
    def metrics() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(engine.metrics.registry), media_type="text/plain; version=0.0.4")

    return router
