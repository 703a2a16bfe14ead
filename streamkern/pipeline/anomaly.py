"""Scoring readings against their forecast."""

from river import base

from streamkern.pipeline.piece import PerStream, Row


class SmoothAnomalyDetector(PerStream, base.AnomalyDetector):
    """Scores a row, from 0 to 1, by how unlikely its least likely reading is.

    For a reading z standard deviations from its forecast, noise included, the score is P(|T| < z) with T
    Student's t of 4 degrees of freedom: 0.95 at z = 2.8, 0.99 at 4.6 and 0.999 at 8.6. A missing reading
    scores 0, and so do a stream's first 8.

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

    def score_one(self, x: Row) -> float:
        try:
            self._lock.acquire()
            return max(
                [smoother.surprise(time, value) for _, smoother, time, value in self._trials(x)], default=0.0
            )
        finally:
            self._lock.release()
