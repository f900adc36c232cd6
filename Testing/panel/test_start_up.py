"""What the module does when Slicer starts, and at first use."""

import subprocess
import sys
import tempfile
from importlib.metadata import version

import pytest

_KILLED_PROGRAM = """
import os
from LVEFEstimatorLib.utils.temporary_directories import create_private_directory
with create_private_directory() as directory:
    (directory / "frames").write_text("a patient's")
    os._exit(0)
"""


@pytest.mark.stand_in
def test_the_next_start_removes_what_a_killed_process_left(desktop, root, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    subprocess.run([sys.executable, "-c", _KILLED_PROGRAM], cwd=root, check=True)
    assert len(list(tmp_path.rglob("frames"))) == 1
    desktop.module._on_startup_completed()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.stand_in
def test_the_panel_installs_only_wheels_and_pins_slicers_packages(desktop):
    desktop.packaging.installed = desktop.packaging.user_agrees = False
    desktop.click_button("loadSampleButton")
    assert {"--only-binary :all:", f"vtk=={version('vtk')}"} <= set(desktop.packaging.constraints)
