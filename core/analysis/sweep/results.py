"""What `butfor.evaluate` returns: its text, JSON and files, and the gates that judge it."""

import csv
import io
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from butfor.core.analysis.sweep import words
from butfor.core.analysis.sweep.outcomes import Findings, Outcome, find_collapse
from butfor.core.analysis.sweep.report import sweep_report
from butfor.core.environments.spec import EnvSpec
from butfor.core.errors import ButforError
from butfor.core.files import check_free, inert, replacing
from butfor.core.present.charts import Chart, Ink
from butfor.core.present.colours import LIGHT
from butfor.core.present.privacy import public
from butfor.core.present.report_html import as_html, write_report
from butfor.core.present.report_text import as_text
from butfor.core.present.reports import Report, Text, warning_sections
from butfor.core.present.sentences import some_of

FORMATS = {
    ".html": "Web page", ".pdf": "PDF figure", ".svg": "SVG figure", ".png": "PNG figure",
    ".json": "JSON", ".csv": "CSV table",
}  # fmt: skip
_FIGURE_PIXELS, _PNG_SCALE = 642, 4
"""That is 170 mm."""


def check_output(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in FORMATS:
        raise ButforError(f"{path} must end in {some_of(list(FORMATS), 'or')}.")
    check_free(path, overwrite)


@dataclass(frozen=True, repr=False)
class Result:
    spec: EnvSpec
    warnings: tuple[str, ...]

    def report(self) -> Report:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `butfor evaluate --json`."""
        raise NotImplementedError

    def rows(self) -> Iterator[dict[str, Any]]:
        """A row for each episode, as in the CSV file."""
        raise NotImplementedError

    def objections(
        self, max_drop: float | None = None, min_return: float | None = None
    ) -> list[str]:
        """Why these gates fail, in sentences. It is empty if they pass."""
        if not all(limit is None or math.isfinite(limit) for limit in (max_drop, min_return)):
            raise ButforError("A gate's limit must be a finite number.")
        return (
            []
            if max_drop is None and min_return is None
            else self._objections(max_drop, min_return)
        )

    def _objections(self, max_drop: float | None, min_return: float | None) -> list[str]:
        raise NotImplementedError

    def whole_report(self) -> Report:
        """With the warnings, which a command prints apart."""
        report = self.report()
        first, *rest = report.sections
        return replace(report, sections=(first, *warning_sections(self.warnings), *rest))

    def text(self) -> str:
        return as_text(self.whole_report())

    __repr__ = text

    def _repr_html_(self) -> str:
        return as_html(self.whole_report(), self.spec)

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """As a page, a figure, JSON or CSV, by the end of its name."""
        check_output(path := Path(path).expanduser(), overwrite)
        if (kind := path.suffix.lower()[1:]) == "html":
            write_report(self.whole_report(), path, overwrite, self.spec)
            return
        if kind == "json":
            data = json.dumps(self.to_dict(), indent=1).encode()
        else:
            data = self._csv() if kind == "csv" else self._figure(kind)
        with replacing(path, overwrite) as partial:
            partial.write_bytes(data)

    def _csv(self) -> bytes:
        rows = [{inert(key): inert(cell) for key, cell in row.items()} for row in self.rows()]
        table = csv.DictWriter(text := io.StringIO(), list(rows[0]))
        table.writeheader()
        table.writerows(rows)
        return text.getvalue().encode("utf-8-sig", "replace")  # The mark makes Excel read UTF-8.

    def _figure(self, kind: str) -> bytes:
        from butfor.core.present.figures import render_all  # matplotlib takes a second to load

        report = public(self.report(), self.spec)
        charts = [part for one in report.sections for part in one.parts if isinstance(part, Chart)]
        lead = [part.words for part in report.sections[0].parts[:1] if isinstance(part, Text)]
        source = "\n".join([*lead, report.about])
        return render_all(charts, Ink.of(LIGHT), _FIGURE_PIXELS, kind, _PNG_SCALE, source)


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    found: Findings

    @classmethod
    def of(cls, found: Findings) -> "Sweep":
        return cls(found.variants[0].request.spec, found.warnings, found)

    @property
    def variants(self) -> list[dict[str, Any]]:
        """As in the JSON."""
        return list(self.to_dict()["variants"])

    def report(self) -> Report:
        return sweep_report(self.found)

    def to_dict(self) -> dict[str, Any]:
        found, again = self.found, self.found.confirmation
        collapse = find_collapse(found.outcomes) if found.is_training else None
        best = words.to_keep(found) if found.is_training else found.best
        data = {
            "text": " ".join(words.sentences(found)),
            "seeds": list(found.seeds),
            "variants": [self._variant(one, found.outcomes[0]) for one in found.outcomes],
            "reward_terms": found.outcomes[0].terms,
            "skipped": [
                {"label": found.variants[n].label, "error": why} for n, why in found.skipped.items()
            ],
            "best": best.variant.label,
            "confirmation": again
            and {
                "seeds": list(again.seeds),
                "confirmed": again.holds,
                "variants": [self._variant(one, again.rival) for one in (again.rival, again.best)],
            },
            "collapse": collapse
            and {"before": collapse.before.variant.label, "after": collapse.after.variant.label},
            "warnings": [*found.warnings, *words.cautions(found)],
            "finished": not found.doing,
        }
        return public(data, self.spec)

    def _variant(self, one: Outcome, first: Outcome) -> dict[str, Any]:
        mean, low, high = one.against(first)
        pairs = list(zip(self.found.factors, one.variant.levels, strict=True))
        steps = [level.amount for factor, level in pairs if factor.kind == "agent"]
        return {
            "label": one.variant.label,
            "values": {factor.name: level.text for factor, level in pairs},
            "trained_steps": steps[0] if steps else None,
            "returns": one.returns.tolist(),
            "mean_return": one.mean,
            "difference": mean,
            "interval": [low, high] if one.has_interval(first) else None,
            "failures": int(one.failed.sum()) if one.knows_failure else None,
            "reward_terms": one.terms,
            "mean_steps": one.mean_steps,
            "changes_nothing": one is not first and one.repeats(first),
            "one_episode": one.one_episode,
            "cut_short": list(one.cut_short),
        }

    def rows(self) -> Iterator[dict[str, Any]]:
        found, first = self.found, self.found.outcomes[0]
        for one in found.outcomes:
            pairs = zip(found.factors, one.variant.levels, strict=True)
            values = {
                "trained_steps"
                if factor.kind == "agent" and found.is_ordered(n)
                else factor.name: level.text if level.amount is None else level.amount
                for n, (factor, level) in enumerate(pairs)
            }
            shared = public({"variant": one.variant.label} | values, self.spec)
            for place, seed in enumerate(found.seeds):
                total = float(one.returns[place])
                failed = int(one.failed[place]) if one.knows_failure else ""
                difference = total - float(first.returns[place])
                yield shared | {
                    "seed": seed,
                    "return": total,
                    "difference": difference,
                    "failed": failed,
                }

    def _objections(self, max_drop: float | None, min_return: float | None) -> list[str]:
        found, first = self.found, self.found.outcomes[0]
        said = [
            f"The gate fails, as {found.variants[n].label} could not be played."
            for n in found.skipped
        ]
        said += [f"The gate fails. {spoiler}" for spoiler in found.spoilers]
        said += ["The gate fails, as the sweep was stopped."] * bool(found.doing)
        if cut := [one.variant.label for one in found.outcomes if one.cut_short]:
            said.append(f"The gate fails, as butfor cut episodes of {some_of(cut)} short.")
        if any(
            one.one_episode and (min_return is not None or (first.one_episode and one is not first))
            for one in found.outcomes
        ):
            said.append(ONE_EPISODE)
        for one in found.outcomes:
            mean, _, high = one.against(first)
            if max_drop is not None and (high if one.has_interval(first) else mean) < -max_drop:
                said.append(
                    f"{one.variant.label} is worse than {first.variant.label} by "
                    f"{words.gap(one, first)}, which is more than {max_drop:g}."
                )
            if min_return is not None and one.mean < min_return:
                said.append(
                    f"{one.variant.label} earns {one.mean:.7g} on average, below {min_return:g}."
                )
        return said

    def doubts(self, max_drop: float) -> list[str]:
        """Where the gate passes, though a variant fails more or too few episodes were played."""
        first, *others = self.found.outcomes
        gaps = {one.variant.label: one.against(first) for one in others if one.has_interval(first)}
        unsure = [name for name, (_, low, high) in gaps.items() if low < -max_drop <= high]
        said = f"A fall of more than {max_drop:g} is neither shown nor ruled out"
        failing = [one.variant.label for one in others if words.fails_more(one, first)]
        more = f"The gate goes by return, but there are more failures with {some_of(failing)}."
        few = f"{said} for {some_of(unsure)}. More episodes would tell."
        return [few] * bool(unsure) + [more] * bool(failing)


ONE_EPISODE = (
    "The gate fails, as all seeds gave one and the same episode. Make reset(seed=…) vary it, or "
    "judge that one alone with --episodes 1."
)
