"""`butfor export FILE -o OUT`"""

import argparse
import re
from contextlib import closing
from functools import cache
from pathlib import Path

from butfor.commands import recorded
from butfor.commands.arguments import add_width, warn, whole
from butfor.commands.output import progress, say
from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.errors import ButforError
from butfor.core.present.answers import View
from butfor.core.recording.pacing import HOLDS
from butfor.core.recording.recorded_agent import may_be_built_in
from butfor.core.recording.recorded_audit import stored_audit
from butfor.core.recording.recording import Recording
from butfor.core.recording.selection import select
from butfor.gui.export import EXPORT_FORMATS, VIDEO_FORMATS, export
from butfor.gui.export.figure import (
    FIGURE_FORMATS,
    KINDS,
    MAPS,
    OF_A_STEP,
    OF_AN_AUDIT,
    OWN_CHOICE,
    USUAL_WIDTH,
    Wanted,
)
from butfor.resources import demos

_FIGURE_FLAGS = {
    **dict.fromkeys(["figure", "plot", "width"], KINDS),
    "only": (*MAPS, *OF_AN_AUDIT),
    "what_if": OF_A_STEP,
    "branch": ("step", "futures"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help=f"a recording, or a demo: {', '.join(demos())}")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help=" ".join(EXPORT_FORMATS))
    add("--episode", type=whole(0), metavar="E", help="only this one, counted from 0")
    either = parser.add_mutually_exclusive_group().add_argument
    within = "counted from 0, within --episode or else the file"
    either("--steps", type=_span, metavar="A-B", help=f"only these, both included; {within}")
    either("--step", type=whole(0), metavar="K", help="only this one")
    add("--method", "--by", type=str.lower, choices=METHOD_NAMES, help="the method to rank by")
    add("--top", type=whole(1, 100), metavar="K", help="causes to draw")
    text = "where a video stops: on notes, also on key moments, or on all that is explained"
    add("--hold", type=str.lower, choices=HOLDS, help=f"{text} (the default)")
    add("--force", action="store_true", help="replace the output if it exists")

    group = parser.add_argument_group(f"figures ({' '.join(FIGURE_FORMATS)})")
    add, either = group.add_argument, group.add_mutually_exclusive_group().add_argument
    text = f"{', '.join(KINDS)}; the last three are an audit's"
    either("--figure", type=str.lower, choices=KINDS, metavar="KIND", help=text)
    either("--plot", action="store_true", help="the same as --figure convergence")
    add_width(add)
    add("--only", metavar="WORDS", help="of several charts or maps, that with these in its title")
    text = "edit the step first; may be repeated"
    add("--what-if", action="append", default=[], metavar="NAME=VALUE", help=text)
    text = f'play this beside what happened; "{OWN_CHOICE}" lets the agent choose after an edit'
    add("--branch", metavar="ACTION", help=text)
    text = "the recorded agent, if it is not built in: for maps, causes, edits and branches"
    add("--agent", metavar="NAME_OR_FILE", help=text)
    add("--normalize", metavar="FILE", help='its VecNormalize statistics, or "none"')
    add("--trust", action="store_true", help="use the modules and options that a recording names")
    for flag in ("--env-option", "--reset-option", "--wrapper"):
        text = "as it was given when recording, if it holds a secret"
        add(flag, action="append", default=[], metavar="TEXT", help=text)


def run(arguments: argparse.Namespace) -> None:
    path, output, force = Path(arguments.file), arguments.output, arguments.force
    if not path.is_file():
        path = demos().get(arguments.file.lower(), path)
    kind = "convergence" if arguments.plot else arguments.figure or "step"
    _check_flags(arguments, kind)
    span = arguments.steps if arguments.step is None else (arguments.step, arguments.step)
    view = View(arguments.method or View.method, arguments.top or View.top_k)
    with closing(Recording.open(path)) as recording:
        warn(recording.header.warnings)
        agent = cache(lambda: recorded.recorded_agent(recording, arguments))
        if recorded.names_agent(arguments):
            agent()
        whole_page = output.suffix.lower() == ".html" and not span and arguments.episode is None
        if whole_page and stored_audit(recording):
            from butfor.gui.export.report import write_report  # It loads Qt.

            unused = ["method"] * bool(arguments.method) + ["top"] * bool(arguments.top)
            recorded.refuse(unused, "an audit's report has every method. For steps, add --episode")
            write_report(recording, output, force)
            say(f"Wrote {output}, the audit's report. For a page of steps, add --episode E.")
            return
        numbers = select(recording, arguments.episode, span)
        if arguments.method and kind not in OF_AN_AUDIT:
            _check_computed(recording, numbers, arguments.method)
        at_hand = arguments.agent or may_be_built_in(recording.header)
        figure = Wanted(
            kind,
            arguments.width or USUAL_WIDTH,
            arguments.only or "",
            tuple(arguments.what_if),
            arguments.branch or "",
            agent if at_hand else None,
        )
        holds = arguments.hold or "explained"
        work = export(recording, output, numbers, view, force, holds=holds, figure=figure)
        with closing(work), progress() as show:
            for share in work:
                show(f"{share:.0%} is written", share, 1)
    say(f"Wrote {output}.")


def _check_flags(arguments: argparse.Namespace, kind: str) -> None:
    """Refuse a flag that would do nothing."""
    output, suffix = arguments.output, arguments.output.suffix.lower()
    if arguments.hold and suffix not in VIDEO_FORMATS:
        raise ButforError(f"--hold is for a video, and {output} does not end in .mp4 or .gif.")
    of_steps = [name for name in ("episode", "steps", "step") if vars(arguments)[name] is not None]
    recorded.refuse(of_steps * (kind in OF_AN_AUDIT), "an audit's chart is of all its episodes")
    for name, kinds in _FIGURE_FLAGS.items():
        flag = f"--{name.replace('_', '-')}"
        if getattr(arguments, name) and suffix not in FIGURE_FORMATS:
            raise ButforError(f"{flag} is for a figure. End {output} in .pdf, .png or .svg.")
        if getattr(arguments, name) and kind not in kinds:
            raise ButforError(f"{flag} is for --figure {', '.join(kinds)}; not {kind}.")


def _check_computed(recording: Recording, numbers: range, method: str) -> None:
    explained = recording.explained.intersection(numbers)
    explanation = recording.explanation(min(explained)) if explained else None
    if explanation and method not in explanation.result.scores:
        held = ", ".join(explanation.result.scores)
        raise ButforError(f"{recording.path} was not explained by {method}. Use one of: {held}.")


def _span(text: str) -> tuple[int, int | None]:
    ends = re.fullmatch(r"([0-9]{1,9})\s*(?:-|–|:|\.\.)\s*([0-9]{0,9})", text.strip())
    if not ends or (ends[2] and int(ends[2]) < int(ends[1])):
        raise argparse.ArgumentTypeError(f"{text} is not a span of steps, such as 3-12 or 3-")
    return int(ends[1]), int(ends[2]) if ends[2] else None
