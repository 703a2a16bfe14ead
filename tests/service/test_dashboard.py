import csv
import itertools
import re
import signal as signals
import subprocess
import sys
from contextlib import ExitStack
from ssl import create_default_context
from urllib.parse import urlencode

import numpy as np
import pytest
from browsing import IS_FIREFOX, drag, opened
from playwright.sync_api import expect

from .harness import START, certificate, eventually, signal

SERIES = {
    "raw": 1,
    "upper": 2,
    "lower": 3,
    "smooth": 4,
    "ahead upper": 5,
    "forecast": 7,
    "preview": 8,
    "other": 9,
}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}


@pytest.fixture
def pages(browser):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(opened(browser, **options))


@pytest.fixture
def page(pages):
    return pages()


def show(page, server, name, **view):
    page.goto(f"{server.url}/#{urlencode({'stream': name} | view)}")
    expect(page.locator("#name")).to_have_text(name)


def drawn(page, series="smooth"):
    """What the plot is given of a series, by time. None breaks a line."""
    script = """(i) => chart.plot.data[0]
        .map((time, row) => [time, chart.plot.data[i][row]]).filter(([, value]) => value !== undefined)"""
    return dict(page.evaluate(script, SERIES[series]))


def view_range(page):
    return page.evaluate("chart.picture.range")


def minutes(count, seed=0):
    times, values = signal(count, seed)
    return [START + 60 * (time - START) for time in times], values


def edit(page, **fields):
    if not page.locator("#settings").is_visible():
        page.click("summary")
    for key, text in fields.items():
        page.fill(f"[name={key}]", text)


def save(page, answer="Saved"):
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#settings-note")).to_contain_text(answer)


def test_with_no_streams_it_shows_a_command_that_makes_one(page, serve):
    page.goto(serve().url)
    expect(page.locator("#welcome")).to_be_visible()
    subprocess.run(page.inner_text("#example"), shell=True, check=True, capture_output=True)
    expect(page.locator("#streams li")).to_contain_text(["kitchen/temperature21.5"])
    expect(page.locator("#welcome")).to_be_hidden()


def test_the_sample_has_history_a_silent_sensor_and_a_log_that_plays(page, serve):
    server = serve("--sample")
    page.goto(server.url)
    expect(page.locator("#name")).to_have_text("simulated/tank-level")
    expect(page.locator("#counts")).to_have_text(re.compile(r"5 all\s+4 healthy\s+1 silent"))
    expect(page.locator("#value")).to_contain_text("cm")
    assert server.count("simulated/thermometer") >= 14 * 720
    page.get_by_role("link", name="water-flow").click()
    expect(page.locator("#name")).to_have_text("sample/water-flow")
    first = max(eventually(lambda: drawn(page)))
    eventually(lambda: max(drawn(page)) > first)


def test_the_chart_shows_the_estimates_and_the_forecast_and_follows_them(page, server, name):
    times, values = minutes(301)
    server.send(name, times[:300], values[:300])
    show(page, server, name)
    eventually(lambda: len(drawn(page)) == 300)
    server.send(name, times[300:], values[300:])
    eventually(lambda: len(drawn(page)) == 301)
    found = server.estimates(name)
    assert drawn(page) == dict(zip(times, (record["smooth"] for record in found), strict=True))
    assert drawn(page, "upper")[times[-1]] == found[-1]["smooth"] + 2 * found[-1]["std"]
    ahead, upper = drawn(page, "forecast"), drawn(page, "ahead upper")
    assert all(time > times[-1] and ahead[time] < upper[time] for time in ahead) and ahead
    page.uncheck("#forecast")
    page.check("#two-sided")
    two_sided = [record["smooth"] for record in server.estimates(name, lag="all")]
    eventually(lambda: list(drawn(page).values()) == two_sided and not drawn(page, "forecast"))


def test_zooming_brings_every_reading_and_outlives_a_reload(page, server, name, tmp_path):
    server.send(name, *minutes(40_000))
    show(page, server, name, **{"no-forecast": 1})
    page.get_by_role("button", name="All", exact=True).click()
    eventually(lambda: START in drawn(page))
    assert len(drawn(page)) < 5000
    drag(page, 0.25, 0.275)
    moments = list(eventually(lambda: START not in (found := drawn(page)) and found))
    assert moments == list(range(moments[0], moments[-1] + 1, 60))
    assert moments[0] == pytest.approx(START + 600_000, abs=12_000)
    page.fill("#search", name)
    eventually(lambda: "search=" in page.evaluate("location.hash"))
    page.reload()
    eventually(lambda: list(drawn(page)) == moments)
    expect(page.locator("#search")).to_have_value(name)
    if not IS_FIREFOX:  # which saves the file, but does not tell Playwright
        with page.expect_download() as started:
            page.click("#download")
        started.value.save_as(tmp_path / "range.csv")
        assert len(list(csv.DictReader((tmp_path / "range.csv").read_text().splitlines()))) == len(moments)
    page.get_by_role("button", name="Live").click()
    eventually(lambda: max(drawn(page)) == START + 39_999 * 60)


def test_a_day_without_readings_and_a_silence_are_not_drawn_as_data(page, server, name):
    times, values = signal(600)
    times = [time + 86_400 * (time >= START + 300) for time in times]
    server.send(name, times, values)
    show(page, server, name)
    page.get_by_role("button", name="All", exact=True).click()
    expect(page.locator("#health")).to_have_text("silent")
    gaps = eventually(lambda: len(found := page.evaluate("chart.gaps")) == 2 and found)
    assert gaps == [[times[299], times[300]], [times[-1], view_range(page)[1]]]
    assert view_range(page)[1] > times[-1] + 3600
    for series in "smooth", "upper":
        assert [value for time, value in drawn(page, series).items() if times[299] < time < times[300]] == [
            None
        ]
    expect(page.locator(".key")).to_contain_text("no readings")


def test_an_angle_draws_no_line_across_the_chart(page, server, name):
    server.http.put(f"/v1/streams/{name}", json={"wrap": 360})
    server.send(name, minutes(200)[0], (7.3 * np.arange(200) % 360).tolist())
    show(page, server, name)
    curve = list(eventually(lambda: drawn(page)).values())
    assert max(abs(b - a) for a, b in itertools.pairwise(curve) if None not in (a, b)) < 30
    assert curve.count(None) == 4


def test_nor_does_an_angle_with_many_readings_to_a_pixel(page, server, name):
    server.http.put(f"/v1/streams/{name}", json={"wrap": 360})
    angles = 20 * np.sin(np.arange(20_000) / 900) + np.random.default_rng(0).normal(0, 8, 20_000)
    server.send(name, minutes(20_000)[0], (angles % 360).tolist())
    show(page, server, name, span="Infinity")
    eventually(lambda: drawn(page))
    ink = """(angle) => { const { ctx, bbox } = chart.plot;
        const { data } = ctx.getImageData(bbox.left, chart.plot.valToPos(angle, "y", true), bbox.width, 1);
        return data.filter((red, i) => !(i % 4) && data[i + 2] - red > 100 && data[i + 3] > 100).length }"""
    eventually(lambda: page.evaluate(ink, 345))
    assert page.evaluate(ink, 180) == 0


def test_a_held_value_is_drawn_between_its_readings(page, server, name):
    server.http.put(f"/v1/streams/{name}", json={"kind": "held"})
    server.send(name, [START, START + 40_000, START + 70_000], [18, 21, 19])
    show(page, server, name, **{"from": START + 45_000, "to": START + 65_000})
    assert eventually(lambda: drawn(page)) == {START + 45_000: 21, START + 65_000: 21}


@pytest.mark.parametrize("gap", [1, 60, 600])
def test_a_late_reading_moves_neither_the_value_nor_the_live_view(page, server, name, gap):
    times, values = signal(600)
    times = [START + gap * (time - START) for time in times]
    server.send(name, times, values)
    show(page, server, name, span=3600)
    eventually(lambda: times[-1] in drawn(page))
    before = server.streams(name)[name]["latest"]
    server.send(name, [times[-1] - 3 * 3600 - 0.5], [20])
    expect(page.locator("#facts")).to_contain_text("601")
    page.reload()
    eventually(lambda: times[-1] in drawn(page))
    assert float(page.inner_text("#value")) == pytest.approx(before["smooth"], abs=0.01)
    assert server.streams(name)[name]["latest"] == before


def test_another_stream_is_laid_over_it(page, server, name):
    for own, seed in (name, 0), (f"{name}/other", 1):
        server.send(own, *minutes(100, seed))
    show(page, server, name)
    page.fill("#other", f"{name}/other")
    page.keyboard.press("Enter")
    expected = [record["smooth"] for record in server.estimates(f"{name}/other")]
    eventually(lambda: list(drawn(page, "other").values()) == expected)
    page.click("#others button")
    eventually(lambda: not drawn(page, "other"))


def test_a_stream_that_is_laid_over_keeps_its_own_pace_and_silence(page, server, name):
    times, values = minutes(400)
    server.send(name, times, values)
    server.send(f"{name}/dead", times[:100], values[:100])
    show(page, server, name, **{"with": f"{name}/dead"})
    eventually(lambda: drawn(page, "other"))
    for row, shown in (50, r"dead \d"), (300, "dead –"):
        page.evaluate(f"chart.inspect(chart.picture.points[{row}])")
        expect(page.locator(".readout")).to_contain_text(re.compile(shown))


def test_the_axis_of_an_old_log_names_its_year(page, server, name):
    server.send(name, [1], [1])
    show(page, server, name)
    assert page.evaluate("chart.clock.ticks([1.4e9], 3600)")[0].endswith("13 May 2014")


def test_the_keys_pass_a_long_list_in_one_tab_and_keep_their_place_in_it(page, serve):
    server = serve()
    server.post([{"stream": f"room/{n:03}", "value": 1} for n in range(200)])
    show(page, server, "room/000", sort="age")
    expect(page.locator("#streams .name").first).to_have_text("room/000")
    page.focus("#sort")
    for key in "Tab", "ArrowDown", "ArrowDown":
        page.keyboard.press(key)
    server.post({"stream": "room/002", "value": 1})
    expect(page.locator("#streams .name").first).to_have_text("room/002")
    expect(page.get_by_role("link", name="room/002")).to_be_focused()
    page.keyboard.press("End")
    expect(page.get_by_role("link", name="room/199")).to_be_in_viewport()
    expect(page.locator("#streams a:focus")).to_have_count(1)
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="1 min", exact=True)).to_be_focused()


def test_a_fleet_is_counted_filtered_scrolled_and_thinned_out(page, serve):
    server, (times, values) = serve(), minutes(12)
    quick = {f"room/{n:03}": [START + step for step in range(12)] for n in (7, 150, 250, 299)}
    names = [f"room/{n:03}" for n in range(300)]
    server.post(
        [{"stream": name, "time": quick.get(name, times), "value": values} for name in names], quiet=True
    )
    page.goto(server.url)
    expect(page.locator("#counts")).to_have_text(re.compile(r"300 all\s+296 healthy\s+4 silent"))
    expect(page.locator("#streams .name")).to_contain_text([*quick, "room/000"])
    assert page.locator("#streams li").count() < 50
    assert page.get_attribute("#streams path", "d").count("L") == 11
    page.evaluate("scroller.scrollTop = 1e9")
    expect(page.get_by_role("link", name="room/298")).to_be_in_viewport()
    page.select_option("#sort", "name")
    expect(page.locator("#streams .name").first).to_have_text("room/000")
    page.click("#counts .silent")
    expect(page.locator("#streams .name")).to_have_text(list(quick))
    page.get_by_role("link", name="room/250").click()
    expect(page.locator("#name")).to_have_text("room/250")
    for agrees in False, True:
        assert "room/250" in server.streams("250")
        page.once("dialog", lambda dialog, agrees=agrees: dialog.accept() if agrees else dialog.dismiss())
        page.click("#remove")
    expect(page.locator("#gone")).to_contain_text("room/250")
    expect(page.locator("#streams li")).to_have_count(3)


def test_a_stream_that_is_gone_is_said_to_be_and_gets_no_settings(page, server, name):
    for own in name, f"{name}/bystander":
        server.send(own, [1], [1])
    show(page, server, name)
    edit(page, wrap="360")
    server.http.delete(f"/v1/streams/{name}")
    page.evaluate("document.getElementById('settings').requestSubmit()")
    expect(page.locator("#gone")).to_contain_text(name)
    page.reload()
    expect(page.locator("#gone")).to_contain_text(name)
    assert {own: found["own"] for own, found in server.streams(name).items()} == {f"{name}/bystander": {}}


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
def test_a_service_that_hangs_is_noticed(page, serve):
    server = serve()
    server.send("a", [1], [1])
    show(page, server, "a")
    server.process.send_signal(signals.SIGSTOP)
    expect(page.locator("#trouble")).to_contain_text("not answering")
    server.process.send_signal(signals.SIGCONT)
    expect(page.locator("#trouble")).to_be_empty()


def test_settings_are_explained_previewed_refused_and_saved(page, serve, tmp_path):
    (file := tmp_path / "site.toml").write_text('[streams."tank/*"]\nbounds = [0, 99]\nwrap = 1000')
    server = serve("--config", file, "--missing", "85")
    server.send("tank/a", *minutes(300))
    show(page, server, "tank/a")
    edit(page, timescale="3h", wrap="none", missing="none")
    box = page.locator(".field", has=page.locator("[name=bounds]"))
    expect(box).to_contain_text(re.compile(r'Reject readings.*from site.toml, "tank/\*"'))
    expect(page.locator("[name=bounds]")).to_have_value("0:99")
    preview = eventually(lambda: drawn(page, "preview"))
    assert np.diff(list(preview.values())).std() < np.diff(list(drawn(page).values())).std()
    assert server.streams()["tank/a"]["own"] == {}
    edit(page, bounds="5:1")
    expect(page.locator("#settings-note.error")).to_contain_text("low end")
    save(page, "Not saved")
    edit(page, bounds="")
    save(page)
    assert server.streams()["tank/a"]["own"] == {"timescale": "3h", "wrap": None, "missing": []}
    eventually(lambda: not drawn(page, "preview"))
    page.get_by_role("button", name="Inherit wrap").click()
    page.select_option("[name=method]", "nw")
    edit(page, window="50", bandwidth="learnt")
    save(page)
    assert server.streams()["tank/a"]["own"] == {
        "missing": [],
        "method": "nw",
        "window": 50,
        "bandwidth": None,
    }


def test_what_is_typed_during_a_save_is_kept_and_stays_with_its_stream(page, server, name):
    for own in name, f"{name}/other":
        server.send(own, [1], [1])
    show(page, server, name)
    edit(page, unit="m")
    held = []
    page.route(
        "**/v1/streams/*", lambda one: held.append(one) if one.request.method == "PUT" else one.fallback()
    )
    save(page, "Saving")
    eventually(lambda: page.evaluate("true") and held)
    edit(page, bounds="0:9")
    held[0].continue_()
    expect(page.locator("#settings-note")).to_contain_text("not saved yet")
    expect(page.locator("[name=bounds]")).to_have_value("0:9")
    page.evaluate("hash => { location.hash = hash }", urlencode({"stream": f"{name}/other"}))
    expect(page.locator("#name")).to_have_text(f"{name}/other")
    expect(page.locator("[name=bounds]")).to_have_value("")


def test_two_people_who_save_both_hold_or_the_second_is_told(pages, server, name):
    server.send(name, [1], [1])
    first, second = pages(), pages()
    for page, fields in (first, {"unit": "m"}), (second, {"bounds": "0:9"}):
        show(page, server, name)
        edit(page, **fields)
    save(first)
    save(second)
    assert server.streams(name)[name]["own"] == {"unit": "m", "bounds": [0, 9]}
    edit(first, unit="cm")
    edit(second, unit="mm")
    save(first)
    save(second, 'Someone else has just set unit to "cm"')
    assert server.streams(name)[name]["unit"] == "cm"


@pytest.mark.parametrize(("level", "noise", "locale", "shown"), [
    (1013.216, 0.02, "en-GB", r"1013\.2\d\d"),
    (52.520008, 2e-6, "de-DE", r"52,5200\d{3}"),
])  # fmt: skip
def test_digits_suit_the_noise_and_times_the_reader(pages, server, name, level, noise, locale, shown):
    page, values = pages(locale=locale), level + np.random.default_rng(0).normal(0, noise, 200)
    server.send(name, minutes(200)[0], values.tolist())
    show(page, server, name)
    expect(page.locator("#value")).to_have_text(re.compile(f"^{shown}$"))
    expect(page.locator(".key")).to_contain_text("Times in Europe/Berlin")
    eventually(lambda: drawn(page))
    assert page.evaluate(f"chart.clock.ticks([{START + 13 * 3600}], 3600)")[0].startswith("14:00\n1")
    page.focus(".frame")
    page.evaluate("chart.inspect(chart.picture.points.at(-1))")
    band = re.search(r"± \S+ \(95%\)", page.inner_text("#facts"))[0]
    expect(page.locator(".readout")).to_contain_text(band)


def test_the_pointer_snaps_to_an_outlier_and_the_keys_read_and_zoom(page, server, name):
    times, values = minutes(450)
    server.send(name, times, values)
    show(page, server, name)
    eventually(lambda: len(drawn(page)) == 450)
    box = page.locator(".u-over").bounding_box()
    across = page.evaluate(f"chart.plot.valToPos({times[158]}, 'x')")
    page.mouse.move(box["x"] + across + 6, box["y"] + 6)
    expect(page.locator(".readout")).to_contain_text(re.compile(f"reading {str(values[158])[:6]}.*outlier"))
    page.focus(".frame")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".readout")).to_contain_text(f"reading {str(values[159])[:6]}")
    page.keyboard.press("+")
    eventually(lambda: view_range(page)[0] > times[100])
    page.keyboard.press("0")
    eventually(lambda: view_range(page)[0] == times[0])


@pytest.mark.skipif(IS_FIREFOX, reason="only Chromium can be given fingers")
@pytest.mark.parametrize("fingers", [[(0.25, 0.75)], [(0.4, 0.3), (0.6, 0.7)]], ids=["drag", "pinch"])
def test_fingers_zoom_on_a_phone(pages, server, name, fingers):
    page = pages(**PHONE)
    server.send(name, *minutes(400))
    show(page, server, name)
    eventually(lambda: drawn(page))
    page.locator(".u-over").scroll_into_view_if_needed()
    (start, end), box = view_range(page), page.locator(".u-over").bounding_box()
    session = page.context.new_cdp_session(page)
    for step in range(6):
        points = [
            {"x": box["x"] + box["width"] * (a + (b - a) * step / 5), "y": box["y"] + 60} for a, b in fingers
        ]
        session.send(
            "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points}
        )
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    zoomed = eventually(lambda: (found := view_range(page))[0] > start and found)
    assert [(time - start) / (end - start) for time in zoomed] == pytest.approx([0.25, 0.75], abs=0.02)


def test_search_and_names_that_look_like_markup(page, server, name):
    hostile = f"{name}/<img src=x onerror='throw 1'>&#%?"
    for own in name, hostile, f"{name}/Café", f"{name}/east/boiler":
        server.send(own, [1], [42])
    show(page, server, name)
    for search, found in (
        ("cafe", f"{name}/Café"),
        ("boiler east", f"{name}/east/boiler"),
        ("<IMG src=x", hostile),
    ):
        page.fill("#search", search)
        expect(page.locator("#streams .name")).to_have_text([found])
    page.focus("#streams a")
    page.keyboard.press("Enter")
    expect(page.locator("#name")).to_have_text(hostile)
    expect(page.locator("#value")).to_have_text("42")
    expect(page.locator("img")).to_have_count(0)


def test_behind_tls_it_asks_for_the_token_keeps_it_out_of_addresses_and_fits_a_phone(pages, serve, tmp_path):
    cert, key = certificate(tmp_path)
    server = serve(
        "--tls-cert", cert, "--tls-key", key, token="säsam-ß", verify=create_default_context(cafile=cert)
    )
    name, addresses = "long" * 30, []
    server.send(name, *minutes(100))
    page = pages(**PHONE, ignore_https_errors=True, color_scheme="dark")
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(f"{server.url}/#{urlencode({'stream': name})}")
    for token, sign in [("wrong", "#login-error"), (server.token, "#name")]:
        page.fill("#token", token)
        page.keyboard.press("Enter")
        expect(page.locator(sign)).not_to_be_empty()
    eventually(lambda: len(drawn(page)) == 100)
    page.click("summary")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth && innerWidth") == 360
    assert not any("sam-" in address for address in addresses)
