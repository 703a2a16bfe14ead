"""Room on the disk that is kept for the day it fills. SQLite needs some even to delete."""

import os
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

from streamkern.service.limits import MIB

LARGEST = 32 * MIB


class Reserve:
    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / "reserve"
        self.size = min(LARGEST, shutil.disk_usage(folder).total // 8)
        self.spent = not self._path.exists()

    def spend_if_short(self) -> None:
        if not self.spent and shutil.disk_usage(self._folder).free < self.size:
            self._path.unlink(missing_ok=True)
            self.spent = True

    def restore(self, unused: int) -> None:
        """Raises unless there is room again, counting the bytes that are `unused` inside the database."""
        free, needed = shutil.disk_usage(self._folder).free, self.size + self.size // 8
        if free + unused < needed:
            raise sqlite3.OperationalError("the disk is full; delete streams, or set --retain")
        filling = os.urandom(MIB // 4)  # zeros would take no room where the disk compresses
        with suppress(OSError), self._path.open("wb") as file:
            file.writelines([filling] * ((self.size if free >= needed else free // 2) // len(filling)))
        self.spent = False
