"""Names the things in MiniGrid's codes. A cell is its kind, colour and state, at [x, y]."""

from collections import Counter

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.pictures.picture import Finder, Found, Picture, Places
from butfor.core.steps import Scene

EMPTY, WALL = (1, 0, 0), (2, 5, 0)
AGENT = 10
_KINDS = {3: "floor", 4: "door", 5: "key", 6: "ball", 7: "box", 8: "goal", 9: "lava"}
_COLOURS = ("red", "green", "blue", "purple", "yellow", "grey")
_DOOR_STATES = ("open", "closed", "locked")
_DOOR, _GOAL, _LAVA = 4, 8, 9
# MiniGrid's own colours by their codes, and then those of its unseen and empty cells.
_PAINTS = np.array(
    [(255, 0, 0), (0, 255, 0), (0, 0, 255), (112, 39, 195), (255, 255, 0), (100, 100, 100)]
)
_UNSEEN, _FLOOR = (0, 0, 0), (45, 45, 45)
_HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))


def find_minigrid(codes: Array) -> list[Found]:
    """Every object, and the walls beside the agent. An erased cell is empty floor."""
    kinds, empty = codes[..., 0], np.array(EMPTY, codes.dtype)
    found, counts = list[Found](), Counter[str]()

    def add(name: str, mask: Array, colour: int, about: str = "") -> None:
        counts[name] += 1
        name += f" {counts[name]}" * (counts[name] > 1)
        found.append(Found(name, mask[None], colour, about, behind=empty))

    def only(x: int, y: int) -> Array:
        across, down = np.indices(kinds.shape)
        mask: Array = (across == x) & (down == y)
        return mask

    # A whole grid shows the agent. In its own view it is at the bottom, and faces up.
    own, heading = (len(kinds) // 2, kinds.shape[1] - 1), 3
    for x, y in np.argwhere(kinds == AGENT).tolist():
        own, heading = (x, y), int(codes[x, y, 2]) % 4
        add("its own place", only(x, y), 0)
    for x, y in np.argwhere(np.isin(kinds, list(_KINDS)) & (kinds != _LAVA)).tolist():
        kind, colour, state = map(int, codes[x, y])
        name = "the goal" if kind == _GOAL else f"the {_COLOURS[colour % 6]} {_KINDS[kind]}"
        about = "carried" if (x, y) == own else _DOOR_STATES[state % 3] if kind == _DOOR else ""
        add(name, only(x, y), kind - 3, about)
    lava, walls = kinds == _LAVA, kinds == WALL[0]
    for turn, side in ((0, "ahead"), (-1, "to its left"), (1, "to its right")):
        beside = only(*np.add(own, _HEADINGS[(heading + turn) % 4]))
        add(f"the wall {side}", walls & beside, 7 + turn)
        add(f"the lava {side}", lava & beside, 7 + turn)
        walls, lava = walls & ~beside, lava & ~beside
    add("the rest of the wall", walls, 3)
    add("the rest of the lava", lava, 4)
    return [thing for thing in found if thing.mask.any()]


class GridCodes(Finder):
    name, causes = "minigrid", "the grid's objects and walls"
    has_codes = True

    def role(self, scene: Scene) -> str:
        return "is the red triangle"

    def find(self, picture: Picture, frames: Array, last: Places) -> list[Found]:
        return find_minigrid(frames[-1])

    def colours(self, codes: Array) -> Array:
        colours = _PAINTS[codes[..., 1].astype(int) % len(_PAINTS)]
        colours[codes[..., 0] == 0], colours[codes[..., 0] == 1] = _UNSEEN, _FLOOR
        return np.asarray(colours, np.uint8)

    def cell_words(self, codes: Array) -> list[tuple[int, int, str]]:
        """The x, y and word of each cell that holds an object, or the agent."""
        kinds = codes[..., 0].astype(int)
        words = {(x, y): _KINDS[kinds[x, y]] for x, y in np.argwhere(np.isin(kinds, list(_KINDS)))}
        agents = np.argwhere(kinds == AGENT)
        x, y = agents[0] if len(agents) else (len(kinds) // 2, kinds.shape[1] - 1)
        arrow = "→↓←↑"[int(codes[x, y, 2]) % 4 if len(agents) else 3]
        words[x, y] = arrow + words.get((x, y), "")
        return [(int(x), int(y), word) for (x, y), word in words.items()]
