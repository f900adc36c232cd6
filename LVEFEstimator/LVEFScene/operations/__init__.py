"""Long operations on a workspace, as steps. The panel runs them between Qt's events, and the Logic synchronously.

A `node` parameter is a clip's volume, its sequence or its browser. The modules need packages that Slicer lacks until
first use, so each is imported when it is first accessed as an attribute of this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["analysis", "clips", "dicom_import", "export", "results"]

if TYPE_CHECKING:
    from . import analysis, clips, dicom_import, export, results
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f"{__name__}.{name}")
