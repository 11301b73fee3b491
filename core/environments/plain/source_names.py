"""Names an environment's features and actions after its own code, when nobody has described them.

A copy of the environment plays a few steps. The expression that built each observation is then
taken apart, and a part keeps its name only if evaluating it gives the numbers that were observed.
"""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.description import Description
from butfor.core.environments.plain.action_names import action_names
from butfor.core.environments.plain.calls import (
    SAYS_NOTHING,
    Call,
    Names,
    Step,
    agreed,
    axes_in,
    flat,
    watched_steps,
)
from butfor.core.environments.world import World
from butfor.core.rewards.naming import last_name, words
from butfor.core.user_code.objects import is_users

_SAME = (
    *("array", "asarray", "asanyarray", "atleast_1d", "copy", "deepcopy", "astype", "flatten"),
    *("ravel", "reshape", "squeeze", "tolist", "item", "tuple", "list", "float", "int", "bool"),
    *("float32", "float64", "int8", "int32", "int64", "uint8"),
)
"""Calls that keep every number in its place."""
_JOINING = ("concatenate", "concat", "hstack", "vstack", "stack")
_TURNS = {"cos": "cosine", "sin": "sine"}
_PLACE = r"\b(pos|position|loc|location|coords?|coordinates|xyz?)\b"
_SPATIAL = re.compile(rf"^(?!.*joint).*({_PLACE}|\b(vel|velocity|acceleration|offsets?)\b)")
_ITSELF = ("", "agent", "player", "robot", "own", "ego", "current")
_LONGEST, _DEEPEST = 36, 12


def named_by_source(world: World, numbered: Sequence[str]) -> Description:
    """`numbered` is what the observation space calls each number. Pictures have none."""
    description = Description()
    if not (is_users(type(world.base)) and world.own_actions):
        return description
    # Names are a courtesy. If the environment fails, it will fail again in plain view.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        steps = watched_steps(world)
        description.actions = action_names(steps, world.base.action_space)
        if world.as_made and not world.byte_rows:
            found = agreed([_observed(step, world.base.observation_space) for step in steps])
            description.features = _features(found, numbered)
    return description


def _features(found: Names, numbered: Sequence[str]) -> list[dict[str, str]]:
    counts = Counter([*found, *numbered])
    names = [
        new if new and counts[new] == 1 else old for new, old in zip(found, numbered, strict=True)
    ]
    return [{"name": name} for name in names] if names != list(numbered) else []


def _observed(step: Step, space: Any) -> Names:
    """The names of one step's observation."""
    from butfor.core.environments import spaces  # replay must not load Gymnasium

    reader, call = _Reader(step.calls), step.calls[-1]
    node, call = reader.first_returned(call)
    if not isinstance(getattr(space, "spaces", None), Mapping):
        return reader.names(node, call, spaces.flatten(space, step.observation))
    names, entries = Names(), reader.entries(node, call)
    for key, part in space.spaces.items():
        row = spaces.flatten(part, step.observation[key])
        # A key is the better name for one number, and for a whole array that has no parts.
        own = (
            reader.names(*entries[key], row) if key in entries and len(row) > 1 else [""] * len(row)
        )
        whole = len({name.partition("[")[0] for name in own}) == 1
        keyed = (name if str(key) in name else name and f"{key} {name}" for name in own)
        names += [name * (not whole) for name in keyed]
    return names


class _Reader:
    """Follows an expression back through the variables and the calls of one step."""

    def __init__(self, calls: list[Call]) -> None:
        self._calls, self._axes = calls, axes_in(calls)

    def names(self, node: ast.expr, call: Call, row: Array, depth: int = 0) -> Names:
        """Names for `row`, which `node` is thought to have given."""
        depth += 1
        for inner in self._sources(node, call, row) if depth < _DEEPEST else ():
            if any(found := self.names(*inner, row, depth)):
                return found
        if (parts := _parts(node)) is not None:
            sizes = [len(self._numbers(part, call)) for part in parts]
            if sum(sizes) == len(row):
                pieces = zip(parts, np.split(row, np.cumsum(sizes)[:-1]), strict=True)
                return [name for part, own in pieces for name in self.names(part, call, own, depth)]
        elif _close(self._numbers(node, call), row):
            found = self._filled(node, call, row, depth) or self._changed(node, call, row, depth)
            return found or self._by_argument(node, call, row) or self._named(node, len(row))
        return [""] * len(row)

    def _sources(self, node: ast.expr, call: Call, row: Array) -> Iterator[tuple[ast.expr, Call]]:
        """Earlier expressions that may have given the same numbers, the likeliest first."""
        if isinstance(node, ast.Call) and last_name(node) in _SAME:
            yield _subject(node), call
        elif isinstance(node, ast.Call) and last_name(node) in _TURNS:
            # `angle = 2 * pi * hour / 24` is the hour's angle.
            for turn, _ in self._origins(node.args[0], call):
                if isinstance(node.args[0], ast.Name) and isinstance(_scaled(turn), ast.Attribute):
                    yield ast.Call(node.func, [turn], []), call
        elif len(row) > 1 or not _tidied(node):  # one number is best called what it is here
            yield from self._origins(node, call)

    def _origins(self, node: ast.expr, call: Call) -> Iterator[tuple[ast.expr, Call]]:
        """What a called function returned, or what was assigned to a variable."""
        for other in reversed(self._calls):
            if isinstance(node, ast.Call):
                if other.name == last_name(node) and other is not call and other.returned:
                    yield other.returned, other
            elif isinstance(node, ast.Attribute) or (isinstance(node, ast.Name) and other is call):
                for target, value in other.assignments:
                    if ast.unparse(target) == ast.unparse(node) and value is not node:
                        yield value, other

    def _filled(self, node: ast.expr, call: Call, row: Array, depth: int) -> Names:
        """For an array that was filled in place: `obs[0] = self.x`."""
        names = np.full(len(row), "", object)
        for target, value in call.assignments:
            if isinstance(target, ast.Subscript) and ast.unparse(target.value) == ast.unparse(node):
                with suppress(Exception):  # its index may be out of reach by now
                    places = np.atleast_1d(call.evaluate(target, np.arange(len(row))))
                    names[places] = self.names(value, call, row[places], depth)
        return names.tolist() if names.any() else []

    def _changed(self, node: ast.expr, call: Call, row: Array, depth: int) -> Names:
        """For a whole array that was clipped or scaled."""
        if isinstance(node, ast.Call) and last_name(node) == "clip":
            inner, form = _subject(node), "{}"
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div | ast.Mult):
            inner, form = node.left, "scaled {}"
        else:
            return []
        if len(row) == 1 or len(before := self._numbers(inner, call)) != len(row):
            return []
        names = self.names(inner, call, before, depth)
        return [name and form.format(name) for name in names]

    def _by_argument(self, node: ast.expr, call: Call, row: Array) -> Names:
        """For `self.gaps(key, door)`, if that is `self.gaps(key)` and then `self.gaps(door)`."""
        if not (isinstance(node, ast.Call) and node.args[1:] and not node.keywords):
            return []
        each = [self._numbers(ast.Call(node.func, [one], []), call) for one in node.args]
        if not _close(np.concatenate(each), row):
            return []
        stems = [ast.Name(f"{_spoken(one)} {_spoken(node.func)}") for one in node.args]
        pairs = zip(stems, each, strict=True)
        return [name for stem, own in pairs for name in self._named(stem, len(own))]

    def _named(self, node: ast.expr, count: int) -> Names:
        """Names for the numbers of an expression that has no parts."""
        if not (name := _tidied(node)) or count == 1:
            return [name] * count
        if count <= len(self._axes) and _SPATIAL.match(name):
            offset = _as_offset(node)
            return [f"{a} {offset}" if offset else f"{name} {a}" for a in self._axes[:count]]
        stem = f"({name})" if re.search(r"[-+*/<>[]", name) else name
        return [f"{stem}[{place}]" for place in range(count)]

    def _numbers(self, node: ast.expr, call: Call) -> Array:
        """An expression's value as a row. It is empty if that cannot be had."""
        if (parts := _parts(node)) is not None:
            return np.concatenate([np.zeros(0), *(self._numbers(part, call) for part in parts)])
        with suppress(Exception):
            return flat(call.evaluate(node))
        return np.zeros(0)

    def first_returned(self, call: Call) -> tuple[ast.expr, Call]:
        """The observation in what `step` returns, also where that is another `step`'s result."""
        node = call.returned
        for _ in range(_DEEPEST):
            if isinstance(node, ast.Tuple):
                node = node.elts[0].value if isinstance(node.elts[0], ast.Starred) else node.elts[0]
                if (whole := call.unpacked_into(node)) is None:
                    return node, call
                node = whole
            if node is None or (origin := next(self._origins(node, call), None)) is None:
                break
            node, call = origin
        raise ValueError("the observation's expression was not found")

    def entries(
        self, node: ast.expr, call: Call, depth: int = 0
    ) -> dict[Any, tuple[ast.expr, Call]]:
        """The expression for each key of a dictionary."""
        if isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            return {
                key.value: (value, call) for key, value in pairs if isinstance(key, ast.Constant)
            }
        if isinstance(node, ast.Call) and last_name(node) in ("dict", "OrderedDict"):
            return {keyword.arg: (keyword.value, call) for keyword in node.keywords}
        origin = next(self._origins(node, call), None) if depth < _DEEPEST else None
        return self.entries(*origin, depth + 1) if origin else {}


def _parts(node: ast.expr) -> list[ast.expr] | None:
    """The expressions whose numbers follow one another in this one, if it only joins them."""
    match node:
        case ast.List(parts) | ast.Tuple(parts):
            return parts
        case ast.Starred(whole):
            return [whole]
        case ast.Call(args=[whole, *_]) if last_name(node) in _JOINING:
            return [whole]
        case ast.Call(args=[first, second, *_]) if last_name(node) == "append":
            return [first, second]
        case ast.Subscript(ast.Attribute(attr="r_"), whole):
            return [whole]
        case ast.BinOp(left, ast.Add(), right) if _is_list(left) or _is_list(right):
            return [left, right]
    return None


def _is_list(node: ast.expr) -> bool:
    listing = isinstance(node, ast.Call) and last_name(node) in ("list", "tolist")
    return listing or isinstance(node, ast.List | ast.ListComp) or _parts(node) is not None


def _subject(node: ast.Call) -> ast.expr:
    """The `x` of `np.array(x)`, `float(x)` or `x.astype(float)`."""
    method = node.func.value if isinstance(node.func, ast.Attribute) else None
    is_module = isinstance(method, ast.Name) and method.id in ("np", "numpy", "math", "copy")
    return node.args[0] if method is None or is_module else method


def _tidied(node: ast.expr) -> str:
    """The code as a name, if it makes one. `x / 10` is "scaled x", as "x is 0.3" would be false."""
    name = _spoken(node)
    unfit = len(name) > _LONGEST or re.search(r"[,=:;]", name) or not re.search(r"[^\W\d]", name)
    return "" if unfit or SAYS_NOTHING.fullmatch(name.partition("[")[0]) else name


def _as_offset(node: ast.expr) -> str:
    """`goal - position` is the "offset to goal"."""
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub)):
        return ""
    end, start = (re.sub(_PLACE, "", _spoken(side)).strip() for side in (node.left, node.right))
    ends = f" from {start}" * (start not in _ITSELF) + f" to {end}" * (end not in _ITSELF)
    return ends and f"offset{ends}"


def _spoken(node: ast.expr) -> str:
    if isinstance(node, ast.Call) and last_name(node) in (*_SAME, "clip"):
        return _spoken(_subject(node))
    if isinstance(node, ast.Call) and last_name(node) in _TURNS:
        return f"{_spoken(_scaled(_subject(node)))} {_TURNS[last_name(node)]}"
    if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("self.") and node.args[1:]:
        return _spoken(node.func)  # a comma cannot be part of a name
    if (inner := _scaled(node)) is not node:
        return f"scaled {_spoken(inner)}"
    if isinstance(node, ast.Subscript) and isinstance(getattr(node.slice, "value", 0), str):
        return str(ast.literal_eval(node.slice)).replace("_", " ")
    text = re.sub(r"\b(linalg\.|get_)|\(\)", "", words(node))
    return " ".join(re.sub(r"_|(?<=[a-z])\.", " ", text).split())


def _scaled(node: ast.expr) -> ast.expr:
    """The `x` of `2 * x / HEIGHT - 1`: what is left without the constants that keep its order."""

    def is_constant(part: ast.expr) -> bool:
        if isinstance(part, ast.BinOp):
            return is_constant(part.left) and is_constant(part.right)
        name = last_name(part)
        return isinstance(part, ast.Constant) or name.isupper() or name == "pi"

    match node:
        case ast.BinOp(x, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), by) if is_constant(by):
            return _scaled(x)
        case ast.BinOp(by, ast.Add() | ast.Mult(), x) if is_constant(by):
            return _scaled(x)
    return node


def _close(first: Array, second: Array) -> bool:
    return first.shape == second.shape and np.allclose(first, second, 1e-5, 1e-7)
