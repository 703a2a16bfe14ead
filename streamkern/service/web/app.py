"""The web application: the guard in front, then the routes."""

import sqlite3
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from fastapi.responses import HTMLResponse
from starlette.types import Receive, Scope, Send

from streamkern.service.engine.engine import Engine
from streamkern.service.limits import Refusal
from streamkern.service.web import guard, refusals, schema
from streamkern.service.web.bodies import Bodies
from streamkern.service.web.influx import influx_routes
from streamkern.service.web.live import live_route
from streamkern.service.web.monitoring import monitoring_routes
from streamkern.service.web.page import dashboard
from streamkern.service.web.queries import estimate_routes
from streamkern.service.web.relay import Relay
from streamkern.service.web.streams import stream_routes
from streamkern.service.web.writes import INFLUX, Writes

_DESCRIPTION = """Smooths sensor data as it arrives.

The WebSocket `/v1/live?stream=NAME` sends a Record for each estimate, and takes what `/v1/readings` takes.
"""


class App:
    """An ASGI application."""

    def __init__(self, engine: Engine, token: str | None = None) -> None:
        self._engine, self._token = engine, token.encode() if token else None
        bodies, relay = Bodies(), Relay(engine)
        self._writes = Writes(relay, bodies)
        self._api = api = _Api(
            title="streamkern",
            version="1",
            description=_DESCRIPTION,
            docs_url=None,  # these two pages load from a CDN
            redoc_url=None,
            redirect_slashes=False,
            generate_unique_id_function=lambda route: route.name,
            exception_handlers={
                Refusal: self._refuse,
                sqlite3.Error: self._refuse,
                RequestValidationError: self._refuse_parameters,
                WebSocketRequestValidationError: self._refuse_parameters,
            },
        )
        api.post("/v1/readings", **schema.readings_route())(self._writes.post_readings)
        for path, version in INFLUX.items():
            problem = schema.Influx2Problem if version.number == 2 else schema.Influx1Problem
            described = schema.lines_route(problem, version.units, version.precision)
            api.post(path, name=f"write_influx_{version.number}", **described)(self._writes.write_lines)
        api.get("/", name="dashboard", response_class=HTMLResponse)(lambda: dashboard())
        api.include_router(estimate_routes(engine))
        api.include_router(stream_routes(engine, bodies))
        api.include_router(live_route(engine, relay, bodies))
        api.include_router(monitoring_routes(engine))
        api.include_router(influx_routes(engine, bodies))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            guard.check(scope, self._token)
            # FastAPI only describes these routes: its dispatch costs more than storing a reading does.
            if scope.get("method") == "POST" and (write := self._writes.by_path.get(scope["path"])):
                answer = await write(Request(scope, receive))
            else:
                return await self._api(scope, receive, send)
        except Refusal as refusal:
            answer = self._refusal(scope, refusal)
        return await answer(scope, receive, send)

    def _refusal(self, scope: Scope, refusal: Refusal) -> Response:
        if refusal.status == 401 and scope["path"] == "/":
            return dashboard(401)
        refusals.note(self._engine, scope, refusal)
        return refusals.response(scope, refusal)

    async def _refuse(self, request: Request, error: Exception) -> Response:
        return self._refusal(request.scope, self._engine.trouble.refusal(error))

    async def _refuse_parameters(self, request: Request, error: RequestValidationError) -> Response:
        reason = "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
        return self._refusal(request.scope, Refusal(400, reason))


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is None:
            super().openapi().update(components=schema.components(), security=[{"token": []}, {}])
        return super().openapi()
