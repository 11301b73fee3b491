"""Figures that are charts: the blame grid, causes over time, policy maps and an audit's charts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from butfor.core.analysis.audit import charts as audit_charts
from butfor.core.analysis.audit.findings import Audit
from butfor.core.analysis.blame.findings import Blame, Estimate, Trial
from butfor.core.analysis.blame.futures import change_of, final_step, lead_and_rest
from butfor.core.analysis.episode_causes import EpisodeCauses
from butfor.core.analysis.what_if import PolicyMap, tick_texts
from butfor.core.attribution.wording import METHOD_NAMES, listed
from butfor.core.environments.domain import Domain
from butfor.core.errors import ButforError
from butfor.core.present.charts import Axis, Cells, Chart, Differences, Ink, Series, Steps
from butfor.core.present.sentences import lowered
from butfor.core.recording.recording import Recording
from butfor.core.steps import Step
from butfor.gui.drawing.theme import ACTION_COLOURS, LIGHT, NO_CAUSE, cause_colour
from butfor.gui.export.figure import MM_AN_INCH, PNG_DPI, Figure, caption

_MOST_CAUSES, _CLOSE_STEPS = 12, 30
_CELLS = {
    "taken": ("● what it did", "#cfd4da"),
    "rescues": ("✓ avoids the failure", "#59c0a4"),
    "fails": ("× still fails", "#f5d8d8"),
}
_LACKING = {
    audit_charts.ATTENTION: "It has explained no decision.",
    audit_charts.WHERE: "Only a world with a transition table has that map.",
    audit_charts.AGAINST: "Audit with --against AGENT.",
}


def titled(titles: Sequence[str], words: str) -> list[str]:
    if found := [title for title in titles if words.lower() in title.lower()]:
        return found
    raise ButforError(f"No title has {words!r} in it. Choose from: {'; '.join(titles)}.")


def audit_figure(found: Audit, domain: Domain, topic: str, method: str, only: str = "") -> Figure:
    """The topic's charts, or those with `only` in their titles."""
    if not (charts := audit_charts.charts(found, domain, topic, method)):
        raise ButforError(f"This audit lacks that chart. {_LACKING[topic]}")
    titles = titled([chart.title for chart in charts], only)
    charts = [chart for chart in charts if chart.title in titles]
    last = max((row.seed for row in found.rows), default=found.first_seed)
    source = f"{found.environment} · agent {found.agent} · seeds {found.first_seed} to {last}"
    if topic == audit_charts.WHERE:
        source = f"{found.environment} · agent {found.agent} · every state that needs a decision"
    elif not all(isinstance(chart, Differences) for chart in charts):
        pictured = domain.kind == "pictures"
        against = (
            "the same picture with things erased" if pictured else "states from those episodes"
        )
        source += f"\nCompared with {against}."
    return partial(_file, charts, source)


def tried_cells(
    recording: Recording, episode: range, found: Blame, steps: range
) -> Iterator[tuple[tuple[int, int], str, str, str]]:
    """The filled cells of blame's grid. Each has its row and column, kind, mark and words."""
    domain = recording.domain
    if not domain.action_range and len(found.alternatives) == len(domain.actions):
        taken = recording.summary["action"][episode.start - recording.first :][: len(episode)]
        for column, row in enumerate(taken[steps.start : steps.stop].astype(int).tolist()):
            words = f"{found.alternatives[row]} at step {steps[column]}: what the agent did."
            yield (row, column), "taken", "●", words
    for trial in (trial for trial in found.trials if trial.step in steps):
        cell, held = (trial.row, trial.step - steps.start), len(trial.actions)
        words = trial_words(found, domain, trial)
        if trial.rescued:
            yield cell, "rescues", f"✓{held if held > 1 else ''}", words
        else:
            yield cell, "fails", "×", words


def trial_words(found: Blame, domain: Domain, trial: Trial) -> str:
    result = f"{lowered(trial.outcome)} at step {trial.last_step}"
    if trial.rescued and not trial.outcome:
        result = f"no failure by step {trial.last_step}"
    result = f"a rescue ({result})" if trial.rescued else result
    return f"{change_of(found, domain, trial).name} at step {trial.step}: {result}."


def blame_figure(recording: Recording, episode: range, found: Blame, steps: range | None) -> Figure:
    """`steps` count from the episode's start. Without them, it shows those that were searched."""
    steps = steps or _searched(found)
    steps = range(steps.start, min(steps.stop, found.steps, len(episode)))
    if not steps:
        raise ButforError("The blame does not reach those steps. Choose earlier ones.")
    lanes = [_lane("regret", found.regret, steps)]
    lanes += [_lane("luck", found.luck, steps)] * found.has_luck
    key = "Regret is how much more the best other action would have returned."
    key += " Luck is how much more than expected chance gave." * found.has_luck
    key += " Lines are 95% intervals." * any((lane.margins > 0).any() for lane in lanes)
    key += " Shaded steps were not measured." * any(np.isnan(one.values).any() for one in lanes)
    lead, across = lead_and_rest(found)[0], Axis(tuple(map(str, steps)), "step")
    chart: Chart = Steps("Regret at each step", across, tuple(lanes), f"{lead} {key}")
    if found.failed:
        shape = len(found.alternatives), len(steps)
        kinds, texts = np.full(shape, np.nan), np.full(shape, "", object)
        for cell, kind, mark, _ in tried_cells(recording, episode, found, steps):
            kinds[cell], texts[cell] = list(_CELLS).index(kind), mark
        chance, marked = found.last_chance, None
        title = "Where another action would have led"
        notes = [lead, "Each cell changes one decision, and the agent goes on with the same luck."]
        notes += ["A number is how many steps in a row were changed."] * any(
            len(text) > 1 for text in texts.flat
        )
        if chance and chance.step in steps:
            marked = chance.row, chance.step - steps.start
            notes.append("The last chance is outlined.")
        notes += ["Blank cells were not tried."] * bool(np.isnan(kinds).any())
        chart = Cells(
            *(title, Axis(found.alternatives), across, kinds, texts, " ".join([*notes, key])),
            kinds=tuple(_CELLS.values()),
            marked=marked,
            lanes=tuple(lanes),
        )
    source = _caption(recording, episode[steps.start : steps.stop])
    charts = [chart, found.onset.chart()] if found.onset else [chart]
    return partial(_file, charts, source + "\nThe search was stopped." * (not found.finished))


def _searched(found: Blame) -> range:
    if not (found.failed and found.trials) or found.steps <= _CLOSE_STEPS:
        return range(found.steps)
    last = found.loop.lap_end if found.loop else final_step(found)
    earliest = min(found.last_chance.step if found.last_chance else found.searched.start, last)
    return range(max(0, min(earliest - 4, last + 1 - _CLOSE_STEPS)), last + 1)


def _lane(name: str, estimates: Sequence[Estimate | None], steps: range) -> Series:
    known = dict(enumerate(estimates))
    found = [known.get(step) or Estimate(np.nan) for step in steps]
    return Series(name, np.array([e.value for e in found]), np.array([e.margin for e in found]))


def causes_figure(
    recording: Recording, numbers: range, causes: EpisodeCauses, method: str
) -> Figure:
    scores = {key: causes.score(*key, method) for key in causes.scores if key[1] in numbers}
    if not scores:
        raise ButforError("No step there is explained. Load the agent (--agent) to explain them.")
    totals = dict.fromkeys(causes.colours, 0.0)
    for (name, _), score in scores.items():
        totals[name] += abs(score)
    strongest = sorted(totals, key=lambda name: -totals[name])[:_MOST_CAUSES]
    names = tuple(name for name in totals if name in strongest)
    values = np.array([[scores.get((name, n), np.nan) for n in numbers] for name in names])
    first = recording.step(numbers.start).index
    key = f"The strongest {len(names)} of {len(totals)} causes. " * (len(names) < len(totals))
    key += "Blank: absent, or the step is not explained. " * bool(np.isnan(values).any())
    key += f"Compared with {listed(sorted(causes.backgrounds))}."
    methods = next(iter(causes.scores.values()))
    chart = Cells(
        "Causes over time",
        Axis(names),
        Axis(tuple(map(str, range(first, first + len(numbers)))), "step"),
        *(values, np.full(values.shape, ""), key),
        scale=METHOD_NAMES[method if method in methods else next(iter(methods))],
    )
    return partial(_file, [chart], _caption(recording, numbers))


def map_figure(
    found: PolicyMap, name: str, domain: Domain, step: Step, agent: str, by_cause: bool
) -> Figure:
    chart = map_chart(found, domain, step, by_cause)
    partly = len(found.varied) < len(domain.features)
    chart = replace(
        chart,
        title=f"{chart.title}: {name}" if partly else chart.title,
        values=np.where(found.possible, chart.values, np.nan),
        texts=np.where(found.possible, chart.texts, ""),
    )
    return partial(_file, [chart], caption(domain.title, agent, step))


def map_chart(found: PolicyMap, domain: Domain, step: Step, by_cause: bool) -> Cells:
    """For the window and for figures. The state of `step` is outlined."""

    def side(axis: Sequence[tuple[int, Sequence[float]]]) -> Axis:
        if not axis:
            return Axis(("",))
        texts = [tick_texts(domain, *one) for one in axis]
        names = [domain.name(feature, step.scene) for feature, _ in axis]
        return Axis(texts[-1], names[-1], texts[0] if axis[1:] else (), ", ".join(names[:-1]))

    values, texts = found.actions, np.full(found.actions.shape, "", object)
    title, scale, kinds = "The action in each state", "", list[tuple[str, str]]()
    notes = ["This step's state, or the nearest, is outlined."]
    notes += ["Blank states cannot occur."] * (not found.possible.all())
    notes += ["All else is as at this step."] * (len(found.varied) < len(domain.features))
    if domain.action_range:
        scale = domain.actions[0].name
    else:
        texts.flat[:] = [domain.symbol(action) for action in found.actions.flat]
        kinds = [
            (f"{domain.symbol(n)} {action.name}", ACTION_COLOURS[n % len(ACTION_COLOURS)])
            for n, action in enumerate(domain.actions)
        ]
    if by_cause:
        if found.causes is None:
            raise ButforError("Only features with listed values have a map of causes.")
        title = f"The top cause in each state, by {METHOD_NAMES[found.method]}"
        notes[:0] = [f"{', '.join(words for words, _ in kinds)}."] * bool(kinds)
        notes.append(f"Compared with {found.background}.")
        colours = (cause_colour(colour).name() for colour in found.cause_colours)
        kinds = [("none", NO_CAUSE), *zip(found.cause_names, colours, strict=True)]
        values, scale = found.causes + 1, ""
    return Cells(
        *(title, side(found.axes.down), side(found.axes.across), values, texts, " ".join(notes)),
        scale=scale,
        kinds=tuple(kinds),
        marked=found.nearest(step.state),
    )


def _caption(recording: Recording, numbers: range) -> str:
    first = recording.step(numbers.start)
    last = first.index + len(numbers) - 1
    return caption(recording.domain.title, recording.header.agent, first, last)


def _file(charts: Sequence[Chart], source: str, kind: str, mm: float) -> bytes:
    from butfor.core.present.figures import DPI, render_all  # matplotlib takes a second to load

    return render_all(charts, Ink.of(LIGHT), mm / MM_AN_INCH * DPI, kind, PNG_DPI / DPI, source)
