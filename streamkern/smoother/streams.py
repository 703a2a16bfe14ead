"""Many streams by key: the one class behind replay, the service, Spark and the river pieces."""

from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamkern.models.clock import Clock
from streamkern.smoother import saving
from streamkern.smoother.checks import check_rows
from streamkern.smoother.estimates import Estimates
from streamkern.smoother.machine import NO_STAMPS
from streamkern.smoother.smoother import Smoother

Numbers = NDArray[np.integer[Any]]


class Streams(MutableMapping[Any, Smoother]):
    """Smoothers by key. `make(key)` supplies one for a key that is not held, up to `limit` of them."""

    def __init__(self, make: Callable[[Any], Smoother], limit: int | None = None) -> None:
        self._make, self._limit = make, limit
        self._smoothers: dict[Any, Smoother] = {}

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

    def _new(self, keys: Sequence[Any]) -> dict[Any, Smoother]:
        if self._limit is not None and len(self) + len(keys) > self._limit:
            raise ValueError(f"there are over {self._limit:,} streams, which is the limit")
        return {key: self._make(key) for key in keys}

    def update(self, key: Any, time: Any, value: Any) -> Any:  # type: ignore[override]
        """`Smoother.update` on the key's stream."""
        if (smoother := self._smoothers.get(key)) is not None:
            return smoother.update(time, value)
        made = self._new([key])
        estimate = made[key].update(time, value)
        self._smoothers.update(made)
        return estimate

    def update_many(
        self, keys: Sequence[Any], codes: Numbers, times: Any, values: Any, asked: Any = None
    ) -> tuple[Numbers, Estimates]:
        """Row i belongs to `keys[codes[i]]`. Returns the code and the estimate of each row that fell due.

        Without a lag those are the rows given, in their order. With one they are in order within each stream.
        Everything is checked before any stream changes.
        """
        times, values, asked = check_rows(times, values, asked)
        codes = np.asarray(codes)
        if len(times) == 0:
            return codes, Estimates.none(times)
        counts = np.bincount(codes, minlength=len(keys))
        present = np.flatnonzero(counts)
        counts, named = counts[present], [keys[code] for code in present.tolist()]
        made = self._new([key for key in named if key not in self._smoothers])
        smoothers = [made.get(key) or self._smoothers[key] for key in named]
        # Small integers are sorted by radix, in linear time.
        order = (
            None
            if len(present) == 1
            else np.argsort(codes.astype(np.uint16) if len(keys) <= 2**16 else codes, kind="stable")
        )
        rows = (
            (times.copy(), values.copy(), asked)
            if order is None
            else (times[order], values[order], asked[order] if len(asked) else asked)
        )
        found = update_each(smoothers, counts, *rows)
        self._smoothers.update(made)
        if isinstance(found, list):
            return np.repeat(present, [len(part) for part in found]), Estimates.joined(found)
        if order is not None:
            places = np.empty_like(order)
            places[order] = np.arange(len(order))
            found = Estimates(
                times.copy(), values.copy(), *(column.take(places) for column in found.columns()[2:])
            )
        return codes, found

    def flush(self) -> tuple[list[Any], Numbers, Estimates]:
        """The keys, and the code and the estimate of each row still owed."""
        parts = [smoother.flush() for smoother in self._smoothers.values()]
        return (
            list(self),
            np.repeat(np.arange(len(parts)), [len(part) for part in parts]),
            Estimates.joined(parts),
        )

    def to_bytes(self) -> bytes:
        """Every stream's state. Keys must be text or whole numbers."""
        return saving.pack(
            {"keys": list(self)}, [smoother.to_bytes() for smoother in self._smoothers.values()]
        )

    @classmethod
    def from_bytes(
        cls, data: bytes | bytearray | memoryview, make: Callable[[Any], Smoother], limit: int | None = None
    ) -> Self:
        description, parts = saving.unpack(data)
        if "keys" not in description:
            raise ValueError("this saved state holds one Smoother, not many streams")
        streams = cls(make, limit)
        streams._smoothers = dict(zip(description["keys"], map(Smoother.from_bytes, parts), strict=True))
        return streams


def update_each(
    smoothers: list[Smoother], counts: Numbers, times: NDArray[Any], values: NDArray[Any], asked: NDArray[Any]
) -> Estimates | list[Estimates]:
    """Give each smoother its run of the rows. With any lag among them, each one's estimates come apart."""
    bounds = [0, *np.cumsum(counts).tolist()]
    runs = list(zip(smoothers, bounds, bounds[1:], strict=False))
    clocks = [smoother._clock or Clock.starting_at(times[start]) for smoother, start, _ in runs]
    offsets = Clock.offsets_of_each(clocks, counts, times)
    if not all(smoother._routine for smoother in smoothers):
        for smoother, start, end in runs:
            if smoother._engine:
                smoother._engine.refuse_overflow(end - start)
        for smoother, clock in zip(smoothers, clocks, strict=True):
            smoother._set_clock(clock)
    if any(smoother._lag for smoother in smoothers):
        return [
            smoother._update_checked(
                clock, times[start:end], offsets[start:end], values[start:end], asked[start:end]
            )
            for (smoother, start, end), clock in zip(runs, clocks, strict=True)
        ]
    results, codes = np.empty((3, len(times))), np.empty(len(times), np.uint8)
    arrays = offsets, values, NO_STAMPS, asked, results.ravel(), codes
    for smoother, start, end in runs:
        smoother._step_rows(arrays, start, end)
    return Estimates(times, values, results[0], results[1], results[2], codes)
