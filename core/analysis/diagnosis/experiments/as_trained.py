"""Is the agent played as it was trained? Each usual cause of a gap is tried on the same seeds."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from os.path import relpath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Wrapper
from gymnasium.spaces import Box

from butfor.core.agents.agent import Agent
from butfor.core.agents.history import saved_training
from butfor.core.agents.run_folder import (
    checkpoints_in,
    statistics_beside,
    statistics_named_after,
    statistics_near,
)
from butfor.core.analysis.diagnosis import evidence
from butfor.core.analysis.diagnosis.findings import ONLY_AS_A_RESULT, Finding
from butfor.core.analysis.diagnosis.lab import Lab, the_agent
from butfor.core.analysis.diagnosis.learner import plain_pupil, plays_well
from butfor.core.analysis.diagnosis.runs import Gain, NotChecked, Run, gain, mean_of, mean_return
from butfor.core.arrays import Array
from butfor.core.environments.wrapping import WrapperSpec, every_layer
from butfor.core.errors import ButforError
from butfor.core.rollout.request import Request, load_for
from butfor.core.rollout.resolving import resolved, with_other_agent

KIND, QUESTION = "as-trained", "whether the agent is played otherwise than it was trained"
_MOST_FILES, _MAY_BE_UNDERTRAINED = 8, 22


class Cause(NamedTuple):
    title: str
    change: str
    """Completes "…, it earns"."""
    remedy: str
    names: tuple[str, ...]
    play: Callable[[], list[Run]]
    rank: int = 20


def look(lab: Lab) -> Iterator[Finding]:
    if not lab.has_agent:
        return
    for cause in _already_mended(lab):
        if _is_large(lab, lab.agents_runs, plain := cause.play()):
            yield _finding(lab, cause, lab.agents_runs, plain)
            return
    runs, gap = lab.agents_runs, _gap(lab)
    causes = list(_other_files(lab))
    agent = lab.setup.agent
    unknown = not agent.training and agent.first_layer and not gain(runs, lab.naive_runs).clear
    if gap or lab.doubt or unknown:
        causes += [*_other_inputs(lab), *_sampling(lab)]
    lab.require(len(causes) * len(lab.seeds))
    tried = []
    for cause in causes:
        with suppress(ButforError):  # a file or wrapper that does not fit is no cause
            tried.append((cause, cause.play()))
    # The best is taken to be sampling only if nothing else does nearly as well.
    best = max((gain(played, runs).mean for _, played in tried), default=0)
    for cause, played in sorted(tried, key=lambda pair: (pair[0].rank, -mean_return(pair[1]))):
        closed = gain(played, runs).mean
        if closed < max(0.7 * best, gap.mean / 2 if gap else 0) or not _is_large(lab, played, runs):
            continue
        # An undertrained agent too is often helped a little by chance, or by another checkpoint.
        if cause.rank < _MAY_BE_UNDERTRAINED or plays_well(lab, played) or _is_halfway(lab, played):
            yield _finding(lab, cause, played, runs)
            return
        lab.symptoms.append(
            f"{cause.change}, it earns {gain(played, runs)} more, but still does not play well."
        )
        if gap and not lab.doubt:
            yield replace(_finding(lab, cause, played, runs), rank=ONLY_AS_A_RESULT)
            return
    if lab.doubt:
        raise lab.doubt
    if gap:
        lab.symptoms.append(
            f"It earns {gap} less than its file says it did in training, and no usual cause "
            "closes that gap. Was it trained with other options or wrappers?"
        )
    elif not agent.training and agent.name not in lab.setup.built_in_agents:
        raise NotChecked("The agent does not say how it was trained.")


def _is_halfway(lab: Lab, played: list[Run]) -> bool:
    with suppress(NotChecked):
        plain_pupil(lab)
    gained = lab.progress(played) - lab.progress(lab.agents_runs)
    return lab.progress(played) > 0.5 and gained > 0.3


def _gap(lab: Lab) -> Gain | None:
    """How far it is below its last training episodes, if clearly. It is often far above them."""
    training, runs = lab.setup.agent.training, [run for run in lab.agents_runs if not run.error]
    if not (training and len(training.returns) >= 5 and runs):
        return None
    then, now = mean_of(training.returns[-60:]), mean_of([run.total for run in runs])
    gap = Gain(then.mean - now.mean, float(np.hypot(then.margin, now.margin)))
    learnt = then.mean - mean_return(lab.random_runs)
    return gap if gap.mean > gap.margin and gap.mean > 0.15 * learnt > 0 else None


def _is_large(lab: Lab, runs: list[Run], over: list[Run]) -> bool:
    more = gain(runs, over)
    learnt = mean_return(runs) - mean_return(lab.naive_runs)
    return more.clear and more.mean > 0.2 * learnt > 0


def _finding(lab: Lab, cause: Cause, better: list[Run], worse: list[Run]) -> Finding:
    now, then = (mean_of([run.total for run in runs if not run.error]) for runs in (better, worse))
    proof = f"{cause.change}, it earns {now} in place of {then}: on the same {len(better)} seeds, "
    proof += f"{gain(better, worse)} more."
    if (training := lab.setup.agent.training) and training.returns:
        proof += f" In its last episodes of training it earned {mean_of(training.returns)}."
    good, bad = evidence.typical(better, worse)
    links = bad.link("as it is played"), good.link("as it should be")
    chart = evidence.earnings({"as it is played": bad, "as it should be": good})
    seeds = tuple(lab.seeds)
    shown = evidence.alone(links[0]) if "wrapper" in cause.names else evidence.side_by_side(*links)
    return Finding(
        KIND, cause.title, proof, cause.remedy, cause.names, seeds, shown, (chart,), rank=cause.rank
    )


def _file(lab: Lab) -> Path | None:
    source = lab.setup.request.agent.source
    path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
    return path.resolve() if path and path.is_file() else None


def _playing(lab: Lab, **changes: Any) -> Callable[[], list[Run]]:
    first = lab.setup.request
    agent = replace(first.agent, picked_from=(), **changes)
    return lambda: _played_as(lab, resolved(with_other_agent(first, agent)))


def _played_as(lab: Lab, request: Request) -> list[Run]:
    if request.spec.wrappers == lab.setup.request.spec.wrappers:
        return lab.play_all(the_agent, lab.rollout(load_for(lab.simulator, request)))
    simulator = request.spec.start()
    setup = replace(lab.setup, request=request, agent=load_for(simulator, request))
    simulator.world.most_steps = lab.world.most_steps
    other = Lab(setup, simulator, True, lab.effort, lab.first_seed)
    runs = [other.play(seed) for seed in lab.seeds]
    lab.steps += other.steps
    return runs


def _statistics(name: str, play: Callable[[], list[Run]]) -> Cause:
    return Cause(
        f"It needs the statistics in `{name}`, which are not beside it.",
        "With its observations normalised by them",
        "Wherever you play it, load them with `VecNormalize.load`, and set `training = False`.",
        (name, Path(name).name, "VecNormalize"),
        play,
    )


def _already_mended(lab: Lab) -> Iterator[Cause]:
    """What butfor put right on opening the agent. `play` is how it goes without that."""
    agent, wanted, path = lab.setup.agent, lab.setup.request.agent, _file(lab)
    if lab.rescaled:
        low, high = np.array(lab.setup.domain.action_range)
        plain = agent.then(lambda actions: 2 * (actions - low) / (high - low) - 1)
        yield Cause(
            "It was trained with actions from −1 to 1, and these have other bounds.",
            "With its actions rescaled to the bounds",
            "Play it behind `RescaleAction(env, -1, 1)`, as in training, or with --rescale.",
            ("RescaleAction", "action_space"),
            lambda: lab.play_all(the_agent, lab.rollout(plain)),
        )
    usual = statistics_named_after(path) + statistics_beside(path) if path else []
    if path and agent.normalized and wanted.normalize is None and not usual:
        for file in statistics_near(path)[:_MOST_FILES]:
            with suppress(ButforError):
                request = lab.setup.request.with_agent(normalize=str(file))
                if load_for(lab.simulator, request).fingerprint == agent.fingerprint:
                    name = Path(relpath(file, path.parent)).as_posix()
                    yield _statistics(name, _playing(lab, normalize=False))


def _other_files(lab: Lab) -> Iterator[Cause]:
    """The checkpoints of the same run of training."""
    path, training = _file(lab), lab.setup.agent.training
    if not (path and training and training.started):
        return
    folders = (
        [path.parent, path.parent.parent]
        if len(list(path.parents[1].glob("*"))) < 30
        else [path.parent]
    )
    found = {}
    for folder in folders:
        with suppress(ButforError):
            for file, steps in checkpoints_in(folder)[:500]:
                other = saved_training(file)
                if other and other.started == training.started and steps != training.num_timesteps:
                    found[file.resolve()] = steps or 0
    files = sorted(found, key=found.__getitem__)
    for file in files[:: -(-len(files) // _MOST_FILES) or 1]:
        name, early = (
            Path(relpath(file, path.parent)).as_posix(),
            found[file] < training.num_timesteps,
        )
        yield Cause(
            "Training made it worse: an earlier checkpoint plays better."
            if early
            else "This is not the run's best checkpoint: a later one plays better.",
            f"With the checkpoint `{name}` of the same run",
            f"Use `{name}`. `butfor evaluate --vary agent=FOLDER` compares all the checkpoints.",
            (name, file.name, path.name, "checkpoints"),
            _playing(lab, source=file),
            rank=_MAY_BE_UNDERTRAINED,
        )


def _sampling(lab: Lab) -> Iterator[Cause]:
    agent = lab.setup.agent
    if not lab.setup.temperature and (
        agent.kind in ("logits", "probabilities") or agent.has_spread
    ):
        yield Cause(
            "It was trained drawing its actions by chance, and fails when it takes the likeliest.",
            "With its actions sampled",
            "Play it with `deterministic=False`, or with --sample.",
            ("deterministic", "sampling"),
            lambda: lab.play_all(the_agent, lab.rollout(temperature=1.0)),
            rank=70,
        )


def _other_inputs(lab: Lab) -> Iterator[Cause]:
    agent, path = lab.setup.agent, _file(lab)
    if not agent.normalized:
        for file in statistics_near(path)[:_MOST_FILES] if path else ():
            name = Path(relpath(file, path and path.parent)).as_posix()
            yield _statistics(name, _playing(lab, normalize=str(file)))
        if isinstance(lab.world.env.observation_space, Box) and lab.random_runs[0].rows:
            yield Cause(
                "It was trained on normalised observations, and its statistics are missing.",
                "With its observations normalised by statistics guessed from play",
                "Save the normaliser with the model, and play behind it: `VecNormalize.save`.",
                ("VecNormalize", "NormalizeObservation"),
                lambda: _with_guessed_statistics(lab, agent),
                rank=21,
            )
    module, worn = (
        sys.modules[type(lab.world.base).__module__],
        map(type, every_layer(lab.world.env)),
    )
    kinds = {one for _, one in inspect.getmembers(module, inspect.isclass)} - set(worn)
    for kind in sorted(kinds, key=str) if lab.is_users else ():
        if issubclass(kind, Wrapper) and kind.__module__ == module.__name__:
            yield Cause(
                f"It plays as it trained only behind your wrapper `{kind.__name__}`.",
                "Behind that wrapper",
                f"Play it behind `{kind.__name__}` too, as with --wrapper.",
                (kind.__name__, "wrapper"),
                partial(_behind, lab, WrapperSpec(f"{kind.__module__}:{kind.__name__}")),
            )


def _with_guessed_statistics(lab: Lab, agent: Agent) -> list[Run]:
    seen, tried = lab.random_runs + lab.play_for(0.03, [lab.wandering(2)]), list[list[Run]]()
    for _ in range(2):  # the second time, they include where the mended agent goes
        rows = np.array([row for runs in (seen, *tried) for run in runs for row in run.rows])
        scaled = agent.behind(partial(_normalised, rows.mean(axis=0), rows.std(axis=0) + 1e-4))
        tried.append(lab.play_all(the_agent, lab.rollout(scaled)))
    return max(tried, key=mean_return)


def _normalised(mean: Array, scale: Array, rows: Array) -> Array:
    scaled: Array = ((rows - mean) / scale).clip(-10, 10)
    return scaled


def _behind(lab: Lab, wrapper: WrapperSpec) -> list[Run]:
    spec = lab.setup.request.spec
    spec = replace(spec, wrappers=(*spec.wrappers, wrapper))
    runs = _played_as(lab, replace(lab.setup.request, spec=spec))
    if [run.actions for run in runs] == [run.actions for run in lab.agents_runs]:
        raise NotChecked("It changes only the reward.")
    return runs
