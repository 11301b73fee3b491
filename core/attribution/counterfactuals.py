"""But-for examples: concrete states in which the policy acts differently."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.enumeration import Table
from butfor.core.attribution.experiment import BLOCK_NUMBERS, Draws, Experiment
from butfor.core.attribution.outputs import Discrete, Readings
from butfor.core.attribution.policy import Work
from butfor.core.attribution.walks import WalkSequence
from butfor.core.errors import ButforError, in_plain_words

SEARCH_AT = (4, 64, 512)
"""Sample counts at which to search, each time with an effort in proportion."""
MOST_CAUSES = 32
MOST_ACTIONS = 32
FEW_CHANGES = 4


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """The policy was called in `state`, and took `action` there."""

    state: Array
    action: Any
    cause: int
    """The player that makes the difference, once the witnesses have changed."""
    witnesses: tuple[int, ...]
    changed: tuple[int, ...]
    """Indices of features, where the two above are of players."""
    possible: bool


@dataclass
class _Leads:
    """Parallel arrays of states in which the action differs."""

    state: Array
    action: Array
    cause: Array
    decisive: Array
    """Does the explained action return when the cause alone is put back?"""
    possible: Array

    def only(self, which: Array | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    def __add__(self, other: Self) -> Self:
        names = [field.name for field in fields(self)]
        return type(self)(
            *(np.concatenate([getattr(self, name), getattr(other, name)]) for name in names)
        )


class Search:
    """Keeps the best example so far for each cause and for each other action."""

    def __init__(self, experiment: Experiment, possible: Callable[[Array], Any] | None) -> None:
        self._experiment = experiment
        self._state = state = experiment.state
        self._chosen = experiment.reader.chosen
        self._is_possible = possible
        self._listed = [np.unique(np.array(f.values, state.dtype)) for f in experiment.features]
        spans = np.array([values[-1] - values[0] for values in self._listed], float)
        self._spans = np.where(spans > 0, spans, 1)
        none = np.zeros(0, np.intp)
        self._best = _Leads(np.zeros((0, len(state)), state.dtype), none, none, none > 0, none > 0)
        self._noticed = np.zeros((0, 5), np.intp)
        self._values_tried = 0
        self.examples: tuple[Counterfactual, ...] = ()

    def notice(self, draws: Draws, walk: Array, first_walk: int) -> None:
        """Remembers the steps at which walks turned to another action."""
        with_, without = draws.readings.action[draws.with_], draws.readings.action[draws.without]
        steps = np.stack([walk, draws.size, draws.player, without, with_], axis=1)
        turned = steps[(without != self._chosen) & (without != with_)]
        self._noticed = np.concatenate([self._noticed[self._noticed[:, 0] < first_walk], turned])

    def from_walks(self, sequence: WalkSequence, effort: int) -> Work[None]:
        walk, size, cause, action, with_ = self._noticed.T
        decisive = with_ == self._chosen
        order = np.lexsort((walk, size, ~decisive))
        # The earliest turns may all be impossible states, so some later ones are tried too.
        earliest = _leading(order, cause, action, decisive, each=1 + effort // 256)
        picked = np.union1d(earliest, np.argsort(walk, kind="stable")[:effort])
        walks, each = sequence.at(walk[picked]), np.arange(len(picked))
        states = walks.states(each, walks.made[each, size[picked] + 1])
        seeds = _Leads(
            states, action[picked], cause[picked], decisive[picked], self._possible(states)
        )
        seeds = self._select(seeds, each=1 + effort // 256).only(slice(1 + effort // 2))
        yield from self._improve(seeds, effort)

    def from_table(self, table: Table, readings: Readings, complete: bool) -> Work[None]:
        """A `complete` table has every mix of listed values, so nothing can be improved."""
        differing = np.flatnonzero(readings.action != self._chosen)
        block = max(1, BLOCK_NUMBERS // (len(self._state) * max(len(table.varied), 1)))
        leads = self._best
        for start in range(0, len(differing), block):
            index = differing[start : start + block]
            states = table.states(index)
            possible, action = self._possible(states), readings.action[index]
            for player in table.varied:
                with_ = table.reverted(index, player)
                decisive = readings.action[with_] == self._chosen
                found = _Leads(states, action, np.full(len(index), player), decisive, possible)
                leads += found.only(with_ != index)
            leads = self._select(leads)
            yield
        yield from self._publish(leads) if complete else self._improve(leads, SEARCH_AT[-1])

    def _improve(self, seeds: _Leads, effort: int) -> Work[None]:
        leads = self._best
        if self._values_tried < max(map(len, self._listed)):
            leads += yield from self._single_changes(effort // 2)
        if len(seeds.cause):
            seeds = self._select((yield from self._shrink(seeds)))
            leads += yield from self._move_nearer(seeds, effort // 2)
        yield from self._publish(self._select(leads))
        self._values_tried = effort // 2

    def _single_changes(self, most_values: int) -> Work[_Leads]:
        players = self._experiment.players
        tried = [_thinned(self._listed[column], most_values) for column in players.free]
        columns = np.repeat(players.free, [len(values) for values in tried])
        values = np.concatenate(tried)
        leads = self._best
        block = max(1, BLOCK_NUMBERS // len(self._state))
        for start in range(0, len(values), block):
            column = columns[start : start + block]
            states = np.tile(self._state, (len(column), 1))
            states[np.arange(len(column)), column] = values[start : start + block]
            action = (yield from self._experiment.read_rows(states)).action
            hit = action != self._chosen
            cause, states = players.owner[column[hit]], states[hit]
            found = _Leads(states, action[hit], cause, hit[hit], self._possible(states))
            leads = self._select(leads + found)
        return leads

    def _shrink(self, leads: _Leads) -> Work[_Leads]:
        """Puts changed features back: many at a time at first, then singly until none will go."""
        stretch = max(1, int((leads.state != self._state).sum(axis=1).max()) // 8)
        active = np.arange(len(leads.cause))
        while len(active):
            changed = leads.state != self._state
            nth = np.where(changed, np.cumsum(changed, axis=1) - 1, -1) // stretch
            for turn in range(nth[active].max() + 1):
                lead = active[(nth[active] == turn).any(axis=1)]
                trials = np.where(nth[lead] == turn, self._state, leads.state[lead])
                yield from self._adopt(leads, lead, trials)
            if stretch == 1:
                active = np.flatnonzero(((leads.state != self._state) != changed).any(axis=1))
            stretch = max(1, stretch // 4)
        return leads

    def _move_nearer(self, leads: _Leads, most_values: int) -> Work[_Leads]:
        """Moves each of a few changed features to the nearest listed value that still works."""
        changed = leads.state != self._state
        few = np.flatnonzero(changed.sum(axis=1) <= FEW_CHANGES)
        for turn in range(FEW_CHANGES):
            owners, trials = [], []
            for lead in few[changed[few].sum(axis=1) > turn]:
                column = np.flatnonzero(changed[lead])[turn]
                values = _thinned(self._listed[column], most_values)
                gaps = abs(values - self._state[column])
                nearer = gaps < abs(leads.state[lead, column] - self._state[column])
                tried = values if not leads.possible[lead] else values[nearer]
                rows = np.tile(leads.state[lead], (len(tried), 1))
                rows[:, column] = tried
                owners.append(np.full(len(rows), lead))
                trials.append(rows)
            if trials:
                yield from self._adopt(leads, np.concatenate(owners), np.concatenate(trials))
        return leads

    def _adopt(self, leads: _Leads, lead: Array, trials: Array) -> Work[None]:
        """Replaces each lead by the best of its trials that shows as much as it does."""
        of_cause = self._experiment.players.owner == leads.cause[lead, None]
        undone = np.where(of_cause, self._state, trials)
        readings = yield from self._experiment.read_rows(np.concatenate([trials, undone]))
        action, with_ = np.split(readings.action, 2)
        decisive, possible = with_ == self._chosen, self._possible(trials)
        works = (action == leads.action[lead]) & (with_ != action)
        works &= (decisive >= leads.decisive[lead]) & (possible >= leads.possible[lead])
        order = np.lexsort((self._distance(trials), ~possible))
        order = order[works[order]]
        best = order[np.unique(lead[order], return_index=True)[1]]
        leads.state[lead[best]] = trials[best]
        leads.decisive[lead[best]], leads.possible[lead[best]] = decisive[best], possible[best]

    def _select(self, leads: _Leads, each: int = 1) -> _Leads:
        count = (leads.state != self._state).sum(axis=1)
        order = np.lexsort((~leads.decisive, self._distance(leads.state), count, ~leads.possible))
        return leads.only(_leading(order, leads.cause, leads.action, leads.decisive, each))

    def _distance(self, states: Array) -> Array:
        distance: Array = np.round((abs(states - self._state) / self._spans).sum(axis=1), 9)
        return distance

    def _possible(self, states: Array) -> Array:
        if self._is_possible is None or not len(states):
            return np.ones(len(states), bool)
        try:
            return np.array(self._is_possible(states.copy()), bool).reshape(len(states))
        except Exception as error:
            raise ButforError(
                f"possible failed with {in_plain_words(error).rstrip('.')}; it must return True "
                "or False for each row of an array."
            ) from error

    def _publish(self, leads: _Leads) -> Work[None]:
        experiment = self._experiment
        actions = leads.action.tolist()
        if not isinstance(experiment.reader, Discrete):
            actions = list((yield from experiment.read_rows(leads.state)).detail)
        examples = []
        for state, action, cause, possible in zip(
            leads.state.astype(float), actions, leads.cause.tolist(), leads.possible, strict=True
        ):
            changed = np.flatnonzero(state != self._state)
            witnesses = tuple(sorted(set(experiment.players.owner[changed].tolist()) - {cause}))
            examples.append(
                Counterfactual(
                    state, action, cause, witnesses, tuple(changed.tolist()), bool(possible)
                )
            )
        self._best, self.examples = leads, tuple(examples)


def _leading(order: Array, cause: Array, action: Array, decisive: Array, each: int = 1) -> Array:
    """Those of `order` that are among the first for their cause, or for their action."""
    wanted = np.zeros(len(order), bool)
    for group, eligible, most in (
        (cause, order[decisive[order]], MOST_CAUSES),
        (action, order, MOST_ACTIONS),
    ):
        for _ in range(each):
            firsts = np.sort(np.unique(group[eligible], return_index=True)[1])[:most]
            wanted[eligible[firsts]] = True
            eligible = np.delete(eligible, firsts)
    picked: Array = order[wanted[order]]
    return picked


def _thinned(values: Array, most: int) -> Array:
    if len(values) <= most:
        return values
    thinned: Array = values[np.linspace(0, len(values) - 1, most).round().astype(int)]
    return thinned
