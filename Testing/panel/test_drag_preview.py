"""A drag shows its EF before the correction is propagated. No action in between may lose part of the drag."""

import json

import numpy as np
import pytest

from support.desktop import actions

ES = "LVEF_primary_ES"


def release_drag(live_draft, offset_px=8):
    """Drag end-systole outwards without processing events, and return the draft that the finished drag must give."""
    before, frame = live_draft.draft, live_draft.selected_beat.es_frame
    handles = before.outline(frame).handles
    target = handles[3][0] + offset_px * np.sign(handles[3][0] - handles[9][0]), handles[3][1]
    expected = before.dragged(frame, 3, target, live_draft.get_grey_frame)
    assert live_draft.drag_handle(frame, 3, target).measurement.ef_percent == pytest.approx(
        expected.measurement.ef_percent
    )
    assert live_draft.draft is before
    assert expected.overrides.carried_frames
    return expected


def have_same_state(draft, other):
    return (draft.segmentation, draft.overrides) == (other.segmentation, other.overrides)


@pytest.mark.stand_in
def test_the_ef_is_displayed_on_release_and_stays_the_same(desktop, multi_beat_draft):
    before, initial_state, view = multi_beat_draft.draft, desktop.ui.efLabel.text, desktop.views[ES]
    start = view.to_screen(view.outline.handles[3])
    end = start + (start - view.to_screen(view.outline.handles[9])) / 3
    for action, position in (("press", start), ("move", end), ("release", end)):
        desktop.get_view(ES).send_event(action, position, False)
    preview_text = desktop.ui.efLabel.text
    assert preview_text != initial_state
    assert multi_beat_draft.draft is before
    assert not desktop.panel.is_idle
    desktop.wait_until_idle()
    assert desktop.ui.efLabel.text == preview_text
    assert multi_beat_draft.draft.overrides.carried_frames


def test_undoing_exporting_or_dragging_again_in_between_includes_the_complete_drag(desktop, multi_beat_draft, tmp_path):
    workspace, initial_state, first = desktop.logic.workspace, multi_beat_draft.draft, release_drag(multi_beat_draft)
    workspace.undo_edit()
    assert multi_beat_draft.draft is initial_state
    assert not workspace.can_undo()
    workspace.undo_edit(redo=True)
    assert have_same_state(multi_beat_draft.draft, first)

    second = release_drag(multi_beat_draft, -4)
    result_directory = desktop.logic.export(multi_beat_draft.cine.volume, tmp_path / "out")
    assert json.loads((result_directory / "result.json").read_text())["ef_percent"] == second.measurement.ef_percent

    third, frame = release_drag(multi_beat_draft), multi_beat_draft.selected_beat.ed_frame
    multi_beat_draft.drag_handle(frame, 3, tuple(np.add(multi_beat_draft.draft.outline(frame).handles[3], 5)))
    workspace.undo_edit()
    assert have_same_state(multi_beat_draft.draft, third)


def test_a_scene_saved_in_between_holds_the_drag_though_the_loop_was_playing(desktop, multi_beat_draft, tmp_path):
    multi_beat_draft.cine.go_to_frame(multi_beat_draft.selected_beat.es_frame)
    multi_beat_draft.cine.browser.SetPlaybackActive(True)
    expected = release_drag(multi_beat_draft)
    multi_beat_draft.cine.browser.SelectNextItem()
    assert multi_beat_draft.cine.browser.GetPlaybackActive()
    actions.save_scene(tmp_path / "scene.mrb")
    actions.open_scene(tmp_path / "scene.mrb")
    assert have_same_state(desktop.wait_for_result().draft, expected)
