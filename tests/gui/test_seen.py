"""The window and its exports, for an agent that sees a picture."""

import av
import numpy as np
import pytest
from picture_toys import BLUE, GREEN, GROUND, RED, SIDE, Catch, ball_watcher, catcher, late_catcher
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel
from window_user import LEFT

from butfor.core.environments.spec import EnvSpec
from butfor.core.environments.wrapping import ATARI, WrapperSpec
from butfor.core.present.answers import View
from butfor.core.present.seen import split_after
from butfor.gui.drawing.theme import cause_colour
from butfor.gui.export import export
from butfor.gui.shell.open_dialog import AgentDialog, Entries

GAME, SEED = "picture_toys:make", 3
BACKDROP = (GROUND,) * 3


@pytest.fixture
def shown():
    """Every picture that the agent has been shown."""
    return set()


@pytest.fixture
def user(launch, shown):
    def watcher(frames):
        shown.update(frame.astype(np.uint8).tobytes() for frame in frames)
        return ball_watcher(frames)

    user = launch(GAME, watcher, SEED)
    user.pause()
    return user


def truth():
    game = Catch()
    game.reset(seed=SEED)
    return game


def rgb(image):
    image = image.convertToFormat(QImage.Format.Format_RGB888)
    rows = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1)
    return rows[:, : 3 * image.width()].reshape(image.height(), -1, 3).copy()


def at(user, column, row):
    """A point of the agent's picture, on the stage."""
    rect = user.drawn().panes[0].rect
    return (rect.topLeft() + QPointF(column, row) * rect.width() / SIDE).toPoint()


def middle(user, colour):
    return at(user, *np.reshape(truth().boxes()[colour], (2, 2)).mean(axis=0))


def on_screen(user, point):
    return user.window.stage.grab().toImage().pixelColor(point).getRgb()[:3]


def name_of(user, colour):
    box = truth().boxes()[colour]
    return next(thing.name for thing in user.playback.step.sight.things if thing.box == box)


def draw_box(user, start, end):
    stage = user.window.stage
    QTest.mousePress(stage, LEFT, Qt.KeyboardModifier.ShiftModifier, start)
    QTest.mouseMove(stage, end)
    QTest.mouseRelease(stage, LEFT, pos=end)
    return user.answer()


def test_the_picture_is_crisp_beside_the_frame_and_only_causes_are_shaded(user):
    drawn, cause = user.drawn(), user.session.answer.leading[0]
    (pane,) = drawn.panes
    assert user.window.size().toTuple() == (1280, 720)
    assert pane.rect.width() >= 5 * SIDE
    assert pane.rect.left() > drawn.transform.map(QPointF(4 * SIDE, 0)).x()
    left, top, right, _ = truth().boxes()[GREEN]
    across = {on_screen(user, at(user, x, top + 1.5)) for x in np.linspace(left - 1, right + 1, 30)}
    assert across == {GREEN, BACKDROP}
    assert cause.name == name_of(user, RED)
    shaded = 0.6 * np.array(RED) + 0.4 * np.array(cause_colour(cause.colour).getRgb()[:3])
    for point in (middle(user, RED), user.spot(cause.name)):
        assert on_screen(user, point) == pytest.approx(shaded, abs=3)
    things = [pane.on_screen(box) for box in truth().boxes().values()]
    assert not any(rect.intersects(thing) for rect, _ in drawn.labels for thing in things)


def test_hovering_over_a_thing_lights_it_on_the_frame_and_the_other_way(user):
    stage, bird = user.window.stage, name_of(user, BLUE)
    left, top, _, bottom = truth().boxes()[BLUE]
    beside = at(user, left, (top + bottom) / 2) - QPoint(6, 0)
    assert on_screen(user, beside) == BACKDROP
    QTest.mouseMove(stage, user.spot(bird))
    assert on_screen(user, beside) != BACKDROP
    QTest.mouseMove(stage, middle(user, GREEN))
    assert user.session.highlight == name_of(user, GREEN)


def test_show_me_draws_a_picture_that_the_agent_was_given(user, shown):
    user.click(user.window.answer.show_me)
    (pane,) = user.drawn().panes
    assert np.array_equal(pane.seen.pixels, truth().draw(without=[RED]))
    assert pane.seen.pixels.tobytes() in shown
    assert on_screen(user, middle(user, RED)) == BACKDROP


def test_a_thumbnail_follows_a_name_that_says_nothing(user):
    headline, table = user.window.answer.headline, user.window.tools.causes.table
    assert user.headline == user.session.answer.headline
    for widget in (headline, table):
        assert (rgb(widget.grab().toImage()) == RED).all(axis=2).sum() > 9


def test_sentences_are_cut_only_after_whole_names():
    pieces = split_after("Without thing A2 and thing AB, or thing A.", ["thing A", "thing A2"])
    assert pieces == [
        ("Without thing A2", "thing A2"),
        (" and thing AB, or thing A", "thing A"),
        (".", ""),
    ]


def test_a_click_erases_a_thing_and_another_puts_it_back(user):
    user.click(user.window.stage, middle(user, RED))
    step = user.imagined().step
    assert step.observation.tobytes() == truth().draw(without=[RED]).tobytes()
    assert step.action == 1 != user.playback.step.action
    user.click(user.window.stage, middle(user, RED))
    assert user.session.hypothetical.state is None
    user.click(user.window.stage, user.spot(name_of(user, BLUE)))
    assert user.imagined().step.observation.tobytes() == truth().draw(without=[BLUE]).tobytes()


def test_a_thing_is_dragged_and_then_dragged_further(user):
    game = truth()
    for column in (20, 4):
        start = at(user, game.ball + 2, 10)
        user.drag(start, at(user, column + 2, 10))
        game.ball = column
        step = user.imagined().step
        assert step.observation.tobytes() == game.draw().tobytes()
        assert step.action == ball_watcher(game.draw()[None]).argmax()


def test_a_drawn_box_is_a_cause_until_it_is_clicked(user):
    left, top, right, bottom = truth().boxes()[RED]
    box = left - 2, top - 2, right + 2, bottom + 6
    answer = draw_box(user, at(user, *box[2:]), at(user, *box[:2]))
    assert answer.explanation.question.boxes == (box,)
    assert [cause.name for cause in answer.leading] == ["box 1"]
    user.press("O")
    user.type(user.window.tools.options.fixed, name_of(user, BLUE))
    assert user.answer().explanation.question.fixed == (name_of(user, BLUE),)
    assert user.session.question.boxes == (box,)
    user.click(user.window.stage, middle(user, RED))
    assert [cause.name for cause in user.answer().leading] == [name_of(user, RED)]


def test_a_box_is_dropped_by_escape_and_by_another_run(user):
    draw_box(user, at(user, 2, 20), at(user, 12, 30))
    draw_box(user, at(user, 22, 20), at(user, 32, 30))
    user.press("Esc")
    assert user.session.question.boxes == ((2, 20, 12, 30),)
    with user.qtbot.waitSignal(user.session.opened, timeout=60_000):
        user.watch(GAME, catcher)
    assert not user.session.question.boxes


def test_each_tool_works_or_says_why_not(user):
    tools = user.window.tools

    def said(tool):
        return " ".join(label.text() for label in tool.findChildren(QLabel) if label.isVisible())

    user.press("M")
    assert "this agent sees a picture" in said(tools.policy_map)
    user.press("F")
    user.until(lambda: tools.branch.futures)
    assert tools.branch.futures[0].steps == 15
    user.press("E")
    user.until(lambda: not user.window.heat_map.channel.busy)
    assert name_of(user, RED) in user.window.heat_map.cells.causes.colours
    user.press("W")
    editors = {box.accessibleName(): box for box in tools.what_if.editors.values()}
    user.choose(editors[name_of(user, RED)], "erased")
    assert user.imagined().step.observation.tobytes() == truth().draw(without=[RED]).tobytes()
    assert not user.window.answer.forward.isVisible()
    user.press("F")
    assert "cannot be played forward" in said(tools.branch)
    assert user.window.size().toTuple() == (1280, 720)
    assert not user.error


def test_a_replay_and_its_exports_show_the_picture_with_no_agent(user, launch, tmp_path):
    headline, path = user.headline, tmp_path / "run.butfor"
    user.press("Ctrl+S")
    user.name_file(path)
    user.until(path.exists)
    other = launch()
    other.drop(path)
    other.until(lambda: other.playback.step)
    assert other.pause().headline == headline
    assert other.session.setup is None
    other.press("S")
    assert np.array_equal(other.drawn().panes[0].seen.pixels, truth().draw(without=[RED]))

    for name in ("step.png", "run.mp4"):
        list(export(other.session.recording, tmp_path / name, range(1), View(), False))
    with av.open(tmp_path / "run.mp4") as video:
        first = next(video.decode(video=0)).to_ndarray(format="rgb24")
    # A still has the frame, the picture and the but-for picture. A video shows them in turn.
    for pixels, count in ((rgb(QImage(tmp_path / "step.png"))[:1200:3, ::3], 3), (first, 2)):
        paddles = (abs(pixels[:500].astype(int) - GREEN) < 20).all(axis=2).any(axis=0)
        assert np.diff(paddles.astype(int)).tolist().count(1) == count


def test_the_open_dialog_offers_the_atari_preprocessing(user):
    user.press("Ctrl+Shift+O")
    dialog = user.dialog(AgentDialog)
    user.click(dialog.more, QPoint(8, dialog.more.height() // 2))
    user.click(dialog.atari, QPoint(8, dialog.atari.height() // 2))
    spec = dialog.entries.request(EnvSpec("taxi")).spec
    assert spec.wrappers == (WrapperSpec(ATARI),)
    assert Entries.of(spec) == Entries(environment=GAME, atari=True)
    assert dialog.height() < 680


def test_blame_and_the_audit_work_from_pictures(launch):
    game = Catch()
    seed = next(seed for seed in range(99) if game.reset(seed=seed) and game.ball == 20)
    user = launch(GAME, late_catcher, seed)
    user.pause()
    user.press("Y")
    user.until(lambda: user.session.blaming.quoted or user.error)
    user.press("Y")
    user.until(lambda: user.window.tools.branch.futures or user.error)
    assert "The last chance was step 14" in user.headline
    assert np.array_equal(user.drawn().panes[0].seen.pixels[36, 20], RED)

    run, auditing = user.window.run, user.session.auditing
    user.press("U")
    user.type(run.count, "4")
    user.until(lambda: (auditing.found and not auditing.running) or user.error)
    assert not user.error
    assert auditing.found.groups


def test_a_picture_that_is_stored_on_its_side_is_edited_as_it_looks(launch):
    user = launch("highway", "camera")
    user.pause()
    (pane,) = user.drawn().panes
    own = next(mark for mark in pane.seen.marks if mark.thing.name == "own car")
    start, scale = pane.target(own).center(), pane.transform.m11()
    user.drag(start.toPoint(), (start + QPointF(9, 2) * scale).toPoint())
    user.imagined()
    after = user.drawn().panes[0].seen.pixels
    assert np.array_equal(after[np.roll(own.mask, (2, 9), (0, 1))], pane.seen.pixels[own.mask])
    user.press("Esc")
    corners = (pane.transform.map(QPointF(*at)).toPoint() for at in ((50, 4), (90, 12)))
    assert draw_box(user, *corners).explanation.question.boxes == ((4, 50, 12, 90),)
