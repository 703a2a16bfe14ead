"""The smoothing options that `replay` and `serve` share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from streamkern.smoother.settings import Settings


def duration(text: str) -> float | str:
    """A bare number is in the clock's unit; other text, such as 5min, is checked where it is used."""
    try:
        return float(text)
    except ValueError:
        return text


def _lag(text: str) -> int | str:
    return text if text == "all" else int(text)


# name: (placeholder, reader, help)
_OPTIONS: dict[str, tuple[str, Callable[[str], object], str]] = {
    "method": ("auto|nw|gp", str, "Adaptive (the default), Nadaraya-Watson or a Gaussian process."),
    "timescale": ("D", duration, "auto: treat anything faster than this as noise, e.g. 5min."),
    "bandwidth": ("D", duration, "nw, gp: the kernel's width. Learnt if not given."),
    "degree": ("N", int, "nw: the order of the local polynomial."),
    "window": ("N", int, "nw, gp: keep this many readings."),
    "span": ("D", duration, "nw, gp: also drop readings older than this."),
    "lag": ("N|all", _lag, "Use N later readings too, or all of them (replay only)."),
    "wrap": ("P", float, "Smooth angles of period P, e.g. 360."),
}


@dataclass
class Smoothing:
    """The options as given: those for every column, and those given as COL=VALUE."""

    common: dict[str, Any] = field(default_factory=dict)
    by_column: dict[str, dict[str, Any]] = field(default_factory=dict)

    def settings(self, column: str | None = None) -> Settings:
        """The settings for one column, or for those that no option names."""
        from streamkern.smoother.settings import Settings

        own = {} if column is None else self.by_column.get(column, {})
        try:
            return Settings.from_dict(self.common | own)
        except TypeError as error:
            raise click.UsageError(str(error)) from error

    def add(self, name: str, text: str) -> None:
        """Take one option, as VALUE or COL=VALUE."""
        placeholder, read, _ = _OPTIONS[name]
        column, _, value = text.rpartition("=")
        target = self.by_column.setdefault(column, {}) if column else self.common
        try:
            target[name] = read(value)
        except ValueError:
            raise click.UsageError(f"--{name} takes {placeholder}, not {value!r}") from None


def smoothing_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a click command, which gets them as one argument, `smoothing: Smoothing`."""

    @functools.wraps(command)
    def gather(*, no_robust: bool, **others: Any) -> Any:
        smoothing = Smoothing({"robust": False} if no_robust else {})
        for name in _OPTIONS:
            for text in others.pop(name):
                smoothing.add(name, text)
        return command(smoothing=smoothing, **others)

    click.option("--no-robust", is_flag=True, help="Believe every reading, spikes too.")(gather)
    for name, (placeholder, _, text) in reversed(_OPTIONS.items()):
        click.option(f"--{name}", metavar=placeholder, multiple=True, help=text)(gather)
    return gather
