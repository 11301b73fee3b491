"""The scores straight from their definitions, sharing no code with the engine."""

import math
from functools import cache
from itertools import combinations, product

import numpy as np


def brute_force(
    policy,
    state,
    features,
    members,
    *,
    background=None,
    max_witness=None,
    smallest_only=False,
    normalize=True,
    pooled=False,
    output="scores",
    action_range=None,
    sharpness=None,
):
    n = len(members)
    out = cache(lambda s: np.atleast_1d(policy(np.array([s], float))[0]))
    here = out(tuple(state))
    span = action_range[1] - action_range[0] if action_range else 1

    @cache
    def keep(s):
        if output == "real":
            return out(s)[0]
        if output == "continuous":
            return math.exp(-sharpness * np.linalg.norm((out(s) - here) / span))
        return float(out(s).argmax() == here.argmax())

    def replaced(players, z):
        columns = {column for player in players for column in members[player]}
        return tuple(z[j] if j in columns else state[j] for j in range(len(state)))

    def assignments(players):
        return math.prod(len(features[j].values) for p in players for j in members[p])

    rows = product(*(f.values for f in features)) if background is None else background
    rows = [tuple(row) for row in rows]
    scores = {name: np.zeros(n) for name in ("resp-oc", "resp-uc", "shapley", "distributional")}
    transitions = np.zeros((n, len(here), len(here)))
    for i in range(n):
        by_size = {"resp-oc": np.zeros(n), "resp-uc": np.zeros(n)}
        for b in range(n):
            sets = list(combinations(set(range(n)) - {i}, b))
            counts = [assignments(witnesses) if pooled else 1 for witnesses in sets]
            for (witnesses, count), z in product(zip(sets, counts, strict=True), rows):
                with_, without = replaced(witnesses, z), replaced((*witnesses, i), z)
                lost = keep(with_) - keep(without)
                chance = 1 / (n * len(sets) * len(rows))
                scores["shapley"][i] += chance * lost
                if output == "scores":
                    s, r = out(without).argmax(), out(with_).argmax()
                    transitions[i, s, r] += chance
                    scores["distributional"][i] += chance * (s != r)
                else:
                    moved = np.linalg.norm((out(with_) - out(without)) / span)
                    scores["distributional"][i] += chance * moved
                if lost > 0:
                    subsets = [c for k in range(b + 1) for c in combinations(witnesses, k)]
                    share = lost / (1 + b) * count / sum(counts) / len(rows)
                    by_size["resp-oc"][b] += share * keep(with_)
                    by_size["resp-uc"][b] += share * min(keep(replaced(c, z)) for c in subsets)
        for method, means in by_size.items():
            means = means[: None if max_witness is None else max_witness + 1]
            score = next(iter(means[means > 0]), 0) if smallest_only else means.mean()
            scores[method][i] = score * (1 if normalize else assignments([i]))
    return scores, transitions
