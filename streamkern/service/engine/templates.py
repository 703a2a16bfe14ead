"""Settings as the service holds them: checked, costed, and compiled before they are used."""

import asyncio
import json
import math
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from streamkern.declarations.models import METHODS
from streamkern.declarations.settings import SETTINGS, known
from streamkern.smoother.settings import Settings
from streamkern.smoother.smoother import Smoother

COSTLY_MICROSECONDS = 100_000  # work that takes longer is done aside


@dataclass(frozen=True, slots=True, eq=False)
class Template:
    """Settings, shared by all the streams that have them."""

    settings: Settings
    text: str  # as stored
    blank: Smoother  # has had no readings
    microseconds: float  # what a reading may take, roughly
    weight: int  # the bytes of one smoother, roughly

    @property
    def method(self) -> str:
        return str(self.settings["method"])


@lru_cache(maxsize=256)
def stored_template(text: str) -> Template:
    """From the text of any release. A setting that it lacks takes its default."""
    settings = Settings(**known(json.loads(text), SETTINGS))
    cost = (blank := settings.build()).full_cost()
    microseconds = math.inf if cost.tuning > COSTLY_MICROSECONDS else max(cost.reading, cost.query)
    return Template(settings, text, blank, microseconds, cost.size)


def template(settings: Settings) -> Template:
    """Raises a ValueError or a TypeError for settings that a live stream cannot have."""
    for name, setting in SETTINGS.items():
        if not setting.served and settings[name] != setting.default:
            raise ValueError(f"the service answers each reading at once, so it takes no {name}")
    most = METHODS[settings["method"]].served_window
    if most and (settings["window"] or 0) > most:
        raise ValueError(f"window may be at most {most:,} with method {settings['method']}")
    return stored_template(json.dumps(dict(settings), sort_keys=True, allow_nan=False))


@dataclass(frozen=True)
class Defaults:
    """The settings from the command line: for all streams, and for some by name."""

    common: Settings = field(default_factory=Settings)
    by_stream: Mapping[str, Settings] = field(default_factory=dict)

    def changed(self, name: str, changes: Mapping[str, Any]) -> Settings:
        return self.by_stream.get(name, self.common).changed(changes)


class Compiler:
    """Has each method's code ready before a stream can use it."""

    def __init__(self) -> None:
        self._ready: set[str] = set()
        self._lock = asyncio.Lock()

    def prepare_now(self, wanted: Template) -> None:
        if wanted.method not in self._ready:
            wanted.blank.prepare()
            self._ready.add(wanted.method)

    async def prepare_aside(self, wanted: Template) -> None:
        """Compile in another process, since compiling holds the interpreter's lock, then load the result."""
        if wanted.method in self._ready:
            return
        async with self._lock:
            if wanted.method not in self._ready:
                command = [sys.executable, "-P", "-c", _PREPARE, wanted.text, *sys.path]
                await asyncio.to_thread(subprocess.run, command, check=False)
                await asyncio.to_thread(self.prepare_now, wanted)


_PREPARE = f"""
import sys
sys.path[:] = sys.argv[2:]
from {__name__} import stored_template
stored_template(sys.argv[1]).blank.prepare()
"""
