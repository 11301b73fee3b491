"""Opens the window, runs it until it is closed, and waits for its threads."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import Any

from PySide6.QtCore import QEventLoop, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication
from threadpoolctl import threadpool_limits

from butfor.core.agents.spec import AgentSpec, Undecided
from butfor.core.environments.rendering import process_left_as_found
from butfor.core.environments.spec import spec_for
from butfor.core.errors import ButforError, in_plain_words
from butfor.core.rollout.request import Request, load_for, temperature_for
from butfor.core.rollout.resolving import request_for
from butfor.core.rollout.rollout import Rollout
from butfor.core.user_code.luck import borrowing_generators
from butfor.core.user_code.stalls import reporting_stalls
from butfor.gui.shell.window import Window
from butfor.gui.state.session import Session

NO_DISPLAY = (
    "There is no display to open the window on. Run it on a desktop or under xvfb-run; "
    "`butfor explain` and `butfor record` need none."
)


@process_left_as_found()
@borrowing_generators()
def watch(
    agent: Any,
    env: Any = None,
    *,
    seed: int = 0,
    sample: bool = False,
    env_options: Mapping[str, Any] | None = None,
    description: Any = None,
    wrappers: Sequence[Any] = (),
    frame_stack: int = 1,
    mask: bool = False,
    reset_options: Mapping[str, Any] | None = None,
) -> None:
    """Open the window on an agent, and return when it is closed.

    `agent` is anything that `load_agent` takes, and `env` an environment or its id. The
    environment is copied, never stepped. An RL Zoo folder needs no `env`.
    """
    if env is None and not isinstance(agent, str | PathLike):
        raise ButforError("Give the environment too. Only an agent's folder or file can name it.")
    env = agent if env is None else env
    spec = spec_for(env, env_options, description, "", wrappers, frame_stack, reset_options)
    with reporting_stalls():
        watch_request(request_for(AgentSpec(agent, sample=sample, mask=mask), spec), seed)


def watch_request(request: Request, seed: int) -> int:
    """Load the agent first, so that a mistake in it is raised before any window appears."""
    simulator = request.spec.start()
    try:
        agent = load_for(simulator, request)
    except Undecided:
        if not _has_display():
            raise
        return run_window(lambda window: window.session.start(request, seed))  # The window asks.
    Rollout(simulator, agent, temperature_for(agent, request.agent)).start(seed)
    return run_window(lambda window: window.session.start(request, seed, (simulator, agent)))


def run_window(start: Callable[[Window], object], full_screen: bool = False) -> int:
    application = QApplication.instance() or _new_application()
    session, loop = Session(), QEventLoop(application)
    window = Window(session)
    window.closed.connect(loop.quit)
    with responsive(), _guarded(window), borrowing_generators():
        window.show()
        room = window.screen().availableSize()
        if sys.platform == "win32" and window.frameSize().boundedTo(room) != window.frameSize():
            window.showMaximized()  # Windows would leave the timeline under the taskbar
        if full_screen:
            window.appearance.toggle_full_screen()
        start(window)
        window.files.offer_unsaved_work()
        loop.exec()
        if window.isVisible():  # The display was lost, so nothing has stopped the workers.
            window.close()
        session.join()
    window.deleteLater()
    return 0


@contextmanager
def responsive() -> Iterator[None]:
    """Keep the window smooth: limit NumPy's threads, and switch Python's threads more often."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(0.0005)
    try:
        with threadpool_limits(max(1, (os.cpu_count() or 2) // 4), "blas"):
            yield
    finally:
        sys.setswitchinterval(interval)


def _has_display() -> bool:
    displays = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform != "linux" or any(map(os.environ.get, displays))


def _new_application() -> QApplication:
    if not _has_display():
        raise ButforError(NO_DISPLAY)
    said: list[str] = []

    def on_message(kind: QtMsgType, _: object, text: str) -> None:
        said.append(text)
        if kind == QtMsgType.QtFatalMsg:  # Qt is about to abort, so nothing can be raised
            lacking = "Qt cannot start: a system library is missing. `scripts/run` names them all."
            unreachable = any("could not connect to display" in line for line in said)
            print(f"butfor: {NO_DISPLAY if unreachable else lacking}", file=sys.stderr, flush=True)
            os._exit(2)

    qInstallMessageHandler(on_message)
    application = QApplication(["butfor"])
    qInstallMessageHandler(None)
    application.setStyle("Fusion")
    application.setQuitOnLastWindowClosed(False)
    return application


@contextmanager
def _guarded(window: Window) -> Iterator[None]:
    """Close the window on Ctrl+C or SIGTERM, and show any uncaught error in its banner."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    close = QTimer(window, singleShot=True)
    close.timeout.connect(window.close)
    handlers = {number: signal.signal(number, lambda *_: close.start(0)) for number in numbers}
    heartbeat = QTimer(window, interval=200)  # Python sees a signal only while it is running
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()
    hook = sys.excepthook

    def show(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        if not isinstance(error, ButforError):
            hook(kind, error, trace)
        window.alerts.warn(in_plain_words(error))

    sys.excepthook = show
    try:
        yield
    finally:
        sys.excepthook = hook
        heartbeat.stop()
        for number, handler in handlers.items():
            signal.signal(number, handler)
