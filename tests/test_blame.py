import json
import shutil
from functools import cache
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from beam import Beam, always_right
from hypothesis import given, settings
from hypothesis import strategies as st

import butfor
from butfor.commands import main
from butfor.core.analysis.blame.investigation import Investigation
from butfor.core.analysis.loops import Loop, find_loop
from butfor.core.environments.spec import EnvSpec
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare
from butfor.resources import driver_files

quick = settings(max_examples=12, deadline=None, derandomize=True)


class Ledge(gym.Env):
    """Walk along a ledge. A wide step gains 1 but may slip; a careful one gains less."""

    observation_space = gym.spaces.Box(0, 3, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, slips=(0.1, 0.1), obeys_seed=True):
        self.slips, self.obeys_seed = slips, obeys_seed

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed if self.obeys_seed else None)
        self.place = 0
        self.wobble = self.np_random.random() / 10
        return np.float32([self.wobble]), {}

    def step(self, action):
        self.place += 1
        fell = self.np_random.random() < self.slips[action]
        seen = np.float32([self.place * 0.9 + self.wobble])
        return seen, -10.0 * fell, fell or self.place == 3, False, {"fell": fell}


def ready(name, agent=None, temperature=None, **options):
    spec = EnvSpec(name, options)
    simulator = spec.start()
    return prepare(Request.of(spec, agent, temperature=temperature), simulator), simulator


@cache
def solved(name):
    setup, _ = ready(name)
    return setup.agent.scores(np.arange(float(gym.make(name).observation_space.n))[:, None])


def plain(env, act, seed, step=0, instead=()):
    """An episode in plain Gymnasium, with some actions replaced."""
    observation, _ = env.reset(seed=seed)
    steps = []
    while not (steps and any(steps[-1][3:])) and len(steps) < 400:
        place = len(steps) - step
        action = instead[place] if 0 <= place < len(instead) else act(observation)
        after, *rest, _ = env.step(action)
        steps.append((observation, action, *rest))
        observation = after
    return steps


def latest_rescue(env, act, seed, holds, past, failed):
    """The definition, by brute force: the step and the shortest hold."""
    steps = plain(env, act, seed)
    for step in reversed(range(len(steps))):
        for hold in holds:
            for action in set(range(env.action_space.n)) - {steps[step][1]}:
                other = plain(env, act, seed, step, [action] * hold)
                if len(other) > len(steps) + past or not failed(other):
                    return step, hold
    return None


def balancing_until(position):
    def act(seen):
        return 1 if seen[0] > position and seen[2] > -1 else int(seen[2] + 0.5 * seen[3] > 0)

    return act


def test_the_last_chance_is_that_of_brute_force_where_steps_are_short():
    act, env = balancing_until(0.1), gym.make("CartPole-v1", max_episode_steps=150)
    found = butfor.blame(act, env, 4)
    chance, holds = found.last_chance, [1, 2, 3, 4, 8, 16, 32, 64]
    assert (found.verdict, found.failure) == ("decision", "Dropped the pole")
    assert (chance.step, len(chance.instead)) == latest_rescue(
        env, act, 4, holds, 50, lambda steps: steps[-1][3]
    )
    rescued = plain(env, act, 4, chance.step, chance.instead)
    assert (chance.last_step, chance.fails_later) == (len(rescued) - 1, rescued[-1][3])


def test_a_crash_is_blamed_on_an_earlier_step_and_its_rescue_replays():
    setup, simulator = ready("highway", "reckless")
    found = Investigation(setup, simulator, 40).answer()
    assert found.sentences[0] == "Crashed into car C at step 8."
    assert found.sentences[1].startswith("The last chance was step 7: it kept its")
    assert found.sentences[1].endswith("and Slower would have finished safely.")
    assert not any(trial.rescued for trial in found.trials if trial.step == 8)
    assert len([trial for trial in found.trials if trial.step == 8]) == 4
    env, chance = gym.make("highway-fast-v0"), found.last_chance
    steps = plain(env, lambda seen: setup.agent.act([seen])[0], 40, chance.step, chance.instead)
    assert not env.unwrapped.vehicle.crashed
    assert sum(step[2] for step in steps) == pytest.approx(chance.total)
    assert found.regret[7].value >= chance.total - found.total - 1e-9


@quick
@given(st.sampled_from(["Taxi-v4", "CliffWalking-v1"]), st.integers(0, 999), st.randoms())
def test_one_wrong_entry_in_a_table_is_named(name, seed, random):
    env, table = gym.make(name, max_episode_steps=100), solved(name).argmax(axis=1)
    path = [step[0] for step in plain(env, table.__getitem__, seed)]
    while True:
        step, wrong = random.randrange(len(path)), table.copy()
        wrong[path[step]] = random.randrange(env.action_space.n)
        steps = plain(env, wrong.__getitem__, seed)
        if not steps[-1][3] or min(step[2] for step in steps) <= -100:
            break
    found = butfor.blame(np.eye(env.action_space.n)[wrong], env, seed)
    assert (found.verdict, found.last_chance.step) == ("decision", step)
    assert plain(env, wrong.__getitem__, seed, step, found.last_chance.instead)[-1][3]


def values_by_recursion(model, chances):
    @cache
    def q(state, action, left):
        return sum(
            p * (r + (0 if end else v(to, left - 1))) for p, to, r, end in model[state][action]
        )

    @cache
    def v(state, left):
        return left and sum(p * q(state, a, left) for a, p in enumerate(chances[state]) if p)

    return q, v


@quick
@given(st.integers(0, 999), st.sampled_from([0.0, 0.5]))
def test_exact_regret_and_luck_are_those_of_the_definition(seed, temperature):
    env = gym.make("FrozenLake-v1", max_episode_steps=30)
    scores = solved("FrozenLake-v1") + np.random.default_rng(seed).normal(0, 0.1, (16, 4))
    chances = np.exp(scores / temperature) if temperature else np.eye(4)[scores.argmax(axis=1)]
    q, v = values_by_recursion(env.unwrapped.P, chances / chances.sum(axis=1, keepdims=True))
    setup, simulator = ready("FrozenLake-v1", scores, temperature, max_episode_steps=30)
    investigation = Investigation(setup, simulator, seed)
    found = investigation.answer().to_dict()
    steps = plain(env, None, seed, 0, investigation.episode.actions)
    for index, (state, action, reward, *_) in enumerate(steps):
        left = 30 - index
        best, taken = max(q(state, a, left) for a in range(4)), q(state, action, left)
        after = v(steps[index + 1][0], left - 1) if index + 1 < len(steps) else 0
        assert found["regret"][index] == pytest.approx(best - taken, abs=1e-9)
        assert found["luck"][index] == pytest.approx(reward + after - taken, abs=1e-9)
    assert v(0, 30) + sum(found["luck"]) + sum(found["draws"]) == pytest.approx(found["return"])


@pytest.mark.parametrize(
    ("name", "options"),
    [("blackjack", {}), ("FrozenLake-v1", {}), ("FrozenLake-v1", {"map_name": "8x8"})],
)
def test_an_optimal_agent_only_ever_has_bad_luck(name, options):
    setup, simulator = ready(name, **options)
    found = [Investigation(setup, simulator, seed).answer() for seed in range(25)]
    assert {blame.verdict for blame in found} == {"luck", "no failure"}
    assert not any(blame.last_chance for blame in found)
    assert all("bad luck" in str(blame) for blame in found if blame.failed)


def test_a_bad_hit_is_a_decision_and_a_hopeless_agent_is_not_unlucky():
    env = gym.make("Blackjack-v1")
    seed = next(s for s in range(99) if env.reset(seed=s)[0] == (20, 10, 0))
    found = butfor.blame(lambda seen: int(seen[0] < 21), "blackjack", seed)
    assert (found.verdict, found.worst.better) == ("decision", (0,))
    assert butfor.blame(lambda seen: 3, "FrozenLake-v1", 0).verdict != "luck"


@pytest.mark.parametrize(
    ("options", "value"),
    [({}, 1.0), ({"sab": False}, 0.9028), ({"sab": False, "natural": True}, 1.5 * 0.9028)],
)
def test_a_natural_is_told_from_another_soft_21(options, value):
    env = gym.make("Blackjack-v1", **options)
    seed = next(s for s in range(9999) if env.reset(seed=s)[0] == (21, 6, 1))
    assert butfor.blame("optimal", env, seed).expected.value == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize(
    ("slips", "verdict"), [((0.1, 0.1), "luck"), ((0.5, 0.0), "decision"), ((1, 1), "not found")]
)
def test_without_a_table_paired_runs_tell_decision_from_luck(slips, verdict):
    env = Ledge(slips)
    seed = next(s for s in range(99) if plain(env, lambda seen: 0, s)[-1][2] < 0)
    found = butfor.blame(lambda seen: 0, env, seed, fails_when="info:fell")
    assert found.verdict == verdict
    true_regret = 10 * (slips[0] - slips[1]) * (1 - slips[0]) ** 2
    assert abs(found.regret[0].value - true_regret) <= 1.5 * found.regret[0].margin + 1e-9


class Falling(butfor.Description):
    def failed(self, env):
        return env.place == 1 and "Slipped"


@pytest.mark.parametrize(
    ("keywords", "failure"),
    [
        ({"fails_when": " Terminated"}, "Terminated"),
        ({"fails_when": "truncated"}, ""),
        ({"fails_when": "return < -5"}, "Ended with a return below -5"),
        ({"fails_when": "return<-10"}, ""),
        ({"fails_when": "reward<0"}, "Got a reward below 0"),
        ({"fails_when": "info:fell=false"}, ""),
        ({"description": Falling}, "Slipped"),
    ],
)
def test_the_user_says_what_failing_is(keywords, failure):
    assert butfor.blame(lambda seen: 0, Ledge((1, 1)), 0, **keywords).failure == failure


def test_if_nobody_says_it_goes_by_the_return():
    found = butfor.blame(lambda seen: int(seen[0] > 0.5), Ledge((1, 0)), 0)
    assert (found.failed, found.verdict, found.worst.step) == (False, "no failure", 0)
    assert "No failure is defined" in str(found)


@pytest.mark.parametrize("rule", ["crash", "return<many", "info:"])
def test_a_rule_that_makes_no_sense_is_refused(rule):
    with pytest.raises(butfor.ButforError, match=rule):
        butfor.blame(lambda seen: 0, Ledge(), 0, fails_when=rule)


def test_an_environment_that_ignores_its_seed_is_given_one():
    worlds = (Ledge(obeys_seed=False) for _ in range(2))
    first, second = (
        butfor.blame(lambda seen: 0, one, 0, fails_when="terminated") for one in worlds
    )
    assert first.failed
    assert first.to_dict() == second.to_dict()


def test_a_continuous_rescue_replays():
    def act(seen):
        return np.float32([np.sign(seen[1])])

    env = gym.make("MountainCarContinuous-v0", max_episode_steps=80)
    found = butfor.blame(act, env, 0)
    chance = found.last_chance
    assert (found.failure, found.verdict) == ("Ran out of time", "decision")
    assert plain(env, act, 0, chance.step, np.float32(chance.instead))[-1][3]
    assert "Push " in found.sentences[1]


def test_a_cancelled_investigation_goes_on_to_the_same_answer():
    setup, simulator = ready("taxi", "reckless")
    whole = Investigation(setup, simulator, 0).answer()
    halting = Investigation(setup, simulator, 0)
    for patience in range(50, 10_000, 150):
        if any(b and b.finished for b, _ in zip(halting.run(), range(patience), strict=False)):
            break
    assert patience > 300
    assert halting.found.to_dict() == whole.to_dict()


@pytest.mark.parametrize(
    ("cells", "loop"),
    [
        ([0, 1, 2, 3] + [2, 3] * 9, Loop(2, 3, stall=False)),
        ([5, 1] + [2] * 20, Loop(2, 2, stall=True)),
        ([0, 1, 0, *range(2, 20)], None),
    ],
)
def test_loops_and_stalls_are_found_whatever_the_clock_says(cells, loop):
    rows = np.c_[cells, np.linspace(1, 0, len(cells))]
    assert find_loop(rows, rows) == loop


def test_the_command_prints_what_the_function_returns(capsys):
    found = butfor.blame("reckless", "taxi", 1)
    assert main(["blame", "taxi", "--agent", "reckless", "--seed", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == found.to_dict()
    assert main(["blame", "taxi", "--agent", "reckless", "--seed", "1"]) == 0
    assert capsys.readouterr().out == f"{found}\n"
    assert found.last_chance.step == found.loop.start < 10
    assert found.sentences[0] in found._repr_html_()


def test_blame_of_a_recording_is_that_of_its_seed_and_is_kept(tmp_path, capsys):
    table, file = tmp_path / "left.npy", tmp_path / "lake.butfor"
    np.save(table, solved("FrozenLake-v1")[:, [1, 0, 2, 3]])
    request = ["FrozenLake-v1", "--agent", str(table)]
    assert main(["record", *request, "--episodes=2", "--explain=none", "-o", str(file)]) == 0
    assert main(["blame", str(file)]) == 2
    assert "--episode 0 to 1" in capsys.readouterr().err
    assert main(["blame", str(file), "--episode=1"]) == 2
    assert "Choose that agent's file" in capsys.readouterr().err
    reports = []
    for words in (
        [*request, "--seed=1"],
        [file, "--episode=1", *request[1:]],
        [file, "--episode=1"],
    ):
        assert main(["blame", *map(str, words), "--json"]) == 0
        reports.append(json.loads(capsys.readouterr().out))
    assert reports[0]["failed"]
    assert reports[0] == reports[1] == reports[2]


def test_a_version_1_recording_can_be_blamed_and_stays_whole(tmp_path, capsys):
    old = next(Path(__file__).parent.rglob("version-1-release.butfor"))
    file = shutil.copy(old, tmp_path)

    def contents():
        with butfor.read_recording(file) as run:
            return [(step.action, step.notes, step.result is None) for step in run]

    before = contents()
    assert main(["blame", file, "--episode=0", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["steps"] > 0
    assert contents() == before


@pytest.mark.parametrize("shake", [0.0, 0.02])  # with 0 it still draws numbers, to no effect
def test_a_reward_that_prefers_the_failure_is_named(shake):
    def gives_up(observation):
        return int(observation[0] > 0.2)

    def blamed(pay):
        world = Beam(shake=shake, pay=pay, length=5)
        return butfor.blame(gives_up, world, fails_when="terminated")

    costly, paid = blamed(-1), blamed(1)
    less = costly.total - costly.last_chance.total
    assert f"The reward prefers the failure: the rescue returns {less:g} less" in str(costly)
    luck = ("bad luck" if shake else "luck") in str(costly)
    assert (costly.verdict, luck, "hindsight" in str(costly)) == ("decision", False, False)
    assert "prefers" not in str(paid)


def test_lost_most_needs_every_step_measured_and_one_ahead(monkeypatch):
    class Wages(Beam):
        def step(self, action):
            observation, _, _, over, info = super().step(2)
            return observation, float(action == 0) * (1 + self.pay * self.steps), False, over, info

    def said(rise, length):
        return str(butfor.blame(always_right, Wages(shake=0, pay=rise, length=length)))

    assert "It lost most at step 3" in said(1, 4)
    assert "most" not in said(0, 4)
    monkeypatch.setattr("butfor.core.analysis.blame.investigation._POOR_EPISODE_SECONDS", 1)
    assert "It lost return at step" in said(1, 30)


def test_a_stored_blame_is_kept_and_no_flag_is_ignored(tmp_path, capsys):
    path = str(tmp_path / "hand.butfor")
    assert main(["record", "blackjack", "--seed=1", "--explain=none", "-o", path]) == 0
    assert main(["blame", path]) == 0
    before = Path(path).read_bytes()
    capsys.readouterr()
    for flag, status, said in (
        ("--fails-when=return<5", 0, "add --force"),
        ("--thorough", 0, "add --force"),
        ("--agent=missing.zip", 2, "no such file"),
        ("--agent=reckless", 2, "not the agent that was recorded"),
        ("--temperature=1", 2, "--temperature does not apply"),
        ("--frame-stack=2", 2, "--frame-stack does not apply"),
        ("--env-option=natural=true", 2, "differs from what was recorded"),
    ):
        assert (main(["blame", path, flag]), said in capsys.readouterr().err) == (status, True)
    assert main(["export", path, "-o", f"{path}.csv", "--agent=missing.zip"]) == 2
    assert Path(path).read_bytes() == before
    assert main(["blame", path, "--fails-when=return<5", "--force"]) == 0
    with butfor.read_recording(path) as run:
        assert "below 5" in run.blame().failure


def test_training_replaces_neither_of_its_files(tmp_path, capsys):
    (visited := tmp_path / driver_files("careful")[1]).write_text("mine")
    assert main(["train", "highway", "--agent=careful", "-o", str(tmp_path)]) == 2
    assert (visited.read_text(), "already exists" in capsys.readouterr().err) == ("mine", True)
