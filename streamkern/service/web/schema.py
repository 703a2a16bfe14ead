"""The bodies of replies, and the OpenAPI description, which is made from the types in use."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, cast

import msgspec

from streamkern.declarations.settings import SETTINGS, Setting
from streamkern.declarations.times import EPOCH_UNITS
from streamkern.service import limits
from streamkern.service.formats.json_readings import Reading
from streamkern.service.formats.records import Columns, Record

OPEN: dict[str, Any] = {"security": [{}]}  # for a route that needs no token


def _setting_type(setting: Setting) -> Any:
    if not setting.served:
        return cast(Any, Literal)[setting.default]
    kind = setting.kind.json | None if setting.default is None else setting.kind.json
    return cast(Any, Annotated)[kind, msgspec.Meta(description=setting.help)]


StreamSettings = msgspec.defstruct(
    "StreamSettings",
    [
        *((name, _setting_type(one), one.default) for name, one in SETTINGS.items()),
        ("unit", str | None, None),
    ],
    namespace={
        "__doc__": 'A duration is seconds, or text such as "5min". What is null is learnt, or is as usual.'
    },
    forbid_unknown_fields=True,
)


class Inherited(msgspec.Struct):
    value: Any
    source: str


class StreamInfo(msgspec.Struct, omit_defaults=True):
    """`age` is the seconds since a reading arrived, and `latest` the estimate that stands for the present.

    `own` are the settings that a PUT gave, and `inherited` those of the file and the command line.
    """

    name: str
    readings: int
    latest: Record | None
    age: float | None
    health: str
    unit: str | None
    kind: str
    noise: float | None
    usual_gap: float | None
    settings: dict[str, Any]
    own: dict[str, Any]
    inherited: dict[str, Inherited]
    trace: list[float | None] | None = None


class Description(msgspec.Struct):
    """`noise` is a standard deviation, and `usual_gap` is in seconds. Both are null at first."""

    kind: str
    noise: float | None
    usual_gap: float | None
    periods: list[float]
    health: str
    unit: str | None


class StreamPage(msgspec.Struct):
    """`total` counts all streams, whatever the search. `matched` is null unless `offset` is given."""

    streams: list[StreamInfo]
    next: str | None
    total: int
    matched: int | None


class EstimatePage(msgspec.Struct):
    estimates: list[Record]
    next: str | None


class Forecast(msgspec.Struct):
    """`reaches` is when the forecast first comes to `level`, within the horizon or after it; else null."""

    estimates: list[Record]
    reaches: str | None


class Health(msgspec.Struct):
    status: Literal["ok"] = "ok"


class Problem(msgspec.Struct):
    detail: str


class Influx1Problem(msgspec.Struct):
    error: str


class Influx2Problem(msgspec.Struct):
    code: str
    message: str


_REFERENCE = "#/components/schemas/{name}"
_TYPES = (
    Reading,
    Record,
    Columns,
    StreamSettings,
    StreamInfo,
    Description,
    StreamPage,
    EstimatePage,
    Forecast,
    Health,
)
_PROBLEMS = (Problem, Influx1Problem, Influx2Problem)


def components() -> dict[str, Any]:
    schemas = msgspec.json.schema_components([*_TYPES, *_PROBLEMS], ref_template=_REFERENCE)[1]
    schemas["StreamInfo"]["properties"]["settings"] = _schema(StreamSettings)
    return {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}


def json_of(kind: Any) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": _schema(kind)}}}


def replies(kind: Any = None, problem: type = Problem) -> dict[int | str, dict[str, Any]]:
    """A route's answers: `kind` if all is well."""
    refused = {"description": "Refused, with the cause. Try 429 and 503 again later.", **json_of(problem)}
    return {"default": refused} | ({} if kind is None else {200: json_of(kind)})


def readings_route() -> dict[str, Any]:
    one = [_schema(Record), _schema(Columns)]
    reply = {"anyOf": [*one, {"type": "array", "items": {"anyOf": one}}]}
    return {
        "responses": replies()
        | {200: {"content": {"application/json": {"schema": reply}}}, 204: {"description": "With `quiet`"}},
        "openapi_extra": {
            "parameters": [
                _query("precision", enum=list(EPOCH_UNITS), default="s"),
                _query("quiet", type="boolean", default=False),
                _KEY,
            ],
            "requestBody": {"required": True, **json_of(Reading | list[Reading])},
        },
    }


def lines_route(problem: type, units: Iterable[str], default: str) -> dict[str, Any]:
    return {
        "status_code": 204,
        "responses": replies(problem=problem),
        "openapi_extra": {
            "parameters": [_query("precision", enum=list(units), default=default), _KEY],
            "requestBody": {"content": {"text/plain": {"schema": {"type": "string"}}}},
        },
    }


def _schema(kind: Any) -> dict[str, Any]:
    return msgspec.json.schema_components([kind], ref_template=_REFERENCE)[0][0]


def _query(name: str, **schema: Any) -> dict[str, Any]:
    return {"name": name, "in": "query", "schema": schema}


_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A request that is sent again with the same key is answered again, and counted once.",
    "schema": {"type": "string", "maxLength": limits.KEY_LENGTH},
}
