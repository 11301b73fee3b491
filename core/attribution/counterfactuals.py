"""But-for examples: concrete states in which the policy acts differently.

The search starts from draws that changed the action. It undoes every change that is not needed, and
then moves the remaining ones as near to the explained state as it can.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.enumeration import Table
from butfor.core.attribution.experiment import BLOCK_NUMBERS, Draws, Experiment
from butfor.core.attribution.outputs import Discrete, Readings
from butfor.core.attribution.policy import Pausable
from butfor.core.attribution.walks import WalkSequence
from butfor.core.errors import ButforError, in_plain_words

SEARCH_AT = (4, 64, 512)
"""The sample counts at which to search. The count is also the effort that the search makes."""
MOST_CAUSES = 32
MOST_ACTIONS = 32
FEW_CHANGES = 4


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """A state in which the policy was seen to take a different action."""

    state: Array
    action: Any
    cause: int
    """The player that makes the difference, once the witnesses have changed."""
    witnesses: tuple[int, ...]
    changed: tuple[int, ...]
    """The changed features. `cause` and `witnesses` are indices of players instead."""
    possible: bool


@dataclass
class _Candidates:
    """Parallel arrays of states in which the action differs."""

    state: Array
    action: Array
    cause: Array
    decisive: Array
    """Whether the explained action returns when only the cause is put back."""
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
        self._best = _Candidates(state[None][:0], none, none, none > 0, none > 0)
        self._noticed = np.zeros((0, 5), np.intp)
        self._values_tried = 0
        self.examples: tuple[Counterfactual, ...] = ()

    def notice(self, draws: Draws, walk: Array, first_walk: int) -> None:
        """Remember the steps at which walks switched to another action."""
        with_, without = draws.readings.action[draws.with_], draws.readings.action[draws.without]
        steps = np.stack([walk, draws.size, draws.player, without, with_], axis=1)
        turned = steps[(without != self._chosen) & (without != with_)]
        self._noticed = np.concatenate([self._noticed[self._noticed[:, 0] < first_walk], turned])

    def from_walks(self, sequence: WalkSequence, effort: int) -> Pausable[None]:
        """Search from the switches noticed so far. `effort` bounds how many are followed up."""
        walk, size, cause, action, with_ = self._noticed.T
        decisive = with_ == self._chosen
        order = np.lexsort((walk, size, ~decisive))
        # The switches with fewest witnesses may all be impossible states, so try others too.
        earliest = _leading(order, cause, action, decisive, each=1 + effort // 256)
        picked = np.union1d(earliest, np.argsort(walk, kind="stable")[:effort])
        walks, each = sequence.at(walk[picked]), np.arange(len(picked))
        states = walks.states(each, walks.made[each, size[picked] + 1])
        seeds = _Candidates(
            states, action[picked], cause[picked], decisive[picked], self._possible(states)
        )
        seeds = self._select(seeds, each=1 + effort // 256).only(slice(1 + effort // 2))
        yield from self._improve(seeds, effort)

    def from_table(self, table: Table, readings: Readings, complete: bool) -> Pausable[None]:
        """Pick from enumerated states. If `complete`, they are all there is, so skip the search."""
        differing = np.flatnonzero(readings.action != self._chosen)
        block = max(1, BLOCK_NUMBERS // (len(self._state) * max(len(table.varied), 1)))
        found = self._best
        for start in range(0, len(differing), block):
            index = differing[start : start + block]
            states = table.states(index)
            possible, action = self._possible(states), readings.action[index]
            for player in table.varied:
                with_ = table.reverted(index, player)
                decisive = readings.action[with_] == self._chosen
                new = _Candidates(states, action, np.full(len(index), player), decisive, possible)
                found += new.only(with_ != index)
            found = self._select(found)
            yield
        yield from self._publish(found) if complete else self._improve(found, SEARCH_AT[-1])

    def _improve(self, seeds: _Candidates, effort: int) -> Pausable[None]:
        found = self._best
        if self._values_tried < max(map(len, self._listed)):
            found += yield from self._single_changes(effort // 2)
        if len(seeds.cause):
            seeds = self._select((yield from self._shrink(seeds)))
            found += yield from self._move_nearer(seeds, effort // 2)
        yield from self._publish(self._select(found))
        self._values_tried = effort // 2

    def _single_changes(self, most_values: int) -> Pausable[_Candidates]:
        players = self._experiment.players
        tried = [_thinned(self._listed[column], most_values) for column in players.free]
        columns = np.repeat(players.free, [len(values) for values in tried])
        values = np.concatenate(tried)
        found = self._best
        block = max(1, BLOCK_NUMBERS // len(self._state))
        for start in range(0, len(values), block):
            column = columns[start : start + block]
            states = np.tile(self._state, (len(column), 1))
            states[np.arange(len(column)), column] = values[start : start + block]
            action = (yield from self._experiment.read_rows(states)).action
            hit = action != self._chosen
            cause, states = players.owner[column[hit]], states[hit]
            new = _Candidates(states, action[hit], cause, hit[hit], self._possible(states))
            found = self._select(found + new)
        return found

    def _shrink(self, found: _Candidates) -> Pausable[_Candidates]:
        """Undo needless changes: many at a time at first, then one by one until all are needed."""
        stretch = max(1, int((found.state != self._state).sum(axis=1).max()) // 8)
        active = np.arange(len(found.cause))
        while len(active):
            changed = found.state != self._state
            nth = np.where(changed, np.cumsum(changed, axis=1) - 1, -1) // stretch
            for turn in range(nth[active].max() + 1):
                which = active[(nth[active] == turn).any(axis=1)]
                trials = np.where(nth[which] == turn, self._state, found.state[which])
                yield from self._adopt(found, which, trials)
            if stretch == 1:
                active = np.flatnonzero(((found.state != self._state) != changed).any(axis=1))
            stretch = max(1, stretch // 4)
        return found

    def _move_nearer(self, found: _Candidates, most_values: int) -> Pausable[_Candidates]:
        """Where few features changed, move each to the nearest listed value that still works."""
        changed = found.state != self._state
        few = np.flatnonzero(changed.sum(axis=1) <= FEW_CHANGES)
        for turn in range(FEW_CHANGES):
            owners, trials = [], []
            for which in few[changed[few].sum(axis=1) > turn]:
                column = np.flatnonzero(changed[which])[turn]
                values = _thinned(self._listed[column], most_values)
                gaps = abs(values - self._state[column])
                nearer = gaps < abs(found.state[which, column] - self._state[column])
                tried = values if not found.possible[which] else values[nearer]
                rows = np.tile(found.state[which], (len(tried), 1))
                rows[:, column] = tried
                owners.append(np.full(len(rows), which))
                trials.append(rows)
            if trials:
                yield from self._adopt(found, np.concatenate(owners), np.concatenate(trials))
        return found

    def _adopt(self, found: _Candidates, which: Array, trials: Array) -> Pausable[None]:
        """Move each candidate to the nearest trial state that is still as good an example."""
        of_cause = self._experiment.players.owner == found.cause[which, None]
        undone = np.where(of_cause, self._state, trials)
        readings = yield from self._experiment.read_rows(np.concatenate([trials, undone]))
        action, with_ = np.split(readings.action, 2)
        decisive, possible = with_ == self._chosen, self._possible(trials)
        works = (action == found.action[which]) & (with_ != action)
        works &= (decisive >= found.decisive[which]) & (possible >= found.possible[which])
        order = np.lexsort((self._distance(trials), ~possible))
        order = order[works[order]]
        best = order[np.unique(which[order], return_index=True)[1]]
        found.state[which[best]] = trials[best]
        found.decisive[which[best]], found.possible[which[best]] = decisive[best], possible[best]

    def _select(self, found: _Candidates, each: int = 1) -> _Candidates:
        """Keep the best for each cause and action: possible first, then fewest changes, nearest."""
        count = (found.state != self._state).sum(axis=1)
        order = np.lexsort((~found.decisive, self._distance(found.state), count, ~found.possible))
        return found.only(_leading(order, found.cause, found.action, found.decisive, each))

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

    def _publish(self, found: _Candidates) -> Pausable[None]:
        experiment = self._experiment
        actions = found.action.tolist()
        if actions and not isinstance(experiment.reader, Discrete):
            outputs = yield from experiment.policy.outputs(found.state.copy())
            actions = list(map(experiment.reader.action, outputs))
        examples = []
        for state, action, cause, ok in zip(
            found.state.astype(float), actions, found.cause.tolist(), found.possible, strict=True
        ):
            changed = np.flatnonzero(state != self._state)
            witnesses = tuple(sorted(set(experiment.players.owner[changed].tolist()) - {cause}))
            columns = tuple(changed.tolist())
            examples.append(Counterfactual(state, action, cause, witnesses, columns, bool(ok)))
        self._best, self.examples = found, tuple(examples)


def _leading(order: Array, cause: Array, action: Array, decisive: Array, each: int = 1) -> Array:
    """Filter `order` down to the first `each` entries for every cause and for every action."""
    wanted = np.zeros(len(order), bool)
    for group, eligible, most in (
        (cause, order[decisive[order]], MOST_CAUSES),
        (action, order, MOST_ACTIONS),
    ):
        for _ in range(each):
            firsts = np.sort(np.unique(group[eligible], return_index=True)[1])[:most]
            wanted[eligible[firsts]] = True
            eligible = np.delete(eligible, firsts)
    return order.compress(wanted[order])


def _thinned(values: Array, most: int) -> Array:
    """At most `most` of the values, evenly spaced."""
    return values.take(np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int))
