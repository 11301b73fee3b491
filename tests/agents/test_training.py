"""The training traffic against highway-env, and the command that trains on it."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from butfor import load_agent
from butfor.commands import main
from butfor.core.environments.spec import EnvSpec
from butfor.core.families.highway.training import dqn
from butfor.core.families.highway.training.traffic import LANE_WIDTH, Traffic


@pytest.mark.parametrize("seed", range(3))
def test_training_traffic_moves_as_the_real_one_does(seed):
    simulator, traffic = EnvSpec("highway").start(), Traffic(1, 0)
    simulator.reset(seed)
    for place, car in enumerate(simulator.world.base.road.vehicles):
        traffic.x[0, place], traffic.y[0, place] = car.position
        traffic.speed[0, place], traffic.wanted_speed[0, place] = car.speed, car.target_speed
        traffic.wanted_lane[0, place] = round(car.position[1] / LANE_WIDTH)
        if place:
            traffic.timer[0, place], traffic.eagerness[0, place] = car.timer, car.DELTA
    assert traffic.observe()[0] == pytest.approx(simulator.world.observation, abs=1e-5)
    for action in (4, 0, 2):
        simulator.step(action)
        assert traffic.step(np.array([action]))[0][0] == simulator.world.crashed
        real = np.array([car.position for car in simulator.world.base.road.vehicles])
        misses = np.hypot(traffic.x[0] - real[:, 0], traffic.y[0] - real[:, 1])
        assert misses[0] < 0.05
        assert np.median(misses) < 0.2


def test_the_saved_weights_take_raw_observations(tmp_path, monkeypatch, capsys):
    rows, expected, save = Traffic(50, 0).observe(), [], dqn._save

    def note_and_save(model, training, path):
        inputs = model.policy.obs_to_tensor((rows - dqn.CENTRE) * dqn.GAIN)[0]
        expected.append(model.q_net(inputs).detach().numpy() / training.reward_scale)
        save(model, training, path)

    monkeypatch.setattr(dqn, "_save", note_and_save)
    monkeypatch.setattr(dqn, "SELECTION_ROADS", 8)
    monkeypatch.setattr(dqn, "CHECKPOINTS", 2)
    line = ["train", "highway", "--steps", "1000", "-o", str(tmp_path)]
    assert main(line) == 0
    agent = load_agent(tmp_path / "highway-careful.safetensors")
    assert agent.scores(rows) == pytest.approx(expected[-1], abs=1e-3)
    visited = load_file(tmp_path / "highway-careful-visited.safetensors")
    assert visited["observations"].shape == (10, 25)
    assert main(line) == 2
    assert "already exists" in capsys.readouterr().err
