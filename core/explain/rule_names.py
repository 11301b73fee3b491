"""The rules of a world that can be causes, as a result names them."""

DISCOUNT, OTHERS = "discount", "other rewards"
SLIPPING, LUCK, CERTAINTY = "slipping", "luck", "certainty"
"""A world has one of these three for its transitions."""
WEIGHTS = 0.0, 0.25, 4.0
"""A reward is replaced by these multiples of itself."""
