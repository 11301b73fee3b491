"""An audit as a page: its report, with pictures of its typical failures and its table."""

from dataclasses import replace
from pathlib import Path

from butfor.core.analysis.audit.charts import audit_report
from butfor.core.analysis.audit.findings import Audit
from butfor.core.analysis.audit.table import Column, columns
from butfor.core.errors import ButforError
from butfor.core.present import report_html
from butfor.core.present.privacy import base_name
from butfor.core.present.reports import Link, Part, Section, Table, Text
from butfor.core.present.terms import terms
from butfor.core.recording.recorded_audit import stored_audit
from butfor.core.recording.recording import Recording
from butfor.gui.export.illustrations import from_recording


def write_report(
    recording: Recording, path: Path, overwrite: bool, found: Audit | None = None
) -> None:
    """Of the recording's own audit, unless another is given."""
    found, header = found or stored_audit(recording), recording.header
    if found is None or not (found.sections or found.diagnosis):
        raise ButforError(f"{recording.path} holds no audited episode, so there is no report.")
    recording.check_not_own(path)

    def illustrated(part: Part) -> list[Part]:
        if isinstance(part, Link) and part.pictured:
            return [part, *from_recording(recording, part, ranking(found))]
        return [part]

    report = audit_report(found, header.domain).changed(illustrated)
    words = terms(blame=bool(found.groups), player=False)
    meanings = tuple(Text(f"{term}: {line}", "faint") for term, line in words.items())
    last = (
        Section("Episodes", (_table(found, columns(header.domain, found.against)),)),
        Section("What the words mean", meanings, folded=True),
    )
    about = f"{base_name(header.environment)} · {report.about}"
    report = replace(report, about=about, sections=report.sections + last * bool(found.rows))
    report_html.write_report(report, path, overwrite, header.spec)


def ranking(found: Audit) -> list[str]:
    """The features' names, with those first that mattered most at the last chances."""
    if (attention := found.attention) is None:
        return []
    return list(attention.means(attention.last_chances or attention.overall))


def _table(found: Audit, shown: list[Column]) -> Table:
    return Table(
        tuple(one.title for one in shown),
        tuple(tuple(one.text(row) for one in shown) for row in found.rows),
        meanings=tuple(one.meaning for one in shown),
        failed=tuple(place for place, row in enumerate(found.rows) if row.failure),
    )
