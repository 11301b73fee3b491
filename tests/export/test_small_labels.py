"""What a phone shows of the demos: labels that never overlap, and scores that fit their ranks."""

from itertools import combinations, pairwise

import pytest
from PySide6.QtCore import QRectF
from recording.samples import opened
from toys import built_in, shown

from butfor.core.present.answers import View
from butfor.core.present.ranking import chart_bars
from butfor.core.recording.pacing import answer_at, shown_at
from butfor.gui.drawing.painter import Shot, _Painting, paint_shot
from butfor.gui.drawing.theme import LIGHT
from butfor.gui.export.canvas import Drawing, font
from butfor.gui.export.frames import nearer
from butfor.gui.export.page_drawings import stage_sizes
from butfor.resources import demos


def labels(shot, size):
    found = []

    def paint(painter):
        painter.setFont(font(10.5))
        found.extend(box for box, _ in paint_shot(painter, QRectF(0, 0, *size), shot, LIGHT).labels)

    Drawing(*size, paint).image(1)
    return found


@pytest.mark.parametrize("demo", ["overtake", "crash", "taxi", "blackjack"])
def test_labels_never_overlap_and_a_phone_has_room_for_all(demo):
    with opened(demos()[demo]) as recording:
        for number in sorted(recording.explained):
            step, answer = recording.step(number), shown_at(recording, number, View())[0]
            shot = nearer(Shot(recording.domain, step, step.scene, answer, show_example=True))
            on_a_phone, crowded = labels(shot, stage_sizes(shot)[1]), labels(shot, (300, 130))
            assert len(on_a_phone) >= len(answer.leading)
            for boxes in (on_a_phone, crowded):
                assert not any(one.intersects(other) for one, other in combinations(boxes, 2))


@pytest.mark.parametrize("demo", ["overtake", "taxi"])
def test_scores_that_are_ranked_apart_read_apart_and_margins_are_not_inflated(demo):
    with opened(demos()[demo]) as recording:
        for number in sorted(recording.explained):
            answer = answer_at(recording, number, View())
            for one, other in pairwise(answer.ranked[:6]):
                if answer.ranks[one.player] != answer.ranks[other.player]:
                    assert answer.strength_text(one) != answer.strength_text(other)
            for cause, bar in zip(answer.ranked, chart_bars(answer), strict=False):
                if "±" in bar.figure:
                    reach = (answer.standing.high - answer.strengths)[cause.player]
                    assert reach <= float(bar.figure.split("±")[1]) <= 2 * reach


@pytest.mark.parametrize(("size", "drawn"), [((410, 200), False), ((800, 700), True)])
def test_a_tag_is_beside_its_thing_or_left_out(size, drawn, monkeypatch):
    texts = []
    monkeypatch.setattr(_Painting, "_text", lambda _, box, text, *rest: texts.append(text))
    setup, simulator = built_in("taxi")
    step = shown(setup, simulator, [2, 2, 4, 2])
    labels(Shot(setup.domain, step, step.scene), size)
    assert ("destination Y" in texts) == drawn
