"""Are the things real causes? Explain agents that watch one thing, and see if it comes first."""

from itertools import islice

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import METHODS
from butfor.core.rollout.request import Request
from butfor.core.study.jobs import Job, Part, Parts, Settings
from butfor.core.study.picture_subjects import (
    by_thing,
    canvas_of,
    explained,
    has_atari,
    played,
    started,
)
from butfor.core.study.sections import Row, Section, Table, share
from butfor.core.study.watchers import WATCHERS

FILES = (TABLE,) = ("watched-things.csv",)


def rank_things(study: Settings, world: str, thing: str) -> Part:
    """Return, for each state, whether the thing is "first" by each method and outlined "alone",
    how many things are "ignored", and how many of those are "blamed" by any method."""
    watcher = WATCHERS[world, thing]
    setup, simulator = started(Request.of(watcher.spec, watcher.act))
    shape = simulator.world.env.observation_space.shape
    assert shape
    watching = (
        (step, watched)
        for step, _ in played(study, setup, simulator, watcher.chance, thing)
        if _fits(watched := watcher.watched(step.observation.reshape(1, *shape))[0], watcher.extent)
    )
    found: dict[str, list[object]] = {"first": [], "alone": [], "ignored": [], "blamed": []}
    for step, watched in islice(watching, study.picture_states):
        canvas, result = canvas_of(setup, step), explained(study, setup, step)
        owners = canvas.owners[0][-1]
        read = np.bincount(owners[watched], minlength=len(canvas.things) + 1)[1:]
        scores = np.array([by_thing(result, canvas, method) for method in METHODS])
        own, rivals = scores[:, read.argmax()], np.delete(scores, read.argmax(), axis=1)
        named = world != "Pong" or canvas.things[read.argmax()].name == thing
        found["first"].append((read.any() and named) & (own > rivals.max(axis=1, initial=0)))
        found["alone"].append(read.any() and _fits(owners == read.argmax() + 1, watcher.extent))
        found["ignored"].append((read == 0).sum())
        found["blamed"].append(scores[:, read == 0].any(axis=0).sum())
    return {key: np.array(values) for key, values in found.items()}


def _fits(mask: Array, extent: tuple[int, int]) -> bool:
    """Whether there are pixels, and no farther apart than those of one thing."""
    return bool(mask.any() and (np.ptp(np.argwhere(mask), axis=0) < extent).all())


def jobs(study: Settings) -> list[Job]:
    return [Job(rank_things, key) for key in WATCHERS if key[0] != "Pong" or has_atari()]


def section(study: Settings, parts: Parts) -> Section:
    rows: list[Row] = []
    for job in jobs(study):
        part, (world, thing) = parts[job], job.arguments
        firsts = zip(METHODS, part["first"].T, strict=True)
        rows.append(
            {"environment": world, "watches": thing, "states": len(part["first"])}
            | {f"first by {method}": share(first) for method, first in firsts}
            | {
                "outlined alone": share(part["alone"]),
                "ignored things": int(part["ignored"].sum()),
                "of those, not exactly 0": int(part["blamed"].sum()),
            }
        )
    return Section(
        "Pixels: agents that watch one thing",
        "Each planted agent reads only the pixels of one colour, and is explained in states where "
        "it sees one such thing. That thing is the one that holds those pixels, and on Pong it "
        "must have the right name too. It is outlined alone unless it was merged with a "
        "neighbour. Things with none of those pixels are ignored."
        + " Pong is left out, because ale-py is not installed."
        * (not has_atari()),
        [Table(TABLE, "How often the watched thing is strictly first.", rows)],
    )
