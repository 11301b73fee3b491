"""Rebuilds the standard Stable-Baselines3 policies from their weights, and refuses any others."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from butfor.core.agents.agent import Agent, Function, Kind, digest
from butfor.core.agents.columns import Columns
from butfor.core.agents.expected import Expected, check_actions
from butfor.core.agents.history import training_of
from butfor.core.agents.memory import Memory
from butfor.core.agents.networks.mlp import (
    Layer,
    Network,
    QNetwork,
    named_activation,
    take_layer,
    tanh,
)
from butfor.core.agents.outputs import parts_converter, to_bounds
from butfor.core.agents.sb3 import exploration
from butfor.core.arrays import Array
from butfor.core.environments.action_parts import part_sizes
from butfor.core.environments.spaces import leaves
from butfor.core.errors import ButforError

# Options that are applied below, show in the weights' shapes, or matter only in training.
_KNOWN_OPTIONS = {
    *("activation_fn", "clip_mean", "features_extractor_class", "squash_output", "use_sde"),
    *("net_arch", "n_critics", "n_quantiles", "share_features_extractor", "normalize_images"),
    *("device", "features_extractor_kwargs", "full_std", "log_std_init", "ortho_init"),
    *("optimizer_class", "optimizer_kwargs", "sde_net_arch", "use_expln"),
    *("enable_critic_lstm", "lstm_hidden_size", "lstm_kwargs", "n_lstm_layers", "shared_lstm"),
    "with_bias",
}
_TRAINING_WEIGHTS = re.compile(r"\w+_target\.|(actor\.)?(log_std|sde_features_extractor)\b")
_PLAIN_EXTRACTORS = {
    f"stable_baselines3.common.torch_layers.{name}"
    for name in ("FlattenExtractor", "CombinedExtractor", "NatureCNN")
}


@dataclass(frozen=True)
class SavedPolicy:
    module: str
    options: dict[str, Any]
    settings: dict[str, Any]
    observation_space: Space[Any]
    action_space: Space[Any]
    weights: dict[str, Array]


@dataclass(frozen=True)
class _Policy:
    algorithm: str
    kind: Kind
    network: Network
    function: Function
    critic: Function | None = None
    memory: Memory | None = None
    inputs: int | None = None
    """How many numbers it takes, if something comes before `network`."""
    about: str = ""
    """What that is, in words."""
    has_spread: bool = False


def refusal(reason: str) -> ButforError:
    return ButforError(
        f"This network cannot be rebuilt exactly: {reason}. Export it to ONNX, or load it in "
        "Python and name the model as module:attribute."
    )


def check_supported(actions: Space[Any]) -> None:
    """Refuse the kinds of policy that cannot be explained, whether the model is saved or live."""
    check_actions(actions)
    if isinstance(actions, spaces.MultiDiscrete) and actions.start.any():
        raise ButforError(
            "Its MultiDiscrete actions do not start at 0, which Stable-Baselines3 ignores. Wrap "
            "the environment so that they do."
        )


def start_warnings(actions: Space[Any]) -> tuple[str, ...]:
    if not (isinstance(actions, spaces.Discrete) and actions.start):
        return ()
    return (
        f"The environment's actions start at {actions.start}, but Stable-Baselines3 sends it 0 to "
        f"{actions.n - 1}, as it did in training. Wrap the environment to start at 0, and retrain.",
    )


def fingerprint(weights: dict[str, Array], activation: str) -> str:
    return digest(activation, *(weights[key] for key in sorted(weights)))


def rebuild(saved: SavedPolicy, name: str) -> Agent:
    check_supported(saved.action_space)
    if saved.module not in _FAMILIES:
        raise refusal(f"its policy class, from {saved.module}, is not one of the standard ones")
    if unknown := set(saved.options) - _KNOWN_OPTIONS:
        raise refusal(f"its policy has the unknown option {min(unknown)}")
    extractor = saved.options.get("features_extractor_class")
    if extractor is not None and _class_name(extractor) not in _PLAIN_EXTRACTORS:
        raise refusal("it has a features extractor of its own")
    build, default_activation = _FAMILIES[saved.module]
    layers = _Layers(saved.weights, saved.options.get("activation_fn"), default_activation)
    columns = Columns(saved.observation_space)
    policy, inputs = build(saved, layers), columns.encoded_width
    if sees_pictures := any(len(leaf.shape) == 3 for _, leaf in leaves(saved.observation_space)):
        policy, inputs = _behind_extractors(policy, saved, layers)
    if unused := [key for key in layers.unused if not _TRAINING_WEIGHTS.match(key)]:
        raise refusal(f"it has weights that a standard policy lacks, such as {unused[0]}")
    if (policy.inputs or policy.network.sizes[0]) != inputs:
        raise refusal("its first layer does not match its observations")
    training = training_of(saved.settings, policy.algorithm)
    layout = f"{policy.network} with {layers.activation}"
    agent = Agent(
        name=name,
        kind=policy.kind,
        function=policy.function,
        fingerprint=fingerprint(saved.weights, layers.activation),
        critic=policy.critic,
        notes=(f"{policy.algorithm}{policy.about}, rebuilt as {layout}.",),
        trained_normalized=training.normalized,
        counts_from_zero=True,
        warnings=start_warnings(saved.action_space),
        memory=policy.memory,
        by_part=policy.network if part_sizes(saved.action_space) and not policy.memory else None,
        masked="maskable" in saved.module,
        observation_space=saved.observation_space,
        action_space=saved.action_space,
        has_spread=policy.has_spread,
        # torch, which does the rest, rounds the end of an array in another way than its middle.
        same_in_batches=layers.activation in ("ReLU", "Tanh", "Identity") and not sees_pictures,
        training=training,
        first_layer=None if sees_pictures or policy.memory else policy.network.first_layer,
    )
    encodes = columns.categorical.any() and not sees_pictures
    return agent.behind(columns.one_hot) if encodes else agent


def _behind_extractors(
    policy: _Policy, saved: SavedPolicy, layers: "_Layers"
) -> tuple[_Policy, int]:
    """The policy with what turns pictures into features, and how many features that gives."""
    from butfor.core.agents.sb3.extractors import extractors  # it loads torch

    scales = saved.options.get("normalize_images", True)
    actor, critic = extractors(layers.unused, saved.observation_space, scales)
    act, value, memory = policy.function, policy.critic, policy.memory
    # These critics need the actor's features as well as their own.
    if critic is not actor and (memory or hasattr(saved.action_space, "low")):
        on_policy = "value_net.weight" in saved.weights
        value = value if on_policy and not memory else None
        memory = memory and replace(memory, critic=None)
    return replace(
        policy,
        about=policy.about + " behind NatureCNN" * actor.convolves,
        function=lambda rows: act(actor(rows)),
        critic=None if value is None else lambda rows: value(critic(rows)),
        memory=memory and memory.between(actor, lambda scores: scores),
    ), actor.size


def _class_name(kind: Any) -> str:
    """Of a class, or of its record in a pickle."""
    if not isinstance(kind, type):
        return ""
    return f"{getattr(kind, 'module', kind.__module__)}.{getattr(kind, 'name', kind.__name__)}"


class _Layers:
    """Hands out the saved layers, and keeps track of the weights that nobody took."""

    def __init__(self, weights: dict[str, Array], activation: Any, default: str) -> None:
        self.unused = dict(weights)
        self.activation = default
        if activation is not None:
            module, _, self.activation = _class_name(activation).rpartition(".")
            identity = (module, self.activation) == ("torch.nn.modules.linear", "Identity")
            if module != "torch.nn.modules.activation" and not identity:
                raise refusal("its activation is not a plain class from torch.nn")

    def linear(self, prefix: str, activation: Function | None = None) -> Layer:
        if not self.has(prefix):
            raise refusal(f"it lacks the layer {prefix}")
        return take_layer(self.unused, prefix, activation)

    def has(self, prefix: str) -> bool:
        return np.ndim(self.unused.get(f"{prefix}.weight", 0)) == 2

    def hidden(self, prefix: str, spare_last: bool = False) -> list[Layer]:
        """Take a Sequential's linear layers with their activations, or all but the last."""
        layers, index = [], 0
        while self.has(f"{prefix}.{index + 2 * spare_last}"):
            activation = named_activation(self.activation, self.unused, f"{prefix}.{index + 1}")
            layers.append(self.linear(f"{prefix}.{index}", activation))
            index += 2
        return layers

    def whole(self, prefix: str) -> list[Layer]:
        hidden = self.hidden(prefix, spare_last=True)
        return [*hidden, self.linear(f"{prefix}.{2 * len(hidden)}")]


def _continuous(
    algorithm: str,
    actor: Network,
    saved: SavedPolicy,
    squashed: bool,
    noise: Function | None = None,
) -> _Policy:
    """`actor` gives the mean action, and `noise` what sampling adds, from its last hidden layer."""
    # Without gSDE, old on-policy models rescale a "squashed" output that no tanh has been near.
    has_tanh = squashed and (saved.settings.get("use_sde") or "log_std" not in saved.weights)

    def act(rows: Array) -> Array:
        means = actor(rows)
        if noise and exploration.is_sampling():
            means = means + noise(actor.last_hidden(rows))
        return to_bounds(tanh(means) if has_tanh else means, saved.action_space, squashed)

    return _Policy(algorithm, "continuous", actor, act, has_spread=noise is not None)


def _noise(saved: SavedPolicy, name: str, actions: int) -> Function | None:
    """From the weights of this name: the logarithms of spreads, or a layer that gives those."""
    weights = saved.weights
    if any("sde_features_extractor" in key for key in weights):  # only in very old files
        return None
    if f"{name}.weight" in weights:
        layer = Network([take_layer(dict(weights), name)])
        return lambda latent: exploration.noise(np.exp(layer(latent).clip(-20, 2)))
    logs = weights[name]
    if logs.ndim == 1:
        return lambda latent: exploration.noise(np.exp(logs))
    gentle = (logs > 0) & bool(saved.options.get("use_expln"))
    spreads = np.where(gentle, 1 + np.log1p(logs.clip(0)), np.exp(logs))
    return lambda latent: exploration.noise(np.broadcast_to(spreads, (len(logs), actions)), latent)


def _dqn(saved: SavedPolicy, layers: _Layers) -> _Policy:
    network = QNetwork(layers.whole("q_net.q_net"))
    return _Policy("DQN", "values", network, network)


def _quantile_dqn(saved: SavedPolicy, layers: _Layers) -> _Policy:
    *hidden, last = layers.whole("quantile_net.quantile_net")
    # The mean of linear outputs is linear, so the quantiles are averaged once, in the weights.
    actions = Expected(action_space=saved.action_space).outputs or 1
    weight = last.weight.reshape(-1, actions, last.weight.shape[1]).mean(axis=0, dtype=float)
    bias = last.bias.reshape(-1, actions).mean(axis=0, dtype=float)
    network = QNetwork([*hidden, Layer(weight, bias)])
    return _Policy("QR-DQN", "values", network, network)


def _actor_critic(saved: SavedPolicy, layers: _Layers) -> _Policy:
    settings, space = saved.settings, saved.action_space
    name = "TRPO" if "cg_max_steps" in settings else "PPO" if "clip_range" in settings else "A2C"
    shared = layers.hidden("mlp_extractor.shared_net")
    actor, critic = (
        Network([*shared, *layers.hidden(f"mlp_extractor.{hidden}"), layers.linear(head)])
        for hidden, head in (("policy_net", "action_net"), ("value_net", "value_net"))
    )
    if isinstance(space, spaces.Box):
        squashed = bool(saved.options.get("squash_output"))
        policy = _continuous(
            name, actor, saved, squashed, _noise(saved, "log_std", actor.sizes[-1])
        )
    elif part_sizes(space):
        combine = parts_converter("logits", space)
        policy = _Policy(name, "logits", actor, lambda rows: combine(actor(rows)))
    else:
        policy = _Policy(name, "logits", actor, actor)
    return replace(policy, critic=lambda rows: critic(rows)[:, 0])


def _maskable(saved: SavedPolicy, layers: _Layers) -> _Policy:
    return replace(_actor_critic(saved, layers), algorithm="MaskablePPO")


def _recurrent(saved: SavedPolicy, layers: _Layers) -> _Policy:
    from butfor.core.agents.sb3.lstm import Lstm, lstm_memory  # it loads torch

    actor, heads = Lstm(layers.unused, "lstm_actor"), _actor_critic(saved, layers)
    critic: Lstm | Function | None = None
    if "lstm_critic.weight_ih_l0" in layers.unused:
        critic = Lstm(layers.unused, "lstm_critic")
    elif layers.has("critic"):
        critic = Network([layers.linear("critic")])
    assert heads.critic
    memory = lstm_memory(actor, heads.function, critic, heads.critic)
    return replace(
        heads,
        algorithm="RecurrentPPO",
        about=f" with an LSTM of {actor.hidden}",
        function=memory.first_scores,
        critic=memory.first_values,
        memory=memory,
        inputs=actor.inputs,
    )


def _soft_actor_critic(saved: SavedPolicy, layers: _Layers) -> _Policy:
    limit = float(saved.options.get("clip_mean", 2.0))
    if layers.has("actor.mu.0"):  # With gSDE, the mean is clipped before it is squashed.
        head = layers.linear("actor.mu.0", lambda mean: mean.clip(-limit, limit))
    else:
        head = layers.linear("actor.mu")
    actor = Network([*layers.hidden("actor.latent_pi"), head])
    name = "TQC" if "tqc" in saved.module else "SAC"
    policy = _continuous(name, actor, saved, True, _noise(saved, "actor.log_std", actor.sizes[-1]))
    return replace(policy, critic=_critic(actor, layers, np.mean if name == "TQC" else np.min))


def _deterministic_actor_critic(saved: SavedPolicy, layers: _Layers) -> _Policy:
    actor = Network(layers.whole("actor.mu"))
    name = "DDPG" if saved.settings.get("target_noise_clip") == 0 else "TD3"
    return replace(_continuous(name, actor, saved, True), critic=_critic(actor, layers, np.min))


def _random_search(saved: SavedPolicy, layers: _Layers) -> _Policy:
    bare = layers.has("action_net")  # Early linear policies were one bare layer.
    actor = Network([layers.linear("action_net")] if bare else layers.whole("action_net"))
    if not isinstance(saved.action_space, spaces.Box):
        return _Policy("ARS", "logits", actor, actor)
    linear = b"ARSLinearPolicy" in base64.b64decode(saved.settings["policy_class"][":serialized:"])
    return _continuous("ARS", actor, saved, bool(saved.options.get("squash_output", not linear)))


def _critic(actor: Network, layers: _Layers, combine: Callable[..., Array]) -> Function | None:
    """The critics' value for the actor's own action. They take that action before rescaling."""
    critics: list[Network] = []
    while layers.has(f"critic.qf{len(critics)}.0"):
        critics.append(Network(layers.whole(f"critic.qf{len(critics)}")))

    def value(rows: Array) -> Array:
        pairs = np.hstack([rows, tanh(actor(rows))])
        return combine(np.hstack([critic(pairs) for critic in critics]), axis=1)

    return value if critics else None


_FAMILIES = {
    "stable_baselines3.dqn.policies": (_dqn, "ReLU"),
    "sb3_contrib.qrdqn.policies": (_quantile_dqn, "ReLU"),
    "stable_baselines3.common.policies": (_actor_critic, "Tanh"),
    "sb3_contrib.common.maskable.policies": (_maskable, "Tanh"),
    "sb3_contrib.common.recurrent.policies": (_recurrent, "Tanh"),
    "stable_baselines3.sac.policies": (_soft_actor_critic, "ReLU"),
    "sb3_contrib.tqc.policies": (_soft_actor_critic, "ReLU"),
    "sb3_contrib.ars.policies": (_random_search, "ReLU"),
    "stable_baselines3.td3.policies": (_deterministic_actor_critic, "ReLU"),
}
