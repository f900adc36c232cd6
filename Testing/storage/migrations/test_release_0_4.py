"""The results directory, the masks and the DICOM segmentations of release 0.4.0 open with nothing lost."""

import shutil

import numpy as np
import pytest

from LVEFEstimatorLib import Overrides, analyze_masks
from LVEFEstimatorLib.core.choices import get_primary
from support.commands import read_csv_rows, read_result_json, run_lvef
from support.result_edits import SimulatedReaderSession, find_result_row, read_mask_array, run_analyze_command
from support.stored_release import STORED_DIRECTORY, copy_results

STORED_RESULTS = STORED_DIRECTORY / "results"


@pytest.fixture
def results_directory(tmp_path):
    return copy_results(tmp_path)


def list_revisions(results_directory, name):
    rows = read_csv_rows(results_directory / "readings.csv")
    return [(row["read_by"], float(row["ef_percent"])) for row in rows if row["folder"] == name]


@pytest.mark.parametrize(
    ("name", "row_count"), [("results.csv", 4), ("studies.csv", 2), ("readings.csv", 7), ("all_beats.csv", 8)]
)
def test_every_cell_is_written_again_as_it_was(results_directory, name, row_count):
    expected = read_csv_rows(results_directory / name)
    assert run_lvef("results", results_directory) == 0
    rows = read_csv_rows(results_directory / name)
    assert len(rows) == row_count
    assert [{key: row[key] for key in expected[0]} for row in rows] == expected


def test_the_biplane_study_is_derived_again_from_its_clips(results_directory):
    expected = read_result_json(results_directory / "studies" / "P1")
    (results_directory / "studies.csv").unlink()
    (results_directory / "studies" / "P1" / "result.json").unlink()
    run_lvef("results", results_directory)
    (row,) = (row for row in read_csv_rows(results_directory / "studies.csv") if row["study"] == "P1")
    assert row["method"] == "biplane-simpson"
    for key in ("ef_percent", "edv_ml", "esv_ml", "edv_index_ml_m2"):
        assert float(row[key]) == pytest.approx(expected[key], abs=1e-4)


@pytest.mark.parametrize(("reader", "ef_percent"), [("model", 51.7583), ("Reader A", 49.2016), ("Reader B", 51.4527)])
def test_each_readers_number_can_be_shown(results_directory, reader, ef_percent):
    run_lvef("results", results_directory, "--reader", reader)
    assert float(find_result_row(results_directory, "IM1")["ef_percent"]) == ef_percent


def test_a_third_revision_keeps_the_others_and_the_users_columns(results_directory):
    stored_revisions = list_revisions(results_directory, "IM1")
    record = SimulatedReaderSession(results_directory / "IM1", "Reader C").correct().save()
    assert list_revisions(results_directory, "IM1") == [
        *stored_revisions,
        ("Reader C", round(record.measurement.ef_percent, 4)),
    ]
    assert find_result_row(results_directory, "IM1")["comment"] == "Prüfung IM1"
    assert [row["arm"] for row in read_csv_rows(results_directory / "studies.csv")] == ["control", "control"]


@pytest.mark.parametrize("name", ["IM1", "IM2", "pair"])
def test_a_result_reopens_with_its_number(results_directory, name):
    exam = SimulatedReaderSession(results_directory / name, "Reader C").exam
    assert exam.measurement.ef_percent == pytest.approx(read_result_json(STORED_RESULTS / name)["ef_percent"])


@pytest.mark.parametrize("name", ["IM1", "IM2"])
def test_corrections_revert_to_the_stored_models_masks(results_directory, name):
    draft = get_primary(SimulatedReaderSession(results_directory / name, "Reader C").exam.views)
    expected = read_mask_array(STORED_RESULTS / name / "readings" / "1_masks.seg.nrrd")
    assert not np.array_equal(draft.analysis().masks, expected)
    assert np.array_equal(draft.without_corrections().analysis().masks, expected)


def test_moved_clips_keep_their_corrections_in_a_new_run(results_directory, tmp_path):
    expected = list_revisions(results_directory, "IM1")
    moved_directory = (tmp_path / "clips").rename(tmp_path / "moved")
    outcomes = run_analyze_command(results_directory, moved_directory / "P1", "--overwrite")
    assert [outcome.disposition for outcome in outcomes] == ["corrected", "corrected"]
    assert list_revisions(results_directory, "IM1") == expected
    assert find_result_row(results_directory, "IM1")["source"] == str(moved_directory / "P1" / "IM1")


@pytest.mark.parametrize("file_name", ["masks.seg.nrrd", "masks.seg.dcm"])
@pytest.mark.parametrize("name", ["IM1", "IM2"])
def test_a_mask_file_alone_restores_the_masks_the_overrides_and_the_numbers(name, file_name, tmp_path):
    (path := tmp_path / file_name).write_bytes((STORED_RESULTS / name / file_name).read_bytes())
    analysis, expected = (
        analyze_masks(STORED_DIRECTORY / "clips" / "P1" / name, path),
        read_result_json(STORED_RESULTS / name),
    )
    assert np.array_equal(analysis.masks, read_mask_array(STORED_RESULTS / name / "masks.seg.nrrd"))
    assert analysis.overrides == Overrides.from_record(expected["overrides"])
    for key in ("ef_percent", "edv_ml", "esv_ml", "edv_index_ml_m2"):
        assert getattr(analysis.measurement, key) == pytest.approx(expected[key])


def test_a_study_keeps_its_key_in_a_new_run(results_directory, tmp_path):
    expected = [row["study_key"] for row in read_csv_rows(results_directory / "studies.csv")]
    run_analyze_command(results_directory, tmp_path / "clips" / "P1")
    assert [row["study_key"] for row in read_csv_rows(results_directory / "studies.csv")] == expected


def test_a_study_stays_paired_without_its_clips(results_directory, tmp_path):
    shutil.rmtree(tmp_path / "clips")
    run_lvef("results", results_directory)
    assert [row["method"] for row in read_csv_rows(results_directory / "studies.csv")] == ["biplane-simpson"] * 2
