"""Settings for streams by the patterns of their names: from a TOML file, and from the command line."""

import bisect
import difflib
import fnmatch
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from streamkern.declarations.checks import quoted
from streamkern.declarations.models import DEFAULT_METHOD
from streamkern.declarations.settings import FLAG, SETTINGS
from streamkern.smoother.settings import Settings

UNIT_LENGTH = 40
FILE_BYTES = 2**22
_KEYS = (*SETTINGS, "unit")
_WILDCARD = re.compile(r"[*?[]")


class Table(NamedTuple):
    """Settings, and perhaps a unit, for the streams that match a shell pattern."""

    pattern: str
    values: Mapping[str, Any]
    source: str = "the command line"
    place: Callable[[str], str] | None = None  # of a key, for a message

    def blamed(self, key: str, error: Exception) -> ValueError:
        return ValueError(f"{self.place(key)}: {error}" if self.place else str(error))


class Config:
    """Later tables win. A model's setting holds for those streams whose method takes it."""

    def __init__(self, tables: Sequence[Table] = ()) -> None:
        self.tables = tables
        self._named: dict[str, list[int]] = {}  # so that a name such as `Temp [C]` matches itself
        self._patterns: list[tuple[int, Callable[[str], object]]] = []
        for number, table in enumerate(tables):
            self._named.setdefault(table.pattern, []).append(number)
            if _WILDCARD.search(table.pattern):
                self._patterns.append((number, re.compile(fnmatch.translate(table.pattern)).match))
        self.check(lambda settings: None)

    def matching(self, *names: str) -> tuple[int, ...]:
        """The numbers of the tables that match any of a stream's names."""
        found = {number for name in names for number in self._named.get(name, ())}
        found.update(number for number, matches in self._patterns if any(map(matches, names or [""])))
        return tuple(sorted(found))

    def given(self, *names: str) -> dict[str, Any]:
        """What the tables say of a stream, its unit included."""
        return {key: value for n in self.matching(*names) for key, value in self.tables[n].values.items()}

    def sources(self, name: str) -> dict[str, Table]:
        """The table that wins, for each key that any gives."""
        return {key: self.tables[n] for n in self.matching(name) for key in self.tables[n].values}

    def settings(self, *names: str) -> Settings:
        """With no name, those that hold for every stream."""
        return suited(self.given(*names))

    def unit(self, *names: str) -> str | None:
        return self.given(*names).get("unit")

    def unmatched(self, names: Iterable[str]) -> list[str]:
        """The patterns that match none of the names."""
        left = {number for number, table in enumerate(self.tables) if table.pattern != "*"}
        for name in names:
            if not left:
                break
            left.difference_update(self.matching(name))
        return list(dict.fromkeys(self.tables[number].pattern for number in sorted(left)))

    def check(self, accept: Callable[[Settings], object]) -> None:
        """Offer `accept` each table's settings, key by key, and say where one stands that it refuses."""
        for table in self.tables:
            methods, so_far = list(self._methods(table)), dict[str, Any]()
            for key, value in table.values.items():
                takers = SETTINGS[key].methods if key in SETTINGS else ()
                method = next((one for one in methods if one in takers), methods[0])
                try:
                    accept(suited(so_far | {"method": method}).changed({} if key == "unit" else {key: value}))
                except (ValueError, TypeError, OverflowError) as error:
                    raise table.blamed(key, error) from None
                so_far[key] = value

    def _methods(self, table: Table) -> Iterator[str]:
        """Those that its streams may have."""
        yield table.values.get("method") or self.given(table.pattern).get("method", DEFAULT_METHOD)
        if "method" not in table.values and _WILDCARD.search(table.pattern):
            yield from (other.values["method"] for other in self.tables if "method" in other.values)


def suited(given: Mapping[str, Any]) -> Settings:
    """Leaves out the unit, and the settings of other models than the given one."""
    method = given.get("method", DEFAULT_METHOD)
    taken = (name for name, one in SETTINGS.items() if not one.methods or method in one.methods)
    return Settings(**{name: given[name] for name in taken if name in given})


def checked(key: str, value: Any) -> Any:
    """A value from a file or a request, as JSON can hold it. Text is read as on the command line."""
    if key == "unit":
        if value is not None and not (isinstance(value, str) and value.isprintable()):
            raise ValueError(f"unit must be one line of text, not {quoted(value)}")
        if value and len(value) > UNIT_LENGTH:
            raise ValueError(f"unit has {len(value):,} characters, and {UNIT_LENGTH} is the limit")
        return None if value in ("", "none") else value
    if key not in SETTINGS:
        close = difflib.get_close_matches(key.lower(), _KEYS, 1)
        hint = f"did you mean {close[0]}?" if close else f"the settings are {', '.join(_KEYS)}"
        raise ValueError(f"{quoted(key)} is not a setting; {hint}")
    setting = SETTINGS[key]
    if value in ("none", "learnt", "usual") and not setting.default and setting.kind is not FLAG:
        return setting.default
    if isinstance(value, str) and setting.kind is not FLAG:
        with suppress(ValueError):  # the check has the better message
            value = setting.kind.read(value)
    plain = setting.checked(value, key)
    return value if setting.kind.is_duration else plain


def read_tables(path: Path) -> list[Table]:
    """The tables of a settings file. A mistake in it raises a ValueError that names its line."""
    with path.open("rb") as file:
        if len(data := file.read(FILE_BYTES + 1)) > FILE_BYTES:
            raise ValueError(f"{path} is over {FILE_BYTES // 2**20} MiB, the limit for a settings file")
    try:
        document = tomllib.loads(text := b"\n".join(data.splitlines()).decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line}: this is not UTF-8; save the file in that encoding") from None
    except RecursionError:
        raise ValueError(f"{path} nests lists too deeply") from None
    except tomllib.TOMLDecodeError as error:
        cause = str(error).replace("at end of document", f"at line {text.rstrip().count(chr(10)) + 1}")
        hint = "It has non-breaking spaces" if "\xa0" in text else 'A table starts as [streams."tank/*"]'
        raise ValueError(f"{path} is not TOML: {cause}. {hint}") from None

    def place(*keys: str) -> str:
        return f"{path}, line {_line(text, keys)}"

    example = 'settings go under a heading such as [streams."tank/*"], with the pattern in quotes'
    for key, value in document.items():
        if key != "streams" or not isinstance(value, dict):
            raise ValueError(f"{place(key)}: {quoted(key)} is out of place; {example}")
    tables = []
    for pattern, values in document.get("streams", {}).items():
        if not isinstance(values, dict) or any(isinstance(value, dict) for value in values.values()):
            raise ValueError(f"{place('streams', pattern)}: {example}")
        table = Table(pattern, values, f'{path.name}, "{pattern}"', partial(place, "streams", pattern))
        for key, value in values.items():
            try:
                values[key] = checked(key, value)
            except (ValueError, TypeError, OverflowError) as error:
                raise table.blamed(key, error) from None
        tables.append(table)
    return tables


def _line(text: str, keys: Sequence[str]) -> int:
    """The parser keeps no positions, so find the shortest start of the file that has the key."""
    lines = text.split("\n")

    def is_within(count: int) -> bool:
        for end in range(count, len(lines) + 1):  # on to the end of a value that takes several lines
            with suppress(tomllib.TOMLDecodeError):
                node: Any = tomllib.loads("\n".join(lines[:end]) + "\n")
                for key in keys:
                    node = node.get(key) if isinstance(node, dict) else None
                return node is not None
        return True

    return bisect.bisect_left(range(len(lines)), True, key=is_within)
