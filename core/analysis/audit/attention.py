"""What an agent attends to: its scores pooled over many decisions, and what it never uses."""

from collections import Counter, defaultdict, deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from butfor.core.analysis.audit.episode_summaries import Summary
from butfor.core.analysis.audit.findings import Attention, Pooled, Saturation
from butfor.core.analysis.audit.quantities import Quantities, quantities_of
from butfor.core.arrays import Array
from butfor.core.attribution import Explainer
from butfor.core.attribution.statistics import Z95
from butfor.core.environments.domain import Domain
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.pictures.editing import ERASED
from butfor.core.environments.simulator import Simulator
from butfor.core.explain.inquiry import engine_arguments, unplayed_step
from butfor.core.explain.questions import Question
from butfor.core.explain.things import Things
from butfor.core.rollout.parallel import each_episode_soonest
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Context

DECISIONS, LAST_CHANCES, SAMPLES = 60, 20, 256
_FEWEST_FOR_AN_ACTION = 3
_UNUSED_ROWS, _FEWEST_TRIALS = 200_000, 30
_LARGE, _MOST_TRIED_ALONE = 20, 5


@dataclass(frozen=True, eq=False)
class Explained:
    action: str
    scores: dict[str, dict[str, float]]
    """By method, and then by the name that a feature is pooled under."""


@dataclass(frozen=True, eq=False)
class _Explaining:
    """A job for `each_episode`."""

    decisions: Array
    unit = "sampled decision"

    def __call__(self, setup: Setup, simulator: Simulator, number: int) -> Iterator[Explained]:
        observations, contexts = setup.agent.unpack(self.decisions[number : number + 1])
        context = _at(contexts, 0)._replace(mask_follows=setup.agent.mask_table is not None)
        step = unplayed_step(setup, observations[0], context)
        question = Question(background="visited", apart=True, seed=number)
        arguments = engine_arguments(setup, step, question)
        result = deque(Explainer(**arguments, counterfactuals=False).run(samples=SAMPLES), 1)[0]
        names = quantities_of(setup.domain).feature_names(observations)[0]
        scores = {method: defaultdict[str, float](float) for method in result.scores}
        for player, (first, *_) in enumerate(result.members):
            for method, by_name in scores.items():
                name = names[first] if first < len(names) else result.names[player]
                by_name[name] += float(result.scores[method][player])
        action = "" if setup.domain.action_range else setup.domain.action_name(step.action)
        yield Explained(action, {method: dict(by_name) for method, by_name in scores.items()})


def _at(contexts: Context, places: int | Array) -> Context:
    memory, mask = (None if part is None else part[places] for part in contexts[:2])
    return Context(memory, mask)


def attend(
    setup: Setup, simulator: Simulator, summaries: Sequence[Summary], jobs: int | None
) -> Generator[None, None, Attention]:
    """Explain a sample of the decisions. The set-up's background is the episodes' own states."""
    kept = [(row, not summary.row.failure) for summary in summaries for row in summary.decisions]
    chosen = np.random.default_rng(0).permutation(len(kept))[:DECISIONS]
    chances = [r.at_last_chance for r in summaries if r.at_last_chance is not None][:LAST_CHANCES]
    decisions = np.array([*(kept[place][0] for place in chosen), *chances])
    work = each_episode_soonest(
        _Explaining(decisions), setup, simulator, range(len(decisions)), jobs
    )
    explained = []
    with closing(work):
        for one in work:
            explained.append(one)
            yield None
    sample, at_chances = explained[: len(chosen)], explained[len(chosen) :]
    met = (name for one in explained for by_name in one.scores.values() for name in by_name)
    names = tuple(filter(None, dict.fromkeys(met)))
    by_action = defaultdict[str, list[Explained]](list)
    for one in sample:
        by_action[one.action].append(one)
    safe = [one for one, place in zip(sample, chosen, strict=True) if kept[place][1]]
    return Attention(
        names,
        _pool(sample, names),
        {
            action: _pool(some, names)
            for action, some in sorted(by_action.items())
            if action and len(some) >= _FEWEST_FOR_AN_ACTION
        },
        _pool(at_chances, names) if at_chances else None,
        _pool(safe, names) if safe and at_chances else None,
        *(yield from _unused(setup, quantities_of(setup.domain))),
    )


def _pool(explained: Sequence[Explained], names: Sequence[str]) -> Pooled:
    """A role that is absent from a decision counts as 0 there."""
    tables = {
        method: np.array([[one.scores[method].get(name, 0) for name in names] for one in explained])
        for method in explained[0].scores
    }
    spread = Z95 / np.sqrt(max(1, len(explained) - 1))
    return Pooled(
        len(explained),
        {method: table.mean(axis=0) for method, table in tables.items()},
        {method: spread * table.std(axis=0) for method, table in tables.items()},
    )


def _unused(
    setup: Setup, quantities: Quantities
) -> Generator[None, None, tuple[tuple[str, ...], int, Saturation | None]]:
    """Give one feature at a time the values of other states, and see whether the output moves.

    That is stricter than a score of 0, which a rarely decisive feature may also get.
    """
    domain = setup.domain
    if isinstance(domain, PictureDomain):
        return (*(yield from _ignored_things(setup, domain)), None)
    trials = _Trials(setup)
    changed, moved = yield from trials.swap(range(len(domain.features)))
    unused = []
    for naming in (quantities.feature_names, quantities.other_feature_names):
        if (names := naming(trials.observations)) is not None:
            tried, heeded = Counter(names[changed]), set(names[moved])
            some = filter(None, dict.fromkeys(names.ravel()))
            unused += [
                name for name in some if tried[name] >= _FEWEST_TRIALS and name not in heeded
            ]
    saturation = yield from _saturation(trials, domain, set(unused))
    explained = {*saturation.features, *saturation.drowned} if saturation else set()
    return tuple(name for name in unused if name not in explained), len(changed), saturation


def _ignored_things(
    setup: Setup, domain: PictureDomain
) -> Generator[None, None, tuple[tuple[str, ...], int]]:
    """The things in pictures whose erasing never moves the agent's output, and the states tried."""
    tried, heeded = Counter[str](), set[str]()
    for row, observation in enumerate(setup.visited):
        context = _at(setup.contexts, row)
        space = Things(domain, unplayed_step(setup, observation, context))
        things = [f for f in range(len(space.features)) if space.thing(f)]
        tried.update(space.features[feature].name for feature in things)
        things = [feature for feature in things if space.features[feature].name not in heeded]
        states = np.tile(space.values, (len(things) + 1, 1))
        states[range(len(things)), things] = ERASED
        scores = setup.agent.scores(space.shown(states), context)
        same = np.isclose(scores[:-1], scores[-1], 1e-5, 1e-6).all(axis=1)
        heeded |= {space.features[feature].name for feature in np.array(things, int)[~same]}
        yield None
    unused = (name for name, count in tried.items() if count >= _FEWEST_TRIALS)
    return tuple(name for name in unused if name not in heeded), len(setup.visited)


class _Trials:
    """Some visited states, in which features are given other values."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._random = setup, np.random.default_rng(0)
        count = max(100, _UNUSED_ROWS // len(setup.domain.features) // 2)
        places = self._random.permutation(len(setup.visited))[:count]
        self.observations, self._context = setup.visited[places], _at(setup.contexts, places)
        self.states = setup.domain.states(self.observations)
        self._converted = setup.domain.observations(self.states, self.observations[0])
        self._agent = replace(setup.agent, masked=False, mask_table=None)

    def output(self, states: Array) -> Array:
        shown = self._setup.domain.observations(states, self.observations[0])
        # A row of features leaves out columns such as Highway's presence, which stay as they were.
        shown = np.where(shown == self._converted, self.observations, shown)
        return self._agent.scores(shown, self._context)

    def swap(
        self, features: Sequence[int], scale: Array | float = 1.0
    ) -> Generator[None, None, Array]:
        """For each state and feature: whether its value changed, and whether the output moved."""
        states, found = self.states / scale, np.zeros((2, *self.states.shape), bool)
        usual, background = self.output(states), self._setup.background / scale
        for feature in [*features] * 2:
            other = states.copy()
            other[:, feature] = self._random.choice(background[:, feature], len(states))
            found[0, :, feature] |= other[:, feature] != states[:, feature]
            found[1, :, feature] |= _differs(self.output(other), usual)
            yield None
        return found


def _differs(first: Array, second: Array) -> Array:
    return np.asarray(~np.isclose(first, second, 1e-6, 1e-7).all(axis=1))


def _saturation(
    trials: _Trials, domain: Domain, unused: set[str]
) -> Generator[None, None, Saturation | None]:
    """Scale the large features down, and see whether the unused ones then move the output."""
    names = [feature.name for feature in domain.features]
    idle = [place for place, name in enumerate(names) if name in unused]
    if not (idle and np.array_equal(trials.states, trials.observations)):
        return None
    sizes, usual = np.median(abs(trials.states), axis=0), trials.output(trials.states)
    large = [n for n in np.argsort(-sizes) if sizes[n] > _LARGE and domain.features[n].continuous]
    # The fewest that free it are named, so that a harmless large feature is not.
    for culprits in [*([one] for one in large[:_MOST_TRIED_ALONE]), *[large] * (len(large) > 1)]:
        scale = np.ones(len(names))
        scale[culprits] = sizes[culprits]
        if not _differs(trials.output(trials.states / scale), usual).any():
            continue
        moved = (yield from trials.swap(idle, scale))[1]
        if freed := [place for place in idle if moved[:, place].any()]:
            drowned = tuple(names[place] for place in freed if place not in culprits)
            return Saturation(tuple(names[n] for n in culprits), float(sizes[culprits[0]]), drowned)
    return None
