"""A run without --identify leaves no patient ID or date that the program wrote, and removes none that was typed."""

import csv
import shutil

import pytest

from LVEFEstimatorLib import InputError
from support.commands import read_csv_rows, read_summary_rows, run_lvef
from support.pacs import write_phantom_view
from support.result_edits import read_all_files, run_analyze_command, simulate_file_lock

PATIENT_ID = "MRN00731"


@pytest.fixture
def output_directory(tmp_path):
    for view in ("a4c", "a2c"):
        write_phantom_view(tmp_path / "P" / f"{view}.dcm", view, PATIENT_ID)
    run_analyze_command(tmp_path / "out", tmp_path / "P", "--identify")
    return tmp_path / "out"


def convert_table_to_release_0_4(directory, **cells):
    rows = [row | cells for row in read_summary_rows(directory)]
    with (directory / "results.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0])[:-3], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


def list_identified_files(directory):
    return [name for name, content in read_all_files(directory).items() if PATIENT_ID.encode() in content]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"study_date": "01.03.2019"}, ("", "")),
        ({"patient_id": "typed"}, ("typed", "")),
        ({"patient_id": "typed", "study_date": "2020"}, ("typed", "2020")),
    ],
)
def test_an_old_table_loses_the_identifiers_that_a_revision_shows_to_be_generated(output_directory, cells, expected):
    convert_table_to_release_0_4(output_directory, **cells)
    # A run of release 0.4.1 without --identify changed only these records.
    for path in output_directory.glob("*/result.json"):
        path.write_text(path.read_text().replace(f'"{PATIENT_ID}"', "null").replace('"2019-03-01"', "null"))
    run_analyze_command(output_directory, output_directory.with_name("P"))
    assert [(row["patient_id"], row["study_date"]) for row in read_summary_rows(output_directory)] == [expected] * 2


def test_an_old_table_that_was_open_during_a_run_loses_its_identifiers_in_the_next(output_directory):
    convert_table_to_release_0_4(output_directory)
    with simulate_file_lock(output_directory / "results.csv"), pytest.raises(InputError, match="open in another"):
        run_analyze_command(output_directory, output_directory.with_name("P"))
    run_analyze_command(output_directory, output_directory.with_name("P"))
    assert list_identified_files(output_directory) == []


def test_a_run_with_identify_keeps_the_identifiers_of_clips_that_cannot_be_read(output_directory):
    shutil.rmtree(input_directory := output_directory.with_name("P"))
    run_analyze_command(output_directory, input_directory / "a4c.dcm", "--identify")
    assert [row["patient_id"] for row in read_summary_rows(output_directory)] == [PATIENT_ID] * 2


def test_a_study_directory_with_a_damaged_record_is_written_again(output_directory):
    path = output_directory / "studies" / "P" / "result.json"
    path.write_bytes(path.read_bytes()[:-10])
    run_lvef("results", output_directory)
    assert [row["folder"] for row in read_csv_rows(output_directory / "studies.csv")] == ["studies/P"]
    run_analyze_command(output_directory, output_directory.with_name("P"))
    assert list_identified_files(output_directory) == []
