import gymnasium as gym
import numpy as np
import pytest
from joblib import Parallel, delayed
from toys import episode

from butfor.core.analysis.evaluation import measured
from butfor.core.environments.description import Description
from butfor.core.environments.spec import EnvSpec, WrapperSpec, spec_for
from butfor.core.errors import ButforError
from butfor.core.rollout.checkpoints import RecentCheckpoints
from butfor.core.rollout.parallel import each_episode
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare

IDLE, FASTER, SLOWER = 1, 3, 4


def ready(spec, agent=None, **options):
    request = Request.of(spec, agent, **options)
    simulator = spec.start()
    return prepare(request, simulator, survey_steps=5), simulator


@pytest.mark.parametrize(("name", "temperature"), [("highway", 0), ("taxi", 2)])
def test_a_checkpoint_plays_on_alike_in_another_process(name, temperature):
    spec = EnvSpec(name)
    setup, simulator = ready(spec, temperature=temperature)
    rollout = setup.rollout(simulator).start(4)
    rollout.advance(), rollout.advance()
    checkpoint = rollout.checkpoint()
    here = [(rollout.advance(), rollout.world.observation.tolist()) for _ in range(3)]

    def play_on(request):
        simulator = request.spec.start()
        there = prepare(request, simulator).rollout(simulator)
        list(there.restore(checkpoint))
        return [(there.advance(), there.world.observation.tolist()) for _ in range(3)]

    assert Parallel(2)([delayed(play_on)(setup.request)]) == [here]


def test_a_snapshot_is_not_used_for_another_history():
    setup, simulator = ready(EnvSpec("highway"))
    rollout, kept = setup.rollout(simulator).start(0), RecentCheckpoints()
    rollout.advance(FASTER)
    kept.keep(rollout.checkpoint())
    rollout.start(0).advance(SLOWER)
    slower = rollout.decide(setup.domain, rollout.scene())
    assert kept.before(slower, [FASTER]).snapshot is not None
    list(rollout.restore(kept.before(slower, [SLOWER])))
    assert np.array_equal(simulator.world.observation, slower.observation)
    with pytest.raises(ButforError, match="did not come back"):
        list(rollout.restore(kept.before(slower, [IDLE])))


def test_many_episodes_do_not_depend_on_the_number_of_jobs():
    setup, simulator = ready(EnvSpec("taxi"), temperature=3)
    one, two = (list(each_episode(measured, setup, simulator, range(6), n)) for n in (1, 2))
    assert [played.actions for played in one] == [played.actions for played in two]
    assert one[3].actions == [step.action for step in episode(setup, simulator, 3)]


def test_workers_follow_the_caller_to_another_folder(tmp_path, monkeypatch):
    for action in (0, 1):
        (folder := tmp_path / str(action)).mkdir()
        monkeypatch.chdir(folder)
        np.save("table.npy", np.full(500, action))
        played = each_episode(measured, *ready(EnvSpec("taxi"), "table.npy"), range(2), 2)
        assert {one.actions[0] for one in played} == {action}


def test_a_spec_applies_its_wrappers_innermost_first():
    limit = WrapperSpec("gymnasium.wrappers:TimeLimit", {"max_episode_steps": 3})
    clip = WrapperSpec("gymnasium.wrappers:ClipReward", {"min_reward": -0.5})
    setup, simulator = ready(EnvSpec("taxi", wrappers=(limit, clip)))
    assert isinstance(simulator.world.env, gym.wrappers.ClipReward)
    assert [step.reward for step in episode(setup, simulator, 0)] == [-0.5] * 3


def test_only_a_live_environment_is_not_reproducible():
    assert spec_for("CartPole-v1", None, None).reproducible
    assert not spec_for(gym.make("CartPole-v1"), None, None).reproducible


@pytest.mark.parametrize(
    "spec",
    [
        EnvSpec("highway", wrappers=(WrapperSpec("gymnasium.wrappers:FlattenObservation"),)),
        EnvSpec("highway", description=Description),
    ],
)
def test_a_crash_is_known_behind_a_wrapper_or_a_description(spec):
    setup, simulator = ready(spec, lambda observation: FASTER)
    (played,) = measured(setup, simulator, 0)
    assert played.failure.startswith("Crashed")
    assert simulator.world.outcome() == "Crashed"
