"""What a user can say about a log, and the limits on what is read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from streamkern.declarations.times import CLOCK_UNITS

MAX_LINE_BYTES = 4 << 20
MAX_WORKBOOK_BYTES = 1 << 30  # unpacked
MAX_DOCUMENT_BYTES = 20 << 20  # of JSON that must be parsed in one piece
MAX_COLUMNS = 4096
MAX_JSON_DEPTH = 32
MAX_STREAMS = 20_000

PathLike = str | os.PathLike[str]


class LogError(ValueError):
    """A log cannot be read as asked. The message names the cause."""


@dataclass(frozen=True)
class ReadOptions:
    """The reading options of `streamkern replay`, under the same names."""

    time: tuple[str, ...] = ()
    value: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    rate: float | None = None
    day_first: bool | None = None
    time_format: str | None = None
    time_unit: str | None = None
    tz: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    header: int | None = None
    encoding: str | None = None
    follow: bool = False

    def __post_init__(self) -> None:
        for name in ("time", "value", "by", "missing"):
            given = getattr(self, name)
            several = (given,) if isinstance(given, str | int | float) else given or ()
            object.__setattr__(self, name, tuple(map(str, several)))
        if self.rate is not None and not 0 < self.rate < float("inf"):
            raise LogError(f"--rate must be above 0, not {self.rate:g}")
        if self.rate is not None and self.time:
            raise LogError("give --rate or --time, not both")
        if self.decimal not in (None, ".", ","):
            raise LogError(f"--decimal takes . or , and not {self.decimal!r}")
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(self.separator or "", self.separator)
        if separator and (len(separator) > 1 or not separator.isascii() or separator in '"\r\n\0'):
            raise LogError(f"--separator takes one character, tab or space, not {separator!r}")
        object.__setattr__(self, "separator", separator)
        if self.time_unit not in (None, "excel", *CLOCK_UNITS):
            raise LogError(f"--time-unit takes {', '.join(CLOCK_UNITS)} or excel")
        if self.header is not None and self.header < 0:
            raise LogError(f"--header takes a line's number, or 0 for none, not {self.header}")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise LogError(f"--encoding takes a name such as cp1251, not {self.encoding!r}") from None

    @property
    def stamps_arrival(self) -> bool:
        return self.time == ("now",)


class ReadKeywords(TypedDict, total=False):
    """`ReadOptions` as keywords. A column is a name, a dotted path or a position from 1."""

    time: str | int | Sequence[str | int]
    value: str | int | Sequence[str | int]
    by: str | int | Sequence[str | int] | None
    missing: str | float | Sequence[str | float]
    rate: float | None
    day_first: bool | None
    time_format: str | None
    time_unit: str | None
    tz: str | None
    separator: str | None
    decimal: str | None
    sheet: str | None
    header: int | None
    encoding: str | None


def check_width(count: int) -> None:
    if count > MAX_COLUMNS:
        raise LogError(f"the log has more than {MAX_COLUMNS:,} columns, which is the limit")
