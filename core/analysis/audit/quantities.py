"""The quantities in which an audit states its conditions: a family's own, or else the features."""

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.domain import Domain
from butfor.core.environments.facts import Fact
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.pictures.finding import lasting_names
from butfor.core.environments.quantities import Bound
from butfor.core.environments.quantities import Quantities as Quantities
from butfor.core.environments.registry import part_for


class PictureQuantities(Quantities):
    """Any numbers beside the pictures, and then each lasting thing's middle, across and down."""

    domain: PictureDomain

    def __init__(self, domain: PictureDomain) -> None:
        super().__init__(domain)
        self._numbers, self._names = len(domain.numbers), lasting_names(domain.pictures)
        self.counted[self._numbers :] = [False] * 2 * len(self._names)

    def of(self, observations: Array) -> Array:
        names, turned = self._names, self.domain.pictures[0].turned
        places = np.full((len(observations), len(names), 2), np.nan)
        for row, observation in enumerate(observations if names else ()):
            for thing in self.domain.sight(observation).things:
                if thing.name in names:
                    middle = np.reshape(thing.latest, (2, 2)).mean(axis=0)
                    places[row, names.index(thing.name)] = middle[::-1] if turned else middle
        numbers = super().of(observations)[:, : self._numbers]
        return np.hstack([numbers, places.reshape(len(observations), 2 * len(names))])

    def feature_names(self, observations: Array) -> Array:
        return super().feature_names(observations)[:, : self._numbers]

    def fact(self, bound: Bound) -> Fact:
        if bound.quantity < self._numbers:
            return super().fact(bound)
        (thing, down), value = divmod(bound.quantity - self._numbers, 2), bound.value
        far = (
            f"within {value:g} pixels of"
            if bound.relation == "<"
            else f"over {value:g} pixels from"
        )
        return Fact(self._names[thing], f"{far} the picture's {'top' if down else 'left'} edge")


def quantities_of(domain: Domain) -> Quantities:
    plain = PictureQuantities if isinstance(domain, PictureDomain) else Quantities
    return part_for(Quantities, domain, plain)(domain)
