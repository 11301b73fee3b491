"""Sets up the experiment for one decision, and runs it for as long as it is asked to."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from butfor.core.arrays import Array
from butfor.core.attribution.backgrounds import Rows, Uniform
from butfor.core.attribution.budget import Budget
from butfor.core.attribution.checks import whole_number
from butfor.core.attribution.counterfactuals import Search
from butfor.core.attribution.enumeration import Table, enumerate_draws, should_enumerate
from butfor.core.attribution.experiment import Experiment
from butfor.core.attribution.features import Feature, checked_inputs
from butfor.core.attribution.options import RESP_METHODS, Variant, choose_methods
from butfor.core.attribution.outputs import Discrete, choose_reader
from butfor.core.attribution.players import Players, Selection
from butfor.core.attribution.policy import PacedPolicy, Pausable, Policy
from butfor.core.attribution.result import Result
from butfor.core.attribution.sampling import Sampler
from butfor.core.attribution.tally import Estimates
from butfor.core.errors import ButforError

FIRST_RESULT = 32  # samples; it comes before the first long search for but-for examples
RESULT_SECONDS = 0.07  # a result also waits for its batch to end, so about ten come each second


class Explainer:
    """Explains one decision. Use it from one thread at a time; its results may go anywhere.

    `policy` maps an array of rows × features to rows × actions. `docs/scores.md` describes the
    keywords.
    """

    def __init__(
        self,
        policy: Policy,
        state: ArrayLike,
        features: Iterable[Feature],
        *,
        seed: int = 0,
        methods: Iterable[str] | None = None,
        exact: bool | None = None,
        background: ArrayLike | None = None,
        background_name: str | None = None,
        groups: Mapping[str, Selection] | None = None,
        fixed: Selection = (),
        max_witness: int | None = None,
        smallest_only: bool = False,
        normalize: bool = True,
        pooled: bool = False,
        temperature: float = 0.0,
        output: str = "scores",
        action_range: tuple[ArrayLike, ArrayLike] | None = None,
        sharpness: float | None = None,
        dimension: int | None = None,
        action_names: Sequence[str] | None = None,
        possible: Callable[[Array], Any] | None = None,
        counterfactuals: bool = True,
    ) -> None:
        features, row = checked_inputs(features, state)
        self._seed = whole_number(seed, "seed", 0)
        players = Players(features, groups, fixed)
        listed, has_action = background is None, output != "real"
        source = Uniform(features, players, row) if listed else Rows(background, players, row)
        variant = Variant(max_witness, bool(smallest_only), bool(normalize), bool(pooled))
        variant.check(has_action, listed)
        methods = choose_methods(methods, has_action)
        forecasts = methods[0] in RESP_METHODS and not (smallest_only or pooled)
        paced = PacedPolicy(policy, row)
        reader = choose_reader(
            output, paced.at_state, temperature, action_range, sharpness, dimension, forecasts
        )
        present = reader.read(paced.at_state[None])
        names = None if action_names is None else tuple(map(str, action_names))
        if isinstance(reader, Discrete) and names and len(names) != reader.actions:
            raise ButforError(
                f"There are {len(names)} action_names, but the policy returned "
                f"{reader.actions} scores; give a name for each."
            )

        self._experiment = experiment = Experiment(
            paced, reader, row, features, players, source, methods, variant, present
        )
        self._output = output
        self._background = background_name or source.name
        self._action_names = names or None
        self._options = {"seed": self._seed, **asdict(variant)}
        self._options |= {"temperature": temperature, "sharpness": sharpness}
        if dimension is not None:
            self._options["dimension"] = int(dimension)
        self._search = Search(experiment, possible) if counterfactuals and has_action else None
        enumerated = should_enumerate(experiment, exact)
        self._sampler = None if enumerated else Sampler(experiment, self._seed, self._search)
        self._must_enumerate = bool(exact)
        self._exact: Estimates | None = None
        self._work: Pausable[None] | None = None
        self._work_end = 0

    def run(
        self,
        *,
        samples: int | None = None,
        seconds: float | None = None,
        precision: float | None = None,
        settle: int | None = None,
        cancelled: Callable[[], bool] | None = None,
    ) -> Iterator[Result]:
        """Yields ever better results, up to the first limit met. Call it again to continue.

        `samples` is a total, `precision` the half-width of every 95% interval, and `settle` the
        number of leading causes that must have settled under every method. With no limit it takes
        2,000 more samples. It yields at least once, unless `cancelled` first returns True.
        """
        budget = Budget(samples, seconds, precision, settle).checked()
        return self._run(budget, cancelled, streaming=True)

    def _run(
        self, budget: Budget, cancelled: Callable[[], bool] | None, streaming: bool
    ) -> Iterator[Result]:
        cancelled = cancelled or (lambda: False)
        started = time.perf_counter()
        if not self._sampler and self._exact is None:
            # If the policy is too slow to enumerate in time, fall back on sampling.
            patience = math.inf if self._must_enumerate else budget.patience()
            self._work = self._work or self._enumerate()
            if not self._proceed(lambda: time.perf_counter() - started > patience or cancelled()):
                if time.perf_counter() - started <= patience:
                    return
                self._work = None
                self._sampler = Sampler(self._experiment, self._seed, self._search)
        if self._sampler:
            yield from self._sample(self._sampler, budget, started, cancelled, streaming)
        elif self._exact:
            yield self._result(self._exact)

    def _enumerate(self) -> Pausable[None]:
        experiment = self._experiment
        table = Table(experiment)
        readings = yield from table.read()
        if self._search:
            complete = isinstance(experiment.background, Uniform)
            yield from self._search.from_table(table, readings, complete)
        self._exact = yield from enumerate_draws(experiment, table, readings)

    def _sample(
        self,
        sampler: Sampler,
        budget: Budget,
        started: float,
        cancelled: Callable[[], bool],
        streaming: bool,
    ) -> Iterator[Result]:
        deadline, last = started + (budget.seconds or math.inf), budget.last_sample(sampler.samples)
        shown, shown_at = 0, time.perf_counter()

        def interrupted() -> bool:
            late = time.perf_counter() > deadline and sampler.samples > 0 and sampler.steady
            return late or cancelled()

        if self._work_end > last and sampler.steady:
            self._work = None
        while sampler.samples < last or self._work:
            check_at = budget.next_check(sampler.samples)
            if not self._work:
                # Batches start small if results are awaited, or if time could run out in one.
                doubling = max(FIRST_RESULT, 1 << sampler.samples.bit_length())
                early = doubling if streaming or budget.seconds else last
                self._work_end = sampler.batch_end(min(last, check_at, early))
                self._work = sampler.advance(self._work_end)
            if not self._proceed(interrupted):
                break
            count = sampler.samples
            if count == check_at and budget.met(self._result(sampler.estimates())):
                break
            doubled = count >= FIRST_RESULT and count.bit_count() == 1
            if streaming and (doubled or time.perf_counter() - shown_at >= RESULT_SECONDS):
                shown, shown_at = count, time.perf_counter()
                yield self._result(sampler.estimates())
        if sampler.samples > shown and sampler.steady:
            yield self._result(sampler.estimates())

    def _proceed(self, interrupted: Callable[[], bool]) -> bool:
        """Run the current work and say whether it finished. Unfinished work is kept for later."""
        work, self._work = self._work, None  # work that raises is started afresh next time
        for _ in work or ():
            if interrupted():
                self._work = work
                return False
        return True

    def _result(self, estimates: Estimates) -> Result:
        experiment = self._experiment
        examples = self._search.examples if self._search else ()
        return Result(
            features=experiment.features,
            state=experiment.state.astype(np.float64),
            output=self._output,
            outputs=experiment.policy.at_state.astype(np.float64),
            action=experiment.reader.action(experiment.policy.at_state),
            action_names=self._action_names,
            names=experiment.players.names,
            members=experiment.players.members,
            scores={method: found.score for method, found in estimates.by_method.items()},
            stderr={method: found.stderr for method, found in estimates.by_method.items()},
            transitions=estimates.transitions,
            distribution=estimates.distribution,
            counterfactuals=examples,
            exact=self._sampler is None,
            samples=estimates.samples,
            evaluations=experiment.policy.evaluations,
            background=self._background,
            left_out=estimates.left_out,
            constant=not estimates.moved and not examples,
            options=dict(self._options),
        )


class Keywords(TypedDict, total=False):
    """The keywords of `Explainer`, which `explain` and `explain_stream` pass on."""

    seed: int
    methods: Iterable[str] | None
    exact: bool | None
    background: ArrayLike | None
    background_name: str | None
    groups: Mapping[str, Selection] | None
    fixed: Selection
    max_witness: int | None
    smallest_only: bool
    normalize: bool
    pooled: bool
    temperature: float
    output: str
    action_range: tuple[ArrayLike, ArrayLike] | None
    sharpness: float | None
    dimension: int | None
    action_names: Sequence[str] | None
    possible: Callable[[Array], Any] | None
    counterfactuals: bool


def explain(
    policy: Policy,
    state: ArrayLike,
    features: Iterable[Feature],
    *,
    samples: int | None = None,
    seconds: float | None = None,
    precision: float | None = None,
    settle: int | None = None,
    **keywords: Unpack[Keywords],
) -> Result:
    """Why does `policy` do what it does in `state`? See `Explainer` and its `run`."""
    budget = Budget(samples, seconds, precision, settle).checked()
    explainer = Explainer(policy, state, features, **keywords)
    return deque(explainer._run(budget, None, streaming=False), maxlen=1)[0]


def explain_stream(
    policy: Policy,
    state: ArrayLike,
    features: Iterable[Feature],
    *,
    samples: int | None = None,
    seconds: float | None = None,
    precision: float | None = None,
    settle: int | None = None,
    **keywords: Unpack[Keywords],
) -> Iterator[Result]:
    """Yields ever better results, ending with the one that `explain` returns."""
    explainer = Explainer(policy, state, features, **keywords)
    return explainer.run(samples=samples, seconds=seconds, precision=precision, settle=settle)
