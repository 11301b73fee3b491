"""Gymnasium's MuJoCo robots: how they fail, and where their joints are on the frame."""

import numpy as np

from butfor.core.environments.description import Description
from butfor.core.environments.plain.observer import PlainObserver
from butfor.core.environments.registry import is_a
from butfor.core.environments.rendering import tracking_camera
from butfor.core.environments.world import World
from butfor.core.families.endings import StandardWorld
from butfor.core.families.robots.joints import Robot
from butfor.core.families.robots.limbs import marked, with_body
from butfor.core.steps import Scene

_MISHAPS = {
    **dict.fromkeys(("HopperEnv", "Walker2dEnv", "HumanoidEnv"), "Fell over"),
    **dict.fromkeys(("InvertedPendulumEnv", "InvertedDoublePendulumEnv"), "Dropped the pole"),
    "AntEnv": "Tumbled",
}


class RobotWorld(StandardWorld):
    environments, steps_a_second = tuple(_MISHAPS), 3000

    def mishap(self) -> str:
        known = (text for name, text in _MISHAPS.items() if is_a(self.base, name, self.library))
        return next(known) if self.terminated else ""


class RobotObserver(PlainObserver):
    _description: Robot

    @classmethod
    def handles(cls, world: World) -> bool:
        return is_a(world.base, "MujocoEnv", "gymnasium.") and world.as_made

    def known(self) -> Description:
        return Robot(self.world.base)

    def scene(self) -> Scene:
        """The observation does not say where the body is, so this reads the simulator."""
        if (frame := self._frame()) is None:
            return Scene()
        base, regions = self.world.base, []
        if (camera := tracking_camera(base)) is None:
            return Scene.of(frame)
        data, (height, width) = base.data, frame.shape[:2]
        focus = height / 2 / np.tan(np.radians(base.model.cam_fovy[camera]) / 2)
        joints = zip(self._description.joints, data.xanchor, strict=True)
        for name, place in {"torso": data.xpos[1], **dict(joints)}.items():
            if name in self._groups:
                x, y, z = (place - data.cam_xpos[camera]) @ data.cam_xmat[camera].reshape(3, 3)
                point = complex(width, height) / 2 + complex(x, -y) * focus / -z
                regions.append(marked(name, point, self._groups[name]))
        return with_body(frame, tuple(regions))
