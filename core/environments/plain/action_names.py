"""Names an environment's actions after what its code does with them."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from typing import Any

import numpy as np

from butfor.core.environments.plain.calls import SAYS_NOTHING, Call, Names, Step, agreed, flat
from butfor.core.rewards.naming import last_name


def action_names(steps: list[Step], space: Any) -> Names:
    """One for each action or each dimension of one, or else none at all."""
    if hasattr(space, "low"):
        ways = [agreed([_holders(step) for step in steps])]
    elif space.shape == ():
        values, met = range(int(space.start), int(space.start + space.n)), list(_meetings(steps))
        ways = [_by_enum(met, steps, values), _by_run(met, steps[0].calls[-1].scope, values)]
        ways += [_by_constants(met, values), *_by_tables(met, values)]
    else:
        return []
    for way in ways:
        names = [name.replace("_", " ").strip().capitalize() for name in way]
        if names and all(names) and len(set(names)) == len(names):
            return names
    return []


def _holders(step: Step) -> Names:
    """The variable that held each number of a continuous action: `throttle, steer = action`."""
    numbers = [
        (name, held)
        for call in reversed(step.calls)
        for name, held in call.variables.items()
        if isinstance(held, float | np.floating) and not SAYS_NOTHING.fullmatch(name)
    ]
    each = np.ravel(step.action)
    return [
        next((name for name, held in numbers if np.isclose(held, one, 1e-6, 0)), "") for one in each
    ]


def _meetings(steps: list[Step]) -> Iterator[tuple[ast.AST, str, Any]]:
    """Each comparison, call, look-up or `match` of the action, and what is on its other side."""
    played = [(call, step.action) for step in steps for call in step.calls]
    for call in {call.code: call for call, _ in played}.values():
        # A parameter holds the action if it did so whenever its function ran.
        runs = [(one.variables, action) for one, action in played if one.code is call.code]
        holders = [p for p in call.parameters if all(_is(v.get(p), action) for v, action in runs)]
        for node, other in _beside(call, holders):
            with suppress(Exception):  # it may be out of reach after the call
                named = other.value if last_name(other) == "value" else other  # type: ignore[attr-defined]
                yield node, last_name(named), call.evaluate(named)


def _is(value: Any, number: int) -> bool:
    with suppress(TypeError, ValueError):
        return bool(flat(value).tolist() == [number])
    return False


def _beside(call: Call, holders: list[str]) -> Iterator[tuple[ast.AST, ast.expr]]:
    def is_action(node: ast.expr) -> bool:
        inner = node.args[0] if isinstance(node, ast.Call) and len(node.args) == 1 else node
        return isinstance(inner, ast.Name) and inner.id in holders

    for node in ast.walk(call.tree) if call.tree else ():
        match node:
            case ast.Compare(action, [ast.Eq() | ast.NotEq() | ast.Is()], [other]) if is_action(
                action
            ):
                yield node, other
            case ast.Call(ast.Name() | ast.Attribute() as other, [action]) if is_action(action):
                yield node, other
            case ast.BinOp(left, ast.Sub(), other) if is_action(getattr(left, "right", left)):
                yield node, other
            case ast.Subscript(other, action) if is_action(action):
                yield node, other
            case ast.Match(action, cases) if is_action(action):
                yield from ((node, c.pattern.value) for c in cases if hasattr(c.pattern, "value"))


def _by_enum(met: list[tuple[ast.AST, str, Any]], steps: list[Step], values: range) -> Names:
    """The enum that the action meets, or else one called `Actions`, as in Gymnasium's tutorial."""
    things = [one for *_, other in met for one in (other if isinstance(other, dict) else [other])]
    kinds = {one if isinstance(one, type) else type(one) for one in things}
    in_module = steps[0].calls[-1].scope
    for some in (kinds, {in_module.get("Action"), in_module.get("Actions")}):
        enums = [kind for kind in some if isinstance(kind, type) and issubclass(kind, Enum)]
        if len(fitting := [one for one in enums if {m.value for m in one} == {*values}]) == 1:
            return [fitting[0](value).name for value in values]
    return []


def _by_run(met: list[tuple[ast.AST, str, Any]], scope: dict[str, Any], values: range) -> Names:
    """From `SELL, HOLD, BUY = range(3)`, if the action meets any of them."""
    constants = [(name, one) for name, one in scope.items() if name.isupper() and type(one) is int]
    for first in range(len(constants)):
        run = dict(constants[first : first + len(values)])
        if [*run.values()] == [*values] and any(name in run for _, name, _ in met):
            return list(run)
    return []


def _by_constants(met: list[tuple[ast.AST, str, Any]], values: range) -> Names:
    """From `if action == BUY`. An action that is left to `else` keeps its number."""
    compared = (one[1:] for one in met if isinstance(one[0], ast.Compare | ast.Match))
    named = {other: name for name, other in compared if name.isupper() and isinstance(other, int)}
    return [named.get(value, f"Action {value}") for value in values] if named else []


def _by_tables(met: list[tuple[ast.AST, str, Any]], values: range) -> Iterator[Names]:
    """From `ORDER_SIZES[action]`: "Order size 10". A table of words gives the words alone."""
    for node, name, table in met:
        is_fixed = name.isupper() and isinstance(table, Mapping | list | tuple | np.ndarray)
        if isinstance(node, ast.Subscript) and is_fixed and len(table) == len(values):
            with suppress(LookupError, TypeError, ValueError):
                yield [_entry(name.removesuffix("S"), table[value]) for value in values]


def _entry(name: str, entry: Any) -> str:
    if isinstance(entry, str):
        return entry
    numbers = " ".join(f"{number + 0:.3g}" for number in flat(entry))
    return f"{name} {numbers if np.ndim(entry) == 0 else f'[{numbers}]'}" * (np.size(entry) <= 3)
