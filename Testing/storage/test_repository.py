"""Reading changes nothing, edited files are kept, and neither damage nor a full disk ends in a traceback."""

import errno
import json
import shutil
from dataclasses import replace

import pytest

from LVEFEstimatorLib.export import view_files
from LVEFEstimatorLib.reporting.outputs import write_reports
from LVEFEstimatorLib.storage.record_codec import encode_result_record, read_record
from LVEFEstimatorLib.storage.repository import ResultsRepository
from LVEFEstimatorLib.storage.stored_result import ResultState, StoredResult
from LVEFEstimatorLib.storage.studies import build_study_results
from support.commands import read_result_json, read_summary_rows, run_lvef
from support.result_edits import (
    SimulatedReaderSession,
    find_result_row,
    overwrite_masks_externally,
    read_all_files,
    run_analyze_command,
    write_numbered_clip,
)
from support.stored_release import copy_results

DAMAGED_VALUES = ([{}], {"": []}, "text", -1, 0, [], None, float("nan"))


@pytest.fixture
def output_directory(tmp_path):
    return copy_results(tmp_path)


def read_result_files(output_directory):
    return {name: content for name, content in read_all_files(output_directory).items() if "/" in name}


def list_backups(directory, name):
    return [path.read_bytes() for path in directory.glob(f"readings/outside_*_{name}")]


def iter_damaged_documents(document):
    """Yield copies of `document` with one value replaced. Of a list, only the first item is visited."""
    for key in list(document) if isinstance(document, dict) else range(len(document))[:1]:
        nested_values = iter_damaged_documents(document[key]) if isinstance(document[key], dict | list) else ()
        for value in (*DAMAGED_VALUES, *nested_values):
            damaged = document.copy()
            damaged[key] = value
            yield damaged


def test_writing_the_tables_changes_no_other_file(output_directory):
    # Each of these gives reconciliation, migration or the studies' directories something to do.
    overwrite_masks_externally(output_directory / "studies" / "P1")
    shutil.rmtree(output_directory / "IM2")
    shutil.rmtree(output_directory / "pair" / "readings")
    expected = read_result_files(output_directory)
    write_reports(ResultsRepository(output_directory).load_snapshot())
    assert read_result_files(output_directory) == expected
    assert find_result_row(output_directory, "IM2")["status"] == ""


def test_the_state_follows_the_files(output_directory):
    def read_state(name):
        return StoredResult.from_directory(output_directory / name).state

    assert [read_state(name) for name in ("empty", "pair", "IM1")] == [
        ResultState.FAILED,
        ResultState(0),
        ResultState.REVIEWED,
    ]
    (output_directory / "IM1" / "masks.seg.nrrd").unlink()
    assert read_state("IM1") == ResultState.REVIEWED | ResultState.MASKS_MISSING | ResultState.STALE


def test_a_new_record_has_a_code_for_each_reason(tmp_path, sample):
    (tmp_path / "empty.avi").touch()
    run_analyze_command(tmp_path / "out", write_numbered_clip(tmp_path / "a.dcm", sample), tmp_path / "empty.avi")
    document = read_result_json(tmp_path / "out" / "a")
    assert len(document["reason_codes"]) == len(document["reasons"]) > 0
    assert "unclassified" not in document["reason_codes"]
    assert read_result_json(tmp_path / "out" / "empty")["reason_codes"] == ["input_error"]


@pytest.mark.parametrize("name", ["overview.svg", "beats.csv", "preview.jpg"])
def test_a_file_that_the_user_edited_is_backed_up_and_no_other(tmp_path, sample, name):
    run_analyze_command(
        tmp_path / "out", write_numbered_clip(tmp_path / "a.dcm", sample), *["--figure"] * ("svg" in name)
    )
    path = tmp_path / "out" / "a" / name
    path.write_bytes(content := path.read_bytes() + b"\n")
    SimulatedReaderSession(path.parent, "Ann").correct().save()
    assert list_backups(path.parent, "*") == [content]


@pytest.mark.parametrize("change", ["corrected", "unpaired"])
def test_an_edited_file_of_a_study_of_release_0_4_is_backed_up(output_directory, change):
    path = output_directory / "studies" / "P1" / "measurements.sr.dcm"
    path.write_bytes(content := path.read_bytes() + b"\0\0")
    run_lvef("results", output_directory)
    if change == "corrected":
        SimulatedReaderSession(output_directory / "IM2", "Ann").correct().save()
    else:
        shutil.rmtree(output_directory / "IM2")
        run_lvef("results", output_directory)
    assert list_backups(path.parent, path.name) == [content]


def test_a_damaged_record_is_restored_from_its_revision(output_directory):
    path, expected = output_directory / "IM1" / "result.json", find_result_row(output_directory, "IM1")["ef_percent"]
    path.write_text(text := json.dumps(read_result_json(path.parent) | {"beats": [{}]}))
    assert run_lvef("results", output_directory) == 0
    assert find_result_row(output_directory, "IM1")["ef_percent"] == expected
    assert list_backups(path.parent, path.name) == [text.encode()]


def test_a_damaged_record_without_revisions_keeps_a_row(output_directory):
    shutil.rmtree(output_directory / "pair" / "readings")
    (output_directory / "pair" / "result.json").write_text("{")
    run_lvef("results", output_directory)
    assert find_result_row(output_directory, "pair")["reasons"] == "result.json is missing or damaged."


def test_any_damaged_value_is_rejected_or_harmless(output_directory):
    repository, path = ResultsRepository(output_directory), output_directory / "IM1" / "result.json"
    snapshot, intact_record, legacy_document = (
        repository.load_snapshot(),
        read_record(path),
        read_result_json(path.parent),
    )
    # The migration reads these keys. The others take the same path in both formats.
    legacy_keys = "status", "reasons", "notes", "run", "mask_files", "software_version", "a2c"
    documents = [legacy_document | {key: value} for key in legacy_keys for value in DAMAGED_VALUES]
    accepted_records = []
    for document in (*documents, *iter_damaged_documents(encode_result_record(intact_record))):
        path.write_text(json.dumps(document))
        if (record := read_record(path)) not in (None, intact_record):
            accepted_records.append(record)
    # Each accepted record gets a study of its own with the intact two-chamber clip, so that one pass covers all.
    first, second = (next(row for row in snapshot.rows if row.result.directory.name == name) for name in ("IM1", "IM2"))
    rows = []
    for index, record in enumerate(accepted_records):
        study = replace(first.study, key=str(index))
        result = StoredResult(path.parent, record)
        rows += [replace(first, result=result, history=(result,), study=study), replace(second, study=study)]
    studies = build_study_results(rows)
    write_reports(replace(snapshot, rows=rows, latest_rows=rows, studies=studies))
    json.dumps([encode_result_record(study.record) for study in studies], allow_nan=False)
    assert len(read_summary_rows(output_directory)) >= len(rows) > 100


def test_a_full_disk_gives_a_message_and_no_traceback(tmp_path, sample, monkeypatch, caplog):
    def fail_to_write(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(view_files, "write_curve", fail_to_write)
    assert run_lvef("analyze", write_numbered_clip(tmp_path / "a.dcm", sample), "--out", tmp_path / "out") == 1
    assert "the disk is full" in read_summary_rows(tmp_path / "out")[0]["reasons"]
    assert caplog.records == []
