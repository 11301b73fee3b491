"""Before version 3, a domain had untyped settings and did not name its classic game."""

from pathlib import Path

import pytest
from recording.samples import opened

from butfor.core.present.answers import View
from butfor.core.recording.pacing import answer_at

DATA = Path(__file__).parent / "data"


@pytest.mark.parametrize(
    ("name", "example"),
    [
        (
            "stack",
            "Had the pole been leaning 1° right instead of 2.6° left, it would have pushed right.",
        ),
        (
            "lidar",
            "Had the nearest thing ahead been 55 m away instead of 20 m away, it would have kept",
        ),
    ],
)
def test_the_release_gets_the_words_that_it_gave(name, example):
    with opened(DATA / f"version-2-{name}.butfor") as recording:
        assert answer_at(recording, 0, View()).but_for.startswith(example)
