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
    heading: str = ""
    """What this episode alone shows, if the label also covers the one beside it."""

    @property
    def sides(self) -> "tuple[Link, ...]":
        """Its one or two episodes, each labelled with what it alone shows."""
        episodes = filter(None, (self, self.beside))
        return tuple(replace(one, label=one.heading or one.label) for one in episodes)
