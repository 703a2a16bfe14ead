"""The health of each stream. It is worked out when it is asked for, so readings pay nothing for it."""

import threading
import time
from collections import Counter
from typing import NamedTuple

from streamkern.declarations import sensors
from streamkern.service.engine import history
from streamkern.service.engine.registry import Registry, Stream
from streamkern.service.engine.smoothers import Smoothers
from streamkern.service.engine.vitals import Vitals, advanced
from streamkern.service.formats.records import joined, unpack
from streamkern.service.storage.database import Database

HEALTHS = ("ok", "silent", *sensors.HEALTHS[1:])
LEAST_PATIENCE = 9.0  # seconds, so that it is known within ten
LATE_BATCHES = 3.0
RECALLED_ROWS = 4096  # of a stream that has no vitals stored
# A survey that takes long is used again for ten times as long, and loads smoothers only at first.
QUICK_SECONDS, REUSE, LOADING_SECONDS = 0.05, 10.0, 0.5


class Surveyed(NamedTuple):
    name: str
    arrived: float
    health: str
    unit: str | None
    vitals: Vitals


def counted_by_health(survey: list[Surveyed]) -> dict[str, int]:
    return dict.fromkeys(HEALTHS, 0) | Counter(one.health for one in survey)


class Health:
    """For any thread. It takes copies of streams."""

    def __init__(self, database: Database, registry: Registry, smoothers: Smoothers) -> None:
        self._database, self._registry, self._smoothers = database, registry, smoothers
        self._known: dict[int, tuple[int, str, Vitals]] = {}  # by id, with the readings and settings then
        self._surveying = threading.Lock()
        self._survey: list[Surveyed] = []
        self._good_until = 0.0

    def of(self, stream: Stream, *, load: bool = True) -> Surveyed:
        vitals = self._vitals(stream, load)
        # An agent that sends a minute's readings at a time is not silent in between.
        batched = min(stream.waited, (stream.readings - stream.before_burst - 1) * vitals.usual_gap)
        patience = max(LEAST_PATIENCE, vitals.patience, LATE_BATCHES * batched)
        silent = time.time() - stream.arrived > patience and stream.template.settings["kind"] != "held"
        health = "silent" if silent else vitals.condition
        return Surveyed(stream.name, stream.arrived, health, self._registry.unit(stream), vitals)

    def survey(self) -> list[Surveyed]:
        """Of all streams, in order of name."""
        with self._surveying:
            if (started := time.monotonic()) >= self._good_until:
                found = {
                    stream.id: self.of(stream, load=time.monotonic() < started + LOADING_SECONDS)
                    for stream in self._registry.each()
                }
                for gone in self._known.copy().keys() - found.keys():
                    del self._known[gone]
                self._survey, took = list(found.values()), time.monotonic() - started
                self._good_until = started + REUSE * took * (took > QUICK_SECONDS)
            return self._survey

    def _vitals(self, stream: Stream, load: bool) -> Vitals:
        known = self._known.get(stream.id)
        if known and known[:2] == (stream.readings, stream.template.text):
            return known[2]
        rows = unpack(stream.tail)
        if stream.filed and not stream.vitals:
            with self._database.reading() as db:
                rows = joined(history.arrivals(db, stream, stream.readings - RECALLED_ROWS))
        description = self._smoothers.describe(stream, load=load) if len(rows) else None
        vitals = advanced(stream.vitals, rows, description)[0]
        if description or not len(rows):
            self._known[stream.id] = stream.readings, stream.template.text, vitals
        elif known and known[0] > stream.filed:
            vitals = vitals._replace(kind=known[2].kind, noise=known[2].noise, condition=known[2].condition)
        return vitals
