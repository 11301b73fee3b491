"""Where things are in Gymnasium's pictures of Taxi and Blackjack, which were redrawn in 1.4.

The art is known by the size of its frame, so a recording keeps its own whatever is installed. In
art that is not listed here, causes are shown without screen regions.
"""

from dataclasses import dataclass

from butfor.core.steps import Box


@dataclass(frozen=True)
class TaxiArt:
    origin: tuple[int, int]
    pitch: tuple[int, int]
    """From one cell to the next, across and down."""
    taxi: Box
    """This box and the next two are those of the top left cell, measured from `origin`."""
    passenger: Box
    destination: Box

    def placed(self, box: Box, row: int, column: int) -> Box:
        x, y = self.origin[0] + self.pitch[0] * column, self.origin[1] + self.pitch[1] * row
        return x + box[0], y + box[1], x + box[2], y + box[3]

    def cell_at(self, x: float, y: float) -> tuple[float, float]:
        """The row and column of a pixel, which may lie outside the grid."""
        return (y - self.origin[1]) // self.pitch[1], (x - self.origin[0]) // self.pitch[0]


@dataclass(frozen=True)
class BlackjackArt:
    features: tuple[Box, Box, Box]
    """The sum, the dealer's card and the usable ace."""
    ghosts: tuple[Box, Box, Box]
    """A free place beside each of those."""
    hole_card: Box
    lettering: tuple[Box, ...]
    players_cards: tuple[int, int, int]
    """The left, top and width of a free strip."""
    dealers_cards: tuple[int, int, int]


TAXI = {
    (536, 456): TaxiArt((48, 128), (88, 56), (12, 0, 76, 56), (30, 12, 58, 44), (2, 0, 86, 56)),
    (550, 350): TaxiArt((25, 50), (100, 50), (29, 10, 71, 58), (37, 12, 63, 48), (24, -26, 76, 60)),
}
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
