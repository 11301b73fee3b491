"""Fits an agent to an environment: its observations, the bounds of its actions, and its mask."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from butfor.core.agents import likely_wrappers
from butfor.core.agents.agent import Agent, describe_space
from butfor.core.agents.columns import Columns, channels_first, rearranging
from butfor.core.agents.expected import Expected, MisfitError, describe_actions
from butfor.core.agents.outputs import to_bounds
from butfor.core.agents.spec import A_FILE, AgentSpec, Undecided
from butfor.core.environments.action_parts import part_sizes
from butfor.core.environments.masks import mask_table, require_mask
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.world import World
from butfor.core.environments.wrapping import is_stock, layers
from butfor.core.errors import ButforError, in_plain_words


def fit(agent: Agent, expected: Expected) -> Agent:
    observations, actions = expected.observation_space, expected.action_space
    if isinstance(actions, spaces.Box) and expected.spec.rescale:
        actions = spaces.Box(-1, 1, actions.shape)
    if actions is not None and not _same_actions(agent, actions):
        raise _misfit(agent, expected)
    if observations is not None:
        agent = replace(_observing(agent, expected, observations), observation_space=observations)
    if agent.kind == "continuous":
        agent = _within_bounds(agent, expected)
    return agent if actions is None else replace(agent, action_space=expected.action_space)


def _observing(agent: Agent, expected: Expected, given: Space[Any]) -> Agent:
    """The agent behind whatever turns the environment's observations into its own."""
    own = agent.observation_space
    if own is None:
        _try_out(agent, expected, given)
        return replace(agent, draws=agent.draws or getattr(agent.function, "draws", False))
    ordered = given
    if (
        isinstance(own, spaces.Dict)
        and isinstance(given, spaces.Dict)
        and own.keys() == given.keys()
    ):
        ordered = spaces.Dict([(key, given[key]) for key in own])
    turned = channels_first(ordered)
    if turned != ordered and _same_rows(own, turned):
        note = "Pictures reach it with channels first."
        return agent.behind(rearranging(given, turned)).with_notes(note)
    if _same_rows(own, given):
        return agent
    if _same_rows(own, ordered):
        return agent.behind(rearranging(given, ordered))
    if not isinstance(own, spaces.Box) or Columns(own).width != Columns(given).encoded_width:
        raise _misfit(agent, expected)
    note = "Discrete observations reach it one-hot, as FlattenObservation gives them."
    return agent.behind(Columns(given).one_hot).with_notes(note)


def _within_bounds(agent: Agent, expected: Expected) -> Agent:
    """Continuous outputs are rescaled to the environment's actions, or else clipped to them."""
    space, rescale = expected.action_space, expected.spec.rescale
    if not isinstance(space, spaces.Box):
        return replace(agent, squashed=False) if rescale is False else agent
    if rescale:
        agent = agent.then(lambda outputs: to_bounds(outputs.clip(-1, 1), space, True))
        agent = agent.changed_by(space.low.ravel(), space.high.ravel())
        return agent.with_notes("Its outputs are rescaled from ±1 to the bounds of the actions.")
    if agent.action_space is not None:  # it keeps to them by itself
        return agent
    differs = space.is_bounded() and not np.allclose([space.low + 1, space.high - 1], 0)
    if rescale is None and differs and (agent.squashed or _seems_squashed(agent, space)):
        raise Undecided(
            f"Its outputs stay within ±1, but the actions run from {space.low.min():g} to "
            f"{space.high.max():g}. Should its outputs be rescaled?",
            {
                "Yes, it ends in a tanh": {"rescale": True},
                "No, they are the actions": {"rescale": False},
            },
        )
    return agent.then(lambda outputs: to_bounds(outputs, space, False))


def _seems_squashed(agent: Agent, actions: spaces.Box) -> bool:
    """A tanh comes near ±1 and never passes it, even on extreme observations."""
    if agent.squashed is False or agent.observation_space is None:
        return False
    columns, outputs = Columns(agent.observation_space), [np.zeros(0)]
    for scale in (1, 10, 100):
        with suppress(ButforError):  # code may refuse what is out of range
            rows = columns.examples(16) * np.where(columns.whole, 1, scale)
            outputs.append(agent.scores(rows).ravel())
    if len(found := np.unique(np.hstack(outputs))) < 2:
        return False
    # One that is never negative is a sigmoid or a switch, which suits actions from 0 to 1.
    suits = actions.low.min() == 0 <= found.min() and actions.high.max() == 1
    return bool(0.9 < abs(found).max() <= 1 and not suits)


def _same_rows(own: Space[Any], given: Space[Any]) -> bool:
    if isinstance(own, spaces.Dict) and isinstance(given, spaces.Dict):
        return list(own.spaces) == list(given.spaces) and all(
            _same_rows(own[key], given[key]) for key in own.spaces
        )
    ours, theirs = Columns(own), Columns(given)
    # A Box's bounds are not compared: they change between versions of the same environment.
    if isinstance(own, spaces.Box):
        shapes = own.shape, given.shape or ()
        return ours.width == theirs.width and (min(map(len, shapes)) < 2 or shapes[0] == shapes[1])
    return ours.same_categories(theirs)


def _same_actions(agent: Agent, given: Space[Any]) -> bool:
    own = agent.action_space
    if isinstance(given, spaces.Discrete):
        counted = isinstance(own, spaces.Discrete) and own.n == given.n
        return agent.kind != "continuous" and (own is None or bool(counted))
    if sizes := part_sizes(given):
        return agent.kind != "continuous" and (own is None or part_sizes(own) == sizes)
    if isinstance(own, spaces.Box) and isinstance(given, spaces.Box):
        return own.shape == given.shape and np.allclose(
            [own.low, own.high], [given.low, given.high]
        )
    return own is None and agent.kind == "continuous"


def _try_out(agent: Agent, expected: Expected, observations: Space[Any]) -> None:
    try:
        outputs = agent.scores(Columns(observations).examples(2)).shape[1]
    except ButforError as error:
        raise expected.misfit("of another kind", "unknown", str(error)) from error
    if expected.outputs not in (None, outputs):
        raise expected.misfit(describe_space(observations), f"of {outputs} numbers")


def _misfit(agent: Agent, expected: Expected) -> MisfitError:
    observations, actions = agent.observation_space, agent.action_space
    unknown = "that are continuous" if agent.kind == "continuous" else "that are discrete"
    guesses = (
        likely_wrappers.for_observations(observations, expected.observation_space),
        likely_wrappers.for_actions(actions, expected.action_space),
    )
    return expected.misfit(
        "of any shape" if observations is None else describe_space(observations),
        unknown if actions is None else describe_actions(actions),
        " ".join(filter(None, guesses)),
    )


def check_world(agent: Agent, simulator: Simulator, wanted: AgentSpec) -> None:
    """Stop if the user's own agent may be meeting another world than the one it was trained in."""
    if simulator.guesses:
        raise ButforError(simulator.guesses[0])
    scalers = (one for one in layers(simulator.world.env) if is_stock(one, "NormalizeObservation"))
    said_raw = wanted.normalize is False or (
        isinstance(wanted.source, Agent) and agent.trained_normalized is False
    )
    if any(one.obs_rms.count < 2 for one in scalers) and not (agent.normalized or said_raw):
        raise Undecided(
            "The environment's NormalizeObservation has no statistics yet, so it rescales nothing. "
            "Give the trained environment, or a function that restores its obs_rms. Or else, "
            "which statistics should the agent use?",
            {
                "A VecNormalize file": {"normalize": A_FILE},
                "None, as it saw raw observations": {"normalize": False},
            },
        )


def masked(agent: Agent, world: World) -> Agent:
    """The agent under the world's mask. The world is reset and stepped."""
    if agent.kind == "continuous":
        raise ButforError("A mask needs discrete actions, and these are continuous. Leave it out.")
    if agent.kind == "choice":
        raise ButforError(
            f"{agent.name} gives only its action, so it has no second choice where the mask "
            "forbids the first. Make it return a score for each action."
        )
    try:
        world.reset(0)
        require_mask(world, agent.name if agent.masked else "--mask")
        table = mask_table(world)
    except ButforError:
        raise
    except Exception as error:
        raise ButforError(f"The environment failed ({in_plain_words(error)}). Mend it.") from error
    if not agent.masked:
        agent = replace(agent, masked=True).changed_by("masked")
    note = "It chooses only among the actions that the environment's mask allows."
    return replace(agent, mask_table=table, action_space=world.env.action_space).with_notes(note)
