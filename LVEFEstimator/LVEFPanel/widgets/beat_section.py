"""The table of beats, and the actions on the selected beat."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from ..context import PanelContext

if TYPE_CHECKING:
    from LVEFEstimatorLib.core.beat import MeasuredBeat
    from LVEFEstimatorLib.editing.beats import CardiacPhase
    from LVEFEstimatorLib.editing.draft import Draft

_ES_COLUMN, _VISIBLE_ROW_COUNT, _ROW_PADDING_PX = 1, 5, 4


class BeatSection:
    def __init__(self, context: PanelContext) -> None:
        self._context = context
        self._listed_draft: Draft | None = None
        ui, table = context.ui, context.ui.beatTable
        table.verticalHeader().hide()
        row_height = table.fontMetrics().height() + _ROW_PADDING_PX
        table.verticalHeader().setMinimumSectionSize(row_height)
        table.verticalHeader().setDefaultSectionSize(row_height)
        table.horizontalHeader().setStretchLastSection(True)
        table.setHorizontalScrollBarPolicy(qt.Qt.ScrollBarAlwaysOff)
        table.cellClicked.connect(self._on_cell_clicked)
        ui.setEdButton.clicked.connect(lambda: self._set_phase_frame("ed"))
        ui.setEsButton.clicked.connect(lambda: self._set_phase_frame("es"))
        ui.includeButton.clicked.connect(lambda: self._edit_beat(lambda draft, beat: draft.with_beat_toggled(beat)))
        ui.onlyThisButton.clicked.connect(lambda: self._edit_beat(lambda draft, beat: draft.with_only_beat(beat)))
        ui.applyToAllButton.clicked.connect(lambda: self._apply_to_all_beats())

    def refresh(self) -> None:
        ui, live_draft, draft = self._context.ui, self._context.live_draft, self._context.draft
        beat = live_draft.selected_beat if live_draft else None
        ui.beatTools.setVisible(beat is not None)
        if draft is not self._listed_draft:
            self._populate_beat_table(draft)
        shows_offer = False
        if draft and beat:
            ui.beatTable.selectRow(draft.measurement.beats.index(beat))
            ui.includeButton.setText(_("Exclude beat") if beat.left_out in (None, "no ejection") else _("Include beat"))
            ui.applyToAllButton.setEnabled(bool(draft.list_transfer_pairs(beat)))
            has_other_beats = any(other != beat for other in draft.measurement.used_beats)
            shows_offer = has_other_beats and bool(draft.overrides.user_edited_frames.intersection(beat.span))
        ui.offerRow.setVisible(shows_offer)

    def _populate_beat_table(self, draft: "Draft | None") -> None:
        self._listed_draft, table = draft, self._context.ui.beatTable
        table.setRowCount(len(draft.measurement.beats) if draft else 0)
        if draft is None:
            return
        from LVEFEstimatorLib.export.result_text import format_beat_cells

        titles = [_("ED"), _("ES"), _("EF %"), _("EDV ml"), _("ESV ml"), _("Strain %"), _("Remark")]
        table.setColumnCount(len(titles))
        table.setHorizontalHeaderLabels(titles)
        rows = [format_beat_cells(beat, draft.overrides) for beat in draft.measurement.beats]
        for row, (beat, cells) in enumerate(zip(draft.measurement.beats, rows, strict=True)):
            for column, text in enumerate(cells):
                item = qt.QTableWidgetItem(text)
                item.setToolTip(cells[-1])
                if not beat.is_counted:
                    item.setForeground(qt.QBrush(qt.QColor("gray")))
                table.setItem(row, column, item)
        for column in range(len(titles) - 1):
            table.setColumnHidden(column, not any(cells[column] for cells in rows))
            table.resizeColumnToContents(column)
        rows_height = min(len(rows), _VISIBLE_ROW_COUNT) * table.verticalHeader().defaultSectionSize
        table.setFixedHeight(table.horizontalHeader().sizeHint.height() + rows_height + 2 * table.frameWidth)

    def _on_cell_clicked(self, row: int, column: int) -> None:
        if (live_draft := self._context.live_draft) and live_draft.draft:
            beat = live_draft.draft.measurement.beats[row]
            live_draft.select_beat(sum(beat.span) // 2)
            live_draft.cine.go_to_frame(beat.es_frame if column == _ES_COLUMN else beat.ed_frame)

    def _edit_beat(self, edit: Callable[["Draft", "MeasuredBeat"], "Draft"]) -> None:
        """Apply `edit` to the selected beat."""
        if (live_draft := self._context.live_draft) and (beat := live_draft.selected_beat):
            # Excluding the first beat would otherwise move the selection to the next.
            live_draft.select_beat(sum(beat.span) // 2)
            self._context.apply_edit(lambda draft: edit(draft, beat))

    def _set_phase_frame(self, phase: "CardiacPhase") -> None:
        if live_draft := self._context.live_draft:
            live_draft.cine.pause_playback()
            self._edit_beat(lambda draft, beat: draft.with_beat_frame(beat, phase, live_draft.cine.current_frame))
            live_draft.select_beat(live_draft.cine.current_frame)

    def _apply_to_all_beats(self) -> None:
        if live_draft := self._context.live_draft:
            self._edit_beat(lambda draft, beat: draft.applied_to_all_beats(beat, live_draft.get_grey_frame))
