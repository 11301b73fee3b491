"""Wrappers as plain data: how they are typed, which are well known, and putting them on."""

import inspect
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from butfor.core.environments.options import parse_options, split_options, typed_value
from butfor.core.errors import ButforError, hint, in_plain_words
from butfor.core.user_code.importing import import_installed, import_object

GYMNASIUM, OURS = "gymnasium.wrappers", "butfor.core.environments.wrappers"
FRAME_STACK, NORMALIZE = f"{OURS}:FrameStack", f"{OURS}:Normalize"
ATARI = f"{OURS}:Atari"
MOST_FRAMES = 32

# The only wrappers that a file may name. None writes anything, or takes a path or code.
_KNOWN = {
    OURS: "Atari FrameStack Normalize ChannelsFirst",
    GYMNASIUM: "AtariPreprocessing ClipAction ClipReward DelayObservation DiscretizeAction "
    "DiscretizeObservation FilterObservation FlattenObservation FrameStackObservation "
    "GrayscaleObservation MaxAndSkipObservation NormalizeObservation NormalizeReward "
    "RecordEpisodeStatistics RepeatAction RescaleAction RescaleObservation ReshapeObservation "
    "ResizeObservation StickyAction TimeAwareObservation TimeLimit",
    "sb3_contrib.common.wrappers": "TimeFeatureWrapper",
    "stable_baselines3.common.atari_wrappers": "AtariWrapper",
    "minigrid.wrappers": "FlatObsWrapper FullyObsWrapper ImgObsWrapper OneHotPartialObsWrapper "
    "RGBImgObsWrapper RGBImgPartialObsWrapper",
    "rl_zoo3.wrappers": "ActionSmoothingWrapper DelayedRewardWrapper FrameSkip HistoryWrapper "
    "HistoryWrapperObsDict MaskVelocityWrapper TruncatedOnSuccessWrapper",
}


@dataclass(frozen=True)
class WrapperSpec:
    path: str
    """The wrapper's class, as "module:Class"."""
    options: Mapping[str, Any] = field(default_factory=dict)
    agents_own: bool = field(default=False, compare=False)
    """Whether it holds the agent's statistics, which no other agent may be given."""

    @property
    def known(self) -> bool:
        module, _, name = self.path.rpartition(":")
        return name in _KNOWN.get(module, "").split()

    @property
    def typed(self) -> str:
        """As it is written after --wrapper."""
        module, _, name = self.path.rpartition(":")
        mark = ":" if module.endswith(".py") else "."
        path = name if module == GYMNASIUM else f"{module}{mark}{name}"
        options = ",".join(f"{key}={typed_value(value)}" for key, value in self.options.items())
        return f"{path}:{options}" if options else path

    def around(self, env: Any) -> Any:
        import gymnasium

        module, _, name = self.path.rpartition(":")
        if self.known and not import_installed(module):
            package = module.partition(".")[0].replace("_", "-")
            raise ButforError(f"{name} needs a package: pip install {package}")
        if module == GYMNASIUM and not hasattr(gymnasium.wrappers, name):
            close = hint(name, gymnasium.wrappers.__all__)
            raise ButforError(f"Gymnasium has no wrapper {name}. {close}Yours is module.{name}.")
        wrapper = (
            getattr(import_installed(module), name) if self.known else import_object(self.path)
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                wrapped = wrapper(env, **_with_arrays(self.options, wrapper))
        except Exception as error:
            raise ButforError(
                f"The wrapper {name} could not be put on ({in_plain_words(error)}). Check its "
                "options, and that the innermost wrapper comes first."
            ) from error
        if not isinstance(wrapped, gymnasium.Env):
            raise ButforError(
                f"{name} gave a {type(wrapped).__name__}, and not a Gymnasium environment. For "
                "VecFrameStack use --frame-stack, and for VecNormalize --normalize."
            )
        return wrapped


def _with_arrays(options: Mapping[str, Any], function: Any) -> dict[str, Any]:
    """Only lists can be typed, so a list becomes an array where the function asks for one."""
    parameters = inspect.signature(function).parameters
    wanted = [key for key, one in parameters.items() if "ndarray" in str(one.annotation).lower()]
    return {
        key: np.array(value) if key in wanted and isinstance(value, list) else value
        for key, value in options.items()
    }


def parse_wrapper(text: str) -> WrapperSpec:
    """From `module.Class:key=value,...`, `file.py:Class`, or the bare name of Gymnasium's own."""
    found = re.fullmatch(r"(?:([^=]+)[.:])?([^\W\d]\w*)(?::(\s*\w[\w.]*\s*=.*)?)?", text.strip())
    module = found and (found[1] or (OURS if found[2] == "Atari" else GYMNASIUM))
    if not (found and module and (module.endswith(".py") or re.fullmatch(r"[\w.]+", module))):
        raise ButforError(f"Write a wrapper as module.Class:key=value,key=value; not {text!r}.")
    return WrapperSpec(f"{module}:{found[2]}", parse_options(split_options(found[3] or "")))


def typed_wrappers(wrappers: Iterable[Any], frames: int = 1) -> tuple[WrapperSpec, ...]:
    """From text or classes, innermost first. A frame stack goes round them all."""
    specs = []
    for wrapper in [wrappers] if isinstance(wrappers, str) else wrappers:
        if isinstance(wrapper, str):
            specs.append(parse_wrapper(wrapper))
        elif "<" not in getattr(wrapper, "__qualname__", "<"):
            specs.append(WrapperSpec(f"{wrapper.__module__}:{wrapper.__qualname__}"))
        else:
            raise ButforError(
                f"{wrapper!r:.60} cannot be found by its name. Wrap the environment yourself, and "
                "pass that."
            )
    if specs and specs[-1] == WrapperSpec(ATARI) and frames != 1:  # it has a stack of its own
        return (*specs[:-1], WrapperSpec(ATARI, {"frames": frames}))
    return (*specs, frame_stack(frames)) if frames != 1 else tuple(specs)


def frame_stack(frames: int, channels_order: Any = None) -> WrapperSpec:
    order = {"channels_order": channels_order} if channels_order else {}
    return WrapperSpec(FRAME_STACK, {"frames": frames} | order)


def normalizing(moments: Mapping[Any, Any], clip: float, epsilon: float) -> WrapperSpec:
    """`moments` has a mean and a variance for each key of a Dict, or under None."""
    listed = {key or "": [part.tolist() for part in pair] for key, pair in moments.items()}
    return WrapperSpec(NORMALIZE, {"moments": listed, "clip": float(clip), "epsilon": epsilon})


def layers(env: Any) -> Iterator[Any]:
    """An environment's wrappers, outermost first."""
    import gymnasium

    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def every_layer(env: Any) -> list[Any]:
    """Its wrappers, also those of the old `gym`, and then the environment itself."""
    found = [env]
    while found[-1] is not env.unwrapped and "env" in vars(found[-1]):
        found.append(found[-1].env)
    return found


def is_stock(wrapper: Any, *names: str) -> bool:
    """Whether this is one of these classes as a library defines it, and not a subclass."""
    library = type(wrapper).__module__.partition(".")[0]
    stock = library in ("gymnasium", "stable_baselines3", "sb3_contrib", "butfor")
    return stock and type(wrapper).__name__ in names
