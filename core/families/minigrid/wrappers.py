"""The wrappers that MiniGrid agents are trained behind."""

from dataclasses import replace
from typing import Any

from butfor.core.agents.family_wrappers import SavedWrapper, UsualWrappers
from butfor.core.environments.wrapping import WrapperSpec


class PictureAlone(UsualWrappers):
    @classmethod
    def handles(cls, given: Any) -> bool:
        return set(getattr(given, "keys", list)()) == {"direction", "image"}

    def likely(self, own: Any, given: Any) -> tuple[str, str] | None:
        flags = "--wrapper minigrid.wrappers.ImgObsWrapper"
        if max(own.shape) > max(given["image"].shape):
            flags = f"--wrapper minigrid.wrappers.RGBImgPartialObsWrapper {flags}"
        return ("on MiniGrid's picture alone", flags) if len(own.shape) == 3 else None


class OldPackage(SavedWrapper):
    @classmethod
    def handles(cls, saved: WrapperSpec) -> bool:
        return saved.path.startswith("gym_minigrid.wrappers:")

    def for_play(self, saved: WrapperSpec) -> WrapperSpec:
        return replace(saved, path=saved.path.removeprefix("gym_"))
