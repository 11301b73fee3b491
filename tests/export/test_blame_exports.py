"""Blame is stored by `record --blame`, and appears in the exports."""

import html
import json
import re

import pytest
from recording.samples import opened

import butfor
from butfor.commands import main
from butfor.core.present.answers import View
from butfor.gui.export import export
from butfor.gui.export.film import FRAMES_A_SECOND, pictures


@pytest.fixture(scope="module")
def stuck(tmp_path_factory):
    path = tmp_path_factory.mktemp("blamed") / "stuck.butfor"
    options = "--agent reckless --seed 1 --explain none --env-option max_episode_steps=25"
    main(["record", "taxi", *options.split(), "--blame", "-o", str(path)])
    return path


def exported(recording, path):
    list(export(recording, path, range(len(recording)), View(), True))
    return path


def test_the_reader_and_the_json_give_what_blame_gives(stuck, tmp_path):
    expected = butfor.blame("reckless", "taxi", 1, env_options={"max_episode_steps": 25}).to_dict()
    assert expected["verdict"] == "decision"
    with butfor.read_recording(stuck) as run:
        assert run.blame(0).to_dict() == expected
        assert [step.failure for step in run] == [None] * 24 + [expected["failure"]]
    with opened(stuck) as recording:
        saved = json.loads(exported(recording, tmp_path / "a.json").read_text("utf-8"))
    assert saved["blame"] == [{"first": 0, "last": 24, **expected}]


def test_the_picture_is_of_the_last_chance_with_both_futures(stuck, tmp_path):
    with opened(stuck) as recording:
        svg = exported(recording, tmp_path / "a.svg").read_text("utf-8")
    text = "".join(html.unescape(" ".join(re.findall(r">([^<]+)</text>", svg))).split())
    for words in ("It went wrong at step 2", "seed 1 · step 2", "As it really went: East"):
        assert "".join(words.split()) in text
    assert "Delivered" in text
    assert "“delivery”" in text


def test_the_video_ends_with_the_two_futures(stuck):
    def seconds(recording):
        shown = list(pictures(recording, range(2, 3), View(), width=240))
        assert len({pixels.shape for pixels, _, _ in shown}) == 1
        return sum(frames for _, frames, _ in shown) / FRAMES_A_SECOND

    with opened(stuck) as recording:
        with_futures = seconds(recording)
        del recording.results["futures", 0]
        # 2 s at the start, 3 s at the end, and at least a tenth for each of the 22 steps between.
        assert with_futures - seconds(recording) >= 7.1
