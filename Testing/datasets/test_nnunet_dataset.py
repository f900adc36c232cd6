import json

import cv2
import numpy as np
import pytest
import SimpleITK as sitk

from LVEFEstimatorLib import Draft, InputError, read_clip, write_nnunet, write_results
from LVEFEstimatorLib.datasets.detection import open_data_set
from support import file_variants
from support.burned_in_names import BURNED_IN_NAME
from support.commands import read_csv_rows, run_lvef
from support.exams import remeasure_analysis, synthesize_frames
from support.phantoms import make_phantom_analysis
from support.result_edits import SimulatedReaderSession, read_mask_array, widen_draft_mask

PHANTOM = make_phantom_analysis(1)
(BEAT,) = PHANTOM.measurement.used_beats


def add_clip(results, name, patient, reader=None, text_position=None, **header):
    """Write a clip and its result. With a `reader`, its end-systole is corrected."""
    frames = synthesize_frames(PHANTOM.masks)
    for frame in frames if text_position else ():
        cv2.putText(frame, BURNED_IN_NAME, text_position, cv2.FONT_HERSHEY_SIMPLEX, 0.35, 255, 1, cv2.LINE_AA)
    header.setdefault("SequenceOfUltrasoundRegions", [file_variants.make_ultrasound_region(frames.shape, (0.08, 0.07))])
    cine = file_variants.make_cine_dataset(frames, PatientID=patient, **header)
    path = file_variants.save_dicom_dataset(cine, results.parent / f"{name}.dcm")
    draft = Draft.of(remeasure_analysis(PHANTOM, acquisition=read_clip(path).acquisition))
    write_results((widen_draft_mask(draft, 3) if reader else draft).analysis(), results / name, reader=reader)
    return results / name


def read_case(dataset, case):
    return [sitk.ReadImage(dataset / name) for name in (f"imagesTr/{case}_0000.nrrd", f"labelsTr/{case}.nrrd")]


def test_only_reviewed_frames_are_exported_and_no_fold_shares_a_patient(tmp_path):
    results, dataset = tmp_path / "out", tmp_path / "Dataset507_Ward"
    corrected_directory = add_clip(results, "Marlow_1", "Marlow", "Ann")
    add_clip(results, "Marlow_2", "Marlow", "Bob")
    SimulatedReaderSession(add_clip(results, "accepted", "second"), "Ann").save("accepted")
    add_clip(results, "untouched", "third")
    assert run_lvef("results", results, "--nnunet", dataset) == 0

    cases = {row["case"]: row for row in read_csv_rows(dataset / "cases.csv")}
    expected = [("accepted", BEAT.ed_frame), ("accepted", BEAT.es_frame), *[("corrected", BEAT.es_frame)] * 2]
    assert [(row["outline"], int(row["frame"])) for row in cases.values()] == expected
    metadata = json.loads((dataset / "dataset.json").read_text())
    assert metadata["numTraining"] == len(list((dataset / "imagesTr").iterdir())) == 4
    image, label = read_case(dataset, list(cases)[-1])
    mask = read_mask_array(corrected_directory / "masks.seg.nrrd")[BEAT.es_frame]
    assert np.array_equal(sitk.GetArrayFromImage(label), mask)
    assert mask.sum() > PHANTOM.masks[BEAT.es_frame].sum()
    assert np.array_equal(sitk.GetArrayFromImage(image)[mask], synthesize_frames(PHANTOM.masks)[BEAT.es_frame][mask])
    assert image.GetSpacing() == label.GetSpacing() == pytest.approx((0.8, 0.7))
    folds, names = json.loads((dataset / "splits_final.json").read_text()), list(cases)
    assert folds == [{"train": names[2:], "val": names[:2]}, {"train": names[:2], "val": names[2:]}]
    assert not any(b"Marlow" in bytes(path.relative_to(dataset)) + path.read_bytes() for path in dataset.rglob("*.*"))

    write_nnunet(results, tmp_path / "Bob's", reader="bob")
    assert len(read_csv_rows(tmp_path / "Bob's" / "cases.csv")) == 1
    assert not (tmp_path / "Bob's" / "splits_final.json").exists()
    with pytest.raises(InputError, match="already holds files"):
        write_nnunet(results, dataset)


def test_text_on_the_ventricle_and_missing_clips_are_excluded_and_spacing_units_are_not_mixed(tmp_path):
    results, dataset = tmp_path / "out", tmp_path / "set"
    add_clip(results, "banner", "1", "Ann", text_position=(4, 10))
    add_clip(results, "across", "2", "Ann", text_position=(10, 70))
    add_clip(results, "unscaled", "3", "Ann", SequenceOfUltrasoundRegions=None)
    add_clip(results, "lost", "4", "Ann")
    (tmp_path / "lost.dcm").unlink()
    messages = " ".join(write_nnunet(results, dataset))

    assert "lost is left out" in messages
    assert f"Of across, frame {BEAT.es_frame} cannot be used" in messages
    images = [read_case(dataset, row["case"])[0] for row in read_csv_rows(dataset / "cases.csv")]
    assert np.allclose([image.GetSpacing() for image in images], [(1, 1), (1, 0.875)])
    assert "in pixels" in messages
    assert max(sitk.GetArrayFromImage(image).max() for image in images) < 150


def test_a_directory_without_reviews_gives_no_data_set(tmp_path, capsys):
    add_clip(tmp_path / "out", "untouched", "1")
    assert run_lvef("results", tmp_path / "out", "--nnunet", tmp_path / "set") == 1
    assert "has been corrected or accepted" in capsys.readouterr().err
    assert not (tmp_path / "set").exists()


def test_both_data_sets_use_a_clips_latest_correction_and_identify_the_patients_of_moved_clips(tmp_path):
    (results := tmp_path / "old" / "results").mkdir(parents=True)
    for name, patient in (("first", "1"), ("second", "1"), ("third", "2")):
        add_clip(results, name, patient, "Ann")
    draft = Draft.of(remeasure_analysis(PHANTOM, acquisition=read_clip(results.parent / "third.dcm").acquisition))
    write_results(widen_draft_mask(draft, 5).analysis(), results / "again", reader="Bob")
    results = results.parent.rename(tmp_path / "moved") / "results"

    clips = {traced.name: traced for traced in open_data_set(results).iterate_clips("all")}
    assert list(clips) == ["again", "first", "second"]
    assert clips["first"].patient == clips["second"].patient != clips["again"].patient
    write_nnunet(results, dataset := tmp_path / "set")
    rows = read_csv_rows(dataset / "cases.csv")
    assert [row["patient"] for row in rows] == ["patient0001", "patient0002", "patient0002"]
    label = sitk.GetArrayFromImage(read_case(dataset, rows[0]["case"])[1])
    assert np.array_equal(label, clips["again"].labels[clips["again"].traced_frame_indices.index(BEAT.es_frame)])
