"""Where bytes come from: a file, a pipe or device, or a file that grows."""

import gzip
import itertools
import os
import queue
import stat
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, NamedTuple

from streamkern.logs.options import LogError, PathLike

BLOCK_BYTES = 2 << 20
POLL_SECONDS = 0.02
_PROBE_BYTES = 16 << 10
_GZIP = b"\x1f\x8b"
Note = Callable[[str], None]


class Piece(NamedTuple):
    """Some bytes and when they arrived, in epoch nanoseconds. No bytes means: nothing more for now."""

    data: bytes
    arrived: int = 0


class Source:
    """One input. `live` ones can be read only once, and end when `stop` is set."""

    def __init__(self, path: PathLike, stop: threading.Event, *, follow: bool = False) -> None:
        self.path = None if path == "-" else Path(path)
        self.name = "standard input" if self.path is None else str(path)
        status = os.fstat(0) if self.path is None else self.path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise LogError(f"{self.name} is a folder; name the logs in it")
        self.identity = (status.st_dev, status.st_ino)
        self._is_file = self.path is not None and stat.S_ISREG(status.st_mode)
        self.follow = follow and self._is_file
        self.live = self.follow or not self._is_file
        self.size, self.position, self.stop, self.packed = status.st_size, 0, stop, False
        self.taken = 0  # of the unpacked bytes
        self.thin = 0  # if not 0: after so many bytes, some lines here and there are enough

    def files(self, note: Note) -> Iterator[Iterator[Piece]]:
        """The content, unpacked: once, or once for each file that takes a followed name."""
        if self.path is None or not self._is_file:
            yield self._piped(note)
            return
        while True:
            with self.path.open("rb") as file:
                yield self._probed(file) if self.thin else self._read(file, self.path, note)
            if not self.follow or self.stop.is_set():
                return

    def _read(self, file: BufferedReader, path: Path, note: Note) -> Iterator[Piece]:
        tail, replaced, content = b"", False, self._unpacked(file, BLOCK_BYTES, note)
        while not (self.follow and (self.stop.is_set() or _rewritten(file, tail))):
            if data := next(content):
                self.position, tail = file.tell(), (tail + data[-64:])[-64:] * (not self.packed)
                self.taken += len(data)
                yield Piece(data, time.time_ns())
            elif replaced or not self.follow:
                return
            else:
                yield Piece(b"")
                self.stop.wait(POLL_SECONDS)
                replaced = _replaced(file, path)  # one more read takes the old file's last lines

    def _probed(self, file: BufferedReader) -> Iterator[Piece]:
        """The whole lines of the start, and of short stretches from there to the end."""
        self.packed = file.peek(2).startswith(_GZIP)
        content = gzip.GzipFile(fileobj=file) if self.packed else file
        with suppress(EOFError, gzip.BadGzipFile, zlib.error):
            data = content.read(self.thin)
            while data:
                yield from (Piece(data[: data.rfind(b"\n") + 1 or None]), Piece(b""))
                step = self.size // (64 if data.count(b"\n") > 8 else 8)  # each stretch costs by the column
                room = max(0, self.size - content.tell() - _PROBE_BYTES)
                content.seek(self.size // 8 if self.packed else min(step, room), os.SEEK_CUR)
                data = content.read(_PROBE_BYTES).partition(b"\n")[2]

    def _piped(self, note: Note) -> Iterator[Piece]:
        # A thread reads, so that lines are stamped as they come and waiting can be given up.
        pieces: queue.Queue[Piece | Exception] = queue.Queue(maxsize=256)
        threading.Thread(target=self._pump, args=(pieces, note), daemon=True).start()
        while not self.stop.is_set():
            if pieces.empty():
                yield Piece(b"")
            try:
                piece = pieces.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if isinstance(piece, Exception):
                raise piece
            if not piece.data:
                return
            yield piece
        waiting = (pieces.get() for _ in range(pieces.qsize()))
        yield from (piece for piece in waiting if isinstance(piece, Piece))

    def _pump(self, pieces: queue.Queue[Piece | Exception], note: Note) -> None:
        try:
            with open(self.path or 0, "rb", closefd=self.path is not None) as file:
                for data in iter(self._unpacked(file, 1 << 16, note).__next__, b""):
                    pieces.put(Piece(data, time.time_ns()))
            pieces.put(Piece(b""))
        except (OSError, LogError) as error:
            pieces.put(error)

    def _unpacked(self, file: BufferedReader, size: int, note: Note) -> Iterator[bytes]:
        """What there is to read, at each call."""
        self.packed = file.peek(2).startswith(_GZIP)
        content = gzip.GzipFile(fileobj=file) if self.packed else file
        try:
            while True:
                yield content.read1(size)
        except (gzip.BadGzipFile, zlib.error) as error:
            raise LogError(f"the gzip data is damaged ({error})") from None
        except EOFError:
            note("the gzip data ends early; what it holds was read")
        yield from itertools.repeat(b"")


def _replaced(file: BinaryIO, path: Path) -> bool:
    """Whether the logger has moved on to a new file of this name."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return False
    return status.st_size > 0 and not os.path.samestat(status, os.fstat(file.fileno()))


def _rewritten(file: BinaryIO, tail: bytes) -> bool:
    """Whether the file was emptied in place: the bytes last read are no longer there."""
    return os.pread(file.fileno(), len(tail), file.tell() - len(tail)) != tail
