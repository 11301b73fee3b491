"""What a decision means in an environment's own terms, beyond the facts that caused it."""

from collections.abc import Iterable

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain, OwnView
from butfor.core.environments.registry import ForDomain, part_for
from butfor.core.steps import Action, Step


class Narrator(ForDomain):
    """Words about one step. Every method may return nothing, and a family overrides any few.

    A narrator never meets a wrapper: its domain, step and features are the environment's own.
    `said` are the features that a sentence gives as causes.
    """

    def __init__(self, view: OwnView) -> None:
        self.domain, self.step, self._places = view

    def own(self, features: Iterable[int]) -> tuple[int, ...]:
        """The agent's features as the environment's. Older frames and memory are left out."""
        return tuple(self._places.index(one) for one in features if one in self._places)

    def own_state(self, state: Array) -> Array:
        return state[self._places]

    def carried_out(self) -> str:
        """What the action does, if it works: "slowed down"."""
        return self.domain.did(self.step.action)

    def obstacle(self, past: bool = False) -> str:
        """Why the action fails, in words that can follow "but"."""
        unavailable = self.step.action in self.step.unavailable
        return f"that {'was' if past else 'is'} unavailable here" * unavailable

    def setting(self, said: tuple[int, ...]) -> str:
        """Words to follow the action that show its point: "towards the passenger"."""
        return self.effect(self.step.state, self.step.action)

    def effect(self, state: Array, action: Action) -> str:
        """What an action does to the world in any state: "braking its fall"."""
        return ""

    @property
    def has_free_features(self) -> bool:
        """Whether each feature can vary alone, so that its tipping point is found in fine steps."""
        return type(self.domain) is Domain

    def aside(self, said: tuple[int, ...], all_said: tuple[int, ...]) -> str:
        """What else a reader needs in order to picture the one thing that `said` describes."""
        return ""

    def meaning(self, said: tuple[int, ...]) -> str:
        """A clause to replace one thing's facts, which says what they mean for the action."""
        return ""

    def in_short(self, said: tuple[int, ...]) -> str:
        """A clause to replace all the facts, if that is plainer than a list."""
        return ""

    def rule(self) -> str:
        """A clause to end the headline, if it says more than a tipping point would."""
        return ""

    def is_obvious(self, state: Array, action: Action) -> bool:
        """Whether a but-for example would tell the reader nothing new."""
        return False

    def drawback(self, state: Array, action: Action) -> str:
        """If an example's action is known to be no better there than the real one, why not."""
        return ""


def narrator_for(domain: Domain, step: Step, of_actions: bool = True) -> Narrator:
    """Behind wrappers that change the actions, a family can speak only of the state."""
    view = domain.own_view(step, of_actions)
    return part_for(Narrator, view.domain)(view)
