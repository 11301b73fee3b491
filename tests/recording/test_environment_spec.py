"""What a header says of how to make the environment, and that reading it runs none of that."""

import sys
from dataclasses import replace
from pathlib import Path

import gymnasium
import pytest
from environments import worlds
from recording.samples import in_memory, lean, opened, read_everything, save
from stable_baselines3.common.monitor import Monitor

from butfor import ButforError
from butfor.core.environments.description import Description
from butfor.core.environments.spec import EnvSpec, WrapperSpec, spec_for
from butfor.core.recording.header import Header
from butfor.core.recording.recorded_agent import attach, what_would_run
from butfor.core.recording.recording import Recording
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare

SHORT = WrapperSpec("gymnasium.wrappers:TimeLimit", {"max_episode_steps": 3})
DOUBLED = WrapperSpec("gymnasium.wrappers:TransformReward", {"func": lambda reward: 2 * reward})


def forgiving():
    """It differs in nothing that a few steps would show."""
    env = gymnasium.make("CartPole-v1")
    env.unwrapped.x_threshold = 9
    return env


def stored_header(spec, folder):
    header = Header.of(prepare(Request.of(spec, lean), survey_steps=5))
    with opened(save(Recording(Path("unsaved"), header, None), folder / "run.butfor")) as back:
        return back.header


def test_the_whole_spec_comes_back_with_the_agent(tmp_path):
    spec = EnvSpec("CartPole-v1", {"sutton_barto_reward": True}, wrappers=(SHORT,))
    header = stored_header(spec, tmp_path)
    assert header.reproducible
    assert attach(header, lean).request.spec == spec


@pytest.mark.parametrize(
    "make_spec",
    [
        lambda: spec_for(worlds.Reversed(gymnasium.make("CartPole-v1")), None, None),
        lambda: spec_for(worlds.trained(gymnasium.make("CartPole-v1")), None, None),
        lambda: spec_for(worlds.short_pole(), None, None),
        lambda: spec_for(forgiving(), None, None),
        lambda: EnvSpec("CartPole-v1", description=Description()),
        lambda: EnvSpec("CartPole-v1", wrappers=(DOUBLED,)),
    ],
    ids=["own wrapper", "statistics", "physics", "rule", "description", "option"],
)
def test_a_live_object_is_stored_as_not_reproducible(tmp_path, make_spec):
    header = stored_header(make_spec(), tmp_path)
    assert (header.environment, header.reproducible) == ("CartPole-v1", False)
    with pytest.raises(ButforError, match="can only be replayed"):
        attach(header, lean)


def test_a_live_environment_that_its_id_can_make_comes_back(tmp_path):
    live = gymnasium.make("CartPole-v1", sutton_barto_reward=True, max_episode_steps=4)
    live = gymnasium.wrappers.ClipReward(Monitor(live), min_reward=0.25)
    live.reset(seed=3)
    setup = attach(stored_header(spec_for(live, None, None), tmp_path), lean)
    simulator = setup.request.spec.start()
    assert [simulator.world.reward for _ in setup.rollout(simulator).start(0).run()] == [0.25] * 4


def test_an_agent_is_known_by_the_fingerprint_that_the_release_gave_it(tmp_path):
    setup = attach(header := stored_header(EnvSpec("CartPole-v1"), tmp_path), lean)
    assert setup.agent.former_fingerprint not in ("", header.fingerprint)
    assert attach(replace(header, fingerprint=setup.agent.former_fingerprint), lean).agent
    with pytest.raises(ButforError, match="is not the agent that was recorded"):
        attach(replace(header, fingerprint="0" * 16), lean)


def test_reading_imports_no_wrapper_and_attaching_must_ask_first(tmp_path, monkeypatch):
    (tmp_path / "own_wrappers.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    recording, wrapper = in_memory(most=1), WrapperSpec("own_wrappers:Noisy", {"level": 2})
    assert what_would_run(recording.header) == ""
    recording.header = replace(recording.header, wrappers=(wrapper,))
    path = save(recording, tmp_path / "run.butfor")
    assert len(read_everything(path)) == 1
    with opened(path) as back:
        assert what_would_run(back.header) == "own_wrappers:Noisy, level=2"
    assert "own_wrappers" not in sys.modules
