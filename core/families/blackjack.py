"""Blackjack: words, places on the frame, and the transition table that Gymnasium lacks."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments.domain import ActionWords, Domain, Ghost, MapAxes
from butfor.core.environments.failures import Failure
from butfor.core.environments.narration import Narrator
from butfor.core.environments.observer import Observer
from butfor.core.environments.table import Model, Table, action_values
from butfor.core.environments.world import World
from butfor.core.steps import Action, Box, Card, Region, Scene, Step
from butfor.resources import RECKLESS

SUM, DEALER, ACE = range(3)
STICK, HIT = range(2)
DECK = (*range(1, 11), 10, 10, 10)
SPACE = (32, 11, 2)
NAMES = "sum", "dealer", "usable ace"


@dataclass(frozen=True)
class BlackjackArt:
    """Where things are in one of Gymnasium's drawings, which are known by their size."""

    features: tuple[Box, Box, Box]
    """The sum, the dealer's card and the usable ace."""
    ghosts: tuple[Box, Box, Box]
    """A free place beside each of those."""
    hole_card: Box
    lettering: tuple[Box, ...]
    players_cards: tuple[int, int, int]
    """The left, top and width of a free strip."""
    dealers_cards: tuple[int, int, int]


BLACKJACK = {
    (384, 376): BlackjackArt(
        features=((148, 248, 232, 308), (96, 72, 176, 184), (112, 328, 268, 348)),
        ghosts=((60, 248, 132, 308), (14, 84, 82, 176), (278, 322, 374, 354)),
        hole_card=(208, 72, 288, 184),
        lettering=((36, 28, 194, 56), (36, 204, 138, 232)),
        players_cards=(150, 196, 224),
        dealers_cards=(296, 108, 84),
    ),
    (600, 500): BlackjackArt(
        features=((248, 342, 348, 410), (169, 83, 289, 250), (208, 436, 390, 468)),
        ghosts=((140, 342, 228, 410), (50, 100, 150, 234), (404, 434, 520, 470)),
        hole_card=(312, 83, 432, 250),
        lettering=((22, 22, 184, 54), (22, 284, 132, 318)),
        players_cards=(160, 280, 400),
        dealers_cards=(446, 146, 144),
    ),
}


def _regions(art: BlackjackArt) -> tuple[Region, ...]:
    return tuple(Region(NAMES[n], box, (n,), n) for n, box in enumerate(art.features))


def _face(card: float) -> str:
    return "A" if card == 1 else f"{card:g}"


class BlackjackDomain(Domain):
    kind = "blackjack"
    verbs: ClassVar = {
        "Stick": ("stick", "chose to stick", "chosen to stick"),
        "Hit": ("hit", "chose to hit", "chosen to hit"),
    }

    def possible(self, states: Array, step: Step | None = None) -> Array:
        possible: Array = (states[:, ACE] == 0) | (states[:, SUM] >= 12)
        return possible

    def why_impossible(self, state: Array) -> str:
        reason = super().why_impossible(state)
        if not reason and not self.possible(state[None])[0]:
            return "a hand with a usable ace sums to at least 12"
        return reason

    def spellings(self, feature: int) -> dict[str, float]:
        return {"a": 1, "j": 10, "q": 10, "k": 10} if feature == DEALER else {}

    def fact(self, feature: int, state: Array, scene: Scene) -> tuple[str, str]:
        value = state[feature]
        if feature == DEALER:
            return "the dealer's card", {1: "an ace", 8: "an 8"}.get(value, f"a {value:g}")
        if feature == ACE:
            return "its hand", "soft (a usable ace)" if value else "hard (no usable ace)"
        return "its sum", f"{value:g}"

    def role(self, scene: Scene) -> str:
        return "is the player, against the dealer"

    def ghosts(self, step: Step, state: Array) -> list[Ghost]:
        if not (art := BLACKJACK.get(step.scene.size)):
            return []
        faces = f"{state[SUM]:g}", _face(state[DEALER]), "ace" if state[ACE] else "no ace"
        return [
            Ghost(_regions(art)[feature], art.ghosts[feature], faces[feature])
            for feature in range(3)
            if state[feature] != step.state[feature]
        ]

    def maps(self, step: Step) -> dict[str, MapAxes]:
        return {"Every state": self.every_state_map((ACE, DEALER), (SUM,))}


class BlackjackNarrator(Narrator):
    domain_type = BlackjackDomain

    def aside(self, said: tuple[int, ...], all_said: tuple[int, ...]) -> str:
        state = self.step.state
        if said == (DEALER,) and SUM not in all_said:
            return f"against its own {state[SUM]:g}"
        return "with a usable ace" if said == (SUM,) and state[ACE] and ACE not in all_said else ""

    def setting(self, said: tuple[int, ...]) -> str:
        total, _, ace = map(int, self.step.state)
        risk = sum(_after_card(total, bool(ace), card)[0] > 21 for card in DECK) / len(DECK)
        if not risk:
            return "at no risk of going bust" * (self.step.action == HIT)
        return (
            f"{'though' if self.step.action == HIT else 'where'} {risk:.0%} of cards would bust it"
        )

    def in_short(self, said: tuple[int, ...]) -> str:
        if SUM not in said or len(said) == 1:
            return ""
        state, card = self.step.state, self.domain.fact(DEALER, self.step.state, self.step.scene)[1]
        hand = f"it holds {'soft' if state[ACE] else 'hard'} {state[SUM]:g}"
        return hand + f" against {card}" * (DEALER in said)

    def drawback(self, state: Array, action: Action) -> str:
        values = optimal_values()[tuple(state.astype(int))]
        return "that is the worse play there" * bool(values[action] < values[self.step.action])


class BlackjackWorld(World):
    aliases: ClassVar = {"blackjack": "Blackjack-v1"}
    term_names: Mapping[str, str] = {"1": "wins", "-1": "losses", "1.5": "naturals"}

    @classmethod
    def handles(cls, base: Any) -> bool:
        return type(base).__name__ == "BlackjackEnv"

    @cached_property
    def table(self) -> Table | None:
        """The observation's states, and then a natural against each dealer's card.

        A natural looks like any other soft 21, but may win or pay more.
        """
        if not self.wiring.plain:
            return None
        model, seen = dict(transition_table()), [*np.ndindex(*SPACE)]
        for dealer in range(SPACE[DEALER]):
            soft_21 = int(np.ravel_multi_index((21, dealer, 1), SPACE))
            if self.base.sab:
                ties = {1: 4, 10: 1}.get(dealer, 0) / len(DECK)
                stick = [(ties, soft_21, 0.0, True), (1 - ties, soft_21, 1.0, True)]
            else:
                pay = 1.5 if self.base.natural else 1.0
                stick = [(p, to, pay * won, end) for p, to, won, end in model[soft_21][STICK]]
            model[len(seen)] = {STICK: stick, HIT: model[soft_21][HIT]}
            seen.append((21, dealer, 1))
        return Table(model, np.array(seen, float))

    def table_state(self) -> int:
        if sorted(self.base.player) == [1, 10]:
            return math.prod(SPACE) + int(self.observation[DEALER])
        return int(np.ravel_multi_index(tuple(self.observation.astype(int)), SPACE))

    def luck_left(self) -> object:
        """The dealer's hidden card is luck too, and it counts once the hand is over."""
        return super().luck_left(), self.ended

    def known_failure(self) -> Failure | None:
        if not (self.terminated and self.own_reward < 0):
            return None
        player, dealer = _total(self.base.player), _total(self.base.dealer)
        if player > 21:
            return Failure(f"Went bust with {player}", kind="Went bust")
        return Failure(f"Lost {player} to {dealer}", kind="Lost to the dealer")

    def outcome(self) -> str:
        return "Won" if self.own_reward > 0 else "Lost" if self.own_reward < 0 else "Draw"

    def ending_text(self) -> str:
        table = self.base
        player, dealer = _total(table.player), _total(table.dealer)
        if player > 21:
            return f"Lost: bust with {player}"
        other = f"the dealer went bust with {dealer}" if dealer > 21 else f"the dealer has {dealer}"
        return f"{self.outcome()} with {player}: {other}"

    def reshuffle(self, seed: int) -> None:
        super().reshuffle(seed)
        table = self.base
        table.dealer[1] = int(table.np_random.choice(DECK))


class BlackjackObserver(Observer):
    domain_type = BlackjackDomain

    @classmethod
    def handles(cls, world: World) -> bool:
        return isinstance(world, BlackjackWorld) and world.as_made

    def domain(self, visited: Array) -> Domain:
        features = (
            Feature("sum", range(4, 22)),
            Feature("dealer", range(1, 11), words={1: "ace"}),
            Feature("usable ace", [0, 1], words={0: "no", 1: "yes"}),
        )
        actions = ActionWords("Stick"), ActionWords("Hit")
        return BlackjackDomain("Blackjack", features, actions, step_seconds=1.2)

    def agents(self) -> dict[str, Callable[[], Any]]:
        # Replay must not load Gymnasium.
        from butfor.core.agents.built_in import SOLVED, solved_for, table_agent

        def optimal() -> Any:
            table = Table(transition_table(), np.array([*np.ndindex(*SPACE)], float))
            return solved_for(SOLVED, self.world, table, discount=1)

        def gambler() -> Any:
            agent = table_agent(RECKLESS, np.eye(2)[(np.indices(SPACE)[SUM] < 19).astype(int)])
            return replace(agent, kind="choice", notes=("Hits below 19, whatever it faces.",))

        return {SOLVED: optimal, RECKLESS: gambler}

    def scene(self) -> Scene:
        table, scene = self.world.base, Scene.of(self.world.frame())
        if not (art := BLACKJACK.get(scene.size)):
            return scene
        cards = _fan(table.player, *art.players_cards)
        if self.world.ended:
            cards += [Card(art.hole_card, _face(table.dealer[1]))]
            cards += _fan(table.dealer[2:], *art.dealers_cards)
        facts = {"keep_clear": [list(box) for box in (art.hole_card, *art.lettering)]}
        return replace(scene, regions=_regions(art), cards=tuple(cards), facts=facts)

    def put(self, domain: Domain, state: Array) -> bool:
        if domain.why_impossible(state):
            return False
        table = self.world.base
        total, dealer, ace = (int(value) for value in state)
        if (total, ace) != (self.world.observation[SUM], self.world.observation[ACE]):
            table.player = _hand(total, bool(ace))
        if dealer != table.dealer[0]:
            table.dealer[0] = dealer
            table.dealer_top_card_value_str = "K" if dealer == 10 else _face(dealer)
        self.world.observation = state.astype(float)
        return True


def _fan(cards: list[int], left: float, top: float, room: float) -> list[Card]:
    pitch = min(32, (room - 28) / max(1, len(cards) - 1))
    return [
        Card((left + place * pitch, top, left + place * pitch + 28, top + 40), _face(card))
        for place, card in enumerate(cards)
    ]


def _total(cards: list[int]) -> int:
    return sum(cards) + 10 * (1 in cards and sum(cards) <= 11)


def _hand(total: int, usable_ace: bool) -> list[int]:
    """Cards that add up to a state. Soft 21 takes three, so that it is no natural."""
    if total == 21:
        return [1, 5, 5] if usable_ace else [10, 6, 5]
    return [1, total - 11] if usable_ace else [total // 2, total - total // 2]


def _after_card(total: int, usable_ace: bool, card: int) -> tuple[int, bool]:
    hard = total - 10 * usable_ace + card
    soft = (usable_ace or card == 1) and hard <= 11
    return hard + 10 * soft, soft


@cache
def _dealer_finishes(total: int, usable_ace: bool) -> dict[int, float]:
    """The chance of each final total, for a dealer who stands on 17."""
    if total >= 17:
        return {total: 1.0}
    chances: Counter[int] = Counter()
    for card in DECK:
        for final, chance in _dealer_finishes(*_after_card(total, usable_ace, card)).items():
            chances[final] += chance / len(DECK)  # type: ignore[assignment]
    return dict(chances)


def transition_table() -> Model:
    """The rules with an infinite deck, over the whole observation space.

    Some of those states never occur. In them, a dealer's 0 counts as an ace.
    """
    model = {}
    for state, (total, dealer, ace) in enumerate(np.ndindex(*SPACE)):
        finishes = _dealer_finishes(*_after_card(0, False, max(dealer, 1)))
        stick = [
            (chance, state, -1 if total > 21 else 1 if end > 21 else np.sign(total - end), True)
            for end, chance in finishes.items()
        ]
        hit = []
        for card in DECK:
            after, soft = _after_card(total, bool(ace) and 11 <= total <= 21, card)
            following = int(np.ravel_multi_index((min(after, 31), dealer, int(soft)), SPACE))
            hit.append((1 / len(DECK), following, -float(after > 21), after > 21))
        model[state] = {STICK: stick, HIT: hit}
    return model


@cache
def optimal_values() -> Array:
    """The optimal action values, by sum, dealer's card, usable ace and action."""
    return action_values(Table(transition_table()), 1).reshape(*SPACE, 2)


FAMILY = BlackjackWorld, BlackjackObserver, BlackjackNarrator
