"""Sends a log's readings elsewhere to be smoothed."""

from collections.abc import Callable

from streamkern.logs.names import counted
from streamkern.logs.options import LogError
from streamkern.logs.reader import Reader
from streamkern.logs.readings import Readings, StreamNames, in_batches
from streamkern.logs.replay.flow import in_thread, paced
from streamkern.logs.replay.plan import Plan


class Forward:
    """Runs like a `Replay`, but hands each batch of readings to `send`."""

    def __init__(self, plan: Plan, send: Callable[[Readings], None]) -> None:
        self.reader = Reader(plan.logs, plan.reading)
        self._speed, self._send = plan.speed, send
        self._names = StreamNames()
        self._sent = 0

    def run(self, on_batch: Callable[[], None] = lambda: None) -> None:
        reader = self.reader
        batches = paced(in_batches(reader), reader, self._speed) if self._speed else in_batches(reader)
        with in_thread(batches, reader.stop) as all_rows:
            for rows in all_rows:
                if not len(rows):
                    continue
                if not reader.clock.calendar:
                    raise LogError(
                        "--to needs dates, and this log has none; --time now stamps lines as they are read"
                    )
                readings = self._names.readings(rows, calendar=True)
                self._send(readings)
                self._sent += len(readings.codes)
                on_batch()

    def summary(self) -> list[str]:
        sent = f"sent {counted(self._sent, 'reading')} of {counted(len(self._names.names), 'stream')}"
        return [*self.reader.remarks.lines(), sent]
