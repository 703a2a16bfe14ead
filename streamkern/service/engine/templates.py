"""Settings as the service holds them: checked, costed, and compiled before they are used."""

import json
import math
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from streamkern.declarations.checks import quoted
from streamkern.declarations.models import METHODS
from streamkern.declarations.settings import OF_THE_SMOOTHER, SETTINGS, known
from streamkern.service.log import log
from streamkern.smoother.config import Config, suited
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
    reading_microseconds: float  # without tuning

    def rows_in(self, seconds: float) -> int:
        """As many as it smooths in about that time, but enough to fill its window."""
        return max(
            int(seconds * 1e6 / max(self.reading_microseconds, 1.0)), 2 * (self.settings["window"] or 0), 2048
        )

    @property
    def method(self) -> str:
        return str(self.settings["method"])


@lru_cache(maxsize=256)
def stored_template(text: str) -> Template:
    """From the text of any release. A setting that it lacks takes its default."""
    settings = Settings(**known(json.loads(text), SETTINGS))
    cost = (blank := settings.build()).full_cost()
    microseconds = math.inf if cost.tuning > COSTLY_MICROSECONDS else max(cost.reading, cost.query)
    return Template(settings, text, blank, microseconds, cost.size, cost.reading + cost.query)


def template(settings: Settings) -> Template:
    """Raises a ValueError or a TypeError for settings that a live stream cannot have."""
    for name, setting in SETTINGS.items():
        if not setting.served and settings[name] != setting.default:
            raise ValueError(f"the service answers each reading at once, so it takes no {name}")
    most = METHODS[settings["method"]].served_window
    if most and (settings["window"] or 0) > most:
        raise ValueError(f"window may be at most {most:,} with method {settings['method']}")
    return stored_template(json.dumps(dict(settings), sort_keys=True, allow_nan=False))


class Defaults:
    """The settings from the file and the command line. Raises a ValueError for any that cannot be served."""

    def __init__(self, config: Config | None = None) -> None:
        tables = list(config.tables if config else ())
        for number, table in enumerate(tables):
            if table.place and "lag" in table.values:  # the file serves replay too
                log.info("%s: the service answers at once, and passes over lag", table.place("lag"))
                tables[number] = table._replace(values={k: v for k, v in table.values.items() if k != "lag"})
        self.config = Config(tables)
        self.templates = {template(self.config.settings())}  # one of each method, at least
        self.config.check(lambda settings: self.templates.add(template(settings)))
        self._by_tables: dict[tuple[int, ...], Template] = {}

    def of(self, name: str, own: Mapping[str, Any]) -> Template:
        """Never raises, since no reading may be lost to settings that only clash for some names."""
        key = self.config.matching(name)
        if not own and key in self._by_tables:
            return self._by_tables[key]
        inherited = self.config.settings(name)
        if own.get("method", inherited["method"]) != inherited["method"]:
            inherited = inherited.changed({"method": own["method"]})
        settings = suited({**inherited, **own})
        try:
            found = template(settings)
        except ValueError as error:
            log.error("%s has its model's usual settings: %s", quoted(name), error)
            found = template(Settings(**{key: settings[key] for key in ("method", *OF_THE_SMOOTHER)}))
        return found if own else self._by_tables.setdefault(key, found)

    def tried(self, name: str, own: Mapping[str, Any]) -> Template:
        """Raises a ValueError or a TypeError if a stream cannot have these settings of its own."""
        return template(self.config.settings(name).changed({k: v for k, v in own.items() if k != "unit"}))


class Compiler:
    """Has each method's code ready before a stream can use it."""

    def __init__(self) -> None:
        self._ready: set[tuple[str, bool]] = set()

    def lacks(self, wanted: Template) -> bool:
        return _code_of(wanted) not in self._ready

    def prepare(self, wanted: Template, *, aside: bool) -> None:
        """Compiling holds the interpreter's lock, so a running service has another process do it."""
        if self.lacks(wanted):
            if aside:
                subprocess.run([sys.executable, "-P", "-c", _PREPARE, wanted.text, *sys.path], check=False)
            wanted.blank.prepare()
            self._ready.add(_code_of(wanted))


def _code_of(wanted: Template) -> tuple[str, bool]:
    return wanted.method, bool(wanted.blank.spec.periods(calendar=True))


_PREPARE = f"""
import sys
sys.path[:] = sys.argv[2:]
from {__name__} import stored_template
stored_template(sys.argv[1]).blank.prepare()
"""
