"""Files that appear whole or not at all, and never in place of an input."""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from streamkern.logs.formats.sources import Source
from streamkern.logs.options import LogError


def is_device(path: Path) -> bool:
    """Whether it is /dev/null, a named pipe or the like, which is written to and not replaced."""
    return path.exists() and not path.is_dir() and (not path.is_file() or path.parent == Path("/dev"))


def check_targets(targets: Mapping[str, Path | None], sources: Sequence[Source]) -> None:
    """Refuse targets, given by option, that are inputs or each other."""
    inputs = {source.identity for source in sources}
    taken: dict[Path, str] = {}
    for option, path in targets.items():
        if path is None:
            continue
        if path.is_dir():
            raise LogError(f"{option}: {path} is a folder")
        if path.exists() and _identity(path.stat()) in inputs:
            raise LogError(f"{option}: {path} is an input; choose another name")
        if (other := taken.setdefault(path.resolve(), option)) != option:
            raise LogError(f"{other} and {option} name the same file")
    if targets["-o"] is None and _identity(os.fstat(1)) in inputs:
        raise LogError("standard output is redirected to an input; choose another name")


def _identity(status: os.stat_result) -> tuple[int, int] | None:
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


@contextmanager
def sole_use(state: Path) -> Iterator[None]:
    """Two runs on one state would each save it without the other's readings."""
    from filelock import FileLock, Timeout

    target = state.resolve()
    if not target.parent.is_dir():
        raise LogError(f"--state: there is no folder {state.parent}")
    lock = FileLock(target.with_name(f".{target.name[:100]}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise LogError(f"--state: {state} is in use by another run") from None
    try:
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def whole_file(path: Path, *, durable: bool = False, rescue: bool = False) -> Iterator[BinaryIO]:
    """Write beside `path`, and rename at the end. `rescue` keeps what a failed run wrote, as NAME.partial."""
    target = path.resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(target)
    except Exception as error:
        kept = target.with_name(target.name + ".partial")
        if rescue and draft.stat().st_size and not kept.exists():
            draft.replace(kept)
            error.add_note(f"the estimates so far are in {kept}")
        raise
    finally:
        draft.unlink(missing_ok=True)
