"""Reads one or more files as one log."""

import itertools
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from streamkern.logs.arranging import Lookahead, bottom_up, by_time, respelt
from streamkern.logs.cells.clocks import LogClock, readable
from streamkern.logs.cells.zones import LocalTime, zone_named
from streamkern.logs.formats.detect import tables
from streamkern.logs.formats.sources import BLOCK_BYTES, Source
from streamkern.logs.formats.table import Chunk, SourceTable
from streamkern.logs.inference.description import Description, KeyWatch, Known, describe
from streamkern.logs.inference.sample import Sample
from streamkern.logs.inference.values import ValueColumns
from streamkern.logs.names import listed
from streamkern.logs.options import LogError, PathLike, ReadOptions
from streamkern.logs.readings import Rows
from streamkern.logs.rows import Converter, Remarks

_SPREAD_ROWS, _SPREAD_PARTS, _SPREAD_FILES = 200, 64, 16  # of a sample, beyond its first chunk


class Reader:
    """Iterate once for the rows. The `description` is known when the first of them has come."""

    description: Description

    def __init__(
        self, paths: Sequence[PathLike], options: ReadOptions, whole: "Reader | None" = None
    ) -> None:
        if not paths:
            raise LogError("name a log to read")
        self.options, self.stop, last = options, threading.Event(), len(paths) - 1
        self.sources = [
            Source(one, self.stop, follow=options.follow and n == last) for n, one in enumerate(paths)
        ]
        self.live = any(source.live for source in self.sources)
        self.known = Known()  # a replay puts its earlier run's here
        self.local_time = LocalTime(zone_named(options.tz)) if options.tz else None
        self.zoned = False  # whether calendar times are UTC, rather than as written
        self.rows = 0
        self.remarks = Remarks()
        self.fixed = True
        self.same_columns = False  # set it for every batch of rows to have `all_columns`
        self.all_columns: list[str] = []
        self._whole = whole or self  # the log that these files are part of
        self._started = False
        self._chunks = Lookahead(iter(()), once=False)

    @property
    def clock(self) -> LogClock:
        return self.description.clock

    @property
    def values(self) -> ValueColumns:
        return self.description.values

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
            why = "".join(f"; {why}" for why in self.remarks.unread.first[:1])
            raise LogError(f"{names}: found no rows of data{why}")
        self.values.check_named()
        if not self.values:
            raise LogError(f"{names}: found no column of numbers among {listed(self.values.names)}")

    def scan(self, sources: Sequence[Source] | None = None, *, thin: int = 0) -> Iterator[Chunk]:
        """Every chunk of the files, read afresh. Nothing of a live source."""
        for source in self.sources if sources is None else sources:
            if source.path is not None and (source.follow or not source.live):
                with suppress(LogError):  # reading it in earnest will say why
                    again = Source(source.path, self.stop)
                    again.thin = thin
                    for table in tables(again, self.options, lambda _: None):
                        yield from table.chunks

    def choices(self) -> list[str]:
        """The description's lines, with the names of the files and the zone."""
        form, time, *others = str(self.description).split("\n")
        zone = f", in {self.local_time.zone}" if self.local_time and self.clock.calendar else ""
        return [f"{listed([source.name for source in self.sources], most=3)}: {form}", time + zone, *others]

    @property
    def progress(self) -> float | None:
        """The share of the bytes that have been read, if their number is known."""
        total = sum(source.size for source in self.sources)
        return None if self.live or not total else sum(source.position for source in self.sources) / total

    def _note(self, text: str, source: Source | None = None) -> None:
        self.remarks.note(f"{source.name}: {text}" if source and len(self.sources) > 1 else text)

    def _read_table(self, source: Source, table: SourceTable) -> Iterator[Rows]:
        unit = "record" if table.kind in ("JSON", "Parquet") else "line"
        place = f"{source.name}, {unit}" if len(self.sources) > 1 else unit
        self._chunks = Lookahead(table.chunks, once=table.held or (source.live and not source.follow))
        names = self.values.names if self._started and not table.corrects else []
        chunks: Iterator[Chunk] = (respelt(chunk, names, table) for chunk in self._chunks)
        for first in chunks:
            if len(first):
                break
            self.remarks.unread.add(place, first.unread, len(first.unread))
        else:
            return
        sample = Sample(table, self._spread(source, table, first), self.options, self._look)
        converter, watch = self._prepare(sample), KeyWatch(self.description, sample)
        rows = Rows(first, np.empty(0), [], first.lines[:0], {}, table)
        for chunk in self._in_order(itertools.chain([first], chunks), source):
            if not len(chunk):
                self.remarks.unread.add(place, chunk.unread, len(chunk.unread))
                if len(rows) and source.live:  # no rows means: nothing more for now
                    yield (rows := replace(rows.take(slice(0)), keys=[]))
                continue
            watch.check(chunk)
            if len(rows := converter.convert(chunk, place)):
                self.rows += len(rows)
                self.known.clock_count = self.clock.count
                self.known.date_order = self.clock.dates.order if self.clock.dates else None
                yield rows

    def _spread(self, source: Source, table: SourceTable, first: Chunk) -> Chunk:
        """The first chunk, and rows from all over the log, in which a second sensor may show."""
        if self._started or self._whole is not self or len(first.columns) < 3 or not table.patient:
            return first
        others = self.sources[self.sources.index(source) + 1 :]
        rest = self.scan(others[:: -(-len(others) // _SPREAD_FILES) or 1], thin=BLOCK_BYTES)
        if self._chunks.once:
            rest = itertools.chain(self._chunks.peek(16, 0), rest)
        elif not (table.whole or self.options.by):
            own = self.scan([source], thin=source.taken)
            later = (one.part(slice(np.sum(one.lines <= first.lines[-1]), None)) for one in own)
            rest = itertools.chain(later, rest)
        parts = [first]
        for chunk in (respelt(one, list(first.columns), table) for one in rest if len(one)):
            if not table.fixed or list(chunk.columns) == list(first.columns):
                some = chunk.part(slice(-_SPREAD_ROWS, None))
                parts.append(Chunk({name: some[name] for name in first.columns}, some.lines))
            if len(parts) > 2 * _SPREAD_PARTS:
                del parts[1::2]
        return Chunk.joined(parts) if len(parts) > 1 else first

    def _prepare(self, sample: Sample) -> Converter:
        table, rows, known = sample.table, sample.rows, self.known
        earlier = self.clock if self._started and not table.corrects else None
        known.keys = None if table.corrects else known.keys
        found = describe(sample, known, earlier)
        clock, values = found.clock, found.values
        if earlier and (clock.calendar != earlier.calendar or bool(clock.columns) != bool(earlier.columns)):
            raise LogError(f"its time is {clock.description}, but the log before has {earlier.description}")
        if self.local_time:
            self.local_time.latest = known.doubled_hour
        clock.count, known.keys = known.clock_count, found.keys
        if clock.dates:
            clock.dates.order = clock.dates.order or known.date_order
        if values.awaited and not self.live and not earlier:  # a mistyped name is refused before any output
            for chunk in itertools.takewhile(lambda _: values.awaited, self._whole.scan()):
                values.admit(chunk)
            values.check_named()
        if earlier:
            found.form, found.bearings = self.description.form, found.bearings | self.description.bearings
        else:
            times, zoned = clock.read(rows.part(slice(2000)), trial=True)
            if zoned is not None:
                self.zoned = bool(self.local_time or 2 * zoned.sum() > readable(times).sum())
        if self.same_columns:
            self._fix_columns(values, table, rows)
        self.description, self._started, self.fixed = found, True, self.fixed and table.fixed
        table.sparse = not self.same_columns and (table.sparse or (table.by_topic and bool(found.keys)))
        return Converter(table, found, self.remarks, self.local_time, self.zoned, self.live)

    def _in_order(self, chunks: Iterator[Chunk], source: Source) -> Iterator[Chunk]:
        if (order := self.description.order) == "rising":
            return chunks
        state = "the newest row is first" if order == "falling" else "the rows are in no order"
        if source.follow:
            raise LogError(f"{state}, so it cannot be followed")
        self._note(f"{state}, so they were taken in the order of their times", source)
        whole = list(chunks)
        if order == "falling":
            return bottom_up(whole)
        return by_time(whole, np.concatenate([self.clock.read(one)[0] for one in whole if len(one)]))

    def _fix_columns(self, values: ValueColumns, table: SourceTable, rows: Chunk) -> None:
        """Find every column now, since a table that is being written cannot gain one."""
        if not self.all_columns and (not table.fixed or len(self.sources) > 1 or values.undecided):
            for chunk in filter(len, self.scan()):
                values.admit(respelt(chunk, values.names, table))
        kept = list(self.values if self.all_columns else values)
        self.all_columns = self.all_columns or values.names.copy()
        values.fix(self.all_columns, kept, rows, self._note)

    def _look(self, current: Chunk) -> Iterator[Chunk]:
        """The chunks that may settle an ambiguity: whole files, and what of a pipe can be waited for."""
        yield current
        yield from self._whole.scan()
        yield from self._chunks.peek(128, 2)

    def _sort_by_first_time(self) -> None:
        """A shell lists log.10 before log.2, and rotated logs newest first."""
        firsts = {source: self._first_time(source) for source in self.sources}
        if None not in firsts.values():
            self.sources = sorted(firsts, key=lambda source: firsts[source] or 0)
        if self.sources != list(firsts):
            self._note("the files were taken in the order of their times")

    def _first_time(self, source: Source) -> int | None:
        alone = Reader([source.name], self.options, self)
        alone.known.date_order = self.known.date_order
        try:
            first = next(iter(alone)).times[0]
        except (LogError, StopIteration):
            return None  # reading it in earnest will say why
        self.known.date_order = alone.known.date_order or self.known.date_order
        return int(first) if alone.clock.calendar else None
