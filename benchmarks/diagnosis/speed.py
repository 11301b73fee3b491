"""How long `butfor check` takes, from the command's start: `python speed.py [PART ...]`."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "benchmarks"))

from verdicts import run_parts  # noqa: E402


def timed(folder, *words):
    """The seconds until the first finding is printed, and until the end."""
    command = [sys.executable, "-c", "from butfor.commands import main; main()", "check", *words]
    began, first = time.perf_counter(), float("inf")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=folder, **pipes) as process:
        for line in process.stdout:
            if "found so far" in line or line.startswith("Finding"):
                first = min(first, time.perf_counter() - began)
    return first, time.perf_counter() - began


def courier(folder):
    shutil.copy(ROOT / "examples" / "courier.py", folder)
    subprocess.run([sys.executable, "courier.py"], cwd=folder, check=True)
    first, whole = timed(folder, "courier.py:Courier", "--agent", "courier.zip")
    yield "A cheap world: the first finding, s", first, 5
    yield "A cheap world: the whole check, s", whole, 20


def highway(folder):
    yield "Highway, the reckless driver, s", timed(folder, "highway", "--agent", "reckless")[1], 120


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, courier, highway))
