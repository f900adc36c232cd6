"""Slicer's scripted file reader, for what Slicer itself would not load as a sequence."""

from pathlib import Path
from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _

from LVEFEstimatorLib.pipeline.worker.steps import run_to_completion
from LVEFEstimatorLib.utils.errors import InputError
from LVEFScene import operations
from LVEFScene.dependencies import ensure_dependencies
from LVEFScene.workspace import get_workspace

# Slicer uses the most confident reader. Its built-in ones report 0.5, or slightly more for a longer extension.
_LOAD_CONFIDENCE = 0.7


class CineFileReader:
    def __init__(self, parent: Any) -> None:
        self.parent = parent

    def description(self) -> str:
        return _("Echocardiogram sequence")

    def fileType(self) -> str:
        return "Echocardiogram"

    def extensions(self) -> list[str]:
        return ["Echocardiogram (*.dcm *.avi *.mp4 *.mov *.m4v *.mkv *.webm *.gif)"]

    def canLoadFileConfidence(self, path: str) -> float:
        from LVEFEstimatorLib.io.file_types import is_cine

        return _LOAD_CONFIDENCE if is_cine(Path(path)) else 0.0

    def load(self, properties: dict[str, Any]) -> bool:
        try:
            ensure_dependencies()
            workspace = get_workspace(slicer.mrmlScene)
            steps = operations.clips.load_clip(workspace, properties["fileName"], allow_auto_analysis=True)
            self.parent.loadedNodes = [run_to_completion(steps).volume.GetID()]
        except InputError as error:
            self.parent.userMessages().AddMessage(vtk.vtkCommand.ErrorEvent, str(error))
            return False
        return True
