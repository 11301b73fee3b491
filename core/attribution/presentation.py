"""A result for people and for other libraries: sentences, HTML, pandas and shap."""

from __future__ import annotations

import importlib
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from butfor.core.errors import ButforError

if TYPE_CHECKING:
    from butfor.core.attribution.result import Result

TITLES = {
    "resp-oc": "MeanRESP (original)",
    "resp-uc": "MeanRESP (updated)",
    "shapley": "Shapley value",
    "distributional": "Distributional importance",
}
LINES = 8
TABLE_ROWS = 30


def sentences(result: Result) -> str:
    lines = _summary(result)
    for method in result.scores:
        order = result.ranking(method)
        ties = {player: tie for tie in result.ties(method) for player in tie}
        lines += ["", f"{TITLES[method]}:"]
        for player in order[:LINES]:
            line = f"  {_subject(result, player)}: {_score(result, method, player)}"
            others = [result.names[other] for other in ties.get(player, ()) if other != player]
            if others and result.scores[method][player]:
                line += f", tied with {_listed(others)}"
            lines.append(line)
        if len(order) > LINES:
            lines.append(f"  and {len(order) - LINES} more")
    return "\n".join(lines)


def decision(result: Result) -> str:
    if result.output == "real":
        return f"The output is {result.action:.4g}."
    return f"The policy chose {_action(result, result.action)}."


def basis(result: Result) -> str:
    how = "Exact" if result.exact else f"Estimated from {result.samples:,} samples"
    return f"{how}. Background: {result.background}."


def html(result: Result) -> str:
    """A table whose cells are also a bar chart."""
    order = result.ranking(next(iter(result.scores)))
    head = "".join(f"<th>{TITLES[method]}</th>" for method in result.scores)
    rows = "".join(
        f"<tr><th>{escape(_subject(result, player))}</th>"
        + "".join(
            f"<td style='text-align:left'>{_bar(result, method, player)}<br>"
            f"{escape(_score(result, method, player))}</td>"
            for method in result.scores
        )
        + "</tr>"
        for player in order[:TABLE_ROWS]
    )
    more = f"<p>and {len(order) - TABLE_ROWS} more</p>" if len(order) > TABLE_ROWS else ""
    summary = "<br>".join(map(escape, _summary(result)))
    return f"<div><p>{summary}</p><table><tr><th></th>{head}</tr>{rows}</table>{more}</div>"


def frame(result: Result) -> Any:
    pandas = _optional("pandas")
    columns: dict[str, Any] = {"value": [_value(result, p) for p in range(len(result.names))]}
    for method, scores in result.scores.items():
        columns |= {method: scores, f"{method} stderr": result.stderr[method]}
    return pandas.DataFrame(columns, index=pandas.Index(result.names, name="feature"))


def shap_explanation(result: Result, method: str) -> Any:
    values = result.scores[method].copy()
    explained = result.action if result.output == "real" else 1.0
    return _optional("shap").Explanation(
        values=values,
        base_values=explained - values.sum() if method == "shapley" else 0.0,
        data=np.array([result.state[m[0]] if len(m) == 1 else np.nan for m in result.members]),
        display_data=np.array([_value(result, player) for player in range(len(values))]),
        feature_names=list(result.names),
        error_std=result.stderr[method].copy(),
    )


def _summary(result: Result) -> list[str]:
    lines = [decision(result)]
    if result.tied_actions:
        tied = _listed([_action(result, action) for action in result.tied_actions])
        lines.append(f"It scores {tied} just as high; the first of a tie is taken.")
    if result.constant:
        what = "output" if result.output == "real" else "agent's action"
        seen = "" if result.exact else f", as far as {result.samples:,} samples show"
        lines.append(f"Nothing in the state changes this {what}{seen}.")
    else:
        lines += _main_cause(result) + _example(result)
    if result.left_out:
        lines.append(f"{TITLES['resp-uc']} leaves out at most {result.left_out:.2g} in all.")
    return [*lines, basis(result)]


def _main_cause(result: Result) -> list[str]:
    method = next(iter(result.scores))
    best = result.ranking(method)[0]
    score = result.scores[method][best]
    if score == 0 or (score < 0 and result.output != "real"):
        return []
    tie = next((tie for tie in result.ties(method) if best in tie), [best])
    causes = _listed([_subject(result, p) for p in tie if result.scores[method][p]])
    if sum(result.scores[method][tie] != 0) == 1:
        return [f"The main cause is {causes}."]
    return [f"The main causes are {causes}, which are tied."]


def _example(result: Result) -> list[str]:
    if not result.counterfactuals:
        return []
    example = result.counterfactuals[0]
    changes = [
        f"{result.features[column].name} been {result.features[column].text(example.state[column])}"
        for column in example.changed
    ]
    note = "" if example.possible else " (a state that cannot occur)"
    other = _action(result, example.action)
    return [f"Had {_listed(changes)}{note}, it would have chosen {other}."]


def _action(result: Result, action: Any) -> str:
    if result.output == "continuous":
        return "[" + ", ".join(f"{value:.3g}" for value in action) + "]"
    return result.action_names[action] if result.action_names else f"action {action}"


def _value(result: Result, player: int) -> str:
    members = result.members[player]
    shown = [result.features[column].text(result.state[column]) for column in members[:4]]
    return ", ".join(shown + ["…"] * (len(members) > 4))


def _subject(result: Result, player: int) -> str:
    alone = len(result.members[player]) == 1
    return f"{result.names[player]} = {_value(result, player)}" if alone else result.names[player]


def _score(result: Result, method: str, player: int) -> str:
    score = result.scores[method][player]
    if result.exact:
        return f"{score:.3g}"
    low, high = (end[player] for end in result.interval(method))
    # A Shapley value can also be 0 because what was seen cancelled out.
    unseen = score == 0 and result.stderr[method][player] == result.stderr[method].min()
    if method == "shapley" and "distributional" in result.scores:
        unseen = score == 0 and result.scores["distributional"][player] == 0
    elif method != "shapley":
        unseen = score == 0
    found = f"not seen in {result.samples:,} samples" if unseen else f"{score:.3g}"
    return f"{found} ({low:.3g} to {high:.3g})"


def _bar(result: Result, method: str, player: int) -> str:
    low, high = result.interval(method)
    left, right = min(low.min(), 0), max(high.max(), 0)

    def x(value: float) -> float:
        return round(float(140 * (value - left) / ((right - left) or 1)), 1)

    score = result.scores[method][player]
    start, end = sorted((x(0), x(score)))
    colour = "#0072b2" if score >= 0 else "#d55e00"
    return (
        f"<svg width='140' height='12'><rect x='{start}' width='{end - start:.1f}' height='12' "
        f"fill='{colour}'/><path d='M{x(low[player])} 6H{x(high[player])}' "
        "stroke='currentColor'/></svg>"
    )


def _listed(items: list[str]) -> str:
    if len(items) > 4:
        items = [*items[:3], f"{len(items) - 3} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _optional(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise ButforError(f"This needs {package}; run: pip install {package}") from error
