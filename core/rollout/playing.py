"""Plays an episode to be watched: every step is drawn."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from butfor.core.environments.simulator import Simulator
from butfor.core.rollout.checkpoints import RecentCheckpoints
from butfor.core.rollout.choice import value_estimate
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Ending, Step, numbers_in

FRAMES_A_SECOND = 25


def play(
    setup: Setup,
    simulator: Simulator,
    seed: int,
    speed: Callable[[], float] = lambda: 1.0,
    checkpoints: RecentCheckpoints | None = None,
) -> Iterator[Step | None]:
    """Yields one episode's steps, and None between frames so that a worker can switch jobs.

    Above normal `speed`, fewer frames are drawn between decisions.
    """
    rollout, world = setup.rollout(simulator, terms=True).start(seed), simulator.world
    while not world.ended:
        step = rollout.decide(setup.domain, rollout.scene())
        value = value_estimate(setup.agent, step.observation, step.context)
        if checkpoints:
            checkpoints.keep(rollout.checkpoint())
        yield None
        rollout.advance(step.action)
        yield None
        step = replace(step, terms=world.terms, info=numbers_in(world.info), value=value)
        motion, ending, failure = [], None, world.failure()
        frames = round(FRAMES_A_SECOND * setup.domain.step_seconds / max(1, speed()))
        with rollout.naming_failures(step.index):
            for scene in simulator.observer.motion(frames):
                motion.append(scene)
                yield None
            if world.ended:
                ending = Ending(simulator.observer.scene(), world.ending_text(), world.crashed)
        step = replace(step, reward=world.reward, motion=tuple(motion), ending=ending)
        step = replace(step, failure=failure.text) if failure else step
        yield replace(step, moments=setup.moments(step))
