"""An audit's charts, and its report with each of them in the section that it illustrates."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from butfor.core.analysis.audit.findings import AGAINST as AGAINST
from butfor.core.analysis.audit.findings import ATTENTION as ATTENTION
from butfor.core.analysis.audit.findings import FIX as FIX
from butfor.core.analysis.audit.findings import (
    KINDS,
    Attention,
    Audit,
    Passage,
    Pooled,
    StateMap,
    same_seeds,
)
from butfor.core.analysis.audit.findings import WHERE as WHERE
from butfor.core.analysis.audit.words import two_names
from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.environments.domain import Domain
from butfor.core.present.charts import Axis, Bars, Cells, Chart, Differences, Series
from butfor.core.present.reports import Choice, Part, Report, Section
from butfor.core.present.scores import NEGLIGIBLE
from butfor.core.present.sentences import counted
from butfor.core.steps import Scene, Step

FAILURES = KINDS
_MOST_FEATURES, _MOST_ACTIONS = 8, 8
_MOST_CELLS = 10_000
_TIE = "\u00a0"
"""A space at which no line breaks."""


def audit_report(audit: Audit, domain: Domain) -> Report:
    """The table of episodes is in `table.py`."""
    return audit.report(partial(_illustrations, audit, domain))


def _illustrations(audit: Audit, domain: Domain, title: str) -> list[Part]:
    topic = AGAINST if title.startswith(AGAINST) else title
    if topic not in (ATTENTION, AGAINST):
        return [*charts(audit, domain, topic, "")]
    options = tuple(
        Section(name, tuple(charts(audit, domain, topic, method)))
        for method, name in METHOD_NAMES.items()
    )
    return [Choice("Score in the charts", options)] if options[0].parts else []


def section(audit: Audit, topic: str) -> Passage | None:
    return next((one for one in audit.sections if one.title.startswith(topic)), None)


def charts(audit: Audit, domain: Domain, topic: str, method: str) -> list[Chart]:
    if topic == ATTENTION and audit.attention:
        return list(_attention(audit.attention, domain, method))
    if topic == WHERE and audit.state_map:
        return list(_maps(audit.state_map, domain))
    return list(_against(audit, method)) if topic == AGAINST else []


def _series(name: str, whose: Attention, pooled: Pooled, method: str, of: Sequence[str]) -> Series:
    """A role that an agent never met counts as 0."""
    found = (pooled.scores[method], pooled.margins[method])
    tables = (dict(zip(whose.names, numbers, strict=True)) for numbers in found)
    return Series(name, *(np.array([table.get(one, 0.0) for one in of]) for table in tables))


def _strongest(method: str, *parts: tuple[Attention, Pooled]) -> tuple[str, ...]:
    """The features that score highest in any of the parts."""
    peaks: dict[str, float] = {}
    for attention, pooled in parts:
        for name, score in attention.means(pooled, method).items():
            peaks[name] = max(peaks.get(name, 0), abs(score))
    return tuple(sorted(peaks, key=lambda name: -peaks[name])[:_MOST_FEATURES])


def _measure(method: str, shown: int, attention: Attention) -> str:
    rest = f" The strongest {shown} of {len(attention.names):,}." * (shown < len(attention.names))
    return f"Average {METHOD_NAMES[method]}, with 95% intervals.{rest}"


def _pair(title: str, method: str, *sides: tuple[str, Attention, Pooled]) -> Bars:
    names = _strongest(method, *((attention, pooled) for _, attention, pooled in sides))
    series = tuple(_series(*side, method, names) for side in sides)
    return Bars(title, _measure(method, len(names), sides[0][1]), names, series)


def _attention(attention: Attention, domain: Domain, method: str) -> Iterator[Chart]:
    overall, chances, safe = attention.overall, attention.last_chances, attention.safe_steps
    if not (names := _strongest(method, (attention, overall))):
        return
    features = [feature.name for feature in domain.features]
    yield Bars(
        f"Over {overall.decisions} decisions",
        _measure(method, len(names), attention),
        names,
        (_series("", attention, overall, method, names),),
        tuple(map(features.index, names)) if set(names) <= set(features) else (),
    )
    if chances and safe:
        yield _pair(
            "At last chances, and at safe steps",
            method,
            (counted(chances.decisions, "last chance"), attention, chances),
            (counted(safe.decisions, "safe step"), attention, safe),
        )
    by_count = sorted(attention.by_action.items(), key=lambda pair: -pair[1].decisions)
    if len(actions := dict(by_count[:_MOST_ACTIONS])) > 1:
        names = _strongest(method, *((attention, pooled) for pooled in actions.values()))
        columns = [_series("", attention, one, method, names).values for one in actions.values()]
        values = np.array(columns).T
        yield Cells(
            "For each action",
            Axis(names),
            Axis(tuple(f"{action} ({pooled.decisions})" for action, pooled in actions.items())),
            values,
            np.array([[_cell_text(value) for value in row] for row in values]),
            f"Average {METHOD_NAMES[method]}. In brackets: the number of decisions.",
        )


def _cell_text(score: float) -> str:
    tiny = NEGLIGIBLE < abs(score) < 0.005
    return "≈0" if tiny else f"{round(score, 2) + 0:.2f}".replace("-", "−")


def _maps(where: StateMap, domain: Domain) -> Iterator[Chart]:
    down, across = _arrangement(where, domain)
    features = [*down, *across]
    listed = {feature: np.unique(where.states[:, feature]).tolist() for feature in features}

    def side(of: Sequence[int]) -> Axis:
        if not of:
            return Axis(("",))
        *outer, inner = of
        texts = {n: [domain.features[n].text(value) for value in listed[n]] for n in of}
        blocks = tuple(map(", ".join, product(*(texts[n] for n in outer)))) if outer else ()
        names = [domain.features[n].name for n in of]
        return Axis(tuple(texts[inner]), names[-1], blocks, ", ".join(names[:-1]))

    sizes = [len(listed[feature]) for feature in features]
    if np.prod(sizes, dtype=float) > _MOST_CELLS:
        return
    sides = side(down), side(across)
    places = [np.searchsorted(listed[n], where.states[:, n]) for n in features]
    cells, shape = np.ravel_multi_index(places, sizes), (len(sides[0]), len(sides[1]))

    def grid(values: object, empty: object, kind: type) -> np.ndarray:
        filled: np.ndarray = np.full(shape, empty, kind)
        filled.flat[cells] = values
        return filled

    symbols = grid([domain.symbol(int(action)) for action in where.actions], "", object)
    used = sorted(set(where.actions.tolist()))
    key = ", ".join(
        f"{domain.symbol(n)}{_TIE}{domain.action_name(n).replace(' ', _TIE)}" for n in used
    )
    if where.never_finishes.any():
        never = grid(where.never_finishes, np.nan, float)
        yield Cells("Red where it never finishes", *sides, never, symbols, key, bad=True)
    regret = grid(np.where(where.regret > 1e-6, where.regret, 0), np.nan, float)
    if np.nanmax(regret):
        scale = "return lost by this choice, if play were then optimal"
        yield Cells("Regret in each state", *sides, regret, symbols, key, True, scale)
    else:
        yield Cells("Its action in each state. None has regret", *sides, regret, symbols, key)


def _arrangement(where: StateMap, domain: Domain) -> tuple[list[int], list[int]]:
    """The features down and across: as on the window's policy map, if that shows every state."""
    state, count = where.states[0], len(domain.features)
    for axes in domain.maps(Step(0, 0, state, state, np.zeros(0), 0, Scene())).values():
        if len(axes.down) + len(axes.across) == count:
            return [n for n, _ in axes.down], [n for n, _ in axes.across]
    return list(range(count // 2)), list(range(count // 2, count))


def _against(audit: Audit, method: str) -> Iterator[Chart]:
    if (against := audit.against) is None:
        return
    paired, (ours, theirs) = against.paired, two_names(audit, against)
    yield Differences(
        "The difference in return, seed by seed",
        f"Right of 0, {ours} did better than {theirs}. The dot is the mean, with its 95% interval.",
        np.array([one.total - other.total for one, other in same_seeds(audit.rows, against.rows)]),
        paired.difference,
        paired.margin if np.isfinite(paired.margin) else 0,
    )
    own, other = audit.attention, against.attention
    if own and other and own.names:
        sides = (ours, own, own.overall), (theirs, other, other.overall)
        yield _pair("What each attends to", method, *sides)
