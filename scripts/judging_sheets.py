"""Draws decisions for a judge who has not seen the code: `python scripts/judging_sheets.py OUT`.

The seed fixes every decision before any is explained. Each is shown as its frame, with the headline
and the but-for example that the window would give. `--zoo` adds agents from a copy of
DLR-RM/rl-trained-agents. With `--other ENV AGENT`, which may be repeated, a third of the decisions
come from those environments, which butfor should know nothing about. `instructions.txt`
is all that the judge is to be told, so that one judging can be compared with the next.
"""

import argparse
import random
from collections import Counter
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter

from butfor.core.attribution.budget import Budget
from butfor.core.environments.spec import EnvSpec
from butfor.core.explain.inquiry import Inquiry
from butfor.core.explain.questions import Question
from butfor.core.present.answers import Answer, View
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare
from butfor.gui.drawing.painter import Shot
from butfor.gui.export.figure import USUAL_WIDTH
from butfor.gui.export.stills import step_figure

A_SHEET = 3
EPISODE_SEEDS = range(100, 10_000)
VISITED, LONGEST = 400, 300
"""The states in a background, and the steps of an episode that a decision is drawn from."""
INSTRUCTIONS = """\
Each sheet shows three decisions of a reinforcement-learning agent, as a debugger explains them.
decisions.txt has the same sentences as text: first the headline, then the but-for example.
Judge each headline and each example beside its frame, as a new user would and without the code.
For a home-made environment, that user wrote it, and knows what its names mean.
Nothing can be run, so take on trust what the agent would have done. Give each one label:

useful      it is understood on reading, and tells something about why the agent decided as it did
trivial     it is true, but tells no more than the frame does, or cannot be understood
misleading  it is true to the letter, but leaves the reader with a wrong belief
false       it contradicts the frame, the numbers or itself

Write a table with a row for each decision: its number, its environment, the two labels, and the
reason for any label but useful. End with the totals, also for home-made environments alone.
"""


class Subject(NamedTuple):
    environment: str
    agent: str | None = None


BUILT_IN = (
    *(Subject("highway", driver) for driver in (None, "reckless", None, "reckless", None)),
    *[Subject("taxi")] * 3,
    *[Subject("blackjack")] * 3,
)
ZOO = (
    Subject("CartPole-v1", "ppo/CartPole-v1_1/CartPole-v1.zip"),
    Subject("CartPole-v1", "qrdqn/CartPole-v1_1/CartPole-v1.zip"),
    Subject("MountainCar-v0", "dqn/MountainCar-v0_1/MountainCar-v0.zip"),
    Subject("Acrobot-v1", "a2c/Acrobot-v1_1/Acrobot-v1.zip"),
    Subject("LunarLander-v3", "a2c/LunarLander-v2_1/LunarLander-v2.zip"),
    Subject("MountainCar-v0", "ppo/MountainCar-v0_1/MountainCar-v0.zip"),
    Subject("Pendulum-v1", "sac/Pendulum-v1_1/Pendulum-v1.zip"),
    Subject("BipedalWalker-v3", "a2c/BipedalWalker-v3_1/BipedalWalker-v3.zip"),
    Subject("Hopper-v4", "ppo/Hopper-v3_1/Hopper-v3.zip"),
)


def answers(subject: Subject, picks: list[tuple[int, float]], samples: int) -> Iterator[Answer]:
    """Explain one step for each pick: an episode's seed, and how far through that episode."""
    request = Request.of(
        EnvSpec(subject.environment), subject.agent, None if subject in BUILT_IN else VISITED
    )
    simulator = request.spec.start()
    setup = prepare(request, simulator)
    for seed, share in picks:
        actions = [
            action for _, action in islice(setup.rollout(simulator).start(seed).run(), LONGEST)
        ]
        rollout = setup.rollout(simulator).start(seed)
        for action in actions[: int(share * len(actions))]:
            rollout.advance(action)
        step = rollout.decide(setup.domain, rollout.scene())
        explanation = Inquiry(setup, step, Question()).answer(Budget(samples), check=False)
        yield Answer(setup.domain, step, explanation, View())


def stacked(pictures: list[QImage]) -> QImage:
    width, heights = max(p.width() for p in pictures), [p.height() + 12 for p in pictures]
    page = QImage(width, sum(heights), QImage.Format.Format_RGB32)
    page.fill("grey")
    with QPainter(page) as painter:
        for place, picture in enumerate(pictures):
            picture.setDevicePixelRatio(1)
            painter.drawImage(0, sum(heights[:place]), picture)
    return page.scaledToWidth(min(width, 1300), Qt.TransformationMode.SmoothTransformation)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the sheets and their texts")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--other", nargs=2, action="append", default=[], metavar=("ENV", "AGENT"))
    parser.add_argument("--zoo", type=Path, metavar="FOLDER")
    parser.add_argument(
        "--episodes",
        type=int,
        nargs=2,
        default=(EPISODE_SEEDS.start, EPISODE_SEEDS.stop),
        metavar=("FIRST", "STOP"),
        help="the range of the episodes' seeds",
    )
    arguments = parser.parse_args()
    subjects = list(BUILT_IN)
    if arguments.zoo:
        subjects += [Subject(name, str(arguments.zoo / str(agent))) for name, agent in ZOO]
    others = list(islice(cycle(Subject(*pair) for pair in arguments.other), arguments.count // 3))
    chosen = [*islice(cycle(subjects), arguments.count - len(others)), *others]
    luck = random.Random(arguments.seed)
    picks = {
        subject: [(luck.randrange(*arguments.episodes), luck.random()) for _ in range(count)]
        for subject, count in Counter(chosen).items()
    }
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "instructions.txt").write_text(INSTRUCTIONS, encoding="utf-8")
    lines, pictures = list[str](), list[QImage]()
    for subject in picks:
        for answer in answers(subject, picks[subject], arguments.samples):
            step, title = answer.step, f"Decision {len(lines) + 1}: {answer.domain.title}"
            shot = Shot(answer.domain, step, step.scene, answer, show_example=True)
            pictures.append(
                QImage.fromData(step_figure(shot, "", source=title)("png", USUAL_WIDTH))
            )
            agent = "/".join(Path(subject.agent or "default agent").parts[-3:])
            place = f"{title}, {agent}, seed {step.seed}, step {step.index}"
            lines.append(f"{place}\n  {answer.headline}\n  {answer.but_for}\n")
            print(lines[-1], flush=True)
            if len(pictures) == A_SHEET or len(lines) == arguments.count:
                name = f"sheet-{(len(lines) - 1) // A_SHEET + 1:02}.png"
                stacked(pictures).save(str(arguments.out / name))
                pictures.clear()
    (arguments.out / "decisions.txt").write_text("\n".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
