"""What a stream has shown of its sensor. It is stored with the stream, so that no smoother need be loaded."""

import math
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamkern.core.jit import entry
from streamkern.core.sensor import cadence
from streamkern.service.formats.records import Rows


class Vitals(NamedTuple):
    kind: str
    noise: float
    condition: str  # its health, unless it is silent
    usual_gap: float
    patience: float  # the seconds without a reading that make it silent
    clocked: bool


class _Stored(msgspec.Struct):
    kind: str = "level"
    noise: float | None = None
    condition: str = "ok"
    cadence: dict[str, float | None] = {}


_decode = msgspec.json.Decoder(_Stored).decode
_USUAL = cadence.FIELDS.index("usual")


def prepare() -> None:
    entry(cadence.keep_time)


def advanced(stored: bytes, rows: Rows, description: dict[str, Any] | None) -> tuple[Vitals, bytes]:
    """After more rows, also in the stored form. Without the smoother's description, only the pace is new."""
    known = _decode(stored or b"{}")
    state = np.array(
        [known.cadence.get(name, None if name == "last" else 0.0) for name in cadence.FIELDS], float
    )
    patience, clocked = entry(cadence.keep_time)(state, rows["time"].copy())
    known.cadence = dict(zip(cadence.FIELDS, state.tolist(), strict=True))
    if description:
        known.kind, known.noise, known.condition = (description[key] for key in ("kind", "noise", "health"))
    noise = math.nan if known.noise is None else known.noise
    vitals = Vitals(known.kind, noise, known.condition, float(state[_USUAL]), patience, clocked)
    return vitals, msgspec.json.encode(known)
