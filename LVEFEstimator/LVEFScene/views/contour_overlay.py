"""The smooth outline, its handles and the discs, drawn over one slice view. None of it is saved."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from LVEFEstimatorLib.core.structures import LV_CAVITY
from LVEFEstimatorLib.editing.contour_edits import LANDMARK_HANDLES, EditableOutline, compute_disc_chords
from LVEFEstimatorLib.measurement.geometry.frame import FrameGeometry
from LVEFEstimatorLib.utils.arrays import FloatArray

from ..nodes.markups import LANDMARK_COLOUR
from ..nodes.node_utils import Node, Scene, add_transient_node, add_transient_pair, remove_nodes

_PALETTE = (LV_CAVITY.colour_rgb, LANDMARK_COLOUR, (1.0, 1.0, 1.0), (0.45, 0.65, 0.85), (1.0, 0.3, 0.85))
_BORDER_INDEX, _LANDMARK_INDEX, _HANDLE_INDEX, _DISC_INDEX, _ACTIVE_HANDLE_INDEX = range(len(_PALETTE))
_LINE_WIDTH_PX, _HANDLE_SIZE_PX = 2, 9


class OutlineRenderer:
    def __init__(self, view: Node) -> None:
        self._palette = _create_colour_table(view.GetScene())
        self._lines = _create_model_node(view, self._palette, _LINE_WIDTH_PX)
        self._handles = _create_model_node(view, self._palette, _HANDLE_SIZE_PX)
        self._visibility = False, False

    @property
    def is_in_scene(self) -> bool:
        return bool(self._lines.GetScene() and self._handles.GetScene())

    def draw_outline(
        self,
        outline: EditableOutline,
        geometry: FrameGeometry | None,
        to_world: FloatArray,
        shows_discs: bool,
        active_handle: int | None,
    ) -> None:
        """Draw the outline, with the midline and the discs of `geometry`, and with `active_handle` highlighted."""
        lines: list[tuple[Any, int]] = []
        if geometry:
            lines += [(chord, _DISC_INDEX) for chord in compute_disc_chords(outline, geometry)] if shows_discs else []
            lines.append(([geometry.landmarks.apex, geometry.base], _LANDMARK_INDEX))
        lines.append((np.vstack([outline.grid_points, outline.grid_points[:1]]), _BORDER_INDEX))
        colours = dict.fromkeys(LANDMARK_HANDLES, _LANDMARK_INDEX) | {active_handle: _ACTIVE_HANDLE_INDEX}
        handles = [([point], colours.get(index, _HANDLE_INDEX)) for index, point in enumerate(outline.handles)]
        self._lines.SetAndObserveMesh(_build_mesh(lines, to_world))
        self._handles.SetAndObserveMesh(_build_mesh(handles, to_world))
        self._set_visibility(lines=True, handles=True)

    def draw_border(self, border: FloatArray, to_world: FloatArray) -> None:
        """Draw only the border. This runs for each frame of playback, so the mesh is reused where possible."""
        closed_border, mesh = np.vstack([border, border[:1]]), self._lines.GetMesh()
        if self._visibility == (True, False) and mesh.GetNumberOfPoints() == len(closed_border):
            np.asarray(memoryview(mesh.GetPoints().GetData()))[:] = _transform_to_world(closed_border, to_world)
            mesh.GetPoints().Modified()
            mesh.Modified()
        else:
            self._lines.SetAndObserveMesh(_build_mesh([(closed_border, _BORDER_INDEX)], to_world))
            self._set_visibility(lines=True, handles=False)

    def hide_outline(self) -> None:
        self._set_visibility(lines=False, handles=False)

    def remove_from_scene(self) -> None:
        remove_nodes([self._lines, self._handles, self._palette])

    def _set_visibility(self, lines: bool, handles: bool) -> None:
        if (lines, handles) != self._visibility and self.is_in_scene:
            self._visibility = lines, handles
            self._lines.GetDisplayNode().SetVisibility2D(lines)
            self._handles.GetDisplayNode().SetVisibility2D(handles)


def _create_colour_table(scene: Scene) -> Node:
    """Slicer logs an error for each model that brings its own colours."""
    node = slicer.vtkMRMLColorTableNode()
    node.SetTypeToUser()
    node.SetNumberOfColors(len(_PALETTE))
    for index, colour in enumerate(_PALETTE):
        node.SetColor(index, *colour, 1.0)
    return add_transient_node(scene, node)


def _create_model_node(view: Node, palette: Node, size_px: int) -> Node:
    model, display = add_transient_pair(view.GetScene(), "Model")
    model.SetSelectable(False)
    display.SetViewNodeIDs([view.GetID()])
    display.SetVisibility3D(False)
    display.SetSliceDisplayModeToProjection()
    display.SetSliceIntersectionThickness(size_px)
    display.SetAndObserveColorNodeID(palette.GetID())
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(0, len(_PALETTE))
    display.SetScalarVisibility(True)
    return model


def _transform_to_world(grid_points: FloatArray, to_world: FloatArray) -> FloatArray:
    return grid_points @ to_world[:3, :2].T + to_world[:3, 3]


def _build_mesh(parts: Sequence[tuple[Any, int]], to_world: FloatArray) -> Any:
    """Build a mesh from (points, palette index) pairs: vertices if each has one point, and otherwise lines."""
    grid_points, point_counts = np.vstack([points for points, _ in parts]), [len(points) for points, _ in parts]
    mesh, points, cells = vtk.vtkPolyData(), vtk.vtkPoints(), vtk.vtkCellArray()
    points.SetData(numpy_support.numpy_to_vtk(_transform_to_world(grid_points, to_world), deep=True))
    cell_arrays = np.cumsum([0, *point_counts]), np.arange(len(grid_points))
    cells.SetData(*(numpy_support.numpy_to_vtk(array, deep=True, array_type=vtk.VTK_ID_TYPE) for array in cell_arrays))
    mesh.SetPoints(points)
    (mesh.SetVerts if max(point_counts) == 1 else mesh.SetLines)(cells)
    colours = np.repeat([colour + 0.5 for _, colour in parts], point_counts)
    mesh.GetPointData().SetScalars(numpy_support.numpy_to_vtk(colours, deep=True))
    return mesh
