"""Does every seed give one episode, or does `reset` leave something behind?"""

import copy
import re
from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from butfor.core.analysis.diagnosis import evidence
from butfor.core.analysis.diagnosis.findings import Finding
from butfor.core.analysis.diagnosis.lab import Lab, following
from butfor.core.analysis.diagnosis.runs import Run, gain
from butfor.core.analysis.diagnosis.source import (
    Attribute,
    attributes_of,
    find_line,
    place_of,
    users_layers,
)
from butfor.core.environments.spaces import flatten
from butfor.core.steps import Action

KIND, QUESTION = "same-episode", "whether episodes repeat, or leak into each other"
_TRIES = 10
_SEEDING = r"(seed|default_rng|RandomState|Random)\((?!\)|(seed=)?(seed|None)\))|seed or \w"


def look(lab: Lab) -> Iterator[Finding]:
    if lab.is_users:  # Gymnasium's own are seeded well, and some rightly have no luck
        lab.require(4 * _TRIES)
        yield from _leftovers(lab)
        yield from _repeats(lab)


def _leftovers(lab: Lab) -> Iterator[Finding]:
    """Plays the same seeds and actions in fresh copies, and then one after another in one copy."""
    world, setup = lab.world, lab.setup
    rollout, world.afresh = lab.rollout(), True
    seeds = range(lab.first_seed, lab.first_seed + _TRIES)
    fresh = [lab.play(seed, lab.wandering(3), rollout) for seed in seeds]
    world.afresh = False
    used = [lab.play(run.seed, following(run.actions or lab.menu), rollout) for run in fresh]
    changed = [pair for pair in zip(fresh, used, strict=True) if pair[0].trace != pair[1].trace]
    if not changed:
        return
    names = _survivors(lab, changed[0][0]) or list(setup.replay.leftovers)
    spec = replace(setup.request.spec, afresh=True)
    lab.setup = replace(setup, request=replace(setup.request, spec=spec))
    lab.longest_run = 0
    lab.ended_at.clear()
    what, line = ", ".join(f"`{name}`" for name in names), find_line(world, r"^def ", "^reset$")
    first, second = changed[-1]
    yield Finding(
        KIND,
        f"`reset` leaves {what or 'something'} as the last episode left it.",
        f"The same {_TRIES} seeds and actions were played in fresh copies of the environment, and "
        f"then one after another in one copy. {len(changed)} episodes came out differently, and "
        f"the return changed by {gain(used, fresh)}. The other experiments use fresh copies.",
        f"Set {what or 'all of its state'} anew in `reset`{place_of(line)}.",
        (*names, "reset"),
        tuple(run.seed for run, _ in changed),
        evidence.alone(first.link("in a fresh copy")),
        (evidence.earnings({"a fresh copy": first, "after other episodes": second}),),
        rank=30,
    )


def _survivors(lab: Lab, run: Run) -> list[str]:
    """The attributes whose used value alone changes this run in a fresh copy."""
    world, rollout = lab.world, lab.rollout()
    world.afresh, layers = False, users_layers(world)
    whole = [  # such as a set of visited cells, which is no single variable
        Attribute(place, name, (name,))
        for place, layer in enumerate(layers)
        for name, value in vars(layer).items()
        if isinstance(value, list | dict | set | deque | np.ndarray)
    ]
    kept = {one: copy.deepcopy(one.read(layers)) for one in attributes_of(world) + whole}
    world.renew()
    names, new = [], users_layers(world)
    for one in [one for one in kept if repr(one.read(new)) != repr(kept[one])][:30]:
        world.renew()
        if one.read(users_layers(world)) is not None:
            one.write(users_layers(world), kept[one])
            names += [one.name] * (
                lab.play(run.seed, following(run.actions), rollout).trace != run.trace
            )
    return names[:5]


def _repeats(lab: Lab) -> Iterator[Finding]:
    plan = lab.play(lab.first_seed, lab.wandering(2)).actions or lab.menu
    seeds = range(lab.first_seed, lab.first_seed + _TRIES)
    runs = [lab.play(seed, following(plan)) for seed in seeds]
    if any(run.error for run in runs):
        return
    if len({run.trace for run in runs}) == 1:
        # Luck may strike seldom, or only after other actions.
        if len({run.trace for run in lab.best_constant}) > 1:
            return
        how = f"{_TRIES} different seeds"
    elif len({_unseeded(lab, plan) for _ in range(3 * _TRIES)}) == 1:
        how = f"{3 * _TRIES} calls of `reset()` with no seed, as in training,"
    else:
        return
    line, reset = find_line(lab.world, _SEEDING), find_line(lab.world, r"^def ", "^reset$")
    remedy = f"Draw the start from `self.np_random` in `reset`{place_of(reset)}."
    if line:
        remedy = (
            f"Look at {line}: seed only with the `seed` that `reset` is given, if there is one."
        )
    named = (line.function, "seed", *re.findall(r"self\.(\w+)", line.code)) if line else ()
    yield Finding(
        KIND,
        "Every episode is the same one.",
        f"With the same actions, {how} gave the very same observations and rewards. So the agent "
        "can learn one episode by heart, and a mean over many says no more than one does.",
        remedy,
        tuple(dict.fromkeys((*named, "reset"))),
        tuple(seeds),
        evidence.side_by_side(*(run.link("the same actions") for run in runs[:2])),
        rank=30,
    )


def _unseeded(lab: Lab, plan: list[Action]) -> bytes:
    """The start of an episode that begins as those of training do."""
    world = lab.world
    with world.luck or nullcontext():
        first, _ = world.env.reset(
            **{"options": world.reset_options} if world.reset_options else {}
        )
    seen = [flatten(world.env.observation_space, first)] if not world.byte_rows else []
    world.terminated = world.truncated = False
    for action in plan[:30]:
        if not world.ended:
            lab.simulator.step(action)
            seen += [world.observation, np.array([world.reward])]
    lab.steps += len(seen) // 2
    return np.hstack(seen).tobytes()
