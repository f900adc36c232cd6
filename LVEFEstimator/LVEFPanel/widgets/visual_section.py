"""The visual estimate, which is shown separately from the measured EF."""

import slicer
from slicer.i18n import tr as _

from LVEFEstimatorLib.inference.model_card import read_model_card
from LVEFEstimatorLib.pipeline.worker.steps import Steps
from LVEFEstimatorLib.utils.errors import InputError
from LVEFEstimatorLib.utils.model_hub import VGG16_DOWNLOAD_PROMPT, VGG16_REPOSITORY, find_cached_weights
from LVEFScene import operations
from LVEFScene.dependencies import ensure_dependencies
from LVEFScene.workspace import Workspace

from ..context import PanelContext


class VisualEstimateSection:
    def __init__(self, context: PanelContext) -> None:
        self._context = context
        context.ui.visualButton.clicked.connect(lambda: context.run_operation(self._compute_estimate))

    def refresh(self) -> None:
        context, ui = self._context, self._context.ui
        cine = context.workspace.displayed_cine
        estimate = cine.visual_estimate if cine and cine.is_in_scene else None
        ui.visualButton.setEnabled(context.can_process_clip)
        ui.visualLabel.setText(estimate.summary_line if estimate else "")
        ui.visualLabel.setVisible(estimate is not None)

    def _compute_estimate(self, workspace: Workspace) -> Steps[None]:
        context = self._context
        model = context.model if read_model_card(context.model).is_estimator else "visual"
        ensure_dependencies("requirements-visual.txt")
        if not find_cached_weights(VGG16_REPOSITORY):
            if not slicer.util.confirmOkCancelDisplay(VGG16_DOWNLOAD_PROMPT):
                raise InputError(_("VGG16's weights were not downloaded, so there is no visual estimate."))
            yield from operations.analysis.download_vgg16()
        node, options = context.ui.clipSelector.currentNode(), context.inference_options._replace(model=model)
        yield from operations.analysis.compute_visual_estimate(workspace, node, options)
