"""An audit reports what it can whatever breaks, and its gate never passes by accident."""

import json
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from beam import Beam, upright

import butfor
from butfor.commands import main
from butfor.core.rollout import parallel

BEAM = "beam:Beam", "--agent", "beam:upright", "--fails-when", "terminated", "--episodes", 8
STEADY = *BEAM, "--env-option", "shake=0.02"
GATE = "--max-failure-rate", "5%"

# Safe, until the setting names a seed in which it falls, or forbids the only rescue.
EDITED = """
from pathlib import Path
from beam import Beam

class World(Beam):
    def reset(self, *, seed=None, options=None):
        self.edit = Path(__file__).with_name("setting").read_text()
        return super().reset(seed=seed, options={"lean": 5.0 if self.edit == str(seed) else 0.1})

    def step(self, action):
        return super().step(1 if self.edit == "no rescue" else action)
"""


@pytest.fixture(autouse=True)
def _here(monkeypatch):
    monkeypatch.setattr(parallel, "_TRIAL_SECONDS", 1e9)


@pytest.fixture
def audit(capsys):
    return lambda *words: (main(["audit", *map(str, words)]), *capsys.readouterr())


@pytest.fixture
def edited(tmp_path):
    (tmp_path / "world.py").write_text(EDITED)
    (setting := tmp_path / "setting").write_text("")
    return (f"{tmp_path / 'world.py'}:World", *STEADY[1:], "-o", tmp_path / "a.butfor"), setting


@pytest.mark.parametrize("mishap", ["raise", "exit"])
def test_one_broken_episode_is_named_costs_no_other_and_fails_the_gate(audit, mishap):
    sound = json.loads(audit(*STEADY, "--json")[1])["episodes"]
    status, said, error = audit(*STEADY, "--env-option", f"mishap={mishap}", "--json", *GATE)
    report = json.loads(said)
    assert (status, report["broken_seeds"], "seed 3" in error) == (1, [3], True)
    assert report["episodes"] == sound[:3] + sound[4:]
    assert report["sentences"][0] == "It never failed in the 7 episodes that could be played."


def test_an_error_on_an_action_that_only_butfor_tried_names_that_action(audit):
    line = "beam:Beam", "--agent", "beam:always_right", *BEAM[3:], "--env-option", "mishap=no rest"
    status, said, _ = audit(*line, "--max-failure-rate", "100%", "--json", "--fix")
    report = json.loads(said)
    assert (status, len(report["episodes"]), report["broken_seeds"]) == (1, 8, [])
    assert any(episode["last_chance"] for episode in report["episodes"])
    assert "plays cleanly, but when butfor tried Action 2 at step" in report["errors"][0]["text"]


def test_blame_goes_on_past_an_action_that_raises():
    found = butfor.blame(upright, Beam("no rest", shake=0.6), fails_when="terminated", seed=1)
    assert found.last_chance.instead[0] != 2
    assert "when butfor tried Action 2" in found.warnings[0]
    assert found.finished


def test_ctrl_c_reports_what_was_played_and_the_same_command_goes_on(audit, tmp_path, monkeypatch):
    line = *STEADY, "--env-option", "mishap=interrupt", "-o", tmp_path / "a.butfor", *GATE
    status, said, error = audit(*line)
    assert (status, "All 3 episodes" in said, "stopped at seed 3" in error) == (130, True, True)
    assert audit(tmp_path / "a.butfor", *GATE)[0] == 2
    monkeypatch.setattr(Beam, "suffer", lambda self: None)
    status, said, error = audit(*line)
    assert (status, "All 8 episodes" in said, "Reused 3 episodes" in error) == (0, True, True)


def test_an_edit_that_changes_one_episode_is_never_reused(audit, edited, tmp_path):
    line, setting = edited
    reopening = tmp_path / "a.butfor", *GATE, "--trust", "--agent", "beam:upright"
    assert audit(*line, *GATE)[0] == audit(*reopening)[0] == 0
    before = line[-1].read_bytes()
    setting.write_text("7")
    for words in ((*line, *GATE), reopening):
        status, _, error = audit(*words)
        assert (status, "seed 7 now plays differently" in error) == (2, True)
    assert line[-1].read_bytes() == before
    assert audit(*line, *GATE, "--force")[0] == 1


def test_an_edit_that_spoils_only_the_rescues_is_noticed(audit, edited):
    line, setting = edited
    line = *line, "--agent", "beam:always_right"
    assert "should have" in audit(*line)[1]
    setting.write_text("no rescue")
    assert audit(*line)[0] == 2


def test_a_stored_comparison_is_not_replaced_by_another(audit, tmp_path):
    line = *STEADY, "-o", tmp_path / "a.butfor", "--against"
    assert audit(*line, "beam:upright")[0] == audit(*line, "beam:upright")[0] == 0
    assert "another --against" in audit(*line, "beam:always_right")[2]


@pytest.mark.parametrize(
    "flag", ["--seed=0", "--jobs=2", "--agent=a.zip", "--env-option=a=1", "--mask", "--no-rescale"]
)
def test_reopening_refuses_each_flag_that_it_cannot_use(audit, flag):
    saved = next(Path(butfor.__file__).parent.glob("resources/demos/*audit.butfor"))
    status, _, error = audit(saved, flag)
    assert (status, f"{flag.partition('=')[0].replace('no-', '')} does not" in error) == (2, True)


def test_the_other_agent_has_options_of_its_own(audit, tmp_path):
    torch.manual_seed(3)
    layers = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))
    torch.save(layers.state_dict(), net := tmp_path / "net.pth")
    line = "CartPole-v1", "--agent", net, "--activation", "tanh", "--episodes", 2, "--against", net
    assert "There is no difference" in audit(*line, "--against-option", "activation=tanh")[1]
    assert "There is no difference" not in audit(*line, "--against-option", "Activation=relu")[1]
    assert "where KEY is normalize" in audit(*line, "--against-option", "mask=true")[2]
    assert "--against is missing" in audit(*line[:-2], "--against-option", "trust=true")[2]


def test_what_jobs_print_stays_out_of_the_json(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(parallel, "_TRIAL_SECONDS", 0)
    monkeypatch.setattr(parallel, "_WORTH_SPREADING_SECONDS", 0)
    butfor.audit(upright, Beam("print"), 6, jobs=2)
    assert "wobble" not in capfd.readouterr().out


class Plant(gym.Env):
    """Two gauges of about 1, a pressure of thousands, and a large serial number."""

    observation_space, action_space = gym.spaces.Box(-9e3, 9e3, (4,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.step(0)[0], {}

    def step(self, action):
        self.steps += 1
        readings = self.np_random.uniform([-1, -1, 4000, 7000], [1, 1, 6000, 8000])
        return readings.astype("f"), float(action), False, self.steps > 10, {}


def of_plant(weights):
    return butfor.audit(lambda rows: np.tanh(rows @ np.array(weights)), Plant(), 10)


def test_a_feature_that_saturates_the_network_is_why_the_others_are_unused():
    found = of_plant([[1, -1], [0.5, 0.3], [0.2, -0.4], [0, 0]])
    first, second, pressure, serial = found.attention.names
    saturation = found.to_dict()["saturation"]
    assert (saturation["features"], saturation["drowned"]) == ([pressure], [first, second])
    assert found.attention.unused == (serial,)
    assert f"drowns out {first} and {second}." in str(found)


def test_a_large_feature_that_is_merely_ignored_is_not_blamed():
    found = of_plant([[1, -1], [0, 0], [0, 0], [0, 0]])
    assert (found.attention.saturation, len(found.attention.unused)) == (None, 3)


def test_equal_returns_and_equal_scores_get_no_superlative():
    def parity(rows):
        return (rows[:, :2] > 0).sum(axis=1) % 2

    assert "lowest" not in str(butfor.audit(upright, Beam(shake=0.02), 5))
    found = butfor.audit(parity, gym.wrappers.TransformObservation(Plant(), first_two, TWO), 10)
    assert "several features, with no clear leader" in str(found)
    returns = sorted(row.total for row in found.rows)
    named = str(found).partition("lowest with seed")[2].partition(".")[0]
    lowest = [row.total for row in found.rows if str(row.seed) in named]
    assert max(lowest) < returns[len(lowest)]


TWO = gym.spaces.Box(-1, 1, (2,))


def first_two(observation):
    return observation[:2]


def test_one_episode_counted_eight_times_gets_no_rate_and_no_gate(audit):
    status, said, error = audit(*BEAM, "--env-option", "shake=0", "--json", *GATE)
    report = json.loads(said)
    assert (status, report["failure_interval"], report["return_interval"]) == (2, None, None)
    assert report["sentences"][0].startswith("All 8 seeds gave one and the same episode")
    assert "%" not in " ".join(report["sentences"][:2])
    assert "no failure rate to check" in error


def test_a_mistyped_key_is_an_error_wherever_failures_are_sought(audit, tmp_path, capsys):
    typo, saved = (*BEAM[:3], "--fails-when", "info:fall"), tmp_path / "a.butfor"
    status, said, error = audit(*typo, "--episodes", 3, *GATE, "-o", saved)
    assert (status, said, "Its keys were: fell" in error) == (2, "", True)
    assert audit(saved, *GATE)[0] == 2
    for command in (["blame"], ["record", "--blame", "-o", str(saved), "--force"]):
        assert (main([*command, *typo]), "keys were: fell" in capsys.readouterr().err) == (2, True)


def test_blame_accepts_a_key_that_only_other_episodes_have():
    class Terse(Beam):
        def step(self, action):
            *result, info = super().step(action)
            return *result, {key: True for key in info if info[key]}

    verdicts = {butfor.blame(upright, Terse(), n, fails_when="info:fell").failed for n in range(3)}
    assert verdicts == {False, True}


def test_an_episode_that_butfor_cuts_short_is_named_and_fails_the_gate(audit, monkeypatch):
    monkeypatch.setattr("butfor.core.environments.world.MAX_EPISODE_STEPS", 12_000)
    status, said, error = audit(*STEADY, "--env-option", "length=1e9", *GATE)
    assert (status, "butfor cut seed 0 short" in error) == (1, True)
    assert "butfor itself cut seed 0 short after 12,000 steps, and played no later seed" in said
    assert "95%" not in said


def test_a_rescued_agent_is_not_played_for_ever(monkeypatch):
    class Counting(Beam):
        played = 0

        def step(self, action):
            Counting.played += 1
            return super().step(1 if self.steps < 3 and action != 2 else action)

    monkeypatch.setattr("butfor.core.analysis.what_if.LONG_EPISODE", 200)
    found = butfor.blame(upright, Counting(shake=0.01, length=1e9), fails_when="terminated")
    assert "(still going at step 199)" in str(found)
    assert Counting.played < 100_000


def test_a_world_that_reads_the_clock_is_refused_with_that_cause():
    class Clocked(Beam):
        def step(self, action):
            self.lean += time.perf_counter_ns() % 1000 / 1e5
            return super().step(action)

    for analysis in (butfor.audit, butfor.blame):
        with pytest.raises(butfor.ButforError, match="the clock"):
            analysis(upright, Clocked())


@pytest.mark.parametrize("command", ["blame", "audit"])
def test_a_reward_that_is_not_finite_is_named_and_not_called_an_ignored_seed(command, capsys):
    line = "as_written:Spoilt", "--agent=as_written:steer", "--fails-when=terminated", "--seed=4"
    status = main([command, *line, *["--episodes=1"] * (command == "audit")])
    error = capsys.readouterr().err
    assert (status, "its reward was infinite" in error, "ignore" in error) == (2, True, False)
    assert "step 2 of seed 4 " in error
