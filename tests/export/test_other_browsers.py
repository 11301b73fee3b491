"""A short path through the page and the report, in each of the other two engines."""

import os

import browsers
import pytest
from browsers import LEFT, SPACE, eventually

from butfor.gui.drawing.theme import DARK, LIGHT

pytestmark = pytest.mark.skipif(os.name != "posix", reason="ends a browser by its process group")


@pytest.mark.parametrize("start", [browsers.firefox, browsers.webkit])
def test_the_page_and_the_report_work(start, tmp_path, crash_page, audit_report):
    with start(tmp_path) as browser:
        browser.open(crash_page)
        browser.expect("#headline", "The last chance was step 7")
        browser.expect("#cell-words", "a rescue")
        for image in ("#frame", "#sides img"):
            eventually(lambda image=image: browser.of(image, "naturalWidth"), f"{image} decoded")
        ink = browser.value("getComputedStyle(document.querySelector('#overlay text')).fill")
        assert ink in map(_css, (LIGHT.surface, DARK.surface))
        browser.click("#methods [value=shapley]")
        browser.expect("#method", "Shapley")
        browser.press("g")
        browser.expect("#overlay", "t would ")
        browser.click("#timeline", across=0.995)
        browser.expect("#place", "step 8 ")
        browser.of("#speed", "focus()")
        browser.press(LEFT)
        browser.expect("#place", "step 7 ")
        browser.press(SPACE)
        browser.expect("#play", "Pause")
        assert browser.of("#speed", "value") == "1"

        browser.open(audit_report)
        assert browser.value("[...document.images].every((image) => image.naturalWidth)")
        assert browser.of("#cut", "offsetHeight") == 0
        browser.value("[...document.querySelectorAll('table')].at(-1).id = 'episodes'")
        browser.click("#episodes th:nth-child(2) button")
        cells = "[...document.querySelectorAll('#episodes td:nth-child(2)')]"
        cells += ".map((cell) => +cell.textContent)"
        eventually(lambda: (steps := browser.value(cells)) == sorted(steps), "sorted by steps")


def _css(colour):
    return "rgb({}, {}, {})".format(*bytes.fromhex(colour[1:]))
