"""The one step from a sample to a description of the log. An option overrides its part of the guess."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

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

_MOST_CHECKS = 200  # of a column that was constant and no longer is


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
        found = self.values.codes.found.items()
        codes = [f"{listed([f'{code:g}' for code in codes])} in {name}" for name, codes in found]
        lists = {
            "keys": self.keys,
            "values": list(self.values),
            "left out as counters, labels or clocks": self.values.passed_over,
            "codes for no reading": codes,
            "bearings": list(self.bearings),
        }
        time = ", ".join(filter(None, [self.clock.description, self.clock.dates and self.clock.dates.order]))  # type: ignore[list-item]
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
        kept = known.keys and [name for name in known.keys if name in free]
        found = find_keys(sample, clock, free, kept)
        _refuse_new(found, found if kept is None else kept)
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
    numbers = {name: values.read(name, sample.rows)[0] for name in values}
    values.codes.find_shared(numbers)
    for name, found in numbers.items():  # again, since one column's codes vouch for those of another
        angles.update(
            bearings(name, values.codes.cleaned(name, found) if known.codes else found, names, codes)
        )
    spare = [name for name in free if given is None and name not in (*keys, *clock.columns)]
    labels = {name: trimmed(sample.rows[name]).unique() for name in spare if is_label(sample, name)}
    constant = {name: cells[0].as_py() for name, cells in labels.items() if len(cells) == 1}
    return Description(table.kind, clock, order, keys, values, angles, constant)


def _refuse_new(keys: list[str], before: list[str]) -> None:
    if new := [name for name in keys if name not in before]:
        by = " ".join(f"--by {key!r}" for key in keys)
        raise LogError(
            f"{listed(new)} names several sensors, unlike before; start anew with {by}, or give --by none"
        )


def _given_keys(sample: Sample) -> list[str] | None:
    names, by = sample.names, sample.options.by
    if not by or (by == ("none",) and "none" not in names):
        return [] if by else None
    wanted = (
        part for text in by for part in ([text] if column_named(text, names) else re.split(", ?", text))
    )
    return [find_column(name, names, "--by") for name in wanted]


class KeyWatch:
    """Refuses a log in which a second sensor shows only after the sample."""

    def __init__(self, description: Description, sample: Sample) -> None:
        self._found, self._sample, self._recent, self._checks = description, sample, list[Chunk](), 0

    def check(self, chunk: Chunk) -> None:
        found, old = self._found, self._sample
        labels = found.labels.items() if self._checks < _MOST_CHECKS else ()
        changed = [name for name, cell in labels if {*trimmed(chunk[name].unique()).to_pylist()} != {cell}]
        if changed and self._recent:
            self._checks += 1 + len(chunk) // 1000
            sample = Sample(old.table, Chunk.joined([*self._recent, chunk]), old.options, old.look)
            keys = find_keys(sample, found.clock, [*found.keys, *changed, *found.values], found.keys)
            _refuse_new(keys, [*found.keys, *found.values])
        self._recent = [*self._recent[-50:] * (len(chunk) < 1000), chunk] if labels else []
