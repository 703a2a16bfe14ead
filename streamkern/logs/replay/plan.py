"""What a replay is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from streamkern.declarations.settings import SETTINGS
from streamkern.declarations.times import seconds
from streamkern.logs.cells.clocks import LogClock
from streamkern.logs.options import LogError, PathLike, ReadOptions
from streamkern.smoother.config import Config
from streamkern.smoother.settings import Settings

Duration = float | str


@dataclass(frozen=True)
class Plan:
    logs: Sequence[PathLike]
    reading: ReadOptions = field(default_factory=ReadOptions)
    rules: Config = field(default_factory=Config)
    named_columns: Sequence[str] = ()  # by an option, so that they must exist
    output: Path | None = None
    plot: Path | None = None
    state: Path | None = None
    wide: bool = False
    every: Duration | None = None
    max_gap: Duration | None = None
    forecast: Duration | None = None
    speed: float | None = None

    def __post_init__(self) -> None:
        if self.max_gap is not None and self.every is None:
            raise LogError("--max-gap goes with --every")
        if self.wide and self.every is not None:
            raise LogError("--wide keeps the log's rows and --every makes new ones; give one of them")
        if self.wide and self.forecast is not None:
            raise LogError("--wide keeps the log's rows and --forecast makes new ones; give one of them")
        if self.state and self.lags and self.forecast is not None:
            raise LogError(
                "with --state, a lag leaves the last rows for the next run, so none can be forecast"
            )
        if self.speed is not None and not self.speed > 0:
            raise LogError(f"--speed must be above 0, not {self.speed:g}")
        if (self.state or self.reading.follow) and "all" in self.lags:
            raise LogError("--lag all needs the whole log, so it does not go with --state or --follow")
        if (self.state or self.reading.follow) and self.wide and self.lags:
            raise LogError(
                "--wide with a lag holds the whole log, so it does not go with --state or --follow"
            )

    @cached_property
    def lags(self) -> set[int | str]:
        return {self.rules.settings(table.pattern)["lag"] for table in self.rules.tables} - {0}


def in_clock_units(duration: Duration, clock: LogClock, option: str) -> float:
    """Seconds on a calendar; otherwise the unit of the log's numbers."""
    length = seconds(duration, option)
    if not isinstance(duration, str) or clock.calendar:
        return length
    return float(f"{length / clock_unit(clock, f'{option} {duration}'):.15g}")


def clock_unit(clock: LogClock, asker: str) -> float:
    if clock.unit is None and clock.columns:
        raise LogError(f"{asker} needs the unit of {clock.columns[0]}; give --time-unit, such as s or ms")
    if clock.unit is None:
        raise LogError(f"{asker} needs a clock; give --rate, or --time with --time-unit")
    return clock.unit


def on_clock(settings: Settings, clock: LogClock) -> Settings:
    """The settings with their durations as numbers on this clock."""

    def converted(value: Any, name: str) -> Any:
        if isinstance(value, list):
            return [converted(part, name) for part in value]
        is_written = isinstance(value, str) and value not in ("auto", "none")
        return in_clock_units(value, clock, f"--{name}") if is_written else value

    return settings.changed(
        {name: converted(value, name) for name, value in settings.items() if SETTINGS[name].kind.is_duration}
    )
