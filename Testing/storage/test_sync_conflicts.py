"""Corrections that two computers saved independently are both revisions, however a sync service names the files."""

import shutil

import pytest

from LVEFEstimatorLib import analyze_masks
from support.commands import read_csv_rows, read_result_json, read_summary_rows, run_lvef
from support.result_edits import (
    CONFLICT_NAMINGS,
    SimulatedReaderSession,
    convert_to_release_0_4,
    merge_as_sync_service,
    run_analyze_command,
    write_numbered_clip,
)


@pytest.fixture(scope="module")
def diverged(tmp_path_factory, sample):
    """Return the clip, the two copies of the results, and the EF of each reader."""
    directory = tmp_path_factory.mktemp("diverged")
    run_analyze_command(directory / "Ann", clip := write_numbered_clip(directory / "a.dcm", sample))
    shutil.copytree(directory / "Ann", directory / "Bob")
    ef_percents = {"model": read_result_json(directory / "Ann" / "a")["ef_percent"]}
    for reader, pixels in (("Ann", 3), ("Bob", 6)):
        record = SimulatedReaderSession(directory / reader / "a", reader).correct(pixels).save()
        ef_percents[reader] = record.measurement.ef_percent
    return clip, directory, ef_percents


def assert_revisions(output_directory, clip, ef_percents):
    rows = read_csv_rows(output_directory / "readings.csv")
    assert [row["read_by"] for row in rows] == list(ef_percents)
    for row in rows:
        assert float(row["ef_percent"]) == pytest.approx(ef_percents[row["read_by"]], abs=1e-4)
        assert (
            analyze_masks(clip, output_directory / row["masks"]).measurement.ef_percent == ef_percents[row["read_by"]]
        )
    (summary_row,) = read_summary_rows(output_directory)
    assert summary_row["ef_percent"] == rows[-1]["ef_percent"]


@pytest.mark.parametrize(
    ("service", "local_suffixes", "is_release_0_4"),
    [
        ("Dropbox", (".json", ".nrrd", ".csv", ".jpg"), False),
        ("OneDrive", (), False),
        ("Nextcloud", (".json",), False),
        ("Syncthing", (".nrrd",), False),
        ("Google Drive", (".json", ".csv"), True),
    ],
)
def test_both_corrections_are_listed_and_the_later_is_shown(
    diverged, tmp_path, capsys, service, local_suffixes, is_release_0_4
):
    clip, directory, ef_percents = diverged
    local, remote = (shutil.copytree(directory / reader, tmp_path / reader) for reader in ("Ann", "Bob"))
    for output_directory in (local, remote) if is_release_0_4 else ():
        convert_to_release_0_4(output_directory)
    merge_as_sync_service(
        local / "a", remote / "a", CONFLICT_NAMINGS[service], lambda name: name.endswith(local_suffixes)
    )
    assert run_lvef("results", local) == 0
    assert "a: Two readings were saved" in capsys.readouterr().out
    assert_revisions(local, clip, ef_percents)
    assert analyze_masks(clip, local / "a" / "masks.seg.nrrd").measurement.ef_percent == ef_percents["Bob"]


def test_a_session_that_goes_on_after_a_conflict_removes_nothing_of_the_other_reader(diverged, tmp_path):
    clip, directory, ef_percents = diverged
    local = shutil.copytree(directory / "Ann", tmp_path / "out")
    shutil.rmtree(local / "a")
    run_analyze_command(local, clip)
    shutil.copytree(
        directory / "Bob" / "a" / "readings",
        local / "a" / "readings",
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("2_*"),
    )
    session = SimulatedReaderSession(local / "a", "Cy").correct(2)
    session.save()
    merge_as_sync_service(
        local / "a", directory / "Bob" / "a", CONFLICT_NAMINGS["Dropbox"], lambda name: name.endswith(".json")
    )
    record = session.correct(2).save()
    assert_revisions(
        local, clip, {"model": ef_percents["model"], "Bob": ef_percents["Bob"], "Cy": record.measurement.ef_percent}
    )
    assert read_summary_rows(local)[0]["row_remark"] == ""


def test_a_duplicated_directory_adds_only_its_own_revision(diverged, tmp_path):
    clip, directory, ef_percents = diverged
    local = shutil.copytree(directory / "Ann", tmp_path / "out")
    shutil.copytree(directory / "Bob" / "a", local / "a (conflicted copy)")
    run_lvef("results", local)
    assert_revisions(local, clip, ef_percents)
