"""Names an environment's actions after what its code does with them."""

import ast
import linecache
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from butfor.core.arrays import Array
from butfor.core.environments.plain.calls import (
    SAYS_NOTHING,
    Call,
    Names,
    Step,
    agreed,
    axes_in,
    flat,
)
from butfor.core.rewards.naming import last_name

_MOTION = re.compile(r"move|dir|delta|offset|thrust|push|force|accel|vel", re.IGNORECASE)
_LABELLED = re.compile(
    r"(?:(?:el)?if \w+ ==|case) \d+:[^#]*#\s*([^\W\d]+(?: [^\W\d]+){0,2})\s*(?:[(:,].*)?"
)
"""A test of the action alone, with a comment whose first part has up to three words."""
_LISTING = re.compile(r"_?actions?(_(names|labels|meanings))?", re.IGNORECASE)
_TABLES = Mapping, list, tuple, np.ndarray


class Meeting(NamedTuple):
    """A comparison, call, look-up or `match` of the action, and what is on its other side."""

    node: ast.AST
    name: str
    other: Any
    line: str


def action_names(steps: list[Step], space: Any) -> Names:
    """One for each action or each dimension of one, or else none at all."""
    if hasattr(space, "low"):
        ways = [agreed([_holders(step) for step in steps]), _by_scaling(steps[0])]
    elif space.shape == ():
        values, met = range(int(space.start), int(space.start + space.n)), list(_meetings(steps))
        ways = [_by_enum(met, steps, values), _by_run(met, steps[0].calls[-1].scope, values)]
        ways += [_by_listing(steps[0].calls[-1], values), _by_comparisons(met, values)]
        ways += _by_tables(met, values, axes_in(steps[0].calls))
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


def _by_scaling(step: Step) -> Names:
    """From `force = 10 * np.clip(action[0], -1, 1)`: "Force action", as it is not the force."""
    names = [""] * np.size(step.action)
    for call in step.calls:
        holders = [name for name in call.parameters if _is(call.variables.get(name), step.action)]
        named = [(last_name(target), value) for target, value in call.assignments]
        for name, value in named + ([(call.name, call.returned)] if call.returned else []):
            match _unscaled(value):
                case ast.Subscript(ast.Name(held), ast.Constant(int(place))) if held in holders:
                    names[place] = f"{name} action" * (not SAYS_NOTHING.fullmatch(name))
    return names


def _unscaled(node: ast.expr) -> ast.expr:
    """What is left without clipping, conversions, factors and constants."""
    match node:
        case ast.Call(args=[inner, *_]) if last_name(node) in ("clip", "float"):
            return _unscaled(inner)
        case ast.BinOp(left, ast.Add() | ast.Div(), ast.Constant()):
            return _unscaled(left)
        case ast.BinOp(left, ast.Mult(), right):
            first = _unscaled(left)
            return first if isinstance(first, ast.Subscript) else _unscaled(right)
    return node


def _meetings(steps: list[Step]) -> Iterator[Meeting]:
    played = [(call, step.action) for step in steps for call in step.calls]
    for call in {call.code: call for call, _ in played}.values():
        # A parameter holds the action if it did so whenever its function ran.
        runs = [(one.variables, action) for one, action in played if one.code is call.code]
        holders = [p for p in call.parameters if all(_is(v.get(p), action) for v, action in runs)]
        for node, other in _beside(call, holders):
            with suppress(Exception):  # it may be out of reach after the call
                named = other.value if last_name(other) == "value" else other  # type: ignore[attr-defined]
                line = linecache.getline(call.code.co_filename, other.lineno)
                yield Meeting(node, last_name(named), call.evaluate(named), line)


def _is(value: Any, action: Any) -> bool:
    with suppress(TypeError, ValueError):
        return bool(flat(value).tolist() == flat(action).tolist())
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


def _by_enum(met: list[Meeting], steps: list[Step], values: range) -> Names:
    """The enum that the action meets, or else one called `Actions`, as in Gymnasium's tutorial."""
    others = [meeting.other for meeting in met]
    things = [one for other in others for one in (other if isinstance(other, dict) else [other])]
    kinds = {one if isinstance(one, type) else type(one) for one in things}
    in_module = steps[0].calls[-1].scope
    for some in (kinds, {in_module.get("Action"), in_module.get("Actions")}):
        enums = [kind for kind in some if isinstance(kind, type) and issubclass(kind, Enum)]
        if len(fitting := [one for one in enums if {m.value for m in one} == {*values}]) == 1:
            return [fitting[0](value).name for value in values]
    return []


def _by_run(met: list[Meeting], scope: dict[str, Any], values: range) -> Names:
    """From `SELL, HOLD, BUY = range(3)`, if the action meets any of them."""
    constants = [(name, one) for name, one in scope.items() if name.isupper() and type(one) is int]
    for first in range(len(constants)):
        run = dict(constants[first : first + len(values)])
        if [*run.values()] == [*values] and any(one.name in run for one in met):
            return list(run)
    return []


def _by_listing(step: Call, values: range) -> Names:
    """From `ACTION_NAMES = ["feed", "wait"]`, in the environment or beside it."""
    env = step.variables[step.parameters[0]]
    for name in filter(_LISTING.fullmatch, [*dir(env), *step.scope]):
        table = getattr(env, name, step.scope.get(name))
        if isinstance(table, _TABLES) and len(table) == len(values):
            with suppress(LookupError):
                if all(isinstance(table[value], str) for value in values):
                    return [table[value] for value in values]
    return []


def _by_comparisons(met: list[Meeting], values: range) -> Names:
    """From `if action == BUY` or `if action == 0:  # buy`. One that is left to `else` has none."""
    named: dict[int, str] = {}
    for node, name, other, line in met:
        if isinstance(node, ast.Compare | ast.Match) and isinstance(other, int):
            if name.isupper():
                named[other] = name
            elif labelled := _LABELLED.fullmatch(line.strip()):
                named.setdefault(other, labelled[1])
    return [named.get(value, f"Action {value}") for value in values] if named else []


def _by_tables(met: list[Meeting], values: range, axes: Sequence[str]) -> Iterator[Names]:
    """From `ORDER_SIZES[action]`: "Order size 10". A table of words gives the words alone."""
    for node, name, table, _ in met:
        is_table = isinstance(node, ast.Subscript) and isinstance(table, _TABLES)
        if not (is_table and len(table) == len(values)):
            continue
        with suppress(LookupError, TypeError, ValueError):
            entries, noun = [table[value] for value in values], name.removesuffix("S")
            if np.shape(entries)[1:] in ((2,), (len(axes),)) and _MOTION.search(name):
                yield _directions(noun if name.isupper() else "move", np.array(entries), axes)
            elif name.isupper():  # any other table may change as the episode goes on
                yield [_entry(noun, entry) for entry in entries]


def _directions(noun: str, vectors: Array, axes: Sequence[str]) -> Names:
    """Such as "Move -y" and "No move". Sizes are given only if they differ."""
    one_size = len(set(abs(vectors[vectors != 0]))) == 1

    def along(axis: str, size: float) -> str:
        return f"{'-' if size < 0 else '+'}{axis}" if one_size else f"{axis} {size:+.3g}"

    ways = ([along(a, size) for a, size in zip(axes, one, strict=False) if size] for one in vectors)
    return [" ".join([noun, *way]) if way else f"no {noun}" for way in ways]


def _entry(name: str, entry: Any) -> str:
    if isinstance(entry, str):
        return entry
    numbers = " ".join(f"{number + 0:.3g}" for number in flat(entry))
    return f"{name} {numbers if np.ndim(entry) == 0 else f'[{numbers}]'}" * (np.size(entry) <= 3)
