"""An environment that the caller has already made. butfor plays copies of it, never itself."""

import functools
import inspect
from dataclasses import dataclass
from typing import Any

from butfor.core.environments.making.copying import copy_of, later_settings, restore_settings
from butfor.core.environments.wrapping import (
    OURS,
    WrapperSpec,
    frame_stack,
    is_stock,
    normalizing,
)
from butfor.core.errors import ButforError

_VECTOR_ONLOOKERS = ("VecMonitor", "VecVideoRecorder", "VecCheckNan", "RecordEpisodeStatistics")


@dataclass(frozen=True)
class LiveEnv:
    env: Any
    """A single Gymnasium environment, or a function or class that makes one."""
    wrappers: tuple[WrapperSpec, ...] = ()
    """These do to `env` what the vectorised wrappers round it did, except `normalizer`."""
    normalizer: Any = None
    """The outermost `VecNormalize`. The agent applies it, so that observations stay raw."""

    @classmethod
    def of(cls, env: Any) -> "LiveEnv":
        """From a Gymnasium environment, or a vectorised one."""
        import gymnasium

        wrappers, normalizer = list[WrapperSpec](), None
        while hasattr(env, "venv") or isinstance(env, gymnasium.vector.VectorWrapper):
            if hasattr(env, "venv") and "norm_obs" in vars(env) and not (wrappers or normalizer):
                normalizer = env
            else:
                wrappers[:0] = _for_one_environment(env)
            env = env.venv if hasattr(env, "venv") else env.env
        if hasattr(env, "envs"):  # Stable-Baselines3 and Gymnasium keep vectorised ones here
            env = env.envs[0]
        elif isinstance(env, gymnasium.vector.AsyncVectorEnv):
            env = env.env_fns[0]()
        if not isinstance(env, gymnasium.Env) and hasattr(env, "possible_agents"):
            raise ButforError(
                f"{type(env).__name__} is a PettingZoo environment, for several agents. Wrap it as "
                "a Gymnasium environment for one of them, which plays the others itself."
            )
        if not all(hasattr(env, name) for name in ("step", "reset", "observation_space")):
            raise ButforError(
                f"env must be a Gymnasium environment, a DummyVecEnv or an id, not a "
                f"{type(env).__name__}."
            )
        return cls(env, tuple(wrappers), normalizer)

    @property
    def is_function(self) -> bool:
        return inspect.isroutine(self.env) or isinstance(self.env, functools.partial | type)

    def __getstate__(self) -> dict[str, Any]:
        """For another process, which must get the same world."""
        if self.is_function:
            return vars(self)
        env = copy_of(self.env)
        base = getattr(env, "unwrapped", env)
        return vars(self) | {"env": env, "later": later_settings(base, {id(base): base})}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if later := state.pop("later", None):
            restore_settings(state["env"].unwrapped, later)
        vars(self).update(state)

    @property
    def name(self) -> str:
        if self.is_function:
            return str(getattr(self.env, "__name__", "the function"))
        base = getattr(self.env, "unwrapped", self.env)
        return str(getattr(getattr(base, "spec", None), "id", type(base).__name__))

    @property
    def all_wrappers(self) -> tuple[WrapperSpec, ...]:
        """With the normaliser too, for when more wrappers are to go round it."""
        return self.wrappers + (_for_one_environment(self.normalizer) if self.normalizer else ())


def _for_one_environment(wrapper: Any) -> tuple[WrapperSpec, ...]:
    if is_stock(wrapper, "VecFrameStack"):
        stack = wrapper.stacked_obs
        if parts := getattr(stack, "sub_stacked_observations", None):
            return (frame_stack(stack.n_stack, {key: _order(one) for key, one in parts.items()}),)
        return (frame_stack(stack.n_stack, _order(stack)),)
    if is_stock(wrapper, "VecTransposeImage"):
        return () if wrapper.skip else (WrapperSpec(f"{OURS}:ChannelsFirst"),)
    if "norm_obs" in vars(wrapper) or is_stock(wrapper, "NormalizeObservation"):
        if not getattr(wrapper, "norm_obs", True):
            return ()
        parts = wrapper.obs_rms if isinstance(wrapper.obs_rms, dict) else {None: wrapper.obs_rms}
        moments = {key: (part.mean, part.var) for key, part in parts.items()}
        return (normalizing(moments, getattr(wrapper, "clip_obs", 1e30), wrapper.epsilon),)
    if is_stock(wrapper, *_VECTOR_ONLOOKERS, "NormalizeReward", "DictInfoToList"):
        return ()
    raise ButforError(
        f"butfor cannot tell what the vectorised wrapper {type(wrapper).__name__} does. "
        "Pass a single environment, in ordinary wrappers that do the same."
    )


def _order(stack: Any) -> str:
    return "first" if stack.channels_first else "last"
