"""Do the things found beat heat maps, and do they depend on what the agent has learnt?"""

import copy
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice, product
from typing import Any

import numpy as np

from butfor.core.agents.functions import torch_module
from butfor.core.arrays import Array
from butfor.core.environments.pictures.editing import Canvas
from butfor.core.errors import ButforError
from butfor.core.explain.alike import alike_actions
from butfor.core.rollout.choice import choose
from butfor.core.rollout.request import Request, load_for
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Step
from butfor.core.study.jobs import Job, Part, Parts, Settings
from butfor.core.study.picture_subjects import (
    PONG,
    by_thing,
    camera,
    canvas_of,
    explained,
    has_atari,
    played,
    started,
)
from butfor.core.study.sections import Row, Section, Table, mean, share
from butfor.core.user_code.importing import import_object, is_reference
from butfor.resources import CAMERA, FOLDER, driver_files

FILES = ERASING, RANDOMISED = "erased-things.csv", "randomised-layer.csv"
TOP, OCCLUSION, RANDOM = "the top thing", "occlusion", "random"
GRADIENTS = "gradient", "gradient × difference"
PLACES = "anywhere", "on things"
# For each agent: the chance that a step is explained, and occlusion's window and strides.
_PLANS = {CAMERA: (0.5, (2, 12, 6), (2, 6, 3)), "Pong": (0.04, (10, 10, 3), (5, 5, 3))}


def _request(study: Settings, name: str) -> Request:
    if name == CAMERA:
        return camera()
    if not is_reference(study.pong or ""):
        raise ButforError(f"--pong takes module:name or file.py:name, not {study.pong}.")
    return Request.of(PONG, study.pong)


def ingredients(study: Settings) -> list[str]:
    """What the results depend on, beside the settings. A faulty agent is found here, at once."""
    requests = (_request(study, str(job.arguments[0])) for job in jobs(study))
    agents = [load_for(request.spec.start(), request).fingerprint for request in requests]
    return agents + ["captum"] * bool(find_spec("captum"))


def erase(study: Settings, name: str) -> Part:
    """For each state: whether each choice of pixels changes the action, and how the scores differ
    once the last layer is random."""
    setup, simulator = started(_request(study, name))
    module, random, found = _module(study, name), study.random("erasing", name), []
    if (layer := _last_layer(twin := copy.deepcopy(module), len(setup.domain.actions))) is not None:
        spread = float(layer.weight.detach().std())
    steps = played(study, setup, simulator, _PLANS[name][0], name)
    for step, earlier in islice(steps, study.picture_states):
        canvas, result = canvas_of(setup, step), explained(study, setup, step)
        scores, chosen = by_thing(result, canvas), _alike(setup, step)
        top = canvas.owners[0] == scores.argmax() + 1
        choices = {TOP: top}
        maps = {RANDOM: np.zeros(top.shape), **_maps(name, setup, step, module, earlier)}
        for (method, heat), place in product(maps.items(), PLACES):
            allowed = np.logical_or(place == PLACES[0], canvas.owners[0] > 0)
            choices[f"{method} {place}"] = _hottest(heat, allowed, top.sum(), random)
        pictures = np.array([_without(canvas, pixels) for pixels in choices.values()])
        changes = ~np.isin(setup.agent.scores(pictures, step.context).argmax(axis=1), chosen)
        found.append(dict(zip(choices, changes, strict=True)))
        found[-1]["memory first"] = result.scores["resp-oc"].max() > scores.max()
        if layer is not None:
            layer.weight.data[:] = layer.weight.new(random.normal(0, spread, layer.weight.shape))
            other = replace(setup, agent=load_for(simulator, Request.of(setup.request.spec, twin)))
            logits, action, *_ = choose(other.agent, step.observation, context=step.context)
            after = explained(study, other, replace(step, scores=logits, action=action))
            found[-1] |= _compared(scores, by_thing(after, canvas))
    return {key: np.array([state[key] for state in found]) for key in found[0]}


def _module(study: Settings, name: str) -> Any:
    """The agent as a torch module, or None if it is another kind of function."""
    if name != CAMERA:
        module = torch_module(import_object(study.pong or ""))
        return None if module is None else copy.deepcopy(module).eval()
    from butfor.core.families.highway.training.pupil import Pupil

    return Pupil.load(FOLDER / driver_files(CAMERA)[0])


def _last_layer(module: Any, actions: int) -> Any:
    layers = () if module is None else module.modules()
    return [None, *(one for one in layers if getattr(one, "out_features", 0) == actions)][-1]


def _alike(setup: Setup, step: Step) -> list[int]:
    """The action taken, and any that do the same."""
    assert isinstance(step.action, int)
    groups: list[list[int]] = [*alike_actions(setup.domain, step), [step.action]]
    return next(group for group in groups if step.action in group)


def _maps(
    name: str, setup: Setup, step: Step, module: Any, earlier: list[Array]
) -> dict[str, Array]:
    from butfor.core.study import heat_maps  # torch is slow to import

    canvas, chosen, maps = canvas_of(setup, step), _alike(setup, step), {}
    if find_spec("captum"):
        maps[OCCLUSION] = heat_maps.occlusion(
            lambda rows: setup.agent.scores(rows, step.context), chosen, canvas, *_PLANS[name][1:]
        )
    if module is not None:
        seen = np.reshape(earlier, (-1, *canvas.pictures[0].shape)) if setup.agent.memory else None
        logits = heat_maps.logits_after(module, seen)
        maps |= dict(zip(GRADIENTS, heat_maps.gradients(logits, chosen, canvas), strict=True))
    return maps


def _hottest(heat: Array, allowed: Array, count: int, random: np.random.Generator) -> Array:
    """That many of the allowed pixels. Ties are broken at random."""
    places = random.permutation(np.flatnonzero(allowed))
    pixels = np.zeros(heat.shape, bool)
    pixels.flat[places[np.argsort(-heat.ravel()[places], kind="stable")[:count]]] = True
    return pixels


def _without(canvas: Canvas, pixels: Array) -> Array:
    row, picture = canvas.observation.copy(), canvas.pictures[0]
    picture.of(row)[pixels] = picture.of(canvas.emptied)[pixels]
    return row


def _compared(before: Array, after: Array) -> dict[str, Any]:
    return {
        "has a cause": before.any(),
        "scores differ": not np.allclose(before, after, atol=0.01),
        "no cause left": not after.any(),
        "same top thing": after.any() and before.argmax() == after.argmax(),
    }


def jobs(study: Settings) -> list[Job]:
    return [
        Job(erase, (name,)) for name in _PLANS if name == CAMERA or (study.pong and has_atari())
    ]


def section(study: Settings, parts: Parts) -> Section:
    erasing, randomised, left_out = list[Row](), list[Row](), []
    if not (study.pong and has_atari()):
        left_out.append("Pong is left out. It needs ale-py, and an agent named with --pong.")
    for job in jobs(study):
        part, (name,) = parts[job], job.arguments
        about: Row = {"agent": name, "states": len(part[TOP])}
        for method, place in ((TOP, ""), *product((OCCLUSION, *GRADIENTS, RANDOM), PLACES)):
            if (changes := part.get(f"{method} {place}".strip())) is not None:
                erasing.append(
                    {**about, "pixels chosen by": method, "where": place}
                    | {"action changes": share(changes)}
                    | {"the top thing's lead": mean(1.0 * part[TOP] - changes) if place else ""}
                )
        if memory := part["memory first"].sum():
            left_out.append(f"{name}'s memory outranked every thing in {memory} of its states.")
        if "has a cause" not in part:
            left_out.append(f"{name}'s agent is no torch module with a linear last layer.")
        elif (caused := part["has a cause"]).any():
            keys = "scores differ", "no cause left", "same top thing"
            shares = {key: share(part[key][caused]) for key in keys}
            randomised.append({"agent": name, "states with a cause": int(caused.sum()), **shares})
    if not any(row["pixels chosen by"] == OCCLUSION for row in erasing):
        left_out.append("Occlusion is left out, because captum is not installed.")
    return Section(
        "Pixels: things against heat maps",
        "In each state the top thing is erased. Then as many pixels are erased where a heat map is "
        "hottest: anywhere, or only on things, since erasing the background does nothing. Each map "
        "is of the chosen action's lead over the next best. Last, the agent's final layer is drawn "
        f"at random, and the state is explained again. {' '.join(left_out)}".strip(),
        [
            Table(ERASING, "How often erasing changes the action.", erasing),
            Table(RANDOMISED, "The answer with a random last layer.", randomised),
        ],
    )
