"""Any report, in the terminal, in Jupyter and as a page."""

import base64
import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_reports import MARKUP, sample

from butfor.core.errors import ButforError
from butfor.core.present.charts import Ink, Line, Lines
from butfor.core.present.colours import LIGHT
from butfor.core.present.figures import render
from butfor.core.present.report_data import as_data, from_data
from butfor.core.present.report_html import as_html, write_report
from butfor.core.present.report_text import as_text
from butfor.core.present.reports import Report, Section, Text, number_in


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(sample(), path, False)
    return path


def test_the_terminal_gets_sentences_and_aligned_tables():
    lines = as_text(sample()).splitlines()
    assert lines[:2] == ["Findings", "  The lap pays"]
    assert "    Open seed 3" in lines
    assert lines[7:9] == ["     3  −1,200 ± 3  Fell", "    10           9  Arrived"]
    assert not {"  One", "    Mend it"} & set(lines)  # only a chart, and only for the window


@settings(max_examples=30, derandomize=True)
@given(st.lists(st.text("ab-", min_size=1, max_size=12), min_size=1, max_size=40))
def test_wrapping_fits_and_keeps_every_word_whole(words):
    report = Report("", "", (Section("T", (Text(" ".join(words)),)),))
    assert len(as_text(report).splitlines()) == 2
    assert as_text(report, 30).split() == ["T", *words]
    assert max(map(len, as_text(report, 30).splitlines())) <= 30


@pytest.mark.parametrize(
    ("cell", "number"),
    [("−1,200 ± 3", -1200), ("41%", 41), ("1e-05", 1e-5), ("3 cars", None), ("info", None)],
)
def test_a_cell_is_a_number_only_if_it_reads_as_one(cell, number):
    assert number_in(cell) == number


def test_a_report_comes_back_from_json_as_it_was_and_damage_is_refused():
    text = json.dumps(as_data(sample()))
    assert json.dumps(as_data(back := from_data(json.loads(text)))) == text
    assert back.sections[1].parts[0] == sample().sections[1].parts[0]
    for old, new in ('"Small print."', "5"), ('"seed": 3', '"seed": "3"'), ('"Fell"', '"a", "b"'):
        with pytest.raises(ValueError, match="damaged"):
            from_data(json.loads(text.replace(old, new)))


def test_nothing_private_is_in_a_page_or_its_charts(page):
    for text in (page.read_text("utf-8"), as_html(sample())):
        charts = re.findall(r"svg\+xml;base64,([^\"]+)", text)
        drawn = "".join(base64.b64decode(chart).decode() for chart in charts)
        assert "Read from final.zip" in drawn
        assert "see env.py" in text
        assert not re.search("/home|hunter22|<script>alert", text + drawn)


def test_a_page_replaces_no_file_unless_told(page):
    with pytest.raises(ButforError, match="already exists"):
        write_report(Report("", "", ()), page, False)
    assert "The lap pays" in page.read_text("utf-8")


def test_a_page_sorts_chooses_and_unfolds(visit, page):
    shown = visit(page, ready=".lead")
    assert MARKUP in shown.inner_text(".lead")
    shown.click("th >> text=Return")
    assert shown.locator("td:first-child").all_inner_texts() == ["3", "10", "4"]
    shown.click("th >> text=Return")
    assert shown.locator("td:first-child").all_inner_texts() == ["10", "3", "4"]
    for words, reveal in (
        ("The other.", lambda: shown.select_option("select", "Other")),
        ("Small print.", lambda: shown.click("summary")),
    ):
        assert not shown.is_visible(f"text={words}")
        reveal()
        assert shown.is_visible(f"text={words}")


def test_a_page_follows_the_dark_theme_and_keeps_the_seed_in_sight_on_a_phone(visit, page):
    shown = visit(page, phone=True, ready=".lead")
    shown.emulate_media(color_scheme="dark")
    paper = shown.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", paper))) < 60
    assert shown.evaluate("document.documentElement.scrollWidth") <= 390
    assert (
        shown.evaluate(
            "document.querySelector('.table').scrollLeft = 999; "
            "document.querySelector('.table').scrollLeft"
        )
        > 0
    )
    assert shown.locator("td").first.bounding_box()["x"] >= 0


@pytest.mark.parametrize("values", [[], [np.nan], [1.0], [np.inf, 2.0]])
def test_lines_with_little_or_nothing_in_them_still_draw(values):
    line = Line("$x^", np.arange(len(values)), np.array(values), np.full(len(values), np.inf))
    chart = Lines("Little", "step", "return", (line,), marks=((0, "last chance"),))
    assert b"last chance" in render(chart, Ink.of(LIGHT), 350, "svg")
