"""A report with every kind of part, and with text that must stay text."""

import io

import numpy as np
from PIL import Image

from butfor.core.present.charts import Line, Lines
from butfor.core.present.reports import Button, Choice, Link, Picture, Report, Section, Table, Text

MARKUP = "<b>x</b> & <script>alert(1)</script>"


def lines(title="Return over the sweep", gain=1.0):
    places, links = np.arange(4.0), tuple(Link("", 20 + place) for place in range(4))
    ours = Line("return", places, gain * np.array([10, 8, np.nan, 2]), np.full(4, 0.8), links)
    theirs = Line("random", places, np.ones(4))
    return Lines(title, "noise", "return", (ours, theirs), ("none", "0.1", "0.5", "1"))


def sample(doing=""):
    file, turn = io.BytesIO(), np.linspace(0, 5, 80)
    Image.new("RGB", (90, 30), "teal").save(file, "WEBP")
    path = Lines("Its path", "x", "y", (Line("", np.cos(turn), np.sin(turn)),), path=True)
    rows = ("3", "−1,200 ± 3", "Fell"), ("10", "9", "Arrived"), ("4", "", MARKUP)
    links = Link("", 3), Link("", 10), None
    table = Table(("Seed", "Return", "Outcome"), rows, links, failed=(0,))
    options = Section("One", (lines("First"),)), Section("Other", (Text("The other."),))
    finding = (
        Text(f"It circles, see /home/ada/project/env.py with api_key=hunter22. {MARKUP}", "lead"),
        Link("Open seed 3", 3, 2),
        Button("Mend it", "lap"),
        lines("Read from /home/ada/runs/final.zip"),
        path,
        Picture("The end", file.getvalue()),
    )
    sections = (
        Section("Findings", (Section("The lap pays", finding),)),
        Section("Episodes", (table, Choice("Which", options))),
        Section("Detail", (Text("Small print.", "faint"),), folded=True),
    )
    return Report("What is wrong with rover", "/home/ada/project/env.py:Rover", sections, doing)
