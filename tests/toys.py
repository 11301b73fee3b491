"""Small environments and agents, as users write them, and short ways to play and explain."""

import copy
import io
import time
from functools import cache
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from PIL import Image

from butfor import Description
from butfor.core.analysis.what_if import Sandbox
from butfor.core.environments.spec import EnvSpec
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.questions import Budget, Question
from butfor.core.present.answers import Answer, View
from butfor.core.rollout.playing import play
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare
from butfor.resources import DRIVERS

SPACES = {
    "box": spaces.Box(-1, 1, (2, 2)),
    "discrete": spaces.Discrete(4, start=-1),
    "multi": spaces.MultiDiscrete([3, 4]),
    "binary": spaces.MultiBinary(3),
    "tuple": spaces.Tuple((spaces.Discrete(3), spaces.Box(0, 5, (2,)))),
    "dict": spaces.Dict({"gear": spaces.Discrete(3), "speed": spaces.Box(0, 5, (1,))}),
    "unbounded": spaces.Box(-np.inf, np.inf, (2,)),
    "board": spaces.Box(0, 2, (2, 2), np.uint8),
    "image": spaces.Box(0, 255, (800, 800, 3), np.uint8),
    "wide": spaces.Box(0, 1, (2000,)),
    "text": spaces.Text(4),
}


class Dice(gym.Env):
    """Ten random observations of any space. It cannot render, and goes wrong on request."""

    def __init__(self, space="box", fault="", first_action=0):
        self.observation_space = copy.deepcopy(SPACES[space])
        self.action_space = spaces.Discrete(2, start=first_action)
        self.fault, self.P = fault, np.eye(2)  # a P that is no transition table

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.fault == "reset":
            raise RuntimeError("no power")
        self.observation_space.seed(time.perf_counter_ns() if self.fault == "unseeded" else seed)
        self.count = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.count += 1
        observation = self.observation_space.sample()
        if self.count == 4:
            if self.fault == "raise":
                raise RuntimeError("the belt\nsnapped")
            if self.fault == "old api":
                return observation, 0.0, False, {}
            if self.fault in ("nan", "shape"):
                observation = observation * np.nan if self.fault == "nan" else np.zeros(9)
        return observation, float(action), False, self.count == 10, {}


class Tank(gym.Env):
    """A level, a demand and a valve. The level is drawn as a blue bar."""

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 5}

    def __init__(self, render_mode=None, leak=1.0):
        self.render_mode, self.leak = render_mode, leak
        self.observation_space = spaces.Box(-np.inf, np.inf, (3,))
        self.action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.count = np.array([self.np_random.uniform(20, 80), 3, 0]), 0
        return self.state.astype(np.float32), {}

    def step(self, action):
        level = np.clip(self.state[0] + 12 * action - self.leak * self.state[1], 0, 100)
        self.state = np.array([level, self.np_random.uniform(0, 10), action])
        self.count += 1
        return self.state.astype(np.float32), -abs(level - 50), False, self.count == 20, {}

    def render(self):
        frame = np.full((100, 200, 3), 255, np.uint8)
        frame[100 - int(self.state[0]) :, 20:60] = (0, 0, 255)
        return frame


class NeedsArguments(Description):
    def __init__(self, size):
        self.size = size


class BrokenRegions(Description):
    def regions(self, state, width, height):
        return {"level": 1 / 0}


if "Dice-v0" not in gym.registry:
    gym.register("Dice-v0", Dice)
    gym.register("Tank-v0", Tank)


def fill_below_half(observation):
    level, _, _ = observation
    return int(level < 50)


def tank_chances(observations):
    fill = 1 / (1 + np.exp((observations[:, 0] - 50) / 20))
    return np.stack([1 - fill, fill], axis=1)


def always_0(observation):
    return 0


def raises(observation):
    raise KeyError("weights")


def gives_nan(observation):
    return np.array([np.nan, 1.0])


def gives_three(observation):
    return np.array([0.5, 1.0, 2.0])


def nan_when_full(observations):
    return np.where(observations[:, :1] > 500, np.nan, [0.5, 1.5])


def linear(actions):
    """Scores that depend on every number of a Kinematics table."""

    def policy(observations):
        assert observations.ndim == 3
        rows = observations.reshape(len(observations), -1)
        return rows @ np.random.default_rng(0).normal(size=(rows.shape[1], actions))

    return policy


def started(name, agent=None, options=None, description=None, survey=30, **request):
    """A set-up and its simulator."""
    bundled = name == "highway" and not options and (agent is None or str(agent) in DRIVERS)
    spec = EnvSpec(name, options or {}, description)
    request = Request.of(spec, agent, visited=None if bundled else survey, **request)
    simulator = request.spec.start()
    return prepare(request, simulator), simulator


@cache
def built_in(name, agent=None):
    return started(name, agent)


def episode(setup, simulator, seed, speed=100):
    """Lazily. At this speed no frames are drawn between decisions."""
    return (step for step in play(setup, simulator, seed, lambda: speed) if step)


def shown(setup, simulator, state):
    return Sandbox(setup, simulator).show(np.array(state, float))


def answer(setup, step, view=None, samples=200, **question):
    explanation = Inquiry(setup, step, Question(**question)).answer(Budget(samples), check=False)
    return Answer(setup.domain, step, explanation, view or View())


def last(work):
    return [item for item in work if item is not None][-1]


def pixels(scene):
    return np.asarray(Image.open(io.BytesIO(scene.picture)).convert("RGB")).astype(int)


def inside(scene, *boxes):
    """Which of the scene's pixels lie in any of the boxes."""
    y, x = np.indices(scene.size[::-1])
    return np.any([(x >= a) & (y >= b) & (x <= c) & (y <= d) for a, b, c, d in boxes], axis=0)


def box(scene, name):
    return next(region.box for region in scene.regions if region.name == name)
