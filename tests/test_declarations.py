"""What cannot be derived from a declaration agrees with it."""

import dataclasses
import inspect
import json

import numpy as np
import pytest

import streamkern as sk
from streamkern.declarations.estimates import NUMBERS
from streamkern.declarations.models import METHODS
from streamkern.declarations.settings import OF_THE_SMOOTHER
from streamkern.declarations.times import SECOND
from streamkern.service.formats import json_readings
from streamkern.smoother.settings import Settings


@pytest.mark.parametrize("call", [sk.Smoother, sk.smooth])
def test_the_signatures_have_the_smoothers_settings(call):
    found = inspect.signature(call).parameters.values()
    keywords = {
        one.name: one.default
        for one in found
        if one.kind == one.KEYWORD_ONLY and one.name not in ("at", "time", "on", "by")
    }
    assert keywords == {name: setting.default for name, setting in OF_THE_SMOOTHER.items()}


def test_estimates_have_an_array_for_each_field():
    assert [field.name for field in dataclasses.fields(sk.Estimates)] == ["time", *NUMBERS, "codes", "form"]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_builds_its_model(method):
    assert type(Settings(method=method).build().model) is getattr(sk, METHODS[method].name)


@pytest.mark.parametrize("rows", [1, 20])
@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("20240115", "2024-01-15"),
        ("202401151302", "2024-01-15T13:02"),
        ("20240115130203", "2024-01-15T13:02:03"),
        ("20240115T130203Z", "2024-01-15T13:02:03"),
        ("2024-01-15 13:02:03.123456789+01:00", "2024-01-15T12:02:03.123456789"),
        ("1705276800", "2024-01-15"),
        ("1705276800.25", "2024-01-15T00:00:00.25"),
    ],
)
def test_a_time_reads_the_same_in_a_log_and_in_the_service(text, meant, rows, tmp_path):
    (tmp_path / "log.csv").write_text("time,level\n" + f"{text},1.5\n" * rows)
    body = json.dumps({"stream": "a", "time": [text] * rows, "value": [1.5] * rows}).encode()
    served = json_readings.decode(body, SECOND).batch.times.view("M8[ns]")
    logged = np.concatenate([readings.times for readings in sk.logs.read(tmp_path / "log.csv", time="time")])
    assert served.tolist() == logged.tolist() == np.array([meant] * rows, "M8[ns]").tolist()


def test_epoch_seconds_that_happen_to_spell_a_date_stay_seconds():
    body = b'{"stream": "a", "time": "1901011200", "value": 1}'
    assert json_readings.decode(body, SECOND).batch.times.tolist() == [1_901_011_200 * SECOND]
