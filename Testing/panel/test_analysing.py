import os
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import slicer
from pydicom import examples

from LVEFEstimatorLib.cli.main import main
from LVEFEstimatorLib.io.sample import get_sample_path
from LVEFEstimatorLib.pipeline.worker import calls, client
from support import file_variants, worker_calls
from support.commands import read_result_without_provenance
from support.desktop import actions


def count_outline_pixels(desktop):
    """Count the pixels of the playback view that have the outline's green, and the landmarks' gold."""
    red, green, blue = desktop.grab_pixels("Red").astype(int).T
    return int((green - red > 100).sum()), int(((red - blue > 150) & (green - blue > 120)).sum())


def get_plotted_series(live_draft, name):
    table = live_draft.cine.record_node.GetNodeReference(f"{name}-table")
    return [slicer.util.arrayFromTableColumn(table, column).tolist() for column in ("Frame", name.replace("-", " "))]


def test_the_acuson_clip_shows_everything_and_matches_the_command_line(desktop, shared, tmp_path):
    path = shared / "cines" / "apical" / "acuson_a4c"
    desktop.click_button("loadFileButton", path)
    desktop.click_button("analyseButton")
    main(["analyze", str(path), "--out", str(tmp_path / "command")])
    desktop.click_button("exportButton", tmp_path / "panel")
    panel_result, command_result = (
        read_result_without_provenance(tmp_path / name / "acuson_a4c") for name in ("panel", "command")
    )
    assert panel_result == command_result
    assert desktop.ui.efLabel.text.startswith(f"EF {panel_result['ef_percent']:.0f}%")
    assert f"EDV {panel_result['edv_ml']:.0f} ml" in desktop.ui.figuresLabel.text
    assert min(count_outline_pixels(desktop)) > 100


def test_analysing_on_loading_gives_the_same_result_and_keeps_a_clip_that_it_fails_on(desktop, sample, tmp_path):
    path = file_variants.save_dicom_dataset(file_variants.make_cine_dataset(sample.frames), tmp_path / "clip.dcm")
    desktop.click_button("loadFileButton", path)
    desktop.click_button("analyseButton")
    two_step_draft, desktop.ui.autoAnalyseBox.checked = desktop.panel.context.draft, True
    desktop.click_button("loadFileButton", path)
    live_draft = desktop.panel.context.live_draft
    assert live_draft.draft is not two_step_draft
    assert live_draft.draft.to_record() == two_step_draft.to_record()
    assert live_draft.draft.acquisition.source.patient is None
    assert np.array_equal(live_draft.cine.get_frame_pixels(29), sample.frames[29])
    desktop.click_button(
        "loadFileButton",
        file_variants.save_dicom_dataset(
            file_variants.make_cine_dataset(sample.frames[:9] * 0), tmp_path / "black.dcm"
        ),
    )
    assert "blank" in desktop.ui.messageLabel.text
    assert desktop.logic.workspace.displayed_cine.frame_count == 9
    assert not desktop.ui.analyseSection.collapsed


def test_masks_markups_and_the_chart_follow_the_browser(desktop, live_draft, sample_analysis):
    result, cine = sample_analysis.measurement, live_draft.cine
    points, midline = (
        cine.browser.GetProxyNode(cine.record_node.GetNodeReference(role)) for role in ("Landmarks", "Midlines")
    )
    for frame in (0, 17, 29, 4):
        cine.browser.SetSelectedItemNumber(frame)
        geometry = result.frames[frame]
        assert np.array_equal(actions.export_displayed_mask(live_draft), sample_analysis.masks[frame])
        expected = [
            actions.compute_world_position(cine.volume, point)
            for point in (geometry.landmarks.apex, *geometry.landmarks.annulus, geometry.base)
        ]
        assert np.allclose(slicer.util.arrayFromMarkupsControlPoints(points), expected[:3])
        assert np.allclose(slicer.util.arrayFromMarkupsControlPoints(midline), expected[::3])
        assert get_plotted_series(live_draft, "Current-frame")[0] == [frame, frame]
        assert desktop.ui.frameLabel.text.startswith(f"Frame {frame}")
    assert desktop.panel.is_idle
    assert not desktop.logic.get_live_draft(cine.volume).draft.has_corrections
    assert get_plotted_series(live_draft, "Volume")[1] == result.volumes.tolist()
    assert get_plotted_series(live_draft, "ES")[0][0] == result.beats[0].es_frame
    assert desktop.toolbar_browser is cine.browser
    assert desktop.grab_pixels("LVEFEstimator").std() > 10


def test_the_ecg_is_drawn_under_the_volume_curve(desktop, shared):
    desktop.click_button("loadFileButton", shared / "cines" / "apical" / "acuson_a4c")
    desktop.click_button("analyseButton")
    live_draft = desktop.panel.context.live_draft
    (frames, heights), (_, volumes) = get_plotted_series(live_draft, "ECG"), get_plotted_series(live_draft, "Volume")
    assert max(heights) < min(volumes)
    assert min(abs(frames[np.argmax(heights)] - r_wave_frame) for r_wave_frame in (7, 58)) < 2


def test_the_table_and_the_buttons_go_to_the_beats_frames(desktop, live_draft):
    (beat,) = live_draft.draft.measurement.beats
    assert "filling" in desktop.findings_text
    assert desktop.ui.beatTable.item(0, 0).text() == str(beat.ed_frame)
    for column, frame in ((0, beat.ed_frame), (1, beat.es_frame)):
        desktop.emit_signal("beatTable", "cellClicked", 0, column)
        assert live_draft.cine.current_frame == frame
    for frame in (beat.ed_frame, beat.es_frame, beat.ed_frame):
        desktop.click_button("phaseButton")
        assert live_draft.cine.current_frame == frame


def test_one_clips_outline_never_shows_on_another(desktop, live_draft, sample, tmp_path):
    first_ef = desktop.ui.efLabel.text
    desktop.click_button("loadFileButton", file_variants.FORMAT_WRITERS["DICOM"](sample.frames[:9], tmp_path))
    assert (count_outline_pixels(desktop), desktop.ui.efLabel.text, desktop.ui.exportButton.enabled) == (
        (0, 0),
        "",
        False,
    )
    desktop.click_button("analyseButton")
    other = desktop.panel.context.live_draft
    assert desktop.ui.efLabel.text != first_ef
    assert not live_draft.segmentation.GetDisplayNode().GetVisibility2D()

    desktop.scene.GetSingletonNode("Red", "vtkMRMLSliceCompositeNode").SetBackgroundVolumeID(
        live_draft.cine.volume.GetID()
    )
    assert [clip.segmentation.GetDisplayNode().GetVisibility2D() for clip in (live_draft, other)] == [1, 0]
    desktop.ui.clipSelector.setCurrentNode(live_draft.cine.volume)
    assert desktop.ui.efLabel.text == first_ef
    assert min(count_outline_pixels(desktop)) > 100


@pytest.mark.parametrize(("content", "expected_message"), [(b"", "is empty"), (b"<b>text</b>", "not an image")])
def test_an_unreadable_file_gets_a_message_and_no_nodes(desktop, tmp_path, content, expected_message):
    (tmp_path / "clip.dcm").write_bytes(content)
    before = actions.get_node_ids()
    desktop.click_button("loadFileButton", tmp_path / "clip.dcm")
    assert expected_message in desktop.ui.messageLabel.text
    assert actions.get_node_ids() == before


def test_a_black_clip_gets_a_message_and_no_nodes(desktop, sample, tmp_path):
    desktop.click_button("loadFileButton", file_variants.FORMAT_WRITERS["DICOM"](sample.frames * 0, tmp_path))
    before = actions.get_node_ids()
    desktop.click_button("analyseButton")
    assert "blank" in desktop.ui.messageLabel.text
    assert actions.get_node_ids() == before


def test_a_frozen_clip_shows_why_it_has_no_number(desktop, sample, tmp_path):
    desktop.click_button("loadFileButton", file_variants.FORMAT_WRITERS["DICOM"](sample.frames[[5] * 12], tmp_path))
    desktop.click_button("analyseButton")
    assert (desktop.ui.efLabel.text, desktop.ui.figuresLabel.text) == ("No EF", "")
    assert "frozen" in desktop.findings_text


def test_a_still_gets_an_outline_and_a_volume_and_says_why_it_has_no_ef(desktop, sample, tmp_path):
    desktop.click_button("loadFileButton", file_variants.FORMAT_WRITERS["DICOM"](sample.frames[20:21], tmp_path))
    desktop.click_button("analyseButton")
    assert desktop.ui.figuresLabel.text.startswith("volume ")
    assert "single still" in desktop.findings_text
    assert min(count_outline_pixels(desktop)) > 100


def test_a_directory_of_frames_loads(desktop, sample, sample_analysis, tmp_path):
    desktop.click_button(
        "loadFolderButton", file_variants.FORMAT_WRITERS["PNG folder, no mm, no times"](sample.frames, tmp_path)
    )
    desktop.click_button("analyseButton")
    assert desktop.panel.context.draft.measurement.ef_percent == sample_analysis.measurement.ef_percent


@pytest.mark.stand_in
def test_every_label_that_shows_a_message_takes_it_as_plain_text(desktop):
    for name in ("messageLabel", "reasonLabel", "statusLabel", "exportLabel", "cohortLabel"):
        assert getattr(desktop.ui, name)._target.textFormat().name == "PlainText"


@pytest.fixture
def running_analysis(desktop, tmp_path, monkeypatch):
    """An analysis that runs in a child process until the test calls `release`."""
    release_path = tmp_path / "released"
    desktop.click_button("loadSampleButton")
    monkeypatch.setattr(calls, "segment_clip", partial(worker_calls.segment_clip_after_release, release_path))
    (temporary_directory := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    nodes = actions.get_node_ids()
    pid = client._idle_children[-1].pid
    desktop.ui.analyseButton.click()
    desktop.wait_until(lambda: "Outlining" in desktop.ui.progressBar.format)
    assert desktop.ui.progressRow.visible
    assert not desktop.ui.analyseButton.enabled
    yield SimpleNamespace(nodes=nodes, pid=pid, release=release_path.touch)
    assert list(temporary_directory.iterdir()) == []
    assert not desktop.ui.progressRow.visible
    with pytest.raises(OSError):
        os.kill(pid, 0)


def test_cancel_ends_the_child_and_leaves_the_scene_as_it_was(desktop, running_analysis):
    desktop.click_button("cancelButton")
    assert actions.get_node_ids() == running_analysis.nodes
    assert desktop.ui.analyseButton.enabled


def test_closing_the_scene_mid_run_is_safe(desktop, running_analysis):
    desktop.scene.Clear(0)
    desktop.wait_until_idle()
    assert desktop.scene.GetFirstNodeByClass("vtkMRMLSequenceNode") is None


def test_deleting_the_clip_mid_run_is_safe(desktop, running_analysis):
    desktop.scene.RemoveNode(desktop.scene.GetFirstNodeByClass("vtkMRMLSequenceNode"))
    running_analysis.release()
    desktop.wait_until_idle()
    client.stop_idle_children()
    assert "removed" in desktop.ui.messageLabel.text
    assert actions.get_node_ids() < running_analysis.nodes


def test_a_child_that_dies_gets_a_message(desktop, running_analysis):
    os.kill(running_analysis.pid, 9)
    desktop.wait_until_idle()
    assert "ended unexpectedly" in desktop.ui.messageLabel.text
    assert actions.get_node_ids() == running_analysis.nodes


@pytest.mark.stand_in
def test_dependencies_are_installed_at_first_use_and_only_after_asking(desktop):
    desktop.packaging.installed = desktop.packaging.user_agrees = False
    assert desktop.packaging.install_requests == []
    desktop.click_button("loadSampleButton")
    assert "not installed" in desktop.ui.messageLabel.text
    assert desktop.ui.clipSelector.currentNode() is None
    desktop.packaging.user_agrees = True
    desktop.click_button("loadSampleButton")
    assert desktop.ui.analyseButton.enabled
    assert any("onnxruntime" in line for line in desktop.packaging.install_requests[1])


def test_the_file_reader_takes_cines_and_leaves_the_rest_to_slicer(desktop, sample, tmp_path):
    messages = slicer.vtkMRMLMessageCollection()
    reader = desktop.entry.LVEFEstimatorFileReader(SimpleNamespace(userMessages=lambda: messages))
    video, volume = (
        file_variants.FORMAT_WRITERS[form](sample.frames, tmp_path) for form in ("AVI, lossy, no mm", "NRRD, no times")
    )
    for path in (video, get_sample_path()):
        assert reader.canLoadFileConfidence(str(path)) > 0.6
    for path in (volume, examples.get_path("ct"), examples.get_path("rgb_color"), tmp_path, Path("gone.avi")):
        assert repr(reader.canLoadFileConfidence(str(path))) == "0.0"
    assert reader.load({"fileName": str(video)}) is True
    assert reader.parent.loadedNodes == [desktop.ui.clipSelector.currentNode().GetID()]
    video.write_bytes(video.read_bytes()[:20_000])
    assert reader.load({"fileName": str(video)}) is False
    assert "ends early" in messages.GetAllMessagesAsString()


@pytest.mark.slicer_logs("GenericColors.txt")  # The stand-in lacks that file.
def test_the_desktop_self_test_passes(desktop):
    desktop.entry.LVEFEstimatorTest().runTest()
    assert desktop.panel.context.draft.overrides.carried_frames
