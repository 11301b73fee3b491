"""Rewind, why not, but for, what if, branch, map and compare."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from butfor.core.explain.questions import Budget


def action_in(user, state):
    session = user.session
    rows = session.domain.observations(np.array([state], float), user.playback.step.observation)
    return session.setup.agent.scores(rows)[0].argmax()


@pytest.fixture
def crash(launch):
    user = launch("highway", "reckless", seed=7)
    user.session.explaining.budget = Budget(samples=256)
    user.finish_episode()
    assert user.playback.step.ending.crashed
    return user


def test_going_back_to_an_explained_step_is_instant(launch):
    user = launch("taxi")
    first = user.pause()
    user.step(3)
    strip = user.window.timeline.strip
    user.click(strip, QPoint(round(strip.left_of(0.5)), 10))
    assert user.playback.cursor == 0
    assert not user.session.explaining.running
    assert user.headline == first.headline
    user.press("End", "Left")
    assert user.playback.cursor == user.session.recording.end - 2


def test_keys_jump_to_the_crash_and_the_heat_map_follows_cars(crash):
    user, last = crash, crash.playback.cursor
    user.press("Home", *"]" * 30)
    assert user.playback.cursor == last
    user.press("E")
    heat = user.window.heat_map
    assert heat.progress.isVisible()
    user.until(lambda: not heat.channel.busy)
    for number in range(last + 1):
        regions = user.session.recording.step(number).scene.regions
        rows = {name for name, at in heat.cells.causes.scores if at == number}
        assert rows == {region.name for region in regions if region.features}
    user.click(heat.cells, QPoint(round(heat.cells.left_of(1.5)), 3))
    assert user.playback.cursor == 1
    user.click(heat.dismiss)
    assert not heat.isVisible()


def test_explaining_an_episode_can_be_cancelled(launch):
    user = launch("taxi")
    user.finish_episode()
    user.press("E")
    heat = user.window.heat_map
    user.click(heat.dismiss)
    user.step()
    user.answer()
    assert not heat.cells.causes.scores


def test_the_overlay_can_stay_on_during_play(launch):
    user = launch("highway")
    user.press("L")
    stage = user.window.stage
    user.until(lambda: stage.shot.answer and stage.shot.scene is not stage.shot.step.scene)
    assert user.playback.playing
    assert stage.shot.answer.step is stage.shot.step


@pytest.mark.parametrize("environment", ["blackjack", "taxi", "highway"])
def test_why_not_ranks_by_what_turns_that_action_into_the_chosen_one(launch, environment):
    user = launch(environment)
    result, chosen = user.pause().result, user.playback.step.action
    turns = result.transitions[:, :, chosen].copy()
    turns[:, chosen] = 0
    player, rival = np.unravel_index(turns.argmax(), turns.shape)
    user.click(user.window.tools.contrast.scores.bars[rival])
    assert user.headline.startswith(f"Why not {user.session.domain.actions[rival].name}?")
    assert f"{turns.max():.0%}" in user.headline
    assert user.drawn().labels[0][1] == user.session.answer.causes[player].name
    causes, caption = user.window.tools.causes, user.window.tools.contrast.statements.text()
    shown = float(causes.model.index(0, 5).data().partition("%")[0])
    assert shown == pytest.approx(100 * turns.max(), abs=0.5)
    assert not causes.table.isColumnHidden(5)
    assert caption.startswith(f"In {turns.max():.0%} of trials, ")
    assert caption.endswith(f"instead of {user.session.domain.actions[rival].name}.")
    user.press("Esc")
    assert causes.table.isColumnHidden(5)
    assert not user.headline.startswith("Why not")


@pytest.mark.parametrize("environment", ["blackjack", "taxi", "highway"])
def test_show_me_draws_an_example_that_really_changes_the_action(launch, environment):
    user = launch(environment)
    answer = user.pause()
    example = answer.example
    state = answer.space.in_order(example.state[None])[0]
    assert action_in(user, state) == example.action != user.playback.step.action
    assert user.window.answer.but_for.text().startswith("Had ")
    plain, labels = user.window.stage.grab().toImage(), len(user.drawn().labels)
    user.click(user.window.answer.show_me)
    # The change and its outcome share a label where both are short and of one thing: the hand.
    assert len(user.drawn().labels) == labels + (1 if environment == "blackjack" else 2)
    assert user.window.stage.grab().toImage() != plain
    user.press("S")
    assert user.window.stage.grab().toImage() == plain


def test_dragging_the_taxi_asks_what_if_and_escape_resets(launch):
    user = launch("taxi")
    real = user.pause().step
    assert tuple(real.state[:2]) != (0, 4)
    user.drag(user.spot("taxi"), user.drawn().transform.map(QPoint(48 + 88 * 4 + 44, 128 + 28)))
    step = user.imagined().step
    assert step.state.tolist() == [0, 4, *real.state[2:]]
    assert step.action == action_in(user, step.state)
    assert user.window.stage.shot.hypothetical
    assert user.warnings.startswith("Hypothetical")
    user.press("Esc")
    assert user.session.step is user.playback.step
    assert np.array_equal(user.answer().result.state, real.state)


def test_a_car_is_dragged_and_its_speed_set_by_the_wheel(launch):
    user = launch("highway")
    real = user.pause().step
    start, scale = user.spot("car A"), user.drawn().transform.m11() * real.scene.facts["scaling"]
    user.drag(start, start + QPoint(round(5 * scale), 0))
    assert user.imagined().step.state[4] == pytest.approx(real.state[4] + 5, abs=0.5)
    at, none = QPointF(user.spot("car A")), Qt.KeyboardModifier.NoModifier
    phase = Qt.ScrollPhase.NoScrollPhase
    turn = QWheelEvent(
        at, at, QPoint(), QPoint(0, 120), Qt.MouseButton.NoButton, none, phase, False
    )
    QApplication.sendEvent(user.window.stage, turn)
    step = user.imagined().step
    assert step.state[6] == pytest.approx(real.state[6] + 1, abs=0.01)
    assert step.action == action_in(user, step.state)


def test_cards_change_by_click_and_by_keyboard(launch):
    user = launch("blackjack")
    total, dealer, ace = user.pause().step.state
    user.click(user.window.stage, user.spot("dealer"))
    assert user.imagined().step.state.tolist() == [total, dealer % 10 + 1, ace]
    user.press("Esc", "W", "Down")
    assert user.imagined().step.state.tolist() == [total + 1, dealer, ace]


def test_a_branch_plays_beside_what_really_happened_and_leaves_it_alone(crash):
    user, recording = crash, crash.session.recording
    before = recording.summary.copy()
    user.press("Left", "F")
    tool = user.window.tools.branch
    user.choose(tool.action, "Slower")
    user.until(lambda: tool.futures)
    real, other = tool.futures
    assert real.returns[0] == pytest.approx(before["reward"][-2:].sum())
    assert real.ending == recording.step(recording.end - 1).ending.text
    assert other.first_action == 4
    assert tool.verdicts[0].text().startswith("Crashed")
    assert np.array_equal(recording.summary, before)
    cursor = user.playback.cursor
    tool.slider.setFocus()
    user.press(*["Left"] * 40, "Right")
    assert (tool.slider.value(), user.playback.cursor) == (1, cursor)


def test_a_random_environment_is_branched_many_times(launch):
    user = launch("blackjack")
    step = user.pause().step
    user.press("F")
    tool = user.window.tools.branch
    user.until(lambda: tool.futures and not tool.channel.busy)
    for future in tool.futures:
        assert future.mean == pytest.approx(step.scores[future.first_action], abs=2 * future.margin)
    assert "Over 1,000 runs" in tool.verdicts[1].text()


@pytest.mark.parametrize("environment", ["blackjack", "taxi", "highway"])
def test_clicking_the_policy_map_goes_to_that_state(launch, environment):
    user = launch(environment)
    user.pause()
    user.press("M")
    grid = user.window.tools.policy_map.grid
    user.until(lambda: grid.map)
    found, cell = grid.map, (1, 9)
    user.click(grid, grid.cell_rect(*cell).center().toPoint())
    assert user.imagined().step.action == found.actions[cell]
    assert np.array_equal(user.session.hypothetical.state, found.states[cell])


def test_a_second_agent_is_asked_about_the_same_state(launch):
    user = launch("blackjack")
    user.pause()
    user.press("W")
    editors = user.window.tools.what_if.editors
    user.choose(editors[0], "18")
    user.choose(editors[2], "no")
    user.imagined()
    user.window.stage.setFocus()
    user.press("A")
    tool = user.window.tools.compare
    user.until(lambda: tool.answer)
    assert tool.verdict.text() == "They differ: optimal chooses Stick, and reckless Hit."
    assert [cause.name for cause in tool.answer.leading] == ["sum"]


def test_options_change_the_question_and_name_a_mistake(launch):
    user = launch("taxi")
    user.pause()
    user.press("O")
    options = user.window.tools.options
    user.type(options.fixed, "Destination")
    assert "destination" not in user.answer().result.names
    user.choose(options.target, "The value estimate")
    assert user.answer().result.action == pytest.approx(user.playback.step.scores.max())
    assert user.headline.startswith("It values this state at")
    user.type(options.groups, "place = row, colum")
    assert "colum" in options.problem.text()
    assert user.session.answer


def test_of_two_options_that_clash_the_later_wins(launch):
    user = launch("taxi")
    user.pause()
    user.press("O")
    options = user.window.tools.options
    user.choose(options.background, "Visited states")
    for box in (options.more, options.pooled):
        user.click(box, QPoint(8, box.height() // 2))
    assert options.background.currentText() == "Uniform values"
    assert user.answer().explanation.question.pooled
    user.choose(options.background, "Visited states")
    assert not options.pooled.isChecked()
    assert "visited" in user.answer().basis
