import os
import shutil
import signal
import subprocess
import time
from unittest.mock import ANY

import numpy as np
import pytest

from LVEFEstimatorLib import Draft, analyze, write_results
from support import file_variants
from support.commands import read_result_json, read_summary_rows, run_lvef, start_lvef, write_sample_copies

# Python imports this at its start. The process ends, as in a decoder's crash, when it analyses a file so named.
_CRASH_HOOK = """
import os, sys
def hook(event, arguments):
    name = str(arguments[0]) if event == "open" and "LVEFEstimatorLib.pipeline.task_runner" in sys.modules else ""
    if name.endswith("always.dcm"):
        os._exit(139)
    if name.endswith("once.dcm") and not os.path.exists(name + ".crashed"):
        os.mkdir(name + ".crashed")
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
"""


def read_record_times(output_directory):
    return {path.parent.name: path.stat().st_mtime_ns for path in output_directory.glob("[!.]*/result.json")}


def test_a_clip_is_skipped_until_its_file_the_model_or_the_options_change(tmp_path, sample):
    (clip,), output_directory = write_sample_copies(tmp_path, "a.dcm"), tmp_path / "out"

    def is_analysed_again(*options):
        before = read_record_times(output_directory)
        assert run_lvef("analyze", clip, "--out", output_directory, "--overwrite", *options) == 0
        assert list(read_record_times(output_directory)) == ["a"]
        assert [row["folder"] for row in read_summary_rows(output_directory)] == ["a"]
        return read_record_times(output_directory) != before

    assert is_analysed_again()
    assert not is_analysed_again()
    write_sample_copies(tmp_path, "a.dcm")
    assert not is_analysed_again()
    file_variants.save_dicom_dataset(file_variants.make_cine_dataset(sample.frames), clip)
    assert is_analysed_again()
    assert is_analysed_again("--method", "simpson")
    assert is_analysed_again("--model", "masktrack")
    shutil.rmtree(output_directory / "a" / "readings")
    (output_directory / "a" / "masks.seg.nrrd").unlink()
    assert is_analysed_again("--model", "masktrack")
    (output_directory / "results.csv").unlink()
    assert not is_analysed_again("--model", "masktrack")


def test_corrected_results_are_never_overwritten(tmp_path, sample, capsys):
    (clip,), output_directory = write_sample_copies(tmp_path, "a.dcm"), tmp_path / "out"
    draft = Draft.of(analyze(clip))
    write_results(draft.with_mask(3, np.roll(draft.mask(3), 2, axis=1)).analysis(), output_directory / "a")
    before = read_result_json(output_directory / "a")
    assert run_lvef("analyze", clip, "--out", output_directory, "--overwrite", "--method", "simpson") == 0
    assert read_result_json(output_directory / "a") == before | {"study": ANY}
    assert [row["corrected"] for row in read_summary_rows(output_directory)] == ["True"]
    assert "and kept" in capsys.readouterr().out


def test_masks_that_were_overwritten_are_kept(tmp_path):
    (clip,), output_directory = write_sample_copies(tmp_path, "a.dcm"), tmp_path / "out"
    run_lvef("analyze", clip, "--out", output_directory)
    (output_directory / "a" / "masks.seg.nrrd").write_bytes(b"as Slicer saved it")
    run_lvef("analyze", clip, "--out", output_directory, "--overwrite", "--method", "simpson")
    assert (output_directory / "a" / "masks.seg.nrrd").read_bytes() == b"as Slicer saved it"


def test_an_input_that_can_no_longer_be_read_costs_no_results(tmp_path):
    (clip,), output_directory = write_sample_copies(tmp_path, "a.dcm"), tmp_path / "out"
    run_lvef("analyze", clip, "--out", output_directory)
    clip.write_bytes(b"")
    assert run_lvef("analyze", clip, "--out", output_directory, "--overwrite") == 1
    assert read_result_json(output_directory / "a")["ef_percent"]
    assert [row["status"] for row in read_summary_rows(output_directory)] == ["error"]


def test_kills_lose_only_the_clips_in_flight(tmp_path, sample):
    (input_directory := tmp_path / "in").mkdir()
    clips, output_directory, finished = (
        [input_directory / f"{number}.dcm" for number in range(14)],
        tmp_path / "out",
        {},
    )
    for path in clips:
        file_variants.save_dicom_dataset(file_variants.make_cine_dataset(sample.frames[:8]), path)
    for result_count in (2, 6):
        with start_lvef("analyze", input_directory, "--out", output_directory, start_new_session=True) as process:
            while len(read_record_times(output_directory)) < result_count and process.poll() is None:
                time.sleep(0.005)
            os.killpg(process.pid, signal.SIGKILL)
        assert read_record_times(output_directory).items() > finished.items()
        finished = read_record_times(output_directory)
    assert run_lvef("analyze", input_directory, "--out", output_directory) == 0
    assert read_record_times(output_directory).items() > finished.items()
    assert len(read_record_times(output_directory)) == len(clips)
    assert sorted(row["source"] for row in read_summary_rows(output_directory)) == sorted(map(str, clips))
    assert [path.name for path in output_directory.rglob(".*")] == [".lvef.lock"]


@pytest.fixture
def crash_hook_directory(tmp_path):
    (directory := tmp_path / "site").mkdir()
    (directory / "sitecustomize.py").write_text(_CRASH_HOOK)
    return directory


def assert_only_one_clip_failed(output_directory):
    rows = read_summary_rows(output_directory)
    assert [row["status"] for row in rows] == ["review", "error", "review", "review"]
    assert "ended unexpectedly" in rows[1]["reasons"]
    assert len({row["ef_percent"] for row in rows}) == 2
    assert (output_directory.parent / "once.dcm.crashed").exists()


def test_a_crash_costs_only_its_own_clip(tmp_path, crash_hook_directory):
    clips = write_sample_copies(tmp_path, "a.dcm", "always.dcm", "once.dcm", "b.dcm")
    assert start_lvef("analyze", *clips, "--out", tmp_path / "out", paths=[crash_hook_directory]).wait() == 1
    assert_only_one_clip_failed(tmp_path / "out")


def run_on_dask(clips, hook_directory, allowed_failure_count, **cluster_options):
    """Return the exit code of a run into `out` next to the clips, on a local cluster whose workers have the hook."""
    import dask
    from distributed import LocalCluster

    directory, preload = clips[0].parent, [str(hook_directory / "sitecustomize.py")]
    cluster_options |= {"host": "127.0.0.1", "dashboard_address": None, "local_directory": directory}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": allowed_failure_count}),
        LocalCluster(**cluster_options, preload=preload) as cluster,
    ):
        options = "--out", directory / "out", "--scheduler", cluster.scheduler_address
        return start_lvef("analyze", *clips, *options, stdout=subprocess.DEVNULL).wait(240)


def test_a_dask_cluster_outlives_its_killed_workers(tmp_path, crash_hook_directory):
    clips = write_sample_copies(tmp_path, "a.dcm", "always.dcm", "once.dcm", "b.dcm")
    assert run_on_dask(clips, crash_hook_directory, allowed_failure_count=1, n_workers=2, threads_per_worker=1) == 1
    assert_only_one_clip_failed(tmp_path / "out")


def test_on_dask_a_sound_clip_is_not_blamed_for_its_neighbours_crash(tmp_path, crash_hook_directory):
    clips = write_sample_copies(tmp_path, "always.dcm", "a.dcm")
    # One worker holds both clips, and Dask gives up on all that it held when it first dies.
    assert run_on_dask(clips, crash_hook_directory, allowed_failure_count=0, n_workers=1, threads_per_worker=2) == 1
    assert [row["status"] for row in read_summary_rows(tmp_path / "out")] == ["error", "review"]
