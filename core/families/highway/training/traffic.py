"""Many roads of highway-fast-v0 traffic stepped at once, for training only.

highway-env makes about 35 decisions a second, too few to learn to crash rarely. This follows the
same driver models (IDM and MOBIL) on arrays and is several hundred times faster. Everything that
is shown, explained or evaluated runs in the real environment.
"""

import numpy as np

from butfor.core.arrays import Array

LANES, LANE_WIDTH, CARS, OBSERVED = 3, 4.0, 21, 4
CAR_LENGTH, CAR_WIDTH = 5.0, 2.0
TICKS, TICK_SECONDS, EPISODE_STEPS = 5, 0.2, 30
LEFT, IDLE, RIGHT, FASTER, SLOWER = range(5)
OBSERVATION_SCALE = np.array([200.0, 12.0, 80.0, 80.0])


class Traffic:
    """Every array is roads x cars, and car 0 is the agent's."""

    episode_steps = EPISODE_STEPS

    def __init__(self, roads: int, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        shape = (roads, CARS)
        self.x, self.y, self.heading, self.speed, self.wanted_speed, self.timer, self.eagerness = (
            np.zeros(shape, np.float32) for _ in range(7)
        )
        self.wanted_lane = np.zeros(shape, int)
        self._cells = np.arange(roads * CARS).reshape(shape)
        self.steps = np.zeros(roads, int)
        self.reset(np.ones(roads, bool))

    def reset(self, roads: Array) -> None:
        shape = (int(roads.sum()), CARS)
        speed = self.random.uniform(21, 24, shape)
        speed[:, 0] = 25
        spacing = (12 + speed) * np.exp(-LANES / 8)
        spacing[:, 0] *= 1.5
        gaps = spacing * self.random.uniform(0.9, 1.1, shape)
        self.x[roads] = 3 * spacing[:, :1] + gaps.cumsum(axis=1)
        self.wanted_lane[roads] = self.random.integers(LANES, size=shape)
        self.y[roads] = LANE_WIDTH * self.wanted_lane[roads]
        self.speed[roads] = self.wanted_speed[roads] = speed
        self.timer[roads] = self.random.uniform(0, 1, shape)
        self.eagerness[roads] = self.random.uniform(3.5, 4.5, shape)
        self.heading[roads] = self.steps[roads] = 0

    def observe(self) -> Array:
        """The flattened Kinematics observation of each road."""
        cars = np.stack([self.x, self.y, *self._velocity()], axis=-1)
        relative = cars[:, 1:] - cars[:, :1]
        ahead = relative[..., 0]
        distance = np.where((ahead > -2 * CAR_LENGTH) & (ahead < 200), abs(ahead), np.inf)
        nearest = distance.argsort(axis=1)[:, :OBSERVED]
        rows = np.ones((len(cars), 1 + OBSERVED, 5), np.float32)
        rows[:, 0, 1:] = cars[:, 0] / OBSERVATION_SCALE
        rows[:, 1:, 1:] = np.take_along_axis(relative, nearest[..., None], 1) / OBSERVATION_SCALE
        rows[:, 1:] *= np.isfinite(np.take_along_axis(distance, nearest, 1))[..., None]
        return rows.clip(-1, 1).reshape(len(cars), -1)

    def step(self, actions: Array) -> tuple[Array, Array]:
        """Drive for one second. Says which roads crashed, and which actions were unavailable."""
        lane = self.wanted_lane[:, 0] + (actions == RIGHT) - (actions == LEFT)
        gear = np.round((self.speed[:, 0] - 20) / 5) + (actions == FASTER) - (actions == SLOWER)
        unavailable = (lane < 0) | (lane >= LANES) | (gear < 0) | (gear > 2)
        self.wanted_lane[:, 0] = lane.clip(0, LANES - 1)
        self.wanted_speed[:, 0] = np.where(
            actions >= FASTER, 20 + 5 * gear.clip(0, 2), self.wanted_speed[:, 0]
        )
        crashed = np.zeros(len(actions), bool)
        for _ in range(TICKS):
            self._move(self._drive())
            crashed |= self._touching()
        self.steps += 1
        return crashed, unavailable

    def speed_share(self) -> Array:
        share: Array = ((self._velocity()[0][:, 0] - 20) / 10).clip(0, 1)
        return share

    def lane_share(self) -> Array:
        return self.wanted_lane[:, 0] / (LANES - 1)

    def _velocity(self) -> tuple[Array, Array]:
        return self.speed * np.cos(self.heading), self.speed * np.sin(self.heading)

    def _drive(self) -> Array:
        """Let every driver choose a lane, and return their accelerations."""
        lane = np.round(self.y / LANE_WIDTH).astype(int).clip(0, LANES - 1)
        own, imposed = self._accelerations_by_lane()

        def in_lane(values: Array, lanes: Array) -> Array:
            found: Array = values.take(lanes.clip(0, LANES - 1) * lanes.size + self._cells)
            return found

        wanted, staying = self.wanted_lane, in_lane(own, lane)
        merging = wanted != lane
        road, car = merging.nonzero()
        gap = self.x[road] - self.x[road, car, None]
        rivals = merging[road] & (wanted[road] == wanted[road, car, None]) & (gap > 0)
        rivals &= gap < _safe_gap(self.speed[road, car, None], self.speed[road])
        choice = wanted.copy()
        choice[road, car] = np.where(rivals.any(axis=1), lane[road, car], wanted[road, car])
        due = ~merging & (self.timer > 1)
        for side in (lane - 1, lane + 1):
            better = in_lane(own, side) - staying >= 0.2
            safe = (side >= 0) & (side < LANES) & (in_lane(imposed, side) >= -2)
            choice = np.where(due & better & safe, side, choice)
        self.timer[due] = 0
        self.timer += TICK_SECONDS
        wanted[:, 1:] = choice[:, 1:]

        acceleration: Array = np.minimum(staying, in_lane(own, wanted)).clip(-6, 6)
        acceleration[:, 0] = (self.wanted_speed[:, 0] - self.speed[:, 0]) / 0.6
        return acceleration

    def _accelerations_by_lane(self) -> tuple[Array, Array]:
        """For each lane: each car's acceleration there, and what it imposes on its follower."""
        order = self.x.argsort(axis=1) + self._cells[:, :1]
        free = 3 * (1 - (self.speed.clip(0) / self.wanted_speed) ** self.eagerness)
        x, y, speed, free = (values.take(order) for values in (self.x, self.y, self.speed, free))
        there = abs(y - LANE_WIDTH * np.arange(LANES, dtype=np.float32)[:, None, None]) <= 3
        # With the cars in order along the road, a neighbour is the next one that is in the lane.
        leader, follower = np.full(there.shape, CARS), np.full(there.shape, -1)
        onward = np.where(there, np.arange(CARS), CARS)[..., :0:-1]
        leader[..., :-1] = np.minimum.accumulate(onward, axis=2)[..., ::-1]
        backward = np.where(there, np.arange(CARS), -1)[..., :-1]
        follower[..., 1:] = np.maximum.accumulate(backward, axis=2)
        ahead, behind = (at.clip(0, CARS - 1) + self._cells[:, :1] for at in (leader, follower))

        room = np.where(leader < CARS, x.take(ahead) - x, np.inf).clip(1e-3)
        own = free - 3 * (_safe_gap(speed, speed.take(ahead)) / room) ** 2
        room = (x - x.take(behind)).clip(1e-3)
        braking = 3 * (_safe_gap(speed.take(behind), speed) / room) ** 2
        imposed = np.where(follower >= 0, free.take(behind) - braking, 0)
        place = np.empty_like(order)
        place.put(order, self._cells)
        own, imposed = (values.reshape(LANES, -1).take(place, axis=1) for values in (own, imposed))
        return own, imposed

    def _move(self, acceleration: Array) -> None:
        speed = np.maximum(self.speed, 0.01)
        sideways = (self.wanted_lane * LANE_WIDTH - self.y) / 0.6
        wanted_heading = np.arcsin((sideways / speed).clip(-0.707, 0.707))
        turning = (wanted_heading - self.heading) / 0.2
        slip = np.arcsin((CAR_LENGTH / 2 / speed * turning).clip(-0.654, 0.654))
        self.x += speed * np.cos(self.heading + slip) * TICK_SECONDS
        self.y += speed * np.sin(self.heading + slip) * TICK_SECONDS
        self.heading += speed * np.sin(slip) / (CAR_LENGTH / 2) * TICK_SECONDS
        self.speed += acceleration * TICK_SECONDS

    def _touching(self) -> Array:
        """Whether the agent's car overlaps another now or a tick ahead, as the real test has it."""
        vx, vy = self._velocity()
        reach = (CAR_WIDTH + CAR_LENGTH * abs(np.sin(self.heading))) / 2
        touching = np.zeros(len(vx), bool)
        for seconds in (0, TICK_SECONDS):
            x, y = self.x + vx * seconds, self.y + vy * seconds
            along = abs(x[:, 1:] - x[:, :1]) < CAR_LENGTH + 0.1
            across = abs(y[:, 1:] - y[:, :1]) < reach[:, 1:] + reach[:, :1]
            touching |= (along & across).any(axis=1)
        return touching


def _safe_gap(speed: Array, leader_speed: Array) -> Array:
    gap: Array = 10 + 1.5 * speed + speed * (speed - leader_speed) / (2 * 15**0.5)
    return gap
