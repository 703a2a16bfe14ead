"""`--plot report.html`, in a real browser."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from browsing import drag, opened
from playwright.sync_api import expect

from streamkern.logs.output.report import Report
from streamkern.logs.output.shapes import Records
from streamkern.logs.output.sketch import Sketch

CHART = "document.querySelector('section > div').chart"


@pytest.fixture
def page(browser):
    with opened(browser) as own:
        yield own


def test_it_has_the_summary_and_the_estimates_and_zooms(replay, noisy, page, tmp_path):
    result = replay("log.csv", "--plot", "r.html", "--forecast", "1h")
    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator("h2")).to_have_text(["temp", "hum"])
    expect(page.locator("#summary")).to_contain_text(
        next(line for line in result.err.splitlines() if "temp:" in line)
    )
    expect(page.locator(".key").first).to_contain_text("Times as in the log")
    picture = page.evaluate(f"{CHART}.picture")
    expected = [float(record["smooth"]) for record in result.records if record["stream"] == "temp"]
    assert [point["smooth"] for point in picture["points"] + picture["forecast"]] == expected
    assert (len(picture["points"]), picture["points"][100]["status"]) == (400, "outlier")
    assert "00:0" in page.evaluate(
        f"{CHART}.clock.moment({picture['range'][0]})"
    )  # not moved to the reader's zone
    drag(page, 0.25, 0.5)
    assert len(page.evaluate(f"{CHART}.picture.points")) == pytest.approx(len(expected) / 4, abs=10)
    page.get_by_role("button", name="Show all").first.click()
    assert page.evaluate(f"{CHART}.picture.range") == picture["range"]


def test_every_stream_is_reachable_and_names_stay_text(replay, page, tmp_path):
    names = [f"s{n}" for n in range(70)] + ["</script><img src=x onerror=throw(1)>"]
    (tmp_path / "log.csv").write_text(
        "t,id,v\n" + "".join(f"{t},{n},{t % 3}.5\n" for t in range(9) for n in names)
    )
    assert replay("log.csv", "--by", "id", "--plot", "r.html", "-o", "out.csv").code == 0
    page.goto((tmp_path / "r.html").as_uri())
    for _ in range(3):
        page.click("#more")
    expect(page.locator("h2")).to_contain_text(names)
    page.fill("#search", "onerror")
    expect(page.locator("h2")).to_contain_text([names[-1]])
    expect(page.locator("img")).to_have_count(0)


def test_each_run_of_a_clock_that_is_reset_has_its_own_chart(replay, page, tmp_path):
    runs = [(300, 20), (200, 30), (100, 40)]
    rows = (f"{100 * t},{level + t % 3},{t % 5}\n" for count, level in runs for t in range(count))
    (tmp_path / "log.csv").write_text("millis,a,b\n" + "".join(rows))
    assert replay("log.csv", "--plot", "r.html", "-o", "out.csv").code == 0
    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator("h2")).to_have_text([*"aaabbb"])
    expect(page.locator("section header").nth(2)).to_contain_text("100 rows after clock reset 2")
    for chart, (count, level) in zip(page.locator("section > div").all(), runs, strict=False):
        assert chart.evaluate("(it) => it.chart.picture.points.map((point) => point.raw)") == [
            level + t % 3 for t in range(count)
        ]


def test_a_clock_that_starts_in_1970_takes_no_room_from_the_rest():
    sketch, numbers = Sketch(10_000, 10_000), np.random.default_rng(0).normal(size=(4, 100_000))
    times = np.r_[np.arange(20), 1_800_000_000 + np.arange(99_980)].astype("M8[s]").astype("M8[ns]")
    for part in np.split(np.arange(100_000), 20):
        sketch.add(Records(0 * part, times[part], *numbers[:, part], np.zeros(len(part), np.uint8)))
    kept = sketch.records(10_000).time
    assert len(kept) <= 10_000 and np.diff(kept[kept >= times[20]]).max() < np.timedelta64(300, "s")


def test_a_long_log_is_small_and_hides_no_spike(replay, page, tmp_path):
    random = np.random.default_rng(0)
    values, spikes = random.normal(size=1_200_000), np.arange(5000, 1_200_000, 1999)
    values[spikes] += random.uniform(20, 60, len(spikes))
    pyarrow.parquet.write_table(
        pa.table({"t": np.arange(len(values)), "v": values}), tmp_path / "log.parquet"
    )
    assert replay("log.parquet", "--plot", "r.html", "-o", "out.parquet").code == 0
    assert (tmp_path / "r.html").stat().st_size < 20_000_000
    page.goto((tmp_path / "r.html").as_uri())
    assert page.evaluate(
        "(spikes) => { const has = new Set(times); return spikes.every((t) => has.has(t)) }", spikes.tolist()
    )
    assert max(page.evaluate(f"{CHART}.picture.points.map((point) => point.raw)")) == values.max()
    assert page.evaluate(f"{CHART}.gaps") == []


def test_the_most_streams_with_the_longest_names_stay_under_20_mb(tmp_path):
    report, count, random = Report(), 20_000, np.random.default_rng(0)
    for turn in range(2):
        numbers, times = random.normal(size=(4, 30 * count)), np.repeat(np.arange(30) + 30.0 * turn, count)
        report.add(
            Records(
                np.tile(np.arange(count), 30), times, *numbers, random.integers(0, 7, 30 * count, np.uint8)
            )
        )
    stream = {"name": '"' * 2000, "unit": '"' * 40, "wrap": 1 / 3, "held": "declared", "end": 1 / 3}
    with (tmp_path / "r.html").open("wb") as file:
        report.write(file, [stream] * count, ['"' * 5000] * 1000, {"calendar": False})
    assert (tmp_path / "r.html").stat().st_size < 20_000_000
