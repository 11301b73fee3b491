"""Measures `butfor check` as a detector of planted mistakes.

    python detection.py [--worlds 'seen_*'] [--no-agent] [--verbose] [NAME ...]

A case counts as found if the first finding is of the planted kind. Any finding on a sound set-up is
a false one.
"""

import argparse
import re
import time
from collections import defaultdict

from case import Case
from training import load_cases, train

import butfor


def blames_the_right_thing(case: Case, names: tuple[str, ...]) -> bool:
    words = {word for name in names for word in (name, *re.findall(r"\w+", name))}
    return bool(words & set(case.names))


def main() -> None:
    parser = argparse.ArgumentParser(description="Check each case, and count what is found.")
    parser.add_argument("names", nargs="*", help="only the cases whose names hold one of these")
    parser.add_argument("--worlds", default="*seen_*", help="only the files that match this")
    parser.add_argument("--no-agent", action="store_true", help="check the environments alone")
    parser.add_argument("--verbose", action="store_true", help="print each whole diagnosis")
    arguments = parser.parse_args()
    results = defaultdict(list)
    for case in load_cases(arguments.worlds):
        if arguments.names and not any(part in case.name for part in arguments.names):
            continue
        agent = None if arguments.no_agent else train(case)
        began = time.process_time()
        try:
            found = butfor.check(agent, case.env)
        except butfor.ButforError as error:
            found, findings, kinds = error, (), ["refused"]
        else:
            findings, kinds = found.findings, [one.kind for one in found.findings]
        right = kinds[:1] == [case.kind] if case.kind else not kinds
        named = right and bool(case.kind) and blames_the_right_thing(case, findings[0].names)
        results[case.kind or "sound"].append((right, named, case.kind in kinds))
        mark = ("ok" if named or not case.kind else "ok, name?") if right else "WRONG"
        seconds = time.process_time() - began
        print(
            f"{case.name:34} {case.kind or 'sound':16} {mark:10} {seconds:3.0f} s",
            *kinds,
            flush=True,
        )
        if arguments.verbose:
            print(found, end="\n\n", flush=True)
    print(f"\n{'kind':16} cases  right  and named  found at all")
    for kind, rows in results.items():
        right, named, anywhere = map(sum, zip(*rows, strict=True))
        print(
            f"{kind:16} {len(rows):5} {right:6}" + f" {named:10} {anywhere:13}" * (kind != "sound")
        )


if __name__ == "__main__":
    main()
