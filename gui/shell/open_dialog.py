"""The dialog for one's own agent, which sets up whatever the command line can, and remembers it."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from PySide6.QtCore import QSettings, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QSpinBox, QWidget

from butfor.core.agents.formats import ACTIVATIONS, STATE_DICTIONARIES
from butfor.core.agents.zoo import environment_named_in
from butfor.core.environments.failures import RULES
from butfor.core.environments.options import parse_options, split_options, typed_value
from butfor.core.environments.spec import EnvSpec
from butfor.core.environments.wrapping import (
    ATARI,
    FRAME_STACK,
    MOST_FRAMES,
    NORMALIZE,
    WrapperSpec,
    typed_wrappers,
)
from butfor.core.errors import ButforError
from butfor.core.families.registry import ALIASES
from butfor.core.present.privacy import HIDDEN, base_name, secrets_of, without_secrets
from butfor.core.rollout.request import Request
from butfor.gui.dialogs import (
    SOLVED_ENVIRONMENTS,
    AgentForm,
    browse,
    pick_file,
    pick_folder,
    statistics_from,
)
from butfor.gui.widgets import choice, named, number_box, row, text_box, tooltip

_OTHERS = ("CartPole-v1", "MountainCar-v0", "Acrobot-v1", "Pendulum-v1", "LunarLander-v3")
_MOST_RECENT, _KEY = 8, "recent_agents"
_WITH_OPTIONS = "options", "reset_options", "wrappers"
_WITH_PATHS = "agent", "environment", "description", "statistics"
_OF_ENVIRONMENT = *_WITH_OPTIONS, "frames", "atari", "description", "fails_when"
_KINDS = "", "values", "logits", "probabilities"
_SCALINGS = (
    "Ask if it is unclear",
    "Rescale it from ±1 to the bounds of the actions",
    "It is the action",
)


@dataclass(frozen=True)
class Entries:
    """What was typed in the dialog."""

    agent: str = ""
    environment: str = ""
    options: str = ""
    wrappers: str = ""
    frames: int = 1
    statistics: str = ""
    description: str = ""
    sample: bool = False
    mask: bool = False
    rescale: bool = False
    activation: str = ""
    atari: bool = False
    fails_when: str = ""
    reset_options: str = ""
    unscaled: bool = False
    """Whether the output is the action. With neither this nor `rescale`, nobody has said."""
    trust: bool = False
    kind: str = ""
    temperature: float = 0.0

    @property
    def is_plain(self) -> bool:
        """Whether it needs none of the further options."""
        first = self.agent, self.environment
        return self == Entries(*first, activation=self.activation, fails_when=self.fails_when)

    def answered(self, changes: Mapping[str, Any]) -> "Entries":
        """With an answer to `Undecided`, which is in the terms of an `AgentSpec`."""
        ((name, value),) = changes.items()
        if name == "normalize":
            return replace(self, statistics=str(value or "none"))
        return replace(self, **changes, unscaled=not value if name == "rescale" else self.unscaled)

    @property
    def title(self) -> str:
        agent = "/".join(Path(self.agent).parts[-2:]) or "The built-in agent"
        place = f" in {base_name(self.environment)}" if self.environment else ""
        frames = f"{self.frames} frames" * (self.frames > 1)
        more = self.options, self.wrappers, frames, "masked" * self.mask, "sampling" * self.sample
        return ", ".join(filter(None, [agent + place, "Atari preprocessing" * self.atari, *more]))

    @property
    def environment_part(self) -> "Entries":
        plain = replace(self, sample=False, mask=False, rescale=False, unscaled=False, trust=False)
        plain = replace(plain, kind="", temperature=0.0)
        return replace(plain, agent="", statistics="", activation="", fails_when="")

    @property
    def discreet(self) -> "Entries":
        """With no secret, to be remembered."""
        try:
            secrets = secrets_of(self._spec())
        except (ValueError, OSError):  # a file of options that it names may be gone
            secrets = []
        texts = {name: without_secrets(getattr(self, name), secrets) for name in _WITH_OPTIONS}
        return replace(self, **texts)  # type: ignore[arg-type]

    def _spec(self) -> EnvSpec:
        wrappers = ["Atari"] * self.atari + [*filter(str.strip, split_options(self.wrappers, ";"))]
        return EnvSpec(
            self.environment,
            parse_options(split_options(self.options, ";")),
            self.description or None,
            typed_wrappers(wrappers, self.frames),
            fails_when=self.fails_when,
            reset_options=parse_options(split_options(self.reset_options, ";")),
        )

    def request(self, current: EnvSpec) -> Request:
        """The `current` environment may hold live objects, so it is kept if left as offered."""
        if not (self.environment or self.agent):
            raise ButforError("Choose an environment, or an agent's file or folder that names one.")
        from_files = self.environment in ("", environment_named_in(Path(self.agent)))
        if any(HIDDEN in getattr(self, name) for name in _WITH_OPTIONS):
            raise ButforError(f"No secret is remembered. Type it again in place of {HIDDEN}.")
        spec = replace(
            self._spec(), name=self.agent if from_files and self.agent else self.environment
        )
        normalizes = any(wrapper.path == NORMALIZE for wrapper in current.wrappers)
        usable = current.live or not (from_files or normalizes)
        if usable and self.environment_part == Entries.of(current).environment_part:
            spec = replace(current, fails_when=self.fails_when)
        statistics = statistics_from(self.statistics)
        return Request.of(
            spec,
            self.agent or None,
            normalize=statistics,
            sample=self.sample,
            mask=self.mask,
            rescale=self.rescale if self.rescale or self.unscaled else None,
            trust=self.trust,
            activation=self.activation,
            kind=self.kind or None,
            temperature=self.temperature or None,
        )

    @classmethod
    def of(cls, spec: EnvSpec) -> "Entries":
        """An environment, as it would be typed."""
        if spec.live:
            return cls(environment=spec.name, fails_when=spec.fails_when)
        wrappers = [one for one in spec.wrappers if one.path != NORMALIZE]  # from the statistics
        stacked = wrappers[-1:] and wrappers[-1].path == FRAME_STACK
        frames = wrappers.pop().options["frames"] if stacked else 1
        atari = wrappers[:1] == [WrapperSpec(ATARI)]
        return cls(
            environment=spec.name,
            atari=atari,
            options=_as_typed(spec.options),
            reset_options=_as_typed(spec.reset_options),
            wrappers="; ".join(one.typed for one in wrappers[atari:]),
            frames=frames,
            description=spec.description if isinstance(spec.description, str) else "",
            fails_when=spec.fails_when,
        )


def entries_of(request: Request) -> Entries:
    """What is being watched, as it would be typed."""
    agent, typed = request.agent, str | Path
    statistics = agent.normalize if isinstance(agent.normalize, typed) else ""
    return replace(
        Entries.of(request.spec),
        agent=str(agent.source) if isinstance(agent.source, typed) else "",
        statistics="none" if agent.normalize is False else str(statistics),
        sample=agent.sample,
        mask=agent.mask,
        rescale=bool(agent.rescale),
        unscaled=agent.rescale is False,
        activation=agent.activation,
        trust=agent.trust,
        kind=agent.kind or "",
        temperature=agent.temperature or 0.0,
    )


def environments_in(path: Path) -> list[str]:
    """What a Python file offers that may make an environment, likeliest first. It is not run."""
    try:
        body = ast.parse(path.read_bytes()).body
    except (SyntaxError, ValueError) as error:
        raise ButforError(f"{path.name} is not valid Python: {error}.") from error
    classes: list[str] = []
    for node in body:
        if isinstance(node, ast.ClassDef):
            bases = map(ast.unparse, node.bases)
            classes += [node.name] * any(base.endswith("Env") or base in classes for base in bases)
    functions = [node.name for node in body if isinstance(node, ast.FunctionDef)]
    makers = [name for name in functions if re.search(r"(^|_)(make|env)($|_)", name)]
    return [f"{path}:{name}" for name in (*makers, *classes)]


def _as_typed(options: Mapping[str, Any]) -> str:
    return "; ".join(f"{key}={typed_value(value)}" for key, value in options.items())


def recent_entries(settings: QSettings) -> list[Entries]:
    try:
        return msgspec.json.decode(str(settings.value(_KEY, "[]")), type=list[Entries])
    except msgspec.MsgspecError:  # the settings file was edited by hand
        return []


def remember_entries(settings: QSettings, *new: Entries) -> None:
    """Also drops any secret from the entries that are there already."""
    whole = (
        replace(one, **{name: _from_anywhere(getattr(one, name)) for name in _WITH_PATHS})  # type: ignore[arg-type]
        for one in new
    )
    if kept := list(dict.fromkeys(one.discreet for one in (*whole, *recent_entries(settings)))):
        settings.setValue(_KEY, msgspec.json.encode(kept[:_MOST_RECENT]).decode())


def _from_anywhere(typed: str) -> str:
    """With a whole path for a file, or for the file in `file.py:name`."""
    file, found, name = typed.partition(".py:")
    path = Path(file + ".py" * bool(found))
    is_path = typed and typed.lower() not in ALIASES and path.exists()
    return f"{path.absolute()}{f':{name}' * bool(found)}" if is_path else typed


def _value_of(field: QWidget) -> str:
    """The Qt property that holds what the user has entered: "text", "checked" and so on."""
    return str(field.metaObject().userProperty().name())


class AgentDialog(AgentForm):
    """Asks for an agent, and the environment to watch it in."""

    code_chosen = Signal(Path)

    def __init__(self, parent: QWidget, entries: Entries, recent: Sequence[Entries]) -> None:
        super().__init__(parent, "Open your own environment and agent")
        self.agent.setPlaceholderText(
            "a file, an RL Zoo folder, a built-in name or module:function"
        )
        pick_its_folder = partial(pick_folder, self, "Agent's folder", self.picked)
        tip = "A training run's folder. One with many checkpoints starts a sweep of them"
        self.agent_row.addWidget(browse(tip, pick_its_folder, "Folder…"))
        self.recent = named(QComboBox(placeholderText="fill in an earlier set-up"), "Recent")
        self.recent.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.recent.addItems([one.title for one in recent])
        self.recent.activated.connect(lambda number: self.fill(recent[number]))
        tip = "An id, file.py:Class, file.py:function or module:Id"
        self.environment = named(QComboBox(editable=True), "Environment", tip)
        self.environment.addItems([*ALIASES, *_OTHERS, *SOLVED_ENVIRONMENTS])
        self.environment.setSizeAdjustPolicy(self.recent.sizeAdjustPolicy())
        pick = partial(pick_file, self, "Environment", "Python (*.py)", self.code_chosen.emit)
        environment_row = row((self.environment, 1), browse("Choose its Python file", pick))
        if line := self.environment.lineEdit():
            line.setPlaceholderText("the one that the agent's files name")
        self.options = text_box("Options", "key=value; key=value; or a .toml file")
        self.reset_options = text_box("Reset options", "for reset(options=…): key=value; key=value")
        self.wrappers = text_box(
            "Wrappers", "innermost first: TimeAwareObservation; module.Class:key=value"
        )
        self.wrappers.setToolTip("If there are none, those that an RL Zoo folder names are used")
        self.frames = named(QSpinBox(minimum=1, maximum=MOST_FRAMES), "Frame stack")
        self.frames.setSpecialValueText("none, or as the agent's files say")
        self.frames.setSuffix(" frames")
        self.frames.setToolTip("Stacks observations as Stable-Baselines3's VecFrameStack does")
        self.description = text_box("Description", "optional .toml file")
        self.fails_when = text_box("Fails when", "as butfor knows it; or such as return<100")
        self.fails_when.setToolTip(tooltip(f"What blame and audits count as failing: {RULES}"))
        self.atari = QCheckBox("Preprocess an Atari game in the usual way")
        self.atari.setToolTip("Every fourth frame, 84 × 84 and grey, in a stack of 4")
        self.sample = QCheckBox("Draw actions by chance, from its probabilities")
        tip = "For continuous actions. A network that ends in a tanh usually needs rescaling"
        self.rescale = choice("Its output", tip, lambda: None, *_SCALINGS)
        self.use_mask = QCheckBox(
            "Use the action mask: choose only among the actions that it allows"
        )
        self.use_mask.setToolTip(
            'From action_masks() or info["action_mask"]. MaskablePPO always does'
        )
        tip = "What comes between the layers. Add ,tanh if the network also ends in one"
        self.activation = named(QComboBox(editable=True), "Activation", tip)
        self.activation.addItems([*ACTIVATIONS, "relu,tanh", "tanh,tanh", "relu,none", "tanh,none"])
        if line := self.activation.lineEdit():
            line.setPlaceholderText("the file cannot tell: CleanRL's PPO has tanh, its DQN relu")
        tip = "What a network's or a function's output means, where that cannot be told"
        self.kind = choice("Its scores are", tip, lambda: None, "as butfor finds", *_KINDS[1:])
        self.temperature = number_box("Temperature", "Draw actions from softmax(scores / T)")
        self.temperature.setSpecialValueText("none")
        self.more = QCheckBox("More options")
        self.form.addRow("Activation", self.activation)
        self.agent.textChanged.connect(self._offer_activation)
        self._offer_activation()
        self.form.insertRow(0, "Environment", environment_row)
        self.form.insertRow(0, "Recent", self.recent)
        self.form.setRowVisible(0, bool(recent))
        self.form.addRow("Fails when", self.fails_when)
        self.form.addRow("", self.more)
        made_by = self.options, self.reset_options, self.wrappers, self.frames, self.description
        read_by = self.normalize, self.rescale, self.kind, self.temperature
        self._further = *made_by, self.atari, *read_by, self.sample, self.use_mask, self.trust
        for field in self._further:
            self.form.addRow(field.accessibleName(), field)
        names = "agent", "environment", *_OF_ENVIRONMENT, "sample", "activation", "temperature"
        self._fields: dict[str, QWidget] = {name: getattr(self, name) for name in names}
        """By the names of `Entries`."""
        self._fields |= {"statistics": self.normalize, "mask": self.use_mask, "trust": self.trust}
        self.more.toggled.connect(self._show_more)
        self._show_more()
        self.fill(entries)
        self._first = entries.environment_part
        self.environment.editTextChanged.connect(self._environment_typed)
        self.agent.textEdited.connect(self._agent_typed)
        self.agent.setFocus()

    @property
    def entries(self) -> Entries:
        typed = {name: field.property(_value_of(field)) for name, field in self._fields.items()}
        typed = {name: one.strip() if isinstance(one, str) else one for name, one in typed.items()}
        typed["activation"] *= self._needs_activation
        scaling, kind = self.rescale.currentIndex(), _KINDS[self.kind.currentIndex()]
        return Entries(**typed, rescale=scaling == 1, unscaled=scaling == 2, kind=kind)

    def offer(self, environments: Sequence[str]) -> None:
        self.environment.insertItems(0, environments)
        self.environment.setCurrentIndex(0)

    def _show_more(self) -> None:
        for field in self._further:
            self.form.setRowVisible(field, self.more.isChecked())
        self.adjustSize()

    @property
    def _needs_activation(self) -> bool:
        return self.agent.text().strip().lower().endswith(STATE_DICTIONARIES)

    def _offer_activation(self) -> None:
        self.form.setRowVisible(self.activation, self._needs_activation)

    def fill(self, entries: Entries) -> None:
        self._fill(entries, self._fields)
        self.rescale.setCurrentIndex(1 if entries.rescale else 2 * entries.unscaled)
        self.kind.setCurrentIndex(_KINDS.index(entries.kind) if entries.kind in _KINDS else 0)
        self.more.setChecked(self.more.isChecked() or not entries.is_plain)
        self._offered = entries

    def _fill(self, entries: Entries, names: Iterable[str]) -> None:
        for name in names:
            self._fields[name].setProperty(_value_of(self._fields[name]), getattr(entries, name))

    def picked(self, path: Path) -> None:
        super().picked(path)
        self._agent_typed(str(path))

    def _agent_typed(self, text: str) -> None:
        """Offer the environment that the path names, unless the user has set one up."""
        name = environment_named_in(Path(text))
        if name and self.entries.environment_part == self._offered.environment_part:
            self._offered = Entries(environment=name)
            self._fill(self._offered, ("environment", *_OF_ENVIRONMENT))

    def _environment_typed(self, name: str) -> None:
        """The options and wrappers of the environment on screen would not suit another."""
        if self.entries.environment_part == replace(self._first, environment=name.strip()):
            self._first = Entries()
            self._fill(self._first, _OF_ENVIRONMENT)
