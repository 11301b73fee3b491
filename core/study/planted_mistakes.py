"""Does blame find the mistake? Plant one in a good agent, and see which step is named."""

import importlib.util
from collections import deque
from dataclasses import replace
from functools import cache

import numpy as np

from butfor.core.agents.agent import Agent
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
def _good_agent(name: str) -> tuple[Setup, Simulator]:
    spec, scores = _SUBJECTS[name]
    simulator, agent = spec.start(), scores and Agent(name, "values", scores, name)
    return prepare(Request.of(spec, agent), simulator, survey_steps=1), simulator


def mistaken(agent: Agent, states: Array, wrong: int) -> Agent:
    """The agent, but in exactly these states its best action and the `wrong` one swap scores."""

    def scores(rows: Array) -> Array:
        values = agent.scores(rows).astype(float)
        for row in np.flatnonzero((rows[:, None] == states).all(axis=2).any(axis=1)):
            best, top = values[row].argmax(), values[row].max()
            values[row, best], values[row, wrong] = values[row, wrong] - 1e-9, top + 1e-9
        return values

    return replace(agent, function=scores)


def _fails(rollout: Rollout) -> bool:
    return any(rollout.world.failure() for _ in rollout.run())


def _plant(good: Rollout, start: Checkpoint, wrong: int, hold: int) -> Agent | None:
    """An agent that takes `wrong` for `hold` steps from `start`, if that makes it fail."""
    deque(good.restore(start), 0)
    states = list[Array]()
    while len(states) < hold and not (good.world.ended or good.world.failure()):
        states.append(good.world.observation)
        good.advance(wrong)
    agent = mistaken(good.agent, np.array(states), wrong)
    return agent if good.world.failure() or _fails_on(good, agent) else None


def _fails_on(good: Rollout, agent: Agent) -> bool:
    rollout = Rollout(good.simulator, agent)
    rollout.seed, rollout.actions = good.seed, list(good.actions)
    return _fails(rollout)


def _draw_mistake(study: Settings, name: str, holds: str, case: int) -> tuple[int, range, Agent]:
    """A seed on which the good agent succeeds, and a mistake with which it fails."""
    (setup, simulator), random = _good_agent(name), study.random("mistake", name, case)
    good = setup.rollout(simulator)
    longest = round(1 / setup.domain.step_seconds) if name in _SHORT_STEPS else 1
    for _ in range(_MOST_EPISODES):
        good.start(seed := int(random.integers(10**6)))
        starts = [good.checkpoint()]
        for _ in good.run():
            starts.append(good.checkpoint())
        if good.world.failure():
            continue
        actions = good.actions
        for step in random.integers(len(actions), size=_TRIES_AN_EPISODE).tolist():
            wrong = int(random.integers(len(setup.domain.actions)))
            hold = int(random.integers(longest)) + 1
            agent = wrong != actions[step] and _plant(good, starts[step], wrong, hold)
            if not agent:
                continue
            safe = 0
            while holds == SHORTEST and hold - safe > 1:
                middle = (safe + hold) // 2
                shorter = _plant(good, starts[step], wrong, middle)
                agent, safe, hold = (shorter, safe, middle) if shorter else (agent, middle, hold)
            return seed, range(step, step + hold), agent
    raise ButforError(f"No mistake could be planted in {name}. Check its version.")


def name_mistake(study: Settings, name: str, holds: str, case: int) -> Part:
    """Return "hits", whether each guess is a step of the mistake, and the mistake's "length"."""
    setup, simulator = _good_agent(name)
    seed, planted, agent = _draw_mistake(study, name, holds, case)
    investigation = Investigation(replace(setup, agent=agent), simulator, seed)
    found = deque(filter(None, investigation.find_last_chance()), 1)[0]
    assert found.failure_step is not None
    seen = np.array(investigation.episode.observations.briefs[: found.failure_step + 1])
    stakes = int(np.ptp(agent.scores(seen), axis=1).argmax())
    guesses = found.last_chance and found.last_chance.step, found.failure_step, stakes
    # A hold that is still going at the failure ends there.
    planted = range(planted.start, min(planted.stop, found.failure_step + 1))
    return {
        "hits": np.array([step in planted for step in guesses]),
        "length": np.array(len(planted)),
    }


def _jobs(study: Settings) -> dict[tuple[str, str], list[Job]]:
    return {
        (name, holds): [Job(name_mistake, (name, holds, case)) for case in range(study.mistakes)]
        for name in _SUBJECTS
        if name != "LunarLander" or importlib.util.find_spec("Box2D")
        for holds in ((ANY, SHORTEST) if name in _SHORT_STEPS else ("1 step",))
    }


def jobs(study: Settings) -> list[Job]:
    return [job for cases in _jobs(study).values() for job in cases]


def section(study: Settings, parts: Parts) -> Section:
    rows: list[Row] = []
    for (name, holds), cases in _jobs(study).items():
        rates = dict(zip(GUESSES, map(share, stacked(parts, cases, "hits").T), strict=True))
        length = float(np.median(stacked(parts, cases, "length")))
        rows.append({"environment": name, "hold": holds, "median steps": length, **rates})
    lacking = (
        "" if importlib.util.find_spec("Box2D") else " LunarLander is left out: it needs Box2D."
    )
    return Section(
        "Does blame find the mistake? Good agents with one planted",
        f"In each of {study.mistakes} episodes, a good agent is made to take a wrong action in one "
        "state, drawn at random among those with which it fails. In CartPole and LunarLander one "
        "step is too short to matter, so the action is held for up to a second, and naming any "
        f"of those steps counts.{lacking}",
        [Table(TABLE, "How often each guess names the planted mistake.", rows)],
    )
