"""Chooses the but-for example to quote, and puts it in words."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Counterfactual
from butfor.core.attribution.wording import listed
from butfor.core.environments.alternatives import Contrast
from butfor.core.environments.domain import Domain
from butfor.core.environments.narration import narrator_for
from butfor.core.explain.causes import CauseSpace
from butfor.core.explain.examples import MOST_CHANGES, NOTICEABLE
from butfor.core.explain.questions import Explanation
from butfor.core.explain.things import GONE
from butfor.core.present import motors
from butfor.core.present.headlines import measured_effect
from butfor.core.present.masks import is_held
from butfor.core.steps import Action, Step

MOST_ACTIONS_SAID = 2


def most_moved(domain: Domain, step: Step, action: Action) -> list[int]:
    """The continuous actions that differ noticeably from the step's, the most different first."""
    assert domain.action_range
    shares = abs(np.ravel(action) - step.scores) / np.ptp(domain.action_range, axis=0)
    order = np.argsort(-shares, kind="stable").tolist()
    return [one for one in order if shares[one] >= NOTICEABLE] or order[:1]


class ButFor:
    """The example of one answer. `leading` are its top players, and `rival` its "why not".

    `said` is a feature whose tipping point the headline gives, so another leading one goes first.
    """

    def __init__(
        self,
        domain: Domain,
        step: Step,
        space: CauseSpace,
        explanation: Explanation,
        leading: Sequence[int],
        rival: int | None,
        motor: int | None = None,
        near_tie: bool = False,
        said: int | None = None,
    ) -> None:
        self._near_tie, self._said = near_tie, said
        self._motor, self._told = motor, narrator_for(domain, step)
        self._domain, self._step, self._space = domain, step, space
        self._explanation, self._leading, self._rival = explanation, leading, rival
        offered = explanation.examples or ()
        if domain.action_range:  # The engine and recordings give arrays, and an Action is a tuple.
            offered = tuple(replace(one, action=tuple(map(float, one.action))) for one in offered)
        wanted = [example for example in offered if rival is None or example.action == rival]
        self.example = min(filter(self._can_be_said, wanted), key=self._preference, default=None)

    @property
    def sentence(self) -> str:
        """The example, or that there is none. It is empty until a search has been made."""
        if self.example is None:
            return self._no_example()
        parts = [
            f"{one.subject} been {one.then}{one.now and ' instead of ' + one.now}{one.aside}"
            for one in self._contrasts(self.example)
        ]
        outcome = self.outcome(self.example.state, self.example.action)
        opening = f"Without {erased}" if (erased := self._erased) else f"Had {', and '.join(parts)}"
        return f"{opening}, it would have {outcome}{self._caveat(self.example)}."

    def _caveat(self, example: Counterfactual) -> str:
        """What the reader would otherwise take the example to show, and it does not."""
        if self._only_memory:
            return ", though it would have seen just the same"
        if drawback := self._told.drawback(self._own_state(example.state), example.action):
            return f", though {drawback}"
        return " (that also reorders the rows that it observes)" * self.reorders(example.state)

    def reorders(self, state: Array) -> bool:
        return not np.array_equal(self._space.in_order(state[None])[0], state)

    @property
    def _only_memory(self) -> bool:
        remembers = self.example and self._step.context.memory is not None
        return bool(remembers and np.array_equal(self.example.state[:-1], self._space.values[:-1]))  # type: ignore[union-attr]

    @property
    def condition(self) -> str:
        """The change in a few words, to label its drawing: "If car B were 40 m ahead"."""
        contrasts = self._contrasts(self.example) if self.example else []
        if erased := self._erased:
            return f"Without {erased}" + " (one of many, in a near-tie)" * self._near_tie
        changes = " and ".join(f"{one.subject} were {one.then}" for one in contrasts)
        return f"If {changes}" + " (same picture)" * self._only_memory

    @property
    def consequence(self) -> str:
        """The other action in a few words, to label the agent: "it would slow down"."""
        assert self.example
        domain, action = self._domain, self.example.action
        if self._motor is not None:
            return f"it would {motors.change(domain, self._step, action, self._motor).brief}"
        if domain.action_range:
            moves = self._moves(action)
            return "it would set " + ", ".join(f"{n} to {new:+.2f}" for n, new, _ in moves)
        if self._step.probabilities is not None:
            return f"it would prefer {domain.action_name(action)}"
        return f"it would {domain.do(action)}"

    @property
    def _erased(self) -> str:
        """The things that the example erases, if it does nothing else."""
        contrasts = self._contrasts(self.example) if self.example else []
        only = contrasts and all(one.then == GONE for one in contrasts)
        return listed(one.subject for one in contrasts) if only else ""

    def _preference(self, example: Counterfactual) -> tuple[bool, int, bool, float]:
        """Fewer changes come first, then those that teach something, then a higher cause's.

        Before all that, an example should be about the motor that the headline names.
        """
        motor = self._motor
        astray = motor is not None and not motors.changed(self._step, example.action)[motor]
        top, players = self._leading, (example.cause, *example.witnesses)
        rank = min(top.index(player) if player in top else len(top) for player in players)
        obvious = self._told.is_obvious(self._own_state(example.state), example.action)
        changed = self._space.quantities(example.state)
        repeats = any(self._said in features for features in changed)
        return astray, len(changed), obvious, len(top) - 0.5 if repeats else rank

    def _own_state(self, state: Array) -> Array:
        """As its family knows it. A picture's things, and the world's rules, are no such state."""
        of_state = not self._space.is_picture and len(state) >= len(self._step.state)
        return self._told.own_state(state if of_state else self._step.state)

    def _can_be_said(self, example: Counterfactual) -> bool:
        """A change that is too small to show in words would make the sentence look false."""
        contrasts = self._contrasts(example)
        plain = all(one.then != one.now for one in contrasts)
        if self._has_effort_words:
            plain &= self._domain.done(example.action) != self._domain.done(self._step.action)
        return plain and 0 < len(contrasts) <= MOST_CHANGES

    def _contrasts(self, example: Counterfactual) -> list[Contrast]:
        space, state = self._space, example.state
        return [
            space.contrast(features, state) or self._from_facts(features, example)
            for features in space.quantities(state)
        ]

    def _from_facts(self, features: tuple[int, ...], example: Counterfactual) -> Contrast:
        subject, then = self._space.fact(features[0], example.state)
        now = self._space.fact(features[0], self._space.values)[1]
        measured = now == then or self._space.features[features[0]].continuous
        return Contrast(subject, then, now * measured)

    def outcome(self, state: Array, action: Action, briefly: bool = False) -> str:
        """What the agent does in another state. It can follow "it would have"."""
        domain, step, told = self._domain, self._step, self._told
        same_state = np.array_equal(state[: len(step.state)], step.state)  # all but its memory
        if self._motor is not None:
            done = motors.change(domain, step, action, self._motor).done
        elif domain.action_range and not self._has_effort_words:
            moves = self._moves(action)[: 1 if briefly else None]
            done = listed(f"{verb} {name} to {new:+.2f}" for name, new, verb in moves)
        elif step.probabilities is not None:
            done = f"preferred {domain.action_name(action)}"
        elif same_state and action in step.unavailable:
            done = f"tried to {domain.do(action)}"
        else:
            effect = told.effect(self._own_state(state), action)
            if sum(one.action == action and one.way != 0 for one in told.domain.effects) == 1:
                effect = measured_effect(told.domain, action, ())
            is_new = effect not in ("", told.effect(told.step.state, step.action))
            done = domain.done(action) + f", {effect}" * (is_new and not briefly)
        return done + ", under the same mask" * is_held(step)

    @property
    def _has_effort_words(self) -> bool:
        """Whether the environment has its own words for a whole continuous action."""
        whole = self._explanation.result.options.get("dimension") is None
        continuous = whole and self._domain.action_range
        return bool(continuous and self._domain.effort(np.ravel(self._step.action)))

    def _moves(self, action: Action) -> list[tuple[str, float, str]]:
        """The name and new value of the continuous actions that move most, with a verb for that."""
        asked = self._explanation.result.options.get("dimension")
        most = most_moved(self._domain, self._step, action) if asked is None else [asked]
        names, new = self._domain.dimension_names("the action"), np.ravel(action)
        verbs = np.where(new > np.ravel(self._step.action), "raised", "lowered")
        return [(names[d], new[d], verbs[d]) for d in most[:MOST_ACTIONS_SAID]]

    def _no_example(self) -> str:
        by_mask = self._rival in self._step.forbidden and is_held(self._step)
        if self._explanation.examples is None or self._explanation.result.constant or by_mask:
            return ""
        outcome = "act differently"
        if self._rival is not None:
            outcome = f"choose {self._domain.action_name(self._rival)}"
        return f"No simple, possible change was found that would make it {outcome}."
