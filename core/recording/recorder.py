"""Plays episodes straight into a file, in one process or in several."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from butfor.core.attribution import Explainer
from butfor.core.attribution.explainer import FIRST_RESULT
from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError
from butfor.core.explain.inquiry import Inquiry, engine_arguments
from butfor.core.explain.questions import OFFLINE, Budget, Explanation, Point, Question
from butfor.core.files import check_free
from butfor.core.recording import changes, codec
from butfor.core.recording.format import creating
from butfor.core.recording.header import Header
from butfor.core.recording.writer import Writer
from butfor.core.rollout.parallel import each_episode
from butfor.core.rollout.playing import play
from butfor.core.rollout.setup import Setup
from butfor.core.steps import KEY_MOMENTS, Moment, Step

EXPLAIN_CHOICES = ("all", "key", "none")
_MOST_UNWRITTEN = 200

Played = tuple[Step, Explanation | None]


@dataclass(frozen=True)
class Coverage:
    """Which steps to explain, and how."""

    explain: str = "key"
    question: Question = Question()  # noqa: RUF009  # frozen
    budget: Budget = OFFLINE

    def explains(self, step: Step) -> bool:
        # The last decision counts too, so that even an uneventful episode has an explanation.
        key = bool(step.moments & (KEY_MOMENTS | Moment.ENDING))
        return self.explain == "all" or (self.explain == "key" and key)


def repeatable_explanation(
    setup: Setup, step: Step, question: Question, budget: Budget = OFFLINE
) -> Explanation:
    """Keeps only the estimates at 32, 64, 128, … samples and the last. Others vary with timing."""
    points: dict[int, Point] = {}
    for explanation in Inquiry(setup, step, question).run(budget, noise=True):
        points |= {point.samples: point for point in explanation.history[-1:]}
    history = tuple(
        point
        for samples, point in points.items()
        if samples == max(points) or (samples > FIRST_RESULT and samples.bit_count() == 1)
    )
    return replace(explanation, history=history)


def record(
    setup: Setup,
    simulator: Simulator,
    seeds: range,
    coverage: Coverage,
    path: Path,
    overwrite: bool = False,
    jobs: int = 1,
    on_wait: Callable[[str], object] = lambda message: None,
) -> Generator[Played, None, None]:
    """Play the episodes and yield each step. The file keeps them even if the run is stopped.

    While another program has the file locked, play waits, and `on_wait` is told why.
    """
    check_free(path, overwrite)
    playing = each_episode(partial(_episode, coverage), setup, simulator, seeds, jobs)
    with closing(playing):
        first = next(playing)  # fail on a bad request before any file is made or replaced
        changes.check_fits(first[0], 0)
        if coverage.explain == "key":  # check the question now, not at the first key moment
            Explainer(**engine_arguments(setup, first[0], coverage.question))
        with creating(path, codec.pack_header(Header.of(setup), path), overwrite):
            pass
        writer: Writer = Writer(path, lambda message: writer.locked and on_wait(message))
        try:
            for number, (step, explanation) in enumerate(chain([first], playing)):
                changes.check_fits(step, number)
                writer.put(partial(changes.add_step, number, step))
                if explanation:
                    writer.put(partial(changes.add_explanation, number, explanation))
                writer.flush(leaving=_MOST_UNWRITTEN, patient=True)
                yield step, explanation
            writer.flush(patient=True)
        finally:
            writer.join()
    if writer.error:
        raise ButforError(writer.error)


def _episode(coverage: Coverage, setup: Setup, simulator: Simulator, seed: int) -> Iterator[Played]:
    for step in filter(None, play(setup, simulator, seed)):
        if coverage.explains(step):
            yield step, repeatable_explanation(setup, step, coverage.question, coverage.budget)
        else:
            yield step, None
