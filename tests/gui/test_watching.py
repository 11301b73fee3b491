"""Watch, pause, explain."""

import gc
import itertools
import random
import threading

import gymnasium
import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QRectF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from shiboken6 import Shiboken

from butfor.core.attribution import METHODS
from butfor.core.explain.questions import Budget
from butfor.gui.state import playback


@pytest.mark.parametrize("environment", ["blackjack", "taxi", "highway"])
def test_space_explains_the_step_on_screen(launch, environment):
    user = launch(environment)
    assert user.playback.playing
    assert "butfor" in user.window.windowTitle()
    assert user.headline == "Press Space to ask why."
    user.press("Space")
    answer, step = user.answer(), user.playback.step
    assert answer.step is step
    assert user.window.stage.shot.scene is step.scene
    assert np.array_equal(answer.result.state, step.state)
    assert answer.result.action == step.action
    assert answer.result.exact == (environment != "highway")
    assert user.headline == answer.headline
    assert "Compared with" in user.window.answer.basis.text()

    drawn = user.drawn()
    assert [name for _, name in drawn.labels] == [cause.name for cause in answer.leading] != []
    labels = [rect for rect, _ in drawn.labels]
    assert all(QRectF(user.window.stage.rect()).contains(label) for label in labels)
    assert not any(a.intersects(b) for a, b in itertools.combinations(labels, 2))
    assert not any(label.intersects(rect) for label in labels for rect, _ in drawn.regions)

    table = user.window.tools.causes.model
    for column, method in enumerate(METHODS, 1):
        shown = float(table.index(0, column).data().replace("−", "-"))
        assert shown == pytest.approx(answer.result.scores[method][answer.order[0]], abs=0.006)
    user.press("Space")
    assert user.session.answer is None
    assert user.drawn().labels == []


def test_the_sampler_is_seen_closing_in_on_the_exact_lines(launch):
    user = launch("blackjack")
    answer, panel = user.pause(), user.window.tools.convergence
    for player, curve in zip(answer.order[:3], panel.curves.plot.curves, strict=True):
        assert curve.level == answer.result.scores["resp-oc"][player]
        assert len(curve.values) > 1
        assert curve.values[-1] == pytest.approx(curve.level, abs=0.05)
    panel.legend.repaint()
    QTest.mouseMove(panel.legend, panel.legend.places[1][0].center().toPoint())
    user.until(lambda: user.session.highlight == answer.ranked[1].name)
    user.press("D")
    user.choose(panel.what, "Euclidean distance")
    user.until(lambda: len(panel.curves.plot.curves) == 1)
    last = answer.explanation.history[-1].scores["resp-oc"]
    distance = np.linalg.norm(last - answer.result.scores["resp-oc"])
    assert panel.curves.plot.curves[0].values[-1] == pytest.approx(distance)
    assert panel.status.text() == "Against the exact answer"


def test_pausing_between_decisions_goes_back_to_the_last_one(launch):
    user = launch("highway")
    user.until(lambda: any(user.playback.scene is s for s in user.playback.step.motion[3:]))
    step = user.playback.step
    user.press("Space")
    assert user.window.stage.shot.scene.picture == step.scene.picture
    assert user.answer().step.index == step.index


def test_an_ending_is_shown_and_the_next_episode_follows(launch):
    user = launch("blackjack", seed=5)
    user.press("+", "+", "+")
    assert user.window.toolbar.speed.currentText() == "8×"
    stage = user.window.stage
    user.until(lambda: stage.shot.step.ending and stage.shot.scene is stage.shot.step.ending.scene)
    assert stage.shot.step.ending.text.startswith(("Won", "Lost", "Draw"))
    user.until(lambda: user.playback.step.seed == 6)


def test_stepping_past_the_end_starts_a_new_episode(launch):
    user = launch("taxi", seed=3)
    user.finish_episode()
    assert user.playback.step.ending.text == "Delivered"
    user.step()
    assert (user.playback.step.seed, user.playback.step.index) == (4, 0)
    assert not user.playback.playing


def test_choosing_environment_agent_and_seed(launch):
    user = launch("blackjack")
    bar = user.window.toolbar
    user.choose(bar.environment, "Taxi")
    user.until(lambda: user.window.windowTitle() == "Taxi, optimal – butfor")
    user.choose(bar.agent, "reckless")
    user.until(lambda: user.window.windowTitle() == "Taxi, reckless – butfor")
    user.type(bar.seed, "77")
    user.until(lambda: user.playback.step and user.playback.step.seed == 77)
    first = user.session.recording.step(user.playback.cursor - user.playback.step.index)
    assert first.observation[0] == gymnasium.make("Taxi-v4").reset(seed=77)[0]
    user.press("Ctrl+N")
    user.until(lambda: user.playback.step.seed == 78)


def test_a_method_redraws_the_overlay_and_grouping_reads_by_car(launch):
    user = launch("highway")
    scores = user.pause().result.scores
    user.press("3")
    best = user.session.answer.causes[scores["shapley"].argmax()]
    assert user.drawn().labels[0][1] == best.name
    user.click(user.window.tools.causes.more)
    header = user.window.tools.causes.table.horizontalHeader()
    user.click(header.viewport(), QPoint(header.sectionViewportPosition(4) + 20, 8))
    assert user.session.answer.method == "distributional"
    user.click(user.window.tools.causes.grouped, QPoint(8, 8))
    names = {cause.name for cause in user.answer().causes}
    assert names == {"own car", "car A", "car B", "car C", "car D"}


def test_pointing_at_a_cause_lights_it_up_elsewhere(launch):
    user = launch("taxi")
    user.pause()
    QTest.mouseMove(user.window.stage, QPoint(1, 1))
    QTest.mouseMove(user.window.stage, user.spot("destination"))
    user.until(lambda: user.session.highlight)
    assert user.window.tools.contrast.subject.text() == "destination"
    assert "destination" in [name for _, name in user.drawn().labels]


def test_sampling_stops_and_continues_without_losing_samples(launch):
    user = launch("highway")
    user.session.explaining.budget = Budget(samples=10**7, seconds=600)
    user.press("Space")
    user.until(lambda: user.session.answer)
    toggle = user.window.tools.convergence.toggle
    user.click(toggle)
    stopped = user.answer().explanation
    assert toggle.text() == "Sample more"
    user.click(toggle)
    user.until(lambda: user.session.answer.result.samples > stopped.result.samples)
    history = user.session.answer.explanation.history
    assert history[: len(stopped.history)] == stopped.history
    user.press("Ctrl+Q")
    assert not user.window.isVisible()


def test_nothing_is_computed_on_the_gui_thread(launch):
    threads = set()

    def policy(observation):
        threads.add(threading.current_thread().name)
        return int(observation[2] + observation[3] > 0)

    user = launch("CartPole-v1", policy)
    user.until(lambda: user.playback.cursor >= 3)  # so that the heat map has steps to explain
    user.pause()
    user.press("F", "M", "E")
    tools, heat = user.window.tools, user.window.heat_map
    user.until(lambda: tools.policy_map.grid.map and not heat.channel.busy)
    assert threads == {"simulation", "explanation", "background"}


def test_history_is_bounded_by_dropping_whole_episodes(launch, monkeypatch):
    monkeypatch.setattr(playback, "HISTORY_STEPS", 30)
    user = launch("taxi")
    user.press("Home")
    user.step(60)
    recording = user.session.recording
    assert 10 < len(recording) <= 30
    user.press("Home")
    assert (user.playback.cursor, user.playback.step.index) == (recording.first, 0)


def test_500_random_pauses_resumes_and_switches_never_show_a_stale_result(launch):
    user, chance, seen = launch("taxi"), random.Random(0), []
    session, bar = user.session, user.window.toolbar

    def check():
        if (shot := session.shot()) and (answer := session.answer):
            assert answer.domain is shot.domain
            assert (answer.step.seed, answer.step.index) == (shot.step.seed, shot.step.index)
            assert np.array_equal(answer.result.state, shot.step.state)
            assert answer.result.action == shot.step.action
            seen.append(answer.domain.title)

    session.changed.connect(check)
    keys = ["Space"] * 8 + ["Right"] * 3 + ["Left", "Left", "Ctrl+N", "G", "3", "1", "C", "L", "S"]
    for turn in range(500):
        if turn % 25 == 24:
            user.choose(bar.environment, ("Highway", "Blackjack", "Taxi")[turn // 25 % 3])
        elif turn % 60 == 40 and not session.loading:
            user.choose(bar.agent, "reckless")
        else:
            user.press(chance.choice(keys))
        if turn % 25 == 2:
            user.until(lambda: not session.loading and user.playback.step)
        elif chance.random() < 0.4 and session.explaining.running:
            user.until(lambda: session.answer or not session.explaining.running)
        assert not user.error
    assert set(seen) == {"Highway", "Blackjack", "Taxi"}


def test_no_qt_object_is_left_to_the_garbage_collector(launch):
    """It may run on any thread, and Qt's objects must be deleted on their own."""
    user = launch("taxi")
    user.pause()
    user.until(user.is_drawn)
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        for key in ("Right", *"SWFMNODV", "Ctrl+Shift+O"):
            user.window.stage.setFocus()
            user.press(key)
            user.answer()
            user.window.repaint()
        user.dialog().reject()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        left = {type(one).__name__ for one in gc.garbage if isinstance(one, Shiboken.Object)}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert not left
