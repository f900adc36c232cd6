"""Paths and IDs in any script, under any locale."""

import os
import subprocess
import sys

import numpy as np
import pytest

from LVEFEstimatorLib import read_clip
from LVEFEstimatorLib.io.frame_sampling import sample_frames
from support.commands import read_summary_rows
from support.file_variants import make_cine_dataset, save_dicom_dataset, write_in_format

FORMAT_NAMES = [
    *("DICOM", "DICOM stills", "AVI, lossy, no mm", "MP4, lossy, no mm", "GIF, no mm", "PNG folder, no mm, no times"),
    *("NRRD, no times", "NIfTI, no times", "MetaImage, no times"),
]
WITHOUT_UTF8 = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="other systems name files in Unicode under any locale")


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_every_format_is_read_from_a_path_in_any_script(format_name, sample, tmp_path):
    (directory := tmp_path / "ascii").mkdir()
    relative_path = write_in_format(format_name, sample.frames[:6], directory).relative_to(directory)
    expected = read_clip(directory / relative_path).frames
    # The second name is invalid UTF-8, as on a disk from an older system. Only Linux allows that.
    for name in ["Zoë 心臓 100%d", *([os.fsdecode(b"Zo\xeb")] if sys.platform == "linux" else [])]:
        directory = directory.rename(tmp_path / name)
        assert np.array_equal(read_clip(directory / relative_path).frames, expected)
        assert sample_frames(directory / relative_path, 2)[1] > 1


@pytest.fixture
def analyze_in_locale(root, sample, tmp_path):
    """Write four short clips, and return a function that runs `lvef analyze` on them with only the given locale set."""
    (tmp_path / "études").mkdir()
    for name in ("écho 心臓.dcm", "ascii.dcm"):
        save_dicom_dataset(make_cine_dataset(sample.frames[:1]), tmp_path / name)
    save_dicom_dataset(make_cine_dataset(sample.frames[1:3]), tmp_path / "études" / "Åsa.dcm")
    save_dicom_dataset(make_cine_dataset(sample.frames[3:4]), tmp_path / "Øre.dcm")

    def run_command(variables, list_row, *inputs):
        (tmp_path / "list.csv").write_text(f"path,id\n{list_row}\n", encoding="utf-8")
        prefixes = ("LC_", "LANG", "PYTHONUTF8", "PYTHONCOERCECLOCALE")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}
        arguments = ["analyze", *(tmp_path / name for name in ("list.csv", *inputs)), "--out", tmp_path / "résultats"]
        command = [sys.executable, "-m", "LVEFEstimatorLib", *arguments, "--workers", "1"]
        return subprocess.run(command, cwd=root, env=environment | variables, capture_output=True, encoding="utf-8")

    return run_command


@linux_only
@pytest.mark.parametrize("variables", [{"LANG": "C"}, {"LC_ALL": "C"}, {"LC_ALL": "POSIX"}], ids=str)
def test_arguments_directories_and_lists_may_be_non_ascii_in_the_c_locale(variables, analyze_in_locale, tmp_path):
    process = analyze_in_locale(variables, "écho 心臓.dcm,Zoë", "études", "Øre.dcm")
    assert process.returncode == 0, process.stdout + process.stderr
    assert {row["folder"] for row in read_summary_rows(tmp_path / "résultats")} == {"Zoë", "Åsa", "Øre"}


@linux_only
@pytest.mark.parametrize("list_row", ["écho 心臓.dcm,P1", "ascii.dcm,Zoë"], ids=["path", "ID"])
def test_a_path_that_python_cannot_encode_is_reported_with_its_remedy(list_row, analyze_in_locale):
    process = analyze_in_locale(WITHOUT_UTF8, list_row)
    output = process.stdout + process.stderr
    assert process.returncode == 1
    assert "locale (ascii) cannot spell the path" in output
    assert "Set PYTHONUTF8=1" in output
    assert "Traceback" not in output
