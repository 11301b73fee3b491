"""`butfor check ENV [--agent AGENT]`"""

import argparse
import json
import sys
from contextlib import closing
from pathlib import Path

from butfor.commands import arguments as shared
from butfor.commands.output import say, say_report
from butfor.core.analysis.diagnosis.api import checked_effort
from butfor.core.analysis.diagnosis.diagnosing import diagnose
from butfor.core.errors import ButforError
from butfor.core.files import check_free
from butfor.core.present.privacy import public
from butfor.core.present.report_html import write_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_request(parser)
    add = parser.add_argument
    text = "how many of the agent's to play (default: 30, or more where they are short)"
    add("--episodes", type=shared.whole(2, 100_000), metavar="N", help=text)
    text = "multiply the steps that the experiments may play (default: 1)"
    add("--effort", type=shared.not_negative, default=1.0, metavar="X", help=text)
    add("--strict", action="store_true", help="exit with 1 on a finding, an error or a hang")
    add("-o", "--output", type=Path, metavar="OUT.html", help="also save it as a page")
    add("--force", action="store_true", help="replace the page if it exists")
    shared.add_seed(parser)
    shared.add_jobs(parser)
    shared.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    if page := arguments.output:
        if page.suffix.lower() not in (".html", ".htm"):
            raise ButforError(f"A check is saved as a page, so {page.name} must end in .html.")
        check_free(page, arguments.force)
    request, effort = shared.request_from(arguments), checked_effort(arguments.effort)
    told = set[str]()
    with closing(
        diagnose(request, effort, arguments.seed, arguments.episodes, arguments.jobs)
    ) as run:
        for found in filter(None, run):
            for title in (one.title for one in found.findings if found.doing):
                if title not in told:
                    told.add(title)
                    print(f"butfor: found so far: {title}", file=sys.stderr, flush=True)
    if arguments.json:
        say(json.dumps(public(found.to_dict(), request.spec)))
    else:
        say_report(found.report())
    if page:
        write_report(found.report(), page, arguments.force, request.spec)
    return int(arguments.strict and bool(found.findings or found.broke_down))
