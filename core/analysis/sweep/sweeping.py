"""A whole sweep, from what was asked to ever fuller findings."""

from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

from butfor.core.analysis.sweep.across_collapse import what_changed
from butfor.core.analysis.sweep.outcomes import Confirmation, Findings, Outcome, find_collapse
from butfor.core.analysis.sweep.playing import Player, Stage
from butfor.core.analysis.sweep.senses import spreads_of
from butfor.core.analysis.sweep.variants import (
    Factor,
    Vary,
    checked,
    factors_of,
    variants_of,
    with_features,
)
from butfor.core.analysis.sweep.words import fails_more
from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.present.privacy import base_name
from butfor.core.present.sentences import some_of
from butfor.core.rollout.background import growing
from butfor.core.rollout.request import Request
from butfor.core.rollout.resolving import resolved, with_run_found
from butfor.core.rollout.setup import Setup, prepare

MOST_EPISODES = 10_000_000
"""In all variants together. Each keeps its return."""


def sweep(
    request: Request, vary: Vary, seeds: range, jobs: int | None = None
) -> Generator[Findings | None, None, None]:
    """Yields the findings after each variant, and None after each episode or so.

    `request` is as it was typed, because each agent is `resolved` for itself.
    """
    factors = factors_of(vary, request)
    unplayed, request = _unplayed_agent(request, factors), with_run_found(request)
    factors, warnings, spoilers = checked(factors, request)
    setup, simulator = _first_setup(request, factors)
    kinds = [factor.kind for factor in factors]
    if "hide" in kinds and simulator.world.byte_rows:
        raise ButforError("Features cannot be hidden in pictures. Try noise or delay.")
    if {"hide", "noise"} & set(kinds) and setup.thin:
        for grown in growing(setup, simulator):
            setup = grown if isinstance(grown, Setup) else setup
            yield None
    factors = [with_features(one, setup.domain) if one.kind == "hide" else one for one in factors]
    variants = tuple(variants_of(factors, request))
    if len(variants) * len(seeds) > MOST_EPISODES:
        raise ButforError(f"That makes over {MOST_EPISODES:,} episodes. Play fewer, or vary less.")
    spreads = spreads_of(setup.visited, simulator.world) if "noise" in kinds else None
    player, warnings = Player(setup, simulator, spreads, jobs), [*unplayed, *warnings]
    agent = "" if "agent" in kinds else base_name(setup.agent.name)
    found = Findings(base_name(request.spec.name), agent, tuple(factors), variants, seeds)
    found = replace(found, warnings=tuple(warnings), spoilers=tuple(spoilers))
    yield (found := replace(found, doing=f"Playing variant 1 of {len(variants):,}"))
    for result in player.play(variants, seeds):
        if isinstance(result, Outcome):
            found = replace(found, outcomes=(*found.outcomes, result))
        elif result:
            found = replace(found, skipped=found.skipped | {result.number: result.why})
        if result:
            following = min(len(found.outcomes) + len(found.skipped) + 1, len(variants))
            found = replace(found, doing=f"Playing variant {following:,} of {len(variants):,}")
        yield found if result else None
    if not found.outcomes:
        raise ButforError(f"No variant could be played. {variants[0].label}: {found.skipped[0]}")
    simulator.world.check_failure_key(player.keys)
    for warning, labels in player.warnings.items():
        general = len(labels) >= len(found.outcomes) or warning in setup.replay.warnings
        warnings.append(warning if general else f"With {some_of(labels)}: {warning}")
    found = replace(found, warnings=tuple(warnings))
    if rival := _rival(found):
        yield replace(found, doing="Confirming the best on other seeds")
        found = yield from _confirmed(found, rival, player)
    if found.is_training and (collapse := find_collapse(found.outcomes)):
        yield replace(found, doing="Looking across the collapse")
        try:
            change = yield from what_changed(collapse, Stage(setup, simulator), seeds)
            found = replace(found, change=change)
        except ButforError as error:
            said = f"What changed in the collapse could not be measured. {in_plain_words(error)}"
            found = replace(found, warnings=(*found.warnings, said))
    yield replace(found, doing="")


def _unplayed_agent(request: Request, factors: list[Factor]) -> list[str]:
    def place(source: object) -> object:
        return Path(source).expanduser().resolve() if isinstance(source, str | Path) else id(source)

    named = request.agent.source
    listed = [
        place(one.value) for factor in factors if factor.kind == "agent" for one in factor.levels
    ]
    if named is None or not listed or place(named) in listed:
        return []
    return ["The agent that was named is not played, as it is not among those that are varied."]


def _first_setup(request: Request, factors: list[Factor]) -> tuple[Setup, Simulator]:
    """Of the first variant that can be opened. If none can, the first one's error is raised."""
    errors = []
    opening = [factor for factor in factors if factor.kind in ("agent", "option", "attribute")]
    for variant in variants_of(opening, request):
        try:
            wanted = resolved(variant.request)
            simulator = wanted.spec.start()
            return prepare(wanted, simulator, survey_steps=1), simulator
        except ButforError as error:
            errors.append(error)
    raise errors[0]


def _rival(found: Findings) -> Outcome | None:
    """What the best variant must beat on other seeds. None if there is nothing to choose."""
    best, first, last = found.best, found.outcomes[0], found.outcomes[-1]
    if found.is_training:
        rival = first if best is last else last
    elif best is first and [factor.kind for factor in found.factors] == ["agent"]:
        rival = max(found.outcomes[1:], key=lambda one: one.mean, default=first)
    else:
        rival = first if not found.agent or best.against(first).low > 0 else best
    moot = (
        fails_more(best, rival)
        or rival.mean == best.mean
        or rival.actions_mark == best.actions_mark
    )
    return None if moot or not best.has_interval(rival) else rival


def _confirmed(found: Findings, rival: Outcome, player: Player) -> Generator[None, None, Findings]:
    seeds, both = range(found.seeds.stop, found.seeds.stop + len(found.seeds)), (found.best, rival)
    again = []
    for result in player.play([one.variant for one in both], seeds):
        if isinstance(result, Outcome):
            again.append(replace(result, number=both[result.number].number))
        elif result:
            label = both[result.number].variant.label
            why = f"The best could not be confirmed. {label}: {result.why}"
            return replace(found, warnings=(*found.warnings, why), spoilers=(*found.spoilers, why))
        yield None
    return replace(found, confirmation=Confirmation(seeds, *again))
