"""A new structure needs a row in the structure table and a measuring function, and no change to the source."""

import json
from dataclasses import replace

import cv2
import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from LVEFEstimatorLib import Clip, Draft, Extras, InputError, analyze_masks, write_results
from LVEFEstimatorLib.core.mask_sequence import MaskSequence
from LVEFEstimatorLib.core.structures import LV_CAVITY, MYOCARDIUM, STRUCTURES
from LVEFEstimatorLib.editing.history import UndoHistory
from LVEFEstimatorLib.measurement.geometry.frame import Landmarks
from support.added_structure import RIGHT_VENTRICLE, add_right_ventricle, measure_fractional_area_change
from support.dicom_validation import assert_valid_dicom
from support.exams import synthesize_frames
from support.phantoms import make_phantom_analysis


@pytest.fixture(scope="module", autouse=True)
def extended_structure_table():
    STRUCTURES.append(RIGHT_VENTRICLE)
    yield
    STRUCTURES.remove(RIGHT_VENTRICLE)


@pytest.fixture(scope="module")
def analysis():
    """The ventricles overlap at end-diastole, and a frame's bits do not end on a byte boundary."""
    return add_right_ventricle(make_phantom_analysis(2, (147, 231)), 56)


@pytest.fixture(scope="module")
def frames(analysis):
    return synthesize_frames(analysis.masks | analysis.segmentation[RIGHT_VENTRICLE].to_array())


@pytest.fixture(scope="module")
def draft(analysis):
    return Draft.of(analysis)


@pytest.fixture(scope="module")
def es_frame(analysis):
    return analysis.measurement.beats[0].es_frame


@pytest.fixture(scope="module")
def corrected(draft, frames, es_frame):
    """The draft with a larger right ventricle at end-systole, propagated to the neighbouring frames."""
    mask = dilate_mask(draft.mask(es_frame, RIGHT_VENTRICLE), 4)
    painted = draft.with_mask(es_frame, mask, structure=RIGHT_VENTRICLE)
    return painted.carried(es_frame, frames.__getitem__, structure=RIGHT_VENTRICLE)


@pytest.fixture(scope="module")
def output_directory(corrected, frames, tmp_path_factory):
    directory = tmp_path_factory.mktemp("structures") / "out"
    write_results(corrected.analysis(), directory, frames, Extras(dicom_seg=True, images=True))
    return directory


def dilate_mask(mask, radius_px):
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * radius_px + 1,) * 2, np.uint8)) > 0


def compute_area_gains(before, after, structure):
    old, new = (draft.segmentation[structure].to_array().sum(axis=(1, 2)) for draft in (before, after))
    return new - old


def test_an_edit_changes_the_structures_measurement_and_nothing_of_the_cavity(draft, corrected):
    assert measure_fractional_area_change(corrected) < measure_fractional_area_change(draft) - 10
    assert corrected.cavity == draft.cavity
    assert corrected.overrides == draft.overrides
    assert corrected.measurement.ef_percent == draft.measurement.ef_percent
    assert (corrected.has_corrections, corrected.analysis().has_corrections) == (True, True)
    assert not draft.has_corrections


def test_propagation_fades_with_the_distance_from_the_corrected_frame(draft, corrected, es_frame):
    gains = compute_area_gains(draft, corrected, RIGHT_VENTRICLE)
    assert gains[es_frame - 4] > 0
    assert (np.diff(gains[es_frame - 4 : es_frame + 1]) > 0).all()
    assert not gains[es_frame + 10 :].any()


def test_reverting_a_frame_or_dropping_all_corrections_restores_the_draft(draft, corrected, frames, es_frame):
    assert corrected.reverted(es_frame, frames.__getitem__, RIGHT_VENTRICLE).to_record() == draft.to_record()
    assert corrected.without_corrections().to_record() == draft.to_record()


def test_reverting_one_structure_keeps_the_corrections_of_the_other(draft, corrected, frames, es_frame):
    def correct_cavity(draft):
        draft = draft.with_mask(es_frame, dilate_mask(draft.mask(es_frame), 2))
        return draft.with_landmarks(es_frame, Landmarks((115, 25), ((95, 100), (135, 100))))

    both, get_frame = correct_cavity(corrected), frames.__getitem__
    assert both.reverted(es_frame, get_frame).to_record() == corrected.to_record()
    assert both.reverted(es_frame, get_frame, RIGHT_VENTRICLE).to_record() == correct_cavity(draft).to_record()


def test_a_drag_moves_the_structures_border_to_the_pointer(draft, frames, es_frame):
    handles = np.array(draft.outline(es_frame, RIGHT_VENTRICLE).handles)
    handle = int(handles[:, 0].argmin())
    point = tuple(handles[handle] - (6, 0))
    dragged = draft.dragged(es_frame, handle, point, frames.__getitem__, RIGHT_VENTRICLE)
    assert dragged.outline(es_frame, RIGHT_VENTRICLE).find_nearest_point(point) == pytest.approx(point, abs=1.5)
    assert compute_area_gains(draft, dragged, RIGHT_VENTRICLE)[es_frame + 1] > 0
    assert dragged.cavity == draft.cavity


def test_a_correction_is_applied_to_the_other_beats(draft, corrected, frames, es_frame):
    first, second = draft.measurement.beats
    applied = corrected.applied_to_all_beats(first, frames.__getitem__, RIGHT_VENTRICLE)
    gains = compute_area_gains(draft, applied, RIGHT_VENTRICLE)
    assert gains[second.es_frame] == pytest.approx(gains[es_frame], rel=0.1)


def test_propagation_keeps_the_hole_and_every_part_of_a_wall(analysis, frames, es_frame):
    walls = np.array([dilate_mask(mask, 5) & ~mask for mask in analysis.cavity])
    walls[:, 130:136, 110:120] = True
    draft = Draft.of(
        replace(analysis, segmentation={**analysis.segmentation, MYOCARDIUM: MaskSequence.from_array(walls)})
    )
    thicker = dilate_mask(walls[es_frame], 3) & ~draft.mask(es_frame)
    neighbour = draft.with_carried_masks({es_frame: thicker}, frames.__getitem__, MYOCARDIUM).mask(
        es_frame + 1, MYOCARDIUM
    )
    assert neighbour.sum() > walls[es_frame + 1].sum()
    assert not (neighbour & ~dilate_mask(~draft.mask(es_frame + 1), 2)).any()
    assert neighbour[130:136, 110:120].all()


def test_the_history_has_a_step_for_the_edit_and_names_its_frame(draft, corrected, es_frame):
    history = UndoHistory()
    history.record_change("clip", draft, corrected)
    change = history.pop_change(["clip"], redo=False)
    assert (change.before, change.frame) == (draft, es_frame)


@pytest.mark.parametrize("has_structure", [True, False])
def test_a_new_run_keeps_the_corrections(analysis, corrected, has_structure):
    rerun = analysis if has_structure else replace(analysis, segmentation={LV_CAVITY: analysis.cavity})
    assert Draft.of(rerun).with_corrections_of(corrected).to_record() == corrected.to_record()


def test_a_structure_that_the_draft_lacks_is_refused_by_name(draft):
    with pytest.raises(InputError, match="no masks of 'Myocardium'"):
        draft.with_mask(0, draft.mask(0), structure=MYOCARDIUM)


def test_the_scene_record_keeps_the_masks_and_their_corrections(draft, corrected, frames, es_frame):
    reopened = Draft.from_record(json.loads(json.dumps(corrected.to_record())))
    assert reopened.segmentation == corrected.segmentation
    assert reopened.reverted(es_frame, frames.__getitem__, RIGHT_VENTRICLE).to_record() == draft.to_record()


def test_only_a_draft_with_further_structures_needs_version_2(analysis, draft):
    cavity_only = Draft.of(replace(analysis, segmentation={LV_CAVITY: analysis.cavity}))
    assert (cavity_only.to_record()["format_version"], draft.to_record()["format_version"]) == (1, 2)


def test_a_record_with_an_unknown_structure_asks_for_an_update(draft):
    record = draft.to_record()
    record["structures"] = {"Aorta": record["structures"][RIGHT_VENTRICLE.segment_id]}
    with pytest.raises(InputError, match="newer LVEFEstimator"):
        Draft.from_record(record)


@pytest.mark.parametrize("file_name", ["masks.seg.nrrd", "labels.seq.nrrd", "masks.seg.dcm"])
def test_each_mask_file_gives_back_the_masks_and_their_corrections(
    draft, corrected, frames, output_directory, file_name
):
    imported = analyze_masks(Clip(frames, draft.acquisition), output_directory / file_name)
    assert imported.segmentation == corrected.segmentation
    assert measure_fractional_area_change(imported) == measure_fractional_area_change(corrected)
    assert imported.provenance == draft.provenance
    assert Draft.of(imported).without_corrections().segmentation == draft.segmentation


def test_label_1_is_the_complete_cavity_where_structures_overlap(corrected, output_directory):
    labels = sitk.GetArrayFromImage(sitk.ReadImage(output_directory / "masks.seg.nrrd"))
    cavity, right_ventricle = (masks.to_array() for masks in corrected.segmentation.values())
    assert (cavity & right_ventricle).any()
    assert np.array_equal(labels, np.where(cavity, 1, right_ventricle * RIGHT_VENTRICLE.label))
    assert json.loads((output_directory / "result.json").read_text())["masks_sha256"] == corrected.cavity.sha256


def test_highdicom_and_dciodvfy_accept_the_dicom_seg(corrected, frames, output_directory):
    path, image = output_directory / "masks.seg.dcm", pydicom.dcmread(output_directory / "image.dcm")
    segmentation = highdicom.seg.segread(path)
    masks = segmentation.get_pixels_by_source_frame(image.SOPInstanceUID, range(1, len(frames) + 1))
    assert np.array_equal(masks, np.stack([masks.to_array() for masks in corrected.segmentation.values()], axis=-1))
    assert segmentation.SegmentsOverlap == "YES"
    cavity, right_ventricle = segmentation.SegmentSequence
    assert right_ventricle.segmented_property_type.value == "53085002"
    assert (cavity.SegmentAlgorithmType, right_ventricle.SegmentAlgorithmType) == ("AUTOMATIC", "SEMIAUTOMATIC")
    # sRGB red is L* 53.2, a* 80.1 and b* 67.2.
    assert right_ventricle.RecommendedDisplayCIELabValue == [34865, 53482, 50166]
    assert cavity.RecommendedDisplayCIELabValue == [50659, 17810, 39629]
    assert_valid_dicom(path)
