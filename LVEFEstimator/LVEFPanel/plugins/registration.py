"""Register with Slicer's DICOM and Sample Data modules, if they are loaded."""

import slicer
from slicer.i18n import tr as _

from LVEFEstimatorLib.io.sample import get_sample_path
from LVEFScene.dependencies import RESOURCES_DIRECTORY

MODULE_NAME = "LVEFEstimator"


def register_dicom_plugin() -> None:
    if hasattr(slicer.modules, "dicomPlugins"):
        from .dicom_plugin import DicomPlugin

        slicer.modules.dicomPlugins[MODULE_NAME] = DicomPlugin


def register_sample() -> None:
    if hasattr(slicer.modules, "sampledata"):
        from SampleData import SampleDataLogic

        # The sample comes with pydicom, so there is nothing to download.
        SampleDataLogic.registerCustomSampleDataSource(
            category=_("Cardiac"),
            sampleName=_("Apical echocardiogram"),
            uris=get_sample_path().as_uri(),
            fileNames=get_sample_path().name,
            thumbnailFileName=str(RESOURCES_DIRECTORY / "Icons" / f"{MODULE_NAME}.png"),
            customDownloader=_open_sample,
        )


def _open_sample(source: object) -> None:
    slicer.util.selectModule(MODULE_NAME)
    slicer.util.getModuleWidget(MODULE_NAME).panel.ui.loadSampleButton.click()
