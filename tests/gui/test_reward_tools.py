"""An action's gains and losses, other weights, and the world as a cause, in the window."""

from butfor.core.present.report_text import as_text

CLIFF = "CliffWalking-v1"


def test_gains_and_losses_follow_the_step_and_the_other_action(launch):
    user = launch(CLIFF)
    user.pause()
    user.step()
    user.press("R")
    tool = user.window.tools.terms
    user.until(lambda: tool.found)
    assert "saves 1 in “step cost”" in as_text(tool.view.report)
    user.choose(tool.rival, "Up")
    user.until(lambda: tool.found)
    assert "Against Up, Right saves 2 in “step cost”" in as_text(tool.view.report)
    user.press("Home")
    user.until(lambda: tool.found and tool.found.actions[0] == 0)


def test_other_weights_rank_the_episodes_and_solve_the_agent_again(launch):
    user = launch("blackjack", seed=3)
    user.pause()
    user.finish_episode()
    user.press("K")
    tool = user.window.tools.weights
    user.until(lambda: tool.boxes and not tool.busy)
    assert tool.episodes[0].worth({}) == user.playback.step.reward
    user.click(tool.more)
    user.until(lambda: len(tool.episodes) > 20 and not tool.busy)
    assert "every failed episode earns less" in as_text(tool.view.report)
    user.type(tool.boxes["losses"], "-2")
    user.until(lambda: not tool.busy)
    text = as_text(tool.view.report)
    assert "Solved again, it acts differently" in text
    assert tool.view.report.sections[-1].parts[1].rows[0][3].startswith("Lost")
    user.click(tool.reset)
    user.until(lambda: not tool.busy)
    assert "Solved again" not in as_text(tool.view.report)


def test_the_world_is_a_choice_for_a_solved_agent_only(launch):
    user = launch("FrozenLake-v1")
    user.pause()
    user.press("O")
    options = user.window.tools.options
    user.choose(options.causes, "The world's rules")
    user.answer()
    assert "because of the slipping" in user.headline
    user.watch("blackjack", "reckless")
    user.until(lambda: user.session.setup.agent.name == "reckless" and user.playback.step)
    user.pause()
    user.choose(options.causes, "The world's rules")
    assert "only for an agent that butfor solves" in options.problem.text()
