"""One episode that breaks down costs no other episode, and is named."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from butfor import ButforError
from butfor.core.analysis.evaluation import measured
from butfor.core.environments.spec import EnvSpec
from butfor.core.rollout import parallel
from butfor.core.rollout.parallel import each_episode, each_episode_soonest
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare


def on_beam(agent="beam:upright", **options):
    request = Request.of(EnvSpec("beam:Beam", options), agent)
    simulator = request.spec.start()
    return prepare(request, simulator, survey_steps=1), simulator


@pytest.mark.parametrize(
    ("mishap", "jobs", "cause"),
    [("raise", 1, "no data"), ("raise", 2, "no data"), ("exit", 1, "xit"), ("die", 2, "died")],
)
def test_the_other_episodes_are_played_as_if_nothing_had_happened(mishap, jobs, cause):
    sound = [(one.seed, one.total) for one in each_episode(measured, *on_beam(), range(7))]
    broken = []
    played = each_episode(measured, *on_beam(mishap=mishap), range(7), jobs, broken.append)
    assert [(one.seed, one.total) for one in played] == sound[:3] + sound[4:]
    assert [(one.seed, "seed 3" in one.text, cause in one.text) for one in broken] == [(3, 1, 1)]


def test_with_no_handler_the_error_follows_the_episodes_before_it():
    seeds = []
    with pytest.raises(ButforError, match="seed 3"):  # noqa: PT012
        for episode in each_episode(measured, *on_beam(mishap="raise"), range(7), 2):
            seeds.append(episode.seed)
    assert seeds == [0, 1, 2]


def test_jobs_never_play_a_file_that_changed_after_it_was_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "_TRIAL_SECONDS", 0)
    monkeypatch.setattr(parallel, "_WORTH_SPREADING_SECONDS", 0)
    np.save(table := tmp_path / "table.npy", np.eye(6)[[0] * 500])
    request = Request.of(EnvSpec("taxi"), str(table))
    simulator = request.spec.start()
    setup = prepare(request, simulator, survey_steps=1)
    np.save(table, np.eye(6)[[1] * 500])
    played = list(each_episode_soonest(measured, setup, simulator, range(4), 2))
    assert [(one.seed, set(one.actions)) for one in played] == [(n, {0}) for n in range(4)]


def test_a_hang_names_its_seed():
    line = "audit beam:Beam --agent beam:upright --env-option mishap=hang --fails-when terminated"
    command = [sys.executable, "-m", "butfor.main", *line.split()]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stderr=subprocess.PIPE) as audit:
        try:
            named = next(line for line in audit.stderr if b"seed" in line)
        finally:
            audit.kill()
    assert b"It hangs with seed 3." in named
