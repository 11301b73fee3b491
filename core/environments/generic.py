"""Any Gymnasium environment, in the words of a description where there is one."""

import copy
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments.action_parts import combination_names, named_parts, part_sizes
from butfor.core.environments.description import Description
from butfor.core.environments.domain import ActionWords, Domain
from butfor.core.environments.observer import Observer
from butfor.core.environments.ranges import action_range, feature_from_play
from butfor.core.environments.world import World
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.families.classic import descriptions as classic
from butfor.core.families.robots.joints import Robot, is_mujoco
from butfor.core.families.robots.skeletons import robot_regions, walker_regions, with_body
from butfor.core.steps import Region, Scene

# Spaces write "no bound" as infinity or as the largest float.
_UNBOUNDED = 1e6
_MAX_LISTED_VALUES = 10_000


class GenericObserver(Observer):
    def __init__(self, world: World, description: Description | None = None) -> None:
        super().__init__(world)
        self._description = description or _built_in(world)
        self._has_own_names = description is not None
        self._listed: Any = slice(None)
        """The columns in the order that the description lists them."""
        if description and len(description.features) == len(self._columns):
            self._match_by_key(description)

    def _match_by_key(self, description: Description) -> None:
        """Gymnasium sorts a Dict's keys, so their order is seldom the one that people wrote."""
        from butfor.core.environments import spaces

        leaves = list(spaces.leaves(self.world.env.observation_space))
        if len(leaves) < 2 or not isinstance(leaves[0][0][0], str):
            return
        keys = [
            _spelling(" ".join(map(str, path)))
            for path, leaf in leaves
            for _ in range(spaces.width(leaf))
        ]
        places: list[int | None] = []
        for feature in description.features:
            names = _spelling(feature["name"]), _spelling(feature.get("group", ""))
            free = (n for n, key in enumerate(keys) if key in names and n not in places)
            places.append(next(free, None))
        rest = [place for place in range(len(keys)) if place not in places]
        guessed = len({keys[place] for place in rest}) > 1
        self._listed = [rest.pop(0) if place is None else place for place in places]
        self._description = copy.copy(description)
        self._description.features = [description.features[n] for n in np.argsort(self._listed)]
        if guessed:
            pairs = zip(self._description.features, self._columns, strict=True)
            order = ", ".join(f"{said['name']} is {column['name']}" for said, column in pairs)
            self.doubts = (
                "The description's names are not the observation's keys, so they are taken in the "
                f"order of those: {order}.",
            )

    @classmethod
    def handles(cls, world: World) -> bool:
        return True

    @cached_property
    def _columns(self) -> list[dict[str, Any]]:
        """What the observation space alone says of each number in a row."""
        from butfor.core.environments import spaces  # replay must not load Gymnasium

        leaves = spaces.leaves(self.world.env.observation_space)
        return [column for path, leaf in leaves for column in leaf_columns(path, leaf)]

    @cached_property
    def _grid(self) -> list[int] | None:
        """If several features are packed into one Discrete observation, the size of each."""
        described, columns = self._description.features, self._columns
        if len(described) in (0, len(columns)):
            return None
        listed = [list(feature.get("values", _words(feature))) for feature in described]
        sizes = [len(values) for values in listed]
        if len(columns) == 1 and columns[0].get("values") == range(math.prod(sizes)):
            if any(sorted(values) != list(range(len(values))) for values in listed):
                raise ButforError(
                    "Features that share one Discrete observation must have the values 0, 1, 2 "
                    "and so on. Use words to call them something else."
                )
            return sizes
        raise ButforError(
            f"The description lists {len(described)} features, but an observation has "
            f"{len(columns)} numbers. Describe each of them, in order."
        )

    @cached_property
    def _groups(self) -> dict[str, tuple[int, ...]]:
        """Each group's features; an ungrouped feature stands under its own name."""
        groups: dict[str, tuple[int, ...]] = {}
        for index, feature in enumerate(self._description.features):
            name = feature.get("group", feature["name"])
            groups[name] = (*groups.get(name, ()), index)
        return groups

    def domain(self, visited: Array) -> Domain:
        description, space = self._description, self.world.env.action_space
        states = self._states(visited)
        columns = [{}] * len(self._grid) if self._grid else self._columns
        described = description.features or [{}] * len(columns)
        features = [
            feature_for(column, said, values)
            for column, said, values in zip(columns, described, states.T, strict=True)
        ]
        limits = action_range(space)
        parts = named_parts(space, description.actions) if part_sizes(space) else ()
        names = combination_names(parts, bool(description.actions)) if parts else self._actions()
        spec = self.world.base.spec
        groups = {name: members for name, members in self._groups.items() if len(members) > 1}
        circles = [] if self._has_own_names else circles_in(features)
        numbered = [column["name"] for column in self._columns]
        return Domain(
            description.title or (spec.id if spec else type(self.world.base).__name__),
            tuple(features),
            tuple(ActionWords(str(name)) for name in names),
            limits,
            groups if len(self._groups) > 1 else {},
            step_seconds=self.world.step_seconds,
            parts=parts,
            settings={
                "grid": self._grid,
                "never_met": self._never_met(),
                "circles": classic.CIRCLES.get(type(description), circles),
                "numbered": numbered if description.features and not self._grid else [],
            },
        )

    def _actions(self) -> list[str]:
        space = self.world.env.action_space
        limits = action_range(space)
        count = len(limits[0]) if limits else int(space.n)
        first = 0 if limits else int(space.start)
        names = self._description.actions or [f"Action {first + n}" for n in range(count)]
        if len(names) != count:
            raise ButforError(
                f"The description names {len(names)} actions, but the environment has {count}."
            )
        return list(names)

    def _never_met(self) -> list[int]:
        """The states in the transition table that end an episode or cannot be reached."""
        model, starts = self.world.model, getattr(self.world.base, "initial_state_distrib", None)
        if not model or starts is None:
            return []
        met = fresh = set(np.flatnonzero(starts).tolist())
        while fresh:
            outcomes = (one for state in fresh for some in model[state].values() for one in some)
            fresh = {int(to) for chance, to, _, ends in outcomes if chance and not ends} - met
            met = met | fresh
        return sorted(set(range(len(model))) - met)

    def _frame(self) -> Array | None:
        """The environment's frame, as bytes."""
        if (drawn := self.world.frame()) is None:
            return None
        frame = np.asarray(drawn)
        if frame.dtype.kind == "f" and frame.max() <= 1:
            frame = frame * 255
        return frame.astype(np.uint8, copy=False)

    def scene(self) -> Scene:
        if (frame := self._frame()) is None:
            return Scene()
        base, (height, width) = self.world.base, frame.shape[:2]
        if isinstance(self._description, classic.BipedalWalker):
            return with_body(frame, walker_regions(base, height))
        if isinstance(self._description, Robot):
            joints = robot_regions(base, self._description.joints, self._groups, (width, height))
            return with_body(frame, joints)
        state = self._states(self.world.observation[None])[0]
        with self._blaming("regions"):
            placed = self._description.regions(state[self._listed], width, height)
            boxes = {
                name: (float(left), float(top), float(right), float(bottom))
                for name, (left, top, right, bottom) in placed.items()
            }
        single = {str(f["name"]): (i,) for i, f in enumerate(self._description.features)}
        members = single | self._groups
        regions = []
        for name, box in boxes.items():
            if name not in members:
                raise ButforError(f"The description has a region {name}, but no such feature.")
            regions.append(Region(name, box, members[name], members[name][0]))
        return Scene.of(frame, regions=tuple(regions))

    def put(self, domain: Domain, state: Array) -> bool:
        if np.array_equal(state, self._states(self.world.observation[None])[0]):
            return True  # the environment knows its state more exactly than the observation says
        with self._blaming("put"):
            if not self._description.put(self.world.base, state[self._listed]):
                return False
        self.world.observation = domain.observations(state[None], self.world.observation)[0]
        return True

    @contextmanager
    def _blaming(self, method: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            where = f"{type(self._description).__name__}.{method}"
            raise ButforError(f"{where} failed ({in_plain_words(error)}). Mend it.") from error

    def _states(self, observations: Array) -> Array:
        return Domain("", (), (), settings={"grid": self._grid}).states(observations)


def _spelling(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _built_in(world: World) -> Description:
    kind = Robot if is_mujoco(world.base) else classic.BY_CLASS_NAME.get(type(world.base).__name__)
    return kind(world.base) if kind and world.as_made else Description()


def circles_in(features: Sequence[Feature]) -> list[tuple[int, int]]:
    """Each pair of features that are named as the cosine and the sine of one angle."""
    places = {feature.name: place for place, feature in enumerate(features)}
    return [
        (place, places[sine])
        for name, place in places.items()
        if name.endswith(" cosine") and (sine := name.removesuffix("cosine") + "sine") in places
    ]


def leaf_columns(path: tuple[Any, ...], leaf: Any) -> Iterator[dict[str, Any]]:
    """What one simple part of an observation space says of each of its numbers."""
    from butfor.core.environments import spaces

    low, high = spaces.bounds(leaf)
    stem = " ".join(key if isinstance(key, str) else f"part {key}" for key in path)
    for index in np.ndindex(*low.shape):
        place = str(list(index)) if low.size > 1 else ""
        column: dict[str, Any] = {"name": (stem or "observation") + place}
        first, last = float(low[index]), float(high[index])
        if leaf.dtype.kind != "f" and last - first < _MAX_LISTED_VALUES:
            column["values"] = range(int(first), int(last) + 1)
        elif max(abs(first), abs(last)) < _UNBOUNDED and first < last:
            column["range"] = first, last
        yield column


def feature_for(column: Mapping[str, Any], said: Mapping[str, Any], played: Array) -> Feature:
    """A feature's values come from the description, or else the space, or else from play."""
    name, unit = said.get("name") or column["name"], said.get("unit", "")
    allowed = column.get("values")
    words = _words(said, first=allowed[0] if allowed else 0)
    ends = said.get("range")
    if "values" in said:
        values = list(said["values"])
        if allowed and not set(values) <= set(allowed):
            raise ButforError(
                f"The values of {name} must be whole numbers from {allowed[0]} to {allowed[-1]}, "
                "as in the observation space."
            )
    elif allowed:
        values = [value for value in allowed if ends is None or ends[0] <= value <= ends[1]]
    elif ends is None and len(words) > 1 and np.isin(played, list(words)).all():
        values = list(words)
    else:
        ends = column.get("range") if ends is None else ends
        spread = feature_from_play(name, played) if ends is None else Feature.between(name, *ends)
        return Feature(name, spread.values, unit, words, continuous=True)
    between = not allowed and not np.isin(played, values).all()
    return Feature(name, values, unit, words, continuous=between)


def _words(said: Mapping[str, Any], first: int = 0) -> dict[float, str]:
    listed = said.get("words", {})
    try:
        if isinstance(listed, Mapping):
            return {float(value): str(word) for value, word in listed.items()}
        if isinstance(listed, list | tuple):
            values = said.get("values", range(first, first + len(listed)))
            return dict(zip(map(float, values), map(str, listed), strict=True))
    except (TypeError, ValueError):
        pass
    raise ButforError(
        f"The words of {said['name']} must be a list with one for each value, or a table such as "
        '{ 0 = "off" }.'
    )
