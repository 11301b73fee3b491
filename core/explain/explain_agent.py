"""Explains one raw observation of an agent in its environment."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from butfor.core.agents.agent import describe_space
from butfor.core.agents.spec import AgentSpec
from butfor.core.arrays import Array
from butfor.core.attribution import Result, explain
from butfor.core.attribution.checks import whole_number
from butfor.core.attribution.players import Players
from butfor.core.environments.masks import checked_mask, mask_method
from butfor.core.environments.parsing import with_present_names
from butfor.core.environments.pictures.editing import as_boxes
from butfor.core.environments.rendering import process_left_as_found
from butfor.core.environments.spaces import counted, flatten, row_bounds, width
from butfor.core.environments.spec import spec_for
from butfor.core.errors import ButforError
from butfor.core.explain.background_noise import with_background_noise
from butfor.core.explain.given_context import context_for
from butfor.core.explain.inquiry import engine_arguments, unplayed_step
from butfor.core.explain.possible_states import Mending
from butfor.core.explain.questions import (
    BACKGROUNDS,
    CAUSES,
    Budget,
    Question,
    background_for,
    find_dimension,
)
from butfor.core.explain.world_causes import asked_space
from butfor.core.rollout.background import completed
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import Setup, prepare
from butfor.core.rollout.survey import MOST_STATES

_NOTHING_EARLIER = (
    "This agent remembers, and is explained as at the start of an episode. For a later step, pass "
    "the observations before it as earlier=[...]."
)


def _given_mask(mask: Any, env: Any, setup: Setup, actions: Any) -> Array | None:
    """The caller's own mask, or else the present one of a live environment."""
    if isinstance(mask, bool | None):
        unknown = setup.agent.masked and setup.agent.mask_table is None
        if not (unknown and (method := mask_method(env))):
            return None
        warnings.warn(
            "The environment's present action mask is used. To choose, pass mask=[...].",
            stacklevel=3,
        )
        mask = method()
    try:
        return checked_mask(mask, actions)
    except (TypeError, ValueError) as error:
        raise ButforError(f"That mask cannot be used: {error}.") from error


@process_left_as_found()
def explain_agent(
    agent: Any,
    env: Any,
    observation: Any,
    *,
    env_options: Mapping[str, Any] | None = None,
    description: Any = None,
    wrappers: Sequence[Any] = (),
    frame_stack: int = 1,
    background: Any = None,
    temperature: float = 0.0,
    visited: int | None = None,
    dimension: int | str | None = None,
    mask: Any = False,
    earlier: Sequence[Any] = (),
    boxes: Sequence[Sequence[float]] = (),
    reset_options: Mapping[str, Any] | None = None,
    causes: str = "state",
    **keywords: Any,
) -> Result:
    """Call `explain` with the features, names and background of an environment.

    `agent` is anything that `load_agent` takes, and `env` an environment or its id. The
    environment is copied, never stepped. `background` is "visited", "uniform" or rows of feature
    values, and `visited` the number of states to visit. `dimension` names the only one of several
    continuous actions, or parts of an action, to explain. `mask` is the observation's action mask,
    or True for the environment's. An agent that remembers is first shown the episode's `earlier`
    observations. In a picture the features are things, and `boxes` adds some of your own, each
    as left, top, right and bottom. For an agent that butfor solves, `causes="world"` makes the
    rewards, discount and transitions the causes. Other keywords go to `explain`.
    """
    named = background.lower() if isinstance(background, str) else ""
    if named and named not in BACKGROUNDS:
        raise ButforError(
            f"There is no background {named!r}. Use {', '.join(BACKGROUNDS)} or rows."
        )
    if causes not in CAUSES:
        raise ButforError(f"causes must be {' or '.join(CAUSES)}, not {causes!r}.")
    if causes == "world" and background is not None and named != "uniform":
        raise ButforError("The world's rules have no visited states. Leave out the background.")
    spec = spec_for(env, env_options, description, "", wrappers, frame_stack, reset_options)
    states = None if visited is None else whole_number(visited, "visited", 1, MOST_STATES)
    masked = mask is not False and mask is not None
    request = request_for(AgentSpec(agent, temperature=temperature, mask=masked), spec, states)
    simulator = request.spec.start()
    setup = prepare(request, simulator, survey_steps=1)
    for warning in setup.warnings:
        warnings.warn(warning, stacklevel=2)
    space, byte_rows = simulator.world.env.observation_space, simulator.world.byte_rows
    try:
        row = flatten(space, observation).reshape(width(space))
        packed = byte_rows.packed(observation) if byte_rows else row
    except (TypeError, ValueError, LookupError) as error:
        raise ButforError(
            f"That is not one observation of {describe_space(space)}. From env.reset(), pass "
            "only the first item."
        ) from error
    if not np.isfinite(row).all():
        raise ButforError("The observation has NaN or infinity in it. Give finite numbers.")
    # Only whole-number columns are checked, because real ones often stray outside their bounds.
    if (np.clip(row.round(), *row_bounds(space)) != row)[counted(space)].any():
        raise ButforError(
            f"The observation is not in {describe_space(space)}. Pass a raw observation."
        )
    try:
        as_row = byte_rows.packed if byte_rows else partial(flatten, space)
        row, before = packed, [as_row(one).reshape(len(packed)) for one in earlier]
    except (TypeError, ValueError, LookupError) as error:
        raise ButforError(
            f"`earlier` must list observations of {describe_space(space)}."
        ) from error
    if setup.agent.memory is not None and not before:
        warnings.warn(_NOTHING_EARLIER, stacklevel=2)
    allowed = _given_mask(mask, env, setup, simulator.world.env.action_space)
    context = context_for(setup.agent, row, before, allowed, "Pass it as mask=[...].")
    step = unplayed_step(setup, row, context, len(before))
    drawn = as_boxes(boxes)
    features = asked_space(setup, step, Question(boxes=drawn, causes=causes)).features
    if "fixed" in keywords:
        keywords["fixed"] = with_present_names(keywords["fixed"], setup.domain)
    if isinstance(groups := keywords.get("groups"), Mapping):
        keywords["groups"] = {k: with_present_names(v, setup.domain) for k, v in groups.items()}
    free = Players(features, None, keywords.get("fixed", ())).free
    question = Question(
        background=named,
        fixed=tuple(feature.name for index, feature in enumerate(features) if index not in free),
        pooled=bool(keywords.get("pooled")),
        normalize=bool(keywords.get("normalize", True)),
        dimension=find_dimension(dimension, setup.domain),
        apart=True,
        boxes=drawn,
        causes=causes,
    )
    setup = completed(setup, simulator)
    step = unplayed_step(setup, row, context, len(before))
    arguments = engine_arguments(setup, step, question)
    own_rows = not named and background is not None
    if own_rows and context.memory is not None:
        raise ButforError(
            'An agent that remembers needs its own memories. Use background="visited".'
        )
    if own_rows:
        arguments |= {"background": background, "background_name": None}
    mending = Mending(asked_space(setup, step, question), question)
    if causes == "world":
        keywords.pop("fixed", None)  # the question has those, and the state's features as well
    result = mending.as_asked(explain(**arguments | keywords))
    if own_rows or background_for(setup.domain, question) != "visited":
        return result
    own = {key: value for key, value in keywords.items() if key not in vars(Budget())}
    return with_background_noise(result, arguments | own, None if "sharpness" in own else setup)
