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

from streamkern.service import limits
from streamkern.smoother.settings import Settings
from streamkern.smoother.smoother import Smoother

_OF_THE_METHOD = ("bandwidth", "degree", "window", "span", "timescale")
_USUAL_WINDOW = {"auto": 0, "nw": 1000, "gp": 256}


@dataclass(frozen=True, slots=True, eq=False)
class Recipe:
    """Settings, shared by all the streams that have them."""

    settings: Settings
    text: str  # as stored
    blank: Smoother  # has had no readings
    microseconds: float  # what a reading may take, roughly
    weight: int  # the bytes of one smoother, roughly


@lru_cache(maxsize=256)
def stored_recipe(text: str) -> Recipe:
    settings = Settings.from_dict(json.loads(text))
    window = settings.window or _USUAL_WINDOW[settings.method]
    if settings.method == "gp":  # any one reading may set off a search for its settings
        return Recipe(settings, text, settings.build(), math.inf, 50_000 + 8 * window * (window + 64))
    if settings.method == "nw":
        return Recipe(settings, text, settings.build(), 1 + window / 200, 70_000 + 400 * window)
    return Recipe(settings, text, settings.build(), 0.5, 25_000)


def recipe(settings: Settings) -> Recipe:
    """Raises a ValueError or a TypeError for settings that a live stream cannot have."""
    if settings.lag != 0:
        raise ValueError("the service answers each reading at once, so it takes no lag")
    most = limits.WINDOW.get(settings.method)
    if most and settings.window and settings.window > most:
        raise ValueError(f"window may be at most {most:,} with method {settings.method}")
    return stored_recipe(json.dumps(settings.to_dict(), sort_keys=True, allow_nan=False))


@dataclass(frozen=True)
class Defaults:
    """The settings from the command line: for all streams, and for some by name."""

    common: Settings = field(default_factory=Settings)
    by_stream: Mapping[str, Settings] = field(default_factory=dict)

    def changed(self, name: str, changes: Mapping[str, Any]) -> Settings:
        base = self.by_stream.get(name, self.common).to_dict()
        if changes.get("method", base.get("method")) != base.get("method"):
            base = {key: value for key, value in base.items() if key not in _OF_THE_METHOD}
        return Settings.from_dict({**base, **changes})


class Compiler:
    """Has each method's code ready before a stream can use it."""

    def __init__(self) -> None:
        self._ready: set[str] = set()
        self._lock = asyncio.Lock()

    def prepare_now(self, wanted: Recipe) -> None:
        if wanted.settings.method not in self._ready:
            wanted.blank.prepare()
            self._ready.add(wanted.settings.method)

    async def prepare_aside(self, wanted: Recipe) -> None:
        """Compile in another process, since compiling holds the interpreter's lock, then load the result."""
        if wanted.settings.method in self._ready:
            return
        async with self._lock:
            if wanted.settings.method not in self._ready:
                command = [sys.executable, "-P", "-c", _PREPARE, wanted.text, *sys.path]
                await asyncio.to_thread(subprocess.run, command, check=False)
                await asyncio.to_thread(self.prepare_now, wanted)


_PREPARE = f"""
import sys
sys.path[:] = sys.argv[2:]
from {__name__} import stored_recipe
stored_recipe(sys.argv[1]).blank.prepare()
"""
