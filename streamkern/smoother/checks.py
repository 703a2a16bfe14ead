"""Checks on what a Smoother is given."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamkern.core.structs import Floats
from streamkern.models.adaptive import Adaptive
from streamkern.models.clock import time_array
from streamkern.models.durations import positive, whole
from streamkern.models.features import as_floats
from streamkern.smoother import specs
from streamkern.smoother.saving import Shared

MAX_LAG = 10_000
NO_FLAGS = np.empty(0, np.uint8)
_ADAPTIVE = specs.describe(Adaptive())


def check_settings(model: Any, lag: Any, robust: Any, wrap: Any) -> dict[str, Any]:
    if not isinstance(robust, bool | np.bool_):
        raise TypeError(f"robust must be True or False, not {robust!r}")
    return Shared(
        {
            "model": _ADAPTIVE if model is None else specs.describe(model),
            "lag": lag if isinstance(lag, str) and lag == "all" else whole(lag, "lag", 0, MAX_LAG),
            "robust": bool(robust),
            "wrap": None if wrap is None else positive(wrap, "wrap"),
        }
    )


def check_rows(times: Any, values: Any, asked: Any) -> tuple[NDArray[Any], Floats, NDArray[np.uint8]]:
    times, values = time_array(times), as_floats(values, "value")
    asked = NO_FLAGS if asked is None else np.ascontiguousarray(asked, bool).view(np.uint8)
    if values.shape != times.shape or (asked is not NO_FLAGS and asked.shape != times.shape):
        raise ValueError(
            f"there are {len(times):,} times, but values has shape {values.shape}: they must be of one length"
        )
    return times, values, asked
