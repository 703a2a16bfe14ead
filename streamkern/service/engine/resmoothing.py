"""Works a curve out again from the stored readings: two-sided, or with settings that are only tried."""

import bisect
import itertools
import sqlite3
from collections.abc import Iterator

from streamkern.declarations.times import FARTHEST
from streamkern.service.engine import history
from streamkern.service.engine.history import Position
from streamkern.service.engine.registry import Stream
from streamkern.service.engine.smoothers import feed
from streamkern.service.engine.templates import Template
from streamkern.service.formats.records import ROW, Rows, joined, pack, take
from streamkern.service.limits import Refusal
from streamkern.service.storage import chunks

# In seconds of work. A short history is smoothed whole; of a long one, a margin on each side.
WHOLE_SECONDS, MARGIN_SECONDS, CHART_SECONDS = 0.25, 0.05, 10.0


class Resmoothing:
    def __init__(
        self, db: sqlite3.Connection, stream: Stream, template: Template, lag: int | str, oldest: int
    ) -> None:
        self._db, self._stream, self._template, self._oldest = db, stream, template, oldest
        self._settings = template.settings.changed({"lag": lag})
        sizes = chunks.sizes(db, stream.id)
        self._starts = [time for time, _ in sizes]
        self._counts = [0, *itertools.accumulate(size for _, size in sizes)]  # of the rows before each chunk
        rows, self._whole = (
            self._counts[-1] + len(stream.tail) // ROW.itemsize,
            template.rows_in(WHOLE_SECONDS),
        )
        self._margin = rows + 1 if rows <= self._whole else template.rows_in(MARGIN_SECONDS)

    def page(self, start: Position, until: int, limit: int) -> tuple[Rows, Position | None]:
        wanted, following = history.page(self._db, self._stream, start, until, limit)
        if len(wanted) == 0:
            return wanted, following
        before = self._before(start)
        after, _ = history.page(self._db, self._stream, following or Position(until), FARTHEST, self._margin)
        smoother = self._settings.build()
        found = feed(smoother, joined([before, wanted, after]))
        return pack(found if len(found) else smoother.flush())[len(before) :][: len(wanted)], following

    def chart(self, since: int, until: int, buckets: int) -> Rows:
        most = self._template.rows_in(CHART_SECONDS)
        if self._rows_before(until) - self._rows_before(since) > most:
            raise Refusal(422, f"up to {most:,} readings are smoothed again at once; ask for a shorter range")
        width = history.bucket_width(self._db, self._stream, since, until, buckets)
        return history.thinned(self._pages(Position(since), until), width, buckets)

    def _pages(self, start: Position | None, until: int) -> Iterator[Rows]:
        while start:
            rows, start = self.page(start, until, self._whole)
            yield rows

    def _rows_before(self, time: int) -> int:
        return self._counts[bisect.bisect_left(self._starts, time)]

    def _before(self, start: Position) -> Rows:
        chunk = bisect.bisect_left(self._counts, self._rows_before(start.time) - self._margin) - 2
        first = Position(max(self._starts[chunk] if chunk > 0 else -FARTHEST, self._oldest))
        most = 2 * self._margin + 4 * chunks.MOST_ROWS
        rows, numbers = history.numbered(self._db, self._stream, first, start.time + 1, most)
        return take(rows, (rows["time"] < start.time) | (numbers < start.number))
