"""Small policies and the reference workloads."""

import json
from pathlib import Path

import numpy as np

from butfor.core.attribution import Feature

DATA = Path(__file__).parent / "data"
EXACT = json.loads((DATA / "exact.json").read_text())
HIGHWAY = dict(np.load(DATA / "highway.npz"))


def grid(*sizes):
    return [Feature(f"f{index}", range(size)) for index, size in enumerate(sizes)]


def lookup(table, lowest=0):
    return lambda rows: table[tuple((rows - lowest).astype(int).T)]


def random_policy(seed, sizes, outputs=3):
    return lookup(np.random.default_rng(seed).normal(size=(*sizes, outputs)))


def rule(condition):
    """Action 1 where the condition on the columns holds, and else action 0."""
    return lambda rows: np.eye(2)[np.asarray(condition(*rows.T), bool).astype(int)]


def reference(entry):
    features = [Feature(name, values) for name, values in entry["features"].items()]
    rows = np.eye(entry["actions"])[entry["table"]] if "table" in entry else entry["logits"]
    table = np.reshape(rows, [*(len(feature.values) for feature in features), -1])
    return lookup(table, [feature.values[0] for feature in features]), features


def highway_policy(rows):
    """The reference network, on the 20 explained columns."""
    values = np.ones((len(rows), 25), np.float32)
    values[:, HIGHWAY["columns"]] = rows
    for layer in range(3):
        values = np.maximum(values, 0) if layer else values
        values = values @ HIGHWAY[f"w{layer}"].T + HIGHWAY[f"b{layer}"]
    return values


HIGHWAY_FEATURES = [Feature(f"x{i}", values) for i, values in enumerate(HIGHWAY["domains"])]
HIGHWAY_STATES = HIGHWAY["states"][:, HIGHWAY["columns"]]
