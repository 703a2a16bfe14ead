"""The two sides of a model: what a user hands to a Smoother, and the state that the Smoother drives."""

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from threading import RLock
from typing import Any, ClassVar, NamedTuple, Self

from streamkern.core.blocks import Block
from streamkern.core.structs import Struct
from streamkern.stored import layouts
from streamkern.stored.migration import Part

# Compiled code cannot be interrupted, so a long call returns to Python this often.
SLICE_MICROSECONDS = 20_000
Undo = Callable[[], None]


class Cost(NamedTuple):
    """Rough figures, for slicing long calls and for the service's planning."""

    reading: float  # microseconds to learn one and estimate there
    size: int  # bytes, without the Smoother's own
    query: float = 0.0  # the most microseconds that an estimate elsewhere takes
    tuning: float = 0.0  # microseconds that one reading may set off


class ModelState(ABC):
    """What a model has learnt. Its methods take no lock: its owner holds one.

    `head` is its struct, for which `core/rules/model.py` says what to register. `block` holds that struct,
    and `address` is the block's.
    """

    head: ClassVar[type[Struct]]
    answers_from_tracker: ClassVar[bool] = False
    can_overflow = False  # whether `refuse_overflow` may raise
    block: Block[Any]
    address: int
    cost: Cost  # as it is now

    def full_cost(self) -> Cost:
        """The cost once it holds all that it may."""
        return self.cost

    def microseconds(self, rows: int) -> float:
        """What the next so many readings may take."""
        return rows * self.cost.reading

    def join_smoother(self, lag: int) -> None:  # noqa: B027
        """Get an empty state ready to learn a Smoother's readings. Raises if it cannot have that lag."""

    def maintain(self) -> None:  # noqa: B027
        """Do what compiled code cannot, such as growing or tuning, when `needs_maintenance` asks."""

    def prepare(self) -> None:  # noqa: B027
        """Compile what `maintain` needs."""

    def refuse_overflow(self, rows: int) -> None:  # noqa: B027
        """Raise if so many more readings would not fit."""

    def save(self) -> dict[str, bytes]:
        """Parts for an envelope, with names that start with "model"."""
        return {"model.block": self.block.save()}

    def load(self, parts: Mapping[str, Part]) -> None:
        """Take the place of what it has learnt, from what `save` gave in this release or in another."""
        if saved := parts.get("model.block"):
            before = self.block

            def start(block: Block[Any]) -> None:
                block.memory[:] = before.memory

            self.block = Block.load(before.layout, *layouts.split(saved), start)
            self.address = self.block.address

    def snapshot(self) -> Undo:
        return functools.partial(self.load, self.save())


class Model(ABC):
    """A model's settings. Each argument of its constructor is kept as an attribute of that name."""

    __slots__ = ()

    @classmethod
    def from_settings(cls, **settings: Any) -> Self:
        """From those of the declared settings that it takes."""
        return cls(**settings)

    @abstractmethod
    def new_state(self) -> ModelState:
        """An empty state with these settings. Raises if one is wrong."""

    def showing(self, state: Any, lock: RLock, tracker: Callable[[], Any]) -> Self:
        """What `Smoother.model` gives: the same settings, with a view of the Smoother's state or tracker."""
        return self


@functools.cache
def parameters(kind: type) -> dict[str, Any]:
    """The named arguments of a constructor, with their defaults."""
    found = inspect.signature(kind).parameters.values()
    return {one.name: one.default for one in found if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)}


def arguments_of(thing: object, kind: type | None = None) -> dict[str, Any]:
    """What it was made with, as its own class or as `kind` takes them."""
    return {name: getattr(thing, name) for name in parameters(kind or type(thing))}


def slice_rows(microseconds: float) -> int:
    """How many rows of this cost make a slice."""
    return int(SLICE_MICROSECONDS / microseconds) + 1


@contextmanager
def undone_on_error(snapshots: Iterable[Undo]) -> Iterator[None]:
    """Go back to the snapshots at any exception, such as Ctrl-C."""
    taken = list(snapshots)
    try:
        yield
    except BaseException:
        for undo in taken:
            undo()
        raise
