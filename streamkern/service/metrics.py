"""The counters that the service keeps about itself."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.readings = self._counter("readings", "Readings committed.", "status")
        self.repeats = self._counter("repeats", "Readings that came again, and were not stored again.")
        self.refusals = self._counter("refusals", "Requests refused.", "code")
        self.mqtt_messages = self._counter("mqtt_messages", "MQTT messages received.", "outcome")
        self.slow_readers = self._counter("slow_readers", "Times that a live reader fell too far behind.")
        self.commit_seconds = Histogram(
            "streamkern_commit_seconds",
            "Time to write one group of readings to disk.",
            buckets=(0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3),
            registry=self.registry,
        )

    def gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"streamkern_{name}", meaning, registry=self.registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"streamkern_{name}", meaning, labels, registry=self.registry)
