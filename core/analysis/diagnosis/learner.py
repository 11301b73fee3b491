"""A quick learner: fitted Q-iteration on random features, from runs that were already played.

It is no match for a well-trained agent. But it shows in a second what a reward teaches, and what
another reward or a further input would teach.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from butfor.core.analysis.diagnosis.lab import Lab, Policy, shared, the_agent
from butfor.core.analysis.diagnosis.runs import NotChecked, Run, gain, mean_return, success_rate
from butfor.core.arrays import Array

Aim = Callable[[Run], Sequence[float]]
"""The reward to learn from, at each step of a run."""

_UNITS, _RIDGE, _MOST_LEVELS, _MOST_ACTIONS, _LESSONS = 256, 10.0, 12, 40, 4


class Features:
    """Standardised inputs, a flag for each level of a counted one, and ReLUs of a few at a time."""

    def __init__(self, rows: Array) -> None:
        random, width = np.random.default_rng(0), rows.shape[1]
        self.mean, self.scale = rows.mean(axis=0), rows.std(axis=0) + 1e-9
        levels = [np.unique(column) for column in rows[:: 1 + len(rows) // 3000].T]
        most = 500 if width == 1 else _MOST_LEVELS
        pairs = [(n, x) for n, some in enumerate(levels) if 2 < len(some) <= most for x in some]
        self.columns, self.levels = np.array(pairs[:500]).reshape(-1, 2).T
        self.columns = self.columns.astype(int)
        used = random.random((width, _UNITS)).argsort(axis=0) < random.integers(1, 5, _UNITS)
        weights = random.normal(size=(width, _UNITS)) * used
        self.weights = (weights / np.linalg.norm(weights, axis=0)).astype("f4")
        through = self._scaled(rows[random.integers(len(rows), size=_UNITS)])
        self.biases = -(through * self.weights.T).sum(axis=1)

    def _scaled(self, rows: Array) -> Array:
        scaled: Array = np.minimum(np.maximum((rows - self.mean) / self.scale, -5), 5).astype("f4")
        return scaled

    def __call__(self, rows: Array) -> Array:
        scaled = self._scaled(rows)
        units = np.maximum(scaled @ self.weights + self.biases, 0)
        flags, ones = rows[:, self.columns] == self.levels, np.ones((len(rows), 1))
        return np.concatenate([ones, scaled, units, flags], axis=1, dtype="f4")


@shared
def explored(lab: Lab) -> list[Run]:
    """Runs of random actions, short and long held, and of the agent with some of those."""
    lab.require(200)
    if len(lab.menu) > _MOST_ACTIONS or lab.world.byte_rows or not lab.random_runs[0].rows:
        raise NotChecked("Its quick learner cannot take pictures, or so many inputs or actions.")
    policies = [lab.wandering(hold) for hold in (1, 4, 10)]
    if lab.has_agent and isinstance(lab.menu[0], int):
        policies.append(lab.wandering(2, the_agent, 0.3))
    return lab.play_for(0.06, policies)


class Pupil(NamedTuple):
    policy: Policy
    runs: list[Run]
    """On the seeds for comparisons, which it did not learn from."""
    lessons: list[Run]


def taught(
    lab: Lab,
    aim: Aim = lambda run: run.rewards,
    lessons: list[Run] | None = None,
    inner: Sequence[int] = (),
    discount: float | None = None,
) -> Pupil:
    """Learn from the lessons, and a few times more from what the learner then plays itself."""
    lessons = list(explored(lab) if lessons is None else lessons)
    for lesson in range(_LESSONS):
        policy = learn(lab, lessons, aim, inner, discount)
        if lesson < _LESSONS - 1:
            lessons += lab.play_for(0.016, [lab.wandering(1.5, policy, 0.3)])
    return Pupil(policy, lab.play_all(policy), lessons)


def without(term: str, times: float = 1) -> Aim:
    """The reward less one of its terms. Taking it away twice reverses its sign."""
    return lambda run: [
        r - times * paid.get(term, 0) for r, paid in zip(run.rewards, run.paid, strict=True)
    ]


@shared
def plain_pupil(lab: Lab) -> Pupil:
    """What the reward teaches as it stands. It is the yardstick for playing well."""
    pupil = taught(lab)
    lab.best_known = max(lab.best_known, pupil.runs, key=mean_return)
    return pupil


def plays_well(lab: Lab, runs: list[Run]) -> bool:
    """Whether runs reach the aim, if there is one, and earn nearly what the learner does."""
    if not gain(runs, lab.naive_runs).clear or (lab.has_aim and success_rate(runs) < 0.8):
        return False
    with suppress(NotChecked):
        plain_pupil(lab)
    return lab.progress(runs) >= 0.75 and not (lab.has_aim and success_rate(runs) < 0.8)


def learn(
    lab: Lab, runs: Sequence[Run], aim: Aim, inner: Sequence[int], discount: float | None = None
) -> Policy:
    """A greedy policy that sees the observation, and these columns of `Run.inner`."""
    menu, runs = lab.menu, [run for run in runs if not run.error]
    if not runs:
        raise NotChecked("Every episode that it played raised an error.")
    if discount is None:
        discount = 0.9 if lab.usual_steps < 150 else 0.96

    def seen(run: Run, steps: slice) -> Array:
        rows = np.array(run.rows[steps])
        return np.hstack([rows, np.array(run.inner[steps])[:, inner]]) if inner else rows

    rows = np.nan_to_num(np.vstack([seen(run, slice(None)) for run in runs]), posinf=0, neginf=0)
    lasts = np.cumsum([len(run) + 1 for run in runs]) - 1
    now = np.delete(np.arange(len(rows)), lasts)
    discounts = np.full(len(rows), discount, "f4")
    discounts[lasts[[lab.ending(run) != "time-out" for run in runs]]] = 0
    taken = np.array([action for run in runs for action in run.actions], float)
    listed = np.array(menu, float).reshape(len(menu), -1)
    chosen = abs(taken.reshape(len(now), 1, -1) - listed).sum(axis=2).argmin(axis=1)
    pay, features = np.hstack([aim(run) for run in runs], dtype="f4"), Features(rows)
    weights = _fitted(features(rows), now, chosen, pay, discounts, len(menu))
    return lambda run: menu[int((weights @ features(seen(run, slice(-1, None)))[0]).argmax())]


def _fitted(
    features: Array, now: Array, chosen: Array, pay: Array, discounts: Array, actions: int
) -> Array:
    """Each action's weights. They are drawn towards those of the state's value, and not to 0."""
    steps, ridge = [np.flatnonzero(chosen == n) for n in range(actions)], np.eye(features.shape[1])
    parts = [features[now[some]] for some in steps]
    grams = np.array([part.T @ part for part in parts], float)
    inverses = np.linalg.inv(grams + _RIDGE * ridge)
    pooled = np.linalg.inv(grams.sum(axis=0) + ridge)
    # No value can lie outside these, so a fit that strays there is held back.
    horizon = 1 / (1 - float(discounts.max()))
    low = min(0, horizon * np.quantile(pay, 0.05)) + pay.min()
    high = max(0, horizon * np.quantile(pay, 0.95)) + pay.max()
    values = np.zeros(len(features), "f4")
    for _ in range(round(2 * horizon)):
        targets = pay + (discounts * values)[now + 1]
        sums = np.array([targets[some] @ part for part, some in zip(parts, steps, strict=True)])
        sums = sums + _RIDGE * pooled @ sums.sum(axis=0)
        weights: Array = (inverses @ sums[:, :, None])[:, :, 0].astype("f4")
        values = (weights @ features.T).max(axis=0).clip(low, high).astype("f4")
    return weights
