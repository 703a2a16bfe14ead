"""Readings as JSON, and the reply of the same shape."""

import codecs
import math
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamkern.declarations.times import Time, nanoseconds
from streamkern.service.formats import times
from streamkern.service.formats.batch import Batch, check_name, check_size, number, packed
from streamkern.service.formats.records import Columns, Record, Rows, columns, records
from streamkern.service.limits import Refusal


class Reading(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """One reading, or several of one stream with `time` and `value` as lists.

    `time` is ISO 8601 or an epoch number; left out, it is the time of arrival.
    A null `value` is a missing reading.
    """

    stream: str
    value: float | list[float | None] | None
    time: Time | list[Time | None] | None = None


class _LiveReading(Reading, kw_only=True):
    """A socket that follows one stream need not name it."""

    stream: str = ""


_NAMED = msgspec.json.Decoder(Reading | list[Reading])
_UNNAMED = msgspec.json.Decoder(_LiveReading | list[_LiveReading])


class Message(NamedTuple):
    batch: Batch
    is_list: bool
    shapes: list[tuple[str, int | None]] | None  # each item's stream and length, if some item holds lists

    def reply(self, rows: Rows) -> Record | Columns | list[Record] | list[Record | Columns]:
        if self.shapes is None:
            found = records(map(self.batch.names.__getitem__, self.batch.codes.tolist()), rows)
            return found if self.is_list else found[0]
        items: list[Record | Columns] = []
        for stream, length in self.shapes:
            own, rows = np.split(rows, [1 if length is None else length])
            items.append(records(stream, own)[0] if length is None else columns(stream, own))
        return items if self.is_list else items[0]


def decode(body: bytes, unit: int, stream: str | None = None) -> Message:
    """Read a whole message or refuse it, naming the bad item. `stream` is for items that name none."""
    parsed = _parse(body, _NAMED if stream is None else _UNNAMED)
    is_list = isinstance(parsed, list)
    items: list[Reading] = parsed if is_list else [parsed]
    if stream is not None:
        for item in items:
            item.stream = item.stream or stream
    now = times.arrival()
    try:
        batch, shapes = _gather(items, unit, now)
    except ValueError:
        _blame(items, is_list, unit)
        raise
    return Message(batch, is_list, shapes)


def _parse(body: bytes, decoder: msgspec.json.Decoder[Any]) -> Any:
    try:
        return decoder.decode(body.removeprefix(codecs.BOM_UTF8))
    except msgspec.ValidationError as error:
        raise Refusal(400, str(error)) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        hint = "; JSON has no NaN or Infinity, so send null" if b"NaN" in body or b"Infinity" in body else ""
        raise Refusal(400, f"{error}{hint}") from None


def _gather(items: list[Reading], unit: int, now: int) -> tuple[Batch, list[tuple[str, int | None]] | None]:
    check_size(len(items))
    names, codes = number([item.stream for item in items])
    for name in names:
        check_name(name)
    stamps: list[Any] = [item.time for item in items]
    values: list[Any] = [item.value for item in items]
    try:
        numbers = _floats(values)
        return Batch(names, codes, times.column(stamps, unit, now), numbers), None
    except TypeError:  # some item holds lists
        pass
    stamps, values, lengths = [], [], []
    for item in items:
        own_times, own_values = _lists(item)
        stamps += own_times
        values += own_values
        lengths.append(len(own_values))
    check_size(len(values))
    shapes = [(i.stream, len(i.value) if isinstance(i.value, list) else None) for i in items]
    if 0 in lengths:  # an empty list makes no stream
        names, codes = number([item.stream for item, length in zip(items, lengths, strict=True) if length])
        lengths = [length for length in lengths if length]
    return Batch(names, np.repeat(codes, lengths), times.column(stamps, unit, now), _floats(values)), shapes


def _floats(values: list[Any]) -> NDArray[np.float64]:
    try:
        return packed("d", values)
    except TypeError:
        return packed("d", [math.nan if value is None else value for value in values])


def _lists(item: Reading) -> tuple[list[Time | None], list[float | None]]:
    time, value = item.time, item.value
    if not isinstance(value, list):
        if not isinstance(time, list):
            return [time], [value]
    elif time is None:
        return [None] * len(value), value
    elif isinstance(time, list) and len(time) == len(value):
        return time, value
    raise ValueError("`time` and `value` must both be single, or be lists of one length")


def _blame(items: list[Reading], is_list: bool, unit: int) -> None:
    """Go through the items one by one, to refuse the first that is bad by its place."""
    for index, item in enumerate(items):
        path = place = f"$[{index}]" if is_list else "$"
        try:
            own_times, _ = _lists(item)
            place = f"{path}.stream"
            check_name(item.stream)
            for position, time in enumerate(own_times):
                place = f"{path}.time[{position}]" if isinstance(item.time, list) else f"{path}.time"
                if time is not None:
                    nanoseconds(time, unit)
        except ValueError as error:
            raise Refusal(400, f"{error} - at `{place}`") from None
