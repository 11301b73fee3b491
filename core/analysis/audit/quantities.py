"""Quantities that mean the same in every episode, to pool causes and to state conditions."""

import re

import numpy as np

from butfor.core.analysis.audit.findings import Clause
from butfor.core.analysis.audit.things import place_words, places
from butfor.core.arrays import Array
from butfor.core.attribution.wording import listed
from butfor.core.environments.domain import Domain
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.core.environments.pictures.finding import lasting_names
from butfor.core.families.highway.domain import LANE_WIDTH, OWN_CAR, HighwayDomain
from butfor.core.families.highway.road_pictures import FARTHER, ROLES
from butfor.core.families.highway.words import place_on_road
from butfor.core.steps import Scene

_SIGNED_FACTS = "CartPole", "LunarLander"
"""Each of their facts is one feature's size and direction from 0, so it can word a threshold."""


class Quantities:
    """In most environments they are simply the features."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.counted = [not feature.continuous for feature in domain.features]
        """Which quantities have listed values, and so can be tested with "="."""

    def of(self, observations: Array) -> Array:
        """Observations x quantities. NaN stands for something that is absent."""
        return self.domain.states(observations)

    def feature_names(self, observations: Array) -> Array:
        """Observations x features: the name to pool each under, or "" if it is absent."""
        names = [feature.name for feature in self.domain.features]
        return np.tile(np.array(names, object), (len(observations), 1))

    def other_feature_names(self, observations: Array) -> Array | None:
        """A second way to name the features, under which an agent may also ignore some."""
        return None

    def words(self, clause: Clause) -> str:
        feature = self.domain.features[clause.quantity]
        met = [value for value in feature.values if clause.holds(value)]
        if clause.relation == "=" or (met and not feature.continuous):
            subject, first = self._fact(clause.quantity, min(met, default=clause.value))
            last = self._fact(clause.quantity, max(met, default=clause.value))[1]
            return f"{subject} is {first if first == last else f'from {first} to {last}'}"
        if self.domain.classic and self.domain.classic.name in _SIGNED_FACTS:
            state = np.eye(len(self.counted))[clause.quantity] * clause.value
            subject, fact = self.domain.fact(clause.quantity, state, Scene())
            beyond, has_number = re.subn(r"(?=\d)", "over ", fact, count=1)
            if has_number:
                outwards = (clause.relation == ">") == (clause.value > 0)
                return f"{subject} is {'' if outwards else 'not '}{beyond}"
        side, value = "below" if clause.relation == "<" else "above", f"{clause.value:g}"
        unit = feature.unit if clause.value else ""
        return f"{feature.name} is {side} {value.replace('-', '−')} {unit}".strip()

    def _fact(self, quantity: int, value: float) -> tuple[str, str]:
        features = self.domain.features
        if self.domain.classic or self.domain.rows_change_owner:  # Their facts mix features.
            return features[quantity].name, features[quantity].text(value)
        state = np.array([other.values[0] for other in features], float)
        state[quantity] = value
        return self.domain.fact(quantity, state, Scene())

    def all_words(self, clauses: tuple[Clause, ...]) -> str:
        """A subject is not said twice: "the taxi is in the top row and in the middle column"."""
        first, *rest = (self.words(clause) for clause in sorted(clauses, key=lambda c: c.quantity))
        subject = "".join(first.partition(" is ")[:2])
        return listed([first, *(words.removeprefix(subject) for words in rest)])

    def deed_class(self, action: int) -> str:
        """What an action has in common with others that serve the same end, after "should have"."""
        if self.domain.kind == "taxi" and action < 4:
            return "driven another way"
        return self.domain.done(action)


_ROLES = ROLES[1:]  # all but its own car


class RoadQuantities(Quantities):
    """On a straight road a row or a letter means nothing across episodes, so cars have roles.

    The quantities are the agent's speed and lane, and then each role's gap and closing speed.
    """

    domain: HighwayDomain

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
        y, lanes = self._columns(observations)[1], self.domain.settings["lanes"]
        lane = np.round((y + y[:, :1]) / LANE_WIDTH).clip(0, lanes - 1).astype(int)
        places = [f"cars {place_on_road(n * LANE_WIDTH, lanes)}:" for n in range(lanes)]
        cars = np.where(self.domain.present(observations), np.array(places, object)[lane], "")
        cars[:, 0] = ""
        return self._by_column(cars)

    def words(self, clause: Clause) -> str:
        value, under = clause.value, clause.relation == "<"
        if clause.quantity == 0:
            return f"it drives at {'under' if under else 'over'} {value:g} m/s"
        if clause.quantity == 1:
            return f"it is {place_on_road(value * LANE_WIDTH, self.domain.settings['lanes'])}"
        role, closing = divmod(clause.quantity - 2, 2)
        car = f"the {_ROLES[role]}"
        if not closing:
            return f"{car} is within {value:g} m" if under else f"{car} is over {value:g} m away"
        if value < 0:
            return f"the gap to {car} grows by {'over' if under else 'under'} {-value:g} m/s"
        return f"it is closing on {car} at {'under' if under else 'over'} {value:g} m/s"

    def deed_class(self, action: int) -> str:
        sideways = self.domain.action_name(action).startswith("Lane ")
        return "changed lane" if sideways else super().deed_class(action)

    def _columns(self, observations: Array) -> Array:
        domain = self.domain
        cars = domain.states(observations).reshape(len(observations), domain.settings["rows"], -1)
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


class PictureQuantities(Quantities):
    """Any numbers beside the pictures, and then the things' places. Causes pool by their names."""

    domain: PictureDomain

    def __init__(self, domain: PictureDomain) -> None:
        super().__init__(domain)
        self._numbers = len(domain.numbers)
        self.counted[self._numbers :] = [False] * 2 * len(lasting_names(domain.pictures))

    def of(self, observations: Array) -> Array:
        numbers = super().of(observations)[:, : self._numbers]
        return np.hstack([numbers, places(self.domain, observations)])

    def feature_names(self, observations: Array) -> Array:
        return super().feature_names(observations)[:, : self._numbers]

    def words(self, clause: Clause) -> str:
        if (place := clause.quantity - self._numbers) < 0:
            return super().words(clause)
        return place_words(self.domain, place, clause.relation == "<", clause.value)


def quantities_of(domain: Domain) -> Quantities:
    if isinstance(domain, PictureDomain):
        return PictureQuantities(domain)
    if not (isinstance(domain, HighwayDomain) and {"x", "y", "vx"} <= set(domain.columns)):
        return Quantities(domain)
    in_lanes = domain.settings["lanes"] and domain.settings["relative"]
    return RoadQuantities(domain) if in_lanes else Quantities(domain)
