"""Playback, and navigation between frames."""

from slicer.i18n import tr as _

from LVEFScene.nodes.cine import Cine
from LVEFScene.nodes.node_utils import ObserverGroup

from ..context import PanelContext


class FrameSection:
    def __init__(self, context: PanelContext) -> None:
        self._context = context
        self._cine: Cine | None = None
        self._observers = ObserverGroup()
        # Translating is too slow to do for each frame of playback.
        self._frame_template, self._flagged_label = _("Frame {frame}"), _("doubtful")
        self._state_labels = {"corrected": _("corrected"), "carried": _("carried")}
        ui = context.ui
        ui.previousFrameButton.clicked.connect(lambda: context.step_frames(-1))
        ui.nextFrameButton.clicked.connect(lambda: context.step_frames(1))
        ui.playButton.clicked.connect(lambda: self._set_playback_active(ui.playButton.checked))
        ui.phaseButton.clicked.connect(lambda: self._go_to_other_phase())
        ui.doubtfulButton.clicked.connect(lambda: self._go_to_next_flagged_frame())

    def close(self) -> None:
        self._observers.remove_observers()

    def refresh(self) -> None:
        ui, cine = self._context.ui, self._context.workspace.displayed_cine
        live_draft, draft = self._context.live_draft, self._context.draft
        if cine != self._cine:
            self._cine = cine
            self._observers.remove_observers()
            if cine:
                self._observers.add_observer(cine.browser, ["ModifiedEvent"], self._show_frame)
        ui.frameTools.setVisible(cine is not None)
        ui.phaseButton.setEnabled(bool(live_draft and live_draft.selected_beat))
        ui.doubtfulButton.setVisible(bool(draft and draft.measurement.doubtful_frames))
        self._show_frame()

    def _show_frame(self) -> None:
        ui, cine, draft = self._context.ui, self._cine, self._context.draft
        if not (cine and cine.is_in_scene):
            ui.frameLabel.clear()
            return
        frame = cine.current_frame
        labels: list[str | None] = [self._frame_template.format(frame=frame)]
        if draft:
            state = draft.overrides.get_frame_state(frame)
            labels += [draft.measurement.phases.get(frame), self._state_labels.get(state)]
            labels += [self._flagged_label] * (frame in draft.measurement.doubtful_frames)
        ui.frameLabel.setText(", ".join(filter(None, labels)))
        ui.playButton.setChecked(bool(cine.browser.GetPlaybackActive()))

    def _set_playback_active(self, is_active: bool) -> None:
        if self._cine:
            self._cine.browser.SetPlaybackActive(is_active)

    def _go_to_other_phase(self) -> None:
        if (live_draft := self._context.live_draft) and (beat := live_draft.selected_beat):
            cine = live_draft.cine
            cine.go_to_frame(beat.es_frame if cine.current_frame == beat.ed_frame else beat.ed_frame)

    def _go_to_next_flagged_frame(self) -> None:
        if (live_draft := self._context.live_draft) and live_draft.draft:
            cine, frames = live_draft.cine, live_draft.draft.measurement.doubtful_frames
            live_draft.go_to_frame(min(frames, key=lambda frame: (frame - cine.current_frame - 1) % cine.frame_count))
