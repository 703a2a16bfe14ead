"""Which broker to use, and what to take from it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from paho.mqtt.client import topic_matches_sub

PORTS = {"mqtt": 1883, "tcp": 1883, "mqtts": 8883, "ssl": 8883}
_FILTER = re.compile(r"((\+|[^+#/]*)/)*(\+|#|[^+#/]*)")
_SHARED = re.compile(r"^\$share/[^/]+/|^\$queue/")
# Discovery; and our own sensors, as Home Assistant's statestream sends them back.
_NOT_READINGS = re.compile(
    r"homeassistant/.*/config|tasmota/discovery/.*|zigbee2mqtt/bridge/.*|.*/sensor/([^/]*_)?streamkern_.*"
)


@dataclass(frozen=True)
class MqttOptions:
    url: str = field(repr=False)
    topics: Sequence[str]
    fields: Sequence[str] = ()
    prefix: str = "streamkern"
    ha_discovery: bool = False
    password: str | None = field(default=None, repr=False)  # used if the URL has none
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        if self._parts.scheme not in PORTS or not self.host or not self.port:
            raise ValueError("--mqtt takes mqtt://[user[:password]@]host[:port], or mqtts:// for TLS")
        if (self.ca_file or self.cert_file) and not self.is_tls:
            raise ValueError("--mqtt-ca and --mqtt-cert need an mqtts:// URL")
        if self.key_file and not self.cert_file:
            raise ValueError("--mqtt-key needs --mqtt-cert")
        if not self.prefix or self.prefix.endswith("/") or re.search(r"[+#]|^\$", self.prefix):
            raise ValueError(f"--prefix must be a topic without wildcards or a final /, not {self.prefix!r}")
        for topic in self.topics:
            if not topic or not _FILTER.fullmatch(topic):
                raise ValueError(f"--topic {topic!r}: + must be a whole level, and # the whole last one")
            if self._is_own(topic):
                raise ValueError(f"--topic {topic!r} lies under the prefix for estimates; change --prefix")

    @property
    def host(self) -> str:
        return self._parts.hostname or ""

    @property
    def port(self) -> int:
        try:
            return self._parts.port or PORTS[self._parts.scheme]
        except ValueError:  # its message would quote a password that holds a slash
            return 0

    @property
    def health_prefix(self) -> str:
        """Beside the prefix, under which every topic holds estimates."""
        return f"{self.prefix}-health"

    @property
    def is_tls(self) -> bool:
        return self._parts.scheme in ("mqtts", "ssl")

    @property
    def login(self) -> tuple[str, str | None] | None:
        user, password = self._parts.username, self._parts.password
        return (unquote(user), unquote(password) if password else self.password) if user else None

    @property
    def subscriptions(self) -> list[str]:
        """Filters that cover the topics without overlap, since a broker may send a copy for each match."""
        apart: list[str] = []
        pending = list(self.topics)
        while pending:
            topic = pending.pop()
            for other in apart:
                if both := _covering(topic, other):
                    apart.remove(other)
                    pending.append(both)
                    break
            else:
                apart.append(topic)
        return apart

    def wants(self, topic: str) -> bool:
        """Whether a topic brings readings. The subscriptions may be wider, or those of an earlier run."""
        if self._is_own(topic) or _NOT_READINGS.fullmatch(topic):
            return False
        return any(topic_matches_sub(_SHARED.sub("", wanted), topic) for wanted in self.topics)

    def _is_own(self, topic: str) -> bool:
        return topic.startswith((f"{self.prefix}/", f"{self.health_prefix}/"))

    @property
    def _parts(self) -> SplitResult:
        return urlsplit(self.url if "://" in self.url else f"mqtt://{self.url}")


def _covering(first: str, second: str) -> str | None:
    """One filter in place of two, if some topic matches both."""
    if first.startswith("$") != second.startswith("$"):  # no wildcard matches a leading $
        return None
    levels: list[str] = []
    for pair in zip_longest(first.split("/"), second.split("/")):
        if "#" in pair:
            return "/".join([*levels, "#"])
        if None in pair or (pair[0] != pair[1] and "+" not in pair):
            return None
        levels.append("+" if "+" in pair else pair[0])
    return "/".join(levels)
