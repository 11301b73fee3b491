"""Finds a live function's syntax tree, and makes a twin of the function from a changed one."""

import ast
import copy
import linecache
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache
from inspect import CO_COROUTINE, CO_GENERATOR
from types import CellType, CodeType, FunctionType
from typing import Any, cast


def tree_of(function: FunctionType) -> ast.FunctionDef | None:
    """None if there is no source, or the file has been edited since Python loaded it."""
    code = function.__code__
    source = "".join(linecache.getlines(code.co_filename, function.__globals__))
    if code.co_flags & (CO_GENERATOR | CO_COROUTINE) or not source:
        return None
    nodes, codes = _parsed(source)
    found = nodes.get((code.co_name, code.co_firstlineno), [])
    if len(found) != 1 or code not in codes:
        return None
    node: ast.FunctionDef | ast.Lambda = copy.deepcopy(found[0])
    if isinstance(node, ast.Lambda):
        made: Any = ast.parse("def reward(): pass").body[0]
        made.args, made.body = node.args, [ast.copy_location(ast.Return(node.body), node.body)]
        return cast(ast.FunctionDef, ast.copy_location(made, node))
    return node


@lru_cache(64)
def _parsed(source: str) -> tuple[dict[tuple[str, int], list[Any]], set[CodeType]]:
    nodes: dict[tuple[str, int], list[Any]] = {}
    with warnings.catch_warnings(action="ignore"):  # they were given when it was imported
        tree = ast.parse(source)
        codes = set(_codes_in(compile(tree, "", "exec", dont_inherit=True)))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
            nodes.setdefault((getattr(node, "name", "<lambda>"), first), []).append(node)
    return nodes, codes


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes_in(constant)


def compiled(tree: ast.FunctionDef, original: CodeType, helpers: Mapping[str, Any]) -> CodeType:
    """It is compiled inside a function and a class, so that closures and `super()` still work."""
    owner = ["_", *original.co_qualname.split(".")][-2]
    owner = owner if owner.isidentifier() else "_"
    free = [name for name in original.co_freevars if name != "__class__"]
    scope = "pass" if owner in free else f"global {owner}"
    module: Any = ast.parse(
        f"def outer({', '.join([*free, *helpers])}):\n {scope}\n class {owner}: 0"
    )
    tree.decorator_list, module.body[0].body[1].body = [], [tree]
    with warnings.catch_warnings(action="ignore"):
        whole = compile(ast.fix_missing_locations(module), original.co_filename, "exec")
    place = tree.name, tree.lineno
    return next(code for code in _codes_in(whole) if (code.co_name, code.co_firstlineno) == place)


def twin(original: FunctionType, code: CodeType, helpers: Mapping[str, CellType]) -> FunctionType:
    cells = dict(zip(original.__code__.co_freevars, original.__closure__ or (), strict=True))
    closure = tuple(helpers[name] if name in helpers else cells[name] for name in code.co_freevars)
    made = FunctionType(code, original.__globals__, None, original.__defaults__, closure)
    made.__kwdefaults__ = original.__kwdefaults__
    return made
