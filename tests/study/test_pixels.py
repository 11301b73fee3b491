"""The parts of the study that are about pictures."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from butfor import ButforError
from butfor.core.agents.spec import AgentSpec
from butfor.core.rollout.request import Request
from butfor.core.study import erased_things, heat_maps, watched_things
from butfor.core.study.jobs import Settings
from butfor.core.study.picture_subjects import camera, canvas_of, played, started
from butfor.core.study.watchers import WATCHERS

STUDY = Settings(picture_states=4, sample_counts=(200,))
PONG_AGENT = """
import torch
class Follower(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.actor = torch.nn.Linear(160, 6)
    def forward(self, screens, state):
        rows = screens[:, 34:194, :, 2].mean(2)
        state = rows if state is None else (state + rows) / 2
        return self.actor(state - state.mean(1, True)), state
torch.manual_seed(0)
agent = Follower()
def plain(screens):
    return screens[:, 34:194, :, 2].sum(2)[:, :6] * 1.0
"""


def test_a_paddle_that_rests_against_the_wall_is_still_a_thing_and_no_ball():
    watcher = WATCHERS["Pong", "the ball"]
    setup, simulator = started(Request.of(watcher.spec, lambda screens: np.full(len(screens), 3)))
    step = next(step for step, _ in played(STUDY, setup, simulator, 1, "") if step.index == 40)
    screen = step.observation.reshape(210, 160, 3)
    owners, names = canvas_of(setup, step).owners[0][0], [one.name for one in step.sight.things]
    for name in ("its own paddle", "the ball"):
        pixels = WATCHERS["Pong", name].watched(screen[None])[0]
        assert pixels.any()
        assert np.array_equal(owners == names.index(name) + 1, pixels)


def test_the_check_fails_when_the_agent_watches_something_else(monkeypatch):
    key = "Squares", "the red square"
    honest = watched_things.rank_things(STUDY, *key)
    assert honest["first"].all()
    assert honest["ignored"].sum() > honest["blamed"].sum() == 0

    def watches_green(observations):
        return (np.asarray(observations) == (40, 200, 40)).all(axis=3).any(axis=(1, 2)) * 1

    monkeypatch.setattr(Request, "of", lambda spec, _: Request(spec, AgentSpec(watches_green)))
    other = watched_things.rank_things(STUDY, *key)
    assert not other["first"].any()
    assert other["blamed"].sum() == 4


def test_heat_maps_find_the_one_pixel_that_a_function_reads():
    pytest.importorskip("captum")
    setup, simulator = started(camera())
    canvas = canvas_of(setup, next(s for s, _ in played(STUDY, setup, simulator, 1, "") if s.index))
    place = np.flatnonzero(canvas.observation > canvas.emptied)[-1]

    def logits(images):
        return images.reshape(len(images), -1)[:, [place, 0]] * torch.tensor([1.0, 0.0])

    size, product = heat_maps.gradients(logits, [0], canvas)
    assert np.flatnonzero(size).tolist() == np.flatnonzero(product > 0).tolist() == [place]
    heat = heat_maps.occlusion(
        lambda rows: logits(torch.tensor(rows)).numpy(), [0], canvas, (2, 12, 11), (2, 12, 11)
    )
    assert heat.flat[place] == heat.max() == product.max()
    assert np.count_nonzero(heat) == 2 * 12 * 11


def test_pong_takes_the_users_agent_and_says_what_is_left_out(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(PONG_AGENT)
    monkeypatch.setattr(erased_things, "find_spec", lambda name: None)
    monkeypatch.delitem(erased_things._PLANS, "camera")
    for name, methods in (("agent", 4), ("plain", 2)):
        study = replace(STUDY, picture_states=2, pong=f"{tmp_path / 'mine.py'}:{name}")
        (job,) = erased_things.jobs(study)
        section = erased_things.section(study, {job: job.measure(study, *job.arguments)})
        assert len({row["pixels chosen by"] for row in section.exhibits[0].rows}) == methods
        assert "captum is not installed" in section.text
        assert ("no torch module" in section.text) == (name == "plain")
    assert "--pong" in erased_things.section(STUDY, {}).text
    with pytest.raises(ButforError, match="module:name"):
        erased_things.ingredients(replace(STUDY, pong="pong.zip"))
