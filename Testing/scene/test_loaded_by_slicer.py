"""Clips that Slicer itself loaded give the answer that their files give."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from PIL import Image

from LVEFEstimatorLib import Acquisition, Clip, InputError, analyze
from LVEFEstimatorLib.core.structures import LV_CAVITY
from support.desktop import actions
from support.file_variants import FPS, PIXEL_MM, assert_matches_reference, write_in_format

DICOM_FORMATS = [
    *("DICOM", "DICOM MONOCHROME1", "DICOM 12 bits MONOCHROME1", "DICOM RGB", "DICOM YBR", "DICOM YBR called RGB"),
    *("DICOM palette", "DICOM JPEG colour, lossy", "DICOM several regions", "DICOM negative deltas"),
    *("DICOM oblong pixels, lossy", "DICOM stale region, no mm", "DICOM FrameTimeVector"),
]


@pytest.fixture(scope="module")
def reference(sample, model):
    return analyze(Clip(sample.frames, Acquisition((PIXEL_MM, PIXEL_MM), np.arange(30) / FPS)), model)


@pytest.mark.parametrize(
    "format_name", [*DICOM_FORMATS[:2], "DICOM negative deltas", "NRRD colour, no times", "NIfTI, no times"]
)
def test_a_dropped_file_whose_slices_are_frames(desktop, sample, reference, tmp_path, format_name):
    volume = actions.load_volume(write_in_format(format_name, sample.frames, tmp_path))
    assert_matches_reference(format_name, desktop.logic.analyze(volume), reference.measurement)
    assert desktop.logic.result(volume).beats[0].kind == "filling"
    assert desktop.scene.GetNumberOfNodesByClass("vtkMRMLSequenceBrowserNode") == 1


@pytest.mark.parametrize("format_name", DICOM_FORMATS)
def test_a_sequence_from_the_dicom_plugin_takes_its_calibration_from_the_file(
    desktop, sample, reference, tmp_path, format_name
):
    path = write_in_format(format_name, sample.frames, tmp_path)
    desktop.add_to_database(path)
    assert_matches_reference(
        format_name, desktop.logic.analyze(actions.simulate_dicom_plugin_import(path)), reference.measurement
    )


@pytest.mark.parametrize("reopened", [False, True])
@pytest.mark.parametrize("in_database", [False, True])
def test_results_are_not_named_after_the_series_description(desktop, sample, tmp_path, in_database, reopened):
    path = write_in_format("DICOM", sample.frames, tmp_path)
    if in_database:
        desktop.add_to_database(path)
    volume = actions.simulate_dicom_plugin_import(path)
    if reopened:
        actions.save_scene(tmp_path / "scene.mrb")
        actions.open_scene(tmp_path / "scene.mrb")
        volume = desktop.scene.GetFirstNodeByClass("vtkMRMLSequenceBrowserNode")
    desktop.logic.analyze(volume)
    directory = desktop.logic.export(volume, output_directory := tmp_path / "out")
    assert directory.name == (path.stem if in_database else "clip")
    assert not any(b"Testperson" in file.read_bytes() for file in output_directory.rglob("*") if file.is_file())


def test_without_the_file_one_millimetre_is_not_trusted(desktop, sample, reference, tmp_path):
    volume = actions.simulate_dicom_plugin_import(write_in_format("DICOM", sample.frames, tmp_path))
    assert_matches_reference("no mm, no times", desktop.logic.analyze(volume), reference.measurement)


def test_a_left_handed_volume_is_not_played_backwards_and_its_masks_lie_on_it(desktop, sample, reference, tmp_path):
    image = sitk.GetImageFromArray(sample.frames)
    image.SetSpacing((PIXEL_MM, PIXEL_MM, 2))
    image.SetDirection((1, 0, 0, 0, -1, 0, 0, 0, 1))
    sitk.WriteImage(image, tmp_path / "clip.nrrd")
    volume = actions.load_volume(tmp_path / "clip.nrrd")
    assert desktop.logic.analyze(volume).beats == reference.measurement.beats
    masks = sitk.ReadImage(desktop.logic.export(volume, tmp_path) / "masks.seg.nrrd")
    assert (masks.GetDirection(), masks.GetSpacing()) == (image.GetDirection(), image.GetSpacing())


def test_a_volume_that_was_changed_is_measured_as_it_is_now(desktop, sample, reference, tmp_path):
    volume = actions.load_volume(write_in_format("NRRD, no times", sample.frames, tmp_path))
    volume.SetSpacing(2 * PIXEL_MM, 2 * PIXEL_MM, 1)
    assert desktop.logic.analyze(volume).edv_ml == pytest.approx(8 * reference.measurement.edv_ml)


def test_an_image_files_resolution_is_no_calibration(desktop, sample, tmp_path):
    # slicer-core has no reader for PNG files, so the volume is put together as the desktop's would leave it.
    Image.fromarray(sample.frames[0]).save(tmp_path / "00.png", dpi=(32, 32))
    volume = desktop.scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    slicer.util.updateVolumeFromArray(volume, sample.frames)
    volume.AddDefaultStorageNode(str(tmp_path / "00.png"))
    volume.SetSpacing(0.79, 0.79, 1)
    result = desktop.logic.analyze(volume)
    assert (len(result.frames), result.edv_ml) == (30, None)
    assert result.ef_percent


def test_slicer_opens_what_we_export_and_gets_the_same_answer(desktop, sample, reference, tmp_path):
    volume = desktop.logic.load(write_in_format("DICOM", sample.frames, tmp_path))
    desktop.logic.analyze(volume)
    directory = desktop.logic.export(volume, tmp_path, images=True)
    stack = actions.load_volume(directory / "image.nrrd")
    segmentation = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(directory / "masks.seg.nrrd"))
    assert np.array_equal(
        slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, LV_CAVITY.segment_id, stack), reference.masks
    )
    segment = segmentation.GetSegmentation().GetSegment(LV_CAVITY.segment_id)
    assert segment.GetName() == LV_CAVITY.name
    assert "87878005" in segment.GetTerminology()

    labels = actions.load_sequence(directory / "labels.seq.nrrd")
    assert labels.GetNthDataNode(7).IsA("vtkMRMLLabelMapVolumeNode")
    assert np.array_equal(slicer.util.arrayFromVolume(labels.GetNthDataNode(7))[0], reference.masks[7])
    assert_matches_reference(
        "", desktop.logic.analyze(actions.load_sequence(directory / "image.seq.nrrd")), reference.measurement
    )

    storage = segmentation.GetStorageNode()
    storage.SetFileName(str(saved := directory / "saved by Slicer.seg.nrrd"))
    for crop in (False, True):
        storage.SetCropToMinimumExtent(crop)
        assert storage.WriteData(segmentation)
        assert desktop.logic.import_masks(volume, saved).beats == reference.measurement.beats
        assert np.array_equal(desktop.logic.get_live_draft(volume).draft.analysis().masks, reference.masks)


def test_a_sequence_that_slicer_saved_is_read(desktop, sample, reference, model, tmp_path):
    images = desktop.logic.get_live_draft(
        desktop.logic.load(write_in_format("DICOM", sample.frames, tmp_path))
    ).cine.images
    storage = desktop.scene.AddNewNodeByClass("vtkMRMLVolumeSequenceStorageNode")
    storage.SetFileName(str(tmp_path / "saved.seq.nrrd"))
    assert storage.WriteData(images)
    assert_matches_reference("", analyze(tmp_path / "saved.seq.nrrd", model).measurement, reference.measurement)


def test_what_is_no_clip_is_refused_as_such(desktop):
    scene = desktop.scene
    volume, sequence = (
        scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode"),
        scene.AddNewNodeByClass("vtkMRMLSequenceNode"),
    )
    with pytest.raises(InputError, match="no image"):
        desktop.logic.analyze(volume)
    slicer.util.updateVolumeFromArray(volume, np.full((40, 40, 40), -1000, np.int16))
    with pytest.raises(InputError, match="CT"):
        desktop.logic.analyze(volume)
    sequence.SetDataNodeAtValue(volume, "0")
    with pytest.raises(InputError, match="3D echo"):
        desktop.logic.analyze(sequence)
