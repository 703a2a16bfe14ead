"""What has gone wrong inside the service. Senders are then told to try again, so they keep their readings."""

import sqlite3
import threading
import time

from streamkern.service.limits import Refusal
from streamkern.service.log import log

UNHEALTHY_SECONDS = 30.0


class Trouble:
    def __init__(self) -> None:
        self.threads: list[threading.Thread] = []  # that must stay alive
        self.damage: str | None = None  # lasts until a restart
        self._latest: tuple[float, str, bool] | None = None  # when, what, and whether a commit shows it over

    def refusal(self, error: Exception) -> Refusal:
        if isinstance(error, Refusal):
            return error
        if is_disk := isinstance(error, sqlite3.OperationalError):
            reason = f"cannot write to the database: {error}"
            log.error("Cannot write to the database: %s", error)
        elif type(error) is sqlite3.DatabaseError:
            reason = self.damage = f"the database is damaged ({error}); restore a backup, and start again"
            log.error("No more readings are taken: %s", reason)
        else:
            reason = "the service failed at a request; its log has the cause"
            log.error("A job failed", exc_info=error)
        self._latest = time.monotonic(), reason, is_disk
        return Refusal(503, reason)

    def committed(self) -> None:
        if self._latest and self._latest[2]:
            self._latest = None

    def reason(self) -> str | None:
        if not all(thread.is_alive() for thread in self.threads):
            return "a thread of the service has stopped"
        latest = self._latest
        return self.damage or (
            latest[1] if latest and time.monotonic() - latest[0] < UNHEALTHY_SECONDS else None
        )
