"""What a decision means in an environment's own terms, beyond the facts that caused it."""

from collections.abc import Iterable, Mapping

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain, OwnView
from butfor.core.environments.registry import ForDomain, part_for
from butfor.core.steps import Action, Step

Nearest = Mapping[int, tuple[Array, Action]]
"""By feature: the state with the least change to it alone that changes the action, and to what."""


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
        return self._measured(self.step.action, said) or self.effect(
            self.step.state, self.step.action
        )

    def effect(self, state: Array, action: Action) -> str:
        """What an action does to the world in any state: "braking its fall"."""
        # Of several measured effects, nothing tells which is the point in another state.
        several = sum(one.action == action and one.way != 0 for one in self.domain.effects) > 1
        return "" if self.domain.action_range or several else self._measured(action, ())

    def _measured(self, action: Action, said: tuple[int, ...]) -> str:
        """The action's largest measured effect, on one of the features `said` if there is any."""
        domain = self.domain
        own = [one for one in domain.effects if domain.action_range or one.action == action]
        if not own:
            return ""
        place, feature, way = min(own, key=lambda one: (*said, one.feature).index(one.feature))
        name = domain.features[feature].name
        change = (f"leave {name} as it is", f"raise {name}", f"lower {name}")[way]
        if domain.action_range:
            which = f" {domain.actions[place].name}" * (len(domain.actions) > 1)
            return f"where more{which} would tend to {change}"
        signed = min(domain.features[feature].values) < 0
        closes = feature in said and signed and way * self.step.state[feature] < 0
        return f"which tends to {change}" + " towards 0" * bool(closes)

    @property
    def only_readings(self) -> bool:
        """Whether the facts mean little alone, so that a headline should say how far they hold."""
        return type(self.domain) is Domain

    def drive(self, motor: int) -> str:
        """How a motor's push bears on its joint: "against its swing"."""
        return ""

    def aside(self, said: tuple[int, ...], all_said: tuple[int, ...]) -> str:
        """What else a reader needs in order to picture the one thing that `said` describes."""
        return ""

    def meaning(self, said: tuple[int, ...]) -> str:
        """A clause to replace one thing's facts, which says what they mean for the action."""
        return ""

    def in_short(self, said: tuple[int, ...]) -> str:
        """A clause to replace all the facts, if that is plainer than a list."""
        return ""

    def rule(self, said: tuple[int, ...], nearest: Nearest) -> str:
        """A sentence to follow the causes, on how far the choice holds."""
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
