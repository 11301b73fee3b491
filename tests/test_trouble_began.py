"""Where the trouble began, the search that skips, and what a rescue gains."""

import json
from collections import deque
from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import butfor
from butfor.core.analysis.blame.investigation import Investigation
from butfor.core.environments.spec import spec_for
from butfor.core.present.charts import Lines
from butfor.core.recording import codec
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import prepare


class Trip(gym.Env):
    """Action 1 at step `fork` leaves the spare tyre behind. A puncture may come at the very end."""

    observation_space, action_space = gym.spaces.Box(0, 99, (2,)), gym.spaces.Discrete(2)

    def __init__(self, fork=10, length=40, risk=0.9, spare=1.0):
        self.fork, self.length, self.risk, self.first_spare = fork, length, risk, spare

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.now, self.spare = 0, self.first_spare
        return np.float32([0, 0]), {}

    def step(self, action):
        weather = self.np_random.random()
        if self.now == self.fork and action == 1:
            self.spare = 0.0
        self.now += 1
        stranded = self.now == self.length and not self.spare and weather < self.risk
        arrived = self.now == self.length and not stranded
        toll, prize = -0.25 * self.spare, 50.0 * arrived
        return np.float32([self.now, weather]), toll + prize, stranded, arrived, {}


def careless(fork):
    """It errs only in the very weather of the episode, so fresh luck before the fork saves it."""
    env = Trip(fork)
    env.reset(seed=0)
    seen = [env.step(0)[0] for _ in range(fork)][-1]
    return lambda rows: np.eye(2)[(rows == seen).all(axis=1).astype(int)]


def investigation(agent, env, seed=0, **options):
    request = request_for(agent, spec_for(env, **options))
    simulator = request.spec.start()
    return Investigation(prepare(request, simulator, survey_steps=1), simulator, seed)


def onset_of(agent, env):
    found = investigation(agent, env, fails_when="terminated")
    deque(found.find_onset(), 0)
    return found.found.onset


@settings(max_examples=5)
@given(st.integers(6, 38))
def test_the_step_that_spoiled_the_odds_is_named(fork):
    onset = onset_of(careless(fork), Trip(fork))
    assert abs(onset.step - fork) <= 1
    assert onset.stretch[0] <= fork <= onset.stretch[1]
    assert onset.before.rate == 1
    assert stats.binomtest(onset.after.successes, onset.after.runs, 0.1).pvalue > 0.001


def test_it_is_in_the_words_the_json_the_report_and_a_recording():
    found = butfor.blame(careless(10), Trip(), fails_when="terminated")
    began = json.loads(json.dumps(found.to_dict()))["trouble_began"]
    assert (began["step"], began["before"]) == (10, 1)
    assert "The trouble began" in str(found)
    (chart,) = (part for part in found.report().sections[0].parts if isinstance(part, Lines))
    (line,) = chart.lines
    assert (line.values[line.across < 10] == 100).all()
    assert line.values[line.across >= 10].mean() < 30
    assert codec.build(type(found), codec.unpack(codec.pack(found))).to_dict() == found.to_dict()


def test_the_rescue_is_priced_term_by_term():
    found = butfor.blame(careless(10), Trip(), fails_when="terminated")
    assert found.to_dict()["last_chance"]["reward_terms"] == {"prize": 50, "toll": -0.25 * 30}
    assert "would have gained 50 in `prize`, and lost 7.5 in `toll`." in str(found)


@pytest.mark.parametrize(
    ("risk", "said"), [(0.95, "low from the start"), (0.1, "good until the very end")]
)
def test_no_step_is_named_where_the_chance_never_changed(risk, said):
    env = Trip(length=8, risk=risk, spare=0.0)
    seed = next(s for s in range(99) if np.random.default_rng(s).random(8)[-1] < risk)
    found = butfor.blame(lambda seen: 0, env, seed, fails_when="terminated")
    assert found.onset.step is None
    assert said in str(found)
    assert "trouble began" not in str(found)


def test_a_cancelled_search_goes_on_to_the_same_answer():
    halting = investigation(careless(10), Trip(), fails_when="terminated")
    while not (halting.found and halting.found.onset):
        deque(islice(halting.find_onset(), 300), 0)
    assert halting.found.onset == onset_of(careless(10), Trip())


def drifting(rows):
    return np.outer(rows @ [0, 1, 10, 3] - 0.5, [-1, 1])


def test_an_audit_finds_the_last_chance_of_a_slow_drift_and_its_rescue_replays():
    found = butfor.audit(drifting, "CartPole-v1", 2, jobs=1)
    for row in found.rows:
        assert (row.failure, row.steps - row.last_chance > 20) == ("Ran off the track", True)
        env = gym.make("CartPole-v1")
        seen = env.reset(seed=row.seed)[0]
        for step in range(row.steps + 50):
            forced = 0 <= step - row.last_chance < len(row.instead)
            own = int(drifting(seen[None]).argmax())
            seen, _, fell, *_ = env.step(row.instead[step - row.last_chance] if forced else own)
            assert not fell
    assert "low from the start" in found.groups[0].words
    lasted = int(np.median([row.steps - 1 for row in found.rows]))
    assert f"It typically lasted {lasted} steps" in str(found)


def test_a_rescue_that_the_strides_pass_is_found_beside_a_near_miss(monkeypatch):
    class Narrow(Trip):
        """Acting at step 20 avoids the fall at step 60. From 15 to 25, it only puts it off."""

        def reset(self, *, seed=None, options=None):
            self.fall = 60
            return super().reset(seed=seed)

        def step(self, action):
            if action and self.fall == 60:
                self.fall = 99 if self.now == 20 else 64 if 15 <= self.now <= 25 else 61
            self.now += 1
            return self.observation_space.low, 1.0, self.now > self.fall, self.now > 80, {}

    def last_chance():
        search = investigation(lambda seen: 0, Narrow(), fails_when="terminated")
        deque(search.find_last_chance(hurry=1), 0)
        return search.found.last_chance

    assert last_chance().step == 20
    monkeypatch.setattr("butfor.core.analysis.blame.investigation._NEAR_MISSES", 0)
    assert last_chance() is None


def test_runs_that_all_end_by_themselves_have_a_chance_of_success_and_not_of_lasting():
    assert "chance of success fell" in str(butfor.blame("optimal", "blackjack", 0))


def test_a_search_that_skipped_steps_says_so_and_a_thorough_one_goes_on():
    class Wide(Trip):
        def step(self, action):
            self.spare = self.spare or float(action == 1 and (self.now < 9 or self.now == 21))
            return super().step(0)

    search = investigation(
        lambda seen: 0, Wide(length=60, risk=1, spare=0.0), fails_when="terminated"
    )
    deque(search.find_last_chance(hurry=1), 0)
    assert (search.found.last_chance.step < 21, search.found.last_chance.coarse) == (True, True)
    assert "Some later steps were skipped." in search.found.sentences
    assert search.found.advice == "Search thoroughly to try every step."
    assert search.found.advice in str(search.found)
    deque(search.find_last_chance(thorough=True), 0)
    assert (search.found.last_chance.step, search.found.last_chance.coarse) == (21, False)


def test_a_rescue_of_several_moves_reads_one_way():
    said = butfor.blame("reckless", "taxi", 1).sentences[1]
    assert ". Choosing North, " in said
    assert ", and North" not in said


class Maze(gym.Env):
    """Action 0 stays, 1 jumps into lava, and 2 leaves by the door if there is one."""

    observation_space, action_space = gym.spaces.Box(0, 9, (1,)), gym.spaces.Discrete(3)

    def __init__(self, door=True):
        self.door = door

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.now, self.place = 0, np.float32([self.np_random.integers(9)])
        return self.place, {}

    def step(self, action):
        self.now += 1
        lava, out = bool(action == 1), bool(action == 2 and self.door)
        return self.place, -0.1 - 10 * lava + out, lava or out, self.now == 12, {"hot": True}


def stays(seen):
    return 0


def test_an_ending_with_a_penalty_is_no_rescue_from_a_time_out():
    assert butfor.blame(stays, Maze(), fails_when="truncated").last_chance.instead == (2,)
    assert butfor.blame(stays, Maze(door=False), fails_when="truncated").last_chance is None


def test_a_loop_is_named_though_no_failure_is_defined():
    assert "staying in one place from step 0 on" in str(butfor.blame(stays, Maze()))
    found = butfor.audit(stays, Maze(), 5, jobs=1)
    assert "In 5 of 5 episodes, it was stuck in a loop" in str(found)
    assert not found.failed


def test_a_failure_on_the_first_step_is_put_down_to_the_start():
    found = butfor.blame(stays, Maze(), fails_when="info:hot")
    assert (found.verdict, "on its first step" in found.sentences[1]) == ("not found", True)
    assert "on the first step" in str(butfor.audit(stays, Maze(), 3, jobs=1, fails_when="info:hot"))
