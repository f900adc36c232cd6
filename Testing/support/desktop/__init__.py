"""The desktop that the panel's tests use: Slicer itself, or a stand-in around Slicer's real libraries."""

import os
import sys

IN_SLICER = "PythonQt" in sys.modules


def start_desktop(temporary_directory):
    if IN_SLICER:
        from .real import RealDesktop

        return RealDesktop(temporary_directory)
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    if sys.platform == "linux":
        os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")
    from .shell import Desktop

    return Desktop(temporary_directory)
