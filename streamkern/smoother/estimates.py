"""What a Smoother gives back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pyarrow


class Status(StrEnum):
    """What became of a reading."""

    OK = "ok"  # used
    OUTLIER = "outlier"  # not believed
    STEP = "step"  # confirms that the level really changed
    MISSING = "missing"  # None, NaN or infinite; the estimate is a prediction
    STALE = "stale"  # missing for so long that nothing is known
    LATE = "late"  # too old to put in place; not used
    RESET = "reset"  # the clock was set back, and smoothing starts afresh


STATUSES = tuple(Status)
_NAMES = np.array([status.value for status in STATUSES])


class Estimate(NamedTuple):
    """The true signal at `time`, with its standard deviation and its slope per unit of time."""

    time: Any
    raw: Any
    smooth: float
    std: float
    slope: float
    status: Status


@dataclass(slots=True, eq=False)
class Estimates:
    """The fields of `Estimate` as arrays. `codes` holds each status as its position in `Status`."""

    time: NDArray[Any]
    raw: NDArray[np.float64]
    smooth: NDArray[np.float64]
    std: NDArray[np.float64]
    slope: NDArray[np.float64]
    codes: NDArray[np.uint8]

    @property
    def status(self) -> NDArray[np.str_]:
        return _NAMES[self.codes]

    def columns(self) -> tuple[NDArray[Any], ...]:
        return self.time, self.raw, self.smooth, self.std, self.slope, self.codes

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Any:
        """An `Estimate` for a row number; `Estimates` for a slice, a mask or an array of row numbers."""
        if not isinstance(rows, int | np.integer):
            return Estimates(*(column[rows] for column in self.columns()))
        time, raw, smooth, std, slope, code = (column[rows] for column in self.columns())
        time = time if isinstance(time, np.datetime64) else time.item()
        return Estimate(time, float(raw), float(smooth), float(std), float(slope), STATUSES[code])

    def __iter__(self) -> Iterator[Estimate]:
        return (self[row] for row in range(len(self)))

    @classmethod
    def none(cls, times: NDArray[Any]) -> "Estimates":
        """No estimates, on the clock of `times`."""
        return cls(
            times[:0].copy(), np.empty(0), np.empty(0), np.empty(0), np.empty(0), np.empty(0, np.uint8)
        )

    @classmethod
    def joined(cls, parts: Sequence["Estimates"]) -> "Estimates":
        filled = [part for part in parts if len(part)] or parts[:1] or [cls.none(np.empty(0))]
        if len(filled) == 1:
            return filled[0]
        return cls(*map(np.concatenate, zip(*(part.columns() for part in filled), strict=True)))

    def to_arrow(self) -> "pyarrow.Table":
        """A table with null for NaN. Calendar times are in UTC."""
        import pyarrow

        kind = pyarrow.timestamp("ns", "UTC") if self.time.dtype.kind == "M" else None
        numbers = {
            name: pyarrow.array(getattr(self, name), from_pandas=True) for name in Estimate._fields[1:5]
        }
        status = pyarrow.array(_NAMES.tolist()).take(self.codes)
        return pyarrow.table({"time": pyarrow.array(self.time, kind), **numbers, "status": status})
