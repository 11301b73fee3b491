"""An agent playing in a world. Every feature that plays an episode does so through `Rollout`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import TYPE_CHECKING, Self

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.environments.masks import read_mask
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.world import InvalidValue, Splitting
from butfor.core.environments.wrapping import every_layer
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.rewards.terms import Amounts, add_to
from butfor.core.rollout.checkpoints import Checkpoint
from butfor.core.rollout.choice import Choice, best_action, choose, is_plain
from butfor.core.steps import NO_CONTEXT, Action, Context, Scene, Step

if TYPE_CHECKING:  # it loads Gymnasium, which replay must not
    from butfor.core.agents.agent import Agent

MAX_SEED = 2_000_000_000


class EnvironmentFailure(ButforError):
    """The environment's own code raised an error."""


class Rollout:
    """Plays one episode at a time, and draws nothing unless asked. Begin with `start` or `restore`.

    The agent's random draws depend only on the seed and the step, so returning to a step repeats
    them.
    """

    def __init__(
        self,
        simulator: Simulator,
        agent: "Agent",
        temperature: float = 0.0,
        splitting: Splitting = "",
    ) -> None:
        self.splitting = splitting
        self.term_totals = Amounts()
        """If it is `splitting`: what each term has paid since the last `start` or `restore`."""
        self.simulator, self.world = simulator, simulator.world
        self.agent, self.temperature = agent, temperature
        self.seed, self._shift = 0, agent.action_shift
        self.actions: list[Action] = []
        self._luck: tuple[int, ...] = ()
        self.memory: Array | None = None
        self._observed: Array | None = None
        self._recalled: tuple[Array, Array | None, Array | None] | None = None
        """The last decision's observation and memory, and the memory that followed from them."""
        self.senses: Callable[[Array], Array] | None = None
        """What the agent is shown for each observation. It is called once a step, in order."""
        self._sensed: tuple[Array, Array] | None = None
        self.told: Action | None = None
        """Its next action, if that has been worked out in a batch. See `in_step.py`."""

    @property
    def index(self) -> int:
        """The step about to be decided, counted from 0."""
        return len(self.actions)

    @property
    def horizon(self) -> int:
        """The most steps that an episode can take."""
        return self.world.most_steps

    def start(self, seed: int) -> Self:
        self.seed, self.actions, self._luck, self.told = seed, [], (), None
        self.memory = self.agent.memory.initial if self.agent.memory else None
        self.world.splitting, self.term_totals = self.splitting, {}
        with self.naming_failures():
            self.simulator.reset(seed)
        self._observed = self.world.observation
        return self

    def context(self) -> Context:
        """The agent's memory and mask at the present step."""
        if not self.agent.masked:
            return NO_CONTEXT if self.memory is None else Context(self.memory)
        table, world = self.agent.mask_table, self.world
        known = None if table is None else table[int(world.observation[0])]
        with self.naming_failures():
            # The environment's own mask may still be that of the state before an edit.
            mask = known if known is not None and self._is_edited() else read_mask(world)
        follows = known is not None and not self.senses and np.array_equal(known, mask)
        return Context(self.memory, mask, follows)

    def _is_edited(self) -> bool:
        return self.world.observation is not self._observed

    def seen(self) -> Array:
        """The observation as the agent gets it."""
        observation = self.world.observation
        if self.senses is None:
            return observation
        if self._sensed is None or self._sensed[0] is not observation:
            self._sensed = observation, self.senses(observation)
        return self._sensed[1]

    def choose(self) -> Choice:
        observation, draw = self.seen(), (self.seed, self.index, *self._luck)
        choice = choose(self.agent, observation, self.temperature, draw, self.context())
        self._recalled = observation, self.memory, choice.memory
        return choice

    def act(self) -> Action:
        """The action that `choose` gives. This is quicker, where the scores are not needed."""
        action = self.told
        if action is None and is_plain(self.agent, self.temperature):
            action = best_action(self.agent, self.seen())
        return self.choose().action if action is None else action

    def advance(self, action: Action | None = None) -> Action:
        """Take `action`, or else the agent's own choice. Returns the action taken."""
        taken, world = self.act() if action is None else action, self.world
        self.told = None
        if self.memory is not None:  # The agent sees the step even if another action is forced.
            seen, before, later = self._recalled or (None, None, None)
            if seen is not self.seen() or before is not self.memory:
                later = self.agent.recall(self.seen(), self.memory)[1]
            self.memory = later
        world.splitting = self.splitting
        try:  # as `naming_failures`, which is too slow for every step
            self.simulator.step(taken + self._shift if isinstance(taken, int) else taken)
        except ButforError:
            raise
        except Exception as error:
            raise self._failure(error, self.index) from error
        self.actions.append(taken)
        if self.splitting:
            add_to(self.term_totals, world.terms)
        self._observed = world.observation
        if len(self.actions) >= world.most_steps and not world.ended:
            world.truncated = world.cut_short = True
        return taken

    def run(self) -> Iterator[tuple[Array, Action]]:
        """Let the agent play to the end. Yields each observation and action after the step."""
        while not self.world.ended:
            observation = self.world.observation
            yield observation, self.advance()

    def scene(self) -> Scene:
        with self.naming_failures():
            return self.simulator.observer.scene()

    def decide(self, domain: Domain, scene: Scene) -> Step:
        """The agent's decision in the present state. The action is not taken yet."""
        observation, choice = self.world.observation, self.choose()
        with self.naming_failures():
            state, unavailable = domain.states(observation[None])[0], self.world.unavailable()
        step = Step(
            *(self.seed, self.index, observation, state, choice.scores, choice.action, scene),
            probabilities=choice.probabilities,
            unavailable=unavailable,
            context=self.context(),
            unmasked=choice.unmasked,
        )
        return self.simulator.observer.look(domain, step)

    def reshuffle(self, luck: int) -> None:
        """Play on with other luck, both in the world and in the agent's own draws."""
        self._luck = (luck,)
        self.world.reshuffle(luck)

    def checkpoint(self) -> Checkpoint:
        """The present moment. Take it before any edit or reshuffle, which a replay would miss."""
        with self.naming_failures():
            snapshot = self.world.save()
        world = self.world
        return Checkpoint(
            self.seed,
            tuple(self.actions),
            world.observation,
            snapshot,
            self.memory,
            deepcopy(world.info.get("action_mask")) if self.agent.masked else None,
            world.luck.fork(every_layer(world.env))
            if world.luck and snapshot is not None
            else None,
        )

    def restore(self, checkpoint: Checkpoint) -> Iterator[None]:
        """Return to a checkpoint. Yields after each replayed step, so that it can be cancelled."""
        if checkpoint.snapshot is not None:
            self.seed, self.actions, self._luck = checkpoint.seed, list(checkpoint.actions), ()
            self.world.load(checkpoint.snapshot)
            self.term_totals = {}
            if checkpoint.luck:
                self.world.luck = checkpoint.luck.fork(every_layer(self.world.env))
            self.memory, self._observed = checkpoint.memory, self.world.observation
            if checkpoint.info_mask is not None:
                self.world.info = {"action_mask": checkpoint.info_mask}
            return
        self.start(checkpoint.seed)
        if checkpoint.memory is not None:
            self.memory = None  # so that the replay need not run the agent
        for action in checkpoint.actions:
            self.advance(action)
            yield None
        if checkpoint.memory is not None:
            self.memory = checkpoint.memory
        self.term_totals = {}
        if not np.allclose(self.world.observation, checkpoint.observation, atol=1e-5):
            raise ButforError(
                "The environment did not come back to this step from its seed and actions. It may "
                "ignore its seed, or be another version than the one that was played."
            )

    @contextmanager
    def naming_failures(self, index: int | None = None) -> Iterator[None]:
        """Turns an error in the environment's code into one that names the seed and step."""
        try:
            yield
        except ButforError:
            raise
        except Exception as error:
            raise self._failure(error, self.index if index is None else index) from error

    def _failure(self, error: Exception, index: int) -> EnvironmentFailure:
        cause = str(error) if isinstance(error, InvalidValue) else in_plain_words(error)
        return EnvironmentFailure(
            f"The environment failed at step {index} of seed {self.seed} ({cause}). Mend it, or "
            "try another seed."
        )
