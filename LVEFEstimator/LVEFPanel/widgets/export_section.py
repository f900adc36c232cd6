"""Export results and data sets, and import masks."""

from pathlib import Path
from typing import TYPE_CHECKING

import slicer
from slicer.i18n import tr as _

from LVEFEstimatorLib.utils.errors import InputError, SourceMovedError
from LVEFScene import operations

from ..context import PanelContext

if TYPE_CHECKING:
    from LVEFEstimatorLib.storage.stored_result import StoredResult

_MASK_FILE_FILTER = "Masks (*.nrrd *.nii *.nii.gz *.mha *.mhd *.dcm);;All files (*)"


class ExportSection:
    def __init__(self, context: PanelContext) -> None:
        self._context = context
        self._draft: object = None
        context.ui.exportButton.clicked.connect(lambda: self._export_results(()))
        context.ui.importButton.clicked.connect(lambda: self._import_masks())
        context.ui.nnunetButton.clicked.connect(lambda: self._export_for_nnunet())

    def refresh(self) -> None:
        context, ui = self._context, self._context.ui
        ui.exportButton.setEnabled(not context.runner.is_busy and context.draft is not None)
        ui.importButton.setEnabled(context.can_process_clip)
        ui.nnunetButton.setEnabled(not context.runner.is_busy)
        if context.draft is not self._draft:
            self._draft = context.draft
            ui.exportLabel.clear()

    def _export_results(self, moved_sources: tuple[Path, ...]) -> None:
        from LVEFEstimatorLib.export.extras import Extras

        context, ui = self._context, self._context.ui
        directory = ui.exportPath.currentPath or context.prompt_for_directory(_("Export to"))
        if not directory:
            return
        ui.exportPath.setCurrentPath(directory)
        ui.exportLabel.clear()

        node, path = (cine := context.workspace.primary_cine) and cine.images, Path(directory).expanduser()
        extras = Extras(ui.dicomSegBox.checked, ui.imagesBox.checked, ui.pictureBox.checked, moved_sources)
        extras |= Extras(dicom_sr=ui.dicomSrBox.checked, figure=ui.figureBox.checked, gif=ui.gifBox.checked)
        context.run_operation(
            lambda workspace: operations.export.export_result(workspace, node, path, extras),
            self._on_exported,
            lambda error: self._on_export_failed(error, moved_sources),
        )

    def _on_exported(self, result: "StoredResult") -> None:
        self._context.ui.exportPath.addCurrentPathToHistory()
        message = _("Written to {directory}").format(directory=result.directory)
        self._context.ui.exportLabel.setText("\n".join([message, *result.record.bookkeeping.image_notes]))

    def _on_export_failed(self, error: InputError, moved_sources: tuple[Path, ...]) -> None:
        self._context.show_message(error)
        question = _("Where is this clip's DICOM file now?")
        if isinstance(error, SourceMovedError) and (path := self._context.prompt_for_file(question)):
            self._export_results((*moved_sources, Path(path)))

    def _export_for_nnunet(self) -> None:
        ui, prompt_for_directory = self._context.ui, self._context.prompt_for_directory
        results = ui.exportPath.currentPath or prompt_for_directory(_("The folder of results"))
        if raw_path := results and prompt_for_directory(_("Where to add the data set, such as nnUNet_raw")):
            ui.exportLabel.clear()
            self._context.run_operation(
                lambda workspace: operations.export.export_nnunet_dataset(Path(results).expanduser(), Path(raw_path)),
                lambda messages: ui.exportLabel.setText("\n".join(messages)),
            )

    def _import_masks(self) -> None:
        context, ui = self._context, self._context.ui
        path = context.prompt_for_file(_("Import masks"), _MASK_FILE_FILTER)
        has_corrections = bool(context.draft and context.draft.has_corrections)
        question = _("The imported masks will replace this clip's corrections. Go on?")
        if path and (not has_corrections or slicer.util.confirmOkCancelDisplay(question)):
            node = ui.clipSelector.currentNode()
            context.run_operation(
                lambda workspace: operations.analysis.import_masks(workspace, node, path, has_corrections)
            )
