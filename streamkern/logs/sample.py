"""The log of `replay --sample`: a real one, with simulated sensors beside it."""

import csv
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from streamkern.logs import simulated
from streamkern.logs.options import LogError


def flow_log() -> Path:
    """River's log of the flow in a water pipe, found without the time that importing river takes."""
    river = find_spec("river")
    if river is None or river.origin is None:
        raise LogError("--sample needs river, which is not installed")
    return Path(river.origin).parent / "datasets" / "water-flow.csv"


def write_sample(folder: Path) -> Path:
    header, *rows = csv.reader(flow_log().read_text("utf-8").splitlines())
    times = np.array([int(datetime.fromisoformat(row[0]).timestamp()) for row in rows])
    added = {
        f"{name} [{one.unit}]": simulated.readings(one, times).tolist()
        for name, one in simulated.SENSORS.items()
    }
    with (path := folder / "sample.csv").open("w", encoding="utf-8", newline="") as file:
        table = ([*row, *more] for row, *more in zip(rows, *added.values(), strict=True))
        csv.writer(file).writerows([[*header, *added], *table])
    return path
