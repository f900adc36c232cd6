"""Results directories that releases 0.1.0 and 0.2.0 wrote. The stored files are never written again."""

import csv
import shutil

import pytest

from LVEFEstimatorLib import analyze
from LVEFEstimatorLib.core.choices import get_primary
from LVEFEstimatorLib.io.sample import get_sample_path
from LVEFEstimatorLib.storage.repository import ResultsRepository
from support.commands import read_csv_rows, read_result_json, read_summary_rows, run_lvef
from support.pacs import write_phantom_view
from support.result_edits import (
    SimulatedReaderSession,
    convert_to_release_0_4,
    find_result_row,
    list_queued_results,
    overwrite_masks_externally,
    read_all_files,
    run_analyze_command,
    simulate_read_only_disk,
    write_numbered_clip,
)
from support.stored_release import contains_document


@pytest.fixture
def clips(tmp_path):
    """Recreate the clips of the stored results: pydicom's sample, each with its name in the preamble."""
    (directory := tmp_path / "clips").mkdir()
    for name in ("plain", "corrected", "four", "two", "exported"):
        (directory / f"{name}.dcm").write_bytes(name.encode().ljust(128, b"\0") + get_sample_path().read_bytes()[128:])
    return directory


@pytest.fixture
def output_directory(root, tmp_path, clips):
    output_directory = shutil.copytree(root / "Testing" / "stored" / "results-2", tmp_path / "out")
    for path in (*output_directory.glob("*/result.json"), output_directory / "results.csv"):
        path.write_text(path.read_text().replace("/data/clips", clips.as_posix()))
    return output_directory


def test_every_row_stays_as_it_was_and_every_result_opens(output_directory):
    before, records = (
        read_summary_rows(output_directory),
        {directory: read_result_json(directory) for directory in output_directory.glob("*/")},
    )
    assert run_lvef("results", output_directory) == 0
    assert all(new.items() > old.items() for new, old in zip(read_summary_rows(output_directory), before, strict=True))
    assert {directory: read_result_json(directory) for directory in records} == records
    queue = list_queued_results(output_directory)
    assert sorted(result.directory.name for result in queue) == ["corrected", "exported", "four", "plain-2"]
    for result in queue:
        assert SimulatedReaderSession(result.directory, "Ann").exam.measurement.ef_percent == pytest.approx(
            result.record.measurement.ef_percent
        )


@pytest.mark.parametrize("heading", ["view", "read_by"])
def test_a_column_that_the_user_added_stays_though_we_now_have_its_heading(output_directory, heading):
    headings, *lines = (path := output_directory / "results.csv").read_text().splitlines()
    path.write_text("\n".join([f"{headings},{heading}", *(f"{line},mine" for line in lines)]))
    assert [run_lvef("results", output_directory), run_lvef("results", output_directory)] == [0, 0]
    headings, *lines = csv.reader(path.read_text().splitlines())
    assert headings.count(heading) == 2
    assert {line[headings.index(heading)] for line in lines} == {"mine"}


@pytest.mark.parametrize("name", ["corrected", "exported"])
def test_a_correction_can_be_reverted_and_stays_beside_a_second_one(output_directory, clips, name):
    first, session = read_result_json(output_directory / name), SimulatedReaderSession(output_directory / name, "Ann")
    automatic = analyze(clips / f"{name}.dcm").measurement.ef_percent
    assert get_primary(session.exam.views).without_corrections().measurement.ef_percent == pytest.approx(
        automatic, abs=2
    )
    second = session.correct().save()
    revisions = [
        (row["read_by"], row["ef_percent"])
        for row in read_csv_rows(output_directory / "readings.csv")
        if row["folder"] == name
    ]
    assert revisions == [
        ("", str(round(first["ef_percent"], 4))),
        ("Ann", str(round(second.measurement.ef_percent, 4))),
    ]


@pytest.mark.parametrize("renamed", [False, True])
def test_corrections_keep_their_rows_in_a_new_run(output_directory, clips, renamed):
    before = {name: find_result_row(output_directory, name)["ef_percent"] for name in ("corrected", "exported")}
    clips = clips.rename(clips.with_name("renamed")) if renamed else clips
    outcomes = run_analyze_command(output_directory, *(clips / f"{name}.dcm" for name in before), "--overwrite")
    assert [outcome.disposition for outcome in outcomes] == ["corrected"] * 2
    assert len(read_summary_rows(output_directory)) == 5
    for name, ef_percent in before.items():
        assert (
            find_result_row(output_directory, name)["ef_percent"],
            find_result_row(output_directory, name)["source"],
        ) == (
            ef_percent,
            str(clips / f"{name}.dcm"),
        )


def test_their_images_stay_out_of_the_report_until_they_are_drawn_again(output_directory):
    (output_directory / "corrected" / "preview.jpg").write_bytes(b"with a name")
    run_lvef("results", output_directory)
    assert "<img" not in (output_directory / "report.html").read_text(encoding="utf-8")
    SimulatedReaderSession(output_directory / "corrected", "Ann").save("accepted")
    assert (output_directory / "report.html").read_text(encoding="utf-8").count("<img") == 1


def test_an_export_without_checksums_is_not_taken_for_another_patients_file(output_directory, clips, sample):
    path = write_numbered_clip(clips / "exported.dcm", sample, 1)
    run_analyze_command(output_directory, path, "--overwrite")
    (row,) = (row for row in read_summary_rows(output_directory) if row["source"] == str(path))
    assert float(row["ef_percent"]) == pytest.approx(analyze(path).measurement.ef_percent, abs=1e-4)
    assert find_result_row(output_directory, "exported")["corrected"] == "True"


def test_masks_that_were_overwritten_before_the_upgrade_are_measured(output_directory, clips):
    before, masks = (
        read_result_json(output_directory / "plain-2"),
        overwrite_masks_externally(output_directory / "plain-2"),
    )
    run_lvef("results", output_directory)
    draft = get_primary(SimulatedReaderSession(output_directory / "plain-2", "Ann").exam.views)
    assert (draft.analysis().masks == masks).all()
    assert draft.overrides.method == "simpson"
    assert draft.overrides.corrected_frames == {before["beats"][0]["es_frame"]}
    assert float(find_result_row(output_directory, "plain-2")["ef_percent"]) < before["ef_percent"] - 3
    assert find_result_row(output_directory, "plain-2")["corrected"] == "True"


def test_a_result_of_the_first_release_is_kept_and_listed(root, tmp_path):
    output_directory = shutil.copytree(root / "Testing" / "stored" / "results-1", tmp_path / "out")
    (stored_row,), record = read_summary_rows(output_directory), read_result_json(output_directory / "phantom")
    run_lvef("analyze", get_sample_path(), "--out", output_directory)
    row, _ = read_summary_rows(output_directory)
    assert row.items() >= stored_row.items()
    assert contains_document(read_result_json(output_directory / "phantom"), record)
    assert f"{float(stored_row['ef_percent']):.1f}" in (output_directory / "report.html").read_text(encoding="utf-8")


def test_a_read_only_directory_opens_unchanged(output_directory):
    expected = read_all_files(output_directory)
    with simulate_read_only_disk():
        ResultsRepository(output_directory).reconcile_results()
        exams = [
            SimulatedReaderSession(result.directory, "Ann").exam for result in list_queued_results(output_directory)
        ]
    assert len(exams) == 4
    assert read_all_files(output_directory) == expected


@pytest.mark.parametrize("has_log_odds", [True, False], ids=["0.2.0", "0.1.0"])
def test_a_corrected_clip_without_a_view_is_paired_in_its_study(tmp_path, has_log_odds):
    def remove_later_values(view):
        view.update(view=None, plane=None, study=None)
        view["provenance"] |= {"view": None, "clarity": None} | ({} if has_log_odds else {"two_chamber": None})

    output_directory = tmp_path / "out"
    run_analyze_command(output_directory, write_phantom_view(tmp_path / "in" / "IM1", "a4c", "P1"))
    record = SimulatedReaderSession(output_directory / "IM1", "Ann").correct(1).save()
    convert_to_release_0_4(output_directory, remove_later_values)
    write_phantom_view(tmp_path / "in" / "IM2", "a2c", "P1")
    run_analyze_command(output_directory, tmp_path / "in")
    (row,) = read_csv_rows(output_directory / "studies.csv")
    assert row["method"] == "biplane-simpson"
    assert float(row["a4c_ef_percent"]) == pytest.approx(record.measurement.ef_percent, abs=1e-4)
