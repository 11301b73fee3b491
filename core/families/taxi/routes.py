"""Taxi's map, and where its next goal lies."""

from dataclasses import dataclass
from functools import cache
from typing import Self

from butfor.core.arrays import Array

Cell = tuple[int, int]
WAYS = "south", "north", "east", "west"
PADS = ((0, 0), (0, 4), (4, 0), (4, 3))
ABOARD = 4
WALLS = ((0, 1), (1, 1), (3, 0), (4, 0), (3, 2), (4, 2))
"""The cells that have a wall on their east side, besides the outer one."""
OPEN_ROW = 2


def neighbours(row: int, column: int) -> dict[int, Cell]:
    """The cell that each drive leads to, for the drives that no wall stops."""
    cells = (row + 1, column), (row - 1, column), (row, column + 1), (row, column - 1)
    free = True, True, (row, column) not in WALLS, (row, column - 1) not in WALLS
    return {way: to for way, to in enumerate(cells) if free[way] and 0 <= min(to) <= max(to) <= 4}


@cache
def _distances(goal: Cell) -> dict[Cell, int]:
    distances, waiting = {goal: 0}, [goal]
    for cell in waiting:
        for near in set(neighbours(*cell).values()) - distances.keys():
            distances[near] = distances[cell] + 1
            waiting.append(near)
    return distances


def offset(down: int, across: int) -> str:
    """In words: "2 rows north and 1 column west"."""
    moves = (down, "row", WAYS[int(down < 0)]), (across, "column", WAYS[2 + int(across < 0)])
    return " and ".join(f"{abs(n)} {line}{'s' * (abs(n) > 1)} {to}" for n, line, to in moves if n)


@dataclass(frozen=True)
class Trip:
    """The way to the next goal. That is the passenger, and then the destination."""

    here: Cell
    goal: Cell
    aboard: bool

    @classmethod
    def of(cls, state: Array) -> Self:
        row, column, passenger, destination = map(int, state)
        aboard = passenger == ABOARD
        return cls((row, column), PADS[destination if aboard else passenger], aboard)

    @property
    def name(self) -> str:
        return "the destination" if self.aboard else "the passenger"

    @property
    def down(self) -> int:
        return self.goal[0] - self.here[0]

    @property
    def across(self) -> int:
        return self.goal[1] - self.here[1]

    @property
    def length(self) -> int:
        return _distances(self.goal)[self.here]

    def is_walled(self, row: int) -> bool:
        """Whether a wall in this row stands between the taxi's column and the goal's."""
        west, east = sorted((self.here[1], self.goal[1]))
        return any((row, column) in WALLS for column in range(west, east))

    @property
    def best_actions(self) -> list[int]:
        """Those that begin a shortest route, or finish one by picking up or dropping off."""
        far, near = _distances(self.goal), neighbours(*self.here)
        drives = [way for way, cell in near.items() if far[cell] < far[self.here]]
        return drives or [len(WAYS) + self.aboard]

    @property
    def walls(self) -> str:
        """How the walls bear on the route, as a clause. It is empty if they do not."""
        if self.is_walled(self.here[0]):
            way = 2 + int(self.across < 0)
            if way in neighbours(*self.here):
                return f"a wall further {WAYS[way]} blocks this row"
            return f"a wall in this row blocks the way {WAYS[way]}"
        in_the_gap = self.here[0] == OPEN_ROW and self.is_walled(self.goal[0])
        return "this is the only row with no wall" if in_the_gap else ""
