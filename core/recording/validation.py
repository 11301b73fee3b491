"""Checks that what was read from a file makes sense, so that damage is reported at once.

The codec has already checked the types. A scene's facts have no fixed form,
so they are tested by writing the sentences that use them.
"""

import io
import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL import Image

from butfor.core.analysis.blame.findings import Blame
from butfor.core.analysis.blame.futures import Futures
from butfor.core.arrays import Array
from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.environments.domain import Domain
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.errors import ButforError
from butfor.core.explain.causes import cause_space
from butfor.core.explain.one_part import narrowed
from butfor.core.explain.questions import Explanation
from butfor.core.explain.world_causes import explained_space
from butfor.core.present.answers import Answer, View
from butfor.core.present.sentences import action_title
from butfor.core.present.signals import ACTION, Signals
from butfor.core.recording.format import MAX_FRAME_SIDE, MAX_REGIONS
from butfor.core.recording.header import Header
from butfor.core.steps import Action, Box, Scene, Step

_FARTHEST_PIXEL = 1e9


def check_header(header: Header) -> None:
    domain, visited = header.domain, header.visited
    if not (domain.features and domain.actions and all(a.name.strip() for a in domain.actions)):
        raise ValueError("it does not name its features and actions")
    if visited.ndim != 2 or domain.states(visited).shape[1] != len(domain.features):
        raise ValueError("its visited states do not fit its features")
    _numbers([header.temperature, domain.step_seconds])
    if domain.parts and math.prod(len(part.values) for part in domain.parts) != len(domain.actions):
        raise ValueError("its actions do not fit their parts")
    for end in domain.action_range or ():
        _numbers(end, len(domain.actions))
    _indices((one.feature for one in domain.effects), len(domain.features))
    for members in domain.groups.values():
        _indices(members, len(domain.features))


def is_too_large(scene: Scene) -> bool:
    return max(scene.size) > MAX_FRAME_SIDE or len(scene.regions) + len(scene.cards) > MAX_REGIONS


def check_scene(domain: Domain, scene: Scene) -> None:
    if is_too_large(scene):
        limit = f"{MAX_FRAME_SIDE} pixels a side and {MAX_REGIONS:,} regions"
        raise ButforError(f"a frame is too large: the limit is {limit}.")
    _indices([*scene.size, *(region.colour for region in scene.regions)])
    _indices((f for region in scene.regions for f in region.features), len(domain.features))
    _boxes([region.box for region in scene.regions] + [card.box for card in scene.cards])
    _boxes(scene.facts.get("keep_clear", ()))
    if scene.picture and Image.open(io.BytesIO(scene.picture), formats=["WEBP"]).size != scene.size:
        raise ValueError("a frame does not have its stated size")


def check_numbers(domain: Domain, state: Array, action: Action) -> None:
    if state.shape != (len(domain.features),):
        raise ValueError("a step does not fit the environment")
    _actions(domain, [action])


def check_step(domain: Domain, step: Step) -> None:
    actions = len(domain.actions)
    check_numbers(domain, step.state, step.action)
    if (step.observation.ndim, step.scores.shape) != (1, (actions,)):
        raise ValueError("a step does not fit the environment")
    _indices(step.unavailable, actions)
    if step.probabilities is not None:
        _numbers(step.probabilities, actions)
    memory, mask = step.context.memory, step.context.mask
    if memory is not None and memory.ndim != 1:
        raise ValueError("a step's memory is not a row of numbers")
    if mask is not None and (
        mask.dtype != bool or (mask.shape, getattr(step.unmasked, "shape", ())) != ((actions,),) * 2
    ):
        raise ValueError("a step's mask does not fit the actions")
    if isinstance(domain, PictureDomain):
        _check_sight(domain, step)
    action_title(domain, step)
    if domain.kind == Domain.kind and np.isfinite(step.state).all() and not step.scene.facts:
        return  # Its sentences use nothing more, and it may have a thousand features.
    space = cause_space(domain, step)
    for index, feature in enumerate(space.features):
        space.label(feature.name, index, keep_name=False)
        space.fact(index, space.values)


def _check_sight(domain: PictureDomain, step: Step) -> None:
    sight, fits = step.sight, step.observation.dtype == np.uint8
    if sight is None or len(sight.things) > len(domain.features) - len(domain.numbers):
        raise ValueError("a step lacks its things, or has too many")
    for picture, owners, behind in zip(domain.pictures, sight.owners, sight.behind, strict=True):
        shape = picture.of(step.observation).shape
        fits &= owners.dtype == np.uint8 and owners.shape == shape[:3]
        fits &= (
            owners.max() <= len(sight.things)
            and getattr(picture.backdrop, "shape", ()) == shape[1:]
        )
        fits &= behind is None or behind.shape == (np.count_nonzero(owners), shape[3])
    if not fits:
        raise ValueError("a step's things do not fit its pictures")
    _indices((thing.picture for thing in sight.things), len(domain.pictures))
    _indices(thing.colour for thing in sight.things)
    _boxes(box for thing in sight.things for box in (thing.box, thing.latest))


def check_explanation(domain: Domain, step: Step, explanation: Explanation) -> None:
    result, space = explanation.result, explained_space(domain, step, explanation)
    players = len(result.names)
    actions = narrowed(domain, step, explanation.question.dimension)[0].actions
    fits = len(result.features) == len(space.features) and all(result.members)
    fits &= result.output == "real" or len(result.outputs) == len(actions)
    fits &= result.output == "real" or (result.output == "continuous") == bool(domain.action_range)
    if not (fits and players and result.scores and set(result.scores) <= set(METHOD_NAMES)):
        raise ValueError("an explanation does not fit the environment")
    _indices(point.samples for point in explanation.history)
    for method in result.scores:
        _numbers([*result.scores[method], *result.stderr[method]])
        for point in explanation.history:
            _numbers(point.scores[method], players)
            _numbers(point.stderr[method], players)
    for player in range(players if result.transitions is not None else 0):
        _numbers([chance for *_, chance in result.top_transitions(player, 1)])
    if isinstance(result.transitions, np.ndarray):
        _numbers(result.transitions.ravel())
    if (spread := result.distribution) is not None:
        _numbers(spread.edges, spread.counts.shape[-1] + 1)
        for values in (spread.mean, spread.spread, spread.counts):
            _numbers(values.reshape(players, -1).ravel())
    answer = Answer(domain, step, explanation, View())
    " ".join([answer.headline, answer.basis, *answer.warnings])  # fails unless each is text
    for example in (*result.counterfactuals, *(explanation.examples or ())):
        _numbers(example.state, len(space.features))
        for feature in np.flatnonzero(example.state != space.values):
            space.fact(int(feature), example.state)
    others = [action for reach in explanation.reaches for _, action in reach.switches]
    _actions(domain, [*others, *(example.action for example in explanation.examples or ())])
    if answer.but_for and answer.example:
        _boxes(ghost.box for ghost in space.ghosts(answer.example.state))


def check_blame(domain: Domain, found: Blame) -> None:
    chance, worst = found.last_chance, found.worst
    if {len(found.regret), len(found.luck)} != {found.steps} or not found.steps:
        raise ValueError("a blame does not fit its episode")
    measured = filter(None, (*found.regret, *found.luck))
    _numbers([number for estimate in measured for number in (estimate.value, estimate.margin)])
    changes = [(trial.step, trial.row, trial.actions) for trial in found.trials]
    changes += [(chance.step, chance.row, chance.instead)] if chance else []
    changes += [(worst.step, 0, worst.better)] if worst else []
    _indices([found.failure_step or 0, *(step for step, _, _ in changes)], found.steps)
    _indices((row for _, row, _ in changes), len(found.alternatives))
    if not all(actions for _, _, actions in changes):
        raise ValueError("a blame names a change with no action")
    if found.onset and not found.onset.is_whole:
        raise ValueError("a blame's chances of success make no sense")
    _actions(domain, {action for _, _, actions in changes for action in actions})


def check_futures(domain: Domain, futures: Futures) -> None:
    for future in (futures.real, futures.changed):
        if 0 not in future.scenes or not future.returns:
            raise ValueError("a future lacks its start")
        _actions(domain, [future.first_action])
        _indices(future.scenes)
        if future.signals:
            _check_signals(domain, future.signals)
        for scene in future.scenes.values():
            check_scene(domain, scene)


def _check_signals(domain: Domain, signals: Signals) -> None:
    if signals.table.ndim != 2 or signals.table.shape[1] != len(signals.columns):
        raise ValueError("a future's signals do not fit their names")
    _indices([signals.first], 2**31)
    _indices((signal.place for signal in signals.of_kind("feature")), len(domain.features))
    if not domain.action_range:
        _indices(np.unique(signals.values(ACTION)), len(domain.actions))


def _actions(domain: Domain, actions: Iterable[Any]) -> None:
    for action in actions:
        if domain.action_range:
            _numbers(action, len(domain.actions))
        else:
            _indices([operator.index(action)], len(domain.actions))


def _numbers(values: Any, count: int | None = None) -> None:
    row = np.asarray(values)
    if row.ndim != 1 or count not in (None, len(row)) or not np.isfinite(row).all():
        raise ValueError(f"{values!r:.40} is not a list of {count or 'some'} finite numbers")


def _indices(values: Iterable[Any], below: int = 2**63) -> None:
    for value in values:
        if not 0 <= value < below:
            raise ValueError(f"{value!r:.40} is not a whole number below {below:,}")


def _boxes(boxes: Iterable[Box]) -> None:
    for box in boxes:
        if len(box) != 4 or not all(abs(edge) < _FARTHEST_PIXEL for edge in box):
            raise ValueError(f"{box!r:.40} is not a place on a frame")
