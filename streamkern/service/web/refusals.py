"""Says no in the form that each kind of sender expects."""

from starlette.responses import Response
from starlette.types import Scope

from streamkern.declarations.checks import quoted
from streamkern.service.engine.engine import Engine
from streamkern.service.limits import Refusal
from streamkern.service.log import log
from streamkern.service.web.bodies import JSON
from streamkern.service.web.schema import Influx1Problem, Influx2Problem, Problem
from streamkern.service.web.writes import INFLUX

_INFLUX_CODES = {
    401: "unauthorized",
    403: "forbidden",
    405: "method not allowed",
    413: "request too large",
    415: "unsupported media type",
    422: "unprocessable entity",
    429: "too many requests",
    503: "unavailable",
}


def note(engine: Engine, scope: Scope, refusal: Refusal) -> None:
    engine.metrics.refusals.labels(refusal.status).inc()
    if refusal.status != 404:
        sender = (scope.get("client") or ["?"])[0]
        log.warning(
            "Refused %s from %s: %d %s", quoted(scope["path"]), sender, refusal.status, _line(refusal)
        )


def response(scope: Scope, refusal: Refusal) -> Response:
    headers = {"Retry-After": "1"} if refusal.passing else {}
    if refusal.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    problem: object = Problem(str(refusal))
    status, version = refusal.status, INFLUX.get(scope["path"])
    if version and version.number == 2:
        problem = Influx2Problem(_INFLUX_CODES.get(status, "invalid"), str(refusal))
    elif version:
        problem, headers["X-Influxdb-Error"] = Influx1Problem(str(refusal)), _line(refusal)
        status = 503 if refusal.passing else status  # Telegraf drops its readings at any 4xx here
    return JSON(problem, status, headers)


def _line(refusal: Refusal) -> str:
    """The reason, which may quote a sender, as one short line of ASCII."""
    return str(refusal)[:400].encode("unicode_escape").decode()
