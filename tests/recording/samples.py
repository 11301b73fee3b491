"""Small recordings for the tests of recordings and of exports."""

import sqlite3
from contextlib import closing
from functools import cache
from itertools import islice
from pathlib import Path

from butfor.core.environments.spec import EnvSpec
from butfor.core.explain.questions import Budget, Question
from butfor.core.recording.header import Header
from butfor.core.recording.recorder import repeatable_explanation
from butfor.core.recording.recording import Recording
from butfor.core.rollout.playing import play
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare

AWKWARD_NOTES = (
    "<script>document.title = 'run'</script>",
    "<b>bold?</b> &amp; </script><img src=x onerror=\"document.title = 'run'\">",
    "=1+1",
    "日本語 مرحبا Ελληνικά 🚗\nand a second line, with a \x07 bell",
)
SEED = 3


def lean(observation):
    return int(observation[2] + 0.5 * observation[3] > 0)


def swing(observation):
    return [max(-2.0, min(2.0, float(observation[2])))]


_AGENTS = {"picture_toys:make": "picture_toys:catcher", "CartPole-v1": lean, "Pendulum-v1": swing}


@cache
def played(environment, most=None):
    """A header, an episode's first steps, and an explanation of the first of them."""
    request = Request.of(EnvSpec(environment), _AGENTS.get(environment))
    simulator = request.spec.start()
    setup = prepare(request, simulator)
    steps = list(islice(filter(None, play(setup, simulator, SEED, lambda: 5)), most))
    explanation = repeatable_explanation(setup, steps[0], Question(), Budget(samples=256))
    return Header.of(setup), steps, explanation


def in_memory(environment="taxi", most=None, episodes=1):
    header, steps, explanation = played(environment, most)
    recording = Recording(Path("unsaved"), header, None)
    for step in steps * episodes:
        recording.append(step)
    recording.keep(0, explanation)
    return recording


def save(recording, path, overwrite=False):
    list(recording.copy(path, range(recording.first, recording.end), overwrite))
    return path


def opened(path):
    return closing(Recording.open(path))


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, values).fetchall()


def read_everything(path):
    with opened(path) as recording:
        numbers = range(recording.first, recording.end)
        return [(recording.step(number), recording.explanations(number)) for number in numbers]
