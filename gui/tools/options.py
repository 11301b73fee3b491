"""What to ask of the attribution engine, and for how long."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QFormLayout,
    QGridLayout,
    QLineEdit,
    QWidget,
)

from butfor.core.attribution import METHODS
from butfor.core.attribution.wording import METHOD_WORDS
from butfor.core.environments.domain import Domain
from butfor.core.environments.parsing import find_action, parse_groups, parse_names, parse_values
from butfor.core.errors import ButforError
from butfor.core.explain.causes import cause_space
from butfor.core.explain.questions import (
    BACKGROUNDS,
    CAUSES,
    LIVE,
    TARGETS,
    Budget,
    Question,
    background_for,
)
from butfor.core.explain.world_causes import rules_of
from butfor.core.present.answers import View
from butfor.core.steps import Step
from butfor.gui import widgets
from butfor.gui.state.session import Session
from butfor.gui.tools.tool import Shown, Tool
from butfor.gui.widgets import (
    FAINT,
    WARNING,
    Label,
    choice,
    column,
    named,
    number_box,
    row,
    scrolling,
)


class OptionsTool(Tool):
    title, shortcut = "Options", "O"
    purpose = "Choose the question, the background and the effort"
    needs_pause = False

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        ask, limit = self._ask, self._limit
        tip = "What is replaced: the state's features, or the rewards, discount and transitions"
        self.causes = choice("Causes", tip, ask, "The state", "The world's rules")
        tip = "The action; the agent's estimate of the state's worth; or one action's lead"
        self.target = choice("Explain", tip, ask, "The action", "The value estimate", "The margin")
        self.pair = _text("Margin between", "the best two", "Two actions, with a comma", ask)
        tip = "Where replacement values come from. It decides what the scores mean."
        kinds = "Visited states", "Uniform values", "One baseline state"
        self.background = choice("Background", tip, ask, *kinds)
        self.baseline = _text("Baseline", "a typical state", "A value for each feature", ask)
        self.groups = _text("Groups", "name = a, b; other = c", "Features replaced together", ask)
        self.fixed = _text("Held fixed", "a, b", "Features kept as they are, as context", ask)
        tip = "The most other features that may change along with a cause"
        self.max_witness = _number("Witnesses at most", tip, -1, 1000, 0, "any", ask)
        tip = "Count only the fewest witnesses with which a feature is ever a cause"
        self.smallest_only = _check("Smallest witness size only", tip, ask)
        tip = "Average over a feature's replacement values; off, sum them (uniform background)"
        self.normalize = _check("Domain normalisation", tip, ask)
        tip = "Weigh each witness assignment equally, not each witness set (uniform background)"
        self.pooled = _check("Pooled weights", tip, ask)
        tip = "Above 0, importance and the matrix describe draws from softmax(scores / T)"
        self.temperature = _number("Temperature", tip, -0.1, 1000, 2, "as it acts", ask)
        tip = "Continuous actions: how quickly a different action stops counting as the same"
        self.sharpness = _number("Sharpness", tip, 0, 1000, 2, "to suit the agent", ask)
        self.methods = {m: _check(w.name, w.meaning, ask) for m, w in METHOD_WORDS.items()}
        tip = "List every case where that is cheap, always, or never"
        self.exact = choice("Enumerate", tip, ask, "When cheap", "Always", "Never")
        tip = "The same seed gives the same numbers"
        self.seed = _number("Sampler seed", tip, 0, 1e9, 0, "", ask)
        self.top_k = _number("Causes shown", "How many are drawn on the frame", 1, 8, 0, "", limit)
        self.settle = _check("Stop once those have settled", "When their order is certain", limit)
        self.samples = _number("Samples", "Stop at this many", 0, 1e8, 0, "no limit", limit)
        self.seconds = _number("Seconds", "Stop after this long", 0, 3600, 1, "no limit", limit)
        tip = "Stop once every 95% interval reaches no further than this from its score"
        self.precision = _number("Precision", tip, 0, 1, 3, "no limit", limit)
        self.samples.setSingleStep(1000)
        self.precision.setSingleStep(0.005)
        self.problem = Label(role=WARNING)
        self.erasing = Label(
            "Whatever the background, a thing in a picture is replaced by erasing it.", FAINT
        )
        asked = self.target, self.pair, self.background, self.baseline, self.groups, self.fixed
        variants = self.max_witness, self.smallest_only, self.normalize, self.pooled
        self._forms = [
            _form("The question", self.causes, *asked),
            _form("Effort", self.top_k, self.settle, self.samples, self.seconds, self.precision),
            _form("Variants", *variants, self.temperature, self.sharpness),
            _form("Methods", *self.methods.values(), self.exact, self.seed),
        ]
        self.more = _check(
            "More options", "Variants of the scores, and which to compute", self.refresh
        )
        content = QWidget()
        self._grid = QGridLayout(content)
        defaults = widgets.button("Defaults", "Put every option back", self._defaults)
        foot = row(self.more, (self.problem, 1), defaults)
        self.body.setLayout(column((scrolling(content), 1), self.erasing, foot, margin=4))
        self.setFocusProxy(self.target)

    def show_step(self, shown: Shown) -> None:
        session, domain, step = self.session, shown.domain, shown.step
        question, budget = session.question, session.explaining.budget
        across = 4 if self.width() > 65 * self.fontMetrics().height() else 2
        if not self.is_new(
            domain, question, budget, session.view.top_k, across, self.more.isChecked()
        ):
            return
        self.problem.setText("")
        for place, form in enumerate(self._forms):
            self._grid.addWidget(form, *divmod(place, across))
            form.setVisible(place < 2 or self.more.isChecked())
        background = background_for(domain, question)
        self.causes.setCurrentIndex(CAUSES.index(question.causes))
        self.background.setEnabled(question.causes == "state")
        self.target.setCurrentIndex(TARGETS.index(question.target))
        self.background.setCurrentIndex(BACKGROUNDS.index(background))
        self.exact.setCurrentIndex((None, True, False).index(question.exact))
        self.pair.setText(", ".join(map(domain.action_name, question.pair)))
        self.baseline.setText(", ".join(f"{value:g}" for value in question.baseline))
        self.groups.setText("; ".join(f"{n} = {', '.join(group)}" for n, group in question.groups))
        self.fixed.setText(", ".join(question.fixed))
        self.pair.setEnabled(question.target == "margin")
        self.baseline.setEnabled(background == "baseline" and step.sight is None)
        self.erasing.setVisible(step.sight is not None)
        self.sharpness.setEnabled(domain.action_range is not None)
        self.temperature.setEnabled(domain.action_range is None)
        for method, box in self.methods.items():
            box.setChecked(method in (question.methods or METHODS))
        for name in ("smallest_only", "normalize", "pooled"):
            getattr(self, name).setChecked(getattr(question, name))
        self.settle.setChecked(bool(budget.settle))
        numbers = vars(question) | vars(budget) | {"top_k": session.view.top_k}
        for name, value in numbers.items():
            if isinstance(spin := getattr(self, name, None), QDoubleSpinBox):
                with QSignalBlocker(spin):
                    spin.setValue(spin.minimum() if value is None else value)

    def _ask(self) -> None:
        if self.shown is None:
            return
        try:
            question = self._question(self.shown.domain, self.shown.edited or self.shown.step)
        except ButforError as error:
            self.problem.setText(str(error))
            return
        self.problem.setText("")
        if question != self.session.question:
            self.session.set_question(question)

    def _question(self, domain: Domain, step: Step) -> Question:
        before, causes = self.session.question, domain
        background, target = BACKGROUNDS[self.background.currentIndex()], self.target.currentIndex()
        methods = tuple(method for method, box in self.methods.items() if box.isChecked())
        pair = [find_action(n, domain) for n in self.pair.text().split(",") if n.strip()]
        if not methods or len(set(pair)) not in (0, 2) or len(pair) > 2:
            raise ButforError("A margin needs two actions." if methods else "Choose a method.")
        if TARGETS[target] != "action" and methods != METHODS:
            methods = tuple(method for method in methods if not method.startswith("resp"))
            if not methods:
                raise ButforError("MeanRESP explains only actions. Choose another method too.")
        normalize, pooled = self.normalize.isChecked(), self.pooled.isChecked()
        if (pooled or not normalize) and background != "uniform":
            # These variants need the uniform background, so the later choice wins.
            if background == background_for(domain, before):
                background = "uniform"
            else:
                normalize, pooled = True, False
        baseline = self.baseline.text().strip() if background == "baseline" else ""
        if step.sight:  # the things have their names only at a step
            causes = replace(domain, features=cause_space(domain, step, before.boxes).features)
        asked = CAUSES[self.causes.currentIndex()]
        if asked == "world" and self.session.setup:  # any other agent is refused, with the reason
            causes = replace(domain, features=rules_of(self.session.setup).features)
        if "world" in (asked, before.causes):
            background, baseline = background_for(domain, Question()), ""
        remembers = step.context.memory is not None
        witnesses, temperature = int(self.max_witness.value()), self.temperature.value()
        return replace(
            before,
            background="" if background == background_for(domain, Question()) else background,
            baseline=tuple(parse_values(baseline, domain).tolist()) if baseline else (),
            groups=parse_groups(self.groups.text(), causes),
            fixed=parse_names(self.fixed.text(), causes, also=("memory",) * remembers),
            target=TARGETS[target],
            pair=tuple(pair) if TARGETS[target] == "margin" else (),
            methods=() if methods == METHODS else methods,
            max_witness=None if witnesses < 0 else witnesses,
            smallest_only=self.smallest_only.isChecked(),
            normalize=normalize,
            pooled=pooled,
            temperature=None if temperature < 0 else temperature,
            sharpness=self.sharpness.value() or None,
            exact=(None, True, False)[self.exact.currentIndex()],
            seed=int(self.seed.value()),
            causes=asked,
        )

    def _limit(self) -> None:
        top_k = int(self.top_k.value())
        budget = Budget(
            int(self.samples.value()) or None,
            self.seconds.value() or None,
            self.precision.value() or None,
            top_k if self.settle.isChecked() else None,
        )
        self.session.explaining.set_budget(budget)
        self.session.look(top_k=top_k)

    def _defaults(self) -> None:
        self.rest()  # so that every control is filled in again
        self.session.explaining.budget = LIVE
        self.session.look(top_k=View().top_k)
        self.session.set_question(Question())


def _text(name: str, placeholder: str, tip: str, changed: Callable[[], None]) -> QLineEdit:
    edit = widgets.text_box(name, placeholder, tip)
    edit.editingFinished.connect(changed)
    return edit


def _check(name: str, tip: str, changed: Callable[[], None]) -> QCheckBox:
    box = named(QCheckBox(name), name, tip)
    box.clicked.connect(lambda: changed())
    return box


def _number(
    name: str, tip: str, low: float, high: float, digits: int, off: str, changed: Callable[[], None]
) -> QDoubleSpinBox:
    """A box for a number. If `off` is given, it is shown in place of the lowest value."""
    spin = number_box(name, tip)
    spin.setDecimals(digits)
    spin.setRange(low, high)
    spin.setSingleStep(0.1 if digits > 1 else 1)
    spin.setSpecialValueText(off)
    spin.valueChanged.connect(lambda: changed())
    return spin


def _form(title: str, *fields: QWidget) -> QWidget:
    form = QWidget()
    layout = QFormLayout(form)
    layout.setContentsMargins(0, 0, 12, 0)
    layout.addRow(Label(title, bold=True))
    for field in fields:
        if isinstance(field, QCheckBox):
            layout.addRow(field)
        else:
            layout.addRow(Label(field.accessibleName(), wrap=False, tip=field.toolTip()), field)
    return form
