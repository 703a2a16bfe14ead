"""The smoothing settings. The command line, the HTTP schema, the dashboard's form and storage follow them."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple, cast

from streamkern.declarations import checks
from streamkern.declarations.models import DEFAULT_METHOD, METHODS
from streamkern.declarations.sensors import KINDS, MOST_CODES, MOST_PERIODS
from streamkern.declarations.times import seconds

MAX_LAG = 10_000


class ValueKind(NamedTuple):
    """A kind of value."""

    placeholder: str  # on the command line
    read: Callable[[str], Any]  # from text; raises a ValueError
    check: Callable[[Any, str], Any]  # of a value and the setting's name; gives the value as plain data
    json: Any  # its type in a request
    is_duration: bool = False
    choices: Mapping[str, str] | None = None  # each with its title
    separator: str = ""  # between the parts of a list that is written as text
    adds_up: bool = False  # whether an option that is repeated makes one list


class Setting(NamedTuple):
    kind: ValueKind
    help: str
    default: Any = None  # a model's setting that is left at this is not passed to the model
    methods: tuple[str, ...] = ()  # the models that take it; none, for a setting of the Smoother itself
    example: str = ""  # shown in the dashboard's empty field
    served: bool = True  # if not, the service takes only the default

    def checked(self, value: Any, name: str) -> Any:
        return None if value is None and self.default is None else self.kind.check(value, name)


def duration(text: str) -> float | str:
    """A bare number is in the clock's unit; other text, such as 5min, is checked where it is used."""
    try:
        return float(text)
    except ValueError:
        return text


def choice(titles: Mapping[str, str]) -> ValueKind:
    def check(value: Any, name: str) -> str:
        if not isinstance(value, str) or value not in titles:
            *others, last = titles
            raise ValueError(f"{name} must be {', '.join(others)} or {last}, not {value!r}")
        return value

    return ValueKind("|".join(titles), str, check, cast(Any, Literal)[tuple(titles)], choices=titles)


def whole(least: int) -> ValueKind:
    return ValueKind("N", int, partial(checks.whole, least=least), int)


def _check_lag(value: Any, name: str) -> int | str:
    return value if isinstance(value, str) and value == "all" else checks.whole(value, name, 0, MAX_LAG)


def _check_bounds(value: Any, name: str) -> tuple[float | None, float | None] | None:
    if isinstance(value, str) or not isinstance(value, Iterable) or len(ends := list(value)) != 2:
        raise TypeError(
            f"{name} must be a low and a high end, either of which may be left open, not {value!r}"
        )
    low, high = (
        None if end is None or end == open_end else checks.number(end, name)
        for end, open_end in zip(ends, (-math.inf, math.inf), strict=True)
    )
    if low is not None and high is not None and low >= high:
        raise ValueError(f"{name} must have the low end below the high one, not {value!r}")
    return None if low is None and high is None else (low, high)


def _read_bounds(text: str) -> list[float | None]:
    low, high = text.split(":")
    return [float(end) if end.strip() else None for end in (low, high)]


def _check_codes(value: Any, name: str) -> tuple[float, ...]:
    given = (
        ()
        if value is None
        else value
        if isinstance(value, Iterable) and not isinstance(value, str)
        else [value]
    )
    if len(codes := sorted({checks.number(code, name) for code in given if code == code})) > MOST_CODES:
        raise ValueError(f"{name} has {len(codes):,} values, and {MOST_CODES} is the limit")
    return tuple(codes)


def _read_periods(text: str) -> list[float | str] | float | str:
    parts = [duration(part.strip()) for part in text.split(",")]
    return parts if len(parts) > 1 else parts[0]


def check_periods(value: Any, name: str = "period") -> tuple[float, ...] | str | None:
    """As "auto", as None, or as numbers from the shortest on."""
    given = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if len(given) == 1 and (given[0] is None or (isinstance(given[0], str) and given[0] in ("auto", "none"))):
        return "auto" if given[0] == "auto" else None
    if len(periods := sorted({seconds(period, name) for period in given})) > MOST_PERIODS:
        raise ValueError(f"{name} has {len(periods):,} durations, and {MOST_PERIODS} is the limit")
    return tuple(periods) or None


DURATION = ValueKind("D", duration, seconds, float | str, is_duration=True)
FLAG = ValueKind("true|false", lambda text: bool(["false", "true"].index(text.lower())), checks.flag, bool)
_LAG = ValueKind("N|all", lambda text: text if text == "all" else int(text), _check_lag, int | str)
_PERIODS = ValueKind(
    "D|none",
    _read_periods,
    check_periods,
    float | str | list[float | str] | None,
    is_duration=True,
    separator=",",
)
_PERIOD = ValueKind("P", float, checks.positive, float)
_BOUNDS = ValueKind("LOW:HIGH", _read_bounds, _check_bounds, tuple[float | None, float | None], separator=":")
_CODES = ValueKind(
    "X", lambda text: [*map(float, text.split(","))], _check_codes, list[float], separator=",", adds_up=True
)
_METHOD = choice({name: method.title for name, method in METHODS.items()})

SETTINGS = {
    "method": Setting(_METHOD, "The model.", DEFAULT_METHOD),
    "timescale": Setting(
        DURATION, "Treat anything faster than this as noise.", methods=("auto",), example="learnt, or 5min"
    ),
    "period": Setting(
        _PERIODS,
        "The cycles to learn. By default a day and a week, if times are dates.",
        "auto",
        methods=("auto",),
        example="auto, none, or 1d,7d",
    ),
    "bandwidth": Setting(
        DURATION, "The kernel's width. Learnt if not given.", methods=("nw", "gp"), example="learnt, or 5min"
    ),
    "degree": Setting(whole(0), "The order of the local polynomial.", methods=("nw",), example="usual"),
    "window": Setting(whole(1), "Keep this many readings.", methods=("nw", "gp"), example="usual"),
    "span": Setting(
        DURATION, "Also drop readings older than this.", methods=("nw", "gp"), example="none, or 1h"
    ),
    "lag": Setting(_LAG, "Use N later readings too, or all of them (replay only).", 0, served=False),
    "robust": Setting(FLAG, "Reject spikes.", True),
    "wrap": Setting(_PERIOD, "Smooth angles of this period, such as 360.", example="none, or 360"),
    "kind": Setting(choice(KINDS), "What the sensor reports.", "auto"),
    "bounds": Setting(
        _BOUNDS, "Reject readings outside these, and keep estimates inside.", example="none, or 0:100"
    ),
    "missing": Setting(_CODES, "Values that stand for no reading.", (), example="none, or 85,-127"),
}
OF_THE_SMOOTHER = {name: one for name, one in SETTINGS.items() if not one.methods and name != "method"}


def known(stored: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """The stored settings that this release has. Another release's may be there too, if they are not set."""
    for name, value in stored.items():
        if name not in names and value is not None:
            raise ValueError(f"the saved state has the setting {name}={value!r}, which this streamkern lacks")
    return {name: value for name, value in stored.items() if name in names}
