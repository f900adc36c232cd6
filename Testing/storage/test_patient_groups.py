"""Two patients under one Study UID never share a study, and nothing that is stored identifies either."""

import shutil

import pytest

from LVEFEstimatorLib.storage.repository import ResultsRepository
from LVEFEstimatorLib.utils.files import compute_file_sha256
from support.commands import read_csv_rows, read_result_json, read_summary_rows, run_lvef
from support.pacs import COLLIDING_PATIENT_IDS, write_phantom_view
from support.result_edits import (
    SimulatedReaderSession,
    convert_to_release_0_4,
    read_all_files,
    run_analyze_command,
    simulate_read_only_disk,
    write_numbered_clip,
)

FIRST_ID, SECOND_ID = COLLIDING_PATIENT_IDS


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


def write_views(directory, two_chamber_id, two_chamber_directory="second"):
    four_chamber = write_phantom_view(directory / "first" / "IM1", "a4c", FIRST_ID)
    return four_chamber, write_phantom_view(directory / two_chamber_directory / "IM2", "a2c", two_chamber_id)


def list_study_methods(output_directory):
    return [row["method"] for row in read_csv_rows(output_directory / "studies.csv") if row["method"]]


def list_files_with(output_directory, text):
    return [name for name, content in read_all_files(output_directory).items() if text.encode() in content]


@pytest.mark.parametrize("is_concurrent", [False, True])
def test_two_runs_keep_patients_with_colliding_keys_apart(tmp_path, output_directory, is_concurrent):
    first, second = write_views(tmp_path, SECOND_ID)
    if is_concurrent:
        run_analyze_command(
            output_directory, first, before_first_commit=lambda: run_analyze_command(output_directory, second)
        )
    else:
        run_analyze_command(output_directory, first)
        run_analyze_command(output_directory, second)
    assert list_study_methods(output_directory) == ["area-length"] * 2
    assert len({row["study_key"].rstrip("+") for row in read_csv_rows(output_directory / "studies.csv")}) == 1
    assert list_files_with(output_directory, FIRST_ID) == []


def test_two_runs_over_one_patient_give_one_study_that_outlives_its_clips(tmp_path, output_directory):
    for clip in write_views(tmp_path / "in", FIRST_ID):
        run_analyze_command(output_directory, clip)
    assert list_study_methods(output_directory) == ["biplane-simpson"]
    shutil.rmtree(tmp_path / "in")
    assert run_lvef("results", output_directory) == 0
    assert list_study_methods(output_directory) == ["biplane-simpson"]


def test_a_study_whose_clip_is_gone_is_joined_only_once_it_is_back(tmp_path, output_directory):
    first, second = write_views(tmp_path, FIRST_ID)
    run_analyze_command(output_directory, first)
    hidden = first.rename(first.with_name("hidden"))
    run_analyze_command(output_directory, second)
    assert list_study_methods(output_directory) == ["area-length"] * 2
    hidden.rename(first)
    run_lvef("results", output_directory)
    assert list_study_methods(output_directory) == ["biplane-simpson"]


def test_a_file_that_has_replaced_a_clip_does_not_vouch_for_its_patient(tmp_path, output_directory):
    first, second = write_views(tmp_path, SECOND_ID)
    run_analyze_command(output_directory, first)
    write_phantom_view(first, "a4c", SECOND_ID)
    run_analyze_command(output_directory, second)
    assert list_study_methods(output_directory) == ["area-length"] * 2


@pytest.mark.parametrize(
    ("two_chamber_directory", "are_clips_gone"), [("second", False), ("second", True), ("first", False)]
)
def test_patients_that_release_0_4_joined_are_separated(
    tmp_path, output_directory, two_chamber_directory, are_clips_gone
):
    for clip in write_views(tmp_path / "in", FIRST_ID, two_chamber_directory):
        run_analyze_command(output_directory, clip.parent)
    assert list_study_methods(output_directory) == ["biplane-simpson"]
    convert_to_release_0_4(output_directory)
    write_phantom_view(clip, "a2c", SECOND_ID)
    checksum = compute_file_sha256(clip)
    convert_to_release_0_4(
        output_directory, lambda view: view["source"] == str(clip) and view.update(source_sha256=[checksum])
    )
    if are_clips_gone:
        shutil.rmtree(tmp_path / "in")
    with simulate_read_only_disk():
        studies = ResultsRepository(output_directory).load_snapshot().studies
    assert [len(study.rows) for study in studies] == [1, 1]
    assert run_lvef("results", output_directory) == 0
    assert list_study_methods(output_directory) == ["area-length"] * 2
    assert not (output_directory / "studies").exists()


@pytest.mark.parametrize("is_clip_replaced", [False, True])
def test_a_run_without_identify_removes_the_identifiers_from_every_file(tmp_path, output_directory, is_clip_replaced):
    first, _ = write_views(tmp_path / "in", FIRST_ID, "first")
    run_analyze_command(output_directory, first.parent, "--identify")
    SimulatedReaderSession(output_directory / "IM1", "Ann").correct().save()
    assert read_result_json(output_directory / "IM1")["study"]["patient_id"] == FIRST_ID
    assert {row["study_date"] for row in read_summary_rows(output_directory)} == {"2019-03-01"}
    shutil.copy(output_directory / "IM1" / "result.json", output_directory / "IM2" / "result (1).json")
    if is_clip_replaced:
        write_phantom_view(first, "a4c", FIRST_ID, InstanceNumber=7)
    run_analyze_command(output_directory, first.parent)
    assert list_files_with(output_directory, FIRST_ID) == []
    assert list_files_with(output_directory, "2019-03-01") == []


def test_a_new_clip_at_an_old_path_inherits_neither_sex_nor_study(tmp_path, output_directory, sample):
    clip = write_numbered_clip(tmp_path / "IM1", sample, StudyInstanceUID="")
    (list_path := tmp_path / "list.csv").write_text("clip,study,sex\nIM1,S1,F\n")
    run_analyze_command(output_directory, list_path)
    assert [(row["sex"], row["study"]) for row in read_summary_rows(output_directory)] == [("female", "S1")]
    write_numbered_clip(clip, sample, 1, StudyInstanceUID="")
    run_analyze_command(output_directory, clip)
    assert [(row["sex"], row["study"]) for row in read_summary_rows(output_directory)] == [("", "")]
