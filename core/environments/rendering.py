"""Lets environments draw frames with no window, from any thread."""

import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from butfor.core.errors import ButforError, in_plain_words
from butfor.core.user_code.luck import borrowing_generators

_SDL_SETTINGS = {
    # The one driver that exists on every system. macOS's own would abort off the main thread.
    "SDL_VIDEODRIVER": "dummy",
    # SDL's handlers would swallow SIGTERM.
    "SDL_NO_SIGNAL_HANDLERS": "1",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


_fatal: list[str] = []
"""What was said when OpenGL could not start. MuJoCo would abort the process at a second try."""


class CannotDraw(ButforError):
    """The environment could draw itself, but this machine is not set up for that."""


def start_sdl() -> None:
    """Start pygame's display with no window, unless it runs already.

    An environment that starts the display later finds it running, and so keeps this driver.
    """
    if _sdl_runs():
        return
    before = {name: os.environ[name] for name in _SDL_SETTINGS if name in os.environ}
    os.environ.update(_SDL_SETTINGS)
    try:
        import pygame

        pygame.display.init()
    finally:
        for name in _SDL_SETTINGS.keys() - before:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def process_left_as_found() -> Iterator[None]:
    """For the API: afterwards, the caller can open a real pygame window and finds no new settings.

    joblib and threadpoolctl add the KMP_ variables when they are imported.
    """
    callers_display, callers_variables = _sdl_runs(), set(os.environ)
    try:
        with borrowing_generators():
            yield
    finally:
        if not callers_display and _sdl_runs():
            sys.modules["pygame"].display.quit()
        for name in os.environ.keys() - callers_variables:
            if name.startswith("KMP_"):
                del os.environ[name]


def render(env: Any) -> Any:
    """The environment's frame, or None if it has none."""
    if env.render_mode != "rgb_array":
        return None
    if _uses_opengl(env):
        return _render_with_opengl(env)
    start_sdl()  # closing any environment stops it
    return env.render()


def skip_opengl(env: Any) -> None:
    """For callers that want no picture: an environment that needs OpenGL will draw none."""
    if _uses_opengl(env):
        env.unwrapped.render_mode = None


def tracking_camera(base: Any) -> int | None:
    """The camera that follows a MuJoCo robot, unless the user chose another.

    Gymnasium's default view stands still, so the robot soon leaves the picture.
    """
    cameras = [base.model.camera(number).name for number in range(base.model.ncam)]
    if "track" not in cameras or base.mujoco_renderer.camera_id not in (-1, cameras.index("track")):
        return None
    return cameras.index("track")


@contextmanager
def _following(base: Any) -> Iterator[None]:
    """The camera is put back, because an agent may observe what it shows."""
    renderer, camera = base.mujoco_renderer, tracking_camera(base)
    usual = renderer.camera_id
    renderer.camera_id = usual if camera is None else camera
    try:
        yield
    finally:
        renderer.camera_id = usual


def _uses_opengl(env: Any) -> bool:
    return hasattr(env.unwrapped, "mujoco_renderer")


def _sdl_runs() -> bool:
    display = getattr(sys.modules.get("pygame"), "display", None)
    return bool(display and display.get_init())


def _render_with_opengl(env: Any) -> Any:
    system: str = sys.platform
    if system == "darwin" and threading.current_thread() is not threading.main_thread():
        return None  # MuJoCo opens a hidden window, and macOS aborts a program that does so here
    if _fatal:
        raise CannotDraw(_fatal[0])
    try:
        with warnings.catch_warnings(), _following(env.unwrapped):
            warnings.filterwarnings("ignore", module="glfw")  # it warns of what is then raised
            return env.render()
    except Exception as error:
        remedy = (
            "With no display, set MUJOCO_GL=egl or MUJOCO_GL=osmesa, and install that library "
            "(on Debian, libegl1 or libosmesa6)."
            if system == "linux"
            else "Set MUJOCO_GL=glfw, and run it on a desktop with OpenGL."
        )
        cause = in_plain_words(error).partition(",")[0]
        said = f"MuJoCo could not draw a picture ({cause}). {remedy}"
        if type(error).__name__ == "FatalError":
            _fatal.append(said)
        raise CannotDraw(said) from error
