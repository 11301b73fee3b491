"""Agents with masks, memories and action parts play exactly as in their own libraries."""

import time
import warnings

import numpy as np
import pytest
import torch
from context_toys import Corridor, Pad, remembers, two_handed
from gymnasium import spaces
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from butfor import ButforError, load_agent
from butfor.core.environments.spec import spec_for
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare

DISCRETE, BOX = spaces.Discrete(4), spaces.Box(-2, 2, (2,))
PARTS, SWITCHES = spaces.MultiDiscrete([3, 2, 4]), spaces.MultiBinary(3)


def played(agent, env, seed=3, **manner):
    """Each step of an episode in butfor, with the agent."""
    request = Request.of(spec_for(env, None, None), agent, **manner)
    simulator = request.spec.start()
    setup = prepare(request, simulator, survey_steps=1)
    rollout, steps = setup.rollout(simulator).start(seed), []
    while not simulator.world.ended:
        steps.append(rollout.decide(setup.domain, None))
        rollout.advance(steps[-1].action)
    return setup.agent, steps


def own_loop(predict, env, seed=3):
    """The observations of an episode. `predict` maps one, and a state, to an action and a state."""
    (observation, _), state, seen, ended = env.reset(seed=seed), None, [], False
    while not ended:
        seen.append(observation)
        action, state = predict(observation, state)
        observation, _, ended, _, _ = env.step(np.asarray(action, env.action_space.dtype)[()])
    return seen


def untrained(algorithm, policy, env, **options):
    model = algorithm(policy, env, seed=0, policy_kwargs={"net_arch": [8], **options})
    for weights in model.policy.parameters():  # large, so that the actions vary
        torch.nn.init.normal_(weights)
    return model


def saved_and_live(model, tmp_path):
    model.save(tmp_path / "agent.zip")
    return tmp_path / "agent.zip", model


@pytest.mark.parametrize("actions", [DISCRETE, PARTS, SWITCHES], ids=str)
def test_maskable_ppo_plays_as_its_predict_does(actions, tmp_path):
    env = Pad(actions, masked=True)
    model = untrained(MaskablePPO, "MlpPolicy", env)
    expected = own_loop(
        lambda seen, _: model.predict(seen, action_masks=env.action_masks(), deterministic=True),
        env,
    )
    for source in saved_and_live(model, tmp_path):
        steps = played(source, Pad(actions, masked=True))[1]
        np.testing.assert_array_equal([step.observation for step in steps], expected)
        assert any(step.unmasked.argmax() in step.forbidden for step in steps)


@pytest.mark.parametrize("actions", [PARTS, SWITCHES], ids=str)
def test_ppo_with_parts_plays_as_its_predict_does(actions, tmp_path):
    model = untrained(PPO, "MlpPolicy", Pad(actions))
    expected = own_loop(lambda seen, _: model.predict(seen, deterministic=True), Pad(actions))
    for source in saved_and_live(model, tmp_path):
        agent, steps = played(source, Pad(actions))
        np.testing.assert_array_equal([step.observation for step in steps], expected)
        theirs = model.predict(np.array(expected), deterministic=True)[0]
        np.testing.assert_array_equal(agent.act(expected), theirs)
        with torch.no_grad():
            logs = model.policy.evaluate_actions(*map(torch.tensor, (np.array(expected), theirs)))[
                1
            ]
        chances = agent.probabilities(np.array(expected)).max(axis=1)
        np.testing.assert_allclose(chances, logs.exp(), atol=1e-5)


@pytest.mark.parametrize(
    ("actions", "options"),
    [
        (DISCRETE, {}),
        (PARTS, {"n_lstm_layers": 2}),
        (SWITCHES, {"shared_lstm": True, "enable_critic_lstm": False}),
        (BOX, {"enable_critic_lstm": False, "lstm_kwargs": {"bias": False}}),
    ],
    ids=str,
)
def test_recurrent_ppo_plays_and_values_as_its_library_does(actions, options, tmp_path):
    model = untrained(RecurrentPPO, "MlpLstmPolicy", Pad(actions), lstm_hidden_size=6, **options)
    expected = own_loop(
        lambda seen, state: model.predict(seen, state, deterministic=True), Pad(actions)
    )
    states, values = model._last_lstm_states, []
    with torch.no_grad():
        for seen in expected:
            _, value, _, states = model.policy(torch.tensor(seen[None]), states, torch.zeros(1))
            values.append(value.item())
    for source in saved_and_live(model, tmp_path):
        agent, steps = played(source, Pad(actions))
        np.testing.assert_allclose([step.observation for step in steps], expected, atol=1e-3)
        ours = [agent.value(step.observation[None], step.context)[0] for step in steps]
        np.testing.assert_allclose(ours, values, atol=1e-3)
        forgetful = agent.scores(np.array(expected))
        assert not np.allclose(forgetful[1:], [step.scores for step in steps[1:]], atol=1e-2)


def test_recurrent_ppo_gets_its_statistics_before_its_memory(tmp_path):
    vector = VecNormalize(DummyVecEnv([lambda: Pad(DISCRETE)]), training=False)
    vector.obs_rms.mean[:], vector.obs_rms.var[:] = (0.5, -0.3, 0.1), (0.04, 4, 1)
    vector.save(tmp_path / "vecnormalize.pkl")
    model = untrained(RecurrentPPO, "MlpLstmPolicy", vector, lstm_hidden_size=6)
    expected = own_loop(
        lambda seen, state: model.predict(vector.normalize_obs(seen), state, deterministic=True),
        Pad(DISCRETE),
    )
    for source in saved_and_live(model, tmp_path):
        steps = played(source, Pad(DISCRETE))[1]
        np.testing.assert_array_equal([step.observation for step in steps], expected)


def test_an_onnx_model_may_give_the_parts_and_their_logits(tmp_path):
    class Exported(torch.nn.Module):
        def forward(self, seen):
            logits = torch.cat([seen, -seen[:, :2]], dim=1)
            parts = [part.argmax(dim=1) for part in logits.split([3, 2], dim=1)]
            return torch.stack(parts, dim=1), logits

    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Exported(), (torch.zeros(1, 3),), tmp_path / "a.onnx", dynamo=False)
    expected = own_loop(
        lambda seen, _: (Exported()(torch.tensor(seen[None]))[0][0].tolist(), None), Pad()
    )
    agent, steps = played(str(tmp_path / "a.onnx"), Pad())
    np.testing.assert_array_equal([step.observation for step in steps], expected)
    assert agent.kind == "logits"


def test_an_lstm_of_another_kind_is_refused_with_a_way_round(tmp_path):
    model = untrained(RecurrentPPO, "MlpLstmPolicy", Pad(DISCRETE), lstm_hidden_size=4)
    model.policy.lstm_actor = torch.nn.LSTM(3, 4, bidirectional=True)
    with pytest.raises(ButforError, match=r"cannot be rebuilt exactly.*module:attribute"):
        load_agent(saved_and_live(model, tmp_path)[0])


class Gru(torch.nn.Module):
    """Its state has the batch on its second axis, and it also returns a value."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(1)
        self.gru, self.head = torch.nn.GRU(3, 5, num_layers=2), torch.nn.Linear(5, 4, bias=False)

    def forward(self, observations, hidden):
        assert observations.ndim == 2
        output, hidden = self.gru(5 * observations[None], hidden)
        return self.head(output[0]), output[0].sum(1), hidden


class Averaging:
    """Stable-Baselines3's signature, with a state in a dict. It returns only its action."""

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        assert deterministic
        assert observation.shape == (3,)
        state = {"sum": np.zeros(3), "steps": 0} if episode_start else state
        state = {"sum": state["sum"] + observation, "steps": state["steps"] + 1}
        return (int(state["sum"].argmax()) + len(range(state["steps"]))) % 4, state


def test_a_torch_module_with_a_state_plays_as_in_its_own_loop_and_takes_batches():
    module = Gru()

    def predict(seen, hidden):
        scores, _, hidden = module(torch.tensor(seen[None]), hidden)
        return scores.argmax().item(), hidden

    agent, steps = played(module, Pad(DISCRETE))
    expected = own_loop(predict, Pad(DISCRETE))
    np.testing.assert_array_equal([step.observation for step in steps], expected)
    assert "given batches" in agent.notes[0]
    rows = np.array([step.context.after(step.observation) for step in steps])
    scores = [step.scores for step in steps]
    np.testing.assert_allclose(agent.scores(*agent.unpack(rows)), scores, atol=1e-5)


@pytest.mark.parametrize("source", [Averaging(), Averaging().predict], ids=["object", "method"])
def test_an_object_with_predict_plays_as_in_its_own_loop(source):
    def predict(seen, state):
        return Averaging().predict(seen, state, state is None, deterministic=True)

    steps = played(source, Pad(DISCRETE))[1]
    expected = own_loop(predict, Pad(DISCRETE))
    np.testing.assert_array_equal([step.observation for step in steps], expected)


def test_a_function_that_remembers_solves_the_corridor():
    for seed in range(6):
        steps = played(remembers, Corridor(), seed)[1]
        assert steps[-1].action == (steps[0].observation[0] > 0)


def test_code_that_only_looks_stateful_stays_a_plain_agent():
    for function in (lambda seen, state=None: (0, state), lambda seen, h=0.5: int(seen[0] > h)):
        assert played(function, Corridor())[0].memory is None


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda seen, state: (0, [*(state or []), 1]), "changed shape"),
        (lambda seen, state: (0, "text"), "only numbers"),
        (lambda seen, state: (0, state + 1), "None at the start"),
        (lambda seen, state: 0, "returned no state"),
        (lambda seen, state: ([time.perf_counter_ns() % 9973, 0], 1), "answers differently"),
    ],
)
def test_a_state_that_cannot_be_kept_is_refused(function, words):
    with pytest.raises(ButforError, match=words):
        played(function, Corridor())


def test_code_may_give_parts_as_the_action_as_logits_or_as_chances():
    def action(seen):
        logits = two_handed(seen[None])[0]
        return logits[:3].argmax(), logits[3:].argmax()

    def chances(seen):
        weights = np.split(np.exp(two_handed(seen)), [3], axis=1)
        return np.hstack([part / part.sum(axis=1, keepdims=True) for part in weights])

    expected = own_loop(lambda seen, _: (action(seen), None), Pad())
    for function, kind in ((action, "choice"), (two_handed, "logits"), (chances, "probabilities")):
        agent, steps = played(function, Pad())
        assert agent.kind == kind
        np.testing.assert_array_equal([step.observation for step in steps], expected)


def test_code_may_give_one_number_for_each_switch():
    expected = own_loop(lambda seen, _: (seen > 0, None), Pad(SWITCHES))
    for function in (lambda seen: seen > 0, lambda seen: seen, lambda seen: (seen + 1) / 2):
        steps = played(function, Pad(SWITCHES))[1]
        np.testing.assert_array_equal([step.observation for step in steps], expected)


def test_what_cannot_be_played_is_refused_with_a_way_round():
    with pytest.raises(ButforError, match=r"8,192 combinations.*butfor\.explain"):
        played(lambda seen: seen, Pad(spaces.MultiBinary(13)))
    with pytest.raises(ButforError, match=r"MaskablePPO needs an action mask.*ActionMasker"):
        played(untrained(MaskablePPO, "MlpPolicy", Pad(DISCRETE, masked=True)), Pad(DISCRETE))
    with pytest.raises(ButforError, match="no second choice"):
        played(lambda seen: 0, Pad(DISCRETE, masked=True), mask=True)
    with pytest.raises(ButforError, match=r"\[3, 0\], which is not an action"):
        played(lambda seen: np.array([3, 0]), Pad())
