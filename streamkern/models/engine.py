"""What the windowed models share: a block of compiled state, and the care that it needs from Python."""

import math
import struct
import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import asdict, dataclass, replace
from operator import itemgetter
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import NDArray

from streamkern.core import windowed
from streamkern.core.jit import entry
from streamkern.core.packs import LANES
from streamkern.core.structs import Block, Floats, Layout, Struct
from streamkern.core.window import HEADROOM, LARGEST
from streamkern.models.clock import Clock, time_array
from streamkern.models.durations import Duration, seconds, whole
from streamkern.models.features import Features, Table, as_floats, many_rows, one_row, refuse_large
from streamkern.models.tuning import Objective, Tuner, optimise

_NEVER = 2**62
Label = tuple[str, int, Hashable]  # a setting's name, the part of the kernel, and the feature or None


@dataclass(frozen=True)
class Points:
    """The window's points, oldest first."""

    x: Floats  # features × points
    y: Floats
    w: Floats
    t: Floats

    def __len__(self) -> int:
        return len(self.y)

    def newest(self, count: int) -> "Points":
        start = max(len(self) - count, 0)
        return Points(self.x[:, start:], self.y[start:], self.w[start:], self.t[start:])

    def feature_scales(self) -> Floats:
        """Each feature's standard deviation; for a constant one its size, or else 1."""
        spread = (self.x - self.x[:, :1]).std(axis=1)
        return np.where(
            spread > 1e-100, spread, np.where(np.abs(self.x[:, 0]) > 1e-100, np.abs(self.x[:, 0]), 1.0)
        )


class Engine(ABC):
    """A windowed model without its river interface.

    `settings` holds the values in force, in the order of `given`, which has NaN for those that are learnt.
    """

    head: ClassVar[type[Struct]]
    most_points: ClassVar[int] = _NEVER

    def __init__(self, window: int | None, span: Duration | None) -> None:
        self.limit = (
            _NEVER
            if window is None
            else whole(window, "window", 1, math.inf if self.most_points == _NEVER else self.most_points)
        )
        self.limit = min(self.limit, _NEVER)
        self.span = math.inf if span is None else seconds(span, "span")
        self.can_overflow = self.limit > self.most_points and self.span == math.inf
        self.clock: Clock | None = None
        self.tuner = Tuner()
        self.features, self.given = Features(), self._given(Features())
        self.settings = np.nan_to_num(list(self.given.values()), nan=1.0)
        self.block: Block[Any] = self._lay(Points(np.empty((0, 0)), *np.empty((3, 0))), compute=False)
        self._bind()

    @abstractmethod
    def _given(self, features: Features) -> dict[Label, float]:
        """Every setting for these features. Raises if the model cannot have them."""

    @abstractmethod
    def _layout(self, features: int, capacity: int, extra: int) -> Layout[Any]: ...

    @abstractmethod
    def _write_settings(self, block: Block[Any], settings: Floats) -> None: ...

    @abstractmethod
    def _compute(self, block: Block[Any]) -> Block[Any]:
        """Work out everything that follows from a block's points and settings."""

    @abstractmethod
    def _scales(self, points: Points) -> Floats:
        """A first guess at every setting, from the spread of the data."""

    @abstractmethod
    def _objective(self, points: Points, thorough: bool) -> Objective | None:
        """None if the points say nothing about the settings."""

    @abstractmethod
    def tuned(self) -> dict[str, Any]: ...

    def _extra(self) -> int:
        """A size that the layout depends on, beside the window's."""
        return 0

    @property
    def learnt(self) -> NDArray[np.bool_]:
        return np.isnan(list(self.given.values()))

    @property
    def count(self) -> int:
        return int(self.block.head.window.count)

    def slots(self) -> NDArray[np.int64]:
        window = self.block.head.window
        return np.arange(window.first, window.first + window.count) % int(window.capacity)

    def points(self) -> Points:
        block, slots = self.block, self.slots()
        x = block["window.x"].reshape(len(self.features), block.head.window.capacity)
        return Points(x[:, slots], *(block[f"window.{name}"][slots] for name in "ywt"))

    def _lay(
        self, points: Points, *, compute: bool = True, extra: int | None = None, room: int = 0
    ) -> Block[Any]:
        """A new block that holds these points under the present settings."""
        features, count = points.x.shape
        room = room or min(2 ** (count + HEADROOM).bit_length(), self.limit + 1)
        capacity = -(-room // LANES) * LANES + LANES
        block = Block(self._layout(features, capacity, self._extra() if extra is None else extra))
        if hasattr(self, "block"):
            header = slice(0, type(block.head.window).x.offset)
            block.saved()[header] = self.block.saved()[header]
        window = block.head.window
        window.limit, window.span, window.features, window.capacity = (
            self.limit,
            self.span,
            features,
            capacity,
        )
        window.first, window.count, window.watching = 0, count, bool(self.learnt.any()) and self.watches
        window.crowded = room - HEADROOM if room <= self.limit else _NEVER
        window.tuning_due = window.tuning_due if self.learnt.any() else _NEVER
        block["window.x"].reshape(features, capacity)[:, :count] = points.x
        block["window.y"][:count], block["window.w"][:count], block["window.t"][:count] = (
            points.y,
            points.w,
            points.t,
        )
        self._write_settings(block, self.settings)
        return self._compute(block) if compute else block

    watches = True

    def _bind(self) -> None:
        """Make what the single-point calls need to be quick."""
        names = self.features.names
        self.address, self._width, self._point = (
            self.block.address,
            len(names),
            self.block["window.point"].data,
        )
        self._write = struct.Struct(f"{len(names)}d").pack_into
        self._pick = itemgetter(*names) if len(names) > 1 else lambda x: [x[name] for name in names]
        self._learn_point, self._estimate_point = self._first_learn, self._first_estimate

    def _first_learn(self, *arguments: Any) -> Any:
        self._learn_point = entry(windowed.learn_point, self.head)
        return self._learn_point(*arguments)

    def _first_estimate(self, *arguments: Any) -> Any:
        self._estimate_point = entry(windowed.estimate_point, self.head)
        return self._estimate_point(*arguments)

    def _take(self, x: Any) -> bool:
        """Put x in hand if it has just the model's features, as plain numbers."""
        kind = type(x)
        try:
            if kind is dict:
                if len(x) != self._width:
                    return False
                self._write(self._point, 0, *self._pick(x))
            elif kind is float or kind is int or kind is np.float64:
                self._write(self._point, 0, x)
            elif self.features.positional and (
                kind is list or kind is tuple or (kind is np.ndarray and x.ndim == 1)
            ):
                self._write(self._point, 0, *x)
            else:
                return False
        except (KeyError, OverflowError, struct.error):
            return False
        return True

    def learn_one(self, x: Any, y: Any, w: Any, t: Any) -> None:
        try:
            plain = type(y) is not np.ndarray and -LARGEST <= y <= LARGEST and 1e-50 <= w <= 1e50
        except TypeError:
            plain = False
        if plain and self.count_is_free and self._take(x):
            if self.span == math.inf:
                outcome = self._learn_point(self.address, y, w, 0.0)
            elif t is None or self.clock is None:
                outcome = windowed.REFUSED
            else:
                outcome = self._learn_point(self.address, y, w, self.clock.read(t)[0])
            if outcome == windowed.WANTS_CARE:
                self.care()
            if outcome != windowed.REFUSED:
                return
        self.learn_table(one_row(x), [y], [w], None if t is None else [t])

    count_is_free = False  # whether the window has points and room for more, so that the quick path applies

    def hold(self, x: Any) -> None:
        """Put a query in hand, the slow and thorough way."""
        self.block["window.point"][:] = self.features.arrange(self.features.named(one_row(x, self.features)))[
            0
        ]

    def estimate_one(self, x: Any, detail: int) -> tuple[float, float, float]:
        """The mean at x, its variance and the noise variance."""
        if self._take(x):
            found: tuple[float, float, float] = self._estimate_point(self.address, detail)
            if found[2] >= 0.0:
                return found
        self.hold(x)
        return cast(tuple[float, float, float], self._estimate_point(self.address, detail))

    def estimate_many(self, rows: Any, detail: int) -> Floats:
        return self.estimate_rows(
            self.features.arrange(self.features.named(many_rows(rows, self.features))), detail
        )

    def estimate_rows(self, x: Floats, detail: int) -> Floats:
        """Three rows: the means, their variances and the noise variances."""
        found = np.empty((3, len(x)))
        entry(windowed.estimate_rows, self.head)(self.address, x.ravel(), detail, *found)
        return found

    def learn_table(self, table: Table, y: Any, w: Any, t: Any) -> None:
        """Learn rows in order. Everything is checked before anything changes."""
        table, rows = self.features.named(table), len(table.values)
        y, w = _targets(y, rows), _weights(w, rows)
        clock, t = self._offsets(t, rows)
        if not w.all():
            table, y, t, w = replace(table, values=table.values[w > 0]), y[w > 0], t[w > 0], w[w > 0]
        self.refuse_overflow(len(y))
        arrivals = self._plan_features(table)
        if len(y) > self.limit:
            message = f"the batch has {len(y):,} rows but window={self.limit:,}, so only the last are kept"
            warnings.warn(f"{message}; window=None keeps all", stacklevel=3)
        self.clock, start = clock, 0
        for end in sorted({*arrivals, len(y)}):
            x, row = self.features.arrange(replace(table, values=table.values[start:end])).ravel(), 0
            while start + row < end:
                row = entry(windowed.learn_rows, self.head)(
                    self.address, x, y[start:end], w[start:end], t[start:end], row
                )
                self.care()
            if end in arrivals:
                self.add_features(table, arrivals[end], end)
            start = end

    def take_time_as_feature(self, lag: int) -> None:
        """Get an empty engine ready for a Smoother."""
        if lag >= self.limit:
            raise ValueError(f"lag must be less than the window, {self.limit:,}, not {lag:,}")
        self._adopt(
            Features((0,), (0,), positional=True),
            Points(np.empty((1, 0)), *np.empty((3, 0))),
            {},
            compute=False,
        )

    @abstractmethod
    def prepare(self) -> None:
        """Compile what growing and tuning need."""

    def refuse_overflow(self, rows: int) -> None:
        if self.can_overflow and self.count + rows > self.most_points:
            raise ValueError(f"window=None holds at most {self.most_points:,} points here: set a window")

    def _offsets(self, t: Any, rows: int) -> tuple[Clock | None, Floats]:
        if self.span == math.inf or rows == 0:
            return self.clock, np.zeros(rows)
        if t is None:
            raise ValueError("t is required, because span is set")
        if len(times := time_array(t)) != rows:
            raise ValueError(f"t has {len(times):,} values for {rows:,} rows")
        clock = self.clock or Clock.starting_at(times[0])
        return clock, clock.offsets(times)

    def _plan_features(self, table: Table) -> dict[int, list[Hashable]]:
        """The features that are new, by the row where each first has a value."""
        arrivals: dict[int, list[Hashable]] = {}
        for name, column in zip(table.names, table.values.T, strict=True):
            if name not in self.features.columns and len(column):
                if (present := ~np.isnan(column)).any() and table.order != "position":
                    arrivals.setdefault(int(present.argmax()), []).append(name)
                elif table.order == "position" and not present[0]:
                    raise ValueError(
                        f"feature {name} is NaN in the first row, so there is no mean to stand in for it"
                    )
                elif table.order == "position":
                    arrivals.setdefault(0, []).append(name)
        added: list[Hashable] = []
        for row in sorted(arrivals):
            added += arrivals[row]
            self._given(self.features.with_added(table, added, self._unused(table)))
        return dict(sorted(arrivals.items()))

    def _unused(self, table: Table) -> list[Hashable]:
        """Features that are 0 throughout the window. Dropping them bounds those of endless categories."""
        zero = [not column.any() for column in self.points().x]
        return [
            name
            for name, unused in zip(self.features.names, zero, strict=True)
            if unused and name not in table.names
        ]

    def add_features(self, table: Table, names: list[Hashable], row: int) -> None:
        points, features = self.points(), self.features.with_added(table, names, self._unused(table))
        columns = dict(zip(self.features.names, points.x, strict=True))
        for name in names:
            value = table.values[row, table.names.index(name)]
            columns[name] = np.full(len(points), 0.0 if value == 1.0 else value)
        x = np.array([columns[name] for name in features.names]).reshape(len(features), len(points))
        self._adopt(features, replace(points, x=x), dict(zip(self.given, self.settings, strict=True)))

    def _adopt(
        self, features: Features, points: Points, known: dict[Label, float], *, compute: bool = True
    ) -> None:
        """Start from these points, and from the learnt settings that are `known`."""
        self.features, self.given = features, self._given(features)
        self.settings = np.array(
            [known.get(label, 1.0) if value != value else value for label, value in self.given.items()]
        )
        self.unscaled = [
            index for index, label in enumerate(self.given) if label not in known and self.learnt[index]
        ]
        self.block, self.tuner.challenger = self._lay(points, compute=compute), None
        self.block.head.window.tuning_due = 0 if self.learnt.any() else _NEVER
        self._bind()

    unscaled: list[int] = []  # noqa: RUF012 (replaced, never changed) settings of features that have yet to vary

    def take_over(self, other: "Engine") -> None:
        """Carry on from another engine's window, under this one's settings."""
        points = other.points().newest(self.limit)
        if self.span < math.inf and len(points):
            if other.span == math.inf:
                raise ValueError("span cannot be set on a model whose points were learnt without times")
            points = points.newest(len(points) - int((points.t[-1] - points.t <= self.span).argmax()))
        self.clock, self.block.head.window.seen = other.clock, other.block.head.window.seen
        self._adopt(other.features, points, dict(zip(other.given, other.settings, strict=True)))
        self.care()

    def care(self) -> None:
        """Do what compiled code cannot: grow, and tune when that is due."""
        if self._crowded():
            self.block = self._grown()
            self._bind()
        window = self.block.head.window
        if window.seen >= window.tuning_due and window.count:
            self._tune_round()
        self.count_is_free = self.count > 0 and not self.can_overflow

    def _crowded(self) -> bool:
        return bool(self.count >= self.block.head.window.crowded)

    def _grown(self) -> Block[Any]:
        return self._lay(self.points())

    def knows_no_spread(self) -> bool:
        """Whether there is no point yet, and so nothing to say how uncertain an estimate is."""
        return self.count == 0 and bool(self.learnt.any())

    def _tune_round(self) -> None:
        window, points, learnt = self.block.head.window, self.points(), self.learnt
        seen, drifted, settings = window.seen, bool(window.drifted), self.settings.copy()
        objective = self._objective(points, thorough=False) if len(points) > 2 else None
        if objective is None and len(points) < min(self.tuner.count, 3):
            pass  # the window has just been emptied; what was learnt is the best there is
        elif objective is None:
            settings[learnt] = self._scales(points)[learnt]
            self.tuner.schedule(len(points), seen, busy=False)
        else:
            settings[self.unscaled] = self._scales(points)[self.unscaled]
            settings[learnt] = self.tuner.round(objective, settings[learnt], len(points), seen, drifted)
        self.unscaled = []
        window.drifted, window.tuning_due = 0, seen + self.tuner.interval
        self._use(settings)

    def tune(self) -> None:
        points, learnt, settings = self.points(), self.learnt, self.settings.copy()
        if learnt.any() and len(points) > 2 and (objective := self._objective(points, thorough=True)):
            settings[learnt] = optimise(objective, settings[learnt])
            self._use(settings)

    def _use(self, settings: Floats) -> None:
        if not np.array_equal(settings, self.settings):
            self.settings = settings
            self._write_settings(self.block, settings)
            self.block = self._compute(self.block)
            self._bind()

    def save(self) -> tuple[dict[str, Any], memoryview]:
        """Everything learnt: plain data, and the block's bytes."""
        features = self.features
        return {
            "features": [features.names, features.sequence, features.positional],
            "settings": self.settings.tolist(),
            "clock": self.clock,
            "tuner": asdict(self.tuner),
            "sizes": [self.block.head.window.capacity, self._extra()],
            "unscaled": self.unscaled,
        }, self.block.saved()

    def load(self, state: dict[str, Any], memory: bytes | memoryview) -> Self:
        self.features = Features(*state["features"])
        self.given, self.settings = self._given(self.features), np.array(state["settings"])
        self.clock = state["clock"] and Clock(*state["clock"])
        self.tuner, self.unscaled = Tuner(**state["tuner"]), state["unscaled"]
        self.block = Block(self._layout(len(self.features), *state["sizes"]), memory)
        self._bind()
        self.count_is_free = self.count > 0 and not self.can_overflow
        return self

    def __getstate__(self) -> Any:
        state, memory = self.save()
        transient = (
            "block",
            "address",
            "_width",
            "_point",
            "_write",
            "_pick",
            "_learn_point",
            "_estimate_point",
        )
        return (
            {name: value for name, value in vars(self).items() if name not in transient},
            state,
            bytes(memory),
        )

    def __setstate__(self, saved: Any) -> None:
        vars(self).update(saved[0])
        self.load(*saved[1:])


def _column(values: Any, name: str, rows: int) -> Floats:
    array = as_floats(values, name)
    if array.shape != (rows,):
        raise ValueError(f"{name} must have one value for each of the {rows:,} rows, not shape {array.shape}")
    return array


def _targets(y: Any, rows: int) -> Floats:
    targets = _column(y, "y", rows)
    if np.isnan(targets).any():
        raise ValueError(f"y must be a number, not NaN or None (row {np.isnan(targets).argmax()})")
    refuse_large(targets, "y")
    return targets


def _weights(w: Any, rows: int) -> Floats:
    weights = _column(np.full(rows, 1.0 if w is None else w) if np.ndim(w) == 0 else w, "w", rows)
    if (bad := ~((weights == 0) | ((weights >= 1e-50) & (weights <= 1e50)))).any():
        raise ValueError(f"w must be 0, or from 1e-50 to 1e50, not {weights[bad][0]}")
    return weights


def window_runs(features: int, capacity: int) -> dict[str, int]:
    return {"window.x": features * capacity, "window.y": capacity, "window.w": capacity, "window.t": capacity}
