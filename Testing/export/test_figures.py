import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageSequence

from LVEFEstimatorLib import Acquisition, Exam, Extras, write_results
from LVEFEstimatorLib.export.gif import compute_frame_durations_ms
from LVEFEstimatorLib.export.result_text import format_headline
from LVEFEstimatorLib.storage.revisions import commit_revision
from LVEFEstimatorLib.storage.signatures import create_signature
from LVEFEstimatorLib.storage.staging import stage_result
from support.exams import make_narrower_analysis, remeasure_analysis, synthesize_frames
from support.phantoms import make_phantom_analysis, measure_volume_curve


@pytest.fixture(scope="module")
def phantom():
    return make_phantom_analysis(1)


def read_svg_texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_a_pairs_figure_has_both_views_under_the_biplane_ef_on_an_axis_in_seconds(phantom, tmp_path):
    exam = Exam.of({"a4c": phantom, "a2c": make_narrower_analysis(phantom)})
    frames = {role: synthesize_frames(view.masks) for role, view in exam.views.items()}
    write_results(exam, tmp_path, frames, Extras(picture=True, figure=True))

    texts = read_svg_texts(tmp_path / "overview.svg")
    four_chamber, two_chamber = (format_headline(view.measurement) for view in exam.views.values())
    titles = (
        format_headline(exam.measurement, True),
        f"Four-chamber view alone: {four_chamber}",
        f"Two-chamber view alone: {two_chamber}",
    )
    assert all(any(text.startswith(title) for text in texts) for title in titles)
    assert four_chamber != two_chamber
    last_tick = float(texts[texts.index("Time (s)") - 1])
    assert texts.count("Time (s)") == 2
    assert last_tick == pytest.approx(phantom.acquisition.frame_times_s[-1], abs=0.25)
    pdf = (tmp_path / "overview.pdf").read_bytes()
    assert pdf.startswith(b"%PDF")
    assert b"/FontFile2" in pdf
    assert not re.search(rb"/Subtype\s*/Type3", pdf)
    assert Image.open(tmp_path / "overview.png").height > 2 * Image.open(tmp_path / "a2c_overview.png").height


def test_without_frame_times_neither_the_figure_nor_the_gif_claims_any(phantom, tmp_path):
    analysis = remeasure_analysis(phantom, acquisition=Acquisition())
    record = write_results(analysis, tmp_path, synthesize_frames(phantom.masks), Extras(figure=True, gif=True))
    assert "Frame" in read_svg_texts(tmp_path / "overview.svg")
    assert "Time (s)" not in read_svg_texts(tmp_path / "overview.svg")
    assert any("true speed" in note for note in record.bookkeeping.image_notes)
    assert not (tmp_path / "overview.png").exists()


def test_the_gif_lasts_as_long_as_the_clip_and_its_outline_beats_with_the_masks(phantom, tmp_path):
    times = np.arange(len(phantom.masks)) / 30
    analysis = remeasure_analysis(phantom, acquisition=replace(phantom.acquisition, frame_times_s=times))
    write_results(analysis, tmp_path, synthesize_frames(phantom.masks), Extras(gif=True))
    durations, widths = [], []
    with Image.open(tmp_path / "overlay.gif") as gif:
        for gif_frame in ImageSequence.Iterator(gif):
            red, green, _ = np.asarray(gif_frame.convert("RGB"), int)[:440].T
            durations.append(gif_frame.info["duration"])
            widths.append(np.ptp(np.flatnonzero((green - red > 100).any(axis=1))))
    assert sum(durations) == pytest.approx(1000 * len(times) / 30, abs=5)
    assert np.corrcoef(widths, phantom.masks.any(axis=1).sum(axis=1))[0, 1] > 0.99


@pytest.mark.parametrize("steps_s", [[1 / 15], [1 / 29.97], [1 / 50], [1 / 60], [1 / 147], [0.02, 0.011, 0.07]])
def test_each_frame_of_a_gif_comes_at_its_true_time_and_none_is_too_short_for_a_browser(steps_s):
    times = np.cumsum([0, *np.resize(steps_s, 59)])
    durations = compute_frame_durations_ms(measure_volume_curve(np.full(60, 100), times))
    starts = np.cumsum([0, *durations.values()])
    assert starts[:-1] == pytest.approx(1000 * times[list(durations)], abs=5.01)
    assert starts[-1] == pytest.approx(1000 * (2 * times[-1] - times[-2]), abs=5.01)
    assert min(durations.values()) >= 20
    assert (len(durations) == 60) == (min(steps_s) >= 0.02)


def test_a_clip_that_may_show_a_name_gets_a_gif_of_its_outline_alone(phantom, tmp_path):
    record = write_results(phantom, tmp_path, np.zeros(phantom.masks.shape, np.uint8), Extras(gif=True))
    assert "without the picture" in record.bookkeeping.image_notes[0]
    with Image.open(tmp_path / "overlay.gif") as gif:
        assert gif.n_frames == len(phantom.masks)


def test_a_figure_that_the_user_made_under_one_of_our_names_is_kept(phantom, tmp_path):
    frames, result_directory = synthesize_frames(phantom.masks), tmp_path / "out"
    write_results(phantom, result_directory, frames, Extras(gif=True))
    (result_directory / "overview.pdf").write_bytes(b"%PDF my own")
    staged = stage_result(Exam({"single": phantom}), {"single": frames}, Extras(gif=True), tmp_path)
    commit_revision(result_directory, staged.directory, staged.record, create_signature("Ann"))
    assert [path.read_bytes() for path in result_directory.glob("readings/outside_*")] == [b"%PDF my own"]
