"""The changes that blame offers to play, and the two futures of the one that it quotes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from butfor.core.analysis.blame.findings import Blame, Loss, Trial
from butfor.core.analysis.blame.words import rescue_name
from butfor.core.analysis.what_if import Future, Sandbox
from butfor.core.environments.domain import Domain
from butfor.core.present.answers import Answer
from butfor.core.steps import Action, Step

REAL, INSTEAD, EDITED = "As it really went", "Instead", "With the edit"
_MOST_SCENES, _MOST_BYTES = 40, 4_000_000


@dataclass(frozen=True)
class Change:
    """Actions to take from a step on, before the agent resumes."""

    step: int
    actions: tuple[Action, ...]
    name: str

    @property
    def rival(self) -> int | None:
        """The action to ask "why not?" about. A continuous one cannot be asked about."""
        return self.actions[0] if isinstance(self.actions[0], int) else None


@dataclass(frozen=True)
class Futures:
    """What followed without a change and with it. The frames are here, so it needs no agent."""

    change: Change
    real: Future
    changed: Future

    @property
    def stops(self) -> list[int]:
        """The steps since the change at which either side has a frame."""
        return sorted(self.real.scenes.keys() | self.changed.scenes.keys())

    def sides(self, domain: Domain) -> list[tuple[str, Future]]:
        return [
            (f"{REAL}: {domain.action_name(self.real.first_action)}", self.real),
            (f"{INSTEAD}: {self.change.name}", self.changed),
        ]


@dataclass(frozen=True)
class Told:
    """What an export shows of a blame."""

    found: Blame
    futures: Futures | None


def change_of(found: Blame, domain: Domain, trial: Trial) -> Change:
    name = rescue_name(found, domain, trial.row, trial.actions).rstrip(",")
    return Change(trial.step, trial.actions, name)


def quoted_change(found: Blame, domain: Domain) -> Change | None:
    """The rescue at the last chance, or else the better action where most was lost."""
    if chance := found.last_chance:
        return change_of(found, domain, Trial(chance.step, chance.row, chance.instead, True, "", 0))
    if worst := _named_loss(found):
        return Change(worst.step, worst.better, domain.action_name(worst.better[0]))
    return None


def _named_loss(found: Blame) -> Loss | None:
    return found.worst if found.verdict in ("decision", "no failure") else None


def telling_step(found: Blame) -> int:
    """The step of the quoted change, or else the final one."""
    named = found.last_chance or _named_loss(found)
    return named.step if named else final_step(found)


def final_step(found: Blame) -> int:
    """The step that failed, or else the last one."""
    return found.steps - 1 if found.failure_step is None else found.failure_step


def lead_and_rest(found: Blame) -> tuple[str, str]:
    """The first two sentences say what happened and where it was decided."""
    return " ".join(found.sentences[:2]), " ".join(found.sentences[2:])


def said(answer: Answer | None, told: Told | None, advice: bool = True) -> tuple[str, str]:
    """A step's leading sentences, and those that follow. Blame comes before the step's answer."""
    headline, example = (answer.headline, answer.but_for) if answer else ("", "")
    if told is None:
        return headline, example
    found = told.found
    rest = [*found.sentences[2:], found.advice * advice]
    if found.reason and found.reason in rest:  # It already answers why not, so its example follows.
        rest.insert(rest.index(found.reason) + 1, example)
    else:
        rest += [headline, example]
    return lead_and_rest(found)[0], " ".join(filter(None, rest))


def play_futures(
    change: Change, sandbox: Sandbox, step: Step, earlier: Sequence[Action]
) -> Iterator[Futures | None]:
    """The last item has both futures, with the episode's luck and few enough frames to store."""
    first, *then = change.actions
    for sides in sandbox.branch(step, earlier, None, first, then, _MOST_SCENES):
        yield sides and Futures(change, _lightened(sides[0]), _lightened(sides[1]))
        if sides:
            return


def _lightened(future: Future) -> Future:
    kept, scenes = sorted(future.scenes), future.scenes
    while len(kept) > 2 and sum(len(scenes[at].picture) for at in kept) > _MOST_BYTES:
        kept = [*kept[:-1:2], kept[-1]]
    return replace(future, scenes={at: scenes[at] for at in kept})
