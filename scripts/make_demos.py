"""Rebuilds the bundled demos and the README's animation: `python scripts/make_demos.py [NAME...]`.

Each demo is the first seed whose episode meets its criteria. Its captions are filled in from that
episode's steps and explanations, and whatever else a caption claims is one of the criteria.
"""

import argparse
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir, closing
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from butfor.core.analysis.audit.api import auditor_for
from butfor.core.analysis.blame.findings import Blame
from butfor.core.analysis.blame.investigation import Investigation
from butfor.core.attribution.wording import listed
from butfor.core.environments.domain import Domain
from butfor.core.environments.spec import EnvSpec
from butfor.core.explain.questions import Budget, Question
from butfor.core.families import blackjack
from butfor.core.families.highway.domain import HighwayDomain
from butfor.core.families.highway.words import LANE_WIDTH
from butfor.core.families.taxi import rules as taxi
from butfor.core.present.answers import Answer, View
from butfor.core.present.scores import percent, score_text
from butfor.core.recording.audit_saving import save_audit
from butfor.core.recording.header import Header, Note
from butfor.core.recording.recorded_blame import store_findings
from butfor.core.recording.recorder import repeatable_explanation
from butfor.core.recording.recording import Recording
from butfor.core.rollout.playing import FRAMES_A_SECOND, play
from butfor.core.rollout.request import Request
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.setup import Setup, prepare
from butfor.core.steps import Step
from butfor.gui.export import export
from butfor.resources import CAMERA, FOLDER

SEEDS = range(2000)
AUDITED = range(40)
BUDGET = Budget(samples=16_384)
ROOT = Path(__file__).resolve().parents[1]
ANIMATION = ROOT / "docs" / "pictures" / "demo.gif"

Steps = Sequence[Step]
Answers = Callable[[int], Answer]
"""Explains a step. Those that a story asks about are the ones that its demo stops at."""
Blamer = Callable[[], Blame]
"""Finds the episode's blame. If a story asks for it, its demo holds it."""
Story = Callable[[Setup, Steps, Answers, Blamer], Iterator[Note]]


class Unsuitable(Exception):
    """The episode does not meet a story's criteria."""


def require(criterion: object) -> None:
    if not criterion:
        raise Unsuitable


def caption(number: int, text: str) -> Note:
    return Note(number, number, text[0].upper() + text[1:])


def score(answer: Answer, method: str, player: int) -> str:
    return score_text(answer.result.scores[method][player], signed=method == "shapley")


def blackjack_story(setup: Setup, steps: Steps, answer_to: Answers, _: Blamer) -> Iterator[Note]:
    """A won hand of three decisions, in the first of which the methods differ over the sum."""
    first, last, total = steps[0], steps[-1], blackjack.SUM
    require(len(steps) == 3 and last.reward > 0 and last.action == blackjack.STICK)
    require(first.state[blackjack.ACE] and not steps[1].state[blackjack.ACE])
    answer = answer_to(0)
    scores = answer.result.scores
    require(scores["resp-oc"][total] > 0.05 and scores["shapley"][total] < -0.1)
    states = np.array(list(product(*(feature.values for feature in setup.domain.features))))
    hits = setup.agent.scores(states).argmax(axis=1) == blackjack.HIT
    same = states == first.state
    sticks_from = states[same[:, 1:].all(axis=1) & ~hits, total].min()
    held = f"{first.state[total]:g}"
    yield caption(
        0,
        "The methods disagree about the sum. MeanRESP counts it as a cause "
        f"({score(answer, 'resp-oc', total)}): with {sticks_from:g} or more, "
        "this hand would stick.",
    )
    yield caption(
        0,
        f"Shapley says it speaks against hitting ({score(answer, 'shapley', total)}): the agent "
        f"hits in {percent(hits.mean())} of all states, but in only "
        f"{percent(hits[same[:, total]].mean())} of those with {held}.",
    )
    answer = answer_to(1)
    top = answer.leading[0]
    require(answer.result.ranking("shapley")[0] == top.player)
    yield caption(
        1,
        f"The ace now counts as 1, for a hard {steps[1].state[total]:g}. Here both methods put the "
        f"{top.name} first: MeanRESP {score(answer, 'resp-oc', top.player)}, "
        f"Shapley {score(answer, 'shapley', top.player)}.",
    )
    answer_to(2)
    stick, hit = (score_text(value, signed=True) for value in last.scores)
    yield caption(
        2, f"On {last.state[total]:g}, sticking is worth {stick} on average, and hitting {hit}."
    )


def taxi_story(setup: Setup, steps: Steps, answer_to: Answers, _: Blamer) -> Iterator[Note]:
    """A trip on which the destination is no cause at first, and leads after the pick-up."""
    goal = taxi.DESTINATION
    aboard = next(n for n, step in enumerate(steps) if step.state[taxi.PASSENGER] == taxi.ABOARD)
    require(10 <= len(steps) <= 14 and aboard >= 4)
    before = answer_to(0)
    require(before.strengths[goal] == 0)
    pad, destination = (taxi.PAD_NAMES[int(steps[0].state[f])] for f in (taxi.PASSENGER, goal))
    yield caption(
        0,
        f"The passenger waits at {pad}, bound for {destination}. So far the destination is no "
        f"cause at all: it scores {score(before, 'resp-oc', goal)}.",
    )
    pick_up = answer_to(aboard - 1)
    needed = [cause.name for cause in sorted(pick_up.leading, key=lambda cause: cause.player)]
    require(needed == ["row", "column", "passenger"])
    yield caption(aboard - 1, f"A pick-up has three causes: {listed(needed)} must all match.")
    turn = next((n for n in range(aboard, len(steps) - 2) if _leads(setup, steps[n], goal)), 0)
    require(turn)
    yield caption(
        turn,
        "With the passenger aboard, the destination has become the first cause, scoring "
        f"{score(answer_to(turn), 'resp-oc', goal)}.",
    )
    answer_to(len(steps) - 1)
    earned = sum(step.reward for step in steps)
    yield caption(len(steps) - 1, f"Delivered in {len(steps)} steps, for a return of {earned:g}.")


def _leads(setup: Setup, step: Step, feature: int) -> bool:
    scores = repeatable_explanation(setup, step, Question()).result.scores["resp-oc"]
    return bool(scores[feature] > 1.05 * np.delete(scores, feature).max())


class Car(NamedTuple):
    """In metres and metres a second, from the agent's car."""

    ahead: float
    aside: float
    slower: float

    @property
    def in_the_way(self) -> bool:
        return self.ahead > 0 and abs(self.aside) < LANE_WIDTH / 4 and self.slower > 2


def cars(domain: Domain, step: Step) -> dict[str, Car]:
    """The other cars that the agent observes, nearest first."""
    assert isinstance(domain, HighwayDomain)
    found = {}
    for region in step.scene.regions[1:]:
        if region.features:
            row = dict(zip(domain.columns, step.state[list(region.features)], strict=True))
            found[region.name] = Car(row["x"], row["y"], -row["vx"])
    return found


def overtake_story(setup: Setup, steps: Steps, answer_to: Answers, _: Blamer) -> Iterator[Note]:
    """A safe run that changes lane to pass a slower car, and mainly because of that car.

    Its but-for example must not bring that car nearer, which would only puzzle an audience.
    """
    domain, ending = setup.domain, steps[-1].ending
    require(not (ending and ending.crashed))
    seen = [cars(domain, step) for step in steps]
    overtakes = (
        (turn, name, past)
        for turn, step in enumerate(steps[:10])
        if turn >= 2 and step.action not in step.unavailable
        if domain.action_name(step.action).startswith("Lane")
        for name, car in seen[turn].items()
        if car.in_the_way and 15 < car.ahead < 50 and name in seen[0]
        for past in range(turn + 2, min(turn + 8, len(steps)))
        if name in seen[past] and seen[past][name].ahead < 0
        if all(
            abs(seen[n].get(name, car).aside) > LANE_WIDTH / 2 for n in range(turn + 2, past + 1)
        )
    )
    turn, name, past = next(overtakes, (0, "", 0))
    require(turn)
    answer, car = answer_to(turn), seen[turn][name]
    top, example = answer.leading[0].region, answer.example
    score = answer.strength_text(answer.leading[0])
    require(top and top.name == name and example and example.possible and not example.witnesses)
    assert example
    require(cars(domain, replace(steps[turn], state=example.state))[name].ahead >= car.ahead)
    yield caption(
        0, f"The green car is the agent. Watch {name}, {seen[0][name].ahead:.0f} m ahead."
    )
    yield caption(
        turn,
        f"{name} is {car.ahead:.0f} m ahead in this lane, and {car.slower:.0f} m/s slower. "
        f"It is the first cause of the lane change, scoring {score}.",
    )
    later = answer_to(past).leading[0]
    require(not later.region or later.region.name != name)
    yield caption(
        past,
        f"{past - turn} seconds later {name} has been passed, and is no longer the first cause.",
    )


def crash_story(setup: Setup, steps: Steps, answer_to: Answers, blame: Blamer) -> Iterator[Note]:
    """A short run that one earlier braking would have saved, and no change at its last step."""
    domain, ending, last = setup.domain, steps[-1].ending, len(steps) - 1
    require(ending and ending.crashed and 6 <= len(steps) <= 12)
    assert ending
    found, brake = blame(), [action.name for action in domain.actions].index("Slower")
    chance, name = found.last_chance, ending.text.removeprefix("Crashed into ")
    require(chance and 0 < chance.step < last and chance.instead == (brake,))
    assert chance
    step = steps[chance.step]
    car = cars(domain, step).get(name)
    require(car and car.in_the_way and chance.ending == "Finished safely" and not chance.fragile)
    assert car
    yield caption(
        0,
        f"This is the {setup.agent.name} driver. It crashes at step {last}. "
        "Which decision is to blame?",
    )
    answer_to(chance.step)
    yield caption(
        chance.step,
        f"{name} is {car.ahead:.0f} m ahead and {car.slower:.2g} m/s slower. The agent scores "
        f"{domain.action_name(step.action)} at {step.scores.max():.2f}, and braking at "
        f"{step.scores[brake]:.2f}.",
    )
    answer_to(last)
    others = [trial for trial in found.trials if trial.step == last]
    require(len(others) == len(domain.actions) - 1)
    require(all(trial.outcome.startswith("Crashed") for trial in others))
    yield caption(last, f"Now it is too late: all {len(others)} other actions crash as well.")


def camera_story(setup: Setup, steps: Steps, answer_to: Answers, _: Blamer) -> Iterator[Note]:
    """An early lane change that a driver would not have made without the car straight ahead."""
    domain, ending = setup.domain, steps[-1].ending
    require(not (ending and ending.crashed))
    for turn, step in enumerate(steps[2:6], 2):
        if step.action in step.unavailable or not domain.action_name(step.action).startswith(
            "Lane"
        ):
            continue
        answer = answer_to(turn)
        top, example = answer.leading[0], answer.example
        thing = step.sight.things[top.player] if step.sight else None
        require(thing and thing.about.endswith("m ahead") and example and not example.witnesses)
        assert example
        require(domain.action_name(example.action) == "Idle")
        yield caption(0, "This driver gets no numbers. It sees only the small grey picture.")
        yield caption(
            turn,
            f"{top.name} is the first cause, scoring {answer.strength_text(top)}. "
            "Shown the same picture without it, the driver keeps its lane.",
        )
        return
    raise Unsuitable


@dataclass(frozen=True)
class Demo:
    title: str
    request: Request
    story: Story
    first_seed: int = 0


DEMOS = {
    "blackjack": Demo(
        "Blackjack: where two methods disagree", Request.of(EnvSpec("blackjack")), blackjack_story
    ),
    "taxi": Demo("Taxi: one trip", Request.of(EnvSpec("taxi")), taxi_story),
    "overtake": Demo("Highway: an overtake", Request.of(EnvSpec("highway")), overtake_story),
    "crash": Demo(
        "Highway: the decision behind a crash",
        Request.of(EnvSpec("highway"), "reckless"),
        crash_story,
        first_seed=40,  # the episode in docs/blame.md
    ),
    "camera": Demo(
        "Highway: a driver that sees only pixels", request_for(CAMERA, "highway"), camera_story
    ),
}


def tell(
    demo: Demo, setup: Setup, steps: Steps, investigation: Investigation
) -> tuple[list[Note], Mapping[int, Answer]]:
    answers: dict[int, Answer] = {}

    def answer_to(number: int) -> Answer:
        explanation = repeatable_explanation(setup, steps[number], Question(), BUDGET)
        answers[number] = Answer(setup.domain, steps[number], explanation, View())
        return answers[number]

    def blame() -> Blame:
        return deque(filter(None, investigation.run(thorough=True, grid=True)), maxlen=1)[0]

    return list(demo.story(setup, steps, answer_to, blame)), answers


def build(demo: Demo, path: Path) -> None:
    simulator = demo.request.spec.start()
    setup = prepare(demo.request, simulator)
    for seed in SEEDS[demo.first_seed :]:
        hurried = list(filter(None, play(setup, simulator, seed, lambda: FRAMES_A_SECOND)))
        investigation = Investigation(setup, simulator, seed)
        try:
            notes, answers = tell(demo, setup, hurried, investigation)
        except Unsuitable:
            continue
        recording = Recording(Path(demo.title), Header.of(setup, demo.title), None)
        for step in list(filter(None, play(setup, simulator, seed)))[: max(answers) + 3]:
            recording.append(step)
        for number, answer in answers.items():
            recording.keep(number, answer.explanation)
        if investigation.found.finished:
            store_findings(recording, range(len(recording)), investigation)
        for place, note in enumerate(notes):
            recording.put_note(replace(note, id=f"caption {place}"))
        deque(recording.copy(path, range(len(recording)), overwrite=True), 0)
        print(f"{path.name}: seed {seed}, {path.stat().st_size:,} bytes")
        print("\n".join(f"  {note.first}: {note.text}" for note in notes))
        return
    raise SystemExit(f"No seed below {SEEDS.stop} suits {path.name}. Loosen its criteria.")


def audit(path: Path) -> None:
    """It has no story: it is what `butfor audit highway --agent reckless` saves."""
    auditor = auditor_for(DEMOS["crash"].request, AUDITED, None)
    with TemporaryDirectory() as folder:
        deque(save_audit(auditor, whole := Path(folder, path.name)), 0)
        lighten(whole, path)
    print(f"{path.name}: {path.stat().st_size:,} bytes\n{auditor.found}")


def check(path: Path) -> None:
    """The audit of the manual's badly rewarded drone, which leads with the diagnosis."""
    with TemporaryDirectory() as folder, chdir(folder):
        shutil.copy(ROOT / "examples" / "courier.py", folder)
        subprocess.run([sys.executable, "courier.py"], check=True)
        request = request_for("courier.zip", "courier.py:Courier")
        auditor = auditor_for(request, AUDITED, None, effort=1.0)
        deque(save_audit(auditor, whole := Path(folder, path.name)), 0)
        lighten(whole, light := Path(folder, "light.butfor"))  # here, so that its paths are bare
        shutil.copy(light, path)
    print(f"{path.name}: {path.stat().st_size:,} bytes\n{auditor.found}")


def lighten(whole: Path, path: Path) -> None:
    """Keep a fifth of the frames between decisions, and none of what only resuming needs."""
    with closing(Recording.open(whole)) as saved:
        light = Recording(whole, saved.header, None)
        for number in range(len(saved)):
            step = saved.step(number)
            light.append(replace(step, motion=tuple(step.motion[4::5])))
            for explanation in saved.explanations(number):
                light.keep(number, explanation)
        light.results = {key: r for key, r in saved.results.items() if " from " not in r.kind}
    deque(light.copy(path, range(len(light)), overwrite=True), 0)


def animate(path: Path) -> None:
    """From the lane change until just before the next stop."""
    with closing(Recording.open(path)) as recording:
        turn, past = sorted(recording.explained)
        ANIMATION.parent.mkdir(parents=True, exist_ok=True)
        deque(export(recording, ANIMATION, range(turn, past), View(), overwrite=True), 0)
    print(f"{ANIMATION.name}: {ANIMATION.stat().st_size:,} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    runs = {"audit": audit, "check": check}
    known = [*DEMOS, *runs]
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"there is no demo {listed(unknown, 'or')}")
    (FOLDER / "demos").mkdir(exist_ok=True)
    for name in names:
        path = FOLDER / "demos" / f"{known.index(name) + 1}-{name}.butfor"
        with threadpool_limits(1):
            build(DEMOS[name], path) if name in DEMOS else runs[name](path)
        if name == "overtake":
            animate(path)


if __name__ == "__main__":
    main()
