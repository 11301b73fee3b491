"""What someone who has never used butfor needs in order to read a page or a report."""

import io
import re

from PIL import Image

from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.environments.domain import Domain
from butfor.core.families.highway.domain import OWN_CAR
from butfor.core.steps import Scene

_CAR_COLOURS = {"green": (50, 200, 0), "yellow": (200, 200, 0)}
_ROLES = {
    "taxi": "drives the taxi",
    "blackjack": "is the player, against the dealer",
    "CartPole": "pushes the cart, to keep the pole upright",
    "MountainCar": "drives the car, to reach the flag",
    "Pendulum": "turns the pendulum, to hold it upright",
    "Acrobot": "twists the joint between the two links, to swing the tip above the line",
    "LunarLander": "fires the lander's engines, to land between the flags",
    "BipedalWalker": "moves the walker's hips and knees",
    "Hopper": "moves the hopper's joints",
    "Grid": "is the figure that walks on the grid",
    "pong": "moves the paddle on the right",
    "minigrid": "is the red triangle",
}
_ADVICE = re.compile(r" ?(Search thoroughly to|To say what does, use) [^.]*\.")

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
    "give its rank (= is a tie) and its score.",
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
    domain = getattr(domain, "inner", domain)
    if domain.kind == "road sensors" or any(region.name == OWN_CAR for region in scene.regions):
        greyed = " It cannot see the greyed ones." * (not all(r.features for r in scene.regions))
        return f"The agent drives {_own_car(scene)}.{greyed}"
    names = [domain.kind, domain.classic.name if domain.classic else ""]
    names += [picture.players for picture in getattr(domain, "pictures", ())]
    role = next(filter(None, map(_ROLES.get, names)), "")
    return f"The agent {role or f'is the program that chooses each action in {domain.title}'}."


def _own_car(scene: Scene) -> str:
    """highway-env paints it by its kind of action, which a recording does not hold."""
    if scene.picture:
        image = Image.open(io.BytesIO(scene.picture)).convert("RGB")
        shown = {colour for _, colour in image.getcolors(image.width * image.height) or ()}
        for name, colour in _CAR_COLOURS.items():
            if colour in shown:
                return f"the {name} car (“{OWN_CAR}”)"
    return f"the car called “{OWN_CAR}”"


def without_advice(text: str) -> str:
    """Leave out what only someone with butfor and the agent could do."""
    return _ADVICE.sub("", text)
