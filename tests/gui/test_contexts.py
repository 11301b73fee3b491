"""Masks, memories and action parts in the window."""

from context_toys import CorridorWords, PadWords, greedy, remembers, two_handed

from butfor.core.environments.spec import spec_for
from butfor.core.rollout.request import Request
from butfor.gui.panels.actions import ActionsPanel


def watching(launch, name, agent, words=None, seed=0, **manner):
    user = launch()
    spec = spec_for(f"context_toys:{name}", None, words)
    user.session.start(Request.of(spec, agent, visited=60, **manner), seed)
    user.until(lambda: user.playback.step or user.error)
    user.pause()
    return user, user.window.findChild(ActionsPanel)


def test_a_masked_action_is_marked_and_the_mask_answers_why_not(launch):
    user, panel = watching(launch, "slots", greedy, mask=True)
    masked = [bar for bar in panel.bars[:4] if bar.figure == "masked"]
    assert tuple(bar.action for bar in masked) == user.playback.step.forbidden != ()
    user.click(masked[0])
    user.until(lambda: "The mask ruled it out" in user.headline)
    user.click(next(bar for bar in panel.bars if not (bar.chosen or bar.unavailable)))
    user.until(lambda: "which the mask allowed" in user.headline)


def test_memory_is_a_cause_and_survives_rewinding(launch):
    user, _ = watching(launch, "corridor", remembers, CorridorWords)
    user.step(4)
    memory = next(cause for cause in user.answer().leading if cause.name == "memory")
    assert memory.words == "what it saw earlier"
    assert memory.words in user.headline
    headline = user.headline
    assert user.pause().step.index == 0
    user.step(4)
    user.answer()
    assert (user.headline, user.error) == (headline, "")


def test_choosing_a_part_explains_only_that_part(launch):
    user, panel = watching(launch, "pad", two_handed, PadWords)
    assert len(user.answer().leading) == 2
    user.choose(panel.part, "Only brake")
    user.until(lambda: user.session.answer and user.session.answer.explanation.question.dimension)
    assert [cause.name for cause in user.answer().leading] == ["danger"]
    bars = [bar for bar in panel.bars if bar.isVisible()]
    assert [bar.name for bar in bars] == ["brake off", "brake on"]
    other = next(bar for bar in bars if not bar.chosen)
    user.click(other)
    user.until(lambda: user.headline.startswith(f"Why not {other.name}? Mainly because danger"))
