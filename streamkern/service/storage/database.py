"""The data folder: its lock, its format version and its connections."""

import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from streamkern.service.storage import row_layouts
from streamkern.service.storage.reserve import Reserve
from streamkern.stored.migration import DATABASE_STEPS, VERSION, VERSION_1_VIEWS

FILE = "streamkern.db"
APPLICATION = int.from_bytes(b"skrn")
PAGE = 16384
_PATIENCE = 5.0  # seconds, with a lock that another program holds


class Database:
    """Owns a folder. `writer` is for one thread at a time; `reading()` serves any."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path = folder / FILE
        self._idle_readers: deque[sqlite3.Connection] = deque()
        with ExitStack() as opened:
            try:
                _lock(opened.enter_context(closing(_connect(folder / "lock", timeout=0))), folder)
                self.reserve = Reserve(folder)
                self.reserve.spend_if_short()
                _make_private(self.path)
                self.writer = opened.enter_context(closing(_connect(self.path)))
                self._set_up()
            except sqlite3.Error as error:
                raise OSError(f"cannot open {self.path}: {error}") from None
            self._opened = opened.pop_all()
        self.identity: str = self.writer.execute("SELECT id FROM identity").fetchone()[0]

    @contextmanager
    def transaction(self, *, freeing: bool = False) -> Iterator[sqlite3.Connection]:
        """All on disk when the block ends, or none of it if it raises. `freeing` may use the reserve."""
        if freeing:
            self.reserve.spend_if_short()
        elif self.reserve.spent:
            self.reserve.restore(self._unused_pages() * PAGE)
        try:
            self.writer.execute("BEGIN IMMEDIATE")
            with self.writer:
                yield self.writer
        except sqlite3.OperationalError:
            self.reserve.spend_if_short()
            raise

    def shrink(self) -> bool:
        """Give some unused pages back to the disk, and at last the log's. Returns whether to go on."""
        self.reserve.spend_if_short()
        before = self._unused_pages()
        self.writer.executescript(f"PRAGMA incremental_vacuum({max(self.reserve.size // PAGE // 8, 1)})")
        if self._unused_pages() < before:
            return True
        try:  # a backup may be reading, and readings must not wait for it
            self.writer.executescript("PRAGMA busy_timeout = 50; PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.writer.execute(f"PRAGMA busy_timeout = {int(_PATIENCE * 1000)}")
        return False

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A view of what was committed, which stays the same for the whole block."""
        try:
            connection = self._idle_readers.pop()
        except IndexError:
            connection = _connect(self.path)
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

    def _unused_pages(self) -> int:
        return int(self.writer.execute("PRAGMA freelist_count").fetchone()[0])

    def _set_up(self) -> None:
        if (version := _version(self.writer, self.path)) is None:
            self.writer.executescript(f"PRAGMA page_size = {PAGE}; PRAGMA auto_vacuum = INCREMENTAL")
        self.writer.executescript(
            f"""
            PRAGMA journal_mode = WAL;
            PRAGMA journal_size_limit = {64 * 2**20};
            PRAGMA wal_autocheckpoint = {max(self.reserve.size // PAGE // 2, 1)};
            PRAGMA synchronous = FULL;
            PRAGMA fullfsync = ON;
            PRAGMA secure_delete = FAST;
            PRAGMA cache_size = -16384;
            """
        )
        if version is None:
            self._become_present(files(__package__).joinpath("schema.sql").read_text("utf-8"))
        elif version < VERSION:
            self._become_present("".join(DATABASE_STEPS.get(step, "") for step in range(version, VERSION)))
        row_layouts.register(self.writer)
        if self.reserve.spent:
            with suppress(sqlite3.OperationalError):  # the disk is full
                self.reserve.restore(self._unused_pages() * PAGE)

    def _become_present(self, statements: str) -> None:
        """Make or upgrade the tables, wholly or not at all."""
        stamp = f"PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {VERSION};"
        self.writer.executescript(f"BEGIN; {statements} {stamp} COMMIT;")


@contextmanager
def snapshot(folder: Path) -> Iterator[sqlite3.Connection]:
    """The database as it is now, whether or not a service is running on it. Nothing is changed."""
    if not (path := folder / FILE).is_file():
        raise ValueError(f"there is no {path}; name the service's folder with --data")
    try:
        address = f"{path.resolve().as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, isolation_level=None, uri=True)) as db:
            if _version(db, path) == 1:
                db.executescript(VERSION_1_VIEWS)
            db.execute("BEGIN")
            yield db
    except sqlite3.Error as error:
        raise OSError(f"cannot read {path}: {error}") from None


def _version(db: sqlite3.Connection, path: Path) -> int | None:
    """None for an empty database."""
    application, version, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION:
        raise ValueError(f"{path} is not a streamkern database")
    if tables and not 0 < version <= VERSION:
        raise ValueError(f"{path} has format version {version}; this streamkern reads up to {VERSION}")
    return version if tables else None


def _make_private(path: Path) -> None:
    """SQLite gives its other files the database's mode. A group that was let in on purpose stays in."""
    if not path.exists():
        path.touch(0o600)
    for file in path.parent.glob(f"{FILE}*"):
        if file.stat().st_mode & 0o007:
            with suppress(PermissionError):  # it is another user's
                file.chmod(0o600)


def _connect(path: Path, timeout: float = _PATIENCE) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)


def _lock(connection: sqlite3.Connection, folder: Path) -> None:
    """Hold SQLite's own lock on an empty file, which the system lets go however the process ends."""
    try:
        connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise OSError(f"{folder} is in use by another streamkern service") from None
        raise
