"""A sweep in the window."""

import json

from PySide6.QtWidgets import QLabel, QTableView
from sweep_toys import BAD, GOOD, Drift, plain_returns, save_run, steer


def opened(user):
    user.session.jobs = 1
    user.window.space.show_sweep()
    return user.window.run.sweep


def finished(user, view):
    user.until(lambda: not view.reporting.running and view.view.drawn)
    return " ".join(label.text() for label in view.view.findChildren(QLabel))


def test_an_attribute_is_chosen_swept_exported_and_opened(launch, tmp_path):
    user = launch("sweep_toys:Drift-v0", "sweep_toys:steer")
    view = opened(user)
    what, values = view.factors[0].what, view.factors[0].values
    user.until(lambda: what.findText("Option: wind") >= 0)
    assert what.findText("Attribute: steps") < 0
    user.choose(what, "Attribute: settings.push")
    assert values.text() == "1.0, 0.25, 0.5, 2.0, 4.0"
    values.setText("1, -1")
    user.click(view.go)
    assert "does much worse at -1" in finished(user, view)

    user.press("Ctrl+P")
    user.name_file(page := tmp_path / "sweep.html")
    user.until(lambda: view.status.text().startswith("Saved"))
    assert "does much worse at -1" in page.read_text()
    user.click(view.save)
    user.name_file(file := tmp_path / "sweep.json")
    user.until(file.exists)
    user.until(lambda: view.status.text().startswith("Saved"))
    first, second = (one["returns"] for one in json.loads(file.read_text())["variants"])
    assert first == plain_returns(Drift, steer, range(20))

    table = view.view.findChildren(QTableView)[0]
    table.setFocus()
    table.selectRow(1)
    user.press("Return")
    worst = min(range(20), key=lambda seed: second[seed] - first[seed])
    user.until(lambda: user.session.setup.request.spec.wrappers and not view.isVisible())
    user.until(lambda: user.session.step and user.session.step.seed == worst)

    opened(user)  # The next sweep does not start from that variant.
    user.choose(what, "Delay")
    user.click(view.go)
    finished(user, view)
    assert view.reporting.report.result.variants[0]["returns"] == first


def test_a_folder_of_checkpoints_and_a_mistake(launch, tmp_path):
    run = save_run(tmp_path / "run", [GOOD, GOOD, BAD])
    user = launch(
        "CartPole-v1", str(run / "model_15000_steps.zip"), options={"max_episode_steps": 60}
    )
    view, user.session.jobs = user.window.run.sweep, 1
    user.drop(run)
    user.until(lambda: view.isVisible() and view.factors[0].values.text() == str(run))
    assert "It collapsed between 10,000 and 15,000 steps" in finished(user, view)
    user.choose(view.factors[0].what, "Hidden features")
    view.factors[0].values.setText("pole angel")
    user.click(view.go)
    user.until(lambda: "Did you mean pole angle?" in view.error.text())
