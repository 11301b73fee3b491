"""The diagnosis, as an audit leads with it."""

from dataclasses import replace
from typing import Any

from butfor.core.analysis.diagnosis.findings import Diagnosis
from butfor.core.environments.spec import EnvSpec
from butfor.core.present.privacy import public
from butfor.core.present.report_data import as_data
from butfor.core.present.reports import Section, Text


def diagnosis_fields(found: Diagnosis, spec: EnvSpec, quick: bool = True) -> dict[str, Any]:
    """An `Audit`'s fields for it. How the agent does is left out, as the audit says that better."""
    causes = Diagnosis(found.environment, found.agent, found.findings).report()
    sections = causes.sections if found.findings else ()
    verdict = replace(found, symptoms=()).verdict
    said = [] if found.findings else [f"{verdict} They looked at the reward and the set-up."]
    said += [f"Not checked, {one.kind}: {one.reason}" for one in found.not_checked]
    said += ["That was a quick diagnosis. `butfor check` makes a fuller one."] * quick
    rest = Section("" if found.findings else "Diagnosis", tuple(map(Text, said)))
    report = replace(causes, sections=(*sections, rest), doing=found.doing)
    kept = "verdict", "findings", "symptoms", "not_checked", "checked", "steps"
    facts = {key: value for key, value in found.to_dict().items() if key in kept}
    return public({"diagnosis": as_data(report), "diagnosis_json": facts}, spec)
