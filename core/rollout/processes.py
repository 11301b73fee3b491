"""Worker processes that name their hangs, and never outlive the process that started them."""

import multiprocessing
import os
import sys
import threading
import time
from typing import Any

from butfor.core.user_code.stalls import report_stalls


def cores() -> int:
    """How many cores this process may use, or the cluster if joblib has been pointed at one."""
    from joblib import effective_n_jobs

    return int(effective_n_jobs(-1))


def pool(jobs: int, return_as: str = "generator") -> Any:
    """A `joblib.Parallel` that hands out one task at a time."""
    from joblib import Parallel

    return Parallel(
        jobs, return_as=return_as, batch_size=1, initializer=_begin, initargs=(os.getpid(),)
    )


def kill_workers() -> None:
    """End the pool's processes in mid-task, so that a thread that waits for them gets an error."""
    from joblib.externals.loky import get_reusable_executor

    get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def _begin(parent: int) -> None:
    os.dup2(2, 1)  # What a job prints must not get among the results of the program that waits.
    sys.stdout = sys.stderr
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    # Slowness is left to the parent, or every worker would say the same.
    forever = threading.current_thread(), threading.Event(), True
    threading.Thread(target=report_stalls, args=forever, daemon=True).start()


def _end_with(parent: int) -> None:
    if sys.platform == "win32":  # There an orphan keeps its parent's id, but holds a handle to it.
        starter = multiprocessing.parent_process()
        assert starter is not None
        starter.join()
    else:
        while os.getppid() == parent:
            time.sleep(0.2)
    os._exit(1)
