"""The files of the study under review, as thumbnails. A click chooses another clip."""

from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _

from LVEFEstimatorLib.core.choices import PAIR_ROLES, PairRole
from LVEFEstimatorLib.core.ef_classes import round_half_up

from ..context import PanelContext
from ..runner import StepRunner

if TYPE_CHECKING:
    from LVEFEstimatorLib.pipeline.review_queue import ClipTile, ReviewCase
    from LVEFScene.review.session import ReviewSession

_THUMBNAIL_SIZE_PX = 84, 70
_SELECTED_STYLE = "QToolButton { border: 2px solid #1e8449; border-radius: 4px; background: #1e8449; color: white; }"


class StudySection:
    def __init__(self, context: PanelContext, select_clip: Callable[[Path, PairRole], None]) -> None:
        self._context, self._select_clip = context, select_clip
        self._case: ReviewCase | None = None
        self._buttons: dict[Path, Any] = {}
        self.thumbnail_runner = StepRunner()
        context.ui.studyBox.hide()

    def show_study(self, review: "ReviewSession | None") -> None:
        ui, case = self._context.ui, review.cases[review.current_index] if review and review.is_displayed else None
        ui.studyBox.setEnabled(not self._context.runner.is_busy)
        if case == self._case or (case is None and self._context.runner.is_busy):
            return
        self._case, tiles = case, case.tiles if case else ()
        ui.studyBox.setVisible(bool(tiles))
        # Choosing another clip moves no thumbnail.
        if {tile.result_directory for tile in tiles} != self._buttons.keys():
            self._create_tile_buttons(tiles)
            if review and case and tiles:
                steps = review.load_thumbnails(case, _THUMBNAIL_SIZE_PX)
                self.thumbnail_runner.start_operation(steps, self._set_thumbnails, self._context.show_message)
        if review and case and tiles:
            ui.studyBox.setTitle(_("The study's {count} files").format(count=len(tiles)))
            ui.whyLabel.setText("\n".join(case.selection_reasons))
            results = () if review.blind_reader else case.results
            ef_percents = {result.directory: result.record.measurement.ef_percent for result in results}
            for tile in tiles:
                self._update_tile_label(tile, ef_percents.get(tile.result_directory, tile.ef_percent))

    def _create_tile_buttons(self, tiles: "tuple[ClipTile, ...]") -> None:
        self.thumbnail_runner.cancel_operation()
        while self._buttons:
            button = self._buttons.popitem()[1]
            button.hide()
            button.deleteLater()
        container, placeholder = self._context.ui.studyTiles, qt.QPixmap(*_THUMBNAIL_SIZE_PX)
        placeholder.fill(qt.QColor("black"))
        action_labels = {"a4c": _("Use as the four-chamber clip"), "a2c": _("Use as the two-chamber clip")}
        for index, tile in enumerate(tiles):
            button = self._buttons[tile.result_directory] = qt.QToolButton(container)
            button.setToolButtonStyle(qt.Qt.ToolButtonTextUnderIcon)
            button.setIconSize(qt.QSize(*_THUMBNAIL_SIZE_PX))
            button.setIcon(qt.QIcon(placeholder))
            button.clicked.connect(_create_slot(self._on_tile_clicked, tile.result_directory))
            button.setContextMenuPolicy(qt.Qt.ActionsContextMenu)
            for role in PAIR_ROLES if tile.has_masks else ():
                button.addAction(action := qt.QAction(action_labels[role], button))
                action.triggered.connect(_create_slot(self._select_clip, tile.result_directory, role))
            container.layout().insertWidget(index, button)

    def _update_tile_label(self, tile: "ClipTile", ef_percent: float | None) -> None:
        view_labels = {"a4c": _("A4C"), "a2c": _("A2C"), "a3c": _("A3C"), "other": _("Other view"), None: _("No view")}
        ef_label = "" if ef_percent is None else f"{round_half_up(ef_percent)}%"
        view_label = view_labels[tile.role if tile.role in PAIR_ROLES else tile.view]
        labels = view_label, _("colour") if tile.has_colour_flow and not tile.role else ef_label
        button = self._buttons[tile.result_directory]
        button.setText(" ".join(filter(None, ["\N{CHECK MARK}" * bool(tile.role), *labels])))
        button.setStyleSheet(_SELECTED_STYLE if tile.role else "")
        button.setToolTip(f"<p><b>{escape(tile.result_directory.name)}</b></p><p>{escape(tile.remark)}</p>")

    def _set_thumbnails(self, thumbnails: list[bytes | None]) -> None:
        for button, thumbnail in zip(self._buttons.values(), thumbnails, strict=True):
            if thumbnail:
                (pixmap := qt.QPixmap()).loadFromData(qt.QByteArray(thumbnail))
                button.setIcon(qt.QIcon(pixmap))

    def _on_tile_clicked(self, directory: Path) -> None:
        tile = next(tile for tile in (self._case.tiles if self._case else ()) if tile.result_directory == directory)
        role = next((role for role in PAIR_ROLES if role == tile.view), None)
        if not tile.has_masks:
            self._context.show_message(f"{directory.name}: {tile.remark}")
        elif role is None and tile.role is None:
            message = _("This seems to be no four-chamber or two-chamber view. To use it anyway, right-click it.")
            self._context.show_message(message)
        elif role and tile.role is None:
            self._select_clip(directory, role)


def _create_slot[*Arguments](function: Callable[[*Arguments], None], *arguments: *Arguments) -> Callable[[], None]:
    """Bind `arguments` in a lambda, because PythonQt counts a slot's parameters and cannot inspect a partial."""
    return lambda: function(*arguments)
