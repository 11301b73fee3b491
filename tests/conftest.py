import os
import sys

import pytest
from hypothesis import settings
from PySide6.QtCore import QSettings

os.environ["QT_QPA_PLATFORM"] = "offscreen"
if os.name == "nt":  # where Qt finds no fonts offscreen, unless it is given a folder
    import matplotlib

    os.environ["QT_QPA_FONTDIR"] = f"{matplotlib.get_data_path()}/fonts/ttf"
# The tests run in one process per core already.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_home(tmp_path_factory, monkeypatch):
    """Keeps every test, and the commands that it starts, out of the user's data and settings."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    # Qt reads that variable only once, so one test's preferences would reach the next.
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(home / "config"))


@pytest.fixture(autouse=True, scope="session")
def _small_surveys(tmp_path_factory):
    """All tests share one cache, and slow worlds get a small background unless asked."""
    from butfor.core.rollout import survey

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BUTFOR_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(survey, "FULL_BACKGROUND", 0)
        patch.setattr(survey, "STRIDE", 1)
        patch.setattr("butfor.core.analysis.audit.findings.EFFORT", 0)  # no diagnosis unless asked
        yield


@pytest.fixture(autouse=True)
def _own_modules(tmp_path_factory, monkeypatch):
    """Forgets the modules that a test wrote, so that another test may use the same names."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    before, written = set(sys.modules), str(tmp_path_factory.getbasetemp())
    yield
    for name in sys.modules.keys() - before:
        if str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(written):
            del sys.modules[name]
