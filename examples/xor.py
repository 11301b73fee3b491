"""XOR at (1, 1), against (0, 0): the Shapley values cancel, and the importance does not."""

import numpy as np
from numpy.typing import NDArray

import butfor


def xor(bits: NDArray[np.float64]) -> NDArray[np.float64]:
    """A score for each of the two answers, 0 and 1."""
    differ = bits[:, 0] != bits[:, 1]
    return np.stack([~differ, differ], axis=1).astype(float)


features = [butfor.Feature("left", [0, 1]), butfor.Feature("right", [0, 1])]
result = butfor.explain(xor, [1, 1], features, background=[0, 0])

print("bit    Shapley  importance  turns 0 into 1  turns 1 into 0")
for bit, name in enumerate(result.names):
    shapley, importance = result.scores["shapley"][bit], result.scores["distributional"][bit]
    up, down = result.why_not(0, chosen=1)[bit], result.why_not(1, chosen=0)[bit]
    print(f"{name:5}  {shapley:7.2f}  {importance:10.2f}  {up:14.2f}  {down:14.2f}")
