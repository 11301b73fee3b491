"""The names that the user has given to features and actions in the window."""

from dataclasses import dataclass, field, replace

from butfor.core.environments.domain import ActionWords, Domain
from butfor.core.errors import ButforError

LONGEST_NAME = 80


@dataclass
class Names:
    features: dict[int, str] = field(default_factory=dict)
    actions: dict[int, str] = field(default_factory=dict)

    def give(self, domain: Domain, kind: str, place: int, name: str) -> None:
        """`kind` is "feature" or "action"."""
        names = [one.name for one in domain.features]
        if kind == "action":
            names = [one.name for one in domain.actions]
        if kind == "action" and domain.parts:
            raise ButforError("These actions have several parts. Name those in a description.")
        if not 0 < len(name) <= LONGEST_NAME:
            raise ButforError(f"A name has 1 to {LONGEST_NAME} letters.")
        if name in names[:place] + names[place + 1 :]:
            raise ButforError(f"Another {kind} is called {name}. Choose another name.")
        (self.features if kind == "feature" else self.actions)[place] = name

    def given_to(self, domain: Domain) -> Domain:
        if not (self.features or self.actions):
            return domain
        features, actions = list(domain.features), list(domain.actions)
        for place, name in self.features.items():
            features[place] = replace(features[place], name=name)
        for place, name in self.actions.items():
            actions[place] = ActionWords(name)
        return replace(domain, features=tuple(features), actions=tuple(actions))
