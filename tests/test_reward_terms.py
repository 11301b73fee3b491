"""Rewards split into terms, against sums that are known by construction."""

# ruff: noqa: E501
import importlib.util
import itertools
from collections import Counter
from textwrap import dedent, indent

import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from butfor.core.environments.spec import spec_for
from butfor.core.rewards.terms import UNSPLIT
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import prepare

HEAD = """
import gymnasium as gym, numpy as np
class Base(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 99, (1,)), gym.spaces.Discrete(2)
    a, b, c, d, weight = 2.0, 3, np.float32(0.5), np.float64(7), 4.0
    def reset(self, seed=None, options=None):
        self.t = 0
        return np.zeros(1, "f"), {}
    def step(self, action):
        self.t += 1
        return np.float32([self.t]), self.get_reward(), False, self.t >= 3, {}
"""
VALUES = {"a": 2, "b": 3, "c": 0.5, "d": 7}
_numbers = itertools.count()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("rewards")


def written(folder, code):
    (path := folder / f"world{next(_numbers)}.py").write_text(HEAD + dedent(code))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def steps_of(env, agent=lambda observation: 0, most=60):
    """Each step's terms, after checking them against the environment played plainly."""
    request = request_for(agent, env)
    simulator = request.spec.start()
    setup = prepare(request, simulator, survey_steps=1)
    world, plain, found = simulator.world, setup.rollout(request.spec.start()).start(0), []
    for _, action in itertools.islice(setup.rollout(simulator, terms=True).start(0).run(), most):
        plain.advance(action)
        assert plain.world.trace == world.trace
        assert sum(world.terms.values()) == pytest.approx(world.reward, rel=1e-5, abs=1e-5)
        found.append({name: amount for name, amount in world.terms.items() if amount})
    return found, world


def scaled(terms, weight):
    return {name: weight * amount for name, amount in terms.items()}


def joined(*parts):
    total = Counter()
    for part in parts:
        total.update(part)
    return dict(total)


def generated(draw, depth, members, outside):
    """An expression and its true terms. Helpers that it needs go in `members` and `outside`."""
    forms = ["plus", "minus", "weight", "over", "sum", "method", "function", "object", "steps"]
    form = draw(st.sampled_from(forms)) if depth else "leaf"
    if form == "leaf":
        name = draw(st.sampled_from(sorted(VALUES)))
        return f"self.{name}", {name: VALUES[name]}
    (one, first), (other, second) = (
        generated(draw, draw(st.integers(0, depth - 1)), members, outside) for _ in "12"
    )
    both, terms, helper = f"({one} + {other})", joined(first, second), f"extra{next(_numbers)}"
    if form == "minus" and one != other:
        return f"({one} - {other})", joined(first, scaled(second, -1))
    if form == "weight":
        return f"self.weight * {both}", scaled(terms, 4)
    if form == "over":
        return f"(-{both} / 8)", scaled(terms, -1 / 8)
    if form == "sum":
        return f"sum([{one}, {other}])", terms
    if form == "method":
        members.append(f"def {helper}(self):\n    return {both}, 'more'")
        return f"self.{helper}()[0]", terms
    if form == "function":
        outside.append(f"def {helper}(self):\n    return {both}")
        return f"{helper}(self)", terms
    if form == "object":
        outside.append(f"class C{helper}:\n    def __call__(_, self):\n        return {both}")
        members.append(f"{helper} = C{helper}()")
        return f"self.{helper}(self)", terms
    if form == "steps":
        body = f"x = 0\nx += {one}\nif self.t:\n    x -= {other}\nx *= 2\nreturn x"
        members.append(f"def {helper}(self):\n{indent(body, '    ')}")
        return f"self.{helper}()", scaled(joined(first, scaled(second, -1)), 2)
    return both, terms


@settings(max_examples=120)
@given(st.data())
def test_generated_code_is_split_into_its_true_terms(folder, data):
    members, outside = [], []
    code, expected = generated(data.draw, 3, members, outside)
    members.append(f"def get_reward(self):\n    return {code}")
    source = "\n".join([*outside, "class World(Base):", *(indent(m, "    ") for m in members)])
    found = steps_of(written(folder, source).World())[0][0]
    assert found == pytest.approx({name: x for name, x in expected.items() if x}, rel=1e-5)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("return 10 if self.t == 2 else -1", {"if t == 2": 10}),
        ("bonus = 0\nif self.t: bonus = 5\nreturn bonus - self.a", {"bonus": 5, "a": -2}),
        ("return sum({'x': 1.5, 'y': self.b}.values())", {"x": 1.5, "y": 3}),
        ("terms = dict(x=1, y=2)\nreturn sum(3 * v for k, v in terms.items())", {"x": 3, "y": 6}),
        ("terms = []\nterms.append(self.a)\nterms.append(-self.b)\nreturn np.sum(terms)", {"a": 2, "b": -3}),
        ("return np.dot([1, self.weight], np.array([self.a, self.b]))", {"a": 2, "b": 12}),
        ("return float(np.clip(self.a + self.b, -4, 4))", {"a": 2, "b": 3, "change by clip()": -1}),
        ("before = self.t - 1\nprogress = self.t - before\nreturn progress + self.a", {"progress": 1, "a": 2}),
        ("return -abs(self.a - self.d) + self.c", {"abs(a - d)": -5, "c": 0.5}),
        ("self.reward = 0\nself.add()\nself.reward -= self.a\nreturn self.reward", {"d": 7, "a": -2}),
        ("shaping = self.a * self.t - self.b * self.t\nreward = shaping - self.prev_shaping\nself.prev_shaping = shaping\nreturn reward", {"a * t": 2, "b * t": -3}),
        ("throttle = (self.a + 1) / 2\nreturn self.c - 2 * throttle", {"c": 0.5, "2 * throttle": -3}),
        ("late_cost = 2 * (self.b - self.a)\nreturn self.c - late_cost", {"c": 0.5, "late_cost": -2}),
        ("return (self.d - 5) / 2 + self.a", {"(d - 5) / 2": 1, "a": 2}),
        ("return np.array([self.a]) + self.__private", {"array([a])": 2, "_private": 1}),
    ],
)  # fmt: skip
def test_ways_that_people_write_a_reward(folder, code, expected):
    source = "class World(Base):\n    prev_shaping, __private = 0, 1\n"
    source += "    def add(self):\n        self.reward += self.d\n"
    source += "    def reset(self, **more):\n        self.prev_shaping = 0\n        return super().reset(**more)\n"
    source += f"    def get_reward(self):\n{indent(code, ' ' * 8)}"
    assert steps_of(written(folder, source).World())[0][1] == pytest.approx(expected)


LAYERED = """
    class Parent(Base):
        def get_reward(self):
            return self.a + self.b
    class World(Parent):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward - self.c, *rest
"""


def test_it_follows_inherited_steps_and_wrappers_and_changes_no_class(folder):
    module = written(folder, LAYERED)
    before = module.World.step.__code__, dict(vars(module))
    env = gym.wrappers.ClipReward(module.World(), 0, 4)
    found, world = steps_of(env)
    assert found[0] == {"a": 2, "b": 3, "c": -0.5, "change by ClipReward": -0.5}
    term = world.term("c")
    assert "reward - self.c" in (folder / term.file).read_text().splitlines()[term.line - 1]
    assert (module.World.step.__code__, dict(vars(module))) == before


def test_a_file_that_was_edited_after_loading_is_not_followed(folder):
    module = written(folder, LAYERED)
    path = folder / f"{module.__name__}.py"
    path.write_text(path.read_text().replace("self.a + self.b", "self.a + self.d"))
    assert steps_of(module.World())[0][0] == {"get_reward": 5, "c": -0.5}


def test_code_with_no_source_is_one_term():
    names = {}
    exec(HEAD + dedent(LAYERED), names)
    assert steps_of(names["World"]())[0][0] == {UNSPLIT: 4.5}


def test_code_that_plays_otherwise_when_rewritten_is_left_whole(folder):
    source = "class World(Base):\n    def get_reward(self):\n        reward = self.b + self.b\n        return reward * (1 + (type(reward) is int))"
    assert steps_of(written(folder, source).World())[0][0] == {UNSPLIT: 12}


def random_agent(name):
    space = spec_for(name).start().world.env.action_space
    space.seed(0)
    action = space.sample()
    return lambda observation: action


def installed():
    latest = {
        spec.name: spec.id
        for spec in sorted(gym.registry.values(), key=lambda s: s.version or 0)
        if str(spec.entry_point).startswith("gymnasium.envs.") and not spec.namespace
    }
    return sorted(latest.values())


@pytest.mark.parametrize("name", [*installed(), "Hopper-v4", "highway", "parking-v0"])
def test_every_installed_environment_is_split(name):
    found, _ = steps_of(
        name, random_agent(name), 3 if name in ("highway", "parking-v0", "CarRacing-v3") else 40
    )
    names = {name for step in found for name in step}
    assert UNSPLIT not in names or name == "CarRacing-v3"
    expected = {
        "highway": {"speed", "baseline"},
        "Hopper-v5": {"reward_forward", "reward_ctrl", "reward_survive"},
        "LunarLander-v3": {"distance", "speed", "tilt"},
    }
    assert expected.get(name, set()) <= names
