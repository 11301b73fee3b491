"""Setting an agent up without a terminal: by dropping its folder, and in the Open dialog."""

import gymnasium as gym
import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QLabel, QPushButton, QWidget

from butfor.gui.shell.open_dialog import AgentDialog, Entries
from butfor.gui.widgets import CONTROLS


@pytest.fixture
def folder(tmp_path):
    """A run that was trained on two frames, each with a clock."""
    from stable_baselines3 import PPO

    from butfor.core.environments.wrappers import FrameStack

    run = tmp_path / "CartPole-v1_1"
    (run / "CartPole-v1").mkdir(parents=True)
    config = "env_wrapper: gymnasium.wrappers.TimeAwareObservation\nframe_stack: 2\n"
    (run / "CartPole-v1" / "config.yml").write_text(config)
    env = FrameStack(gym.wrappers.TimeAwareObservation(gym.make("CartPole-v1")), 2)
    PPO("MlpPolicy", env, seed=0, policy_kwargs={"net_arch": [4]}).save(run / "CartPole-v1.zip")
    return run


def feature_names(user):
    return [feature.name for feature in user.session.domain.features]


def accept(user, dialog):
    user.qtbot.keyClick(dialog.agent, "\r")
    user.activate()


def test_a_dropped_folder_is_enough_and_is_remembered(launch, folder):
    user = launch("taxi")
    user.drop(folder)
    user.until(lambda: "time, 1 step ago" in feature_names(user) and user.playback.step)
    user.pause()
    user.quit()

    user = launch("taxi")
    user.press("Ctrl+Shift+O")
    dialog = user.dialog(AgentDialog)
    user.qtbot.keyClick(dialog.recent, Qt.Key.Key_Down)
    assert (dialog.agent.text(), dialog.environment.currentText()) == (str(folder), "CartPole-v1")
    accept(user, dialog)
    user.until(lambda: "pole angle, 1 step ago" in feature_names(user))


def test_a_misfit_leads_back_to_the_dialog_with_nothing_lost(launch, folder, tmp_path):
    agent = (folder / "CartPole-v1.zip").rename(tmp_path / "model.zip")
    user = launch("taxi")
    user.press("Ctrl+Shift+O")
    dialog = user.dialog(AgentDialog)
    user.qtbot.keyClicks(dialog.agent, str(agent))
    dialog.environment.setCurrentText("CartPole-v1")
    user.qtbot.keyClicks(dialog.wrappers, "TimeAwareObservation")
    accept(user, dialog)
    user.until(lambda: "a stack of 2 frames" in user.error)

    offers = user.window.alerts.findChildren(QPushButton)
    user.click(next(one for one in offers if one.text() == "Change the set-up…"))
    dialog = user.dialog(AgentDialog)
    assert (dialog.wrappers.text(), dialog.recent.count()) == ("TimeAwareObservation", 0)
    user.qtbot.keyClick(dialog.frames, Qt.Key.Key_Up)
    accept(user, dialog)
    user.until(lambda: "time, 1 step ago" in feature_names(user))


def test_the_mask_box_masks(launch, tmp_path):
    np.save(tmp_path / "pick_up.npy", np.tile([0, 0, 0, 0, 1.0, 0], (500, 1)))
    user = launch("taxi")
    user.press("Ctrl+Shift+O")
    dialog = user.dialog(AgentDialog)
    user.qtbot.keyClicks(dialog.agent, str(tmp_path / "pick_up.npy"))
    user.qtbot.keyClick(dialog.use_mask, Qt.Key.Key_Space)
    accept(user, dialog)
    user.until(lambda: "pick_up" in user.window.windowTitle() and user.playback.step)
    first = user.session.recording.step(0)
    assert (first.action in first.forbidden, 4 in first.forbidden) == (False, True)


def test_a_state_dictionary_is_asked_for_its_activation(launch, tmp_path):
    from torch import nn, save

    save(nn.Sequential(nn.Linear(4, 8), nn.ELU(), nn.Linear(8, 2)).state_dict(), tmp_path / "q.pt")
    user = launch("taxi")
    user.press("Ctrl+Shift+O")
    dialog = user.dialog(AgentDialog)
    assert not dialog.activation.isVisible()
    user.qtbot.keyClicks(dialog.agent, str(tmp_path / "q.pt"))
    dialog.environment.setCurrentText("CartPole-v1")
    accept(user, dialog)
    user.until(lambda: "which activation" in user.error)

    offers = user.window.alerts.findChildren(QPushButton)
    user.click(next(one for one in offers if one.text() == "Change the set-up…"))
    dialog = user.dialog(AgentDialog)
    assert dialog.activation.isVisible()
    user.qtbot.keyClicks(dialog.activation, "elu")
    accept(user, dialog)
    user.until(lambda: "q.pt" in user.window.windowTitle() and user.playback.step)


def test_the_dialog_says_what_failing_is(launch):
    user = launch("taxi")
    user.press("Ctrl+Shift+O")
    dialog = user.dialog(AgentDialog)
    user.qtbot.keyClicks(dialog.fails_when, "return<100")
    accept(user, dialog)
    user.until(lambda: user.session.setup.request.spec.fails_when and user.playback.step)
    user.finish_episode()
    user.press("Y")
    user.until(lambda: "Ended with a return below 100" in user.headline)


def offered(user, text):
    return next(one for one in user.window.alerts.findChildren(QPushButton) if text in one.text())


def test_dropped_code_is_run_only_once_it_is_confirmed_and_is_then_remembered(launch, tmp_path):
    code, ran, agent = tmp_path / "own_lake.py", tmp_path / "ran", tmp_path / "q.npy"
    code.write_text(
        f"open({str(ran)!r}, 'w').close()\n"
        "from gymnasium.envs.toy_text import FrozenLakeEnv\n"
        "class Helper: pass\n"
        "class Pond(FrozenLakeEnv): pass\n"
    )
    np.save(agent, np.eye(4)[np.arange(16) % 4])
    user = launch("taxi")
    user.drop(agent, code)
    dialog = user.dialog(AgentDialog)
    user.until(lambda: dialog.environment.currentText() == f"{code}:Pond")
    assert (ran.exists(), dialog.wrappers.isVisible()) == (False, False)
    accept(user, dialog)
    user.until(lambda: "q.npy" in user.window.windowTitle() and user.playback.step)
    user.quit()

    user = launch("taxi")
    environments = user.window.toolbar.environment
    assert environments.findText("own_lake.py:Pond", Qt.MatchFlag.MatchContains) > 0
    user.drop(agent)
    user.until(lambda: user.session.setup.request.spec.name == f"{code}:Pond")


def test_a_question_about_the_agent_is_answered_by_a_button_and_remembered(launch):
    user = launch("taxi")
    user.window.files.start(Entries("blind_worlds:squashed", "Pendulum-v1"))
    user.until(lambda: user.error)
    assert user.error.endswith("Should its outputs be rescaled?")
    user.click(user.window.alerts.buttons[0])
    user.until(lambda: user.session.domain.action_range and user.playback.step)
    answer = user.session.setup.request.agent.rescale
    remembered = user.window.files.set_ups[0]
    assert (remembered.rescale, remembered.unscaled) == (answer, not answer)
    assert answer is not None


def test_every_flag_that_a_message_names_has_a_control(launch):
    user = launch("taxi")
    user.window.alerts.warn("Say what failing is with --fails-when, or add --frame-stack=4.")
    assert user.error == "Say what failing is with “Fails when”, or add “Frame stack” 4."
    user.click(offered(user, "set-up"))
    shown = [one for one in user.dialog(AgentDialog).findChildren(QWidget) if one.isVisible()]
    texts = [one.text() for one in shown if isinstance(one, QLabel | QCheckBox)]
    for control in set(CONTROLS.values()) - {"Activation"}:  # which only some files need
        assert any(text.startswith(control) for text in texts), control


def test_a_dropped_folder_of_checkpoints_is_swept(launch, tmp_path):
    (run := tmp_path / "FrozenLake-v1").mkdir()
    for steps in (100, 20):
        np.save(run / f"q_{steps}.npy", np.eye(4)[np.full(16, 1 + (steps > 50))])
    user = launch("taxi")
    with user.qtbot.waitSignal(user.window.files.sweep_wanted, timeout=90_000):
        user.drop(run)
    user.until(lambda: user.playback.step and user.window.run.sweep.isVisible())
    assert user.session.setup.agent.name == "q_100.npy"
    assert not user.error
