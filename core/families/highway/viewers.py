"""highway-env's viewers, made to draw with no window."""

from typing import Any

from butfor.core.environments.rendering import start_sdl


def offscreen_viewer(base: Any, config: dict[str, Any]) -> Any:
    """One of highway-env's viewers."""
    start_sdl()
    from highway_env.envs.common.graphics import EnvViewer

    viewer = EnvViewer(base, config | {"offscreen_rendering": True})
    viewer.enabled = True  # it draws only black if the user has set SDL_VIDEODRIVER=dummy
    return viewer


class LateViewer:
    """Stands in for such a viewer in a copy or a pickle, and makes the real one when it draws."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.config = config
        self.env: Any = None
        self.observer_vehicle: Any = None
        self._viewer: Any = None

    def display(self) -> None:
        self._viewer = self._viewer or offscreen_viewer(self.env, self.config)
        self._viewer.observer_vehicle = self.observer_vehicle
        self._viewer.display()

    def get_image(self) -> Any:
        return self._viewer.get_image()
