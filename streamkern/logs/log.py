"""The reader as Python users meet it."""

import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamkern.logs.inference.description import Description
from streamkern.logs.options import PathLike, ReadKeywords, ReadOptions
from streamkern.logs.reader import Reader
from streamkern.logs.readings import Readings, StreamNames, by_stream, in_batches


class Log:
    """The readings of a log, from `read`. Iterate for `Readings` in flat memory, or take them all at once.

    Each pass reads the files again; the counts and notes are those of the latest pass.

    Examples
    --------
    >>> from river.datasets import WaterFlow
    >>> log = read(WaterFlow().path)
    >>> sum(len(readings.values) for readings in log), log.rows, log.notes
    (1268, 1268, [])
    """

    def __init__(self, paths: Sequence[PathLike], options: ReadOptions) -> None:
        self._paths, self._options = paths, options
        self._unused: Iterator[Readings] | None = self._open()

    def _open(self) -> Iterator[Readings]:
        self._reader = reader = Reader(self._paths, self._options)
        names = StreamNames()
        batches = (names.readings(rows, calendar=reader.clock.calendar) for rows in in_batches(reader))
        return itertools.chain([next(batches)], batches)  # so that a mistake is raised at once

    def __iter__(self) -> Iterator[Readings]:
        batches, self._unused = self._unused or self._open(), None
        return batches

    @property
    def description(self) -> Description:
        """How the log is read. Print it to see the header's line, the clock, the keys, values and codes."""
        return self._reader.description

    @property
    def time_columns(self) -> list[str]:
        """The names of the columns that make the clock."""
        return list(self._reader.clock.columns)

    @property
    def value_columns(self) -> list[str]:
        """The names of the columns that hold readings."""
        return list(self._reader.values)

    @property
    def rows(self) -> int:
        """How many rows have been read."""
        return self._reader.rows

    @property
    def notes(self) -> list[str]:
        """What the summary of a replay would say about lines that could not be read, and the like."""
        return self._reader.remarks.lines()

    def to_arrow(self) -> pa.Table:
        """Read the whole log into one table.

        Returns
        -------
        pyarrow.Table
            One row a reading: `stream`, `time` and `value`, which is null where missing.

        Examples
        --------
        >>> from river.datasets import WaterFlow
        >>> read(WaterFlow().path).to_arrow().shape
        (1268, 3)
        """
        names, codes, times, values = Readings.joined(list(self))
        stamps = pa.array(times, pa.timestamp("ns", "UTC") if self._reader.zoned else None)
        streams = pa.array(names, pa.string()).take(codes)
        return pa.table({"stream": streams, "time": stamps, "value": pa.array(values, mask=np.isnan(values))})

    def to_dict(self) -> dict[str, tuple[NDArray[np.generic], NDArray[np.float64]]]:
        """Read the whole log, stream by stream.

        Returns
        -------
        dict
            By name, each stream's times and values as arrays, ready for `streamkern.smooth`.

        Examples
        --------
        >>> from river.datasets import WaterFlow
        >>> times, values = read(WaterFlow().path).to_dict()["Water flow [l/s]"]
        >>> len(times), float(values[0])
        (1268, 100.59)
        """
        names, codes, times, values = Readings.joined(list(self))
        return {names[code]: (times[rows], values[rows]) for code, rows in by_stream(codes)}


def read(path: PathLike | Sequence[PathLike], **options: Unpack[ReadKeywords]) -> Log:
    """Open a sensor log as `streamkern replay` does, finding its format, its clock and its values.

    Parameters
    ----------
    path
        A file, several files that make one log, or "-" for standard input.
    **options
        Replay's reading options: `time`, `value`, `by`, `missing`, `rate`, `day_first`, `time_format`,
        `time_unit`, `tz`, `separator`, `decimal`, `sheet`, `header` and `encoding`.

    Returns
    -------
    Log
        Its readings, in batches or all at once.

    Raises
    ------
    LogError
        A `ValueError`: the log cannot be read, or can be read in two ways. It names the line and the option
        to give.

    Examples
    --------
    >>> from river.datasets import WaterFlow
    >>> log = read(WaterFlow().path)
    >>> log.time_columns, log.value_columns
    (['Time'], ['Water flow [l/s]'])
    """
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    return Log(paths, ReadOptions(**options))  # type: ignore[arg-type]  # it makes tuples of them
