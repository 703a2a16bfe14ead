"""The reference is complete, and is what the docstrings say now."""

import doctest
import inspect
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import streamkern
import streamkern.sklearn

DOCS = Path(__file__).parent.parent / "docs"
reference = SimpleNamespace(**runpy.run_path(str(DOCS / "make_reference.py")))
LISTED = {path: members for _, names in reference.PAGES.values() for path, members in names.items()}
ENTRIES = [entry for path, members in LISTED.items() for entry in reference.entries(path, members)]


def test_the_pages_are_up_to_date():
    found = {page: page.read_text("utf-8") for page in [DOCS / "reference.md", *DOCS.glob("reference/*.md")]}
    assert found == reference.pages(), "run python docs/make_reference.py"


def test_every_exported_name_is_listed():
    exported = {*streamkern.__all__} - {"kernels"}
    for module in "kernels", "sklearn":
        exported |= {f"{module}.{name}" for name in getattr(streamkern, module).__all__}
    assert exported - set(LISTED) == set()


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_a_call_has_its_parameters_its_result_and_an_example(entry):
    sections, signature = entry.sections, entry.signature
    assert sections[""]
    assert isinstance(entry.thing, property) or sections.get("Examples")
    if signature is not None:
        described = [names for names, text in reference.items(sections.get("Parameters", "")) if text]
        assert sorted(re.findall(r"\w+", " ".join(described))) == sorted(signature.parameters)
        if not inspect.isclass(entry.thing) and signature.return_annotation is not None:
            results = reference.items(sections.get("Returns", ""))
            assert results and all(text for _, text in results)


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_examples_need_only_the_imports_that_their_page_shows(name):
    text, namespace = (DOCS / "reference" / f"{name}.md").read_text("utf-8"), {}
    for line in re.findall(r"^`(from (?!streamkern\.spark).*)`$", text, re.MULTILINE):
        exec(line, namespace)
    runner, parser = doctest.DocTestRunner(), doctest.DocTestParser()
    for example in re.findall(r"^```pycon\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        runner.run(parser.get_doctest(example, namespace, name, None, 0))
    assert runner.tries > 0 and runner.failures == 0
