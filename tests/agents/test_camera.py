"""The driver that sees only pixels, and the pictures that it is trained on."""

import json
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

from butfor import ButforError, load_agent
from butfor.commands import main
from butfor.core.agents.spec import AgentSpec
from butfor.core.environments.rendering import start_sdl
from butfor.core.environments.spec import spec_for
from butfor.core.families.highway.camera_view import SHAPE, VIEW
from butfor.core.families.highway.training import imitation
from butfor.core.families.highway.training.frames import frames
from butfor.core.families.highway.training.pupil import Pupil
from butfor.core.families.highway.training.traffic import Traffic
from butfor.core.recording.header import Header
from butfor.core.recording.recorded_agent import attach
from butfor.core.rollout.resolving import request_for, with_other_agent
from butfor.core.rollout.setup import prepare
from butfor.resources import FOLDER, driver_files

WEIGHTS = FOLDER / driver_files("camera")[0]


def plain_road():
    start_sdl()
    env = gymnasium.make("highway_env:highway-fast-v0", config={"observation": VIEW})
    env.unwrapped.config["offscreen_rendering"] = True
    return env


@pytest.mark.parametrize("seed", range(2))
def test_training_frames_are_highway_envs_own(seed):
    env, traffic, wrong, turned = plain_road(), Traffic(1, 0), [], 0
    env.reset(seed=seed)
    for action in (0, 2, 2, 3, 0, 4, 4, 0, 1, 2):
        image, _, crashed, *_ = env.step(action)
        if crashed:
            break
        for place, car in enumerate(env.unwrapped.road.vehicles):
            traffic.x[0, place], traffic.y[0, place] = car.position
            traffic.heading[0, place] = car.heading
        wrong.append(frames(traffic)[0] != image[-1])
        turned += abs(traffic.heading[0, 0]) > np.radians(2)
    assert turned
    assert np.median(np.sum(wrong, axis=(1, 2))) <= 2
    # By the picture's top edge, pygame rounds a turning car's place one pixel the other way.
    assert np.array(wrong)[..., 12:].sum(axis=(1, 2)).max() <= 4


def test_the_saved_network_is_the_one_that_was_trained(tmp_path):
    torch.manual_seed(0)
    pupil, images = Pupil(), np.random.default_rng(0).integers(256, size=(40, *SHAPE), dtype="u1")
    pupil.save(path := tmp_path / "pupil.safetensors")
    scores = load_agent(path).scores(images.reshape(40, -1))
    assert scores.std(axis=0).min() > 1e-3
    for module in (pupil, Pupil.load(path)):
        assert scores == pytest.approx(module(torch.from_numpy(images)).detach(), abs=1e-4)


@pytest.mark.parametrize(
    ("change", "said"),
    [({"image": [2, 96, 44]}, "do not fit"), ({"strides": [4, 0]}, "one a sliding layer")],
)
def test_weights_with_a_wrong_layout_are_refused(tmp_path, change, said):
    arrays = load_file(WEIGHTS) | {name: np.array(value) for name, value in change.items()}
    save_file(arrays, path := tmp_path / "wrong.safetensors")
    with pytest.raises(ButforError, match=said):
        load_agent(path)


def test_the_bundled_driver_is_small_and_outdrives_braking_in_plain_gymnasium():
    assert sum((FOLDER / name).stat().st_size for name in driver_files("camera")) < 3e6
    env, agent, returns = plain_road(), load_agent(WEIGHTS), []
    for seed in range(3):
        (image, _), ended, total = env.reset(seed=seed), False, 0
        while not ended:
            image, reward, *ends, _ = env.step(int(agent.act([image])[0]))
            ended, total = any(ends), total + reward
        returns.append(total)
    assert np.median(returns) > 24


def test_naming_it_chooses_its_view_and_a_recording_finds_it_again():
    request = request_for("Camera", spec_for("highway", {"lanes_count": 4}))
    assert request.spec.options == {"lanes_count": 4, "observation": VIEW}
    assert request_for("careful", "highway").spec.options == {}
    with pytest.raises(ButforError, match="no agent camera"):
        prepare(request_for("camera", spec_for("highway", {"observation.vehicles_count": 5})))
    setup = prepare(request_for("camera", "highway"), survey_steps=1)
    assert not setup.thin  # its states are bundled
    header = Header.of(setup)
    header = replace(header, options=json.loads(json.dumps(header.options)))
    assert attach(header, None).agent.fingerprint == setup.agent.fingerprint


def test_train_writes_a_driver_that_needs_no_options(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(imitation, "SELECTION_ROADS", 4)
    line = ["train", "highway", "--agent", "camera", "--steps", "1000", "-o", str(tmp_path)]
    assert main(line) == 0
    weights, visited = (tmp_path / name for name in driver_files("camera"))
    assert np.load(visited)["observations"].shape == (10, np.prod(SHAPE))
    line = ["explain", "highway", "--seed", "0", "--step", "0", "--visited", "3"]
    assert main([*line, "--agent", str(weights)]) == 0
    assert "picture with things erased" in capsys.readouterr().out


def test_another_agent_keeps_the_view_of_the_first():
    request = request_for("camera", "highway")
    assert with_other_agent(request, AgentSpec("own.zip")).spec.options == request.spec.options
    assert "observation" in request.spec.options
