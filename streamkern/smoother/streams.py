"""Many streams by key: the one class behind replay, the service and Spark."""

from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import compress, filterfalse, repeat
from operator import attrgetter
from threading import Condition, RLock
from typing import Any, Self, SupportsFloat

import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.estimates import Estimate
from streamkern.models.clock import Moment
from streamkern.models.model import SLICE_MICROSECONDS, undone_on_error
from streamkern.smoother.estimates import Estimates
from streamkern.smoother.fleet import Alone, Fleet
from streamkern.smoother.rows import check_rows, order_by
from streamkern.smoother.smoother import Smoother
from streamkern.smoother.time_forms import TimeForm, form_of_many
from streamkern.stored import envelope

Numbers = NDArray[np.integer[Any]]
Make = Callable[[Any], Smoother]
_lock_of, _acquire, _release = attrgetter("lock"), type(RLock()).acquire, type(RLock()).release


class Streams(MutableMapping[Any, Smoother]):
    """A Smoother for each key, made at its first reading. Threads that use different keys run side by side.

    Parameters
    ----------
    make
        Is given a key that is not held, and returns its new Smoother. None makes `Smoother()`.
    limit
        The most streams that it makes. A call that would pass it raises.
    roll_back
        Whether a long `update_many` first copies its streams, to put them back if it fails or is interrupted.
        A caller that drops them then can save the time and the memory.

    Examples
    --------
    >>> streams = Streams(lambda key: Smoother(wrap=360 if key == "wind" else None))
    >>> codes, estimates = streams.update_many(["tank", "wind"], [0, 1, 0], [0, 0, 1], [5.0, 370.0, 5.0])
    >>> estimates.smooth.tolist(), streams["tank"].readings
    ([5.0, 10.0, 5.0], 2)
    """

    def __init__(self, make: Make | None = None, limit: int | None = None, *, roll_back: bool = True) -> None:
        self._make, self._limit, self._roll_back = make, limit, roll_back
        self._smoothers: dict[Any, Smoother] = {}
        self._being_made: set[Any] = set()
        self._turn = Condition()  # guards that set
        self._form: TimeForm | None = None  # of the latest batch's times, for `flush`

    def __getitem__(self, key: Any) -> Smoother:
        return self._smoothers[key]

    def __setitem__(self, key: Any, smoother: Smoother) -> None:
        self._smoothers[key] = smoother

    def __delitem__(self, key: Any) -> None:
        del self._smoothers[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._smoothers)

    def __len__(self) -> int:
        return len(self._smoothers)

    def __contains__(self, key: object) -> bool:
        return key in self._smoothers

    def _made(self, keys: list[Any]) -> AbstractContextManager[dict[Any, Smoother]]:
        """Smoothers for those of the keys that are not held. They are kept only if the block ends well."""
        absent = [*filterfalse(self._smoothers.__contains__, keys)]
        return self._making(absent) if absent else nullcontext({})

    @contextmanager
    def _making(self, absent: list[Any]) -> Iterator[dict[Any, Smoother]]:
        new: list[Any] = []
        try:
            with self._turn:
                self._turn.wait_for(lambda: self._being_made.isdisjoint(absent))
                absent = [key for key in absent if key not in self._smoothers]
                if self._limit is not None and len(self) + len(self._being_made) + len(absent) > self._limit:
                    raise ValueError(f"there are over {self._limit:,} streams, which is the limit")
                self._being_made.update(new := absent)
            yield (made := {key: self._make(key) if self._make else Smoother() for key in new})
            self._smoothers.update(made)
        finally:
            if new:
                with self._turn:
                    self._being_made.difference_update(new)
                    self._turn.notify_all()

    def update(self, key: Any, time: Moment, value: SupportsFloat | None) -> Estimate:  # type: ignore[override]
        """Give one reading to one stream.

        Parameters
        ----------
        key
            Names the stream. A new key makes a new one.
        time, value
            As for `Smoother.update`.

        Returns
        -------
        Estimate
            What that stream's `update` gives.

        Examples
        --------
        >>> streams = Streams()
        >>> streams.update("tank", 0, 5.0).smooth, list(streams)
        (5.0, ['tank'])
        """
        if (smoother := self._smoothers.get(key)) is not None:
            return smoother.update(time, value)
        with self._made([key]) as made:
            return (made.get(key) or self._smoothers[key]).update(time, value)

    def update_many(
        self, keys: Sequence[Any], codes: Any, times: Any, values: Any, asked: Any = None
    ) -> tuple[Numbers, Estimates]:
        """Take readings of many streams at once. Everything is checked before any stream changes.

        Parameters
        ----------
        keys
            The streams' keys, which must all differ.
        codes
            A whole number for each row: row i belongs to `keys[codes[i]]`.
        times, values, asked
            As for `Smoother.update_many`.

        Returns
        -------
        codes : array
            The stream of each estimate.
        estimates : Estimates
            Without a lag, of the rows given, in their order. With one, of the rows that now have their later
            readings, in order within each stream.

        Examples
        --------
        >>> codes, estimates = Streams().update_many(["a", "b"], [0, 1, 0], [0, 0, 1], [5.0, 8.0, 5.0])
        >>> codes.tolist(), estimates.smooth.tolist()
        ([0, 1, 0], [5.0, 8.0, 5.0])
        """
        given, (times, values, asked) = times, check_rows(times, values, asked)
        codes, counts = _counted(codes, len(times), len(keys))
        if len(times) == 0:
            return codes, Estimates.none(times)
        present = np.flatnonzero(counts)
        counts, named = counts[present], list(keys if counts.all() else compress(keys, counts.tolist()))
        if len(set(named)) < len(named):
            raise ValueError("keys must all differ")
        order = None if len(present) == 1 else order_by(codes, len(keys))
        rows = (
            (times.copy(), values.copy(), asked)
            if order is None
            else (times[order], values[order], asked[order] if len(asked) else asked)
        )
        held = self._smoothers
        try:
            smoothers = [*map(held.__getitem__, named)]
        except KeyError:
            smoothers = []
        with self._made([] if smoothers else named) as made:
            smoothers = smoothers or [made.get(key) or held[key] for key in named]
            locks, taken = [*map(_lock_of, smoothers)], list[bool]()
            try:
                taken.extend(
                    map(_acquire, locks, repeat(False))
                )  # one call, so Ctrl-C leaves no lock unrecorded
                if not all(taken):  # Threads that wait take locks in one order, so none can wait in a circle.
                    locks, taken, _ = sorted(locks, key=id), [], any(map(_release, compress(locks, taken)))
                    taken.extend(map(_acquire, locks))
                fleet = Fleet(smoothers, counts) if len(smoothers) > 1 else Alone(smoothers[0], len(times))
                is_long = (
                    self._roll_back and len(made) < len(named) and fleet.microseconds > SLICE_MICROSECONDS
                )
                with undone_on_error(held[key].snapshot() for key in named * is_long if key not in made):
                    found = fleet.step(*rows)
            finally:
                any(map(_release, compress(locks, taken)))
        if isinstance(found, list):
            codes, found = np.repeat(present, [len(part) for part in found]), Estimates.joined(found)
        elif order is not None:
            found = _unsorted(found, order, times, values)
        self._form = form_of_many(given)
        return codes, found.timed_as(self._form)

    def flush(self) -> tuple[list[Any], Numbers, Estimates]:
        """Flush every stream, as at the end of a run with a lag.

        Returns
        -------
        keys : list
            Of all streams.
        codes : array
            For each estimate, the place of its stream among the keys.
        estimates : Estimates
            Those that were still owed.

        Examples
        --------
        >>> streams = Streams(lambda key: Smoother(lag=3))
        >>> streams.update("tank", 0, 5.0)
        >>> keys, codes, estimates = streams.flush()
        >>> keys[codes[0]], len(estimates)
        ('tank', 1)
        """
        held = self._smoothers.copy()
        parts = [smoother.flush() for smoother in held.values()]
        return (
            list(held),
            np.repeat(np.arange(len(parts)), [len(part) for part in parts]),
            Estimates.joined(parts).timed_as(self._form),
        )

    def to_bytes(self) -> bytes:
        """Save every stream. Keys must be text or whole numbers.

        Returns
        -------
        bytes
            For `from_bytes`. They hold neither `make` nor `limit`.

        Examples
        --------
        >>> streams = Streams()
        >>> _ = streams.update("tank", 0, 5.0)
        >>> list(Streams.from_bytes(streams.to_bytes()))
        ['tank']
        """
        held = self._smoothers.copy()
        if odd := [key for key in held if not isinstance(key, str | int | np.integer)]:
            raise TypeError(f"to be saved, a key must be text or a whole number, not {odd[0]!r}")
        keys = envelope.json_part([key if isinstance(key, str) else int(key) for key in held])
        saved = {str(number): smoother.to_bytes() for number, smoother in enumerate(held.values())}
        return envelope.pack("Streams", {"keys.json": keys} | saved)

    @classmethod
    def from_bytes(
        cls,
        data: bytes | bytearray | memoryview,
        make: Make | None = None,
        limit: int | None = None,
        *,
        roll_back: bool = True,
    ) -> Self:
        """Restore saved streams.

        Parameters
        ----------
        data
            What `to_bytes` gave.
        make, limit, roll_back
            As for `Streams`. They are not saved, so give them again.

        Returns
        -------
        Streams
            Each stream carries on from where it was, with the settings that it had.

        Examples
        --------
        >>> streams = Streams.from_bytes(Streams().to_bytes(), lambda key: Smoother(wrap=360))
        >>> streams.update("wind", 0, 370.0).smooth
        10.0
        """
        parts, streams = envelope.unpack(data, "Streams"), cls(make, limit, roll_back=roll_back)
        keys = envelope.json_value(parts.pop("keys.json"))
        streams._smoothers = dict(zip(keys, map(Smoother.from_bytes, parts.values()), strict=True))
        return streams

    def __reduce__(self) -> tuple[Any, ...]:
        """Each Smoother is its own envelope. They are copied here, or `copy.copy` would share them."""
        copies = [(key, smoother.copy()) for key, smoother in self._smoothers.copy().items()]
        return type(self), (self._make, self._limit), {"_roll_back": self._roll_back}, None, iter(copies)


def _counted(codes: Any, rows: int, keys: int) -> tuple[Numbers, Numbers]:
    """The codes as an array, and how often each occurs."""
    array = np.asarray(codes) if rows else np.asarray(codes, np.int64)
    if array.shape != (rows,) or array.dtype.kind not in "iu":
        raise ValueError(f"codes must have a whole number for each of the {rows:,} rows")
    with suppress(ValueError):  # a code is negative
        if len(counts := np.bincount(array, minlength=keys)) == keys:
            return array, counts
    raise ValueError(f"codes must be places among the {keys:,} keys, counted from 0")


def _unsorted(found: Estimates, order: Numbers, times: NDArray[Any], values: NDArray[Any]) -> Estimates:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return Estimates(times.copy(), values.copy(), *(column.take(places) for column in found.columns()[2:]))
