from dataclasses import replace

import numpy as np
import pytest

from LVEFEstimatorLib import Draft, analyze, write_results
from LVEFEstimatorLib.datasets.detection import open_data_set
from LVEFEstimatorLib.io.checksums import compute_clip_checksums
from support import file_variants


@pytest.fixture(scope="module")
def mirrored_analysis(sample, model):
    return analyze(replace(sample, frames=sample.frames[..., ::-1]), model)


def export_result(directory, name, patient, sample, analysis, corrected=True):
    dataset = file_variants.make_cine_dataset(sample.frames[..., ::-1], PatientID=patient)
    path = file_variants.save_dicom_dataset(dataset, directory / f"{name}.dcm")
    draft = Draft.of(analysis)
    source = replace(draft.acquisition.source, path=str(path), checksums=compute_clip_checksums(path))
    draft = replace(draft, acquisition=replace(draft.acquisition, source=source))
    if corrected:
        draft = draft.with_mask(12, draft.mask(12) | np.roll(draft.mask(12), 4, axis=1))
    write_results(draft.analysis(), directory / name)
    return draft


def test_corrected_clips_are_split_by_patient_and_reoriented(tmp_path, sample, mirrored_analysis):
    for index in range(8):
        draft = export_result(tmp_path, f"clip{index}", f"patient{index // 2}", sample, mirrored_analysis)
    export_result(tmp_path, "unchecked", "other", sample, mirrored_analysis, corrected=False)
    data = open_data_set(tmp_path)
    training, validation = (
        {int(name[-1]) // 2 for name in data.list_clip_names(split)} for split in ("training", "validation")
    )
    assert training
    assert validation
    assert training ^ validation == {0, 1, 2, 3}
    assert list(data.notes) == ["Left out unchecked: no one has corrected or accepted its outlines."]
    traced = data.read_traced_clip("clip7")
    assert np.array_equal(traced.clip.frames, sample.frames)
    assert np.array_equal(traced.labels[traced.traced_frame_indices.index(12)], draft.mask(12)[:, ::-1])


def test_another_patients_file_at_a_clips_path_is_not_trained_on(tmp_path, sample, mirrored_analysis):
    for name in "ab":
        export_result(tmp_path, name, name, sample, mirrored_analysis)
    file_variants.save_dicom_dataset(file_variants.make_cine_dataset(sample.frames), tmp_path / "a.dcm")
    data = open_data_set(tmp_path)
    assert [traced.name for traced in data.iterate_clips("all")] == ["b"]
    assert "moved or changed" in next(iter(data.notes))


def test_unreviewed_results_are_titled_model_labelled(tmp_path, sample, mirrored_analysis):
    for name in "ab":
        export_result(tmp_path, name, name, sample, mirrored_analysis, corrected=False)
    assert open_data_set(tmp_path).title.endswith("model-labelled")
