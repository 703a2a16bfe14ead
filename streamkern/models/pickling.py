"""Pickling and copying. A pickle names a public class, and holds all else in an envelope."""

import copy
import inspect
import pickle
from abc import abstractmethod
from collections.abc import Mapping
from threading import RLock
from typing import Any, Self

from streamkern.models.model import parameters
from streamkern.stored import envelope, migration
from streamkern.stored.migration import Part

Learnt = dict[str, Any]


def _kind(thing: object) -> str:
    return next(kind.__name__ for kind in type(thing).__mro__ if kind.__module__.startswith("streamkern."))


def packed(thing: object, attributes: dict[str, Any], learnt: Learnt, parts: Mapping[str, Part]) -> bytes:
    objects = pickle.dumps({"attributes": attributes, "learnt": learnt}, protocol=5)
    return envelope.pack(_kind(thing), {"objects.pickle": objects, **parts})


def unpacked(thing: object, saved: bytes | dict[str, Any]) -> tuple[dict[str, Any], Learnt, dict[str, Part]]:
    """What `packed` was given. A setting that the pickle lacks takes its default."""
    kind = _kind(thing)
    parts = (
        migration.pickled_version_1(kind, saved) if isinstance(saved, dict) else envelope.unpack(saved, kind)
    )
    objects = pickle.loads(parts.pop("objects.pickle"))
    defaults = {
        name: default
        for base in reversed(type(thing).__mro__)
        if base is type(thing) or base.__name__ == kind
        for name, default in parameters(base).items()
        if default is not inspect.Parameter.empty
    }
    return defaults | objects["attributes"], objects["learnt"], parts


class Persistent:
    """An estimator with a lock. Its `__dict__` has the settings, and its slots what follows from them.

    The quickest calls take the lock by hand, which costs half of what `with` does. They do so inside the
    `try`, so that Ctrl-C cannot leave it held.
    """

    __slots__ = ("_lock",)

    def _start(self) -> None:
        """Check the settings, and make the state of one that has learnt nothing."""
        self._lock = RLock()

    @abstractmethod
    def _save(self) -> tuple[Learnt, Mapping[str, Part]]:
        """What it has learnt: Python objects, such as the user's names, in new containers; and parts."""

    @abstractmethod
    def _load(self, learnt: Learnt, parts: Mapping[str, Part]) -> None: ...

    def _resume(self, attributes: dict[str, Any], learnt: Learnt, parts: Mapping[str, Part]) -> Self:
        vars(self).update(attributes)
        self._start()
        self._load(learnt, parts)
        return self

    def _whole(self) -> tuple[dict[str, Any], Learnt, Mapping[str, Part]]:
        with self._lock:
            return dict(vars(self)), *self._save()

    def __getstate__(self) -> Any:
        return packed(self, *self._whole())

    def __setstate__(self, saved: Any) -> None:
        self._resume(*unpacked(self, saved))

    def __copy__(self) -> Self:
        return object.__new__(type(self))._resume(*self._whole())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        memo[id(self)] = twin = object.__new__(type(self))
        attributes, learnt, parts = self._whole()
        return twin._resume(*copy.deepcopy((attributes, learnt), memo), parts)
