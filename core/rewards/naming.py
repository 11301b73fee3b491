"""What the names in reward code suggest, and what to call a term.

Every guess here only decides where a reward is cut, and never what it adds up to.
"""

import ast
import re

_LONGEST = 56
_THE_REWARD = re.compile(
    r"(?:(?:get|compute|calculate|calc|total|step|final|raw|the|new|shaped|scaled|do)_)*"
    r"(?:rew(?:ard)?s?|r|total|step|step_wait|reward_(?:fn|func|function)|compute|calculate|call)?"
)
_PAY = re.compile(r"rew|shap|potential|bonus|penalt|cost|pay|profit|revenue|term|component|part")
_WEIGHT = re.compile(r"weight|coef|scale|factor|gamma|alpha|beta|\bw\d*\b|\bw_|_w\b|\bk\d*\b")
_EARLIER = re.compile(r"(?:\b|_)(?:prev(?:ious)?|old|last|before|prior|initial)(?:\b|_)")
_GEOMETRY = re.compile(r"dist|manhattan|norm|angle|length")


def words(node: ast.AST) -> str:
    """The code as a name for it."""
    return re.sub(r"\b(?:self\.(?:unwrapped\.|env\.)?_?|np\.|math\.)", "", ast.unparse(node))


def last_name(node: ast.AST) -> str:
    """`c` for `a.b.c`, `a.b.c()` and `c[0]`; otherwise nothing."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def is_the_reward(name: str) -> bool:
    """Whether a variable or function stands for the whole reward, and so names none of it."""
    return bool(name and _THE_REWARD.fullmatch(name.strip("_").lower()))


def is_pay(name: str) -> bool:
    return is_the_reward(name) or bool(_PAY.search(name.lower()))


def is_weight(node: ast.AST) -> bool:
    return is_literal(node) or bool(_WEIGHT.search(words(node).lower()))


def is_geometry(name: str) -> bool:
    """A distance may be a sum, but its parts are no terms."""
    return bool(_GEOMETRY.search(name.lower())) and not is_pay(name)


def is_earlier(node: ast.AST) -> bool:
    return bool(_EARLIER.search(last_name(node).lower()))


def is_literal(node: ast.AST) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def term_name(node: ast.expr, condition: str) -> str:
    """Its variable or expression, or for a bare number the `condition` that it is paid on."""
    if is_literal(node):
        name = condition or f"constant {words(node)}"
    elif isinstance(node, ast.Subscript) and isinstance(getattr(node.slice, "value", 0), str):
        name = ast.literal_eval(node.slice)
    else:
        name = words(node).removeprefix("-").removesuffix("()")
    return name if len(name) <= _LONGEST else f"{name[: _LONGEST - 12]}… (line {node.lineno})"


def condition(test: ast.expr, holds: bool, outer: str) -> str:
    """When a branch is taken. `outer` is the same for the branch that holds it."""
    if outer and isinstance(test, ast.Attribute) and test.attr.startswith("_"):
        return outer  # a setting, which says less than the event does
    if not holds and outer.startswith(("unless", "otherwise")):
        return f"otherwise (line {test.lineno})"
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test, holds = test.operand, not holds
    return f"{'if' if holds else 'unless'} {words(test)}"


def settings_in(node: ast.AST) -> tuple[str, ...]:
    """The attributes and upper-case constants that the code reads."""
    inner = {id(getattr(one, "func", None)) for one in ast.walk(node)}
    inner |= {id(one.value) for one in ast.walk(node) if isinstance(one, ast.Attribute)}
    read = (one for one in ast.walk(node) if id(one) not in inner)
    found = (one for one in read if isinstance(one, ast.Attribute) or last_name(one).isupper())
    return tuple(dict.fromkeys(map(last_name, found)))
