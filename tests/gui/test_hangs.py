"""A hung or slow agent or environment is named in the window, and the user can move on."""

import threading

import pytest
import troubled

from butfor.core.environments.spec import EnvSpec
from butfor.core.rollout.request import Request
from butfor.core.user_code import stalls
from butfor.resources import demos


@pytest.fixture
def user(launch, monkeypatch):
    monkeypatch.setattr(stalls, "HUNG_SECONDS", 0.6)
    before = set(threading.enumerate())
    user = launch()
    yield user
    troubled.armed.clear()
    troubled.released.set()
    user.quit()
    for thread in set(threading.enumerate()) - before:
        if thread.name in ("simulation", "explanation", "background", "survey"):
            thread.join(30)
    troubled.released.clear()


def said(banner):
    return banner.message.text() if banner.isVisible() else ""


def start(user, agent=troubled.steady, seed=7, **options):
    user.session.start(Request.of(EnvSpec("Sticky-v0", options), agent), seed)


@pytest.mark.parametrize(
    ("hangs", "words"),
    [
        ("step", "The environment's step() is not responding"),
        ("reset", "The environment's reset() is not responding"),
        ("render", "The environment's render() is not responding"),
        ("making", "Making the environment is not responding"),
    ],
)
def test_a_hung_environment_is_named_and_another_can_be_chosen(user, hangs, words):
    waiting = user.window.space.waiting
    start(user, hangs=hangs)
    user.until(lambda: words in said(waiting))
    user.choose(user.window.toolbar.environment, "Taxi")
    user.until(lambda: user.playback.step and user.session.domain.title == "Taxi")
    assert user.pause().result.exact
    user.until(lambda: "not responding" not in said(waiting))


def test_a_hung_policy_is_named_and_a_file_can_be_opened(user):
    waiting = user.window.space.waiting
    user.watch("CartPole-v1", troubled.alternating)
    user.pause()
    troubled.armed.set()
    user.press("G")
    user.until(lambda: "policy is not responding (troubled.py, line" in said(waiting))
    user.click(waiting.buttons[1])
    user.name_file(demos()["blackjack"])
    user.until(lambda: user.session.domain.title == "Blackjack" and not user.session.stalls.stall)


def test_play_goes_on_if_the_call_returns_after_all(user):
    waiting = user.window.space.waiting
    start(user, hangs="step")
    user.until(lambda: "step() is not responding" in said(waiting))
    troubled.released.set()
    user.until(lambda: user.playback.cursor > 2 and not said(waiting))


def test_a_slow_step_is_named(user, monkeypatch):
    monkeypatch.setattr(stalls, "HUNG_SECONDS", 3)
    start(user, seconds=0.6)
    user.until(lambda: "step() is slow" in said(user.window.space.waiting))


def test_warnings_are_shown_for_their_own_run_only(user):
    banner = user.window.space.cautions
    user.watch("toys:Dice-v0", "toys:always_0", options={"fault": "unseeded"})
    assert "ignores its seed" in said(banner)
    user.choose(user.window.toolbar.environment, "Taxi")
    user.until(lambda: user.session.domain.title == "Taxi")
    assert not said(banner)
