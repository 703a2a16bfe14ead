"""Many estimates, as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.estimates import NUMBERS, STATUSES, Estimate, Status

__all__ = ["Estimate", "Estimates", "Status"]  # pickles name all three here

if TYPE_CHECKING:
    import pyarrow


_columns = attrgetter("time", *NUMBERS, "codes")
_NAMES = np.array([status.value for status in STATUSES])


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
        return _columns(self)

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """A pickle from before a field was added does not know it."""
        for name in "time", *NUMBERS, "codes":
            setattr(
                self, name, state[1][name] if name in state[1] else np.full(len(state[1]["codes"]), np.nan)
            )

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Any:
        """An `Estimate` for a row number; `Estimates` for a slice, a mask or an array of row numbers."""
        if not isinstance(rows, int | np.integer):
            return Estimates(*(column[rows] for column in self.columns()))
        time, *numbers, code = (column[rows] for column in self.columns())
        time = time if isinstance(time, np.datetime64) else time.item()
        return Estimate(
            time=time, status=STATUSES[code], **dict(zip(NUMBERS, map(float, numbers), strict=True))
        )

    def __iter__(self) -> Iterator[Estimate]:
        return (self[row] for row in range(len(self)))

    @classmethod
    def none(cls, times: NDArray[Any]) -> "Estimates":
        """No estimates, on the clock of `times`."""
        return cls(times[:0].copy(), *[np.empty(0) for _ in NUMBERS], np.empty(0, np.uint8))  # type: ignore[arg-type, call-arg]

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
        numbers = {name: pyarrow.array(getattr(self, name), from_pandas=True) for name in NUMBERS}
        status = pyarrow.array(_NAMES.tolist()).take(self.codes)
        return pyarrow.table({"time": pyarrow.array(self.time, kind), **numbers, "status": status})
