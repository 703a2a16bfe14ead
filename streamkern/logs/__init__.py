"""Sensor logs: reading, replaying, writing and drawing them."""

from streamkern.logs.log import Log, read
from streamkern.logs.options import LogError
from streamkern.logs.readings import Readings

__all__ = ["Log", "LogError", "Readings", "read"]
