"""Every system has wheels of all requirements, so that no install needs a compiler. Needs the package index.

uv resolves, because pip evaluates another system's requirements with this system's markers.
"""

import subprocess

import pytest

from check import LATEST_PYTHON, ROOT, SLICER_PYTHON, SLICER_VERSIONS, UV

RESOURCES = ROOT / "Resources"
WINDOWS, LINUX, INTEL_MAC = "x86_64-pc-windows-msvc", "x86_64-manylinux_2_28", "x86_64-apple-darwin"


def resolve_wheels(system, python_version, *arguments):
    """Return the pins, such as `numpy==2.4.6`, that `arguments` resolve to with wheels alone."""
    command = [UV, "--quiet", "--no-config", "pip", "compile", "--no-header", "--no-annotate", "--only-binary=:all:"]
    command += ["--python-platform", system, "--python-version", python_version, *arguments]
    return subprocess.check_output(command, text=True).split()


@pytest.mark.parametrize("system", [WINDOWS, LINUX, INTEL_MAC])
def test_slicers_systems_have_wheels_that_fit_its_bundled_packages(system):
    requirement_files = RESOURCES.glob("requirements*.txt")
    pins = resolve_wheels(system, SLICER_PYTHON, *requirement_files, "--constraints", SLICER_VERSIONS)
    assert "numpy==2.4.6" in pins
    # It is the last OpenCV that reads video on an Intel Mac.
    assert ("opencv-python-headless==4.11.0.86" in pins) == (system == INTEL_MAC)


@pytest.mark.parametrize("system", [WINDOWS, LINUX, "aarch64-manylinux_2_28", "aarch64-apple-darwin"])
def test_the_latest_python_has_wheels_on_every_system(system, monkeypatch):
    # ONNX Runtime's wheels for this Python need macOS 14.
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    pins = resolve_wheels(system, LATEST_PYTHON, RESOURCES / "requirements.txt", RESOURCES / "requirements-figures.txt")
    assert any(pin.startswith("onnxruntime==") for pin in pins)
