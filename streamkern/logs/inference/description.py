"""The one step from a sample to a description of the log. An option overrides its part of the guess."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from streamkern.logs.cells.ambiguity import Ambiguity
from streamkern.logs.cells.clocks import ArrivalClock, LogClock, RowClock
from streamkern.logs.cells.stamps import Ints
from streamkern.logs.cells.text import trimmed
from streamkern.logs.formats.table import Chunk
from streamkern.logs.inference.angles import bearings
from streamkern.logs.inference.clock import Fit, find_clock, given_clock
from streamkern.logs.inference.keys import find_keys, is_label
from streamkern.logs.inference.sample import Sample
from streamkern.logs.inference.values import ValueColumns
from streamkern.logs.names import column_named, find_column, listed
from streamkern.logs.options import LogError
from streamkern.logs.readings import keys_of


@dataclass
class Known:
    """What earlier files or runs have shown of a log. All of it is plain data."""

    keys: list[str] | None = None
    codes: dict[str, list[float]] = field(default_factory=dict)
    clock_count: int = 0
    date_order: str | None = None
    doubled_hour: dict[str, int] = field(default_factory=dict)


@dataclass
class Description:
    """How a log is read. Printing it gives the lines that a replay's summary starts with."""

    form: str  # the format, its separator and its header's line
    clock: LogClock
    order: str  # of the rows: "rising", "falling" or "none"
    keys: list[str]
    values: ValueColumns
    bearings: dict[str, float]  # by stream, where its scale starts
    labels: dict[str, str]  # columns that have one value in the sample, and may yet prove to be keys

    def __str__(self) -> str:
        clock = self.clock
        codes = [
            f"{listed([f'{code:g}' for code in column.codes])} in {name}"
            for name, column in self.values.items()
            if column.codes
        ]
        lists = {
            "keys": self.keys,
            "values": list(self.values),
            "left out as counters, labels or clocks": self.values.passed_over,
            "codes for no reading": codes,
            "bearings": list(self.bearings),
        }
        time = ", ".join(filter(None, [clock.description, clock.dates and clock.dates.order]))  # type: ignore[list-item]
        lines = (f"{title}: {listed(names)}" for title, names in lists.items() if names)
        return "\n".join([self.form, f"time: {time}", *lines])


def describe(sample: Sample, known: Known, earlier: LogClock | None) -> Description:
    """`earlier` is the clock of the file before, which is kept if it reads this one too."""
    options, table = sample.options, sample.table
    given = _given_keys(sample)
    free = [name for name in sample.names if name not in (*(given or ()), *sample.chosen)]

    def keys_under(clock: LogClock) -> list[str]:
        if given is not None:
            return given
        kept = [name for name in known.keys or () if name in free]
        found = find_keys(sample, clock, free, kept, guessing=not table.patient and known.keys is None)
        if known.keys is not None and (new := [name for name in found if name not in kept]):
            raise LogError(unsplit(new[0], found))
        return found

    def key_codes(clock: LogClock) -> Ints:
        with suppress(LogError):  # it is raised again if this clock is chosen
            return keys_of(sample.rows, keys_under(clock))[1]
        return np.zeros(len(sample.rows), np.int64)

    if options.stamps_arrival:
        clock: LogClock = ArrivalClock(table.arrivals.of if table.arrivals else lambda lines: lines)
    elif options.rate:
        clock = RowClock(options.rate)
    elif earlier and earlier.columns and Fit.of(earlier, sample).rows > 0.45 * len(sample.rows):
        clock = earlier
    elif options.time:
        clock = given_clock(sample, [find_column(name, sample.names, "--time") for name in options.time])
    else:
        clock = find_clock(sample, free, key_codes)

    keys = keys_under(clock)
    names, codes = keys_of(sample.rows, keys)
    fit = Fit.of(clock, sample, codes if keys else None)
    falls = fit.is_falling and np.sum(fit.steps < 0) >= (1 if table.patient else 4)
    order = "falling" if falls else "rising" if fit.runs or options.time or not table.patient else "none"
    values = ValueColumns(sample, [*keys, *clock.columns], known.codes)
    values.admit(sample.rows)
    angles: dict[str, float] = {}
    for _ in range(2 if known.keys is None else 1):  # one column's codes vouch for those of another
        for name, column in values.items():
            with suppress(Ambiguity):  # reading it in earnest will settle that
                angles.update(bearings(name, column.read(sample.rows)[0], names, codes))
    spare = [name for name in free if given is None and name not in (*keys, *clock.columns)]
    labels = {name: trimmed(sample.rows[name]).unique() for name in spare if is_label(sample, name)}
    constant = {name: cells[0].as_py() for name, cells in labels.items() if len(cells) == 1}
    return Description(table.kind, clock, order, keys, values, angles, constant)


def unsplit(name: str, keys: list[str]) -> str:
    by = " ".join(f"--by {key!r}" for key in keys)
    return f"{name} now tells several sensors apart, and did not at first; start again with {by}, or give --by none"


def _given_keys(sample: Sample) -> list[str] | None:
    names, by = sample.names, sample.options.by
    if not by or (by == ("none",) and "none" not in names):
        return [] if by else None
    wanted = (
        part.strip() for text in by for part in ([text] if column_named(text, names) else text.split(","))
    )
    return [find_column(name, names, "--by") for name in wanted]


class KeyWatch:
    """Refuses a log in which a second sensor shows only after the sample."""

    _MOST_CHECKS = 200

    def __init__(self, description: Description, sample: Sample) -> None:
        self._description, self._table, self._options = description, sample.table, sample.options
        self._recent, self._checks = list[Chunk](), 0

    def check(self, chunk: Chunk) -> None:
        found = self._description
        if not found.labels or self._checks > self._MOST_CHECKS:
            return
        changed = [
            name
            for name, cell in found.labels.items()
            if set(trimmed(chunk[name].unique()).to_pylist()) != {cell}
        ]
        if changed and self._recent:
            self._checks += 1 + len(chunk) // 1000
            sample = Sample(self._table, Chunk.joined([*self._recent, chunk]), self._options)
            keys = find_keys(sample, found.clock, [*found.keys, *changed, *found.values], found.keys)
            if new := [name for name in keys if name in changed]:
                raise LogError(f"line {chunk.lines[0]} on: {unsplit(new[0], keys)}")
        self._recent = [*self._recent[-50:], chunk] if len(chunk) < 1000 else [chunk]
