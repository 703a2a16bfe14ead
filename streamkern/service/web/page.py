"""The dashboard, with a form that follows the declared settings."""

import json
from functools import cache
from html import escape

from starlette.responses import HTMLResponse

from streamkern import pages
from streamkern.declarations.settings import FLAG, SETTINGS, Setting

_UNIT = Setting(SETTINGS["wrap"].kind, "Only shown, here and in Home Assistant.", example="none, or °C")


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
    html, policy = pages.assembled("dashboard", "dashboard.css")
    fields = "\n".join(_field(name, one) for name, one in (SETTINGS | {"unit": _UNIT}).items() if one.served)
    html = html.replace("<!-- a field for each setting -->", fields)
    return html, f"{policy}; connect-src 'self'; frame-ancestors 'none'"


def _field(name: str, setting: Setting) -> str:
    kind, title = setting.kind, name.replace("_", " ").capitalize()
    named = (
        f'name="{name}" aria-describedby="about-{name}" data-default="{escape(json.dumps(setting.default))}"'
    )
    if kind is FLAG:
        control = f'<input {named} type="checkbox">'
    elif kind.choices:
        options = (f'<option value="{key}">{escape(text)}</option>' for key, text in kind.choices.items())
        control = f"<select {named}>{''.join(options)}</select>"
    else:
        hints = f'placeholder="{escape(setting.example)}" data-separator="{kind.separator}"'
        control = f'<input {named} {hints} autocapitalize="off" autocomplete="off">'
    methods = f' data-methods="{" ".join(setting.methods)}"' if setting.methods else ""
    return (
        f'<div class="field"{methods}><label>{title} {control}</label>'
        f'<small id="about-{name}">{escape(setting.help)}</small><small><span class="source"></span> '
        f'<button type="button" aria-label="Inherit {name}">inherit</button></small></div>'
    )
