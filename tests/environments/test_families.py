"""A family is all that butfor knows of an environment, and shared code knows none."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from toys import answer, shown, started

import butfor
from butfor.core.environments.description import Description
from butfor.core.environments.domain import Domain
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.spec import spec_for
from butfor.core.environments.wrapped.domain import WrappedDomain
from butfor.core.families.classic.cart_pole import CartPole
from butfor.core.families.registry import DOMAINS
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare

TAXI = Path(butfor.__file__).parent / "core" / "families" / "taxi"
PLUG_IN = """
import gymnasium
from gymnasium.envs.toy_text.taxi import TaxiEnv

from butfor.core.families.registry import register
from cabs.family import FAMILY


class CabEnv(TaxiEnv):
    pass


gymnasium.register("Cab-v0", CabEnv, max_episode_steps=200)
register(FAMILY)
"""
USE = """
from itertools import islice
import butfor
from toys import answer, episode, started

for name in ("taxi", "cabs:Cab-v0"):
    setup, simulator = started(name, "reckless")
    print(type(setup.domain).__module__)
    for step in islice(episode(setup, simulator, 3), 4):
        said = answer(setup, step)
        print(said.headline, said.but_for, said.example and said.space.ghosts(said.example.state))
    print(butfor.blame("reckless", name, seed=3))
    print(butfor.audit("reckless", name, episodes=6))
    print("=====")
"""


def test_a_copy_of_taxi_in_another_package_gets_all_that_taxi_gets(tmp_path):
    family = shutil.copytree(TAXI, tmp_path / "cabs" / "family")
    for file in family.glob("*.py"):
        text = file.read_text("utf-8").replace("butfor.core.families.taxi", "cabs.family")
        text = text.replace('"TaxiEnv"', '"CabEnv"').replace('kind = "taxi"', 'kind = "cab"')
        file.write_text(text.replace('{"taxi": "Taxi"}', "{}"), "utf-8")
    (tmp_path / "cabs" / "__init__.py").write_text(PLUG_IN)
    paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, "-c", USE],
        cwd=tmp_path,
        env=variables,
        capture_output=True,
        encoding="utf-8",
    )
    assert not done.returncode, done.stderr
    (_, taxi), (home, cab) = (one.strip().split("\n", 1) for one in done.stdout.split("=====")[:2])
    assert home == "cabs.family.rules"
    # The diagnosis looks further into a user's own environment, which the copy is.
    cab, taxi = (re.sub(r"Not checked, .*", "", text) for text in (cab, taxi))
    assert re.sub(r"cabs:Cab-v0", "taxi", cab) == taxi
    for words in ("the passenger", "Ghost(", "a wall is in the way", "of the 12 trips"):
        assert words in cab


def test_the_same_names_do_not_make_the_same_game():
    class Thermostat(gym.Env):
        observation_space, action_space = gym.spaces.Box(-1, 1, (4,)), gym.spaces.Discrete(2)

        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            return self.np_random.uniform(-1, 1, 4).astype("f"), {}

        def step(self, action):
            return self.reset()[0], 0.0, False, True, {}

    class Borrowed(Description):
        features, actions = CartPole.features, CartPole.actions

    gym.register("Thermostat-v0", Thermostat)
    try:
        setup, simulator = started("Thermostat-v0", lambda o: int(o[2] > 0), description=Borrowed)
    finally:
        del gym.registry["Thermostat-v0"]
    said = answer(setup, shown(setup, simulator, [0, 0, 0.1, 0]))
    assert said.headline == (
        "Chose Push right rather than Push left, mainly because pole angle is 0.1 rad, not 0 rad."
    )


def test_a_family_speaks_through_wrappers():
    """One-hot, Taxi still says where the wall is, and not only where the taxi is."""
    said = []
    for wrappers in ((), ("FlattenObservation",)):

        def north_in_row_3(observation):
            number = np.argmax(observation) if np.size(observation) > 1 else int(observation)
            return int(number // 100 == 3)

        request = Request.of(spec_for("taxi", wrappers=wrappers), north_in_row_3, visited=30)
        setup = prepare(request, simulator := request.spec.start())
        said.append(answer(setup, shown(setup, simulator, [3, 3, 4, 2])).headline)
    assert said[0] == said[1]
    assert "a wall in this row blocks the way west" in said[1]


def test_wrappers_pass_on_every_method_that_a_family_has_changed():
    methods = [name for name, one in vars(Domain).items() if callable(one) and name[0] != "_"]
    rows = [kind for kind in DOMAINS.values() if not issubclass(kind, PictureDomain)]
    changed = {n for n in methods for kind in rows if getattr(kind, n) is not getattr(Domain, n)}
    assert changed - set(vars(WrappedDomain)) == {"ghosts"}  # `WrappedAlternatives` does those
