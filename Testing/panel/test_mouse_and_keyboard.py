"""Reviewing with the mouse and the keys. Inside Slicer, those are real."""

import zipfile

import numpy as np
import pytest
import slicer

from LVEFEstimatorLib.editing.contour_edits import APEX_HANDLE
from support import file_variants
from support.desktop import actions
from support.phantoms import COMPLETE_BEAT_INDICES

ED, ES, PLAYBACK, CHART = "LVEF_primary_ED", "LVEF_primary_ES", "Red", "LVEFEstimator"


def get_ef_percent(desktop):
    return desktop.logic.workspace.get_exam(desktop.logic.workspace.primary_cine).measurement.ef_percent


def widen_outline(desktop, tag):
    handles = desktop.views[tag].outline.handles
    return desktop.drag_handle(tag, 3, (7 * np.sign(handles[3][0] - handles[9][0]), 0))


def measure_outline_extent(desktop, tag):
    """Return the outline's extent, as fractions of the view's height and width."""
    red, green, _ = np.moveaxis(desktop.grab_pixels(tag).astype(int), 2, 0)
    return np.ptp(np.argwhere(green - red > 100), axis=0) / red.shape


def test_the_chosen_beats_ends_are_side_by_side_and_fill_their_views(desktop, multi_beat_draft):
    first, second = multi_beat_draft.draft.measurement.used_beats[:2]
    assert (desktop.views[ED].frame, desktop.views[ES].frame) == first.span
    assert 0.6 < max(measure_outline_extent(desktop, ED)) < 0.9
    assert 0.45 < max(measure_outline_extent(desktop, ES)) < 0.9
    assert desktop.grab_pixels(ED).std() > 20
    assert max(measure_outline_extent(desktop, PLAYBACK)) > 0.45
    desktop.press_key("Down")
    assert (desktop.views[ED].frame, desktop.views[ES].frame) == second.span
    assert desktop.ui.beatTable.currentRow() == multi_beat_draft.draft.measurement.beats.index(second)
    pixels_without_discs = desktop.grab_pixels(ED)
    desktop.press_key("D")
    assert (desktop.grab_pixels(ED) != pixels_without_discs).any(axis=2).mean() > 0.015


@pytest.mark.parametrize("tag", [ED, ES, PLAYBACK])
def test_a_drag_deforms_the_outline_and_the_numbers_and_the_neighbours_follow(desktop, multi_beat_draft, tag):
    multi_beat_draft.go_to_frame(multi_beat_draft.selected_beat.es_frame)
    before, frame = multi_beat_draft.draft, desktop.views[tag].frame
    target = widen_outline(desktop, tag)
    assert np.linalg.norm(desktop.views[tag].outline.find_nearest_point(target) - target) < 1.5
    assert multi_beat_draft.draft.overrides.corrected_frames == {frame}
    assert {frame - 1, frame + 1} <= multi_beat_draft.draft.overrides.carried_frames
    assert (get_ef_percent(desktop) - before.measurement.ef_percent) * (1 if tag == ED else -1) > 0.5
    assert multi_beat_draft.cine.current_frame == frame
    assert np.array_equal(actions.export_displayed_mask(multi_beat_draft), multi_beat_draft.draft.mask(frame))


def test_a_drag_counts_while_the_loop_plays_and_a_click_changes_nothing(desktop, multi_beat_draft):
    desktop.press_key("Space")
    assert multi_beat_draft.cine.browser.GetPlaybackActive()
    assert desktop.views[PLAYBACK].outline is None
    desktop.drag_handle(ES, 3, (0, 0))
    assert not multi_beat_draft.draft.has_corrections
    widen_outline(desktop, ES)
    corrected_draft = multi_beat_draft.draft
    desktop.process_events_for(1)
    assert multi_beat_draft.cine.browser.GetPlaybackActive()
    desktop.press_key("Space")
    desktop.click_button("recomputeButton")
    assert multi_beat_draft.draft.cavity.packed_masks == corrected_draft.cavity.packed_masks
    assert corrected_draft.overrides.corrected_frames == {multi_beat_draft.selected_beat.es_frame}


def test_the_playing_loop_shows_each_frames_border_and_the_mask_again_once_it_is_paused(desktop, multi_beat_draft):
    def measure_outline_and_fill():
        red, green, _ = np.moveaxis(desktop.grab_pixels(PLAYBACK).astype(int), 2, 0)
        return np.ptp(np.argwhere(green - red > 100), axis=0), np.count_nonzero((green - red > 3) & (green - red < 30))

    browser, paused_measures = multi_beat_draft.cine.browser, {}
    for frame in multi_beat_draft.selected_beat.span:
        multi_beat_draft.cine.go_to_frame(frame)
        paused_measures[frame] = measure_outline_and_fill()
    browser.SetPlaybackRateFps(0.001)
    browser.SetPlaybackActive(True)
    for frame, (size, fill) in paused_measures.items():
        browser.SetSelectedItemNumber(frame)
        playing_measures = measure_outline_and_fill()
        assert playing_measures[0] == pytest.approx(size, abs=12)
        assert playing_measures[1] < fill / 4
    assert multi_beat_draft.segmentation.GetDisplayNode().GetVisibility2D()
    browser.SetPlaybackActive(False)
    assert measure_outline_and_fill()[1] == pytest.approx(fill, rel=0.02)


def test_the_apex_takes_the_outline_along_and_with_shift_slides_on_it(desktop, multi_beat_draft):
    before = multi_beat_draft.selected_beat.edv_ml
    desktop.drag_handle(ED, APEX_HANDLE, (0, -8))
    assert multi_beat_draft.selected_beat.edv_ml > before
    assert not multi_beat_draft.draft.overrides.landmarks
    masks = multi_beat_draft.draft.cavity.packed_masks
    desktop.drag_handle(ED, APEX_HANDLE, (8, 3), shift=True)
    assert multi_beat_draft.draft.cavity.packed_masks == masks
    assert list(multi_beat_draft.draft.overrides.landmarks) == [multi_beat_draft.selected_beat.ed_frame]


def test_a_handle_is_dragged_and_not_painted_over_while_the_brush_is_open(desktop, multi_beat_draft):
    widen_outline(desktop, ES)
    dragged_masks = multi_beat_draft.draft.cavity.packed_masks
    desktop.press_key("Ctrl+Z")
    desktop.click_button("editButton")
    widen_outline(desktop, PLAYBACK)
    changed_frames = [
        frame for frame, mask in enumerate(multi_beat_draft.draft.cavity.packed_masks) if mask != dragged_masks[frame]
    ]
    assert all(
        np.count_nonzero(
            multi_beat_draft.draft.mask(frame) ^ dragged_masks[frame].to_mask(multi_beat_draft.draft.cavity.frame_shape)
        )
        < 40
        for frame in changed_frames
    )


@pytest.mark.real_desktop
@pytest.mark.parametrize("tag", [ED, ES, PLAYBACK])
def test_the_brush_paints_the_frame_that_is_under_it(desktop, multi_beat_draft, tag):
    multi_beat_draft.go_to_frame(multi_beat_draft.selected_beat.ed_frame + 3)
    desktop.click_button("editButton")
    view = desktop.views[tag]
    frame, middle = view.frame, np.mean(view.outline.handles[2:4], axis=0)
    desktop.drag_mouse(tag, view.to_screen(middle), view.to_screen(middle + (middle - view.outline.handles[9]) / 5))
    desktop.process_events_for(0.3)
    desktop.wait_until_idle()
    assert multi_beat_draft.draft.overrides.corrected_frames == {frame}


def test_one_undo_goes_back_through_drags_strokes_beats_and_settings(desktop, multi_beat_draft):
    states = [multi_beat_draft.draft]
    for action in (
        lambda: widen_outline(desktop, ES),
        lambda: (
            multi_beat_draft.go_to_frame(multi_beat_draft.selected_beat.ed_frame),
            desktop.click_button("editButton"),
        ),
        lambda: (
            actions.paint_stroke(
                desktop.editor_logic, actions.widen_mask(actions.export_displayed_mask(multi_beat_draft))
            ),
            desktop.wait_until_idle(),
        ),
        lambda: desktop.click_button("applyToAllButton"),
        lambda: desktop.press_key("X"),
        lambda: desktop.select_item("methodBox", 1),
    ):
        action()
        states += [multi_beat_draft.draft] * (multi_beat_draft.draft is not states[-1])
    assert len(states) == 6
    for key, expected_states in (("Ctrl+Z", states[-2::-1]), ("Ctrl+Y", states[1:])):
        for state in expected_states:
            desktop.press_key(key)
            assert multi_beat_draft.draft is state
            assert np.array_equal(
                actions.export_displayed_mask(multi_beat_draft), state.mask(multi_beat_draft.cine.current_frame)
            )
    desktop.click_button("recomputeButton")
    assert multi_beat_draft.draft.cavity.packed_masks == states[-1].cavity.packed_masks
    assert not desktop.ui.redoButton.enabled


def test_after_a_correction_all_beats_or_only_this_one_are_offered(desktop, multi_beat_draft):
    automatic_ef_percent, first = get_ef_percent(desktop), multi_beat_draft.selected_beat.ef_percent
    assert not desktop.ui.offerRow.visible
    widen_outline(desktop, ES)
    change = multi_beat_draft.selected_beat.ef_percent - first
    assert desktop.is_fully_visible("offerRow")
    desktop.click_button("applyToAllButton")
    assert get_ef_percent(desktop) - automatic_ef_percent == pytest.approx(change, rel=0.2)
    desktop.click_button("onlyThisButton")
    assert get_ef_percent(desktop) == multi_beat_draft.selected_beat.ef_percent
    assert not desktop.ui.offerRow.visible
    assert multi_beat_draft.cine.record_node.GetNodeReference("Chart").HasPlotSeriesNodeID(
        multi_beat_draft.cine.record_node.GetNodeReferenceID("Left-out-series")
    )


def test_the_wheel_and_the_keys_step_frames(desktop, multi_beat_draft):
    multi_beat_draft.cine.go_to_frame(5)
    for action, frame in (
        (lambda: desktop.turn_wheel(PLAYBACK, 2), 7),
        (lambda: desktop.turn_wheel(ED, -1), 6),
        (lambda: desktop.turn_wheel(CHART, 1), 7),
        (lambda: desktop.press_key("Right"), 8),
        (lambda: desktop.press_key("Left"), 7),
    ):
        action()
        assert multi_beat_draft.cine.current_frame == frame
    for frame in multi_beat_draft.selected_beat.span:
        desktop.press_key("E")
        assert multi_beat_draft.cine.current_frame == frame
    desktop.leave_module()
    desktop.press_key("E")
    assert multi_beat_draft.cine.current_frame == frame


@pytest.mark.real_desktop
def test_slicers_own_keys_work_and_typing_a_name_presses_nothing(desktop, multi_beat_draft):
    multi_beat_draft.cine.go_to_frame(5)
    desktop.press_key("Ctrl+Shift+Right")
    assert multi_beat_draft.cine.current_frame == 6
    desktop.ui.readerSection.collapsed = False
    desktop.ui.readerEdit.text = ""
    desktop.ui.readerEdit.setFocus()
    for key in ("E", "X", "Space", "A", "D"):
        desktop.press_key(key)
    assert desktop.ui.readerEdit.text == "ex ad"
    assert multi_beat_draft.cine.current_frame == 6
    assert not multi_beat_draft.draft.has_corrections


def test_the_chart_goes_to_a_frame_and_its_marks_can_be_dragged(desktop, multi_beat_draft):
    second = multi_beat_draft.draft.measurement.used_beats[1]
    middle = sum(second.span) // 2
    desktop.drag_mouse(CHART, desktop.get_chart_position(3) + np.array([0, 25]), desktop.get_chart_position(middle))
    assert (multi_beat_draft.cine.current_frame, multi_beat_draft.selected_beat) == (
        middle,
        second,
    )
    assert not multi_beat_draft.draft.has_corrections
    desktop.drag_mouse(CHART, *map(desktop.get_chart_position, (second.es_frame, second.es_frame - 2)))
    assert multi_beat_draft.selected_beat.span == (second.ed_frame, second.es_frame - 2)
    assert desktop.views[ES].frame == second.es_frame - 2


def test_the_charts_axes_are_in_seconds_and_follow_the_data(desktop, multi_beat_draft):
    desktop.ui.pixelWidthBox.value, desktop.ui.frameRateBox.value = 0.8 * file_variants.PIXEL_MM, 50
    desktop.click_button("calibrateButton")
    desktop.render_chart()
    volumes = multi_beat_draft.draft.measurement.volumes
    (first, last), (low, high) = ((axis.GetMinimum(), axis.GetMaximum()) for axis in map(desktop.chart.GetAxis, (1, 0)))
    assert (first, last) == pytest.approx((0, len(volumes) / 50), abs=0.05)
    assert 0.5 * volumes.min() < low < volumes.min()
    assert volumes.max() < high < 1.2 * volumes.max()


def test_both_views_of_a_pair_are_shown_and_either_can_be_dragged(desktop, multi_beat_draft, sample, tmp_path):
    desktop.click_button(
        "loadFileButton",
        file_variants.save_dicom_dataset(
            file_variants.make_cine_dataset(sample.frames[COMPLETE_BEAT_INDICES, :, 8:]), tmp_path / "two.dcm"
        ),
    )
    two_chamber_draft = desktop.panel.context.live_draft
    desktop.ui.clipSelector.setCurrentNode(multi_beat_draft.cine.volume)
    desktop.select_partner(two_chamber_draft.cine.volume)
    # In a real desktop, new views can get their final size as late as the next mouse event.
    desktop.send_mouse_events("LVEF_a2c_ED", [("move", (90, 90))])
    desktop.process_events_for(0.3)
    before = get_ef_percent(desktop)
    widen_outline(desktop, "LVEF_a2c_ES")
    assert two_chamber_draft.draft.has_corrections
    assert not multi_beat_draft.draft.has_corrections
    assert desktop.ui.efLabel.text.startswith("Biplane")
    assert get_ef_percent(desktop) < before
    assert len(desktop.views) == 5
    desktop.click_button("exportButton", tmp_path / "out")
    assert (tmp_path / "out" / "beats" / "a2c_masks.seg.nrrd").exists()
    widen_outline(desktop, ES)
    for _ in range(2):
        desktop.press_key("Ctrl+Z")
    assert get_ef_percent(desktop) == before


@pytest.mark.parametrize("role", ["primary", "a2c"])
def test_a_pair_reopens_as_a_pair_whichever_view_was_corrected_last(desktop, multi_beat_draft, sample, tmp_path, role):
    desktop.click_button(
        "loadFileButton",
        file_variants.save_dicom_dataset(
            file_variants.make_cine_dataset(sample.frames[COMPLETE_BEAT_INDICES, :, 8:]), tmp_path / "two.dcm"
        ),
    )
    two_chamber = desktop.panel.context.live_draft.cine.volume
    desktop.ui.clipSelector.setCurrentNode(multi_beat_draft.cine.volume)
    desktop.select_partner(two_chamber)
    desktop.process_events_for(0.3)
    widen_outline(desktop, f"LVEF_{role}_ES")
    expected = desktop.ui.efLabel.text
    assert expected.startswith("Biplane")
    actions.save_scene(tmp_path / "scene.mrb")
    actions.open_scene(tmp_path / "scene.mrb")
    desktop.wait_for_result()
    assert desktop.ui.efLabel.text == expected


def test_the_main_controls_are_visible_and_the_panel_width_is_constant(desktop, multi_beat_draft):
    widths = {desktop.panel.widget.width}
    widen_outline(desktop, ES)
    assert all(
        map(desktop.is_fully_visible, ("efLabel", "badgeLabel", "correctionTools", "offerRow", "beatTools", "notesBox"))
    )
    for name in ("exportSection", "analyseSection", "measuringSection", "readerSection", "notesBox"):
        getattr(desktop.ui, name).collapsed = False
    desktop.click_button("editButton")
    desktop.process_events_for(0.2)
    # A scroll bar may have come.
    assert 0 <= widths.pop() - desktop.panel.widget.width < 25
    desktop.resize_window(1366, 768)
    try:
        assert all(
            map(desktop.is_fully_visible, ("efLabel", "badgeLabel", "frameTools", "correctionTools", "offerRow"))
        )
        ancestor = desktop.ui.addBeatButton
        while not ancestor.inherits("QScrollArea"):
            ancestor = ancestor.parentWidget()
        ancestor.ensureWidgetVisible(desktop.ui.addBeatButton)
        assert not desktop.is_fully_visible("efLabel")
        desktop.click_button("addBeatButton")
        assert "two different frames" in desktop.ui.messageLabel.text
        assert desktop.is_fully_visible("messageLabel")
    finally:
        desktop.resize_window(1920, 1080)


def test_a_loaded_clip_is_analysed_and_plays_unless_the_user_has_turned_that_off(desktop):
    desktop.ui.autoAnalyseBox.checked = desktop.ui.autoPlayBox.checked = True
    desktop.reload_module()
    desktop.click_button("loadSampleButton")
    assert desktop.ui.badgeLabel.text == "REVIEW"
    assert desktop.ui.playButton.checked
    desktop.ui.autoAnalyseBox.checked = False
    desktop.click_button("loadSampleButton")
    assert desktop.panel.context.live_draft is None
    assert desktop.ui.firstAnalyseButton.visible


def test_the_segment_editor_module_never_paints_in_a_clip_that_is_hidden(desktop, live_draft, sample, tmp_path):
    editor = actions.create_segment_editor_logic(live_draft)
    desktop.click_button(
        "loadFileButton",
        file_variants.save_dicom_dataset(file_variants.make_cine_dataset(sample.frames[:12]), tmp_path / "other.dcm"),
    )
    assert editor.GetSegmentationNode() is None
    desktop.ui.clipSelector.setCurrentNode(live_draft.cine.volume)
    editor = actions.create_segment_editor_logic(live_draft)
    other = desktop.logic.get_live_draft(desktop.scene.GetFirstNodeByName("other browser"))
    desktop.logic.analyze(other.cine.volume)
    assert editor.GetSegmentationNode() in (None, other.segmentation)
    assert editor.GetSourceVolumeNode() in (None, other.cine.volume)


def test_painting_works_after_a_reload_and_the_scene_closes(desktop, live_draft):
    desktop.click_button("editButton")
    desktop.reload_module()
    desktop.click_button("editButton")
    actions.paint_stroke(desktop.editor_logic, actions.widen_mask(actions.export_displayed_mask(live_draft)))
    desktop.wait_until_idle()
    assert live_draft.draft.has_corrections
    desktop.scene.Clear(0)
    assert desktop.ui.efLabel.text == ""
    assert not desktop.ui.editButton.checked


def test_a_saved_scene_names_a_layout_that_every_slicer_has_and_none_of_our_views(desktop, live_draft, tmp_path):
    actions.save_scene(tmp_path / "scene.mrb")
    with zipfile.ZipFile(tmp_path / "scene.mrb") as bundle:
        (text,) = (bundle.read(name).decode() for name in bundle.namelist() if name.endswith(".mrml"))
    layout = desktop.scene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    assert f'currentViewArrangement="{layout.SlicerLayoutOneUpRedSliceView}"' in text
    assert "LVEF_primary" not in text
    desktop.leave_module()
    assert "LVEF" not in layout.GetCurrentLayoutDescription()
    desktop.enter_module()
    assert desktop.views[ES].frame == live_draft.selected_beat.es_frame
    layout.SetViewArrangement(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    assert "LVEF" not in layout.GetLayoutDescription(layout.SlicerLayoutOneUpRedSliceView)


def test_handles_and_the_chart_respond_in_a_reopened_scene(desktop, multi_beat_draft, tmp_path):
    actions.save_scene(tmp_path / "scene.mrb")
    actions.open_scene(tmp_path / "scene.mrb")
    live_draft, before = desktop.wait_for_result(), get_ef_percent(desktop)
    desktop.process_events_for(0.3)
    widen_outline(desktop, ES)
    assert get_ef_percent(desktop) < before
    assert desktop.grab_pixels(ES).std() > 20
    desktop.drag_mouse(CHART, *[desktop.get_chart_position(33)] * 2)
    assert live_draft.cine.current_frame == 33
