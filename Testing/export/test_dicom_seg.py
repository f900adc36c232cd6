from dataclasses import replace

import highdicom
import numpy as np
import pydicom
import pytest

from LVEFEstimatorLib import (
    Acquisition,
    Clip,
    Draft,
    Extras,
    InputError,
    analyze,
    analyze_masks,
    read_clip,
    write_results,
)
from LVEFEstimatorLib.utils.errors import SourceMovedError, UnsupportedImageError
from support import file_variants
from support.dicom_validation import assert_valid_dicom
from support.phantoms import make_phantom_analysis, make_ventricle_mask

DICOM_SEG_EXTRAS = Extras(dicom_seg=True)


def assert_valid_segmentation(path, masks, image):
    segmentation = highdicom.seg.segread(path)
    assert segmentation.StudyInstanceUID == image.StudyInstanceUID
    pixels = segmentation.get_pixels_by_source_frame(image.SOPInstanceUID, range(1, len(masks) + 1))
    assert np.array_equal(pixels[..., 0], masks)
    assert_valid_dicom(path)
    return segmentation


@pytest.fixture(scope="module")
def unaligned_analysis():
    """Frames whose bits do not end on a byte boundary. The first and last are empty."""
    analysis = make_phantom_analysis(1, (147, 131))
    empty = np.zeros((147, 131), bool)
    return Draft.of(analysis).with_mask(0, empty).with_mask(len(analysis.masks) - 1, empty).analysis()


def with_source_file(analysis, path):
    return replace(analysis, acquisition=read_clip(path).acquisition)


def test_unaligned_sizes_empty_frames_and_non_ascii_names_round_trip(unaligned_analysis, tmp_path):
    source = file_variants.make_cine_dataset(
        unaligned_analysis.masks.astype(np.uint8), PatientBirthDate="1950.02.01", PatientSex="U"
    )
    path = file_variants.save_dicom_dataset(source, tmp_path / "clip.dcm")
    write_results(with_source_file(unaligned_analysis, path), tmp_path / "out", extras=DICOM_SEG_EXTRAS)

    segmentation = assert_valid_segmentation(tmp_path / "out" / "masks.seg.dcm", unaligned_analysis.masks, source)
    assert (segmentation.PatientName, segmentation.PatientID) == (file_variants.PATIENT_NAME, file_variants.PATIENT_ID)
    assert segmentation.PatientBirthDate == "19500201"
    (segment,) = segmentation.SegmentSequence
    assert (segment.SegmentAlgorithmType, segment.SegmentAlgorithmName) == ("SEMIAUTOMATIC", "LVEFEstimator")
    assert segment.SegmentedPropertyTypeCodeSequence[0].CodeMeaning == "Cavity of left ventricle"
    imported = analyze_masks(path, tmp_path / "out" / "masks.seg.dcm")
    assert np.array_equal(imported.masks, unaligned_analysis.masks)
    assert imported.overrides == unaligned_analysis.overrides


@pytest.mark.parametrize(
    ("charset", "name"), [("ISO_IR 144", "Люксембург^Иван"), (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎")]
)
def test_a_name_in_another_character_set_is_kept(unaligned_analysis, tmp_path, charset, name):
    path = file_variants.save_dicom_dataset(
        file_variants.make_cine_dataset(
            unaligned_analysis.masks.astype(np.uint8), SpecificCharacterSet=charset, PatientName=name
        ),
        tmp_path / "a",
    )
    write_results(with_source_file(unaligned_analysis, path), tmp_path / "out", extras=DICOM_SEG_EXTRAS)
    assert pydicom.dcmread(tmp_path / "out" / "masks.seg.dcm").PatientName == name
    assert_valid_dicom(tmp_path / "out" / "masks.seg.dcm")


@pytest.mark.parametrize("is_calibrated", [True, False])
def test_a_clip_that_was_not_dicom_gets_an_image_to_refer_to(unaligned_analysis, tmp_path, is_calibrated):
    acquisition = unaligned_analysis.acquisition if is_calibrated else Acquisition(pixel_aspect=1.1)
    analysis = replace(Draft.of(unaligned_analysis), acquisition=acquisition).analysis()
    frames = np.random.default_rng(0).integers(256, size=unaligned_analysis.masks.shape, dtype=np.uint8)
    write_results(analysis, tmp_path / "out", frames, DICOM_SEG_EXTRAS)

    clip = read_clip(tmp_path / "out" / "image.dcm")
    assert np.array_equal(clip.frames, frames)
    assert clip.acquisition.pixel_shape == pytest.approx(acquisition.pixel_shape)
    assert clip.acquisition.frame_rate_hz == (pytest.approx(20) if is_calibrated else None)
    assert_valid_dicom(tmp_path / "out" / "image.dcm")
    assert_valid_segmentation(
        tmp_path / "out" / "masks.seg.dcm", unaligned_analysis.masks, pydicom.dcmread(tmp_path / "out" / "image.dcm")
    )
    for image in (clip, Clip(frames, acquisition)):
        imported = analyze_masks(image, tmp_path / "out" / "masks.seg.dcm")
        assert imported.measurement.ef_percent == pytest.approx(analysis.measurement.ef_percent)


@pytest.mark.parametrize("format_name", ["DICOM stills", "DICOM anonymised", "DICOM without preamble"])
def test_stills_and_stripped_files_get_a_segmentation_that_can_be_imported(unaligned_analysis, tmp_path, format_name):
    (tmp_path / "in").mkdir()
    frames = unaligned_analysis.masks.astype(np.uint8)
    path = file_variants.FORMAT_WRITERS[format_name](frames, tmp_path / "in")
    write_results(with_source_file(unaligned_analysis, path), tmp_path / "out", frames, DICOM_SEG_EXTRAS)
    assert np.array_equal(analyze_masks(path, tmp_path / "out" / "masks.seg.dcm").masks, unaligned_analysis.masks)
    assert_valid_dicom(tmp_path / "out" / "masks.seg.dcm")


def test_a_moved_source_is_required_and_another_clip_is_refused(unaligned_analysis, tmp_path):
    path, other_path = (
        file_variants.save_dicom_dataset(
            file_variants.make_cine_dataset(unaligned_analysis.masks.astype(np.uint8)), tmp_path / name
        )
        for name in "ab"
    )
    analysis = with_source_file(unaligned_analysis, path)
    moved_path = path.rename(tmp_path / "moved")
    with pytest.raises(SourceMovedError):
        write_results(analysis, tmp_path / "out", extras=Extras(dicom_seg=True, moved_sources=(other_path,)))
    write_results(analysis, tmp_path / "out", extras=Extras(dicom_seg=True, moved_sources=(moved_path,)))
    with pytest.raises(InputError, match="belongs to another image"):
        analyze_masks(other_path, tmp_path / "out" / "masks.seg.dcm")


def test_a_segmentation_that_highdicom_wrote_is_read(tmp_path):
    mask = make_ventricle_mask(100)
    still = file_variants.make_cine_dataset(
        mask[None].astype(np.uint8), SOPClassUID=pydicom.uid.UltrasoundImageStorage, NumberOfFrames=None
    )
    still.update(
        dict.fromkeys(("PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"), "")
    )
    code = pydicom.sr.coding.Code("87878005", "SCT", "Left ventricle")
    description = highdicom.seg.SegmentDescription(1, "LV", code, code, "MANUAL")
    identity = highdicom.UID(), 2, highdicom.UID(), 1, "maker", "model", "1", "1"
    highdicom.seg.Segmentation([still], mask, "BINARY", [description], *identity).save_as(tmp_path / "seg.dcm")
    assert np.array_equal(
        analyze_masks(file_variants.save_dicom_dataset(still, tmp_path / "still.dcm"), tmp_path / "seg.dcm").masks[0],
        mask,
    )


def test_every_real_cine_gets_a_valid_and_exact_segmentation(shared, model, tmp_path):
    checked_count = 0
    for path in sorted(
        path for path in (shared / "cines").glob("*/*") if path.is_file() and path.suffix in ("", ".dcm")
    ):
        try:
            analysis = analyze(path, model)
        except UnsupportedImageError:
            continue
        write_results(analysis, tmp_path / path.stem, extras=DICOM_SEG_EXTRAS)
        image = pydicom.dcmread(path, stop_before_pixels=True)
        segmentation = assert_valid_segmentation(tmp_path / path.stem / "masks.seg.dcm", analysis.masks, image)
        assert segmentation.SegmentSequence[0].SegmentAlgorithmType == "AUTOMATIC"
        checked_count += 1
    assert checked_count >= 11
