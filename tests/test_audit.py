import json
import threading
from collections import deque
from functools import cache
from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
from audit_toys import Gauges
from context_toys import Corridor, Slots, contrary, greedy
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from scipy import stats
from toys import always_0, started

import butfor
from butfor.commands import main
from butfor.core.analysis.audit import rule_search
from butfor.core.analysis.audit.api import auditor_for
from butfor.core.analysis.audit.findings import Audit, Clause, Paired, Row
from butfor.core.analysis.audit.quantities import Quantities
from butfor.core.environments.spec import EnvSpec
from butfor.core.environments.table import action_values
from butfor.core.recording.audit_saving import save_audit
from butfor.core.recording.recorded_audit import episode_with, stored_audit
from butfor.core.recording.recorded_blame import stored_blame
from butfor.core.recording.recording import Recording
from butfor.core.rollout import parallel
from butfor.core.rollout.resolving import request_for


def stops_above(limit):
    return lambda rows: np.c_[limit - rows[:, 3], rows[:, 3] - limit]


def of_gauges(agent, episodes=40, **options):
    return butfor.audit(agent, Gauges(), episodes, fails_when="terminated", **options)


@cache
def gambler():
    return butfor.audit("reckless", "blackjack", 150)


def taxi_values():
    return action_values(EnvSpec("taxi").start().world.table).reshape(5, 5, 5, 4, 6).copy()


@pytest.fixture(autouse=True)
def _small_and_here(monkeypatch):
    """On a busy machine, even these short runs would seem worth more processes."""
    monkeypatch.setattr(parallel, "_TRIAL_SECONDS", 1e9)
    monkeypatch.setattr(rule_search, "_ROUNDS", ((8, 20), (2, 40)))


@pytest.fixture
def spreading(monkeypatch):
    """Makes even a short run use other workers, and counts how often that happens."""
    runs, spread = [], parallel._in_processes
    monkeypatch.setattr(parallel, "_TRIAL_SECONDS", 0)
    monkeypatch.setattr(parallel, "_WORTH_SPREADING_SECONDS", 0)
    monkeypatch.setattr(parallel, "_in_processes", lambda *a: runs.append(a) or spread(*a))
    return runs


def test_a_table_that_never_picks_up_at_one_stop_is_named():
    values = taxi_values()
    values[0, 4, 1, :, 4] = -1000
    found = butfor.audit(values.reshape(500, 6), "taxi", 12)
    assert found.state_map.hopeless == ("It never picks up the passenger at the green stop.",)
    assert found.state_map.hopeless[0] in str(found)
    assert found.state_map.never_finishes.sum() == 25 * 3
    assert {row.action for row in found.failed} - {4}
    assert {row.instead[-1] for row in found.failed} == {4}


def test_single_hopeless_trips_are_listed_in_full():
    values = taxi_values()
    values[0, 0, 0, 1, 4] = values[4, 3, 3, 2, 4] = values[0, 0, 4, 0, 5] = -1000
    first, second = butfor.audit(values.reshape(500, 6), "taxi", 2).state_map.hopeless
    assert first.startswith("On 2 of the 12 trips it never picks up")
    assert first.endswith("red to green and blue to yellow.")
    assert second.endswith("never delivers: green to red, yellow to red and blue to red.")


def test_a_driver_blind_to_one_lane_is_named():
    def blind(rows):
        cars = rows.reshape(len(rows), 5, 5)
        others = cars[:, 1:]
        seen = others[..., 0] * (np.round((others[..., 2] + cars[:, :1, 2]) * 3) != 0)
        danger = (seen * (1 - others[..., 1] - others[..., 3] + others[..., 4])).sum(axis=1)
        return np.c_[0 * danger, 1 + 0 * danger, 0 * danger, 0 * danger, 2 + danger]

    options = {"vehicles_count": 8, "duration": 12}
    found = butfor.audit(blind, "highway", 4, jobs=1, env_options=options)
    unused = set(found.attention.unused)
    assert {"cars in the left lane: distance", "cars in the left lane: speed"} <= unused
    assert not [name for name in unused if "middle lane" in name or "right lane" in name]
    assert "of cars in the left lane" in str(found)


def test_a_policy_that_reads_2_of_120_inputs_is_named():
    found = butfor.audit(lambda rows: rows[:, [7, 90]], Gauges(120), 14, jobs=1)
    names, importance = found.attention.names, found.to_dict()["importance"]
    used = {name for name, score in importance.items() if score}
    assert used == set(names) - set(found.attention.unused)
    assert {int("".join(filter(str.isdigit, name))) for name in used} == {7, 90}
    assert "changing any of its other 118 inputs" in str(found)


@pytest.mark.parametrize("env", ["taxi", "blackjack", "FrozenLake-v1"])
def test_a_sound_agent_gets_no_invented_finding(env):
    found = butfor.audit("optimal", env, 30, against="optimal", fix=True)
    assert "decision" not in {row.verdict for row in found.rows}
    assert not any(group.should or group.condition for group in found.groups)
    assert not (found.idle_counts)
    assert not (found.attention.unused)
    assert not (found.fix)
    assert not (found.state_map.never_finishes.any())
    assert not (found.state_map.regret.max() > 1e-6)
    assert found.to_dict()["against"]["interval"] == [0, 0]
    assert "There is no difference" in str(found)


def test_holding_still_with_a_low_return_is_not_called_stuck():
    def hold(rows):
        return -0.5 * rows[:, 2:]

    found = butfor.audit(hold, "Pendulum-v1", 3, fails_when="return<0").to_dict()
    assert (found["failure_rate"], found["loops"]) == (1, 0)


@pytest.mark.parametrize(
    ("clause", "words"),
    [
        (Clause(0, ">", 1.5), "the cart is over 1.5 m right of centre"),
        (Clause(0, "<", -1.5), "the cart is over 1.5 m left of centre"),
        (Clause(0, "<", 1.5), "the cart is not over 1.5 m right of centre"),
        (Clause(0, "<", 0), "cart position is below 0"),
    ],
)
def test_a_condition_is_in_the_environments_words(clause, words):
    assert Quantities(started("CartPole-v1", always_0)[0].domain).words(clause) == words


def test_groups_hold_every_failed_episode_once():
    report = gambler().to_dict()
    grouped = sorted(seed for group in report["groups"] for seed in group["seeds"])
    assert grouped == [episode["seed"] for episode in report["episodes"] if episode["failed"]]
    assert 1 < len(report["groups"]) <= 5
    assert report == json.loads(json.dumps(report))


def test_a_poor_bet_is_a_decision_even_where_no_rescue_would_have_won():
    unrescued = [r for r in gambler().failed if r.verdict == "decision" and not r.instead]
    assert unrescued
    for row in unrescued:
        (group,) = (group for group in gambler().groups if row.seed in group.seeds)
        assert "should have chosen to stick" in group.description


def test_quoted_rescues_replay_in_plain_gymnasium():
    def loses(seed, step=0, instead=()):
        env, index, over = gym.make("Blackjack-v1"), 0, False
        seen = env.reset(seed=seed)[0]
        while not over:
            forced = 0 <= index - step < len(instead)
            action = instead[index - step] if forced else int(seen[0] < 19)
            seen, reward, over, *_ = env.step(action)
            index += 1
        return reward < 0

    episodes = gambler().to_dict()["episodes"]
    assert [loses(one["seed"]) for one in episodes] == [one["failed"] for one in episodes]
    chances = {one["seed"]: one["last_chance"] for one in episodes if one["last_chance"]}
    assert len(chances) > 10
    assert not any(loses(seed, one["step"], one["instead"]) for seed, one in chances.items())


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(-9, 9)), min_size=2, max_size=60))
def test_intervals_agree_with_scipy(pairs):
    ours, theirs = (
        tuple(Row(n, 1, total, "", "Lost" * (total < 0)) for n, total in enumerate(totals))
        for totals in zip(*pairs, strict=True)
    )
    found = Audit("", "", 0, len(ours), ours)
    wilson = stats.binomtest(len(found.failed), len(ours)).proportion_ci(method="wilson")
    assert found.failure_interval == pytest.approx(tuple(wilson), abs=1e-4)
    gaps = [first - second for first, second in pairs]
    expected = np.mean(gaps) + stats.t.ppf([0.025, 0.975], len(gaps) - 1) * stats.sem(gaps)
    assert Paired.of(ours, theirs).interval == pytest.approx(expected, abs=1e-3)


def test_a_fix_is_found_and_its_figures_replay():
    found = of_gauges(stops_above(2), fix=True)
    (clause,), fix = found.groups[0].condition.clauses, found.fix
    assert (clause.quantity, clause.relation, clause.value) == (3, ">", 0.8)
    assert fix.first_seed == 40
    dangers = [(Gauges(), seed) for seed in range(40, 80)]
    failures = sum(
        env.reset(seed=seed) and (env.readings[:6, 3] > 0.8).any() for env, seed in dangers
    )
    assert fix.paired.failures[1] == failures
    assert fix.paired.failures[0] < failures == fix.paired.failures[0] + len(fix.paired.wins)


def test_against_names_the_episodes_that_only_one_fails():
    found, other = (
        of_gauges(stops_above(0.9), against=stops_above(0.8)),
        of_gauges(stops_above(0.8)),
    )
    assert found.against.paired.losses == tuple(row.seed for row in found.failed) != ()
    assert found.against.paired.difference == pytest.approx(
        found.mean_return[0] - other.mean_return[0]
    )
    parted = {one.seed: one.step for one in found.against.partings}
    assert parted == {row.seed: row.steps - 1 for row in found.failed}


KINDS = {
    "live": lambda: (stops_above(0.9), Gauges(), {"fails_when": "terminated", "fix": True}),
    "sampling": lambda: ("optimal", "FrozenLake-v1", {"temperature": 0.02}),
    "recurrent": lambda: (contrary, Corridor(), {"fails_when": "return<0.5"}),
    "masked": lambda: (greedy, Slots(), {"mask": True}),
    "continuous": lambda: (
        lambda rows: -0.1 * rows[:, 2:],
        "Pendulum-v1",
        {"env_options": {"max_episode_steps": 8}, "fails_when": "return<-40"},
    ),
    "wrapped": lambda: (
        lambda rows: np.c_[-rows[:, 6], rows[:, 6]],
        "CartPole-v1",
        {"frame_stack": 2},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_results_do_not_depend_on_jobs(kind, spreading):
    agent, env, options = KINDS[kind]()
    alone = butfor.audit(agent, env, 6, jobs=1, **options).to_dict()
    assert not spreading
    assert butfor.audit(agent, env, 6, jobs=2, **options).to_dict() == alone
    assert spreading
    assert len(alone["episodes"]) == 6


def test_an_agent_that_cannot_be_sent_to_a_worker_is_audited_here(spreading):
    lock = threading.Lock()

    def guarded(rows):
        with lock:
            return stops_above(0.9)(rows)

    assert of_gauges(guarded, 6, jobs=2).rows == of_gauges(stops_above(0.9), 6, jobs=1).rows
    assert spreading


def test_workers_that_share_a_process_do_not_share_a_world(spreading):
    with parallel_config("threading"):
        found = butfor.audit("reckless", "blackjack", 150, jobs=3)
    assert spreading
    assert found.to_dict() == gambler().to_dict()


def test_the_search_gives_up_on_a_hopeless_agent():
    class Counting(gym.Wrapper):
        steps = 0

        def step(self, action):
            Counting.steps += 1
            return super().step(action)

    found = butfor.audit(lambda observation: 1, Counting(gym.make("MountainCar-v0")), 1)
    assert "found no rescue" in found.groups[0].description
    assert 200 < Counting.steps < 35_000


@pytest.mark.parametrize("stop", [40, -3])
def test_a_stopped_audit_goes_on_to_the_same_result(tmp_path, stop):
    def auditor():
        return auditor_for(request_for("reckless", "blackjack"), range(150), 1)

    path = tmp_path / "audit.butfor"
    work = save_audit(auditor(), path)
    if stop < 0:  # among the typical episodes
        deque(iter(lambda: getattr(next(work), "doing", ""), "Recording typical episodes"), 0)
    deque(islice(work, abs(stop)), 0)
    work.close()
    work = save_audit(again := auditor(), path)
    deque(work, 0)
    assert again.reused >= 40
    recording = Recording.open(path)
    assert stored_audit(recording).to_dict() == gambler().to_dict()
    assert len(recording.episodes()) == len(gambler().groups)
    for group in gambler().groups:
        episode = episode_with(recording, group.typical)
        assert stored_blame(recording, episode).steps == len(episode)
        assert recording.step(episode[0]).scene.picture
    recording.close()


def test_the_command_saves_reopens_and_sets_its_status(tmp_path, capsys):
    def run(*words):
        return main(["audit", *map(str, words)]), *capsys.readouterr()

    saved, written = tmp_path / "a.butfor", tmp_path / "a.json"
    playing = "blackjack", "--agent", "reckless", "--episodes", 4, "-o", saved
    status, said, _ = run(*playing, "--json", "--max-failure-rate", "100%")
    assert status == 0
    status, _, error = run(saved, "-o", written, "--max-failure-rate", "0.01")
    assert (status, "more than 1%" in error) == (1, True)
    assert json.loads(written.read_text()) == json.loads(said)
    before = saved.read_bytes()
    for words, cause in (
        ((*playing, "--seed", 5), "--seed 0 --episodes 4"),
        ((*playing, "--agent", "optimal"), "another agent"),
        ((saved, "--fix"), "plays nothing"),
        ((saved, "-o", written), "already exists"),
        ((saved, "-o", tmp_path / "a.txt"), "must end in"),
        ((saved, "--max-failure-rate", 5), "not a share"),
    ):
        status, _, error = run(*words)
        assert (status, cause in error) == (2, True), error
    assert saved.read_bytes() == before
