"""The smoothing options that `replay` and `serve` share: one for each declared setting."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from streamkern.declarations.settings import FLAG, SETTINGS, Setting
from streamkern.smoother.config import Config, Table, checked, read_tables


@dataclass
class SmoothingOptions:
    """The options as given: those for every column, those given as COL=VALUE, and the settings file."""

    common: dict[str, Any] = field(default_factory=dict)
    by_column: dict[str, dict[str, Any]] = field(default_factory=dict)
    file: Path | None = None

    def rules(self) -> Config:
        """Reads the file, anew each time."""
        given = [Table(pattern, values) for pattern, values in [("*", self.common), *self.by_column.items()]]
        return Config([*(read_tables(self.file) if self.file else ()), *given])

    def add(self, name: str, text: str) -> None:
        """Take one option, as VALUE or COL=VALUE."""
        kind = SETTINGS[name].kind
        column, _, value = text.rpartition("=")
        target = self.by_column.setdefault(column, {}) if column else self.common
        try:
            given = checked(name, value) if value == "none" else kind.read(value)
            target[name] = [*target.get(name, ()), *given] if kind.adds_up else given
        except (ValueError, TypeError):
            raise click.UsageError(f"{_option_name(name)} takes {kind.placeholder}, not {value!r}") from None


def smoothing_options(command: Callable[..., Any], leaving: str = "") -> Callable[..., Any]:
    """Add the options to a click command, which gets them as one argument, `smoothing`.

    `leaving` names one for which the command has an option of its own.
    """
    settings = {name: setting for name, setting in SETTINGS.items() if name != leaving}

    @functools.wraps(command)
    def gather(**others: Any) -> Any:
        smoothing = SmoothingOptions(file=others.pop("config"))
        for name in settings:
            if others.pop(f"no_{name}", False):
                smoothing.common[name] = False
            for text in others.pop(name):
                smoothing.add(name, text)
        return command(smoothing=smoothing, **others)

    for name, setting in reversed(settings.items()):
        if setting.kind is FLAG:
            denial = f"Do not {setting.help[0].lower()}{setting.help[1:]}"
            click.option(_option_name(f"no_{name}"), is_flag=True, help=denial)(gather)
        _option(name, setting)(gather)
    file = click.Path(dir_okay=False, path_type=Path)
    return click.option("--config", type=file, help="A TOML file of settings, by patterns of names.")(gather)


def _option_name(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _option(name: str, setting: Setting) -> Callable[..., Any]:
    kind, text = setting.kind, setting.help
    text = f"{', '.join(setting.methods)}: {text}" if setting.methods else text
    if kind.choices:
        titles = (
            f"{title} (the default)" if key == setting.default else title
            for key, title in kind.choices.items()
        )
        text = f"{text.removesuffix('.')}: {', '.join(titles)}."
    return click.option(_option_name(name), name, metavar=kind.placeholder, multiple=True, help=text)
