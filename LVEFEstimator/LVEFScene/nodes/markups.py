"""One frame's apex, annulus points and midline as markups nodes."""

import json
import math
from collections.abc import Sequence
from typing import Any

import vtk

from LVEFEstimatorLib.measurement.geometry.frame import FrameGeometry, Landmarks
from LVEFEstimatorLib.utils.arrays import Point

from .node_utils import Node

_LANDMARK_LABELS = ("Apex", "Annulus 1", "Annulus 2")
# The written positions. A point that is elsewhere was moved by the user, possibly while the module was closed.
_WRITTEN_POINTS_ATTRIBUTE = "LVEFEstimator.Placed"
_MOVE_TOLERANCE_PX = 0.05
LANDMARK_COLOUR = (1.0, 0.84, 0.0)


def write_landmarks(node: Node, geometry: FrameGeometry | None, ijk_to_ras: Any) -> None:
    points = [geometry.landmarks.apex, *geometry.landmarks.annulus] if geometry else []
    node.SetAttribute(_WRITTEN_POINTS_ATTRIBUTE, json.dumps(points))
    _write_control_points(node, points, _LANDMARK_LABELS, ijk_to_ras)


def write_midline(node: Node, geometry: FrameGeometry | None, ijk_to_ras: Any) -> None:
    # Slicer would give the length in millimetres even for a clip that has no calibration.
    node.GetMeasurement("length").SetEnabled(False)
    points = [geometry.landmarks.apex, geometry.base] if geometry else []
    _write_control_points(node, points, ("Apex", "Base"), ijk_to_ras)


def read_landmarks(node: Node, ijk_to_ras: Any) -> tuple[bool, Landmarks | None]:
    """Return whether the points are as they were written, and the new landmarks if all three exist and any moved."""
    to_grid = vtk.vtkMatrix4x4()
    vtk.vtkMatrix4x4.Invert(ijk_to_ras, to_grid)
    indices = range(node.GetNumberOfDefinedControlPoints())
    points = [to_grid.MultiplyDoublePoint((*node.GetNthControlPointPosition(index), 1))[:2] for index in indices]
    written_points = json.loads(node.GetAttribute(_WRITTEN_POINTS_ATTRIBUTE) or "[]")
    if len(points) != len(written_points) or len(points) != node.GetNumberOfControlPoints():
        return False, None
    if all(math.dist(*pair) < _MOVE_TOLERANCE_PX for pair in zip(points, written_points, strict=True)):
        return True, None
    return False, Landmarks(points[0], (points[1], points[2]))


def get_points_stamp(node: Node) -> object:
    """Return a value that changes with any edit of the points. This is much faster than `read_landmarks`."""
    positions = map(node.GetNthControlPointPosition, range(node.GetNumberOfControlPoints()))
    return node.GetNumberOfDefinedControlPoints(), *positions


def style_markups(proxy: Node) -> None:
    display = proxy.GetDisplayNode()
    display.SetSelectedColor(*LANDMARK_COLOUR)
    display.SetPropertiesLabelVisibility(False)
    is_line = proxy.IsA("vtkMRMLMarkupsLineNode")
    display.SetPointLabelsVisibility(False)
    display.SetGlyphScale(1.0 if is_line else 1.5)
    display.SetLineThickness(0.4)


def _write_control_points(node: Node, points: Sequence[Point], labels: Sequence[str], ijk_to_ras: Any) -> None:
    modify_state = node.StartModify()
    if node.GetNumberOfControlPoints() != len(points):
        node.RemoveAllControlPoints()
        for label in labels[: len(points)]:
            node.AddControlPoint((0, 0, 0), label)
    for index, point in enumerate(points):
        node.SetNthControlPointPosition(index, ijk_to_ras.MultiplyDoublePoint((*point, 0, 1))[:3])
    # The user moves them by the outline's handles, and not with Slicer's markups tool.
    node.SetLocked(True)
    node.EndModify(modify_state)
