"""What the service accepts, and how it says no. docs/service.md states these figures."""

MIB = 2**20

BODY_BYTES = 16 * MIB  # of a request, also once unpacked, or of a WebSocket message
HEADER_BYTES = MIB // 8
HEADER_SECONDS = 10
BODY_SECONDS = 60
OPEN_FILES = 65_536
BATCH_READINGS = 250_000
NAME_LENGTH = 1024
KEY_LENGTH = 255
STREAMS = 1_000_000
PAGE = 100_000
FORECAST_ROWS, USUAL_FORECAST_ROWS = 10_000, 500
MQTT_PAYLOAD_BYTES = MIB // 4
MQTT_FIELDS = 1000

# Past these the service is overloaded.
RECEIVING_BYTES = 128 * MIB
QUEUED_READINGS = 1_000_000
QUEUED_REQUESTS = 10_000
BACKLOG_READINGS = 500_000  # owed to one live reader


class Refusal(Exception):
    """A request that changed nothing, with the HTTP status that says why."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status

    @property
    def passing(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status in (429, 503)
