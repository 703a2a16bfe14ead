"""Where bytes come from: a file, a pipe or device, or a file that grows."""

import itertools
import os
import queue
import stat
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from streamkern.logs.options import LogError, PathLike

BLOCK_BYTES = 2 << 20
POLL_SECONDS = 0.02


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
        self.size = status.st_size
        self.position = 0
        self.stop = stop

    def files(self, note: Callable[[str], None]) -> Iterator[Iterator[Piece]]:
        """The content, unpacked: once, or once for each file that takes a followed name."""
        if self.path is None or not self._is_file:
            yield _unpacked(self._piped(), note)
            return
        while True:
            with self.path.open("rb", buffering=0) as file:
                yield _unpacked(self._read(file, self.path), note)
            if not self.follow or self.stop.is_set():
                return

    def _read(self, file: BinaryIO, path: Path) -> Iterator[Piece]:
        tail, replaced = b"", False
        while not (self.follow and (self.stop.is_set() or _rewritten(file, tail))):
            if data := file.read(BLOCK_BYTES):
                self.position, tail = file.tell(), (tail + data[-64:])[-64:]
                yield Piece(data, time.time_ns())
            elif replaced or not self.follow:
                return
            else:
                yield Piece(b"")
                self.stop.wait(POLL_SECONDS)
                replaced = _replaced(file, path)  # one more read takes the old file's last lines

    def _piped(self) -> Iterator[Piece]:
        # A thread reads, so that lines are stamped as they come and waiting can be given up.
        pieces: queue.Queue[Piece | OSError] = queue.Queue(maxsize=256)
        threading.Thread(target=self._pump, args=(pieces,), daemon=True).start()
        while not self.stop.is_set():
            if pieces.empty():
                yield Piece(b"")
            try:
                piece = pieces.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if isinstance(piece, OSError):
                raise piece
            if not piece.data:
                return
            yield piece
        waiting = (pieces.get() for _ in range(pieces.qsize()))
        yield from (piece for piece in waiting if isinstance(piece, Piece))

    def _pump(self, pieces: queue.Queue[Piece | OSError]) -> None:
        try:
            with open(self.path or 0, "rb", buffering=0, closefd=self.path is not None) as file:
                while data := file.read(1 << 16):
                    pieces.put(Piece(data, time.time_ns()))
            pieces.put(Piece(b""))
        except OSError as error:
            pieces.put(error)


def _replaced(file: BinaryIO, path: Path) -> bool:
    """Whether the logger has moved on to a new file of this name."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return False
    return status.st_size > 0 and not os.path.samestat(status, os.fstat(file.fileno()))


def _rewritten(file: BinaryIO, tail: bytes) -> bool:
    """Whether the file was emptied in place: the bytes last read are no longer there."""
    file.seek(-len(tail), os.SEEK_CUR)
    return file.read(len(tail)) != tail


def _unpacked(pieces: Iterator[Piece], note: Callable[[str], None]) -> Iterator[Piece]:
    first = next((piece for piece in pieces if piece.data), Piece(b""))
    pieces = itertools.chain([first], pieces)
    yield from _gunzipped(pieces, note) if first.data.startswith(b"\x1f\x8b") else pieces


def _gunzipped(pieces: Iterator[Piece], note: Callable[[str], None]) -> Iterator[Piece]:
    member = zlib.decompressobj(wbits=31)
    for data, arrived in pieces:
        if not data:
            yield Piece(b"")
        while data := data.lstrip(b"\0") if member.eof else data:
            if member.eof:
                member = zlib.decompressobj(wbits=31)
            try:
                plain = member.decompress(data, BLOCK_BYTES)
            except zlib.error as error:
                raise LogError(f"the gzip data is damaged ({error})") from None
            data = member.unused_data if member.eof else member.unconsumed_tail
            if plain:
                yield Piece(plain, arrived)
    if not member.eof:
        yield Piece(member.flush())
        note("the gzip data ends early; what it holds was read")
