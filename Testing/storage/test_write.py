import errno
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from LVEFEstimatorLib import Clip, Draft, Extras, InputError, analyze, analyze_masks, read_clip, write_results
from LVEFEstimatorLib.export import view_files
from LVEFEstimatorLib.measurement.geometry.frame import Landmarks
from support.commands import read_csv_rows
from support.exams import replace_masks
from support.phantoms import make_phantom_analysis, make_ventricle_mask


@pytest.fixture(scope="module")
def corrected():
    draft = Draft.of(make_phantom_analysis())
    first, second, _ = draft.measurement.beats
    draft = draft.with_mask(first.ed_frame, make_ventricle_mask(95)).with_beat_toggled(second)
    draft = draft.with_landmarks(first.es_frame, Landmarks((75, 45), ((52, 120), (98, 120))))
    return draft.with_overrides(replace(draft.overrides, method="simpson", pixel_size_mm=(0.7, 0.75))).analysis()


@pytest.fixture
def clip(corrected):
    return Clip(np.zeros(corrected.masks.shape, np.uint8), corrected.acquisition)


def test_the_files_say_what_was_measured_and_what_was_corrected(corrected, tmp_path):
    write_results(corrected, tmp_path / "out")
    result, first = json.loads((tmp_path / "out" / "result.json").read_text()), corrected.measurement.beats[0]
    assert (result["ef_percent"], result["corrected"]) == (corrected.measurement.ef_percent, True)
    assert result["automatic_ef_percent"] == pytest.approx(58.3, abs=1.5)
    assert (result["overrides"]["corrected_frames"], result["pixel_size_from"]) == ([first.ed_frame], "the user")
    assert [(row["left_out"], row["corrected"]) for row in read_csv_rows(tmp_path / "out" / "beats.csv")] == [
        ("", "True"),
        ("excluded", "False"),
        ("", "False"),
    ]
    row = read_csv_rows(tmp_path / "out" / "curve.csv")[first.ed_frame]
    assert (float(row["volume_ml"]), row["phase"], row["edit"]) == (round(first.edv_ml, 4), "ED", "corrected")
    assert read_csv_rows(tmp_path / "out" / "landmarks.csv")[first.es_frame]["apex_y"] == "45"
    image = sitk.ReadImage(tmp_path / "out" / "masks.seg.nrrd")
    assert np.array_equal(sitk.GetArrayFromImage(image), corrected.masks)
    assert image.GetSpacing() == (0.7, 0.75, 1)


@pytest.mark.parametrize("name", ["masks.seg.nrrd", "labels.seq.nrrd", "masks.seg.dcm", "converted.nii.gz"])
def test_masks_come_back_with_their_overrides_and_give_the_same_numbers(corrected, clip, tmp_path, name):
    output_directory = tmp_path / "out"
    write_results(corrected, output_directory, clip.frames, Extras(dicom_seg=True, images=True))
    sitk.WriteImage(sitk.ReadImage(output_directory / "masks.seg.nrrd"), output_directory / "converted.nii.gz")
    imported = analyze_masks(clip, output_directory / name)
    assert (imported.overrides, imported.provenance) == (corrected.overrides, corrected.provenance)
    assert imported.measurement.beats == corrected.measurement.beats
    assert imported.automatic_ef_percent == corrected.automatic_ef_percent


def test_other_masks_do_not_inherit_the_overrides_that_lie_beside_them(corrected, clip, tmp_path):
    write_results(corrected, tmp_path)
    sitk.WriteImage(sitk.GetImageFromArray(np.roll(corrected.masks, 1, 2) * np.uint8(255)), tmp_path / "other.nii")
    imported = analyze_masks(clip, tmp_path / "other.nii")
    assert (imported.overrides.has_corrections, imported.provenance.model_name) == (False, None)
    assert imported.masks.sum() == corrected.masks.sum()


@pytest.mark.parametrize("name", ["masks.seg.nrrd", "masks.seg.dcm"])
@pytest.mark.parametrize("part", [np.s_[:-1], np.s_[:, :-2]])
def test_masks_that_do_not_fit_are_rejected_with_both_sizes(corrected, clip, tmp_path, name, part):
    write_results(corrected, tmp_path / "out", clip.frames, Extras(dicom_seg=True))
    smaller = Clip(clip.frames[part])
    with pytest.raises(InputError) as error_info:
        analyze_masks(smaller, tmp_path / "out" / name)
    for count, height, width in (clip.frames.shape, smaller.frames.shape):
        assert f"{count} frames of {width} x {height}" in str(error_info.value)


@pytest.mark.parametrize("name", ["image.nrrd", "image.seq.nrrd"])
def test_an_exported_image_has_no_margin_text_and_gives_the_same_answer(sample, sample_analysis, model, tmp_path, name):
    write_results(sample_analysis, tmp_path / "out", sample.frames, Extras(images=True))
    clip = read_clip(tmp_path / "out" / name)
    assert sample.frames[:, :30, :50].any()
    assert not clip.frames[:, :30, :50].any()
    result = analyze(clip, model).measurement
    assert (result.ef_percent, result.edv_ml) == (pytest.approx(sample_analysis.measurement.ef_percent, abs=1), None)
    assert np.array_equal(clip.acquisition.frame_times_s, sample.acquisition.frame_times_s)


def test_nothing_is_overwritten(corrected, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already holds files"):
        write_results(corrected, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_exported_masks_can_be_reverted_where_the_models_lie_beside_them(corrected, clip, tmp_path):
    write_results(corrected, tmp_path / "out", clip.frames, Extras(dicom_seg=True))
    for name in ("masks.seg.nrrd", "masks.seg.dcm"):
        reverted = Draft.of(analyze_masks(clip, tmp_path / "out" / name)).without_corrections()
        assert np.array_equal(reverted.analysis().masks, make_phantom_analysis().masks)
    write_results(replace_masks(make_phantom_analysis(), np.roll(corrected.masks, 1, 2)), tmp_path / "other")
    (tmp_path / "other" / "masks.seg.nrrd").replace(tmp_path / "out" / "model_masks.seg.nrrd")
    assert analyze_masks(clip, tmp_path / "out" / "masks.seg.nrrd").originals == {}


@pytest.mark.parametrize(
    ("error_number", "expected_message"), [(errno.ENOSPC, "disk is full"), (errno.EROFS, "read-only")]
)
@pytest.mark.parametrize("has_other_result", [False, True])
def test_a_disk_that_refuses_leaves_everything_as_it_was(
    corrected, tmp_path, monkeypatch, error_number, expected_message, has_other_result
):
    def fail_to_write(analysis, path):
        path.write_text("half a fi")
        raise OSError(error_number, "refused")

    def read_tree():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    if has_other_result:
        write_results(make_phantom_analysis(1), tmp_path / "earlier")
    before = read_tree()
    monkeypatch.setattr(view_files, "write_curve", fail_to_write)
    with pytest.raises(InputError, match=expected_message):
        write_results(corrected, tmp_path / "out")
    assert read_tree() == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs the device that is always full")
def test_a_disk_that_fills_while_dicom_is_written_gets_one_message(corrected, clip, tmp_path, monkeypatch):
    write = view_files.write_dicom_seg
    (full_path := tmp_path / "full.dcm").symlink_to("/dev/full")
    monkeypatch.setattr(view_files, "write_dicom_seg", lambda analysis, image, path: write(analysis, image, full_path))
    with pytest.raises(InputError, match=r"^Cannot write to .*: the disk is full\. [^\n]*$"):
        write_results(corrected, tmp_path / "out", clip.frames, Extras(dicom_seg=True))
