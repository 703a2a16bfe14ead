"""What InfluxDB's agents ask before they write."""

from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response

from streamkern.service.engine.engine import Engine
from streamkern.service.limits import Refusal
from streamkern.service.web.bodies import JSON, Bodies
from streamkern.service.web.schema import OPEN, replies

_HEADERS = {"X-Influxdb-Build": "streamkern", "X-Influxdb-Version": "2"}


def influx_routes(engine: Engine, bodies: Bodies) -> APIRouter:
    router = APIRouter()

    @router.get("/ping", status_code=204, responses=replies(dict[str, str]), openapi_extra=OPEN)
    @router.head("/ping", include_in_schema=False)
    async def ping(verbose: str = "") -> Response:
        """200 with `verbose`, for the health checks that take nothing else."""
        if verbose not in ("", "0", "false"):
            return JSON({"version": _HEADERS["X-Influxdb-Version"]}, headers=_HEADERS)
        return Response(status_code=204, headers=_HEADERS)

    @router.get("/health", responses=replies(dict[str, str]), openapi_extra=OPEN)
    async def influx_health() -> Response:
        """`/healthz`, in InfluxDB's words."""
        if trouble := engine.trouble.reason():
            raise Refusal(503, trouble)
        return JSON({"name": "streamkern", "status": "pass"})

    @router.post("/query", responses=replies(dict[str, list[dict[str, int]]]))
    @router.get("/query", include_in_schema=False)
    async def create_database(request: Request, q: str = "") -> Response:
        """Agrees to `CREATE DATABASE`, in `q` or in a form, since any name of a database will do."""
        form = await bodies.read(request, lambda body: dict(parse_qsl(body[:1000].decode("latin-1"))))
        if form.get("q", q).upper().split()[:2] != ["CREATE", "DATABASE"]:
            raise Refusal(400, "InfluxDB's queries are not answered here; use /v1/estimates")
        return JSON({"results": [{"statement_id": 0}]})

    return router
