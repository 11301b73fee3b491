"""Whatever goes wrong is said in the window, which lives on."""

import os
import subprocess
import sys

import gymnasium
import numpy as np
import pytest


class Brittle(gymnasium.Env):
    """It cannot render, and its fourth step fails."""

    observation_space = gymnasium.spaces.Box(0, 9, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.steps += 1
        if self.steps > 3:
            raise RuntimeError("the <b>rope</b> snapped")
        return np.full(2, self.steps, np.float32), 1.0, False, False, {}


gymnasium.register("Brittle-v0", Brittle)


def test_an_environment_that_fails_is_watched_up_to_there(launch):
    user = launch("Brittle-v0", lambda observation: int(observation[0] > 1))
    user.until(lambda: user.error)
    assert "the <b>rope</b> snapped" in user.error
    assert (user.playback.step.index, user.playback.playing) == (2, False)
    assert [cause.name for cause in user.answer().leading] == ["observation[0]"]
    timeline = user.window.timeline
    assert [timeline.strip.traces.rank(one) for one in timeline.signals.listed] == ["1", ""]


@pytest.mark.parametrize(
    ("slip", "said"),
    [
        (lambda rows: 1 / 0, "division by zero"),
        (lambda rows: np.full((len(rows), 2), np.nan), "NaN"),
        (lambda rows: np.zeros((len(rows), 7)), "7"),
    ],
)
def test_a_policy_that_fails_while_explained(launch, slip, said):
    broken = []

    def policy(rows):
        return slip(rows) if broken else np.c_[np.zeros(len(rows)), rows[:, 2] + rows[:, 3]]

    user = launch("CartPole-v1", policy)
    user.pause()
    broken.append(True)
    user.press("G")
    user.until(lambda: user.session.explaining.error)
    assert said in user.warnings
    broken.clear()
    user.press("G", "G")
    assert user.answer().result.names == ("cart", "pole")


def test_a_bad_agent_file_leaves_the_run_as_it_was(launch, tmp_path):
    pointer = tmp_path / "ppo.zip"
    pointer.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    user = launch("taxi")
    recording = user.session.recording
    user.drop(pointer)
    user.until(lambda: user.error)
    assert "ppo.zip" in user.error
    assert "LFS" in user.error
    assert user.session.recording is recording
    assert user.answer().result.exact


def test_a_sampled_action_that_is_not_the_top_one_is_said(launch):
    user = launch("CartPole-v1", lambda _: np.array([0.6, 0.4]), sample=True, kind="probabilities")
    user.press("Home")
    while user.playback.step.action == 0:
        user.step()
    user.answer()
    assert [bar.figure for bar in user.window.tools.contrast.scores.bars[:2]] == ["60%", "40%"]
    assert "Pushed right by a 40% draw" in user.headline
    assert "Push left" in user.headline


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_is_one_line():
    displays = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    bare = {name: value for name, value in os.environ.items() if name not in displays}
    command = [sys.executable, "-c", "from butfor.commands import main; exit(main(['taxi']))"]
    done = subprocess.run(command, env=bare, capture_output=True, text=True)
    assert done.returncode == 2
    assert len(done.stderr.splitlines()) == 1
    assert "no display" in done.stderr
