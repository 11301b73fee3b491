"""The exact chance of failing, in a world with a transition table and known starts."""

import numpy as np

from butfor.core.analysis.audit.findings import ExactFailures
from butfor.core.analysis.blame.regret import ExactValues
from butfor.core.environments.domain import Domain
from butfor.core.environments.table import Table
from butfor.core.rollout.rollout import Rollout

_TRIES = 60

Event = tuple[float, int | None]
"""A step's reward and, if it ends the episode, the state that it ends in."""


def exact_failures(exact: ExactValues, rollout: Rollout, domain: Domain) -> ExactFailures | None:
    """None under a rule of the user's own, which may depend on more than the table holds."""
    world, model = rollout.world, exact.table.model
    starts = np.asarray(getattr(world.base, "initial_state_distrib", ()), float)
    unknown = world.failure_rule or world.reset_options or rollout.agent.draws
    if unknown or not world.knows_failure or starts.shape != (len(model),):
        return None
    if (fatal := _fatal_events(exact, rollout, domain)) is None:
        return None

    def as_failure(
        chance: float, to: int, reward: float, ends: bool
    ) -> tuple[float, int, float, bool]:
        fails = (reward, to if ends else None) in fatal
        return chance, to, float(fails), ends or fails

    # In this table a failure pays 1 and ends the episode, so a state's value is its chance of one.
    failing = Table(
        {
            state: {action: [as_failure(*one) for one in ways] for action, ways in moves.items()}
            for state, moves in model.items()
        }
    )
    world = rollout.start(0).world
    world.truncated = True
    chances = np.full(len(model), float(world.failure() is not None))
    for _ in range(rollout.horizon):
        chances, before = (exact.chances * failing.backup(chances)).sum(axis=1), chances
        if np.array_equal(chances, before):
            break
    met, weights = chances[starts > 0], starts[starts > 0]
    countable = np.allclose(met, met.round(), atol=1e-12) and np.ptp(weights) < 1e-12
    rate = round(float(met @ weights / weights.sum()), 12)
    return ExactFailures(rate, len(met), int(met.round().sum()) if countable else None)


def _fatal_events(exact: ExactValues, rollout: Rollout, domain: Domain) -> set[Event] | None:
    """Bring about each kind of event once, and ask the world whether that was a failure."""
    states, world = domain.states(exact.observations), rollout.world
    likeliest: dict[Event, tuple[float, int, int]] = {}
    for state, moves in exact.table.model.items():
        for action, ways in () if domain.why_impossible(states[state]) else moves.items():
            for chance, to, reward, ends in (way for way in ways if way[0]):
                event = reward, to if ends else None
                likeliest[event] = max(likeliest.get(event, (0.0, 0, 0)), (chance, state, action))
    fatal = set[Event]()
    for event, (_, state, action) in likeliest.items():
        for seed in range(_TRIES):
            if not rollout.start(seed).simulator.observer.put(domain, states[state]):
                return None
            rollout.advance(action)
            if (world.reward, world.table_state() if world.terminated else None) == event:
                break
        else:
            return None
        fatal |= {event} if world.failure() else set()
    return fatal
