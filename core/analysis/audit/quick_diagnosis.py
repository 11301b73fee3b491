"""The diagnosis, as an audit leads with it."""

from dataclasses import replace
from typing import Any

from butfor.core.analysis.diagnosis.findings import Diagnosis
from butfor.core.environments.spec import EnvSpec
from butfor.core.present.privacy import public
from butfor.core.present.report_data import as_data
from butfor.core.present.reports import Section, Text
from butfor.core.present.sentences import counted

_INCONCLUSIVE = (
    "A quick look at the reward and the set-up found no mistake, and rules none out. Run "
    "`butfor check`."
)


def diagnosis_fields(found: Diagnosis, spec: EnvSpec, quick: bool = True) -> dict[str, Any]:
    """An `Audit`'s fields for it. How the agent does is left out, as the audit says that better."""
    brief = replace(found, symptoms=(), checked=(), understood=(), warnings=())
    whole = replace(brief if quick else found, scores=(), reward_terms={}, notes=(), not_checked=())
    report, verdict = whole.report(), replace(found, symptoms=whole.symptoms).verdict
    said = [_INCONCLUSIVE if quick else verdict]
    if found.findings:
        left = len(found.not_checked)
        said = [f"{counted(left, 'other experiment')} could not be run."] * bool(left)
        said += ["That was a quick diagnosis. `butfor check` makes a fuller one."] * quick
    details: tuple[Text | Section, ...] = (
        *(Text(f"Not checked, {one.kind}: {one.reason}") for one in found.not_checked),
        *(replace(one, folded=False) for one in report.sections if one.folded),
    )
    sections = (
        *(one for one in report.sections if one.title and not one.folded),
        Section("", tuple(map(Text, said))),
        Section("What was checked, and what was not", details, folded=True),
    )
    report = replace(report, sections=tuple(one for one in sections if one.parts))
    kept = "verdict", "findings", "symptoms", "not_checked", "checked", "steps"
    facts = {key: value for key, value in found.to_dict().items() if key in kept}
    return public({"diagnosis": as_data(report), "diagnosis_json": facts}, spec)
