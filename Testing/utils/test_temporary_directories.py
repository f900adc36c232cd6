"""No patient data stays behind when Slicer or an export is killed."""

import subprocess
import sys
import tempfile

import pytest

from LVEFEstimatorLib.utils.temporary_directories import create_private_directory, remove_stale_private_directories

_WRITER_SCRIPT = """
import sys
from pathlib import Path
from LVEFEstimatorLib.utils.temporary_directories import create_private_directory
from LVEFEstimatorLib.utils.atomic_write import create_staging_directory
output = Path(sys.argv[1])
with create_private_directory(output) as private, create_staging_directory(output) as staging:
    (private / "frames").write_text("a patient's")
    (staging / "image.dcm").write_text("a patient's")
    print(flush=True)
    input()
"""


@pytest.fixture
def temporary_root(tmp_path, monkeypatch):
    (directory := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


@pytest.fixture
def writer_process(root, temporary_root, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _WRITER_SCRIPT, tmp_path / "out"], cwd=root, **pipes) as process:
        process.stdout.readline()
        yield process
        process.kill()


def list_patient_files(directory):
    return sorted(path.name for path in directory.rglob("*") if path.name in ("frames", "image.dcm"))


def test_the_clean_up_removes_what_a_killed_process_left_and_not_what_is_in_use(writer_process, tmp_path):
    remove_stale_private_directories()
    assert list_patient_files(tmp_path) == ["frames", "image.dcm"]
    writer_process.kill()
    writer_process.wait()
    remove_stale_private_directories()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["out", "temporary"]


def test_the_staging_directories_of_a_killed_child_are_removed_at_once(writer_process, tmp_path):
    with create_private_directory(tmp_path / "out"):
        writer_process.kill()
        writer_process.wait()
    assert not any((tmp_path / "out").iterdir())


def test_the_clean_up_keeps_directories_that_it_did_not_create(temporary_root):
    for name in ("lvef-results1", "lvef-demo"):
        (temporary_root / name).mkdir()
        (temporary_root / name / "frames").touch()
    remove_stale_private_directories()
    assert sorted(path.parent.name for path in temporary_root.glob("*/frames")) == ["lvef-demo", "lvef-results1"]
