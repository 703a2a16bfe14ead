"""The log of `replay --sample`: a real one, with simulated sensors beside it."""

import csv
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from streamkern.logs import simulated
from streamkern.logs.options import LogError

_DAYS, _GAP = 5, 300  # of the simulated readings, which end with the real ones


def flow_log() -> Path:
    """River's log of the flow in a water pipe, found without the time that importing river takes."""
    river = find_spec("river")
    if river is None or river.origin is None:
        raise LogError("--sample needs river, which is not installed")
    return Path(river.origin).parent / "datasets" / "water-flow.csv"


def write_sample(folder: Path) -> Path:
    header, *rows = csv.reader(flow_log().read_text("utf-8").splitlines())
    table = [[time, header[1], value] for time, value in rows]
    end = int(datetime.fromisoformat(rows[-1][0]).timestamp())
    times = np.arange(end - _DAYS * simulated.DAY, end, _GAP)
    stamps = [f"{stamp}Z" for stamp in times.astype("M8[s]")]
    for name, sensor in simulated.SENSORS.items():
        values = simulated.readings(sensor, times).tolist()
        table += [[stamp, f"{name} [{sensor.unit}]", value] for stamp, value in zip(stamps, values, strict=True)]
    table.sort(key=lambda row: datetime.fromisoformat(row[0]))
    with (path := folder / "sample.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["time", "sensor", "value"], *table])
    return path
