"""Runs the experiments in turn, and puts what they find in order."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable, Generator
from dataclasses import replace
from functools import partial
from types import ModuleType

import numpy as np
from threadpoolctl import threadpool_limits

from butfor.core.agents.spec import Undecided
from butfor.core.analysis.diagnosis import symptoms
from butfor.core.analysis.diagnosis.experiments import (
    as_trained,
    dead_actions,
    dominant_term,
    failing_pays,
    hidden_variable,
    input_scale,
    invalid_values,
    same_episode,
    short_discount,
    stalling_pays,
    time_limit,
)
from butfor.core.analysis.diagnosis.findings import ONLY_AS_A_RESULT, Diagnosis, Finding, Skipped
from butfor.core.analysis.diagnosis.lab import Lab, Stopped
from butfor.core.analysis.diagnosis.opening import open_lab
from butfor.core.analysis.diagnosis.runs import NotChecked
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.rollout.request import Request
from butfor.core.user_code.luck import abandon_turn, borrowing_generators
from butfor.core.user_code.stalls import LOOK_SECONDS, Watch

EXPERIMENTS: tuple[ModuleType, ...] = (
    *(same_episode, invalid_values, dead_actions, time_limit, input_scale, as_trained),
    *(failing_pays, stalling_pays, hidden_variable, dominant_term, short_discount),
)
"""The quick ones come first. Each has a `KIND`, a `QUESTION`, and `look(lab)`."""

HANG_SECONDS = 20.0
_NEED_AN_AGENT = as_trained, short_discount
_REWARD = "failing-pays", "stalling-pays", "dominant-term"
_BRINGS_ABOUT = {
    **dict.fromkeys((*_REWARD, "short-discount"), (*_REWARD, "as-trained")),
    "hidden-variable": ("dominant-term", "as-trained"),
    "dead-actions": (*_REWARD, "as-trained", "input-scale", "hidden-variable"),
    "as-trained": ("input-scale",),
    "input-scale": ("invalid-values", "as-trained"),
    "invalid-values": ("invalid-values",),
}


def diagnose(
    request: Request,
    effort: float = 1.0,
    seed: int = 0,
    episodes: int | None = None,
    jobs: int | None = 1,
) -> Generator[Diagnosis | None, None, None]:
    """Yields ever fuller diagnoses. None is only a chance to stop."""
    lab, findings = open_lab(request, effort, seed)
    lab.findings = findings
    agent = lab.setup.agent.name if lab.has_agent else "".join(n for f in findings for n in f.names)
    found = Diagnosis(lab.setup.domain.title, agent, warnings=symptoms.warnings(lab))
    found, done = replace(found, understood=symptoms.drawing(lab)), list[ModuleType]()

    def so_far(doing: str) -> Diagnosis:
        said, ordered = tuple(dict.fromkeys((*found.symptoms, *lab.symptoms))), in_order(findings)
        kinds = {one.kind for one in ordered} | set(lab.unused_flaws)
        clean = tuple(f"{one.KIND}: {one.QUESTION}." for one in done if one.KIND not in kinds)
        now = replace(found, findings=ordered, symptoms=said, checked=clean, doing=doing)
        return replace(now, steps=lab.steps, unused_flaws=tuple(lab.unused_flaws.values()))

    def describe() -> None:
        nonlocal found
        found = symptoms.described(lab, found, episodes, jobs)

    for experiment in EXPERIMENTS:
        yield so_far(f"Checking {experiment.QUESTION}…")
        if error := (yield from _guarded(lab, partial(_run, experiment, lab))):
            found = _skipping(found, experiment.KIND, experiment.QUESTION, error)
        else:
            done.append(experiment)
        if experiment is same_episode:  # it has settled whether episodes need fresh copies
            yield so_far("Playing the agent, and random and constant actions…")
            if isinstance(error := (yield from _guarded(lab, describe)), ButforError):
                raise error  # such as a mistyped rule, which would spoil every experiment
            found = _skipping(found, "symptoms", "how the agent does", error) if error else found
    yield from _guarded(lab, lambda: findings.extend(invalid_values.met_later(lab)))
    lab.symptoms += (errors := symptoms.errors(lab))
    yield replace(so_far(""), broke_down=found.broke_down or bool(errors))


def _run(experiment: ModuleType, lab: Lab) -> None:
    if experiment in _NEED_AN_AGENT and not lab.has_agent:
        raise NotChecked("It needs an agent.")
    lab.findings += experiment.look(lab)


def _skipping(found: Diagnosis, kind: str, question: str, error: BaseException) -> Diagnosis:
    if isinstance(error, Undecided):
        raise error
    reason = str(error) if isinstance(error, NotChecked | TimeoutError) else ""
    skipped = Skipped(kind, reason or f"An error stopped it: {in_plain_words(error)}", question)
    broke_down = found.broke_down or not isinstance(error, NotChecked)
    return replace(found, not_checked=(*found.not_checked, skipped), broke_down=broke_down)


def in_order(findings: list[Finding]) -> tuple[Finding, ...]:
    """The root first. One that an earlier finding would bring about is marked as its result."""
    ordered: list[Finding] = []
    for finding in sorted(findings, key=lambda one: one.rank):
        roots = (one.kind for one in ordered if not one.follows_from)
        root = next((kind for kind in roots if finding.kind in _BRINGS_ABOUT.get(kind, ())), "")
        if root or finding.rank != ONLY_AS_A_RESULT:
            ordered.append(replace(finding, follows_from=root))
    return tuple(ordered)


def _guarded(lab: Lab, work: Callable[[], object]) -> Generator[None, None, BaseException | None]:
    """Does the work on a thread that can be left if it hangs. Returns what it raised."""
    raised: list[BaseException] = []

    def run() -> None:
        try:
            with threadpool_limits(1), borrowing_generators(), np.errstate(all="ignore"):
                _ = lab.budget  # which also caps endless episodes
                work()
        except BaseException as error:  # even exit() in the user's code ends only this experiment
            raised.append(error)

    thread = threading.Thread(target=run, name="diagnosis", daemon=True)
    thread.start()
    watch, said = Watch(thread), ""
    try:
        while thread.is_alive():
            thread.join(LOOK_SECONDS)
            stall = watch.look()
            if stall and stall.hung:
                seed = lab.seed_in_play
                hangs = f"It hangs with seed {seed}." * (seed is not None)
                if hangs and hangs != said:
                    print(f"butfor: waiting: {(said := hangs)}", file=sys.stderr, flush=True)
                # A first call may only be slow. Once one has hung, the next gets less patience.
                if lab.hanging or time.monotonic() - watch.since > HANG_SECONDS:
                    _leave(thread)
                    lab.hanging.add(seed)
                    lab.simulator = lab.setup.request.spec.start()
                    vars(lab).pop("budget", None)
                    return TimeoutError(f"{stall.text} {hangs}".strip())
            yield None
    except BaseException:  # Stop, or Ctrl+C
        lab.stopped = True
        thread.join(1)
        _leave(thread)
        raise
    return raised[0] if raised else None


def _leave(thread: threading.Thread) -> None:
    """A loop that never ends would slow every later experiment, so it is made to raise."""
    if thread.is_alive():
        raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
        raise_in(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Stopped))
        thread.join(1)
        abandon_turn(thread)
