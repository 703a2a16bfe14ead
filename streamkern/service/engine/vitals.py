"""What a stream has shown of its sensor. It is stored with the stream, so that no smoother need be loaded."""

import ctypes
import math
from typing import Any, NamedTuple

import msgspec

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
_FIELDS = tuple(cadence.Cadence.__annotations__)


def prepare() -> None:
    entry(cadence.keep_time)


def advanced(stored: bytes, rows: Rows, description: dict[str, Any] | None) -> tuple[Vitals, bytes]:
    """After more rows, also in the stored form. Without the smoother's description, only the pace is new."""
    known = _decode(stored or b"{}")
    state, times = cadence.Cadence(last=math.nan), rows["time"]
    for name in _FIELDS:
        if (value := known.cadence.get(name)) is not None:
            setattr(state, name, value)
    run = entry(cadence.keep_time)
    patience, clocked = run(ctypes.addressof(state), times.ctypes.data, times.strides[0], len(times))
    known.cadence = {name: getattr(state, name) for name in _FIELDS}
    if description:
        known.kind, known.noise, known.condition = (description[key] for key in ("kind", "noise", "health"))
    noise = math.nan if known.noise is None else known.noise
    vitals = Vitals(known.kind, noise, known.condition, state.usual, patience, clocked)
    return vitals, msgspec.json.encode(known)
