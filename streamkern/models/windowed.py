"""What the windowed models share: a block of compiled state, and its growing, tuning and saving."""

import functools
import math
from abc import abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from streamkern.core import windowed
from streamkern.core.blocks import Block, Layout
from streamkern.core.jit import entry
from streamkern.core.packs import LANES
from streamkern.core.structs import Floats, copy_numbers
from streamkern.core.window import HEADROOM
from streamkern.declarations.checks import whole
from streamkern.declarations.times import Duration, seconds
from streamkern.models.calibration import REVIEWED_EVERY, Calibration
from streamkern.models.clock import Clock
from streamkern.models.features import Features
from streamkern.models.model import Cost, ModelState, Undo
from streamkern.models.points import Points
from streamkern.models.rounds import Tuner
from streamkern.models.tables import one_query, quick_writer
from streamkern.models.tuning import Objective, optimise
from streamkern.stored import envelope, layouts
from streamkern.stored.migration import Part

_NEVER = 2**62
Label = tuple[str, int, Hashable]  # a setting's name, the part of the kernel, and the feature or None
_TIME_ALONE = Features((0,), (0,), positional=True)


class WindowedState(ModelState):
    """`settings` holds the values in force, in the order of `given`, which has NaN for the learnt ones."""

    most_points: ClassVar[int] = _NEVER
    in_smoother = False

    def __init__(self, window: int | None, span: Duration | None) -> None:
        most = math.inf if self.most_points == _NEVER else self.most_points
        self.window = _NEVER if window is None else min(whole(window, "window", 1, most), _NEVER)
        self.span = math.inf if span is None else seconds(span, "span")
        self.limit = self.window if span is None else min(self.window, self.most_points)
        self.can_overflow = self.limit > self.most_points
        self.is_plain = span is None and not self.can_overflow  # a point needs no time, and no check for room
        self.clock: Clock | None = None
        self.tuner, self.calibration = Tuner(), Calibration()
        self.unscaled: list[int] = []  # the settings of features that no round has seen yet
        self.features, self.given = Features(), self.labelled(Features())
        self.settings = np.nan_to_num(list(self.given.values()), nan=1.0)
        self.block = self.lay(Points(np.empty((0, 0)), *np.empty((3, 0))), compute=False)
        self._bind()

    @abstractmethod
    def labelled(self, features: Features) -> dict[Label, float]:
        """Every setting for these features. Raises if the model cannot have them."""

    @abstractmethod
    def _layout(self, features: int, capacity: int, extra: int) -> Layout[Any]: ...

    @abstractmethod
    def write_settings(self, block: Block[Any], settings: Floats) -> None: ...

    @abstractmethod
    def rebuild(self, block: Block[Any]) -> Block[Any]:
        """Work out everything that follows from a block's points and settings."""

    @abstractmethod
    def scales(self, points: Points) -> Floats:
        """A first guess at every setting, from the spread of the data."""

    @abstractmethod
    def _objective(self, points: Points, thorough: bool) -> Objective | None:
        """None if the points say nothing about the settings."""

    @abstractmethod
    def tuned(self) -> dict[str, Any]: ...

    @abstractmethod
    def _cost(self, points: int) -> Cost: ...

    def _samples(self, points: Points) -> list[Points]:
        """Parts of a window that is too large to search from every start."""
        return []

    def _saved_extra(self, header: bytes) -> int:
        return 0

    def _extra(self) -> int:
        """A size that the layout depends on, beside the window's."""
        return 0

    def _amplitudes(self) -> list[int]:
        """Any learnt settings that, scaled together, widen every interval and move no mean."""
        return []

    def _innovations(self, count: int) -> list[float]:
        """With amplitudes: the newest points' squared prediction errors, in predicted variances."""
        raise NotImplementedError

    def _amplify(self, ratio: float) -> None:
        """Multiply the amplitudes."""
        raise NotImplementedError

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

    def believed(self) -> Points:
        """The points that settings are learnt from."""
        return self.points()

    @property
    def smooths(self) -> bool:
        """Whether its points are a Smoother's readings."""
        return self.features is _TIME_ALONE

    def lay(
        self, points: Points, *, compute: bool = True, extra: int | None = None, room: int = 0
    ) -> Block[Any]:
        """A new block that holds these points under the present settings."""
        features, count = points.x.shape
        room = room or min(2 ** (count + HEADROOM).bit_length(), self.limit + 1)
        capacity = -(-room // LANES) * LANES + LANES
        block = Block(self._layout(features, capacity, self._extra() if extra is None else extra))
        if hasattr(self, "block"):
            copy_numbers(block.head.window, self.block.head.window)
        window = block.head.window
        window.limit, window.span, window.features, window.capacity = (
            self.limit,
            self.span,
            features,
            capacity,
        )
        window.first, window.count, window.watching = 0, count, bool(self.learnt.any())
        window.crowded = room - HEADROOM if room <= self.limit else _NEVER
        window.tuning_due = window.tuning_due if self.learnt.any() else _NEVER
        block["window.x"].reshape(features, capacity)[:, :count] = points.x
        block["window.y"][:count], block["window.w"][:count], block["window.t"][:count] = (
            points.y,
            points.w,
            points.t,
        )
        self.write_settings(block, self.settings)
        return self.rebuild(block) if compute else block

    def join_smoother(self, lag: int) -> None:
        if lag >= self.limit:
            raise ValueError(f"lag must be less than the window, {self.limit:,}, not {lag:,}")
        self.adopt(_TIME_ALONE, Points(np.empty((1, 0)), *np.empty((3, 0))), {}, compute=False)

    def full_cost(self) -> Cost:
        return self._cost(self.limit)

    def microseconds(self, rows: int) -> float:
        window = self.block.head.window
        tunes = window.watching and window.seen + rows >= self.tuner.due
        cost = self._cost(min(window.count + rows, self.limit))
        return rows * cost.reading + (cost.tuning if tunes else 0.0)

    def refuse_overflow(self, rows: int) -> None:
        if self.can_overflow and self.count + rows > self.most_points:
            raise ValueError(f"window=None holds at most {self.most_points:,} points here: set a window")

    def adopt(
        self, features: Features, points: Points, known: dict[Label, float], *, compute: bool = True
    ) -> None:
        """Start from these points, and from the learnt settings that are `known`."""
        self.features, self.given = features, self.labelled(features)
        self.settings = np.array(
            [known.get(label, 1.0) if value != value else value for label, value in self.given.items()]
        )
        self.unscaled = [
            index for index, label in enumerate(self.given) if label not in known and self.learnt[index]
        ]
        self.block, self.tuner.challenger = self.lay(points, compute=compute), None
        self.tuner.due = min(self.tuner.due, self.tuner.earliest if self.tuner.paid_at else 0)
        self.block.head.window.tuning_due = 0 if self.learnt.any() else _NEVER
        self._bind()

    def take_over(self, other: "WindowedState") -> None:
        """Carry on from another state's window, under this one's settings."""
        if other.in_smoother:
            raise ValueError("a Smoother's own model cannot be given other settings: make a new Smoother")
        points = other.points().newest(self.limit)
        if self.span < math.inf and len(points):
            if other.span == math.inf:
                raise ValueError("span cannot be set on a model whose points were learnt without times")
            points = points.newest(len(points) - int((points.t[-1] - points.t <= self.span).argmax()))
        self.clock, self.block.head.window.seen = other.clock, other.block.head.window.seen
        self.adopt(other.features, points, dict(zip(other.given, other._fitted(), strict=True)))
        self.calibration.seen = other.block.head.window.seen
        self.maintain()

    def maintain(self) -> None:
        if self._must_grow():
            self.block = self._grown()
            self._bind()
        window = self.block.head.window
        if window.seen >= window.tuning_due and window.count:
            self._review()

    def _must_grow(self) -> bool:
        return bool(self.count >= self.block.head.window.crowded)

    def _grown(self) -> Block[Any]:
        return self.lay(self.points())

    def knows_no_spread(self) -> bool:
        """Whether there is no point yet, and so nothing to say how uncertain an estimate is."""
        return self.count == 0 and bool(self.learnt.any())

    def _fitted(self) -> Floats:
        """The settings as tuning found them, before calibration."""
        settings = self.settings.copy()
        settings[self._amplitudes()] /= self.calibration.factor
        return settings

    def _review(self) -> None:
        """Calibrate on the points since the last review, and run a round of tuning if one is due."""
        window, tuner, calibration = self.block.head.window, self.tuner, self.calibration
        seen, factor, amplitudes = window.seen, calibration.factor, self._amplitudes()
        if amplitudes and tuner.count > 2:
            squares = self._innovations(min(seen - calibration.seen, window.count))
            factor = calibration.review(squares)
            window.drifted |= calibration.misfits(squares)
        if window.drifted:
            tuner.alarm()
            calibration.steady = 0
        calibration.seen, window.drifted = seen, 0
        if seen >= tuner.due or self.unscaled:
            settings = self._fitted()
            if self.unscaled:
                settings[self.unscaled], self.unscaled = self.scales(self.believed())[self.unscaled], []
            if seen >= tuner.due:
                self._tune_round(settings, seen)
            settings[amplitudes] *= factor
            self._use(settings)
        elif factor != calibration.factor:
            self._amplify(factor / calibration.factor)
        calibration.factor = factor
        self.block.head.window.tuning_due = min(tuner.due, seen + REVIEWED_EVERY if amplitudes else _NEVER)

    def _tune_round(self, settings: Floats, seen: int) -> None:
        """Improve `settings` in place."""
        points, learnt, tuner = self.believed(), self.learnt, self.tuner
        distinct = points.without_copies()
        if len(distinct) > 2 and (objective := self._objective(distinct, thorough=False)):
            settings[learnt] = tuner.round(objective, settings[learnt], len(points), seen)
        elif len(points) < min(tuner.count, 3):
            tuner.due = tuner.earliest = (
                seen + tuner.interval
            )  # just emptied: what was learnt is the best there is
        else:
            settings[learnt] = self.scales(points)[learnt]
            tuner.schedule(len(points), seen, busy=False)

    def tune(self) -> None:
        points, learnt, settings = self.believed(), self.learnt, self._fitted()
        if learnt.any() and len(points) > 2 and (objective := self._objective(points, thorough=True)):
            samples = (self._objective(some, thorough=True) for some in self._samples(points))
            hints = [optimise(sample, settings[learnt]) for sample in samples if sample]
            settings[learnt] = optimise(objective, settings[learnt], hints)
            self.calibration = Calibration(seen=self.block.head.window.seen)
            self._use(settings)

    def _use(self, settings: Floats) -> None:
        if not np.array_equal(settings, self.settings):
            self.settings = settings
            self.write_settings(self.block, settings)
            self.block = self.rebuild(self.block)
            self._bind()

    def save(self) -> dict[str, bytes]:
        facts = {
            "settings": self.settings.tolist(),
            "clock": self.clock and self.clock.named(),
            "tuner": asdict(self.tuner),
            "calibration": asdict(self.calibration),
            "unscaled": self.unscaled,
        }
        return {"model.json": envelope.json_part(facts), **super().save()}

    def load(self, parts: Mapping[str, Part], features: Features = _TIME_ALONE) -> None:
        facts, (header, data) = envelope.json_value(parts["model.json"]), layouts.split(parts["model.block"])
        self.features, self.given, self.settings = (
            features,
            self.labelled(features),
            np.array(facts["settings"]),
        )
        self.clock, self.unscaled = Clock.saved(facts["clock"]), facts["unscaled"]
        self.tuner, self.calibration = (
            envelope.record(Tuner, facts["tuner"]),
            envelope.record(Calibration, facts["calibration"]),
        )
        layout = self._layout(len(features), layouts.length(header, "window.y"), self._saved_extra(header))
        self.block = Block.load(layout, header, data, lambda block: self.write_settings(block, self.settings))
        self._bind()

    def snapshot(self) -> Undo:
        return functools.partial(self.load, self.save(), self.features)

    def _bind(self) -> None:
        """Called whenever the block or the features have been replaced."""
        self.address, self.cost = self.block.address, self._cost(self.block.head.window.capacity)
        self.take = quick_writer(self.features, self.block["window.point"].data)

    def hold(self, x: Any) -> None:
        """Put a query in hand, where `take` will not. Raises if it is not one."""
        self.block["window.point"][:] = one_query(self.features, x)

    def _first_call(self, name: str, *arguments: Any) -> Any:
        """Put the compiled function of this name in the place of the attribute, and call it."""
        setattr(self, name, found := entry(getattr(windowed, name), self.head))
        return found(*arguments)

    learn_point: Any = functools.partialmethod(_first_call, "learn_point")
    mean_at_point: Any = functools.partialmethod(_first_call, "mean_at_point")
    estimate_point: Any = functools.partialmethod(_first_call, "estimate_point")

    def estimate_one(self, x: Any, detail: int) -> tuple[float, float, float]:
        """The mean at x, its variance and the noise variance."""
        if not self.take(x) or (found := self.estimate_point(self.address, detail))[2] < 0.0:
            self.hold(x)
            found = self.estimate_point(self.address, detail)
        return found  # type: ignore[no-any-return]
