"""The dashboard's and the report's pages. Each is put together as one file that loads nothing else."""

import base64
import hashlib
import re
from importlib.resources import files

_IMPORT = re.compile(r'^import [^;]*"\./([\w.]+)";\n', re.MULTILINE)


def assembled(name: str, *styles: str) -> tuple[str, str]:
    """The page NAME.html with NAME.js inside it, and the content security policy that allows only that."""
    style = "\n".join(map(_read, ("vendor/uPlot.min.css", "style.css", *styles)))
    script = "\n".join([_read("vendor/uPlot.iife.min.js"), *_modules(f"{name}.js", {}).values()])
    html = _read(f"{name}.html").replace("<style></style>", f"<style>{style}</style>")
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    return html.replace("<script></script>", f"<script>{script}</script>"), policy


def _modules(name: str, found: dict[str, str]) -> dict[str, str]:
    """A module after those that it imports, as plain scripts. So no two may declare the same name."""
    if name not in found:
        text = _read(name)
        for imported in _IMPORT.findall(text):
            _modules(imported, found)
        found[name] = re.sub(r"(?m)^export ", "", _IMPORT.sub("", text))
    return found


def _read(name: str) -> str:
    return files(__package__).joinpath(f"static/{name}").read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
