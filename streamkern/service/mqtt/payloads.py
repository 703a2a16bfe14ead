"""The readings in a message: a bare number, or the numbers in JSON."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from typing import Any

from streamkern.declarations.times import SECOND, UNITS, epoch_unit, has_zone, nanoseconds
from streamkern.service import limits
from streamkern.service.formats.batch import check_name

TIME_KEYS = ("time", "timestamp", "ts", "last_seen")
_TIME_PATHS = (*TIME_KEYS, "params.ts", "received_at", "Time")  # Shelly, The Things Stack, Tasmota
_DEVICE_KEYS = ("type", "model", "subtype", "channel", "id")  # as in rtl_433's own topics
_OF_A_TIME = re.compile(r"(?i:(^|[._])(time|timestamp|ts)$)")
_OF_A_NAME = re.compile(r"(?i:(^|[._])(id|sn|mac)|addr|address|eui|serial|version|number)$|[a-z]I[dD]$")
_QUOTED_NUMBER = re.compile(r"\s*[-+]?(0|[1-9]\d{0,14})(\.\d+)?\s*", re.ASCII)
DEEPEST = 16
_LIVE_EPOCHS = (1e9, 4e9)  # 2001 to 2096; a number outside them in every unit is more likely an uptime
_TEXT_OR_PRINTED_NAN = re.compile(r'("(?:[^"\\]|\\.)*+"?)|-?\b(?:nan|inf)\b')


def readings(
    topic: str, payload: bytes | bytearray, fields: Sequence[str]
) -> tuple[int | None, dict[str, float]]:
    """The time that the message states, if any, and a value for each stream. Text such as "ON" has none."""
    if len(payload) > limits.MQTT_PAYLOAD_BYTES:
        raise ValueError(f"the payload is over {limits.MQTT_PAYLOAD_BYTES:,} bytes")
    payload = payload.removeprefix(codecs.BOM_UTF8).rstrip(b"\0").strip()  # C strings may keep their end
    time, values = None, {}
    if payload.startswith((b"{", b"[")):
        # A unit in Latin-1 must not cost the numbers beside it. In a name, such a byte is still refused.
        time, source, by_path = _from_json(topic, payload.decode(errors="surrogateescape"))
        values = {f"{source}/{path}": value for path, value in by_path.items() if _is_wanted(path, fields)}
    else:
        text = payload.decode().strip('"')
        with suppress(ValueError):
            values = {topic: float(text)}
    for name in values:
        check_name(name)
    return time, values


def _from_json(topic: str, text: str) -> tuple[int | None, str, dict[str, float]]:
    try:
        document = _parse(text)
        top = document if isinstance(document, dict) else {}
        time = next(filter(None, (_moment(_at(top, path)) for path in _TIME_PATHS)), None)
        for key in TIME_KEYS:
            top.pop(key, None)
        source = _source(topic, top)
        by_path = dict(islice(_numbers(document, ()), limits.MQTT_FIELDS + 1))
    except (RecursionError, OverflowError):
        raise ValueError(f"the JSON is nested over {DEEPEST} deep, or holds a number out of range") from None
    if len(by_path) > limits.MQTT_FIELDS:
        raise ValueError(f"the JSON holds over {limits.MQTT_FIELDS:,} numbers")
    return time, source, by_path


def _at(node: Any, path: str) -> Any:
    for key in path.split("."):
        node = node.get(key) if isinstance(node, dict) else None
    return node


def _source(topic: str, document: dict[str, Any]) -> str:
    """Where many devices share a topic, each says which it is. Those fields are taken out of the document."""
    device = document.get("id", document.get("channel"))
    if not isinstance(document.get("model"), str) or not isinstance(device, str | int):
        return topic
    if str(device).replace(":", "") in topic.replace(":", "").split("/"):  # it has a topic of its own
        return topic
    parts = [document.pop(key) for key in _DEVICE_KEYS if isinstance(document.get(key), str | int)]
    return "/".join([topic, *map(str, parts)])


def _parse(text: str) -> Any:
    """JSON as devices print it: a failed sensor is `nan` or `inf`, and text may hold a line break."""
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return json.loads(_TEXT_OR_PRINTED_NAN.sub(lambda found: found[1] or "NaN", text), strict=False)


def _numbers(node: Any, path: tuple[str, ...]) -> Iterator[tuple[str, float]]:
    if len(path) > DEEPEST:
        raise RecursionError
    if type(node) in (int, float) or (type(node) is str and _QUOTED_NUMBER.fullmatch(node)):
        check_name(dotted := ".".join(path))  # before a long key is repeated for each number under it
        is_time = float(node) >= _LIVE_EPOCHS[0] and _OF_A_TIME.search(dotted)
        if not is_time and not (type(node) is str and _OF_A_NAME.search(dotted)):
            yield dotted, float(node)
    elif isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _numbers(child, (*path, str(key)))


def _is_wanted(path: str, fields: Sequence[str]) -> bool:
    """A field matches a whole path or its end."""
    return not fields or any(fnmatchcase(path, field) or fnmatchcase(path, f"*.{field}") for field in fields)


def _moment(stated: object) -> int | None:
    """Text without a zone is some local time, as Tasmota sends it by default, so it cannot be used."""
    if isinstance(stated, str) and _QUOTED_NUMBER.fullmatch(stated):
        stated = float(stated)
    with suppress(ValueError):
        if isinstance(stated, str) and has_zone(stated):
            return nanoseconds(stated, SECOND)
    if isinstance(stated, int | float) and abs(stated) < 1e20 and (unit := epoch_unit(stated, _LIVE_EPOCHS)):
        return nanoseconds(stated, UNITS[unit])
    return None
