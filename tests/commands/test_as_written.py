"""Environments as people write them: old, noisy, logging, or with a mistyped rule."""

import sys
from pathlib import Path
from textwrap import dedent

import as_written
import gymnasium as gym
import numpy as np
import pytest

from butfor import ButforError, audit, blame
from butfor.core.environments import world as worlds
from butfor.core.environments.spec import EnvSpec, spec_for

STEER = "--agent as_written:steer"
OLD = """
    import gym, numpy as np
    from gym import spaces
    from gym.envs.registration import register
    from gym.utils import seeding

    class Walk(gym.Env):
        metadata = {"render.modes": ["rgb_array"]}
        def __init__(self):
            self.observation_space = spaces.Box(low=-9, high=9, shape=(1,))
            self.action_space = spaces.Discrete(2)
            self.seed()
        def seed(self, seed=None):
            self.np_random, seed = seeding.np_random(seed)
        def reset(self):
            self.x = self.np_random.randint(-3, 4)
            return np.array([self.x])
        def step(self, action):
            self.x += 1 if action else -1
            return np.array([self.x]), -abs(self.x), self.x == 0, {}
        def render(self, mode="human"):
            return np.full((8, 8, 3), 9, np.uint8) if mode == "rgb_array" else None

    class Doubled(gym.Wrapper):
        def step(self, action):
            observation, reward, done, info = self.env.step(action)
            return observation, 2 * reward, done, info

    class Halved(gym.ObservationWrapper):
        def observation(self, observation):
            return observation / 2

    register(id="OldWalk-v0", entry_point=__name__ + ":Walk", max_episode_steps=2)

    def make():
        return Halved(Doubled(gym.make("OldWalk-v0")))
"""
OWN_GYM = """
    class Env:
        metadata = {}
        unwrapped = property(lambda self: self)
    class spaces:
        class Discrete:
            def __init__(self, n): self.n = n
        class Box:
            def __init__(self, low, high, shape):
                self.low, self.high, self.shape, self.dtype = low, high, shape, "f"
"""


def write(name, text):
    Path(name).write_text(dedent(text))


def walk_return(seed, limit=99):
    x = np.random.RandomState(seed).randint(-3, 4)
    return -sum([*range(abs(x) - 1, -1, -1)][:limit] if x else [1, 0])


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize(
    ("name", "limit", "scale"), [("Walk", 99, 1), ("OldWalk-v0", 2, 1), ("make", 2, 2)]
)
def test_an_old_environment_plays_with_no_gym_installed(butfor, name, limit, scale):
    write("old.py", OLD)
    report = butfor.json(f"evaluate old:{name} {STEER} --episodes 12")
    expected = np.mean([scale * walk_return(seed, limit) for seed in range(12)])
    assert report["mean_return"] == pytest.approx(expected)
    assert (report["time_outs"] > 0) == (limit == 2)
    assert butfor.warnings == []
    assert "gym" not in sys.modules
    simulator = spec_for(f"old:{name}").start()
    simulator.reset(0)
    assert simulator.observer.scene().size == (8, 8)


def test_an_old_environment_plays_on_the_installed_gym(butfor):
    write("gym.py", OWN_GYM)
    write(
        "old.py",
        """
        import gym, random
        class Coin(gym.Env):
            observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)
            def reset(self):
                self.side = random.choice([-1, 1])
                return [self.side]
            def step(self, action):
                return [0], float(action == (self.side < 0)), True, None
    """,
    )
    assert butfor.json(f"evaluate old:Coin {STEER}")["mean_return"] == 1
    assert audit(as_written.steer, sys.modules["old"].Coin(), 5).to_dict()["mean_return"] == 1


@pytest.mark.parametrize(
    "made",
    [
        "Monitor(Raft(), 'logs')",
        "VecMonitor(DummyVecEnv([Raft]), 'logs/monitor.csv')",
        "make_vec_env(Raft, monitor_dir='new')",
        "Monitor(Raft(), 'logs/other')",
        "Logging()",
    ],
)
def test_nothing_of_the_users_is_written_to(butfor, made):
    write(
        "train.py",
        f"""
        from pathlib import Path
        from as_written import Raft
        from stable_baselines3.common.env_util import make_vec_env
        from stable_baselines3.common.monitor import Monitor
        from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor
        at_import = Monitor(Raft(), "logs")
        class Logging(Raft):
            def step(self, action):
                with open("logs/monitor.csv", "a") as log:
                    log.write("more")
                assert Path("logs/monitor.csv").read_text().startswith("hours of trainingmore")
                return super().step(action)
        def make():
            return {made}
    """,
    )
    Path("logs").mkdir()
    Path("logs/monitor.csv").write_text("hours of training")
    butfor(f"evaluate train.py:make {STEER} --episodes 2")
    assert Path("logs/monitor.csv").read_text() == "hours of training"
    assert {str(p) for p in Path().rglob("*") if "pycache" not in str(p)} == {
        "train.py",
        "logs",
        str(Path("logs/monitor.csv")),
    }


@pytest.mark.parametrize(
    "line", ["CartPole-v1 --wrapper rl_zoo3.wrappers.FrameSkip", "PandaReach-v3"]
)
def test_a_well_known_name_never_runs_a_file_in_the_current_folder(butfor, monkeypatch, line):
    for name in ("rl_zoo3.py", "panda_gym.py"):
        write(name, "raise SystemExit('it ran')")
    monkeypatch.syspath_prepend(".")
    assert "pip install" in butfor.refusal(f"evaluate {line} {STEER}")


@pytest.mark.parametrize(
    ("rule", "same_as"),
    [
        ("info:aground", "terminated"),
        ("info:offset>1", "terminated"),
        ("info:bank=far", "terminated"),
        ("info:offset >= 0", "reward<2"),
    ],
)
def test_a_rule_may_compare_an_entry_of_info(butfor, rule, same_as):
    ours, theirs = (
        butfor.json(f"evaluate as_written:Raft {STEER} --fails-when '{one}'")
        for one in (rule, same_as)
    )
    assert ours["failed_seeds"] == theirs["failed_seeds"] != []


@pytest.mark.parametrize("rule", ["info:agruond", "info:Offset>1", "info:agruond=false"])
def test_a_key_that_never_appears_is_refused_with_those_that_do(butfor, rule):
    assert "aground, bank, offset" in butfor.refusal(
        f"evaluate as_written:Raft {STEER} --fails-when {rule}"
    )


def test_a_missing_is_success_is_no_success_and_the_endings_are_told_apart():
    failures = {blame(as_written.steer, as_written.Docking(), seed).failure for seed in range(9)}
    assert failures == {"", "Ran out of time without success", "Ended without success (aground)"}


def test_a_success_is_called_one():
    world = EnvSpec("as_written:Docking").start().world
    outcomes = set()
    for seed in range(9):
        world.reset(seed)
        while not world.ended:
            world.step(int(as_written.steer(world.observation)))
        outcomes.add(world.outcome())
    assert outcomes == {"Succeeded", "Time is up", "Ended without success (aground)"}


def test_a_long_episode_is_played_whole_and_a_cap_is_named_as_ours(butfor, monkeypatch):
    line = f"evaluate as_written:Endless {STEER} --episodes 1"
    assert butfor.json(line)["mean_return"] == 12_000
    monkeypatch.setattr(worlds, "MAX_EPISODE_STEPS", 500)
    assert "butfor cut" in butfor(line)
    assert butfor.json(line)["time_outs"] == 0


def test_one_episode_gets_no_interval(butfor):
    line = f"evaluate as_written:Still {STEER}"
    assert "one and the same episode" in butfor(line)
    assert "±" not in butfor(line)
    assert butfor.json(line)["margin"] is None


def test_a_reward_that_is_not_finite_is_named_with_its_seed_and_step(butfor):
    assert "step 2 of seed 4 (its reward was infinite)" in butfor.refusal(
        f"evaluate as_written:Spoilt {STEER} --seed 4"
    )


def test_what_an_environment_prints_stays_out_of_the_json(butfor, capfd):
    from butfor.commands import main

    assert main(f"evaluate as_written:Talkative {STEER} --json".split()) == 0
    out, err = capfd.readouterr()
    assert out.startswith("{")
    assert "paddling" in err


def test_reset_gets_its_options(butfor):
    line = f"evaluate as_written:Still {STEER} --reset-option place=2"
    assert butfor.json(line)["mean_return"] == 1
    assert blame(as_written.steer, as_written.Still(), reset_options={"place": 2}).steps == 1


def test_outcomes_do_not_go_by_a_wrapped_reward():
    cliff = gym.wrappers.TimeLimit(gym.wrappers.ClipReward(gym.make("CliffWalking-v1"), -1, 1), 5)
    assert blame(lambda state: 1, cliff).failure == "Fell off the cliff"
    pytest.importorskip("minigrid")
    lava = gym.wrappers.TransformReward(gym.make("MiniGrid-LavaGapS5-v0"), lambda r: r + 0.01)
    world = spec_for(lava).start().world
    for seed in range(20):
        world.reset(seed)
        world.step(2)
        if world.terminated:
            break
    assert world.outcome() == "Failed its mission"


def test_a_games_own_frame_skip_is_obeyed():
    pytest.importorskip("ale_py")
    for options, frames in (({}, 4), ({"frameskip": 4}, 16)):
        world = spec_for("ALE/Pong-v5", options, wrappers=["Atari"]).start().world
        world.reset(0)
        before = world.base.ale.getEpisodeFrameNumber()
        world.step(0)
        assert world.base.ale.getEpisodeFrameNumber() - before == frames


class Shop(as_written.Raft):
    observation_space = gym.spaces.Dict(
        {"stock": gym.spaces.Box(0, 99, (1,)), "debt": gym.spaces.Box(0, 5, (1,))}
    )

    def reset(self, seed=None, options=None):
        return {"stock": np.float32([70]), "debt": np.float32([2])}, {}


@pytest.mark.parametrize(
    ("names", "order"),
    [
        (["Stock", "debt"], ["debt", "Stock"]),
        (["stock", "owed"], ["owed", "stock"]),
        (["goods", "owed"], ["goods", "owed"]),
    ],
)
def test_names_that_are_keys_are_matched_by_key(tmp_path, names, order):
    (path := tmp_path / "shop.toml").write_text(
        "".join(f'[[features]]\nname = "{n}"\n' for n in names)
    )
    simulator = spec_for(Shop(), description=path).start()
    assert [f.name for f in simulator.observer.domain(np.array([[2.0, 70]])).features] == order
    assert any("goods is debt, owed is stock" in text for text in simulator.warnings) == (
        "goods" in names
    )


@pytest.mark.parametrize("flag", ["--describe", "--env-option"])
def test_an_empty_file_is_said_to_be_empty(butfor, flag):
    write("empty.toml", "# nothing yet\n")
    assert "empty.toml is empty" in butfor.refusal(
        f"evaluate CartPole-v1 {STEER} {flag} empty.toml"
    )


def test_a_typed_list_becomes_the_array_that_a_wrapper_asks_for(butfor):
    write(
        "weighted.py",
        """
        import gymnasium as gym, numpy as np, as_written
        class Two(as_written.Raft):
            def step(self, action):
                observation, reward, *rest = super().step(action)
                return observation, np.array([reward, 10]), True, *rest[1:]
        class Linear(gym.RewardWrapper):
            def __init__(self, env, weight: np.ndarray = None):
                super().__init__(env)
                self.weight = weight.astype(float)
            def reward(self, reward):
                return reward @ self.weight
    """,
    )
    line = f"evaluate weighted:Two {STEER}"
    assert butfor.json(f"{line} --wrapper weighted.Linear:weight=[2,0.5]")["mean_return"] == 7
    assert "LinearReward" in butfor.refusal(line)


def test_pettingzoo_is_refused_by_name():
    class Game:
        possible_agents = ("first", "second")
        step = reset = action_space = observation_space = print

    for env in (Game(), lambda: Game()):
        with pytest.raises(ButforError, match="PettingZoo"):
            audit(as_written.steer, env)
