"""The simulated sensors of `--sample`. Each has a fault that real ones have. Times are seconds since 1970."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
HOUR, DAY = 3600, 86_400


class Sensor(NamedTuple):
    unit: str
    gap: int  # seconds between its readings in the service
    read: Callable[[Floats, np.random.Generator], Floats]


def _weather(times: Floats, hours: float) -> Floats:
    """Wanders between about -1 and 1 over that many hours, and never repeats."""
    return np.sum([np.sin(times / (hours * HOUR) * rate + rate) for rate in (1.0, 0.618, 2.414)], 0) / 2  # type: ignore[no-any-return]


def _tank(times: Floats, random: np.random.Generator) -> Floats:
    """Is filled each morning, and drawn on during the day. One ping in twelve is an echo."""
    day, used = np.divmod((times - 5 * HOUR) / DAY, 1)
    level: Floats = 180 - (60 + 6 * np.sin(2.4 * day)) * (used - np.sin(2 * np.pi * used) / (2 * np.pi))
    echoes = (random.random(len(times)) < 0.08) * random.uniform(15, 60, len(times))
    return np.round(level + random.normal(0, 2, len(times)) + echoes, 1)


def _thermometer(times: Floats, random: np.random.Generator) -> Floats:
    """A DS18B20, which reads 85 after a brown-out and -127 when its wire is loose."""
    air = 15 - 5 * np.cos(2 * np.pi * (times - 3 * HOUR) / DAY) + 1.5 * _weather(times, 30)
    readings = np.round(16 * (air + random.normal(0, 0.5, len(times)))) / 16
    return np.where(random.random(len(times)) < 0.01, random.choice([85.0, -127.0], len(times)), readings)


def _rain(times: Floats, random: np.random.Generator) -> Floats:
    """A bucket that tips at 0.2 mm."""
    return np.round(0.2 * random.poisson(12 * np.maximum(_weather(times, 5) - 0.6, 0)), 1)


def _freezer(times: Floats, random: np.random.Generator) -> Floats:
    cycling: Floats = -18 + np.sin(2 * np.pi * times / (3 * HOUR))
    return np.round(cycling + random.normal(0, 0.3, len(times)), 1)


SENSORS = {
    "simulated/tank-level": Sensor("cm", 60, _tank),
    "simulated/thermometer": Sensor("°C", 120, _thermometer),
    "simulated/rain": Sensor("mm", 600, _rain),
}
FAILING = {"simulated/freezer": Sensor("°C", 120, _freezer)}  # falls silent, in the service


def readings(sensor: Sensor, times: NDArray[np.int64]) -> Floats:
    """The same for the same times."""
    return sensor.read(times.astype(np.float64), np.random.default_rng([len(times), *times[:1].tolist()]))
