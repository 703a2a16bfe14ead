"""A real browser for the pages' tests: Chromium, or with BROWSER=firefox the system's Firefox.

Firefox 153 needs Playwright 1.58. Later ones send it a command that it lacks.
"""

import os
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright
from service.harness import program

expect.set_options(timeout=60_000)
IS_FIREFOX = os.environ.get("BROWSER") == "firefox"


@contextmanager
def launched():
    with sync_playwright() as playwright:
        if IS_FIREFOX:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=program("firefox-esr"))
        else:
            yield playwright.chromium.launch(executable_path=program("chromium"))


@contextmanager
def opened(browser, **options):
    """Fails the test if a script fails, or if the page asks anything of another host."""
    faults, own = [], ("//127.0.0.1:", "file:", "data:")
    with browser.new_context(**{"locale": "en-GB", "timezone_id": "Europe/Berlin"} | options) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda asked: any(map(asked.url.__contains__, own)) or faults.append(asked.url))
        yield page
    assert not faults


def drag(page, start, end, surface=".u-over"):
    """With the mouse, between two fractions of a chart's width."""
    page.locator(surface).first.scroll_into_view_if_needed()
    box = page.locator(surface).first.bounding_box()
    page.mouse.move(box["x"] + box["width"] * start, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * end, box["y"] + 50, steps=4)
    page.mouse.up()
