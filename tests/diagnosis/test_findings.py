"""Each kind of mistake is named, its proof replays in plain Gymnasium, and sound worlds pass."""

import json
import random
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from diagnosis import ferries
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from stable_baselines3 import PPO

import butfor
from butfor.commands import main
from butfor.core.analysis.diagnosis import diagnosing
from butfor.core.analysis.diagnosis.experiments import failing_pays
from butfor.core.analysis.diagnosis.findings import Finding
from butfor.core.analysis.diagnosis.runs import Run, gain

EFFORT = 0.1
FERRIES = ferries.__file__


def check(world, agent=None, **options):
    return butfor.check(agent, f"diagnosis.ferries:{world}", effort=EFFORT, **options)


def replayed(world, link):
    env = getattr(ferries, world)()
    env.reset(seed=link.seed)
    steps = [env.step(action) for action in link.actions]
    return sum(step[1] for step in steps), steps[-1][2], env


def line_of(code):
    lines = Path(FERRIES).read_text().splitlines()
    return f"ferries.py:{next(n for n, line in enumerate(lines, 1) if code in line)}"


@pytest.mark.parametrize(
    ("world", "agent", "kind", "name"),
    [
        ("Thirsty", ferries.drift, "dominant-term", "fuel"),
        ("Thirsty", None, "dominant-term", "fuel"),
        ("Deaf", None, "dead-actions", "action"),
        ("Costly", ferries.pilot, "failing-pays", "wage"),
        ("Quiet", None, "failing-pays", None),
        ("Flipped", ferries.to_the_reef, "failing-pays", "crash_fine"),
        ("Charted", None, "same-episode", "charted"),
        ("Foggy", lambda row: 1, "hidden-variable", "pier"),
        ("OneFlag", ferries.pilot, "time-limit", "minute"),
        ("Fixed", ferries.pilot, "same-episode", "reset"),
        ("FixedInTraining", None, "same-episode", "reset"),
        ("Barnacles", ferries.pilot, "same-episode", "growth"),
        ("Divides", None, "invalid-values", "slack"),
        ("Narrow", ferries.pilot, "invalid-values", "observation_space"),
        ("Reused", ferries.pilot, "invalid-values", "view"),
    ],
)
def test_the_mistake_is_the_first_finding(world, agent, kind, name):
    found = check(world, agent)
    assert [one.kind for one in found.findings[:1]] == [kind], found
    assert name is None or name in found.findings[0].names
    assert found.findings[0].seeds
    assert not any(one.startswith(kind) for one in found.checked)


@pytest.mark.parametrize(
    ("world", "agent"),
    [
        ("Ferry", ferries.pilot),
        ("Ferry", ferries.drift),
        ("Ferry", ferries.to_the_reef),
        ("Lottery", None),
        ("OneFlagWithClock", None),
    ],
)
def test_a_sound_world_gets_no_finding_however_bad_its_agent(world, agent):
    found = check(world, agent)
    assert found.findings == (), found
    assert bool(found.symptoms) == (agent in (ferries.drift, ferries.to_the_reef))
    assert not [one for one in found.not_checked if "error" in one.reason]


def test_the_failure_that_pays_does_so_in_plain_gymnasium():
    found = check("Costly", ferries.to_the_reef)
    finding = found.findings[0]
    assert finding.kind == "failing-pays"
    assert f"`wage` ({line_of('- self.wage')})" in finding.text
    (link,) = finding.links
    (bad, _, wreck), (good, _, moored) = (replayed("Costly", one) for one in (link, link.beside))
    assert abs(wreck.place) > 1
    assert abs(moored.pier - moored.place) < 0.07
    assert bad > good
    assert sum(found.reward_terms.values()) == pytest.approx(found.scores[0].mean_return)


def test_the_lap_that_pays_does_so_in_plain_gymnasium():
    finding = check("Ratchet").findings[0]
    assert finding.kind == "stalling-pays"
    (link,) = finding.links
    (lap, ended, _), (prompt, arrived, _) = (replayed("Ratchet", x) for x in (link, link.beside))
    assert (ended, arrived) == (False, True)
    assert lap > prompt


def test_an_ending_that_nothing_names_is_asked_about():
    found = check("Mute")
    assert found.findings == ()
    assert "--fails-when" in {one.kind: one.reason for one in found.not_checked}["failing-pays"]
    assert "could not be run" in found.verdict


def wired(world, folder, gain=8.0, earned=6):
    """A PPO whose network is set by hand to steer for the pier."""
    model = PPO("MlpPolicy", world(), policy_kwargs={"net_arch": [2]}, n_steps=8, batch_size=8)
    first, last = model.policy.mlp_extractor.policy_net[0], model.policy.action_net
    with torch.no_grad():
        first.weight[:] = 0.01
        first.weight[:, 1] = 20
        last.weight[:] = gain * torch.tensor([[0.0, 0], [-1, -1], [1, 1]])
    model.learn(0)
    model.num_timesteps = 1000
    model.ep_info_buffer.extend({"r": earned + n % 3 / 10, "l": 7} for n in range(30))
    model.save(folder / "final.zip")
    return model


def test_a_huge_input_is_named(tmp_path):
    wired(ferries.Loud, tmp_path, earned=-3)
    finding = check("Loud", tmp_path / "final.zip").findings[0]
    assert (finding.kind, finding.names[-1]) == ("input-scale", "observation[2]")
    assert "saturates 100%" in finding.text


def test_a_huge_input_is_named_though_a_smaller_one_saturates_too(tmp_path):
    wired(ferries.TwiceLoud, tmp_path, earned=-3)
    finding = check("TwiceLoud", tmp_path / "final.zip").findings[0]
    assert finding.kind == "input-scale"
    assert {"observation[2]", "observation[3]"} <= set(finding.names)


def test_a_flaw_that_a_trained_agent_does_not_exploit_still_leads(tmp_path):
    wired(ferries.Costly, tmp_path, earned=-7)
    found = check("Costly", tmp_path / "final.zip")
    assert found.findings == ()
    assert found.verdict.endswith("does not exploit. Failing early pays better than succeeding.")
    assert not any("failing-pays" in one for one in found.checked)


def test_a_term_with_the_wrong_sign_is_to_be_reversed():
    first, *others = check("Backwards", ferries.to_the_reef).findings
    assert first.remedy == "Reverse the sign of `pace * nearing(before)`."
    assert all(one.follows_from for one in others)


def test_the_only_term_that_pays_is_not_blamed_and_a_stale_observation_is():
    (finding,) = check("Stale", ferries.drift).findings
    assert finding.kind == "hidden-variable"
    assert finding.remedy.startswith("The observation never changes within an episode.")


def test_a_failure_must_gain_by_its_ending():
    lasting, dying = Run(0, [0] * 5, [0, 1, 0, 0, 0]), Run(0, [0] * 4, [9, 9, 9, -1])
    assert dying.total > lasting.total
    assert not failing_pays._gains_by_ending(dying, lasting)
    assert failing_pays._gains_by_ending(dying, Run(0, [0] * 5, [-1] * 5))


def test_a_list_that_grows_stops_no_experiment():
    found = check("Tailed", ferries.drift)
    assert not found.broke_down
    assert found.findings[0].kind == "hidden-variable"


def test_a_penalty_that_pays_is_to_be_reversed_and_not_shrunk():
    found = check("Flipped", ferries.to_the_reef)
    assert found.findings[0].remedy.endswith("reverse its sign.")
    assert "`fuel_cost`" in " ".join(check("Refunded", ferries.pilot).symptoms)


def test_a_better_checkpoint_of_the_same_run_is_named(tmp_path):
    model = wired(ferries.Ferry, tmp_path)
    assert check("Ferry", tmp_path / "final.zip").findings == ()
    (tmp_path / "final.zip").rename(tmp_path / "early.zip")
    with torch.no_grad():
        model.policy.action_net.weight *= -1
    model.num_timesteps = 2000
    model.save(tmp_path / "final.zip")
    finding = check("Ferry", tmp_path / "final.zip").findings[0]
    assert (finding.kind, finding.names[0]) == ("as-trained", "early.zip")


def test_missing_statistics_are_proved_by_guessing_them(tmp_path):
    """The network reads the pier's side as if its input had been centred."""

    def shifted():
        space = gym.spaces.Box(-9, 9, (2,))
        return gym.wrappers.TransformObservation(ferries.Ferry(), lambda x: x + 5, space)

    wired(shifted, tmp_path)
    finding = butfor.check(tmp_path / "final.zip", shifted, effort=0.4).findings[0]
    assert (finding.kind, finding.names[0]) == ("as-trained", "VecNormalize")


@pytest.mark.parametrize(("gamma", "kinds"), [(0.0, ["short-discount"]), (0.99, [])])
def test_a_discount_that_cannot_see_the_prize_is_named(tmp_path, gamma, kinds):
    model = wired(ferries.Sparse, tmp_path, gain=-8.0, earned=-3)
    model.gamma = gamma
    model.save(tmp_path / "final.zip")
    assert [one.kind for one in check("Sparse", tmp_path / "final.zip").findings] == kinds


def test_weights_of_nan_are_a_finding_and_the_world_is_still_checked(tmp_path):
    wired(ferries.Costly, tmp_path, gain=np.nan)
    found = check("Costly", tmp_path / "final.zip")
    assert [one.kind for one in found.findings[:2]] == ["invalid-values", "failing-pays"]


def test_an_error_in_the_users_code_is_told_and_the_rest_goes_on():
    found = check("Raises", ferries.to_the_reef)
    assert found.findings[0].kind == "failing-pays"
    assert any("adrift" in one and "butfor tried" in one for one in found.symptoms)
    assert found.broke_down


def test_a_hang_is_not_checked_and_the_rest_goes_on(monkeypatch):
    monkeypatch.setattr(diagnosing, "HANG_SECONDS", 0.3)
    monkeypatch.setattr("butfor.core.user_code.stalls.HUNG_SECONDS", 0.3)
    found = check("Hangs")
    assert found.findings[0].kind == "invalid-values"
    reasons = {one.kind: one.reason for one in found.not_checked}
    assert re.search(r"reset\(\) is not responding \(ferries.py, line", reasons["failing-pays"])


def test_it_repeats_exactly_and_leaves_the_callers_luck_alone():
    random.seed(1)
    before = random.getstate()
    first = check("Global").to_dict()
    assert random.getstate() == before
    random.seed(2)
    assert check("Global").to_dict() == first


def test_the_command_gives_json_a_page_and_a_gate(tmp_path, capfd):
    page = tmp_path / "check.html"
    line = ["check", f"{FERRIES}:Costly", "--effort", str(EFFORT), "--strict", "-o", str(page)]
    assert main([*line, "--json"]) == 1
    text = capfd.readouterr().out
    report = json.loads(text, parse_constant=pytest.fail)
    assert report["findings"][0].keys() >= {"kind", "text", "names", "seeds"}
    assert report.keys() >= {"symptoms", "not_checked", "reward_terms"}
    assert "Failing early pays" in page.read_text("utf-8")
    assert str(Path(FERRIES).parent) not in text + page.read_text("utf-8")
    assert main(line) == 2  # the page is there now
    assert main(["check", f"{FERRIES}:Ferry", "--effort", "0.05", "--strict"]) == 0


def test_the_verdict_comes_first_with_many_features():
    def wide():
        space = gym.spaces.Box(-3, 3, (150,))
        return gym.wrappers.TransformObservation(
            ferries.Ferry(), lambda x: np.resize(x, 150), space
        )

    text = repr(butfor.check(ferries.pilot, wide, effort=0.02))
    assert text.startswith("No mistake was found")
    assert "110 more features" in text


@given(st.lists(st.tuples(st.floats(-99, 99), st.floats(-99, 99)), min_size=2, max_size=20))
def test_a_gain_is_a_paired_t_interval(pairs):
    ours, theirs = (
        [Run(n, rewards=[x]) for n, x in enumerate(side)] for side in zip(*pairs, strict=True)
    )
    gaps = np.subtract(*zip(*pairs, strict=True))
    mean, margin = gain(ours, theirs[::-1])
    assert mean == pytest.approx(gaps.mean(), abs=1e-9)
    assert margin == pytest.approx(stats.t.ppf(0.975, len(gaps) - 1) * stats.sem(gaps), abs=1e-9)


def test_a_result_is_folded_under_its_root():
    kinds = {"as-trained": 100, "time-limit": 90, "hidden-variable": 55}
    found = [Finding(kind, "", "", "", rank=rank) for kind, rank in kinds.items()]
    assert [(one.kind, one.follows_from) for one in diagnosing.in_order(found)] == [
        ("hidden-variable", ""),
        ("time-limit", ""),
        ("as-trained", "hidden-variable"),
    ]
    assert [one.kind for one in diagnosing.in_order(found[:2])] == ["time-limit"]
