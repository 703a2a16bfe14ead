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


def sample_logs(folder: Path) -> tuple[str, str]:
    """The real one, and the simulated one, which is written into the folder."""
    end = datetime.fromisoformat(flow_log().read_text("utf-8").splitlines()[-1].partition(",")[0])
    times = int(end.timestamp()) - np.arange(0, _DAYS * simulated.DAY, _GAP)[::-1]
    columns = {"Time": [f"{stamp}Z" for stamp in times.astype("M8[s]")]}
    for name, sensor in simulated.SENSORS.items():
        columns[f"{name} [{sensor.unit}]"] = simulated.readings(sensor, times).tolist()
    with (path := folder / "simulated.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return str(flow_log()), str(path)
