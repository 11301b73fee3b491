"""Plays each variant on the same seeds, on any number of cores."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np

from butfor.core.analysis.sweep.outcomes import Outcome
from butfor.core.analysis.sweep.senses import senses_for
from butfor.core.analysis.sweep.variants import Variant
from butfor.core.arrays import Array
from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.present.reports import Link
from butfor.core.rewards.terms import Amounts, mean_amounts
from butfor.core.rollout.background import completed
from butfor.core.rollout.in_step import MOST_LANES, InStep, lanes_for
from butfor.core.rollout.parallel import Breakdown, each_episode, each_episode_soonest
from butfor.core.rollout.request import load_for, temperature_for
from butfor.core.rollout.resolving import resolved
from butfor.core.rollout.rollout import Rollout
from butfor.core.rollout.setup import Setup, prepare
from butfor.core.steps import Action

_LINKED_SEEDS, _LINKED_STEPS = 100, 10_000
"""Actions are kept for this many episodes and steps, to find where two variants part."""
_FEWEST_BATCHES, _LARGEST_BATCH = 32, 2 * MOST_LANES


@dataclass(frozen=True, eq=False)
class Play:
    """One episode of one variant."""

    seed: int
    total: float
    steps: int
    failed: bool
    knows_failure: bool
    cut_short: bool
    terms: Amounts
    trace: int
    actions: Array
    """It is empty for most seeds of a long sweep."""
    actions_mark: int
    info_keys: frozenset[str]


@dataclass(frozen=True)
class Opened:
    """It comes before each batch of a variant's episodes."""

    number: int
    fingerprint: str
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Skipped:
    number: int
    why: str


@dataclass
class Stage:
    """The set-up of the variant that a process played last. The next one reuses what it can."""

    setup: Setup
    simulator: Simulator
    broken: str = ""
    """The label of the last variant that could not be played."""

    def set_for(self, variant: Variant) -> Setup:
        request, old = resolved(variant.request), self.setup
        if not is_same(request.spec, old.request.spec):
            simulator = request.spec.start()
            self.setup, self.simulator = prepare(request, simulator, survey_steps=1), simulator
        elif not is_same(request.agent, old.request.agent):
            request = replace(request, spec=old.request.spec)  # which knows how to replay it
            agent = load_for(self.simulator, request)
            warnings = *self.simulator.warnings, *agent.warnings
            temperature = temperature_for(agent, request.agent)
            changes = {"agent": agent, "temperature": temperature, "warnings": warnings}
            self.setup = replace(old, request=request, thin=True, **changes)  # type: ignore[arg-type]
        if variant.hidden:
            self.setup = completed(self.setup, self.simulator)
        return self.setup


def is_same(one: object, other: object) -> bool:
    """A live agent or an array may not say, and then it is made again."""
    try:
        return bool(one == other)
    except (ValueError, RuntimeError):
        return False


_stages: WeakKeyDictionary[Setup, Stage] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class _Batches:
    """A job for `each_episode`. Each of its numbers stands for some seeds of one variant."""

    variants: Sequence[Variant]
    seeds: range
    size: int
    spreads: Array | None
    unit = "batch"

    @property
    def each(self) -> int:
        return -(-len(self.seeds) // self.size)

    def __call__(
        self, first: Setup, simulator: Simulator, batch: int
    ) -> Iterator[Opened | Play | Skipped]:
        stage = _stages.setdefault(first, Stage(replace(first), simulator))
        number, part = divmod(batch, self.each)
        variant, seeds = self.variants[number], self.seeds[part * self.size :][: self.size]
        try:
            if stage.broken == variant.label and part:
                return
            setup = stage.set_for(variant)
            yield Opened(number, setup.agent.fingerprint, setup.warnings)
            job = InStep[Play](partial(self._play, variant))
            yield from each_episode(job, setup, stage.simulator, seeds)
        except ButforError as error:
            stage.broken = variant.label
            yield Skipped(number, in_plain_words(error))

    def _play(
        self, variant: Variant, setup: Setup, simulator: Simulator, seed: int
    ) -> Iterator[Play | Rollout]:
        rollout, world, failure = setup.rollout(simulator, terms=True), simulator.world, None
        if variant.alters_senses:
            rollout.senses = senses_for(variant, setup, self.spreads, seed)
        rollout.start(seed)
        while not (world.terminated or world.truncated):
            yield rollout
            rollout.advance()
            failure = failure or world.failure()
        if world.cut_short and not failure:  # Each further seed would take as long.
            raise ButforError(
                f"butfor cut seed {seed} short after {rollout.index:,} steps, as the environment "
                "did not end it. Give it a time limit."
            )
        actions = np.array(rollout.actions)
        kept = actions[: _LINKED_STEPS * (seed - self.seeds.start < _LINKED_SEEDS)].copy()
        yield Play(
            *(seed, world.total, len(actions), bool(failure), world.knows_failure, world.cut_short),
            *(rollout.term_totals, world.trace, kept, zlib.crc32(actions.tobytes())),
            frozenset(world.info_keys),
        )


@dataclass(frozen=True)
class Player:
    """`setup` is that of the first variant that can be opened."""

    setup: Setup
    simulator: Simulator
    spreads: Array | None
    jobs: int | None
    warnings: dict[str, list[str]] = field(default_factory=dict)
    """Each warning so far, with the labels of the variants that it is about."""
    keys: set[str] = field(default_factory=set)
    """Every key that `info` has had."""
    _fingerprints: dict[str, str] = field(default_factory=dict)

    def play(self, variants: Sequence[Variant], seeds: range) -> Iterator[Outcome | Skipped | None]:
        """Each variant's result in turn, and None after each episode."""
        spread_thin = len(variants) * len(seeds) // _FEWEST_BATCHES
        size = max(lanes_for(self.setup, self.simulator.world) * 2 - 1, spread_thin)
        job = _Batches(variants, seeds, min(size, _LARGEST_BATCH), self.spreads)
        died: list[Skipped] = []
        done, first, plays = set[int](), list[Play](), list[Play]()

        def lost(batch: Breakdown) -> None:
            died.append(Skipped(batch.seed // job.each, batch.text))

        batches, number = range(len(variants) * job.each), -1
        work = each_episode_soonest(
            job, self.setup, self.simulator, batches, self.jobs, lost, eager=True
        )
        with closing(work):
            for item in _merged(work, died):
                if isinstance(item, Opened):
                    plays, number = plays if item.number == number else [], item.number
                    item = self._noted(item, variants[number].label) or item
                if isinstance(item, Skipped) and item.number not in done:
                    done.add(item.number)
                    yield item
                elif isinstance(item, Play) and number not in done:
                    plays.append(item)
                    if len(plays) == len(seeds):
                        if not first:
                            first, against = plays, variants[number]
                        self.keys.update(key for play in plays for key in play.info_keys)
                        link = _parting(number, variants[number], plays, against, first)
                        yield _outcome(number, variants[number], plays, link)
                    yield None

    def _noted(self, opened: Opened, label: str) -> Skipped | None:
        if label not in self._fingerprints:
            for warning in opened.warnings:
                self.warnings.setdefault(warning, []).append(label)
        if self._fingerprints.setdefault(label, opened.fingerprint) == opened.fingerprint:
            return None
        return Skipped(opened.number, "It changed while it was being played. Try again.")


def _merged(
    work: Iterator[Opened | Play | Skipped], died: list[Skipped]
) -> Iterator[Opened | Play | Skipped]:
    for item in chain(work, [None]):
        while died:
            yield died.pop(0)
        if item:
            yield item


def _outcome(number: int, variant: Variant, plays: list[Play], link: Link) -> Outcome:
    traces, marks = np.array([(play.trace, play.actions_mark) for play in plays]).T
    return Outcome(
        number,
        variant,
        np.array([play.total for play in plays]),
        np.array([play.failed for play in plays]),
        any(play.knows_failure for play in plays),
        mean_amounts(play.terms for play in plays),
        float(np.mean([play.steps for play in plays])),
        tuple(play.seed for play in plays if play.cut_short),
        len(plays) > 1 and len(set(traces)) == 1,
        zlib.crc32(traces.tobytes()),
        zlib.crc32(marks.tobytes()),
        link,
    )


def _parting(
    number: int, variant: Variant, plays: list[Play], against: Variant, first: list[Play]
) -> Link:
    """The seed that shows its difference best, at the first action that is not the same."""
    pairs = list(zip(plays, first, strict=True))
    sign = 1 if sum(ours.total - theirs.total for ours, theirs in pairs) > 0 else -1

    def telling(pair: tuple[Play, Play]) -> tuple[float, bool, float]:
        ours, theirs = pair
        return sign * (ours.total - theirs.total), ours.trace != theirs.trace, -ours.total

    ours, theirs = max(pairs[:_LINKED_SEEDS], key=telling)
    seed, step = ours.seed, first_difference(ours.actions, theirs.actions)
    forced = as_actions(ours.actions) if variant.alters_senses else ()
    link = Link(f"Open seed {seed} of {variant.label}", seed, step, forced, number)
    if step is None or not is_same(variant.request.spec, against.request.spec):
        return link
    return replace(link, beside=Link(against.label, seed, step, as_actions(theirs.actions)))


def first_difference(ours: Array, theirs: Array) -> int | None:
    steps = min(len(ours), len(theirs))
    if not steps or ours.shape[1:] != theirs.shape[1:]:
        return None
    differs = (ours[:steps] != theirs[:steps]).reshape(steps, -1).any(axis=1)
    return int(differs.argmax()) if differs.any() else None


def as_actions(actions: Array) -> tuple[Action, ...]:
    return tuple(map(tuple, actions.tolist()) if actions.ndim > 1 else actions.tolist())
