"""Rules that override an agent, and the candidates that a group of failures suggests."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product, zip_longest

import numpy as np

from butfor.core.analysis.audit.conditions import Decisions, candidates, meets
from butfor.core.analysis.audit.findings import MOST_OVERRIDDEN, Clause
from butfor.core.analysis.audit.quantities import Quantities
from butfor.core.arrays import Array

_LENGTHENED, _ACTIONS, _MOST_SAID = 4, 3, 3

State = tuple[float, ...]


@dataclass(frozen=True)
class Rule:
    """Where all the `clauses` hold, take `action` in place of any of `replaced`."""

    clauses: tuple[Clause, ...]
    replaced: tuple[int, ...]
    action: int

    def applies(self, values: Array, chosen: Array) -> Array:
        applying: Array = meets(self.clauses, values) & np.isin(chosen, self.replaced)
        return applying

    def words(self, quantities: Quantities) -> str:
        name = quantities.domain.action_name
        replaced = " or ".join(map(name, self.replaced))
        when = quantities.all_words(self.clauses)
        return f"when {when}, choose {name(self.action)} instead of {replaced}"


@dataclass(frozen=True)
class Remedy:
    """Rules that are tried together, against one kind of failure. The first that applies wins."""

    rules: tuple[Rule, ...]
    kind: str = ""
    follows: bool = True
    """Whether it is about something in that kind's condition, if the kind has one."""

    def actions(self, values: Array, chosen: Array) -> Array:
        actions = chosen.copy()
        for rule in reversed(self.rules):
            actions[rule.applies(values, chosen)] = rule.action
        return actions

    def neighbours(self, factors: Sequence[float], quantities: Quantities) -> Iterator["Remedy"]:
        """Its first rule, with one threshold multiplied by one of these factors."""
        rule = self.rules[0]
        for (place, clause), factor in product(enumerate(rule.clauses), factors):
            if not quantities.counted[clause.quantity]:
                moved = replace(clause, value=float(f"{clause.value * factor:.2g}"))
                clauses = *rule.clauses[:place], moved, *rule.clauses[place + 1 :]
                yield replace(self, rules=(replace(rule, clauses=clauses),))

    def words(self, quantities: Quantities) -> str:
        said = "; ".join(rule.words(quantities) for rule in self.rules[:_MOST_SAID])
        more = len(self.rules) - _MOST_SAID
        return said + f"; and {more} more like those" * (more > 0) + "."


def corrections(quantities: Quantities, moves: Mapping[State, tuple[int, int]]) -> tuple[Rule, ...]:
    """Rules for exactly these states, given what it did in each and what it should have done.

    A feature is left out of a rule if the right action is the same with every value of it.
    """
    domain, rules, covered = quantities.domain, list[Rule](), set[State]()
    for state, (_, should) in moves.items():
        if state in covered:
            continue
        alike, kept = [state], list(range(len(state)))
        for place, feature in enumerate(domain.features):
            edits = ((*one[:place], v, *one[place + 1 :]) for one in alike for v in feature.values)
            wider = [edit for edit in edits if not domain.why_impossible(np.array(edit))]
            if all(edit in moves and moves[edit][1] == should for edit in wider) and kept[1:]:
                alike = wider
                kept.remove(place)
        clauses = tuple(Clause(place, "=", state[place]) for place in kept)
        rules.append(Rule(clauses, tuple(sorted({moves[one][0] for one in alike})), should))
        covered.update(alike)
    return tuple(rules)


def suggested(
    quantities: Quantities, mistakes: Decisions, should: Sequence[int], usual: Decisions
) -> list[Rule]:
    """Rules that would have caught many of the mistakes and change little else, likeliest first.

    That alone does not make a rule good: it may cause more failures than it avoids.
    """
    options = list(candidates(quantities, np.vstack([mistakes.values, usual.values])))
    ranked = []
    for action, _ in Counter(should).most_common(_ACTIONS):
        did = Counter(mistakes.chosen[mistakes.chosen != action].tolist()).most_common()
        for count in range(min(len(did), 3), 0, -1):
            replaced = tuple(sorted(other for other, _ in did[:count]))
            for most in (MOST_OVERRIDDEN, MOST_OVERRIDDEN / 2):
                ranked.append(_best(Rule((), replaced, action), options, mistakes, usual, most))
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*ranked)))))


def _best(
    bare: Rule, options: list[Clause], mistakes: Decisions, usual: Decisions, most: float
) -> list[Rule]:
    """The best thresholds for each quantity, and for pairs. Single clauses alternate with pairs."""

    def promise(rule: Rule) -> float:
        caught = rule.applies(mistakes.values, mistakes.chosen).mean()
        changed = rule.applies(usual.values, usual.chosen).mean()
        return float(caught - changed - 10 * max(0, changed - most)) if caught else -99

    def longer(*rules: Rule) -> list[Rule]:
        tried = (
            Rule((*rule.clauses, option), bare.replaced, bare.action)
            for rule in rules
            for option in options
            if all(option.quantity != clause.quantity for clause in rule.clauses)
        )
        best: dict[frozenset[int], Rule] = {}
        for rule in sorted(tried, key=promise, reverse=True):
            best.setdefault(frozenset(clause.quantity for clause in rule.clauses), rule)
        return list(best.values())

    singles = longer(bare)
    both = chain.from_iterable(zip_longest(singles, longer(*singles[:_LENGTHENED])))
    return [rule for rule in both if rule and promise(rule) > -99]
