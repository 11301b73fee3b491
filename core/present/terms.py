"""What someone who has never used butfor needs in order to read a page or a report."""

from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.environments.domain import Domain
from butfor.core.steps import Scene

METHOD_LINES = {
    "resp-oc": "Responsibility: how often changing this cause changes the action. It counts for "
    "less when other things must change too.",
    "resp-uc": "Responsibility, by a stricter definition of what counts as a cause.",
    "shapley": "How much this cause adds to the chance of the action. Below 0, it speaks against.",
    "distributional": "How often changing this cause changes the choice, from any action to any "
    "other.",
}
"""By method, for a choice of action."""

_RUNS = {
    "Agent": "The program that chooses the actions.",
    "Step": "One decision: the agent looks, and acts. Steps count from 0.",
    "Episode, seed": "One run from start to end, and the number that fixes its start and its luck.",
    "Reward, return": "The points for one step, and their sum over an episode.",
}
_CAUSES = {
    "Cause": "Something that the agent sees, and whose change would change what it does. Labels "
    "give its rank, which tied causes share, and its score.",
    "“Had …, it would have …”": "A checked example: the agent was shown that change, and chose so.",
    "±, 95% interval": "The doubt that is left by trying only a sample.",
}
_SCORES = {
    "Compared with": "Where the changed values come from. Another choice gives other scores.",
    "Samples, exact": "How many random changes were tried. Exact means that all of them were.",
    "Stop": "A step with an explanation, a note or blame.",
}
_BLAME = {
    "Blame": "Playing an episode again with other actions, to find the decision that cost it.",
    "Rescue": "Another action that avoids the failure, when the agent then goes on with the same "
    "luck.",
    "Last chance": "The latest step at which a rescue was found.",
    "Why not": "What kept the agent from the better action. A cause's percentage is how often "
    "changing it makes the agent take that action.",
}


def terms(*, blame: bool, player: bool) -> dict[str, str]:
    """A line on each term. `player` is for a recording's page, and not an audit's report."""
    methods = {name: METHOD_LINES[method] for method, name in METHOD_NAMES.items()}
    return _RUNS | (_BLAME if blame else {}) | _CAUSES | methods | (_SCORES if player else {})


def agent_line(domain: Domain, scene: Scene) -> str:
    """Which thing in the picture is the agent, where that is known."""
    return f"The agent {domain.role(scene)}."
