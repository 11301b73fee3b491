"""Does the reward depend on an attribute that the agent cannot see, and could use?

Many sound worlds hide their luck. So a hidden attribute is a finding only if it is the agent's own
doing, or a clock, or if the agent can hardly do anything without it.
"""

import copy
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from butfor.core.analysis.diagnosis import evidence
from butfor.core.analysis.diagnosis.findings import Finding, number_text
from butfor.core.analysis.diagnosis.lab import Lab, following
from butfor.core.analysis.diagnosis.learner import Features, explored, learn, plain_pupil, taught
from butfor.core.analysis.diagnosis.runs import NotChecked, Run, gain, mean_return, success_rate
from butfor.core.analysis.diagnosis.source import (
    Attribute,
    attributes_of,
    find_line,
    numbers_in,
    place_of,
    users_layers,
)
from butfor.core.arrays import Array
from butfor.core.attribution.wording import listed
from butfor.core.present.reports import Table

KIND, QUESTION = "hidden-variable", "whether the agent cannot see something that it needs"
_SWAPS, _STEPS_AFTER_SWAP, _MOST_TRIED = 16, 15, 3
_SECRET = re.compile(r"next|future|tomorrow|upcoming|hidden|secret|latent|dealer|opponent|true_")


class Suspect(NamedTuple):
    attribute: Attribute
    columns: list[int]
    swaps: int = 0
    """In how many swaps it changed what was earned."""


def look(lab: Lab) -> Iterator[Finding]:
    if not lab.is_users:
        raise NotChecked("That is tested only in code of your own, and this is a library's.")
    if lab.setup.agent.memory:
        raise NotChecked("An agent with a memory may infer what it cannot see.")
    explored(lab)
    wins = [run for run in lab.agents_runs if run.succeeded and lab.ending(run) == "success"]
    if len(wins) > 0.9 * len(lab.seeds):
        return
    try:
        suspects = _suspects(lab)
        if suspects:
            yield from _worth_knowing(lab, suspects)
    finally:
        lab.note_inner = None


def _follow(lab: Lab, sizes: dict[Attribute, int]) -> list[Suspect]:
    """From now on, every run notes these attributes."""
    world, layers = lab.world, [lab.world.env, users_layers(lab.world)]

    def note() -> list[float]:
        if world.env is not layers[0]:
            layers[:] = world.env, users_layers(world)
        row: list[float] = []
        for one, size in sizes.items():
            row += ((numbers_in(one.read(layers[1])) or []) + [0.0] * size)[:size]
        return row

    lab.note_inner, ends = note, np.cumsum(list(sizes.values())).tolist()
    return [
        Suspect(one, list(range(end - sizes[one], end)))
        for one, end in zip(sizes, ends, strict=True)
    ]


def _suspects(lab: Lab) -> list[Suspect]:
    """Those that the observation does not give away, and whose value changes the rewards."""
    sizes: dict[Attribute, int] = {}
    for run in sorted(lab.random_runs, key=len)[-3:]:
        lab.play(run.seed, following(run.actions), steps=len(run) // 2)
        layers = users_layers(lab.world)
        for one in attributes_of(lab.world)[:60]:
            sizes[one] = max(sizes.get(one, 1), len(numbers_in(one.read(layers)) or ()))
    if not sizes:
        return []
    followed = _follow(lab, sizes)
    runs = [
        run for run in lab.play_for(0.025, [lab.wandering(1), lab.wandering(5)]) if not run.error
    ]
    lab.note_inner = None
    if len(runs) < 8:
        raise NotChecked("Its episodes are too long to tell what the observation gives away.")
    unseen = _unexplained(runs)
    hidden = [one for one in followed if unseen[one.columns].max() > 0.12]
    swapped = [one._replace(swaps=_swaps(lab, one, runs)) for one in hidden[:16]]
    fewest = 2 if lab.findings else 1  # Another mistake may be why the learner does badly.
    return sorted((one for one in swapped if one.swaps >= fewest), key=lambda one: -one.swaps)


def _unexplained(runs: list[Run]) -> Array:
    """For each noted number, the share of its variance that the observation cannot predict."""
    halves = [
        [
            np.nan_to_num(np.vstack([getattr(run, part) for run in half]), posinf=0, neginf=0)
            for part in ("rows", "inner")
        ]
        for half in (runs[::4] + runs[1::4] + runs[2::4], runs[3::4])
    ]
    (rows, values), (other_rows, other_values) = halves
    features, mean = Features(rows), values.mean(axis=0)
    known, others = features(rows).astype(float), features(other_rows)
    errors = []
    for size in (1 + rows.shape[1], known.shape[1]):  # a straight line may fit better
        some = known[:, :size]
        weights = np.linalg.solve(some.T @ some + np.eye(size), some.T @ (values - mean))
        errors.append(((others[:, :size] @ weights + mean - other_values) ** 2).mean(axis=0))
    spread = np.vstack([values, other_values]).var(axis=0)
    shares: Array = np.min(errors, axis=0) / np.where(spread > 1e-18, spread, np.inf)
    return shares


def _swaps(lab: Lab, suspect: Suspect, runs: list[Run]) -> int:
    """Gives the attribute another value that it has had, and plays the same actions on."""
    attribute, changed = suspect.attribute, 0
    states = [(run, step) for run in runs for step in range(min(len(run), 60))]
    values = np.array([run.inner[step] for run, step in states])[:, suspect.columns]
    for place in lab.random.integers(len(states), size=_SWAPS):
        others = np.flatnonzero((values != values[place]).any(axis=1))
        (run, step), (donor, then) = (
            states[place],
            states[lab.random.choice(others if len(others) else [place])],
        )
        lab.play(donor.seed, following(donor.actions), steps=then)
        value = copy.deepcopy(attribute.read(users_layers(lab.world)))

        def swapping(now: Run, run: Run = run, step: int = step, value: object = value) -> object:
            layers = users_layers(lab.world) if len(now) == step and value is not None else []
            if layers and attribute.read(layers) is not None:  # a list may be shorter here
                attribute.write(layers, value)
            return run.actions[len(now)]

        faults, ends = len(lab.broken), (lab.longest_run, lab.ended_at.copy())
        other = lab.play(run.seed, swapping, steps=min(len(run), step + _STEPS_AFTER_SWAP))  # type: ignore[arg-type]
        del lab.broken[faults:]  # what a made-up state does is no fault of the environment
        lab.longest_run, lab.ended_at = ends
        steps = len(other.rewards)
        changed += not other.error and not (
            np.allclose(other.rewards, run.rewards[:steps])
            and np.allclose(other.rows[step + 2 : steps], run.rows[step + 2 : steps])
        )
    return changed


def _worth_knowing(lab: Lab, suspects: list[Suspect]) -> Iterator[Finding]:
    blind, found = plain_pupil(lab), []
    suspects = suspects[: 2 * _MOST_TRIED]
    followed = _follow(lab, {one.attribute: len(one.columns) for one in suspects})
    suspects = [one._replace(swaps=old.swaps) for one, old in zip(followed, suspects, strict=True)]
    policies = [
        lab.wandering(1),
        lab.wandering(4),
        lab.wandering(10),
        lab.wandering(1.5, blind.policy, 0.3),
    ]
    every = [column for one in suspects for column in one.columns]
    lessons = taught(lab, lessons=lab.play_for(0.06, policies), inner=every).lessons
    seeds = range(lab.first_seed, lab.first_seed + 2 * len(lab.seeds))

    def played(columns: list[int]) -> list[Run]:
        policy = learn(lab, lessons, lambda run: run.rewards, columns)
        return [lab.play(seed, policy) for seed in seeds]

    without = max(played([]), [lab.play(seed, blind.policy) for seed in seeds], key=mean_return)
    floor = mean_return(lab.naive_runs)
    for one in suspects:
        runs = played(one.columns)
        more, learnt = gain(runs, without), mean_return(runs) - floor
        over_agent = gain(runs, lab.agents_runs).mean if lab.has_agent else more.mean
        if (
            more.clear
            and more.mean > 0.12 * learnt > 0
            and (over_agent > 0 or more.mean > 0.3 * learnt)
        ):
            found.append((more.mean / learnt, one, runs))
    for share, one, runs in sorted(found, key=lambda each: -each[0]):
        name = one.attribute.name
        if _SECRET.search(name.lower()) or (share < 0.6 and _is_luck(lab, one, runs)):
            lab.symptoms.append(
                f"Knowing `{name}` would raise the return by {gain(runs, without)}. It is drawn "
                "by chance, so it may be hidden on purpose."
            )
        else:
            yield _finding(lab, one, runs, without, lessons)
            return
    if not found and lab.has_aim and success_rate(without + lab.agents_runs) < 0.3:
        names = listed(f"`{one.attribute.name}`" for one in suspects)
        raise NotChecked(
            f"The observation does not show {names}, which can change what happens. But the quick "
            "learner could not do the task either way."
        )


def _is_luck(lab: Lab, suspect: Suspect, runs: list[Run]) -> bool:
    """False if the agent's actions change the attribute, or if it moves on like a clock."""
    pairs = [(lab.play(run.seed, lab.wandering(3), steps=30), run) for run in runs[:12]]
    values = [
        [np.array(run.inner)[:, suspect.columns] for run in pair] for pair in pairs if pair[0].inner
    ]
    acted = [not np.array_equal(a[: len(b)], b[: len(a)]) for a, b in values]
    if np.mean(acted) > 0.3:
        return False
    rollout, certain = lab.rollout(), []
    for run in runs[:12]:

        def with_other_luck(now: Run, run: Run = run) -> object:
            if not len(now):
                rollout.reshuffle(run.seed + 1)
            return run.actions[len(now)]

        other = lab.play(run.seed, with_other_luck, rollout, min(len(run), 30))  # type: ignore[arg-type]
        ours, theirs = (
            np.array(one.inner)[: len(other.inner), suspect.columns] for one in (run, other)
        )
        certain.append(
            np.array_equal(ours, theirs)
            and len(np.unique(np.diff(ours, axis=0).round(6), axis=0)) <= 4
            and np.ptp(ours, axis=0).any()
        )
    return bool(np.mean(certain) < 0.7)


def _finding(
    lab: Lab, suspect: Suspect, runs: list[Run], without: list[Run], lessons: list[Run]
) -> Finding:
    name = suspect.attribute.name
    pair = _lookalikes(suspect, lessons)
    rows = tuple(
        (
            f"Seed {run.seed}, step {step}",
            _listed(run.rows[step]),
            _listed(np.array(run.inner[step])[suspect.columns]),
        )
        for run, step in pair
    )
    informed, blind = evidence.typical(runs, without)
    over = gain(runs, lab.agents_runs)
    agent = f", and {over} more than the agent" * (over.mean > over.margin)
    return Finding(
        KIND,
        f"The agent cannot see `{name}`, and needs it.",
        f"The observation does not show it. Changing only `{name}` changed what the same actions "
        f"led to in {suspect.swaps} of {_SWAPS} tries. A quick "
        f"learner that sees it earned {gain(runs, without)} more than one that does not, on "
        f"{len(runs)} seeds{agent}.",
        _remedy(lab, name),
        tuple(dict.fromkeys((name, *re.findall(r"[^\W\d]\w*", name)))),
        tuple(run.seed for run in runs),
        evidence.side_by_side(
            informed.link(f"a learner that sees {name}"), blind.link("one without")
        ),
        (evidence.earnings({f"seeing {name}": informed, "not seeing it": blind}),),
        Table(("Two states that look alike", "Observation", name), rows),
        rank=55,
    )


def _remedy(lab: Lab, name: str) -> str:
    if all((np.array(run.rows) == run.rows[:1]).all() for run in lab.random_runs):
        step = place_of(find_line(lab.world, r"^def ", "^step$"))
        return (
            f"The observation never changes within an episode. Build it anew in `step`{step}, with "
            f"`{name}` in it, and train again."
        )
    rows = np.vstack([run.rows for run in lab.random_runs if run.rows])
    for column in np.flatnonzero(np.ptp(rows, axis=0) == 0).tolist():
        if name.replace("_", " ") in (feature := lab.feature(column)[0]):
            always = number_text(rows[0, column])
            return f"The input `{feature}` is always {always}. Mend it, and train again."
    line = find_line(lab.world, r"^def ", r"obs(?!ervation$)|_observation|state")  # no wrapper's
    where = f", in `{line.function}` ({line.place})" if line else ""
    return f"Add `{name}` to the observation{where}, and train again."


def _lookalikes(suspect: Suspect, runs: list[Run]) -> list[tuple[Run, int]]:
    """The two states with the nearest observations, of those that differ much in the attribute."""
    states = [(run, step) for run in runs if not run.error for step in range(len(run))]
    states = states[:: 1 + len(states) // 600]
    rows = np.array([run.rows[step] for run, step in states])
    values = np.array([run.inner[step] for run, step in states])[:, suspect.columns]
    seen, unseen = (cdist(*[one / (one.std(axis=0) + 1e-9)] * 2) for one in (rows, values))
    seen[unseen < min(1.5, unseen.max())] = np.inf
    return [states[place] for place in np.unravel_index(seen.argmin(), seen.shape)]


def _listed(values: Array) -> str:
    return ", ".join(number_text(round(value, 2)) for value in values[:6]) + ", …" * (
        len(values) > 6
    )
