"""Chromium, and what every page must satisfy in it."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

SCREEN = {"width": 1280, "height": 800}
PHONE = {"width": 360, "height": 740}
PAPER = {"width": 688, "height": 1000}
# The labels of charts that leave their frame or lie on one another.
OVERLAPS = """() => [...document.querySelectorAll("figure svg")].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll("text")].map(t => [t.textContent, t.getBoundingClientRect()]);
    const apart = (a, b) => a.right <= b.left || b.right <= a.left
        || a.bottom <= b.top + 2 || b.bottom <= a.top + 2;
    return labels.filter(([, a], i) => a.left < frame.left - 1 || a.right > frame.right + 1
        || labels.slice(0, i).some(([, b]) => !apart(a, b))).map(([words]) => words);
})"""
# Charts, and cells of the table of moves, that are not whole on the screen.
CUT_OFF = """() => [...document.querySelectorAll("figure svg, .moves td")]
    .filter(each => each.getBoundingClientRect().right > innerWidth).length"""


@contextmanager
def chromium_page(**context):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_context(viewport=SCREEN, **context).new_page()
        browser.close()


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")


def assert_fits_a_phone_and_paper(page):
    try:
        for size, media in ((PHONE, "screen"), (PAPER, "print")):
            page.set_viewport_size(size)
            page.emulate_media(media=media)
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], media
            assert page.evaluate(CUT_OFF) == 0, media
    finally:
        page.emulate_media(media="screen")
        page.set_viewport_size(SCREEN)
