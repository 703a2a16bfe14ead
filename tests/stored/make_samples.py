"""Saves every case as this release stores it. In `tests/`: `python -m stored.make_samples samples/N.zip`.

Run it once for each new format version N. Version 1 was made by the commit 03095c7.
"""

import pickle
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import streamkern as sk
from streamkern.service.engine.engine import Engine
from streamkern.smoother.streams import Streams
from streamkern.spark.state import Group

from . import cases


def samples(folder):
    yield "weights", cases.weights()
    streams = Streams(sk.Smoother)
    for case in cases.SMOOTHERS:
        streams[case] = cases.smoother(case)
    yield "streams", streams.to_bytes()  # holds what `to_bytes` gives for each
    yield "pickle/Smoother", pickle.dumps(cases.smoother("nw mature, lagged"))
    for case, thing in (
        cases.plain_values() | {one: cases.estimator(one) for one in cases.ESTIMATORS}
    ).items():
        yield f"pickle/{case}", pickle.dumps(thing)
    log = cases.write_log(folder / "log.csv", range(cases.MATURE))
    for case, options in cases.REPLAYS.items():
        command = [sys.executable, "-m", "streamkern", "replay", log, "--state", folder / case, *options]
        subprocess.run(command, check=True, capture_output=True)
        yield f"replay/{case}", (folder / case).read_bytes()
    with Engine(folder) as engine:
        cases.serve(engine)
    yield "streamkern.db", (folder / "streamkern.db").read_bytes()
    for method, model in cases.MODELS.items():
        group = Group(sk.Smoother(model()))
        for age, now in cases.HEARD.items():
            group.save(now, age, cases.smoother(f"{method} {age}"))
        yield f"spark/{method}", group.to_text()


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(Path(__file__).parent / sys.argv[1], "x", zipfile.ZIP_LZMA) as archive,
    ):
        for name, data in samples(Path(scratch)):
            archive.writestr(name, data)
