"""One replay from start to end: reading, smoothing and writing each have a thread."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, BinaryIO

import pyarrow as pa

from streamkern.logs.names import counted, listed
from streamkern.logs.output.files import check_targets, sole_use, whole_file
from streamkern.logs.output.plot import MAX_PANELS, Plot, picture_format
from streamkern.logs.output.report import Report
from streamkern.logs.output.shapes import Records, Wide, long_batch
from streamkern.logs.output.writers import Batch, format_of, writing
from streamkern.logs.reader import Reader
from streamkern.logs.readings import BATCH_READINGS, Readings, Rows, in_batches
from streamkern.logs.replay.flow import batch_size, check_room, gathered, in_thread, paced
from streamkern.logs.replay.parking import RESIDENT
from streamkern.logs.replay.plan import Plan
from streamkern.logs.replay.smoothing import RegularSmoothing, Smoothing
from streamkern.logs.replay.tally import LISTED_STREAMS, StreamSummary, by_status


class Replay:
    """Setting `reader.stop` ends a live replay as if its input had ended."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.reader = Reader(plan.logs, plan.reading)
        self.reader.same_columns = plan.wide
        check_targets({"-o": plan.output, "--plot": plan.plot, "--state": plan.state}, self.reader.sources)
        self._format = format_of(plan.output)
        self._picture = plan.plot and picture_format(plan.plot)
        self._plot = Report() if self._picture == "html" else Plot()
        self.streams: list[StreamSummary] = []  # the first of them, once the output is written
        self._wide: Wide | None = None
        self._written = 0

    def run(self, on_batch: Callable[[], None] = lambda: None) -> None:
        """Files take their place at the end: the output first, and the state only if all went well."""
        plan, reader = self._plan, self.reader
        with ExitStack() as files:
            if plan.state:
                files.enter_context(sole_use(plan.state))
            self._smoothing = (Smoothing if plan.every is None else RegularSmoothing)(plan, reader)
            files.callback(self._smoothing.smoothers.close)
            state = plan.state and files.enter_context(whole_file(plan.state, durable=True))
            picture = plan.plot and files.enter_context(whole_file(plan.plot))
            with (
                in_thread(self._rows(), reader.stop) as rows,
                in_thread(self._batches(rows), reader.stop) as batches,
            ):
                self._write(batches, on_batch)
            pa.default_memory_pool().release_unused()  # saving and drawing need room of their own
            self.streams = self._smoothing.summaries()
            if state:
                state.writelines(self._smoothing.saved())
            if picture:
                self._draw(picture)

    def summary(self) -> list[str]:
        plan, names = self._plan, self._smoothing.names.names
        tally = self._smoothing.tally
        lines = [f"{counted(sum(tally.statuses().values()), 'reading')}: {by_status(tally.statuses())}"]
        lines += [f"  {line}" for stream in self.streams for line in stream.lines()]
        if len(names) > LISTED_STREAMS:
            more = counted(len(names) - LISTED_STREAMS, "more stream")
            lines.append(f"  {more}: {by_status(tally.statuses(LISTED_STREAMS))}")
        lines += self.reader.remarks.lines() + self._hints()
        lines += [
            f"no stream matches {pattern!r}" for pattern in self._smoothing.settings.unmatched() if names
        ]
        if (seen := self._smoothing.seen) and seen.count:
            lines.append(f"passed over {counted(seen.count, 'row')} that had been read before")
        if plan.every is not None:
            lines.append(f"{tally.filled:,} of the series' {self._written:,} rows are filled")
        if plan.lags and plan.state:
            lines.append("the estimates that the lag still owes will come with the next run")
        if self._picture in ("png", "svg") and len(names) > MAX_PANELS:
            lines.append(f"the plot shows the first {MAX_PANELS} streams; a .html one has all")
        if plan.output:
            lines.append(f"wrote {counted(self._written, 'row')} to {plan.output}")
        return lines + ([f"drew {plan.plot}"] if plan.plot else [])

    def _write(self, batches: Iterator[Batch], on_batch: Callable[[], None]) -> None:
        plan = self._plan
        if plan.reading.follow:  # its file is written in place, so open it only once the log proves readable
            batches = itertools.chain([next(batches)], batches)
        how = {"growing": plan.reading.follow, "durable": bool(plan.state), "rescue": self.reader.live}
        with writing(plan.output, **how) as writer:
            for batch in batches:
                writer.write(batch)
                self._written += len(next(iter(batch.values())))
                on_batch()

    def _rows(self) -> Iterator[Rows]:
        seen = self._smoothing.seen
        rows = in_batches(map(seen.unseen, self.reader) if seen else self.reader)
        return paced(rows, self.reader, self._plan.speed) if self._plan.speed else rows

    def _batches(self, all_rows: Iterable[Rows]) -> Iterator[Batch]:
        smoothing, names = self._smoothing, self._smoothing.names.names
        is_paused = False

        def size_of(part: tuple[Rows | None, Readings]) -> int:
            nonlocal is_paused
            is_paused = not len(part[1].codes) or bool(self._plan.speed)
            return len(part[1].codes) or 1

        def enough() -> int:
            return 0 if is_paused or len(names) <= RESIDENT else batch_size(len(names))

        for parts in gathered(self._readings(all_rows), size_of, enough):
            for records in smoothing.feed(Readings.joined([readings for _, readings in parts])):
                yield from self._shaped(records, parts)
        smoothing.settings.check_columns()
        for records in smoothing.finish():
            yield from self._shaped(records, [])
        if self._wide and self._plan.lags:
            yield from self._wide.release()

    def _readings(self, all_rows: Iterable[Rows]) -> Iterator[tuple[Rows | None, Readings]]:
        """With their rows, if those are to be written."""
        count, plan = None, self._plan
        for rows in all_rows:
            if count is None:
                self._begin()
            readings = self._smoothing.names.readings(rows, calendar=self.reader.clock.calendar)
            count = (count or 0) + len(readings.codes)
            if "all" in plan.lags or (plan.wide and plan.lags):
                check_room(count)
            yield rows if plan.wide else None, readings
        if count is None:  # stopped before any reading: there is nothing to put in place of older files
            raise KeyboardInterrupt

    def _begin(self) -> None:
        self._smoothing.begin()
        if self._plan.wide:
            varying = not self.reader.fixed or len(self.reader.sources) > 1
            as_text = varying and self._format == "parquet"
            typed, stamped = self._format not in ("csv", "tsv"), self.reader.options.stamps_arrival
            self._wide = Wide(self.reader.all_columns, typed=typed, as_text=as_text, stamped=stamped)

    def _shaped(self, records: Records, parts: list[tuple[Any, Readings]]) -> Iterator[Batch]:
        if self._picture:
            self._plot.add(records)
        if self._wide is None:
            for start in range(0, max(records.size, 1), BATCH_READINGS):
                some = records.take(slice(start, start + BATCH_READINGS))
                yield long_batch(self._smoothing.names.names, some, zoned=self.reader.zoned)
        elif self._plan.lags:
            self._wide.hold([(rows, readings.codes) for rows, readings in parts], records)
        else:
            yield from self._wide.batches([rows for rows, _ in parts], records)

    def _draw(self, file: BinaryIO) -> None:
        reader, axis = self.reader, ""
        zone = reader.local_time.zone if reader.local_time else None
        if not reader.clock.calendar:
            axis = (
                reader.clock.description
                if reader.clock.columns
                else "seconds"
                if reader.clock.unit
                else "row"
            )
        elif reader.zoned:
            axis = f"time in {zone or 'UTC'}"
        ends = self._smoothing.ahead.ends if self._smoothing.ahead else {}
        names, settings = self._smoothing.names.names, self._smoothing.settings
        if isinstance(self._plot, Plot):
            return self._plot.draw(file, self._picture or "png", names, axis, zone, ends)
        held = {stream.name for stream in self.streams if stream.kind == "held"}
        streams = [
            {
                "name": name,
                "unit": settings.unit(name),
                "wrap": settings.of(name)["wrap"],
                "end": ends.get(code),
            }
            | {"held": "declared" if settings.of(name)["kind"] == "held" else name in held}
            for code, name in enumerate(names)
        ]
        clock = {"calendar": reader.clock.calendar, "zone": getattr(zone, "key", None), "caption": None}
        if not reader.zoned:
            clock |= {"zone": "UTC", "caption": f"Across: {axis}" if axis else "Times as in the log"}
        return self._plot.write(file, streams, self.summary()[:-1], clock)

    def _hints(self) -> list[str]:
        rough, trailing = [], []
        for stream in self.streams:
            settings = self._smoothing.settings.of(stream.name)
            if stream.kind != "level" or not stream.predicted:
                continue
            if stream.is_rough and settings["method"] == "auto" and settings["timescale"] is None:
                rough.append(stream.name)
            elif not settings["lag"] and (stream.trails or "step" in stream.statuses):
                trailing.append(stream.name)
        hints = []
        if rough:
            hints.append(
                f"hint: little noise was found in {listed(rough, most=3)}; --timescale D smooths more"
            )
        if trailing and not (self.reader.options.follow or self._plan.state):
            hints.append(
                f"hint: the curve trails {listed(trailing, most=3)}; --lag all also uses later readings"
            )
        if (
            "reset" in self._smoothing.tally.statuses()
            and self.reader.clock.calendar
            and not self.reader.zoned
        ):
            hints.append("hint: the clock was set back; if summer time ended, give --tz")
        return hints
