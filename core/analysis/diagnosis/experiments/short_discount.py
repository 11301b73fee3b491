"""Was the agent trained with a discount too short to see what its actions lead to?"""

from collections.abc import Iterator

from butfor.core.analysis.diagnosis import evidence
from butfor.core.analysis.diagnosis.findings import Finding
from butfor.core.analysis.diagnosis.lab import Lab
from butfor.core.analysis.diagnosis.learner import plain_pupil, plays_well, taught
from butfor.core.analysis.diagnosis.runs import NotChecked, gain, mean_return

KIND, QUESTION = "short-discount", "whether the discount is too short to see the prize"
_SHORT = 0.8


def look(lab: Lab) -> Iterator[Finding]:
    training = lab.setup.agent.training
    if not training or training.gamma is None:
        if lab.setup.agent.name in lab.setup.built_in_agents:
            return
        raise NotChecked("The agent does not say how it was trained.")
    if training.gamma > _SHORT or plays_well(lab, lab.agents_runs):
        return
    gamma, far = training.gamma, plain_pupil(lab)
    near = taught(lab, lessons=far.lessons, discount=gamma).runs
    more, learnt = gain(far.runs, near), mean_return(far.runs) - mean_return(lab.naive_runs)
    if more.clear and more.mean > 0.3 * learnt > 0 and gain(far.runs, lab.agents_runs).clear:
        good, bad = evidence.typical(far.runs, near)
        yield Finding(
            KIND,
            f"Its discount of {gamma:g} is too short to see what its actions lead to.",
            f"That looks about {1 / (1 - gamma):.2g} steps ahead. A quick learner earned {more} "
            f"less with it than with a long one, on the same {len(near)} seeds.",
            "Train again with a `gamma` of 0.95 or more.",
            ("gamma",),
            tuple(lab.seeds),
            evidence.side_by_side(
                bad.link("with the short discount"), good.link("with a long one")
            ),
            (evidence.earnings({"short discount": bad, "long discount": good}),),
            rank=45,
        )
