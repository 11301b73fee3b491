"""`butfor explain ENV (--state ... | --seed S --step K)`"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from butfor.commands import arguments as shared
from butfor.commands import questions
from butfor.commands.output import say
from butfor.core.analysis.rewards.action_report import action_report, as_dict
from butfor.core.analysis.rewards.action_terms import ActionTerms, compare_actions, usual_rival
from butfor.core.analysis.what_if import Sandbox
from butfor.core.attribution import METHODS
from butfor.core.environments.parsing import find_action, parse_action, parse_state
from butfor.core.environments.rendering import skip_opengl
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.spaces import row_bounds
from butfor.core.errors import ButforError
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.one_part import narrowed
from butfor.core.explain.world_causes import rules_of
from butfor.core.present.answers import Answer, View
from butfor.core.present.privacy import public
from butfor.core.present.ranking import text_table
from butfor.core.present.report_text import as_text
from butfor.core.rollout.playing import play
from butfor.core.rollout.setup import Setup, prepare
from butfor.core.steps import Action, Scene, Step
from butfor.gui.export.figure import USUAL_WIDTH


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_request(parser)
    add = parser.add_argument
    shared.add_seed(parser, default=None, one_episode=True)
    add("--step", type=shared.whole(0), metavar="K", help="the step in it, counted from 0")
    add("--state", help="or type the state: feature values, such as 16,10,0, or an observation")
    add("--why-not", metavar="ACTION", help="ask why it did not take this action instead")
    text = "also say what the action gains and loses in each term of the reward"
    add("--terms", action="store_true", help=text)
    add("--by", type=str.lower, choices=METHODS, metavar="METHOD", help=questions.RANK_BY)
    shared.add_json(parser)
    add("--png", type=Path, metavar="FILE", help="also save a figure of it: .png, .svg or .pdf")
    shared.add_width(add)
    text = "how many causes to draw (default: %(default)s)"
    add("--top", type=shared.whole(1, 100), default=3, metavar="K", help=text)
    add("--force", action="store_true", help="replace the file if it exists")
    questions.add_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    if (arguments.state is None) == (arguments.step is None and arguments.seed is None):
        raise ButforError("Name the decision with either --state, or --seed and --step.")
    if arguments.width and not arguments.png:
        raise ButforError("--width is for a figure. Add --png FILE.")
    request = shared.request_from(arguments)
    simulator = request.spec.start()
    if simulator.world.byte_rows and arguments.state is not None:
        raise ButforError("A picture cannot be typed. Name a played step, with --seed and --step.")
    if not arguments.png:
        skip_opengl(simulator.world.env)
    setup = prepare(request, simulator, survey_steps=1)
    shared.warn(setup.warnings)
    remembers = setup.agent.memory is not None
    rules = rules_of(setup).features if arguments.causes == "world" else ()
    if not simulator.world.byte_rows:  # Name any mistake before the long wait.
        questions.question_from(arguments, setup.domain, remembers, rules=rules)
    setup = shared.with_background(setup, simulator)
    domain = setup.domain
    if arguments.state is None:
        step, earlier = _played(setup, simulator, arguments.seed or 0, arguments.step or 0)
    else:
        typed = parse_state(arguments.state, domain, setup.visited.shape[1])
        step, earlier = Sandbox(setup, simulator).show(*typed), []
        _check_bounds(setup, simulator, step)
    things = [thing.name for thing in step.sight.things] if step.sight else []
    question, budget = (
        questions.question_from(arguments, domain, remembers, things, rules),
        questions.budget_from(arguments),
    )
    question = replace(question, apart=arguments.json and not arguments.grouped)
    explanation = Inquiry(setup, step, question).answer(budget, check=False, noise=True)
    if arguments.by:
        explanation.result.ranking(arguments.by)  # refuses a method that was not computed
    rival = None
    if arguments.why_not and not (arguments.terms and domain.action_range):
        asked, taken = narrowed(domain, step, question.dimension)
        rival = find_action(arguments.why_not, asked)
        explanation.result.why_not(rival)  # refuses where there are no transitions
        if rival == taken.action:
            raise ButforError(f"The agent did choose {asked.action_name(rival)}. Name another.")
    view = View(arguments.by or METHODS[0], arguments.top, rival)
    answer = Answer(domain, step, explanation, view)
    terms = _by_terms(arguments, setup, simulator, step, earlier) if arguments.terms else None
    if arguments.png:
        from butfor.gui.export.stills import save_answer

        width, by_hand = arguments.width or USUAL_WIDTH, arguments.state is not None
        episode = play(setup, simulator, step.seed)  # played only if there is no picture
        name, path = setup.agent.name, arguments.png
        save_answer(answer, name, path, width, arguments.force, by_hand, episode)
    if arguments.json:
        by_terms = {"by_terms": as_dict(terms, domain)} if terms else {}
        say(json.dumps(_as_dict(answer, setup) | by_terms))
    else:
        say(_as_text(answer))
        if terms:
            say(f"\n{as_text(action_report(terms, domain))}")


def _by_terms(
    arguments: argparse.Namespace,
    setup: Setup,
    simulator: Simulator,
    step: Step,
    earlier: list[Action],
) -> ActionTerms:
    domain, typed = setup.domain, arguments.why_not
    if typed and domain.parts and arguments.dimension is not None:
        raise ButforError("--terms sets whole actions against each other. Leave out --dimension.")
    rival = parse_action(typed, domain) if typed else usual_rival(domain, step)
    state = None if arguments.state is None else step.state
    *_, found = filter(None, compare_actions(setup, simulator, step, earlier, rival, state))
    return found


def _check_bounds(setup: Setup, simulator: Simulator, step: Step) -> None:
    """Environments do stray outside their own space, so what was met in play counts too."""
    known = np.vstack([row_bounds(simulator.world.env.observation_space), setup.visited])
    domain, (low, high) = setup.domain, (known.min(axis=0), known.max(axis=0))
    outside = ~np.isclose(step.observation.clip(low, high), step.observation)
    if outside.any() and np.array_equal(step.observation, step.state):
        place = int(outside.argmax())
        feature = domain.features[place]
        raise ButforError(
            f"That state is impossible in {domain.title}: {feature.name} runs from "
            f"{feature.text(low[place])} to {feature.text(high[place])}, not {step.state[place]:g}."
        )


def _played(
    setup: Setup, simulator: Simulator, seed: int, wanted: int
) -> tuple[Step, list[Action]]:
    """The step, and the actions that led to it."""
    rollout = setup.rollout(simulator).start(seed)
    for index in range(wanted):
        # Things are followed from step to step, so that they have the names of a recording.
        looks = simulator.observer.needs_whole_survey
        rollout.advance(rollout.decide(setup.domain, Scene()).action if looks else None)
        if simulator.world.ended:
            raise ButforError(
                f"With seed {seed} the episode ends after step {index}, so there is no step "
                f"{wanted}. Steps count from 0."
            )
    return rollout.decide(setup.domain, rollout.scene()), rollout.actions


def _as_dict(answer: Answer, setup: Setup) -> dict[str, Any]:
    step = answer.step
    report = answer.result.to_dict() | {
        "environment": answer.domain.title,
        "taken": step.action,
        "taken_name": answer.domain.action_name(step.action),
        "observation": None if answer.space.is_picture else step.observation.tolist(),
        "example": _example(answer, setup),
        "labels": [cause.name for cause in answer.causes],
        "sentences": [sentence for sentence in (answer.headline, answer.but_for) if sentence],
        "warnings": public([*setup.warnings, *answer.warnings], setup.request.spec),
    }
    if answer.space.is_picture:
        things = (answer.space.thing(feature) for feature, *_ in answer.result.members)
        report["boxes"] = [thing and thing.box for thing in things]
    if step.context.mask is not None:
        report["mask"] = step.context.mask.tolist()
    if answer.rival is not None:
        standing = answer.standing
        report["why_not"] = {
            "action": answer.rival,
            "ruled_out_by": "mask" if answer.rival in step.forbidden else "policy",
            "chances": standing.scores.tolist(),
            "stderr": standing.stderr.tolist(),
            "ranks": [standing.places[cause.player] for cause in answer.causes],
        }
    return report


def _example(answer: Answer, setup: Setup) -> dict[str, Any] | None:
    """The quoted example, as the observation on which the policy was checked."""
    if not (example := answer.example):
        return None
    observation = answer.space.shown(answer.space.in_order(example.state[None]))[0]
    found = {"observation": observation.tolist(), "action": np.asarray(example.action).tolist()}
    if answer.explanation.question.causes == "world":
        features = answer.result.features
        found["rules"] = {features[f].name: float(example.state[f]) for f in example.changed}
    if answer.space.is_picture:
        names = [answer.result.features[feature].name for feature in example.changed]
        found |= {"observation": None, "changed": names}
    memories = answer.space.context(example.state[None], setup).memory
    return found if memories is None else found | {"memory": memories[0].tolist()}


def _as_text(answer: Answer) -> str:
    result = answer.result
    lines = [answer.headline, answer.but_for, answer.basis, answer.disagreement, *answer.warnings]
    if result.constant:
        return "\n".join(filter(None, lines))
    rows = text_table(answer)
    if answer.leading and result.transitions is not None:
        top = answer.leading[0]
        rows += ["", *answer.statements(top.player)]
    if answer.leading and result.distribution is not None and result.output == "real":
        top = answer.leading[0]
        spread = result.distribution.spread[top.player]
        rows += ["", f"The effect of {top.name} has a standard deviation of {spread:.3g}."]
    return "\n".join([*filter(None, lines), "", *rows])
