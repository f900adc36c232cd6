"""Measure again shortly after the user has painted or has released a handle."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from LVEFEstimatorLib.utils.arrays import Point
from LVEFEstimatorLib.utils.errors import InputError
from LVEFScene import operations

from ..context import PanelContext
from ..runner import create_single_shot_timer

if TYPE_CHECKING:
    from LVEFEstimatorLib.editing.draft import Draft
    from LVEFEstimatorLib.study.exam import Exam
    from LVEFScene.editing.live_draft import LiveDraft

# One stroke of the brush fires several events.
_STROKE_DEBOUNCE_MS = 60
# One refresh of the screen, so that Qt paints the new EF first.
_DRAG_FINISH_DELAY_MS = 17


class EditScheduler:
    def __init__(self, context: PanelContext, show_ef: Callable[["Exam[Draft]"], None]) -> None:
        self._context, self._show_ef = context, show_ef
        self._stroke_timer = create_single_shot_timer(self._process_strokes)
        self._drag_timer = create_single_shot_timer(self.finish_drag)
        self._dragged_draft: LiveDraft | None = None

    @property
    def is_idle(self) -> bool:
        return not (self._stroke_timer.active or self._drag_timer.active)

    @property
    def has_pending_drag(self) -> bool:
        """Whether a drag's EF is displayed while its correction has yet to be propagated."""
        return self._dragged_draft is not None

    def on_edited(self) -> None:
        self._stroke_timer.start(_STROKE_DEBOUNCE_MS)

    def refresh(self) -> None:
        if not any(live_draft.has_new_edits for live_draft in self._context.workspace.live_drafts):
            self._stroke_timer.stop()

    def close(self) -> None:
        self.finish_drag()
        self._stroke_timer.stop()

    def drag_handle(self, live_draft: "LiveDraft", frame: int, handle: int, target: Point) -> None:
        """Show the new EF at once where that is possible, and leave the rest of the work to `finish_drag`."""
        workspace = self._context.workspace
        if preview := live_draft.drag_handle(frame, handle, target):
            self._dragged_draft = live_draft
            self._drag_timer.start(_DRAG_FINISH_DELAY_MS)
            if exam := workspace.get_exam(workspace.primary_cine):
                self._show_ef(exam.map_views(lambda draft: preview if draft is live_draft.draft else draft))

    def finish_drag(self) -> None:
        """Propagate the pending drag now. This bypasses the panel's runner, which may be busy for a long time."""
        live_draft, self._dragged_draft = self._dragged_draft, None
        self._drag_timer.stop()
        if live_draft and live_draft.cine.is_in_scene and live_draft.has_new_edits:
            try:
                live_draft.get_synced_draft()
            except InputError as error:
                self._context.show_message(error)

    def _process_strokes(self) -> None:
        if self._context.runner.is_busy:
            self.on_edited()
        else:
            self._context.run_operation(
                lambda workspace: operations.results.sync_scene_edits(workspace), keep_message=True
            )
