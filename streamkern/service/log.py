"""The service's log, which no sender can flood."""

import logging
import time

BURST = 5
PERIOD = 60.0

log = logging.getLogger("streamkern")


class Throttle(logging.Filter):
    """Passes a few records a minute from each line of code, and then says how many it held back."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: dict[tuple[str, int], tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        origin, now = (record.pathname, record.lineno), time.monotonic()
        since, count = self._seen.get(origin, (now, 0))
        if now - since > PERIOD:
            if count > BURST:
                record.msg = f"{record.msg} ({count - BURST} more like this were not logged)"
            since, count = now, 0
        self._seen[origin] = (since, count + 1)
        return count < BURST


def log_to_stderr() -> None:
    """Send our messages, and the warnings of libraries, to standard error."""
    handler = logging.StreamHandler()
    handler.addFilter(Throttle())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=[handler])
    log.setLevel(logging.INFO)
