"""Rules of presentation that a printed `Result` shares with the window, commands and exports."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from butfor.core.arrays import Array
from butfor.core.attribution.findings import Findings


class MethodWords(NamedTuple):
    name: str
    """Short enough for a column heading."""
    title: str
    meaning: str
    """One line for a tooltip."""


METHOD_WORDS = {
    "resp-oc": MethodWords(
        "MeanRESP-OC",
        "MeanRESP (original)",
        "Responsibility, original definition: how often changing it flips the action.",
    ),
    "resp-uc": MethodWords(
        "MeanRESP-UC",
        "MeanRESP (updated)",
        "Responsibility, updated definition of cause: the same, but stricter.",
    ),
    "shapley": MethodWords(
        "Shapley",
        "Shapley value",
        "Shapley value: its share of the chance of this action. Negative speaks against.",
    ),
    "distributional": MethodWords(
        "Importance",
        "Distributional importance",
        "Distributional importance: how often changing this changes any action.",
    ),
}
METHOD_NAMES = {method: words.name for method, words in METHOD_WORDS.items()}
NOT_SEEN = "not seen"


def listed(words: Iterable[str], last: str = "and") -> str:
    """Join words as a sentence would: "a, b and c"."""
    *most, final = list(words) or [""]
    return f"{', '.join(most)} {last} {final}" if most else final


def not_seen(result: Findings, method: str, player: int) -> bool:
    """Is this score 0 only because no sample has shown an effect yet?"""
    if result.exact or abs(result.scores[method][player]) > 1e-12:
        return False
    if method != "shapley":
        return True
    # A Shapley value is also 0 when effects were seen and cancelled out.
    if "distributional" in result.scores:
        return bool(result.scores["distributional"][player] == 0)
    return bool(result.stderr[method][player] == result.stderr[method].min())


def tied_players(result: Findings, method: str) -> dict[int, list[int]]:
    """Maps each tied player to all the players in its tie."""
    return {player: tie for tie in result.ties(method) for player in tie}


def bar_places(scores: Array, low: Array, high: Array) -> Array:
    """Lay out bars on one axis that holds 0 and every interval.

    Each row is a bar's zero, end, low and high, as shares of the axis from its left.
    """
    left, right = min(0, low.min()), max(0, high.max())
    values = np.column_stack([np.zeros_like(scores), scores, low, high])
    places: Array = (values - left) / (right - left or 1)
    return places


def sharpness_remark(result: Findings, origin: str = "") -> str:
    sharpness = result.options.get("sharpness")
    return f"Sharpness {sharpness:g}{origin}." if sharpness else ""


def noise_remark(result: Findings, method: str) -> str:
    """A sentence on how far other background states could move the top score, if that is known."""
    if method not in result.background_noise:
        return ""
    noise = float(f"{result.background_noise[method][result.ranking(method)[0]]:.2g}")
    return f"Other visited states could move the top score by ±{noise:g}." if noise > 1e-4 else ""
