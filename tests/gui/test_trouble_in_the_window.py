"""Blame and the audit in the window, in a user's own world."""

from as_written import steer

import butfor
from butfor.core.environments.spec import EnvSpec
from butfor.core.rollout.request import Request


def test_a_world_with_global_luck_is_blamed_as_it_was_watched(launch):
    world = "as_written:FromRandom"
    blames = (butfor.blame(steer, world, seed, fails_when="terminated") for seed in range(9))
    expected = next(found for found in blames if found.last_chance)
    user = launch()
    request = Request.of(EnvSpec(world, fails_when="terminated"), steer, visited=50)
    user.session.start(request, expected.seed)
    user.until(lambda: user.playback.step or user.error)
    user.pause()
    user.press("Y")
    blaming = user.session.blaming
    user.until(lambda: user.error or (blaming.found and not blaming.running))
    assert not user.error
    assert blaming.found.last_chance.instead == expected.last_chance.instead
    assert f"The last chance was step {expected.last_chance.step}" in user.headline
    assert blaming.found.onset == expected.onset


def test_an_audit_that_was_not_saved_is_offered_at_the_next_start(launch):
    user = launch("blackjack", "reckless")
    user.pause()
    auditing = user.session.auditing
    auditing.start(range(8))
    user.until(lambda: auditing.found and not auditing.running)
    rows = auditing.found.rows
    user.press("Ctrl+Q")
    user.quit()

    user = launch()
    user.window.files.offer_unsaved_work()
    user.until(user.window.offers.isVisible)
    assert "audit" in user.window.offers.message.text()
    user.click(user.window.offers.buttons[0])
    user.until(lambda: user.session.auditing.found)
    assert user.session.auditing.found.rows == rows
    assert len(rows) == 8
