"""Makes an agent of a Stable-Baselines3 model in memory, by calling the model's own methods.

So it may have a policy or a features extractor of its own, which a zip may not.
"""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from butfor.core.agents import outputs
from butfor.core.agents.agent import Agent, Function, Kind
from butfor.core.agents.code.torch_watching import first_layer_of
from butfor.core.agents.columns import Columns, as_batch
from butfor.core.agents.expected import Expected
from butfor.core.agents.files import as_weights
from butfor.core.agents.functions import evaluating, reached_by
from butfor.core.agents.history import training_of
from butfor.core.agents.memory import Memory
from butfor.core.agents.normalization import named_statistics, with_statistics
from butfor.core.agents.sb3 import exploration
from butfor.core.agents.sb3.policies import (
    SavedPolicy,
    check_supported,
    fingerprint,
    rebuild,
    start_warnings,
)
from butfor.core.arrays import Array
from butfor.core.environments.action_parts import part_sizes
from butfor.core.errors import ButforError

_GAUSSIANS = ("DiagGaussian", "SquashedDiagGaussian", "StateDependentNoise")


def live_agent(model: Any, expected: Expected) -> Agent:
    policy = getattr(model, "policy", model)
    observations, actions = policy.observation_space, policy.action_space
    check_supported(actions)
    family, lock = " ".join(base.__module__ for base in type(policy).__mro__), threading.Lock()

    def on_rows(ask: Callable[..., Any], tensors: bool = True) -> Callable[..., Any]:
        def function(rows: Array, *memories: Array) -> Any:
            batch = as_batch(observations, rows)
            with lock, evaluating(policy):
                answer = ask(policy.obs_to_tensor(batch)[0] if tensors else batch, *memories)
            return answer.cpu().numpy() if torch.is_tensor(answer) else answer

        return function

    memory = None
    if "sb3_contrib.common.recurrent" in family:
        kind: Kind = "continuous" if isinstance(actions, spaces.Box) else "logits"
        memory = _memory(policy, on_rows)
        function: Function = memory.first_scores
        critic: Function | None = memory.first_values
    else:
        kind, function = _acting(model, policy, family, on_rows)
        critic = on_rows(value) if (value := _critic(policy)) else None
    name = type(model).__name__
    activation = getattr(getattr(policy, "activation_fn", None), "__name__", "")
    training = None if model is policy else training_of(vars(model), name)
    is_mlp = not (memory or any(isinstance(one, torch.nn.Conv2d) for one in policy.modules()))
    agent = Agent(
        name=name,
        kind=kind,
        function=function,
        fingerprint=fingerprint(as_weights(policy.state_dict()), activation),
        critic=critic,
        notes=(f"A live {name}, run by Stable-Baselines3.",),
        trained_normalized=training.normalized if training else None,
        counts_from_zero=True,
        warnings=start_warnings(actions),
        memory=memory,
        masked="sb3_contrib.common.maskable" in family,
        observation_space=observations,
        action_space=actions,
        has_spread=type(_distribution(policy)).__name__.removesuffix("Distribution") in _GAUSSIANS,
        training=training,
        first_layer=first_layer_of(function, Columns(observations).examples(2)) if is_mlp else None,
    )
    if own_code := reached_by(policy)[1]:
        agent = replace(agent.changed_by(own_code), former_fingerprint=agent.fingerprint)
    wrapper = model.get_vec_normalize_env() if training else None
    if wrapper is None or expected.spec.normalize is not None:
        return agent
    return with_statistics(agent, named_statistics(wrapper))


def snapshot(model: Any) -> Any:
    """The model as it is now, rebuilt as a zip would be, which acts many times as fast.

    If it is not of a standard kind, this is the model itself.
    """
    policy = model.policy
    weights = {name: one.copy() for name, one in as_weights(policy.state_dict()).items()}
    spaces = policy.observation_space, policy.action_space
    saved = SavedPolicy(type(policy).__module__, model.policy_kwargs, vars(model), *spaces, weights)
    try:
        return rebuild(saved, type(model).__name__)
    except (ButforError, TypeError):
        return model


def _acting(model: Any, policy: Any, family: str, on_rows: Any) -> tuple[Kind, Function]:
    actions = policy.action_space

    def predict(batch: Any) -> Array:
        chosen: Array = model.predict(batch, deterministic=True)[0]
        if isinstance(actions, spaces.Box) and exploration.is_sampling():
            return _scores(policy, _distribution(policy))  # `predict` has just set it
        return chosen.reshape(len(chosen), -1)

    if isinstance(actions, spaces.Box):
        return "continuous", on_rows(predict, tensors=False)
    if hasattr(policy, "q_net"):
        return "values", on_rows(_whole_network(policy, "q_net"))
    if hasattr(policy, "quantile_net"):
        return "values", on_rows(lambda x: _whole_network(policy, "quantile_net")(x).mean(dim=1))
    if "sb3_contrib.ars" in family and type(policy).forward.__module__.startswith("sb3_contrib."):
        extractor = policy.features_extractor
        return "logits", on_rows(lambda x: policy.action_net(policy.extract_features(x, extractor)))
    if hasattr(policy, "get_distribution"):
        return "logits", on_rows(lambda batch: _scores(policy, policy.get_distribution(batch)))
    from_zero = spaces.Discrete(actions.n) if isinstance(actions, spaces.Discrete) else actions
    one_hot = outputs.converter("choice", Expected(action_space=from_zero))
    return "choice", on_rows(lambda batch: one_hot(predict(batch)), tensors=False)


def _distribution(policy: Any) -> Any:
    return getattr(getattr(policy, "actor", policy), "action_dist", None)


def _scores(policy: Any, distribution: Any) -> Array:
    """The continuous action, or the score of each action or combination of an action's parts."""
    actions = policy.action_space
    if not isinstance(actions, spaces.Box):
        parts = getattr(distribution, "distributions", None) or distribution.distribution
        logits = [part.logits for part in (parts if isinstance(parts, list) else [parts])]
        scores: Array = torch.cat(logits, dim=1).cpu().numpy()
        return outputs.parts_converter("logits", actions)(scores) if part_sizes(actions) else scores
    if not exploration.is_sampling():
        return outputs.to_bounds(distribution.mode().cpu().numpy(), actions, policy.squash_output)
    normal, parts = distribution.distribution, [distribution.distribution.stddev]
    if hasattr(distribution, "exploration_mat"):
        spreads = distribution.get_std(getattr(policy, "actor", policy).log_std)
        parts = [spreads, distribution._latent_sde]
    drawn = normal.mean.cpu().numpy() + exploration.noise(*(one.cpu().numpy() for one in parts))
    squashed = policy.squash_output
    return outputs.to_bounds(np.tanh(drawn) if squashed else drawn, actions, squashed)


def _memory(policy: Any, on_rows: Any) -> Memory:
    """RecurrentPPO's, laid out as in `lstm.py`."""
    from sb3_contrib.common.recurrent.type_aliases import RNNStates

    layers, _, hidden = policy.lstm_hidden_state_shape
    own_critic = policy.lstm_critic is not None

    def inputs(memories: Array) -> tuple[Any, Any]:
        parts = torch.tensor(memories, dtype=torch.float32, device=policy.device)
        parts = parts.reshape(len(memories), -1, layers, hidden).permute(1, 2, 0, 3).contiguous()
        starts = torch.zeros(len(memories), device=policy.device)
        return RNNStates(tuple(parts[:2]), tuple(parts[-2:])), starts

    def scores(seen: Any, memories: Array) -> Array:
        states, starts = inputs(memories)
        return _scores(policy, policy.get_distribution(seen, states.pi, starts)[0])

    def step(seen: Any, memories: Array) -> tuple[Array, Array]:
        after = policy(seen, *inputs(memories), deterministic=True)[3]
        later = torch.stack([*after.pi, *after.vf] if own_critic else [*after.pi])
        return scores(seen, memories), later.permute(2, 0, 1, 3).flatten(1).cpu().numpy()

    def critic(seen: Any, memories: Array) -> Any:
        states, starts = inputs(memories)
        return policy.predict_values(seen, states.vf, starts)[:, 0]

    initial = np.zeros((4 if own_critic else 2) * layers * hidden, np.float32)
    return Memory(initial, on_rows(step), on_rows(critic), on_rows(scores))


def _whole_network(policy: Any, name: str) -> Any:
    """The network has a part of the same name, which comes after its features extractor."""
    part = getattr(policy, name)
    return part if hasattr(part, "features_extractor") else policy


def _critic(policy: Any) -> Callable[[Any], Any] | None:
    if hasattr(policy, "predict_values"):
        return lambda batch: policy.predict_values(batch)[:, 0]
    if not hasattr(policy, "critic"):
        return None

    def value(batch: Any) -> Any:
        estimates = policy.critic(batch, policy._predict(batch, deterministic=True))
        if isinstance(estimates, tuple):
            return torch.cat(estimates, dim=1).amin(dim=1)
        return estimates.mean(dim=(1, 2))  # TQC gives critics x quantiles.

    return value
