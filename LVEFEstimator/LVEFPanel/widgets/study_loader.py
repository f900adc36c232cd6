"""Ask for a study to load, and for the directory of its results."""

from collections.abc import Callable
from pathlib import Path

import qt
from slicer.i18n import tr as _

from LVEFScene.dicom_database import list_study_files, list_ultrasound_studies

from ..context import PanelContext


class StudyLoader:
    def __init__(self, context: PanelContext, load_study: Callable[[list[Path], Path], None]) -> None:
        """`load_study` receives the study's files or directory, and the results directory."""
        self._context, self._load_study = context, load_study
        self._menu = menu = qt.QMenu(context.ui.loadStudyButton)
        menu.addAction(_("From a folder...")).triggered.connect(lambda: self._load_from_directory())
        menu.addAction(_("From a zip file or a DICOMDIR...")).triggered.connect(lambda: self._load_from_file())
        menu.addAction(_("From the DICOM database...")).triggered.connect(lambda: self._load_from_database())
        context.ui.loadStudyButton.setMenu(menu)

    def _load_from_directory(self) -> None:
        if path := self._context.prompt_for_directory(_("Load a study")):
            self._analyze_into_output_directory([Path(path)])

    def _load_from_file(self) -> None:
        if path := self._context.prompt_for_file(_("Load a study"), _("Studies") + " (*.zip DICOMDIR dicomdir)"):
            self._analyze_into_output_directory([Path(path)])

    def _load_from_database(self) -> None:
        if not (uids_by_label := list_ultrasound_studies()):
            message = _("The DICOM database holds no ultrasound study. Import one in the DICOM module.")
            self._context.show_message(message)
        elif label := self._prompt_for_study(list(uids_by_label)):
            self._analyze_into_output_directory(list_study_files(uids_by_label[label]))

    def _prompt_for_study(self, labels: list[str]) -> str | None:
        # QInputDialog.getItem does not tell Python whether the user cancelled.
        dialog = qt.QInputDialog(self._context.ui.loadSection)
        dialog.setWindowTitle(_("Load a study"))
        dialog.setLabelText(_("The ultrasound studies in the DICOM database:"))
        dialog.setOption(qt.QInputDialog.UseListViewForComboBoxItems, True)
        dialog.setComboBoxItems(labels)
        label = dialog.textValue() if dialog.exec_() else None
        dialog.deleteLater()
        return label

    def _analyze_into_output_directory(self, paths: list[Path]) -> None:
        ui, question = self._context.ui, _("Choose a folder to keep the results and your corrections in")
        if output_directory := ui.exportPath.currentPath or self._context.prompt_for_directory(question):
            ui.exportPath.setCurrentPath(output_directory)
            ui.exportPath.addCurrentPathToHistory()
            self._load_study(paths, Path(output_directory).expanduser())
