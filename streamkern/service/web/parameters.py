"""The parameters of queries. One that is misspelt or given twice is refused, or the answer would mislead."""

import re
from collections.abc import Mapping
from typing import Annotated

from fastapi import Query, Request
from pydantic import BeforeValidator
from starlette.datastructures import QueryParams

from streamkern.declarations.checks import quoted
from streamkern.declarations.times import EPOCH_UNITS, FARTHEST, nanoseconds
from streamkern.service.formats.times import Precision
from streamkern.service.limits import Refusal

USUAL_PAGE = 1000
Since = Annotated[str, Query(alias="from", description="Inclusive. ISO 8601 or an epoch number.")]
Until = Annotated[str, Query(alias="to", description="Exclusive.")]
Cursor = Annotated[str, Query(description="`next` from the page before.")]
MAY_BE_EMPTY = BeforeValidator(lambda limit: USUAL_PAGE if limit == "" else limit)

_ZONE_AFTER_SPACE = re.compile(r"(:\d\d(?:[.,]\d+)?) (\d\d(?::?\d\d)?)$")  # an unescaped + in a URL


def check(given: QueryParams, may_repeat: Mapping[str, bool]) -> None:
    for name in given:
        if name not in may_repeat:
            known = f"the parameters are {', '.join(may_repeat)}" if may_repeat else "it takes none"
            raise Refusal(400, f"{quoted(name)} is no parameter of this request; {known}")
        if not may_repeat[name] and len(given.getlist(name)) > 1:
            raise Refusal(400, f"{name} may be given only once here")


async def as_described(request: Request) -> None:
    """A dependency that holds a request to its route's entry in the OpenAPI description."""
    operation = request.app.openapi()["paths"][request.scope["route"].path_format][request.method.lower()]
    described = (one for one in operation.get("parameters", ()) if one["in"] == "query")
    check(request.query_params, {one["name"]: one["schema"].get("type") == "array" for one in described})


def moment(text: str, precision: Precision, default: int) -> int:
    try:
        return nanoseconds(_ZONE_AFTER_SPACE.sub(r"\1+\2", text), EPOCH_UNITS[precision]) if text else default
    except ValueError as error:
        raise Refusal(400, str(error)) from None


def span(since: str, until: str, precision: Precision) -> tuple[int, int]:
    return moment(since, precision, -FARTHEST), moment(until, precision, FARTHEST)


def not_a_cursor(text: str) -> Refusal:
    return Refusal(400, f"{quoted(text)} is not a cursor from this service")
