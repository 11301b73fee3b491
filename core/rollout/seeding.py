"""Finds out whether an environment plays the same episode again from the same seed, or why not."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Number
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from butfor.core.environments.world import Splitting
from butfor.core.environments.wrapping import every_layer
from butfor.core.errors import ButforError
from butfor.core.rewards.terms import adds_up, declared_in
from butfor.core.rollout.rollout import Rollout
from butfor.core.steps import Action, in_brief
from butfor.core.user_code.objects import is_users, parts_of, path_name

# The steps and seconds for each trial episode. The clock only spares a slow environment a wait.
_GLANCE, _CLOSE_LOOK = (20, 0.1), (1000, 0.25)
_QUICK_COPY_SECONDS = 0.005
_CLOCKS = ("time", "time_ns", "perf_counter", "perf_counter_ns", "monotonic", "now", "utcnow")
_OUTSIDE = dict.fromkeys(_CLOCKS, "the clock") | {"urandom": "the system's entropy"}


@dataclass(frozen=True)
class Replay:
    """What playing one seed twice showed."""

    cause: str = ""
    """Why the same seed and actions give different episodes. Empty if they do not."""
    leftovers: tuple[str, ...] = ()
    """The attributes that survive `reset`, and so change the next episode."""
    afresh: bool = False
    """Whether each episode needs a new copy of the environment."""
    splitting: Splitting = "source"

    @property
    def warnings(self) -> tuple[str, ...]:
        if self.cause:
            return (f"{self.cause} No result can be repeated, so blame and audits are refused.",)
        if not self.leftovers:
            return ()
        return (
            f"The environment's reset() leaves {', '.join(self.leftovers)} as the last episode "
            "left it, which changes the next one. So each episode starts from a fresh copy.",
        )


def try_replay(rollout: Rollout, seed: int) -> Replay:
    """Play a seed, then another, and then the first one's actions again."""
    with suppress(ButforError):  # It will fail again in plain view, where the user chose the seed.
        found = _tried(rollout, seed)
        return replace(found, splitting=_splitting(rollout, seed, bool(found.cause)))
    return Replay()


def _splitting(rollout: Rollout, seed: int, never_repeats: bool) -> Splitting:
    """Terms in `info` come first. Rewritten code is used only if it plays the very same episode."""
    world, declared = rollout.world, list[bool]()

    def note_declared() -> None:
        amounts = declared_in(world.info)
        if world.reward or amounts:
            declared.append(bool(amounts) and adds_up(amounts, world.reward))

    played = _play(rollout, seed, note_declared)
    if declared and all(declared) and world.total:
        return "declared"
    trace, rollout.splitting = world.trace, "source"
    try:
        close = _repeats(rollout, seed, *played)
    except ButforError:
        return "source" if never_repeats else "whole"
    finally:
        rollout.splitting = ""
    if never_repeats or (close and world.trace == trace):
        return "source"
    # Box2D does not repeat its last bits after other episodes, even with no code rewritten.
    plain_is_close = _repeats(rollout, seed, *played)
    return "source" if (close and world.trace != trace) or not plain_is_close else "whole"


def _tried(rollout: Rollout, seed: int) -> Replay:
    world = rollout.world
    if world.luck is None:
        return Replay()  # Gymnasium's own environments obey their seeds
    world.afresh = False
    before, played = _attributes(rollout, seed), _play(rollout, seed)
    between = _attributes(rollout, seed)
    _play(rollout, seed + 1)
    after = _attributes(rollout, seed)
    changed = [name for name in after if not _same(before.get(name), after[name])]
    # A count of episodes may bring a harder level later on, though nothing shows yet.
    counts = any(isinstance(after[n], Number) and after[n] != between.get(n) for n in changed)
    repeats = _repeats(rollout, seed, *played)
    if repeats and not counts:
        return Replay()
    world.afresh = True
    afresh = played if repeats else _play(rollout, seed)
    if not _repeats(rollout, seed, *afresh):
        world.afresh = False
        return Replay() if repeats else _unexplained(_outside_call(rollout, seed, len(played[0])))
    if not repeats:
        return Replay(leftovers=_guilty(rollout, seed, afresh, changed), afresh=True)
    began = time.monotonic()
    rollout.start(seed)
    world.afresh = time.monotonic() - began < _QUICK_COPY_SECONDS
    return Replay(afresh=world.afresh)


def _play(
    rollout: Rollout, seed: int, each_step: Callable[[], object] = lambda: None
) -> tuple[list[Action], list[list[float]]]:
    steps, seconds = _CLOSE_LOOK if rollout.world.luck else _GLANCE
    seen, deadline = [_present(rollout.start(seed))], time.monotonic() + seconds
    for _ in rollout.run():
        seen.append(_present(rollout))
        each_step()
        if rollout.index >= steps or time.monotonic() > deadline:
            break
    return rollout.actions, seen


def _present(rollout: Rollout) -> list[float]:
    world = rollout.world
    return [*in_brief(world.observation), world.ended, world.reward if rollout.index else 0]


def _repeats(rollout: Rollout, seed: int, actions: list[Action], seen: list[list[float]]) -> bool:
    rollout.start(seed)
    for action, expected in zip([None, *actions], seen, strict=True):
        if action is not None:
            rollout.advance(action)
        if (now := _present(rollout)) != expected and not np.allclose(now, expected, 1e-6, 1e-7):
            return False
    return True


def _attributes(rollout: Rollout, seed: int) -> dict[str, Any]:
    """The numbers that the user's objects hold just after a reset, and the sizes of their lists."""
    layers = [one for one in every_layer(rollout.start(seed).world.env) if is_users(type(one))]
    found: dict[str, Any] = {}
    for path, part in parts_of(layers):
        if path and isinstance(part, Number | str | np.ndarray) and getattr(part, "size", 1) < 1e5:
            found[path_name(path)] = part.copy() if isinstance(part, np.ndarray) else part
        elif path and isinstance(part, list | dict | set):
            found[path_name(path)] = [len(part)]
    return found


def _same(first: Any, second: Any) -> bool:
    return bool(np.array_equal(first, second)) or repr(first) == repr(second)  # NaN is NaN


def _guilty(rollout: Rollout, seed: int, played: Any, changed: list[str]) -> tuple[str, ...]:
    """Those of the changed attributes whose leftover value alone changes a fresh episode."""
    world = rollout.world
    _play(rollout, seed + 1)
    used, guilty = world.base, []
    names = list(dict.fromkeys(name.partition(".")[0].partition("[")[0] for name in changed))
    for name in [name for name in names if name in vars(used)]:
        world.renew()
        world.afresh = False
        setattr(world.base, name, vars(used)[name])
        if not _repeats(rollout, seed, *played):
            guilty += [one for one in changed if one.partition(".")[0].partition("[")[0] == name]
    world.afresh = True
    named = dict.fromkeys(name.partition("[")[0] for name in guilty or changed)
    return tuple(named)[:5] or ("something",)


def _unexplained(call: str = "") -> Replay:
    cause = call or "depends on something outside itself, such as a global variable"
    return Replay(
        f"The environment ignores its seed: it {cause}, so the same seed and actions gave two "
        "different episodes."
    )


def _outside_call(rollout: Rollout, seed: int, steps: int) -> str:
    """The first place at which the user's code asks the system for something that changes."""
    found: list[str] = []

    def watch(frame: FrameType | None, event: str, called: Any) -> None:
        if event != "c_call" or not (what := _OUTSIDE.get(called.__name__)):
            return
        while frame and frame.f_globals["__name__"] in ("random", "secrets", "uuid"):
            frame = frame.f_back
        if frame and is_users(sys.modules.get(frame.f_globals["__name__"])):
            found.append(
                f"reads {what} ({Path(frame.f_code.co_filename).name}, line {frame.f_lineno})"
            )

    usual = sys.getprofile()
    sys.setprofile(watch)
    try:
        for _ in zip(range(steps), rollout.start(seed).run(), strict=False):
            pass
    finally:
        sys.setprofile(usual)
    return found[0] if found else ""
