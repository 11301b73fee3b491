"""An environment that draws nothing is exported as its signals."""

import html

import gymnasium
import numpy as np
import pytest
from playwright.sync_api import expect
from recording.samples import opened

from butfor.commands import main
from butfor.core.present.answers import View
from butfor.gui.export import film


class Ledge(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-20.0, 20.0, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.ahead, self.aside = 0.0, self.np_random.uniform(0, 0.1)
        return np.array([self.ahead, self.aside], "f4"), {}

    def step(self, action):
        self.ahead, self.aside = self.ahead + 1, self.aside + (1 if action else -3)
        fell, ended = bool(self.aside > 4), bool(self.aside > 4 or self.ahead > 6)
        info = {"sway": self.aside / 7} | ({"is_success": not fell} if ended else {})
        return np.array([self.ahead, self.aside], "f4"), 1.0 - 9 * fell, ended, False, info


def drifter(observation):
    return 1


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path, agent = tmp_path_factory.mktemp("ledge") / "ledge.butfor", f"{__name__}:drifter"
    main(["record", f"{__name__}:Ledge", "--agent", agent, "--episodes", "1", "-o", str(path)])
    main(["blame", str(path), "--agent", agent, "--trust"])
    return path


def test_the_page_plays_the_signals_and_lays_one_future_over_the_other(visit, path):
    with opened(path) as recording:
        page = visit(recording)
    expect(page.locator("#sides")).to_contain_text("(dashed)")
    expect(page.locator("#sides .stage:visible")).to_have_count(1)
    expect(page.locator("#sides svg")).to_contain_text("sway")
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#place")).to_contain_text("step 1 ")
    expect(page.locator("#overlay")).to_contain_text("info: sway")
    expect(page.locator("#overlay image")).to_have_count(1)  # the band of actions


@pytest.mark.parametrize("kind", ["step", "futures"])
def test_a_figure_has_the_signals(path, tmp_path, kind):
    main(["export", str(path), "-o", str(figure := tmp_path / "a.svg"), "--figure", kind])
    assert "info: sway" in html.unescape(figure.read_text("utf-8"))


def test_a_video_moves_its_cursor_and_ends_with_the_futures(path):
    with opened(path) as recording:
        steps = range(len(recording))
        stages = [pixels[60:380] for pixels, _, _ in film.pictures(recording, steps, View())]
    assert len({stage.tobytes() for stage in stages}) > len(steps)
    assert all((np.ptp(stage, axis=2) > 40).mean() > 0.02 for stage in stages)  # there is colour


def test_a_long_episodes_signals_come_in_equal_parts(path):
    with opened(path) as recording:
        parts = [film.Shots(recording, 3).at(n).signals.steps for n in range(len(recording))]
    assert parts == [range(2), range(2), range(2, 4), range(2, 4)]
