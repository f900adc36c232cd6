"""The reader's name and review mode: blind or not, and by study or by clip."""

from collections.abc import Callable

import qt
from slicer.i18n import tr as _

from LVEFEstimatorLib.storage.signatures import get_login_name

from ..context import PanelContext
from ..preferences import persist_checkbox, persist_line_edit


class ReaderSection:
    def __init__(
        self, context: PanelContext, before_reader_change: Callable[[], None], on_changed: Callable[[], None]
    ) -> None:
        """`on_changed` is called after any setting of this section has changed."""
        self._context, self._before_reader_change, self._on_changed = context, before_reader_change, on_changed
        ui = context.ui
        ui.readerEdit.setPlaceholderText(get_login_name())
        persist_line_edit(ui.readerEdit, "Reader")
        persist_checkbox(ui.blindBox, "ReviewBlind")
        persist_checkbox(ui.everyClipBox, "ReviewEveryClip")
        ui.everyClipBox.clicked.connect(lambda: on_changed())
        self._on_name_edited()
        ui.readerEdit.textChanged.connect(lambda: self._on_name_edited())
        ui.readerEdit.editingFinished.connect(lambda: on_changed())
        ui.blindBox.clicked.connect(lambda: self._on_blinding_toggled())

    @property
    def reader_name(self) -> str:
        return self._context.workspace.reader_name or get_login_name()

    @property
    def review_mode(self) -> tuple[str | None, bool]:
        """The reader's name if they review blind or else None, and whether the clips are grouped by study."""
        ui = self._context.ui
        return self.reader_name if ui.blindBox.checked else None, not ui.everyClipBox.checked

    def prompt_for_name_if_unset(self) -> None:
        if self._context.workspace.reader_name is None:
            self._prompt_for_name()

    def refresh(self) -> None:
        for widget in (self._context.ui.readerEdit, self._context.ui.blindBox, self._context.ui.everyClipBox):
            widget.setEnabled(not self._context.runner.is_busy)

    def _prompt_for_name(self) -> None:
        ui, title = self._context.ui, _("Who is reading?")
        question = _("Your name is stored with each clip that you accept or correct:")
        name = qt.QInputDialog.getText(ui.loadSection, title, question, qt.QLineEdit.Normal, self.reader_name)
        ui.readerEdit.setText(name.strip() or self.reader_name)

    def _on_name_edited(self) -> None:
        self._context.workspace.reader_name = self._context.ui.readerEdit.text.strip() or None

    def _on_blinding_toggled(self) -> None:
        # A second reader may be using the first one's computer.
        if self._context.ui.blindBox.checked:
            self._before_reader_change()
            self._prompt_for_name()
        self._on_changed()
