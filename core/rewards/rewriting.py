"""Rewrites one function, so that the sums which reach its result go through a `Ledger`."""

import ast
import builtins
import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType
from typing import Any

from butfor.core.rewards import naming
from butfor.core.rewards.naming import is_pay, is_the_reward, last_name
from butfor.core.rewards.terms import UNSPLIT, Term

HELPER = "_butfor_"
"""Rewritten code finds each of the ledger's methods, and `follow`, under this prefix."""
NOTHING = -1
Wanted = int | None
"""Which result of a function is the reward: one of a tuple, None for the whole, or `NOTHING`."""

_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_CONVERSIONS = ("float", "float32", "float64", "asarray", "squeeze")
_LIMITS = ("clip", "round")
_COMPILED = ("np", "numpy", "math", *dir(builtins))


@dataclass
class Reach:
    """What the reward has been seen to pass through, in any function."""

    attributes: set[str] = field(default_factory=set)
    """Those that hold a sum of terms, such as `prev_shaping`."""
    writers: set[str] = field(default_factory=set)
    """The functions that set them, or call one that does."""


def rewritten(
    tree: ast.FunctionDef, wanted: Wanted, code: CodeType, reach: Reach
) -> tuple[ast.FunctionDef, list[Term]]:
    """Each pass may find more variables on the way back from the result, so it is repeated."""
    tracked: dict[str, Wanted] = {}
    while True:
        known, rewriter = len(tracked), _Rewriter(tree, wanted, code, reach, tracked)
        changed = copy.deepcopy(tree)
        changed.body = rewriter.block(changed.body)
        if len(tracked) == known:
            return changed, rewriter.terms


def _helper(name: str, *arguments: Any) -> ast.Call:
    given = [one if isinstance(one, ast.AST) else ast.Constant(one) for one in arguments]
    return ast.Call(ast.Name(HELPER + name, ast.Load()), given, [])  # type: ignore[arg-type]


class _Rewriter(ast.NodeTransformer):
    def __init__(
        self,
        tree: ast.FunctionDef,
        wanted: Wanted,
        code: CodeType,
        reach: Reach,
        tracked: dict[str, Wanted],
    ) -> None:
        self.terms: list[Term] = []
        self._wanted, self._reach, self._tracked = wanted, reach, tracked
        self._file, (owner, *_) = Path(code.co_filename).name, code.co_qualname.split(".")
        self._changer = owner if tree.name == "reward" and owner[0].isupper() else ""
        """The class of a reward wrapper."""
        self._function, self._condition, self._in_named_term = tree.name, "", False
        self._loops: list[tuple[ast.expr, ast.expr]] = []
        self._values: dict[str, list[ast.expr]] = {}
        """Everything that is assigned to each variable."""
        self._state: set[str] = set()
        """Variables that are kept as the world's state. A position is a sum, but not of terms."""
        for node in ast.walk(tree):
            if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign) and node.value:
                for target in getattr(node, "targets", None) or [node.target]:  # type: ignore[union-attr]
                    self._values.setdefault(getattr(target, "id", ""), []).append(node.value)
                    if isinstance(node, ast.Assign) and isinstance(target, ast.Attribute):
                        kept = getattr(node.value, "elts", [node.value])
                        self._state |= {getattr(one, "id", "") for one in kept}

    # Statements

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return [ast.copy_location(self.visit(one), one) for one in statements]

    def visit_FunctionDef(self, node: ast.AST) -> ast.AST:
        return node  # it is rewritten if it is called

    visit_Lambda = visit_ClassDef = visit_FunctionDef

    def visit_If(self, node: ast.If) -> ast.AST:
        with self._when(node.test, True):
            node.body = self.block(node.body)
        with self._when(node.test, False):
            node.orelse = self.block(node.orelse)
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        self._loops.append((node.target, node.iter))
        self.generic_visit(node)
        self._loops.pop()
        return node

    def visit_Return(self, node: ast.Return) -> ast.AST:
        if node.value is None or self._wanted == NOTHING:
            return self.generic_visit(node)
        whole = is_the_reward(self._function)
        if whole and isinstance(name := _pick(node.value, self._wanted), ast.Name):
            self._state.discard(name.id)
        return ast.Return(self._result(node.value, self._wanted, whole))

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign) -> ast.AST:
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            for place, one in enumerate(getattr(target, "elts", [target])):
                if node.value and self._is_tracked(one):
                    wanted = self._tracked.get(last_name(one)) if one is target else place
                    whole = is_the_reward(last_name(one))
                    self._in_named_term = not whole
                    node.value = self._result(node.value, wanted, whole)
                    self._in_named_term = False
                    if isinstance(target, ast.Attribute) and not whole:
                        node.value = _helper("term", node.value, self._register(target), True)
        return self.generic_visit(node)

    visit_AnnAssign = visit_Assign

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        sign = _SIGNS.get(type(node.op))
        if not (sign and self._is_tracked(node.target)) or "(" in ast.unparse(node.target):
            return self.generic_visit(node)
        old: Any = copy.deepcopy(node.target)
        old.ctx = ast.Load()
        if sign in "+-":
            first = self._values.get(getattr(old, "id", "?"))
            name = self._register(old if not first or naming.is_literal(first[0]) else first[0])
            if isinstance(old, ast.Attribute):  # without parts, unseen code must have changed it
                name = UNSPLIT
            value = _helper("add", f"{sign}=", old, name, True, *self._operand(node.value))
        else:
            value = _helper("scale", f"{sign}=", old, True, node.value, False)
        return ast.Assign([node.target], value)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """A call whose result is no part of a sum may still lead to one."""
        name, function = last_name(node), node.func
        if name.startswith(HELPER):
            return node
        self.generic_visit(node)
        if name == "append" and node.args and self._is_tracked(getattr(function, "value", node)):
            node.args[0] = _helper("term", *self._operand(node.args[0]))
        elif name in ("step", "reset") or name in self._reach.writers:
            node.func = _helper("follow", function, 1 if name == "step" else NOTHING)
        return node

    def _is_tracked(self, target: ast.AST) -> bool:
        if isinstance(target, ast.Attribute):
            return target.attr in self._reach.attributes
        return isinstance(target, ast.Name) and target.id in self._tracked

    @contextmanager
    def _when(self, test: ast.expr, holds: bool) -> Iterator[None]:
        outer = self._condition
        self._condition = naming.condition(test, holds, outer)
        yield
        self._condition = outer

    # Expressions

    def _result(self, node: ast.expr, wanted: Wanted, whole: bool) -> ast.expr:
        """What is returned or assigned. The `whole` reward must have terms by now."""
        if isinstance(node, ast.IfExp):
            return self._branches(node, lambda one: self._result(one, wanted, whole))
        if wanted is None:
            is_listed = isinstance(node, ast.List | ast.Tuple | ast.ListComp | ast.GeneratorExp)
            if is_listed:
                return self._items(node)
            return _helper("term", *self._operand(node, True)) if whole else self._sum(node)[0]
        if isinstance(node, ast.Tuple | ast.List):
            if (picked := _pick(node, wanted)) is not None:
                node.elts[wanted] = self._result(picked, None, whole)
            node.elts = [self.visit(one) for one in node.elts]
        elif isinstance(node, ast.Name):
            self._tracked.setdefault(node.id, wanted)
        elif isinstance(node, ast.Call) and not last_name(node).startswith(HELPER):
            node.func = _helper("follow", node.func, wanted)
        return node

    def _branches(self, node: ast.IfExp, rewrite: Any) -> ast.IfExp:
        with self._when(node.test, True):
            body = rewrite(node.body)
        with self._when(node.test, False):
            return ast.IfExp(node.test, body, rewrite(node.orelse))

    def _operand(self, node: ast.expr, whole: bool = False) -> tuple[ast.expr, Any, bool]:
        """One side of a `+`: its code, what to call it if it has no parts, and whether it may."""
        if isinstance(node, ast.IfExp):
            return self._branches(node, lambda one: _helper("term", *self._operand(one))), "", True
        name = self._name(node)
        code, is_open = self._sum(node, whole)
        return code, name, is_open

    def _sum(self, node: ast.expr, whole: bool = False) -> tuple[ast.expr, bool]:
        """The rewritten code, and whether its value may have parts."""
        match node:
            case ast.BinOp(left, ast.Sub(), right) if self._is_change(left, right):
                if not (is_pay(last_name(left)) and is_pay(last_name(right))):
                    return node, False
                return _helper("change", self._sum(left)[0], self._sum(right)[0]), True
            case ast.BinOp(left, ast.Add() | ast.Sub() as op, right):
                sides = *self._operand(left), *self._operand(right)
                return _helper("add", _SIGNS[type(op)], *sides), True
            case ast.BinOp(left, ast.Mult() | ast.Div() as op, right):
                first = self._factor(left, right)
                second = self._factor(right, left) if isinstance(op, ast.Mult) else (right, False)
                if first[1] or second[1]:
                    return _helper("scale", _SIGNS[type(op)], *first, *second), True
            case ast.BinOp(left, ast.MatMult(), right):
                return self._dot(_helper("matmul").func, left, right) or (node, False)
            case ast.UnaryOp(ast.USub(), operand):
                code, is_open = self._sum(operand)
                return (_helper("negate", code), True) if is_open else (node, False)
            case ast.IfExp():
                return self._branches(node, lambda one: self._sum(one)[0]), True
            case ast.Name(name) if is_pay(name) or not (
                name in self._state or naming.is_geometry(name)
            ):
                self._tracked.setdefault(name, None)
                return node, True
            case ast.Attribute(attr=name):
                return node, name in self._reach.attributes
            case ast.Subscript(ast.Call() | ast.Name() as inner, ast.Constant(int(place))):
                made = self._values.get(inner.id) if isinstance(inner, ast.Name) else [inner]
                if made and place >= 0 and all(isinstance(one, ast.Call) for one in made):
                    node.value = self._result(inner, place, False)
                    return node, True
            case ast.Call() if not naming.is_geometry(last_name(node)):
                return self._call(node, whole)
        return node, False

    def _factor(self, node: ast.expr, other: ast.expr) -> tuple[ast.expr, bool]:
        """A factor is split only if it may be a sum of terms, and not a weight or a measure.

        So `bonus * (1 - share)`, `0.05 * throttle` and `shortage_cost = k * (demand - sales)` are
        one term each.
        """
        is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
        sides = (node.left, node.right) if isinstance(node, ast.BinOp) and is_sum else ()
        has_number, of_pay = any(map(naming.is_literal, sides)), is_pay(naming.words(node))
        is_weight = is_the_reward(last_name(other)) or (has_number and not naming.is_weight(other))
        is_gap = self._in_named_term and isinstance(getattr(node, "op", None), ast.Sub)
        is_measure = not of_pay and (has_number or is_gap or isinstance(node, ast.Name))
        return (node, False) if is_weight or is_measure else self._sum(node)

    def _call(self, node: ast.Call, whole: bool) -> tuple[ast.expr, bool]:
        name, given = last_name(node), node.args
        if any(isinstance(one, ast.Starred) for one in given):
            return self._followed(node), True
        if name in ("sum", "fsum") and len(given) == 1 and not node.keywords:
            by_key = isinstance(given[0], ast.Call) and last_name(given[0]) == "values"
            called = self._name(node)
            items = getattr(given[0].func, "value", None) if by_key else None  # type: ignore[attr-defined]
            return _helper(
                "total", called, node.func, items or self._items(given[0]), bool(items)
            ), True
        if name == "dot" and len(given) == 2:
            return self._dot(node.func, *given) or (node, False)
        passes = name in _CONVERSIONS or (whole and name in _LIMITS)
        for place, one in enumerate(given):
            converts = isinstance(one, ast.Call) and last_name(one) in _CONVERSIONS
            inner = next(iter(getattr(one, "args", [])), one) if converts else one
            if (passes and place == 0) or (isinstance(inner, ast.Name) and is_the_reward(inner.id)):
                called = self._name(
                    node, f"change by {self._changer or naming.words(node.func) + '()'}"
                )
                given[place], is_open = self._sum(one, whole)
                call = _helper("through", called, place, self._followed(node).func, *given)
                call.keywords = node.keywords
                return call, is_open
        followed = self._followed(node)
        return followed, followed is not node

    def _followed(self, node: ast.Call) -> ast.Call:
        if ast.unparse(node.func).partition(".")[0] in _COMPILED:
            return node
        return ast.Call(_helper("follow", node.func, None), node.args, node.keywords)

    def _items(self, node: ast.expr) -> ast.expr:
        """A collection that will be summed."""
        if isinstance(node, ast.List | ast.Tuple):
            node.elts = [
                one if isinstance(one, ast.Starred) else _helper("term", *self._operand(one))
                for one in node.elts
            ]
        elif isinstance(node, ast.ListComp | ast.GeneratorExp):
            self._loops.append((node.generators[0].target, node.generators[0].iter))
            node.elt = _helper("term", *self._operand(node.elt))
            self._loops.pop()
        elif isinstance(node, ast.Name) and (is_pay(node.id) or node.id not in self._state):
            self._tracked.setdefault(node.id, None)
        elif isinstance(node, ast.Call) and is_pay(last_name(node)):
            return self._followed(node)
        return node

    def _dot(self, function: ast.expr, a: ast.expr, b: ast.expr) -> tuple[ast.expr, bool] | None:
        if naming.is_weight(a) == naming.is_weight(b):
            return None
        vector = b if naming.is_weight(a) else a
        (shown, *_) = self._values.get(getattr(vector, "id", "?"), [vector])
        shown = shown.args[0] if isinstance(shown, ast.Call) and shown.args else shown
        names = [self._register(one) for one in getattr(shown, "elts", [vector])]
        return _helper("dot", tuple(names), function, a, b), True

    def _is_change(self, left: ast.expr, right: ast.expr) -> bool:
        """Whether both sides are one quantity at two times, which only means something whole."""

        def origin(node: ast.expr) -> str:
            if isinstance(node, ast.Subscript) and not is_pay(last_name(node)):
                return ast.unparse(node.value)  # the two ends of a range
            values = self._values.get(getattr(node, "id", "?"), [])
            made = values[0] if len(values) == 1 else node
            is_helper = isinstance(made, ast.Call) and naming.is_geometry(last_name(made))
            return last_name(made) if is_helper else ast.unparse(made)

        if isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mult):
            left = left.right  # gamma * potential - last_potential
        if not (last_name(left) and last_name(right)) or is_the_reward(last_name(left)) > is_pay(
            last_name(right)
        ):
            return False
        return naming.is_earlier(left) != naming.is_earlier(right) or origin(left) == origin(right)

    # Names

    def _name(self, node: ast.expr, name: str = "") -> ast.expr:
        """Code that gives the term's name. In a loop over terms, each turn has its own."""
        constant = ast.Constant(self._register(node, name))
        used = {one.id for one in ast.walk(node) if isinstance(one, ast.Name)}
        callees = {
            ast.unparse(one.func).split(".")[0]
            for one in ast.walk(node)
            if isinstance(one, ast.Call)
        }
        for target, over in self._loops[-1:]:
            names = [one.id for one in ast.walk(target) if isinstance(one, ast.Name)]
            of_terms = is_pay(naming.words(over)) or naming.is_weight(over)
            if of_terms and used.intersection(names):
                by_key = last_name(over) in ("items", "keys") or len(names) == 1
                item = names[0] if by_key else next((n for n in names if n in callees), "")
                return _helper("label", ast.Name(item, ast.Load()), constant) if item else constant
        return constant

    def _register(self, node: ast.expr, name: str = "") -> str:
        values = self._values.get(getattr(node, "id", "?"), [])
        if len(values) == 1 and is_pay(getattr(values[0], "id", "")):  # costs = ctrl_cost
            node, values = values[0], self._values.get(last_name(values[0]), [])
        defined = next(
            (one for one in values if not naming.is_literal(one)), (values or [node])[-1]
        )
        name = name or naming.term_name(node, self._condition)
        code = naming.words(defined)
        self.terms.append(Term(name, self._file, defined.lineno, code, naming.settings_in(defined)))
        return name


def _pick(node: ast.expr, wanted: Wanted) -> ast.expr | None:
    if wanted is None:
        return node
    before = getattr(node, "elts", [])[: wanted + 1]
    is_plain = len(before) > wanted and not any(isinstance(one, ast.Starred) for one in before)
    return before[-1] if is_plain else None
