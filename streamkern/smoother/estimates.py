"""Many estimates, as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.estimates import NUMBERS, STATUSES, Estimate, Status
from streamkern.smoother.columns import (
    STATUS_NAMES,
    Columns,
    arrow_column,
    in_pandas,
    named,
    pandas_times,
    polars_column,
)
from streamkern.smoother.time_forms import TimeForm

__all__ = ["Estimate", "Estimates", "Status"]  # pickles name all three here

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow
    from matplotlib.axes import Axes


_columns = attrgetter("time", *NUMBERS, "codes")
_NAMES = np.array(STATUS_NAMES)
_SHOWN = 3  # rows at each end


@dataclass(slots=True, eq=False, repr=False)
class Estimates:
    """Many estimates, as arrays. A row number gives an `Estimate`; a slice or a mask gives `Estimates`.

    For several streams on one clock, every field but `time` has a column for each, and `estimates[:, 0]` is
    the first.

    Attributes
    ----------
    time
        Calendar times are in UTC here. Tables, plots and printing show them as they were given.
    raw, smooth, std, slope
        As in `Estimate`.
    codes
        Each status, as its position in `Status`.

    Examples
    --------
    >>> from streamkern import smooth
    >>> estimates = smooth([5.0, 5.0, None, 5.0])
    >>> estimates[2].smooth, len(estimates[estimates.status == "ok"])
    (5.0, 3)
    """

    time: NDArray[Any]
    raw: NDArray[np.float64]
    smooth: NDArray[np.float64]
    std: NDArray[np.float64]
    slope: NDArray[np.float64]
    codes: NDArray[np.uint8]
    form: TimeForm | None = field(default=None, init=False)

    @property
    def status(self) -> NDArray[np.str_]:
        """Each status, as text."""
        return _NAMES[self.codes]

    def columns(self) -> tuple[NDArray[Any], ...]:
        return _columns(self)

    def timed_as(self, form: TimeForm | None) -> Self:
        """Note how the times were given."""
        if form:
            self.form, self.time = form, form.applied(self.time) if form.kind == "m" else self.time
        return self

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        names = "time", *NUMBERS, "codes"
        return None, dict(zip(names, self.columns(), strict=True), form=self.form and tuple(self.form))

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """A pickle from before a field was added does not know it."""
        for name in "time", *NUMBERS, "codes":
            setattr(
                self, name, state[1][name] if name in state[1] else np.full(state[1]["codes"].shape, np.nan)
            )
        form = state[1].get("form", ("M", "ns", UTC) if self.time.dtype.kind == "M" else None)
        self.form = form and TimeForm(*form)

    def __len__(self) -> int:
        return len(self.codes)

    @overload
    def __getitem__(self, rows: int | np.integer[Any] | tuple[int, int]) -> Estimate: ...
    @overload
    def __getitem__(self, rows: slice | list[Any] | NDArray[Any] | tuple[slice, Any]) -> "Estimates": ...
    def __getitem__(self, rows: Any) -> "Estimate | Estimates":
        """An `Estimate` for a row number; `Estimates` for a slice, a mask or an array of row numbers."""
        time, *numbers, codes = (
            column[rows[0] if isinstance(rows, tuple) and column.ndim == 1 else rows]
            for column in self.columns()
        )
        if isinstance(time, np.ndarray):
            return Estimates(time, *numbers, codes).timed_as(self.form)  # type: ignore[call-arg]
        time = time if isinstance(time, np.datetime64 | np.timedelta64) else time.item()
        if codes.ndim:  # of several streams
            return Estimate(time, *numbers, _NAMES[codes])  # type: ignore[call-arg]
        return Estimate(
            time=time, status=STATUSES[codes], **dict(zip(NUMBERS, map(float, numbers), strict=True))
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
        columns = map(np.concatenate, zip(*(part.columns() for part in filled), strict=True))
        return cls(*columns).timed_as(filled[0].form)

    def fields(self) -> Columns:
        """All but the time, by name."""
        fields = dict(zip((*NUMBERS, "status"), self.columns()[1:], strict=True))
        if self.codes.ndim == 1:
            return fields
        streams = range(self.codes.shape[1])
        return {
            named(stream, name): values[:, stream] for stream in streams for name, values in fields.items()
        }

    def given_times(self) -> tuple[NDArray[Any], tzinfo | None]:
        return (self.form.applied(self.time), self.form.zone) if self.form else (self.time, None)

    def to_arrow(self) -> "pyarrow.Table":
        """Convert to Arrow.

        Returns
        -------
        pyarrow.Table
            A column for each field, with null for NaN.

        Examples
        --------
        >>> from streamkern import smooth
        >>> smooth([5.0, None]).to_arrow()["raw"].to_pylist()
        [5.0, None]
        """
        import pyarrow

        fields = {name: arrow_column(values) for name, values in self.fields().items()}
        return pyarrow.table({"time": arrow_column(*self.given_times()), **fields})

    def to_pandas(self) -> "pandas.DataFrame":
        """Convert to pandas.

        Returns
        -------
        pandas.DataFrame
            With the times as its index, and a column for each other field.

        Examples
        --------
        >>> from streamkern import smooth
        >>> list(smooth([5.0, 5.0]).to_pandas())
        ['raw', 'smooth', 'std', 'slope', 'status']
        """
        return in_pandas(self.fields(), pandas_times(*self.given_times(), "time")).copy()

    def to_polars(self) -> "polars.DataFrame":
        """Convert to Polars.

        Returns
        -------
        polars.DataFrame
            A column for each field, with null for NaN.

        Examples
        --------
        >>> from streamkern import smooth
        >>> smooth([5.0, None]).to_polars()["raw"].to_list()
        [5.0, None]
        """
        import polars

        fields = (polars_column(name, values.copy()) for name, values in self.fields().items())
        return polars.DataFrame([polars_column("time", *self.given_times()), *fields])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the readings, the curve, its 95% band and the outliers.

        Parameters
        ----------
        ax
            The Matplotlib axes to draw on. None makes a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            Those drawn on.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> from streamkern import smooth
        >>> axes = Figure().subplots()
        >>> smooth([5.0, 5.2, 4.9]).plot(axes) is axes
        True
        """
        from streamkern.smoother.drawing import draw

        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=(10, 4), layout="constrained")[1]
        if self.codes.ndim == 1:
            draw(ax, {"smooth": self})
        else:
            draw(ax, {f"stream {number}": self[:, number] for number in range(self.codes.shape[1])})
        return ax

    def __repr__(self) -> str:
        counts = np.bincount(self.codes.ravel(), minlength=len(STATUSES))
        tally = [f"{count:,} {name}" for name, count in zip(STATUS_NAMES, counts, strict=True) if count]
        title = f"Estimates of {' × '.join(f'{size:,}' for size in self.codes.shape)} readings"
        if not tally or self.codes.ndim > 1:
            return f"{title}: {', '.join(tally) or 'none'}"
        is_long = len(self) > 2 * _SHOWN + 1
        some = self[[*range(_SHOWN), *range(-_SHOWN, 0)]] if is_long else self
        rows = [Estimate._fields, *((self._text_of(one.time), *_texts(one)) for one in some)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        lines[_SHOWN + 1 : _SHOWN + 1] = ["..."] * is_long
        return "\n".join([f"{title}: {', '.join(tally)}", *lines])

    def _text_of(self, time: Any) -> str:
        if not isinstance(time, np.datetime64 | np.timedelta64):
            return f"{time:.15g}" if isinstance(time, float) else str(time)
        plain: Any = time.astype(f"{time.dtype.kind}8[us]").item()
        zone = self.form and self.form.zone
        return str(plain.replace(tzinfo=UTC).astimezone(zone) if zone else plain)


def _texts(estimate: Estimate) -> list[str]:
    return [f"{value:.6g}" if isinstance(value, float) else str(value) for value in estimate[1:]]
