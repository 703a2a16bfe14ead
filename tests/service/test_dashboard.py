import subprocess
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from .harness import START, eventually, program, signal

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """Fails the test if a script fails, or if the page asks anything of another host."""
    faults = []
    with browser.new_context() as context:
        opened = context.new_page()
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on(
            "console", lambda message: "Content Security" in message.text and faults.append(message.text)
        )
        opened.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield opened
    assert not faults


def show(page, server, name):
    page.goto(f"{server.url}/#{urlencode({'stream': name})}")
    expect(page.locator("#name")).to_have_text(name)


def drawn(page):
    """The chart's columns: time, raw, smooth, the band's edges, outliers."""
    return page.evaluate("plot.data")


def test_with_no_streams_it_shows_a_command_that_makes_one(page, serve):
    page.goto(serve().url)
    expect(page.locator("#welcome")).to_be_visible()
    subprocess.run(page.inner_text("#example"), shell=True, check=True, capture_output=True)
    expect(page.locator("#streams li")).to_contain_text(["kitchen/temperature21.5"])
    expect(page.locator("#welcome")).to_be_hidden()


def test_the_sample_plays(page, serve):
    page.goto(serve("--sample").url)
    expect(page.locator("#name")).to_have_text("sample/water-flow")
    first = eventually(lambda: drawn(page)[0])
    eventually(lambda: drawn(page)[0][-1] > first[-1])


def test_the_chart_shows_the_estimates_and_follows_them(page, server, name):
    times, values = signal(301)
    server.send(name, times[:300], values[:300])
    show(page, server, name)
    eventually(lambda: len(drawn(page)[0]) == 300)
    server.send(name, times[300:], values[300:])
    eventually(lambda: len(drawn(page)[0]) == 301)
    moments, _, smooth, upper, lower, outliers = drawn(page)
    found = server.estimates(name)
    assert (moments, smooth) == (times, [record["smooth"] for record in found])
    assert [value is not None for value in outliers] == [record["status"] == "outlier" for record in found]
    assert any(outliers)
    assert lower[-1] < smooth[-1] < upper[-1]


def test_zooming_into_history_brings_every_reading(page, server, name):
    server.send(name, *signal(40_000))
    show(page, server, name)
    eventually(lambda: len(drawn(page)[0]) > 150)
    page.get_by_role("button", name="All").click()
    eventually(lambda: drawn(page)[0][0] == START)
    assert len(drawn(page)[0]) < 5000
    box = page.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.25, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.275, box["y"] + 50, steps=4)
    page.mouse.up()
    moments = eventually(lambda: (found := drawn(page)[0])[0] > START and found)
    assert moments == list(range(moments[0], moments[-1] + 1))
    assert moments[0] == pytest.approx(START + 10_000, abs=200)
    page.get_by_role("button", name="Live").click()
    eventually(lambda: drawn(page)[0][-1] == START + 39_999)


def test_search_and_names_that_look_like_markup(page, server, name):
    hostile = f"{name}/<img src=x onerror='throw 1'>&#%?"
    server.send(name, [1], [1])
    server.send(hostile, [1], [42])
    show(page, server, name)
    page.fill("#search", "<IMG src=x")
    expect(page.locator("#streams .name")).to_have_text([hostile])
    page.click("#streams a")
    expect(page.locator("#name")).to_have_text(hostile)
    expect(page.locator("#value")).to_have_text("42")
    expect(page.locator("img")).to_have_count(0)


def test_settings_are_changed_or_refused_in_the_form(page, server, name):
    server.send(name, [1], [1])
    show(page, server, name)
    page.click("summary")
    page.select_option("[name=method]", "nw")
    page.fill("[name=bandwidth]", "5min")
    page.fill("[name=window]", "1e9")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#settings-note.error")).to_contain_text("window")
    page.fill("[name=window]", "50")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#settings-note")).to_contain_text("Saved")
    settings = server.streams(name)[name]["settings"]
    assert (settings["method"], settings["window"]) == ("nw", 50)


def test_the_token_is_in_no_address_that_a_proxy_would_log(page, guarded, name):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.on("websocket", lambda socket: addresses.append(socket.url))
    guarded.send(name, [1], [1])
    page.goto(f"{guarded.url}/#{urlencode({'stream': name})}")
    page.fill("#token", guarded.token)
    page.keyboard.press("Enter")
    expect(page.locator("#name")).to_have_text(name)
    eventually(lambda: drawn(page)[1] == [1])
    guarded.send(name, [2], [5])
    eventually(lambda: drawn(page)[1] == [1, 5])
    assert any("/v1/live" in address for address in addresses)
    assert not any(guarded.token in address for address in addresses)


def test_it_asks_for_the_token_and_fits_a_phone(page, guarded, name):
    name += "/" + "long" * 30
    guarded.send(name, *signal(100))
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{guarded.url}/#{urlencode({'stream': name})}")
    for token, sign in [("wrong", "#login-error"), (guarded.token, "#name")]:
        page.fill("#token", token)
        page.keyboard.press("Enter")
        expect(page.locator(sign)).not_to_be_empty()
    eventually(lambda: len(drawn(page)[0]) == 100)
    page.click("summary")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
