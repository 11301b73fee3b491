"""Other processes: killed, out of room, or watched for what they import."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest
from recording.samples import in_memory, opened, read_everything, save, sql

from butfor.core.files import journals

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
BUTFOR = "import sys; from butfor.commands import main; sys.exit(main())"

# Prints a step's number once both writers have confirmed its note.
LIVE_SESSION = """
import itertools, sys
from pathlib import Path
from butfor.core.recording.header import Note
from butfor.core.recording.recording import Recording

source, folder = Recording.open(Path(sys.argv[1])), Path(sys.argv[2])
live = Recording.scratch(folder / "scratch.butfor", source.header, print)
live.start_mirror(folder / "mirror.butfor", 0, print)
for number in itertools.count():
    live.keep(live.append(source.step(number % len(source))), source.explanation(0))
    if number % 3 == 0:
        live.put_note(Note(number, number, "saved", id=str(number)))
        live.writer.flush()
        live.mirror.flush()
        print(number, flush=True)
"""


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("attempt", range(4))
def test_a_session_killed_at_any_moment_keeps_all_that_it_saved(tmp_path, attempt):
    with python(LIVE_SESSION, save(in_memory(), tmp_path / "source.butfor"), tmp_path) as session:
        said = session.stdout.readline()
        time.sleep(random.uniform(0, 0.3))
        session.kill()
        saved = [int(number) for number in (said + session.stdout.read()).split()]
    for name in ("scratch.butfor", "mirror.butfor"):
        assert len(read_everything(tmp_path / name)) > saved[-1]
        with opened(tmp_path / name) as recording:
            assert set(recording.notes) >= set(map(str, saved))
            assert recording.explained >= set(range(saved[-1] + 1))
        assert sql(tmp_path / name, "PRAGMA integrity_check") == [("ok",)]


@posix
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_a_stopped_command_leaves_a_file_that_opens(tmp_path, stop):
    path = tmp_path / "run.butfor"
    arguments = "record", "taxi", "--episodes", 100_000, "--explain", "none", "-o", path
    heeding = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); " + BUTFOR
    with python(heeding, *arguments, stderr=subprocess.PIPE) as command:
        seen = 0
        while not seen and command.poll() is None:
            time.sleep(0.05)
            seen = path.exists() and sql(path, "SELECT count(*) FROM steps")[0][0]
        time.sleep(random.uniform(0, 0.4))
        command.send_signal(getattr(signal, stop))
        assert "Traceback" not in command.stderr.read()
    assert len(read_everything(path)) >= seen > 0


def test_a_write_that_was_cut_off_is_undone_and_never_reaches_a_new_file(tmp_path):
    path = save(in_memory(episodes=3), tmp_path / "run.butfor")
    dying = (
        "import os, sqlite3, sys; d = sqlite3.connect(sys.argv[1]);"
        "d.execute('PRAGMA cache_size = 1'); d.execute('UPDATE frames SET webp = zeroblob(9000)');"
        "os._exit(1)"
    )
    for replaced in (False, True):
        python(dying, path).communicate()
        assert journals(path)
        expected = in_memory(episodes=1 if replaced else 3)
        if replaced:
            save(expected, path, overwrite=True)
        assert len(read_everything(path)) == len(expected)


@posix
def test_a_full_disk_stops_the_command_and_keeps_the_file(tmp_path):
    path = tmp_path / "run.butfor"
    cramped = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (120_000, 120_000)); " + BUTFOR
    arguments = "record", "blackjack", "--episodes", 10_000, "--explain", "none", "-o", path
    command = python(cramped, *arguments, stderr=subprocess.PIPE)
    (complaint,) = command.communicate()[1].splitlines()
    assert command.returncode == 2
    assert f"{path} could not be written" in complaint
    assert len(read_everything(path)) > 0


@posix
@pytest.mark.parametrize("suffix", [".mp4", ".png", ".csv"])
def test_a_full_disk_leaves_no_export(tmp_path, suffix):
    path, out = save(in_memory(), tmp_path / "run.butfor"), tmp_path / f"out{suffix}"
    cramped = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (2000, 2000)); " + BUTFOR
    command = python(cramped, "export", path, "--steps", "1-11", "-o", out, stderr=subprocess.PIPE)
    assert f"{out} could not be written" in command.communicate()[1]
    assert (command.returncode, list(tmp_path.iterdir())) == (2, [path])


def test_a_killed_export_leaves_nothing_under_its_name(tmp_path):
    path, out = save(in_memory(episodes=20), tmp_path / "run.butfor"), tmp_path / "out.mp4"
    with python(BUTFOR, "export", path, "-o", out) as command:
        while command.poll() is None and not any(f.stat().st_size for f in tmp_path.glob(".*")):
            time.sleep(0.05)
        assert command.poll() is None
        command.kill()
    assert not out.exists()


def loaded(code, *arguments):
    listing = "; import sys; print(*{name.partition('.')[0] for name in sys.modules})"
    process = python(code + listing, *arguments)
    modules = set(process.communicate()[0].split())
    assert process.returncode == 0
    return modules


def test_replay_loads_no_agent_or_simulation(tmp_path):
    path = save(in_memory("highway", 2), tmp_path / "run.butfor")
    simulation = {"torch", "gymnasium", "highway_env", "pygame"}
    reading = "import butfor, sys; [step.frame for step in butfor.read_recording(sys.argv[1])]"
    assert not loaded(reading, path) & {*simulation, "PySide6"}
    command = "from butfor.commands import main; assert not main()"
    assert not loaded(command, "export", path, "-o", tmp_path / "a.csv") & {*simulation, "PySide6"}
    assert not loaded(command, "export", path, "-o", tmp_path / "a.html") & {*simulation, "av"}


def test_recording_loads_no_qt(tmp_path):
    command = "from butfor.commands import main; assert not main()"
    assert "PySide6" not in loaded(command, "record", "blackjack", "-o", tmp_path / "a.butfor")
    assert (tmp_path / "a.butfor").exists()
