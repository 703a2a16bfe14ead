"""Each stream's settings: those that the options and the file give it, and a bearing's `wrap`."""

import math

from streamkern.logs.inference.angles import TURN
from streamkern.logs.names import column_named, find_column
from streamkern.logs.options import LogError
from streamkern.logs.reader import Reader
from streamkern.logs.readings import StreamNames
from streamkern.logs.replay.plan import Plan, on_clock
from streamkern.smoother.settings import Settings
from streamkern.smoother.smoother import Smoother


class StreamSettings:
    """A pattern may match a stream's whole name, or its column as `--value` would name it."""

    def __init__(self, plan: Plan, reader: Reader, names: StreamNames) -> None:
        self._plan, self._rules, self._reader, self._names = plan, plan.rules, reader, names
        self._aliases: dict[str, list[str]] = {}
        self._made: dict[tuple[tuple[int, ...], bool], tuple[Settings, Smoother]] = {}
        self._own: dict[str, tuple[Settings, Smoother]] = {}

    def meet(self, stream: str, saved: Smoother | None) -> float:
        """Settle a new stream's settings. Gives where a bearing's scale starts, else NaN."""
        names, bearings = self._names_of(stream), self._reader.description.bearings
        given = self._rules.given(*names)
        is_free = given.keys().isdisjoint({"wrap", "kind", "bounds"})
        wraps = is_free and (saved.wrap == TURN if saved else stream in bearings)
        if (key := (self._rules.matching(*names), wraps)) not in self._made:
            settings = self._rules.settings(*names).changed({"wrap": TURN} if wraps else {})
            self._made[key] = (settings := on_clock(settings, self._reader.clock)), settings.build()
        self._own[stream] = self._made[key]
        if saved and not saved.same_settings(self._made[key][1]):
            raise LogError(f"--state: {stream} was smoothed with other options; give the same, or a new file")
        if not wraps:
            bearings.pop(stream, None)
        return bearings.get(stream, math.nan)

    def of(self, stream: str) -> Settings:
        return self._own[stream][0]

    def smoother(self, stream: str) -> Smoother:
        return self._own[stream][1].fresh()

    def unit(self, stream: str) -> str | None:
        return self._rules.unit(*self._names_of(stream))

    def check_columns(self) -> None:
        """Refuse COL=VALUE for a column that the log does not have."""
        for wanted in self._plan.named_columns:
            if not (self._reader.description.keys and "/" in wanted):
                find_column(wanted, self._reader.values.names, f"{wanted}=...")

    def unmatched(self) -> list[str]:
        return self._rules.unmatched(name for stream in self._own for name in self._names_of(stream))

    def _names_of(self, stream: str) -> list[str]:
        column = self._names.column_of[stream]
        if column not in self._aliases:
            patterns = (table.pattern for table in self._rules.tables if table.pattern != "*")
            self._aliases[column] = [
                one for one in patterns if column_named(one, self._reader.values.names) == column
            ]
        return [stream, column, *self._aliases[column]]
