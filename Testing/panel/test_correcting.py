import json
import zipfile

import numpy as np
import pydicom
import pytest
import slicer

from LVEFEstimatorLib import analyze_masks
from LVEFEstimatorLib.core.structures import LV_CAVITY
from support import file_variants
from support.desktop import actions
from support.desktop.actions import export_displayed_mask, paint_stroke, widen_mask


def get_ef_percent(desktop):
    return desktop.panel.context.draft.measurement.ef_percent


def widen_end_systole(desktop, live_draft):
    """Paint with the panel's editor, and return the frame and its new mask."""
    frame = live_draft.draft.measurement.beats[0].es_frame
    live_draft.cine.go_to_frame(frame)
    if not desktop.ui.editButton.checked:
        desktop.click_button("editButton")
    paint_stroke(desktop.editor_logic, mask := widen_mask(export_displayed_mask(live_draft)))
    desktop.wait_until_idle()
    return frame, mask


def get_landmarks_node(live_draft):
    return live_draft.cine.browser.GetProxyNode(live_draft.cine.record_node.GetNodeReference("Landmarks"))


def test_a_clip_is_corrected_saved_reopened_exported_and_imported(desktop, sample, tmp_path):
    source = file_variants.save_dicom_dataset(
        file_variants.make_cine_dataset(sample.frames, PatientName="Testperson^Ann"), tmp_path / "clip.dcm"
    )
    desktop.click_button("loadFileButton", source)
    desktop.click_button("analyseButton")
    live_draft, automatic_ef_percent = desktop.panel.context.live_draft, get_ef_percent(desktop)
    frame, mask = widen_end_systole(desktop, live_draft)
    assert get_ef_percent(desktop) < automatic_ef_percent - 5
    assert f"{automatic_ef_percent:.0f}% before corrections" in desktop.ui.figuresLabel.text
    assert "ES corrected" in desktop.ui.beatTable.item(0, 6).text()
    assert live_draft.cine.record_node.GetNodeReference("Chart").HasPlotSeriesNodeID(
        live_draft.cine.record_node.GetNodeReferenceID("Corrected-series")
    )
    live_draft.cine.go_to_frame(frame + 1)
    assert np.array_equal(export_displayed_mask(live_draft), live_draft.draft.mask(frame + 1))
    assert "carried" in desktop.ui.frameLabel.text
    before = live_draft.draft.to_record()
    desktop.click_button("recomputeButton")
    assert live_draft.draft.to_record() == before

    actions.save_scene(tmp_path / "scene.mrb")
    with zipfile.ZipFile(tmp_path / "scene.mrb") as bundle:
        content = b"".join(map(bundle.read, bundle.namelist()))
    assert pydicom.dcmread(source).SOPInstanceUID.encode() in content
    assert b"Testperson" not in content
    assert file_variants.PATIENT_ID.encode() not in content
    actions.open_scene(tmp_path / "scene.mrb")
    desktop.wait_for_result()
    live_draft = desktop.panel.context.live_draft
    assert live_draft.draft.to_record() == before

    corrected_ef_percent = get_ef_percent(desktop)
    assert np.array_equal(widen_end_systole(desktop, live_draft)[1], widen_mask(mask))
    assert get_ef_percent(desktop) < corrected_ef_percent - 5
    assert live_draft.draft.automatic_ef_percent == automatic_ef_percent
    desktop.ui.dicomSegBox.checked = True
    desktop.click_button("exportButton", tmp_path / "out", moved := source.rename(tmp_path / "moved.dcm"))
    exported_ef_percent = get_ef_percent(desktop)
    assert json.loads((tmp_path / "out" / "clip" / "result.json").read_text())["ef_percent"] == exported_ef_percent
    assert (
        analyze_masks(moved, tmp_path / "out" / "clip" / "masks.seg.dcm").measurement.ef_percent == exported_ef_percent
    )
    desktop.add_to_database(moved)
    desktop.click_button("exportButton")
    assert desktop.ui.exportLabel.text.endswith("clip-2")

    desktop.confirmations.append(True)
    desktop.click_button("dropButton")
    assert get_ef_percent(desktop) == automatic_ef_percent
    desktop.click_button("importButton", tmp_path / "out" / "clip" / "masks.seg.nrrd")
    assert (get_ef_percent(desktop), live_draft.draft.automatic_ef_percent) == (
        exported_ef_percent,
        automatic_ef_percent,
    )
    live_draft.cine.go_to_frame(frame)
    desktop.click_button("revertButton")
    assert get_ef_percent(desktop) == automatic_ef_percent
    assert not live_draft.draft.has_corrections


def test_editing_pauses_playback_and_a_stroke_during_playback_is_kept(desktop, live_draft):
    live_draft.cine.browser.SetPlaybackActive(True)
    desktop.click_button("editButton")
    assert not live_draft.cine.browser.GetPlaybackActive()
    assert desktop.ui.editorHolder.visible
    assert desktop.editor_logic.GetSourceVolumeNode() is live_draft.cine.volume
    live_draft.cine.browser.SetSelectedItemNumber(9)
    live_draft.cine.browser.SetPlaybackActive(True)
    paint_stroke(desktop.editor_logic, mask := widen_mask(export_displayed_mask(live_draft)))
    live_draft.cine.browser.SelectNextItem()
    desktop.wait_until_idle()
    assert live_draft.draft.overrides.corrected_frames == {9}
    assert np.array_equal(live_draft.draft.mask(9), mask)


def test_undo_takes_the_correction_back(desktop, live_draft):
    automatic_ef_percent = get_ef_percent(desktop)
    widen_end_systole(desktop, live_draft)
    desktop.click_button("undoButton")
    assert get_ef_percent(desktop) == automatic_ef_percent
    assert not live_draft.draft.has_corrections


def test_undo_after_carrying_takes_the_carried_frames_back_too(desktop, shared):
    desktop.click_button("loadFileButton", shared / "cines" / "apical" / "philips_a4c_two_beats.dcm")
    desktop.click_button("analyseButton")
    live_draft, automatic_ef_percent = desktop.panel.context.live_draft, get_ef_percent(desktop)
    widen_end_systole(desktop, live_draft)
    assert len(live_draft.draft.overrides.carried_frames) > 10
    desktop.click_button("undoButton")
    assert get_ef_percent(desktop) == automatic_ef_percent
    assert not live_draft.draft.has_corrections
    for button in ("revertButton", "recomputeButton"):
        desktop.click_button(button)
        assert get_ef_percent(desktop) == automatic_ef_percent
        assert not live_draft.draft.has_corrections


def test_a_second_stroke_is_carried_too_and_the_scene_shows_it(desktop, live_draft):
    frame, _ = widen_end_systole(desktop, live_draft)
    first_mask = live_draft.draft.mask(frame + 1)
    paint_stroke(desktop.editor_logic, widen_mask(export_displayed_mask(live_draft)))
    desktop.click_button("recomputeButton")
    live_draft.cine.go_to_frame(frame + 1)
    assert live_draft.draft.overrides.corrected_frames == {frame}
    assert export_displayed_mask(live_draft).sum() > first_mask.sum()
    assert np.array_equal(export_displayed_mask(live_draft), live_draft.draft.mask(frame + 1))


@pytest.mark.parametrize("name", ["1: US echo [43]", "Müller 1.2.840 *?% <b> a/b\\c " + "long" * 20])
def test_a_correction_reopens_whatever_the_clip_is_called(desktop, sample, tmp_path, name):
    actions.simulate_dicom_plugin_import(
        file_variants.save_dicom_dataset(file_variants.make_cine_dataset(sample.frames[:12]), tmp_path / "clip.dcm")
    )
    desktop.scene.GetFirstNodeByClass("vtkMRMLSequenceNode").SetName(name)
    desktop.logic.analyze(desktop.scene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode"))
    desktop.wait_until_idle()
    desktop.click_button("editButton")
    paint_stroke(desktop.editor_logic, mask := widen_mask(export_displayed_mask(desktop.panel.context.live_draft)))
    desktop.wait_until_idle()
    actions.save_scene(tmp_path / "scene.mrb")
    actions.open_scene(tmp_path / "scene.mrb")
    desktop.wait_for_result()
    assert np.array_equal(export_displayed_mask(desktop.panel.context.live_draft), mask)


@pytest.mark.slicer_logs("mrml file", "No URL specified", "Syntax error in scene file", "echo [43] masks")
def test_masks_that_slicer_saved_empty_are_drawn_again_with_their_corrections(desktop, live_draft, tmp_path):
    frame, mask = widen_end_systole(desktop, live_draft)
    live_draft.cine.record_node.GetNodeReference("Masks").SetName("echo [43] masks")
    actions.save_scene(tmp_path / "scene.mrb")
    desktop.scene.Clear(0)
    assert not desktop.scene.ReadFromMRB(str(tmp_path / "scene.mrb"), False)
    desktop.wait_until(lambda: desktop.panel.context.draft and desktop.panel.is_idle)
    desktop.click_button("recomputeButton")
    actions.save_scene(tmp_path / "scene.mrb")
    actions.open_scene(tmp_path / "scene.mrb")
    desktop.wait_for_result()
    desktop.panel.context.live_draft.cine.go_to_frame(frame)
    assert np.array_equal(export_displayed_mask(desktop.panel.context.live_draft), mask)


def test_edits_in_the_segment_editor_module_count_the_same(desktop, live_draft):
    desktop.leave_module()
    logic = actions.create_segment_editor_logic(live_draft)
    for frame in (3, 12):
        live_draft.cine.go_to_frame(frame)
        paint_stroke(logic, np.indices(live_draft.draft.cavity.frame_shape)[0] < 80, erase=True)
    desktop.wait_until_idle()
    assert live_draft.draft.overrides.corrected_frames == {3, 12}
    assert not live_draft.draft.mask(12)[:80].any()


def test_an_edit_that_was_saved_before_it_was_measured_is_not_lost(desktop, live_draft, tmp_path):
    paint_stroke(actions.create_segment_editor_logic(live_draft), mask := widen_mask(export_displayed_mask(live_draft)))
    actions.save_scene(tmp_path / "scene.mrb")
    actions.open_scene(tmp_path / "scene.mrb")
    desktop.wait_for_result()
    draft = desktop.panel.context.draft
    assert draft.overrides.corrected_frames == {0}
    assert np.array_equal(draft.mask(0), mask)


def test_an_apex_that_a_script_moves_changes_the_axis_and_stays_until_reverted(desktop, live_draft):
    frame = live_draft.draft.measurement.beats[0].ed_frame
    live_draft.cine.go_to_frame(frame)
    automatic_ef_percent, before = get_ef_percent(desktop), live_draft.draft.measurement.frames[frame]
    apex = before.landmarks.apex[0], before.landmarks.apex[1] + 12
    get_landmarks_node(live_draft).SetNthControlPointPosition(
        0, actions.compute_world_position(live_draft.cine.volume, apex)
    )
    live_draft.cine.go_to_frame(0)
    desktop.wait_until_idle()
    after = live_draft.draft.measurement.frames[frame]
    assert after.landmarks.apex == pytest.approx(apex)
    assert after.long_axis < before.long_axis - 8
    assert get_ef_percent(desktop) > automatic_ef_percent
    assert list(live_draft.draft.overrides.landmarks) == [frame]
    live_draft.cine.go_to_frame(frame)
    desktop.click_button("revertButton")
    assert get_ef_percent(desktop) == automatic_ef_percent
    assert get_landmarks_node(live_draft).GetNthControlPointPosition(0) == pytest.approx(
        actions.compute_world_position(live_draft.cine.volume, before.landmarks.apex)
    )


def test_a_deleted_point_comes_back(desktop, live_draft):
    get_landmarks_node(live_draft).RemoveNthControlPoint(1)
    desktop.wait_until_idle()
    assert get_landmarks_node(live_draft).GetNumberOfControlPoints() == 3
    assert not live_draft.draft.has_corrections


def test_renamed_extra_and_deleted_segments(desktop, live_draft):
    automatic_ef_percent, model_mask = get_ef_percent(desktop), export_displayed_mask(live_draft)
    segmentation = live_draft.segmentation.GetSegmentation()
    segmentation.GetSegment(LV_CAVITY.segment_id).SetName("mine")
    logic = actions.create_segment_editor_logic(live_draft)
    logic.SetCurrentSegmentID(extra_id := segmentation.AddEmptySegment("atrium"))
    paint_stroke(logic, np.indices(live_draft.draft.cavity.frame_shape)[0] > 200)
    desktop.wait_until_idle()
    assert not live_draft.draft.has_corrections
    assert "not the others on frame 0" in desktop.findings_text

    segmentation.RemoveSegment(LV_CAVITY.segment_id)
    desktop.wait_until_idle()
    assert "has an outline. See frame 0" in desktop.findings_text
    assert segmentation.GetSegment(LV_CAVITY.segment_id)
    desktop.click_button("revertButton")
    assert np.array_equal(export_displayed_mask(live_draft), model_mask)
    assert get_ef_percent(desktop) == automatic_ef_percent
    desktop.click_button("analyseButton")
    extra_mask = slicer.util.arrayFromSegmentBinaryLabelmap(live_draft.segmentation, extra_id, live_draft.cine.volume)
    assert extra_mask.sum() == 39 * 320
    assert np.array_equal(export_displayed_mask(live_draft), model_mask)


def test_running_again_keeps_corrections_even_those_made_meanwhile_and_adds_no_nodes(desktop, live_draft):
    frame, mask = widen_end_systole(desktop, live_draft)
    corrected_ef_percent, node_count = get_ef_percent(desktop), len(actions.get_node_ids())
    desktop.ui.analyseButton.click()
    live_draft.cine.go_to_frame(12)
    paint_stroke(desktop.editor_logic, np.indices(live_draft.draft.cavity.frame_shape)[0] < 75, erase=True)
    desktop.wait_until_idle()
    live_draft.cine.go_to_frame(frame)
    assert live_draft.draft.overrides.corrected_frames == {frame, 12}
    assert get_ef_percent(desktop) == corrected_ef_percent
    assert len(actions.get_node_ids()) == node_count
    assert np.array_equal(export_displayed_mask(live_draft), mask)


def test_corrections_are_dropped_or_replaced_only_when_the_user_agrees(desktop, live_draft, tmp_path):
    desktop.click_button("exportButton", tmp_path)
    widen_end_systole(desktop, live_draft)
    corrected_ef_percent = get_ef_percent(desktop)
    desktop.confirmations += [False, False]
    desktop.click_button("dropButton")
    desktop.click_button("importButton", next(tmp_path.glob("*/masks.seg.nrrd")))
    assert get_ef_percent(desktop) == corrected_ef_percent


@pytest.mark.parametrize("role", ["Masks", "Landmarks", "Chart", "Volume-table", "proxy"])
@pytest.mark.slicer_logs("subject hierarchy item for segmentation")  # Slicer, as it replaces a deleted proxy.
def test_deleted_nodes_are_made_again_with_the_corrections(desktop, live_draft, role):
    _, mask = widen_end_systole(desktop, live_draft)
    corrected_ef_percent = get_ef_percent(desktop)
    node = live_draft.segmentation if role == "proxy" else live_draft.cine.record_node.GetNodeReference(role)
    if role == "proxy" and not desktop.is_real:
        # The desktop's subject hierarchy does this.
        node.GetSegmentation().RemoveAllSegments()
    desktop.scene.RemoveNode(node)
    desktop.click_button("recomputeButton")
    assert get_ef_percent(desktop) == corrected_ef_percent
    assert np.array_equal(export_displayed_mask(live_draft), mask)
    assert role == "proxy" or live_draft.cine.record_node.GetNodeReference(role)
    assert desktop.scene.GetNumberOfNodesByClass("vtkMRMLSegmentationNode") == 1
    widen_end_systole(desktop, live_draft)
    assert get_ef_percent(desktop) < corrected_ef_percent


def test_a_stroke_counts_though_the_markups_were_deleted(desktop, live_draft):
    logic = actions.create_segment_editor_logic(live_draft)
    desktop.scene.RemoveNode(live_draft.cine.record_node.GetNodeReference("Midlines"))
    for width_px in (3, 6):
        paint_stroke(logic, mask := widen_mask(live_draft.draft.mask(0), width_px))
        desktop.wait_until_idle()
        assert np.array_equal(live_draft.draft.mask(0), mask)
    desktop.click_button("recomputeButton")
    assert np.array_equal(export_displayed_mask(live_draft), mask)


def test_after_frames_are_deleted_the_old_number_goes_and_the_old_masks_stay(desktop, live_draft):
    widen_end_systole(desktop, live_draft)
    live_draft.cine.images.RemoveDataNodeAtValue(live_draft.cine.images.GetNthIndexValue(29))
    desktop.wait_until_idle()
    assert desktop.ui.efLabel.text == ""
    desktop.click_button("analyseButton")
    assert len(live_draft.draft.cavity.packed_masks) == 29
    assert desktop.scene.GetFirstNodeByName(f"{live_draft.cine.name} earlier masks").GetNumberOfDataNodes() == 30


def test_beats_and_calibration_are_set_from_the_panel(desktop, live_draft):
    ui = desktop.ui
    live_draft.cine.go_to_frame(16)
    desktop.click_button("setEdButton")
    ui.newEdBox.value, ui.newEsBox.value = 21, 29
    desktop.click_button("addBeatButton")
    desktop.emit_signal("beatTable", "cellClicked", 0, 0)
    desktop.click_button("includeButton")
    assert [(beat.ed_frame, beat.left_out) for beat in live_draft.draft.measurement.beats] == [
        (16, "excluded"),
        (21, None),
    ]
    desktop.click_button("resetBeatsButton")
    assert not live_draft.draft.has_corrections
    assert "ml" not in ui.figuresLabel.text

    ui.pixelWidthBox.value, ui.frameRateBox.value = 1.0, 50
    desktop.click_button("calibrateButton")
    area_length_edv_ml = live_draft.draft.measurement.edv_ml
    assert "EDV" in ui.figuresLabel.text
    assert "50 frames a second, from the user" in desktop.findings_text
    desktop.select_item("methodBox", 1)
    assert 0 < abs(live_draft.draft.measurement.edv_ml / area_length_edv_ml - 1) < 0.1


def test_a_directory_that_cannot_be_written_gets_a_message_and_the_scene_stays(desktop, live_draft, tmp_path):
    (tmp_path / "file").touch()
    before = actions.get_node_ids(), live_draft.draft
    desktop.click_button("exportButton", tmp_path / "file" / "results")
    assert "Cannot write" in desktop.ui.messageLabel.text
    assert (actions.get_node_ids(), live_draft.draft) == before


def test_editing_keeps_the_zoom(desktop, live_draft):
    view = desktop.views["Red"].node
    desktop.process_events_for(0.3)
    view.SetFieldOfView(*np.divide(view.GetFieldOfView(), (2, 2, 1)))
    zoomed = view.GetFieldOfView()
    desktop.click_button("editButton")
    desktop.drag_handle("LVEF_primary_ES", 3, (-5, 0))
    desktop.resize_window(1800, 1000)
    resized = view.GetFieldOfView()
    desktop.resize_window(1920, 1080)
    assert resized == pytest.approx(zoomed, rel=0.2)
