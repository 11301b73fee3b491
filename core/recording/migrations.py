"""Brings what an older version stored up to date, as it is read. Nothing else knows old formats.

An old file keeps its version, and so may also hold rows that were added later. Each migration
therefore leaves an up-to-date row as it is. `docs/recordings.md` lists the versions.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from butfor.core.analysis.blame.findings import Blame
from butfor.core.attribution import Counterfactual, Feature
from butfor.core.environments.domain import Domain
from butfor.core.environments.spec import EnvSpec
from butfor.core.explain.causes import cause_space
from butfor.core.explain.examples import NOTICEABLE
from butfor.core.explain.questions import Explanation
from butfor.core.families.highway.domain import HighwayDomain
from butfor.core.families.highway.words import VERBS as ROAD_VERBS
from butfor.core.present.privacy import base_name, public
from butfor.core.recording.header import Header
from butfor.core.steps import Step

Json = dict[str, Any]
_OLD_LEGS = ["left leg", "right leg"]
_UNFINISHED = "Time ran out before it"
_ADVICE = re.compile(
    r" ?(?:Search thoroughly to|To say what (?:does|counts as a failure), use) [^.]*\."
)
_ON_ROAD = "y", "vx", "vy"
_RENAMED = {
    "columns": "observed",
    "sorted": "by_distance",
    "visited": "surveyed",
    "frames": "placements",
}
_CLASSICS = {
    (4, "cart position", "pole rotation"): "CartPole",
    (2, "position", "velocity"): "MountainCar",
    (3, "tip height", "rotation"): "Pendulum",
    (6, "upper link cosine", "lower link rotation"): "Acrobot",
    (8, "sideways position", "left leg"): "LunarLander",
    (24, "hull tilt", "range finder 10"): "BipedalWalker",
    (11, "torso height", "ankle speed"): "Hopper",
    (2, "row", "column"): "FrozenLake",
}


def header_json(saved: Json) -> Json:
    domain = saved["domain"]
    if domain["kind"] == "taxi" and "settings" in domain:  # Version 1 has only the option.
        domain["settings"].setdefault("rainy", bool(saved["options"].get("is_rainy")))
    names = [feature["name"] for feature in domain["features"]]
    if names[0] == "sideways position" and names[6:] == _OLD_LEGS:  # LunarLander's were swapped
        domain["features"][6]["name"], domain["features"][7]["name"] = reversed(_OLD_LEGS)
    for one in (domain, domain.get("inner", {})):
        if "settings" in one:
            _with_fields(one, described=bool(saved.get("description")))
    return {"rescale": bool(saved.get("rescaled"))} | saved


def _with_fields(domain: Json, described: bool) -> None:
    """Before version 3 a domain had untyped settings, and did not name its classic game."""
    settings = domain["settings"].items()
    domain |= {_RENAMED.get(key, key): value for key, value in settings if value is not None}
    first, last = domain["features"][0], domain["features"][-1]
    game = _CLASSICS.get((len(domain["features"]), first["name"], last["name"]))
    if game and domain["kind"] == "generic" and not described:
        domain |= {"kind": "classic", "game_name": game}
    if domain["kind"] == "pictures" and {"Idle", "Faster"} <= {
        a["name"] for a in domain["actions"]
    }:
        for action in domain["actions"]:
            action["verbs"] = ROAD_VERBS.get(action["name"], ())


def header(old: Header) -> Header:
    """Before version 3 its words could be private. Its options stay, so that it plays as before."""
    notes, warnings = public((old.agent_notes, old.warnings), old.spec)
    return replace(old, agent=base_name(old.agent), agent_notes=notes, warnings=warnings)


def step_json(saved: Json) -> Json:
    """Version 1 marks no failure but a crash."""
    ending = saved["ending"]
    return {"failure": ending["text"] if ending and ending.get("crashed") else ""} | saved


def result_json(saved: Json, spec: EnvSpec) -> Json:
    """Before version 3, an audit's or a blame's words could hold paths and secrets."""
    for whose in (saved, saved.get("against") or {}):
        if "agent" in whose:
            whose["agent"] = base_name(whose["agent"])
    for row in saved.get("rows", ()):
        row.setdefault("unfinished", row["outcome"].startswith(_UNFINISHED) and not row["failure"])
    words = {key: saved[key] for key in ("warnings", "sentences", "sections") if key in saved}
    return saved | public(words, spec)


def blame(old: Blame) -> Blame:
    """Its advice used to be among its sentences."""
    if not (advice := "".join(_ADVICE.findall(" ".join(old.sentences)))):
        return old
    facts = (_ADVICE.sub("", sentence).strip() for sentence in old.sentences)
    return replace(old, sentences=tuple(filter(None, facts)), advice=advice.strip())


def explanation(old: Explanation, domain: Domain, step: Step) -> Explanation:
    """Version 1 has only the engine's but-for examples. Those fit to quote become its own."""
    result = old.result
    if old.examples is None:
        sound = (one for one in result.counterfactuals if _is_sound(one, old, domain, step))
        old = replace(old, examples=tuple(sound) or None)
    if _legs(result.features) == _OLD_LEGS != _legs(domain.features):
        features = (*result.features[:6], *domain.features[6:], *result.features[8:])
        swapped = dict(zip(_OLD_LEGS, reversed(_OLD_LEGS), strict=True))
        names = tuple(swapped.get(name, name) for name in result.names)
        old = replace(old, result=replace(result, features=features, names=names))
    return old


def _legs(features: Sequence[Feature]) -> list[str]:
    return [feature.name for feature in features[6:8]]


def _is_sound(example: Counterfactual, old: Explanation, domain: Domain, step: Step) -> bool:
    space, state = cause_space(domain, step, old.question.boxes), example.state[None]
    if not (example.possible and space.possible(state)[0]):
        return False
    if isinstance(domain, HighwayDomain) and domain.relative:
        # With the other cars' offsets left alone, a change to the agent's row changes every car.
        changed = (example.state != step.state).reshape(-1, len(domain.columns))
        of_all = changed[0] & ~changed[1:].any(axis=0) & np.isin(domain.columns, _ON_ROAD)
        if of_all.any() and domain.present(step.observation[None])[0, 1:].any():
            return False
    if domain.action_range:
        shares = abs(np.array(example.action) - step.scores) / np.ptp(domain.action_range, axis=0)
        asked = old.result.options.get("dimension")
        return bool((shares.max() if asked is None else shares[asked]) >= NOTICEABLE)
    return bool(space.differs(state, np.array([example.action]), old.result.action)[0])
