"""Smoothed readings as features."""

import math
from collections.abc import Hashable
from typing import Any

from river import base

from streamkern.core.window import LARGEST
from streamkern.declarations.estimates import COMPUTED
from streamkern.models.features import is_absent
from streamkern.pipeline.piece import FLOATS, PerStream, Row


class SmoothFeatures(PerStream, base.Transformer):
    """Adds `<name>_smooth`, `<name>_std` and `<name>_slope` for each feature that it smooths.

    `transform_one` gives the estimate from all readings learnt so far and the one in `x`, and changes
    nothing. An output that is not finite is left out, and so is a missing reading itself.

    Parameters
    ----------
    on
        The feature or features to smooth. None means every number in `x` but `time`, `by` and booleans.
    time
        The key of `x` that holds the time. Without it, a stream's readings are one unit apart.
    by
        The key or keys of `x` that tell one sensor from another.
    smoother
        A `Smoother` without a lag, whose settings each stream takes. None is `Smoother()`.
    max_streams
        How many streams are kept. Past it the longest silent one is forgotten, with a warning the first time.

    Examples
    --------
    >>> smooth = SmoothFeatures("flow")
    >>> for _ in range(20):
    ...     smooth.learn_one({"flow": 5.0})
    >>> smooth.transform_one({"flow": 9000.0})["flow_smooth"]
    5.0
    """

    @property
    def _supervised(self) -> bool:
        # A pipeline teaches an unsupervised step before it transforms, which would count the reading twice.
        return True

    def _may_be_a_gap(self, name: Hashable, value: Any) -> bool:
        """Without `on`, a None may be the first reading of a stream that is yet to start."""
        return not self._on and name not in self._not_readings and is_absent(value)

    def transform_one(self, x: Row) -> dict[Any, Any]:
        """Add smoothed features to a row, from the readings learnt so far and its own. It changes nothing.

        Parameters
        ----------
        x
            A dict with the readings, and the keys that `time` and `by` name.

        Returns
        -------
        dict
            A copy of `x`, with `<name>_smooth`, `<name>_std` and `<name>_slope` where they are finite.

        Examples
        --------
        >>> features = SmoothFeatures("flow").transform_one({"flow": 5.0, "pump": "north"})
        >>> features["flow_smooth"], features["pump"]
        (5.0, 'north')
        """
        features = {
            name: value
            for name, value in x.items()
            if (math.isfinite(value) if isinstance(value, FLOATS) else not self._may_be_a_gap(name, value))
        }
        with self._lock:
            _, given_time, readings = self._read(x, self._clock)
            for key, value in readings.items():
                name, smoother = key[1], self._streams.get(key, self._blank)
                time = smoother.readings if given_time is None else given_time
                if not abs(value) <= LARGEST:
                    features.pop(name, None)
                for ending, output in zip(COMPUTED, smoother.peek(time, value), strict=True):
                    if abs(output) <= LARGEST:
                        features[f"{name}_{ending}"] = output
        return features
