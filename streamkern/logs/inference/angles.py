"""Finds the streams that are bearings in degrees, which must be smoothed around the circle."""

from collections.abc import Iterator

import numpy as np

from streamkern.logs.cells.numbers import Floats
from streamkern.logs.cells.stamps import Ints
from streamkern.logs.names import is_bearing_name
from streamkern.logs.readings import by_stream, stream_name

TURN = 360.0


def bearings(name: str, values: Floats, keys: list[str], codes: Ints) -> Iterator[tuple[str, float]]:
    """Each such stream of a column, and where its scale starts: at 0 or at -180."""
    values, codes = values[np.isfinite(values)], codes[np.isfinite(values)]
    if values.max(initial=0) > 36 and (np.ptp(values) > 340 or any(map(is_bearing_name, [name, *keys]))):
        for code, rows in by_stream(codes):
            stream, own = stream_name(keys[code], name), values[rows]
            start = 0.0 if own.min() >= 0 else -TURN / 2
            in_scale = start <= own.min() and own.max() <= start + TURN
            if in_scale and _goes_round(own - start, is_bearing_name(stream) and not start):
                yield stream, start


def _goes_round(values: Floats, named: bool) -> bool:
    if named:  # smaller numbers may be radians, or points of the compass
        return bool(values.max() > 36)
    steps = np.abs(np.diff(values))
    across, others = TURN - steps[steps > TURN / 2], steps[steps <= TURN / 2]
    if not (len(across) and len(others)) or np.ptp(values) < 340 or np.mean(others > 0) < 0.5:
        return False
    # Steps across the end of the scale are like any others, and there is no resting place at either end.
    rests = np.mean(values == values.min()) > 0.2
    return bool(np.median(across) <= min(3 * np.quantile(others, 0.9), 45) and not rests)
