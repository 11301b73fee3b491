"""Themes, sizes, remembered settings and accessible names."""

import pytest
from PySide6.QtWidgets import (
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QHeaderView,
    QLineEdit,
    QScrollArea,
    QSlider,
)

from butfor.gui.drawing import theme


@pytest.mark.parametrize("environment", ["taxi", "highway"])
def test_everything_fits_1280_by_720(launch, environment):
    user = launch(environment)
    user.finish_episode() if environment == "taxi" else user.pause()
    user.press("E")
    user.until(lambda: not user.window.heat_map.channel.busy)
    for key in "WFMANOP":
        user.window.stage.setFocus()
        user.press(key)
        QApplication.processEvents()
        assert user.window.size().toTuple() == (1280, 720), key
    assert user.window.tools.count() == 7


def test_settings_are_remembered_and_the_hint_is_shown_once(launch):
    user = launch("taxi")
    assert user.window.offers.message.text().startswith("Press Space to ask why")
    size = user.window.answer.headline.font().pointSizeF()
    user.window.menus.actions["dark"].trigger()
    user.press("3", "+", "P")
    assert user.window.answer.headline.font().pointSizeF() > 1.3 * size
    user.press("P", "Ctrl+Q")
    theme.apply("light")

    user = launch("taxi")
    assert not user.window.offers.isVisible()
    assert theme.current() is theme.DARK
    assert (user.session.view.method, user.playback.speed) == ("shapley", 2)


def test_presentation_mode_shows_all_the_words_and_leaves_the_table_as_it_was(launch):
    user = launch("blackjack")
    user.pause()
    user.answer()
    table, words = user.window.tools.causes.table, user.window.answer.findChild(QScrollArea)
    width = table.columnWidth(1)
    user.press("P")
    user.until(lambda: user.window.answer.height() > 0.9 * user.window.stage.height())
    assert words.verticalScrollBar().maximum() == 0
    user.press("P")
    user.until(lambda: table.font() == QApplication.font())
    user.until(lambda: table.columnWidth(1) == width)


def test_every_control_has_an_accessible_name(launch):
    user = launch("highway")
    user.pause()
    user.press("W")
    kinds = QComboBox, QAbstractSpinBox, QLineEdit, QSlider, QAbstractItemView
    controls = [one for kind in kinds for one in user.window.findChildren(kind)]

    def is_part(widget):
        parent = widget.parentWidget()
        return parent is not None and (isinstance(parent, kinds) or is_part(parent))

    own = [one for one in controls if not is_part(one) and not isinstance(one, QHeaderView)]
    assert len(own) > 40
    assert [one for one in own if not one.accessibleName()] == []


def test_no_two_commands_share_a_key(launch):
    actions = launch().window.menus.actions.values()
    keys = [key.toString() for action in actions for key in action.shortcuts()]
    assert "Ctrl+Q" in keys
    assert len(set(keys)) == len(keys)
