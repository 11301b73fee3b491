"""The cars by their roles, such as "car ahead", which an audit can pool across episodes."""

from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.facts import Fact
from butfor.core.environments.quantities import Bound, Quantities
from butfor.core.families.highway.domain import HighwayDomain
from butfor.core.families.highway.road_pictures import FARTHER, ROLES
from butfor.core.families.highway.words import LANE_WIDTH, OWN_CAR, WAYS, place_on_road

_ROLES = ROLES[1:]  # all but its own car


class RoadQuantities(Quantities):
    """On a straight road a row or a letter means nothing across episodes, so cars have roles.

    The quantities are the agent's speed and lane, and then each role's gap and closing speed.
    """

    domain: HighwayDomain

    @classmethod
    def handles(cls, domain: Any) -> bool:
        usual = isinstance(domain, HighwayDomain) and {"x", "y", "vx"} <= set(domain.columns)
        return bool(usual and domain.lanes and domain.relative)

    def __init__(self, domain: HighwayDomain) -> None:
        self.domain = domain
        self.counted = [False, True] + [False] * 2 * len(_ROLES)

    def of(self, observations: Array) -> Array:
        x, y, vx = self._columns(observations)
        roles, each = self._roles(observations), np.arange(len(observations))
        values = [vx[:, 0], np.round(y[:, 0] / LANE_WIDTH)]
        for role in range(len(_ROLES)):
            row, there = (roles == role).argmax(axis=1), (roles == role).any(axis=1)
            gap, closing = abs(x[each, row]), -vx[each, row] * np.sign(x[each, row])
            values += [np.where(there, gap, np.nan), np.where(there, closing, np.nan)]
        return np.stack(values, axis=1)

    def feature_names(self, observations: Array) -> Array:
        owners = [*(f"{role}'s" for role in _ROLES), f"{FARTHER}'", ""]
        cars = np.array(owners, object)[self._roles(observations)]
        cars[:, 0] = f"{OWN_CAR}'s"
        return self._by_column(cars)

    def other_feature_names(self, observations: Array) -> Array | None:
        y, lanes = self._columns(observations)[1], self.domain.lanes
        lane = np.round((y + y[:, :1]) / LANE_WIDTH).clip(0, lanes - 1).astype(int)
        places = [f"cars {place_on_road(n * LANE_WIDTH, lanes)}:" for n in range(lanes)]
        cars = np.where(self.domain.present(observations), np.array(places, object)[lane], "")
        cars[:, 0] = ""
        return self._by_column(cars)

    def fact(self, bound: Bound) -> Fact:
        value, under = bound.value, bound.relation == "<"
        if bound.quantity == 0:
            return Fact("", f"it drives at {'under' if under else 'over'} {value:g} m/s")
        if bound.quantity == 1:
            return Fact("it", place_on_road(value * LANE_WIDTH, self.domain.lanes))
        role, closing = divmod(bound.quantity - 2, 2)
        car = f"the {_ROLES[role]}"
        if not closing:
            return Fact(car, f"within {value:g} m" if under else f"over {value:g} m away")
        if value < 0:
            return Fact(
                "", f"the gap to {car} grows by {'over' if under else 'under'} {-value:g} m/s"
            )
        return Fact("it", f"closing on {car} at {'under' if under else 'over'} {value:g} m/s")

    def deed_class(self, action: int) -> str:
        sideways = self.domain.action_name(action) in WAYS
        return "changed lane" if sideways else super().deed_class(action)

    def _columns(self, observations: Array) -> Array:
        domain = self.domain
        cars = domain.states(observations).reshape(len(observations), domain.rows, -1)
        return np.moveaxis(cars[..., [domain.columns.index(c) for c in ("x", "y", "vx")]], -1, 0)

    def _roles(self, observations: Array) -> Array:
        """Observations x rows: each car's place in `_ROLES`, one past them, or -1 if absent."""
        x, y, _ = self._columns(observations)
        present, lane = self.domain.present(observations), np.round(y / LANE_WIDTH)
        present[:, 0] = False
        roles = np.where(present, len(_ROLES), -1)
        places = (lane == 0) & (x >= 0), lane == -1, lane == 1, (lane == 0) & (x < 0)
        for role, place in enumerate(places):
            gaps = np.where(place & present, abs(x), np.inf)
            some = np.flatnonzero(np.isfinite(gaps.min(axis=1)))
            roles[some, gaps[some].argmin(axis=1)] = role
        return roles

    def _by_column(self, cars: Array) -> Array:
        domain = self.domain
        words = np.array([domain.column_word(n) for n in range(len(domain.features))], object)
        owners = np.repeat(cars, len(domain.columns), axis=1)
        return np.where(owners == "", "", owners + " " + words)
