"""What each format version stored opens, and carries on as a run that was never saved does."""

import copy
import csv
import pickle
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import streamkern as sk
from streamkern.declarations.times import FARTHEST
from streamkern.kernels import RBF
from streamkern.service.engine.engine import Engine
from streamkern.service.engine.history import Position
from streamkern.stored import envelope, layouts, migration

from . import cases
from .cases import MATURE


class Sample:
    def __init__(self, archive, version):
        self._read, self.by_former_models = archive.read, version < 3
        self.by_another_model = (
            "weights" not in archive.namelist() or self("weights").decode() != cases.weights()
        )

    def __call__(self, name):
        return self._read(name)

    def assert_close(self, found, expected, noise=0.0, tuned_noise=0.0):
        """Processors differ in the last bits. Another default model leaves a trace, within the `noise`, and
        so does another search for a windowed model's settings, within the `tuned_noise`."""
        found, expected = np.array(found, float), np.array(expected, float)
        if (noise and self.by_another_model) or (tuned_noise and self.by_former_models):
            noise = noise or tuned_noise
            assert np.isnan(found).tolist() == np.isnan(expected).tolist()
            assert np.nanmedian(np.abs(found - expected)) < noise / 3
            assert np.nanquantile(np.abs(found - expected), 0.9) < 1.5 * noise
        else:
            assert found == pytest.approx(
                expected, rel=1e-4 if noise else 1e-6, abs=1e-6 + noise / 100, nan_ok=True
            )

    def assert_same_statuses(self, found, expected):
        assert np.mean(found != expected) <= (0.05 if self.by_another_model else 0)


@pytest.fixture(scope="module", params=range(1, migration.VERSION + 1), ids="version {}".format)
def sample(request):
    with zipfile.ZipFile(Path(__file__).parent / "samples" / f"{request.param}.zip") as archive:
        yield Sample(archive, request.param)


def assert_carries_on(sample, stored, case):
    blank, times, values, count = cases.SMOOTHERS[case]
    unbroken = cases.smoother(case)
    assert (stored.readings, stored.same_settings(blank), stored.doubted) == (count, True, "doubted" in case)
    found, expected = (
        sk.Estimates.joined([one.update_many(times[count:], values[count:]), one.flush()])
        for one in (stored, unbroken)
    )
    assert found.time.tolist() == expected.time.tolist()
    sample.assert_same_statuses(found.status, expected.status)
    sample.assert_close(found.raw, expected.raw)
    is_default, has_tuned = isinstance(blank.fresh().model, sk.Adaptive), count and "span" not in case
    noises = cases.NOISE if is_default else 0.0, cases.NOISE if has_tuned and not is_default else 0.0
    if case == "gp, not robust" and sample.by_former_models:  # another optimum; then it believes a spike
        found, expected, noises = found[:20], expected[:20], (0.0, 3 * cases.NOISE)
    sample.assert_close(np.r_[found.smooth, found.std], np.r_[expected.smooth, expected.std], *noises)


@pytest.mark.parametrize("case", cases.SMOOTHERS)
def test_a_smoother(sample, case):
    assert_carries_on(sample, sk.Streams.from_bytes(sample("streams"))[case], case)


def test_version_1_becomes_exactly_what_version_2_saved():
    """One machine made both samples, with the same arithmetic, so no field may differ by a bit."""

    def fields(version):
        with zipfile.ZipFile(Path(__file__).parent / f"samples/{version}.zip") as archive:
            _, *smoothers = envelope.unpack(archive.read("streams"), "Streams").values()
        return {
            (number, name, path): values.tobytes()
            for number, saved in enumerate(smoothers)
            for name, part in envelope.unpack(saved, "Smoother").items()
            if name.endswith(".block")
            for path, values in layouts.named(part).items()
        }

    assert fields(1) == fields(2)


def test_a_pickled_smoother(sample):
    assert_carries_on(sample, pickle.loads(sample("pickle/Smoother")), "nw mature, lagged")


@pytest.mark.parametrize("case", cases.ESTIMATORS)
def test_a_pickled_estimator(sample, case):
    former_kernel = {"kernel": RBF()} if case == "GaussianProcess" and sample.by_former_models else {}
    stored, unbroken = pickle.loads(sample(f"pickle/{case}")), cases.estimator(case, **former_kernel)
    assert (repr(stored), sorted(vars(stored))) == (repr(unbroken), sorted(vars(unbroken)))
    if case == "SmoothAnomalyDetector" and sample.by_another_model:  # whose history gives other scores
        assert max(cases.run(case, stored, range(MATURE, 200))) < 0.99 < stored.score_one({"a": 5.0})
        return
    if case == "SmoothForecaster" and sample.by_former_models:  # it has no history yet to find periods in
        unbroken = sk.SmoothForecaster(stored.smoother, period=None)
        cases.run(case, unbroken, range(MATURE))
    if case == "pipeline" and sample.by_former_models:
        # Its regressor was tuned to another model's `std`, so no unbroken run has the same bandwidths.
        found, expected = (
            cases.run(case, copy.deepcopy(one), range(MATURE, 200)) for one in (stored, unbroken)
        )
        assert np.corrcoef(found, expected)[0, 1] > 0.9
        stored, unbroken = stored[0], unbroken[0]
    found, expected = (cases.run(case, one, range(MATURE, 200)) for one in (stored, unbroken))
    noise = 0.3 if case.startswith(("Smooth", "pipeline")) else 0.0
    sample.assert_close(found, expected, noise, 0.0 if "empty" in case else 0.1)


def test_pickled_values(sample):
    found = {name: pickle.loads(sample(f"pickle/{name}")) for name in cases.plain_values()}
    assert (found["Adaptive"], found["Adaptive"].tuned) == (sk.Adaptive("5min"), {})
    assert found["Estimate"] == found["Estimates"][0]
    assert (found["Estimate"].smooth, found["Estimate"].status) == (5, sk.Status.OK)
    assert found["Estimates"].to_arrow()["status"].to_pylist() == ["ok", "ok", "missing"]


@pytest.mark.parametrize("case", ["NadarayaWatson, grid and span", "SmoothFeatures, by and time"])
def test_a_pickle_opens_in_a_process_that_has_imported_nothing(sample, case):
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    done = subprocess.run([sys.executable, "-c", script], input=sample(f"pickle/{case}"), capture_output=True)
    assert done.stdout.decode().strip() == case.partition(",")[0], done.stderr


@pytest.mark.parametrize("case", cases.REPLAYS)
def test_a_replay(sample, case, tmp_path):
    def replay(minutes, state):
        log = cases.write_log(tmp_path / "log.csv", minutes)
        command = [sys.executable, "-m", "streamkern", "replay", log, "--state", state, *cases.REPLAYS[case]]
        return list(csv.DictReader(subprocess.check_output(command, text=True).splitlines()))

    (tmp_path / "stored").write_bytes(sample(f"replay/{case}"))
    replay(range(MATURE), tmp_path / "fresh")
    found, expected = (replay(range(MATURE, 200), tmp_path / state) for state in ("stored", "fresh"))
    assert [row["time"] for row in found] == [row["time"] for row in expected] != []
    sample.assert_close(
        [float(row["smooth"]) for row in found], [float(row["smooth"]) for row in expected], cases.NOISE
    )


def tables(folder):
    with closing(sqlite3.connect(folder / "streamkern.db")) as db:
        query = """
            SELECT m.name, c.name, c.type FROM sqlite_master m, pragma_table_info(m.name) c
            UNION ALL SELECT m.name, c.name, '' FROM sqlite_master m, pragma_index_info(m.name) c
        """
        return sorted(db.execute(query), key=lambda row: row[0]), db.execute("PRAGMA user_version").fetchone()


def test_the_database(sample, tmp_path, caplog):
    (tmp_path / "stored").mkdir()
    (tmp_path / "stored/streamkern.db").write_bytes(sample("streamkern.db"))
    histories = []
    for folder in "stored", "fresh":
        with Engine(tmp_path / folder) as engine:
            if folder == "fresh":
                cases.serve(engine)
            parts = [engine.write(cases.batch(slice(MATURE - 10, MATURE)), cases.RECEIPT).result()]
            engine.write(cases.batch(slice(MATURE, 200))).result()
            for name in cases.SERVED:
                page = engine.page(name, Position(-FARTHEST), FARTHEST, 1000)[0]
                chart = engine.chart(name, 0, FARTHEST, 1)
                assert (len(page), set(chart["time"]) <= set(page["time"]), len(chart) > 0) == (
                    200,
                    True,
                    True,
                )
                parts += (
                    [page] if sample.by_another_model else [page, chart]
                )  # it picks rows by their estimates
            histories.append(np.concatenate(parts))
    found, expected = histories
    assert found["time"].tolist() == expected["time"].tolist()
    sample.assert_same_statuses(found["status"], expected["status"])
    sample.assert_close(found["raw"], expected["raw"])
    sample.assert_close(found["smooth"], expected["smooth"], cases.NOISE)
    assert tables(tmp_path / "stored") == tables(tmp_path / "fresh")
    assert not caplog.records


def test_an_upgrade_that_fails_leaves_the_database_as_it_was(tmp_path, monkeypatch):
    with zipfile.ZipFile(Path(__file__).parent / "samples/1.zip") as archive:
        archive.extract("streamkern.db", tmp_path)
    before = tables(tmp_path)
    monkeypatch.setitem(migration.DATABASE_STEPS, 1, migration.DATABASE_STEPS[1] + "DROP TABLE absent;")
    with pytest.raises(OSError, match="no such table"):
        Engine(tmp_path)
    assert tables(tmp_path) == before


@pytest.mark.parametrize("method", cases.MODELS)
def test_a_spark_group(sample, method):
    pytest.importorskip("pyspark", reason='the Spark tests need the extra: pip install ".[spark]"')
    from streamkern.spark.state import Group

    blank = sk.Smoother(cases.MODELS[method]())
    group = Group(blank, sample(f"spark/{method}").decode())
    group.save(max(cases.HEARD.values()), "new", blank)  # so that one group holds two versions
    group = Group(blank, group.to_text())
    for age in cases.HEARD:
        assert_carries_on(sample, group.load(age), f"{method} {age}")
    group.forget_before(cases.HEARD["mature"])
    assert [group.load(age).readings for age in cases.HEARD] == [0, MATURE]
