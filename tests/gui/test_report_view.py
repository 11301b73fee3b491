"""Any analysis in the window."""

import threading

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QLabel, QPushButton, QTableView
from sample_reports import MARKUP, lines, sample

from butfor.core.present.charts import Bars, Series
from butfor.core.present.reports import Link, Report, Section
from butfor.gui.drawing import theme
from butfor.gui.panels.report_view import Figure
from butfor.gui.run.live_report import LiveReport


@pytest.fixture
def user(launch):
    user = launch("taxi")
    user.live = LiveReport(user.session, "Trial")
    user.press("U")
    user.window.run.add(user.live)
    return user


def labelled(view, text):
    return next(one for one in view.findChildren(QPushButton) if one.text().startswith(text))


def test_a_report_fills_in_live_and_can_be_stopped_saved_and_followed(user, tmp_path):
    live, closed = user.live, threading.Event()

    def reports():
        try:
            yield sample("Playing")
            while not closed.wait(0.01):
                yield None
        finally:
            closed.set()

    live.start(reports)
    user.until(lambda: live.status.text() == "Playing…" and live.view.drawn)
    assert any(MARKUP in label.text() for label in live.view.findChildren(QLabel))
    images = [figure.image for figure in live.view.findChildren(Figure)]
    assert len(images) == 4
    assert all(image.width() for image in images)
    live.view.show_report(sample("Playing"))
    assert live.view.drawn  # equal charts are not drawn again

    user.click(live.stop)
    user.until(closed.is_set)
    assert live.status.text() == "Stopped before the end."
    user.click(live.save)
    user.name_file(page := tmp_path / "found.html")
    user.until(lambda: live.status.text().startswith("Saved"))
    assert "stopped before its end" in page.read_text("utf-8")

    user.click(labelled(live.view, "Open seed 3"))
    user.until(lambda: not live.isVisible() and user.session.step.seed == 3)


def test_a_sorted_row_opens_its_own_link(user):
    links, view = [], user.live.view
    view.followed.disconnect()
    view.followed.connect(links.append)
    user.live.start(lambda: [sample()])
    user.until(lambda: view.report)
    table = view.findChild(QTableView)
    header = table.horizontalHeader()
    for _ in range(2):
        user.click(
            header.viewport(), header.rect().topLeft() + QPoint(header.sectionPosition(1) + 20, 8)
        )
    user.click(table.viewport(), table.visualRect(table.model().index(0, 0)).center())
    assert [link.seed for link in links] == [10]


def test_a_click_on_a_point_opens_its_link(user):
    links, view = [], user.live.view
    view.followed.disconnect()
    view.followed.connect(links.append)
    user.live.start(lambda: [Report("", "", (Section("", (lines(),)),))])
    user.until(lambda: view.report and view.drawn)
    figure = view.findChild(Figure)
    image, blue = figure.image, QColor(theme.current().accent).rgb()
    inked = [
        (x, y)
        for x in range(image.width())
        for y in range(image.height())
        if image.pixel(x, y) == blue
    ]
    user.click(figure, QPoint(1, 1))
    user.click(figure, QPoint(*inked[-1]))  # the rightmost point
    assert [link.seed for link in links] == [23]


def test_a_click_on_a_bar_opens_its_link(user):
    links, view = [], user.live.view
    view.followed.disconnect()
    view.followed.connect(links.append)
    series = Series("", np.array([1.0, 5.0]), np.zeros(2))
    bars = Bars("", "", ("short", "long"), (series,), links=(Link("", 1), Link("", 2)))
    user.live.start(lambda: [Report("", "", (Section("", (bars,)),))])
    user.until(lambda: view.report and view.drawn)
    figure, blue = view.findChild(Figure), QColor(theme.current().accent).rgb()
    x = figure.image.width() // 2  # Only the long bar gets this far.
    inked = [y for y in range(figure.image.height()) if figure.image.pixel(x, y) == blue]
    user.click(figure, QPoint(x, inked[len(inked) // 2]))
    assert [link.seed for link in links] == [2]


def test_an_error_is_said_and_what_was_found_stays(user):
    def reports():
        yield sample("Playing")
        raise KeyError("fuel")

    user.live.start(reports)
    user.until(lambda: user.live.error.text() == "KeyError: 'fuel'")
    assert user.live.view.report
