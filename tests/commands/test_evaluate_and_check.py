"""`butfor evaluate` and `butfor check`, with options, descriptions and third-party agents."""

import re
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats
from toys import fill_below_half

ZOO = Path(__file__).resolve().parents[3] / "shared" / "agents"
needs_zoo = pytest.mark.skipif(not ZOO.is_dir(), reason="the zoo agents are not here")
TANK = "toys:Tank-v0 --agent toys:fill_below_half"
DICE = "toys:Dice-v0 --agent toys:always_0 --env-option"


def tank_returns(seeds, **options):
    env, totals = gym.make("Tank-v0", disable_env_checker=True, **options), []
    for seed in seeds:
        observation, rewards, ended = env.reset(seed=seed)[0], [], False
        while not ended:
            observation, reward, _, ended, _ = env.step(fill_below_half(observation))
            rewards.append(reward)
        totals.append(sum(rewards))
    return totals


def test_episode_i_has_seed_s_plus_i(butfor):
    report, totals = (
        butfor.json(f"evaluate {TANK} --episodes 4 --seed 9"),
        tank_returns(range(9, 13)),
    )
    assert report["mean_return"] == pytest.approx(np.mean(totals))
    assert report["margin"] == pytest.approx(stats.t.ppf(0.975, 3) * stats.sem(totals))
    assert sum(report["actions"].values()) == 80
    assert "crashes" not in report


def test_crashes_are_counted(butfor):
    report = butfor.json("evaluate highway --agent reckless --seed 7 --episodes 1")
    assert (report["failures"], report["mean_steps"]) == (1, 16)


@pytest.mark.parametrize("flags", ["leak=2.5", "tank.toml", "other.toml --env-option 'leak = 2.5'"])
def test_options_reach_the_environment(butfor, flags):
    Path("tank.toml").write_bytes(b"\xef\xbb\xbf# From Notepad\r\nleak = 2.5\r\n")
    Path("other.toml").write_text("leak = 9")
    report = butfor.json(f"evaluate {TANK} --episodes 1 --env-option {flags}")
    assert report["mean_return"] == pytest.approx(tank_returns([0], leak=2.5)[0])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("taxi --episodes 0", "from 1 to"),
        ("taxi --env-option rain=1", "'rain'"),
        ("taxi --env-option is_rainy", "KEY=VALUE"),
        ("taxi --env-option none.toml", "none.toml: No such file"),
        ("FrozenLake-v1 --env-option is_slippery=no", "true or false, not 'no'"),
        ("highway --env-option observation.absolute=off", "true or false, not 'off'"),
        ("highway --env-option lane_count=3", "Did you mean lanes_count?"),
        ("nowhere:Tank-v0", "folder that holds it"),
        (f"{DICE} fault=raise", "step 3 of seed 0 (RuntimeError: the belt snapped)"),
        (f"{DICE} fault=reset", "no power"),
        (f"{DICE} fault=nan", "NaN"),
        (f"{DICE} fault=shape", "gave 9 numbers"),
        (f"{DICE} space=image", "limit is 1,000,000"),
        (f"{DICE} space=text", "Text observations"),
        (f"{DICE} space=wide", "limit is 1,000"),
        (f"{TANK} --describe toys:Tank", "subclass of butfor.Description"),
        (f"{TANK} --describe toys:NeedsArguments", "no arguments"),
    ],
)
def test_a_mistake_gets_one_line(butfor, line, words):
    assert words in butfor.refusal(f"evaluate {line}")


def test_a_descriptions_failure_is_not_blamed_on_the_environment(butfor):
    message = butfor.refusal(f"check {TANK} --describe toys:BrokenRegions --effort 0.02")
    assert "BrokenRegions.regions failed (ZeroDivisionError" in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("title = Tank", "line 1"),
        ('action = ["a", "b"]', "Did you mean actions?"),
        ('actions = ["a"]', "names 1 actions, but the environment has 2"),
        ('features = ["a", "b", "c"]', "[[features]]"),
        ('features = [{name = "a"}]', "lists 1 features, but an observation has 3"),
        ('features = [{name = "a"}, {name = "a"}, {name = "c"}]', "2 features are named a"),
        ('features = [{name = "a", range = [1]}]', "feature 1: range must be a list of 2"),
        ('features = [{name = "a", range = [5, 1]}, {name = "b"}, {name = "c"}]', "swap them"),
        ('features = [{name = "a", region = [50, 50, 10, 10]}]', "not a width and height"),
    ],
)
def test_a_wrong_description_gets_one_line(butfor, text, words):
    Path("tank.toml").write_text(text)
    assert words in butfor.refusal(f"evaluate {TANK} --describe tank.toml")


def test_check_passes_a_good_agent(butfor):
    report = butfor("check taxi --effort 0.02")
    assert "passenger: R, G, Y, B, aboard" in report
    assert report.startswith("No mistake was found")


def test_check_finds_a_constant_policy_no_better_than_constant_actions(butfor):
    report = butfor("check toys:Tank-v0 --agent toys:always_0 --effort 0.02")
    assert "It always takes one action" in report
    assert re.search("It (does worse|is not clearly better) than", report)


def test_check_never_passes_by_a_mistyped_rule_or_an_error(butfor):
    assert "never had the key" in butfor.refusal(
        f"check {TANK} --fails-when info:oops --effort 0.02"
    )
    assert "the belt snapped" in butfor.refusal(f"check {DICE} fault=raise --effort 0.02")


@needs_zoo
@pytest.mark.parametrize(
    "folder",
    sorted(file.parent for file in ZOO.glob("*/*/expected.npz")),
    ids=lambda f: f.parent.name + f.name,
)
def test_a_zoo_agent_acts_as_the_library_does(butfor, folder):
    name, expected = folder.name.removesuffix("_1"), np.load(folder / "expected.npz")
    # One observation for each action, since an agent without its statistics repeats one.
    actions = expected["actions"]
    for place in np.unique(np.sign(actions) if actions.ndim > 1 else actions, return_index=True)[1]:
        state = ",".join(map(str, expected["observations"][place].tolist()))
        report = butfor.json(f"explain {name} --agent {folder / name}.zip --state {state}")
        np.testing.assert_allclose(report["action"], actions[place], atol=1e-5)


@needs_zoo
def test_statistics_are_found_named_missed_or_turned_off(butfor):
    folder = ZOO / "ppo/MountainCar-v0_1"
    shutil.copy(folder / "MountainCar-v0.zip", "alone.zip")
    beside, alone = (
        f"MountainCar-v0 --agent {folder}/MountainCar-v0.zip",
        "MountainCar-v0 --agent alone.zip",
    )
    named = f"{alone} --normalize {folder}/MountainCar-v0/vecnormalize.pkl"
    for line, listed in ((beside, -104.2), (named, -104.2), (f"{beside} --normalize None", -200)):
        mean = butfor.json(f"evaluate {line} --episodes 10")["mean_return"]
        assert mean == pytest.approx(listed, rel=0.03)
    assert "It was trained on normalised observations" in butfor(f"check {alone} --episodes 2")


@pytest.mark.parametrize(("flag", "expected"), [("", None), ("--normalize none", False)])
def test_statistics_are_looked_for_unless_turned_off(butfor, monkeypatch, flag, expected):
    requests = []
    monkeypatch.setattr("butfor.gui.app.watch_request", lambda request, _: requests.append(request))
    butfor(f"CartPole-v1 --agent ppo.zip {flag}")
    assert requests[0].agent.normalize is expected
