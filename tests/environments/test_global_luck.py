"""Environments that draw from anything but their own seeded generator."""

# ruff: noqa: NPY002
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import as_written
import numpy as np
import pytest
import torch
from as_written import steer

import butfor
from butfor.core.analysis.evaluation import measured
from butfor.core.rollout.parallel import each_episode
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import prepare
from butfor.core.user_code.luck import borrowing_generators

DRAWING = ["FromRandom", "FromNumpy", "FromTorch", "FromModule", "FromOwn", "FromNew", "FromSpace"]
DRAWING += ["SeedsItself"]


def opened(name):
    request = request_for(steer, f"as_written:{name}")
    simulator = request.spec.start()
    return prepare(request, simulator, survey_steps=1), simulator


def places(rollout):
    return [float(observation[0]) for observation, _ in rollout.run()]


@pytest.mark.parametrize("name", DRAWING)
def test_a_seed_repeats_and_fresh_luck_is_fresh(name):
    setup, simulator = opened(name)
    assert setup.warnings == ()
    rollout = setup.rollout(simulator)
    first, other = places(rollout.start(1)), places(rollout.start(2))
    assert places(rollout.start(1)) == first != other
    elsewhere, its_simulator = opened(name)
    assert places(elsewhere.rollout(its_simulator).start(1)) == first

    def branch(luck):
        rollout.start(1).advance()
        rollout.reshuffle(luck)
        rollout.advance(0)
        return float(simulator.world.observation[0])

    assert len({branch(luck) for luck in range(1, 9)}) == 8
    assert branch(3) == branch(3)


@pytest.mark.parametrize("name", ["FromRandom", "FromNumpy", "FromTorch", "SeedsItself"])
def test_it_plays_what_a_script_with_that_seed_plays(name):
    random.seed(4), np.random.seed(4), torch.manual_seed(4)
    env, ended = getattr(as_written, name)(), False
    expected = [env.reset(seed=4)[0]]
    while not ended:
        observation, _, *ends, _ = env.step(steer(expected[-1]))
        expected, ended = [*expected, observation], any(ends)
    setup, simulator = opened(name)
    assert places(setup.rollout(simulator).start(4)) == np.ravel(expected[:-1]).tolist()


@pytest.mark.parametrize("lazily", [False, True])
@pytest.mark.parametrize("name", ["FromRandom", "FromNumpy", "FromModule", "FromSpace"])
def test_copies_that_take_turns_do_not_disturb_each_other(name, lazily):
    with borrowing_generators() if lazily else nullcontext():
        rollouts = [setup.rollout(simulator) for setup, simulator in map(opened, [name] * 3)]
        alone = [places(rollouts[0].start(seed)) for seed in range(3)]
        runs = [rollout.start(seed).run() for seed, rollout in enumerate(rollouts)]
        for step, together in enumerate(zip(*runs, strict=False)):
            assert [seen[0] for seen, _ in together] == [one[step] for one in alone]
        with ThreadPoolExecutor(3) as threads:
            played = threads.map(lambda r: [places(r.start(n % 3)) for n in range(30)], rollouts)
        assert list(played) == [alone * 10] * 3


def test_the_callers_generators_are_left_as_they_were():
    def draws():
        return random.gauss(), np.random.normal(), float(torch.rand(())), as_written.SHARED.random()

    def seeded():
        random.seed(7), np.random.seed(7), torch.manual_seed(7)
        as_written.SHARED.bit_generator.state = np.random.PCG64(7).state
        return draws()  # each normal leaves a spare one behind

    expected = seeded(), draws()
    for name in ("FromRandom", "FromNumpy", "FromTorch", "FromModule"):
        seeded()
        butfor.audit(steer, f"as_written:{name}", 3, jobs=1)
        assert draws() == expected[1]


@pytest.mark.parametrize("name", ["FromNumpy", "Leaky"])
def test_an_audit_finds_last_chances_and_jobs_change_nothing(name):
    found = butfor.audit(steer, f"as_written:{name}", 20, fails_when="terminated", jobs=1)
    assert any(episode["last_chance"] for episode in found.to_dict()["episodes"])
    setup, simulator = opened(name)
    one, two = (
        [e.trace for e in each_episode(measured, setup, simulator, range(6), j)] for j in (1, 2)
    )
    assert one == two


def test_blame_knows_that_global_luck_is_luck():
    setup, simulator = opened("FromRandom")
    rollout, world = setup.rollout(simulator).start(0), simulator.world
    before = world.luck_left()
    assert world.luck_left() == before
    rollout.advance()
    assert world.luck_left() != before


def test_what_survives_reset_is_named_and_each_episode_starts_afresh():
    setup, simulator = opened("Leaky")
    assert setup.replay.leftovers == ("water",)
    assert "water" in setup.warnings[0]
    env = as_written.Leaky()
    env.reset(seed=5)
    rollout = setup.rollout(simulator)
    places(rollout.start(4))
    rollout.start(5).advance(1)
    assert simulator.world.observation == env.step(1)[0]


def test_the_clock_is_refused_by_name():
    with pytest.raises(butfor.ButforError, match=r"reads the clock \(as_written.py, line \d+\)"):
        opened("FromClock")[0].require_replay()


def test_a_seed_at_the_top_of_a_module_decides_what_its_environment_draws(tmp_path, monkeypatch):
    (tmp_path / "mapped.py").write_text(
        "import numpy as np, as_written\nnp.random.seed(42)\nrng = np.random.default_rng(1)\n"
        "class Mapped(as_written.Raft):\n"
        "    def __init__(self): self.map = np.random.rand(), rng.random()\n"
    )
    monkeypatch.chdir(tmp_path)
    expected = np.random.RandomState(42).rand(), np.random.default_rng(1).random()
    for _ in range(2):
        assert request_for(steer, "mapped:Mapped").spec.start().world.base.map == expected
