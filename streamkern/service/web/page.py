"""The dashboard, put together as one page that loads nothing else."""

import base64
import hashlib
import json
from functools import cache
from html import escape
from importlib.resources import files

from starlette.responses import HTMLResponse

from streamkern.declarations.settings import FLAG, SETTINGS, Setting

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
    fields = "\n".join(_field(name, setting) for name, setting in SETTINGS.items() if setting.served)
    html = html.replace("<!-- a field for each setting -->", fields)
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return html.replace("<script></script>", f"<script>{script}</script>"), policy


def _field(name: str, setting: Setting) -> str:
    kind, title = setting.kind, name.replace("_", " ").capitalize()
    label = f'label title="{escape(setting.help)}"'
    label += f' data-methods="{" ".join(setting.methods)}"' if setting.methods else ""
    named = f'name="{name}" data-default="{escape(json.dumps(setting.default))}"'
    if kind is FLAG:
        title = escape(setting.help.rstrip("."))
        return f'<{label} class="check"><input {named} type="checkbox"> {title}</label>'
    if kind.choices:
        options = "".join(
            f'<option value="{key}">{escape(text)}</option>' for key, text in kind.choices.items()
        )
        return f"<{label}>{title} <select {named}>{options}</select></label>"
    keyboard = {int: "numeric", float: "decimal"}.get(kind.json, "text")
    hints = (
        f'inputmode="{keyboard}" placeholder="{escape(setting.example)}" data-separator="{kind.separator}"'
    )
    return f"<{label}>{title} <input {named} {hints}></label>"


def _read(name: str) -> str:
    return files(__package__).joinpath(f"dashboard/{name}").read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
