"""An environment with no picture: its signals, its path, and what is laid over them."""

from dataclasses import replace

import numpy as np
import pytest
from blind_worlds import Buggy, operator, straight_on
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QPainter, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit, QScrollArea
from window_user import LEFT

from butfor.core.explain.questions import Budget
from butfor.core.present.reports import Link
from butfor.core.present.signals import ACTION, REWARD
from butfor.gui.drawing import theme
from butfor.gui.drawing.painter import paint_shot

FALLS = 15
"""A seed with which the buggy drives into the pit."""


def played(user):
    user.session.explaining.budget = Budget(samples=256)
    user.playback.rush(lambda: None)
    user.until(lambda: not (user.playback.rushing or user.session.tracing.busy))
    return user


@pytest.fixture
def buggy(launch):
    return played(launch("blind_worlds:Buggy", straight_on, seed=FALLS, visited=200))


def by_hand(seed, forced=(), agent=straight_on):
    env, rows, rewards = Buggy(), [], []
    row, done = env.reset(seed=seed)[0], False
    while not done:
        rows.append(row)
        action = forced[len(rewards)] if len(rewards) < len(forced) else agent(row[None]).argmax()
        row, reward, ended, cut, _ = env.step(action)
        rewards.append(reward)
        done = ended or cut
    return np.array(rows), np.array(rewards)


def first_feature(signals):
    return signals.values(signals.of_kind("feature")[0].key)


def turn_wheel(widget, x, notches):
    at, none = QPointF(x, 10), Qt.KeyboardModifier.NoModifier
    rest = Qt.MouseButton.NoButton, none, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(widget, QWheelEvent(at, at, QPoint(), QPoint(0, 120 * notches), *rest))


def test_the_signals_are_the_main_view_and_are_those_of_the_episode(buggy):
    timeline, (rows, rewards) = buggy.window.timeline, by_hand(FALLS)
    assert timeline.signals.isVisible()
    assert timeline.path.isVisible()
    assert not buggy.window.stage.isVisible()
    signals = buggy.session.tracing.signals
    np.testing.assert_allclose(first_feature(signals), rows[:, 0])
    terms = sum(signals.values(term.key) for term in signals.of_kind("term"))
    np.testing.assert_allclose(terms, rewards, atol=1e-5)
    assert {signal.kind for signal in timeline.signals.listed} >= {"feature", "term", "info"}
    assert [signal.place for signal in timeline.path.pair] == [0, 1]

    buggy.click(timeline.signals, QPoint(round(timeline.signals.left_of(3.5)), 10))
    leader = buggy.answer().leading[0]
    lit = [one.name for one in timeline.signals.listed if timeline.signals.traces.rank(one)]
    assert (buggy.playback.step.index, leader.name in lit) == (3, True)
    assert f"step 5: {rows[5, 0]:.3g}" in timeline.signals.tip_at(5, 5).replace("−", "-")
    timeline.path.repaint()
    spot = timeline.path.drawn[1][6]
    buggy.click(timeline.path, QPoint(round(spot.real), round(spot.imag)))
    assert buggy.playback.step.index == 6


def test_the_episode_tells_its_story_unasked_and_links_to_its_steps(buggy):
    window, blaming, rewards = buggy.window, buggy.session.blaming, by_hand(FALLS)[1]
    story = window.space.story
    buggy.press("Home", "V")
    buggy.until(lambda: blaming.found and not blaming.running)
    chance, last = blaming.found.last_chance.step, len(rewards) - 1
    assert story.headline.text().endswith(f"at step {last}.")
    assert f"step {chance}" in story.why.text()
    assert story.total.text().replace("−", "-") == f"Return: {rewards.sum():.3g}"
    assert sum(paid for _, paid, _ in story.terms.bars) == pytest.approx(rewards.sum(), abs=1e-4)
    assert "cost it 3" in story.why.text()
    assert sum(bar.amount for bar in story.actions_taken.bars) == len(rewards)
    assert (buggy.playback.step.index, window.blame.isVisible()) == (0, False)

    buggy.click(next(link for link in story.links if link.text() == f"Step {last}: failure"))
    assert (buggy.playback.step.index, window.space.showing, blaming.episode) == (
        last,
        "step",
        None,
    )
    buggy.press("V")
    buggy.click(story.blame)
    assert (buggy.playback.step.index, window.blame.isVisible()) == (chance, True)


def test_a_banner_cuts_off_none_of_the_answer(buggy):
    buggy.window.offers.tell("A message. " * 30)
    buggy.press("Home")
    buggy.answer()
    bar = buggy.window.answer.findChild(QScrollArea).verticalScrollBar()
    for _ in range(3):
        QApplication.processEvents()
    assert (bar.maximum(), buggy.window.height()) == (0, 720)


def test_the_last_chance_and_its_future_are_on_the_same_axes(buggy):
    buggy.session.show_blame(FALLS)
    buggy.until(lambda: buggy.session.tracing.others and buggy.window.tools.branch.futures)
    traces, change = buggy.session.traces(), buggy.session.blaming.quoted
    ((name, future),) = traces.others
    taken = traces.signals.values(ACTION)[: change.step].astype(int)
    rows, _ = by_hand(FALLS, [*taken, *change.actions])
    assert (traces.last_chance, name) == (change.step, f"Instead: {change.name}")
    np.testing.assert_allclose(first_feature(future), rows[change.step :, 0])
    buggy.until(lambda: not buggy.session.blaming.running)
    success = buggy.window.blame.success
    success.repaint()
    assert success.isVisible()
    assert success.tip_at(buggy.playback.cursor, 0).startswith("Chance of success near step")
    buggy.press("Esc", "Esc", "Esc")
    assert not buggy.session.tracing.others


def test_two_linked_episodes_are_played_side_by_side(buggy):
    beside = Link("Down first", 2, actions=(1, 1, 1))
    buggy.session.open_link(Link("Up first", 7, step=2, actions=(0, 0), beside=beside))
    buggy.until(lambda: len(buggy.session.tracing.others) == 2)
    assert (buggy.playback.step.seed, buggy.playback.step.index) == (7, 2)
    others = dict(buggy.session.tracing.others)
    for name, seed, forced in (("Up first", 7, (0, 0)), ("Down first", 2, (1, 1, 1))):
        np.testing.assert_allclose(others[name].values(REWARD), by_hand(seed, forced)[1], atol=1e-5)
    titles = [title.text() for title in buggy.window.tools.branch.titles]
    assert titles == ["Up first", "Down first"]


def test_a_second_agent_plays_the_same_seed_on_the_same_axes(launch):
    user = played(launch("FrozenLake-v1", np.tile([0.0, 1, 0, 0], (16, 1)), visited=50))
    user.press("A")
    user.until(lambda: user.session.tracing.others or user.error)
    ((name, theirs),) = user.session.tracing.others
    assert "from the same seed" in name
    assert set(theirs.values(ACTION)) != {1}


def test_of_many_features_the_causes_come_first_and_any_can_be_found(launch):
    user = played(launch("blind_worlds:Plant", operator, options={"steps": 80}, visited=160))
    timeline, leading = user.window.timeline, user.answer().leading
    assert timeline.signals.rows()[0][0].name == leading[0].name
    assert {signal.place for signal in timeline.signals.listed[:2]} == {77, 120}
    user.press("M")
    user.until(lambda: user.window.tools.policy_map.grid.map)
    assert user.window.tools.policy_map.grid.map.varied == [77, 120]
    user.press("Esc", "/")
    QTest.keyClicks(timeline.search, "[149")
    assert [signal.place for signal in timeline.signals.listed] == [149]

    x = timeline.signals.left_of(60.5)
    turn_wheel(timeline.signals, x, 3)
    assert len(timeline.strip.numbers) < 30
    assert abs(timeline.signals.number_at(x) - 60) <= 1
    user.click(timeline.unzoom)
    assert timeline.strip.numbers == range(80)


def test_with_a_picture_the_signals_are_one_key_away_and_the_depths_one_click(launch):
    user = launch("taxi")
    window, depths = user.window, user.window.toolbar.depths
    user.pause()
    table = window.tools.causes.table

    def columns():
        return sum(not table.isColumnHidden(at) for at in range(1, table.model().columnCount()))

    assert (columns(), window.tools.contrast.chart.isVisible()) == (1, False)
    assert window.tools.convergence.isVisible()
    user.click(window.tools.causes.more)
    assert (columns(), window.tools.contrast.chart.isVisible()) == (4, True)
    assert not window.timeline.signals.isVisible()
    user.press("V")
    assert window.timeline.signals.isVisible()
    for depth in ("run", "step", "run", "episode", "episode", "step"):
        user.click(depths[depth])
        assert [name for name, one in depths.items() if one.isChecked()] == [depth]
        shown = window.run, window.timeline.signals, window.tools
        assert [part.isVisible() for part in shown] == [depth == name for name in depths]


def test_one_spike_in_a_long_episode_is_still_drawn(buggy):
    shot = buggy.session.shot()
    table = np.zeros((100_000, len(shot.signals.columns)), np.float32)

    def picture():
        image = QImage(800, 450, QImage.Format.Format_RGB32)
        image.fill(0)
        with QPainter(image) as painter:
            long = replace(shot, answer=None, signals=replace(shot.signals, table=table))
            paint_shot(painter, image.rect().toRectF(), long, theme.LIGHT)
        return np.frombuffer(image.bits(), np.uint32).reshape(450, 800).copy()

    table[0, 3] = table[-1, 3] = 1
    flat = picture()
    table[54_321, 3] = 1
    changed = np.flatnonzero((picture() != flat).any(axis=0))
    assert 1 <= len(changed) <= 3


def test_a_name_is_changed_in_place_and_saved_as_a_description(buggy, launch, tmp_path):
    window, strips = buggy.window, buggy.window.timeline.signals
    buggy.press("Home")
    leader = buggy.answer().leading[0].name

    def rename(widget, at, name):
        QTest.mouseDClick(widget, LEFT, pos=at)
        assert isinstance(QApplication.focusWidget(), QLineEdit)
        buggy.type(QApplication.focusWidget(), name)
        buggy.until(lambda: not buggy.session.tracing.busy)

    row = next(box for signal, box in strips.rows() if signal.name == leader)
    rename(strips, QPoint(40, round(row.center().y())), "<b>the key</b>")
    assert "<b>the key</b>" in buggy.headline
    assert "<b>the key</b>" in [signal.name for signal in strips.listed]
    bars = window.tools.contrast.scores.bars
    rename(bars[2], QPoint(9, 9), "East")
    rename(bars[1], QPoint(9, 9), "East")
    assert "Another action is called East" in buggy.error

    buggy.click(window.progress.buttons[0])
    buggy.name_file(tmp_path / "names.toml")
    buggy.until(lambda: "Saved" in window.progress.text)
    spec = buggy.session.setup.request.spec
    domain = spec.start().observer.domain(buggy.session.setup.visited)
    assert "<b>the key</b>" in [feature.name for feature in domain.features]
    assert domain.actions[2].name == "East"
