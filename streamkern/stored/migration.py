"""All that is known about earlier versions of stored state.

Adding, removing or reordering a field or a setting needs nothing here. A change of name or of meaning needs a
step: a function that is given a state's kind and its parts as named data, and changes them in place. A
`.json` part is its value, and a `.block` a dict of arrays by dotted path. Nested envelopes are left alone,
since each takes the steps when it is opened.
"""

import functools
import json
import pickle
import re
import struct
import sys
import zlib
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from streamkern.stored import layouts
from streamkern.stored.bank_to_network import to_version_3

Part = bytes | memoryview
Parts = dict[str, Part]


class NotState(ValueError):
    """It is not the saved state that was asked for."""


class Damaged(ValueError):
    def __str__(self) -> str:
        return "the saved state is damaged or cut short: its checksum does not match"


def _to_version_2(kind: str, parts: dict[str, Any]) -> None:
    if kind == "Smoother":
        parts["rules.block"] = {
            re.sub("^owed", "pending", re.sub("^emptied", "restarted", path)): values
            for path, values in parts["rules.block"].items()
        }


def _to_version_3(kind: str, parts: dict[str, Any]) -> None:
    to_version_3(kind, parts)
    if kind == "GaussianProcess":  # whose default kernel was RBF
        objects = pickle.loads(parts["objects.pickle"])
        if objects["attributes"].get("kernel") is None:
            objects["attributes"]["kernel"] = sys.modules["streamkern"].kernels.RBF()
        parts["objects.pickle"] = pickle.dumps(objects)


def _to_version_4(kind: str, parts: dict[str, Any]) -> None:
    """Only the database changed."""


# The step from each version to the next, from version 1 on. To add one is to raise the version.
STEPS: list[Callable[[str, dict[str, Any]], None]] = [_to_version_2, _to_version_3, _to_version_4]
VERSION = len(STEPS) + 1

_FIRST_LAYOUT = """json('{
    "fields": [["time", "<i8"], ["raw", "<f8"], ["smooth", "<f8"], ["std", "<f8"], ["slope", "<f8"],
               ["status", "|u1"]],
    "statuses": ["ok", "outlier", "step", "missing", "stale", "late", "reset"]}')"""
# What takes the service's database from a version to the next, where its tables change.
DATABASE_STEPS = {
    1: f"""
        CREATE TABLE layouts (id INTEGER PRIMARY KEY, layout TEXT NOT NULL);
        INSERT INTO layouts VALUES (1, {_FIRST_LAYOUT});
        ALTER TABLE streams ADD COLUMN layout INTEGER NOT NULL DEFAULT 1;
        ALTER TABLE journal ADD COLUMN layout INTEGER NOT NULL DEFAULT 1;
        ALTER TABLE chunks ADD COLUMN layout INTEGER NOT NULL DEFAULT 1;
        ALTER TABLE receipts ADD COLUMN layout INTEGER NOT NULL DEFAULT 1;
        DROP INDEX chunks_by_time;
        CREATE INDEX chunks_by_time ON chunks (stream, reach, oldest, layout);
    """,
    3: """
        CREATE TABLE renewed (
            id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, settings TEXT NOT NULL,
            filed INTEGER NOT NULL DEFAULT 0, filed_to INTEGER NOT NULL DEFAULT 0,
            latest BLOB NOT NULL DEFAULT x'', arrived REAL NOT NULL DEFAULT 0,
            layout INTEGER NOT NULL DEFAULT 1, own TEXT NOT NULL DEFAULT '{}', newest INTEGER,
            vitals BLOB NOT NULL DEFAULT x''
        );
        INSERT INTO renewed SELECT
            id, name, settings, filed, filed_to, latest, arrived, layout,
            CASE WHEN chosen THEN settings ELSE '{}' END,
            (SELECT max(newest) FROM chunks WHERE stream = streams.id), x''
        FROM streams;
        DELETE FROM sqlite_sequence WHERE name = 'renewed';
        UPDATE sqlite_sequence SET name = 'renewed' WHERE name = 'streams';
        DROP TABLE streams;
        ALTER TABLE renewed RENAME TO streams;
        ALTER TABLE receipts ADD COLUMN streams BLOB NOT NULL DEFAULT x'';
    """,
}
# Lets a version 1 database be read without being changed. Temporary names hide the real ones.
VERSION_1_VIEWS = f"""
    CREATE TEMP TABLE layouts AS SELECT 1 AS id, {_FIRST_LAYOUT} AS layout;
    CREATE TEMP VIEW journal AS SELECT *, 1 AS layout FROM main.journal;
    CREATE TEMP VIEW chunks AS SELECT *, 1 AS layout FROM main.chunks;
"""


def upgraded(version: int, kind: str, parts: Parts) -> Parts:
    named = {name: _decoded(name, part) for name, part in parts.items()}
    for step in STEPS[version - 1 :]:
        step(kind, named)
    return {name: _encoded(name, value) for name, value in named.items()}


def _decoded(name: str, part: Part) -> Any:
    return (
        json.loads(bytes(part))
        if name.endswith(".json")
        else layouts.named(part)
        if name.endswith(".block")
        else part
    )


def _encoded(name: str, value: Any) -> Any:
    return (
        _json(value)
        if name.endswith(".json")
        else layouts.stored(value)
        if name.endswith(".block")
        else value
    )


def _json(value: Any) -> bytes:
    return json.dumps(value).encode()


# Version 1 held bare struct bytes. These were its structs. A field is a float, unless it is marked as an
# integer (i), as so many floats, as another struct, or as the distance to a run (*).
_STRUCTS = {
    "Rules": """options:Options lag:i tracked:i readings:i journaled:i base:i lates:i late_time stranded:i
        emptied:i emptied_at leap:Leap paused_status:i owed_mask:i queued:i settled:i due:i delivered:i
        unwrap_near trail:Trail journal:* owed:* checkpoint:* midway:* tracker:* outcome:*""",
    "Options": "robust:i wrap timescale",
    "Leap": "held:i time value level variance far:i serial:i",
    "Trail": "mask:i beliefs:* revised:* revision:*",
    "Reading": "time value",
    "Owed": "stamp:i time raw smooth std slope status:i settled:i readings:i",
    "Tracker": """bank:Bank gate:Gate noise:Noise pace:Pace repeats:Repeats belief:Belief beliefs:i readings:i
        time deviation unit agitation lowest highest surge unbroken:i""",
    "Bank": """filters:Filters rhythm:Rhythm weight:32 usage:32 switches:32 switching correlation tails
        last_reading last_surprise earlier_surprise readings""",
    "Filters": "level:32 slope:32 level_variance:32 covariance:32 slope_variance:32",
    "Rhythm": "directions:32 echoes:32",
    "Gate": """real:32 glitches:32 kinds:32 run:Suspects followed:i kind:i short_share shape:i large:i
        first_size offset run_offset largest_real""",
    "Suspects": "times:8 values:8 length:i",
    "Noise": """recent:32 cycles:Cycles readings:i weight variance unrepeated flow time value earlier_time
        earlier_value""",
    "Cycles": "mismatch:32 energy",
    "Pace": "gaps ties usual lately last brisk:i pause routine:i tick regularity steadiness",
    "Repeats": "value before run:i hold:i regular:i quantum rounding changed_at climb:i crossing",
    "Belief": """time level slope level_variance covariance slope_variance level_diffusion slope_diffusion
        doubt""",
    "Window": """limit:i span features:i capacity:i first:i count:i crowded:i seen:i behind:i tuning_due:i
        watching:i usual_error errors_seen:i rise fall drifted:i x:* y:* w:* t:* point:*""",
    "Regression": """window:Window weighting:Weighting polynomial:Polynomial totals:Totals cells:Cells
        grid:Grid terms:i classes:i""",
    "Weighting": "kernel:i reach bandwidth:* inverse:* squares:* weights:*",
    "Polynomial": """terms:i parent:* factor:* ends_degree:* values:* lanes:* sums:* orthogonal:*
        inverse_norms:* coefficients:*""",
    "Totals": "older:i newer_weight newer_roughness weight_onward:* roughness_onward:*",
    "Cells": "capacity:i used:i touched:i free:i unplaced:i cell:* bucket:* following:*",
    "Cell": """mass:32 first:32 second:32 key:i chained:i count:i oldest:i newest:i anchor:i anchor_x anchor_y
        peak_mass peak_width peak_second padding:5""",
    "Grid": "packs:i level leaving:i points:* sums:* peaks:*",
    "Process": """window:Window covariance:Covariance factor:Factor prior noise floor mean known:* asked:*
        row:* solved:* coefficients:* gradient_sums:*""",
    "Covariance": "parts:i terms:i kind:* shape:* variance:* inverse:* members:* values:* rates:*",
    "Factor": "lower:* inverse_pivots:* carried:*",
}
_FINGERPRINTS = {48190021, 444280953, 2203470483}  # of those structs, with each model
_REPLAY_START = b'{"format": "streamkern replay state", "version": 1, '

# Its pickles name these modules, and private things in them.
_PICKLED_MODULES = {
    *(f"models.{name}" for name in ("adaptive", "gaussian_process", "nadaraya_watson")),
    *(f"models.{name}" for name in ("calibration", "clock", "features", "rounds")),
    *("models.process_engine", "models.regression_engine"),
    *(f"pipeline.{name}" for name in ("anomaly", "classifier", "features", "forecaster", "sensors")),
    *(f"smoother.{name}" for name in ("estimates", "smoother", "streams")),
}


def _field(text: str) -> tuple[Any, ...]:
    name, _, kind = text.partition(":")
    if kind in _STRUCTS:
        return name, [_field(inner) for inner in _STRUCTS[kind].split()]
    if kind.isdigit():
        return name, "<f8", (int(kind),)
    return ("", "|V8") if kind == "*" else (name, "<i8" if kind else "<f8")


@functools.lru_cache(64)
def _header(head: str, *runs: tuple[str, int]) -> bytes:
    """The layout of a struct and its runs, each of which started at a multiple of 64 bytes."""
    descr = _field(f":{head}")[1]
    for run, length in runs:
        descr += [*layouts.padding(-layouts.size(descr) % 64), (*_field(run), (length,))]
    return layouts.header(descr)


def _model_parts(kind: str, facts: dict[str, Any], memory: Part) -> Parts:
    name = "Process" if kind == "GaussianProcess" else "Regression"
    head = {path: value.item() for path, value in layouts.views(_header(name), memory).items()}
    features, slots = head["window.features"], head["window.capacity"]
    runs = {"window.x": features * slots, "window.y": slots, "window.w": slots, "window.t": slots}
    if name == "Process":
        parts = head["covariance.parts"]
        runs |= {f"covariance.{run}": parts for run in ("kind:i", "shape", "variance")}
        runs |= {"covariance.inverse": parts * features, "covariance.members:i": head["covariance.terms"]}
        runs |= {"factor.lower": slots * slots, "factor.inverse_pivots": slots}
    else:
        terms, cells, points = head["polynomial.terms"], head["cells.capacity"], 8 * head["grid.packs"]
        runs |= {"weighting.bandwidth": features, "weighting.inverse": features}
        runs |= {f"polynomial.{run}:i": terms for run in ("parent", "factor", "ends_degree")}
        runs |= {"totals.weight_onward": slots, "totals.roughness_onward": slots}
        runs |= {"cells.cell:Cell": cells, "cells.bucket:i": cells, "cells.following:i": cells and slots}
        runs |= {"grid.points": points * features, "grid.sums": points * (terms + 1) * (terms + 2) // 2}
        runs |= {"grid.peaks": points * (terms + 1)}
    kept = {name: facts[name] for name in ("settings", "tuner", "calibration", "unscaled")}
    return {
        "model.json": _json(kept | {"clock": _clock(facts["clock"])}),
        "model.block": _header(name, *runs.items()) + memory,
    }


def _clock(clock: Any) -> dict[str, Any] | None:
    return clock and {"calendar": bool(clock[0]), "origin": clock[1]}


def framed_version_1(first: Part, blocks: list[memoryview]) -> tuple[str, Parts]:
    """The kind and the named parts of a Smoother, of Streams or of a Spark group."""
    description = json.loads(bytes(first))
    numbered: Parts = {str(number): block for number, block in enumerate(blocks)}
    if description.pop("spark", None):
        return "Spark group", {"sensors.json": _json(description)} | numbered
    if "keys" in description:
        return "Streams", {"keys.json": _json(description["keys"])} | numbered
    fingerprint, clock, origin, owed, beliefs = struct.unpack("<5q", blocks[0])
    if fingerprint not in _FINGERPRINTS:
        raise ValueError("the state was saved by an unreleased streamkern that lays it out differently")
    runs = [("journal:Reading", 64), ("checkpoint:Tracker", 1)]
    runs += [("owed:Owed", owed), ("trail.beliefs:Belief", beliefs)] if description["lag"] else []
    parts: Parts = {
        "settings.json": first,
        "clock.json": _json(_clock(None if clock < 0 else (clock, origin))),
        "rules.block": _header("Rules", *runs) + blocks[1],
    }
    if blocks[2:]:
        parts |= _model_parts(description["model"]["type"], json.loads(bytes(blocks[2])), blocks[3])
    return "Smoother", parts


def unframed_version_1(data: memoryview) -> tuple[str, Parts]:
    """The same for a replay's state: a line with a checksum, a line with its place, and then its Streams."""
    if data[: len(_REPLAY_START)] != _REPLAY_START:
        raise NotState("this is not saved streamkern state")
    head, _, rest = bytes(data).partition(b"\n")
    if head != _REPLAY_START + b'"crc32": %d}' % zlib.crc32(rest):
        raise Damaged
    place, _, streams = rest.partition(b"\n")
    return "replay", {"place.json": place, "streams": streams}


def pickled_version_1(kind: str, attributes: dict[str, Any]) -> Parts:
    """The present parts of an estimator that was pickled as its attributes."""
    learnt: dict[str, Any] = {}
    if engine := attributes.pop("_engine", None):
        _, facts, memory = engine.state
        parts = _model_parts(kind, facts, memory)
        learnt = {"features": tuple(facts["features"]), "classes": list(attributes.pop("_numbers", ()))}
    elif kind == "SmoothForecaster":
        parts, learnt = (
            {"smoother": attributes.pop("_smoother").to_bytes()},
            {"known": attributes.pop("_known")},
        )
    else:
        smoothers = vars(attributes.pop("_streams"))["_smoothers"]
        parts = {str(number): smoother.to_bytes() for number, smoother in enumerate(smoothers.values())}
        clock, warned = _clock(attributes.pop("_clock")), attributes.pop("_has_warned")
        learnt = {"keys": list(smoothers), "clock": clock, "has_warned": warned}
        for name in "_on", "_by", "_not_readings", "_limit", "_blank":
            del attributes[name]
    objects = pickle.dumps({"attributes": attributes, "learnt": learnt})
    return upgraded(1, kind, parts | {"objects.pickle": objects})


class _Relic(tuple[Any, ...]):
    """Stands for anything private that a version 1 pickle names, and only holds what it is given."""

    def __new__(cls, *arguments: Any) -> "_Relic":
        return super().__new__(cls, arguments)

    def __bool__(self) -> bool:
        return True

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _FormerModules:
    """Imports those of `_PICKLED_MODULES` that are gone. It is asked last, so it hides none that is there."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, module = name.partition(".")
        return ModuleSpec(name, self) if package == "streamkern" and module in _PICKLED_MODULES else None  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        pass

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _former


def _former(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(sys.modules["streamkern"], name, _Relic)


# A pickle names its public class first, and importing that imports this module.
sys.meta_path.append(_FormerModules())
