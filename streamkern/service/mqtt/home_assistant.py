"""What Home Assistant is told of a stream."""

import hashlib
import math
from typing import Any

from streamkern.service.engine.health import Surveyed

_ENERGY = ("Wh", "kWh", "MWh")  # with their class, such meters can go on its energy dashboard
_MOST_DECIMALS = 8


class Announcements:
    def __init__(self, identity: str) -> None:
        self._node = f"streamkern_{identity}"
        self.availability = f"homeassistant/sensor/{self._node}/availability"  # of the service

    def topic(self, name: str) -> str:
        return f"homeassistant/sensor/{self._node}/{_slug(name)}/config"

    def config(self, stream: Surveyed, decimals: int | None, estimates: str, health: str) -> dict[str, Any]:
        """The last two are the stream's topics."""
        is_counter = stream.vitals.kind == "counter"
        config = {
            "name": stream.name,
            "unique_id": f"{self._node}_{_slug(stream.name)}",
            "state_topic": estimates,
            # It passes over an empty state. An old value of a counter would look like a reset.
            "value_template": "{{ value_json.smooth if value_json.status != 'late' else '' }}",
            "state_class": "total_increasing" if is_counter else "measurement",
            "unit_of_measurement": stream.unit,
            "device_class": "energy" if is_counter and stream.unit in _ENERGY else None,
            "suggested_display_precision": decimals,
            "availability": [
                {"topic": self.availability},
                {"topic": health, "value_template": "{{ 'online' if value == 'ok' else 'offline' }}"},
            ],
            "availability_mode": "all",
            "device": {"identifiers": [self._node], "name": "streamkern"},
        }
        return {key: value for key, value in config.items() if value is not None}


def decimals_for(noise: float, announced: int | None) -> int | None:
    """Enough to show the noise. What was announced stays while it is near, so that it does not flicker."""
    if not 0.0 < noise < math.inf:
        return announced
    wanted = min(max(0.5 - math.log10(noise), 0.0), _MOST_DECIMALS)
    return announced if announced is not None and abs(wanted - announced) < 1.0 else round(wanted)


def _slug(name: str) -> str:
    """Home Assistant allows only letters, digits, _ and - here."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]
