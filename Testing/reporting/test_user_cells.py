"""The tables tell generated cells from the user's, which stay with their clip."""

import csv
from dataclasses import replace

import pytest

from LVEFEstimatorLib.core.body import PatientBody
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.findings import create_finding
from LVEFEstimatorLib.core.study_label import StudyLabel
from LVEFEstimatorLib.reporting.outputs import write_reports
from LVEFEstimatorLib.storage.current_results import ResultRow
from LVEFEstimatorLib.storage.schema import ClipIdentity, MeasurementRecord, ResultRecord, SegmentationRecord
from LVEFEstimatorLib.storage.snapshot import ResultsSnapshot
from LVEFEstimatorLib.storage.stored_result import StoredResult
from LVEFEstimatorLib.storage.studies import build_study_results
from support.commands import read_csv_rows

STUDY = StudyLabel("key", "patient 7", "1.2.3", "peak")
IDENTIFIED_STUDY = replace(STUDY, patient_id="P7", date="2020-01-02")
RECORD = ResultRecord(
    MeasurementRecord(ef_percent=51.0, body=PatientBody(sex="female"), findings=(create_finding(FindingCode.JITTER),)),
    SegmentationRecord(shape=(2, 2, 2), view="a4c"),
    ClipIdentity(source="a.dcm", source_sha256=("first",), study=STUDY),
)
OTHER_CLIP = RECORD.with_identity(source_sha256=("second",), study=None).with_measurement(body=None)


def write_tables(directory, record=RECORD, name="a"):
    result = StoredResult(directory / name, record)
    rows = [ResultRow(result, (result,), record.identity.source, record.identity.id, study=record.identity.study)]
    write_reports(ResultsSnapshot(directory, rows, build_study_results(rows), None, rows), include_report=False)


def read_columns(path):
    return list(zip(*csv.reader(path.read_text().splitlines()), strict=True))


def write_columns(path, columns):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(zip(*columns, strict=True))


def type_cells(path, **cells):
    write_columns(path, (dict(read_columns(path)) | cells).items())


def read_cells(path, *names):
    return [tuple(row[name] for name in names) for row in read_csv_rows(path)]


@pytest.fixture
def summary_path(tmp_path):
    write_tables(tmp_path)
    return tmp_path / "results.csv"


@pytest.mark.parametrize(
    ("filename", "last_heading", "user_headings"),
    [
        *(
            ("results.csv", last_heading, user_headings)
            for last_heading in ("visual_estimate_ef_percent", "row_remark")
            for user_headings in (["sex"], ["study"], ["study", "study_uid"], ["sex", "bsa_m2"], ["reason_codes"])
        ),
        ("results.csv", "row_remark", ["peak_filling_rate_edv_s"]),
        ("results.csv", "peak_filling_rate_edv_s", ["reason_codes"]),
        ("studies.csv", "study_key", ["reason_codes"]),
    ],
)
def test_a_users_column_survives_when_a_release_adds_its_heading(tmp_path, filename, last_heading, user_headings):
    write_tables(tmp_path)
    columns, user_columns = read_columns(path := tmp_path / filename), [(name, "mine") for name in user_headings]
    old_count = list(dict(columns)).index(last_heading) + 1
    write_columns(path, [*columns[:old_count], *user_columns])
    for _ in range(2):
        write_tables(tmp_path)
        assert read_columns(path) == [*columns[:old_count], *user_columns, *columns[old_count:]]


def test_both_tables_list_the_codes_of_their_reasons(summary_path):
    assert read_cells(summary_path, "study", "sex", "reason_codes") == [("patient 7, peak", "female", "jitter")]
    assert read_cells(summary_path.with_name("studies.csv"), "reason_codes") == [("jitter single_view_no_other_loop",)]


def test_a_typed_detail_stays_and_a_typed_number_does_not(summary_path):
    type_cells(summary_path, patient_id="P7", bsa_m2="9")
    for _ in range(2):
        write_tables(summary_path.parent)
        assert read_cells(summary_path, "patient_id", "bsa_m2") == [("P7", "")]


@pytest.mark.parametrize("filename", ["results.csv", "studies.csv"])
def test_generated_identifiers_vanish_with_the_records(tmp_path, filename):
    write_tables(tmp_path, RECORD.with_identity(study=IDENTIFIED_STUDY))
    assert read_cells(tmp_path / filename, "patient_id", "study_date") == [("P7", "2020-01-02")]
    write_tables(tmp_path)
    assert read_cells(tmp_path / filename, "patient_id", "study_date") == [("", "")]


def test_a_patient_id_column_that_the_user_added_to_the_studies_stays(summary_path):
    type_cells(path := summary_path.with_name("studies.csv"), patient_id="mine")
    write_tables(path.parent)
    assert read_cells(path, "patient_id") == [("mine",)]


@pytest.mark.parametrize("name", ["a", "a-2"])
def test_a_new_clip_at_an_old_path_inherits_no_generated_cell(summary_path, name):
    write_tables(summary_path.parent, OTHER_CLIP, name)
    assert read_cells(summary_path, "folder", "study", "sex") == [(name, "", "")]


@pytest.mark.parametrize("name", ["a", "a-2"])
@pytest.mark.parametrize("column", ["patient_id", "outcome"])
def test_typed_cells_stay_with_their_clip_when_another_takes_its_path(summary_path, name, column):
    type_cells(summary_path, **{column: "mine"})
    write_tables(summary_path.parent, OTHER_CLIP, name)
    assert read_cells(summary_path, "source", "ef_percent", "sex", column) == [
        ("", "", "", "mine"),
        ("a.dcm", "51.0", "", ""),
    ]
    assert "a.dcm" in read_csv_rows(summary_path)[0]["row_remark"]
    write_tables(summary_path.parent, RECORD.with_identity(source="moved.dcm"), "moved")
    assert read_cells(summary_path, "source", column) == [("moved.dcm", "mine")]


def test_typed_cells_pass_from_an_unreadable_file_to_its_replacement(tmp_path):
    findings = (create_finding(FindingCode.INPUT_ERROR, message="It is truncated."),)
    write_tables(tmp_path, ResultRecord(MeasurementRecord(findings=findings), identity=OTHER_CLIP.identity))
    type_cells(tmp_path / "results.csv", outcome="mine")
    write_tables(tmp_path)
    assert read_cells(tmp_path / "results.csv", "ef_percent", "outcome") == [("51.0", "mine")]


def test_typed_cells_stay_when_a_clips_checksums_are_completed(summary_path):
    type_cells(summary_path, outcome="mine")
    write_tables(summary_path.parent, RECORD.with_identity(source_sha256=("first", "data file")))
    assert read_cells(summary_path, "ef_percent", "outcome") == [("51.0", "mine")]


def test_typed_cells_stay_with_a_study_whose_key_changes(summary_path):
    type_cells(path := summary_path.with_name("studies.csv"), arm="control")
    write_tables(path.parent, RECORD.with_identity(study=replace(STUDY, key="new key")))
    assert read_cells(path, "study_key", "arm") == [("new key", "control")]


def test_a_users_column_in_the_table_of_readings_stays(tmp_path):
    record = RECORD.with_bookkeeping(reviewed="accepted")
    write_tables(tmp_path, record)
    type_cells(tmp_path / "readings.csv", note="mine")
    write_tables(tmp_path, record.with_measurement(ef_percent=60.0))
    assert read_cells(tmp_path / "readings.csv", "ef_percent", "note") == [("60.0", "mine")]
