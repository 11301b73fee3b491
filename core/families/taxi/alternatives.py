"""Which of Taxi's actions work in other states, and how those states are drawn."""

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.alternatives import Alternatives, Contrast
from butfor.core.environments.domain import Ghost
from butfor.core.families.outlines import block, centre, outlined, person
from butfor.core.families.taxi.routes import ABOARD, PADS, WAYS, Trip, neighbours, offset
from butfor.core.families.taxi.rules import COLUMN, DESTINATION, PASSENGER, ROW, TaxiDomain

_HEIGHT = 456  # of the frame for which the shapes are measured


class TaxiAlternatives(Alternatives):
    domain_type = TaxiDomain

    def differs(self, states: Array, actions: Array, usual: int) -> Array:
        """Driving into a wall, or picking up nobody, is not another outcome."""
        works = [_works(*state)[a] for state, a in zip(states.astype(int), actions, strict=True)]
        differs: Array = super().differs(states, actions, usual) & np.array(works, bool)
        return differs

    def contrast(self, features: tuple[int, ...], state: Array) -> Contrast | None:
        """Add what the change means for the route."""
        now, then, meaning = Trip.of(self.step.state), Trip.of(state), ""
        if features[0] not in (ROW, COLUMN):
            if then.goal != now.goal and then.aboard != (features[0] == PASSENGER):
                wall = ", past a wall" * then.is_walled(then.here[0])
                meaning = offset(then.down, then.across) + wall
        elif then.is_walled(then.here[0]):
            way = 2 + int(then.across < 0)
            where = "further" if way in neighbours(*then.here) else "to its"
            meaning = f"with a wall {where} {WAYS[way]}"
        elif now.is_walled(now.here[0]):
            meaning = "clear of the wall"
        words = self.domain.fact(features[0], state, self.step.scene)
        brief = f"bound for {words[1]}" * (features[0] == DESTINATION)
        return Contrast(*words, aside=meaning and f" ({meaning})", brief=brief)

    def ghosts(self, state: Array) -> list[Ghost]:
        ghosts, scale = [], self.step.scene.size[1] / _HEIGHT
        for ghost in super().ghosts(state):
            left, top, right, bottom = ghost.box
            middle, shapes = (
                centre(ghost.box),
                [block(0, right - left - 8, bottom - top - 8) / scale],
            )
            if ROW in ghost.region.features:
                shapes = [block(0, 30, 48), block(-8j, 22, 10), block(7j, 12, 6)]
                shapes += [block(complex(x, y), 5, 11) for x in (-18, 18) for y in (-14, 14)]
            elif PASSENGER in ghost.region.features:
                shapes = person(-24, 36)  # beside the stop's letter
            ghosts.append(outlined(ghost.region, [middle + scale * shape for shape in shapes]))
        return ghosts


def _works(row: int, column: int, passenger: int, destination: int) -> tuple[bool, ...]:
    """Whether going south, north, east and west, picking up and dropping off each do anything."""
    drives = [way in neighbours(row, column) for way in range(len(WAYS))]
    waiting = passenger != ABOARD and PADS[passenger] == (row, column)
    at_a_stop = passenger == ABOARD and (row, column) in PADS
    return *drives, waiting, at_a_stop
