"""The saved weights of a plain MLP, as CleanRL and many tutorials write them.

Such a file holds no code, so it cannot tell what happens between the layers. The user is asked.
"""

import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from butfor.core.agents import outputs
from butfor.core.agents.agent import Agent, Kind, digest
from butfor.core.agents.code import programs
from butfor.core.agents.expected import Expected
from butfor.core.agents.files import as_weights, open_archive, torch_data
from butfor.core.agents.formats import ACTIVATIONS
from butfor.core.agents.networks.mlp import Network, named_activation, take_layer
from butfor.core.agents.normalization import Statistics, with_statistics
from butfor.core.agents.spec import Undecided
from butfor.core.arrays import Array
from butfor.core.errors import ButforError

_WAY_ROUND = (
    "Load it in Python, behind any observation scaler that it had, and name that as "
    "module:attribute. Or export both to ONNX."
)
_CRITIC = re.compile(r"(?i)critic|value|(^|[._])vf?($|[._\d])")
_SPREAD = re.compile(r"(?i)std|sigma|log_?var")
_COPY = re.compile(r"(?i)target|(^|[._])(targ|tgt|old|ema|slow|lagged)($|[._\d])")
_TRAINING_ONLY = re.compile(r"(?i)optim|sched|reward|(^|[._])(ret|returns?|rew)[._]")
_SCALER = re.compile(r"(?i)(.*?)_*(mean|var|variance|std|count)$")


def read(path: Path, expected: Expected) -> Agent:
    if zipfile.is_zipfile(path):
        with open_archive(path) as archive:
            if programs.is_program(archive.namelist()):
                return programs.read(path, expected)
    saved = torch_data(path)
    weights = _policy_in(saved)
    fingerprint = digest(*(weights[key] for key in sorted(weights)))
    acting, valuing = _layers(weights)
    inputs = spaces.Box(-np.inf, np.inf, weights[f"{acting[0]}.weight"].shape[1:])
    scaler = _scaler(saved, inputs.shape)
    gaussian = "actor_logstd" in weights  # CleanRL's PPO, which does not save its statistics
    scaling = [
        weights.pop(key).ravel() for key in ("action_scale", "action_bias") if key in weights
    ]
    continuous = expected.continuous or gaussian or bool(scaling)
    known_ending = "tanh" if scaling else "none" if gaussian or not continuous else ""
    between, ending = _activations(expected.spec.activation, len(acting) > 1, known_ending)
    actor, critic = _network(weights, acting, between), None
    # A critic that shares the actor's layers could branch off after any of them, so it is unused.
    if _form_a_chain(weights, valuing) and len(valuing) == len(acting):
        critic = _network(weights, valuing, between)
        critic = critic if critic.sizes[0] == actor.sizes[0] not in actor.sizes[1:-1] else None
    known = [_SPREAD, _CRITIC, _TRAINING_ONLY, *[_SCALER] * bool(scaler)]
    unused = [key for key in weights if not any(pattern.search(key) for pattern in known)]
    if unused or len(scaling) == 1:
        extra = unused[0] if unused else "only one of action_scale and action_bias"
        raise _refusal(f"it also holds {extra}")
    named = bool(valuing) or bool(re.search("actor|policy|logit", acting[-1]))
    scored: Kind = "logits" if named else "values"
    kind: Kind = "continuous" if continuous else expected.score_kind or scored
    single = actor.sizes[-1] == 1 and not (continuous or expected.parts)
    if single or not outputs.fits(np.zeros((1, actor.sizes[-1])), expected):
        raise expected.misfit(f"Box{inputs.shape}", f"of {actor.sizes[-1]} numbers")
    if kind == "probabilities":
        raise ButforError("Its last layer gives no probabilities. Use the kind logits.")
    convert = outputs.converter(kind, expected)

    def act(rows: Array) -> Array:
        values = np.tanh(actor(rows)) if ending == "tanh" else actor(rows)
        return convert(values * scaling[0] + scaling[1] if scaling else values)

    layout = f"{actor} with {ACTIVATIONS[between]}" + " and a last Tanh" * (ending == "tanh")
    agent = Agent(
        name=path.name,
        kind=kind,
        function=act,
        fingerprint=digest(fingerprint, between, ending),
        critic=(lambda rows: critic(rows)[:, 0]) if critic else None,
        notes=(
            f"A state dictionary, rebuilt as {layout}, from {', '.join(acting)} in that order. "
            f"Its output is taken as {outputs.MEANINGS[kind]}. Anything else that its code did "
            "is not in the file.",
        ),
        trained_normalized=gaussian or None,
        squashed=ending == "tanh" and not scaling,
        activation=expected.spec.activation,
        observation_space=inputs,
        action_space=None if continuous else expected.action_space,
        first_layer=actor.first_layer,
    )
    return with_statistics(agent, scaler) if scaler and expected.spec.normalize is None else agent


def _refusal(reason: str) -> ButforError:
    return ButforError(f"This is not a plain MLP, and cannot be rebuilt: {reason}. {_WAY_ROUND}")


def _parts(saved: Any, name: str = "", depth: int = 4) -> Iterator[tuple[str, Any]]:
    """Flatten a checkpoint into entries with dotted names, leaving out what only training needs."""
    yield name, saved
    if depth and isinstance(saved, Mapping | list | tuple) and len(saved) < 100 * depth:
        is_numbers = not isinstance(saved, Mapping) and saved and isinstance(saved[0], int | float)
        for key, part in saved.items() if isinstance(saved, Mapping) else enumerate(saved):
            if not (is_numbers or _TRAINING_ONLY.search(str(key)) or _CRITIC.search(str(key))):
                yield from _parts(part, f"{name}.{key}".lstrip("."), depth - 1)


def _policy_in(saved: Any) -> dict[str, Array]:
    """Pick the weights that act. The file may also hold critics and target networks."""
    found = {}
    for name, part in _parts(saved):
        entries = part.items() if isinstance(part, Mapping) else ()
        tensors = {str(key): value for key, value in entries if torch.is_tensor(value)}
        if any(key.endswith("weight") for key in tensors):
            found[name] = tensors
    found = _without_copies(found)
    networks = [one for one in found.values() if "action_scale" in one] or list(found.values())
    if len(networks) != 1:
        raise ButforError(
            f"It holds {len(networks) or 'no'} networks that could be the policy. {_WAY_ROUND}"
        )
    # A bare Linear's keys have no layer's name.
    weights = as_weights(_without_copies(networks[0]))
    return {f"linear.{k}" if k in ("weight", "bias") else k: one for k, one in weights.items()}


def _without_copies(parts: dict[str, Any]) -> dict[str, Any]:
    return {name: part for name, part in parts.items() if not _COPY.search(name)} or parts


def _scaler(saved: Any, shape: tuple[int, ...]) -> Statistics | None:
    """A mean and a spread for each input, saved anywhere in the checkpoint."""
    found: dict[str, Any] = {}
    for name, part in _parts(saved):
        is_row = isinstance(part, torch.Tensor | np.ndarray | list) and not _COPY.search(name)
        if not is_row or re.search("weight|bias|action|actor_|log_?(std|var)|sigma", name):
            continue
        if (
            math.prod(getattr(part, "shape", [len(part)] if isinstance(part, list) else ()))
            != shape[0]
        ):
            continue
        if match := _SCALER.fullmatch(name):
            found[f"{match[1].rstrip('_.')} {match[2].lower()[:3]}"] = np.asarray(
                part, float
            ).ravel()
        elif re.search("(?i)obs|norm|scal|state_", name):
            raise _refusal(f"{name} seems to scale the observations, and it does not tell how")
    means = [name.removesuffix(" mea") for name in found if name.endswith(" mea")]
    if not means:
        return None
    mean, variance, spread = (found.get(f"{means[0]} {part}") for part in ("mea", "var", "std"))
    if len(means) > 1 or (variance is None and spread is None):
        raise _refusal(f"{means[0]} seems to scale the observations, and it does not tell how")
    # skrl and rl_games, which call theirs "running", clip at 5.
    clip = 5 if means[0].endswith("running") else math.inf
    moments = np.asarray(mean), np.asarray(variance if spread is None else spread**2)
    return Statistics({None: moments}, clip, 1e-8, f"the file's own {means[0] or 'mean'}")


def _network(weights: dict[str, Array], names: list[str], between: str) -> Network:
    activation = named_activation(ACTIVATIONS[between], {})
    hidden = [take_layer(weights, name, activation) for name in names[:-1]]
    return Network([*hidden, take_layer(weights, names[-1])])


def _form_a_chain(weights: dict[str, Array], layers: list[str]) -> bool:
    """Whether each of the layers takes as many numbers as the one before it gives."""
    shapes = [weights[f"{name}.weight"].shape for name in layers]
    return bool(shapes) and all(before[0] == after[1] for before, after in pairwise(shapes))


def _layers(weights: dict[str, Array]) -> tuple[list[str], list[str]]:
    """The names of the actor's layers and of the critic's, in the file's order."""
    names = [key.removesuffix(".weight") for key in weights if key.endswith(".weight")]
    for name in names:
        if weights[f"{name}.weight"].ndim != 2:
            raise _refusal(f"{name} is not a linear layer")
        if re.search("adv|embed", name.lower()):
            raise _refusal(f"{name} seems to be an embedding, or part of a duelling head")
    valuing = [name for name in names if _CRITIC.search(name)]
    if valuing and len(weights[f"{valuing[-1]}.weight"]) != 1:  # Q-values, and not a state's value
        valuing = []
    acting = [name for name in names if name not in valuing and not _SPREAD.search(name)]
    half, shapes = len(acting) // 2, [weights[f"{name}.weight"].shape for name in acting]
    owners = [name.partition(".")[0] for name in acting]
    if half > 1 and shapes[:half] == shapes[half:] and len(set(owners)) == 2:
        raise _refusal(f"{owners[0]} and {owners[-1]} could each be the policy")
    if not _form_a_chain(weights, acting):
        raise _refusal("it has no linear layers that follow one another")
    return acting, valuing


def _activations(given: str, has_hidden_layers: bool, known_ending: str) -> tuple[str, str]:
    """The activation between the layers, and the one after the last."""
    between, _, ending = re.sub(r"[\s_-]", "", given.lower()).partition(",")
    if has_hidden_layers and not between:
        raise Undecided(
            "The file does not tell which activation comes between its layers. CleanRL's PPO uses "
            "tanh, and its DQN, DDPG, TD3 and SAC use relu. Which is it?",
            {ACTIVATIONS[name]: {"activation": name} for name in ("relu", "tanh", "elu")},
        )
    between, ending = between or "none", ending or known_ending
    if between not in ACTIVATIONS or ending not in ("tanh", "none", ""):
        raise ButforError(
            f"There is no activation {given!r}. Use one of {', '.join(ACTIVATIONS)}, and add "
            f",tanh if the network ends in one. For any other: {_WAY_ROUND}"
        )
    if not ending:
        raise Undecided(
            "The file does not tell whether the network ends in a tanh. Does it?",
            {"Yes": {"activation": f"{between},tanh"}, "No": {"activation": f"{between},none"}},
        )
    return between, ending
