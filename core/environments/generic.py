"""Any Gymnasium environment, in the words of a description where there is one."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution import Feature
from butfor.core.environments import classic
from butfor.core.environments.description import Description
from butfor.core.environments.domain import ActionWords, Domain
from butfor.core.environments.ranges import action_range, feature_from_play
from butfor.core.environments.simulator import Simulator
from butfor.core.errors import ButforError
from butfor.core.steps import Region, Scene

# Spaces write "no bound" as infinity or as the largest float.
_UNBOUNDED = 1e6
_MAX_LISTED_VALUES = 10_000


class Generic(Simulator):
    @classmethod
    def handles(cls, env: Any) -> bool:
        return True

    @cached_property
    def _description(self) -> Description:
        world = self.env.unwrapped
        built_in = classic.BY_CLASS_NAME.get(type(world).__name__)
        if built_in and self.env.observation_space == world.observation_space:
            return self.description or built_in(world)
        return self.description or Description()

    @cached_property
    def _columns(self) -> list[dict[str, Any]]:
        """What the observation space alone says of each number in a row."""
        columns: list[dict[str, Any]] = []
        for path, leaf in self._spaces.leaves(self.env.observation_space):
            kind = type(leaf).__name__
            if kind == "Box":
                low, high = leaf.low, leaf.high
            elif kind == "MultiBinary":
                low, high = np.zeros(leaf.shape), np.ones(leaf.shape)
            else:
                low = np.asarray(leaf.start)
                high = low + (leaf.n if kind == "Discrete" else leaf.nvec) - 1
            stem = " ".join(key if isinstance(key, str) else f"part {key}" for key in path)
            for index in np.ndindex(*low.shape):
                place = str(list(index)) if low.size > 1 else ""
                column: dict[str, Any] = {"name": (stem or "observation") + place}
                first, last = float(low[index]), float(high[index])
                if leaf.dtype.kind != "f" and last - first < _MAX_LISTED_VALUES:
                    column["values"] = range(int(first), int(last) + 1)
                elif max(abs(first), abs(last)) < _UNBOUNDED and first < last:
                    column["range"] = first, last
                columns.append(column)
        return columns

    @cached_property
    def _grid(self) -> list[int] | None:
        """The sizes of the features that one Discrete observation counts through, if it does."""
        described, columns = self._description.features, self._columns
        if len(described) in (0, len(columns)):
            return None
        sizes = [len(feature.get("values") or feature.get("words") or ()) for feature in described]
        if len(columns) == 1 and np.prod(sizes) == len(columns[0].get("values", ())) > 0:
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
        description, space = self._description, self.env.action_space
        states = self._states(visited)
        columns = [{}] * len(self._grid) if self._grid else self._columns
        described = description.features or [{}] * len(columns)
        features = [
            _feature(column, said, values)
            for column, said, values in zip(columns, described, states.T, strict=True)
        ]
        limits = action_range(space)
        count = len(limits[0]) if limits else int(space.n)
        names = description.actions or [f"Action {number}" for number in range(count)]
        if len(names) != count:
            raise ButforError(
                f"The description names {len(names)} actions, but the environment has {count}."
            )
        spec = self.env.spec
        groups = {name: members for name, members in self._groups.items() if len(members) > 1}
        frames_a_second = self.env.metadata.get("render_fps") or 4
        return Domain(
            description.title or (spec.id if spec else type(self.env.unwrapped).__name__),
            tuple(features),
            tuple(ActionWords(str(name)) for name in names),
            limits,
            groups if len(self._groups) > 1 else {},
            step_seconds=max(1 / frames_a_second, 0.02),
            settings={"grid": self._grid},
        )

    def scene(self) -> Scene:
        frame = self.env.render() if self.env.render_mode == "rgb_array" else None
        if frame is None:
            return Scene()
        frame = np.asarray(frame, np.uint8)
        state = self._states(self.observation[None])[0]
        boxes = self._description.regions(state, frame.shape[1], frame.shape[0])
        single = {str(f["name"]): (i,) for i, f in enumerate(self._description.features)}
        members = single | self._groups
        regions = []
        for colour, (name, (left, top, right, bottom)) in enumerate(boxes.items()):
            if name not in members:
                raise ButforError(f"The description has a region {name}, but no such feature.")
            box = float(left), float(top), float(right), float(bottom)
            regions.append(Region(name, box, members[name], colour))
        return Scene.of(frame, regions=tuple(regions))

    def put(self, domain: Domain, state: Array) -> bool:
        if not self._description.put(self.env.unwrapped, state):
            return False
        self.observation = domain.observations(state[None], self.observation)[0]
        return True

    def _states(self, observations: Array) -> Array:
        return Domain("", (), (), settings={"grid": self._grid}).states(observations)


def _feature(column: Mapping[str, Any], said: Mapping[str, Any], played: Array) -> Feature:
    """The description outranks the space, and the space outranks what was seen in play."""
    name, unit = said.get("name") or column["name"], said.get("unit", "")
    listed = said.get("words", {})
    try:
        pairs = listed.items() if isinstance(listed, Mapping) else enumerate(listed)
        words = {float(value): str(word) for value, word in pairs}
    except (TypeError, ValueError) as error:
        raise ButforError(
            f'The words of {name} must be a list, or a table such as {{ 0 = "off" }}.'
        ) from error
    for source in (said, {"values": list(words)}, column):
        if source.get("values"):
            return Feature(name, source["values"], unit, words or None)
        if "range" in source:
            return Feature.between(name, source["range"][0], source["range"][1], unit)
    return feature_from_play(name, played, unit)
