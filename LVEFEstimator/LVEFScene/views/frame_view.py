"""One slice view that shows one frame of a result, with an outline to drag."""

import numpy as np
import slicer
import vtk

from LVEFEstimatorLib.editing.contour_edits import EditableOutline
from LVEFEstimatorLib.editing.draft import Draft
from LVEFEstimatorLib.utils.arrays import FloatArray, Point

from ..editing.live_draft import LiveDraft
from ..nodes.node_utils import Node, ObserverGroup, add_transient_pair, remove_nodes
from . import slice_views
from .contour_overlay import OutlineRenderer
from .layouts import PLAYBACK_VIEW_TAG
from .playback_outline import PlaybackOutline

# The margin on each side, as a fraction of the ventricle's length or width: enough for the walls and the valve.
_VERTICAL_MARGIN_FRACTION, _HORIZONTAL_MARGIN_FRACTION = 0.16, 0.25


class FrameView:
    """The playback view shows the clip's proxy volume. A still view shows a copy of its frame."""

    def __init__(self, node: Node, live_draft: LiveDraft) -> None:
        self.node, self.live_draft = node, live_draft
        self.frame: int | None = None
        """None during playback."""
        self.outline: EditableOutline | None = None
        self.is_playback_view: bool = node.GetLayoutName() == PLAYBACK_VIEW_TAG
        self._renderer = OutlineRenderer(node)
        self._still_volume = None if self.is_playback_view else self._add_still_volume()
        self.playback_outline = PlaybackOutline(live_draft, self._renderer)
        self._drawn_state: tuple[object, ...] = ()
        self._shows_discs, self._size = False, (0, 0)
        self._fitted_field_of_view: tuple[float, float] | None = None
        self._observers = ObserverGroup()
        # Slicer does not draw a change that is made after it has handled the same event.
        self._observers.add_observer(node, ["ModifiedEvent"], self._on_view_resized, runs_first=True)
        self._on_view_resized()

    @property
    def is_in_scene(self) -> bool:
        nodes = filter(None, (self.node, self._still_volume))
        return self._renderer.is_in_scene and all(node.GetScene() for node in nodes)

    def show_frame(self, frame: int | None, shows_discs: bool) -> None:
        draft = self.live_draft.draft
        geometry = draft.measurement.frames[frame] if draft and frame is not None else None
        if (state := (frame, geometry, shows_discs)) == self._drawn_state:
            return
        if self._still_volume and frame is not None and frame != self.frame:
            slicer.util.updateVolumeFromArray(self._still_volume, self.live_draft.get_grey_frame(frame)[None])
            grid_to_world = slice_views.compute_grid_to_world(self.live_draft.cine, frame)
            self._still_volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(grid_to_world))
        self._drawn_state, self._shows_discs, self.frame = state, shows_discs, frame
        self.outline = draft.outline(frame) if draft and frame is not None else None
        self.draw_outline()

    def draw_outline(self, active_handle: int | None = None, dragged_outline: EditableOutline | None = None) -> None:
        """Draw the outline, or `dragged_outline` during a drag, with `active_handle` highlighted."""
        draft = self.live_draft.draft
        if self.outline and draft and self.frame is not None:
            outline = dragged_outline or self.outline
            geometry = None if dragged_outline else draft.measurement.frames[self.frame]
            self._renderer.draw_outline(outline, geometry, self._grid_to_world, self._shows_discs, active_handle)
        else:
            self._renderer.hide_outline()

    def find_nearest_handle(self, position: Point, radius_px: float) -> int | None:
        """Return the nearest handle within `radius_px` of `position`, which is in the view's pixels."""
        if self.outline is None:
            return None
        screen_points = np.array([(*point, 0, 1) for point in self.outline.handles]) @ self._grid_to_screen[:2].T
        distances = np.linalg.norm(screen_points - position, axis=1)
        return int(distances.argmin()) if distances.min() <= radius_px else None

    def to_screen(self, point: Point) -> FloatArray:
        return (self._grid_to_screen @ (*point, 0, 1))[:2]

    def to_grid(self, position: Point) -> Point:
        column, row = np.linalg.solve(self._grid_to_screen, (*position, 0, 1))[:2].tolist()
        return column, row

    def remove_from_scene(self) -> None:
        self._observers.remove_observers()
        self.playback_outline.restore_segment_renderer()
        self._renderer.remove_from_scene()
        remove_nodes([self._still_volume])

    @property
    def _grid_to_world(self) -> FloatArray:
        return slice_views.compute_grid_to_world(self.live_draft.cine, self.frame or 0)

    @property
    def _grid_to_screen(self) -> FloatArray:
        return np.linalg.solve(slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS()), self._grid_to_world)

    def _add_still_volume(self) -> Node:
        scene = self.node.GetScene()
        volume, display = add_transient_pair(scene, "ScalarVolume")
        volume.SetName(self.live_draft.cine.name)
        display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeGrey")
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(0, 255)
        volume.SetAndObserveImageData(image := vtk.vtkImageData())
        image.SetDimensions(1, 1, 1)
        image.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
        self.node.SetSaveWithScene(False)
        if composite := scene.GetSingletonNode(self.node.GetLayoutName(), "vtkMRMLSliceCompositeNode"):
            composite.SetSaveWithScene(False)
            composite.SetDoPropagateVolumeSelection(False)
            composite.SetBackgroundVolumeID(volume.GetID())
        return volume

    def _on_view_resized(self) -> None:
        """Fit the view, which gets its size only after the layout has changed. Stop once the user has zoomed."""
        size, field_of_view = self.node.GetDimensions()[:2], self.node.GetFieldOfView()[:2]
        if size == self._size:
            if self._fitted_field_of_view and not np.allclose(field_of_view, self._fitted_field_of_view, rtol=0.01):
                self._observers.remove_observers()
        elif self.live_draft.draft and self.live_draft.cine.is_in_scene:
            self._size, self._fitted_field_of_view = size, None
            slice_views.fit_view_to_box(self.node, self._grid_to_world, _compute_zoom_box(self.live_draft.draft))
            self._fitted_field_of_view = self.node.GetFieldOfView()[:2]


def _compute_zoom_box(draft: Draft) -> slice_views.Box:
    """Return the ventricle's box, or the full frame for a withheld result, whose masks may be of anything."""
    frame_count, row_count, column_count = draft.shape
    masks = [mask for mask in draft.cavity.packed_masks if mask.bits]
    if not masks or (draft.measurement.status == "withheld" and frame_count > 1):
        return 0, 0, column_count, row_count
    boxes = [(mask.left, mask.top, mask.left + mask.width, mask.top + mask.height) for mask in masks]
    (left, top, *_), (*_, right, bottom) = np.percentile(boxes, (3, 97), axis=0).tolist()
    margin_x, margin_y = _HORIZONTAL_MARGIN_FRACTION * (right - left), _VERTICAL_MARGIN_FRACTION * (bottom - top)
    return left - margin_x, top - margin_y, right + margin_x, bottom + margin_y
