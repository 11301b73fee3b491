"""In an unknown environment, a headline gives measured meaning to its readings."""

import re

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from toys import answer, shown, started

from butfor.core.environments.domain import Effect
from butfor.core.environments.plain import action_effects
from butfor.core.present.answers import Answer, View
from butfor.core.recording import codec

DRAIN, WAIT, FILL = range(3)


class Cistern(gym.Env):
    action_space, observation_space = spaces.Discrete(3), spaces.Box(-2, 2, (2,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.wind = self.np_random.uniform(-1, 1, 2)
        return self.observe(), {}

    def observe(self):
        return np.array([self.level, self.wind], np.float32)

    def flow(self, action):
        return action - WAIT

    def step(self, action):
        self.level += 0.01 * self.flow(action)
        self.wind = self.np_random.uniform(-1, 1)
        return self.observe(), 0.0, False, bool(self.np_random.random() < 0.2), {}


class Numbered(Cistern):
    def flow(self, action):
        return action - 1


class Tap(Cistern):
    action_space = spaces.Box(-1, 1, (1,))

    def flow(self, action):
        return float(action.sum())


class Unrepeatable(Cistern):
    def flow(self, action):
        return np.random.default_rng().normal()


class Yard(Numbered):
    observation_space = spaces.Box(-4, 4, (4,))

    def gaps(self, *places):
        return [place - side for place in places for side in (0.5, 1)]

    def observe(self):
        return np.array(self.gaps(self.level, self.wind), np.float32)


class Costly(Cistern):
    def flow(self, action):
        return sum(abs(0) for _ in range(6000)) + action - 1


def keeper(seen):
    return DRAIN if seen[0] > 0.31 else FILL if seen[0] < -0.21 else WAIT


def made(world, agent=keeper):
    return started(f"{__name__}:{world.__name__}", agent, survey=300)


def said_at(state, world=Cistern, agent=keeper):
    setup, simulator = made(world, agent)
    return answer(setup, shown(setup, simulator, state))


def test_a_headline_gives_the_cause_its_direction_and_where_it_tips():
    said = said_at([0.8, 0])
    assert said.headline == (
        "Chose Drain rather than Wait, mainly because level is above 0.3 (now 0.8)."
    )
    assert not said.domain.effects  # a name says enough


def test_an_action_with_no_name_is_given_its_effect():
    said = said_at([0.8, 0], Numbered)
    assert said.headline.startswith("Chose Action 0 (which tends to lower level) rather than")
    assert said.domain.effects == (Effect(DRAIN, 0, -1), Effect(WAIT, 0, 0), Effect(FILL, 0, 1))


def test_a_choice_may_end_on_both_sides_and_replay_needs_no_agent():
    said = said_at([0.04, 0])
    assert said.headline == (
        "Chose Wait, mainly because level is between -0.25 and 0.35 (now 0.04); "
        "below that it would choose Fill, and above it Drain."
    )
    saved = codec.unpack(codec.pack(codec.explanation_json(said.explanation)))
    domain = codec._read_domain(codec.unpack(codec.pack(codec._domain_json(said.domain))))
    again = codec.read_explanation(saved, domain, said.step)
    assert Answer(domain, said.step, again, View()).headline == said.headline


def test_a_bound_in_a_headline_is_where_the_agent_really_tips():
    setup, simulator = made(Cistern)
    for level in np.linspace(-0.9, 0.9, 7):
        said = answer(setup, shown(setup, simulator, [level, 0]), samples=100).headline
        bounds = [float(n) for n in re.findall(r"(?:above|below|between|and) (-?[\d.]+)", said)]
        assert bounds
        assert ("is above" in said, "is below" in said) == (level > 0.31, level < -0.21)
        for bound in bounds:
            assert keeper([bound]) != keeper([level])
            assert keeper([bound + 0.051 * np.sign(level - bound)]) == keeper([level])


def test_why_not_gives_the_bound_towards_that_action():
    said = said_at([0.04, 0])
    asked = Answer(said.domain, said.step, said.explanation, View(rival=FILL))
    assert asked.reason == "It did not choose Fill, mainly because level is above -0.25 (now 0.04)."


def test_of_a_group_only_the_feature_that_tips_is_said():
    setup, simulator = made(Cistern)
    groups = (("weather", ("level", "wind")),)
    said = answer(setup, shown(setup, simulator, [0.8, 0]), groups=groups)
    assert said.headline.endswith("partly because level is above 0.3 (now 0.8).")


def test_a_continuous_action_is_given_with_its_slope():
    said = said_at([-0.5, 0], Tap, lambda seen: -seen[:1] * 0.9)
    assert said.headline.startswith(
        "Set the action to +0.45 (more tends to raise level), mainly because level is -0.5; "
        "with level lower (-0.9"
    )
    assert "it would have raised the action to +0.8" in said.headline
    (reach,) = (one for one in said.explanation.reaches if one.switches)
    for value, action in reach.switches:
        assert action == pytest.approx((-0.9 * value,))
        assert 0.4 <= 0.9 * abs(value + 0.5) < 0.46  # a fifth of the range, and at most one step


def test_luck_is_not_taken_for_an_effect():
    assert not made(Unrepeatable)[0].domain.effects


def test_a_costly_environment_is_not_measured_however_fast_the_clock_says_it_is(monkeypatch):
    monkeypatch.setattr(action_effects, "_WAITING", np.inf)
    assert not started(f"{__name__}:Costly", keeper, survey=3)[0].domain.effects


def test_an_example_names_an_effect_only_if_it_is_the_only_one():
    assert (
        "which tends to" in said_at([0.8, 0], Numbered, lambda seen: 2 * int(seen[0] < 0)).but_for
    )
    said = said_at([0.8, 0.3, 0, -0.5], Yard, lambda seen: DRAIN if seen[0] > 0 else FILL)
    assert "which tends to lower level gaps[0]" in said.headline
    assert said.but_for.endswith("it would have chosen Action 2.")


def test_a_helper_that_joins_its_arguments_is_named_after_each():
    names = [feature.name for feature in made(Yard)[0].domain.features]
    assert names == ["level gaps[0]", "level gaps[1]", "wind gaps[0]", "wind gaps[1]"]
