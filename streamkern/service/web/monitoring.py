"""The service's health, and Prometheus metrics."""

from collections.abc import Iterator
from itertools import islice

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from streamkern.declarations.estimates import COMPUTED
from streamkern.service.engine.engine import Engine
from streamkern.service.engine.health import counted_by_health
from streamkern.service.formats.records import unpack
from streamkern.service.limits import Refusal
from streamkern.service.web.bodies import JSON
from streamkern.service.web.schema import OPEN, Health, replies

STREAMS_SHOWN = 5000  # by name; and the health of as many others that are unwell


def _family(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"streamkern_{name}", meaning, labels=labels)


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
        try:
            yield from [*self._estimates(), *self._healths()]
        except Exception as error:  # the service's own figures are needed most when the database fails
            engine.trouble.refusal(error)

    def _estimates(self) -> list[GaugeMetricFamily]:
        fields = {name: _family(name, f"The latest estimate's {name}.", "stream") for name in COMPUTED}
        arrived = _family("arrival_timestamp_seconds", "When the latest reading came.", "stream")
        for stream in islice(self._engine.registry.each(), STREAMS_SHOWN):
            if stream.readings:
                latest = unpack(stream.latest)[0]
                for name, family in fields.items():
                    family.add_metric([stream.name], float(latest[name]))
                arrived.add_metric([stream.name], stream.arrived)
        return [*fields.values(), arrived]

    def _healths(self) -> list[GaugeMetricFamily]:
        survey = self._engine.health.survey()
        counted = _family("streams_by_health", "Streams with each health.", "health")
        for health, count in counted_by_health(survey).items():
            counted.add_metric([health], count)
        healths = _family("health", "1, with the stream's present health.", "stream", "health")
        about = _family("stream_info", "1, with the stream's kind and unit.", "stream", "kind", "unit")
        unwell = (one for one in survey[STREAMS_SHOWN:] if one.health != "ok")
        for one in [*survey[:STREAMS_SHOWN], *islice(unwell, STREAMS_SHOWN)]:
            healths.add_metric([one.name, one.health], 1)
            about.add_metric([one.name, one.vitals.kind, one.unit or ""], 1)
        return [counted, healths, about]


def monitoring_routes(engine: Engine) -> APIRouter:
    router = APIRouter()
    engine.metrics.registry.register(_Gauges(engine))

    @router.get("/healthz", responses=replies(Health), openapi_extra=OPEN)
    @router.head("/healthz", include_in_schema=False)
    async def health() -> Response:
        """503 while readings cannot be stored."""
        if trouble := engine.trouble.reason():
            raise Refusal(503, trouble)
        return JSON(Health())

    @router.get("/metrics", response_class=PlainTextResponse, responses=replies())
    def metrics() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(engine.metrics.registry), media_type="text/plain; version=0.0.4")

    return router
