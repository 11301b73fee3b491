"""Breakout's button does nothing while the ball is in play, and its things look much alike."""

import numpy as np
import pytest

from butfor.core.environments.pictures.objects import find_objects
from butfor.core.environments.pictures.picture import Picture
from butfor.core.environments.spec import EnvSpec
from butfor.core.explain.alike import alike_actions
from butfor.core.steps import Scene, Step


def test_fire_counts_as_staying_exactly_when_it_changes_nothing():
    pytest.importorskip("ale_py")
    simulator = EnvSpec("ALE/Breakout-v5", {"repeat_action_probability": 0}).start()
    world, said, lost = simulator.world, set(), 0
    simulator.reset(0)
    domain = simulator.observer.domain(world.observation[None])
    for index in range(60):
        step = Step(0, index, world.observation, np.zeros(0), np.zeros(4), 0, Scene())
        alike = alike_actions(domain, simulator.observer.look(domain, step))
        if index % 4 == 0:
            start, screens = world.base.clone_state(), []
            for first in (0, 1):
                screens.append([world.base.step(a)[0] for a in (first, 0, 0, 0, 0, 0)][-1])
                world.base.restore_state(start)
            assert alike == [] or np.array_equal(*screens)
            said.add((alike == [[0, 1]], np.array_equal(*screens)))
        simulator.step(int(index == 5))
        lost += world.measures()["lives lost in 1,000 steps"] / 1000
    assert {(True, True), (False, False)} <= said
    assert lost == 5 - world.base.ale.lives() == 1


def test_things_of_one_colour_and_place_are_told_apart():
    frames = np.zeros((2, 90, 90, 3), np.uint8)
    frames[:, 84:86, 2:18, 0] = frames[0, 70:72, 8:10, 0] = frames[1, 74:76, 10:12, 0] = 200
    picture = Picture("", 0, frames.shape, "uint8", 2, backdrop=np.zeros((90, 90, 3), np.uint8))
    assert {thing.about for thing in find_objects(picture, frames, {})} == {
        "a moving dot, red, at the bottom left",
        "a wide bar, red, at the bottom left",
    }
