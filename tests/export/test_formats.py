import base64
import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence
from recording.samples import AWKWARD_NOTES, in_memory, played

from butfor.core.errors import ButforError
from butfor.core.explain.questions import Explanation
from butfor.core.present.answers import View
from butfor.core.recording.header import Note
from butfor.core.recording.pacing import answer_at, reading_seconds
from butfor.core.steps import Moment, Scene
from butfor.gui.drawing.theme import CAUSE_COLOURS
from butfor.gui.export import EXPORT_FORMATS, export, film
from butfor.gui.export.figure import FIGURE_FORMATS, Wanted

SVG = "{http://www.w3.org/2000/svg}"


def exported(recording, path, numbers, **options):
    list(export(recording, path, numbers, View(), False, **options))
    return path


def noted(environment="taxi", most=None):
    recording = in_memory(environment, most)
    for text in AWKWARD_NOTES:
        recording.put_note(Note(0, 0, text))
    return recording


def svg_text(path):
    return "".join(text.text or "" for text in ElementTree.parse(path).iter(f"{SVG}text"))


@pytest.mark.parametrize("suffix", EXPORT_FORMATS)
def test_an_export_appears_only_when_whole_and_replaces_nothing(tmp_path, suffix):
    recording, path = in_memory(), tmp_path / f"première vue 100%d{suffix.upper()}"
    work = export(recording, path, range(1, 4), View(), False)
    next(work)
    if suffix not in FIGURE_FORMATS:
        next(work)
    work.close()
    assert not list(tmp_path.iterdir())
    with ThreadPoolExecutor() as thread:
        work = export(recording, path, range(1, 4), View(), False)
        seen = thread.submit(lambda: [(progress, path.exists()) for progress in work]).result()
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == ((0, False), (1, True))
    assert not any(exists for _, exists in seen[:-1])
    before = path.read_bytes()
    with pytest.raises(ButforError, match="already exists"):
        exported(recording, path, range(5, 6))
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_a_video_is_h264_and_holds_for_reading_with_the_ghost_last(tmp_path):
    recording, numbers = in_memory("highway", 2), range(2)
    with av.open(exported(recording, tmp_path / "a.mp4", numbers)) as video:
        stream = video.streams.video[0]
        assert (stream.codec.name, stream.pix_fmt, stream.average_rate) == ("h264", "yuv420p", 25)
        frames = list(video.decode(stream))
    seconds = 2 * recording.domain.step_seconds + reading_seconds(recording, 0, View())
    assert len(frames) == round(25 * seconds)
    (plain, held, _), (ghost, *_), *_ = film.pictures(recording, numbers, View())
    differs = (abs(plain.astype(int) - ghost) > 60).any(axis=2)
    assert differs.sum() > 100
    for frame, drawn, other in ((frames[held - 1], plain, ghost), (frames[held], ghost, plain)):
        pixels = frame.to_ndarray(format="rgb24").astype(int)
        assert abs(pixels - drawn).mean() < 3
        assert abs(pixels - drawn)[differs].mean() < abs(pixels - other)[differs].mean() / 3


def test_a_gif_loops_and_has_the_videos_pictures_and_times(tmp_path):
    recording, numbers = in_memory(), range(3)
    with Image.open(exported(recording, tmp_path / "a.gif", numbers)) as gif:
        assert gif.info["loop"] == 0
        drawn = film.pictures(recording, numbers, View())
        for frame, (pixels, held, _) in zip(ImageSequence.Iterator(gif), drawn, strict=True):
            assert frame.info["duration"] == 40 * held
            assert abs(np.array(frame.convert("RGB"), int) - pixels).mean() < 0.3


@pytest.mark.parametrize(
    ("holds", "held"), [("notes", [1]), ("key", [1, 2]), ("explained", [0, 1, 2, 3])]
)
def test_a_video_holds_where_it_is_asked_to(holds, held):
    recording = in_memory(most=1)
    for moments in (0, Moment.CLOSE_CALL, 0):
        number = recording.append(replace(recording.step(0), moments=Moment(moments)))
        recording.keep(number, recording.explanation(0))
    recording.put_note(Note(1, 3, bookmark=True))
    for number in range(4):
        answer, timed = film.cues(film.Shots(recording), number, View(), holds)
        reading = reading_seconds(recording, number, View()) * (number in held)
        assert (answer is not None) == (number in held)
        seconds = sum(cue.seconds for cue in timed)
        assert seconds == pytest.approx(recording.domain.step_seconds + reading)


def test_a_fast_environment_plays_at_its_own_speed():
    recording = in_memory("CartPole-v1", 21)
    assert recording.domain.step_seconds == 0.02
    assert sum(held for _, held, _ in film.pictures(recording, range(1, 21), View())) == 10


@pytest.mark.parametrize("suffix", [".mp4", ".gif", ".html", ".png"])
@pytest.mark.parametrize("scene", [Scene(), Scene.of(np.zeros((33, 301, 3), np.uint8))])
def test_odd_sizes_and_missing_frames(tmp_path, scene, suffix):
    recording = in_memory("Pendulum-v1", 2)
    number = recording.append(replace(recording.step(0), scene=scene))
    recording.append(recording.step(1))
    path = exported(recording, tmp_path / f"a{suffix}", range(number, number + 2))
    assert path.stat().st_size > 1000


@pytest.mark.parametrize(("suffix", "most"), [(".gif", "1,000"), (".html", "2,000")])
def test_too_long_a_run_is_refused_with_the_way_round(tmp_path, suffix, most):
    recording = in_memory("highway", 2, episodes=1001)
    with pytest.raises(ButforError, match=rf"holds {most} steps.*2,002.*\.mp4"):
        exported(recording, tmp_path / f"a{suffix}", range(len(recording)))
    assert not list(tmp_path.iterdir())


def test_a_png_is_for_print_and_grows_to_fit_its_notes(tmp_path):
    recording = in_memory()
    answer = answer_at(recording, 0, View())
    with Image.open(exported(recording, tmp_path / "a.png", range(5))) as picture:
        assert picture.width > 2500
        assert picture.info["dpi"] == pytest.approx((400, 400), abs=1)
        colours = {"#" + bytes(rgb).hex() for _, rgb in picture.convert("RGB").getcolors(10**6)}
        assert colours >= {CAUSE_COLOURS[cause.colour] for cause in answer.leading}
    recording.put_note(Note(0, 0, "word " * 200))
    with Image.open(exported(recording, tmp_path / "b.png", range(5))) as taller:
        assert taller.height > picture.height


def test_tied_causes_share_their_place_on_the_frame(tmp_path):
    recording = in_memory()
    found = recording.explanation(0)
    scores = found.result.scores | {"resp-oc": np.array([0.2, 0.2, 0.4, 0.1])}
    recording.keep(0, Explanation(found.question, replace(found.result, scores=scores)))
    row, column, passenger, _ = answer_at(recording, 0, View()).causes
    squeezed = "".join(svg_text(exported(recording, tmp_path / "a.svg", range(1))).split())
    for label in (f"1{passenger.words}", f"2{row.words}", f"2{column.words}"):
        assert "".join(label.split()) in squeezed


def test_no_line_is_drawn_over_a_label(tmp_path):
    path = exported(in_memory(), tmp_path / "a.svg", range(1))
    drawn = list(ElementTree.parse(path).iter())
    lines = [place for place, element in enumerate(drawn) if element.tag == f"{SVG}polyline"]
    texts = [(element.text or "")[:3] for element in drawn]
    first, third = texts.index("1  "), texts.index("3  ")
    assert sum(line < first for line in lines) >= 3
    assert not any(first < line < third for line in lines)


def test_an_svg_holds_its_words_as_text_and_its_ghost_cropped(tmp_path):
    recording = noted("highway", 1)
    path, answer = (
        exported(recording, tmp_path / "a.svg", range(1)),
        answer_at(recording, 0, View()),
    )
    squeezed = "".join(svg_text(path).split())
    for text in (answer.headline, answer.but_for, answer.basis, *AWKWARD_NOTES[:3], "日本語"):
        assert "".join(text.split()) in squeezed
    assert not list(ElementTree.parse(path).iter(f"{SVG}script"))
    links = [i.get("{http://www.w3.org/1999/xlink}href") for i in ElementTree.parse(path).iter()]
    frame, ghost, *_ = (
        Image.open(io.BytesIO(base64.b64decode(link.partition(",")[2]))) for link in links if link
    )
    assert frame.height == answer.step.scene.size[1]
    assert ghost.width < 100


def test_the_plot_names_its_causes_and_needs_a_history(tmp_path):
    recording = in_memory()
    text = svg_text(exported(recording, tmp_path / "a.svg", range(3), figure=Wanted("convergence")))
    assert all(word in text for word in ("MeanRESP-OC", "exact", "Samples", "passenger", "1,000"))
    with pytest.raises(ButforError, match="nothing to plot"):
        exported(recording, tmp_path / "b.png", range(1, 3), figure=Wanted("convergence"))
    recording.keep(0, replace(recording.explanation(0), history=()))
    with pytest.raises(ButforError, match="no sampling history"):
        exported(recording, tmp_path / "b.png", range(1), figure=Wanted("convergence"))


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_csv_has_a_row_for_each_step_method_and_feature(tmp_path):
    recording = noted("highway", 2)
    rows = csv_rows(exported(recording, tmp_path / "a.csv", range(2)))
    result = recording.explanation(0).result
    explained = {(r["method"], r["feature"]): r for r in rows if r["number"] == "0"}
    assert len(explained) == len(rows) - 20 == 4 * 20
    for method, scores in result.scores.items():
        assert [float(explained[method, name]["score"]) for name in result.names] == scores.tolist()
        assert explained[method, result.names[result.ranking(method)[0]]]["rank"] == "1"
    assert rows[0]["notes"] == "\n".join(AWKWARD_NOTES)
    assert [float(row["value"]) for row in rows[80:]] == recording.step(1).state.tolist()
    assert {(row["method"], row["score"]) for row in rows[80:]} == {("", "")}


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1+1", "\r\n =1"])
def test_a_formula_stays_text_in_the_csv_and_a_number_stays_a_number(tmp_path, text):
    recording = in_memory()
    recording.put_note(Note(1, 1, text))
    row = csv_rows(exported(recording, tmp_path / "a.csv", range(1, 2)))[0]
    assert (row["notes"], row["reward"]) == (f"'{text}", "-1.0")


def test_the_json_is_strict_and_holds_whole_results(tmp_path):
    recording = noted(most=2)
    step = played("taxi", 2)[1][1]
    recording.append(replace(step, scores=np.r_[step.scores[:5], -np.inf]))
    path = exported(recording, tmp_path / "a.json", range(3))
    saved = json.loads(path.read_text("utf-8"), parse_constant=pytest.fail)
    first, second, masked = saved["steps"]
    assert first["explanations"][0]["result"] == recording.explanation(0).result.to_dict()
    assert first["explanations"][0]["sentences"][0] == answer_at(recording, 0, View()).headline
    assert (second["state"], second["explanations"]) == (step.state.tolist(), [])
    assert masked["scores"][5] is None
    assert tuple(note["text"] for note in saved["notes"]) == AWKWARD_NOTES
