"""Does never finishing earn more than succeeding, by collecting one term again and again?"""

from collections.abc import Iterator

import numpy as np

from butfor.core.analysis.diagnosis import evidence
from butfor.core.analysis.diagnosis.findings import Finding, number_text
from butfor.core.analysis.diagnosis.lab import Lab
from butfor.core.analysis.diagnosis.runs import NotChecked, Run, success_rate
from butfor.core.analysis.diagnosis.search import searched

KIND, QUESTION = "stalling-pays", "whether never finishing pays better than succeeding"
_CLAIM = "Never finishing pays better than succeeding."


def look(lab: Lab) -> Iterator[Finding]:
    found = [best.runs for best in searched(lab)]
    pairs = [(b["time-out"], b["success"]) for b in found if "time-out" in b and "success" in b]
    if len(pairs) < 4:
        if lab.has_aim and found and not any("success" in best for best in found):
            raise NotChecked("No way to succeed was found, so stalling could not be set beside it.")
        return
    wins = [(stall, success) for stall, success in pairs if stall.total > success.total + 1e-9]
    if len(wins) < max(4, 0.4 * len(pairs)):
        return
    stalls, successes = zip(*wins, strict=True)
    gaps = evidence.differences(stalls, successes)
    pay, *_ = gaps
    if np.mean([_late_pay(stall, pay) for stall in stalls]) <= 0.1 * gaps[pay]:
        return  # It only saves a cost, which is for the experiment on dominant terms.
    stall, success = evidence.typical([run for run in stalls if _late_pay(run, pay) > 0], successes)
    proof = (
        f"On {len(wins)} of {len(pairs)} seeds, an episode that never finished earned more than "
        f"the promptest success, {evidence.typical_lead(wins)}. {lab.world.term(pay)} can be "
        f"collected again and again: {_lap(stall, pay)}."
    )
    runs = lab.agents_runs
    if runs:
        own = {run.seed: len(run) for run in runs}
        slowness = np.median(
            [own[run.seed] / len(run) for run in successes if run.seed in own] or 1
        )
        if success_rate(runs) > 0.8 and slowness < 2 and lab.excuse(KIND, _CLAIM, proof):
            return
        late = sum(lab.ending(run) == "time-out" for run in runs)
        proof += f" The agent runs out of time in {late} of {len(runs)} episodes." * bool(late)
    most = max(stall.total - success.total for stall, success in wins)
    yield Finding(
        KIND,
        _CLAIM,
        proof,
        f"Pay `{pay}` only once or only for net progress, so that a lap earns nothing. Or pay at "
        f"least {number_text(most)} more for success.",
        evidence.blamed(lab, pay),
        tuple(run.seed for run in stalls),
        evidence.side_by_side(
            stall.link("the lap that pays", len(stall) // 2), success.link("the promptest success")
        ),
        (evidence.earnings({"never finishing": stall, "success": success}),),
        evidence.by_term({"Never finishing": stalls, "Success": successes}),
        rank=51,
    )


def _late_pay(run: Run, term: str) -> float:
    return sum(paid.get(term, 0.0) for paid in run.paid[len(run) // 2 :])


def _lap(run: Run, term: str) -> str:
    """The shortest round of actions that the second half of the run repeats, and its pay."""
    late = run.actions[len(run) // 2 :]
    rate = _late_pay(run, term) / len(late)
    for steps in range(2, len(late) // 3):
        if late[steps:] == late[:-steps] and len(set(late)) > 1:
            return f"with seed {run.seed}, a lap of {steps} steps pays {number_text(rate * steps)}"
    return f"with seed {run.seed}, it still pays {number_text(rate)} a step in the second half"
