"""The ranked causes, laid out as a bar chart or as a table of text."""

from dataclasses import dataclass

import numpy as np

from butfor.core.attribution.wording import METHOD_NAMES, NOT_SEEN, bar_places, not_seen
from butfor.core.present.answers import Answer
from butfor.core.present.scores import percent, score_text

MOST_BARS = 6
_MOST_ROWS = 10


@dataclass(frozen=True)
class Bar:
    """One row of a bar chart. `zero`, `end`, `low` and `high` are shares of the chart's width."""

    name: str
    colour: int
    figure: str
    zero: float
    end: float
    low: float
    high: float


def chart_title(answer: Answer) -> str:
    title = METHOD_NAMES[answer.method]
    if answer.rival is not None:
        title = f"How often it rules out {answer.domain.action_name(answer.rival)}"
    return title + (", exact" if answer.result.exact else ", 95% intervals")


def chart_bars(answer: Answer) -> list[Bar]:
    """The bars of the strongest causes, best first."""
    players, standing = answer.order[:MOST_BARS], answer.standing
    ends = standing.scores[players], standing.low[players], standing.high[players]
    return [
        Bar(cause.name, cause.colour, answer.strength_with_margin(cause), *place)
        for cause, place in zip(answer.ranked, bar_places(*ends).round(4).tolist(), strict=False)
    ]


def scale_in_words(answer: Answer) -> str:
    """Say what the first cause's score measures, and whether it is much."""
    if not answer.leading:
        return ""
    result, question, top = answer.result, answer.explanation.question, answer.leading[0]
    figure, size = answer.strength_text(top), answer.standing.sizes[top.player]
    if answer.rival is not None:
        rival = answer.domain.action_name(answer.rival)
        return f"In {figure} of trials, changing the first cause makes it choose {rival} instead."
    name = METHOD_NAMES[answer.method]
    if result.output == "real":
        return f"{name} {figure} is how far that cause moves the output, in the output's own units."
    flips = "flips the action" if result.output != "continuous" else "moves the action"
    if answer.method == "distributional":
        if result.output == "continuous":
            return f"{name} {figure}: changing it moves the action by {percent(size)} of its range."
        return f"{name} {figure}: changing that cause {flips} in {percent(size)} of trials."
    if answer.method == "shapley":
        return f"{name} {figure}: that cause adds {percent(size)} to the chance of this action."
    meaning = f"Scores rate how often changing a cause {flips}"
    if not question.normalize:
        return f"{meaning}, summed over its values."
    # A cause that decides the action in every draw still shares each with that draw's witnesses.
    sizes = len(result.names)
    if question.max_witness is not None:
        sizes = min(sizes, question.max_witness + 1)
    most = 1.0 if question.smallest_only else float(np.mean(1 / np.arange(1, sizes + 1)))
    verdict = "strong" if size >= most / 3 else "moderate" if size >= most / 10 else "weak"
    return f"{meaning}: {figure} of a possible {score_text(most)} is {verdict}."


def text_table(answer: Answer) -> list[str]:
    """Lines for a terminal, with a row for each strong cause and a column for each method."""
    result, rival, causes = answer.result, answer.rival, answer.ranked[:_MOST_ROWS]
    why_not = [] if rival is None else [f"Why not {answer.domain.action_name(rival)}"]
    table = [["", *(METHOD_NAMES[method] for method in result.scores), *why_not]]
    for cause in causes:
        tied = cause.player in answer.standing.tied and answer.strengths[cause.player] != 0
        cells = [answer.score(cause.player, method).precise() for method in result.scores]
        cells += [answer.strength_with_margin(cause)] if why_not else []
        table.append([cause.name + (" (tied)" if tied else ""), *cells])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    if rest := len(answer.order) - len(causes):
        lines.append(f"and {rest} more (see --json)")
    if not result.exact:
        lines.append("± is a 95% interval.")
        if any(not_seen(result, method, c.player) for method in result.scores for c in causes):
            lines[-1] += f' "{NOT_SEEN.capitalize()}" means not in {result.samples:,} samples.'
    return [*lines, *filter(None, [scale_in_words(answer)])]
