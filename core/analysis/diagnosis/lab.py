"""Where the experiments play: one environment, a budget of steps, and the runs that they share."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np

from butfor.core.agents.agent import Agent
from butfor.core.analysis.diagnosis import endings
from butfor.core.analysis.diagnosis.findings import Finding
from butfor.core.analysis.diagnosis.runs import (
    Ending,
    NotChecked,
    Run,
    mean_return,
)
from butfor.core.analysis.diagnosis.source import (
    attributes_of,
    noting_locals,
    users_layers,
)
from butfor.core.environments.masks import forbids, has_mask
from butfor.core.environments.simulator import Simulator
from butfor.core.environments.world import World
from butfor.core.errors import ButforError
from butfor.core.rollout.rollout import Rollout
from butfor.core.rollout.setup import Setup
from butfor.core.steps import Action
from butfor.core.user_code.cost import calls_made

Policy = Callable[[Run], Action | None]
"""The next action of a run so far. None leaves it to the agent."""

MOST_STEPS, _FEWEST_STEPS, _CHEAP_CALLS = 240_000, 2500, 100
_SHORTEST_CAP = 10_000
_WIDEST_ROW, _FEWEST_SEEDS, _MOST_SEEDS = 300, 5, 40
Made = TypeVar("Made")


class Stopped(BaseException):
    """Ends an experiment from within the user's code, which must not catch it."""


def the_agent(_: Run) -> None:
    return None


def following(plan: Sequence[Action], then: Policy | None = None) -> Policy:
    """A plan's actions, and after them another policy's, or else the last one again."""

    def policy(run: Run) -> Action | None:
        if len(run) < len(plan):
            return plan[len(run)]
        return then(run) if then else plan[-1]

    return policy


def shared(make: Callable[["Lab"], Made]) -> Callable[["Lab"], Made]:
    """What several experiments need is made once for each lab."""

    @wraps(make)
    def once(lab: Lab) -> Made:
        if make not in lab.made:
            lab.made[make] = make(lab)
        made: Made = lab.made[make]
        return made

    return once


class Lab:
    def __init__(
        self, setup: Setup, simulator: Simulator, has_agent: bool, effort: float, seed: int
    ) -> None:
        self.setup, self.simulator, self.has_agent = setup, simulator, has_agent
        self.effort, self.first_seed, self.steps = effort, seed, 0
        self.random = np.random.default_rng(seed)
        self.stopped = False
        self.rescaled = False
        """Whether the agent fits only because butfor rescales its actions."""
        self.doubt: ButforError | None = None
        """A question about the agent's statistics, which is asked unless play answers it."""
        self.made: dict[object, Any] = {}
        self._spare_seeds = itertools.count(seed + 1_000_000)
        self.broken: list[Run] = []
        self.seed_in_play: int | None = None
        self.hanging: set[int | None] = set()
        """The seeds on which a call has hung. They are not played again."""
        self.ended_at = Counter[tuple[int, bool]]()
        """By an episode's length, and whether it terminated."""
        self.longest_run = 0
        self.has_aim = False
        """Whether an episode can succeed, other than by lasting."""
        self.best_known: list[Run] = []
        """The best policy's runs that an experiment has come upon."""
        self.findings: list[Finding] = []
        self.symptoms: list[str] = []
        self.unused_flaws: dict[str, str] = {}
        """By kind: the claim of each proven flaw in the reward that the agent does not exploit."""
        self.note_inner: Callable[[], list[float]] | None = None
        self._often_paid: set[str] = set()
        self._endings = defaultdict[frozenset[str], list[tuple[Ending, str]]](list)

    @property
    def world(self) -> World:
        return self.simulator.world

    @property
    def is_users(self) -> bool:
        """Whether any of the environment's code is from outside the well-known libraries."""
        return bool(users_layers(self.world))

    @cached_property
    def budget(self) -> int:
        """Steps for the whole diagnosis. A costly environment gets fewer."""
        rollout = self.setup.rollout(self.simulator)

        def one_step() -> None:
            if self.world.ended or not rollout.index:
                rollout.start(self.first_seed)
            rollout.advance(self.menu[rollout.index % len(self.menu)])

        try:
            calls = np.median([calls_made(one_step) for _ in range(7)])
        except ButforError:
            calls = _CHEAP_CALLS
        steps = MOST_STEPS * min(1, _CHEAP_CALLS / calls, self.world.steps_a_second / 3000)
        steps = min(steps, 10_000) if self.world.byte_rows else steps
        budget = int(self.effort * max(_FEWEST_STEPS, steps))
        if not self.world.time_limit:
            self.world.most_steps = min(self.world.most_steps, max(_SHORTEST_CAP, budget // 8))
        return budget

    @cached_property
    def menu(self) -> list[Action]:
        """Every discrete action, or a few continuous ones that span the bounds."""
        domain = self.setup.domain
        if domain.action_range is None:
            return list(range(len(domain.actions)))
        low, high = np.array(domain.action_range)
        if (size := len(low)) <= 2:
            levels = (0, -1, 1, -0.5, 0.5)[: 5 if size == 1 else 3]
            places = np.array(list(itertools.product(levels, repeat=size)))
        else:
            places = np.vstack([np.zeros(size), np.eye(size), -np.eye(size), -np.ones(size)])
        return [tuple(row) for row in (low + (places + 1) / 2 * (high - low)).tolist()]

    def any_action(self) -> Action:
        return self.menu[int(self.random.random() * len(self.menu))]

    def wandering(self, hold: float, guide: Policy | None = None, share: float = 1.0) -> Policy:
        """Random actions, each held for about `hold` steps. A `guide` takes all but a `share`."""
        held: list[Action | None] = [None]

        def policy(run: Run) -> Action | None:
            if not run.actions or self.random.random() * hold < 1:
                held[0] = self.any_action() if self.random.random() < share else None
            return guide(run) if guide and held[0] is None else held[0]

        return policy

    def play(
        self,
        seed: int,
        policy: Policy = the_agent,
        rollout: Rollout | None = None,
        steps: int | None = None,
    ) -> Run:
        """One episode, or its first `steps`. An error in the user's code ends only this run."""
        rollout, world, run, action = rollout or self.rollout(), self.world, Run(seed), None
        if seed in self.hanging:
            self.steps += 1
            return Run(seed, ending="broken", error=NotChecked(f"It hangs with seed {seed}."))
        try:
            self.seed_in_play = seed
            rollout.start(seed)
            masked = isinstance(self.menu[0], int) and has_mask(world)
            self._observe(run)
            while not world.ended and len(run.actions) != steps:
                if self.stopped:
                    raise Stopped
                action = policy(run)
                if masked and forbids(world, action):
                    allowed = [one for one in self.menu if not forbids(world, one)]
                    action = allowed[hash(action) % len(allowed)]
                run.actions.append(rollout.advance(action))
                run.rewards.append(world.reward)
                run.paid.append(world.terms)
                run.failed = run.failed or world.failure() is not None
                self._observe(run)
        except ButforError as error:
            run.ending, run.error = "broken", error
            if len(self.broken) < 100 and rollout.agent is self.setup.agent:
                run.actions += [action] if run.rows and action is not None else []
                self.broken.append(run)
        self.steps, self.seed_in_play = self.steps + len(run) + 1, None
        if world.ended and not run.error:
            self._judge(run)
        return run

    def _observe(self, run: Run) -> None:
        if len(self.world.observation) <= _WIDEST_ROW:
            run.rows.append(self.world.observation)
        if self.note_inner:
            run.inner.append(self.note_inner())

    def rollout(self, agent: Agent | None = None, temperature: float | None = None) -> Rollout:
        rollout = self.setup.rollout(self.simulator, terms=True)
        if agent is None and temperature is None:
            return rollout
        heat = self.setup.temperature if temperature is None else temperature
        return Rollout(self.simulator, agent or self.setup.agent, heat, rollout.splitting)

    def _judge(self, run: Run) -> None:
        world = self.world
        run.trace, run.terminated = world.trace, world.terminated
        self.longest_run = max(self.longest_run, len(run))
        self.ended_at[len(run), world.terminated] += 1
        if world.knows_failure:
            run.succeeded = not (run.failed or world.unfinished or world.cut_short)
            self.has_aim |= run.succeeded == world.terminated and not world.cut_short
            if world.terminated:
                run.ending = "success" if run.succeeded else "failure"
            return
        self._often_paid.update(name for paid in run.paid[:-1] for name in paid if paid[name])
        if world.terminated:
            run.ending, run.sign = self._ending(run)
            run.succeeded = run.ending == "success"
            self.has_aim |= run.succeeded

    def _ending(self, run: Run) -> tuple[Ending, str]:
        """Endings that look alike from outside are looked into only a few times."""
        told = endings.signs_in(self.world.info)
        last = [name for name in endings.paid_only_last(run) if name not in self._often_paid]
        for found in (endings.by_names(told + last), endings.by_pay(run, self._often_paid)):
            if found[0] != "unknown":
                return found
        known = self._endings[frozenset((*told, *last, str(len(run) == self.longest_run)))]
        if len(known) < 8 or len(set(known)) > 1:
            known.append(endings.by_names(self._signs_within(run)))
        return known[-1]

    def _signs_within(self, run: Run) -> list[str]:
        """The variables that the last step turned on."""
        if not self.is_users:
            return []
        rollout, signs = self.setup.rollout(self.simulator), []
        try:
            rollout.start(run.seed)
            for action in run.actions[:-2]:
                rollout.advance(action)
            for action in run.actions[-2:]:
                with noting_locals() as values:
                    rollout.advance(action)
                layers = users_layers(self.world)
                values |= {one.name: one.read(layers) for one in attributes_of(self.world)}
                signs.append(endings.signs_in(values))
        except ButforError:
            return []
        self.steps += len(run)
        return [sign for sign in signs[-1] if not signs[1:] or sign not in signs[0]]

    @property
    def fixed_end(self) -> int | None:
        """The step at which every episode that gets so far is terminated, if there is one."""
        terminated, truncated = (self.ended_at[self.longest_run, flag] for flag in (True, False))
        return self.longest_run if terminated >= _FEWEST_SEEDS and not truncated else None

    def ending(self, run: Run) -> Ending:
        """A termination that comes by the clock is a time-out."""
        return "time-out" if len(run) == self.fixed_end and not run.error else run.ending

    @cached_property
    def usual_steps(self) -> float:
        """About how long an episode is."""
        seeds = range(self.first_seed, self.first_seed + (3 if self.budget > 20_000 else 1))
        policies = [self.wandering(1), *[the_agent] * self.has_agent]
        lengths = [np.mean([len(self.play(seed, one)) for seed in seeds]) for one in policies]
        return max(5.0, float(np.max(lengths)))

    @cached_property
    def seeds(self) -> range:
        """Those on which policies are compared."""
        episodes = self.budget / self.usual_steps
        count = int(np.clip(0.015 * episodes, _FEWEST_SEEDS if episodes > 30 else 2, _MOST_SEEDS))
        return range(self.first_seed, self.first_seed + count)

    def require(self, episodes: int) -> None:
        """Refuse an experiment that needs more episodes than this effort allows."""
        if self.setup.replay.cause:
            raise NotChecked("It needs an environment that repeats an episode from its seed.")
        if (needed := episodes * self.usual_steps / self.budget) > 1:
            if self.usual_steps >= self.world.most_steps and not self.world.time_limit:
                raise NotChecked(
                    "Its episodes never end. Name the function that gives it a time limit, or add "
                    "--wrapper TimeLimit:max_episode_steps=N."
                )
            effort = np.ceil(self.effort * needed)
            raise NotChecked(f"Its episodes are too long or slow. It needs --effort {effort:g}.")

    def play_all(self, policy: Policy = the_agent, rollout: Rollout | None = None) -> list[Run]:
        return [self.play(seed, policy, rollout) for seed in self.seeds]

    def play_for(self, share: float, policies: Sequence[Policy]) -> list[Run]:
        """The policies in turn, each time with a new seed, for a share of the budget."""
        runs, until = [], self.steps + share * self.budget
        for policy in itertools.cycle(policies):
            if self.steps >= until:
                break
            runs.append(self.play(next(self._spare_seeds), policy))
        return runs

    @cached_property
    def agents_runs(self) -> list[Run]:
        return self.play_all() if self.has_agent else []

    @cached_property
    def random_runs(self) -> list[Run]:
        return self.play_all(self.wandering(1))

    @cached_property
    def constant_runs(self) -> list[list[Run]]:
        """For each of a few constant actions, its runs on the first seeds."""
        count = max(len(self.seeds) // 4, 1 + (self.budget > 100 * self.usual_steps))
        return [
            [self.play(seed, following([action])) for seed in self.seeds[:count]]
            for action in self.menu[:12]
        ]

    @cached_property
    def best_constant(self) -> list[Run]:
        first = max(self.constant_runs, key=mean_return)
        policy = following(first[0].actions[:1] or self.menu[:1])
        return first + [self.play(seed, policy) for seed in self.seeds[len(first) :]]

    @property
    def naive_runs(self) -> list[Run]:
        """The better of random actions and the best constant one."""
        return max(self.random_runs, self.best_constant, key=mean_return)

    def progress(self, runs: list[Run]) -> float:
        """Where runs stand, from 0 for naive actions to 1 for the best policy that is known."""
        floor, mean = mean_return(self.naive_runs), mean_return(runs)
        top = max(mean, mean_return(self.best_known), mean_return(self.agents_runs))
        return (mean - floor) / (top - floor) if top > floor else 0.0

    def excuse(self, kind: str, claim: str, proof: str) -> bool:
        """Note a flaw that did the agent no harm. False if nothing shows that it ever learnt."""
        if learnt := bool(self.setup.agent.training or self.setup.agent.first_layer):
            self.unused_flaws[kind] = claim
            self.symptoms.append(f"{claim} The agent does not exploit it. {proof}")
        return learnt

    def feature(self, column: int) -> tuple[str, ...]:
        """A column's name, and then its place if that is not its name."""
        features, place = self.setup.domain.features, f"observation[{column}]"
        fits = len(features) == len(self.world.observation)
        return tuple(dict.fromkeys([features[column].name if fits else place, place]))
