"""Blocks: a struct and its runs in one piece of memory, which is saved as it lies, with its layout."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, cast, get_args

import numpy as np
from numpy.typing import NDArray

from streamkern.core.structs import CACHE_LINE, Section, Struct, c_type
from streamkern.stored import layouts

S = TypeVar("S", bound=Struct)


@functools.cache
def _descr(kind: Any) -> Any:
    """A C type in NumPy's notation. Where a run lies is no part of the state, so it counts as padding."""
    if not issubclass(kind, Struct):
        return np.dtype(kind).str
    descr: list[Any] = []
    end = 0
    for name, inner, *_ in kind._fields_:
        if inner is not Section:
            descr += layouts.padding(getattr(kind, name).offset - end)
            descr.append(_field(name, inner))
            end = getattr(kind, name).offset + ctypes.sizeof(inner)
    return [*descr, *layouts.padding(ctypes.sizeof(kind) - end)]


def _field(name: str, kind: Any, shape: tuple[int, ...] = ()) -> tuple[Any, ...]:
    if issubclass(kind, ctypes.Array):
        return _field(name, kind._type_, (*shape, cast(int, kind._length_)))
    return (name, _descr(kind), shape) if shape else (name, _descr(kind))


class Layout(Generic[S]):
    """Where the runs of a struct lie.

    `kept` and `scratch` give the length of each run, by dotted field name. Scratch runs hold nothing that
    cannot be made again, and are not saved.
    """

    def __init__(self, head: type[S], kept: dict[str, int], scratch: dict[str, int]) -> None:
        self.head = head
        self.spans: dict[str, slice] = {}  # in bytes
        self.items: dict[str, Any] = {}
        self._descr = [*_descr(head)]
        words: dict[int, int] = {}  # each run's distance and length
        end = self.kept_size = ctypes.sizeof(head)
        for path, length in (kept | scratch).items():
            kind, offset = cast(Any, head), 0
            for name in path.split("."):
                kind, offset = kind.__annotations__[name], offset + getattr(kind, name).offset
            item, start = c_type(get_args(kind)[1]), -(-end // CACHE_LINE) * CACHE_LINE
            end = start + length * ctypes.sizeof(item)
            self.spans[path], self.items[path] = slice(start, end), _dtype(item)
            words |= {offset // 8: start - offset, offset // 8 + 1: length}
            if path in kept:
                self._descr += [*layouts.padding(start - self.kept_size), _field(path, item, (length,))]
                self.kept_size = end
        self.size = end
        self.section_words, self.section_values = np.array([*words.items()], np.int64).reshape(-1, 2).T.copy()

    @functools.cached_property
    def header(self) -> bytes:
        return layouts.header(self._descr)


_dtype = functools.cache(np.dtype)


class Block(Generic[S]):
    """Zeroed memory, which starts with the bytes `first`."""

    __slots__ = ("address", "head", "layout", "memory")

    def __init__(self, layout: Layout[S], first: bytes | memoryview = b"") -> None:
        words = np.zeros((layout.size + CACHE_LINE) // 8 + 1, np.int64)
        memory = words.data.cast("B")
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        skipped = -start % CACHE_LINE
        memory = memory[skipped : skipped + layout.size]
        self.layout, self.memory, self.address = layout, memory, start + skipped
        self.head = layout.head.from_buffer(memory)
        memory[: len(first)] = first
        words[skipped // 8 :][layout.section_words] = layout.section_values

    def __getitem__(self, path: str) -> NDArray[Any]:
        """A run, as an array."""
        return np.frombuffer(self.memory[self.layout.spans[path]], self.layout.items[path])

    def raw(self, path: str) -> memoryview:
        """A run, as bytes."""
        return self.memory[self.layout.spans[path]]

    def emptied(self) -> Self:
        """A block with the same head, and zeros in its runs."""
        return type(self)(self.layout, self.memory[: ctypes.sizeof(self.head)])

    def save(self, size: int | None = None) -> bytes:
        """The stored form. `size` leaves off bytes that are known to be zeros."""
        return self.layout.header + self.memory[: size or self.layout.kept_size]

    @classmethod
    def load(
        cls, layout: Layout[S], header: bytes, data: bytes | memoryview, start: Callable[[Self], None]
    ) -> Self:
        """From a stored block. In another layout, its fields go by name into one that `start` sets up."""
        if header == layout.header:
            return cls(layout, data)
        start(block := cls(layout))
        layouts.copy_by_name(layouts.views(header, data), layouts.views(layout.header, block.memory))
        return block
