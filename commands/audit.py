"""`butfor audit ENV --episodes N --seed S`, or `butfor audit FILE.butfor`"""

import argparse
import json
import math
import sys
from collections import deque
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from butfor.commands import arguments as shared
from butfor.commands import recorded
from butfor.commands.output import progress, say, say_report
from butfor.core.analysis.audit.api import auditor_for
from butfor.core.analysis.audit.auditor import Auditor, OutOfDate, Progress
from butfor.core.analysis.audit.findings import EFFORT, MAX_EPISODES, Audit
from butfor.core.attribution.wording import listed
from butfor.core.environments.failures import RULES
from butfor.core.errors import ButforError
from butfor.core.files import check_free, replacing
from butfor.core.present.sentences import counted, numbered
from butfor.core.recording.audit_saving import save_audit
from butfor.core.recording.format import SUFFIX
from butfor.core.recording.recorded_audit import stored_audit
from butfor.core.recording.recording import Recording

_OUTPUTS = (SUFFIX, ".json", ".html")
_EPISODES = 100
_AGAINST_OPTIONS = "normalize", "kind", "activation", "rescale", "trust"
_STOPPED = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_request(parser, also="a saved audit, to read it again")
    add = parser.add_argument
    text = f"how many to play (default: {_EPISODES})"
    add("--episodes", type=shared.whole(1, MAX_EPISODES), metavar="N", help=text)
    shared.add_seed(parser, default=None)
    add("--against", metavar="AGENT", help="compare with another agent, on the same seeds")
    text = f"how to open that agent: {', '.join(_AGAINST_OPTIONS)}; may be repeated"
    add("--against-option", action="append", default=[], metavar="KEY=VALUE", help=text)
    add("--fix", action="store_true", help="look for a rule that avoids failures, and test it")
    text = f"that of the diagnosis which comes first; 0 leaves it out (default: {EFFORT})"
    add("--effort", type=shared.not_negative, metavar="X", help=text)
    shared.add_jobs(parser)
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
        if arguments.json:
            say(json.dumps(found.to_dict()))
        else:
            say_report(replace(found, warnings=()).report())
        if output:
            _write(found, source, output, arguments.force)
    if found.doing and not reopening:
        return _STOPPED
    status = _status(found, arguments.max_failure_rate)
    if reopening and arguments.max_failure_rate is not None and not status:
        again = _replayed(Path(arguments.environment).expanduser(), found, arguments)
        return _status(again, arguments.max_failure_rate)
    return status


def _played(arguments: argparse.Namespace, path: Path | None) -> Audit:
    first = arguments.seed or 0
    seeds = range(first, first + (arguments.episodes or _EPISODES))
    request = shared.request_from(arguments)
    own = _against_options(arguments)
    against = arguments.against and request.agent.played_alike(arguments.against, **own)
    auditor = auditor_for(request, seeds, arguments.jobs, against, arguments.fix, arguments.effort)
    shared.warn(auditor.found.warnings)
    try:
        _show(auditor, save_audit(auditor, path, arguments.force) if path else auditor.run())
    except KeyboardInterrupt:
        where = f"at seed {waiting[0]}" if (waiting := auditor.waiting) else "before its end"
        print(f"butfor: The audit was stopped {where}.", file=sys.stderr)
        if not auditor.summaries:
            raise
        return auditor.so_far()
    finally:
        if auditor.reused:
            reused = f"Reused {counted(auditor.reused, 'episode')} from {path}"
            print(
                f"{reused}, as a replay of each showed the same agent and world.", file=sys.stderr
            )
    return auditor.found


def _against_options(arguments: argparse.Namespace) -> dict[str, Any]:
    typed = [option.partition("=")[::2] for option in arguments.against_option]
    own: dict[str, Any] = {key.strip().lower(): value.strip() for key, value in typed}
    recorded.refuse(
        ["against_option"] * bool(own and not arguments.against), "--against is missing"
    )
    for key, text in own.items():
        if key not in _AGAINST_OPTIONS or not text:
            keys = listed(_AGAINST_OPTIONS, "or")
            raise ButforError(f"--against-option takes KEY=VALUE, where KEY is {keys}.")
        if key in ("rescale", "trust"):
            if text.lower() not in ("true", "false"):
                raise ButforError(f"--against-option {key} is true or false, not {text}.")
            own[key] = text.lower() == "true"
        elif key == "normalize":
            own[key] = shared.normalize_from(argparse.Namespace(normalize=text))
        else:
            own[key] = text.lower()
    return own


def _show(auditor: Auditor, work: Progress) -> None:
    total, failed = len(auditor.seeds), 0
    with closing(work), progress() as show:
        for found in work:
            done, failed = len(auditor.summaries), len(found.failed) if found else failed
            played = f"{done:,} of {total:,} episodes played, {failed:,} failed"
            show(f"{auditor.found.doing or 'Finishing'}: {played}", done, total)


def _reopened(path: Path, arguments: argparse.Namespace) -> Audit:
    own = "episodes", "seed", "against", "against_option", "fix", "effort", "jobs"
    given = [
        name
        for name in own
        if getattr(arguments, name) not in (None, []) and getattr(arguments, name) is not False
    ]
    usable = () if arguments.max_failure_rate is None else (*recorded.AGENT_FLAGS, "jobs")
    unused = [name for name in (*given, *recorded.given_flags(arguments)) if name not in usable]
    recorded.refuse(
        unused, f"reopening {path} plays nothing. To add to it, repeat the command that made it"
    )
    with closing(Recording.open(path)) as recording:
        found = stored_audit(recording)
    if found is None:
        raise ButforError(f"{path} holds no audit. Make one with: butfor audit ENV -o FILE{SUFFIX}")
    stopped = f"This audit was stopped. To go on, repeat the command that made {path}."
    shared.warn([*found.warnings, *[stopped] * bool(found.doing)])
    return found


def _replayed(path: Path, found: Audit, arguments: argparse.Namespace) -> Audit:
    """The agent or the environment may have been edited since the audit was saved."""
    with closing(Recording.open(path)) as recording:
        try:
            setup = recorded.recorded_agent(recording, arguments)
        except ButforError as error:
            raise ButforError(f"A saved audit passes only if it replays. {error}") from error
    auditor = Auditor(setup, setup.request.spec.start(), found.seeds, arguments.jobs)
    try:
        summaries = list(auditor.check_replay(found.rows))
    except OutOfDate as error:
        raise ButforError(f"{path} is out of date: {error}. Audit the agent again.") from error
    auditor.check_failure_key(summaries)
    return replace(found, rows=tuple(summary.row for summary in summaries))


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
    cut = [row.seed for row in found.rows if row.cut_short]
    if len(found.rows) + len(found.lost) < found.planned and not cut:
        raise ButforError("--max-failure-rate needs all the episodes, and this audit was stopped.")
    if not found.knows_failure:
        raise ButforError(
            f"Nothing counts as a failure here, so --max-failure-rate needs --fails-when: {RULES}."
        )
    if found.one_episode:
        raise ButforError(
            f"All {len(found.rows):,} seeds gave one and the same episode, so there is no failure "
            "rate to check. Make reset(seed=…) vary the episode."
        )
    causes = [f"The gate fails on an error. {error.text}" for error in found.errors[:1]]
    if cut:
        causes.append(f"The gate fails, as butfor cut {numbered('seed', cut)} short of its end.")
    if found.failure_rate > most:
        failed = f"{len(found.failed):,} of {len(found.rows):,} episodes failed"
        causes.append(f"{failed}, which is more than {100 * most:g}%.")
    for cause in causes:
        print(f"butfor: {cause}", file=sys.stderr)
    return int(bool(causes))


def _rate(text: str) -> float:
    number, sign, rest = text.strip().partition("%")
    try:
        rate = float(number) / (100 if sign else 1)
    except ValueError:
        rate = math.nan
    if rest or not 0 <= rate <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not a share, such as 0.05 or 5%")
    return rate
