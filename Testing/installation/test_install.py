"""Each documented way to install gives a working `lvef`, outside the checkout. Needs the package index."""

import os
import re
import shlex
import shutil
import subprocess
import zipfile

import imagecodecs
import pytest
from pydicom import uid

from check import LATEST_PYTHON, ROOT, UV
from support import file_variants
from support.commands import read_result_json
from support.shipped_files import list_shipped_files


@pytest.fixture(scope="module")
def source_directory(tmp_path_factory):
    """A git repository with the working tree's files."""
    ignored = shutil.ignore_patterns(".git", ".venv*", ".*_cache", "build", "*.egg-info", "__pycache__", "Testing")
    directory = shutil.copytree(ROOT, tmp_path_factory.mktemp("source") / "LVEFEstimator", ignore=ignored)
    file_variants.require_program("git")
    for arguments in (["init"], ["add", "."], ["-c", "user.name=Test", "-c", "user.email=", "commit", "-m", "Test"]):
        subprocess.run(["git", *arguments], cwd=directory, check=True)
    return directory


@pytest.fixture(scope="module")
def wheel_path(source_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run_uv(directory, "build", "--python", LATEST_PYTHON, "--out-dir", directory, source_directory)
    return next(directory.glob("*.whl"))


def run_uv(directory, *arguments):
    """Run uv in `directory` with a C and C++ compiler that always fails, and return its output."""
    environment = os.environ | {"CC": "false", "CXX": "false", "PYTHONPATH": ""}
    return subprocess.check_output([UV, *arguments], cwd=directory, env=environment, text=True)


def test_the_wheel_holds_every_file_of_the_library(wheel_path, tmp_path):
    with zipfile.ZipFile(wheel_path) as wheel:
        wheel.extractall(tmp_path)
    assert list_shipped_files(tmp_path, "LVEFEstimatorLib") == list_shipped_files(ROOT, "LVEFEstimatorLib")


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_reads_jpeg_ls_and_writes_dicom(
    origin, wheel_path, source_directory, sample, sample_analysis, tmp_path, monkeypatch
):
    monkeypatch.setenv("UV_TOOL_DIR", str(tmp_path / "tools"))
    monkeypatch.setenv("UV_TOOL_BIN_DIR", str(tmp_path / "bin"))
    requirement = wheel_path if origin == "wheel" else f"git+{source_directory.as_uri()}"
    run_uv(tmp_path, "tool", "install", "--python", LATEST_PYTHON, requirement)
    encoded_frames = list(map(imagecodecs.jpegls_encode, sample.frames))
    file_variants.save_dicom_dataset(
        file_variants.encapsulate_frames(
            file_variants.make_cine_dataset(sample.frames), encoded_frames, uid.JPEGLSLossless
        ),
        tmp_path / "clip.dcm",
    )

    arguments = ["analyze", "clip.dcm", "--out", "results", "--dicom-seg", "--dicom-sr", "--picture"]
    subprocess.run([tmp_path / "bin" / "lvef", *arguments], cwd=tmp_path, check=True)
    output_directory = tmp_path / "results" / "clip"
    assert read_result_json(output_directory)["ef_percent"] == pytest.approx(
        sample_analysis.measurement.ef_percent, abs=0.01
    )
    assert {"masks.seg.dcm", "measurements.sr.dcm", "overview.png"} <= set(os.listdir(output_directory))


def test_the_readmes_command_measures_the_sample_and_leaves_nothing_to_commit(source_directory):
    (command,) = re.findall(r"&& uv (.*)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert re.search(r"EF \d+%", run_uv(source_directory, *shlex.split(command, comments=True)))
    # uv.lock would hold the address of the package index.
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=source_directory) == b""
    assert not list(source_directory.glob(".venv/**/site-packages/torch"))
