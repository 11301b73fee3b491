"""`butfor evaluate --vary` and `butfor.evaluate`."""

import csv
import json
import random
import shutil
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import sweep_toys
from diagnosis import ferries
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sweep_toys import BAD, FAIR, GOOD, Drift, linear, plain_returns, save_linear, save_run, steer

from butfor.commands import main
from butfor.core.analysis.intervals import paired_difference
from butfor.core.analysis.sweep.api import evaluate
from butfor.core.analysis.sweep.settings import attributes_of, options_of
from butfor.core.environments.spec import spec_for

DRIFT = "evaluate sweep_toys:Drift-v0 --agent sweep_toys:steer"
POLE = "evaluate CartPole-v1 --env-option max_episode_steps=100"
RUN = FAIR, GOOD, GOOD, BAD, BAD
cart_pole = partial(gym.make, "CartPole-v1", max_episode_steps=100)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return save_run(tmp_path_factory.mktemp("sweep") / "run", RUN)


def gate(butfor, line):
    status = main(line.split())
    return status, butfor.printed()[1]


def returns(report):
    return [variant["returns"] for variant in report["variants"]]


@pytest.mark.parametrize("jobs", [1, 2])
def test_checkpoints_earn_what_they_do_in_plain_gymnasium(butfor, run, jobs):
    report = butfor.json(f"{POLE} --vary agent={run} --seed 7 --jobs {jobs}")
    assert returns(report) == [plain_returns(cart_pole, linear(one), range(7, 27)) for one in RUN]
    assert report["text"].startswith("It collapsed between 15,000 and 20,000 steps; keep 15,000")
    fresh = plain_returns(cart_pole, linear(BAD), range(27, 47))
    assert returns(report["confirmation"])[0] == fresh
    assert report["confirmation"]["confirmed"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_grid_of_an_option_and_an_attribute_with_global_luck(butfor, jobs):
    def make(wind, effort):
        env = Drift(wind)
        env.effort = effort
        return env

    line = f"{DRIFT} --vary option.wind=0.1,0.6 --vary attribute.effort=0,0.5 --jobs {jobs}"
    report = butfor.json(f"{line} --episodes 6")
    grid = [partial(make, wind, effort) for wind in (0.1, 0.6) for effort in (0, 0.5)]
    assert returns(report) == [plain_returns(one, steer, range(6)) for one in grid]
    first, *_, last = report["variants"]
    assert last["label"] == "wind=0.6, effort=0.5"
    assert last["difference"] == pytest.approx(last["mean_return"] - first["mean_return"])
    assert sum(last["reward_terms"].values()) == pytest.approx(last["mean_return"])


def test_a_collapse_is_described_and_linked(run):
    found = evaluate(None, cart_pole(), vary={"agent": run}, jobs=1)
    attention, link = found.found.change.attention, found.found.change.link
    assert attention["cart position"][1] > 0.2 > attention["cart position"][0]
    assert attention["pole angle"][1] == 0 < attention["pole angle"][0]
    assert "What it attends to: " in found.text()
    env, good, bad = cart_pole(), linear(GOOD), linear(BAD)
    observation = env.reset(seed=link.seed)[0]
    for _ in range(link.step):
        assert good(observation) == bad(observation)
        observation = env.step(good(observation))[0]
    assert good(observation) != bad(observation)


@pytest.mark.parametrize(
    ("order", "words"),
    [
        ((0, 1, 3, 2), "It collapsed between 2 and 3 steps, and had recovered by 4; keep 4"),
        ((3, 0, 1, 2), "and no collapse was shown; keep 4"),
        ((0, 0), "The agents do not differ here"),
    ],
)
def test_other_courses_of_training(butfor, order, words):
    for steps, place in enumerate(order, 1):
        save_linear(f"{steps}.zip", RUN[place], steps)
    assert words in butfor(f"{POLE} --vary agent=*.zip --jobs 1").splitlines()[0]


def test_each_checkpoint_has_its_own_statistics(butfor):
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    wanted = []
    for steps, shift in (1, 0.0), (2, 0.3):
        save_linear(f"model_{steps}_steps.zip", GOOD, steps, normalized=True)
        env = VecNormalize(make_vec_env("CartPole-v1"))
        env.obs_rms.mean[2] = shift
        env.save(f"model_vecnormalize_{steps}_steps.pkl")
        policy = lambda seen, env=env: linear(GOOD)(env.normalize_obs(seen))  # noqa: E731
        wanted.append(plain_returns(cart_pole, policy, range(4)))
    assert wanted[0] != wanted[1]
    assert returns(butfor.json(f"{POLE} --vary agent=. --episodes 4 --jobs 1")) == wanted


def test_an_agent_against_itself_shows_nothing(butfor, run):
    agent = run / "model_5000_steps.zip"
    report = butfor.json(f"{POLE} --vary agent={agent},{agent} --sample --max-drop 0 --jobs 1")
    assert [(one["difference"], one["interval"]) for one in report["variants"]] == [(0, [0, 0])] * 2
    assert report["variants"][1]["changes_nothing"]
    assert report["confirmation"] is report["collapse"] is None


def test_an_attribute_s_range(butfor, run):
    line = f"{POLE} --agent {run}/model_10000_steps.zip --vary attribute.force_mag=10,20,5,0.1,0"
    assert butfor(f"{line} --jobs 1").startswith(
        "It holds from force_mag = 5 to 20, and fails at 0 and 0.1."
    )


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        (
            "attribute.force_mag=0,0.1,10,20",
            "It holds from force_mag = 10 to 20, and fails at 0",
        ),
        ("attribute.force_mag=0,20", "Of these, it does best at force_mag = 20, and fails at 0."),
        ("noise=50,60", "It does badly to begin with"),
        ("delay=30", "It holds only at a delay of 0 steps, and fails at 30."),
    ],
)
def test_it_never_holds_where_it_is_broken_because_that_came_first(butfor, run, vary, words):
    said = butfor(f"{POLE} --agent {run}/model_10000_steps.zip --vary {vary} --jobs 1")
    assert said.startswith(words)


def test_earning_more_by_failing_is_not_called_better():
    agents = {"pilot": ferries.pilot, "wreck": ferries.to_the_reef}
    found = evaluate(None, ferries.Costly, vary={"agent": agents}, fails_when="reward<-1.2", jobs=1)
    assert found.text().startswith("wreck earns more than pilot, but fails more often.")
    assert "more failures with wreck" in found.doubts(1)[0]
    assert found.found.confirmation is None


def test_an_option_may_be_an_array():
    def make(winds):
        return Drift(winds.mean())

    winds = [np.linspace(0, top, 50) for top in (0.2, 1.2)]
    found = evaluate(steer, make, 4, vary={"option.winds": winds}, jobs=1).to_dict()
    assert [one["label"] for one in found["variants"]] == ["winds=value 1", "winds=value 2"]
    assert returns(found) == [plain_returns(partial(make, one), steer, range(4)) for one in winds]


def test_delay_is_that_of_a_plain_loop(butfor):
    def late(seed):
        seen = []

        def policy(observation):
            seen.append(observation)
            return steer(seen[max(0, len(seen) - 3)])

        return plain_returns(Drift, policy, [seed])[0]

    report = butfor.json(f"{DRIFT} --vary delay=0,2 --episodes 5 --jobs 1")
    assert returns(report) == [plain_returns(Drift, steer, range(5)), list(map(late, range(5)))]


def test_an_agent_with_memory_remembers_what_it_was_shown():
    def smoothing(observation, state):
        mean = observation[0] + (0 if state is None else 0.5 * state[0])
        return int(mean < 0), np.array([mean])

    def late(seed):
        seen, state = [], [None]

        def policy(observation):
            seen.append(observation)
            action, state[0] = smoothing(seen[max(0, len(seen) - 2)], state[0])
            return action

        return plain_returns(Drift, policy, [seed])[0]

    found = evaluate(smoothing, Drift(), 4, vary="delay=0,1", jobs=1)
    assert found.variants[1]["returns"] == list(map(late, range(4)))


def test_hiding_finds_the_input_that_matters(butfor):
    report = butfor.json(f"{DRIFT} --vary hide=all --visited 100 --jobs 1")
    plain, place, decoy = returns(report)
    assert plain == decoy == plain_returns(Drift, steer, range(20)) != place
    needed, spare = (one["values"]["hide"] for one in report["variants"][1:])
    assert report["text"].startswith(f"It needs {needed}; no need was shown for {spare}.")


def test_noise_is_in_visited_standard_deviations():
    decoys = []

    def watching(observation):
        decoys.append(observation[1])
        return steer(observation)

    evaluate(watching, Drift(), 60, vary={"noise": [3, 3]}, jobs=1)
    assert np.std(decoys[-900:]) == pytest.approx(10**0.5 * 0.31, rel=0.1)


def test_a_shared_holder_is_left_as_it_was():
    state = random.getstate()
    found = evaluate(
        steer, "sweep_toys:Drift-v0", 3, vary={"attribute.settings.push": [1, 0]}, jobs=1
    )
    assert random.getstate() == state
    assert sweep_toys.SHARED.push == 1
    first, second = returns(found.to_dict())
    assert first == plain_returns(Drift, steer, range(3)) != second


def test_settings_are_listed_without_the_state():
    spec = spec_for("sweep_toys:Drift-v0", {"wind": 0.2})
    world = spec.start().world
    world.reset(0)
    assert options_of(spec, world) == {
        "breaks": False,
        "length": 15,
        "max_episode_steps": None,
        "wind": 0.2,
    }
    assert set(attributes_of(world.base)) == {
        "effort",
        "gust",
        "length",
        "settings.push",
        "unused",
        "wind",
    }


def test_what_changes_nothing_is_pointed_out(butfor):
    line = f"{DRIFT} --episodes 3 --jobs 1 --vary"
    assert butfor(f"{line} attribute.unused=1,2").startswith("Varying unused changed nothing")
    assert "Only its pay changes" in butfor(f"{line} attribute.effort=0,1")
    assert "wind=0.3 changed nothing" in butfor(f"{line} attribute.wind=0.3,1,0.3")
    assert "keeps its old value: gust" in butfor.warnings[0]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("option.wnd=0,1", "Did you mean wind?"),
        ("option.effort=0,1", "vary attribute.effort"),
        ("attribute.efort=0,1", "Did you mean effort?"),
        ("attribute.effort=0,much", "cannot be 'much'"),
        ("attribute.step=0,1", "is a method"),
        ("nose=0,1", "Did you mean noise?"),
        ("wind=0,1", "write option.wind or attribute.wind"),
        ("hide=zzz", "no feature or group zzz"),
        ("noise=0,-1", "0 or more"),
        ("delay=0,1.5", "whole number"),
        ("attribute.effort=1", "at least two values"),
        ("attribute.place=0,1", "reset() sets place for each episode"),
        ("delay=0,,1", "no empty one"),
        ("delay=0,1 --vary delay=2,3", "varied twice"),
        ("delay=0,1 --vary noise=0,1 --vary hide=all", "two for a grid"),
        ("delay=0,1 -o out.txt", "must end in"),
        ("agent=none*.zip", "There is no agent in"),
    ],
)
def test_a_mistake_gets_one_line(butfor, flags, words):
    assert words in butfor.refusal(f"{DRIFT} --visited 20 --vary {flags}")


def test_gates(butfor):
    line = f"{DRIFT} --episodes 4 --jobs 1 --vary attribute.effort=0,1"  # it costs 15
    assert gate(butfor, f"{line} --max-drop 15.1") == (0, "")
    assert gate(butfor, f"{line} --max-drop 14.9")[0] == 1
    assert gate(butfor, f"{line} --min-return -10") == (0, "")
    assert gate(butfor, f"{line} --min-return 0")[0] == 1
    assert gate(butfor, f"{DRIFT} --min-return 0") == (0, "")
    assert gate(butfor, f"{DRIFT} --min-return 15")[0] == 1
    assert "Add --vary" in butfor.refusal(f"{DRIFT} --max-drop 1")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--env-option wind=0 --min-return -99", "one and the same episode"),
        ("--env-option wind=0 --vary delay=0,1 --max-drop 99", "one and the same episode"),
        ("--vary option.breaks=false,true --max-drop 99", "breaks=true could not be played"),
        ("--vary option.length=15,-1 --max-drop 1e9", "length=-1 could not be played"),
        ("--env-option length=-1 --min-return=-1e9", "short of its end"),
    ],
)
def test_a_gate_never_passes_by_accident(butfor, monkeypatch, flags, words):
    monkeypatch.setattr("butfor.core.environments.world.MAX_EPISODE_STEPS", 50)
    status, errors = gate(butfor, f"{DRIFT} --episodes 3 --jobs 1 {flags}")
    assert status == 1
    assert words in errors


def test_a_damaged_checkpoint_is_reported_and_the_rest_go_on(butfor, run):
    first = shutil.copytree(run, "run") / Path("model_5000_steps.zip")
    first.write_bytes(first.read_bytes()[:2000])
    report = butfor.json(line := f"{POLE} --vary agent=run --episodes 4 --jobs 1")
    assert returns(report) == [plain_returns(cart_pole, linear(one), range(4)) for one in RUN[1:]]
    assert "damaged" in report["skipped"][0]["error"]
    assert gate(butfor, f"{line} --max-drop 1000")[0] == 1


def test_a_variant_that_kills_its_job_is_reported_and_the_rest_go_on():
    found = evaluate(steer, "sweep_toys:Drift-v0", 1, vary={"option.breaks": [0, 2, False]}, jobs=2)
    assert returns(found.to_dict()) == [plain_returns(Drift, steer, [0])] * 2
    assert "died" in found.to_dict()["skipped"][0]["error"]


def test_files(butfor, run):
    line = f"{POLE} --vary agent={run} --episodes 3 --jobs 1"
    found = evaluate(
        None, "CartPole-v1", 3, vary={"agent": run}, jobs=1, env_options={"max_episode_steps": 100}
    )
    for name in "out.html", "out.svg", "out.json", "out.csv":
        found.save(name)
        assert str(run.parent) not in Path(name).read_text("utf-8")
    assert json.loads(Path("out.json").read_text()) == butfor.json(line)
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["return"]) for row in rows] == np.ravel(returns(found.to_dict())).tolist()
    assert "Mean return" in Path("out.svg").read_text("utf-8")
    assert "already exists" in butfor.refusal(f"{line} -o out.csv")
    assert "Reward terms" in butfor(f"{DRIFT} -o out.csv --force")
    assert Path("out.csv").read_text("utf-8-sig").startswith("seed,return,steps")


@pytest.mark.parametrize(
    ("draw", "mean", "count", "least"),
    [
        (lambda random, size: random.normal(3, 2, size), 3, 5, 0.94),
        (lambda random, size: random.normal(3, 2, size), 3, 20, 0.94),
        (lambda random, size: random.exponential(1, size), 1, 20, 0.94),
        (lambda random, size: -400 * (random.random(size) < 0.2), -80, 20, 0.94),
        (lambda random, size: -400 * (random.random(size) < 0.08), -32, 50, 0.94),
    ],
)
def test_intervals_cover_the_true_difference(draw, mean, count, least):
    random, covered = np.random.default_rng(0), []
    for gaps in draw(random, (2000, count)):
        luck = random.normal(0, 100, count)  # what the seed does to both
        _, low, high = paired_difference(luck + gaps, luck)
        covered.append(low <= mean <= high)
    assert least <= np.mean(covered) <= 0.995


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 500), min_size=1, max_size=10))
def test_with_no_skew_the_interval_is_student_s(halves):
    gaps = 7.0 + np.array([*halves, *(-one for one in halves)])
    expected = stats.ttest_rel(gaps, 0 * gaps).confidence_interval()
    assert paired_difference(gaps, 0 * gaps)[1:] == pytest.approx(tuple(expected), abs=1e-6)
