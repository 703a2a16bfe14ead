"""Writes the reference from the docstrings and the signatures: python docs/make_reference.py"""

import ast
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

DOCS = Path(__file__).parent
NOTICE = "<!-- Written by docs/make_reference.py. Edit the docstrings, and run it again. -->"

_REGRESSOR = "learn_one predict_one predict_dist_one learn_many predict_many tuned features tune mutate clone"
_KERNELS = "Kernel", "RBF", "Matern", "RationalQuadratic", "Periodic", "Sum", "Product"

# By file name: the page's title, and each public name under `streamkern` with the members that users call.
PAGES = {
    "smoothing": (
        "Smoothing",
        {
            "smooth": "",
            "Smoother": "update update_many predict predict_many time_to flush describe doubted believe "
            "model readings usual_gap to_bytes from_bytes fresh copy prepare",
            "Adaptive": "tuned",
            "Streams": "update update_many flush to_bytes from_bytes",
        },
    ),
    "estimates": (
        "Estimates",
        {"Estimate": "", "Status": "", "Estimates": "status to_pandas to_polars to_arrow plot"},
    ),
    "regression": (
        "Regression",
        {
            "NadarayaWatson": f"{_REGRESSOR} predict_grid",
            "GaussianProcess": f"{_REGRESSOR} covariance log_marginal_likelihood noises",
        },
    ),
    "kernels": ("Kernels", {f"kernels.{name}": "" for name in _KERNELS}),
    "pipelines": (
        "Pieces for river",
        {
            "BlendedRegressor": "learn_one predict_one learn_many predict_many",
            "KernelClassifier": "learn_one predict_proba_one learn_many predict_proba_many predict_many "
            "classes tuned features tune mutate clone",
            "SmoothFeatures": "transform_one learn_one learn_many",
            "SmoothAnomalyDetector": "score_one explain_one learn_one learn_many",
            "pipeline.anomaly.Finding": "",
            "SmoothForecaster": "learn_one learn_many forecast forecast_dist periods",
        },
    ),
    "scikit-learn": (
        "scikit-learn",
        {
            "sklearn.KernelRegressor": "fit predict",
            "sklearn.GaussianProcessRegressor": "fit predict sample_y",
        },
    ),
    "data": (
        "Logs, the service and Spark",
        {
            "logs.read": "",
            "logs.Log": "to_dict to_arrow description time_columns value_columns rows notes",
            "logs.Readings": "",
            "service.client.Client": "send close",
            "spark.smooth": "",
        },
    ),
}
NOT_CONSTRUCTED = {"Estimate", "Estimates", "Status", "Finding", "Kernel", "Log", "Readings"}  # by users


class Entry(NamedTuple):
    """A function, a class, a method or a property."""

    name: str
    thing: Any

    @property
    def sections(self) -> dict[str, str]:
        """The docstring's parts by heading. The opening text is under ""."""
        parts = re.split(r"^(\w+)\n-{3,}\n", inspect.cleandoc(self.thing.__doc__ or ""), flags=re.MULTILINE)
        return {title: text.strip() for title, text in zip(["", *parts[1::2]], parts[::2], strict=True)}

    @property
    def signature(self) -> inspect.Signature | None:
        """Without `self`. None for what users do not call."""
        if isinstance(self.thing, property) or self.name in NOT_CONSTRUCTED:
            return None
        whole = inspect.signature(self.thing)
        return whole.replace(parameters=[one for one in whole.parameters.values() if one.name != "self"])


def find(path: str) -> Any:
    if path != "spark.smooth":
        module, _, name = f"streamkern.{path}".rpartition(".")
        return pkgutil.resolve_name(f"{module}:{name}")
    # Defined apart from its module, so that the reference can be written without PySpark.
    module = ast.parse((DOCS.parent / "streamkern/spark/__init__.py").read_text("utf-8"))
    function = next(node for node in module.body if getattr(node, "name", "") == "smooth")
    exec(f"from __future__ import annotations\n{ast.unparse(function)}", namespace := {})
    return namespace["smooth"]


def entries(path: str, members: str) -> list[Entry]:
    """The named thing, and then its members."""
    thing = find(path)
    name = thing.__name__ if inspect.isclass(thing) else path
    return [Entry(name, thing), *(Entry(f"{name}.{one}", getattr(thing, one)) for one in members.split())]


def items(section: str) -> list[tuple[str, str]]:
    """Each unindented line, with the indented text below it."""
    found = re.findall(r"^(\S.*)((?:\n +.*)*)", section, re.MULTILINE)
    return [(head, " ".join(text.split())) for head, text in found]


def _call(entry: Entry, signature: inspect.Signature) -> str:
    """Without annotations, whose text differs from one Python to the next."""
    plain = [one.replace(annotation=one.empty) for one in signature.parameters.values()]
    name = entry.name.removeprefix("spark.")  # which would read as the session
    text = name + str(inspect.Signature(plain)).replace("'", '"')
    return textwrap.fill(text, 100, subsequent_indent="    ")


def _example(text: str) -> str:
    if text.startswith(">>>"):
        return f"```pycon\n{text}\n```"
    lead, code = text.split("::\n\n")
    return f"{lead}:\n\n```python no-run\n{textwrap.dedent(code)}\n```"


def _paragraphs(entry: Entry) -> Iterator[str]:
    if (signature := entry.signature) is not None:
        yield f"```text\n{_call(entry, signature)}\n```"
    for title, text in entry.sections.items():
        if title in ("Parameters", "Attributes"):
            rows = (f"| `{names.replace(', ', '`, `')}` | {meaning} |" for names, meaning in items(text))
            yield "\n".join([f"| {title[:-1]} | Meaning |", "|---|---|", *rows])
        elif title in ("Returns", "Raises"):
            yield f"**{title}** " + " ".join(f"`{kind}`. {meaning}" for kind, meaning in items(text))
        else:
            yield _example(text) if title == "Examples" else text


def _link(file: str, name: str, text: str) -> str:
    return f"[`{text}`]({file}.md#{name.lower().replace('.', '')})"


def _page(file: str, written: dict[Any, str]) -> Iterator[str]:
    """`written` has a link to each member so far, so that one which classes share is described once."""
    title, names = PAGES[file]
    yield from (NOTICE, f"# {title}", "Part of [the reference](../reference.md).")
    for path, members in names.items():
        own, *others = entries(path, members)
        module, _, name = f"streamkern.{path}".rpartition(".")
        yield from (f"## {own.name}", f"`from {module} import {name}`", *_paragraphs(own))
        if shared := [written[one.thing] for one in others if one.thing in written]:
            yield f"It also has {', '.join(shared)}."
        for one in others:
            if one.thing not in written:
                written[one.thing] = _link(file, one.name, one.name.partition(".")[2])
                yield from (f"### {one.name}", *_paragraphs(one))


def _index() -> Iterator[str]:
    yield from (NOTICE, "# Reference")
    yield (
        "Every public call, with its parameters, its result and an example. `help()` shows the same text.\n"
        "An example assumes the imports that stand under the headings of its page."
    )
    rows = ["| Page | Has |", "|---|---|"]
    for file, (title, names) in PAGES.items():
        shown = (entries(path, "")[0].name for path in names)
        links = (_link(f"reference/{file}", name, name) for name in shown)
        rows.append(f"| [{title}](reference/{file}.md) | {', '.join(links)} |")
    yield "\n".join(rows)


def pages() -> dict[Path, str]:
    written: dict[Any, str] = {}
    found = {"reference.md": _index(), **{f"reference/{file}.md": _page(file, written) for file in PAGES}}
    return {DOCS / name: "\n\n".join(paragraphs) + "\n" for name, paragraphs in found.items()}


if __name__ == "__main__":
    for page, text in pages().items():
        page.parent.mkdir(exist_ok=True)
        page.write_text(text, "utf-8", newline="\n")
