"""Plays a copy of an environment for a few steps, and keeps the calls of the user's own code."""

import ast
import copy
import re
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, partial
from types import CodeType, FrameType, SimpleNamespace
from typing import Any, NamedTuple, cast

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.making.copying import copy_of
from butfor.core.environments.world import World
from butfor.core.rewards.sources import tree_of
from butfor.core.user_code.objects import is_users

Names = list[str]
"""One for each number, and "" where there is none."""
SAYS_NOTHING = re.compile(
    r"(_|(get|the|raw|new|next|current|last) )*(o|s|ob|obs|observations?|observe|states?|features?"
    r"|result|out|vec(tor)?|arr(ay)?|values?|data|parts|a|act|actions?)"
)
_STEPS, _MOST_CALLS = 6, 60
SEED = 900_000  # far from those that people play


@dataclass(eq=False)
class Call:
    """One finished call of a function."""

    code: CodeType
    scope: dict[str, Any]
    variables: dict[str, Any]
    line: int
    value: Any

    @property
    def name(self) -> str:
        return self.code.co_name

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.code.co_varnames[: self.code.co_argcount]

    @cached_property
    def tree(self) -> ast.FunctionDef | None:
        return tree_of(cast(Any, SimpleNamespace(__code__=self.code, __globals__=self.scope)))

    @cached_property
    def _statements(self) -> list[ast.stmt]:
        """Those that begin no later than the `return`, the last one first."""
        nodes = ast.walk(self.tree) if self.tree else ()
        earlier = (one for one in nodes if isinstance(one, ast.stmt) and one.lineno <= self.line)
        return sorted(earlier, key=lambda one: -one.lineno)

    @property
    def returned(self) -> ast.expr | None:
        return next((one.value for one in self._statements if isinstance(one, ast.Return)), None)

    @cached_property
    def assignments(self) -> list[tuple[ast.expr, ast.expr]]:
        """Each target with its value, the last one first. `a, b = x, y` counts as two."""
        found: list[tuple[ast.expr, ast.expr]] = []
        for one in self._statements:
            match one:
                case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                    found += zip(targets, values, strict=False)
                case ast.Assign(targets, value):
                    found += [(target, value) for target in targets]
                case ast.AnnAssign(target, _, ast.expr() as value):
                    found.append((target, value))
        return found

    def unpacked_into(self, node: ast.expr) -> ast.expr | None:
        """If a variable was last set by `node, ... = value`, that value."""
        for target, value in self.assignments:
            first = target.elts[0] if isinstance(target, ast.Tuple) else target
            if ast.unparse(first) == ast.unparse(node):
                return None if first is target else value
        return None

    def evaluate(self, node: ast.expr, array: Any = None) -> Any:
        """The expression's value after the call. An `array` stands in for the one it indexes."""
        variables = self.scope | self.variables
        if "__class__" in variables:  # a bare super() works only inside its class
            variables["super"] = partial(
                super, variables["__class__"], variables[self.parameters[0]]
            )
        if array is not None and isinstance(node, ast.Subscript):
            variables[ast.unparse(node.value)] = array
        return eval(ast.unparse(node), variables)  # the user's own code, on a copy of its world


class Step(NamedTuple):
    action: Any
    observation: Any
    calls: list[Call]
    """In the order in which they returned, so `step` is the last."""


def twin_of(world: World) -> World:
    from butfor.core.environments.making.old_api import modernised  # replay must not load Gymnasium

    twin = World(modernised(copy_of(world.base)), world.reset_options or {})
    twin.base.render_mode = None
    return twin


def watched_steps(world: World) -> list[Step]:
    """Each step is of a copy of its own, so that its variables can still be read afterwards."""
    steps, space = [], copy.deepcopy(world.base.action_space)
    space.seed(0)
    for number in range(_STEPS):
        twin = twin_of(world)
        twin.reset(SEED + number)
        action = int(space.start + number % space.n) if space.shape == () else space.sample()
        steps.append(_watched(twin, action))
    return steps


def _watched(world: World, action: Any) -> Step:
    calls = list[Call]()
    own = {kind.__module__ for kind in type(world.base).__mro__ if kind.__module__ != "builtins"}

    def on_call(frame: FrameType, event: str, value: Any) -> Any:
        frame.f_trace_lines = False
        module = frame.f_globals.get("__name__", "builtins")
        wanted = module in own or is_users(SimpleNamespace(__module__=module))
        if event == "return":
            code, variables = frame.f_code, dict(frame.f_locals)
            calls.append(Call(code, frame.f_globals, variables, frame.f_lineno, value))
            del calls[:-_MOST_CALLS]
        return on_call if wanted else None

    usual = sys.gettrace()
    with world.luck or nullcontext():
        sys.settrace(on_call)
        try:
            observation = world.env.step(copy.copy(action))[0]
        finally:
            sys.settrace(usual)
    return Step(action, observation, calls)


def axes_in(calls: list[Call]) -> tuple[str, ...]:
    """What to call the numbers of a place or a direction, in their order."""
    names = " ".join(name for call in calls for name in (*call.code.co_names, *call.variables))
    return ("row", "column") if re.search(r"(\b|_)rows?(\b|_)", names) else ("x", "y", "z")


def agreed(each_step: list[Names]) -> Names:
    """A name must hold at most steps, and no step may give that number another."""
    given = [[name for name in column if name] for column in zip(*each_step, strict=True)]
    return [
        some[0] if len(set(some)) == 1 and 2 * len(some) > len(each_step) else "" for some in given
    ]


def flat(value: Any) -> Array:
    if isinstance(value, list | tuple):
        return np.concatenate([np.zeros(0), *map(flat, value)])
    return np.asarray(value.value if isinstance(value, Enum) else value, float).ravel()
