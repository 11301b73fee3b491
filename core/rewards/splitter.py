"""Steps an environment through rewritten twins of its functions, to learn each reward's terms."""

import ast
import math
import operator
import sys
from collections.abc import Sequence
from contextlib import suppress
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

from butfor.core.rewards import sources
from butfor.core.rewards.ledger import Ledger
from butfor.core.rewards.naming import is_pay, is_the_reward, last_name
from butfor.core.rewards.rewriting import HELPER, Reach, Wanted, rewritten
from butfor.core.rewards.terms import UNSPLIT, Amounts, Term, adds_up
from butfor.core.user_code.objects import is_users, parts_of

_NEVER_FOLLOWED = ("numpy", "scipy", "pandas", "torch", "jax", *sys.stdlib_module_names)
_LEDGERS = ("term", "add", "change", "scale", "negate", "through", "total", "dot", "label")


class Splitter:
    """Call `follow(env.step, 1)(action)` in place of `env.step(action)`, and then `amounts`.

    It changes nothing in the environment, which can be stepped in the usual way at any time.
    """

    def __init__(self, layers: Sequence[Any]) -> None:
        self.ledger, self._reach = Ledger(), _reach_in(layers)
        helpers = {name: getattr(self.ledger, name) for name in _LEDGERS}
        helpers |= {"follow": self.follow, "matmul": operator.matmul}
        self._helpers = {HELPER + name: CellType(helper) for name, helper in helpers.items()}
        self._twins: dict[tuple[int, Wanted], tuple[FunctionType, FunctionType]] = {}
        """By the id of its code: the function that was last called, and its twin."""

    def follow(self, called: Any, wanted: Wanted) -> Any:
        """The twin of anything that can be called, or the thing itself if it has none."""
        function = called.__func__ if type(called) is MethodType else called
        if type(function) is not FunctionType:
            method = type(called).__call__
            is_code = type(method) is FunctionType
            return MethodType(self.follow(method, wanted), called) if is_code else called
        last, twin = self._twins.get(key := (id(function.__code__), wanted), (None, None))
        if last is not function:  # Closures share their code, so it is rewritten only once.
            code = self._rewritten(function, wanted) if twin is None else twin.__code__
            twin = sources.twin(function, code or function.__code__, self._helpers)
            self._twins[key] = function, twin
        return twin if function is called else MethodType(twin, called.__self__)  # type: ignore[arg-type]

    def amounts(self, given: Any, reward: float) -> Amounts:
        """The terms of the reward that `step` has just `given`. They always add up to it."""
        parts = self.ledger.parts(given)
        self.ledger.forget(everything=False)
        if parts is None:
            return {UNSPLIT: reward} if reward else {}
        gap = reward - sum(parts.values())
        if not gap:
            return parts
        if not math.isfinite(gap):
            return {UNSPLIT: reward}
        name = (
            max(parts, key=lambda n: abs(parts[n])) if parts and adds_up(parts, reward) else UNSPLIT
        )
        return parts | {name: parts.get(name, 0.0) + gap}

    def term(self, name: str) -> Term:
        return self.ledger.terms.get(name) or Term(name)

    def _rewritten(self, function: FunctionType, wanted: Wanted) -> CodeType | None:
        if str(function.__globals__.get("__name__")).partition(".")[0] in _NEVER_FOLLOWED:
            return None
        with suppress(Exception):  # Code that cannot be rewritten is simply one term.
            if tree := sources.tree_of(function):
                changed, terms = rewritten(tree, wanted, function.__code__, self._reach)
                code = sources.compiled(changed, function.__code__, self._helpers)
                for term in terms:
                    if term.name not in self.ledger.terms or is_the_reward(term.name):
                        self.ledger.terms[term.name] = term  # for the reward itself, the innermost
                return code
        return None


def _reach_in(layers: Sequence[Any]) -> Reach:
    """The attributes in which the environment builds up its reward, and who sets them."""
    objects = [layers[-1], *(part for _, part in parts_of(layers) if is_users(type(part)))]
    classes = dict.fromkeys(kind for one in objects for kind in type(one).__mro__)
    methods = [one for kind in classes for one in vars(kind).values() if type(one) is FunctionType]
    sets: dict[str, set[str]] = {}
    for method in (one for one in methods if any(map(is_pay, one.__code__.co_names))):
        with suppress(SyntaxError):
            nodes = ast.walk(sources.tree_of(method) or ast.Pass())
            stored = (n for n in nodes if isinstance(n, ast.Attribute) and type(n.ctx) is ast.Store)
            sets.setdefault(method.__name__, set()).update(filter(is_pay, map(last_name, stored)))
    reach = Reach({name for method, some in sets.items() if method != "__init__" for name in some})
    fresh = {method for method, some in sets.items() if some & reach.attributes}
    while fresh:
        reach.writers |= fresh
        callers = (one for one in methods if reach.writers.intersection(one.__code__.co_names))
        fresh = {one.__name__ for one in callers} - reach.writers
    return reach
