"""`butfor audit ENV --episodes N --seed S`, or `butfor audit FILE.butfor`"""

import argparse
import json
import math
import sys
from collections import deque
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from butfor.commands import arguments as shared
from butfor.commands.evaluate import add_jobs
from butfor.commands.output import say
from butfor.core.analysis.audit.api import auditor_for
from butfor.core.analysis.audit.auditor import Auditor, Progress
from butfor.core.analysis.audit.findings import MAX_EPISODES, Audit
from butfor.core.environments.failures import RULES
from butfor.core.errors import ButforError
from butfor.core.recording.audit_saving import save_audit
from butfor.core.recording.format import SUFFIX, check_free, replacing
from butfor.core.recording.recorded_audit import stored_audit
from butfor.core.recording.recording import Recording

_OUTPUTS = (SUFFIX, ".json", ".html")
_EPISODES = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_request(parser, also="a saved audit, to read it again")
    add = parser.add_argument
    text = f"how many to play (default: {_EPISODES})"
    add("--episodes", type=shared.whole(1, MAX_EPISODES), metavar="N", help=text)
    shared.add_seed(parser, default=None)
    add("--against", metavar="AGENT", help="compare with another agent, on the same seeds")
    add("--fix", action="store_true", help="look for a rule that avoids failures, and test it")
    add_jobs(parser)
    shared.add_json(parser)
    text = "exit with status 1 if a greater share of episodes fails, such as 0.05 or 5%%"
    add("--max-failure-rate", type=_rate, metavar="RATE", help=text)
    text = (
        f"save a report (.html), the JSON (.json), or a recording ({SUFFIX}), "
        "with which the same command goes on after a stop"
    )
    add("-o", "--output", type=Path, metavar="OUT", help=text)
    add("--force", action="store_true", help="replace the file if it exists")


def run(arguments: argparse.Namespace) -> int:
    output, reopening = arguments.output, arguments.environment.lower().endswith(SUFFIX)
    kind = output.suffix.lower() if output else ""
    if output and kind not in _OUTPUTS:
        raise ButforError(f"{output} must end in {', '.join(_OUTPUTS[:-1])} or {_OUTPUTS[-1]}.")
    if output:
        check_free(output, arguments.force or (kind == SUFFIX and not reopening))
    with ExitStack() as opened:
        source = Path(arguments.environment).expanduser() if reopening else None
        if source:
            found = _reopened(source, arguments)
        else:
            source = output if kind == SUFFIX else None
            if kind == ".html":  # The report takes its pictures from a recording.
                source = Path(opened.enter_context(TemporaryDirectory())) / f"audit{SUFFIX}"
            found = _played(arguments, source)
        say(json.dumps(found.to_dict()) if arguments.json else found.text())
        if output:
            _write(found, source, output, arguments.force)
    return _status(found, arguments.max_failure_rate)


def _played(arguments: argparse.Namespace, path: Path | None) -> Audit:
    first = arguments.seed or 0
    seeds = range(first, first + (arguments.episodes or _EPISODES))
    request = shared.request_from(arguments)
    against = arguments.against and request.agent.played_alike(arguments.against)
    auditor = auditor_for(request, seeds, arguments.jobs, against, arguments.fix)
    shared.warn(auditor.found.warnings)
    _show(auditor, save_audit(auditor, path, arguments.force) if path else auditor.run())
    return auditor.found


def _show(auditor: Auditor, work: Progress) -> None:
    layout = "{desc}: {n:,} of {total:,} episodes{postfix} [{elapsed}]"
    bar = tqdm(total=len(auditor.seeds), bar_format=layout, leave=False, disable=None, miniters=0)
    with closing(work), bar:
        for found in work:
            if found and found.doing:
                bar.set_description_str(found.doing, refresh=False)
                bar.set_postfix_str(f"{len(found.failed):,} failed", refresh=False)
            bar.update(len(auditor.reports) - bar.n)


def _reopened(path: Path, arguments: argparse.Namespace) -> Audit:
    fresh = ("episodes", "seed", "against", "agent")
    given = [name for name in fresh if getattr(arguments, name) is not None]
    given += [name.replace("_", "-") for name in ("fix", "fails_when") if getattr(arguments, name)]
    if given:
        raise ButforError(
            f"Reopening {path} plays nothing, so --{given[0]} does not apply. To add to it, repeat "
            "the command that made it."
        )
    with closing(Recording.open(path)) as recording:
        found = stored_audit(recording)
    if found is None:
        raise ButforError(f"{path} holds no audit. Make one with: butfor audit ENV -o FILE{SUFFIX}")
    stopped = f"This audit was stopped. To go on, repeat the command that made {path}."
    shared.warn([*found.warnings, *[stopped] * bool(found.doing)])
    return found


def _write(found: Audit, source: Path | None, output: Path, overwrite: bool) -> None:
    if output.suffix.lower() == ".json":
        with replacing(output, overwrite) as partial:
            partial.write_text(json.dumps(found.to_dict()), encoding="utf-8")
    elif source and source is not output:
        with closing(Recording.open(source)) as recording:
            if output.suffix.lower() == SUFFIX:
                deque(recording.copy(output, range(recording.first, recording.end), overwrite), 0)
            else:
                from butfor.gui.export.report import write_report  # It loads Qt.

                write_report(recording, output, overwrite)
    print(f"Wrote {output}.", file=sys.stderr)


def _status(found: Audit, most: float | None) -> int:
    """A check that could not be made is an error, so that it never passes for a success."""
    if most is None:
        return 0
    if len(found.rows) < found.planned:
        raise ButforError("--max-failure-rate needs all the episodes, and this audit was stopped.")
    if not found.knows_failure:
        raise ButforError(
            f"Nothing counts as a failure here, so --max-failure-rate needs --fails-when: {RULES}."
        )
    if found.failure_rate <= most:
        return 0
    failed = f"{len(found.failed):,} of {len(found.rows):,} episodes failed"
    print(f"butfor: {failed}, which is more than {100 * most:g}%.", file=sys.stderr)
    return 1


def _rate(text: str) -> float:
    number, sign, rest = text.strip().partition("%")
    try:
        rate = float(number) / (100 if sign else 1)
    except ValueError:
        rate = math.nan
    if rest or not 0 <= rate <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not a share, such as 0.05 or 5%")
    return rate
