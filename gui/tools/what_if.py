"""Edit the paused state with the keyboard."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QGridLayout, QWidget

from butfor.core.attribution import Feature
from butfor.core.environments.domain import Domain
from butfor.core.environments.pictures.domain import PictureDomain
from butfor.gui.state.session import Session
from butfor.gui.tools.tool import Shown, Tool
from butfor.gui.widgets import FAINT, Label, column, number_box, scrolling

_MOST_EDITORS, _COLUMNS, _MOST_CHOICES = 120, 4, 50
_HINT = "Change a value here, or drag, click or scroll on the frame. Esc puts it all back."
_PICTURE_HINT = (
    "In the picture that the agent sees, click a thing to erase it, or drag it. Drag with Shift to "
    "draw a box, which becomes a cause of its own. Esc puts it all back."
)


class WhatIfTool(Tool):
    title, shortcut = "What if", "W"
    purpose = "Change the state, and see what the agent would do"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.editors: dict[int, QComboBox | QDoubleSpinBox] = {}
        self._names: dict[int, Label] = {}
        self._built_for: tuple[Domain, tuple[int, ...]] | None = None
        self._area = scrolling(QWidget())
        self._hint = Label(role=FAINT)
        self.body.setLayout(column(self._hint, (self._area, 1), margin=8))

    def show_step(self, shown: Shown) -> None:
        domain, step = shown.domain, shown.step
        features = domain.editable(step)[:_MOST_EDITORS]
        if self._built_for != (domain, features):
            self._build(domain, features)
        state, pictured = self.session.hypothetical.values, isinstance(domain, PictureDomain)
        self._hint.setText(_PICTURE_HINT if pictured else _HINT)
        for feature, editor in self.editors.items():
            name, changed = domain.name(feature, step.scene), state[feature] != step.state[feature]
            if isinstance(domain, PictureDomain) and (thing := domain.thing(step, feature)):
                name = thing.name
            self._names[feature].setText(f"{'● ' * int(changed)}{name}")
            editor.setAccessibleName(name)
            with QSignalBlocker(editor):
                if isinstance(editor, QComboBox):
                    editor.setPlaceholderText("moved" * pictured)
                    editor.setCurrentIndex(editor.findData(float(state[feature])))
                elif editor.value() != round(state[feature], editor.decimals()):
                    editor.setValue(state[feature])

    def _build(self, domain: Domain, features: tuple[int, ...]) -> None:
        self._built_for, self.editors, self._names = (domain, features), {}, {}
        form, across = QWidget(), _COLUMNS if len(features) > 8 else 1 + (len(features) > 4)
        across = min(across, 2) if isinstance(domain, PictureDomain) else across  # long names
        grid = QGridLayout(form)
        for place, feature in enumerate(features):
            self.editors[feature] = self._editor(feature, domain.features[feature])
            self._names[feature] = Label(wrap=False)
            down, side = divmod(place, across)
            grid.addWidget(self._names[feature], down, 2 * side, Qt.AlignmentFlag.AlignRight)
            grid.addWidget(self.editors[feature], down, 2 * side + 1)
        grid.setRowStretch(len(features), 1)
        grid.setColumnStretch(2 * across, 1)
        # `setWidget` would delete the old form at once, perhaps while Qt is still using an editor.
        if old := self._area.takeWidget():
            old.setParent(self)
            old.deleteLater()
        self._area.setWidget(form)
        self.setFocusProxy(next(iter(self.editors.values()), form))

    def _editor(self, index: int, feature: Feature) -> QComboBox | QDoubleSpinBox:
        if not feature.continuous and len(feature.values) <= _MOST_CHOICES:
            combo = QComboBox()
            for value in feature.values:
                combo.addItem(feature.text(value), value)
            combo.activated.connect(lambda: self._edit(index, combo.currentData()))
            return combo
        low, high = min(feature.values), max(feature.values)
        spin = number_box(feature.name)
        spin.setSuffix(f" {feature.unit}".rstrip())
        digits = next((d for d in range(6) if (high - low) * 10**d >= 4), 6)
        reach = 5 * max(abs(low), abs(high), high - low) if feature.continuous else 0
        spin.setDecimals(digits + 1 if feature.continuous else 0)
        spin.setSingleStep(10**-digits)
        spin.setRange(low - reach, high + reach)
        spin.valueChanged.connect(lambda value: self._edit(index, value))
        return spin

    def _edit(self, feature: int, value: float) -> None:
        hypothetical = self.session.hypothetical
        if self.shown:
            state = hypothetical.values.copy()
            state[feature] = value
            hypothetical.edit(state)
