"""For each of some seeds, searches for the best episode that ends in each way."""

from dataclasses import dataclass, field

import numpy as np

from butfor.core.analysis.diagnosis.evidence import differences
from butfor.core.analysis.diagnosis.lab import Lab, Policy, following, shared, the_agent
from butfor.core.analysis.diagnosis.learner import explored, plain_pupil, taught, without
from butfor.core.analysis.diagnosis.runs import Ending, NotChecked, Run, success_rate

_FEWEST_SEEDS, _SHARE = 6, 0.15


@dataclass
class Best:
    """One seed's best runs. Only the promptest success counts, or it could stall first too."""

    runs: dict[Ending, Run] = field(default_factory=dict)
    failures: list[Run] = field(default_factory=list)
    richest_success: Run | None = None

    def offer(self, run: Run, ending: Ending) -> None:
        known = self.runs.get(ending)
        if ending == "success":
            if not self.richest_success or run.total > self.richest_success.total:
                self.richest_success = run
            if not known or (len(run), -run.total) < (len(known), -known.total):
                self.runs[ending] = run
        elif ending != "broken" and (not known or run.total > known.total):
            self.runs[ending] = run
        if ending == "failure":
            self.failures.append(run)


def ending_of(lab: Lab, run: Run) -> Ending:
    """An ending with no name is a failure if things were getting worse on the way to it."""
    ending = lab.ending(run)
    return "failure" if ending == "unknown" and _unnamed_endings_are_bad(lab) else ending


@shared
def _unnamed_endings_are_bad(lab: Lab) -> bool:
    runs = [run for run in lab.random_runs + lab.best_constant if lab.ending(run) == "unknown"]
    worse = [run.rewards[-1] < np.median(run.rewards) for run in runs]
    return len(runs) >= len(lab.seeds) / 2 and bool(np.mean(worse) > 0.8)


@shared
def searched(lab: Lab) -> list[Best]:
    """Empty if nothing can end an episode early."""
    lab.require(_FEWEST_SEEDS * 8)
    constants = [run for runs in lab.constant_runs for run in runs]
    tried = [*lab.agents_runs, *lab.random_runs, *constants]
    guides: list[Policy] = [the_agent] * lab.has_agent
    try:
        tried += explored(lab)
        if any(lab.ending(run) != "time-out" for run in tried):
            guides += [plain_pupil(lab).policy, *_finishers(lab)]
    except NotChecked:
        pass  # the search then has only the agent and chance to go by
    if all(lab.ending(run) in ("time-out", "broken") for run in tried):
        return []
    count = int(np.clip(_SHARE * lab.budget / (50 * lab.usual_steps), 14, 30))
    seeds, found = range(lab.first_seed, lab.first_seed + count), list[Best]()
    until = lab.steps + max(_SHARE * lab.budget, 0.6 * lab.budget * (len(guides) < 2))
    for seed in seeds:
        if lab.steps > until and len(found) >= _FEWEST_SEEDS:
            break
        found.append(_search(lab, seed, guides, (until - lab.steps) / (seeds.stop - seed)))
    return found


def _finishers(lab: Lab) -> list[Policy]:
    """If neither the agent nor the learner succeeds, a learner that is paid mainly for success."""
    pupil = plain_pupil(lab)
    if not lab.has_aim or success_rate(pupil.runs) > 0.6:
        return []
    wins = [run for run in pupil.lessons if run.succeeded]
    if not wins:
        return []
    rest = without(next(iter(differences(pupil.runs, wins))))
    prize = max(1e-6, float(np.median([np.abs(rest(run)).sum() for run in wins])))

    def aim(run: Run) -> list[float]:
        pay = list(rest(run))
        pay[-1] += prize * (run.succeeded - 0.3 * (lab.ending(run) == "failure"))
        return pay

    return [taught(lab, aim, pupil.lessons).policy]


def _search(lab: Lab, seed: int, guides: list[Policy], steps: float) -> Best:
    best, until = Best(), lab.steps + steps
    for policy in (*guides, *(following([action]) for action in lab.menu[:9])):
        run = lab.play(seed, policy)
        best.offer(run, ending_of(lab, run))
    spent = dict.fromkeys(("success", "failure", "time-out"), 0)
    while lab.steps < until:
        wanted = min(spent, key=spent.__getitem__)
        run = lab.play(seed, _changed(lab, best.runs.get(wanted), wanted, guides))  # type: ignore[call-overload]
        best.offer(run, ending_of(lab, run))
        spent[wanted] += len(run) + 1
    return best


def _changed(lab: Lab, run: Run | None, wanted: str, guides: list[Policy]) -> Policy:
    """A plan near that of the best run so far."""
    random = lab.random
    guide = guides[random.integers(len(guides))] if guides else lab.wandering(6)
    if run is None:
        return lab.wandering(3, guide, 0.25) if wanted == "success" else lab.wandering(6)
    plan, cut, length = run.actions, int(len(run) * random.random() ** 2), random.geometric(0.3)
    held, way = [lab.any_action()] * length, random.integers(4)
    if way == 0:
        return following(plan[:cut] + held + plan[cut + length :], guide)
    if way == 1:
        shorter = plan[:cut] + plan[cut + length :]
        other = random.integers(len(plan))  # a second cut can take out the way back as well
        return following(shorter[:other] + shorter[other + length * random.integers(2) :], guide)
    if wanted == "success":
        return following(plan[:cut] + held, guide)
    if wanted == "failure":
        return following(plan[:cut] + held, None if way == 2 else lab.wandering(6))
    lap = held + [lab.any_action()] * length if way == 2 else plan[cut : cut + 2 * length]
    return lambda now: plan[len(now)] if len(now) < cut else lap[(len(now) - cut) % len(lap)]
