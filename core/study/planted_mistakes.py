"""Does blame find the mistake? Plant one in a good agent, and see which step is named."""

from collections import deque
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from butfor.core.agents.agent import Agent
from butfor.core.analysis.blame.episode import Alternative, alternatives_in
from butfor.core.analysis.blame.investigation import Investigation
from butfor.core.arrays import Array
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.spec import EnvSpec
from butfor.core.errors import ButforError
from butfor.core.rollout.checkpoints import Checkpoint
from butfor.core.rollout.request import Request
from butfor.core.rollout.rollout import Rollout
from butfor.core.rollout.setup import Setup, prepare
from butfor.core.study.jobs import Job, Part, Parts, Settings, stacked
from butfor.core.study.sections import Row, Section, Table, share

FILES = (TABLE,) = ("planted-mistakes.csv",)
GUESSES = "blame", "the last step", "the highest stakes"
BEGAN, NEAR = "where the trouble began", 5
"""That guess counts within this many steps of the mistake, in environments with short steps."""
ANY, SHORTEST = "any that fails", "the shortest that fails"
_SHORT_STEPS = "CartPole", "LunarLander"
_TRIES_AN_EPISODE, _MOST_EPISODES = 20, 100


def _balance(rows: Array) -> Array:
    lean = rows @ [1.0, 2.0, 20.0, 4.0]
    return np.stack([-lean, lean], axis=1)


def _land(rows: Array) -> Array:
    """Steers towards the pad and brakes the fall, with the gains of Gymnasium's own demo."""
    x, y, vx, vy, tilt, spin = rows[:, :6].T
    aloft = ~rows[:, 6:].any(axis=1)
    turn = aloft * ((np.clip(0.5 * x + vx, -0.4, 0.4) - tilt) / 2 - spin)
    lift = (aloft * (0.55 * abs(x) - y) - vy) / 2
    return np.stack([np.full(len(rows), 0.05), turn, lift, -turn], axis=1)


_SUBJECTS = {
    "Taxi": (EnvSpec("taxi"), None),
    "CliffWalking": (EnvSpec("CliffWalking", {"max_episode_steps": 100}), None),
    "CartPole": (EnvSpec("CartPole", {"max_episode_steps": 200}), _balance),
    "LunarLander": (EnvSpec("LunarLander"), _land),
    "Highway": (EnvSpec("highway"), None),
}


@cache
def good_agent(name: str) -> tuple[Setup, Simulator]:
    spec, scores = _SUBJECTS[name]
    simulator, agent = spec.start(), scores and Agent(name, "values", scores, name)
    return prepare(Request.of(spec, agent), simulator, survey_steps=1), simulator


class Mistake(NamedTuple):
    seed: int
    steps: range
    agent: Agent


def mistaken(agent: Agent, states: Array, wrong: Alternative) -> Agent:
    """The agent, but in exactly these states it takes the `wrong` action.

    A discrete action swaps scores with the best one.
    """

    def scores(rows: Array) -> Array:
        values, place = agent.scores(rows).astype(float), int(wrong.value)
        for row in np.flatnonzero((rows[:, None] == states).all(axis=2).any(axis=1)):
            if wrong.dimension is None:
                best, top = values[row].argmax(), values[row].max()
                values[row, best], values[row, place] = values[row, place] - 1e-9, top + 1e-9
            else:
                values[row, wrong.dimension] = wrong.value
        return values

    return replace(agent, function=scores)


def _plant(good: Rollout, start: Checkpoint, wrong: Alternative, hold: int) -> Agent | None:
    """An agent that takes `wrong` for `hold` steps from `start`, if that makes it fail."""
    deque(good.restore(start), 0)
    states = list[Array]()
    while len(states) < hold and not (good.world.ended or good.world.failure()):
        states.append(good.world.observation)
        good.advance(wrong.replacing(good.act()))
    agent = mistaken(good.agent, np.array(states), wrong)
    rest = Rollout(good.simulator, agent)
    rest.seed, rest.actions = good.seed, list(good.actions)
    return agent if good.world.failure() or any(rest.world.failure() for _ in rest.run()) else None


def draw_mistake(
    setup: Setup, simulator: Simulator, holds: str, random: np.random.Generator
) -> Mistake:
    """A seed on which the good agent succeeds, and a mistake with which it fails."""
    good, alternatives = setup.rollout(simulator), alternatives_in(setup.domain)
    longest = round(1 / setup.domain.step_seconds) if holds in (ANY, SHORTEST) else 1
    for _ in range(_MOST_EPISODES):
        good.start(seed := int(random.integers(10**6)))
        starts = [good.checkpoint()]
        for _ in good.run():
            starts.append(good.checkpoint())
        if good.world.failure():
            continue
        actions = good.actions
        for step in random.integers(len(actions), size=_TRIES_AN_EPISODE).tolist():
            wrong = alternatives[random.integers(len(alternatives))]
            hold = int(random.integers(longest)) + 1
            differs = wrong.replacing(actions[step]) != actions[step]
            agent = differs and _plant(good, starts[step], wrong, hold)
            if not agent:
                continue
            safe = 0
            while holds == SHORTEST and hold - safe > 1:
                middle = (safe + hold) // 2
                shorter = _plant(good, starts[step], wrong, middle)
                agent, safe, hold = (shorter, safe, middle) if shorter else (agent, middle, hold)
            return Mistake(seed, range(step, step + hold), agent)
    raise ButforError(f"No mistake could be planted in {setup.domain.title}. Check its version.")


def guesses_at(
    setup: Setup, simulator: Simulator, mistake: Mistake, last_chance: bool = True
) -> Part:
    """Return "hits", whether each of `GUESSES` is a step of the mistake, and its "length".

    "gap" is how far from it the trouble is said to begin. Where blame names no such step, its last
    chance stands for it. Without `last_chance` that slow search is left out, and counts as a miss.
    """
    investigation = Investigation(replace(setup, agent=mistake.agent), simulator, mistake.seed)
    deque(investigation.find_last_chance() if last_chance else (), 0)
    deque(investigation.find_onset(), 0)
    found = investigation.found
    assert found.failure_step is not None
    seen = np.array(investigation.episode.observations.briefs[: found.failure_step + 1])
    stakes = int(np.ptp(mistake.agent.scores(seen), axis=1).argmax())
    chance = found.last_chance.step if found.last_chance else None
    began = chance if found.onset is None or found.onset.step is None else found.onset.step
    # A hold that is still going at the failure ends there.
    planted = range(mistake.steps.start, min(mistake.steps.stop, found.failure_step + 1))
    return {
        "hits": np.array([step in planted for step in (chance, found.failure_step, stakes)]),
        "gap": np.array(np.inf if began is None else min(abs(began - step) for step in planted)),
        "length": np.array(len(planted)),
    }


def name_mistake(study: Settings, name: str, holds: str, case: int) -> Part:
    subject = good_agent(name)
    return guesses_at(*subject, draw_mistake(*subject, holds, study.random("mistake", name, case)))


def _jobs(study: Settings) -> dict[tuple[str, str], list[Job]]:
    return {
        (name, holds): [Job(name_mistake, (name, holds, case)) for case in range(study.mistakes)]
        for name in _SUBJECTS
        if name != "LunarLander" or find_spec("Box2D")
        for holds in ((ANY, SHORTEST) if name in _SHORT_STEPS else ("1 step",))
    }


def jobs(study: Settings) -> list[Job]:
    return [job for cases in _jobs(study).values() for job in cases]


def section(study: Settings, parts: Parts) -> Section:
    rows: list[Row] = []
    for (name, holds), cases in _jobs(study).items():
        rates = dict(zip(GUESSES, map(share, stacked(parts, cases, "hits").T), strict=True))
        rates[BEGAN] = share(stacked(parts, cases, "gap") <= NEAR * (name in _SHORT_STEPS))
        length = float(np.median(stacked(parts, cases, "length")))
        rows.append({"environment": name, "hold": holds, "median steps": length, **rates})
    lacking = "" if find_spec("Box2D") else " LunarLander is left out: it needs Box2D."
    return Section(
        "Does blame find the mistake? Good agents with one planted",
        f"In each of {study.mistakes} episodes, a good agent is made to take a wrong action in one "
        "state, drawn at random among those with which it fails. In CartPole and LunarLander one "
        "step is too short to matter, so the action is held for up to a second, and naming any "
        f"of those steps counts. There, {BEGAN} counts within {NEAR} steps of them.{lacking}",
        [Table(TABLE, "How often each guess names the planted mistake.", rows)],
    )
