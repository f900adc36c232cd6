"""Validate a DICOM file with dciodvfy."""

import re
import shutil
import subprocess

import pytest

# An anonymiser may have given the clip a UID that is not valid, and our files must reference it unchanged.
_INHERITED_UID_ERROR = re.compile(r"Illegal root for UID - \"(?!2\.25\.)")


def assert_valid_dicom(path):
    if not shutil.which("dciodvfy"):
        pytest.skip("needs dciodvfy, from dicom3tools")
    report = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace").stderr
    assert any(iod_name in report for iod_name in ("Segmentation", "USMultiFrameImage", "ComprehensiveSR"))
    assert [line for line in report.splitlines() if "Error" in line and not _INHERITED_UID_ERROR.search(line)] == []
