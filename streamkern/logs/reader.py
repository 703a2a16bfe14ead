"""Reads one or more files as one log."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from streamkern.logs.arranging import Lookahead, bottom_up, is_newest_first, respelt
from streamkern.logs.cells.clocks import ArrivalClock, DateClock, LogClock, readable
from streamkern.logs.cells.zones import LocalTime, zone_named
from streamkern.logs.columns import SAMPLE_ROWS, ColumnRoles
from streamkern.logs.formats.detect import tables
from streamkern.logs.formats.sources import Source
from streamkern.logs.formats.table import Chunk, SourceTable
from streamkern.logs.names import listed
from streamkern.logs.options import LogError, PathLike, ReadOptions
from streamkern.logs.rows import Converter, Problems, Rows, resolving


class Reader:
    """Iterate once for the rows. What was chosen is known when the first of them has come."""

    clock: LogClock
    columns: ColumnRoles

    def __init__(
        self,
        paths: Sequence[PathLike],
        options: ReadOptions,
        *,
        same_columns: bool = False,
        whole: "Reader | None" = None,
    ) -> None:
        if not paths:
            raise LogError("name a log to read")
        self.options = options
        self.stop = threading.Event()
        last = len(paths) - 1
        self.sources = [
            Source(path, self.stop, follow=options.follow and n == last) for n, path in enumerate(paths)
        ]
        self.live = any(source.live for source in self.sources)
        self.local_time = LocalTime(zone_named(options.tz)) if options.tz else None
        self.zoned = False  # whether calendar times are UTC, rather than as written
        self.kind = ""
        self.rows = 0
        self.notes: list[str] = []
        self.unread = Problems()
        self.bad_cells = Problems()
        self.clock_count = 0  # to start from, as saved by an earlier run
        self.date_order: str | None = None
        self.fixed = True
        self.all_columns: list[str] = []  # with `same_columns`, those that every batch of rows has
        self._same_columns = same_columns
        self._whole = whole or self  # the log that these files are part of
        self._started = False
        self._chunks = Lookahead(iter(()), is_pipe=False)

    def __iter__(self) -> Iterator[Rows]:
        if len(self.sources) > 1 and not self.live:
            self._sort_by_first_time()
        for source in self.sources:
            try:
                for table in tables(source, self.options, partial(self._note, source=source)):
                    yield from self._read_table(source, table)
            except LogError as error:
                raise LogError(f"{source.name}: {error}") from None
        if self.stop.is_set():
            return
        names = listed([source.name for source in self.sources])
        if not self.rows:
            raise LogError(
                f"{names}: found no rows of data" + "".join(f"; {why}" for why in self.unread.first[:1])
            )
        self.columns.check_named()
        if not self.columns.values:
            raise LogError(f"{names}: found no column of numbers among {listed(self.columns.names)}")

    def scan(self) -> Iterator[Chunk]:
        """Every chunk of the files, read afresh. Nothing of a live source."""
        for source in self.sources:
            if source.path is not None and (source.follow or not source.live):
                for table in tables(Source(source.path, self.stop), self.options, lambda _: None):
                    yield from table.chunks

    def choices(self) -> list[str]:
        """What was taken for time, keys and values."""
        clock, columns = self.clock, self.columns
        zone = f"in {self.local_time.zone}" if self.local_time and clock.calendar else None
        lines = [
            f"{listed([source.name for source in self.sources], most=3)}: {self.kind}",
            "time: " + ", ".join(filter(None, [clock.description, clock.date_order, zone])),
            f"values: {listed(list(columns.values))}" + (f", by {listed(columns.by)}" if columns.by else ""),
        ]
        return lines + [f"left out as counters, labels or clocks: {listed(columns.passed_over)}"] * bool(
            columns.passed_over
        )

    @property
    def progress(self) -> float | None:
        """The share of the bytes that have been read, if their number is known."""
        total = sum(source.size for source in self.sources)
        return None if self.live or not total else sum(source.position for source in self.sources) / total

    def remarks(self) -> list[str]:
        """Lines that were left out, cells taken as missing, and the notes."""
        lost = self.unread.report("line", "not read")
        return lost + self.bad_cells.report("cell", "not a number, so taken as missing") + self.notes

    def _note(self, text: str, source: Source | None = None) -> None:
        text = f"{source.name}: {text}" if source and len(self.sources) > 1 else text
        if text not in self.notes:
            self.notes.append(text)

    def _read_table(self, source: Source, table: SourceTable) -> Iterator[Rows]:
        unit = "record" if table.kind in ("JSON", "Parquet") else "line"
        place = f"{source.name}, {unit}" if len(self.sources) > 1 else unit
        self._chunks = Lookahead(table.chunks, is_pipe=source.live and not source.follow)
        earlier = self.columns.names if self._started and not table.corrects else []
        chunks: Iterator[Chunk] = (respelt(chunk, earlier, table) for chunk in self._chunks)
        for first in chunks:
            if len(first):
                break
            self.unread.add(place, first.unread, len(first.unread))
        else:
            return
        converter = self._prepare(table, first)
        chunks = itertools.chain([first], chunks)
        if is_newest_first(self.clock, first, self.columns.by, patient=table.patient):
            if source.follow:
                raise LogError("its newest row is first, so it cannot be followed")
            self._note("the newest row is first, so the rows were taken from the bottom up", source)
            chunks = bottom_up(list(chunks))
        for chunk in chunks:
            if not len(chunk):
                self.unread.add(place, chunk.unread, len(chunk.unread))
                continue
            converter.scan = partial(self._look, chunk)
            if len(rows := converter.convert(chunk, place, self.unread, self.bad_cells)):
                if not self.rows:
                    self.notes += rows.likely_codes()
                self.rows += len(rows)
                yield rows

    def _prepare(self, table: SourceTable, first: Chunk) -> Converter:
        look = partial(self._look, first)
        earlier = self.clock if self._started and not table.corrects else None
        columns = ColumnRoles(table, first, self.options)
        if self.options.stamps_arrival:
            clock: LogClock = ArrivalClock(
                lambda lines: table.arrivals.of(lines) if table.arrivals else lines
            )
        else:
            clock = resolving(partial(columns.choose_clock, earlier), first, look)
        if earlier and (clock.calendar != earlier.calendar or bool(clock.columns) != bool(earlier.columns)):
            raise LogError(
                f"its time is {clock.description}, but the log before it has {earlier.description}"
            )
        clock.count = self.clock.count if self._started else self.clock_count
        if isinstance(clock, DateClock):
            clock.stamps.order = clock.stamps.order or self.date_order
        resolving(partial(columns.admit, first), first, look)
        if columns.awaited and not self.live and not earlier:  # a mistyped name is refused before any output
            for chunk in itertools.takewhile(lambda _: columns.awaited, self._whole.scan()):
                columns.admit(chunk)
            columns.check_named()
        times, zoned = resolving(partial(clock.read, first.head(SAMPLE_ROWS), trial=True), first, look)
        if not earlier:
            self.kind = table.kind
            self.zoned = zoned is not None and bool(self.local_time or zoned[readable(times)].mean() > 0.5)
            if key := columns.likely_key(clock, times):
                names = "seems to name" if table.patient else "may name"
                self._note(
                    f"{key} {names} several sensors, now smoothed as one; split them with --by {key!r}"
                )
        if self._same_columns:
            self._fix_columns(columns, table, first, look)
        self.clock, self.columns, self._started = clock, columns, True
        self.fixed = self.fixed and table.fixed
        return Converter(table, columns, clock, self.local_time, self.zoned, look)

    def _fix_columns(
        self, columns: ColumnRoles, table: SourceTable, first: Chunk, look: Callable[[], Iterator[Chunk]]
    ) -> None:
        """Find every column now, since a table that is being written cannot gain one."""
        table.sparse = False
        if self.all_columns:
            columns.fix(self.all_columns, list(self.columns.values), first, self._note)
            return
        if not table.fixed or len(self.sources) > 1 or columns.undecided:
            for chunk in filter(len, self.scan()):
                chunk = respelt(chunk, columns.names, table)
                resolving(partial(columns.admit, chunk), chunk, look)
        self.all_columns = columns.names.copy()
        columns.fix(self.all_columns, list(columns.values), first, self._note)

    def _look(self, current: Chunk) -> Iterator[Chunk]:
        """The chunks that may settle an ambiguity: whole files, and what of a pipe can be waited for."""
        yield current
        yield from self._whole.scan()
        yield from self._chunks.peek()

    def _sort_by_first_time(self) -> None:
        """A shell lists log.10 before log.2, and rotated logs newest first."""
        firsts = [self._first_time(source) for source in self.sources]
        if None not in firsts:
            ordered = [
                source
                for _, source in sorted(zip(firsts, self.sources, strict=True), key=lambda pair: pair[0] or 0)
            ]
            if ordered != self.sources:
                self._note("the files were taken in the order of their times")
            self.sources = ordered

    def _first_time(self, source: Source) -> int | None:
        alone = Reader([source.name], self.options, whole=self)
        alone.date_order = self.date_order
        try:
            first = next(iter(alone)).times[0]
        except (LogError, StopIteration):
            return None  # reading it in earnest will say why
        self.date_order = alone.clock.date_order or self.date_order
        return int(first) if alone.clock.calendar else None
