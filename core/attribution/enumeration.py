"""Exact scores: run the policy once in every state that a draw can reach, and weight the results.

The states form a table with one axis for the background's source and one for each player. On a
player's axis, place 0 is its present value and the rest are its other choices. A witness that is
replaced by its present value is *idle*: it changes no state, and only affects the weights.
"""

import math

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.experiment import BLOCK_NUMBERS, Draws, Experiment
from butfor.core.attribution.outputs import Discrete, Readings
from butfor.core.attribution.policy import Pausable
from butfor.core.attribution.resp import Pooling
from butfor.core.attribution.tally import Estimates, Tally
from butfor.core.errors import ButforError

CHEAP_STATES = 20_000
CHEAP_LISTED_STATES = 10_000
CHEAP_COUPLING = 5 * 10**8  # entries of joint distributions
MOST_STATES = 2**21
MOST_DETAILS = 2**24
MOST_PLAYERS = 1000  # binomial coefficients overflow soon after


def should_enumerate(experiment: Experiment, exact: bool | None) -> bool:
    if exact is not None and not exact:
        return False
    background, reader = experiment.background, experiment.reader
    players, actions = len(experiment.players), len(experiment.policy.at_state)
    listed = background.sources * math.prod(background.choices)
    states = listed if listed > MOST_STATES else Table(experiment).size
    most = min(MOST_STATES, MOST_DETAILS // max(len(experiment.present.detail), 1))
    fits = states <= most and players <= MOST_PLAYERS
    if exact and not fits:
        size = f"{states:,}" if states < 10**12 else f"about 1e{math.log10(states):.0f}"
        raise ButforError(
            f"exact=True would enumerate {size} states of {players:,} features, and the limit is "
            f"{most:,} states of {MOST_PLAYERS:,}; leave it out to sample, or group or fix some."
        )
    stochastic = isinstance(reader, Discrete) and reader.stochastic
    if stochastic and not exact and states * players * actions**2 > CHEAP_COUPLING:
        return False
    few_listed = background.sources == 1 and 1 < listed <= CHEAP_LISTED_STATES
    return fits and (bool(exact) or states <= CHEAP_STATES or few_listed)


class Table:
    """Numbers the reachable states. Each player's place is one digit of a state's index."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        background = experiment.background
        self._others: list[Array] = []
        """For each player, the choices that lie along its axis after the present value."""
        for player, members in enumerate(experiment.players.members):
            choices = np.arange(background.choices[player])
            if background.sources == 1:
                values = background.values(player, np.zeros_like(choices), choices)
                choices = choices[(values != experiment.state[list(members)]).any(axis=1)]
            self._others.append(choices)
        self.lengths = [len(others) + 1 for others in self._others]
        self.varied = [player for player, length in enumerate(self.lengths) if length > 1]
        self._per_source = math.prod(self.lengths)
        self.size = background.sources * self._per_source

    def stride(self, player: int) -> int:
        return math.prod(self.lengths[:player])

    def place(self, index: Array, player: int) -> Array:
        place: Array = index // self.stride(player) % self.lengths[player]
        return place

    def reverted(self, index: Array, player: int) -> Array:
        """The same states with the player back at its present value."""
        reverted: Array = index - self.place(index, player) * self.stride(player)
        return reverted

    def states(self, index: Array) -> Array:
        experiment = self._experiment
        rows = np.tile(experiment.state, (len(index), 1))
        for player in self.varied:
            place = self.place(index, player)
            changed = np.flatnonzero(place)
            rows[changed[:, None], np.array(experiment.players.members[player])] = (
                experiment.background.values(
                    player,
                    index[changed] // self._per_source,
                    self._others[player][place[changed] - 1],
                )
            )
        return rows

    def read(self) -> Pausable[Readings]:
        return self._experiment.read(
            self.size, lambda part: self.states(np.arange(part.start, part.stop))
        )

    def least_keep(self, keep: Array) -> Pausable[Array]:
        """For each state, the least `keep` over all the subsets of its changes."""
        least = keep.copy()
        for player in self.varied:
            along = least.reshape(-1, self.lengths[player], self.stride(player))
            np.minimum(along, along[:, :1].copy(), out=along)
            yield
        return least


def enumerate_draws(
    experiment: Experiment, table: Table, readings: Readings
) -> Pausable[Estimates]:
    tally = Tally(experiment, sampled=False)
    strict = "resp-uc" in experiment.methods
    least_keep = (yield from table.least_keep(readings.keep)) if strict else None
    weights = _Weights(experiment, table)
    block = max(1, BLOCK_NUMBERS // max(4, len(readings.detail)))
    for player in range(len(experiment.players)):
        weight, share = yield from weights.of_witness_sets(player)
        for start in range(0, table.size, block):
            without = np.arange(start, min(start + block, table.size))
            with_ = table.reverted(without, player)
            changed = weights.changed_set(with_)
            own = weights.own_chance(player, with_ == without)
            sizes = np.bitwise_count(changed).astype(np.intp)
            players = np.full(len(without), player)
            draws = Draws(readings, with_, without, players, sizes, own * weight[changed])
            differs = experiment.differ(readings, with_, without)
            moved = draws.only(differs)
            held = None if least_keep is None else least_keep[moved.with_]
            yield from tally.add(draws, differs, moved, (own * share[changed])[differs], held)
            yield
    return tally.estimates(None)


class _Weights:
    """The probability of each draw, given the set of its witnesses that really changed."""

    def __init__(self, experiment: Experiment, table: Table) -> None:
        self._table = table
        self._variant = experiment.variant
        self._sources = experiment.background.sources
        self._choices = np.array(experiment.background.choices, float)
        self._present = self._choices + 1 - np.array(table.lengths)
        """How many of each player's choices equal its present value."""
        self._pooling = Pooling(experiment.background.choices) if self._variant.pooled else None
        self._sets = np.zeros(1, np.int32)
        for bit, player in enumerate(table.varied):
            changed = np.tile(self._sets | 1 << bit, table.lengths[player] - 1)
            self._sets = np.concatenate([self._sets, changed])

    def changed_set(self, index: Array) -> Array:
        """A bit mask for each state, with a bit set for each player not at its present value."""
        return self._sets.take(index % len(self._sets))

    def own_chance(self, player: int, at_present: Array) -> Array:
        count = np.where(at_present, self._present[player], 1)
        chance: Array = count / (self._choices[player] * self._sources)
        return chance

    def of_witness_sets(self, player: int) -> Pausable[tuple[Array, Array]]:
        """For each changed set, the probability of one assignment, and its MeanRESP weight."""
        players = len(self._choices)
        sizes = np.arange(players)
        per_set = np.array([1 / (players * math.comb(players - 1, size)) for size in sizes])
        per_size = per_set / (1 + sizes) * (sizes <= self._variant.largest_size(players))
        chance = 1 / self._choices
        weight = self._sum_over_sizes(player, per_set, chance, self._present * chance)
        yield
        if self._pooling:
            per_size *= np.exp(-self._pooling.log_mean(player, sizes))
            chance = np.ones(players)
        # A smallest witness set has no idle witness.
        idle = self._present * chance * (not self._variant.smallest_only)
        return weight, self._sum_over_sizes(player, per_size, chance, idle)

    def _sum_over_sizes(self, player: int, per_size: Array, changed: Array, idle: Array) -> Array:
        """For each set of changed players, sum `per_size` over the witness sets that can give it.

        A witness is *idle* if its replacement happens to equal its present value.
        This is dynamic programming over the other players. Each is a changed witness, an idle
        witness or no witness, and the first two count towards the size.
        """
        sums = np.append(per_size, 0)[None]  # [changed set so far, witnesses still to come]
        unvaried = [other for other, length in enumerate(self._table.lengths) if length == 1]
        for other in unvaried + self._table.varied:
            outside, witness = sums[:, :-1], sums[:, 1:] * (other != player)
            sums = outside + idle[other] * witness
            if self._table.lengths[other] > 1:
                sums = np.concatenate([sums, changed[other] * witness])
        return sums[:, 0]
