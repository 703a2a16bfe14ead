"""Scoring readings against their forecast, and streams against their past."""

from collections.abc import Hashable, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

from river import base

from streamkern.core.blocks import Block, Layout
from streamkern.core.monitor import CAUSES, Monitor
from streamkern.models.clock import Clock
from streamkern.models.pickling import Learnt
from streamkern.pipeline.piece import Key, PerStream, Row
from streamkern.stored import layouts
from streamkern.stored.migration import Part

_LAYOUT = Layout(Monitor, {}, {})
_DILUTION = 1.5  # 1 would suit normal noise; among many real sensors, one is far out more often
_MONITOR = "monitor{}.block"


class Finding(NamedTuple):
    """One reading's part in a row's score. It is a named tuple.

    Attributes
    ----------
    feature
        The reading's key in the row.
    score
        From 0 to 1.
    cause
        "spike", "shift", "cycle", "noise" or "stuck".

    Examples
    --------
    >>> SmoothAnomalyDetector().explain_one({"flow": 5.0})
    [Finding(feature='flow', score=0.0, cause='spike')]
    """

    feature: Hashable
    score: float
    cause: str


class SmoothAnomalyDetector(PerStream, base.AnomalyDetector):
    """Scores a row from 0 to 1: spikes, shifts, changed noise, stuck values and departures from the cycle.

    Each stream is judged by its own past, so that under 1% of its normal readings score over 0.999. A missing
    reading scores 0, and so do a stream's first 8.

    Teach it every row. It sets spikes aside by itself, and must see a true step to follow it, so give
    river's filters `protect_anomaly_detector=False`.

    Parameters
    ----------
    on, time, by, smoother, max_streams
        As for `SmoothFeatures`.

    Examples
    --------
    >>> detector = SmoothAnomalyDetector()
    >>> for flow in [5.0, 5.2, 4.9, 5.1, 4.8] * 10:
    ...     detector.learn_one({"flow": flow})
    >>> detector.score_one({"flow": 5.1}) < 0.9 < 0.999 < detector.score_one({"flow": 9.0})
    True
    """

    __slots__ = ("_monitors",)

    def _start(self) -> None:
        super()._start()
        self._monitors: dict[Key, Block[Monitor]] = {}

    def _save(self) -> tuple[Learnt, Mapping[str, Part]]:
        learnt, parts = super()._save()
        monitors = (self._monitors[key].save() for key in self._streams)
        return learnt, {**parts, **{_MONITOR.format(number): one for number, one in enumerate(monitors)}}

    def _load(self, learnt: Learnt, parts: Mapping[str, Part]) -> None:
        super()._load(learnt, parts)
        self._monitors = {key: Block(_LAYOUT) for key in self._streams}
        for number, key in enumerate(self._streams):
            if saved := parts.get(_MONITOR.format(number)):
                self._monitors[key] = Block.load(_LAYOUT, *layouts.split(saved), lambda _: None)

    def _forget(self, key: Key) -> None:
        super()._forget(key)
        del self._monitors[key]

    def _odds(self, key: Key, time: Any, value: float) -> tuple[float, int]:
        if (smoother := self._streams.get(key)) is None:
            return 0.0, 0
        return smoother.surprise(self._monitors[key].address, time, value, 0)

    def _learn(self, clock: Clock | None, time: Any, readings: dict[Key, float]) -> None:
        for key, value in readings.items():
            if smoother := self._streams.get(key):
                smoother.surprise(self._monitors[key].address, time, value, 1)
            else:
                self._monitors[key] = Block(_LAYOUT)
        super()._learn(clock, time, readings)

    def score_one(self, x: Row) -> float:
        """Score a row, from the sum of its readings' odds. It changes nothing.

        Parameters
        ----------
        x
            A dict with the readings, and the keys that `time` and `by` name.

        Returns
        -------
        float
            From 0 to 1. Alarm at 0.999. It ranks rows, and is not a probability.

        Examples
        --------
        >>> detector = SmoothAnomalyDetector()
        >>> for flow in [5.0, 5.2, 4.9, 5.1, 4.8] * 10:
        ...     detector.learn_one({"flow": flow})
        >>> detector.score_one({"flow": 90.0}) > 0.999
        True
        """
        try:
            self._lock.acquire()
            _, time, readings = self._read(x, self._clock)
            odds = 0.0
            for key, value in readings.items():
                odds += self._odds(key, time, value)[0]
            return odds / (odds + len(readings) ** _DILUTION) if odds else 0.0
        finally:
            self._lock.release()

    def explain_one(self, x: Row) -> list[Finding]:
        """Say which of a row's readings are unusual, and why. It changes nothing.

        Parameters
        ----------
        x
            As for `score_one`.

        Returns
        -------
        list of Finding
            One for each reading, the highest score first.

        Examples
        --------
        >>> detector = SmoothAnomalyDetector()
        >>> for flow in [5.0, 5.2, 4.9, 5.1, 4.8] * 10:
        ...     detector.learn_one({"flow": flow, "level": 2 * flow})
        >>> worst = detector.explain_one({"flow": 5.0, "level": 90.0})[0]
        >>> worst.feature, worst.cause
        ('level', 'spike')
        """
        with self._lock:
            _, time, readings = self._read(x, self._clock)
            found = [(key[1], *self._odds(key, time, value)) for key, value in readings.items()]
        findings = (Finding(name, odds / (odds + 1), CAUSES[cause]) for name, odds, cause in found)
        return sorted(findings, key=attrgetter("score"), reverse=True)
