"""Compares two agents, or the methods, on one step."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from butfor.core.agents.spec import AgentSpec
from butfor.core.arrays import Array
from butfor.core.attribution.wording import METHOD_NAMES, listed
from butfor.core.errors import ButforError
from butfor.core.explain.given_context import context_for
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.one_part import narrowed
from butfor.core.explain.questions import OFFLINE, Question
from butfor.core.present.answers import Answer, View
from butfor.core.present.headlines import MOST_SAID
from butfor.core.present.ranks import Standing
from butfor.core.rollout.choice import choose
from butfor.core.rollout.request import load_for
from butfor.core.rollout.resolving import resolved, with_other_agent
from butfor.core.rollout.rollout import Rollout
from butfor.core.rollout.setup import Setup
from butfor.core.rollout.survey import survey
from butfor.core.steps import NO_CONTEXT, Context, Step


def second_agent(setup: Setup, source: str | Path) -> Setup:
    """Load another agent. It keeps the first one's background, so both get the same question."""
    first, states, contexts = setup.request, len(setup.visited), NO_CONTEXT
    request = resolved(with_other_agent(first, AgentSpec(source, mask=first.agent.mask)))
    if any(one.agents_own for one in (*first.spec.wrappers, *request.spec.wrappers)) and (
        request.spec.wrappers != first.spec.wrappers
    ):
        raise ButforError(
            f"{Path(source).name} normalises its stacked frames with other statistics, so it "
            "cannot be shown this step. Compare the two in a sweep or an audit."
        )
    simulator = first.spec.start()
    agent = load_for(simulator, replace(request, spec=first.spec))
    if agent.memory is not None:  # only its own memories can stand in for its memory
        contexts = Context(agent.unpack(survey(Rollout(simulator, agent), states))[1].memory)
    return replace(setup, agent=agent, temperature=0.0, contexts=contexts)


def second_opinion(
    other: Setup, step: Step, question: Question, earlier: Iterable[Array] = ()
) -> Iterator[Answer]:
    """Yield ever better explanations of what the other agent would do at this step.

    An agent that remembers is first shown the episode's `earlier` observations.
    """
    remedy = "Play the first agent with --mask, so that its steps keep their masks."
    context = context_for(other.agent, step.observation, earlier, step.context.mask, remedy)
    scores, action, _, unmasked, _ = choose(other.agent, step.observation, context=context)
    theirs = replace(
        step, scores=scores, action=action, probabilities=None, context=context, unmasked=unmasked
    )
    for explanation in Inquiry(other, theirs, question).run(OFFLINE, check=False):
        yield Answer(other.domain, theirs, explanation, View())


def told_apart(first: str | Path, second: str | Path) -> tuple[str, str]:
    """Short names for two agents. Files of one name keep enough of their folders to differ."""
    paths = [Path(source).parts for source in (first, second)]
    for kept in range(1, max(map(len, paths)) + 1):
        one, other = ("/".join(parts[-kept:]) for parts in paths)
        if one != other:
            return one, other
    return f"the first {Path(first).name}", f"the second {Path(second).name}"


def agreement(first: str, step: Step, second: str, opinion: Answer) -> str:
    """Say whether the agents with these names choose the same action."""
    step = narrowed(opinion.whole[0], step, opinion.explanation.question.dimension)[1]
    ours, theirs = map(opinion.domain.action_name, (step.action, opinion.step.action))
    if ours == theirs:
        return f"Both choose {ours}."
    return f"They differ: {first} chooses {ours}, and {second} {theirs}."


def top_causes_by_method(answer: Answer) -> str:
    """Say which cause each method puts first for the first agent."""
    by_cause: dict[str, list[str]] = {}
    for method in answer.result.scores:
        if first := Standing.by_method(answer.result, method).first:
            names = listed(answer.causes[player].name for player in first[:MOST_SAID])
            tie = f"{names}{' and more' * (len(first) > MOST_SAID)} (tied)"
            by_cause.setdefault(tie if len(first) > 1 else names, []).append(METHOD_NAMES[method])
    claims = [f"{name} by {listed(methods)}" for name, methods in by_cause.items()]
    return "" if answer.result.constant else f"The first agent's top cause: {'; '.join(claims)}."
