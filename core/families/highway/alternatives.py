"""Other traffic that the agent could have met: cars in other lanes, places and speeds."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.alternatives import Alternatives, Contrast, Edits
from butfor.core.environments.domain import Ghost
from butfor.core.families.highway.domain import HighwayDomain
from butfor.core.families.highway.words import (
    CAR_LENGTH,
    LANE_WIDTH,
    OWN_CAR,
    measure,
    phrase,
    place_on_road,
    side,
)
from butfor.core.families.outlines import arrow, centre, outlined

_USUAL_SPEEDS = (20.0, 25.0, 30.0)  # highway-env's default target speeds
_DISTANCES = np.array([-20, -15, -10, -5, 0, *range(5, 50, 5), *range(50, 200, 10)], float)
_SPEED_GAPS = np.array([-15, -10, -8, -5, -2, 0, 2, 5, 8, 10], float)
_LEAST_DISTANCE, _LEAST_SPEED, _LEAST_DRIFT = 4.5, 2.0, 1.0
_SIGHT = 200.0
_MARGIN = 0.99  # how far a car may be outside an outer lane's centre and wholly on the road
_LANES_AT_A_MERGE = 2
_ROUNDING = 1e-4
_ARROW = 45  # pixels


class RoadAlternatives(Alternatives):
    """A state keeps each car in the row that it has at the step. `in_order` sorts them again."""

    domain_type = HighwayDomain
    domain: HighwayDomain

    @property
    def angles(self) -> dict[str, tuple[int, int]]:
        domain = self.domain
        if not self._has("cos_h", "sin_h"):
            return {}
        return {
            f"{f'car {row}' if row else OWN_CAR} heading angle": (
                domain.feature(row, "cos_h"),
                domain.feature(row, "sin_h"),
            )
            for row in self._rows
        }

    def made_possible(self, states: Array) -> Array:
        """A car that would be off the road goes to the agent's other side, or to the outer lane.

        Either way a car in the agent's lane stays in it, and any other car stays out of it.
        """
        states = super().made_possible(states)
        if not (self.domain.lanes and self._has("y")):
            return states
        last = (self.domain.lanes - 1) * LANE_WIDTH
        real, y = self._on_road(self.step.state[None], "y")[0], self._on_road(states, "y")

        def fits(places: Array) -> Array:
            on_road: Array = abs(places - last / 2) < last / 2 + _MARGIN
            return np.asarray(on_road | (abs(places - real) < _ROUNDING))

        mirrored = 2 * y[:, :1] - y
        swaps = fits(mirrored) & (abs(y - y[:, :1]) > LANE_WIDTH / 2)
        mended = np.where(fits(y), y, np.where(swaps, mirrored, y.clip(0, last)))
        return self._moved(states, "y", mended - y)

    def edits(self, features: Sequence[int], visited: Array) -> Iterator[Edits]:
        for row in self._rows:
            ways = self._along_a_straight(row) if self.domain.straight else self._on_a_curve(row)
            yield from (edits for edits in ways if set(edits.features) & set(features))

    def in_order(self, states: Array) -> Array:
        domain, others = self.domain, self._rows[1:]
        if not (domain.straight and domain.by_distance and self._has("x")):
            return states
        x = self._on_road(states, "x")
        order = np.argsort(abs(x[:, 1:] - x[:, :1]).round(3), axis=1, kind="stable")
        table = states.reshape(len(states), domain.rows, len(domain.columns)).copy()
        if not self._clipped("x"):
            table[:, others] = np.take_along_axis(table[:, others], order[:, :, None], axis=1)
        return table.reshape(states.shape)

    def differs(self, states: Array, actions: Array, usual: int) -> Array:
        """An action that is unavailable is as good as Idle, so it counts in neither state."""
        names = [action.name for action in self.domain.actions]
        if "Idle" not in names:
            return super().differs(states, actions, usual)
        now = ~np.isin(range(len(names)), self.step.unavailable)
        now &= self._available(self.step.state[None])[0]
        there = self._available(states)
        both = now[actions] & there[np.arange(len(states)), actions]
        idles = (actions == names.index("Idle")) & ~(now[usual] & there[:, usual])
        differs: Array = (actions != usual) & both & ~idles
        return differs

    def quantities(self, state: Array) -> list[tuple[int, ...]]:
        """When the agent's car alone changes, the others' offsets from it are not mentioned."""
        domain, both = self.domain, np.array([self.step.state, state])
        still = {
            domain.feature(row, column)
            for column in ("y", "vx", "vy")
            if self._has(column)
            for row, gap in zip(self._rows, np.ptp(self._on_road(both, column), 0), strict=True)
            if gap < _ROUNDING
        }
        found = [features for features in super().quantities(state) if features[0] not in still]
        if not domain.straight and self._has("vx", "vy"):
            velocities = [self._velocity(row) for row in self._rows]
            pairs = {feature: pair for pair in velocities for feature in pair}
            found = list(dict.fromkeys(pairs.get(features[0], features) for features in found))
        return found

    def contrast(self, features: tuple[int, ...], state: Array) -> Contrast | None:
        domain, both = self.domain, np.array([state, self.step.state])
        row, place = divmod(features[0], len(domain.columns))
        if row not in self._rows:
            return None
        column, car = domain.columns[place], self._rows.index(row)
        region = self.step.scene.region_of(features[0])
        subject = "it" if row == 0 else region.name if region else f"car {row}"
        if column == "vx" and len(features) == 2:
            speeds = np.hypot(self._on_road(both, "vx"), self._on_road(both, "vy"))[:, car]
            then = f"driving at {speeds[0]:.0f} m/s" if speeds[0] > 0.5 else "standing still"
            return Contrast(subject, then, f"{speeds[1]:.0f} m/s")
        if not domain.straight or column not in ("x", "y", "vx", "vy"):
            return None
        on_road = self._on_road(both, column)
        (new, old), gaps = on_road[:, car], on_road[:, car] - on_road[:, 0]
        if column == "y" and (row == 0 or not domain.lanes):
            then, now = (place_on_road(y, self._lanes) for y in (new, old))
            short = place_on_road(old, self._lanes, within="")
            return Contrast(subject, then, now if now == then else short)
        if column == "y":
            then, now = (domain.fact(features[0], one, self.step.scene)[1] for one in both)
            return Contrast(subject, then, now, brief=f"with {subject} {then} instead")
        if column == "vx" and row == 0:
            brief = f"at {measure(new, 'm/s')}"
            return Contrast(subject, f"driving {brief}", measure(old, "m/s"), brief=brief)
        if column == "vx":
            both_speeds = f" ({measure(new, 'm/s')}, not {measure(old, 'm/s')})"
            pace = "faster" if new > old else "slower"
            return Contrast(subject, f"driving {pace}", "", both_speeds)
        if column == "x" and row:
            return Contrast(subject, *(phrase("road relative x", gap) for gap in gaps))
        if column == "vy" and abs(new) < _ROUNDING:
            return Contrast(subject, "going straight", f"drifting {side(old)}")
        return None

    def ghosts(self, state: Array) -> list[Ghost]:
        """A car that only changes speed gets an arrow in front, pointing back if it is slower."""
        changed, ghosts = {features[0] for features in self.quantities(state)}, []
        for ghost in super().ghosts(state):
            region, row = ghost.region, ghost.region.features[0] // len(self.domain.columns)
            paced = self.domain.straight and self._has("vx")
            if ghost.box == region.box and paced and self.domain.feature(row, "vx") in changed:
                speeds = self._on_road(np.array([self.step.state, state]), "vx")
                way = np.sign(np.diff(speeds[:, self._rows.index(row)])[0])
                start = complex(region.box[2] + 8 + _ARROW * (way < 0), centre(region.box).imag)
                ghosts.append(outlined(region, [arrow(start, way * _ARROW)], stays=True))
            elif ghost.box != region.box or changed & set(region.features):
                ghosts.append(ghost)
        return ghosts

    def _along_a_straight(self, row: int) -> Iterator[Edits]:
        real, car = self.step.state[None], self._rows.index(row)
        if self._has("y"):
            y = self._on_road(real, "y")[0, car]
            if y > (self._lanes - 0.5) * LANE_WIDTH and not self.domain.lanes:
                return  # it is on the ramp, whose course is not known here
            moves = np.arange(self._lanes) * LANE_WIDTH - y
            yield self._edits(row, "y", moves, LANE_WIDTH / 2, 6 * LANE_WIDTH)
        if row and self._has("x") and not self._clipped("x"):
            x = self._on_road(real, "x")[0]
            ahead = _DISTANCES[abs(_DISTANCES) < self._sight(x - x[0])]
            if self._has("y") and abs(y - self._on_road(real, "y")[0, 0]) < LANE_WIDTH / 2:
                ahead = ahead[abs(ahead) > CAR_LENGTH]  # any nearer, and the bumpers would touch
            yield self._edits(row, "x", x[0] + ahead - x[car], _LEAST_DISTANCE, 120)
        if self._has("vx"):
            vx, usual = self._on_road(real, "vx")[0], self._speeds
            speeds = vx[0] + _SPEED_GAPS if row else usual
            speeds = speeds[(speeds >= max(0, usual.min() - 5)) & (speeds <= usual.max() + 0.5)]
            yield self._edits(row, "vx", speeds - vx[car], _LEAST_SPEED, 25)
        if self._has("vy") and not {"heading", "cos_h", "sin_h"} & set(self.domain.columns):
            yield self._edits(row, "vy", -self._on_road(real, "vy")[:, car], _LEAST_DRIFT, 8)

    def _on_a_curve(self, row: int) -> Iterator[Edits]:
        """Only speeds change, because the table does not say where a curved road runs."""
        if not self._has("vx", "vy"):
            return
        real, car = self.step.state[None], self._rows.index(row)
        vx, vy = (self._on_road(real, column)[0, car] for column in ("vx", "vy"))
        if (speed := np.hypot(vx, vy)) > 0.5:
            gains = np.array([0, 2, 5, 8, 10, 12, 15, 20.0]) - speed
            gains = gains[(abs(gains) >= _LEAST_SPEED) & (gains <= 6)]
            moves = np.outer(gains / speed, np.arange(len(self._rows)) == car)
            states = self._moved(real.repeat(len(gains), axis=0), "vx", moves * vx)
            yield Edits(self._velocity(row), self._moved(states, "vy", moves * vy), abs(gains) / 25)

    def _edits(self, row: int, column: str, moves: Array, least: float, large: float) -> Edits:
        """Move one car by each noticeable amount, and leave the other cars as they are."""
        moves = moves[abs(moves) >= least]
        states = np.tile(self.step.state, (len(moves), 1))
        states = self._moved(states, column, np.outer(moves, np.array(self._rows) == row))
        return Edits((self.domain.feature(row, column),), states, abs(moves) / large)

    def _sight(self, ahead: Array) -> float:
        """How far a car can be moved before an unseen one might take its row."""
        facts, full = self.step.scene.facts, len(self._rows) == self.domain.rows
        unknown = full and "scaling" not in facts
        return float(facts.get("next_car", abs(ahead).max() if unknown else _SIGHT))

    def _available(self, states: Array) -> Array:
        """States x actions: False for a lane that is not there, or a speed beyond the limits."""
        blocked: dict[str, Array] = {}
        if self.domain.straight and self._has("y"):
            lane = np.round(self._on_road(states, "y")[:, 0] / LANE_WIDTH)
            blocked |= {"Lane left": lane <= 0, "Lane right": lane >= self._lanes - 1}
        if self._has("vx") and (self.domain.straight or self.domain.speeds):
            parts = [self._on_road(states, c)[:, :1] for c in ("vx", "vy") if self._has(c)]
            gear = abs(np.linalg.norm(parts, axis=0) - self._speeds).argmin(axis=1)
            blocked |= {"Slower": gear == 0, "Faster": gear == len(self._speeds) - 1}
        never = np.zeros(len(states), bool)
        return ~np.stack([blocked.get(action.name, never) for action in self.domain.actions], 1)

    def _on_road(self, states: Array, column: str) -> Array:
        """States x cars: a column's values, measured from the road and not from the agent."""
        values = states[:, [self.domain.feature(row, column) for row in self._rows]]
        if self.domain.relative:
            values[:, 1:] += values[:, :1]
        return values

    def _moved(self, states: Array, column: str, moves: Array) -> Array:
        """Add `moves` (states x cars) to a column's values on the road."""
        if self.domain.relative:
            moves = np.c_[moves[:, :1], moves[:, 1:] - moves[:, :1]]
        moved = states.copy()
        moved[:, [self.domain.feature(row, column) for row in self._rows]] += moves
        return moved

    def _clipped(self, column: str) -> bool:
        """Whether the column no longer tells how far the other cars are from the agent."""
        clipped = self.domain.feature(0, column) in self.domain.clipped(self.step.state)
        return clipped and not self.domain.relative

    def _has(self, *columns: str) -> bool:
        return set(columns) <= set(self.domain.columns)

    def _velocity(self, row: int) -> tuple[int, ...]:
        return self.domain.feature(row, "vx"), self.domain.feature(row, "vy")

    @cached_property
    def _rows(self) -> list[int]:
        """The rows that hold a car, starting with the agent's."""
        return [int(r) for r in np.flatnonzero(self.domain.present(self.step.observation[None])[0])]

    @property
    def _lanes(self) -> int:
        return int(self.domain.lanes or _LANES_AT_A_MERGE)

    @property
    def _speeds(self) -> Array:
        return np.array(self.domain.speeds or _USUAL_SPEEDS)
