"""Families say which wrappers their agents are trained behind."""

import numpy as np
import pytest
from gymnasium import spaces

from butfor.core.agents.likely_wrappers import for_observations
from butfor.core.agents.zoo import read_run


def picture(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


GRID = spaces.Dict(direction=spaces.Discrete(4), image=picture(7, 7, 3))


@pytest.mark.parametrize(
    ("own", "given", "flags"),
    [
        (picture(4, 84, 84), picture(210, 160, 3), "`--atari`"),
        (picture(2, 84, 84), picture(210, 160, 3), "`--atari --frame-stack 2`"),
        (picture(3, 7, 7), GRID, "`--wrapper minigrid.wrappers.ImgObsWrapper`"),
        (picture(3, 56, 56), GRID, "RGBImgPartialObsWrapper --wrapper"),
    ],
)
def test_a_misfit_names_the_familys_usual_wrappers(own, given, flags):
    assert flags in for_observations(own, given)


def test_an_agent_of_a_few_numbers_gets_no_guess_about_a_screen():
    assert for_observations(spaces.Box(0, 1, (4,)), picture(210, 160, 3)) == ""


def test_a_runs_wrappers_are_brought_up_to_date_and_play_whole_games(tmp_path):
    (settings := tmp_path / "Game-v0").mkdir()
    (settings / "config.yml").write_text(
        "env_wrapper:\n"
        "- stable_baselines3.common.atari_wrappers.AtariWrapper: {noop_max: 5}\n"
        "- gym_minigrid.wrappers.FlatObsWrapper\n"
        "- gym.wrappers.TimeLimit\n"
    )
    game, grid, limit = read_run(tmp_path / "Game-v0.zip").wrappers
    assert game.options == {"noop_max": 5, "terminal_on_life_loss": False, "clip_reward": False}
    assert grid.path == "minigrid.wrappers:FlatObsWrapper"
    assert limit.path == "gymnasium.wrappers:TimeLimit"
