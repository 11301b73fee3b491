"""The agents that see pictures, and the steps of theirs that the study explains."""

from collections.abc import Iterator
from importlib.util import find_spec

from butfor.core.arrays import Array
from butfor.core.attribution import Result, explain
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.pictures.editing import Canvas
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.spec import EnvSpec
from butfor.core.explain.inquiry import engine_arguments
from butfor.core.explain.questions import Question
from butfor.core.rollout.request import Request
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import Setup, prepare
from butfor.core.steps import Scene, Step
from butfor.core.study.jobs import Settings
from butfor.resources import CAMERA

PONG = EnvSpec("ALE/Pong-v5", {"repeat_action_probability": 0.0})
_MOST_EPISODES, _MOST_STEPS = 200, 400
"""A whole game of Pong has thousands of steps, which are much alike."""


def has_atari() -> bool:
    return find_spec("ale_py") is not None


def camera() -> Request:
    return request_for(CAMERA, "highway")


def started(request: Request) -> tuple[Setup, Simulator]:
    simulator = request.spec.start()
    return prepare(request, simulator), simulator


def played(
    study: Settings, setup: Setup, simulator: Simulator, chance: float, purpose: str
) -> Iterator[tuple[Step, list[Array]]]:
    """Play on and on. Yield each step by this `chance`, with its episode's earlier observations."""
    random, rollout = study.random("pictures", purpose), setup.rollout(simulator)
    for episode in range(_MOST_EPISODES):
        rollout.start(study.seed_for("pictures", purpose, episode))
        earlier: list[Array] = []
        while not rollout.world.ended and rollout.index < _MOST_STEPS:
            if random.random() < chance:
                yield rollout.decide(setup.domain, Scene()), earlier
            earlier.append(rollout.world.observation)
            rollout.advance()


def canvas_of(setup: Setup, step: Step) -> Canvas:
    assert isinstance(setup.domain, PictureDomain)
    return setup.domain.canvas(step)


def explained(study: Settings, setup: Setup, step: Step) -> Result:
    """With the window's own code and its usual question."""
    arguments = engine_arguments(setup, step, Question(seed=study.seed_for("things", step.index)))
    return explain(**arguments, samples=study.sample_counts[-1], counterfactuals=False)


def by_thing(result: Result, canvas: Canvas, method: str = "resp-oc") -> Array:
    """The things' scores, without that of the agent's memory."""
    return result.scores[method][: len(canvas.things)]
