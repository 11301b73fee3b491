"""Blame in the window, by clicks and keys."""

import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from recording.samples import sql

import butfor
from butfor.core.environments.spec import EnvSpec
from butfor.resources import demos

SHORT = {"max_episode_steps": 25}
VERSION_1 = Path(__file__).parents[1] / "recording" / "data" / "version-1.butfor"


def settled(user):
    blaming = user.session.blaming
    user.until(lambda: user.error or (blaming.found and not blaming.running))
    assert not user.error
    return blaming.found


def futures(user):
    branch = user.window.tools.branch
    user.until(lambda: branch.isVisible() and branch.futures)
    return branch.futures


def click_cell(user, step, row):
    grid = user.window.blame.grid
    user.click(grid, grid.cell(step, row).center().toPoint())


def drift(observation):
    """Balances until the cart has moved a little, and then only pushes right."""
    return int(abs(observation[0]) > 0.06 or observation[2] + 0.5 * observation[3] > 0)


def test_one_key_finds_the_last_chance_and_a_second_plays_it(launch):
    user = launch("CartPole-v1", drift, visited=50)
    user.pause()
    assert not user.window.answer.why.isVisible()
    assert not user.window.blame.isVisible()
    user.press("Y")
    found = settled(user)
    chance, episode = found.last_chance, user.session.blaming.episode
    assert user.playback.step.failure == "Dropped the pole"
    assert user.headline.startswith(f"Dropped the pole at step {found.failure_step}. The last")
    assert user.window.size().toTuple() == (1280, 720)
    assert user.window.blame.grid.pitch > 12
    assert user.window.answer.but_for.text().startswith(found.reason)
    user.click(user.window.answer.more)
    assert found.sentences[2] in user.window.answer.but_for.text()

    user.click(user.window.answer.why)
    real, rescued = futures(user)
    assert (user.playback.step.index, user.session.view.rival) == (chance.step, chance.instead[0])
    assert real.steps == found.steps - chance.step
    env = gym.make("CartPole-v1")
    observation, steps, ended = env.reset(seed=0)[0], 0, False
    forced = dict(enumerate(chance.instead, chance.step))
    while not ended:
        observation, _, *ends, _ = env.step(forced.get(steps, drift(observation)))
        steps, ended = steps + 1, any(ends)
    assert len(forced) > 1
    assert rescued.steps == steps - chance.step

    user.press("Esc", "Esc", "Esc")
    assert not user.window.blame.isVisible()
    user.playback.seek(episode[chance.step - 1])
    user.press("]")
    assert user.playback.step.index == chance.step
    assert "Last chance" in user.window.timeline.strip.tip_at(user.playback.cursor, 0)


def test_a_loop_is_marked_and_any_cell_plays_its_own_future(launch):
    user = launch("taxi", "reckless", options=SHORT)
    user.session.show_blame(seed=1)
    found = settled(user)
    assert (
        found.to_dict()["last_chance"]
        == butfor.blame("reckless", "taxi", 1, env_options=SHORT).to_dict()["last_chance"]
    )
    assert (user.playback.step.seed, user.playback.step.index) == (1, found.last_chance.step)
    assert futures(user)[1].ending == "Delivered"
    stuck = user.window.timeline.strip.tip_at(user.playback.cursor + 5, 0)
    assert f"Stalled from step {found.loop.start}" in stuck

    trial = next(trial for trial in found.trials if trial.step == 0 and not trial.rescued)
    click_cell(user, 0, trial.row)
    assert user.playback.step.index == 0
    assert futures(user)[1].first_action == trial.row == user.session.view.rival
    assert futures(user)[1].ending != "Delivered"
    assert user.answer().headline == user.headline

    played = len(user.session.recording)
    user.session.show_blame(seed=1)
    assert (len(user.session.recording), user.playback.step.index) == (
        played,
        found.last_chance.step,
    )


def test_a_fall_that_does_not_end_the_episode_is_offered(launch):
    def walk(observation):  # right along the cliff's edge, and down one column too soon
        row, column = divmod(int(np.ravel(observation)[0]), 12)
        return 0 if row == 3 else 2 if column >= 10 else 1

    user = launch("CliffWalking-v1", walk, options={"max_episode_steps": 40}, visited=50)
    user.pause()
    user.step(11)
    assert (user.playback.step.failure, user.playback.step.ending) == ("Fell off the cliff", None)
    assert user.window.answer.why.text() == "Why did it fail?"
    user.click(user.window.answer.why)
    assert settled(user).last_chance.step == 11
    user.press("Y")
    assert futures(user)[0].summary().startswith("Fell off the cliff at step 11.")


def test_bad_luck_has_no_last_chance_and_a_won_hand_asks_where_it_lost(launch):
    user = launch("blackjack", seed=0)
    user.finish_episode()
    user.click(user.window.answer.why)
    found, plot = settled(user), user.window.blame.plot
    assert "That was bad luck" in user.headline
    assert not user.window.answer.why.isVisible()
    tip = plot.tip_at(user.playback.cursor, plot.height() - 1)
    assert tip.startswith(f"Luck at step {found.steps - 1}: −{-found.luck[-1].value:.2g}, exactly")

    while not (user.playback.step.ending and user.playback.step.reward > 0):
        user.step()
    assert user.window.answer.why.text() == "Where did it lose most?"
    user.press("Y")
    assert not settled(user).failed
    assert user.headline.startswith("It did not fail")
    assert not user.window.blame.grid.isVisible()


def test_it_can_be_cancelled_and_continued_while_play_goes_on(launch):
    user = launch("CartPole-v1", drift, visited=50)
    blaming, steer = user.session.blaming, user.window.blame.steer
    user.press("Y")
    user.until(lambda: blaming.episode)
    user.click(steer)
    assert (blaming.running, steer.text()) == (False, "Continue")
    user.click(steer)
    user.press("Space")
    user.until(lambda: user.playback.step.seed == 1)
    user.press("Space")
    found, alone = settled(user), butfor.blame(drift, "CartPole-v1", 0)
    assert (found.finished, found.last_chance) == (True, alone.last_chance)

    user.press("Home")
    assert found.searched.start > 0
    user.click(steer)
    assert settled(user).searched.start == 0
    assert not steer.isVisible()


def test_stored_blame_plays_its_futures_with_no_agent(launch, tmp_path, monkeypatch):
    user, path = launch("taxi", "reckless", seed=1, options=SHORT), tmp_path / "stuck.butfor"
    user.press("Y")
    found = settled(user)
    user.press("Ctrl+S")
    user.name_file(path)
    user.until(lambda: path.exists() and not user.window.saving.busy)

    monkeypatch.setattr(EnvSpec, "start", lambda *_: pytest.fail("replay must not simulate"))
    user.drop(path)
    user.until(lambda: user.session.setup is None)
    assert not user.window.blame.isVisible()
    user.press("Y", "Y")
    assert settled(user).to_dict() == found.to_dict()
    assert [future.ending for future in futures(user)] == ["Time is up", "Delivered"]
    assert all(view.shot.scene.picture for view in user.window.tools.branch.views)


def test_a_version_1_recording_is_blamed_once_its_agent_is_loaded(launch, tmp_path):
    user, path = launch(), Path(shutil.copy(VERSION_1, tmp_path))
    user.drop(path)
    user.until(lambda: user.playback.step)
    user.press("End")
    user.click(user.window.answer.why)
    assert "needs the agent" in user.window.blame.caption.text()
    user.click(user.window.blame.steer)
    found = settled(user)
    user.quit()
    with butfor.read_recording(path) as run:
        assert run.blame(-1).sentences == found.sentences


def test_damaged_blame_is_reported_and_the_steps_still_show(launch, tmp_path):
    user, path = launch(), Path(shutil.copy(demos()["crash"], tmp_path))
    sql(path, "UPDATE results SET json = x'00' WHERE kind = 'blame'")
    user.drop(path)
    user.until(lambda: user.playback.step)
    user.press("Y")
    assert "is damaged" in user.error
    assert user.playback.step.ending.crashed
    assert user.window.timeline.strip.grab().width()


def test_a_continuous_alternative_is_chosen_from_its_cell(launch):
    def coast(observation):
        return np.array([-0.5, 0.1 * observation[4]], np.float32)

    options = {"continuous": True, "gravity": -11.0}
    user = launch("LunarLander-v3", coast, options=options, visited=50)
    user.press("Y")
    blaming = user.session.blaming
    user.until(lambda: user.error or (blaming.found and blaming.found.trials))
    trial = blaming.found.trials[0]
    user.click(user.window.blame.steer)
    click_cell(user, trial.step, trial.row)
    assert futures(user)[1].first_action == trial.actions[0] != user.playback.step.action
    assert blaming.found.alternatives[trial.row] in user.window.tools.branch.titles[1].text()
