"""Each structure of a draft has a segment in the scene, and painting it is an edit of that structure."""

import numpy as np
import pytest
import slicer

from LVEFEstimatorLib import Draft
from LVEFEstimatorLib.core.clip import ClipSource
from LVEFEstimatorLib.core.structures import LV_CAVITY, STRUCTURES
from LVEFEstimatorLib.export.nrrd_files import write_segmentation
from LVEFEstimatorLib.io.masks import read_masks
from LVEFEstimatorLib.pipeline.worker.steps import run_to_completion
from support.added_structure import RIGHT_VENTRICLE, add_right_ventricle
from support.desktop import actions


@pytest.fixture(autouse=True)
def extended_structure_table():
    STRUCTURES.append(RIGHT_VENTRICLE)
    yield
    STRUCTURES.remove(RIGHT_VENTRICLE)


def show_right_ventricle(live_draft):
    draft = Draft.of(add_right_ventricle(live_draft.draft.analysis(), 40))
    run_to_completion(live_draft.replace_draft(draft, draft.with_corrections_of))


def export_segment(live_draft, segment_id):
    return (
        slicer.util.arrayFromSegmentBinaryLabelmap(live_draft.segmentation, segment_id, live_draft.cine.volume)[0] > 0
    )


def paint_segment(live_draft, segment_id, stroke):
    logic = actions.create_segment_editor_logic(live_draft)
    logic.GetSegmentEditorNode().SetOverwriteMode(logic.GetSegmentEditorNode().OverwriteNone)
    logic.SetCurrentSegmentID(segment_id)
    actions.paint_stroke(logic, stroke)


def list_segment_ids(live_draft):
    return list(live_draft.segmentation.GetSegmentation().GetSegmentIDs())


def test_an_added_structure_can_be_painted_undone_and_saved(desktop, live_draft, tmp_path):
    show_right_ventricle(live_draft)
    live_draft.go_to_frame(frame := 12)
    before, segment_id = live_draft.get_synced_draft(), RIGHT_VENTRICLE.segment_id
    assert list_segment_ids(live_draft) == [LV_CAVITY.segment_id, segment_id]
    assert np.array_equal(export_segment(live_draft, segment_id), before.mask(frame, RIGHT_VENTRICLE))
    assert live_draft.notice is None

    paint_segment(live_draft, segment_id, mask := actions.widen_mask(before.mask(frame, RIGHT_VENTRICLE)))
    painted = live_draft.get_synced_draft()
    assert np.array_equal(painted.mask(frame, RIGHT_VENTRICLE), mask)
    assert (painted.cavity, painted.overrides) == (before.cavity, before.overrides)
    live_draft.go_to_frame(frame + 1)
    assert export_segment(live_draft, segment_id).sum() > before.mask(frame + 1, RIGHT_VENTRICLE).sum()

    desktop.logic.workspace.undo_edit()
    assert live_draft.cine.current_frame == frame
    assert np.array_equal(export_segment(live_draft, segment_id), before.mask(frame, RIGHT_VENTRICLE))

    desktop.logic.workspace.undo_edit(redo=True)
    actions.save_scene(tmp_path / "scene.mrb")
    actions.open_scene(tmp_path / "scene.mrb")
    desktop.wait_for_result()
    assert desktop.panel.context.draft.to_record() == painted.to_record()


def test_a_users_segment_with_a_structures_id_stays_the_users(desktop, live_draft):
    segment_id = live_draft.segmentation.GetSegmentation().AddEmptySegment(RIGHT_VENTRICLE.segment_id)
    paint_segment(live_draft, segment_id, stroke := np.indices(live_draft.draft.cavity.frame_shape)[0] > 200)
    assert not live_draft.get_synced_draft().has_corrections

    show_right_ventricle(live_draft)
    _, structure_id, user_id = list_segment_ids(live_draft)
    assert np.array_equal(export_segment(live_draft, structure_id), live_draft.draft.mask(0, RIGHT_VENTRICLE))
    assert np.array_equal(export_segment(live_draft, user_id), stroke)

    desktop.logic.workspace.undo_edit()
    assert list_segment_ids(live_draft) == [LV_CAVITY.segment_id, user_id]
    assert np.array_equal(export_segment(live_draft, user_id), stroke)
    desktop.logic.workspace.undo_edit(redo=True)
    assert np.array_equal(export_segment(live_draft, structure_id), live_draft.draft.mask(0, RIGHT_VENTRICLE))
    assert not live_draft.get_synced_draft().has_corrections


def test_a_mask_file_that_slicer_saved_again_keeps_every_structure(desktop, sample_analysis, tmp_path):
    analysis = add_right_ventricle(sample_analysis, 100)
    write_segmentation(analysis, path := tmp_path / "masks.seg.nrrd")
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path))
    assert node.GetStorageNode().WriteData(node)
    assert read_masks(path, analysis.cavity.shape, ClipSource()).segmentation == analysis.segmentation
