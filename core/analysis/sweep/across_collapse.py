"""What the checkpoint after a collapse does differently from the one before it."""

from collections.abc import Generator

import numpy as np

from butfor.core.analysis.sweep.outcomes import Change, Collapse
from butfor.core.analysis.sweep.playing import Stage, as_actions, first_difference
from butfor.core.arrays import Array
from butfor.core.present.reports import Link
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Context

_EPISODES, _STEPS = 4, 250
_MOST_NUMBERS = 20_000_000
"""The states are thinned, so that replacing each feature in turn takes no more than this."""


def what_changed(collapse: Collapse, stage: Stage, seeds: range) -> Generator[None, None, Change]:
    """From the openings of the episodes that lost most, and of the sweep's first few."""
    worst = seeds[int((collapse.after.returns - collapse.before.returns).argmin())]
    setups, rows, actions = [], [], []
    for outcome in collapse.before, collapse.after:
        setups.append(setup := stage.set_for(outcome.variant))
        rollout, seen, taken = setup.rollout(stage.simulator), [], []
        for seed in dict.fromkeys([worst, *seeds[: _EPISODES - 1]]):
            rollout.start(seed)
            while not rollout.world.ended and (seed == worst or rollout.index < _STEPS):
                if rollout.index < _STEPS:
                    seen.append(rollout.context().after(rollout.world.observation))
                rollout.advance()
                yield None
            taken.append(np.array(rollout.actions))
        rows.append(np.array(seen))
        actions.append(taken)
    step, label = first_difference(actions[0][0], actions[1][0]), collapse.before.variant.label
    beside = Link(label, worst, step, as_actions(actions[0][0]))
    words = f"Open seed {worst}, where the two part" + f" at step {step}" * (step is not None)
    link = Link(words, worst, step, (), collapse.after.number, beside)
    used = [_use(setups[0], np.concatenate([one[:_STEPS] for one in each])) for each in actions]
    names = [action.name for action in setups[0].domain.actions]
    other_action, attention = None, {}
    if not any(setup.agent.memory for setup in setups):  # One's memory means nothing to the other.
        observations, context = setups[0].agent.unpack(rows[0])
        if not setups[0].domain.action_range:
            chosen = [setup.agent.scores(observations, context).argmax(axis=1) for setup in setups]
            other_action = float(np.mean(chosen[0] != chosen[1]))
        if not stage.simulator.world.byte_rows:
            every = 1 + observations.size * observations.shape[1] // _MOST_NUMBERS
            attention = yield from _attention(setups, *setups[0].agent.unpack(rows[0][::every]))
    shares = dict(zip(names, zip(*used, strict=True), strict=True))
    return Change(bool(setups[0].domain.action_range), other_action, shares, attention, link)


def _use(setup: Setup, actions: Array) -> list[float]:
    if setup.domain.action_range:
        return list(map(float, actions.mean(axis=0)))
    return list(
        map(float, np.bincount(actions, minlength=len(setup.domain.actions)) / len(actions))
    )


def _attention(
    setups: list[Setup], rows: Array, context: Context
) -> Generator[None, None, dict[str, tuple[float, float]]]:
    """How often another visited value changes the action, or by what share of its range."""
    domain, found = setups[0].domain, {}
    states, others = domain.states(rows), np.random.default_rng(0).permutation(len(rows))
    usual = [setup.agent.scores(rows, context) for setup in setups]
    for place, feature in enumerate(domain.features):
        changed = states.copy()
        changed[:, place] = states[others, place]
        if states is not rows:
            pairs = zip(changed, rows, strict=True)
            changed = np.vstack([domain.observations(state[None], row) for state, row in pairs])
        before, after = (
            _moved(setup, scores, setup.agent.scores(changed, context))
            for setup, scores in zip(setups, usual, strict=True)
        )
        found[feature.name] = before, after
        yield None
    return found


def _moved(setup: Setup, usual: Array, changed: Array) -> float:
    if limits := setup.domain.action_range:
        return float(np.mean(abs(changed - usual) / np.maximum(np.ptp(limits, axis=0), 1e-12)))
    return float(np.mean(usual.argmax(axis=1) != changed.argmax(axis=1)))
