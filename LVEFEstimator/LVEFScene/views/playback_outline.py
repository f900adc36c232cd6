"""The outline in the playback view during playback.

Slicer draws a segmentation as two full-view images, for the fill and the border, which makes a frame take 1.5 times as
long. During playback the border is therefore drawn as a line, and the view skips the segment. The segmentation's
display settings are not changed, so a scene that is saved during playback is unaffected.
"""

from typing import Any

from LVEFEstimatorLib.core.packed_mask import PackedMask
from LVEFEstimatorLib.core.structures import LV_CAVITY
from LVEFEstimatorLib.editing.contour_edits import compute_grid_contour
from LVEFEstimatorLib.utils.arrays import FloatArray

from ..editing.live_draft import LiveDraft
from ..nodes.node_utils import Node
from . import slice_views
from .contour_overlay import OutlineRenderer


class PlaybackOutline:
    def __init__(self, live_draft: LiveDraft, renderer: OutlineRenderer) -> None:
        self._live_draft, self._renderer = live_draft, renderer
        self._manager: Any = None
        self._display: Node | None = None
        self._tag = 0
        self._borders: dict[PackedMask, FloatArray | None] = {}

    def show_frame(self, frame: int, manager: Any) -> None:
        """Draw the frame's border. `manager` is the view's displayable manager for segmentations."""
        if not (self._display and self._display.GetScene()):
            self._override_segment_renderer(manager)
        draft, display = self._live_draft.draft, self._display
        # A segmentation that the user has hidden stays hidden during playback.
        if not (draft and display and display.GetVisibility() and display.GetSegmentVisibility(LV_CAVITY.segment_id)):
            self._renderer.hide_outline()
            return
        if (packed_mask := draft.cavity.packed_masks[frame]) not in self._borders:
            self._borders[packed_mask] = compute_grid_contour(packed_mask)
        if (border := self._borders[packed_mask]) is None:
            self._renderer.hide_outline()
        else:
            self._renderer.draw_border(border, slice_views.compute_grid_to_world(self._live_draft.cine, frame))

    def restore_segment_renderer(self) -> None:
        """Let Slicer draw the segment again."""
        if self._tag:
            self._manager.RemoveCustomSegmentRenderer(self._tag)
        if self._display:
            self._renderer.hide_outline()
        self._display, self._tag = None, 0

    def _override_segment_renderer(self, manager: Any) -> None:
        self.restore_segment_renderer()
        segmentation = self._live_draft.segmentation
        display = segmentation and segmentation.GetDisplayNode()
        # A Segment Editor effect may have registered a renderer for the segment already.
        if display and not manager.HasCustomSegmentRenderer(display.GetID(), LV_CAVITY.segment_id):
            self._manager, self._display = manager, display
            self._tag = manager.AddCustomSegmentRenderer(display.GetID(), LV_CAVITY.segment_id)
