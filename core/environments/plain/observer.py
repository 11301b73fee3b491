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
from butfor.core.environments.domain import ActionWords, Domain, Effect
from butfor.core.environments.observer import Observer
from butfor.core.environments.plain.action_effects import action_effects
from butfor.core.environments.plain.source_names import named_by_source
from butfor.core.environments.world import World
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.steps import Region, Scene

# Spaces write "no bound" as infinity or as the largest float.
_UNBOUNDED = 1e6
_MAX_LISTED_VALUES = 10_000


class PlainObserver(Observer):
    """A family that needs little more than names extends it, and overrides `known`."""

    def __init__(self, world: World, description: Description | None = None) -> None:
        super().__init__(world)
        self._is_users = description is not None
        self._listed: Any = slice(None)
        """The columns in the order that the description lists them."""
        if description:
            self._description = description
            if len(description.features) == len(self._columns):
                self._match_by_key(description)

    def known(self) -> Description:
        """The description to use if the user gives none."""
        columns = [] if self.world.byte_rows else self._columns
        return named_by_source(self.world, [column["name"] for column in columns])

    @cached_property
    def _description(self) -> Description:
        return self.known()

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
            said = [feature["key"]] if "key" in feature else [feature["name"], feature.get("group")]
            names = [_spelling(name or "") for name in said]
            free = (n for n, key in enumerate(keys) if key in names and n not in places)
            places.append(next(free, None))
            if "key" in feature and places[-1] is None:
                raise ButforError(f"The observation has no key {said[0]}, or no more of that key.")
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
                f"order of those: {order}. To be sure, give each feature its key.",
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
    def _grid(self) -> tuple[int, ...]:
        """If several features are packed into one Discrete observation, the size of each."""
        described, columns = self._description.features, self._columns
        if len(described) in (0, len(columns)):
            return ()
        listed = [list(feature.get("values", _words(feature))) for feature in described]
        sizes = tuple(map(len, listed))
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
        states = self._states(visited)
        columns = [{}] * len(self._grid) if self._grid else self._columns
        described = self._description.features or [{}] * len(columns)
        features = tuple(map(feature_for, columns, described, states.T))
        groups = {name: members for name, members in self._groups.items() if len(members) > 1}
        return self.with_actions(
            features,
            groups=groups if len(self._groups) > 1 else {},
            grid=self._grid,
            never_met=self._never_met(),
            circles=self._circles(features, states),
            numbered=() if self._grid else tuple(column["name"] for column in columns),
            effects=tuple(one for one in self._effects if features[one.feature].continuous),
        )

    @cached_property
    def _effects(self) -> tuple[Effect, ...]:
        """Only of actions that have no name, since they say what a name would."""
        first = getattr(self.world.env.action_space, "start", 0)
        names = self._description.actions
        unnamed = [n for n, name in enumerate(names) if name == f"Action {first + n}"]
        if self._grid or (names and not unnamed):
            return ()
        return tuple(e for e in action_effects(self.world) if not names or e.action in unnamed)

    def with_actions(self, features: tuple[Feature, ...], **fields: Any) -> Domain:
        """A domain of this class's `domain_type`, with its title and actions filled in."""
        description, space, base = self._description, self.world.env.action_space, self.world.base
        parts = named_parts(space, description.actions) if part_sizes(space) else ()
        names = combination_names(parts, bool(description.actions)) if parts else self._actions()
        return self.domain_type(
            description.title or (base.spec.id if base.spec else type(base).__name__),
            features,
            tuple(ActionWords(str(name)) for name in names),
            action_range(space),
            step_seconds=self.world.step_seconds,
            parts=parts,
            **fields,
        )

    def _circles(self, features: Sequence[Feature], states: Array) -> tuple[tuple[int, int], ...]:
        """Those that we named as a cosine and a sine, and whose values bear that out."""
        named = () if self._is_users else circles_in(features)
        return tuple(
            pair for pair in named if np.allclose(np.hypot(*states.T[list(pair)]), 1, 0.01)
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

    def _never_met(self) -> tuple[int, ...]:
        """The states in the transition table that end an episode or cannot be reached."""
        model, starts = self.world.model, getattr(self.world.base, "initial_state_distrib", None)
        if not model or starts is None:
            return ()
        met = fresh = set(np.flatnonzero(starts).tolist())
        while fresh:
            outcomes = (one for state in fresh for some in model[state].values() for one in some)
            fresh = {int(to) for chance, to, _, ends in outcomes if chance and not ends} - met
            met = met | fresh
        return tuple(sorted(set(range(len(model))) - met))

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
        height, width = frame.shape[:2]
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
        return Domain("", (), (), grid=self._grid).states(observations)


def _spelling(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def circles_in(features: Sequence[Feature]) -> tuple[tuple[int, int], ...]:
    """Each pair of features that are named as the cosine and the sine of one angle."""
    places = {feature.name: place for place, feature in enumerate(features)}
    return tuple(
        (place, places[sine])
        for name, place in places.items()
        if name.endswith(" cosine") and (sine := name.removesuffix("cosine") + "sine") in places
    )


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


def feature_from_play(name: str, values: Array, unit: str = "") -> Feature:
    low, high = float(values.min()), float(values.max())
    if low == high:
        # A feature that never varied in play still needs something to be replaced with.
        low, high = low - 0.01 * max(1, abs(low)), high + 0.01 * max(1, abs(high))
    return Feature.between(name, low, high, unit)


def action_range(space: Any) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
    """The lowest and highest value of each continuous action; None for discrete actions."""
    if not hasattr(space, "low"):
        return None
    return tuple(space.low.ravel().tolist()), tuple(space.high.ravel().tolist())
