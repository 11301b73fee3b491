"""Where things are in Gymnasium's picture of Taxi, which was redrawn in 1.4.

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


TAXI = {
    (536, 456): TaxiArt((48, 128), (88, 56), (12, 0, 76, 56), (30, 12, 58, 44), (2, 0, 86, 56)),
    (550, 350): TaxiArt((25, 50), (100, 50), (29, 10, 71, 58), (37, 12, 63, 48), (24, -26, 76, 60)),
}
