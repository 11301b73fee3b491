"""Is one input so large that the network cannot hear the others?"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from butfor.core.analysis.diagnosis import evidence
from butfor.core.analysis.diagnosis.findings import Finding, number_text
from butfor.core.analysis.diagnosis.lab import Lab
from butfor.core.analysis.diagnosis.learner import plays_well
from butfor.core.analysis.diagnosis.runs import NotChecked, gain, mean_of
from butfor.core.arrays import Array
from butfor.core.environments import spaces

KIND, QUESTION = "input-scale", "whether one input is so large that it drowns the others"
_LARGE, _MOST_ROWS = 15, 600


def look(lab: Lab) -> Iterator[Finding]:
    agent, world = lab.setup.agent, lab.world
    rows = np.array([row for run in lab.agents_runs + lab.random_runs for row in run.rows])
    if agent.normalized or world.byte_rows or not len(rows):
        return
    rows = lab.random.permutation(rows[np.isfinite(rows).all(axis=1)])[:_MOST_ROWS]
    leaves = spaces.leaves(world.env.observation_space)
    as_given = np.hstack([np.full(spaces.width(one), hasattr(one, "low")) for _, one in leaves])
    sizes = np.sqrt((rows**2).mean(axis=0)) * as_given  # Discrete inputs arrive one-hot
    loud = [int(n) for n in np.argsort(-sizes) if sizes[n] > _LARGE]
    if not loud:
        return
    # A smaller one, such as a price beside a balance, may saturate the layer by itself.
    largest = [n for n in loud if sizes[n] > sizes.max() / 30]
    tried = [largest, loud] if loud != largest and len(loud) < len(sizes) else [largest]
    yield from islice((one for large in tried for one in _drowning(lab, rows, large)), 1)


def _drowning(lab: Lab, rows: Array, large: list[int]) -> Iterator[Finding]:
    agent = lab.setup.agent
    names = lab.feature(large[0])
    size = f"`{names[0]}` runs from {number_text(rows[:, large[0]].min())} to "
    size += number_text(rows[:, large[0]].max())
    if not (lab.has_agent and agent.first_layer):
        raise NotChecked(f"{size}, which may be too large, but there is no network to look into.")
    quiet = rows.copy()
    quiet[:, large] = 0
    sums, rest = agent.first_layer(rows), agent.first_layer(quiet)
    saturated = float((abs(sums) > 2.5).mean()) if agent.first_layer.activation == "tanh" else 0
    loudness = abs(sums - rest).mean() / (rest.std(axis=0).mean() + 1e-12)
    if (saturated < 0.5 and loudness < 10) or plays_well(lab, lab.agents_runs):
        return
    others = [n for n in range(rows.shape[1]) if n not in large and rows[:, n].std()]
    proof = f"{size}. " + (
        f"That saturates {saturated:.0%} of the first layer."
        if saturated >= 0.5
        else f"In the first layer it weighs {number_text(loudness)} times what the others do."
    )
    if others:
        now, then = (_moved(lab, some, others) for some in (rows, quiet))
        if saturated >= 0.5 and then.mean() <= 2 * now.mean():
            return
        proof += (
            f" Swapping all the other inputs moves the network's output by {mean_of(list(now))}, "
            f"and by {mean_of(list(then))} with {'it' if len(large) < 2 else 'the large ones'} "
            "held at 0."
        )
    if lab.best_known:
        more = gain(lab.best_known, lab.agents_runs)
        proof += f" A quick learner that scales its inputs earns {more} more." * more.clear
    mean, spread = rows[:, large[0]].mean(), rows[:, large[0]].std() or 1
    also = ", ".join(f"`{lab.feature(column)[0]}`" for column in large[1:4])
    yield Finding(
        KIND,
        f"The input `{names[0]}` is so large that it drowns the others.",
        proof,
        f"Scale it to about ±1, as in `(x - {float(f'{mean:.3g}'):g}) / {float(f'{spread:.3g}'):g}`"
        + f", and likewise {also}" * bool(also)
        + ". Or train behind VecNormalize. Then train again.",
        tuple(name for column in large[:4] for name in lab.feature(column)),
        tuple(lab.seeds),
        evidence.alone(lab.agents_runs[0].link("the agent")),
        rank=40,
    )


def _moved(lab: Lab, rows: Array, columns: list[int]) -> Array:
    """For each row, how far the output moves when these columns come from another row."""
    swapped = rows.copy()
    swapped[:, columns] = np.roll(rows[:, columns], 1, axis=0)
    first, second = (
        np.nan_to_num(lab.setup.agent.scores(one), neginf=0) for one in (rows, swapped)
    )
    moved: Array = abs(first - second).mean(axis=1)
    return moved
