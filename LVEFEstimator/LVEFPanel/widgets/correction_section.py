"""Undo, reverting, added beats, and the settings of a result."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from LVEFEstimatorLib.core.choices import RULE_SETS, VOLUME_METHODS
from LVEFScene import operations

from ..context import PanelContext


class CorrectionSection:
    def __init__(self, context: PanelContext) -> None:
        self._context = context
        self._calibration_state: object = None
        ui = context.ui
        ui.methodBox.addItems([method.capitalize() for method in VOLUME_METHODS])
        ui.methodBox.activated.connect(lambda: self._apply_measurement_options())
        ui.rulesBox.addItems([_("Ours"), _("The paper's, to reproduce its results")])
        ui.rulesBox.activated.connect(lambda: self._apply_measurement_options())
        ui.anywayBox.clicked.connect(lambda: self._apply_measurement_options())
        ui.calibrateButton.clicked.connect(lambda: self._apply_calibration())
        ui.undoButton.clicked.connect(lambda: context.run_immediately(context.workspace.undo_edit))
        ui.redoButton.clicked.connect(lambda: context.run_immediately(lambda: context.workspace.undo_edit(redo=True)))
        ui.revertButton.clicked.connect(lambda: self._revert_frame())
        ui.discsButton.clicked.connect(lambda: self._show_discs())
        ui.addBeatButton.clicked.connect(
            lambda: context.apply_edit(lambda draft: draft.with_beat(ui.newEdBox.value, ui.newEsBox.value))
        )
        ui.resetBeatsButton.clicked.connect(lambda: context.apply_edit(lambda draft: draft.with_automatic_beats()))
        ui.recomputeButton.clicked.connect(lambda: self._recompute_result())
        ui.dropButton.clicked.connect(lambda: self._discard_corrections())

    def refresh(self) -> None:
        ui, draft = self._context.ui, self._context.draft
        ui.correctionTools.setVisible(draft is not None)
        ui.measuringTools.setEnabled(draft is not None and not self._context.runner.is_busy)
        ui.undoButton.setEnabled(self._context.workspace.can_undo())
        ui.redoButton.setEnabled(self._context.workspace.can_undo(redo=True))
        ui.discsButton.setChecked(self._context.workspace.view_manager.shows_discs)
        if draft is None:
            return
        overrides = draft.overrides
        ui.dropButton.setEnabled(draft.has_corrections)
        ui.methodBox.setCurrentIndex(VOLUME_METHODS.index(overrides.method))
        ui.rulesBox.setCurrentIndex(RULE_SETS.index(overrides.rules))
        ui.anywayBox.setChecked(overrides.measure_anyway)
        for box in (ui.newEdBox, ui.newEsBox):
            box.setMaximum(draft.shape[0] - 1)
        # The boxes are set only when these values change, so that a refresh does not wipe out what the user is typing.
        state = self._context.live_draft, overrides.pixel_size_mm, overrides.frame_rate_hz
        if state != self._calibration_state:
            self._calibration_state = state
            values = (*(overrides.pixel_size_mm or (0, 0)), overrides.frame_rate_hz or 0)
            for box, value in zip((ui.pixelWidthBox, ui.pixelHeightBox, ui.frameRateBox), values, strict=True):
                box.setValue(value)

    def _update_overrides(self, **changes: Any) -> None:
        if live_draft := self._context.live_draft:
            self._context.run_operation(lambda workspace: operations.results.update_overrides(live_draft, **changes))

    def _apply_measurement_options(self) -> None:
        ui = self._context.ui
        method, rules = VOLUME_METHODS[ui.methodBox.currentIndex], RULE_SETS[ui.rulesBox.currentIndex]
        self._update_overrides(method=method, rules=rules, measure_anyway=ui.anywayBox.checked)

    def _apply_calibration(self) -> None:
        ui, draft = self._context.ui, self._context.draft
        if draft:
            size_mm = draft.acquisition.complete_pixel_size_mm(ui.pixelWidthBox.value, ui.pixelHeightBox.value)
            self._update_overrides(pixel_size_mm=size_mm, frame_rate_hz=ui.frameRateBox.value or None)

    def _revert_frame(self) -> None:
        if live_draft := self._context.live_draft:
            live_draft.cine.pause_playback()
            frame = live_draft.cine.current_frame
            self._context.apply_edit(lambda draft: draft.reverted(frame, live_draft.get_grey_frame))

    def _show_discs(self) -> None:
        self._context.workspace.view_manager.shows_discs = self._context.ui.discsButton.checked
        self._context.workspace.view_manager.refresh_views()

    def _recompute_result(self) -> None:
        if live_draft := self._context.live_draft:
            self._context.run_operation(lambda workspace: live_draft.sync_from_scene(force_rescan=True))

    def _discard_corrections(self) -> None:
        if slicer.util.confirmOkCancelDisplay(_("Drop all corrections to this clip, and use the model's outlines?")):
            self._context.apply_edit(lambda draft: draft.without_corrections())
