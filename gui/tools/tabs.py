"""The explanation's three panels, and a tab beside them for each tool that is open."""

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QTabBar, QTabWidget

from butfor.gui.panels.causes import CausesPanel
from butfor.gui.panels.contrast import ContrastPanel
from butfor.gui.panels.convergence import ConvergencePanel
from butfor.gui.state.session import Session
from butfor.gui.tools.branch import BranchTool
from butfor.gui.tools.compare import CompareTool
from butfor.gui.tools.notes import NotesTool
from butfor.gui.tools.options import OptionsTool
from butfor.gui.tools.policy_map import PolicyMapTool
from butfor.gui.tools.reward_terms import RewardTermsTool
from butfor.gui.tools.reward_weights import RewardWeightsTool
from butfor.gui.tools.tool import Tool
from butfor.gui.tools.what_if import WhatIfTool
from butfor.gui.widgets import splitter


class Tools(QTabWidget):
    tabs_changed = Signal()
    details_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(tabsClosable=True, tabBarAutoHide=True, documentMode=True)
        self.setAccessibleName("Explanation and tools")
        self.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._session = session
        self.causes, self.contrast = CausesPanel(session), ContrastPanel(session)
        self.convergence = ConvergencePanel(session)
        self.causes.cause_chosen.connect(self.contrast.choose)
        self.causes.details_wanted.connect(self.toggle_details)
        self.inner = splitter(self.contrast, self.convergence)
        self.outer = splitter(self.causes, self.inner)
        self.addTab(self.outer, "Explanation")
        for side in QTabBar.ButtonPosition:
            self.tabBar().setTabButton(0, side, None)
        self.what_if, self.branch = WhatIfTool(session), BranchTool(session)
        self.policy_map, self.compare = PolicyMapTool(session), CompareTool(session)
        self.terms, self.weights = RewardTermsTool(session), RewardWeightsTool(session)
        self.notes, self.options = NotesTool(session), OptionsTool(session)
        analyses = self.what_if, self.branch, self.policy_map, self.compare
        self.all: tuple[Tool, ...] = (*analyses, self.terms, self.weights, self.notes, self.options)
        for tool in self.all:
            tool.setParent(self)
            tool.hide()
        self.tabCloseRequested.connect(self.close_tab)

    def toggle_details(self) -> None:
        """Between one ranking, and all four scores with the matrix."""
        self.causes.detailed = self.convergence.detailed = detailed = not self.causes.detailed
        self.contrast.set_detailed(detailed)
        for panel in (self.causes, self.convergence):
            panel.refresh_if_shown()
        self.details_changed.emit()

    def open(self, tool: Tool) -> None:
        if tool.needs_pause:
            self._session.playback.set_playing(False)
        if self.indexOf(tool) < 0:
            self.setTabToolTip(self.addTab(tool, tool.title), tool.purpose)
        self.setCurrentWidget(tool)
        self.tabs_changed.emit()
        tool.setFocus()

    def close_tab(self, index: int) -> None:
        if isinstance(tool := self.widget(index), Tool):
            self.removeTab(index)
            tool.put_away()
            self.tabs_changed.emit()

    def minimumSizeHint(self) -> QSize:
        """Count only the explanation, so that opening a tool never widens the window."""
        least = self.outer.minimumSizeHint()
        return least.boundedTo(QSize(least.width(), 150))
