"""Why did the agent do that? `docs/api.md` describes everything that is public."""

import importlib
from typing import TYPE_CHECKING, Any

from butfor.core.attribution import (
    Counterfactual,
    Explainer,
    Feature,
    Result,
    explain,
    explain_stream,
)
from butfor.core.environments.rendering import process_left_as_found
from butfor.core.errors import ButforError

if TYPE_CHECKING:
    from butfor.core.agents.loading import load_agent
    from butfor.core.analysis.audit.api import audit
    from butfor.core.analysis.blame.api import blame
    from butfor.core.analysis.diagnosis.api import check
    from butfor.core.analysis.sweep.api import evaluate
    from butfor.core.environments.description import Description
    from butfor.core.explain.explain_agent import explain_agent
    from butfor.core.recording.recorded_run import read_recording
    from butfor.core.study import metrics
    from butfor.gui.app import watch

__all__ = [
    "ButforError",
    "Counterfactual",
    "Description",
    "Explainer",
    "Feature",
    "Result",
    "audit",
    "blame",
    "check",
    "evaluate",
    "explain",
    "explain_agent",
    "explain_stream",
    "load_agent",
    "metrics",
    "read_recording",
    "watch",
]

# Loaded on first use, so that `import butfor` needs NumPy alone.
_HOMES = {
    "Description": "core.environments.description",
    "audit": "core.analysis.audit.api",
    "blame": "core.analysis.blame.api",
    "check": "core.analysis.diagnosis.api",
    "evaluate": "core.analysis.sweep.api",
    "explain_agent": "core.explain.explain_agent",
    "load_agent": "core.agents.loading",
    "read_recording": "core.recording.recorded_run",
    "watch": "gui.app",
}


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return importlib.import_module("butfor.core.study.metrics")
    if name not in _HOMES:
        raise AttributeError(f"module 'butfor' has no attribute {name!r}")
    with process_left_as_found():
        return getattr(importlib.import_module(f"butfor.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    """So that completion offers what is not loaded yet."""
    return list(__all__)
