"""The dashboard, put together as one page that loads nothing else."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from starlette.responses import HTMLResponse

_STYLES = ("vendor/uPlot.min.css", "style.css")
_SCRIPTS = ("vendor/uPlot.iife.min.js", "service.js", "chart.js", "settings.js", "streams.js")


def dashboard(status: int = 200) -> HTMLResponse:
    """The page holds no data. With 401 it asks for the token."""
    html, policy = _assemble()
    headers = {
        "Content-Security-Policy": policy,
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-cache",
    }
    return HTMLResponse(html, status, headers | ({"WWW-Authenticate": "Bearer"} if status == 401 else {}))


@cache
def _assemble() -> tuple[str, str]:
    style, script = ("\n".join(map(_read, names)) for names in (_STYLES, _SCRIPTS))
    html = _read("index.html").replace("<style></style>", f"<style>{style}</style>")
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return html.replace("<script></script>", f"<script>{script}</script>"), policy


def _read(name: str) -> str:
    return files(__package__).joinpath(f"dashboard/{name}").read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
