"""The classes that Slicer looks for. Nothing here imports a package that Slicer lacks."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

# The library is beside this file when installed, and one directory up in a checkout.
_LIBRARY_PARENT = next(str(path) for path in Path(__file__).resolve().parents if (path / "LVEFEstimatorLib").is_dir())
if _LIBRARY_PARENT not in sys.path:
    sys.path.insert(0, _LIBRARY_PARENT)

from LVEFEstimatorLib.utils.temporary_directories import remove_stale_private_directories  # noqa: E402
from LVEFPanel.plugins.file_reader import CineFileReader  # noqa: E402
from LVEFPanel.plugins.registration import register_dicom_plugin, register_sample  # noqa: E402
from LVEFScene.dependencies import RESOURCES_DIRECTORY  # noqa: E402
from LVEFScene.logic import SceneLogic  # noqa: E402


class LVEFEstimator(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("LVEF Estimator")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Cardiac")]
        parent.dependencies = ["Markups", "Plots", "Segmentations", "Sequences", "Tables"]
        parent.contributors = ["The LVEFEstimator developers"]
        parent.icon = qt.QIcon(str(RESOURCES_DIRECTORY / "Icons" / "LVEFEstimator.png"))
        parent.helpText = _(
            "Outlines the left ventricle on every frame of an apical echocardiogram, and measures its volumes and "
            "ejection fraction. Load a clip, analyse it, review and correct the outlines, and export the results. "
            "For research only; this is not a medical device."
        )
        parent.acknowledgementText = _(
            "The models are trained on CAMUS (Leclerc et al., IEEE TMI 38(9), 2019), and share its terms: "
            "CC BY-NC-SA 4.0, for non-commercial research."
        )
        slicer.app.connect("startupCompleted()", self._on_startup_completed)

    def _on_startup_completed(self) -> None:
        register_dicom_plugin()
        register_sample()
        # The workspace must exist before a scene opens, so that each clip's masks show only on that clip.
        SceneLogic().workspace.view_manager.layout.register_legacy_layout()
        # While a package is missing, this is postponed until the packages are installed.
        with suppress(ImportError):
            remove_stale_private_directories()


class LVEFEstimatorWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from LVEFPanel.panel import ModulePanel

        super().setup()
        self.logic = LVEFEstimatorLogic()
        self.panel = ModulePanel(self.logic.workspace)
        self.layout.addWidget(self.panel.widget)
        # After a Reload, Slicer does not enter the module again.
        if self.parent.isEntered:
            self.enter()

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.close()


class LVEFEstimatorLogic(SceneLogic, ScriptedLoadableModuleLogic):
    """Slicer's name for SceneLogic."""


class LVEFEstimatorFileReader(CineFileReader):
    """Loads videos and ultrasound cines that are dropped on Slicer as sequences."""


class LVEFEstimatorTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_workflow()

    def test_workflow(self) -> None:
        from LVEFPanel.self_test import run_self_test

        slicer.mrmlScene.Clear(0)
        slicer.util.selectModule("LVEFEstimator")
        run_self_test(self, slicer.util.getModuleWidget("LVEFEstimator").panel)
