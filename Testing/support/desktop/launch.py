"""Run Python inside a real Slicer that has this checkout's module and temporary settings."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[3]
# Slicer lacks these. They are pure Python, so copies on sys.path suffice, and nothing is installed into Slicer.
_COPIED_DISTRIBUTIONS = ("pytest", "pluggy", "iniconfig", "pygments")
_SCRIPT = """
import os, sys, traceback, qt, slicer
def run():
    try:
        sys.path += {paths!r}
        os.chdir({root!r})
        exec({code!r}, {{"__name__": "__main__"}})
        status = 0
    except SystemExit as error:
        status = int(error.code or 0)
    except BaseException:
        traceback.print_exc()
        status = 1
    slicer.mrmlScene.Clear(0)
    slicer.util.exit(status)
if __name__ == "__main__":
    qt.QTimer.singleShot(0, run)
"""


def copy_distribution(name, directory):
    """Copy an installed distribution's packages and metadata, without its scripts, into `directory`."""
    for path in importlib.metadata.files(name):
        if ".." not in path.parts:
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path.locate(), directory / path)


def run_in_slicer(slicer, code, with_module=True, **streams):
    """Run `code` in the Slicer at the path `slicer`, and return its exit status."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for distribution_name in _COPIED_DISTRIBUTIONS:
            copy_distribution(distribution_name, directory)
        script = directory / "inside.py"
        script.write_text(_SCRIPT.format(paths=[name, str(ROOT / "Testing")], root=str(ROOT), code=code))
        options = ["--no-splash", "--disable-settings", "--ignore-slicerrc", "--python-script", script]
        options += ["--additional-module-paths", ROOT / "LVEFEstimator"] if with_module else []
        return subprocess.call([slicer, *options], env=os.environ | {"LVEF_SLICER": str(slicer)}, **streams)


if __name__ == "__main__":
    sys.exit(run_in_slicer(*sys.argv[1:]))
