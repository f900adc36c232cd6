"""Mouse input in the slice views: dragging the outline's handles, and moving the brush to the hovered frame."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import qt

from LVEFEstimatorLib.utils.arrays import FloatArray, Point

from ..context import PanelContext
from ..widgets.segment_editor import MaskEditor
from .edit_scheduler import EditScheduler
from .gestures import MIN_DRAG_DISTANCE_PX, MouseHandler

if TYPE_CHECKING:
    from LVEFScene.views.frame_view import FrameView

# The radius is smaller while the brush is active, so that a stroke can start close to a handle.
_HIT_RADIUS_PX, _BRUSH_HIT_RADIUS_PX = 20, 8


class _DragState(NamedTuple):
    view: "FrameView"
    frame: int
    handle: int
    start_position: Point
    offset: FloatArray
    """From the pointer to the handle, so that the handle does not jump."""
    is_sliding: bool


class ImageMouseHandler(MouseHandler):
    def __init__(
        self, context: PanelContext, widget: Any, tag: str, editor: MaskEditor, scheduler: EditScheduler
    ) -> None:
        super().__init__(context, widget)
        self._tag, self._editor, self._scheduler = tag, editor, scheduler
        self._drag: _DragState | None = None
        self._hovered_handle: int | None = None
        self._is_pressed_off_handle = False

    @property
    def _view(self) -> "FrameView | None":
        return self._context.workspace.view_manager.views_by_tag.get(self._tag)

    def _on_press(self) -> bool:
        from LVEFEstimatorLib.editing.contour_edits import LANDMARK_HANDLES

        self._scheduler.finish_drag()
        if (view := self._view) is None:
            return False
        self._move_brush_to_view(view)
        handle = self._find_handle(view)
        if view.outline is None or view.frame is None or handle is None:
            self._is_pressed_off_handle = True
            # The playback view shows its handles once it is paused.
            if view.is_playback_view:
                view.live_draft.cine.pause_playback()
            else:
                self._context.workspace.focus_cine(view.live_draft.cine)
            return False
        offset = np.subtract(view.outline.handles[handle], view.to_grid(self._pointer_position))
        is_sliding = bool(self._interactor.GetShiftKey()) and handle in LANDMARK_HANDLES
        self._drag = _DragState(view, view.frame, handle, self._pointer_position, offset, is_sliding)
        return True

    def _on_move(self) -> bool:
        # Until a drag is finished, the view keeps the outline as it was when the button was released.
        is_other_drag = self._is_pressed_off_handle and self._is_button_down
        if (view := self._view) is None or self._scheduler.has_pending_drag or is_other_drag:
            return False
        if (drag := self._active_drag) and view.outline:
            if self._has_moved(drag):
                self._sync_playback_view(drag)
            move_handle = view.outline.with_handle_slid if drag.is_sliding else view.outline.with_handle_dragged
            view.draw_outline(drag.handle, move_handle(drag.handle, self._compute_drag_target(drag)))
            return True
        self._move_brush_to_view(view)
        if (handle := self._find_handle(view)) != self._hovered_handle:
            self._hovered_handle = handle
            view.draw_outline(handle)
        return False

    def _on_release(self) -> bool:
        drag, was_dragging = self._active_drag, self._drag is not None
        self._drag, self._is_pressed_off_handle = None, False
        if drag and self._has_moved(drag):
            self._sync_playback_view(drag)
            live_draft, arguments = drag.view.live_draft, (drag.frame, drag.handle, self._compute_drag_target(drag))
            if drag.is_sliding:
                self._context.apply_edit(lambda draft: draft.with_landmark_slid(*arguments))
            else:
                self._context.run_immediately(lambda: self._scheduler.drag_handle(live_draft, *arguments))
        if was_dragging and (view := self._view) and not self._scheduler.has_pending_drag:
            view.draw_outline()
        return was_dragging

    def _has_moved(self, drag: _DragState) -> bool:
        return math.dist(self._pointer_position, drag.start_position) >= self._to_device_pixels(MIN_DRAG_DISTANCE_PX)

    def _sync_playback_view(self, drag: _DragState) -> None:
        """Show the dragged clip in the playback view, at the dragged frame unless it is playing."""
        cine = drag.view.live_draft.cine
        self._context.workspace.focus_cine(cine)
        if not cine.browser.GetPlaybackActive() and cine.current_frame != drag.frame:
            cine.go_to_frame(drag.frame)

    def _on_wheel(self, frame_offset: int) -> bool:
        return self._drag is not None or super()._on_wheel(frame_offset)

    @property
    def _active_drag(self) -> _DragState | None:
        """The drag, or None if a key has put another frame or clip into the view since it began."""
        drag = self._drag
        return drag if drag and drag.view is self._view and drag.view.frame == drag.frame else None

    @property
    def _is_button_down(self) -> bool:
        return bool(qt.QApplication.mouseButtons() & qt.Qt.LeftButton)

    def _find_handle(self, view: "FrameView") -> int | None:
        radius_px = _BRUSH_HIT_RADIUS_PX if self._editor.is_active() else _HIT_RADIUS_PX
        return view.find_nearest_handle(self._pointer_position, self._to_device_pixels(radius_px))

    def _compute_drag_target(self, drag: _DragState) -> Point:
        column, row = (drag.offset + drag.view.to_grid(self._pointer_position)).tolist()
        return column, row

    def _move_brush_to_view(self, view: "FrameView") -> None:
        """Move the playback view to the hovered frame, because the brush paints only that view's frame."""
        workspace = self._context.workspace
        is_new_still = not view.is_playback_view and workspace.view_manager.brush_view is not view
        if self._editor.is_active() and is_new_still and view.frame is not None:
            workspace.focus_cine(view.live_draft.cine)
            view.live_draft.cine.go_to_frame(view.frame)
            workspace.view_manager.enable_brush_in_view(view)
            self._editor.update_view_observers()
