"""Who may use the service: anyone with the token or, where there is none, programs on this machine."""

import base64
import hmac
import ipaddress
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import parse_qsl

from starlette.types import Scope

from streamkern.service.limits import Refusal

OPEN_PATHS = ("/healthz", "/health", "/ping")
# Not every WebSocket client can set headers, and InfluxDB 1's agents send a password as `p`.
_TOKEN_PARAMETERS = {"/v1/live": "token", "/write": "p", "/query": "p"}


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def check(scope: Scope, token: bytes | None) -> None:
    """Refuse a request or a WebSocket that is not to be served."""
    headers: dict[bytes, bytes] = dict(scope["headers"])
    host = headers.get(b"host", b"localhost").decode("latin-1").lower()
    # Another site can point its own name at this machine, but it cannot know the token.
    if token is None and not is_loopback(host if host.endswith("]") else host.rsplit(":", 1)[0]):
        raise Refusal(403, "without STREAMKERN_TOKEN the service answers only to the name localhost")
    if _from_another_site(headers, host):
        raise Refusal(403, "pages from other sites may not use the service")
    if token is None or scope["path"] in OPEN_PATHS:
        return
    if not any(hmac.compare_digest(offered, token) for offered in _credentials(scope, headers)):
        raise Refusal(401, "the token is missing or wrong; send the header `Authorization: Bearer TOKEN`")


def _from_another_site(headers: dict[bytes, bytes], host: str) -> bool:
    if origin := headers.get(b"origin"):
        return origin.decode("latin-1").lower().partition("://")[2] != host
    # Browsers send no Origin for an image or a script. Following a link here is harmless.
    is_foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
    return is_foreign and headers.get(b"sec-fetch-dest") != b"document"


def _credentials(scope: Scope, headers: dict[bytes, bytes]) -> Iterator[bytes]:
    scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() in (b"bearer", b"token"):
        yield secret.strip()
    if scheme.lower() == b"token":  # InfluxDB 1's "Token user:password"
        yield secret.partition(b":")[2]
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            yield base64.b64decode(secret).partition(b":")[2]
    for protocol in scope.get("subprotocols", ()):  # the only header that a browser lets a WebSocket set
        if protocol.startswith("token."):
            with suppress(ValueError):
                yield bytes.fromhex(protocol.removeprefix("token."))
    parameter = _TOKEN_PARAMETERS.get(scope["path"])
    for name, value in parse_qsl(scope["query_string"].decode("latin-1")):
        if name == parameter:
            yield value.encode()
