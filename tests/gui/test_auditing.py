"""The run: the table of episodes and the audit, worked by clicks and keys."""

import html
import re
from functools import partial

import gymnasium
import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QComboBox, QFrame, QLabel, QPushButton

from butfor.core.agents.built_in import built_in_agents
from butfor.core.analysis.audit import auditor, charts
from butfor.core.analysis.diagnosis import diagnosing
from butfor.core.environments.spec import EnvSpec
from butfor.core.present.reports import Link
from butfor.gui.panels.report_view import Figure
from butfor.gui.shell.open_dialog import AgentDialog

PICK_UP, NORTH = 4, 1
NAME = "a & b $x^$"
SHORT = {"max_episode_steps": 22}


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    """On a busy machine these small audits would seem worth more processes."""
    monkeypatch.setattr("butfor.core.rollout.processes.cores", lambda: 1)


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    """An optimal taxi, except that it never picks up at the red stop."""
    simulator = EnvSpec("taxi").start()
    table = built_in_agents(simulator)["optimal"]().scores(np.arange(500.0)[:, None]).copy()
    for goal in range(4):
        table[simulator.world.base.encode(0, 0, 0, goal), NORTH] = 1000
    path = tmp_path_factory.mktemp("agents") / f"{NAME}.npy"
    np.save(path, table)
    return path


def audit(user, episodes):
    user.press("U")
    user.type(user.window.run.count, str(episodes))
    return finished(user)


def finished(user):
    user.until(lambda: not user.session.auditing.running)
    assert not user.error
    return user.session.auditing.found


def cells(user, title):
    model = user.window.run.episodes.model
    column = [one.title for one in model.columns].index(title)
    return [model.index(row, column).data() for row in range(model.rowCount())]


def click_row(user, row):
    table = user.window.run.episodes.table
    user.click(table.viewport(), table.visualRect(table.model().index(row, 0)).center())


def sort_by(user, column):
    header = user.window.run.episodes.table.horizontalHeader()
    user.click(header.viewport(), QPoint(header.sectionViewportPosition(column) + 15, 8))


def at_last_chance(user):
    user.until(lambda: user.session.blaming.choice or user.error)
    assert user.window.stage.isVisible()
    return user.playback.step


def buttons(user, start):
    found = user.window.run.findings.findChildren(QPushButton)
    return [one for one in found if one.text().startswith(start)]


def words(user):
    labels = user.window.run.findings.findChildren(QLabel)
    return "\n".join(label.text() for label in labels if label.isVisible())


def section(user, title):
    sections = user.window.run.findings.findChildren(QFrame)
    return next(one for one in sections if one.accessibleName().startswith(title))


def pictures(user, title):
    findings = user.window.run.findings
    user.until(lambda: findings.drawn and not findings.picturing.busy)
    assert not user.error
    return {one.accessibleName(): one.image for one in section(user, title).findChildren(Figure)}


def test_from_a_kind_of_failure_to_its_last_chance_and_back(launch, flawed):
    user = launch("taxi", flawed, options=SHORT)
    run, toolbar = user.window.run, user.window.toolbar
    audit(user, 30)
    env = gymnasium.make("Taxi-v4")
    at_red = [s for s in range(30) if [*env.unwrapped.decode(env.reset(seed=s)[0])][2] == 0]
    assert f"It failed in {len(at_red)} of 30 episodes" in words(user)
    assert user.window.minimumSizeHint().width() <= 1280

    typical = user.session.auditing.found.groups[0].typical
    decision, ending, *_ = pictures(user, charts.FAILURES)
    assert "drive north" in decision
    assert ending.startswith("After step 21")
    user.click(buttons(user, "List them")[0])
    assert cells(user, "Seed") == [str(seed) for seed in at_red]
    assert set(cells(user, "Rescue")) == {user.session.domain.action_name(PICK_UP)}
    user.click(buttons(user, "Typical")[0])
    step = at_last_chance(user)
    assert (step.seed, step.action, *step.state[:3]) == (typical, NORTH, 0, 0, 0)

    user.click(toolbar.run)
    assert run.isVisible()
    click_row(user, len(at_red) - 1)
    assert at_last_chance(user).seed == at_red[-1]
    user.press("U", "Home", "Return")
    assert at_last_chance(user).seed == at_red[0]


def test_charts_follow_the_score_and_another_agent_is_compared(launch, flawed):
    user = launch("taxi", flawed, options=SHORT)
    run, found = user.window.run, audit(user, 20)
    assert len(before := pictures(user, charts.ATTENTION)) == 3
    user.choose(section(user, charts.ATTENTION).findChild(QComboBox), "Shapley")
    assert user.session.view.method == "shapley"
    assert pictures(user, charts.ATTENTION) != before
    assert len(pictures(user, charts.WHERE)) == 2
    never, _ = charts.charts(found, user.session.domain, charts.WHERE, "shapley")
    red_block = np.arange(25) < 5  # The passenger is the outer feature down the map.
    assert np.nanmin(never.values[red_block]) == 1
    assert np.nanmax(never.values[~red_block]) == 0

    user.choose(run.other, "optimal")
    finished(user)
    user.until(lambda: not section(user, charts.AGAINST).visibleRegion().isEmpty())
    assert f"Only {found.agent} fails with" in words(user)
    assert len(pictures(user, charts.AGAINST)) == 2
    assert min(map(float, cells(user, "Other's"))) > 0


def test_a_fix_is_tried_for_a_kind_of_failure(launch, flawed):
    user = launch("taxi", flawed, options=SHORT)
    audit(user, 12)
    user.click(buttons(user, "Try a fix")[0])
    with_rule, without = finished(user).fix.paired.failures
    assert with_rule < without
    assert f"from {without} to {with_rule}" in words(user)


class Pit(gymnasium.Env):
    """Each step costs 1, and jumping into the pit ends the costs."""

    observation_space = gymnasium.spaces.Box(-1.0, 30.0, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.clock = self.np_random.uniform(0, 3), 0
        return np.array([self.place, self.clock], "f4"), {}

    def step(self, action):
        self.place, self.clock = self.place + 1, self.clock + 1
        fell, arrived = bool(action == 1), self.place > 12
        info = {"is_success": arrived and not fell} if fell or arrived else {}
        return np.array([self.place, self.clock], "f4"), -1.0, fell or arrived, False, info


def jumper(observation):
    return int(observation[0] > 4)


def test_the_question_starts_with_a_diagnosis_that_is_kept_and_leads_the_page(
    launch, tmp_path, monkeypatch
):
    monkeypatch.setattr(diagnosing, "diagnose", partial(auditor.diagnose, effort=0.1))
    user = launch(f"{__name__}:Pit", f"{__name__}:jumper")
    run, auditing = user.window.run, user.session.auditing
    user.press("U")
    run.count.setValue(8)
    user.until(buttons(user, "Find out")[0].isVisible)
    user.click(buttons(user, "Find out")[0])
    user.until(lambda: auditing.found.diagnosis)
    user.click(run.steer)
    assert (run.status.text(), auditing.diagnosed) == ("Stopped.", False)
    user.click(run.question)
    assert len(finished(user).rows) == 8
    assert auditing.diagnosed
    assert not run.question.isVisible()
    finding = auditing.report.sections[0]
    assert "Finding" in finding.title
    assert words(user).index(finding.title) < words(user).index("It failed in 8 of 8")
    assert auditing.report.sections[-1].folded
    assert "What butfor understood" not in words(user)
    assert "with seed" in next(
        iter(pictures(user, charts.FAILURES))
    )  # signals, as it draws nothing

    link = next(part for part in finding.parts if isinstance(part, Link))
    user.click(buttons(user, link.label)[0])
    user.until(lambda: not run.isVisible() and user.playback.step.seed == link.seed)
    headings = [one.label for one in user.session.links]
    assert f"example: {', beside '.join(headings)}".lower() == link.label.lower()
    assert len(headings) == 2
    user.until(lambda: user.session.document.unsaved)
    user.press("U")
    user.click(run.save)
    user.name_file(saved := tmp_path / "found.butfor")
    finished(user)

    user = launch()
    user.drop(saved)
    user.until(user.window.run.isVisible)
    assert finding.title in words(user)
    user.click(user.window.run.page)
    user.name_file(page := tmp_path / "found.html")
    user.until(lambda: page.exists() or user.error)
    text = html.unescape(page.read_text("utf-8"))
    assert text.index(finding.title) < text.index("It failed in 8 of 8")


def test_where_no_failure_is_defined_the_control_is_offered(launch):
    user = launch("toys:Tank-v0", "toys:fill_below_half")
    audit(user, 4)
    assert "No failure is defined, so" in words(user)
    assert "return<N" not in words(user)
    user.click(buttons(user, "Define failure")[0])
    user.until(lambda: user.window.findChild(AgentDialog))
    dialog = user.window.findChild(AgentDialog)
    assert dialog.fails_when.isVisible()
    assert dialog.focusWidget() is dialog.fails_when
    dialog.reject()


def test_it_stops_goes_on_and_sorts(launch):
    user = launch("blackjack")
    run, auditing = user.window.run, user.session.auditing
    user.press("U")
    user.type(run.count, "300")
    user.until(lambda: auditing.found.rows)
    user.click(run.steer)
    assert run.steer.text() == "Continue"
    assert run.status.text().startswith("Stopped")
    user.click(run.steer)
    finished(user)
    lost = [row.seed for row in auditing.found.failed]
    assert cells(user, "Seed") == [*map(str, lost + sorted(set(range(300)) - set(lost)))]
    sort_by(user, 2)
    returns = [float(text.replace("−", "-")) for text in cells(user, "Return")]
    assert returns == sorted(returns) != returns[::-1]
    sort_by(user, 0)
    sort_by(user, 0)
    assert cells(user, "Seed")[:2] == ["299", "298"]


def test_ordinary_play_has_the_table_too(launch):
    user = launch("taxi", seed=3)
    user.finish_episode()
    steps, episodes = user.playback.cursor + 1, user.window.run.episodes
    user.step()
    user.press("U")
    user.until(lambda: not episodes.listing.busy)
    assert cells(user, "Seed") == ["3", "4"]
    assert cells(user, "Return")[0] == str(21 - steps)
    assert cells(user, "Outcome")[1] == "Not played to its end"
    click_row(user, 0)
    assert user.playback.step.seed == 3
    user.press("U", "Space")
    assert user.playback.playing
    assert user.window.stage.isVisible()


def test_a_saved_audit_opens_with_no_agent_and_gives_a_report(launch, flawed, tmp_path):
    user = launch("taxi", flawed, options=SHORT)
    run, found = user.window.run, audit(user, 12)
    user.click(run.save)
    user.name_file(tmp_path / "audit.butfor")
    finished(user)
    user.press("Ctrl+S")
    user.name_file(tmp_path / "played.butfor")
    user.until(lambda: not user.window.saving.busy)

    for name in ("played", "audit"):
        user = launch()
        run = user.window.run
        user.drop(tmp_path / f"{name}.butfor")
        user.until(run.isVisible)
        assert user.session.setup is None
        assert user.session.auditing.found.rows == found.rows
    click_row(user, len(found.failed))
    assert "does not hold the steps" in user.error
    user.click(buttons(user, "Typical")[0])
    assert at_last_chance(user).seed == found.groups[0].typical

    user.press("U")
    user.press("Ctrl+P")
    user.name_file(tmp_path / "report.html")
    user.until(lambda: not user.window.saving.busy)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert NAME not in page
    assert html.escape(NAME) in page
    assert html.escape(user.session.blaming.found.sentences[0]) in page
    assert page.count("data:image/webp") >= 2 * len(found.groups)
    assert page.rpartition("<tbody>")[2].count("<tr") == 12
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_the_demo_opens_each_kind_of_failure_with_no_agent(launch):
    user = launch()
    run = user.window.run
    user.window.tour.start(["audit"])
    user.until(run.isVisible)
    found = user.session.auditing.found
    assert len({group.title for group in found.groups}) == len(found.groups) > 1
    for typical, group in zip(buttons(user, "Typical"), found.groups, strict=True):
        (row,) = (row for row in found.rows if row.seed == group.typical)
        if row.instead:
            user.click(typical)
            user.until(lambda row=row: user.playback.step.seed == row.seed)
            assert at_last_chance(user).index == row.last_chance
            user.press("U")
    assert user.session.setup is None


def test_the_demo_of_a_check_offers_only_what_it_can_open(launch):
    user = launch()
    user.window.tour.start(["check"])
    user.until(user.window.run.isVisible)
    (example,) = buttons(user, "Example")
    assert (example.isEnabled(), example.text().endswith("(needs the agent)")) == (False, True)
    user.click(next(one for one in buttons(user, "") if one.property("primary")))
    assert (user.error, user.window.space.showing) == ("", "step")


def test_an_agent_that_cannot_be_loaded_is_named_and_the_audit_stays(launch, tmp_path):
    (broken := tmp_path / "broken.npy").write_text("not an array")
    user = launch("blackjack")
    found = audit(user, 10)
    user.choose(user.window.run.other, "Another file…")
    user.name_file(broken)
    user.until(lambda: user.error)
    assert "broken.npy" in user.error
    assert user.session.auditing.found.rows == found.rows


def test_the_table_lets_go_of_a_recording_that_is_replaced(launch):
    user = launch("taxi")
    user.press("U")
    listing = user.window.run.episodes.listing
    listing.start(lambda _: None, suspended=True)
    user.watch("blackjack")
    user.until(lambda: user.session.domain.kind == "blackjack")
    assert not listing.busy
