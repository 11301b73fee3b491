"""An audit's exact figures, tested conditions, reward terms, fixes and diagnosis."""

import json
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from audit_toys import Gauges
from hypothesis import given, settings
from hypothesis import strategies as st

import butfor
from butfor.commands import main
from butfor.core.analysis.audit import rule_search
from butfor.core.analysis.audit.api import auditor_for
from butfor.core.analysis.audit.charts import audit_report
from butfor.core.analysis.audit.exact_failures import exact_failures
from butfor.core.analysis.audit.findings import Clause
from butfor.core.analysis.audit.quantities import Quantities
from butfor.core.analysis.audit.rules import Remedy, Rule
from butfor.core.analysis.blame.regret import ExactValues
from butfor.core.environments.spec import EnvSpec
from butfor.core.environments.table import action_values
from butfor.core.present.reports import Choice, Link, Section, Table
from butfor.core.rollout.request import Request
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import prepare


def taxi_values():
    return action_values(EnvSpec("taxi").start().world.table).reshape(5, 5, 5, 4, 6).copy()


@cache
def shuns_blue():
    values = taxi_values()
    values[4, 3, 3, :, 4] = -1000
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rule_search, "_ROUNDS", ((4, 12), (2, 20)))
        return butfor.audit(values.reshape(500, 6), "taxi", 50, fix=True, jobs=1)


def exactly(name, scores, **options):
    simulator = (spec := EnvSpec(name, options)).start()
    setup = prepare(Request.of(spec, scores), simulator, survey_steps=1)
    rollout = setup.rollout(simulator)
    return exact_failures(ExactValues.of(rollout), rollout, setup.domain)


def test_the_exact_figure_and_the_hopeless_trips_come_first():
    first, second = shuns_blue().sections[0].sentences[:2]
    assert first == "It fails from exactly 75 of its 300 starts (25%)."
    assert second == "It never picks up the passenger at the blue stop."


@settings(max_examples=3)
@given(st.integers(0, 999))
def test_failing_starts_are_those_that_fail_in_plain_gymnasium(seed):
    values, random = taxi_values().reshape(500, 6), np.random.default_rng(seed)
    values[random.integers(500, size=12)] = random.normal(size=(12, 6))
    taxi, failing = gym.make("Taxi-v4").unwrapped, 0
    for state in np.flatnonzero(taxi.initial_state_distrib):
        for _ in range(200):
            ((_, state, _, delivered),) = taxi.P[state][values[state].argmax()]
            if delivered:
                break
        failing += not delivered
    assert exactly("taxi", values).failing_starts == failing


def test_the_exact_chance_counts_holes_and_time_outs():
    scores, lake = (
        np.random.default_rng(3).normal(size=(16, 4)),
        gym.make("FrozenLake-v1").unwrapped,
    )
    scores[:, 1] += 1

    @cache
    def arrives(state, left):
        ways = lake.P[state][scores[state].argmax()] if left else ()
        return sum(p * (paid if ends else arrives(to, left - 1)) for p, to, paid, ends in ways)

    found = exactly("FrozenLake-v1", scores, max_episode_steps=12)
    assert 0 < arrives(0, 12) == pytest.approx(1 - found.rate)
    assert found.failing_starts is None


def test_the_condition_is_the_one_that_holds_from_the_start_and_matters():
    (group,) = shuns_blue().groups
    condition = group.condition
    assert (condition.words, condition.from_start) == ("the passenger is at the blue stop", True)
    assert condition.changed[0] == condition.changed[1] >= 4


class Twins(Gauges):
    """The first gauge only copies the fourth, which is the one that matters."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.readings[:, 0] = self.readings[:, 3]
        self.readings[0] = 0
        return self.readings[0], {}


class Editable(butfor.Description):
    def put(self, env, state):
        env.readings[env.now] = state
        env.readings[env.now + 1 :, 3] = 0
        return True


def test_a_coincidence_is_refuted_by_changing_it():
    def blamed(description):
        options = {"fails_when": "terminated", "description": description, "jobs": 1}
        return butfor.audit(lambda seen: 0, Twins(), 40, **options).groups[0].condition

    counted, tested = blamed(None), blamed(Editable)
    assert (counted.clauses[0].quantity, counted.changed) == (0, None)
    assert ([one.quantity for one in tested.clauses], tested.changed) == ([3], (8, 8))


def test_the_fix_follows_the_finding_with_a_light_touch():
    fix = shuns_blue().fix
    assert "the passenger is at the blue stop, choose Pick up" in fix.rule
    assert "destination" not in fix.rule
    assert fix.paired.failures[0] == 0 < fix.paired.failures[1]
    assert fix.overridden <= 0.05


def test_a_fix_from_the_table_mends_starts_that_the_audit_never_played(monkeypatch):
    monkeypatch.setattr(rule_search, "_ROUNDS", ((2, 20),))
    values = taxi_values()
    values[0, 1, 0, 1:, 1] = values[4, 4, 3, :3, 0] = values[0, 3, 1, 2:, 1] = 1000  # into walls
    fix = butfor.audit(values.reshape(500, 6), "taxi", 20, fix=True, jobs=1).fix
    assert fix.paired.failures[0] == 0 < fix.paired.failures[1]


def test_a_rule_is_also_tried_with_each_measured_threshold_moved():
    domain = EnvSpec("CartPole-v1").start().observer.domain(np.eye(4))
    remedy = Remedy((Rule((Clause(0, "<", 2), Clause(1, ">", -0.4)), (0,), 1),))
    near = remedy.neighbours([0.95, 1.5], Quantities(domain))
    thresholds = [[clause.value for clause in one.rules[0].clauses] for one in near]
    assert thresholds == [[1.9, -0.4], [3, -0.4], [2, -0.38], [2, -0.6]]


def test_episodes_are_played_side_by_side_with_the_same_summaries(monkeypatch):
    batches = []

    def sways(rows):
        batches.append(len(rows))
        return np.outer(rows @ [0, 0, 1, 0.02], [-1, 1])

    def played():
        auditor = auditor_for(request_for(sways, EnvSpec("CartPole-v1", limit)), range(12), 1)
        batches.clear()
        list(auditor.play())
        return [(one.row, one.decisions.tolist(), one.terms) for one in auditor.summaries.values()]

    limit = {"max_episode_steps": 80}
    together = played()
    assert max(batches) > 2
    monkeypatch.setattr("butfor.core.rollout.in_step.MOST_LANES", 1)
    assert (played(), max(batches)) == (together, 1)


def test_reward_terms_add_up_and_set_failures_beside_the_others():
    found = shuns_blue()
    facts, safe = found.to_dict(), [row for row in found.rows if not row.failure]
    assert sum(facts["reward_terms"].values()) == pytest.approx(facts["mean_return"])
    by_outcome = facts["reward_terms_by_outcome"]
    assert by_outcome["failed"] == {"step cost": -200, "delivery": 0}
    steps = np.mean([row.steps - 1 for row in safe])
    assert by_outcome["others"] == pytest.approx({"step cost": -steps, "delivery": 20})
    assert "20 less from `delivery`" in str(found)


def test_the_report_has_links_tables_and_charts():
    def kinds(section):
        for part in section.parts:
            yield from kinds(part) if isinstance(part, Section) else [part]

    found, simulator = shuns_blue(), EnvSpec("taxi").start()
    report = audit_report(found, simulator.observer.domain(np.zeros((1, 1))))
    parts = [part for section in report.sections for part in kinds(section)]
    assert {Choice, Table} <= set(map(type, parts))
    (link,) = (part for part in parts if isinstance(part, Link))
    assert link.step == found.rows[link.seed].last_chance
    assert "exactly 75 of its 300 starts" in found._repr_html_()


class Quitting(gym.Env):
    """Every step costs more than the end does, so it pays to jump off at once."""

    observation_space, action_space = gym.spaces.Box(0, 20, (1,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(3))
        return np.float32([self.place]), {}

    def step(self, action):
        self.place += 1
        arrived = bool(action == 0 and self.place == 6)
        step_cost, prize = -1.0, 0.5 * arrived
        over = arrived or bool(action)
        return np.float32([self.place]), step_cost + prize, over, False, {"is_success": arrived}


def jumps(seen):
    return 1


def test_the_diagnosis_leads_the_text_the_json_and_the_recording(tmp_path, capsys):
    saved, world = tmp_path / "a.butfor", f"{__name__}:Quitting"
    playing = [world, "--agent", f"{__name__}:jumps", "--episodes=6", "--effort=0.03"]
    assert main(["audit", *playing, "-o", str(saved)]) == 0
    text = capsys.readouterr().out
    assert text.startswith("Finding: Failing early pays")
    assert main(["audit", str(saved)]) == 0
    assert capsys.readouterr().out == text
    assert main(["audit", str(saved), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["diagnosis"]["findings"][0]["kind"] == "failing-pays"


def test_a_piped_audit_says_how_far_it_is(capsys, monkeypatch):
    monkeypatch.setattr("butfor.commands.output._SECONDS_BETWEEN_LINES", 0)
    assert main(["audit", "blackjack", "--episodes=3", "--json"]) == 0
    said = capsys.readouterr()
    assert "Playing episodes: 2 of 3 episodes played" in said.err
    assert len(json.loads(said.out)["episodes"]) == 3
