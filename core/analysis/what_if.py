"""Other states and other futures of a played step. The episode itself is never touched."""

import itertools
import math
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from butfor.core.analysis.intervals import mean_and_margin
from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain, MapAxes
from butfor.core.environments.masks import mask_method
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.world import SURVEY_STEPS
from butfor.core.errors import ButforError
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.questions import OVERVIEW, Question
from butfor.core.present.answers import Answer
from butfor.core.present.scores import percent
from butfor.core.present.sentences import counted
from butfor.core.present.signals import Signals, Tracer
from butfor.core.rollout.checkpoints import RecentCheckpoints
from butfor.core.rollout.choice import choose, value_estimate
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Action, Scene, Step, numbers_in

BRANCH_STEPS = 8000
"""About how many steps all the runs of a branch may take together; fewer where steps are slow."""
MOST_RUNS = 1000
LONG_EPISODE = 10_000
STILL_GOING = "Still going"
_SHOWN_SCENES, _SCENES_A_SECOND = 300, 10
_MOST_TRACED = 500_000
"""How many numbers a future's signals may hold, so that it can be stored."""


def future_steps(real: int) -> int:
    """The step at which a changed episode is stopped, given how long the real one was.

    An agent that has been rescued may otherwise play on for ever.
    """
    return max(LONG_EPISODE, 2 * real)


@dataclass(frozen=True)
class Future:
    """Everything from one decision to the end of the episode."""

    first_action: Action
    scenes: Mapping[int, Scene]
    """By steps since the decision. Quick environments keep only some, and always the ending."""
    ending: str
    steps: int
    returns: tuple[float, ...]
    """One for each run. The scenes and ending are those of the first, with the episode's luck."""
    outcomes: Mapping[str, int]
    mishap: str = ""
    """A failure of the first run that did not end it, with its step."""
    signals: Signals | None = field(default=None, compare=False)
    """Those of the first run, or of its start if it is very long."""

    def kept_at(self, since: int) -> int:
        """The latest moment up to `since` that has a scene."""
        return max(kept for kept in self.scenes if kept <= since)

    def scene_at(self, since: int) -> Scene:
        return self.scenes[self.kept_at(since)]

    @property
    def mean(self) -> float:
        return float(np.mean(self.returns))

    @property
    def margin(self) -> float:
        """Half the width of the mean's 95% interval."""
        return mean_and_margin(self.returns)[1]

    def summary(self) -> str:
        """How the first run ended and, if there were more, how they went on average."""
        steps, runs = counted(self.steps, "step"), len(self.returns)
        text = f"{self.ending}, after {steps}. Return from here: {self.returns[0]:.3g}."
        text = f"{self.mishap}. {text}" if self.mishap else text
        if runs == 1:
            return text
        counts = Counter(self.outcomes).most_common()
        if len(counts) == len(set(self.returns)) == 1:
            return f"{text}\nAll {runs:,} runs ended like that."
        shares = (f"{name.lower()} {percent(n / runs)}" for name, n in counts)
        average = f"{self.mean:.3g} ± {self.margin:.2g}"
        return f"{text}\nOver {runs:,} runs: {average}; {', '.join(shares)}."


def best_alternative(step: Step) -> int | None:
    """The best-scoring discrete action that was available and was not taken."""
    ranked: list[int] = (-step.scores).argsort().tolist()
    return next(
        (a for a in ranked if a not in (step.action, *step.unavailable, *step.forbidden)), None
    )


@dataclass(frozen=True, eq=False)
class PolicyMap:
    axes: MapAxes
    states: Array
    """Down x across x features."""
    actions: Array
    """Down x across. For continuous actions, the first dimension's value."""
    possible: Array
    causes: Array | None = None
    """Each state's top cause as an index into `cause_names`; -1 where there is none."""
    cause_names: tuple[str, ...] = ()
    cause_colours: tuple[int, ...] = ()
    method: str = ""
    background: str = ""

    @property
    def varied(self) -> list[int]:
        return [feature for feature, _ in (*self.axes.down, *self.axes.across)]

    def nearest(self, state: Array) -> tuple[int, int]:
        """The cell that is most like this state."""
        offsets = abs(self.states - state) / (np.ptp(self.states, axis=(0, 1)) + 1e-9)
        return divmod(int(offsets[..., self.varied].sum(axis=2).argmin()), len(offsets[0]))

    def describe(self, cell: tuple[int, int], domain: Domain, scene: Scene) -> str:
        """A cell's state, action and top cause, each on a line."""
        lines = [" is ".join(domain.fact(f, self.states[cell], scene)) for f in self.varied]
        action = self.actions[cell]
        lines.append(f"{action:+.2f}" if domain.action_range else domain.action_name(int(action)))
        if self.causes is not None and self.causes[cell] >= 0:
            lines.append(f"Top cause: {self.cause_names[self.causes[cell]]}")
        return "\n".join(lines + ["This state cannot occur."] * (not self.possible[cell]))


def map_of_causes(answer: Answer) -> dict[str, MapAxes]:
    """The map of the two strongest features, by its name, where butfor knows no better one."""
    domain = answer.whole[0]
    ranked = (member for player in answer.order for member in answer.result.members[player])
    pair = sorted([feature for feature in ranked if feature < len(domain.features)][:2])
    if domain.kind != Domain.kind or len(pair) < 2 or len(domain.features) < 3:
        return {}
    down, across = (domain.features[feature] for feature in pair)
    values = down.values[:40][:: -1 if down.continuous else 1]
    axes = MapAxes(((pair[0], values),), ((pair[1], across.values[:40]),))
    return {f"{down.name} and {across.name}": axes}


def tick_texts(domain: Domain, feature: int, values: Sequence[float]) -> tuple[str, ...]:
    """The values along a map's side, with no more digits than tell them apart."""
    digits = 2 - int(np.floor(np.log10(np.ptp(values) or 1)))
    return tuple(domain.features[feature].text(round(value, digits) + 0) for value in values)


def decision_on(setup: Setup, step: Step) -> Step:
    """An edited step, with the decision that the agent makes on its observation."""
    draw = step.seed, step.index
    choice = choose(setup.agent, step.observation, setup.temperature, draw, step.context)
    return Step(
        *(step.seed, step.index, step.observation, step.state, choice.scores, choice.action),
        scene=step.scene,
        probabilities=choice.probabilities,
        unavailable=step.unavailable,
        context=step.context,
        unmasked=choice.unmasked,
        sight=step.sight,
    )


class Sandbox:
    """A spare copy of the environment, brought to a step by the actions that led there."""

    def __init__(
        self, setup: Setup, simulator: Simulator, checkpoints: RecentCheckpoints | None = None
    ) -> None:
        self.setup, self.rollout = setup, setup.rollout(simulator)
        self.world, self.observer = simulator.world, simulator.observer
        self._checkpoints = checkpoints or RecentCheckpoints()

    def visit(self, step: Step, earlier: Sequence[Action], terms: bool = False) -> Iterator[None]:
        self.rollout.splitting = self.setup.request.spec.splitting if terms else ""
        checkpoint = self._checkpoints.before(step, earlier)
        yield from self.rollout.restore(checkpoint)
        if checkpoint.snapshot is None:
            self._checkpoints.keep(self.rollout.checkpoint())

    def imagine(self, step: Step, earlier: Sequence[Action], state: Array) -> Iterator[Step | None]:
        """The last item is the decision that the agent would make in `state`."""
        if isinstance(self.setup.domain, PictureDomain):
            yield decision_on(self.setup, self.setup.domain.edited(step, state))
            return
        yield from self.visit(step, earlier)
        drawn = self._put(step, state)
        scene = self.rollout.scene() if drawn else replace(step.scene, regions=())
        yield self.rollout.decide(self.setup.domain, scene)

    def show(self, state: Array, observation: Array | None = None) -> Step:
        """The decision in a typed state, taken exactly as typed."""
        rollout, domain = self.rollout.start(0), self.setup.domain
        with rollout.naming_failures():
            if observation is None:
                observation = domain.observations(state[None], self.world.observation)[0]
            staged = self.observer.stage(domain, state)
            scene = rollout.scene() if staged else Scene()
        agent = self.setup.agent
        if (
            agent.masked
            and agent.mask_table is None
            and not (staged and mask_method(self.world.env))
        ):
            raise ButforError(
                "The action mask of a typed state is not known. Name a played step, with --seed "
                "and --step."
            )
        self.world.observation = observation
        return rollout.decide(domain, scene)

    def branch(
        self,
        step: Step,
        earlier: Sequence[Action],
        state: Array | None,
        action: Action | None,
        then: Sequence[Action] = (),
        most_scenes: int = _SHOWN_SCENES,
    ) -> Iterator[tuple[Future, Future] | None]:
        """Yields the futures without and with the change. Where luck matters, runs are added.

        The actions of `then` are taken after `action`, before the agent resumes.
        """
        self.setup.require_replay()
        changes = (None, (step.action,)), (state, (action, *then))
        real = yield from self._play(step, earlier, *changes[0], 0, most_scenes, math.inf)
        stop = future_steps(len(earlier) + real.steps)
        futures = [real, (yield from self._play(step, earlier, *changes[1], 0, most_scenes, stop))]
        yield futures[0], futures[1]
        cost = 2 * len(earlier) + futures[0].steps + futures[1].steps
        affordable = BRANCH_STEPS * self.world.survey_steps / SURVEY_STEPS
        runs = int(np.clip(affordable / cost, 10 if stop < 10 * LONG_EPISODE else 1, MOST_RUNS))
        if not (self.world.random or self.setup.temperature):
            return
        for run in range(1, runs):
            for side, change in enumerate(changes):
                other = yield from self._play(step, earlier, *change, run, 0, stop)
                so_far = futures[side]
                futures[side] = replace(
                    so_far,
                    returns=so_far.returns + other.returns,
                    outcomes=Counter(so_far.outcomes) + Counter(other.outcomes),
                )
            if run % 50 == 9 or run == runs - 1:
                yield futures[0], futures[1]

    def episode(self, seed: int, actions: Sequence[Action] = ()) -> Iterator[Future | None]:
        """The last item is a whole episode. It begins with `actions`, and then the agent plays."""
        self.rollout.splitting = self.setup.request.spec.splitting
        self.rollout.start(seed)
        stop = future_steps(len(actions))
        yield (yield from self._play_on(actions, 0, _SHOWN_SCENES, stop))

    def decision_in(
        self, seed: int, actions: Sequence[Action], index: int
    ) -> Iterator[Step | None]:
        """The last item is the agent's own decision at a step of such an episode."""
        rollout = self.rollout.start(seed)
        while rollout.index < index and not self.world.ended:
            rollout.advance(*actions[rollout.index :][:1])
            yield None
        yield rollout.decide(self.setup.domain, rollout.scene())

    def policy_map(
        self, step: Step, earlier: Sequence[Action], axes: MapAxes, question: Question, method: str
    ) -> Iterator[PolicyMap | None]:
        """Yields the map of actions, and then, if the features are discrete, the top causes too."""
        setup, domain = self.setup, self.setup.domain
        features, values = zip(*axes.down, *axes.across, strict=True)
        down = int(np.prod([len(listed) for _, listed in axes.down]))
        cells = list(itertools.product(*values))
        states = np.tile(step.state, (len(cells), 1))
        states[:, features] = cells
        observations = domain.observations(states, step.observation)
        if domain.rows_change_owner:  # moving one car can reorder the rows or reveal another car
            for cell, state in enumerate(states):
                yield from self.visit(step, earlier)
                self._put(step, state)
                observations[cell] = self.world.observation
                yield None
        scores = setup.agent.scores(observations, step.context)
        actions = scores[:, 0] if domain.action_range else scores.argmax(axis=1)
        possible = domain.possible(domain.states(observations), replace(step, scene=Scene()))
        found = PolicyMap(
            axes,
            states.reshape(down, -1, len(step.state)),
            actions.reshape(down, -1),
            possible.reshape(down, -1),
        )
        yield found
        if any(feature.continuous for feature in domain.features):
            return
        causes = np.full(len(cells), -1)
        for cell, state in enumerate(states):
            there = replace(step, state=state, observation=observations[cell], scores=scores[cell])
            result = Inquiry(setup, there, question).answer(OVERVIEW, check=False).result
            method = method if method in result.scores else next(iter(result.scores))
            top = result.ranking(method)[0]
            causes[cell] = top if abs(result.scores[method][top]) > 1e-9 else -1
            yield None
        colours = tuple(members[0] for members in result.members)
        found = replace(found, method=method, background=result.background, cause_colours=colours)
        yield replace(found, causes=causes.reshape(down, -1), cause_names=result.names)

    def _put(self, step: Step, state: Array) -> bool:
        """Put the world in `state`. If it cannot be, show the agent that state anyway."""
        domain = self.setup.domain
        with self.rollout.naming_failures():
            taken = self.observer.put(domain, state)
        if not taken:
            self.world.observation = domain.observations(state[None], step.observation)[0]
        return taken

    def _play(
        self,
        step: Step,
        earlier: Sequence[Action],
        state: Array | None,
        forced: Sequence[Action | None],
        run: int,
        most_scenes: int,
        stop: float,
    ) -> Generator[None, None, Future]:
        yield from self.visit(step, earlier, terms=not run)
        setup = self.setup
        if state is not None and not self._put(step, state):
            reason = setup.domain.why_impossible(state) or "this environment's state cannot be set"
            raise ButforError(f"The edit cannot be played forward: {reason}.")
        if (first := forced[0]) is not None and not self._allows(first):
            raise ButforError(
                f"The mask rules out {setup.domain.action_name(first)} here. Choose another action."
            )
        if run:
            self.rollout.reshuffle(run)
        return (yield from self._play_on(forced, run, most_scenes, stop))

    def _play_on(
        self, forced: Sequence[Action | None], run: int, most_scenes: int, stop: float
    ) -> Generator[None, None, Future]:
        domain, rollout, world = self.setup.domain, self.rollout, self.world
        scenes, steps, total, mishap = dict[int, Scene](), 0, 0.0, ""
        stride = max(1, round(1 / (_SCENES_A_SECOND * domain.step_seconds)))
        tracer = Tracer(domain, rollout.index)
        while not world.ended and rollout.index < stop:
            if steps % stride == 0 and len(scenes) < most_scenes:
                scenes[steps] = rollout.scene()
            action = forced[steps] if steps < len(forced) else None
            action = action if action is None or self._allows(action) else None
            if run or tracer.size > _MOST_TRACED:
                rollout.advance(action)
            else:
                tracer.add(self._traced(action, scenes.get(steps, Scene())))
            if not (run or mishap or world.ended) and (failure := world.failure()):
                mishap = f"{failure.text} at step {rollout.index - 1}"
            steps, total = steps + 1, total + world.reward
            yield None
        if run == 0:
            scenes[steps] = rollout.scene()
        ending, outcome = (
            (world.ending_text(), world.outcome()) if world.ended else [STILL_GOING] * 2
        )
        first, signals = rollout.actions[tracer.first], None if run else tracer.signals
        return Future(first, scenes, ending, steps, (total,), {outcome: 1}, mishap, signals)

    def _traced(self, action: Action | None, scene: Scene) -> Step:
        """Take a step, and keep only what its signals need."""
        rollout, world, seen = self.rollout, self.world, self.world.observation
        state, index = self.setup.domain.states(seen[None])[0], rollout.index
        value = value_estimate(self.setup.agent, seen, rollout.context())
        taken = rollout.advance(action)
        step = Step(rollout.seed, index, seen, state, state[:0], taken, scene, value=value)
        return replace(step, reward=world.reward, terms=world.terms, info=numbers_in(world.info))

    def _allows(self, action: Action) -> bool:
        mask = self.rollout.context().mask
        return mask is None or not isinstance(action, int) or bool(mask[action])
