import subprocess
import sys

import cv2
import numpy as np
import pytest

from support import file_variants

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux gives it")

_MEASURED_RUN = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)
from LVEFEstimatorLib.cli.main import main
main(sys.argv[1:])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def measure_peak_memory(root, path, *options):
    arguments = ["analyze", path, "--out", path.parent / "out", "--dicom-seg", *options]
    command = [sys.executable, "-c", _MEASURED_RUN, *arguments]
    output = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout
    return output, 1024 * int(output.split()[-1])


# Redaction is given only the grey frames, so one format covers it.
@pytest.mark.parametrize(
    ("format_name", "options"), [("DICOM RGB", ()), ("NRRD floats, no times", ("--images",)), ("NIfTI x y 1 t", ())]
)
def test_peak_memory_follows_the_grey_clip_and_not_the_file(root, sample, tmp_path, format_name, options):
    frames = np.tile([cv2.resize(frame, (800, 600)) for frame in sample.frames[3:]], (7, 1, 1))
    path = file_variants.FORMAT_WRITERS[format_name](frames, tmp_path)
    output, peak_bytes = measure_peak_memory(root, path, *options)
    path.unlink()
    assert ": EF " in output
    assert peak_bytes < 3 * frames.size + 400e6


def test_a_header_that_declares_gigabytes_allocates_none(root, sample, tmp_path):
    dataset = file_variants.make_cine_dataset(sample.frames, Rows=1000, Columns=1000, NumberOfFrames=4900)
    output, peak_bytes = measure_peak_memory(root, file_variants.save_dicom_dataset(dataset, tmp_path / "clip.dcm"))
    assert "truncated" in output
    assert peak_bytes < 400e6
