"""The demos, and every Python example in the README, the docs and the docstrings."""

import doctest
import importlib
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def named(paths):
    spark = pytest.mark.xdist_group("spark")
    return [pytest.param(path, id=path.name, marks=[spark] if path.stem == "spark" else []) for path in paths]


@pytest.mark.parametrize("demo", named(sorted(ROOT.glob("demos/*.py"))))
def test_a_demo_draws_its_picture(demo, tmp_path, monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(sys, "argv", [str(demo), str(tmp_path / "picture.png")])
    runpy.run_path(str(demo), run_name="__main__")
    plt.close("all")
    assert plt.imread(tmp_path / "picture.png").std() > 0.05


@pytest.mark.parametrize("page", named(page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))))
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch, capsys):
    """A comment `# -> ...` after a print is what it must print."""
    if page.stem == "spark":
        pytest.importorskip("pyspark", reason="the extra `spark` is not installed")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in EXAMPLE.findall(page.read_text("utf-8")):
        exec(compile(example, page.name, "exec"), namespace)
        printed = capsys.readouterr().out.splitlines()
        assert [
            line
            for line in re.findall(r"^print\(.*\)  # -> (.*)$", example, re.MULTILINE)
            if line not in printed
        ] == []


@pytest.mark.parametrize("page", named(PAGES))
def test_the_links_of_a_page_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    "source",
    named(path for path in sorted(ROOT.glob("streamkern/**/*.py")) if ">>> " in path.read_text("utf-8")),
)
def test_the_examples_in_docstrings_hold(source):
    module = importlib.import_module(
        ".".join(source.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    )
    assert doctest.testmod(module).failed == 0
