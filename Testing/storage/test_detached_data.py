"""A clip is identified by all its files, also if a header keeps its pixels in others."""

import numpy as np
import pytest

from LVEFEstimatorLib.io.checksums import compute_clip_checksums
from support.commands import read_csv_rows, read_summary_rows
from support.pacs import write_phantom_view
from support.result_edits import (
    SimulatedReaderSession,
    convert_to_release_0_4,
    read_mask_array,
    run_analyze_command,
    write_detached_clip,
)
from support.stored_release import STORED_DIRECTORY


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("a.mhd", "ElementDataFile = data/1.bin"),
        ("a.mha", "ElementDataFile = data/1.bin"),
        ("a.mhd", "ElementDataFile = LIST 2D\ndata/0.bin\ndata/1.bin"),
        ("a.mhd", "ElementDataFile = data/%d.bin 0 1 1"),
        ("a.nhdr", "NRRD0004\ndata file: data/1.bin"),
        ("a.nrrd", "NRRD0004\ndatafile: data/1.bin"),
    ],
)
def test_the_checksums_follow_the_data_files_that_the_header_names(tmp_path, name, header):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "0.bin").write_bytes(b"0")
    (path := tmp_path / name).write_text(f"{header}\n")
    assert compute_clip_checksums(path) == ()
    (tmp_path / "data" / "1.bin").write_bytes(b"1")
    checksums = compute_clip_checksums(path)
    (tmp_path / "a.raw").write_bytes(b"unrelated")
    assert compute_clip_checksums(path) == checksums
    (tmp_path / "data" / "1.bin").write_bytes(b"2")
    assert compute_clip_checksums(path) != checksums


def test_a_clip_is_analysed_again_after_its_data_file_is_overwritten(tmp_path, sample):
    path = write_detached_clip(tmp_path / "a.mhd", sample.frames)
    (first,) = run_analyze_command(tmp_path / "out", path)
    write_detached_clip(path, np.roll(sample.frames, 14, axis=2))
    (second,) = run_analyze_command(tmp_path / "out", path)
    assert second.disposition == "analysed"
    assert second.result.record.measurement.ef_percent != first.result.record.measurement.ef_percent


@pytest.mark.parametrize("change", ["none", "moved", "overwritten"])
def test_a_correction_with_only_its_headers_checksum_is_recognised_by_its_masks(tmp_path, sample, change):
    path, output_directory = write_detached_clip(tmp_path / "in" / "a.mhd", sample.frames), tmp_path / "out"
    run_analyze_command(output_directory, path)
    convert_to_release_0_4(output_directory, lambda view: view.update(source_sha256=view["source_sha256"][:1]))
    SimulatedReaderSession(output_directory / "a", "Ann").correct().save()
    if change == "moved":
        path = path.parent.rename(tmp_path / "moved") / path.name
    if change == "overwritten":
        write_detached_clip(path, np.roll(sample.frames, 14, axis=2))
    run_analyze_command(output_directory, path)
    expected = [("", "True"), (str(path), "False")] if change == "overwritten" else [(str(path), "True")]
    assert [(row["source"], row["corrected"]) for row in read_summary_rows(output_directory)] == expected
    revision_rows = read_csv_rows(output_directory / "readings.csv")
    assert [row["read_by"] for row in revision_rows if row["folder"] == "a"] == ["model", "Ann"]


@pytest.mark.parametrize(("shift", "expected_readers"), [(0, []), (1, ["given masks"])])
def test_masks_with_only_their_headers_checksum_replace_a_correction_only_if_they_differ(
    tmp_path, shift, expected_readers
):
    clip_path, output_directory = write_phantom_view(tmp_path / "a.dcm", "a4c", "P1"), tmp_path / "out"
    masks = read_mask_array(STORED_DIRECTORY / "results" / "IM1" / "masks.seg.nrrd").astype(np.uint8)
    masks_path = write_detached_clip(tmp_path / "masks.mhd", masks)
    run_analyze_command(output_directory, clip_path, "--masks", masks_path)
    convert_to_release_0_4(output_directory, lambda view: view["run"]["inputs_sha256"].pop())
    SimulatedReaderSession(output_directory / "a", "Ann").correct().save()
    masks[0] = np.roll(masks[0], shift, axis=1)
    run_analyze_command(output_directory, clip_path, "--masks", write_detached_clip(masks_path, masks))
    readers = [row["read_by"] for row in read_csv_rows(output_directory / "readings.csv")]
    assert readers == ["given masks", "Ann", *expected_readers]
