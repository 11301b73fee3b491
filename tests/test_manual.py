"""The manual's examples run, what it names exists, and it names what is public."""

import dataclasses
import inspect
import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from toys import Tank, fill_below_half

import butfor
from butfor.commands import COMMANDS, main
from butfor.core.analysis.what_if import Sandbox
from butfor.core.environments.spec import spec_for
from butfor.core.rollout.request import Request
from butfor.core.rollout.setup import prepare
from butfor.resources import demos

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
WHOLE = "\n".join(page.read_text("utf-8") for page in PAGES)


def text(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)


def run(page):
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings]


def test_every_page_is_listed_and_every_picture_is_shown():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert set(re.findall(r"docs/(\w+\.md)", readme)) == {p.name for p in ROOT.glob("docs/*.md")}
    shown = set(re.findall(r"pictures/([\w.-]+)\)", WHOLE))
    assert shown == {picture.name for picture in ROOT.glob("docs/pictures/*")}


def test_the_commands_are_understood(monkeypatch, capsys):
    for name in COMMANDS:
        monkeypatch.setattr(import_module(f"butfor.commands.{name}"), "run", lambda _: 0)
    lines = re.findall(r"^butfor .*", "".join(re.findall(r"```sh(.*?)```", WHOLE, re.DOTALL)), re.M)
    assert len(lines) > 20
    for line in lines:
        words = shlex.split(line.rstrip("\\"), comments=True)
        assert main(words[1:]) == 0, f"{line}: {capsys.readouterr().err}"


def test_the_flags_exist(capsys):
    for name in COMMANDS:
        with pytest.raises(SystemExit):
            main([name, "--help"])
    flag = r"(?<![\w-])--[a-z][a-z-]*[a-z]"
    offered = set(re.findall(flag, capsys.readouterr().out))
    about_other_programs = {"architecture.md", "results.md", "study.md"}
    guides = {page.name for page in ROOT.glob("docs/*.md")} - about_other_programs
    assert set(re.findall(flag, "".join(map(text, guides)))) <= offered


def test_the_api_page_names_everything_public():
    result = [field.name for field in dataclasses.fields(butfor.Result)] + dir(butfor.Result)
    keywords = list(inspect.signature(butfor.Explainer).parameters)
    public = {*butfor.__all__, *butfor.metrics.__all__, *result, *keywords}
    quoted = re.findall(r"\w+", " ".join(re.findall(r"`(.+?)`", text("api.md").replace("```", ""))))
    assert {name for name in public if name[0] != "_"} <= set(quoted)


def test_the_api_examples_open_a_window_and_agree(qapp, monkeypatch, tmp_path):
    from PySide6.QtCore import QTimer

    from butfor.gui.shell.window import Window
    from butfor.gui.state.playback import Playback

    titles, show = [], Window.show

    def show_then_quit(window):
        def quit_on_a_step():
            if playback.step and window.isVisible():
                titles.append(window.windowTitle())
                QTimer.singleShot(0, window.close)

        playback: Playback = window.session.playback
        playback.moved.connect(quit_on_a_step)
        show(window)

    monkeypatch.setattr(Window, "show", show_then_quit)
    shutil.copy(demos()["overtake"], tmp_path / "drive.butfor")
    monkeypatch.chdir(tmp_path)
    names = run("api.md")
    assert "CartPole" in titles[0]
    exact, sampled = (names[name].scores["shapley"] for name in ("result", "finer"))
    assert sampled == pytest.approx(exact, abs=0.04)
    assert "top" in names  # the recording had an explained step


def test_the_scores_example():
    result = run("scores.md")["result"]
    assert result.action_names[result.action] == "hit"
    assert result.counterfactuals[0].state.tolist() == [17, 10]


@pytest.mark.parametrize("language", ["toml", "python"])
def test_the_descriptions(language, tmp_path):
    (source,) = blocks("environments.md", language)
    assert len(source.splitlines()) < 30
    (description := tmp_path / "tank.toml").write_text(source)
    if language == "python":
        description = run("environments.md")["TankDescription"]
    result = butfor.explain_agent(fill_below_half, Tank(), [40, 3, 1], description=description)
    assert "Fill" in str(result)
    assert "level = 40 cm" in str(result)

    request = Request.of(spec_for(Tank(), None, description), fill_below_half)
    simulator = request.spec.start()
    setup = prepare(request, simulator)
    assert [region.name for region in simulator.observer.scene().regions] == ["level"]
    if language == "python":
        step = Sandbox(setup, simulator).show(result.state)
        assert step.scene.regions[0].box == (20, 60, 60, 100)


def test_the_readmes_pong_agent_is_moved_by_what_it_reads(tmp_path, capsys):
    (agent := tmp_path / "follow.py").write_text(blocks("../README.md", "python")[0])
    assert main(["explain", "ALE/Pong-v5", "--agent", f"{agent}:agent", "--step", "22"]) == 0
    assert "because of its own paddle and the ball" in capsys.readouterr().out
