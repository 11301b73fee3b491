"""Notices when a thread is waiting for an agent or an environment, and says which.

It looks at the thread's stack from outside, a few times a second, so play costs nothing extra.
"""

import gc
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import NamedTuple

LOOK_SECONDS = 0.1
HUNG_SECONDS = 2.5
_SLOW_SECONDS = 0.3
_POLICY, _STEP = "The agent's policy", "The environment's step()"
_LOADING = {"load_for": "Loading the agent", "EnvSpec.start": "Making the environment"}
_CALL_ENVIRONMENTS = ("butfor.core.environments.", "butfor.core.families.", "butfor.core.rewards.")
_pausing_collector = threading.Lock()


class Stall(NamedTuple):
    culprit: str
    hung: bool
    """Whether one call has not returned. Otherwise the calls return, but slowly."""
    text: str


class Watch:
    """Follows one thread. Call `look` about every `LOOK_SECONDS`."""

    def __init__(self, thread: threading.Thread, slow_calls: int = 1) -> None:
        """It takes `slow_calls` in a row to call something slow."""
        self._thread, self._slow_calls = thread, slow_calls
        self.since = 0.0
        """When the present call was first seen."""
        self._call: FrameType | None = None
        self._culprit, self._place, self._seconds = "", "", 0.0
        self._slow_in_a_row: Counter[str] = Counter()

    def look(self) -> Stall | None:
        stack, now = _stack_of(self._thread), time.monotonic()
        culprit, call = _waiting_for(stack)
        if call is not self._call:
            slow = self._judge_the_last_call()
            self._call, self._culprit, self._place = call, culprit, ""
            self.since, self._seconds = now, 0.0
            return slow
        self._seconds = now - self.since
        if call is None or self._seconds < HUNG_SECONDS:
            return None
        self._place = self._place or _place(stack[: stack.index(call) + 1])
        return Stall(culprit, True, f"{culprit} is not responding{self._place}.")

    def _judge_the_last_call(self) -> Stall | None:
        culprit, counts = self._culprit, self._slow_in_a_row
        counts[culprit] = counts[culprit] + 1 if self._seconds >= _SLOW_SECONDS else 0
        # The first reset and the first frame are often slow, as they set things up.
        needed = max(self._slow_calls, 1 if culprit in (_POLICY, _STEP) else 2)
        if counts[culprit] < needed or culprit in ("", *_LOADING.values()):
            return None
        seconds = self._seconds + LOOK_SECONDS
        return Stall(culprit, False, f"{culprit} is slow: a call took about {seconds:.1f} s.")


@contextmanager
def no_automatic_collection() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _stack_of(thread: threading.Thread) -> list[FrameType]:
    """The thread's frames, innermost first.

    Python 3.11 can crash if it collects garbage while it makes another thread's frame objects,
    because that thread may run meanwhile and leave them.
    """
    with _pausing_collector, no_automatic_collection():
        innermost = sys._current_frames().get(thread.ident or 0)
        return [frame for frame, _ in traceback.walk_stack(innermost)] if innermost else []


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _waiting_for(stack: list[FrameType]) -> tuple[str, FrameType | None]:
    """What a stack, innermost frame first, is waiting for, and the call that has not returned."""
    ours = [at for at, frame in enumerate(stack) if _module(frame).startswith("butfor.")]
    if not ours or any(map(_imports_a_library, stack[: ours[0]])):
        return "", None
    caller, call = _module(stack[ours[0]]), stack[max(0, ours[0] - 1)]
    within = {stack[at].f_code.co_qualname for at in ours}
    in_environment = caller.startswith(_CALL_ENVIRONMENTS) and ours[0] > 0
    if "Agent._call" in within or caller == "butfor.core.agents.functions":
        return _POLICY, call
    if in_environment and call.f_code.co_name in ("step", "reset", "render"):
        return f"The environment's {call.f_code.co_name}()", call
    for function, words in _LOADING.items():
        if function in within:
            return words, call
    return ("The environment", call) if in_environment else ("", None)


def _place(frames: list[FrameType]) -> str:
    """The innermost line that the user wrote, as " (envs.py, line 12)", if there is one."""
    for frame in frames:
        path, package = frame.f_code.co_filename, _module(frame).partition(".")[0]
        if "-packages" not in path and package not in ("butfor", *sys.stdlib_module_names):
            return f" ({Path(path).name}, line {frame.f_lineno})"
    return ""


def _imports_a_library(frame: FrameType) -> bool:
    """Importing torch takes seconds, and is nobody's fault."""
    return frame.f_code.co_name == "<module>" and "-packages" in frame.f_code.co_filename


def report_stalls(
    thread: threading.Thread, done: threading.Event, only_hangs: bool = False
) -> None:
    """Until `done`, print one line for each thing that hangs or is slow."""
    watch, said = Watch(thread), set()
    while not done.wait(LOOK_SECONDS):
        stall = watch.look()
        if (
            stall
            and (stall.hung or not only_hangs)
            and (news := (stall.culprit, stall.hung)) not in said
        ):
            said.add(news)
            advice = " Ctrl+C stops." * stall.hung
            print(f"butfor: waiting: {stall.text}{advice}", file=sys.stderr, flush=True)


@contextmanager
def reporting_stalls() -> Iterator[None]:
    """Name on the terminal whatever keeps this thread waiting."""
    done = threading.Event()
    arguments = threading.current_thread(), done
    reporter = threading.Thread(target=report_stalls, args=arguments, name="stalls", daemon=True)
    reporter.start()
    try:
        yield
    finally:
        done.set()
        reporter.join()
