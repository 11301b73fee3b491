"""butfor's own wrappers. Most do for one environment what Stable-Baselines3's do for several."""

from collections import deque
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from butfor.core.arrays import Array
from butfor.core.environments.wrapping import MOST_FRAMES

WHOLE = ""
"""The key that stands for an observation that is not a Dict."""


def _parts(whole: Any) -> dict[str, Any]:
    """A space or an observation, by key."""
    return dict(whole.items()) if isinstance(whole, Mapping | spaces.Dict) else {WHOLE: whole}


def _observation(parts: dict[str, Any]) -> Any:
    return parts.get(WHOLE, parts)


def _space(parts: dict[str, Any]) -> Any:
    return parts[WHOLE] if WHOLE in parts else spaces.Dict(list(parts.items()))


def _is_picture(box: Any) -> bool:
    """Stable-Baselines3's own test."""
    pixels = isinstance(box, spaces.Box) and len(box.shape) == 3 and box.dtype == np.uint8
    return bool(pixels and (box.low == 0).all() and (box.high == 255).all())


def _has_channels_first(box: Any) -> bool:
    return _is_picture(box) and bool(np.argmin(box.shape) == 0)


class FrameStack(gymnasium.Wrapper[Any, Any, Any, Any]):
    """`VecFrameStack`: the oldest frame comes first, and an episode starts with frames of zeros."""

    def __init__(self, env: Any, frames: int, channels_order: Any = None) -> None:
        super().__init__(env)
        boxes = _parts(env.observation_space)
        if not all(isinstance(box, spaces.Box) and box.shape for box in boxes.values()):
            raise TypeError("only a Box or a Dict of them can be stacked. Try FlattenObservation")
        if not 1 <= frames <= MOST_FRAMES:
            raise ValueError(f"it stacks from 1 to {MOST_FRAMES} frames, not {frames}")
        self._boxes, self._axes = boxes, dict[str, int]()
        for key, box in boxes.items():
            order = channels_order[key] if isinstance(channels_order, Mapping) else channels_order
            first = order == "first" if order else _has_channels_first(box)
            self._axes[key] = 0 if first else -1
        lows = self._joined([{key: box.low for key, box in boxes.items()}] * frames)
        highs = self._joined([{key: box.high for key, box in boxes.items()}] * frames)
        self.observation_space = _space(
            {key: spaces.Box(lows[key], highs[key], dtype=box.dtype) for key, box in boxes.items()}
        )
        self._frames = deque[dict[str, Array]](maxlen=frames)

    def reset(self, **keywords: Any) -> Any:
        observation, info = self.env.reset(**keywords)
        zeros = {key: np.zeros_like(box.low) for key, box in self._boxes.items()}
        self._frames.extend([zeros] * (self._frames.maxlen or 0))
        return self._stacked(observation), info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self._stacked(observation), *rest

    def _stacked(self, observation: Any) -> Any:
        parts = _parts(observation)
        self._frames.append({k: np.array(parts[k], box.dtype) for k, box in self._boxes.items()})
        return _observation(self._joined(self._frames))

    def _joined(self, frames: Sequence[dict[str, Array]]) -> dict[str, Array]:
        return {
            key: np.concatenate([frame[key] for frame in frames], axis)
            for key, axis in self._axes.items()
        }


class Normalize(gymnasium.ObservationWrapper[Any, Any, Any]):
    """A frozen `VecNormalize`. `moments` has the mean and the variance of each key to rescale."""

    def __init__(self, env: Any, moments: Mapping[str, Any], clip: float, epsilon: float) -> None:
        super().__init__(env)
        self._boxes, self._clip, self._scaling = _parts(env.observation_space), clip, {}
        scaled = dict(self._boxes)
        for key, (mean, variance) in moments.items():
            shape = self._boxes[key].shape
            spread = np.sqrt(np.reshape(variance, shape) + epsilon)
            self._scaling[key] = np.reshape(mean, shape), spread
            scaled[key] = spaces.Box(-clip, clip, shape)
        self.observation_space = _space(scaled)

    def observation(self, observation: Any) -> Any:
        parts = _parts(observation)
        for key, (mean, spread) in self._scaling.items():
            scaled = (np.asarray(parts[key], self._boxes[key].dtype) - mean) / spread
            parts[key] = np.clip(scaled, -self._clip, self._clip).astype(np.float32)
        return _observation(parts)


class ChannelsFirst(gymnasium.ObservationWrapper[Any, Any, Any]):
    """`VecTransposeImage`."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        boxes = _parts(env.observation_space)
        self._keys = [key for key, box in boxes.items() if _is_picture(box)]
        for key in self._keys:
            height, width, channels = boxes[key].shape
            boxes[key] = spaces.Box(0, 255, (channels, height, width), np.uint8)
        self.observation_space = _space(boxes)

    def observation(self, observation: Any) -> Any:
        parts = _parts(observation)
        return _observation(parts | {key: np.moveaxis(parts[key], -1, 0) for key in self._keys})


class Atari(FrameStack):
    """The usual preprocessing, as in Stable-Baselines3, but with whole games and true rewards."""

    def __init__(self, env: Any, frames: int = 4) -> None:
        if not hasattr(env.unwrapped, "ale"):
            raise TypeError("it is for Atari games")
        if not (find_spec("stable_baselines3") and find_spec("cv2")):
            raise ImportError("it needs more packages: pip install 'butfor[atari]'")
        from stable_baselines3.common.atari_wrappers import AtariWrapper

        super().__init__(AtariWrapper(env, terminal_on_life_loss=False, clip_reward=False), frames)


class Team(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Several agents as one, whose action has a part for each of them."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        each = env.action_space.spaces
        self.action_space = spaces.MultiDiscrete([a.n for a in each], start=[a.start for a in each])

    def step(self, action: Any) -> Any:
        observation, rewards, *ends, info = self.env.step(tuple(map(int, action)))
        mean = float(np.mean(np.asarray(rewards)))
        return observation, mean, *(bool(np.all(end)) for end in ends), info
