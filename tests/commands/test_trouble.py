"""`check` finds trouble, `evaluate` names the seeds, and warnings reach every command."""

import html
import re
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from toys import built_in

from butfor import read_recording
from butfor.core.recording.recorded_agent import attach
from butfor.core.recording.recording import Recording
from butfor.core.rollout import parallel

UNSEEDED = "toys:Dice-v0 --agent toys:always_0 --env-option fault=unseeded"
SQUASHED = "Pendulum-v1 --agent mine.py:squashed"


@pytest.fixture
def mine(butfor):
    shutil.copy(Path(__file__).parents[1] / "troubled.py", "mine.py")


@pytest.fixture
def flawed(butfor):
    """A good Taxi table, except that it drives north for ever where the passenger waits at R."""
    setup, simulator = built_in("taxi")
    table = setup.agent.scores(np.arange(500.0)[:, None]).argmax(axis=1)
    table[[list(simulator.world.base.decode(state))[2] == 0 for state in range(500)]] = 1
    np.save("flawed.npy", table)
    return table, simulator.world.base.spec.id


def played_plainly(table, name, seeds):
    """The seeds that time out, and how many actions leave the state as it was."""
    env, failed, idle = gym.make(name), [], 0
    for seed in seeds:
        state, delivered, late = env.reset(seed=seed)[0], False, False
        while not (delivered or late):
            before, (state, _, delivered, late, _) = state, env.step(int(table[state]))
            idle += state == before
        failed += [] if delivered else [seed]
    return failed, idle


def test_check_names_failures_loops_and_useless_actions(butfor, flawed):
    report, (failed, idle) = (
        butfor("check taxi --agent flawed.npy --episodes 30 --effort 0.02"),
        played_plainly(*flawed, range(30)),
    )
    assert 3 < len(failed) < 15
    assert "The agent has symptoms" in report
    assert f"It failed in {len(failed)} of 30 episodes" in report
    assert f"seeds {failed[0]}, {failed[1]}," in report
    assert f"With seed {failed[0]} it stays in one place" in report
    assert f"changed nothing: North ({idle:,})" in report


def test_evaluate_names_the_same_seeds_on_any_number_of_cores(butfor, flawed, monkeypatch):
    line = "evaluate taxi --agent flawed.npy --episodes 40 --seed 5"
    alone, spread = butfor.json(f"{line} --jobs 1"), []
    assert alone["failed_seeds"] == played_plainly(*flawed, range(5, 45))[0]
    assert f"It failed with seeds {alone['failed_seeds'][0]}, " in butfor(line)
    in_processes = parallel._in_processes
    monkeypatch.setattr(parallel, "_in_processes", lambda *a: spread.append(1) or in_processes(*a))
    monkeypatch.setattr(parallel, "_TRIAL_SECONDS", 0)
    monkeypatch.setattr(parallel, "_WORTH_SPREADING_SECONDS", 0)
    assert butfor.json(f"{line} --jobs 2") == alone
    assert spread


def test_a_clean_check_says_what_it_rules_out(butfor):
    report = butfor("check taxi --effort 0.1")
    count, rate = re.search(r"None of (\d+) episodes failed.* above ([\d.]+)%", report).groups()
    assert int(count) >= 30
    assert (1 - float(rate) / 100) ** int(count) == pytest.approx(0.048, abs=0.002)
    assert report.startswith("No mistake was found")
    assert "Symptoms" not in report


def test_check_gives_no_all_clear_where_it_cannot_know_failure(butfor):
    line = "check toys:Tank-v0 --agent toys:fill_below_half --effort 0.02"
    assert "Nothing here tells failure from success" in butfor(line)
    assert "It failed in" in butfor(f"{line} --fails-when 'reward<-10'")


def test_check_finds_a_seed_that_is_ignored_only_late(butfor, mine):
    Path("late.py").write_text(
        "import time, mine\n"
        "class Late(mine.Sticky):\n"
        "    def step(self, action):\n"
        "        seen, reward, *rest = super().step(action)\n"
        "        return seen, time.time_ns() % 9973 if self.count > 25 else reward, *rest\n"
    )
    assert "ignores its seed" in butfor("check late:Late --agent toys:always_0 --effort 0.02")


def test_a_warning_reaches_every_command_and_the_recording(butfor, mine):
    line, words = UNSEEDED, "ignores its seed"
    (warning,) = butfor.json(f"evaluate {line} --episodes 1")["warnings"]
    assert words in warning
    assert warning in butfor.json(f"explain {line} --step 0 --samples 32")["warnings"]
    assert warning in butfor(f"check {line} --effort 0.02")
    for command in (
        f"evaluate {line} --episodes 1",
        f"explain {line} --step 0 --samples 32",
        f"record {line} --explain none -o run.butfor --env-option max_episode_steps=3",
        "export run.butfor -o run.html",
    ):
        butfor(command)
        assert butfor.warnings == [warning]
    assert html.escape(warning) in Path("run.html").read_text("utf-8")
    with read_recording("run.butfor") as run:
        assert run.warnings == (warning,)


def test_rescaling_is_asked_about_and_is_kept_by_a_recording(butfor, mine):
    state = "--state 0.6,0.8,1 --samples 32"
    assert re.search("--rescale.*--no-rescale", butfor.refusal(f"evaluate {SQUASHED}"))
    report = butfor.json(f"explain {SQUASHED} --no-rescale {state}")
    assert report["taken"] == pytest.approx([np.tanh(-4.2)])
    report = butfor.json(f"explain {SQUASHED} --rescale {state}")
    assert report["taken"] == pytest.approx([2 * np.tanh(-4.2)])
    assert butfor.warnings == []
    butfor(
        f"record {SQUASHED} --rescale --explain none -o r.butfor --env-option max_episode_steps=3"
    )
    recording = Recording.open(Path("r.butfor"))
    agent = attach(recording.header, "mine.py:squashed").agent
    recording.close()
    assert agent.act([[0.6, 0.8, 1]])[0] == pytest.approx(report["taken"])


def test_an_empty_normaliser_is_asked_about(butfor, mine):
    line = "evaluate mine:Drifting-v0 --agent toys:always_0"
    assert "--normalize none" in butfor.refusal(line)
    assert butfor.json(f"{line} --normalize none")["warnings"] == []


@pytest.mark.parametrize("command", ["check", "audit"])
def test_a_lander_that_never_lands_is_not_called_sound(butfor, command):
    pytest.importorskip("Box2D")
    aloft = "LunarLander-v3 --agent toys:always_0 --env-option max_episode_steps=10"
    effort = " --effort 0.02" * (command == "check")
    said = butfor(f"{command} {aloft} --episodes 3 --visited 50{effort}")
    assert "ime ran out before it came to rest" in said
    assert "3 of 3 episodes" in said
    assert "No trouble" not in said


def test_training_keeps_visited_states_that_are_there(butfor):
    (visited := Path("highway-careful-visited.safetensors")).write_text("mine")
    assert "--force" in butfor.refusal("train highway --agent careful")
    assert visited.read_text() == "mine"
