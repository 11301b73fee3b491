"""Agents that were trained behind wrappers, compared with Stable-Baselines3's own loop."""

import json
import re
import shutil
import sys
from collections import OrderedDict
from importlib.util import find_spec
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import yaml
from environments import worlds
from environments.worlds import opened, spec_of
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from sb3_contrib.common.wrappers import TimeFeatureWrapper
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecExtractDictObs,
    VecFrameStack,
    VecNormalize,
)
from toys import episode, last

from butfor import ButforError, explain_agent
from butfor.core.agents.spec import AgentSpec
from butfor.core.analysis.audit.api import auditor_for
from butfor.core.analysis.comparison import second_agent
from butfor.core.analysis.sweep.sweeping import sweep
from butfor.core.environments import ids
from butfor.core.environments.spaces import flatten
from butfor.core.environments.spec import EnvSpec, spec_for
from butfor.core.environments.wrappers import FrameStack
from butfor.core.environments.wrapping import WrapperSpec, frame_stack, parse_wrapper
from butfor.core.explain.causes import cause_space
from butfor.core.present.sentences import facts
from butfor.core.recording import codec
from butfor.core.recording.header import Header
from butfor.core.recording.recorded_agent import attach
from butfor.core.recording.recording import Recording
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import prepare

pytestmark = pytest.mark.filterwarnings("ignore")
TIME_LEFT = "sb3_contrib.common.wrappers.TimeFeatureWrapper"
ZOO = Path(__file__).resolve().parents[3] / "shared" / "agents"


def model_for(env):
    model = PPO("MlpPolicy", env, seed=0, n_steps=64, policy_kwargs={"net_arch": [8]})
    model.policy.action_net.weight.data *= 100
    return model


def normalized(venv):
    """With statistics from a little play, and a limit low enough to be reached."""
    venv = VecNormalize(venv, norm_reward=False, clip_obs=2)
    venv.seed(9)
    venv.reset()
    for step in range(60):
        venv.step(np.array([step // 3 % 2]))
    venv.training = False
    return venv


def own_loop(model, venv, seed):
    """Each action, and the return."""
    venv.seed(seed)
    observation, done, actions, total = venv.reset(), [False], [], 0.0
    while not done[0]:
        actions.append(model.predict(observation, deterministic=True)[0][0])
        observation, reward, done, _ = venv.step(np.array(actions[-1:]))
        total += float(reward[0])
    return np.array(actions).ravel(), total


def played(request, seed):
    simulator = request.spec.start()
    setup = prepare(request, simulator, survey_steps=1)
    assert setup.warnings == ()
    return np.ravel([action for _, action in setup.rollout(simulator).start(seed).run()])


def zoo_folder(folder, config, arguments=(), name="CartPole-v1"):
    (folder / name).mkdir(parents=True, exist_ok=True)
    for file, content in (("config", config), ("args", {"env": name} | dict(arguments))):
        (folder / name / f"{file}.yml").write_text(yaml.dump(OrderedDict(content)))
    (folder / f"{name}.zip").touch()
    return folder


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    """As the Zoo trains: in a wrapper, then normalised, then stacked."""
    config = {"env_wrapper": TIME_LEFT, "frame_stack": 3, "normalize": True}
    options = {"env_kwargs": {"sutton_barto_reward": True}}
    folder = zoo_folder(tmp_path_factory.mktemp("ppo") / "CartPole-v1_1", config, options)
    inner = normalized(make_vec_env("CartPole-v1", wrapper_class=TimeFeatureWrapper, **options))
    venv = VecFrameStack(inner, 3)
    model = model_for(venv)
    model.save(folder / "CartPole-v1.zip")
    inner.save(folder / "CartPole-v1" / "vecnormalize.pkl")
    return folder, model, venv


class Samples(gym.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, space):
        self.observation_space = space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}


BOXES = st.builds(
    lambda shape, dtype: spaces.Box(0, 255, tuple(shape), dtype),
    st.lists(st.integers(1, 4), min_size=1, max_size=3),
    st.sampled_from([np.float32, np.float64, np.uint8]),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(BOXES | st.builds(lambda a, b: spaces.Dict(a=a, b=b), BOXES, BOXES), st.integers(1, 4))
def test_a_frame_stack_is_stable_baselines_own(space, frames):
    theirs = VecFrameStack(DummyVecEnv([lambda: Samples(space)]), frames)
    ours = FrameStack(Samples(space), frames)
    assert ours.observation_space == theirs.observation_space
    stacks = []
    for seed in (1, 2):
        theirs.seed(seed)
        stacks.append(flatten(ours.observation_space, theirs.reset()))
        stacks += [flatten(ours.observation_space, theirs.step([0])[0]) for _ in range(5)]
    for seed in (1, 2):
        observations = [ours.reset(seed=seed)[0], *(ours.step(0)[0] for _ in range(5))]
        for observation in observations:
            assert ours.observation_space.contains(observation)
            assert np.array_equal(flatten(ours.observation_space, observation), stacks.pop(0))


@pytest.mark.parametrize("order", ["stack", "stack, normalise", "normalise, stack"])
def test_a_vectorised_environment_plays_as_in_its_own_loop(order, tmp_path):
    def make():
        venv = make_vec_env("CartPole-v1")
        for layer in order.split(", "):
            venv = VecFrameStack(venv, 4) if layer == "stack" else normalized(venv)
        return venv

    venv = make()
    model = model_for(venv)
    model.save(tmp_path / "model.zip")
    if statistics := model.get_vec_normalize_env():
        statistics.save(tmp_path / "vecnormalize.pkl")
    worlds.vectorised = make
    requests = [
        request_for(model, venv),
        request_for(tmp_path / "model.zip", venv),
        request_for(tmp_path / "model.zip", spec_for("CartPole-v1", frames=4)),
        request_for(model, spec_for("CartPole-v1", frames=4)),
        request_for(model, spec_for(gym.make("CartPole-v1"), frames=4)),
        request_for(tmp_path / "model.zip", spec_for(gym.make("CartPole-v1"), frames=4)),
        request_for(tmp_path / "model.zip", VecFrameStack(make_vec_env("CartPole-v1"), 4)),
        request_for(tmp_path / "model.zip", "environments.worlds:vectorised"),
    ]
    expected, _ = own_loop(model, venv, 3)
    assert len(set(expected)) == 2
    for request in requests:
        assert np.array_equal(played(request, 3), expected)


def test_each_stacked_agent_keeps_its_own_statistics_beside_another(tmp_path):
    returns, files = [], [tmp_path / name / "model.zip" for name in ("first", "second")]
    for file, shift in zip(files, (0, 0.3), strict=True):
        inner = normalized(make_vec_env("CartPole-v1"))
        inner.obs_rms.mean += shift
        model = model_for(venv := VecFrameStack(inner, 4))
        model.save(file)
        inner.save(file.with_name("vecnormalize.pkl"))
        returns.append([own_loop(model, venv, seed)[1] for seed in range(4)])
    assert returns[0] != returns[1]

    request = request_for(files[0], spec_for("CartPole-v1", frames=4))
    setup = prepare(request, survey_steps=1)
    recorded = codec.read_header(
        codec.unpack(codec.pack_header(Header.of(setup), tmp_path)), tmp_path
    )
    for loaded in request, attach(recorded, str(files[0])).request:
        *_, found = filter(None, sweep(loaded, {"agent": files}, range(4), 1))
        assert [one.returns.tolist() for one in found.outcomes] == returns
    rival = auditor_for(request, range(4), 1, AgentSpec(files[1])).rival.answer()
    assert [row.total for row in rival.rows] == returns[1]
    with pytest.raises(ButforError, match="with other statistics"):
        second_agent(setup, files[1])
    assert second_agent(setup, files[0]).agent.fingerprint == setup.agent.fingerprint


class Unsorted(Samples):
    def __init__(self):
        super().__init__(spaces.Dict([("z", spaces.Box(0, 9, (2,))), ("a", spaces.Box(-1, 1))]))


def unsorted():
    return gym.wrappers.TimeLimit(Unsorted(), 30)


@pytest.mark.parametrize("normalise", [False, True])
def test_a_dict_whose_keys_are_not_sorted_is_stacked_as_in_its_own_loop(tmp_path, normalise):
    inner = DummyVecEnv([unsorted])
    venv = VecFrameStack(inner := normalized(inner) if normalise else inner, 3)
    model = PPO("MultiInputPolicy", venv, seed=0)
    model.policy.action_net.weight.data *= 100
    model.save(tmp_path / "model.zip")
    if normalise:
        inner.save(tmp_path / "vecnormalize.pkl")
    expected, _ = own_loop(model, venv, 3)
    assert len(set(expected)) == 2
    for agent in (model, tmp_path / "model.zip"):
        for env in (venv, spec_for(unsorted, frames=3), spec_for(unsorted(), frames=3)):
            assert np.array_equal(played(request_for(agent, env), 3), expected)


def test_the_pick_among_a_folders_models_is_said(butfor, tmp_path, zoo):
    folder = shutil.copytree(zoo[0], tmp_path / "copy")
    shutil.copy(folder / "CartPole-v1.zip", folder / "best_model.zip")
    (warning,) = butfor.json("evaluate copy --episodes 2")["warnings"]
    assert warning.startswith("CartPole-v1.zip is played. Its folder also holds best_model.zip")
    (folder / "CartPole-v1.zip").rename(folder / "final.zip")
    (warning,) = butfor.json("evaluate copy --episodes 2")["warnings"]
    assert warning.startswith("best_model.zip is played. Its folder also holds final.zip")
    assert butfor.json("evaluate copy/best_model.zip --episodes 2")["warnings"] == []


def test_an_atari_folder_plays_whole_games_for_their_true_score(tmp_path):
    pytest.importorskip("ale_py")
    config = {"env_wrapper": ["stable_baselines3.common.atari_wrappers.AtariWrapper"]}
    name = "SpaceInvadersNoFrameskip-v4"
    folder = zoo_folder(tmp_path / "run_1", config | {"frame_stack": 4}, name=name)
    simulator = request_for(None, folder).spec.start()
    simulator.reset(0)
    world, rewards = simulator.world, []
    while not world.ended:
        simulator.step(1)
        rewards.append(world.reward)
    assert world.base.ale.game_over()
    assert sum(rewards) == 285
    assert world.env.observation_space.shape == (84, 84, 4)


def test_a_vectorised_wrapper_that_is_not_understood_is_refused():
    venv = VecExtractDictObs(DummyVecEnv([lambda: Samples(spaces.Dict(a=spaces.Box(0, 1)))]), "a")
    with pytest.raises(ButforError, match="VecExtractDictObs"):
        request_for(None, venv)


def test_a_zoo_folder_is_enough_in_every_command(butfor, zoo):
    folder, model, venv = zoo
    expected = [own_loop(model, venv, seed) for seed in range(3)]
    assert np.array_equal(played(request_for(folder, folder), 2), expected[2][0])
    for path in (folder / "CartPole-v1.zip", folder / "CartPole-v1"):
        assert request_for(None, path).spec == request_for(folder, folder).spec
    report = butfor.json(f"evaluate {folder} --episodes 3")
    assert report["mean_return"] == pytest.approx(np.mean([total for _, total in expected]))
    checked = butfor(f"check {folder} --effort 0.02")
    assert re.search(r"pole angle, 2 steps ago: \S+ rad to \S+ rad in play", checked)
    found = butfor.json(f"explain {folder} --step 3 --visited 50 --samples 64")
    assert "time left, 1 step ago" in json.dumps(found)

    butfor(f"record {folder} --episodes 2 --jobs 2 --visited 50 --explain none -o run.butfor")
    recording = Recording.open(Path("run.butfor"))
    steps = [recording.step(number) for number in recording.episode(0)]
    recording.close()
    assert [step.action for step in steps] == expected[0][0].tolist()
    setup = attach(recording.header, str(folder / "CartPole-v1.zip"))
    simulator = setup.request.spec.start()
    assert [action for _, action in setup.rollout(simulator).start(0).run()] == [
        s.action for s in steps
    ]
    assert np.array_equal(setup.domain.states(steps[3].observation[None])[0], steps[3].state)


@pytest.mark.parametrize(
    ("config", "arguments", "flag"),
    [
        ({"env_wrapper": [{"planted.Wrap": {"by": 2}}]}, {}, "--wrapper planted.Wrap:by=2"),
        ({"env_wrapper": "gymnasium.wrappers.RecordVideo"}, {}, "--wrapper RecordVideo"),
        ({}, {"env": "planted:Own-v0"}, "planted:Own-v0 yourself, with --agent"),
        (
            {},
            {"env": "Own-v0", "gym_packages": ["planted"]},
            "planted:Own-v0 yourself, with --agent",
        ),
        (
            {},
            {"env": "highway-v0", "env_kwargs": {"config": {"other_vehicles_type": "planted.Car"}}},
            "--env-option",
        ),
        ({"vec_env_wrapper": "planted.Vec"}, {}, "module:function"),
    ],
)
def test_a_folder_imports_nothing_unknown_and_shows_the_flag(
    butfor, tmp_path, config, arguments, flag
):
    (tmp_path / "planted.py").write_text("open('ran', 'w')")
    zoo_folder(tmp_path / "run_1", config, arguments)
    assert flag in butfor.refusal("evaluate run_1")
    assert not (tmp_path / "ran").exists()
    assert "planted" not in sys.modules


def test_python_tags_in_the_settings_are_not_acted_on(butfor, tmp_path, zoo):
    folder = shutil.copytree(zoo[0], tmp_path / "copy")
    arguments = folder / "CartPole-v1" / "args.yml"
    arguments.write_text("env: CartPole-v1\nhook: !!python/object/apply:os.mkdir [ran]\n")
    assert butfor.json("evaluate copy --episodes 2")["mean_return"] > 5
    assert not (tmp_path / "ran").exists()
    arguments.write_text("env: [")
    assert "args.yml cannot be read" in butfor.refusal("evaluate copy")


def test_a_wrapper_that_the_user_names_replaces_the_folders(butfor, tmp_path, zoo):
    folder = shutil.copytree(zoo[0], tmp_path / "copy")
    zoo_folder(folder, {"env_wrapper": "gone.Clock", "frame_stack": 3})
    assert butfor.json(f"evaluate copy --episodes 2 --wrapper {TIME_LEFT}")["mean_return"] > 5


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("nowhere/run_1", "no file or folder"),
        ("model.zip", "Name it yourself, with --agent model.zip"),
        ("./empty", "no agent in the folder"),
        ("CartPole-v1 --wrapper FlatenObservation", "Did you mean FlattenObservation?"),
        ("CartPole-v1 --wrapper TimeLimit:5", "module.Class:key=value"),
        ("CartPole-v1 --wrapper TimeLimit:steps=5", "TimeLimit could not be put on"),
        ("taxi --frame-stack 2", "FlattenObservation"),
        ("environments.worlds:returns_nothing", "must return a Gymnasium environment"),
        ("environments.worlds:short_pol", "Did you mean short_pole?"),
    ],
)
def test_mistakes_are_named(butfor, tmp_path, line, words):
    (tmp_path / "model.zip").touch()
    (tmp_path / "empty").mkdir()
    assert words in butfor.refusal(f"evaluate {line}")


@pytest.mark.parametrize(
    ("name", "wrap"),
    [
        ("CartPole-v1", lambda env: FrameStack(env, 4)),
        ("CartPole-v1", lambda env: gym.wrappers.FrameStackObservation(env, 3)),
        ("CartPole-v1", gym.wrappers.TimeAwareObservation),
        ("Pendulum-v1", TimeFeatureWrapper),
        ("Pendulum-v1", lambda env: FrameStack(TimeFeatureWrapper(env), 2)),
        ("Pendulum-v1", lambda env: gym.wrappers.RescaleAction(env, np.float32(-1), np.float32(1))),
    ],
)
def test_a_misfit_names_the_flags_that_make_the_agent_play_as_trained(butfor, name, wrap):
    venv = DummyVecEnv([lambda: wrap(gym.make(name))])
    model = model_for(venv)
    model.save("model.zip")
    line = f"evaluate {name} --agent model.zip --episodes 2"
    flags = butfor.refusal(line).split("`")[1]
    expected = np.mean([own_loop(model, venv, seed)[1] for seed in range(2)])
    assert butfor.json(f"{line} {flags}")["mean_return"] == pytest.approx(expected, rel=1e-3)


def test_a_function_in_a_file_takes_options(butfor, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "random.py").write_text(
        "import gymnasium\n"
        "def make(steps=3): return gymnasium.make('CartPole-v1', max_episode_steps=steps)\n"
    )
    line = "evaluate own/random.py:make --agent toys:always_0 --episodes 2"
    assert butfor.json(line)["mean_return"] == 3
    assert butfor.json(f"{line} --env-option steps=5")["mean_return"] == 5


@pytest.mark.parametrize(
    "wrapper",
    [
        WrapperSpec("gymnasium.wrappers:TimeLimit", {"max_episode_steps": 3}),
        WrapperSpec(
            "a.b:C", {"keys": ["x", "y,z"], "name": "1", "table": {"on": True}, "to": "a=b"}
        ),
        WrapperSpec("C:\\work\\own.py:Noisy", {"level": 0.5}),
    ],
)
def test_a_wrapper_is_read_back_as_it_is_shown(wrapper):
    assert parse_wrapper(wrapper.typed) == wrapper


def names(spec):
    return [feature.name for feature in opened(spec)[0].domain.features]


def test_names_survive_wrappers_and_are_dropped_where_a_number_means_something_else():
    own = "environments.worlds"
    cart = ["cart position", "cart velocity", "pole angle", "pole rotation"]
    assert names(spec_of("CartPole-v1", f"{own}.Clock")) == ["observation[0]", *cart]
    assert names(spec_of("CartPole-v1", f"{own}.Positions")) == ["pole angle", "cart position"]
    assert names(spec_of("CartPole-v1", f"{own}.Squashed")) == [
        f"observation[{n}]" for n in range(4)
    ]
    assert names(spec_of("CartPole-v1", "DelayObservation:delay=2"))[2] == "pole angle, 2 steps ago"
    assert names(spec_of("taxi", "FrameStackObservation:stack_size=2"))[::4] == [
        "row, 1 step ago",
        "row",
    ]
    actions = opened(spec_of("CartPole-v1", f"{own}.Reversed"))[0].domain.actions
    assert [action.name for action in actions] == ["Push right", "Push left"]


def test_a_stacked_feature_is_true_of_its_step_and_is_grouped_across_its_frames(zoo):
    setup, simulator, _ = opened(request_for(zoo[0], zoo[0]).spec)
    rollout, angles = setup.rollout(simulator).start(1), []
    for action in (0, 1, 0):
        rollout.advance(action)
        angles.append(simulator.world.base.state[2])
    step, domain = rollout.decide(setup.domain, rollout.scene()), setup.domain
    frames = domain.groups["pole angle"]
    assert [domain.features[feature].name for feature in frames] == [
        "pole angle",
        "pole angle, 1 step ago",
        "pole angle, 2 steps ago",
    ]
    assert step.state[list(frames)] == pytest.approx(angles[::-1], abs=1e-6)
    assert {step.scene.region_of(feature).name for feature in frames} == {"pole"}
    far = step.state.copy()
    far[frames[0]] = 100
    assert domain.observations(far[None], step.observation)[0, frames[0]] == 2  # clipped


def test_an_edit_behind_a_frame_stack_is_played_forward_as_if_it_had_happened():
    setup, simulator, sandbox = opened(EnvSpec("CartPole-v1", wrappers=(frame_stack(3),)))
    steps = list(episode(setup, simulator, 0))
    edited, angle = steps[2].state.copy(), setup.domain.groups["pole angle"]
    edited[list(angle[:2])] = 0.1, 0.05
    imagined = last(sandbox.imagine(steps[2], [step.action for step in steps[:2]], edited))
    assert imagined.state == pytest.approx(edited)
    assert imagined.scene.picture != steps[2].scene.picture
    plain = gym.make("CartPole-v1").unwrapped
    plain.reset()
    plain.state = edited[8:].copy()
    sandbox.rollout.advance(1)
    assert sandbox.world.observation == pytest.approx([*edited[4:], *plain.step(1)[0]])


def test_words_behind_wrappers_are_true_of_the_world():
    setup, simulator, _ = opened(EnvSpec("CartPole-v1", wrappers=(frame_stack(3),)))
    step = list(episode(setup, simulator, 0))[1]
    space, (_, before, blank) = cause_space(setup.domain, step), setup.domain.groups["pole angle"]
    assert facts(space, [before], step.state).startswith("the pole 1 step ago was leaning")
    assert facts(space, [blank], step.state).startswith("the frame from 2 steps ago was blank")
    edits = np.tile(step.state, (2, 1))
    edits[[0, 1], [before, blank]] = 0.1
    assert space.possible(edits).tolist() == [True, False]
    stepped = opened(spec_of("Pendulum-v1", "DiscretizeAction:bins=2"))[0].domain
    assert [action.name for action in stepped.actions] == ["Torque -1.00", "Torque +1.00"]

    rescaled = opened(spec_of("Pendulum-v1", "RescaleAction:min_action=0,max_action=1"))[0].domain
    assert rescaled.did((0.75,)) == opened(spec_of("Pendulum-v1"))[0].domain.did((1.0,))
    reversed_ = opened(spec_of("CartPole-v1", "environments.worlds.Reversed"))[0].domain
    assert reversed_.did(0) == "pushed right"


def test_a_small_board_of_bytes_is_no_image():
    board = Samples(spaces.Box(0, 1, (3, 3, 2), np.uint8))
    venv = DummyVecEnv([lambda: gym.wrappers.TimeLimit(board, 8)])
    model = model_for(venv)
    assert np.array_equal(played(request_for(model, venv), 1), own_loop(model, venv, 1)[0])


def test_stacked_features_can_be_named_in_flags_and_in_python(butfor):
    flags = "--frame-stack 2 --agent toys:always_0 --step 1 --visited 20 --samples 32"
    found = butfor.json(
        f"explain CartPole-v1 {flags} --fixed 'pole angle, 1 step ago, cart position'"
    )
    assert "pole angle, 1 step ago" not in found["features"]
    assert "pole angle" in found["features"]

    def oldest_angle(observation):
        return int(observation[2] > 0)

    row = [0, 0, 0.1, 0, 0, 0, 0.1, 0]
    result = explain_agent(oldest_angle, "CartPole-v1", row, frame_stack=2, samples=64)
    assert result.names[result.ranking("shapley")[0]] == "pole angle, 1 step ago"


@pytest.mark.parametrize(
    ("typed", "used"),
    [("LunarLander-v2", "LunarLander-v3"), ("Hopper-v3", "Hopper-v4"), ("cartpole", "CartPole-v1")],
)
def test_a_retired_id_is_replaced_with_a_warning(typed, used):
    said = []
    assert ids.find(typed, said) == used
    assert [used in warning and "may differ" in warning for warning in said] == [True] * (
        "-v" in typed
    )


@pytest.mark.parametrize(
    ("name", "package"),
    [
        ("MiniGrid-Empty-5x5-v0", "minigrid"),
        ("ALE/Pong-v5", "ale_py"),
        ("PandaReach-v3", "panda_gym"),
    ],
)
def test_a_well_known_id_is_found_or_its_package_is_named(name, package):
    if find_spec(package):
        assert ids.find(name, []) == name
    else:
        with pytest.raises(ButforError, match=f"pip install {package.replace('_', '-')}"):
            ids.find(name, [])


@pytest.mark.skipif(not ZOO.is_dir(), reason="the zoo agents are not here")
def test_a_public_zoo_folder_opens_alone(butfor):
    report = butfor.json(f"evaluate {ZOO}/ppo/Swimmer-v3_1 --episodes 2")
    assert report["mean_return"] == pytest.approx(270.1, rel=0.03)
