"""Nothing that was made for one step or environment may act on another."""

import numpy as np
from PySide6.QtTest import QTest

from butfor.core.explain.questions import Question
from butfor.core.present.reports import Link


def switch(user, environment, **keywords):
    before = user.session.recording
    user.watch(environment, **keywords)
    user.until(lambda: user.session.recording is not before and user.playback.step)


def test_a_second_agents_answer_goes_with_its_environment(launch):
    user = launch("blackjack")
    user.pause()
    user.press("A")
    tool = user.window.tools.compare
    user.until(lambda: tool.answer)
    switch(user, "taxi")
    user.pause()
    user.window.tools.close_tab(1)
    while user.playback.step.action < 2:  # Blackjack has no such action.
        user.step()
    user.session.set_highlight("taxi")
    assert not tool.verdict.text().startswith(("Both", "They"))


def test_a_hidden_editor_cannot_edit_the_next_environment(launch):
    user = launch("blackjack")
    user.pause()
    user.press("W")
    old = user.window.tools.what_if.editors[0]
    user.playback.speed = 0.01
    switch(user, "FrozenLake-v1")
    QTest.keySequence(old, "Down")
    assert user.session.hypothetical.state is None
    assert user.playback.playing


def test_a_question_stays_only_where_it_still_fits(launch):
    user = launch("FrozenLake-v1", options={"map_name": "8x8"})
    user.session.set_question(asked := Question(background="baseline", baseline=(7, 0)))
    switch(user, "FrozenLake-v1", options={"map_name": "8x8"}, seed=1)
    assert user.session.question == asked
    switch(user, "FrozenLake-v1")
    assert user.session.question == Question()


def test_a_step_of_an_episode_with_forced_actions_is_explained(launch):
    user = launch("CliffWalking-v1")
    user.session.open_link(Link("Up three times", 0, step=0, actions=(0, 0, 0)))
    tool = user.window.tools.branch
    user.until(lambda: tool.futures)
    user.click(tool.slider)
    tool.slider.setValue(3)
    user.click(tool.explain)
    step = user.imagined().step
    assert (step.index, step.state.tolist()) == (3, [0, 0])
    assert step.action == np.argmax(user.session.setup.agent.scores(step.observation[None]))
    assert "because" in user.headline
    user.press("Esc")
    assert user.session.step is user.playback.step
