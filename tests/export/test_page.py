"""The exported page and the report, opened from disk in headless Chromium."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from recording.samples import AWKWARD_NOTES, in_memory, opened

from butfor.core.attribution.wording import METHOD_NAMES
from butfor.core.present.answers import View
from butfor.core.present.ranking import chart_bars
from butfor.core.present.terms import METHOD_LINES
from butfor.core.recording.header import Note
from butfor.core.recording.pacing import answer_at, shown_at
from butfor.gui.drawing.theme import DARK, LIGHT
from butfor.resources import demos

SMALLEST_TEXT = """(selector) => Math.min(...[...document.querySelectorAll(selector)].map(
    (text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a))"""


def is_in_view(page, selector):
    """Wholly on screen, and not under the phone's controls."""
    box, bar = (page.locator(one).bounding_box() for one in (selector, "#controls"))
    bottom = bar["y"] if page.viewport_size["width"] < 500 else page.viewport_size["height"]
    return box["y"] >= 0 and box["y"] + box["height"] <= bottom


def test_it_shows_the_frame_overlays_sentences_and_charts(visit):
    recording = in_memory("highway", 2)
    page, answer = visit(recording), answer_at(recording, 0, View())
    expect(page.locator("#frame")).to_have_js_property("naturalWidth", answer.step.scene.size[0])
    expect(page.locator("#headline")).to_have_text(answer.headline)
    expect(page.locator("#overlay")).to_contain_text(answer.leading[0].words)
    expect(page.locator("#bars span").first).to_have_text(answer.leading[0].name)
    expect(page.locator("#curves")).to_contain_text(answer.leading[0].name)
    expect(page.locator("#agent")).to_contain_text("the green car")
    expect(page.locator("#overlay")).not_to_contain_text("t would ")
    page.click("#ghost")
    expect(page.locator("#overlay")).to_contain_text("t would ")


def test_it_scrubs_steps_and_plays_even_after_the_speed_menu(visit):
    recording = in_memory()
    recording.put_note(Note(5, 6, "here"))
    page, last = visit(recording), len(recording) - 1
    place = page.locator("#place")
    for key, step in (
        ("Home", 0),
        ("ArrowRight", 1),
        ("n", 5),
        ("ArrowLeft", 4),
        ("End", last),
        ("p", 5),
    ):
        page.keyboard.press(key)
        expect(place).to_contain_text(f"step {step} ")
    expect(page.locator("#captions")).to_have_text("here")
    timeline = page.locator("#timeline").bounding_box()
    across = timeline["width"] * (last - 2 + 0.5) / len(recording)
    page.mouse.click(timeline["x"] + across, timeline["y"] + 20)
    expect(place).to_contain_text(f"step {last - 2} ")
    expect(page.locator("#causes")).to_be_hidden()
    page.focus("#speed")
    page.select_option("#speed", "4")
    page.keyboard.press("ArrowLeft")
    expect(place).to_contain_text(f"step {last - 3} ")
    page.keyboard.press("Space")
    expect(page.locator("#overlay")).to_contain_text("Delivered", timeout=30_000)
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator("#speed")).to_have_value("4")


def test_users_words_stay_text(visit):
    recording = in_memory(most=2)
    title = "</title><b>$title</b><!-- data -->"
    recording.header = replace(recording.header, title=title, agent="<i>mine</i>")
    actions = [replace(action, name="<b>&\x07") for action in recording.domain.actions]
    recording.domain = replace(recording.domain, actions=tuple(actions))
    for text in AWKWARD_NOTES:
        recording.put_note(Note(0, 0, text))
    page = visit(recording)
    assert tuple(page.locator("#captions p").all_text_contents()) == AWKWARD_NOTES
    assert page.title() == page.text_content("h1") == title
    assert "<i>mine</i>" in page.text_content("header")
    assert "<b>&" in page.text_content("#overlay")
    assert page.locator("#captions p *, #note-list span *, header b, parsererror").count() == 0


def test_overlays_follow_the_theme(visit):
    def css(colour):
        return "rgb({}, {}, {})".format(*bytes.fromhex(colour[1:]))

    page = visit(in_memory(most=2))
    label = page.locator("#overlay text").last
    expect(label).to_have_css("fill", css(LIGHT.text))
    page.emulate_media(color_scheme="dark")
    expect(label).to_have_css("fill", css(DARK.text))
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", css(LIGHT.window))


def test_a_failure_opens_on_its_blame_with_both_futures_and_the_grid(visit, crash_page):
    with opened(demos()["crash"]) as recording:
        answer, told = shown_at(recording, 7, View())
    page = visit(crash_page)
    expect(page.locator("#headline")).to_contain_text("The last chance was step 7")
    expect(page.locator("#but-for")).to_have_text(f"{told.found.reason} {answer.but_for}")
    expect(page.locator("#later")).to_contain_text("The trouble began around step 7")
    assert is_in_view(page, "#stage")
    assert is_in_view(page, "#but-for")
    expect(page.locator("#sides b")).to_have_text(["As it really went: Idle.", "Instead: Slower."])
    real, rescued = (image.get_attribute("src") for image in page.locator("#sides img").all())
    assert real != rescued
    page.click("#futures-play")
    expect(page.locator("#futures-step")).to_have_text("after step 8")
    rescues = sum(trial.rescued for trial in told.found.trials)
    expect(page.locator("#cells .rescues")).to_have_count(rescues)
    expect(page.locator("#cell-words")).to_contain_text("Slower at step 7: a rescue")
    page.get_by_label("Idle at step 7").click()
    expect(page.locator("#cell-words")).to_contain_text("what the agent did")
    expect(page.locator("#methods [aria-pressed=true]")).to_have_text("Why not Slower")
    page.get_by_role("button", name="Shapley").click()
    expect(page.locator("#but-for")).to_contain_text("Kept its lane")
    page.keyboard.press("Home")
    expect(page.locator("#futures")).to_be_hidden()
    expect(page.locator("#grid")).to_be_hidden()


def test_the_reader_switches_method_and_each_is_explained(visit):
    with opened(demos()["blackjack"]) as recording:
        page = visit(recording, View("shapley"))
        answers = {method: answer_at(recording, 0, View(method)) for method in METHOD_NAMES}
    expect(page.locator("#methods [aria-pressed=true]")).to_have_text("Shapley")
    for method, answer in answers.items():
        page.get_by_role("button", name=METHOD_NAMES[method], exact=True).click()
        figures = [text for bar in chart_bars(answer) for text in (bar.name, bar.figure)]
        expect(page.locator("#bars span")).to_have_text(figures)
        expect(page.locator("#headline")).to_have_text(answer.headline)
        expect(page.locator("#overlay")).to_contain_text(answer.strength_text(answer.leading[0]))
        expect(page.locator("#meaning")).to_have_text(METHOD_LINES[method])
        expect(page.locator("#terms")).to_contain_text(METHOD_NAMES[method])
    page.keyboard.press("n")
    expect(page.locator("#place")).to_contain_text("step 1 ")
    expect(page.locator("#methods [aria-pressed=true]")).to_have_text("Importance")


def test_on_a_phone_it_can_be_read_and_each_tap_is_seen(visit, crash_page):
    page = visit(crash_page, phone=True)
    expect(page.locator("#headline")).to_contain_text("The last chance")
    assert is_in_view(page, "#stage")
    assert is_in_view(page, "#but-for")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate(SMALLEST_TEXT, "#overlay text, #sides text") >= 10.5
    sizes = "all => all.map((one) => Math.min(one.offsetWidth, one.offsetHeight))"
    assert min(page.locator("button:visible, select").evaluate_all(sizes)) >= 44
    page.locator("#note-list button").last.tap()
    expect(page.locator("#place")).to_contain_text("step 8 ")
    assert is_in_view(page, "#stage")
    assert page.evaluate(SMALLEST_TEXT, "#curves text") >= 12
    page.locator("#terms").scroll_into_view_if_needed()
    page.tap("#previous")
    expect(page.locator("#place")).to_contain_text("step 7 ")
    assert is_in_view(page, "#stage")
    page.tap("#timeline", position={"x": 1, "y": 20})
    expect(page.locator("#place")).to_contain_text("step 0 ")


def test_play_on_a_step_that_is_held_counts_down_at_the_chosen_speed(visit, crash_page):
    page = visit(crash_page)
    page.clock.install()
    countdown = page.locator("#countdown")

    def seconds():
        return int(re.search(r"\d+", countdown.inner_text())[0])

    page.click("#play")
    expect(countdown).to_be_visible()
    at_first = seconds()
    page.clock.run_for(4000)
    assert 4 < (later := seconds()) <= at_first - 3
    page.select_option("#speed", "4")
    assert seconds() <= later / 4 + 1
    page.clock.run_for(1000 * (seconds() + 1))
    expect(page.locator("#place")).to_contain_text("step 8 ")
    countdown.click()
    expect(countdown).to_be_hidden()


@pytest.mark.parametrize("phone", [False, True])
def test_the_switch_stays_still_when_the_method_changes(visit, phone):
    with opened(demos()["blackjack"]) as recording:
        page = visit(recording, phone=phone)
    tops, headlines = set(), set()
    for method in METHOD_NAMES:
        page.click(f"#methods [value={method}]")
        expect(page.locator(f"#methods [value={method}]")).to_have_attribute("aria-pressed", "true")
        tops.add(page.locator("#methods").evaluate("(it) => it.offsetTop"))
        headlines.add(page.inner_text("#headline"))
    assert len(headlines) > len(tops) == 1


def test_a_phone_on_its_side_shows_the_frame_the_finding_and_the_controls(visit, crash_page):
    page = visit(crash_page, phone=True)
    page.set_viewport_size({"width": 844, "height": 390})
    expect(page.locator("#left #player")).to_be_visible()
    controls = page.locator("#controls").bounding_box()
    assert controls["y"] + controls["height"] <= 390
    for part in ("#stage", "#headline"):
        box = page.locator(part).bounding_box()
        assert 0 <= box["y"] <= controls["y"] - box["height"]
    assert page.evaluate("document.documentElement.scrollWidth") == 844


def test_the_keyboard_alone_reaches_everything(visit, crash_page):
    page, reached = visit(crash_page), []
    while "distributional" not in reached and len(reached) < 40:
        page.keyboard.press("Tab")
        reached.append(page.evaluate("document.activeElement.id || document.activeElement.value"))
        if page.locator("#cells :focus").count():
            page.keyboard.press("ArrowRight")
            expect(page.locator("#cell-words")).to_contain_text("Slower at step 8: crashed")
            reached.append("grid")
    assert {"previous", "speed", "scrub", "ghost", "futures-scrub", "grid"} < set(reached)
    page.keyboard.press("Space")
    expect(page.locator("#method")).to_contain_text("Importance")
    page.keyboard.press("m")
    expect(page.locator("#method")).to_contain_text("rules out Slower")
    page.keyboard.press("f")
    expect(page.locator("#futures-play")).to_have_text("Pause both")


def test_the_timeline_takes_clicks_to_its_very_ends_and_the_notes_stay_still(visit, crash_page):
    page = visit(crash_page)
    width = page.locator("#timeline").bounding_box()["width"]
    for across, step in ((1, 0), (width - 1, 8)):
        page.click("#timeline", position={"x": across, "y": 20})
        expect(page.locator("#place")).to_contain_text(f"step {step} ")
    page.locator("#notes").scroll_into_view_if_needed()
    before = page.locator("#note-list").bounding_box()
    for note in page.locator("#note-list button").all():
        note.click()
        expect(note).to_have_attribute("aria-current", "true")
        assert page.locator("#note-list").bounding_box() == before


def test_back_and_forward_visit_each_last_decision_and_each_ending(visit):
    recording = in_memory(episodes=2)
    last = len(recording) // 2 - 1
    recording.put_note(Note(last, last, "opens here"))
    page, first = visit(recording), recording.domain.action_name(recording.step(0).action)
    final = recording.domain.action_name(recording.step(last).action)
    for button, heading in (
        ("#forward", "Delivered"),
        ("#forward", first),
        ("#back", "Delivered"),
        ("#back", final),
    ):
        page.click(button)
        expect(page.locator("#overlay text").filter(has_text=heading)).to_have_count(1)
    expect(page.locator("#place")).to_contain_text(f"step {last} ")


@pytest.mark.parametrize("kept", [0.5, 0.999])
def test_a_page_cut_short_says_so_and_still_gives_its_finding(visit, crash_page, tmp_path, kept):
    whole, cut = crash_page.read_bytes(), tmp_path / "cut.html"
    cut.write_bytes(whole[: round(kept * len(whole))])
    page = visit(cut, ready="#fallback")
    expect(page.locator("#trouble")).to_have_text(re.compile("^This page is incomplete"))
    expect(page.locator("#fallback")).to_contain_text("The last chance was step 7")
    expect(page.locator("main")).to_be_hidden()


def test_what_a_picture_agent_sees_is_shown_with_thumbnails(visit):
    recording = in_memory("picture_toys:make", 1)
    page, answer = visit(recording), answer_at(recording, 0, View())
    expect(page.locator("#headline")).to_have_text(answer.headline)
    expect(page.locator("#headline img").first).to_have_js_property("naturalWidth", 64)
    expect(page.locator("#bars img")).to_have_count(3)
    expect(page.locator("#overlay image").first).to_have_css("image-rendering", "pixelated")
    page.click("#ghost")
    expect(page.locator("#overlay")).to_contain_text("The but-for picture")


def test_the_audits_report_on_a_phone_and_cut_short(visit, audit_report, tmp_path):
    page = visit(audit_report, phone=True, ready="main")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator("#cut")).to_be_hidden()
    expect(page.locator("section section").first).to_contain_text("it would have slowed down")
    expect(page.locator("main")).not_to_contain_text("Search thoroughly")
    page.select_option("select", "Shapley")
    expect(page.locator(".choice > div").nth(2)).to_be_visible()
    expect(page.locator(".choice > div:visible")).to_have_count(1)
    expect(page.locator("details").last).to_contain_text("Shapley")
    (heading := page.get_by_role("button", name="Steps")).tap()
    episodes = page.locator("table").filter(has=heading)
    steps = list(map(int, episodes.locator("td:nth-child(2)").all_text_contents()))
    assert steps == sorted(steps)
    (cut := tmp_path / "cut.html").write_bytes(audit_report.read_bytes()[:100_000])
    expect(visit(cut, ready="main").locator("#cut")).to_be_visible()
