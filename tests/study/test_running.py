"""The whole study at a tiny size: its files, resuming, and whose folder it is."""

import csv
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from butfor import ButforError
from butfor.commands import main, study
from butfor.core.study import running
from butfor.core.study.folder import PARTS, SETTINGS, Folder
from butfor.core.study.jobs import Settings

TINY = Settings(
    mistakes=1,
    picture_states=2,
    truth_samples=3000,
    sample_counts=(10, 200),
    trace_states=3,
    runs=3,
    states=3,
    replacements=100,
    simulated_runs=200,
    stride=40,
)
FILES = [name for experiment in running.EXPERIMENTS for name in experiment.FILES]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    path = tmp_path_factory.mktemp("study")
    running.run_study(TINY, path, cores=2)
    return path


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def rows(path, **wanted):
    with path.open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def test_it_writes_just_the_files_that_it_claims(finished):
    assert {path.name for path in finished.iterdir()} == {*FILES, "report.html", SETTINGS, PARTS}


def test_the_report_holds_every_table_and_picture_and_links_to_nothing(finished):
    page = (finished / "report.html").read_text(encoding="utf-8")
    for name in FILES:
        if name.endswith(".png"):
            with Image.open(finished / name) as picture:
                assert np.ptp(np.asarray(picture.convert("L"))) > 200
        else:
            (table,) = re.findall(rf"\({name}\)</h3>(.*?)</table>", page)
            assert table.count("<tr>") - 1 == len(rows(finished / name)) > 0
    assert page.count('src="data:image/') == sum(name.endswith(".png") for name in FILES)
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert "reduced sizes" in page


@pytest.mark.parametrize("sampler", ["ours", "published"])
def test_both_samplers_close_in_on_the_truth(finished, sampler):
    few, many = (
        sum(float(row["error"]) for row in rows(finished / "error.csv", sampler=sampler, samples=n))
        for n in ("10", "200")
    )
    assert 0 < many < few / 2


def test_the_causes_found_beat_random_ones(finished):
    case = {"environment": "Highway", "values": "visited", "k": "3"}
    found, guessed = (
        float(rows(finished / "replacement.csv", method=method, **case)[0]["action changes"])
        for method in ("resp-oc", "random")
    )
    assert found > guessed
    found, guessed = (
        float(rows(finished / "known-causes.csv", method=method)[0]["top feature is a cause"])
        for method in ("resp-oc", "random")
    )
    assert found > 3 * guessed


def test_an_interrupted_run_resumes_to_the_same_tables(finished, copy, monkeypatch, capsys):
    lost = sorted((copy / PARTS).glob("*-1.npz"))
    lost[0].write_bytes(lost[0].read_bytes()[:100])
    for path in (*lost[1:], *(copy / name for name in FILES)):
        path.unlink()
    measure, measured = running._measure, []

    def interrupt_the_third(study, job):
        measured.append(job)
        if len(measured) == 3:
            raise KeyboardInterrupt
        return measure(study, job)

    monkeypatch.setattr(running, "_measure", interrupt_the_third)
    monkeypatch.setattr(study, "QUICK", TINY)
    command = ["study", "--quick", "--jobs", "1", "-o", str(copy)]
    assert main(command) == 130
    assert "run the command again" in capsys.readouterr().err
    assert main(command) == 0
    assert len(measured) == len(lost) + 1
    assert re.search(r"FAILS +MeanRESP never exceeds.*\n +Blackjack: In ", capsys.readouterr().out)
    for name in FILES:
        assert (copy / name).read_bytes() == (finished / name).read_bytes()


@pytest.mark.parametrize("change", [{"seed": 1}, {"truth_samples": 10}, {"agent": "reckless"}])
def test_it_will_not_mix_two_studies(copy, change):
    with pytest.raises(ButforError, match=f"differs in {next(iter(change))}.*--force"):
        running.run_study(replace(TINY, **change), copy)


def test_it_will_not_replace_an_unrelated_file(tmp_path, capsys):
    (tmp_path / "report.html").write_text("mine")
    for output, said in ((tmp_path, "holds report.html"), (tmp_path / "report.html", "is a file")):
        assert main(["study", "--quick", "-o", str(output)]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert said in line
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_overwriting_drops_the_old_study_and_nothing_else(copy):
    (copy / "notes.txt").write_text("mine")
    Folder(copy).claim({"seed": 1}, [*FILES, "report.html"], overwrite=True)
    assert {path.name for path in copy.rglob("*")} == {"notes.txt", SETTINGS, PARTS}
