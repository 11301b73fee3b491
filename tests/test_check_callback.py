"""`butfor.sb3.CheckCallback`"""

import csv
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecNormalize
from sweep_toys import Drift

from butfor import ButforError, sb3
from butfor.core.agents.sb3.live_model import snapshot
from butfor.core.analysis.diagnosis.findings import Diagnosis, Score
from butfor.sb3 import CheckCallback


class Capped(Drift):
    """Its time limit is reported as an ending of the task."""

    def step(self, action):
        observation, reward, _, late, info = super().step(action)
        return observation, reward + np.random.rand() * torch.rand(1).item(), late, False, info  # noqa: NPY002


def trained(algorithm, callback, folder=None):
    env = VecNormalize(make_vec_env(Capped, 2, seed=0))
    sizes = {"n_steps": 32, "n_epochs": 2} if algorithm is PPO else {"buffer_size": 300}
    model = algorithm("MlpPolicy", env, seed=0, device="cpu", **sizes)
    model.set_logger(configure(str(folder), ["csv", "log"]))
    return model.learn(256, callback)


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_it_logs_and_prints_once_and_leaves_training_as_it_was(algorithm, tmp_path, capsys):
    plain = trained(algorithm, None, tmp_path / "plain")
    checked = trained(algorithm, CheckCallback(every=128, effort=0.02), tmp_path)
    for name, weights in plain.policy.state_dict().items():
        assert torch.equal(weights, checked.policy.state_dict()[name])
    assert plain.env.obs_rms.mean.tolist() == checked.env.obs_rms.mean.tolist()
    with (tmp_path / "progress.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["butfor/findings"]]
    assert [row["butfor/finding/time-limit"] for row in rows] == ["1", "1"]
    assert float(rows[0]["butfor/reward_terms/effort"]) == pytest.approx(-1.5)
    printed = capsys.readouterr().out
    assert printed.count(rows[0]["butfor/text/time-limit"][:30]) == 1


@pytest.mark.parametrize("fixed", [0.1, 0.6])
def test_the_checks_keep_to_their_share_and_grow(monkeypatch, fixed):
    now, efforts = [0.0], []

    def diagnose(request, effort):
        efforts.append(effort)
        for _ in range(20):
            now[0] += (fixed + 12 * effort) / 20
            yield Diagnosis("", scores=(Score("", 0, 0, 1),), doing="Checking")
        yield Diagnosis("")

    monkeypatch.setattr(sb3, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(sb3, "diagnose", diagnose)
    model, callback = PPO("MlpPolicy", "CartPole-v1", device="cpu"), CheckCallback()
    model.set_logger(configure(None, []))
    callback.init_callback(model)
    callback.on_training_start({}, {})
    for second in range(1, 1500):
        now[0] += 1
        callback.on_step()
        assert callback.seconds < 0.1 * second
    assert efforts[0] <= 0.1
    assert efforts[-2:] == [1, 1]


def test_a_check_that_fails_does_not_stop_training(tmp_path, capsys):
    model = trained(
        PPO, CheckCallback("CartPole-v1", every=64, effort=0.01, fails_when="?"), tmp_path
    )
    assert model.num_timesteps == 256
    assert capsys.readouterr().out.count("could not be run") == 1
    with pytest.raises(ButforError, match="share"):
        CheckCallback(share=0)


def test_a_snapshot_acts_as_the_model_did():
    model = PPO("MlpPolicy", "Pendulum-v1", policy_kwargs={"activation_fn": torch.nn.ReLU}, seed=0)
    rows = np.random.default_rng(0).normal(size=(50, 3)).astype("f")
    agent, actions = snapshot(model), model.predict(rows, deterministic=True)[0]
    model.policy.action_net.weight.data *= 9
    assert agent.act(rows) == pytest.approx(actions, abs=1e-6)


def test_importing_butfor_does_not_import_stable_baselines():
    code = (
        "import sys, butfor.core.analysis.sweep.api; sys.exit('stable_baselines3' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
