"""A copy of the package gains fields, settings and a model by declarations alone, and trades state."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import streamkern as sk

pytestmark = pytest.mark.xdist_group("contract")  # so that the copy compiles once
ROOT = Path(__file__).parents[2]

# A file, a pattern that it holds once, and what takes its place.
EDITS = [
    # Fields: added to two structs, and swapped in a third.
    ("core/window.py", r"(    limit: int\n)", r"    added: float\n\1"),
    ("core/adaptive/state.py", r"(class Tracker\(Struct\):\n)", r"\1    added: int\n"),
    ("core/adaptive/kalman.py", r"(    level: float\n)(    slope: float\n)", r"\2\1"),
    # A setting of the Smoother, and one of a new model.
    (
        "declarations/settings.py",
        r"(?m)^(SETTINGS = \{\n(?:.+\n)+?)\}",
        r"""\1    "limits": Setting(
        ValueKind(
            "A:B", lambda text: [*map(float, text.split(":"))], lambda pair, _: [*pair], list, separator=":"
        ),
        "Any <pair>.",
    ),
    "offset": Setting(ValueKind("X", float, checks.number, float), "Add this.", methods=("mean",)),
}""",
    ),
    (
        "declarations/models.py",
        r"\n\}",
        r'\n    "mean": Method("Running mean", "streamkern.models.mean", "Mean"),\n}',
    ),
]
TOY_MODEL = (Path(__file__).parent / "toy_model.py").read_text()

# Opens whatever the other package saved, and prints how it goes on. Then saves its own.
EXCHANGE = """
import json, pathlib, pickle, sys
import streamkern as sk
from streamkern.service.engine.engine import Engine
from streamkern.service.formats.batch import Batch
from stored import cases

def advance(things, rows):
    times, values, found = cases.TICKS[rows], cases.VALUES[rows], {}
    for name, thing in things.items():
        if isinstance(thing, sk.Smoother):
            estimates = thing.update_many(times, values)
            found[name] = [column.tolist() for column in estimates.columns()]
        else:
            thing.learn_many(times, values.clip(0, 200))
            found[name] = thing.predict_many(times).tolist()
    with Engine(folder) as engine:
        batch = Batch.of_rows(["a"] * len(times), times * 10**9, values)
        found["service"] = engine.write(batch).result().tolist()
    return found

folder, rows = pathlib.Path(sys.argv[1]), slice(*map(int, sys.argv[2:]))
cases.VALUES[120] = 100
things = pickle.loads((folder / "things").read_bytes()) if rows.start else {
    "default": sk.Smoother(),
    "lagged": sk.Smoother(lag=5),
    "nw": sk.NadarayaWatson(5, window=100),
    "gp": sk.GaussianProcess(sk.kernels.RBF(9, 9), noise=1, window=100),
}
print(json.dumps(advance(things, rows)))
with Engine(folder) as engine:
    engine.upkeep.empty_journal()
(folder / "things").write_bytes(pickle.dumps(things))
"""


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edited")
    package = shutil.copytree(
        ROOT / "streamkern", folder / "streamkern", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name, pattern, replacement in EDITS:
        text, count = re.subn(pattern, replacement, (package / name).read_text())
        assert count == 1, name
        (package / name).write_text(text)
    (package / "models/mean.py").write_text(TOY_MODEL)
    return folder


def python(home, *arguments):
    """What it prints, with the package in `home`."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(home), str(ROOT / "tests")])}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=home, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "afresh" not in done.stderr
    return done.stdout


def test_state_goes_there_and_back_to_the_bit(edited, tmp_path):
    """On the way there fields and a setting are added and reordered, and on the way back removed."""
    results = {}
    for name, homes in {"exchanged": [ROOT, edited, ROOT], "unchanged": [ROOT] * 3}.items():
        (tmp_path / name).mkdir()
        stretches = [(0, 69), (69, 169), (169, 200)]  # a spike is the second reading after each exchange
        results[name] = [
            python(home, "-c", EXCHANGE, tmp_path / name, *rows)
            for home, rows in zip(homes, stretches, strict=True)
        ]
    assert results["exchanged"] == results["unchanged"]
    for printed in results["exchanged"][1:]:
        assert list(sk.Status)[json.loads(printed)["service"][1][-1]] == "outlier"


def test_a_setting_that_this_release_lacks_is_refused_if_it_is_set(edited):
    script = """if True:
        from streamkern.smoother.settings import Settings
        print(Settings(limits=[1, 2]).build().to_bytes().hex())
    """
    with pytest.raises(ValueError, match=r"the setting limits=\[1, 2\], which this streamkern lacks"):
        sk.Smoother.from_bytes(bytes.fromhex(python(edited, "-c", script)))


def test_the_new_model_and_settings_reach_the_command_line(edited, tmp_path):
    assert re.search(r"--offset X +mean: Add this", python(edited, "-m", "streamkern", "serve", "--help"))
    smooth = []
    for lines in "0,1\n1,3\n", "2,5\n":
        (tmp_path / "log.csv").write_text(f"t,v\n{lines}")
        options = ["--method", "mean", "--offset", "v=100", "--limits", "1:2", "--state", tmp_path / "state"]
        output = python(edited, "-m", "streamkern", "replay", tmp_path / "log.csv", "--time", "t", *options)
        smooth += [float(line.split(",")[3]) for line in output.splitlines()[1:]]
    assert smooth == [101, 102, 103]


def test_they_reach_the_service_its_schema_and_its_form(edited, tmp_path):
    script = """if True:
        import asyncio, httpx, json, pathlib, sys
        from streamkern.service.engine.engine import Engine
        from streamkern.service.web.app import App

        async def main(engine):
            transport = httpx.ASGITransport(App(engine))
            async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
                settings = {"method": "mean", "offset": 100, "limits": [1, 2]}
                stream = await http.put("/v1/streams/a", json=settings)
                reply = await http.post("/v1/readings", json={"stream": "a", "time": [0, 1], "value": [1, 3]})
                schema, page = await http.get("/openapi.json"), await http.get("/")
                print(json.dumps([stream.json(), reply.json(), schema.json(), page.text]))

        with Engine(pathlib.Path(sys.argv[1])) as engine:
            asyncio.run(main(engine))
    """
    stream, reply, schema, page = json.loads(python(edited, "-c", script, tmp_path))
    assert (stream["settings"]["limits"], reply["smooth"]) == ([1, 2], [101, 102])
    declared = schema["components"]["schemas"]["StreamSettings"]["properties"]
    assert ("mean" in declared["method"]["enum"], declared["offset"]["description"]) == (True, "Add this.")
    assert '<option value="mean">Running mean</option>' in page
    assert re.search(r'data-methods="mean"><label>Offset <input name="offset"', page)
    assert re.search(r'Limits <input name="limits".* data-separator=":".*>Any &lt;pair&gt;.<', page)
