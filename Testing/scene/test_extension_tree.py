"""The extension holds every file, and runs both as CMake installs it and from a checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from support.shipped_files import list_shipped_files

_SLICER_CONFIG = """
foreach(name Slicer_USE_FILE Slicer_EXTENSION_GENERATE_CONFIG Slicer_EXTENSION_CPACK)
  set(${name} ${CMAKE_CURRENT_LIST_DIR}/empty.cmake)
endforeach()
macro(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(GIVEN "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  foreach(file ${GIVEN_SCRIPTS} ${GIVEN_RESOURCES})
    configure_file(${file} ${CMAKE_BINARY_DIR}/qt-scripted-modules/${file} COPYONLY)
  endforeach()
endmacro()
"""
_OPEN_AND_ANALYSE = """
import sys, tempfile, types
# Importing any of these fails, as it does in a Slicer that has not installed them yet.
missing_names = ("charset_normalizer", "cv2", "filelock", "imagecodecs", "isal", "jinja2", "matplotlib", "msgspec")
missing_names += ("nibabel", "nrrd", "onnxruntime", "SimpleITK", "tqdm")
sys.modules.update(dict.fromkeys(missing_names))
from support.desktop import start_desktop
desktop = start_desktop(tempfile.mkdtemp())
desktop.reset()
desktop.process_events()
sys.modules["DICOMLib"] = types.SimpleNamespace(DICOMLoadable=object, DICOMPlugin=object)
import LVEFPanel.plugins.dicom_plugin  # The desktop loads this as it starts.
from LVEFEstimatorLib.io.sample import get_sample_path
assert desktop.entry.LVEFEstimatorFileReader(None).canLoadFileConfidence(str(get_sample_path()))
desktop.packaging.installed = desktop.packaging.user_agrees = False
desktop.click_button("loadSampleButton")
assert "not installed" in desktop.ui.messageLabel.text
desktop.packaging.user_agrees = True
for name in missing_names:
    del sys.modules[name]
desktop.click_button("loadSampleButton")
desktop.click_button("analyseButton")
assert not {"onnxruntime", "torch"} & set(sys.modules)
print(desktop.ui.efLabel.text, sys.modules["LVEFEstimatorLib"].__file__)
"""


@pytest.fixture
def installed_tree(root, tmp_path):
    if not shutil.which("cmake"):
        pytest.skip("needs CMake")
    (tmp_path / "SlicerConfig.cmake").write_text(_SLICER_CONFIG)
    (tmp_path / "empty.cmake").touch()
    subprocess.run(["cmake", "-S", root, "-B", tmp_path, f"-DSlicer_DIR={tmp_path}"], check=True)
    return tmp_path / "qt-scripted-modules"


def run_python(arguments, working_directory, *paths):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    process = subprocess.run(
        [sys.executable, *arguments], cwd=working_directory, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr[-3000:]
    return process.stdout


def test_the_extension_ships_every_file_and_runs_as_installed(root, installed_tree, tmp_path):
    expected = list_shipped_files(root, "LVEFEstimatorLib", "Resources") | list_shipped_files(
        root / "LVEFEstimator", "."
    )
    assert list_shipped_files(installed_tree, ".") == expected
    output = run_python(["-c", _OPEN_AND_ANALYSE], tmp_path, installed_tree, root / "Testing")
    assert output.startswith("EF ")
    assert str(installed_tree) in output


def test_the_module_runs_unbuilt(root, tmp_path):
    for name in ("LVEFEstimator", "LVEFEstimatorLib", "Resources"):
        shutil.copytree(root / name, tmp_path / "checkout" / name)
    output = run_python(["-c", _OPEN_AND_ANALYSE], tmp_path, tmp_path / "checkout" / "LVEFEstimator", root / "Testing")
    assert output.startswith("EF ")
    assert str(tmp_path / "checkout") in output
