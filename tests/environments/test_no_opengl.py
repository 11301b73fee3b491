"""MuJoCo on a server with no display."""

import os
import subprocess
import sys

import pytest

TWICE = """
from butfor.core.environments.rendering import CannotDraw
from butfor.core.environments.spec import EnvSpec

for _ in range(2):
    world = EnvSpec("Hopper-v5").start().world
    world.reset(0)
    try:
        world.frame()
    except CannotDraw as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_a_second_try_to_draw_does_not_abort_the_process():
    pytest.importorskip("mujoco")
    hidden = "DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"
    variables = {name: value for name, value in os.environ.items() if name not in hidden}
    said = subprocess.check_output([sys.executable, "-c", TWICE], env=variables, text=True)
    assert said.count("set MUJOCO_GL=egl") == 2
