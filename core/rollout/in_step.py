"""Plays many episodes side by side, so that the agent is asked about all of them in one batch.

The actions are those that it takes one episode at a time. Wherever a batch could not promise
that, each episode asks for itself.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from butfor.core.environments.simulator import Simulator
from butfor.core.environments.world import World
from butfor.core.rollout.choice import best_actions, is_plain
from butfor.core.rollout.rollout import Rollout
from butfor.core.rollout.setup import Setup

Item = TypeVar("Item")

MOST_LANES = 32
"""No more than `mlp.ROW_BY_ROW`, up to which a network's sums do not depend on the batch."""
_MOST_STEPS_HELD = 100_000
_STEPS_A_LANE = 50
"""Making a lane takes time, so the `n`th waits until `n`² times this many steps are played."""


@dataclass
class _Spares:
    simulators: list[Simulator] = field(default_factory=list)
    steps: int = 0


_spares: WeakKeyDictionary[World, _Spares] = WeakKeyDictionary()


@dataclass(frozen=True)
class InStep(Generic[Item]):
    """A job for `each_episode` whose episodes may be played side by side.

    Besides its findings, `script` yields its rollout before each `act()` or `advance()`. It must
    use only the simulator that it is given, which may be a new one from the set-up's spec.
    """

    script: Callable[[Setup, Simulator, int], Iterable[Item | Rollout]]

    def __call__(self, setup: Setup, simulator: Simulator, seed: int) -> Iterator[Item]:
        found = self.script(setup, simulator, seed)
        return (item for item in found if not isinstance(item, Rollout))


def lanes_for(setup: Setup, world: World) -> int:
    """How many episodes can be played side by side.

    A user's environment gets one lane. Its copies may share variables, files or a simulator, and
    handing the global generators from one to the next costs more than a batch saves.
    """
    agent = setup.agent
    stock = world.luck is None and type(world.base).__module__.startswith("gymnasium.envs.")
    # Rounding decides a continuous action, and an agent that names its action hides near ties.
    checkable = agent.same_in_batches or agent.kind not in (
        "continuous",
        "choice",
    )
    if not (stock and checkable and is_plain(agent, setup.temperature)) or world.byte_rows:
        return 1
    return max(1, min(MOST_LANES, _MOST_STEPS_HELD // world.most_steps))


def side_by_side(
    begin: Callable[[Simulator, int], Iterator[Item | Rollout]],
    setup: Setup,
    simulator: Simulator,
    seeds: Iterable[int],
) -> Iterator[Item]:
    """What the scripts find, in the order of `seeds`. `begin` starts the script of one seed."""
    most, spares = lanes_for(setup, simulator.world), _spares.setdefault(simulator.world, _Spares())
    free, waiting = [*spares.simulators, simulator], iter(seeds)
    running: list[tuple[Iterator[Item | Rollout], Simulator, list[Item]]] = []
    in_order: deque[list[Item]] = deque()
    while True:
        lanes = min(most, 1 + math.isqrt(spares.steps // _STEPS_A_LANE))
        while len(running) < lanes and (seed := next(waiting, None)) is not None:
            if not free:
                spares.simulators.append(setup.request.spec.start())
            lane = free.pop() if free else spares.simulators[-1]
            in_order.append([])
            running.append((begin(lane, seed), lane, in_order[-1]))
        if not running:
            return
        asking, going_on = [], []
        for entry in running:
            script, lane, found = entry
            for item in script:
                if isinstance(item, Rollout):
                    asking.append(item)
                    going_on.append(entry)
                    break
                found.append(item)
            else:
                free.append(lane)
        running, spares.steps = going_on, spares.steps + len(asking)
        while in_order and not (running and in_order[0] is running[0][2]):
            yield from in_order.popleft()
        if len(asking) > 2:
            actions = best_actions(asking[0].agent, [rollout.seen() for rollout in asking])
            for rollout, action in zip(asking, actions, strict=True):
                rollout.told = action
