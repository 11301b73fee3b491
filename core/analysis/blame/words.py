"""Blame in sentences."""

import math
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from butfor.core.analysis.blame.episode import Episode
from butfor.core.analysis.blame.findings import Blame, Estimate, LastChance, Onset, pooled
from butfor.core.analysis.loops import Loop
from butfor.core.analysis.what_if import LONG_EPISODE
from butfor.core.attribution.wording import listed
from butfor.core.environments.domain import Domain
from butfor.core.environments.failures import RULES
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.questions import OFFLINE, Question
from butfor.core.present.answers import Answer, View
from butfor.core.present.scores import amount, percent
from butfor.core.present.sentences import capital, counted, deed, is_blocked, lowered, numbered
from butfor.core.rewards.terms import UNSPLIT
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Action, Scene, Step

HOW_TO_DEFINE = f"To say what counts as a failure, use --fails-when with {RULES}."
_MOST_NAMED = 4
_LOW = 0.35


class _Advice(str):
    """A sentence about what only someone who has butfor can do."""


def _thoroughly(aim: str = "try every step") -> str:
    return _Advice(f"Search thoroughly to {aim}.")


def reason(setup: Setup, episode: Episode, chance: LastChance) -> Generator[None, None, str]:
    """Why the agent did not take the rescue. For continuous actions, why it did what it did."""
    rollout = yield from episode.go_to(chance.step)
    step = rollout.decide(setup.domain, rollout.scene())
    for explanation in Inquiry(setup, step, Question()).run(OFFLINE, check=False):  # noqa: B007
        yield None
    rival = chance.instead[0] if isinstance(chance.instead[0], int) else None
    return Answer(setup.domain, step, explanation, View(rival=rival)).reason


def in_words(found: Blame, domain: Domain, episode: Episode) -> Blame:
    """The findings with their `sentences` and `advice`."""
    if not found.failed:
        said = [_no_failure(found, episode), *_greatest_loss(found, domain, episode)]
        said += [f"Time ran out after {_stuck(found.loop)}."] if found.loop else []
        said += [_Advice(HOW_TO_DEFINE)] * (len(said) > 1 and not found.knows_failure)
    elif found.verdict == "luck":
        said = [_failure(found), _bad_luck(found), _trouble(found, domain, episode)]
    elif chance := found.last_chance:
        said = [_failure(found), *_last_chance(found, chance, domain, episode), found.reason]
        said.append(_trouble(found, domain, episode))
        if chance.term_changes.keys() - {UNSPLIT}:
            said.append(f"The rescue would have {gains_and_losses(chance.term_changes)}.")
        said += _luck_or_not(found, chance, domain, episode)
    else:
        said = [_failure(found), *_no_rescue(found, domain, episode)]
        said.append(_trouble(found, domain, episode))
    if found.capped_at:
        counting = f"returns are counted to step {found.capped_at:,}."
        limited = episode.rollout.world.time_limit
        said.append(capital(counting) if limited else f"There is no time limit, so {counting}")
    facts = tuple(text for text in said if text and not isinstance(text, _Advice))
    advice = " ".join(text for text in said if isinstance(text, _Advice))
    return replace(found, sentences=facts, advice=advice)


def rescue_name(found: Blame, domain: Domain, row: int, actions: Sequence[Action]) -> str:
    """ "Slower", "Slower for 2 steps" or "North, then East for 3 steps"."""
    names = [domain.action_name(action) for action in actions]
    if domain.action_range:
        names = [found.alternatives[row]] * len(actions)
    runs = [(name, len(list(same))) for name, same in groupby(names)]
    if len(runs) > _MOST_NAMED:
        return f"{names[0]}, followed by the {len(actions) - 1} best moves after it,"
    parts = [f"{name} for {count} steps" if count > 1 else name for name, count in runs]
    return ", then ".join(parts) + "," * (len(parts) > 1)


def _it_did(domain: Domain, episode: Episode, index: int) -> str:
    """What the agent did at a step, up to the place where a better action can be named."""
    done, blocked = _deed_at(domain, episode, index)
    return f"it {done}{'.' if blocked else ', and'}"


def _deed_at(domain: Domain, episode: Episode, index: int) -> tuple[str, bool]:
    """What the agent did or tried, and whether that was blocked."""
    seen, action = episode.observations[index], episode.actions[index]
    state, unavailable = domain.states(seen[None])[0], episode.unavailable[index]
    step = Step(episode.seed, index, seen, state, np.zeros(0), action, Scene(), None, unavailable)
    return deed(domain, step, past=True), is_blocked(domain, step)


def _amount(estimate: Estimate) -> str:
    return amount(estimate.value, estimate.margin)


def trial_error(episode: Episode, domain: Domain) -> str:
    if (error := episode.error) is None:
        return ""
    tried = "other luck"
    if error.forced:
        tried = f"{domain.action_name(error.forced[1])} at step {error.forced[0]}"
    return (
        f"The agent's own episode with seed {episode.seed} plays cleanly, but when butfor tried "
        f"{tried}, step {error.step} raised an error ({error.cause}). Such a trial counts as no "
        "rescue."
    )


def _failure(found: Blame) -> str:
    after = f", after {_stuck(found.loop)}" if found.loop else ""
    return f"{found.failure} at step {found.failure_step:,}{after}."


def _stuck(loop: Loop) -> str:
    lap = f"going round the same {loop.lap_end - loop.start + 1} steps"
    return f"{'staying in one place' if loop.stall else lap} from step {loop.start} on"


def _last_chance(found: Blame, chance: LastChance, domain: Domain, episode: Episode) -> list[str]:
    rescue, result = rescue_name(found, domain, chance.row, chance.instead), "avoided that"
    if chance.ending and not chance.fails_later:
        result = f"avoided that ({lowered(chance.ending)} at step {chance.last_step})"
        result = "finished safely" if chance.ending == "Finished safely" else result
    lead = "It went wrong at" if found.loop else "The last chance was"
    # After "and", several actions would read as more that it did.
    if len(set(chance.instead)) > 1 and not domain.action_range:
        did = f"it {_deed_at(domain, episode, chance.step)[0]}. Choosing"
    else:
        did = _it_did(domain, episode, chance.step)
    said = [f"{lead} step {chance.step}: {did} {rescue} would have {result}."]
    if chance.coarse:
        said += ["Some later steps were skipped.", _thoroughly()]
    if chance.fails_later:
        later = f"{lowered(chance.ending)} at step {chance.last_step}"
        said.append(f"Played on, that rescue fails later: {later}.")
    if chance.fragile and chance.survived:
        worked, tried = chance.survived
        said.append(f"The rescue is fragile: it worked in {worked} of {tried} similar scenes.")
    return said


def gains_and_losses(amounts: Mapping[str, float]) -> str:
    """Such as "gained 20 in `delivery`, and lost 9 in `step cost`". Give the largest first."""
    sides = []
    for verb, sign in (("gained", 1), ("lost", -1)):
        parts = [f"{amount(abs(n))} in `{name}`" for name, n in amounts.items() if n * sign > 0]
        if (rest := len(parts) - _MOST_NAMED) > 1:
            parts[_MOST_NAMED:] = [f"less in {rest} other terms"]
        sides += [f"{verb} {listed(parts)}"] if parts else []
    return ", and ".join(sides)


def _trouble(found: Blame, domain: Domain, episode: Episode) -> str:
    if (onset := found.onset) is None:
        return ""
    if onset.step is None or onset.stretch[0] != onset.stretch[1] or onset.fresh_luck:
        return onset_words(onset)
    return onset_words(onset, f", where it {_deed_at(domain, episode, onset.step)[0]}")


def onset_words(onset: Onset, deed: str = "") -> str:
    """Where the trouble began, or why no step can be named."""
    if onset.step is None:
        tried = pooled(onset.chances)
        runs = f"{tried.successes or 'none'} of {tried.runs} runs from various steps"
        went = "succeeded" if onset.until is None else f"lasted to step {onset.until:,}"
        lead = "Its chance did not clearly fall at any one step"
        if tried.interval[1] < _LOW:
            lead = "Its chance was low from the start"
        elif onset.after.interval[0] > 0.5:
            lead = "Its chance was good until the very end"
        return f"{lead}: played on {onset.how}, {runs} {went}."
    first, last = onset.stretch
    when = f"at step {first:,}" if first == last else f"around step {onset.step:,}"
    when += f" (between {first:,} and {last:,})" * (last - first > 2)
    return (
        f"The trouble began {when}{deed}. Played on {onset.how}, its chance of {onset.aim} fell "
        f"from {percent(onset.before.rate)} to {percent(onset.after.rate)}, and did not recover."
    )


def _luck_or_not(found: Blame, chance: LastChance, domain: Domain, episode: Episode) -> list[str]:
    if chance.cost:
        less = f"{_amount(chance.cost)} less{' on average' * bool(chance.cost.margin)}"
        return [
            f"The reward prefers the failure: the rescue returns {less}. So the agent may be "
            "doing just what it is paid to do."
        ]
    if chance.with_any_luck or not (found.has_luck and found.finished):
        return []
    if found.verdict != "decision":
        return ["That is hindsight, though: with fresh luck the rescue is not clearly better."]
    return _mistake(found, domain, episode) or [
        "With fresh luck too, the rescue clearly fails less often."
    ]


def _mistake(found: Blame, domain: Domain, episode: Episode) -> list[str]:
    if (worst := found.worst) is None or (found.failed and worst.step > (found.failure_step or 0)):
        return []
    better, did = domain.action_name(worst.better[0]), _it_did(domain, episode, worst.step)
    average = " on average" if found.has_luck or worst.regret.margin else ""
    others = [regret for step, regret in enumerate(found.regret) if step != worst.step]
    least = worst.regret.value * (1 - 1e-6)
    most = all(r and r.value + math.hypot(r.margin, worst.regret.margin) < least for r in others)
    return [
        f"It lost {'most' if most else 'return'} at step {worst.step}: {did} {better} would have "
        f"returned {_amount(worst.regret)} more{average}."
    ]


def _no_rescue(found: Blame, domain: Domain, episode: Episode) -> list[str]:
    if not found.finished:
        return ["Searching backwards for the last chance…"]
    if found.failure_step == 0 and found.verdict != "decision":
        return ["It failed on its first step with every action tried, so look at how it starts."]
    steps, tried = found.searched, {trial.step for trial in found.trials}
    where = f"steps {steps[0]} to {steps[-1]}" if len(steps) > 1 else f"step {steps.start}"
    where = f"{len(tried)} of the {where}" if (skipped := len(tried) < len(steps)) else where
    held = "coarse actions" if domain.action_range else "each other action"
    held += f" held for up to {found.longest_hold} steps"
    said = [f"No rescue was found at {where}, trying {held}."] if steps else []
    if found.verdict == "decision":
        return [*said, *(_mistake(found, domain, episode) or ["Still, better play was possible."])]
    if not steps and found.steps > LONG_EPISODE:
        return ["The episode is too long for a quick search.", _thoroughly()]
    if steps and (steps.start or skipped):
        step = "Another step" if skipped else "An earlier step"
        return [*said, f"{step} may have one.", _thoroughly()]
    return [*said, "So the fault may lie in many of its decisions, or in how it starts."]


def _bad_luck(found: Blame) -> str:
    played = "No other action would have done better on average"
    if found.worst:
        played = f"No decision lost more than {_amount(found.worst.regret)} on average"
    elif not found.exact:
        played = "No other action was clearly better at any step"
    assert found.expected is not None
    return (
        f"That was bad luck. {played}. From the start it could expect a return of "
        f"{_amount(found.expected)}, and it got {amount(found.total)}."
    )


def _no_failure(found: Blame, episode: Episode) -> str:
    ending = "cut short by butfor" if episode.cut_short else lowered(found.ending)
    went = f"{ending} after {counted(found.steps, 'step')}"
    went += f", with a return of {amount(found.total)}"
    if found.knows_failure and episode.cut_short:
        return f"It had not failed when butfor cut it short, after {found.steps:,} steps."
    if found.knows_failure:
        return f"It did not fail ({went})."
    return f"No failure is defined, so blame goes by the return ({went})."


def _greatest_loss(found: Blame, domain: Domain, episode: Episode) -> list[str]:
    measured = [step for step, regret in enumerate(found.regret) if regret]
    if not found.finished:
        return _mistake(found, domain, episode)
    if not measured:
        return ["Measuring its regrets would take long.", _thoroughly("measure every step")]
    clearly = "" if found.exact else " clearly"
    said = _mistake(found, domain, episode) or [
        f"No single other action would{clearly} have returned more."
    ]
    if len(measured) < found.steps:
        few = len(measured) <= _MOST_NAMED
        some = (
            numbered("step", measured) if few else f"{len(measured)} of its {found.steps:,} steps"
        )
        said += [f"That is from {some} only.", _thoroughly("measure every step")]
    return said
