"""results.csv is derived from the results, and keeps what the user has added."""

import csv
import os
import re
import shutil

import pytest

from support import pacs
from support.commands import read_summary_rows, run_lvef
from support.result_edits import (
    list_queued_results,
    rewrite_as_excel_csv,
    run_analyze_command,
    simulate_file_lock,
    write_numbered_clip,
)

IDS = ("001", "01", "Müller", "1-2")


@pytest.fixture(scope="module")
def cohort_directory(tmp_path_factory, sample):
    directory = tmp_path_factory.mktemp("summary")
    lines = [
        f"{name},{write_numbered_clip(directory / f'{index}.dcm', sample, index)}" for index, name in enumerate(IDS)
    ]
    (directory / "list.csv").write_text("\n".join(["id,clip", *lines]), encoding="utf-8")
    run_analyze_command(directory / "out", directory / "list.csv")
    return directory


@pytest.fixture
def output_directory(cohort_directory, tmp_path):
    return shutil.copytree(cohort_directory / "out", tmp_path / "out")


def read_lines(output_directory):
    with (output_directory / "results.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def test_the_table_as_excel_saves_it_loses_no_clip_and_no_column(cohort_directory, output_directory):
    original_lines = read_lines(output_directory)
    assert (output_directory / "results.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert read_summary_rows(output_directory)[2]["id"] == "Müller"
    headings = ["note", "", "note", "", "status"]
    rewrite_as_excel_csv(
        output_directory / "results.csv", lambda row: [f"für {row['id']}", "0,5", "=A1", "x", "mine"], headings
    )
    path = output_directory / "results.csv"
    path.write_bytes(path.read_bytes().replace(b";1-2;", b";02. Jan;"))
    assert sorted(result.directory.name for result in list_queued_results(output_directory)) == sorted(IDS)
    for _ in range(2):
        assert [
            outcome.disposition for outcome in run_analyze_command(output_directory, cohort_directory / "list.csv")
        ] == ["finished"] * 4
        user_lines = [headings, *([f"für {name}", "0,5", "=A1", "x", "mine"] for name in IDS)]
        assert read_lines(output_directory) == [
            generated_cells + user_cells for generated_cells, user_cells in zip(original_lines, user_lines, strict=True)
        ]


def test_numbers_typed_into_the_table_do_not_stay_but_its_order_and_the_users_rows_do(output_directory):
    heading, *rows = original_lines = read_lines(output_directory)
    total_line = ["Mean", *[""] * (len(heading) - 2), "=AVERAGE(D2:D5)"]
    edited_rows = [[*row[:2], "ok", "99", *row[4:]] for row in reversed(rows)]
    with (output_directory / "results.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([heading, *edited_rows[:3], total_line])
    run_lvef("results", output_directory)
    assert read_lines(output_directory) == [heading, *original_lines[:1:-1], total_line, original_lines[1]]


def test_a_deleted_directory_loses_its_numbers_and_keeps_the_users_cells(output_directory):
    rewrite_as_excel_csv(output_directory / "results.csv", lambda row: ["keep" * (row["id"] == "001")], ["note"])
    for name in IDS[:2]:
        shutil.rmtree(output_directory / name)
    run_lvef("results", output_directory)
    cells = [(row["note"], bool(row["ef_percent"])) for row in read_summary_rows(output_directory)]
    assert cells == [("keep", False), ("", True), ("", True)]


def test_a_table_that_is_open_is_named_and_the_report_is_still_written(output_directory, capsys):
    (output_directory / "report.html").unlink()
    with simulate_file_lock(output_directory / "results.csv"):
        assert run_lvef("results", output_directory) == 1
    assert "results.csv: it is read-only, or open in" in capsys.readouterr().err
    assert (output_directory / "report.html").exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_a_file_with_a_latin_1_name_has_one_row(tmp_path, sample):
    write_numbered_clip(tmp_path / "in" / os.fsdecode(b"M\xfcller.dcm"), sample)
    for _ in range(3):
        assert run_lvef("analyze", tmp_path / "in", "--out", tmp_path / "out") == 0
    (row,) = read_summary_rows(tmp_path / "out")
    assert (tmp_path / "out" / row["folder"] / "masks.seg.nrrd").exists()


@pytest.mark.parametrize("is_legacy_table", [False, True])
def test_a_run_without_identify_removes_the_identifiers_from_the_tables(tmp_path, sample, is_legacy_table):
    pacs.write_jpeg_cine(tmp_path / "in" / "IM1", sample.frames[:4] * 0, header := pacs.make_patient_header(1))
    output_directory = tmp_path / "out"
    arguments = "analyze", tmp_path / "in", "--out", output_directory, "--workers", 1
    run_lvef(*arguments, "--identify")
    assert read_summary_rows(output_directory)[0]["patient_id"] == header["PatientID"]
    if is_legacy_table:
        lines = read_lines(output_directory)
        with (output_directory / "results.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(line[: lines[0].index("reason_codes")] for line in lines)
    run_lvef(*arguments)
    for name in ("results.csv", "studies.csv"):
        assert not re.search(f"{header['PatientID']}|2019-03-01", (output_directory / name).read_text("utf-8"))
