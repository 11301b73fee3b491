"""The networks, states and true scores that the attribution benchmarks share."""

import time
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from butfor.core.agents.networks import mlp
from butfor.core.arrays import Array
from butfor.core.attribution import METHODS, Feature, Result, explain

REFERENCE = Path(__file__).parents[1] / "tests" / "attribution" / "data" / "highway.npz"
LONG_RUNS = Path(__file__).with_name("attribution_long_runs.npz")
"""The scores that stand for the truth where there is no reference. Delete it to make them anew."""
TRUTH_SAMPLES = 2**16
MEASURED = "resp-oc", "shapley"


class Network:
    """A multilayer perceptron that keeps count of its own CPU time."""

    def __init__(self, layers: Sequence[tuple[Array, Array]], tanh: bool = False) -> None:
        self._layers = [(np.ascontiguousarray(w, np.float32), b.astype("f4")) for w, b in layers]
        self._tanh = tanh
        self.seconds = 0.0

    def __call__(self, rows: Array) -> Array:
        started = time.process_time()
        values = rows.astype(np.float32, copy=False)
        for depth, (weights, bias) in enumerate(self._layers):
            if depth:
                np.tanh(values, out=values) if self._tanh else np.maximum(values, 0, out=values)
            values = values @ weights
            values += bias
        self.seconds += time.process_time() - started
        return values

    def rebuilt(self) -> mlp.Network:
        """The same network, as butfor runs one that it has read from an agent's file."""
        activations = [mlp.tanh if self._tanh else mlp.relu] * (len(self._layers) - 1) + [None]
        pairs = zip(self._layers, activations, strict=True)
        return mlp.Network([mlp.Layer(w.T, b, activation) for (w, b), activation in pairs])


def random_network(widths: Sequence[int], centre: Array, spread: Array) -> Network:
    """A tanh network on standardised inputs, a few of which matter much more than the rest."""
    rng = np.random.default_rng(0)
    layers = [(rng.normal(0, 1.5 / a**0.5, (a, b)), np.zeros(b)) for a, b in pairwise(widths)]
    emphasis = rng.lognormal(0, 1, widths[0])
    first = layers[0][0] * (emphasis / np.sqrt(np.mean(emphasis**2)) / spread)[:, None]
    return Network([(first, -centre @ first), *layers[1:]], tanh=True)


class Workload:
    """Ten Highway decisions: of the reference DQN, or of another network in other states."""

    def __init__(self, background: str = "uniform", network: str = "reference") -> None:
        self._data = data = dict(np.load(REFERENCE))
        self._columns, visited = data["columns"], data["visited"]
        domains = dict(zip(self._columns.tolist(), data["domains"], strict=True))
        self.features = [Feature(f"x{column}", domains.get(column, [1])) for column in range(25)]
        self.setting: dict[str, Any] = {
            "fixed": [column for column in range(25) if column not in domains],
            "background": visited if background == "visited" else None,
        }
        self._name = f"{background} {network}"
        if network == "reference":
            self.policy = Network([(data[f"w{i}"].T, data[f"b{i}"]) for i in range(3)])
            self.states = data["states"]
        else:
            spread = np.ones(25)
            spread[self._columns] = data["domains"].std(axis=1)
            self.policy = random_network([25, 128, 128, 128, 5], visited.mean(axis=0), spread)
            self.states = visited[50::100]
        self.rebuilt = self.policy.rebuilt()

    def explain(self, state: int, rebuilt: bool = False, **keywords: Any) -> Result:
        """Without but-for examples, which no peer gives."""
        keywords = self.setting | {"counterfactuals": False} | keywords
        policy = self.rebuilt if rebuilt else self.policy
        return explain(policy, self.states[state], self.features, **keywords)

    def truth(self, state: int) -> Mapping[str, Array]:
        """The reference values where there are any, and otherwise a long run."""
        if self._name == "uniform reference":
            return {method: self._data[method][state] for method in METHODS}
        stored = dict(np.load(LONG_RUNS)) if LONG_RUNS.exists() else {}
        if self._name not in stored:
            long_run = {"methods": MEASURED, "samples": TRUTH_SAMPLES, "seed": 10**6}
            runs = [self.explain(one, **long_run).scores for one in range(len(self.states))]
            stored[self._name] = np.array([[run[m] for m in MEASURED] for run in runs])
            np.savez(LONG_RUNS, **stored)
        return dict(zip(MEASURED, stored[self._name][state], strict=True))

    def inputs(self, state: int) -> Array:
        return self.states[state][self._columns]

    def keep(self, state: int) -> Callable[[Array], Array]:
        """The function whose Shapley values are wanted, of the 20 explained columns."""
        whole = self.states[state]
        action = self.policy(whole[None]).argmax()

        def keep(inputs: Array) -> Array:
            rows = np.tile(whole, (len(inputs), 1))
            rows[:, self._columns] = inputs
            # Long batches leave the cache, which would count against the peers.
            scores = [
                self.policy(rows[start : start + 1024]) for start in range(0, len(rows), 1024)
            ]
            return (np.concatenate(scores).argmax(axis=1) == action).astype(np.float32)

        return keep

    def replacements(self, count: int, seed: int) -> Array:
        """Background rows for a peer, using the values or visited states as evenly as can be."""
        rng = np.random.default_rng(seed)
        if self.setting["background"] is not None:
            visited = self._data["visited"][:, self._columns]
            return visited[np.resize(rng.permutation(len(visited)), count)]
        domains = rng.permuted(self._data["domains"].T, axis=0)
        return rng.permuted(domains[np.arange(count) % len(domains)], axis=0)


def report(
    name: str,
    value: float,
    unit: str,
    least: float = -np.inf,
    most: float = np.inf,
    goal: float | None = None,
) -> bool:
    met = least <= value <= most
    bounds = [
        f"{word} {end:g}" for word, end in (("least", least), ("most", most)) if np.isfinite(end)
    ]
    target = ", ".join(
        [*(f"at {bound}" for bound in bounds), *([f"goal {goal:g}"] if goal else [])]
    )
    print(f"{'met   ' if met else 'MISSED'} {name}: {value:.3g}{unit} ({target})", flush=True)
    return bool(met)
