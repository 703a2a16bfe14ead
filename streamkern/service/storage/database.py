"""The data folder: its lock, its format version and its connections."""

import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.resources import files
from pathlib import Path

from streamkern.service.storage import row_layouts
from streamkern.stored.migration import DATABASE_STEPS, VERSION

FILE = "streamkern.db"
APPLICATION = int.from_bytes(b"skrn")


class Database:
    """Owns a folder. `writer` is for one thread at a time; `reading()` serves any."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path = folder / FILE
        self._idle_readers: deque[sqlite3.Connection] = deque()
        with ExitStack() as opened:
            try:
                _lock(opened.enter_context(closing(_connect(folder / "lock", timeout=0))), folder)
                self.writer = opened.enter_context(closing(_connect(self.path)))
                self._set_up()
            except sqlite3.Error as error:
                raise OSError(f"cannot open {self.path}: {error}") from None
            self._opened = opened.pop_all()
        self.identity: str = self.writer.execute("SELECT id FROM identity").fetchone()[0]

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All on disk when the block ends, or none of it if it raises."""
        self.writer.execute("BEGIN IMMEDIATE")
        with self.writer:
            yield self.writer

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A view of what was committed, which stays the same for the whole block."""
        try:
            connection = self._idle_readers.pop()
        except IndexError:
            connection = _connect(self.path)
            connection.create_function("casefold", 1, str.casefold, deterministic=True)
        connection.execute("BEGIN")
        try:
            yield connection
        finally:
            connection.rollback()
            self._idle_readers.append(connection)

    def close(self) -> None:
        while self._idle_readers:
            self._idle_readers.pop().close()
        self._opened.close()

    def _set_up(self) -> None:
        application, version, tables = self.writer.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != APPLICATION:
            raise ValueError(f"{self.path} is not a streamkern database")
        if tables and not 0 < version <= VERSION:
            raise ValueError(
                f"{self.path} has format version {version}; this streamkern reads up to {VERSION}"
            )
        self.writer.executescript(
            f"""
            PRAGMA page_size = 16384;
            PRAGMA journal_mode = WAL;
            PRAGMA journal_size_limit = {64 * 2**20};
            PRAGMA synchronous = FULL;
            PRAGMA fullfsync = ON;
            PRAGMA secure_delete = FAST;
            PRAGMA cache_size = -16384;
            """
        )
        if not tables:
            self._become_present(files(__package__).joinpath("schema.sql").read_text("utf-8"))
        elif version < VERSION:
            self._become_present("".join(DATABASE_STEPS.get(step, "") for step in range(version, VERSION)))
        row_layouts.register(self.writer)

    def _become_present(self, statements: str) -> None:
        """Make or upgrade the tables, wholly or not at all."""
        stamp = f"PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {VERSION};"
        self.writer.executescript(f"BEGIN; {statements} {stamp} COMMIT;")


def _connect(path: Path, timeout: float = 5.0) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)


def _lock(connection: sqlite3.Connection, folder: Path) -> None:
    """Hold SQLite's own lock on an empty file, which the system lets go however the process ends."""
    try:
        connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise OSError(f"{folder} is in use by another streamkern service") from None
        raise
