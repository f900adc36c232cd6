"""Lets Slicer's DICOM module load ultrasound cines through our reader, and our DICOM-SEG files as results."""

from pathlib import Path
from typing import Any

import slicer
from DICOMLib import DICOMLoadable, DICOMPlugin
from slicer.i18n import tr as _

from LVEFEstimatorLib.io.dicom.segmentation import read_referenced_instance_uids
from LVEFEstimatorLib.io.file_types import is_cine
from LVEFEstimatorLib.pipeline.worker.steps import run_to_completion
from LVEFEstimatorLib.utils.errors import InputError, UnsupportedImageError
from LVEFScene import operations
from LVEFScene.dependencies import ensure_dependencies
from LVEFScene.dicom_database import find_instance_files
from LVEFScene.workspace import get_workspace

_BUILTIN_PLUGIN_NAME = "DICOMImageSequencePlugin"
# Slicer's plugins report 0.7 for a cine, 0.8 for an ultrasound volume and 0.95 for a SEG.
_CINE_CONFIDENCE, _SEGMENTATION_CONFIDENCE = 0.75, 0.97


class DicomPlugin(DICOMPlugin):
    def __init__(self) -> None:
        super().__init__()
        self.loadType = _("Echocardiogram (LVEF Estimator)")
        self.tags["modality"] = "0008,0060"

    def examineForImport(self, file_lists: list[list[str]]) -> list[Any]:
        return [loadable for files in file_lists for loadable in self._examine_series(files)]

    def load(self, loadable: Any) -> Any:
        if not hasattr(loadable, "instances"):
            return self._create_builtin_plugin().load(loadable)
        path, workspace = Path(loadable.files[0]), get_workspace(slicer.mrmlScene)
        try:
            ensure_dependencies()
            steps = (
                operations.dicom_import.load_segmentation(workspace, path, find_instance_files(loadable.instances))
                if loadable.instances
                else operations.dicom_import.load_cine(workspace, path)
            )
            return run_to_completion(steps).volume
        except UnsupportedImageError:
            # Slicer can still display an image that we cannot analyse, such as a Doppler strip.
            plugin = self._create_builtin_plugin()
            return next(map(plugin.load, plugin.examineFiles(loadable.files)), None)
        except InputError as error:
            slicer.util.errorDisplay(str(error))
            return None

    def _examine_series(self, files: list[str]) -> list[Any]:
        """Return the loadables for the files of one series."""
        modality = slicer.dicomDatabase.fileValue(files[0], self.tags["modality"]) if files else ""
        if modality == "SEG":
            references = ((file, read_referenced_instance_uids(Path(file))) for file in files)
            name = _("Left ventricle, with its clip")
            return [_create_loadable(file, name, _SEGMENTATION_CONFIDENCE, uids) for file, uids in references if uids]
        cine_files = [file for file in files if modality == "US" and is_cine(Path(file))]
        if not cine_files:
            return []
        name = self.defaultSeriesNodeName(slicer.dicomDatabase.seriesForFile(cine_files[0]))
        # Only a series' most confident loadables are loaded, so its stills would otherwise be omitted.
        stills = self._create_builtin_plugin().examineFiles([file for file in files if file not in cine_files])
        for loadable in stills:
            loadable.confidence = _CINE_CONFIDENCE
        return [_create_loadable(file, name, _CINE_CONFIDENCE, ()) for file in cine_files] + stills

    def _create_builtin_plugin(self) -> Any:
        return slicer.modules.dicomPlugins[_BUILTIN_PLUGIN_NAME]()


def _create_loadable(file: str, name: str, confidence: float, instances: tuple[str, ...]) -> Any:
    loadable = DICOMLoadable()
    loadable.files, loadable.name, loadable.confidence, loadable.instances = [file], name, confidence, instances
    loadable.tooltip, loadable.selected = _("Loads the clip in grey, with its pixel size and its timing."), True
    return loadable
