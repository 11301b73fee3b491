"""How a report, or a point of one of its charts, names an episode."""

from dataclasses import dataclass, replace

from butfor.core.steps import Action


@dataclass(frozen=True)
class Link:
    """Opens an episode in the window. Elsewhere only its label shows, so that names the seed."""

    label: str
    seed: int
    step: int | None = None
    actions: tuple[Action, ...] = ()
    """The episode's first actions, where they are not the agent's own."""
    variant: int | None = None
    """Which of a sweep's variants plays it."""
    beside: "Link | None" = None
    """A second episode, to be shown side by side with it."""
    pictured: bool = False
    """Whether pictures of the episode should go with it, where they can be made."""

    @property
    def sides(self) -> "tuple[Link, ...]":
        """The episodes of "Example: A, beside B", each with its own part of that as its label."""
        episodes = tuple(filter(None, (self, self.beside)))
        if not self.label.startswith("Example: "):
            return episodes
        labels = self.label.removeprefix("Example: ").split(", beside ", 1)
        pairs = zip(episodes, labels, strict=False)
        return tuple(replace(one, label=label[:1].upper() + label[1:]) for one, label in pairs)
