"""Sensor logs: reading, replaying, writing and drawing them."""
